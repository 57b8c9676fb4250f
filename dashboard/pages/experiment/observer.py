"""The designer's observer section: sliders for the term weights, and the resulting accuracy."""

from dash import html

from dashboard.pages.widgets import build_data_attributes, build_hint, build_section, build_table
from dashboard.server.remote import Child, ChildrenReply, register_endpoint
from dashboard.server.request_limits import estimate_max_dataset_count
from geometry import Scene, to_link
from geometry.base.cache import cached
from geometry.base.record import Record
from geometry.comparison.costs import Observer
from geometry.comparison.problem import Problem
from geometry.evidence.fia import TERM_NAMES
from geometry.experiment.trials import extract_compared_pair
from geometry.explain.scores.predictive import PriorPredictive, compute_prior_predictive
from geometry.explain.scores.scoring import compute_observer_accuracy, score_methods
from geometry.scene.links import from_link
from geometry.scene.presets import PAPER_TASKS, load_preset

_MAX_NODES = 2**14


def build_observer_section() -> html.Section:
    weights = [
        html.Label(
            [html.Span(term.capitalize()), html.Output()], **build_data_attributes(weight=term)
        )
        for term in TERM_NAMES
    ]
    return build_section(
        "What if someone weighs the terms differently?",
        html.Div(weights, className="weights"),
        html.Div(id="observer-scores"),
    )


def load_study_scenes(link: str | None) -> list[Scene]:
    """Return the scene encoded in `link`, or the paper's tasks if `link` is None."""
    return [*map(load_preset, PAPER_TASKS)] if link is None else [from_link(link)]


class ObserverRequest(Record):
    scene: str | None = None
    observer: Observer  # only the changed weights; the others come from the scene


class ObserverReply(ChildrenReply):
    weights: dict[str, float]


@cached
def _predict_with_ideal_accuracy(problem: Problem) -> tuple[PriorPredictive, float]:
    """Return the pair's predictive data sets, and the accuracy of exact Bayes on them."""
    scene = Scene.from_problem(problem)
    predicted = compute_prior_predictive(
        scene, min(max(estimate_max_dataset_count(scene, 1), 8), _MAX_NODES)
    )
    return predicted, float(score_methods(predicted, ["exact"])["accuracy"].iloc[0])


@register_endpoint("observer", ObserverRequest)
def score_observer(request: ObserverRequest) -> ObserverReply:
    """Return a table of the accuracy of ``request.observer`` and of exact Bayes in each scene."""
    scenes = load_study_scenes(request.scene)
    changed_weights = request.observer.model_dump(exclude_unset=True)
    observer = (scenes[0].observer or Observer()).replace(**changed_weights)

    def build_score_row(scene: Scene) -> list[Child]:
        predicted, ideal_accuracy = _predict_with_ideal_accuracy(
            extract_compared_pair(scene).problem
        )
        link = html.A(
            scene.title or "Your scene",
            href=to_link(scene.replace(observer=observer), "./"),
            className="link",
        )
        return [
            link,
            f"{compute_observer_accuracy(predicted, observer):.1%}",
            f"{ideal_accuracy:.1%}",
        ]

    rows = [*map(build_score_row, scenes)]
    children: list[Child] = [
        build_table(["Picks the true model", "This observer", "Exact Bayes"], rows),
        build_hint("Open a scene to see this observer’s decision boundary on its maps."),
    ]
    return {"children": {"observer-scores": children}, "weights": dict(observer)}
