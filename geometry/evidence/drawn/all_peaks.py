"""The `all_peaks` method: expand the likelihood at each peak and integrate over its basin."""

import numpy as np
from scipy.special import dawsn, erfcx

from geometry.base.arrays import Floats
from geometry.base.quadrature_rules import compute_gauss_legendre
from geometry.evidence.drawn.curves.gaussian_curve import GaussianCurve
from geometry.evidence.drawn.kernels.peaks import BASIN, PEAK, find_basins
from geometry.evidence.terms import PeakCosts
from geometry.families.data_sets import DataSets

_NODES, _WEIGHTS = compute_gauss_legendre(6)
_QUADRATURE_THRESHOLD = 0.05  # nats; below this variation the closed forms cancel


def compute_peak_costs(curve: GaussianCurve, data: DataSets) -> PeakCosts:
    """Return the `all_peaks` costs of ``curve`` for each data set in ``data``."""
    search, points, ns = (
        curve.create_search(),
        curve.to_kernel_data(data),
        curve.family.compute_total_n(data.n),
    )
    capacity = len(search.intervals) + 1 + 2 * len(points)
    peak_table, basin_table = np.empty(capacity, PEAK), np.empty(capacity, BASIN)
    costs = PeakCosts(np.empty(len(points)), np.empty(len(points)))
    start = 0
    while start < len(points):
        point_count, peak_count = find_basins(
            search, curve.joints, points[start:], ns[start:], peak_table, basin_table
        )
        peak, basin = peak_table[:peak_count], basin_table[:peak_count]
        n = ns[start + basin["point"]]
        log_sides = integrate_peak_side(
            n[:, None] * peak["slope"], n[:, None] * peak["h"], basin["reach"]
        )
        log_evidences = (
            np.logaddexp(*log_sides.T) - n * peak["squared_distance"] / 2 - np.log(curve.length)
        )
        first_peaks = np.searchsorted(basin["point"], np.arange(point_count))
        costs.best[start : start + point_count] = -log_evidences[basin["best"]]
        costs.all[start : start + point_count] = -np.logaddexp.reduceat(log_evidences, first_peaks)
        start += point_count
    return costs


def integrate_peak_side(a: Floats, b: Floats, upper_limit: Floats) -> Floats:
    """Return ln ∫ exp(−au − bu²/2) du from 0 to ``upper_limit``.

    With b < 0 the exponent has a minimum at u = a/|b|, and the integral stops there at the
    latest: beyond it the integrand grows without bound, and one distant end could outweigh
    the best fit.

    Parameters
    ----------
    a, b : float arrays of one shape
        Coefficients of the exponent. ``a`` ≥ 0, and ``b`` has either sign.
    upper_limit : float array of the same shape
        Arc length from the peak to the end of its basin.
    """
    upper_limit = np.divide(a, -b, out=upper_limit.copy(), where=a + b * upper_limit < 0)
    log_integrals = np.empty(a.shape)
    is_nearly_flat = a * upper_limit + np.abs(b) * upper_limit**2 / 2 < _QUADRATURE_THRESHOLD
    u = upper_limit[is_nearly_flat, None] * (1 + _NODES) / 2
    mean = np.exp(-a[is_nearly_flat, None] * u - b[is_nearly_flat, None] * u * u / 2) @ _WEIGHTS / 2
    log_integrals[is_nearly_flat] = np.log(np.maximum(mean * upper_limit[is_nearly_flat], 1e-300))

    a, b, upper_limit = a[~is_nearly_flat], b[~is_nearly_flat], upper_limit[~is_nearly_flat]
    exponent_drop = a * upper_limit + b * upper_limit**2 / 2
    log_integrals[~is_nearly_flat] = np.log(
        _compute_tail_ratio(a, b)
        - _compute_tail_ratio(a + b * upper_limit, b) * np.exp(-exponent_drop)
    )
    return log_integrals


def _compute_tail_ratio(slope: Floats, b: Floats) -> Floats:
    """Return −antiderivative / integrand at the point where the exponent has this ``slope``."""
    width = 1 / np.sqrt(2 * np.maximum(np.abs(b), 1e-200))
    z, is_concave = slope * width, b >= 0
    z[is_concave] = np.sqrt(np.pi) * erfcx(z[is_concave])
    z[~is_concave] = 2 * dawsn(z[~is_concave])
    return width * z
