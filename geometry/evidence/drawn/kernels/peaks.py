"""Peaks of the likelihood along a curve: the local best fits, and the shape of each."""

from typing import Any

import numpy as np

from geometry.base.arrays import Complexes, Floats
from geometry.base.compiled import compile_kernel, register_inline
from geometry.evidence.drawn.kernels.curve_search import (
    CurveSearch,
    compute_distance,
    compute_information,
    compute_magnitude,
    find_monotone_intervals,
    find_stationary_joint,
)
from geometry.evidence.drawn.kernels.gaussian_formulas import (
    BACK,
    FORWARD,
    compute_residual,
    dot,
    expand_joint_side,
    integrate_arc_length,
)

PEAK = np.dtype(
    [
        ("squared_distance", "f8"),
        ("s", "f8"),
        # For each side, the misfit rises as N(slope·u + h·u²/2) over the arc length u.
        ("slope", "f8", 2),
        ("h", "f8", 2),
    ],
    align=True,
)
# A peak's data set, whether it is the best, and each side's arc length to the next valley or end.
BASIN = np.dtype([("point", "i8"), ("best", "?"), ("reach", "f8", 2)], align=True)

TIE_TOLERANCE = 1e-14  # distances that differ by less, relative to the coordinates, are equal
_MAX_EXCESS_MISFIT = 50.0  # nats below the best fit


@compile_kernel
def find_basins(
    search: CurveSearch,
    joints: Any,
    points: Complexes,
    ns: Floats,
    peak_table: Any,
    basin_table: Any,
) -> tuple[int, int]:
    """Describe every non-negligible peak of each data set, until the tables are full.

    Parameters
    ----------
    search : CurveSearch
        The whitened curve.
    joints : JOINT records
        Its joints.
    points : (count,) complex array
        The whitened data.
    ns : (count,) float array
        N for each data set.
    peak_table, basin_table : PEAK and BASIN records
        Receive one entry per peak.

    Returns
    -------
    point_count, peak_count : int
        The numbers of data sets completed and of peaks written.
    """
    peak_count = 0
    for i in range(len(points)):
        x, n = points[i], ns[i]
        interval_count = find_monotone_intervals(search, x, np.inf)
        if peak_count + interval_count + 1 > len(peak_table):
            return i, peak_count
        best = find_best_peak(search, interval_count, x)
        min_distance = _compute_endpoint_distance(search, interval_count, best, x)
        for endpoint in range(interval_count + 1):
            if endpoint != best and not _is_peak(search, interval_count, endpoint):
                continue
            if (
                n
                * (_compute_endpoint_distance(search, interval_count, endpoint, x) - min_distance)
                / 2
                < _MAX_EXCESS_MISFIT
            ):
                peak, basin = peak_table[peak_count], basin_table[peak_count]
                _describe_peak(search, joints, interval_count, endpoint, x, peak)
                basin.point, basin.best = i, endpoint == best
                for side in (BACK, FORWARD):
                    basin.reach[side] = _measure_basin_side(
                        search, joints[-1].s, interval_count, endpoint, side, peak.s
                    )
                peak_count += 1
    return len(points), peak_count


# Endpoint i is the start of monotone interval i. Endpoint `interval_count` is the end of the last.


@register_inline
def _is_peak(search: CurveSearch, interval_count: int, endpoint: int) -> bool:
    """Return whether distance falls before ``endpoint`` and rises after it.

    At an end of an open curve, only the side that exists is tested.
    """
    intervals, last_span = search.intervals, len(search.spans) - 1
    before, after = (
        intervals[endpoint - 1 if endpoint else interval_count - 1],
        intervals[min(endpoint, interval_count - 1)],
    )
    if endpoint == interval_count:
        return not search.closed and before.span == last_span and not before.rising
    if endpoint == 0:
        is_falling = not search.closed or (before.span == last_span and not before.rising)
        return after.span == 0 and after.rising and is_falling
    return after.rising and not before.rising and after.span - before.span <= 1


@register_inline
def locate_endpoint(search: CurveSearch, interval_count: int, endpoint: int) -> tuple[int, float]:
    """Return the span index and t of ``endpoint``, among ``interval_count`` intervals."""
    interval = search.intervals[min(endpoint, interval_count - 1)]
    return interval.span, interval.t1 if endpoint == interval_count else interval.t0


@register_inline
def _compute_endpoint_distance(
    search: CurveSearch, interval_count: int, endpoint: int, x: Any
) -> float:
    index, t = locate_endpoint(search, interval_count, endpoint)
    return compute_distance(x, search.spans[index], t)


@register_inline
def find_best_peak(search: CurveSearch, interval_count: int, x: Any) -> int:
    """Return the endpoint index of the highest peak for ``x``; of tied peaks, the first."""
    best, threshold = 0, np.inf  # a circle's centre has no peak, and all points tie
    for endpoint in range(interval_count + 1):
        if _is_peak(search, interval_count, endpoint):
            peak_distance = _compute_endpoint_distance(search, interval_count, endpoint, x)
            if peak_distance < threshold:
                best, threshold = (
                    endpoint,
                    peak_distance
                    - TIE_TOLERANCE
                    * (peak_distance + np.sqrt(max(peak_distance, 0.0)) * compute_magnitude(x)),
                )
    return best


@register_inline
def _describe_peak(
    search: CurveSearch, joints: Any, interval_count: int, endpoint: int, x: complex, peak: Any
) -> None:
    index, t = locate_endpoint(search, interval_count, endpoint)
    span = search.spans[index]
    r, joint_index = compute_residual(span, t, x), find_joint(x, span, index, t)
    peak.squared_distance = dot(r, r)
    if joint_index < 0:
        peak.s = span.s0 + integrate_arc_length(span, t)
        peak.slope[BACK] = peak.slope[FORWARD] = 0.0
        peak.h[BACK] = peak.h[FORWARD] = compute_information(x, span, t)
        return
    joint = joints[joint_index]
    peak.s = joint.s
    for side in (BACK, FORWARD):
        peak.slope[side], peak.h[side] = expand_joint_side(
            joint.away[side], joint.curvature[side], r
        )


@register_inline
def find_joint(x: Any, span: Any, index: int, t: float) -> int:
    """Return the index of the joint at ``t`` on ``span``, whose index is ``index``, or −1."""
    stationary_joint = find_stationary_joint(x, span, t)
    if stationary_joint >= 0:
        return stationary_joint
    return index if t == span.t0 else index + 1 if t == span.t1 else -1


@register_inline
def _measure_basin_side(
    search: CurveSearch, length: float, interval_count: int, endpoint: int, side: int, s: float
) -> float:
    """Return the arc length from a peak to the next valley or end; closed curves wrap around."""
    step = 1 if side == FORWARD else -1
    valley = endpoint
    while abs(valley - endpoint) < interval_count:
        next_interval = valley if side == FORWARD else valley - 1
        if not search.closed and not 0 <= next_interval < interval_count:
            break
        if search.intervals[next_interval % interval_count].rising != (side == FORWARD):
            break
        valley += step
    index, t = locate_endpoint(search, interval_count, valley % interval_count)
    span = search.spans[index]
    return max(
        step * (span.s0 + integrate_arc_length(span, t) + length * (valley // interval_count) - s),
        0.0,
    )
