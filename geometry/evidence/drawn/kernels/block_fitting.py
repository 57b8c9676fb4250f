"""Evaluate each candidate on all the pixels of a block, in vectorisable loops."""

from typing import Any

from geometry.base.compiled import register_inline
from geometry.evidence.drawn.kernels.block_candidates import (
    AT_JOINT,
    MAX_BLOCK_PIXELS,
    SINGLE_PEAK,
    UNRESOLVED,
    PixelBlock,
    collect_candidates,
    get_adjacent_spans,
)
from geometry.evidence.drawn.kernels.curve_search import (
    CurveSearch,
    bound_distance,
    bound_interval,
    compute_distance,
    compute_information,
    compute_magnitude,
    differentiate_distance,
    find_stationary_joint,
    load_data_set,
    to_local_span,
)
from geometry.evidence.drawn.kernels.peaks import TIE_TOLERANCE

UNRESOLVED_DISTANCE = -1.0  # sentinel distance, which no point can improve on
UNFITTED_DISTANCE = 1e300
_NO_PEAK = -1.0  # sentinel t
_MAX_NEWTON_ITERATIONS = 7
_STEP_TOLERANCE = 1e-6  # on the last step, relative to the gap to the interval's nearer end


@register_inline
def fit_block(search: CurveSearch, block: PixelBlock, pixel_count: int) -> None:
    """Write the best fits of the first ``pixel_count`` pixels into ``block``.

    A pixel whose distance is left as `UNRESOLVED_DISTANCE` or `UNFITTED_DISTANCE` needs the full
    search.
    """
    for pixel in range(pixel_count):
        block.distance[pixel] = block.second_distance[pixel] = UNFITTED_DISTANCE
    candidate_count, template = (
        collect_candidates(search, block),
        load_data_set(block.corners[0], block.data, 0, MAX_BLOCK_PIXELS),
    )
    for candidate_index in range(candidate_count):
        candidate = block.candidates[candidate_index]
        if candidate.kind == AT_JOINT:
            _evaluate_joint(search, candidate.index, block, pixel_count, candidate_index)
        elif candidate.kind == SINGLE_PEAK:
            _minimise_on_interval(
                search.spans[candidate.index],
                candidate.t0,
                candidate.t1,
                block,
                pixel_count,
                candidate_index,
            )
    for candidate_index in range(candidate_count):
        candidate, node = block.candidates[candidate_index], block.node[0]
        if candidate.kind == UNRESOLVED:
            bound_interval(
                block.corners[0], search.spans[candidate.index], candidate.t0, candidate.t1, node
            )
            data, distances, second_distances = block.data, block.distance, block.second_distance
            for i in range(pixel_count):
                second_distances[i] = min(
                    second_distances[i],
                    bound_distance(load_data_set(template, data, i, MAX_BLOCK_PIXELS), node)[0],
                )
                distances[i] = (
                    UNRESOLVED_DISTANCE if second_distances[i] <= distances[i] else distances[i]
                )


@register_inline
def _is_closer(new_distance: float, min_distance: float, x: Any) -> bool:
    """Return whether ``new_distance`` is below ``min_distance`` by more than a tie.

    Of tied points the first counts. The tolerance is slightly wider than `find_best_peak`'s.
    """
    return new_distance < min_distance - TIE_TOLERANCE * (
        2 * min_distance + compute_magnitude(x) ** 2
    )


