"""The guide page: one topic for each concept, with a live example. The text is in guide.toml."""

import math
import tomllib
from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
from dash import html

from dashboard.figures.markup import render_figure, render_thumbnail
from dashboard.figures.panels import build_map_chart
from dashboard.figures.verdict import build_evidence_chart
from dashboard.pages.widgets import build_hint, build_html_container, build_page, build_table
from dashboard.server.remote import Child, Children
from dashboard.writeup import CITATION
from geometry import QUANTITIES, Scene, compare, posterior_over_models, to_link
from geometry.base.formatting import format_number, format_probability, format_ratio, to_superscript
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.scene.presets import load_preset

_SOURCES = (
    f"The terms are those of {CITATION}. The two counting examples come from V. Sokolov’s lecture "
    "on model selection (Bayes AI, George Mason University, 2025)."
)


class _Entry(TypedDict):
    part: NotRequired[str]  # the heading of the part that starts with this entry
    title: str
    text: str


class _FixedPValue(TypedDict):
    z: float  # standard errors from the origin, along x
    ns: list[int]


class Topic(_Entry):
    task: str
    preset: str
    tab: str
    changes: NotRequired[dict[str, object]]  # overrides of the preset's fields
    priors: NotRequired[list[str]]  # the prior within each model
    evidence: NotRequired[bool]  # whether to show the evidence chart
    fixed_p: NotRequired[_FixedPValue]


class _CountingExample(_Entry):
    models: dict[str, list[list[int]]]  # each model's evidence, as factors [base, power]


_GUIDE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
TOPICS: list[Topic] = _GUIDE["topics"]


@cache
def build_layout() -> html.Div:
    children: list[Child] = [html.Div(html.H1("Why simpler models win"), className="lead")]
    for topic in TOPICS:
        children += [_build_part_heading(topic), _build_topic_section(topic)]
    for counting in _GUIDE["counting"]:
        children += [_build_part_heading(counting), _build_counting_section(counting)]
    return build_page("guide", *children, build_hint(_SOURCES), script="reading")


def build_example_scene(topic: Topic) -> Scene:
    """Return the scene that `topic` links to, with the topic's task as its note."""
    scene = load_preset(topic["preset"]).replace(title=topic["title"], note=topic["task"])
    if "priors" in topic:
        pairs = zip(scene.models, topic["priors"], strict=True)
        scene = scene.replace(models=[model.replace(prior=prior) for model, prior in pairs])
    return scene.replace(**topic.get("changes", {}))


def _build_part_heading(entry: _Entry) -> Child:
    return html.H2(entry["part"], className="part") if "part" in entry else None


def _build_entry_text(entry: _Entry) -> list[Child]:
    return [html.H3(entry["title"]), *map(html.P, entry["text"].split("\n\n"))]


def _build_topic_section(topic: Topic) -> html.Section:
    scene, content = build_example_scene(topic), _build_entry_text(topic)
    if topic.get("evidence"):
        chart = build_evidence_chart(compute_evidence_line(scene, scene.probe_mean))
        content.insert(2, build_html_container(render_figure(chart), className="inset"))
    if "fixed_p" in topic:
        content.append(_build_fixed_p_table(scene, topic["fixed_p"]))
    content.append(html.P(topic["task"], className="task"))
    link = html.A(
        [_build_thumbnail(scene, topic["tab"]), "Try it"],
        href=_build_explorer_link(scene, topic["tab"]),
    )
    return html.Section([html.Div(content), link], className="topic")


def _build_explorer_link(scene: Scene, tab: str) -> str:
    return to_link(scene, f"./?tab={tab}")


def _build_thumbnail(scene: Scene, tab: str) -> html.Span:
    """Return a thumbnail of the first map of `tab`, with the probe marked."""
    quantity = tab if tab in QUANTITIES else scene.panels[0]
    x, y = (scene.project_to_plane(scene.probe_mean) - scene.view.corners[0]) / scene.view.size
    probe = html.Span(className="probe", style={"left": f"{x:.1%}", "top": f"{1 - y:.1%}"})
    image = html.Img(src=render_thumbnail(build_map_chart(scene, quantity)), alt="")
    return html.Span([image, probe], className="picture")


def _build_fixed_p_table(scene: Scene, settings: _FixedPValue) -> html.Table:
    """Return a table of the odds at each N, for a mean with a fixed z score."""

    def build_table_row(n: int) -> list[Children]:
        standard_error = float(scene.family.compute_standard_errors(np.zeros(2), np.full(2, n))[0])
        mean, limits = (
            (settings["z"] * standard_error, 0),
            (-6 * standard_error, 6 * standard_error),
        )
        scene_at_n = scene.replace(n=n, probe=mean, view={"x": limits, "y": limits})
        lpr = float(compare(scene_at_n, mean).lpr())
        odds = f"{format_ratio(abs(lpr))} to 1 for {scene_at_n.names[int(lpr < 0)].lower()}"
        return [
            html.A(f"{n:,}", href=_build_explorer_link(scene_at_n, "evidence")),
            format_number(mean[0], ".2g"),
            odds,
        ]

    return build_table(["N", "Mean", "Odds"], map(build_table_row, settings["ns"]))


def _build_counting_section(entry: _CountingExample) -> html.Section:
    models = entry["models"]
    logs = [sum(power * math.log(base) for base, power in factors) for factors in models.values()]
    posterior = posterior_over_models(logs)
    log_odds = math.log(posterior[0] / posterior[1])
    rows = [
        [name, _format_product(factors), format_ratio(log), format_probability(sign * log_odds)]
        for (name, factors), log, sign in zip(models.items(), logs, (1, -1), strict=True)
    ]
    result = [
        build_table(["Model", "Counting", "Evidence", "Posterior"], rows),
        html.P(f"With equal priors, the odds are {format_ratio(log_odds, 3)} to 1."),
        html.Code(f"geometry.posterior_over_models([{logs[0]:.2f}, {logs[1]:.2f}])  # ln evidence"),
    ]
    return html.Section(html.Div(_build_entry_text(entry) + result), className="topic")


def _format_product(factors: list[list[int]]) -> str:
    return " × ".join(
        str(base) if power == 1 else f"{base}{to_superscript(power)}" for base, power in factors
    )
