"""The terms of FIA for a one-parameter model, at interior points, ends and corners."""

from collections.abc import Callable

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.evidence.drawn.curves.curve import BestFits
from geometry.evidence.drawn.kernels.gaussian_formulas import BACK, CORNER, END, FORWARD, SMOOTH
from geometry.evidence.fia import boundary_term
from geometry.evidence.terms import Fit, LocalTerms

_H_TOLERANCE = 1e-13  # h = 1 − k·r, so a smaller value is rounding error
_SLOPE_TOLERANCE = 1e-13  # likewise for the slope r·T, relative to |r|
_MAX_SCALED_MARGIN = 4.3  # past this scaled margin, the boundary term is below 1e-9

# Takes one weight per best fit and a limit. Returns the rows whose weight·margin² may be below
# the limit, and their margins: the arc lengths to the nearer end.
MarginFinder = Callable[[Floats, float], tuple[Integers, Floats]]


def compute_curve_terms(
    best: BestFits, n: Floats, find_margins: MarginFinder, volume: Floats
) -> LocalTerms:
    """Return the FIA terms of a one-parameter model.

    Parameters
    ----------
    best : BestFits
        One best fit per data set.
    n : (count,) float array
        N for each data set.
    find_margins : MarginFinder
        Finds the best fits that lie near an end of the curve.
    volume : (count,) float array
        The volume term.
    """
    rows, kind, slopes, hs = best.joints
    h = best.h.copy()
    h[rows] = np.where(kind == SMOOTH, hs[FORWARD], np.nan)
    h[h <= _H_TOLERANCE] = np.nan
    curvature = np.log(h) / 2
    boundary, large_n = curvature * 0, curvature.copy()
    fit = np.full(len(n), Fit.interior.value, np.int8)
    weights = n * h / 2
    near_rows, margin = find_margins(weights, _MAX_SCALED_MARGIN**2)
    scaled_margins = np.sqrt(weights.take(near_rows)) * margin
    significant = np.flatnonzero(scaled_margins < _MAX_SCALED_MARGIN)
    boundary[near_rows.take(significant)] = boundary_term(0, scaled_margins.take(significant))

    slopes = np.where(slopes**2 * n[rows] > 2 * _SLOPE_TOLERANCE**2 * best.misfit[rows], slopes, 0)
    indices = np.flatnonzero(kind == END)
    end_rows, slope, h = rows[indices], slopes[FORWARD, indices], hs[FORWARD, indices]
    curvature[end_rows], boundary[end_rows], large_n[end_rows] = _compute_end_terms(
        n[end_rows], slope, h
    )
    fit[end_rows] = np.where(h > _H_TOLERANCE, Fit.end.value, Fit.flat_end.value)

    if len(indices := np.flatnonzero(kind == CORNER)):
        corner_rows = rows[indices]
        side_curvature, side_boundary, side_large_n = _compute_end_terms(
            n[corner_rows], slopes[:, indices], hs[:, indices]
        )
        curvature[corner_rows], fit[corner_rows] = 0, Fit.corner
        boundary[corner_rows], large_n[corner_rows] = (
            _combine_corner_sides(side_curvature + side_boundary),
            _combine_corner_sides(side_large_n),
        )

    for term in boundary, large_n:
        term[rows[np.isinf(term[rows])]] = np.nan
    if (is_impossible := np.isinf(best.misfit)).any():
        curvature[is_impossible] = boundary[is_impossible] = large_n[is_impossible] = 0
        volume, fit[is_impossible] = np.where(is_impossible & np.isnan(volume), 0, volume), Fit.none
    return LocalTerms(best.misfit, volume, curvature, boundary, large_n, fit)


def _compute_end_terms(n: Floats, slope: Floats, h: Floats) -> tuple[Floats, Floats, Floats]:
    """Return curvature and boundary at an end, and their sum at large N (Eq. 50).

    That sum is ln(√(2πN)·slope). It is also their sum's limit as h → 0, which is used where
    h ≤ 0.
    """
    is_flat = h <= _H_TOLERANCE
    h = np.where(is_flat, 1.0, h)
    with np.errstate(divide="ignore", invalid="ignore"):
        large_n = np.log(np.sqrt(2 * np.pi * n) * slope)
        boundary = np.where(is_flat, large_n, boundary_term(np.sqrt(n / (2 * h)) * slope, 0))
        return np.log(h) / 2, boundary, large_n


def _combine_corner_sides(costs: Floats) -> Floats:
    """Return −ln(q₁ + q₂): a corner counts as two ends, whose evidences add."""
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(-costs[BACK], -costs[FORWARD])
