"""Test whether data put a parameter far in a tail of its prior.

The statistic is the minimum over θ of 2·(misfit(θ) − least misfit) + Σ z(θⱼ)², where z is a value's
normal score under its prior. For a normal prior of SD τ and a mean d away with standard error s it
is d²/(τ² + s²), which is χ² under the prior predictive. Each unit is tested alone: a prior says
which values are plausible, and not how the units are distributed among them.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.cache import cached
from geometry.evidence.quadrature.integrals import LawIntegrator, find_best_fits_on_mesh
from geometry.evidence.quadrature.parametric_model import ParametricModel
from geometry.evidence.unknown_noise import mask_exact_fits, split_by_likelihood
from geometry.families.data_sets import DataSets
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.law import Law
from geometry.results.diagnostics.likelihood_ratio import (
    compute_chi_squares,
    compute_variance_inflation,
)
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE

# Minus the log of a unit's exact Occam factor is at least this, if its statistic is significant.
MIN_OCCAM_NATS = 3.0
_MAX_INTEGRATED_UNITS = 256  # each takes a posterior of its own; the most extreme go first
_MIN_TAIL = 1e-9  # the accuracy of the prior's distribution function
_MIN_RELATIVE_WEIGHT = 1e-9  # of a posterior's node
_TABLE_SIZE = 256
# A tail's mass over its length times the density at its start. From this ratio up the density does
# not decay towards the end of the support, so that values there are not improbable.
_FLAT_TAIL_RATIO = 0.8


class Conflicts(NamedTuple):
    """Arrays have an entry for each data set."""

    p_values: Floats  # 1 where a bound shows that it is above `FALSE_ALARM_RATE`
    parameter_indices: Integers  # of the parameter that is farthest in its tail
    is_above: Bools  # whether that is the upper tail
    is_truncated: bool  # whether more than `_MAX_INTEGRATED_UNITS` needed a test


def list_tailed_parameters(law: Law) -> list[int]:
    """Return the indices of the parameters whose prior may have a tail."""
    return [
        index
        for index, parameter in enumerate(law.parameters)
        if law.density or (parameter.distribution and "uniform" not in parameter.distribution.name)
    ]


def find_conflicts(model: ParametricModel, data: DataSets) -> Conflicts:
    """Test each data set of ``data`` for a conflict with the prior of ``model``."""
    integrals, count = model.integrals, len(data)
    design = tuple(data.design_n[0].tolist())
    df = len(list_tailed_parameters(integrals.law))
    p_values, indices, is_above = np.ones(count), np.zeros(count, int), np.zeros(count, bool)

    # The statistic is at most its value at the best fit, and about twice the Occam cost at most.
    best = find_best_fits_on_mesh(integrals.mesh, data)
    misfits = (
        mask_exact_fits(best.misfit, model.family, data) if data.unknown_noise else best.misfit
    )
    bounds = np.square(_compute_scores(integrals, design, best.coordinates)).sum(axis=0)
    rows = np.flatnonzero((bounds > chdtri(df, FALSE_ALARM_RATE)) & np.isfinite(misfits))
    if not len(rows):
        return Conflicts(p_values, indices, is_above, False)
    occam_costs = _compute_occam_costs(integrals, data.select_rows(rows), misfits[rows])
    order = np.argsort(-np.minimum(bounds[rows], 2 * occam_costs), kind="stable")
    rows = rows[order][occam_costs[order] > MIN_OCCAM_NATS]

    for row in rows[:_MAX_INTEGRATED_UNITS]:
        unit = data.select_rows(slice(row, row + 1))
        _, rescaled, unknown, _ = next(_split_likelihoods(unit, misfits[[row]]))
        coordinates, weights = integrals.compute_posterior(rescaled, unknown).nodes
        nodes = np.array(coordinates)[:, weights > _MIN_RELATIVE_WEIGHT * weights.max()]
        scores = _compute_scores(integrals, design, nodes)
        excess = integrals.manifold.compute_misfits(unit, nodes) - misfits[row]
        node_misfits = misfits[row] + excess / compute_variance_inflation(model, unit, nodes)
        statistics = compute_chi_squares(unit, model.dimension, node_misfits, misfits[row])
        statistics += np.square(scores).sum(axis=0)
        closest = scores[:, statistics.argmin()]
        p_values[row] = chdtrc(df, np.clip(statistics.min(), 0, bounds[row]))
        indices[row] = np.abs(closest).argmax()
        is_above[row] = closest[indices[row]] > 0
    return Conflicts(p_values, indices, is_above, len(rows) > _MAX_INTEGRATED_UNITS)


def _split_likelihoods(
    data: DataSets, misfits: Floats
) -> Iterator[tuple[Any, DataSets, UnknownNoise | None, Any]]:
    """Extend `split_by_likelihood` to known noise."""
    return (
        split_by_likelihood(data, misfits)
        if data.unknown_noise
        else iter([(slice(None), data, None, 0)])
    )


def _compute_occam_costs(integrals: LawIntegrator, data: DataSets, misfits: Floats) -> Floats:
    """Return each data set's exact cost less that of its best fit."""
    costs = np.empty(len(data))
    for rows, rescaled, unknown, offsets in _split_likelihoods(data, misfits):
        costs[rows] = integrals.compute_costs(rescaled, unknown) + offsets
    return costs - (data.unknown_noise.compute_costs(misfits) if data.unknown_noise else misfits)


def _compute_scores(
    integrals: LawIntegrator, design: tuple[float, ...], coordinates: Floats
) -> Floats:
    """Return each parameter's normal score under its prior, which is 0 if that has no tail."""
    values = integrals.law.evaluate_parameters(coordinates)
    scores = np.zeros(values.shape)
    for index in list_tailed_parameters(integrals.law):
        scores[index] = np.interp(values[index], *_tabulate_scores(integrals, design, index))
    return scores


@cached
def _tabulate_scores(
    integrals: LawIntegrator, design: tuple[float, ...], index: int
) -> tuple[Floats, Floats]:
    """Return increasing values of a parameter, and their normal scores under its marginal prior."""
    prior = integrals.compute_prior(design)
    nodes = np.unique(prior.get_weighted_values(index)[0])
    values = nodes[np.unique(np.linspace(0, len(nodes) - 1, _TABLE_SIZE).round().astype(int))]
    cdf, densities = prior.evaluate_marginal(index, values)
    is_upper, (low, high) = cdf > 0.5, prior.find_support(index)
    tails = np.maximum(np.where(is_upper, 1 - cdf, cdf), _MIN_TAIL)
    with np.errstate(invalid="ignore"):
        is_flat = tails >= _FLAT_TAIL_RATIO * densities * np.where(
            is_upper, high - values, values - low
        )
    magnitudes = np.where(is_flat, 0, -ndtri(tails))
    upper = np.maximum.accumulate(magnitudes * is_upper)
    lower = np.maximum.accumulate((magnitudes * ~is_upper)[::-1])[::-1]
    return values, upper - lower