@register_inline
def _evaluate_joint(
    search: CurveSearch, joint: int, block: PixelBlock, pixel_count: int, candidate_index: int
) -> None:
    """Update the best fit of each pixel for which ``joint`` is a peak."""
    back, forward, is_first, is_last = get_adjacent_spans(search, joint)
    data, distances, second_distances = block.data, block.distance, block.second_distance
    us, best_candidates, template = (
        block.u,
        block.best_candidate,
        load_data_set(block.corners[0], data, 0, MAX_BLOCK_PIXELS),
    )
    before, t1 = to_local_span(template, search.spans[back]), search.spans[back].t1
    after, t0 = to_local_span(template, search.spans[forward]), search.spans[forward].t0
    span, t, u = (before, t1, 1.0) if is_last else (after, t0, 0.0)
    for i in range(pixel_count):
        x = load_data_set(template, data, i, MAX_BLOCK_PIXELS)
        is_falling = is_first | (differentiate_distance(x, before, t1)[0] <= 0)
        is_rising = is_last | (differentiate_distance(x, after, t0)[0] >= 0)
        if is_falling & is_rising:
            new_distance = compute_distance(x, span, t)
            is_closer = _is_closer(new_distance, distances[i], x)
            second_distances[i] = min(second_distances[i], max(new_distance, distances[i]))
            distances[i] = new_distance if is_closer else distances[i]
            us[i] = u if is_closer else us[i]
            best_candidates[i] = float(candidate_index) if is_closer else best_candidates[i]


@register_inline
def _minimise_on_interval(
    span: Any, t0: float, t1: float, block: PixelBlock, pixel_count: int, candidate_index: int
) -> None:
    """Find each pixel's peak in [t0, t1], where the slope crosses zero at most once, upward."""
    data, distances, second_distances = block.data, block.distance, block.second_distance
    us, best_candidates, hs, template = (
        block.u,
        block.best_candidate,
        block.h,
        load_data_set(block.corners[0], data, 0, MAX_BLOCK_PIXELS),
    )
    local_span, start, width = to_local_span(template, span), span.t0, span.t1 - span.t0
    ts, steps = block.t, block.step
    for i in range(pixel_count):
        x = load_data_set(template, data, i, MAX_BLOCK_PIXELS)
        start_slope, end_slope = (
            differentiate_distance(x, local_span, t0)[0],
            differentiate_distance(x, local_span, t1)[0],
        )
        # Without a tolerance, rounding could lose a peak between two intervals.
        tolerance = 1e-6 * abs(end_slope - start_slope)
        guess = t0 + (t1 - t0) * min(max(start_slope / (start_slope - end_slope), 0.0), 1.0)
        ts[i] = guess if (start_slope <= tolerance) & (end_slope >= -tolerance) else _NO_PEAK
    for _ in range(_MAX_NEWTON_ITERATIONS):
        unconverged_count = 0
        for i in range(pixel_count):
            if ts[i] != _NO_PEAK:
                slope, second_derivative = differentiate_distance(
                    load_data_set(template, data, i, MAX_BLOCK_PIXELS), local_span, ts[i]
                )
                next_t = min(max(ts[i] - slope / second_derivative, t0), t1)
                steps[i], ts[i] = abs(next_t - ts[i]), next_t
                unconverged_count += not _has_converged(next_t, steps[i], t0, t1)
        if not unconverged_count:
            break
    for i in range(pixel_count):
        x, t = load_data_set(template, data, i, MAX_BLOCK_PIXELS), ts[i]
        if t != _NO_PEAK:
            is_reliable = _has_converged(t, steps[i], t0, t1) & (
                find_stationary_joint(x, local_span, t) < 0
            )
            new_distance = (
                compute_distance(x, local_span, t) if is_reliable else UNRESOLVED_DISTANCE
            )
            is_closer = _is_closer(new_distance, distances[i], x) | (not is_reliable)
            second_distances[i] = min(second_distances[i], max(new_distance, distances[i]))
            distances[i] = new_distance if is_closer else distances[i]
            us[i] = (t - start) / width if is_closer else us[i]
            best_candidates[i] = float(candidate_index) if is_closer else best_candidates[i]
            hs[i] = compute_information(x, local_span, t) if is_closer else hs[i]


@register_inline
def _has_converged(t: float, step: float, t0: float, t1: float) -> bool:
    """Return whether ``step`` is small relative to the gap from ``t`` to the nearer end.

    Near the plane's edge, which only an end can reach, steps are short long before convergence.
    """
    return step + 1e-15 < _STEP_TOLERANCE * min(t - t0, t1 - t)
