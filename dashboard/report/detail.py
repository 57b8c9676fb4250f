"""The report section for one verdict: its data, estimates and robustness, each time-limited."""

import math
from contextlib import suppress
from typing import NamedTuple

from dashboard.figures.chart import Chart, make_ring
from dashboard.figures.estimates import build_estimate_charts
from dashboard.figures.plane import build_data_marks, build_plane_chart, fit_view_to_marks
from dashboard.figures.robustness import build_robustness_chart
from dashboard.figures.theme import get_model_colours
from dashboard.figures.verdict import build_evidence_chart, build_fits_chart, build_units_chart
from geometry import Scene, Verdict
from geometry.base.budget import limit_resources
from geometry.base.errors import BudgetExceededError, InputError
from geometry.base.formatting import format_list
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.explain.estimates import Posterior
from geometry.explain.sensitivity.robustness import Sensitivity, SensitivitySummary
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.results.results import Result, format_unit_name

_MAX_ESTIMATED_UNITS = 200
_MAX_SWEEP_CHARTS = 2
_MAX_DOTS = 5_000


class EstimateRow(NamedTuple):
    """One formatted row of the table of parameter estimates."""

    model: int
    unit: str
    parameter: str
    best: str
    median: str
    low: str
    high: str


class EstimatesSection(NamedTuple):
    """The note, table rows and posterior charts of a report's Estimates section."""

    note: str
    lines: list[EstimateRow]
    charts: list[Chart]


class VerdictDetail(NamedTuple):
    """The tables and charts that a report shows for one verdict."""

    result: Result
    data_chart: Chart | None
    terms: dict[str, float]
    units: Chart | None
    estimates: EstimatesSection
    changes: SensitivitySummary | None
    sweep_charts: list[Chart]


def build_verdict_detail(scene: Scene, result: Result, timeout_seconds: float) -> VerdictDetail:
    """Compute the tables and charts for one verdict, omitting those that time out.

    Parameters
    ----------
    scene : Scene
        Defines the plane and the view of the data chart.
    result : Result
        Verdict to report.
    timeout_seconds : float
        Approximate time budget for each of three parts: the estimates, the robustness
        table, and the robustness charts.

    Returns
    -------
    VerdictDetail
    """
    analysis, data_chart, changes, charts = result.analysis, None, None, []
    with suppress(BudgetExceededError):
        data_chart = _build_data_chart(scene, result)
    with limit_resources(timeout_seconds):
        estimates = _build_estimates_section(result)
    with suppress(BudgetExceededError):
        sensitivity = Sensitivity(analysis)
        with limit_resources(timeout_seconds):
            changes = sensitivity.evaluate_changes()
        for name in _select_sweep_settings(sensitivity, changes):
            with limit_resources(timeout_seconds / _MAX_SWEEP_CHARTS):
                if len((sweep := sensitivity.sweep_setting(name)).rows) > 1:
                    charts.append(build_robustness_chart(sweep, analysis.scene))
    units = build_units_chart(result) if len(analysis.data) > 1 else None
    return VerdictDetail(
        result, data_chart, _collect_terms(result.verdict), units, estimates, changes, charts
    )


def _collect_terms(verdict: Verdict) -> dict[str, float]:
    """Return the log Bayes factor's terms and their sum, or {} if any is not finite."""
    parts = {term.capitalize(): nats for term, nats in verdict.parts.items()}
    parts["Exact log Bayes factor"] = verdict.log_bayes_factor
    return parts if all(map(math.isfinite, parts.values())) else {}


def _build_data_chart(scene: Scene, result: Result) -> Chart:
    analysis = result.analysis
    means = analysis.data.means
    if len(scene.conditions) == 1 and len(means) == 1:
        zoomed_scene = fit_view_to_marks(
            analysis.scene.replace(view=scene.view), [make_ring(*scene.project_to_plane(means[0]))]
        )
        chart = build_evidence_chart(compute_evidence_line(zoomed_scene, means[0]))
        return chart._replace(caption=f"{chart.caption} The dotted line marks the data.")
    if scene.conditions != PLANE_CONDITIONS:
        return build_fits_chart(analysis, result.data.columns.get("value", ""))
    marks, unit_count = (
        build_data_marks(scene, result.data, _MAX_DOTS),
        len(result.data.to_plottable().n),
    )
    caption = (
        "The ring is the data" if unit_count == 1 else f"The dots are the {unit_count:,} units"
    )
    caption += ", as counts ÷ n." if scene.family.is_discrete else "."
    caption += " The ring is their pooled mean." * (unit_count > len(means))
    chart = build_plane_chart(
        fit_view_to_marks(scene, marks), *(mark._replace(label="") for mark in marks)
    )
    rings = [make_ring(*means[0])] if len(means) == 1 else []
    return chart._replace(marks=[*chart.marks, *rings], caption=caption)


def _select_sweep_settings(sensitivity: Sensitivity, changes: SensitivitySummary) -> list[str]:
    """Return the settings that change the verdict most, defaulting to the noise and N."""
    rows = [row for row in changes.rows if row.has_verdict and row.setting]
    rows.sort(key=lambda row: (row.winner_changes, abs(row.lpr_exact - changes.present.lpr_exact)))
    names = [*sensitivity.sweep_settings, *(row.setting for row in rows)]
    return [*dict.fromkeys(reversed(names))][:_MAX_SWEEP_CHARTS]


def _build_estimates_section(result: Result) -> EstimatesSection:
    analysis, rows, charts, done_count = result.analysis, list[EstimateRow](), list[Chart](), 0
    scene, unit_count, failed_names = analysis.scene, len(analysis.data), dict[str, None]()
    with suppress(BudgetExceededError):
        for unit_index in range(min(unit_count, _MAX_ESTIMATED_UNITS)):
            unit_analysis, unit = (
                analysis.isolate_unit(unit_index),
                format_unit_name(result.data, unit_index),
            )
            for model, name in enumerate(scene.names):
                try:
                    if not (posterior := Posterior.from_analysis(unit_analysis, model)):
                        continue
                    estimates = posterior.estimates
                    if unit_count == 1:
                        charts += build_estimate_charts(
                            posterior, get_model_colours(scene)[model], name
                        )
                except InputError:  # a posterior is integrated more finely than its evidence
                    failed_names[name] = None
                    continue
                rows += [
                    EstimateRow(model, unit, estimate.parameter, *estimate.formatted_values)
                    for estimate in estimates
                ]
            done_count += 1
    if done_count and not (rows or failed_names):
        return EstimatesSection(
            "There are none: no typed model with a free parameter can produce the data.", [], []
        )
    note = "Each estimate assumes that its model is true."
    note += " Each unit has parameters of its own." * (unit_count > 1)
    note += f" These are the first {done_count:,} of {unit_count:,} units." * (
        unit_count > done_count
    )
    if failed_names:
        note += (
            f" Estimates are missing for {format_list(failed_names)}: a posterior did not converge."
        )
    return EstimatesSection(note, sorted(rows, key=lambda row: row.model), charts)
