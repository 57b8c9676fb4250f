"""Each method's performance on data from the models' prior predictive distributions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from geometry.base.arrays import Floats
from geometry.comparison.costs import Observer, subtract_costs
from geometry.comparison.methods import METHODS
from geometry.explain.scores.predictive import (
    DEFAULT_NODE_COUNT,
    PriorPredictive,
    compute_prior_predictive,
)
from geometry.scene.links import SceneSource, load_scene

if TYPE_CHECKING:
    import pandas as pd

_TIE_TOLERANCE = 1e-9  # a smaller lead is rounding error, as between a curve and its reverse
_SUBSAMPLE_SPAN_THRESHOLD, _ALL_PEAKS_NODE_COUNT = 200, 2**12


def _compute_choice_probabilities(scores: Floats) -> Floats:
    """Return the probability of choosing each model (last axis). Ties and NaN split evenly."""
    is_best = ~(subtract_costs(scores.max(axis=-1, keepdims=True), scores) > _TIE_TOLERANCE)
    return is_best / is_best.sum(axis=-1, keepdims=True)


def compute_observer_accuracy(predictive: PriorPredictive, observer: Observer) -> float:
    """Return the probability that ``observer`` chooses the true model of the compared pair.

    It is conditional on one of the pair being true, and averaged over ``predictive``.
    """
    scene, lpr = predictive.data.scene, predictive.data.compute_weighted_lpr(observer)
    pair = list(scene.pair_indices)
    recovery = predictive.probabilities[pair] @ _compute_choice_probabilities(
        np.column_stack([lpr, np.zeros(len(lpr))])
    )
    return float(np.average(np.diag(recovery), weights=scene.probabilities[pair]))


def scorecard(
    scene: SceneSource,
    methods: Iterable[str] = METHODS,
    nodes: int = DEFAULT_NODE_COUNT,
    progress: Callable[[int], object] = lambda done: None,
) -> pd.DataFrame:
    """Tabulate how well each method recovers the true model.

    Parameters
    ----------
    scene : Scene, or any source that `load_scene` accepts
    methods : iterable of str
        Keys of `METHODS`.
    nodes : int
        Number of prior predictive samples per model.
    progress : callable
        Called with the number of (method, model) pairs completed since the last call.

    Returns
    -------
    pandas.DataFrame
        A row for each method. `docs/python.md` describes the columns.
    """
    scene = load_scene(scene).to_known_noise()
    predictive, methods = compute_prior_predictive(scene, nodes), list(methods)
    span_count = sum(costs.model.work_estimate for costs in predictive.data.models)
    is_subsampled = (
        span_count > _SUBSAMPLE_SPAN_THRESHOLD
        and nodes > _ALL_PEAKS_NODE_COUNT
        and not METHODS["all_peaks"].explain_undefined(scene)
    )
    direct_methods = [method for method in methods if not (is_subsampled and method == "all_peaks")]
    for method in direct_methods:
        for number in range(1, len(scene.models) + 1):
            predictive.data.cost(method, number)
            progress(1)
    scores = score_methods(predictive, direct_methods)
    if direct_methods != methods:
        scores = scores.reindex(
            index=methods, columns=(row := _score_all_peaks_on_subsample(predictive)).index
        )
        scores.loc["all_peaks"] = row
        progress(len(scene.models))
    return scores


def _score_all_peaks_on_subsample(predictive: PriorPredictive) -> pd.Series:
    """Score `all_peaks`, which visits every span for each mean, on fewer means.

    Its choices nearly all equal those of `exact`, so only the difference between the two is
    estimated from the subsample.
    """
    subsample_scores = score_methods(
        compute_prior_predictive(predictive.data.scene, _ALL_PEAKS_NODE_COUNT),
        ["exact", "all_peaks"],
    )
    shift = score_methods(predictive, ["exact"]).loc["exact"] - subsample_scores.loc["exact"]
    row = subsample_scores.loc["all_peaks"] + shift
    is_probability = ~row.index.str.endswith("error")
    return row.where(~is_probability, row.clip(0, 1))


def score_methods(predictive: PriorPredictive, methods: Iterable[str] = METHODS) -> pd.DataFrame:
    """Tabulate each method's accuracy, recovery rates and LPR errors.

    Parameters
    ----------
    predictive : PriorPredictive
        The data sets to score on, with their probabilities.
    methods : iterable of str
        Keys of `METHODS`.

    Returns
    -------
    pandas.DataFrame
        As for `scorecard`. A method that is undefined on all the data has a row of NaN.
    """
    import pandas as pd  # deferred: the import is slow, and most callers do not need it

    comparison, prior = predictive.data, predictive.data.scene.probabilities
    weights = prior @ predictive.probabilities
    exact_choices = _compute_choice_probabilities(np.log(prior) - comparison.costs("exact"))
    rows = {}
    for method in methods:
        costs = comparison.costs(method)
        choices = _compute_choice_probabilities(np.log(prior) - costs)
        recovery = predictive.probabilities @ choices
        row: dict[str, Any] = {"accuracy": prior @ np.diag(recovery)}
        row |= {f"true_{i + 1}_picks_{j + 1}": rate for (i, j), rate in np.ndenumerate(recovery)}
        row["disagrees"] = weights @ np.abs(choices - exact_choices).sum(axis=-1) / 2
        row |= _summarise_errors(
            np.abs(subtract_costs(comparison.lpr(method), comparison.lpr("exact"))), weights
        )
        rows[method] = dict.fromkeys(row, np.nan) if np.isnan(costs).any(axis=-1).all() else row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _summarise_errors(errors: Floats, weights: Floats) -> dict[str, float]:
    is_included = np.isfinite(errors) & (weights > 0)
    if not is_included.any():
        return {"median_error": np.nan, "rms_error": np.nan}
    errors, weights = errors[is_included], weights[is_included]
    return {
        "median_error": float(np.quantile(errors, 0.5, weights=weights, method="inverted_cdf")),
        "rms_error": float(np.sqrt(np.average(errors**2, weights=weights))),
    }
