"""Find best fits at an end of a parameter's range, and estimate the gain in fit past it."""

from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Floats
from geometry.evidence.quadrature.law_model import LawModel
from geometry.evidence.quadrature.manifold import Manifold
from geometry.families.data_sets import DataSets
from geometry.results.diagnostics.likelihood_ratio import (
    compute_chi_squares,
    compute_variance_inflation,
)
from geometry.results.diagnostics.prior_conflict import list_tailed_parameters

_TIE_NATS = 2e-7  # the error of the search for a best fit
_RELATIVE_STEP = 1e-6  # of a range, for a one-sided difference
_MIN_SINE = 1e-6  # of the angle between two parameters' tangents; below it they are collinear


class EndFits(NamedTuple):
    """Arrays of shape (parameters, 2, data sets), for the two ends of each coordinate."""

    is_at_end: Bools
    chi_squares: Floats  # of the gain in fit past the end; 0 unless the posterior peaks there


def find_end_fits(model: LawModel, data: DataSets) -> EndFits:
    """Find the finite ends that hold each data set's best fit.

    An end holds it if moving the parameter there costs nothing, which covers a plateau. If both
    ends do, the data do not identify the parameter, and neither is reported.
    """
    manifold, best = model.manifold, model.find_best_coordinates(data)
    data = data.scale_n(1 / compute_variance_inflation(model, data, best))
    misfits = manifold.compute_misfits(data, best)
    is_tied = np.zeros((model.dimension, 2, len(data)), bool)
    for index, axis in enumerate(manifold.axes):
        for end in 0, -1:
            if np.isfinite(axis.ends[end, end]):
                moved = best.copy()
                moved[index] = axis.to_coordinates(np.array([end]), np.array([-1.0 * end]))
                is_tied[index, end] = (
                    manifold.compute_misfits(data, moved) <= misfits * (1 + 1e-9) + _TIE_NATS
                )
    is_at_end = is_tied & ~is_tied[:, ::-1] & np.isfinite(misfits)
    gains = np.zeros(is_at_end.shape)
    for index, side in np.argwhere(is_at_end.any(axis=2)).tolist():
        rows = is_at_end[index, side]
        subset, coordinates = data.select_rows(rows), best[:, rows]
        is_free = ~(is_tied[:, 0] | is_tied[:, 1])[:, rows]
        gains[index, side, rows] = _estimate_gains(
            manifold, subset, coordinates, index, side, is_free
        )
        if index in list_tailed_parameters(model.law):
            gains[index, side, rows] *= _is_posterior_mode(
                manifold, subset, coordinates, index, side
            )
    misfits = np.where(np.isfinite(misfits), misfits, 0)
    return EndFits(
        is_at_end,
        compute_chi_squares(data, model.dimension, misfits, np.maximum(misfits - gains, 0)),
    )


def _is_posterior_mode(
    manifold: Manifold, data: DataSets, best: Floats, index: int, side: int
) -> Bools:
    """Return where the posterior density rises towards the end, despite a prior that decays."""
    inner = best.copy()
    inner[index] += (
        (-1 if side else 1) * _RELATIVE_STEP * np.ptp(manifold.law.parameters[index].finite_bounds)
    )
    misfits = [manifold.compute_misfits(data, point) for point in (inner, best)]
    cost_increase = compute_chi_squares(data, manifold.dimension, *misfits) / 2
    return cost_increase >= manifold.compute_log_prior(inner) - manifold.compute_log_prior(best)


def _estimate_gains(
    manifold: Manifold, data: DataSets, best: Floats, index: int, side: int, is_free: Bools
) -> Floats:
    """Return the fall in misfit of one Gauss–Newton step outward in coordinate ``index``.

    The other parameter is profiled out where ``is_free``. Twice the result is Rao's score statistic
    for Gaussian noise. For counts it is the deviance of the step, whose tail is nearer to χ².
    """
    family = manifold.family
    observed, predicted = family.to_cells(data.means), manifold.evaluate_cells(best)
    exposures = family.compute_exposures(data.n)
    with np.errstate(all="ignore"):
        errors = np.sqrt(family.compute_variance(predicted) / exposures)
        is_measured = np.isfinite(errors) & (errors > 0)
        residuals = np.where(is_measured, (observed - predicted) / errors, 0)
        tangents = _normalise_vectors(manifold.compute_scores(best, predicted) * np.sqrt(exposures))
        direction = tangents[index] * (1 if side else -1)
        if manifold.dimension == 2:
            other = tangents[1 - index] * is_free[1 - index]
            direction = direction - other * (direction * other).sum(axis=0)
            direction = _normalise_vectors(
                direction * (np.linalg.norm(direction, axis=0) > _MIN_SINE)
            )
        z_scores = np.maximum((direction * residuals).sum(axis=0), 0)
        if not family.is_discrete:
            return z_scores**2 / 2
        stepped = np.maximum(predicted + z_scores * direction * errors, 0)
        return np.where(
            is_measured, exposures * family.compute_deviance(stepped, predicted), 0
        ).sum(axis=0)


def _normalise_vectors(vectors: Floats) -> Floats:
    """Scale to unit length over the cells' axis. A zero or non-finite vector becomes zero."""
    scaled = vectors / np.abs(vectors).max(axis=-2, keepdims=True)
    return np.nan_to_num(scaled / np.linalg.norm(scaled, axis=-2, keepdims=True))
