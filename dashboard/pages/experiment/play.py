"""The participant page. All trials are sent at once, so no trial waits for the server."""

from functools import cache
from typing import Annotated, Literal, TypedDict

import numpy as np
import pandas as pd
from dash import html
from pydantic import Field

from dashboard.figures.chart import Axis
from dashboard.figures.markup import VIEWBOX_SIZE, format_path_data
from dashboard.pages.experiment.study import MAX_TRIALS, PRACTICE_TRIAL_COUNT, Seed, Study
from dashboard.pages.widgets import (
    build_aria_attributes,
    build_button,
    build_data_attributes,
    build_hint,
    build_input_field,
    build_page,
    build_row,
    build_table,
)
from dashboard.server.remote import Child, Children, ChildrenReply, Reply, register_endpoint
from dashboard.server.request_limits import LONG_TIMEOUT_SECONDS
from geometry import InputError, Scene
from geometry.base.formatting import format_number
from geometry.base.record import Label, Number, Record
from geometry.experiment import Trials, fit_subject
from geometry.experiment.trial_files import serialise_trials
from geometry.scene.view import View


@cache
def build_layout() -> html.Div:
    instructions = [
        html.H1("Which shape did the dots come from?"),
        html.P(
            "You will see two shapes and a cloud of dots. One shape was picked in secret, then "
            "one place on it (or in it, if it is filled), and the dots were scattered around "
            "that place."
        ),
        html.P(
            "Pick the shape that you think it was, with the ↑ and ↓ keys or the buttons. Often "
            "you cannot be sure; go with your best guess."
        ),
        html.P(id="length"),
        build_row(
            build_input_field("subject", "Participant code", "text"),
            build_button("Start", css_class="primary", id="start"),
        ),
        build_hint(
            "Your answers stay in this browser, even if you close it, until you download them."
        ),
        html.Div(id="waiting", className="row"),
    ]
    answers = [
        build_button(label, css_class=side, **build_data_attributes(side=side))
        for side, label in (("upper", "↑ Purple"), ("lower", "↓ Green"))
    ]
    task = [
        html.Div(
            [html.Span(id="position"), build_button("Stop here", css_class="link", id="stop")],
            className="top",
        ),
        html.Progress(id="progress"),
        html.Div(
            id="stimulus",
            role="img",
            **build_aria_attributes(label="Two shapes and a cloud of dots"),
        ),
        html.P(id="outcome", role="status"),
        html.Div(answers, className="answers"),
    ]
    results = [
        html.H1("Your results"),
        build_row(
            build_button("Download the trials", "export", "primary", id="download"),
            build_button("Carry on", id="resume"),
            build_button("Next person", id="again"),
            build_button("Discard", css_class="link", id="discard"),
        ),
        html.Div(id="score"),
    ]
    screens = {"instructions": instructions, "task": task, "results": results}
    cards = [
        html.Section(content, className="card", hidden=True, **build_data_attributes(screen=name))
        for name, content in screens.items()
    ]
    error_banner = html.P(className="problem", role="alert", hidden=True)
    return build_page(
        "experiment",
        error_banner,
        *cards,
        script="play",
        css_class="document play",
    )


class TrialsRequest(Record):
    fragment: str
    seed: Seed


class RenderedShapes(TypedDict):
    outlines: list[str]
    filled: list[bool]
    upper: int  # the 1-based index of the model with the larger mean y


class RenderedTrial(TypedDict):
    scene: str
    flipped: bool
    truth: int
    dots: str


class TrialsReply(Reply):
    units: int
    practice: int
    feedback: bool
    scenes: dict[str, RenderedShapes]
    trials: list[RenderedTrial]


@register_endpoint("trials", TrialsRequest, timeout_seconds=LONG_TIMEOUT_SECONDS)
def generate_study_trials(request: TrialsRequest) -> TrialsReply:
    """Return one participant's practice and main trials, rendered as SVG path data."""
    study = Study.from_fragment(request.fragment)
    blocks = study.generate_trials(request.seed)
    frame = pd.concat([block.frame for block in blocks], ignore_index=True)
    scenes = blocks[1].scenes
    axes_by_scene = {
        name: _fit_axes(scene, frame.loc[frame["scene"] == name, "dots"])
        for name, scene in scenes.items()
    }
    return {
        "units": VIEWBOX_SIZE,
        "practice": PRACTICE_TRIAL_COUNT,
        "feedback": study.feedback,
        "scenes": {
            name: _render_shapes(scene, axes_by_scene[name]) for name, scene in scenes.items()
        },
        "trials": [
            {
                "scene": trial.scene,
                "flipped": trial.flipped,
                "truth": trial.truth,
                "dots": format_path_data([trial.dots], *axes_by_scene[trial.scene], as_dots=True),
            }
            for trial in frame.itertuples()
        ],
    }


