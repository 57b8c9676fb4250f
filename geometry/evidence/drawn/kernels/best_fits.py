"""Best fits on a curve, for single data sets or a block of neighbouring pixels at once.

In every family the slope of distance is linear in the data, and so is the difference in distance
between two points. A sign that these have at a block's corners therefore holds throughout it. So
the curve is classified once per block: into intervals with no best fit, and intervals with at most
one peak, on which Newton's method is vectorised over the pixels. Any pixel that stays unresolved
falls back to `curve_search.py`.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.compiled import compile_kernel, register_inline, register_subroutine
from geometry.evidence.drawn.kernels.block_candidates import (
    AT_JOINT,
    MAX_BLOCK_PIXELS,
    MAX_BLOCK_SIDE,
    PixelBlock,
)
from geometry.evidence.drawn.kernels.block_fitting import (
    UNFITTED_DISTANCE,
    UNRESOLVED_DISTANCE,
    fit_block,
)
from geometry.evidence.drawn.kernels.curve_search import (
    CurveSearch,
    compute_distance,
    compute_information,
    compute_magnitude,
    find_monotone_intervals,
    store_data_set,
)
from geometry.evidence.drawn.kernels.peaks import find_best_peak, find_joint, locate_endpoint


class NearestPoints(NamedTuple):
    """Each data set's nearest point on a curve, in the kernels' distance.

    ``joint`` is the index of the joint that the point lies at, or else −1, and then ``h`` is set.
    """

    distance: Floats
    span: Integers
    u: Floats
    joint: Integers
    h: Floats
    is_isolated: Bools  # True if no other peak is within the window; False if unknown

    @classmethod
    def allocate_arrays(cls, count: int) -> "NearestPoints":
        """Allocate results for ``count`` data sets, with none marked as isolated."""
        (distances, u, h), (span, joint) = np.zeros((3, count)), np.empty((2, count), int)
        return cls(distances, span, u, joint, h, np.zeros(count, bool))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    def take(self, rows: Integers) -> "NearestPoints":
        return NearestPoints._make(column.take(rows) for column in self)


@compile_kernel
def find_nearest_points(search: CurveSearch, data: Any, out: NearestPoints) -> None:
    """Write the nearest point of each entry of ``data`` to ``out``, by one search each."""
    for i in range(len(data)):
        _find_nearest_point(search, data, out, i)


@compile_kernel
def find_nearest_points_on_grid(
    search: CurveSearch, data: Any, width: int, window: float, block: PixelBlock, out: NearestPoints
) -> None:
    """Write each pixel's nearest point, and flag the isolated ones.

    Parameters
    ----------
    search : CurveSearch
        The curve.
    data : (height * width,) array
        The pixels in the kernels' format, in row-major order.
    width : int
        The number of pixels per row.
    window : float
        A fit is isolated if every other peak's distance is greater by more than this.
    block : PixelBlock
        Work buffers.
    out : NearestPoints
        Receives the results.
    """
    height = len(data) // width
    side = min(max(int(0.75 * np.sqrt(width)), 4), MAX_BLOCK_SIDE)  # smaller blocks on coarse grids
    for top in range(0, height, side):
        for left in range(0, width, side):
            rows, columns = min(side, height - top), min(side, width - left)
            first = top * width + left
            for row in range(rows):
                for column in range(columns):
                    i, pixel = first + row * width + column, row * columns + column
                    store_data_set(data[i], block.data, pixel, MAX_BLOCK_PIXELS)
            for c in range(4):
                block.corners[c] = data[first + c // 2 * (rows - 1) * width + c % 2 * (columns - 1)]
            middle = first + rows // 2 * width + columns // 2
            _find_nearest_point(search, data, out, middle)
            _set_max_distances(block, search.spans[out.span[middle]], out.u[middle], window)
            fit_block(search, block, rows * columns)
            for row in range(rows):
                for column in range(columns):
                    i, pixel = first + row * width + column, row * columns + column
                    if UNRESOLVED_DISTANCE < block.distance[pixel] < UNFITTED_DISTANCE:
                        _copy_pixel_result(search, block, pixel, out, i)
                        out.is_isolated[i] = (
                            block.second_distance[pixel] > block.distance[pixel] + window
                        )
                    else:
                        _find_nearest_point(search, data, out, i)


@register_subroutine
def _find_nearest_point(search: CurveSearch, data: Any, out: NearestPoints, i: int) -> None:
    x = data[i]
    count = find_monotone_intervals(search, x, 0.0)
    if not count:  # the model cannot produce the data
        out.distance[i], out.span[i], out.u[i], out.joint[i], out.h[i] = np.inf, 0, 0.0, 0, 1.0
        return
    index, t = locate_endpoint(search, count, find_best_peak(search, count, x))
    span = search.spans[index]
    out.distance[i], out.h[i] = (
        max(compute_distance(x, span, t), 0.0),
        compute_information(x, span, t),
    )
    out.span[i], out.u[i] = index, (t - span.t0) / (span.t1 - span.t0)
    out.joint[i] = find_joint(x, span, index, t)


@register_inline
def _copy_pixel_result(
    search: CurveSearch, block: PixelBlock, pixel: int, out: NearestPoints, i: int
) -> None:
    candidate = block.candidates[int(block.best_candidate[pixel])]
    out.distance[i] = max(block.distance[pixel], 0.0)
    out.span[i], out.u[i] = min(candidate.index, len(search.spans) - 1), block.u[pixel]
    out.joint[i], out.h[i] = candidate.index if candidate.kind == AT_JOINT else -1, block.h[pixel]


@register_inline
def _set_max_distances(block: PixelBlock, span: Any, u: float, window: float) -> None:
    """Set each corner's bound to its distance from (``span``, ``u``) plus ``window``."""
    for c in range(4):
        x = block.corners[c]
        bound = compute_distance(x, span, span.t0 + (span.t1 - span.t0) * u) + window
        block.max_distances[c] = min(
            bound + 1e-12 * (bound + compute_magnitude(x) ** 2), UNFITTED_DISTANCE
        )
