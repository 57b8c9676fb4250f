"""The kernels' arrays for mesh cells and data sets, and their priority queue of cells."""

from typing import NamedTuple, Self

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, Records
from geometry.base.compiled import compile_kernel, register_inline
from geometry.evidence.quadrature.lobatto_kernel import ORDER, estimate_upper_bound

DONE, WAITING, FAILED = range(3)  # a data set's status; WAITING needs cells that are not built
BOXED, TABULATED, SUMMED = range(3)  # the stages of evaluating a cell in the queue
UNBUILT, TOO_FINE = -1, -2  # sentinels in `MeshCells.children`
# A step between adjacent nodes, over the line's range. A smooth function stays below this.
_MAX_STEP_FRACTION = 0.35
# A step over the two before or after it. The nodes do not resolve faster growth.
_MAX_STEP_RATIO = 20.0
_MAX_SQUARED_JUMP = 0.1  # squared standard errors
FORCED_JUMP = 1e120  # counts as unresolved at any exposure, including 0
_MAX_WAITING_ROWS = 24  # in one round

ENTRY_DTYPE = np.dtype(
    [
        *((name, "i8") for name in ("cell", "stage", "axis", "is_polynomial")),
        ("log_sum", "f8"),
        ("misfit_error", "f8"),  # of the polynomial in `CellQueue.misfits`
        # In a search, minus a lower bound on the cell's misfit; in an integral, its last key.
        ("bound", "f8"),
        ("span", "f8", (2, 2)),  # the part of the cell, for each axis
    ]
)


class MeshCells(NamedTuple):
    """A row for each cell of the mesh. Tables are flat.

    ``features`` are the family's cells q or, for counts, ln q and then for rates q as well.
    """

    pieces: Integers  # (count, 2 axes)
    spans: Floats  # (count, 2 axes, 2): fractions of those pieces
    children: Integers  # (count, 2 axes, 2): its halves
    features: Floats
    log_weights: Floats  # the prior's log density, for a cell of unit size
    information_fractions: Floats  # of g, by q, if Jeffreys' prior depends on the ratios of n
    boxes: Floats  # (count, cells, 4): a feature's minimum and maximum, and their exponentials
    weight_bounds: Floats  # an upper bound on each cell's log weights
    jumps: Floats  # (count, 2 axes): the largest step that the nodes do not resolve, in √q or q
    is_remote: Bools  # whether two parameters are both very far out, or very near a singular end


class KernelData(NamedTuple):
    """A row for each data set. With ``df``, the noise is unknown, as in `UnknownNoise`."""

    d: Floats
    log_d: Floats  # with no columns under Gaussian noise
    exposures: Floats
    cell_weights: Floats
    df: float = 0.0
    power: float = 0.0


class CellQueue(NamedTuple):
    """A max-heap of ``entries`` by their ``keys``, and work arrays."""

    entries: Records
    tables: Floats
    flat_tables: Floats  # the same memory
    misfits: Floats  # under unknown noise, minus the misfit at the nodes of each table
    flat_misfits: Floats  # the same memory
    keys: Floats
    order: Integers
    requests: Integers  # 2·cell + axis, for children to build
    counts: Integers  # of the heap, the entries and the requests
    scratch_table: Floats
    scratch_column: Floats
    scratch_lines: Floats

    @classmethod
    def allocate_buffers(cls, columns: int, size: int) -> Self:
        """Allocate a queue of ``size`` entries, whose tables have ``columns`` columns."""
        tables, order = np.empty((size, ORDER, columns)), np.empty(size, int)
        misfits = np.empty(tables.shape)
        return cls(
            np.empty(size, ENTRY_DTYPE),
            *(tables, tables.reshape(size, -1), misfits, misfits.reshape(size, -1), np.empty(size)),
            order,
            *(np.empty(2 * size, int), np.zeros(3, int), np.empty((ORDER, columns))),
            *(np.empty((ORDER, 1)), np.empty((3, 3, ORDER))),
        )


