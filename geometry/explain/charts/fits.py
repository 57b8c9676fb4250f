"""The data by condition, with each model's best fit and its prior and posterior bands."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from geometry.base.arrays import Floats
from geometry.base.cache import cached
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.distribution import ModelDistribution
from geometry.evidence.points import LawPoints, WeightedPoints
from geometry.evidence.spec import build_model
from geometry.formulas.law import Law
from geometry.formulas.source import Conditions
from geometry.results.analysis import Analysis

_LAW_SAMPLE_COUNT = 2**10
_CURVE_LEVEL_COUNT = 64  # levels at which a law is plotted, in addition to the study's
_BAND_QUANTILES = (0.025, 0.975)
_DRAWN_SAMPLE_COUNT = 2**14  # greater, since a drawn model's posterior reweights prior samples
_MIN_EFFECTIVE_SAMPLES = 40  # with a smaller effective sample size, the posterior band is omitted


class ModelFit(NamedTuple):
    """One model's best fit, with its ``prior`` and ``posterior`` bands.

    A band has shape ``(2, positions)``: the bounds of the central 95% of the predictions.
    """

    positions: Floats
    prior: Floats
    best: Floats | None = None  # None for several units, or data that the model cannot produce
    posterior: Floats | None = None


class Fits(NamedTuple):
    """The observed means, with each model's fit.

    ``means`` has a row for each unit, with NaN where the unit lacks a condition.
    """

    positions: Floats
    means: Floats
    intervals: Floats | None  # of one unit
    models: list[ModelFit]


def get_condition_positions(conditions: Conditions) -> Floats:
    """Return the conditions' numeric levels, or 1, 2, 3, ... if they are labels."""
    return np.array(conditions.levels or range(1, len(conditions) + 1), float)


def compute_fits(analysis: Analysis) -> Fits:
    """Return the means of ``analysis``, their 95% intervals, and each model's fit and bands."""
    scene, data, intervals = analysis.scene, analysis.data, None
    means = np.where(data.n > 0, data.means, np.nan)
    if len(data) == 1:
        intervals = scene.family.geometry.compute_95_intervals(means[0], data.design_n[0])
        if unknown := analysis.unknown_noise:  # Student's interval
            quantile = stdtrit(unknown.df, 0.975) if unknown.df else 0  # means without a spread
            factor = np.sqrt(unknown.variance_ratio) * quantile / ndtri(0.975)
            intervals = means + (intervals - means) * factor
    fits = [_compute_model_fit(analysis, index) for index in range(len(scene.models))]
    return Fits(get_condition_positions(scene.conditions), means, intervals, fits)


def _compute_model_fit(analysis: Analysis, index: int) -> ModelFit:
    """Omit the posterior band if too few of the posterior's points have weight."""
    model, data = build_model(analysis.scene.specs[index]), analysis.data
    positions = (
        _build_plot_positions(model.law)
        if model.law
        else get_condition_positions(analysis.scene.conditions)
    )
    if model.law and not model.dimension:
        fixed = _predict_at_positions(model, LawPoints(model.law, []))
        return ModelFit(positions, fixed.repeat(2, axis=0), fixed[0])
    prior = _compute_prior_band(model, tuple(data.design_n[0]))
    if len(data) > 1 or not (result := model.infer(data)).posterior:
        return ModelFit(positions, prior)
    best = _predict_at_positions(model, result.best_fit)[0]
    points = _sample_points(model, result.posterior)
    if not points.weights.sum() / points.weights.max() >= _MIN_EFFECTIVE_SAMPLES:
        return ModelFit(positions, prior, best)
    return ModelFit(positions, prior, best, _compute_band(model, points))


def _build_plot_positions(law: Law) -> Floats:
    """Return the sorted levels, plus intermediate ones if ``law`` is a function of the level."""
    levels = np.sort(get_condition_positions(law.conditions))
    is_curve = law.conditions.levels and law.curve
    return (
        np.union1d(levels, np.linspace(levels[0], levels[-1], _CURVE_LEVEL_COUNT))
        if is_curve
        else levels
    )


def _predict_at_positions(model: BayesModel, points: WeightedPoints) -> Floats:
    """Return a row for each point, and a column for each plot position."""
    if not (law := model.law):
        return points.predict_means()
    if law.conditions.levels and law.curve:
        return points.predict_means(_build_plot_positions(law))
    return points.predict_means()[:, get_condition_positions(law.conditions).argsort()]


def _sample_points(model: BayesModel, distribution: ModelDistribution) -> WeightedPoints:
    return distribution.sample_points(_LAW_SAMPLE_COUNT if model.law else _DRAWN_SAMPLE_COUNT)


@cached  # independent of the means, so it is reused while the data are dragged
def _compute_prior_band(model: BayesModel, design: tuple[float, ...]) -> Floats:
    return _compute_band(model, _sample_points(model, model.compute_prior(design)))


def _compute_band(model: BayesModel, points: WeightedPoints) -> Floats:
    return points.compute_quantiles(_predict_at_positions(model, points), _BAND_QUANTILES)