def _fit_axes(scene: Scene, dot_clouds: pd.Series) -> tuple[Axis, Axis]:
    """Return axes that contain every dot, since clipping one would shift the visible mean."""
    points = np.concatenate([*(shape.bounds for shape in scene.shapes), *dot_clouds])
    view = View.from_points(
        points,
        scene.family.compute_standard_errors(points[0], np.ones(2)) / 10,
        scene.family.geometry.has_equal_aspect,
        0.02,
    )
    return Axis("", *view.x), Axis("", *view.y)


def _render_shapes(scene: Scene, axes: tuple[Axis, Axis]) -> RenderedShapes:
    """Return the models' outlines as SVG path data on `axes`."""
    outlines = [shape.trace_points() for shape in scene.shapes]
    upper = 2 if outlines[1][:, 1].mean() > outlines[0][:, 1].mean() else 1
    return {
        "outlines": [format_path_data([outline], *axes) for outline in outlines],
        "filled": [shape.dimension == 2 for shape in scene.shapes],
        "upper": upper,
    }


class ScoreRequest(TrialsRequest):
    subject: Label
    answers: Annotated[
        tuple[tuple[Literal[1, 2], Number], ...], Field(max_length=MAX_TRIALS)
    ]  # (choice, response time in ms)


class ScoreReply(ChildrenReply):
    csv: str


@register_endpoint("score", ScoreRequest, timeout_seconds=LONG_TIMEOUT_SECONDS)
def score_answers(request: ScoreRequest) -> ScoreReply:
    """Regenerate the trials from the seed, and return a summary and a CSV file of the answers."""
    _, main_trials = Study.from_fragment(request.fragment).generate_trials(request.seed)
    if not 1 <= len(request.answers) <= len(main_trials.frame):
        raise InputError(
            "there are no answers to score, or more answers than trials: "
            f"got {len(request.answers)} `answers`, expected 1 to {len(main_trials.frame)}"
        )
    choices, times = zip(*request.answers, strict=True)
    frame = main_trials.frame[: len(choices)].assign(
        choice=choices, response_time_ms=times, subject=request.subject
    )
    frame["trial"] = frame.index + 1
    columns = [
        "subject",
        "trial",
        "scene",
        "flipped",
        "x",
        "y",
        "truth",
        "choice",
        "response_time_ms",
        "dots",
    ]
    completed = Trials(frame[columns], main_trials.scenes)
    return {
        "csv": serialise_trials(completed).decode(),
        "children": {"score": _build_score_summary(completed)},
    }


def _build_score_summary(completed: Trials) -> list[Child]:
    """Return the participant's accuracy and fitted sensitivities, as components."""
    truth = completed.frame["truth"]
    accuracies = {
        "You": (completed.frame["choice"] == truth).mean(),
        "The ideal observer": (np.where(completed.exact_lpr >= 0, 1, 2) == truth).mean(),
    }
    figures = [
        html.Div(
            [
                html.Span(observer_name, className="label"),
                html.Strong(f"{accuracy:.0%}"),
                f"right, on {'the same' if i else 'these'} {len(truth)} trials",
            ]
        )
        for i, (observer_name, accuracy) in enumerate(accuracies.items())
    ]

    def format_interval(centre: float, low: float, high: float) -> Children:
        return (
            "–"
            if np.isnan(centre)
            else [
                format_number(centre, ".2f"),
                html.Small(f" {format_number(low, '.2f')} to {format_number(high, '.2f')}"),
            ]
        )

    rows: list[list[Children]] = [
        [
            str(name).capitalize(),
            format_interval(*estimate[["mean", "low", "high"]]),
            format_interval(*estimate[["relative", "relative_low", "relative_high"]])
            if name != "misfit"
            else "",
        ]
        if estimate.identified
        else [str(name).capitalize(), html.Em(f"not identified: {estimate.reason}"), ""]
        for name, estimate in fit_subject(completed).iterrows()
    ]
    return [
        html.Div(figures, className="figures"),
        build_table(
            ["Your sensitivity to", "Estimate, with 95% interval", "Relative to misfit"], rows
        ),
        build_hint(
            "The ideal observer has no bias, and 1 for each term relative to misfit. One "
            "person’s trials leave wide intervals; a study pools many people."
        ),
    ]
