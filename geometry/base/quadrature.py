"""Vectorised adaptive quadrature of many integrals along a curve, in log space.

SciPy's integrators take one range per integral; here each has its own set of intervals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Complexes, Floats, Integers
from geometry.base.intervals import Intervals, Nodes
from geometry.base.quadrature_rules import (
    QuadratureRule,
    build_gauss_rule,
    build_peak_rule,
    build_slope_rule,
)

# Returns (log, factor) at the nodes of intervals. The integrand is factor·exp(log).
Integrand = Callable[[Intervals, Nodes], tuple[Floats, Floats]]

# An interval's level indexes _RULES. The last three are shaped: each suits one form of integrand.
LOW_ORDER, MEDIUM_ORDER, HIGH_ORDER, PEAK, FALLING, RISING = range(6)
_RULES = (
    build_gauss_rule(6),
    build_gauss_rule(12),
    build_gauss_rule(24),
    build_peak_rule(),
    build_slope_rule(is_rising=False),
    build_slope_rule(is_rising=True),
)
_MAX_SHAPED_ROUGHNESS = 1e-3  # above this, a shaped rule may have missed most of the integral
_NODES_PER_BATCH = 2**14  # so that the temporaries stay in the CPU cache
_LOG_ZERO = -1e300  # the log of an empty sum; −inf would make differences NaN


class ScaledSums(NamedTuple):
    """Sums of signed terms (``net``) and of their magnitudes (``gross``), over exp(scale)."""

    scale: Floats
    net: Floats
    gross: Floats

    @classmethod
    def make_zeros(cls, count: int) -> "ScaledSums":
        """Return ``count`` empty sums."""
        return cls(np.full(count, _LOG_ZERO), np.zeros(count), np.zeros(count))

    def add_terms(self, owner: Integers, terms: "ScaledSums") -> "ScaledSums":
        """Return a copy with term i of ``terms`` added to sum ``owner[i]``."""
        scale = self.scale.copy()
        np.maximum.at(scale, owner, terms.scale)
        old_factor, new_factor = np.exp(self.scale - scale), np.exp(terms.scale - scale[owner])
        net, gross = (np.bincount(owner, values * new_factor, len(scale)) for values in terms[1:])
        return ScaledSums(scale, self.net * old_factor + net, self.gross * old_factor + gross)

    @property
    def log(self) -> Floats:
        """The log of each positive sum, bounded below by the rounding error of its terms."""
        rounding = np.minimum(1e-16 * (1 + np.abs(self.scale)), 1) * self.gross
        with np.errstate(divide="ignore"):
            return self.scale + np.log(np.maximum(self.net, rounding))


class RuleIntervals(NamedTuple):
    """Intervals, each with the level of the quadrature rule to apply to it first."""

    intervals: Intervals
    levels: Integers

    def split_at_edges(self, keys: Integers, edges: Complexes) -> "RuleIntervals":
        """Split as `Intervals.split_at_edges` does.

        A split interval loses its shaped rule, which suits only the whole, for `HIGH_ORDER`.
        """
        parts = self.intervals._replace(owner=np.arange(len(self.levels))).split_at_edges(
            keys, edges
        )
        is_split = np.bincount(parts.owner, minlength=len(self.levels)) > 1
        levels = np.where(is_split, np.minimum(self.levels, HIGH_ORDER), self.levels)
        return RuleIntervals(
            parts._replace(owner=self.intervals.owner[parts.owner]), levels[parts.owner]
        )


def apply_rule(
    integrand: Integrand, intervals: Intervals, rule: QuadratureRule, singular: Bools
) -> tuple[ScaledSums, Floats]:
    """Apply one quadrature rule to each interval.

    Parameters
    ----------
    integrand : Integrand
    intervals : Intervals
    rule : QuadratureRule
    singular : (spans, 2) bool array
        Whether the start and the end of each span are singular.

    Returns
    -------
    sums : ScaledSums
        The integral over each interval.
    roughness : (intervals,) array
        Size of the integrand's last two polynomial coefficients, relative to ``sums.gross``.
    """
    results, step = np.empty((4, len(intervals.low))), _NODES_PER_BATCH // len(rule.weights)
    for start in range(0, results.shape[1], step):
        batch = intervals.select_rows(slice(start, start + step))
        nodes, jacobian = batch.build_nodes(rule, singular)
        logs, factors = integrand(batch, nodes)
        scale = np.maximum(logs.max(axis=0), _LOG_ZERO)
        values = np.exp(logs - scale) * (factors * jacobian)
        gross = rule.weights @ np.abs(values)
        roughness = np.abs(rule.last_terms @ values).sum(axis=0) / np.maximum(gross, 1e-300)
        scale[gross == 0] = _LOG_ZERO
        results[:, start : start + step] = scale, rule.weights @ values, gross, roughness
    return ScaledSums(*results[:3]), results[3]


def integrate_adaptively(
    integrand: Integrand,
    initial: RuleIntervals,
    singular: Bools,
    tolerances: Floats,
    sums: ScaledSums,
) -> ScaledSums:
    """Add the integral over each owner's intervals to its sum, within a relative tolerance.

    An inaccurate interval gets a higher-order rule; at `HIGH_ORDER` or `PEAK` it is halved.
    The error of an m-node rule is about coefficient 2m, which for a smooth function is the
    square of coefficient m. The exponent 1.5 is used instead of 2, as a safety margin.

    Parameters
    ----------
    integrand : Integrand
    initial : RuleIntervals
        The intervals, with the first rule to apply to each.
    singular : (spans, 2) bool array
        Whether the start and the end of each span are singular.
    tolerances : (owners,) array
        Relative tolerance of each integral.
    sums : ScaledSums
        Initial value of each integral.

    Returns
    -------
    ScaledSums
        One sum per owner.
    """
    intervals, levels = initial
    max_intervals = 100 * len(levels) + 10_000  # bounds the refinement of a noisy integrand
    for rounds_left in range(100, -1, -1):
        if not len(levels):
            break
        results = np.empty((4, len(levels)))
        for level in np.flatnonzero(np.bincount(levels)):
            rows = np.flatnonzero(levels == level)
            terms, roughness = apply_rule(
                integrand, intervals.select_rows(rows), _RULES[level], singular
            )
            results[:, rows] = *terms, roughness
        owner, (scale, _, gross, roughness) = intervals.owner, results
        total = sums.add_terms(owner, ScaledSums(*results[:3]))
        max_errors = tolerances * np.abs(total.net) + 1e-15 * total.gross
        errors = gross * np.exp(scale - total.scale[owner]) * roughness**1.5
        is_inaccurate = (errors > max_errors[owner]) & (roughness > 0.03 * tolerances[owner])
        is_inaccurate |= (levels > HIGH_ORDER) & (roughness > _MAX_SHAPED_ROUGHNESS)
        is_inaccurate &= intervals.high - intervals.low > 1e-14 * intervals.high
        if not (is_inaccurate.any() and rounds_left and len(levels) < max_intervals):
            return total
        sums = sums.add_terms(owner[~is_inaccurate], ScaledSums(*results[:3, ~is_inaccurate]))
        part_counts = np.where(np.isin(levels[is_inaccurate], (HIGH_ORDER, PEAK)), 2, 1)
        intervals = intervals.select_rows(is_inaccurate).subdivide_evenly(part_counts)
        levels = np.minimum(levels[is_inaccurate] + 1, HIGH_ORDER).repeat(part_counts)
    return sums
