"""The data behind the panes and their CSV exports, as detailed as each time budget allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.panes.limits import PaneLimits, get_pane_limits
from dashboard.server.request_limits import estimate_max_dataset_count, refine_until_deadline
from geometry import METHODS, InputError, Scene, complexity
from geometry.base.arrays import Floats
from geometry.base.budget import limit_resources
from geometry.base.cache import cached
from geometry.base.errors import BudgetExceededError
from geometry.comparison.problem import Problem
from geometry.comparison.quantities import describe_undefined
from geometry.explain.charts.evidence_line import (
    MAX_MEAN_COUNT,
    EvidenceLine,
    compute_evidence_line,
)
from geometry.explain.charts.probe import (
    compute_arc_posterior,
    compute_lpr_against_n,
    compute_n_range,
)
from geometry.explain.estimates import Posterior
from geometry.explain.region_posterior import posterior_over
from geometry.explain.scores.predictive import (
    DEFAULT_NODE_COUNT,
    PriorPredictive,
    compute_prior_predictive,
)
from geometry.explain.scores.scoring import score_methods
from geometry.explain.sensitivity.robustness import Sensitivity, Sweep
from geometry.results.analysis import Analysis


def _list_methods(include_uncommon: bool) -> list[str]:
    return [name for name, method in METHODS.items() if include_uncommon or method.is_common]


def _get_selected_analysis(context: PaneContext) -> Analysis:
    results = context.verdict_results
    return results.build_analysis(results.shown_index)


def require_single_unit(context: PaneContext) -> Analysis:
    """Return the selected analysis, or raise `InputError` if it has several units."""
    if len((analysis := _get_selected_analysis(context)).data) > 1:
        raise InputError(
            "each unit has parameters of its own, so this needs one data set: judge the units "
            "alone, or move the probe"
        )
    return analysis


def compute_probe_evidence(context: PaneContext) -> EvidenceLine:
    """Return each model's evidence along the selected transect through the probe."""
    scene = context.scene
    max_point_count = min(max(estimate_max_dataset_count(scene, 0.5), 24), MAX_MEAN_COUNT)
    return compute_evidence_line(scene, scene.probe_mean, context.shown.direction, max_point_count)


def sweep_sample_size(
    analysis: Analysis, include_uncommon: bool
) -> tuple[list[float], dict[str, Floats]]:
    """Compute each method's LPR for the same mean at a range of total sample sizes.

    Parameters
    ----------
    analysis : Analysis
        An analysis of a single unit.
    include_uncommon : bool
        Whether to include the uncommon methods. NML is always excluded.

    Returns
    -------
    totals : list of float
        The k values of N, in increasing order.
    lprs : dict of str to (k,) array
        The log posterior ratios, keyed by method.

    Raises
    ------
    InputError
        If a condition has no data.
    """
    scene, mean = analysis.scene, analysis.data.means[0]
    if not analysis.data.n.all():
        raise InputError("these data lack a condition, so they have no mean to repeat at other N")
    ns = np.geomspace(
        *compute_n_range(scene, mean), min(max(estimate_max_dataset_count(scene, 0.2), 3), 37)
    )
    totals = sorted({scene.total_n, *ns.round().astype(int).tolist()})
    # NML's sum would have to be recomputed at each N.
    methods = [method for method in _list_methods(include_uncommon) if method != "nml"]
    return totals, compute_lpr_against_n(scene, mean, totals, methods)


def create_sensitivity(context: PaneContext) -> Sensitivity:
    """Return the sensitivity analysis of the selected result."""
    return Sensitivity(_get_selected_analysis(context))


def sweep_selected_setting(context: PaneContext) -> tuple[dict[str, str], Sweep]:
    """Return the settings' labels, and the sweep of the selected setting or else the first."""
    with limit_resources(get_pane_limits().robustness_seconds):
        robustness = create_sensitivity(context)
        labels = {name: setting.label for name, setting in robustness.sweep_settings.items()}
        return labels, robustness.sweep_setting(
            context.shown.against if context.shown.against in labels else next(iter(labels))
        )


class Scorecard(NamedTuple):
    predictions: PriorPredictive
    table: pd.DataFrame
    notes: list[str]

    @property
    def nbytes(self) -> int:
        return sum(model.nbytes for model in self.predictions.data.models)


