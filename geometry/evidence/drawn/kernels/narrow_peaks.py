"""∫ exp(−n·distance/2) ds over narrow, isolated peaks, vectorised over pixels.

A two-sided peak uses the trapezoid rule, and a steep side at a joint uses Gauss–Laguerre.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.compiled import compile_kernel, register_inline
from geometry.base.elementary import exp
from geometry.base.quadrature_rules import compute_gauss_laguerre
from geometry.evidence.drawn.kernels.best_fits import NearestPoints
from geometry.evidence.drawn.kernels.block_candidates import get_adjacent_spans
from geometry.evidence.drawn.kernels.curve_search import (
    VALUES_PER_DATA_SET,
    CurveSearch,
    compute_distance,
    compute_speed,
    differentiate_distance,
    load_data_set,
    store_data_set,
    to_local_span,
)
from geometry.evidence.drawn.kernels.gaussian_formulas import compute_angular_rate

CUTOFF = 28.0  # nats below the peak at which the integrand is truncated: 7e-13 of it

_LANE_COUNT = 128
_MAX_SPEED_CHANGE = 0.25  # relative, across a peak; more means that a sharp turn is too near


def _tabulate_rules() -> Floats:
    """Return one row per node: its position, its weight, and its weight in the error estimate.

    The estimate is the difference from a coarser rule, divided by the largest difference that
    leaves an error below 1e-9. At the outermost nodes the integrand must be past `CUTOFF`.
    """
    steps = np.arange(-13, 14)
    trapezoid_rule = 0.65 * np.array([steps, steps**0, (-1.0) ** steps / 3e-5])
    (coarse_nodes, coarse_weights), (fine_nodes, fine_weights) = (
        compute_gauss_laguerre(6),
        compute_gauss_laguerre(9),
    )
    laguerre_rule = [
        [*coarse_nodes, *fine_nodes, 34],
        [*0 * coarse_nodes, *fine_weights, 0],
        np.array([*-coarse_weights, *fine_weights, 0]) / 3e-8,
    ]
    return np.hstack([trapezoid_rule, laguerre_rule]).T.copy()


_RULES, _SIDE_RULE_START = _tabulate_rules(), 27


class LaneBuffers(NamedTuple):
    """Work buffers, with one entry (lane) per pixel of a batch."""

    data: Floats
    min_distance: Floats
    peak_t: Floats
    width: Floats
    speed: Floats  # at the peak
    total: Floats
    error_estimate: Floats
    failure_count: Floats

    @classmethod
    def allocate_buffers(cls) -> "LaneBuffers":
        return cls(np.empty(VALUES_PER_DATA_SET * _LANE_COUNT), *np.empty((7, _LANE_COUNT)))


@compile_kernel
def integrate_isolated_peaks(
    search: CurveSearch,
    data: Any,
    nearest: NearestPoints,
    rows: Integers,
    n: float,
    by_angle: Any,
    lanes: LaneBuffers,
    sums: Floats,
) -> None:
    """Write the integrals of selected data sets, relative to their peak values.

    Parameters
    ----------
    search : CurveSearch
        The curve.
    data : (count,) array
        The data sets in the kernels' format, all with one n.
    nearest : NearestPoints
        Their best fits.
    rows : int array
        The data sets with an isolated peak, sorted by span and joint.
    n : float
        The misfit is n·distance/2.
    by_angle : True or None
        Unless None, ds is the angle subtended at the data instead of arc length.
    lanes : LaneBuffers
        Work buffers.
    sums : (count,) float array
        Receives the integrals at ``rows``, or 0 where an accuracy check fails.
    """
    start = 0
    while start < len(rows):
        index, joint, lane_count = nearest.span[rows[start]], nearest.joint[rows[start]], 0
        span = search.spans[index]
        for i in rows[start : start + _LANE_COUNT]:
            if nearest.span[i] != index or nearest.joint[i] != joint:
                break
            store_data_set(data[i], lanes.data, lane_count, _LANE_COUNT)
            lanes.min_distance[lane_count] = nearest.distance[i]
            lanes.peak_t[lane_count] = span.t0 + (span.t1 - span.t0) * nearest.u[i]
            lanes.total[lane_count] = lanes.error_estimate[lane_count] = lanes.failure_count[
                lane_count
            ] = 0.0
            lane_count += 1
        template = load_data_set(data[rows[start]], lanes.data, 0, _LANE_COUNT)
        back, forward, is_first, is_last = get_adjacent_spans(search, joint)
        for side in range(is_first, 1 if joint < 0 or is_last else 2):
            if joint >= 0:
                span = search.spans[forward if side else back]
                for lane in range(lane_count):
                    lanes.peak_t[lane] = span.t0 if side else span.t1
            _accumulate_rule(span, template, n, joint < 0, by_angle, lanes, lane_count)
        for lane in range(lane_count):
            total, rounding = abs(lanes.total[lane]), 3e-7 * n * lanes.min_distance[lane]
            is_reliable = (
                abs(lanes.error_estimate[lane]) <= (1 + rounding) * total
                and not lanes.failure_count[lane]
            )
            sums[rows[start + lane]] = total if is_reliable else 0.0
        start += lane_count


@register_inline
def _accumulate_rule(
    span: Any,
    template: Any,
    n: float,
    is_two_sided: bool,
    by_angle: Any,
    lanes: LaneBuffers,
    lane_count: int,
) -> None:
    """Add one rule's sum, error estimate and failures to the first ``lane_count`` lanes."""
    local_span, first, last = to_local_span(template, span), span.first, span.last
    data, min_distances, peak_ts, widths, peak_speeds, totals, error_estimates, failure_counts = (
        lanes
    )
    for i in range(lane_count):
        x = load_data_set(template, data, i, _LANE_COUNT)
        widths[i], peak_speeds[i] = (
            compute_peak_width(local_span, peak_ts[i], x, n, is_two_sided),
            compute_speed(x, local_span, peak_ts[i]),
        )
    rule = _RULES[:_SIDE_RULE_START] if is_two_sided else _RULES[_SIDE_RULE_START:]
    for node in range(len(rule)):
        y, weight, error_weight = rule[node, 0], rule[node, 1], rule[node, 2]
        is_outermost, is_core = abs(y) == rule[-1, 0], is_two_sided and abs(y) < 5
        for i in range(lane_count):
            x, t = load_data_set(template, data, i, _LANE_COUNT), peak_ts[i] + widths[i] * y
            # The exponent is positive only by rounding.
            exponent = min(n * (min_distances[i] - compute_distance(x, local_span, t)) / 2, 1.0)
            rate = compute_speed(x, local_span, t)
            is_truncated = (is_outermost | (t < first) | (t > last)) & (exponent > -CUTOFF)
            failure_counts[i] += is_truncated | is_core & (
                abs(rate - peak_speeds[i]) > _MAX_SPEED_CHANGE * peak_speeds[i]
            )
            if by_angle is not None:
                rate = compute_angular_rate(x, local_span, t)
            value = rate * exp(exponent) * abs(widths[i])
            totals[i] += weight * value
            error_estimates[i] += error_weight * value


@register_inline
def compute_peak_width(span: Any, peak_t: float, x: Any, n: float, is_two_sided: bool) -> float:
    """Return the scale in t over which exp(−n·distance/2) decays from ``peak_t``.

    If ``is_two_sided``, that is the peak's standard deviation. Otherwise it is the signed e-folding
    length of one steep side, or 0 if the side is not nearly exponential.
    """
    slope, second_derivative = differentiate_distance(x, span, peak_t)
    if is_two_sided:
        return 1 / np.sqrt(n * max(second_derivative, 1e-100))
    return 1 / (n * slope) if n * slope * slope > 64 * abs(second_derivative) else 0.0
