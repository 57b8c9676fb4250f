"""Split a curve into intervals on which the misfit of one data set x is monotone.

The exact integral, the best fit and `all_peaks` all start from these intervals. No peak is missed:
the slope of the misfit has the sign of a polynomial, whose Bernstein coefficients change sign at
least as often as it does.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, Records
from geometry.base.compiled import overload_by_type, register_inline
from geometry.evidence.drawn.kernels import count_formulas, gaussian_formulas

# The formulas that each family implements. "Distance" is any fixed multiple of the misfit.
compute_distance = overload_by_type(
    gaussian_formulas.compute_distance, count_formulas.compute_distance
)
# Lower and upper bounds on the minimum distance within a tree node.
bound_distance = overload_by_type(gaussian_formulas.bound_distance, count_formulas.bound_distance)
# The first and second derivatives of half the distance along a span.
differentiate_distance = overload_by_type(
    gaussian_formulas.differentiate_distance, count_formulas.differentiate_distance
)
# Writes the slope's Bernstein coefficients on a span. Returns the degree and the rounding error.
fill_slope_polynomial = overload_by_type(
    gaussian_formulas.fill_slope_polynomial, count_formulas.fill_slope_polynomial
)
# The size of the data in units of √distance, which sets their rounding error.
compute_magnitude = overload_by_type(
    gaussian_formulas.compute_magnitude, count_formulas.compute_magnitude
)
# Writes a tree node that bounds a range of t on a span.
bound_interval = overload_by_type(gaussian_formulas.bound_interval, count_formulas.bound_interval)
# Fisher length per unit of t, in units of √distance.
compute_speed = overload_by_type(gaussian_formulas.compute_speed, count_formulas.compute_speed)
# h, at a point where the slope is zero.
compute_information = overload_by_type(
    gaussian_formulas.compute_information, count_formulas.compute_information
)
# The joint that a point is assigned to if the curve's speed is zero there, or else −1.
find_stationary_joint = overload_by_type(
    gaussian_formulas.find_stationary_joint, count_formulas.find_stationary_joint
)
# A copy of a span in local variables, for inner loops.
to_local_span = overload_by_type(gaussian_formulas.to_local_span, count_formulas.to_local_span)
# Write x as column i of a flat table, and read a column as a data set with the same n as x.
# A loop over rows of plain numbers can be vectorised, unlike a loop over records.
store_data_set = overload_by_type(gaussian_formulas.store_data_set, count_formulas.store_data_set)
load_data_set = overload_by_type(gaussian_formulas.load_data_set, count_formulas.load_data_set)

VALUES_PER_DATA_SET = 2 * count_formulas.MAX_CELLS
MAX_DEGREE = max(gaussian_formulas.DEGREE, count_formulas.DEGREE)

MONOTONE_INTERVAL = np.dtype(
    [("span", "i8"), ("t0", "f8"), ("t1", "f8"), ("rising", "?")], align=True
)

_MIN_WIDTH = 2.0**-30  # roots closer than this, within a span, are one root
_NEWTON_TOLERANCE = 1e-8  # Newton's next step would be about the square of this
_MAX_INTERVALS_PER_SPAN = MAX_DEGREE + 1


class CurveSearch(NamedTuple):
    """A curve's tables, with preallocated work buffers because kernels cannot allocate."""

    spans: Records
    tree: Records  # node i bounds nodes 2i and 2i + 1, and the second half has one for each span
    closed: bool
    nearby_spans: Any  # indices of spans
    intervals: Any
    work: Floats

    @classmethod
    def from_tables(cls, spans: Records, tree: Records, closed: bool) -> "CurveSearch":
        """Return a search over ``spans`` and their bounding ``tree``, with new buffers."""
        intervals = np.empty(_MAX_INTERVALS_PER_SPAN * len(spans), MONOTONE_INTERVAL)
        nearby_spans = np.zeros(len(spans), np.int64)
        return cls(
            np.asarray(spans), np.asarray(tree), closed, nearby_spans, intervals, np.empty(128)
        )


@register_inline
def find_monotone_intervals(search: CurveSearch, x: Any, window: float) -> int:
    """Fill ``search.intervals`` in curve order, and return their count.

    Parameters
    ----------
    search : CurveSearch
        The curve.
    x : complex or DATA record
        One data set.
    window : float
        Spans whose distance exceeds the minimum by more than this may be skipped.
    """
    count = 0
    for i in range(find_nearby_spans(search, x, window)):
        count = _split_span(search, search.nearby_spans[i], x, count)
    return count