@register_inline
def push_entry(queue: CellQueue, entry: int, key: float) -> None:
    """Add the entry with index ``entry`` to the heap, with priority ``key``."""
    position = queue.counts[0]
    queue.counts[0] += 1
    while position and queue.keys[(position - 1) // 2] < key:
        parent = (position - 1) // 2
        queue.keys[position], queue.order[position], position = (
            queue.keys[parent],
            queue.order[parent],
            parent,
        )
    queue.keys[position], queue.order[position] = key, entry


@register_inline
def pop_entry(queue: CellQueue) -> tuple[int, float]:
    """Remove the entry with the largest key, and return its index and key."""
    top = queue.order[0], queue.keys[0]
    queue.counts[0] -= 1
    size, position = queue.counts[0], 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        if child + 1 < size and queue.keys[child + 1] > queue.keys[child]:
            child += 1
        if queue.keys[child] <= queue.keys[size]:
            break
        queue.keys[position], queue.order[position], position = (
            queue.keys[child],
            queue.order[child],
            child,
        )
    queue.keys[position], queue.order[position] = queue.keys[size], queue.order[size]
    return top


@register_inline
def allocate_entry(queue: CellQueue) -> int:
    """Return the index of a new, uninitialised entry."""
    queue.counts[1] += 1
    return queue.counts[1] - 1


@register_inline
def request_children(queue: CellQueue, cell: int, axis: int) -> None:
    """Record that ``cell`` must be bisected along ``axis`` before the next round."""
    queue.requests[queue.counts[2]] = 2 * cell + axis
    queue.counts[2] += 1


@register_inline
def should_end_round(status: int, waiting_count: int, queue: CellQueue) -> bool:
    """Return whether the kernel should return for new cells or a larger queue.

    Later rows will mostly need the same cells.
    """
    is_full = 2 * queue.counts[2] > len(queue.requests)
    return waiting_count == _MAX_WAITING_ROWS or status == FAILED or is_full


@register_inline
def convert_misfit_to_cost(misfit: float, data: KernelData) -> float:
    """Return minus the log likelihood, which is ``misfit`` itself under known noise."""
    return data.power * np.log1p(2 * misfit / data.df) if data.df else misfit


@register_inline
def bound_misfit(cells: MeshCells, cell: int, data: KernelData, row: int) -> float:
    """Return a lower bound on the misfit of ``row`` in ``cell``, from its features' box."""
    total = 0.0
    for c in range(data.d.shape[1]):
        d, low, high = data.d[row, c], cells.boxes[cell, c, 0], cells.boxes[cell, c, 1]
        if not data.log_d.shape[1]:
            total += data.exposures[row, c] * max(low - d, d - high, 0.0) ** 2 / 2
            continue
        log_d = data.log_d[row, c]
        if log_d < low or log_d > high:
            side = 1 if log_d > high else 0
            deviance = d * (log_d - cells.boxes[cell, c, side] - 1) + cells.boxes[cell, c, 2 + side]
            total += data.exposures[row, c] * deviance
    return max(total, 0.0)


@register_inline
def bound_misfit_decrease(
    cells: MeshCells, cell: int, data: KernelData, previous_row: int, row: int
) -> float:
    """Bound how far a misfit in ``cell`` falls from ``previous_row`` to ``row``, at the latter's n.

    The change is linear in the features, so it is greatest at a corner of their box.
    """
    total, size = 0.0, 0.0
    for c in range(data.d.shape[1]):
        old, new = data.d[previous_row, c], data.d[row, c]
        if old != new:
            feature = cells.boxes[cell, c, 1 if new > old else 0]
            if data.log_d.shape[1]:
                gain = (new - old) * (feature + 1)
                loss = new * data.log_d[row, c] - old * data.log_d[previous_row, c]
            else:
                gain, loss = (new - old) * (feature - old), (new - old) ** 2 / 2
            total += data.exposures[row, c] * (gain - loss)
            size += data.exposures[row, c] * (abs(gain) + abs(loss))
    return total + 1e-12 * size


@register_inline
def fill_log_likelihoods(
    cells: MeshCells, cell: int, data: KernelData, row: int, out: Floats
) -> None:
    """Write to ``out`` minus the misfit of data set ``row`` at each node of ``cell``."""
    count = data.d.shape[1]
    for node in range(len(out)):
        out[node] = 0.0
    for c in range(count):
        d, exposure, values = data.d[row, c], data.exposures[row, c], cells.features[cell, c]
        if not data.log_d.shape[1]:
            for node in range(len(out) if exposure else 0):
                out[node] -= exposure / 2 * (values[node] - d) ** 2
            continue
        events, log_d = exposure * d, data.log_d[row, c]
        for node in range(len(out) if events else 0):
            out[node] += events * (values[node] - log_d)
        if cells.features.shape[1] > count:
            rates = cells.features[cell, count + c]
            for node in range(len(out) if exposure else 0):
                out[node] -= exposure * (rates[node] - d)


@register_inline
def estimate_rounding_error(data: KernelData, row: int) -> tuple[float, float]:
    """Return a and b, such that rounding moves a misfit by about a + b·√misfit."""
    total = 0.0
    for c in range(data.d.shape[1]):
        d, exposure = data.d[row, c], data.exposures[row, c]
        total += exposure * d * (1 + abs(data.log_d[row, c]) if data.log_d.shape[1] else d)
    if data.log_d.shape[1]:
        return 1e-15 * total, 0.0
    return 1e-30 * total, 2e-15 * np.sqrt(total)


@register_inline
def find_unresolved_axis(cells: MeshCells, cell: int, exposure: float) -> int:
    """Return an axis along which a good fit could hide between two nodes, or else −1."""
    axis = 1 * (cells.jumps[cell, 1] > cells.jumps[cell, 0])
    return axis if cells.jumps[cell, axis] ** 2 * max(exposure, 1e-200) > _MAX_SQUARED_JUMP else -1


@register_inline
def _find_max_jump(table: Floats) -> float:
    """Return the largest unresolved step down a column, raised by up to half if others have one.

    A diagonal step is as high along either axis, so the axis with more lines across it is halved.
    """
    max_jump = total = 0.0
    for j in range(table.shape[1]):
        low, high, step = table[0, j], table[0, j], 0.0
        for i in range(1, ORDER):
            low, high = min(low, table[i, j]), max(high, table[i, j])
            step = max(step, abs(table[i, j] - table[i - 1, j]))
        jump = step if step > _MAX_STEP_FRACTION * (high - low) else 0.0
        for i in range(3, ORDER):  # the largest step need not be the one that passes the data
            first, last = abs(table[i - 2, j] - table[i - 3, j]), abs(table[i, j] - table[i - 1, j])
            middle, step = abs(table[i - 1, j] - table[i - 2, j]), max(first, last)
            jump = max(
                jump, step if step > _MAX_STEP_RATIO * max(middle, min(first, last)) else 0.0
            )
        max_jump, total = max(max_jump, jump), total + jump
    return max_jump + (total - max_jump) / (2 * ORDER)


@compile_kernel
def fill_upper_bounds(tables: Floats, column: Floats, line: Floats, out: Floats) -> None:
    """Write `estimate_upper_bound` of each of ``tables`` to ``out``."""
    for index in range(len(out)):
        out[index] = estimate_upper_bound(tables[index], column, line, False)


@compile_kernel
def fill_jumps(tables: Floats, out: Floats) -> None:
    """Write the largest unresolved step of each of ``tables``, along each axis, to ``out``."""
    for index in range(len(out)):
        out[index, 0] = _find_max_jump(tables[index])
        out[index, 1] = _find_max_jump(tables[index].T) if tables.shape[2] > 1 else 0.0
