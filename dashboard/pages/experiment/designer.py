"""The designer page, which configures a study and generates its link."""

from functools import cache

from dash import html

from dashboard.figures.markup import render_thumbnail
from dashboard.figures.plane import build_plane_chart
from dashboard.figures.theme import get_model_colours
from dashboard.pages.experiment.observer import build_observer_section, load_study_scenes
from dashboard.pages.experiment.study import MAX_SEED, MAX_TRIALS, Study
from dashboard.pages.widgets import (
    build_aria_attributes,
    build_button,
    build_choice_button,
    build_data_attributes,
    build_hint,
    build_input_field,
    build_page,
    build_row,
    build_section,
    build_select,
    build_table,
    build_toggle,
)
from dashboard.server.remote import ChildrenReply, register_endpoint
from dashboard.server.request_limits import estimate_max_dataset_count
from geometry import InputError, Scene
from geometry.base.formatting import format_number
from geometry.base.record import Label, Record
from geometry.experiment.design import check_design, list_design_warnings
from geometry.experiment.trials import extract_compared_pair

_EXAMPLE_COMMANDS = """occam-canvas simulate horizontal point rounded vertical -o simulated.csv
occam-canvas fit trials/*.csv -o results"""
_FIELD_ERRORS = {
    "trials": f"the number of trials should be a whole number from 1 to {MAX_TRIALS:,}",
    "seed": f"the seed should be a whole number from 0 to {MAX_SEED:,}, or left empty",
}


@cache
def build_layout() -> html.Div:
    introduction = (
        "On each trial a person sees two shapes and a cloud of dots, and says which shape the "
        "dots came from. Their choices show how much weight they give to each term of the FIA."
    )
    design_section = build_section(
        "1. Design",
        build_row(
            build_choice_button(
                "source", "paper", "The paper’s four tasks", "Between them, every term varies."
            ),
            build_choice_button(
                "source", "own", "Your scene", "A pair of yours, under Gaussian noise."
            ),
        ),
        build_select("Scene", id="own-scene", hidden=True),
        html.Div(id="pairs"),
        build_row(
            build_input_field("trials", "Trials"),
            build_input_field("seed", "Seed", placeholder="new each time"),
            build_toggle("Feedback after each trial", id="feedback"),
        ),
        html.P(className="problem", role="alert", hidden=True),
    )
    check_section = build_section(
        "2. What it can identify", html.Div(id="design-check"), className="sequel"
    )
    run_section = build_section(
        "3. Run it",
        html.Textarea(
            id="study-link",
            readOnly="readOnly",
            rows=1,
            wrap="off",
            **build_aria_attributes(label="The study’s link"),
        ),
        build_row(
            html.A("Take part", id="take-part", className="button primary"),
            build_button("Copy link", "copy", **build_data_attributes(copy="study-link")),
        ),
        build_hint(
            "The link fixes the design. The server stores nothing: each person downloads their "
            "trials, and sends them to you."
        ),
        className="sequel",
    )
    analysis_section = build_section(
        "4. Analyse",
        build_hint("Rehearse on simulated observers, then fit everyone’s files together."),
        html.Pre(html.Code(_EXAMPLE_COMMANDS)),
        className="sequel",
    )
    lead = html.Div(
        html.Div([html.H1("Do people weigh complexity as Bayes does?"), html.P(introduction)]),
        className="lead",
    )
    steps = html.Div(
        [design_section, check_section, run_section, analysis_section, build_observer_section()],
        className="card steps",
    )
    return build_page("experiment", lead, steps, script="designer")


class DesignRequest(Record):
    scene: str | None = None  # a scene link, or None for the paper's tasks
    trials: Label
    seed: Label
    feedback: bool


class DesignReply(ChildrenReply):
    fragment: str


@register_endpoint("design", DesignRequest)
def evaluate_design(request: DesignRequest) -> DesignReply:
    """Validate a design, and return its link fragment and the expected precision of each term."""
    scenes = load_study_scenes(request.scene)
    settings = {
        "trials": request.trials.strip(),
        "seed": request.seed.strip() or None,
        "feedback": request.feedback,
    }
    try:
        study = Study.parse(settings | {"scenes": scenes})
    except InputError as error:
        raise InputError(_FIELD_ERRORS.get(error.field, str(error))) from None
    precision_table = check_design(
        scenes, study.trials, min(max(estimate_max_dataset_count(scenes[0], 0.5), 8), 2**12)
    )
    rows = [
        [
            str(name).capitalize(),
            f"±{format_number(1.96 * estimate.standard_error, '.2g')}"
            if estimate.identified
            else html.Em(f"not identified: {estimate.reason}"),
        ]
        for name, estimate in precision_table.iterrows()
    ]
    children = [
        build_table(
            ["Sensitivity", f"95% interval from one person’s {study.trials:,} trials"], rows
        ),
        build_hint("For an ideal observer, whose sensitivities are all 1."),
        *(html.P(warning, className="caveat warning") for warning in list_design_warnings(scenes)),
    ]
    pairs = [_build_pair_figure(scene) for scene in scenes]
    return {"fragment": study.fragment, "children": {"design-check": children, "pairs": pairs}}


def _build_pair_figure(scene: Scene) -> html.Figure:
    """Return a figure of the two compared shapes, captioned with their names and N."""
    models = [
        scene.models[index].replace(colour=scene.colours[index] + 1) for index in scene.pair_indices
    ]
    pair = extract_compared_pair(scene).strip_to_problem().replace(models=models)
    names = [
        html.Span(name, className="name", style={"--colour": colour})
        for name, colour in zip(pair.names, get_model_colours(pair), strict=True)
    ]
    return html.Figure(
        [
            html.Img(src=render_thumbnail(build_plane_chart(pair)), alt="The two shapes"),
            html.Figcaption([*names, html.Small(f"N = {scene.n:,}")]),
        ]
    )
