"""The posterior of counts over the whole plane: two beta distributions, in log odds.

A rate's gamma distribution is the limit of a beta with very many failures, so one formula serves.
SciPy's `betainc` would underflow in the tails, where only the ratio to the density is needed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from geometry.base.arrays import Floats
from geometry.base.compiled import compile_kernel

_LANES = 64
_GAMMA_LIMIT_FAILURES = 1e40  # with this β, a beta distribution equals its gamma limit


class Odds(NamedTuple):
    """The odds of ``cell`` against the sum of the cells ``against``; for a rate, none."""

    cell: int
    against: tuple[int, ...]

    def sum_against(self, cells: Floats) -> Any:
        """Return the sum of the rows ``against`` of ``cells``."""
        return sum(cells[other] for other in self.against)

    def compute_proportion(self, cells: Floats) -> Floats:
        """Return the success probability: ``cell`` over its sum with the cells ``against``."""
        return cells[self.cell] / np.maximum(cells[self.cell] + self.sum_against(cells), 1e-300)


def compute_log_gamma_peak(k: Floats) -> Floats:
    """Return ln(kᵏe⁻ᵏ/Γ(k)), the peak density of the log of a gamma variable of shape k.

    Stirling's series is used for k > 200, where the terms would cancel.
    """
    heights = np.array(np.log(k / math.tau) / 2 - (1 - 1 / (30 * k * k)) / (12 * k))
    small_k = k[k <= 200]
    heights[k <= 200] = small_k * np.log(small_k) - small_k - gammaln(small_k)
    return heights


class BetaFactors:
    """`PosteriorFactors` for counts.

    Parameters
    ----------
    odds : tuple of Odds
        The odds that define a and b.
    counts, exposures : (cells, count) arrays
    pseudocount : float
        What the prior adds to each count: ½ if Jeffreys', and 1 if flat.
    """

    def __init__(
        self, odds: tuple[Odds, ...], counts: Floats, exposures: Floats, pseudocount: float
    ) -> None:
        self._odds, self._exposures, self._pseudocount = odds, exposures, pseudocount
        self._counts = counts + pseudocount
        offsets = np.array([math.e, math.pi, -math.sqrt(5), -math.sqrt(7)])[: len(counts), None]
        self.middle = self._counts + offsets / 300 * np.sqrt(self._counts)
        if not odds[0].against:
            self.middle /= exposures
            return
        for factor in odds:
            if factor.cell not in odds[0].against:  # otherwise the first factor normalised them
                cells = [factor.cell, *factor.against]
                self.middle[cells] /= self.middle[cells].sum(axis=0)

    def compute_log_prior(self, q: Floats) -> Floats:
        return self._pseudocount * np.log(np.maximum(q.prod(axis=0), 1e-305))

    def compute_a_key(self, q: Floats) -> Floats:
        odds = self._odds[0]
        return (
            q[odds.cell] / np.maximum(odds.sum_against(q), 1e-300) if odds.against else q[odds.cell]
        )

    def differentiate_b(self, q: Floats, dq: Floats) -> Floats:
        odds = self._odds[1]
        success, failure = q[odds.cell], odds.sum_against(q) if odds.against else 1.0
        product = success * failure
        return (dq[odds.cell] * failure - success * odds.sum_against(dq)) / np.where(
            product > 0, product, np.inf
        )

    def _compute_beta_arguments(self, axis: int, rows: Any, q: Floats) -> tuple[Any, Any, Any, Any]:
        """Return α and β, and the probabilities of success and of failure at cells ``q``."""
        odds = self._odds[axis]
        alpha, success = self._counts[odds.cell, rows], q[odds.cell]
        if not odds.against:
            return (
                alpha,
                _GAMMA_LIMIT_FAILURES,
                success * self._exposures[odds.cell, rows] / _GAMMA_LIMIT_FAILURES,
                1.0,
            )
        failure = odds.sum_against(q)
        total = np.maximum(success + failure, 1e-300)
        return alpha, odds.sum_against(self._counts)[rows], success / total, failure / total

    def is_above_middle(self, axis: int, rows: Any, q: Floats) -> Any:
        _, _, x, y = self._compute_beta_arguments(axis, rows, q)
        _, _, middle_x, middle_y = self._compute_beta_arguments(axis, rows, self.middle[:, rows])
        return x * middle_y > y * middle_x

    def compute_log_density(self, axis: int, rows: Any, q: Floats) -> Floats:
        alpha, beta, x, y = self._compute_beta_arguments(axis, rows, q)
        total = alpha + beta
        log_density = (
            compute_log_gamma_peak(alpha)
            + compute_log_gamma_peak(np.asarray(beta))
            - compute_log_gamma_peak(total)
        )
        with np.errstate(divide="ignore"):
            for count, proportion in (alpha, x), (beta, y):
                ratio = proportion * (total / count)
                log_density = log_density - count * (ratio - 1 - np.log(ratio))
        return log_density

    def compute_mills_ratio(self, axis: int, rows: Any, q: Floats, above: Any) -> Floats:
        alpha, beta, x, y = self._compute_beta_arguments(axis, rows, q)
        shape = np.broadcast_shapes(np.shape(alpha), np.shape(x), np.shape(above))
        columns, ratios = np.empty((5, *shape)), np.empty(shape)
        for index, values in enumerate((alpha, beta, x, y, above)):
            columns[index] = values
        _compute_mills_ratios(columns.reshape(5, -1), np.empty((2, _LANES)), ratios.reshape(-1))
        return ratios


@compile_kernel
def _compute_mills_ratios(columns: Floats, work: Floats, out: Floats) -> None:
    """Write Iₓ(a, b)·B(a, b)/(xᵃyᵇ) to ``out``, by DiDonato and Morris's continued fraction.

    The rows of ``columns`` are a, b, x, y and an upper-tail flag, which swaps a with b and x
    with y. Each step scales the last convergent's denominator to 1. Blocks of `_LANES`
    entries are vectorised, with ``work`` as scratch space. The method is from TOMS 708.
    """
    numerators, denominators = work[0], work[1]
    for start in range(0, len(out), _LANES):
        end = start + _LANES
        a, b = columns[0, start:end], columns[1, start:end]
        x, y, ratios = columns[2, start:end], columns[3, start:end], out[start:end]
        for i in range(len(ratios)):
            if columns[4, start + i]:
                a[i], b[i], x[i], y[i] = b[i], a[i], y[i], x[i]
        for i in range(len(ratios)):
            ratios[i] = (a[i] + 1) / (a[i] * (a[i] * y[i] - b[i] * x[i] + 1))
            numerators[i], denominators[i] = 0.0, ratios[i]
        for m in range(1, 100_000):
            unconverged = 0
            for i in range(len(ratios)):
                inverse = 1 / (a[i] + 2 * m - 1)
                common = m * (b[i] - m) * x[i] * inverse
                a_term = common * (a[i] + m - 1) * inverse * (a[i] + b[i] + m - 1) * x[i]
                shortfall = a[i] * y[i] - b[i] * x[i] + 1 + m * (1 + y[i])
                b_term = m + common + (a[i] + m) / (a[i] + 2 * m + 1) * shortfall
                scale = 1 / (b_term + a_term * denominators[i])
                convergent = (b_term * ratios[i] + a_term * numerators[i]) * scale
                unconverged += abs(convergent - ratios[i]) > 2e-15 * convergent
                numerators[i], denominators[i], ratios[i] = ratios[i] * scale, scale, convergent
            if not unconverged:
                break