@register_inline
def find_nearby_spans(search: CurveSearch, x: Any, window: float) -> int:
    """Fill ``search.nearby_spans`` in curve order, and return their count.

    The traversal prunes subtrees whose distance from ``x`` exceeds the minimum by over ``window``.
    """
    tree, leaf_count = search.tree, len(search.tree) // 2
    # Neighbouring data sets have the same nearby spans, so the last search gives an initial bound.
    max_distance = _pad_bound(
        bound_distance(x, tree[leaf_count + search.nearby_spans[0]])[1], window
    )
    count, node = 0, 1
    while node > 0:
        lower, upper = bound_distance(x, tree[node])
        if lower <= max_distance:
            max_distance = min(max_distance, _pad_bound(upper, window))
            if node < leaf_count:
                node *= 2
                continue
            if node - leaf_count < len(search.spans):
                search.nearby_spans[count] = node - leaf_count
                count += 1
        node = skip_subtree(node)
    kept_count = 0
    for i in range(count):  # the bound has tightened since the first were listed
        if bound_distance(x, tree[leaf_count + search.nearby_spans[i]])[0] <= max_distance:
            search.nearby_spans[kept_count] = search.nearby_spans[i]
            kept_count += 1
    return kept_count


@register_inline
def skip_subtree(node: int) -> int:
    """Return the next node in preorder that is not under ``node``, or 0 if there is none."""
    while node % 2 == 1:
        node //= 2
    return node + (node > 0)


@register_inline
def _pad_bound(bound: float, window: float) -> float:
    """Return ``bound + window``, enlarged so that rounding drops no tie.

    The result is finite, which excludes spans that cannot produce the data.
    """
    return min((bound + window) * (1 + 2e-12), 1e300)


@register_inline
def _split_span(search: CurveSearch, index: int, x: Any, count: int) -> int:
    """Append the monotone intervals of span ``index``, and return the new ``count``.

    Any range that may contain more than one root of the slope is bisected.
    """
    span, coefficients = search.spans[index], search.work
    first = count
    low, width, is_rising = 0.0, 1.0, True  # where distance is constant, it counts as rising
    while low < 1:
        high = min(low + width, 1.0)
        degree, rounding = fill_slope_polynomial(x, span, coefficients)
        if high - low < 1:
            restrict_bernstein(coefficients, degree, low, high)
        sign_changes, sign = 0, 0
        for i in range(degree + 1):
            next_sign = (coefficients[i] > rounding) - (coefficients[i] < -rounding)
            sign_changes += next_sign * sign < 0
            sign = next_sign if next_sign else sign
        if sign_changes > 1 and width > _MIN_WIDTH:
            width /= 2
            continue
        is_rising = sign > 0 if sign else is_rising
        t0 = span.t0 + (span.t1 - span.t0) * low
        t1 = span.t1 if high == 1 else span.t0 + (span.t1 - span.t0) * high
        if sign_changes % 2 == 1:
            guess = (
                coefficients[0] / (coefficients[0] - coefficients[degree])
                if min(abs(coefficients[0]), abs(coefficients[degree])) > rounding
                else 0.5
            )
            root = _find_slope_root(span, x, t0, t1, t0 + (t1 - t0) * guess, is_rising)
            count = _append_interval(search.intervals, first, count, index, t0, root, not is_rising)
            t0 = root
        count = _append_interval(search.intervals, first, count, index, t0, t1, is_rising)
        low, width = high, 2 * width
    return count


@register_inline
def restrict_bernstein(coefficients: Floats, degree: int, low: float, high: float) -> None:
    """Restrict Bernstein ``coefficients`` from [0, 1] to [low, high] in place (de Casteljau)."""
    for level in range(degree):
        for i in range(degree, level, -1):
            coefficients[i] = coefficients[i - 1] + (coefficients[i] - coefficients[i - 1]) * high
    for level in range(degree):
        for i in range(degree - level):
            coefficients[i] += (coefficients[i + 1] - coefficients[i]) * (low / high)


@register_inline
def _find_slope_root(
    span: Any, x: Any, low: float, high: float, t: float, is_rising: bool
) -> float:
    """Find where the slope is zero by Newton's method, bisecting if a step leaves the bracket."""
    start, end = low, high
    for _ in range(60):
        slope, second_derivative = differentiate_distance(x, span, t)
        if (slope > 0) == is_rising:
            high = t
        else:
            low = t
        step = (
            -slope / second_derivative
            if (second_derivative > 0) == is_rising and second_derivative != 0
            else 2.0
        )
        # Near the plane's edge the scale is the gap to that edge, which is an end of the span.
        margin = min(t - start, end - t)
        if abs(step) <= _NEWTON_TOLERANCE * margin + min(1e-13 * (end - start), 1e-3 * margin):
            return min(max(t + step, low), high)
        t = t + step if low < t + step < high else (low + high) / 2
    return t


@register_inline
def _append_interval(
    intervals: Any, first: int, count: int, span: int, t0: float, t1: float, is_rising: bool
) -> int:
    """Append an interval or extend the last, and return the new ``count``.

    The intervals of the current span start at index ``first``.
    """
    if count == first or (
        intervals[count - 1].rising != is_rising and count - first < _MAX_INTERVALS_PER_SPAN
    ):
        interval = intervals[count]
        interval.span, interval.t0, interval.rising = span, t0, is_rising
        count += 1
    intervals[count - 1].t1 = t1
    return count
