"""The posterior of the mixture weight r: the fraction of units that follow the first model.

With a uniform prior on r, and Bᵢ each unit's Bayes factor for the pair, it is proportional
to Π(r·Bᵢ + 1 − r). Its log is concave, so it has one peak, around which a Chebyshev series
represents it to rounding error.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import expit, log_expit

from geometry.base.arrays import Bools, Floats, Integers, sum_by_code
from geometry.base.roots import find_increasing_roots

_WINDOW_NATS = 25.0  # nats below the peak, within which the posterior is integrated
_NODE_COUNT = 48
_DISAGREEMENT_NATS = np.log(3)


class MixtureWeights(NamedTuple):
    """The posterior mean and central 95% interval of r, as arrays of shape (verdicts,)."""

    mean: Floats
    low: Floats
    high: Floats
    disagree: Bools  # whether a mixture beats each model alone by over 3 to 1


def estimate_mixture_weights(log_bayes_factors: Floats, codes: Integers) -> MixtureWeights:
    """Summarise the posterior of the mixture weight r for each verdict.

    Parameters
    ----------
    log_bayes_factors : (units,) array
        NaN, for a unit that neither model can produce, counts as no evidence.
    codes : (units,) int array
        The index of each unit's verdict.

    Returns
    -------
    MixtureWeights
    """
    log_factors, verdict_count = (
        np.nan_to_num(log_bayes_factors, posinf=700, neginf=-700),
        codes.max() + 1,
    )
    p_first, p_second = expit(log_factors.clip(-700, 700)), expit(-log_factors.clip(-700, 700))
    p_difference = p_first - p_second

    def sum_by_verdict(values: Floats) -> Floats:
        return sum_by_code(codes, values, verdict_count)

    def compute_mixture(r: Floats) -> Floats:
        unit_weights = r[codes]
        return unit_weights * p_first + (1 - unit_weights) * p_second

    def compute_log_density(r: Floats) -> Floats:
        return sum_by_verdict(np.log(compute_mixture(r)))

    def expand_weights(indices: Integers, r: Floats) -> Floats:
        weights = np.full(verdict_count, 0.5)
        weights[indices] = r
        return weights

    def compute_derivatives(indices: Integers, r: Floats) -> tuple[Floats, Floats]:
        ratios = p_difference / compute_mixture(expand_weights(indices, r))
        return -sum_by_verdict(ratios)[indices], sum_by_verdict(ratios**2)[indices]

    zeros, ones = np.zeros(verdict_count), np.ones(verdict_count)
    with np.errstate(over="ignore"):
        peak = find_increasing_roots(compute_derivatives, zeros, ones, ones / 2)
        log_peak = compute_log_density(peak)

        def find_window_edge(sign: int, low: Floats, high: Floats) -> Floats:
            def compute_residual(indices: Integers, r: Floats) -> tuple[Floats, Floats]:
                height = (
                    compute_log_density(expand_weights(indices, r)) - log_peak + _WINDOW_NATS
                )[indices]
                return sign * height, -sign * compute_derivatives(indices, r)[0]

            return find_increasing_roots(compute_residual, low, high, (low + high) / 2)

        start, end = find_window_edge(1, zeros, peak), find_window_edge(-1, peak, ones)

    nodes, half_width = chebyshev.chebpts1(_NODE_COUNT), (end - start) / 2
    r = start + half_width * (1 + nodes[:, None])
    density = np.exp([compute_log_density(node_weights) - log_peak for node_weights in r])
    series = chebyshev.chebfit(nodes, density, _NODE_COUNT - 1)
    cdf_series = chebyshev.chebint(series, lbnd=-1)
    mass = cdf_series.sum(axis=0)
    moment = chebyshev.chebint(chebyshev.chebfit(nodes, density * r, _NODE_COUNT - 1), lbnd=-1).sum(
        axis=0
    )

    def find_quantile(fraction: float) -> Floats:
        def compute_residual(indices: Integers, x: Floats) -> tuple[Floats, Floats]:
            value, derivative = (
                chebyshev.chebval(x, coefficients[:, indices], tensor=False)
                for coefficients in (cdf_series, series)
            )
            return value - fraction * mass[indices], np.asarray(derivative, float)

        return start + half_width * (
            1 + find_increasing_roots(compute_residual, -ones, ones, zeros)
        )

    best_single_model = np.maximum(
        sum_by_verdict(log_expit(log_factors)), sum_by_verdict(log_expit(-log_factors))
    )
    disagree = log_peak + np.log(mass * half_width) > best_single_model + _DISAGREEMENT_NATS
    return MixtureWeights(moment / mass, find_quantile(0.025), find_quantile(0.975), disagree)
