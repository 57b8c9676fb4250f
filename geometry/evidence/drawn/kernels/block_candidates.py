"""A block of pixels, and the candidates on a curve for their best fits.

A candidate is a joint, or an interval of a span.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, Records
from geometry.base.compiled import register_inline
from geometry.evidence.drawn.kernels.curve_search import (
    MAX_DEGREE,
    VALUES_PER_DATA_SET,
    CurveSearch,
    bound_distance,
    bound_interval,
    differentiate_distance,
    fill_slope_polynomial,
    restrict_bernstein,
    skip_subtree,
)

MAX_BLOCK_SIDE = 16  # pixels
MAX_BLOCK_PIXELS = MAX_BLOCK_SIDE * MAX_BLOCK_SIDE
_MAX_BISECTIONS = 5  # of a span, after which an interval stays unresolved
_MAX_CANDIDATES = 48  # per block; with more, searching each pixel is as fast
_MIN_STEP_FACTOR = 1e6  # times the rounding error: the minimum step of an increasing slope

_NO_PEAK, SINGLE_PEAK, UNRESOLVED, AT_JOINT = 0, 1, 2, 3  # kinds of candidate
CANDIDATE = np.dtype([("kind", "i8"), ("index", "i8"), ("t0", "f8"), ("t1", "f8")])


class PixelBlock(NamedTuple):
    """Work buffers for one block of pixels. The first eight have one entry per pixel."""

    data: Floats  # one column per pixel
    distance: Floats  # the minimum so far
    second_distance: Floats  # the minimum over all other peaks
    best_candidate: Floats  # the index of the candidate with the minimum
    u: Floats
    h: Floats
    t: Floats  # on the current candidate
    step: Floats  # the last Newton step in t
    corners: Any  # the data sets at the four corners
    max_distances: Floats  # per corner: its distance to one shared point, plus the window
    candidates: Any
    node: Any  # a tree node that bounds one candidate
    coefficients: Floats  # Bernstein coefficients of the slope

    @classmethod
    def allocate_buffers(cls, data: Any, tree: Records) -> "PixelBlock":
        """Allocate buffers that match the dtypes of the kernels' ``data`` and ``tree``."""
        columns, corners = np.empty(VALUES_PER_DATA_SET * MAX_BLOCK_PIXELS), np.empty(4, data.dtype)
        distances, second_distances, best_candidates, u, h, t, step = np.empty(
            (7, MAX_BLOCK_PIXELS)
        )
        candidate_buffers = (
            np.empty(4),
            np.empty(_MAX_CANDIDATES, CANDIDATE),
            tree[:1].copy(),
            np.empty(MAX_DEGREE + 1),
        )
        return cls(
            columns,
            distances,
            second_distances,
            best_candidates,
            u,
            h,
            t,
            step,
            corners,
            *candidate_buffers,
        )


@register_inline
def collect_candidates(search: CurveSearch, block: PixelBlock) -> int:
    """Fill ``block.candidates`` in curve order, and return their count, or 0 on overflow."""
    leaf_count, count, node = len(search.tree) // 2, 0, 1
    while node > 0 and count <= _MAX_CANDIDATES:
        if _is_within_bounds(block, search.tree[node]):
            if node < leaf_count:
                node *= 2
                continue
            if node - leaf_count < len(search.spans):
                count = _collect_span_candidates(search, node - leaf_count, block, count)
        node = skip_subtree(node)
    return count if count <= _MAX_CANDIDATES else 0


@register_inline
def _is_within_bounds(block: PixelBlock, node: Any) -> bool:
    """Return whether ``node`` may be within ``block.max_distances`` of any corner."""
    near_count = 0
    for c in range(4):
        near_count += bound_distance(block.corners[c], node)[0] <= block.max_distances[c]
    return near_count > 0


@register_inline
def _collect_span_candidates(search: CurveSearch, index: int, block: PixelBlock, count: int) -> int:
    """Append the candidates of span ``index`` to the first ``count``; return the new count."""
    span = search.spans[index]
    if _can_joint_be_peak(search, index, block):
        count = _append_candidate(block.candidates, count, AT_JOINT, index, 0.0, 0.0)
    low, width = 0.0, 1.0
    while low < 1:
        high = min(low + width, 1.0)
        t0, t1 = span.t0 + (span.t1 - span.t0) * low, span.t0 + (span.t1 - span.t0) * high
        kind = _classify_interval(span, low, high, block)
        if kind != _NO_PEAK and width < 1:
            bound_interval(block.corners[0], span, t0, t1, block.node[0])
            kind = kind if _is_within_bounds(block, block.node[0]) else _NO_PEAK
        if kind == UNRESOLVED and width > 2.0**-_MAX_BISECTIONS:
            width /= 2
            continue
        if kind != _NO_PEAK:
            count = _append_candidate(block.candidates, count, kind, index, t0, t1)
        low, width = high, 2 * width
    is_end = index + 1 == len(search.spans) and not search.closed
    if is_end and _can_joint_be_peak(search, index + 1, block):
        count = _append_candidate(block.candidates, count, AT_JOINT, index + 1, 0.0, 0.0)
    return count


@register_inline
def _append_candidate(
    candidates: Any, count: int, kind: int, index: int, t0: float, t1: float
) -> int:
    if count < len(candidates):
        candidate = candidates[count]
        candidate.kind, candidate.index, candidate.t0, candidate.t1 = kind, index, t0, t1
    return count + 1


@register_inline
def _classify_interval(span: Any, low: float, high: float, block: PixelBlock) -> int:
    """Return the kind of candidate that u from ``low`` to ``high`` is, for the whole block."""
    min_slope, max_slope, min_step, max_step, max_rounding = np.inf, -np.inf, np.inf, -np.inf, 0.0
    b = block.coefficients
    for c in range(4):
        degree, rounding = fill_slope_polynomial(block.corners[c], span, b)
        if high - low < 1:
            restrict_bernstein(b, degree, low, high)
        max_rounding = max(max_rounding, rounding)
        for i in range(degree + 1):
            min_slope, max_slope = min(min_slope, b[i]), max(max_slope, b[i])
        for i in range(degree):
            step = b[i + 1] - b[i]
            min_step, max_step = min(min_step, step), max(max_step, step)
    if min_slope > max_rounding or max_slope < -max_rounding or max_step < -max_rounding:
        return _NO_PEAK
    # If the slope's steps vary widely, Newton's method would exceed its iteration limit.
    return (
        SINGLE_PEAK
        if min_step > max(_MIN_STEP_FACTOR * max_rounding, max_step / 16)
        else UNRESOLVED
    )


@register_inline
def get_adjacent_spans(search: CurveSearch, joint: int) -> tuple[int, int, bool, bool]:
    """Return the spans before and after ``joint``, and whether each is missing, as at an end."""
    count = len(search.spans)
    return (joint - 1) % count, joint % count, joint == 0 and not search.closed, joint == count


@register_inline
def _can_joint_be_peak(search: CurveSearch, joint: int, block: PixelBlock) -> bool:
    back, forward, is_falling, is_rising = get_adjacent_spans(search, joint)
    before, after = search.spans[back], search.spans[forward]
    for c in range(4):
        is_falling |= differentiate_distance(block.corners[c], before, before.t1)[0] <= 0
        is_rising |= differentiate_distance(block.corners[c], after, after.t0)[0] >= 0
    return is_falling and is_rising
