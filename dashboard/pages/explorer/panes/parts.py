"""The parts of the page that can be slow to compute.

The page requests each part separately, when it is visible and out of date.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
from markupsafe import Markup

from dashboard.figures.chart import Chart
from dashboard.figures.estimates import (
    ESTIMATE_LEGEND,
    build_drawn_posterior_chart,
    build_estimate_charts,
)
from dashboard.figures.markup import render_svg
from dashboard.figures.plane import build_data_marks, build_plane_axes
from dashboard.figures.robustness import build_robustness_chart
from dashboard.figures.theme import get_model_colours
from dashboard.figures.verdict import (
    build_evidence_chart,
    build_fits_chart,
    build_sample_size_chart,
    build_units_chart,
)
from dashboard.pages.explorer.edits import AnyEdit, apply_edit
from dashboard.pages.explorer.frame.fits import render_fits
from dashboard.pages.explorer.frame.verdict import compute_bar_widths, render_verdict
from dashboard.pages.explorer.panes import pane_data
from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.panes.limits import get_pane_limits
from dashboard.pages.explorer.view_state import render_macro
from dashboard.server.remote import HtmlReply, register_endpoint
from geometry import InputError
from geometry.base.budget import limit_resources
from geometry.base.errors import BudgetExceededError
from geometry.base.formatting import format_number, format_ratio
from geometry.base.record import Label
from geometry.comparison.costs import Observer
from geometry.comparison.quantities import describe_undefined
from geometry.evidence.spec import build_model
from geometry.explain.estimates import Posterior
from geometry.explain.scores.predictive import compute_model_complexity
from geometry.explain.scores.scoring import compute_observer_accuracy
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.scene.descriptions import describe_prior

_MAX_DOTS = 5_000  # data points drawn on the plane
_MAX_LISTED_RESULTS = 20
# During a gesture the maps have priority, so NML is skipped for costlier models.
_MAX_LIVE_COST_ESTIMATE = 30


class PartRequest(PaneContext):
    part: Label
    edit: AnyEdit | None = None  # the edit that a gesture is previewing


def _render_pane_macro(macro: str, **values: object) -> Markup:
    return render_macro("panes/panes", macro, **values)


def _render_evaluation(request: PartRequest) -> dict[str, Markup]:
    """Render the data's warnings and dots, and the verdict if the frame omitted it."""
    scene, html = request.scene, {"dots": Markup(""), "judged": Markup("")}
    results, error_message = None, ""
    try:
        results = request.compute_results()
        if scene.data and len(scene.conditions) > 1:
            chart = Chart(
                *build_plane_axes(scene), build_data_marks(scene, results.data, _MAX_DOTS)
            )
            html["dots"] = _render_pane_macro("dots", marks=render_svg(chart))
        if request.part == "verdict":
            html |= render_verdict(
                scene, request.compute_probe_results() if scene.probe else results
            )
    except InputError as error:
        results, error_message = None, error.reason
    except BudgetExceededError:
        results, error_message = None, "this verdict takes too long here; the command line gives it"
    if error_message and request.part == "verdict":
        html |= render_verdict(scene, None, error_message)
    with suppress(BudgetExceededError):
        warning_count = len(results.warnings) if results else int(bool(error_message))
        html["judged"] = _render_pane_macro(
            "warning_count", count=warning_count if scene.data else 0
        )
    return html


def _render_complexity(request: PartRequest) -> Markup:
    scene, limits = request.scene, get_pane_limits()
    index = scene.colours.index(request.shown.restrict_to_scene(scene).model)
    model, count_text = build_model(scene.specs[index]), ""
    try:
        with limit_resources(
            limits.live_complexity_seconds * (model.work_estimate <= _MAX_LIVE_COST_ESTIMATE)
            if request.edit
            else limits.complexity_seconds
        ):
            penalty = compute_model_complexity(scene, index).nml if model.dimension else math.nan
        if not math.isnan(penalty):
            count_text = format_ratio(penalty, 3) if penalty > 4.6 else f"{math.exp(penalty):.3g}"
            count_text += " data sets"
    except BudgetExceededError:
        count_text = (
            "" if request.edit else "a number of data sets that takes too long to count here"
        )
    volume = float(model.compute_volume(scene.trials[None])[0])
    return _render_pane_macro(
        "complexity",
        dimension=model.dimension,
        volume="" if math.isnan(volume) else format_number(volume),
        count=count_text,
    )


def _render_evidence(request: PartRequest) -> Markup:
    return _render_pane_macro(
        "evidence",
        scene=request.scene,
        view_state=request.shown,
        chart=build_evidence_chart(pane_data.compute_probe_evidence(request)),
    )


def _render_term_table(request: PartRequest) -> Markup:
    results = request.verdict_results
    result = results[results.shown_index]
    verdict = result.verdict
    steps = verdict.steps | {"FIA LPR": verdict.lpr_fia, "remainder": verdict.remainder}
    steps["Exact LPR"] = verdict.lpr_exact
    bars = zip(steps.items(), compute_bar_widths([*steps.values()]), strict=True)
    return _render_pane_macro(
        "numbers", scene=request.scene, result=result, bars=bars, is_what_if=results.is_what_if
    )


