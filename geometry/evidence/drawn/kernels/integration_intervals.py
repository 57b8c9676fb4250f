"""Find the intervals where the likelihood is not negligible, for an integrator in NumPy."""

from typing import Any

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.compiled import compile_kernel, register_inline
from geometry.base.quadrature import FALLING, HIGH_ORDER, LOW_ORDER, MEDIUM_ORDER, PEAK, RISING
from geometry.base.quadrature_rules import PEAK_WIDTHS, SLOPE_WIDTHS
from geometry.evidence.drawn.kernels.best_fits import NearestPoints
from geometry.evidence.drawn.kernels.curve_search import (
    CurveSearch,
    compute_distance,
    find_monotone_intervals,
)
from geometry.evidence.drawn.kernels.narrow_peaks import compute_peak_width

# A range of u on a span, with the level of the rule to try first. Unless it holds a two-sided peak,
# distance is monotone on it.
INTEGRATION_INTERVAL = np.dtype(
    [("owner", "i8"), ("span", "i8"), ("low", "f8"), ("high", "f8"), ("level", "i8")]
)

# The rise in misfit over an interval, in nats, above which its first rule has more nodes.
_SMALL_RISE, _LARGE_RISE = 0.4, 6.0
# Nats by which the misfit at the end of a peak, or of a slope, may differ from its rule's shape.
_PEAK_SHAPE_TOLERANCE, _SLOPE_SHAPE_TOLERANCE = 5.0, 16.0


@compile_kernel
def fill_integration_intervals(
    search: CurveSearch,
    data: Any,
    nearest: NearestPoints,
    ns: Floats,
    windows: Floats,
    max_distances: Floats,
    min_distances: Floats,
    out: Any,
    first_row: int,
) -> tuple[int, int]:
    """Write the intervals within each window of the minimum distance, until ``out`` is full.

    Parameters
    ----------
    search : CurveSearch
        The curve.
    data : (count,) array
        The data sets in the kernels' format.
    nearest : NearestPoints
        Their best fits, which are used only where isolated.
    ns : (count,) float array
        The misfit is n·distance/2.
    windows : (count,) float array
        The distance above the minimum to include.
    max_distances : (count,) float array
        A data set whose minimum distance exceeds this gets no intervals.
    min_distances : (count,) float array
        Receives the minimum distances.
    out : INTEGRATION_INTERVAL records
        Receives the intervals.
    first_row : int
        The data set to start from.

    Returns
    -------
    next_row, out_count : int
        The data set to resume from, and the number of intervals written.
    """
    out_count = 0
    for i in range(first_row, len(data)):
        x, n = data[i], ns[i]
        min_distances[i] = nearest.distance[i]
        if nearest.is_isolated[i] and min_distances[i] > max_distances[i]:
            continue
        interval_count = find_intervals_in_window(search, x, windows[i], nearest, i)
        if out_count + interval_count > len(out):
            return i, out_count
        if not nearest.is_isolated[i]:
            min_distances[i] = find_min_distance(search, interval_count, x)
        cutoff_distance, j = min_distances[i] + windows[i], 0
        while j < interval_count and min_distances[i] <= max_distances[i]:
            index, near_t, far_t, opposite_t = get_oriented_interval(search, interval_count, j)
            span, j = search.spans[index], j + 1
            near_distance = compute_distance(x, span, near_t)
            if (
                near_t == far_t
                or near_distance == np.inf
                or near_distance - min_distances[i] > 0.99 * windows[i]
            ):
                continue
            level, t0, t1 = _choose_shaped_rule(
                span, near_t, far_t, opposite_t, x, n, near_distance, cutoff_distance
            )
            if level == PEAK:
                j += 1
            elif level < 0:
                step, rise = limit_step_by_rise(
                    span, near_t, far_t - near_t, x, near_distance, cutoff_distance - near_distance
                )
                t0 = near_t
                t1 = (
                    far_t
                    if step == far_t - near_t
                    else near_t + np.copysign(max(abs(step), 1e-15), step)
                )
                level = (
                    LOW_ORDER
                    if n * rise / 2 <= _SMALL_RISE
                    else MEDIUM_ORDER
                    if n * rise / 2 <= _LARGE_RISE
                    else HIGH_ORDER
                )
            interval, width = out[out_count], span.t1 - span.t0
            interval.owner, interval.span, interval.level = i, index, level
            interval.low = max((min(t0, t1) - span.t0) / width, 0.0)
            interval.high = min((max(t0, t1) - span.t0) / width, 1.0)
            out_count += 1
    return len(data), out_count


@register_inline
def find_intervals_in_window(
    search: CurveSearch, x: Any, window: float, nearest: NearestPoints, i: int
) -> int:
    """Act as `find_monotone_intervals`, but skip the search if best fit ``i`` is isolated.

    Distance then increases on both sides of the fit until it leaves ``window``, and never returns.
    """
    count = (
        _list_intervals_around_peak(search, x, nearest.distance[i] + window, nearest, i)
        if nearest.is_isolated[i]
        else 0
    )
    return count if count else find_monotone_intervals(search, x, window)