@cached
def build_scorecard(problem: Problem, include_uncommon: bool, limits: PaneLimits) -> Scorecard:
    """Score each method on data sets predicted by the models, within the time budget.

    Parameters
    ----------
    problem : Problem
        The models and the design. Estimated noise is treated as known.
    include_uncommon : bool
        Whether to include the uncommon methods, and allow four times as many data sets.
    limits : PaneLimits
        The time budgets, and the maximum number of data sets.

    Returns
    -------
    Scorecard
        The predictions, a table with one row for each method, and notes on its limits.
    """
    scene, methods = Scene.from_problem(problem).to_known_noise(), _list_methods(include_uncommon)
    notes = ["These take the estimated noise as known."] * bool(problem.family.unknown_noise)
    if "nml" in methods:
        try:
            with limit_resources(limits.scorecard_nml_seconds):
                complexity(scene)  # caches NML's sums
        except BudgetExceededError:
            methods.remove("nml")
            notes.append("NML takes too long here; the command line includes it.")

    def score_with_nodes(nodes: int) -> tuple[PriorPredictive, pd.DataFrame]:
        return (predicted := compute_prior_predictive(scene, nodes)), score_methods(
            predicted, methods
        )

    initial_nodes = min(max(estimate_max_dataset_count(scene, 0.2), 2), DEFAULT_NODE_COUNT // 16)
    max_nodes = min(DEFAULT_NODE_COUNT // (1 if include_uncommon else 4), limits.scorecard_nodes)
    nodes, (predicted, table) = refine_until_deadline(
        score_with_nodes, initial_nodes, max_nodes, 1, limits.scorecard_seconds
    )
    if predicted.is_exact:
        notes.append(
            f"These are exact sums over {predicted.probabilities.shape[1]:,} possible data sets."
        )
    elif nodes < DEFAULT_NODE_COUNT:
        notes.append(
            f"These rest on {nodes:,} data sets a model; the command line takes "
            f"{DEFAULT_NODE_COUNT:,}."
        )
    return Scorecard(
        predicted, table, [*notes, *filter(None, [describe_undefined(scene, methods)])]
    )


def _tabulate_posteriors(context: PaneContext) -> pd.DataFrame:
    """Tabulate posterior densities: by parameter if typed, by s on a curve, by x, y in a region."""
    analysis, tables = require_single_unit(context), [pd.DataFrame({"model": []})]
    scene, mean = analysis.scene, analysis.data.means[0]
    for index, name in enumerate(scene.names):
        if parameter_posterior := Posterior.from_analysis(analysis, index):
            for parameter_index, estimate in enumerate(parameter_posterior.estimates):
                value, prior, exact = parameter_posterior.compute_marginal(parameter_index)
                columns = {"value": value, "density_exact": exact, "density_prior": prior}
                tables.append(
                    pd.DataFrame({"model": name, "parameter": estimate.parameter, **columns})
                )
        elif profile := compute_arc_posterior(scene, index, mean):
            columns = {"s": profile.s, "density_exact": profile.exact, "density_fia": profile.fia}
            tables.append(pd.DataFrame({"model": name, **columns}))
        elif posterior := posterior_over(scene, index, mean):
            x, y = (coordinates.ravel() for coordinates in np.meshgrid(posterior.x, posterior.y))
            tables.append(
                pd.DataFrame(
                    {"model": name, "x": x, "y": y, "density_exact": posterior.density.ravel()}
                )
            )
    return pd.concat(tables, ignore_index=True)


def _tabulate_against_n(context: PaneContext) -> pd.DataFrame:
    ns, lprs = sweep_sample_size(require_single_unit(context), include_uncommon=True)
    return pd.DataFrame(lprs, index=ns).add_prefix("lpr_").reset_index(names="n")


def _tabulate_sweep(context: PaneContext) -> pd.DataFrame:
    setting_sweep = sweep_selected_setting(context)[1]
    return setting_sweep.to_frame().rename(columns={"value": setting_sweep.setting.label})


def _tabulate_scorecard(context: PaneContext) -> pd.DataFrame:
    """Tabulate the scorecard with its notes, since the file is read without the page."""
    scorecard = build_scorecard(context.scene.problem, True, get_pane_limits())
    table = scorecard.table.reset_index()
    return table.assign(note=" ".join(scorecard.notes)) if scorecard.notes else table


def _tabulate_results(context: PaneContext) -> pd.DataFrame:
    results = context.compute_results()
    return results.frame.assign(about="a what-if") if results.is_what_if else results.frame


TABLE_BUILDERS: dict[str, Callable[[PaneContext], pd.DataFrame]] = {
    "results.csv": _tabulate_results,
    "what-if.csv": lambda context: context.compute_probe_results().frame.assign(about="a what-if"),
    "evidence.csv": lambda context: compute_probe_evidence(context).to_frame(),
    "posterior.csv": _tabulate_posteriors,
    "lpr-against-n.csv": _tabulate_against_n,
    "robustness.csv": _tabulate_sweep,
    "scorecard.csv": _tabulate_scorecard,
}