def _render_estimates(request: PartRequest) -> Markup:
    analysis, scene, models = pane_data.require_single_unit(request), request.scene, []
    with suppress(BudgetExceededError):
        for index, colour in enumerate(get_model_colours(scene)):
            if posterior := Posterior.from_analysis(analysis, index):
                models.append(
                    (
                        index,
                        posterior.estimates,
                        build_estimate_charts(posterior, colour),
                        describe_prior(scene.models[index]),
                    )
                )
            else:
                models.append(
                    (index, [], [*filter(None, [build_drawn_posterior_chart(analysis, index)])], "")
                )
    return _render_pane_macro("estimates", scene=scene, models=models, legend=ESTIMATE_LEGEND)


def _render_against_n(request: PartRequest) -> Markup:
    analysis = pane_data.require_single_unit(request)
    scene, (ns, lprs) = analysis.scene, pane_data.sweep_sample_size(analysis, request.shown.more)
    if not np.isfinite(lprs["exact"]).any():
        raise InputError("a model that cannot produce these data cannot at any N")
    charts = [build_sample_size_chart(ns, lprs, scene.total_n, errors) for errors in (False, True)]
    return _render_pane_macro(
        "against_n",
        scene=scene,
        view_state=request.shown,
        charts=charts,
        methods=[*lprs],
        note=describe_undefined(scene, lprs),
    )


def _render_robustness_table(request: PartRequest) -> Markup:
    with limit_resources(get_pane_limits().robustness_seconds):
        return _render_pane_macro(
            "changes",
            scene=request.scene,
            robustness=pane_data.create_sensitivity(request).evaluate_changes(),
        )


def _render_robustness_chart(request: PartRequest) -> Markup:
    settings, sweep = pane_data.sweep_selected_setting(request)
    return _render_pane_macro(
        "sweep",
        settings=settings,
        selected=sweep.setting.name,
        chart=build_robustness_chart(sweep, request.scene),
    )


def _render_scorecard(request: PartRequest) -> Markup:
    scene = request.scene
    scorecard = pane_data.build_scorecard(scene.problem, request.shown.more, get_pane_limits())
    model_numbers = range(1, len(scene.models) + 1)

    def group_methods(
        format_cells: Callable[[pd.Series], tuple[str, ...]],
    ) -> dict[tuple[str, ...], list[str]]:
        """Return each distinct formatted row, with the methods that share it."""
        methods_by_row: dict[tuple[str, ...], list[str]] = {}
        for name, row in scorecard.table.dropna(how="all").iterrows():
            methods_by_row.setdefault(format_cells(row), []).append(str(name))
        return methods_by_row

    overall = group_methods(
        lambda row: (
            f"{row['accuracy']:.1%}",
            f"{row['disagrees']:.1%}",
            *(format_number(row[column], ".3f") for column in ("median_error", "rms_error")),
        )
    )
    recovery = group_methods(
        lambda row: tuple(
            f"{row[f'true_{i}_picks_{j}']:.1%}" for i in model_numbers for j in model_numbers
        )
    )
    return _render_pane_macro(
        "scorecard",
        scene=scene,
        view_state=request.shown,
        overall=overall,
        recovery=recovery,
        notes=scorecard.notes,
    )


def _render_observer_score(request: PartRequest) -> Markup:
    scorecard = pane_data.build_scorecard(request.scene.problem, False, get_pane_limits())
    accuracy = compute_observer_accuracy(
        scorecard.predictions, request.scene.observer or Observer()
    )
    return _render_pane_macro("observer_score", scene=request.scene, accuracy=accuracy)


def _render_data_pane(request: PartRequest) -> Markup:
    results = request.compute_results()
    result, scene = results[results.shown_index], request.scene
    first_index = max(
        min(results.shown_index - _MAX_LISTED_RESULTS // 2, len(results) - _MAX_LISTED_RESULTS), 0
    )
    listed_results = {
        index: results[index]
        for index in range(first_index, min(first_index + _MAX_LISTED_RESULTS, len(results)))
    }
    n = result.analysis.data.n
    charts = [build_units_chart(result)] if result.verdict.units else []
    if charts and scene.conditions != PLANE_CONDITIONS:
        charts.append(build_fits_chart(result.analysis))
    has_other_n = (n == n[0]).all() and n.all() and (n[0] != scene.trials).any()
    return _render_pane_macro(
        "data",
        scene=scene,
        results=results,
        result=result,
        listed_results=listed_results,
        charts=charts,
        other_n=n[0].tolist() if has_other_n else None,
        advice=next((text for text in results.warnings if "“separate”" in text), None),
    )


_PART_RENDERERS: dict[str, Callable[[PartRequest], Markup]] = {
    "complexity": _render_complexity,
    "fits": render_fits,
    "evidence": _render_evidence,
    "numbers": _render_term_table,
    "estimates": _render_estimates,
    "n": _render_against_n,
    "changes": _render_robustness_table,
    "sweep": _render_robustness_chart,
    "scorecard": _render_scorecard,
    "observer": _render_observer_score,
    "data": _render_data_pane,
}


@register_endpoint("part", PartRequest, timeout_seconds=10)
def render_part(request: PartRequest) -> HtmlReply:
    """Render the part named ``request.part``, after applying ``request.edit`` if there is one."""
    if request.edit:
        request = request.model_copy(update={"scene": apply_edit(request.edit, request.scene)})
    if request.part in ("verdict", "warnings"):
        return {"html": _render_evaluation(request)}
    if request.part not in _PART_RENDERERS:
        parts = ", ".join(["verdict", "warnings", *_PART_RENDERERS])
        raise InputError(f"there is no such part as {request.part!r}; expected one of {parts}")
    return {"html": {f"part-{request.part}": _PART_RENDERERS[request.part](request)}}