@register_inline
def _list_intervals_around_peak(
    search: CurveSearch, x: Any, cutoff_distance: float, nearest: NearestPoints, i: int
) -> int:
    """List the intervals around an isolated peak; return 0 if they wrap around a closed curve."""
    spans, index = search.spans, nearest.span[i]
    first, last = index, index
    while first >= 0 and compute_distance(x, spans[first], spans[first].t0) <= cutoff_distance:
        first -= 1
    while last < len(spans) and compute_distance(x, spans[last], spans[last].t1) <= cutoff_distance:
        last += 1
    if search.closed and (first < 0 or last == len(spans)):
        return 0
    count = 0
    for j in range(max(first, 0), min(last + 1, len(spans))):
        t0, t1 = spans[j].t0, spans[j].t1
        u = 1.0 if j < index else 0.0 if j > index else nearest.u[i]
        split_t = t1 if u == 1 else t0 + (t1 - t0) * u
        for low, high, is_rising in (t0, split_t, False), (split_t, t1, True):
            if low < high:
                interval = search.intervals[count]
                interval.span, interval.t0, interval.t1, interval.rising = j, low, high, is_rising
                count += 1
    return count


@register_inline
def get_oriented_interval(
    search: CurveSearch, interval_count: int, j: int
) -> tuple[int, float, float, float]:
    """Return monotone interval ``j``, oriented from its nearest point to its farthest.

    Returns
    -------
    span : int
        The index of its span.
    near_t, far_t : float
        Its ends of minimum and of maximum distance.
    opposite_t : float
        The far end of the next interval if the two form a two-sided peak, or else
        ``near_t``.
    """
    interval, next_interval = search.intervals[j], search.intervals[min(j + 1, interval_count - 1)]
    near_t, far_t = (interval.t0, interval.t1) if interval.rising else (interval.t1, interval.t0)
    is_peak = next_interval.span == interval.span and next_interval.rising and not interval.rising
    return interval.span, near_t, far_t, next_interval.t1 if is_peak else near_t


@register_inline
def _choose_shaped_rule(
    span: Any,
    near_t: float,
    far_t: float,
    opposite_t: float,
    x: Any,
    n: float,
    near_distance: float,
    cutoff_distance: float,
) -> tuple[int, float, float]:
    """Return the level and t range of a peak or slope rule that reaches ``cutoff_distance``.

    The level is −1 if the integrand has neither shape.
    """
    is_two_sided = opposite_t != near_t
    step = compute_peak_width(span, near_t, x, n, is_two_sided) * (
        -PEAK_WIDTHS if is_two_sided else SLOPE_WIDTHS
    )
    expected_rise, tolerance = (
        (PEAK_WIDTHS**2 / 2, _PEAK_SHAPE_TOLERANCE)
        if is_two_sided
        else (SLOPE_WIDTHS, _SLOPE_SHAPE_TOLERANCE)
    )
    # Reject the rule if the window covers less than half of its range.
    if n * (cutoff_distance - near_distance) < expected_rise:
        return -1, near_t, near_t
    for side in range(2 if is_two_sided else 1):
        offset, max_offset = (-step, opposite_t - near_t) if side else (step, far_t - near_t)
        # An offset below 1e-9 loses precision in t.
        if not (0 < offset / max_offset < 1 and abs(offset) > 1e-9):
            return -1, near_t, near_t
        end_distance = compute_distance(x, span, near_t + offset)
        if (
            end_distance < cutoff_distance
            or abs(n * (end_distance - near_distance) / 2 - expected_rise) > tolerance
        ):
            return -1, near_t, near_t
    if is_two_sided:
        return PEAK, near_t + step, near_t - step
    return FALLING if step > 0 else RISING, near_t, near_t + step


@register_inline
def find_min_distance(search: CurveSearch, interval_count: int, x: Any) -> float:
    """Return the minimum distance from ``x`` over the first ``interval_count`` intervals."""
    min_distance = np.inf
    for j in range(interval_count):
        interval = search.intervals[j]
        near_t = interval.t0 if interval.rising else interval.t1
        min_distance = min(min_distance, compute_distance(x, search.spans[interval.span], near_t))
    return min_distance


@register_inline
def limit_step_by_rise(
    span: Any, t: float, step: float, x: Any, start_distance: float, target_rise: float
) -> tuple[float, float]:
    """Shorten ``step`` until distance rises over it by little more than ``target_rise``.

    Parameters
    ----------
    span : SPAN record
        The span, on which distance increases from ``t`` to ``t + step``.
    t, step : float
        The start, and the signed maximum step.
    x : complex or DATA record
        One data set.
    start_distance, target_rise : float
        The distance at ``t``, and the increase to reach.

    Returns
    -------
    step, actual_rise : float
        The shortened step, and the increase in distance over it.
    """
    actual_rise = min(compute_distance(x, span, t + step) - start_distance, 1e300)
    low, high = 0.0, 1.0
    for _ in range(40):
        if actual_rise <= 1.3 * target_rise or low > 0.85 * high:
            break
        guess = np.sqrt(1.1 * target_rise / actual_rise) if actual_rise < 1e300 else 0.25
        trial = np.sqrt(low * high) if low else high * guess
        trial_rise = compute_distance(x, span, t + step * trial) - start_distance
        if trial_rise < target_rise:
            low = trial
        else:
            high, actual_rise = trial, trial_rise
    return step * high, actual_rise
