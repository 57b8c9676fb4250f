"""Minimise the misfit by branch and bound, then by Newton's method on a cell's polynomial.

Adjacent data sets need similar cells, so each search starts from the previous one's final cells.
"""

import numpy as np

from geometry.base.arrays import Floats, Integers, Records
from geometry.base.compiled import compile_kernel, register_inline, register_subroutine
from geometry.evidence.quadrature.cell_queue_kernel import (
    BOXED,
    DONE,
    FAILED,
    TABULATED,
    TOO_FINE,
    WAITING,
    CellQueue,
    KernelData,
    MeshCells,
    allocate_entry,
    bound_misfit,
    bound_misfit_decrease,
    estimate_rounding_error,
    fill_log_likelihoods,
    find_unresolved_axis,
    pop_entry,
    push_entry,
    request_children,
    should_end_round,
)
from geometry.evidence.quadrature.lobatto_kernel import (
    NODES,
    ORDER,
    combine_rows,
    estimate_depth,
    estimate_line_error,
    estimate_truncation_errors,
    estimate_upper_bound,
    evaluate_lagrange_basis,
    find_maximum,
    find_sharpest_axis,
    sum_products,
)

BEST_FIT_DTYPE = np.dtype(
    [
        *(("misfit", "f8"), ("error", "f8"), ("piece", "i8", 2), ("fraction", "f8", 2)),
        ("is_moot", "i8"),  # whether a search through other cells might have ended elsewhere
        ("is_final", "i8"),  # whether its run came this far without waiting for cells
    ]
)
_POLYNOMIAL_TOLERANCE = 1e-7  # nats, to which a polynomial must fit
_TIE_TOLERANCE = 1e-5  # nats: a cell that can gain no more than this can at best tie
_POOR_FIT_NATS = 10.0  # of misfit above the best fit's
_SLIVER_ASPECT = 1 / 16  # a cell's width over its length
_MIN_PEAK_SEPARATION = 1e-3  # of a piece: nearer points are one peak, and not a tie
_START_FRACTIONS = NODES.clip(NODES[1] / 2, 1 - NODES[1] / 2)  # a side may be flat, not a peak
_TIE_BREAK_SCALE = 1e-12
_MAX_TIED_CELLS = 48  # cells that are opened though they can at best tie
_MAX_REMOTE_CELLS = 64  # cells, enough for a peak; a flat ridge of a/b would take thousands
_LONG_SEARCH_ENTRIES = 200  # beyond this, inexact polynomials also prune cells
_PRUNING_MARGIN = 30.0  # times a polynomial's error
RUN_LENGTH = 32  # rows, of which the first starts from the roots


@register_inline
def _update_best_fit(
    best: Records, cells: MeshCells, cell: int, candidate: tuple, error: float, is_line: bool
) -> None:
    """Store ``candidate`` in ``best`` if it is better. The lower first parameter wins a tie."""
    misfit, s, t = -candidate[0], candidate[1], candidate[1] if is_line else candidate[2]
    spans, pieces = cells.spans[cell], cells.pieces[cell]
    first = spans[0, 0] + (spans[0, 1] - spans[0, 0]) * s
    second = spans[1, 0] + (spans[1, 1] - spans[1, 0]) * t
    along = pieces[0] - best.piece[0] + (first - best.fraction[0])
    across = pieces[1] - best.piece[1] + (second - best.fraction[1])
    is_better = misfit < best.misfit
    is_tie = abs(misfit - best.misfit) <= error + best.error
    best.is_moot &= is_tie or not is_better
    if is_tie and max(abs(along), abs(across)) > _MIN_PEAK_SEPARATION:
        best.is_moot = 1
        is_better = along < 0 if abs(along) > 1e-7 else across < 0
    if is_better:
        best.misfit, best.error = misfit, error
        best.piece[0], best.piece[1] = pieces[0], pieces[1]
        best.fraction[0], best.fraction[1] = first, second


@register_inline
def _evaluate_derivatives(table: Floats, s: float, t: float, lines: Floats) -> tuple:
    """Return the polynomial's value, its two slopes, and its second derivatives ss, st and tt."""
    along, across, sums = lines[0], lines[1], lines[2]
    evaluate_lagrange_basis(s, along)
    for order in range(3):
        combine_rows(along[order], table, sums[order, : table.shape[1]])
    if table.shape[1] == 1:
        return sums[0, 0], sums[1, 0], 0.0, sums[2, 0], 0.0, -1.0
    evaluate_lagrange_basis(t, across)
    value, by_s, by_t = (
        sum_products(sums[0], across[0]),
        sum_products(sums[1], across[0]),
        sum_products(sums[0], across[1]),
    )
    hessian = (
        sum_products(sums[2], across[0]),
        sum_products(sums[1], across[1]),
        sum_products(sums[0], across[2]),
    )
    return value, by_s, by_t, hessian[0], hessian[1], hessian[2]


@register_inline
def _compute_axis_step(slope: float, second_derivative: float) -> float:
    return slope / max(-second_derivative, abs(slope) + 1e-300)


@register_inline
def _compute_newton_step(derivatives: tuple, s: float, t: float) -> tuple[float, float]:
    """Return an ascent step. A coordinate is held fixed if a side of the cell blocks it."""
    _, by_s, by_t, ss, st, tt = derivatives
    ds, dt = _compute_axis_step(by_s, ss), _compute_axis_step(by_t, tt)
    if (s == 0 and ds <= 0) or (s == 1 and ds >= 0):
        return 0.0, dt
    if (t == 0 and dt <= 0) or (t == 1 and dt >= 0):
        return ds, 0.0
    ss, tt = max(abs(ss), 1e-3 * abs(by_s), 1e-150), max(abs(tt), 1e-3 * abs(by_t), 1e-150)
    correlation = st / np.sqrt(ss) / np.sqrt(tt)
    # At a saddle, make the Hessian negative definite.
    correlation = correlation if abs(correlation) < 1 - 1e-12 else (1 - 1e-12) / correlation
    u, v = by_s / np.sqrt(ss), by_t / np.sqrt(tt)
    step = (
        (u + correlation * v) / (1 - correlation * correlation) / np.sqrt(ss),
        (v + correlation * u) / (1 - correlation * correlation) / np.sqrt(tt),
    )
    if (s == 0 and step[0] < 0) or (s == 1 and step[0] > 0):
        return 0.0, dt
    if (t == 0 and step[1] < 0) or (t == 1 and step[1] > 0):
        return ds, 0.0
    return step


@register_inline
def _limit_step_fraction(position: float, step: float) -> float:
    """Return the multiple of ``step`` that takes ``position`` to an end of [0, 1]."""
    return ((step > 0) - position) / step if step else 1.0


@register_inline
def _maximise_polynomial(table: Floats, s: float, t: float, noise: float, lines: Floats) -> tuple:
    """Ascend from (``s``, ``t``); return the peak's value, s and t, and whether it converged."""
    current = _evaluate_derivatives(table, s, t, lines)
    for _ in range(40):
        ds, dt = _compute_newton_step(current, s, t)
        dt = 0.0 if (t == 0 and dt < 0) or (t == 1 and dt > 0) else dt
        gain, limits = (
            current[1] * ds + current[2] * dt,
            (_limit_step_fraction(s, ds), _limit_step_fraction(t, dt)),
        )
        fraction = min(1.0, limits[0], limits[1])
        for _ in range(30):
            to_s = 1.0 * (ds > 0) if ds and fraction == limits[0] else s + fraction * ds
            to_t = 1.0 * (dt > 0) if dt and fraction == limits[1] else t + fraction * dt
            if max(abs(ds), abs(dt)) < 1e-6 and gain < 1e-9 + noise:
                return current[0] + fraction * gain * (1 - fraction / 2), to_s, to_t, True
            trial = _evaluate_derivatives(table, to_s, to_t, lines)
            if trial[0] >= current[0] - noise:
                break
            fraction /= 2
        current, s, t = trial, to_s, to_t
        if gain <= noise:
            return current[0], s, t, True
    return current[0], s, t, False


@register_inline
def _is_peak(table: Floats, i: int, j: int) -> bool:
    value, higher = table[i, j], 0
    above, below = max(i - 1, 0), min(i + 1, ORDER - 1)
    left, right = max(j - 1, 0), min(j + 1, table.shape[1] - 1)
    for b in left, j, right:  # of equal nodes, the first counts
        higher += (above < i) & (table[above, b] >= value)
        higher += table[below, b] > value
    return not (higher | (left < j) & (table[i, left] >= value) | (table[i, right] > value))


@register_inline
def _refine_peaks(
    best: Records,
    cells: MeshCells,
    cell: int,
    queue: CellQueue,
    index: int,
    rise: float,
    error: float,
    noise: float,
) -> bool:
    """Ascend from each peak node within ``rise`` of ``best``; return whether all converged."""
    table, has_converged = queue.tables[index], True
    floor = -best.misfit - best.error - rise
    for i in range(ORDER):
        for j in range(table.shape[1]):
            if table[i, j] >= floor and _is_peak(table, i, j):
                peak = _maximise_polynomial(
                    table, _START_FRACTIONS[i], _START_FRACTIONS[j], noise, queue.scratch_lines
                )
                _update_best_fit(best, cells, cell, peak, error, table.shape[1] == 1)
                has_converged, floor = has_converged & peak[3], -best.misfit - best.error - rise
    return has_converged


@register_subroutine
def _are_peaks_below(table: Floats, limit: float, noise: float, lines: Floats) -> bool:
    """Return whether every peak of the polynomial through ``table`` is below ``limit``.

    Along a thin ridge, this excludes cells long before their boxes or upper bounds do.
    """
    for i in range(ORDER):
        for j in range(table.shape[1]):
            if _is_peak(table, i, j):
                peak = _maximise_polynomial(
                    table, _START_FRACTIONS[i], _START_FRACTIONS[j], noise, lines
                )
                if peak[0] >= limit or not peak[3]:
                    return False
    return True


@register_inline
def _push_cell(
    cells: MeshCells,
    cell: int,
    data: KernelData,
    row: int,
    queue: CellQueue,
    index: int,
    bound: float,
) -> None:
    entry = queue.entries[index]
    entry.cell, entry.stage = cell, BOXED
    entry.bound = min(bound, -bound_misfit(cells, cell, data, row))
    push_entry(queue, index, entry.bound)


@register_inline
def _is_sliver(spans: Floats, axis: int) -> bool:
    """Return whether a cell is much thinner along ``axis`` than along the other.

    Near a probability of 1, rounding spoils the polynomial however thin a cell is cut. If all its
    nodes fit poorly, it is queued only because of its loose bound, and is cut to tighten that.
    """
    return spans[axis, 1] - spans[axis, 0] < _SLIVER_ASPECT * (
        spans[1 - axis, 1] - spans[1 - axis, 0]
    )


@register_inline
def _compute_n_ratio(data: KernelData, previous_row: int, row: int) -> float:
    """Return the n of ``row`` over that of ``previous_row``, or 0 if they are not proportional.

    Differences at the level of rounding are ignored.
    """
    old, new = data.exposures[previous_row], data.exposures[row]
    ratio, mismatch_count = find_maximum(new)[0] / max(find_maximum(old)[0], 1e-300), 0
    for c in range(len(new)):
        mismatch_count += abs(new[c] - ratio * old[c]) > 1e-14 * new[c]
    return 0.0 if mismatch_count else ratio


@register_inline
def _initialise_queue(
    cells: MeshCells,
    root_count: int,
    data: KernelData,
    previous_row: int,
    row: int,
    queue: CellQueue,
) -> None:
    """Queue the final cells of ``previous_row`` or, if that is −1, the roots."""
    queue.counts[0], queue.counts[1] = 0, root_count if previous_row < 0 else queue.counts[1]
    ratio = _compute_n_ratio(data, previous_row, row) if previous_row >= 0 else 0.0
    for index in range(queue.counts[1]):
        cell, bound = index, 0.0
        if previous_row >= 0:
            cell, bound = queue.entries[index].cell, ratio * queue.entries[index].bound
            bound += 1e-12 * abs(bound) + bound_misfit_decrease(
                cells, cell, data, previous_row, row
            )
        _push_cell(cells, cell, data, row, queue, index, min(bound, 0.0))


@register_inline
def _search_row(
    cells: MeshCells, data: KernelData, row: int, queue: CellQueue, best: Records
) -> int:
    exposure, noises = find_maximum(data.exposures[row])[0], estimate_rounding_error(data, row)
    best.misfit, best.error, tie_count, remote_count, request_count = 1e300, 0.0, 0, 0, 0
    best.piece[0], best.piece[1], best.fraction[0], best.fraction[1] = 0, 0, 0.0, 0.0
    while queue.counts[0]:
        index, key = pop_entry(queue)
        if key < -best.misfit - 2 * best.error - noises[0] - 50 * _TIE_BREAK_SCALE * (
            1 + best.misfit
        ):
            break
        entry, table = queue.entries[index], queue.tables[index]
        cell, columns = entry.cell, table.shape[1]
        axis = find_unresolved_axis(cells, cell, exposure)
        if entry.stage == BOXED:
            fill_log_likelihoods(cells, cell, data, row, queue.flat_tables[index])
            entry.stage, entry.log_sum = (
                TABULATED,
                estimate_upper_bound(table, queue.scratch_column, queue.scratch_lines[0, 0], True),
            )
            entry.bound = key = key if axis >= 0 else min(key, entry.log_sum)
            # Of cells with one bound, the one whose nodes come nearest to it goes first.
            shortfall = np.log1p(abs(key - table[7, columns // 2]))
            push_entry(queue, index, key - _TIE_BREAK_SCALE * (1 - key) * shortfall)
            continue
        top, node = find_maximum(queue.flat_tables[index])
        noise = noises[0] + noises[1] * np.sqrt(1 + abs(key)) + 1e-15 * abs(key)
        _update_best_fit(
            best,
            cells,
            cell,
            (top, NODES[node // columns], NODES[node % columns]),
            noise,
            columns == 1,
        )
        if axis < 0:
            along, across = estimate_truncation_errors(
                table, queue.scratch_table, queue.scratch_lines[0, 0]
            )
            depth = estimate_depth(table, top)
            truncation_error, axis = along + across + 1e-15 * depth, 1 * (across > along)
            noise += noises[1] * np.sqrt(min(depth, 1e8))
            max_error = min(_POLYNOMIAL_TOLERANCE + 1e-10 * abs(key), 1e-8 * depth) + 8 * noise
            if columns > 1:  # what matters most is how well the lines through the best node fit
                along, across = (
                    estimate_line_error(table[:, node % ORDER]),
                    estimate_line_error(table[node // ORDER]),
                )
                axis = 1 * (across > along) if along + across > max_error else axis
            if top < -best.misfit - _POOR_FIT_NATS and _is_sliver(cells.spans[cell], axis):
                axis = find_sharpest_axis(table, node)[0]
            limit = -best.misfit - _POOR_FIT_NATS - _PRUNING_MARGIN * (truncation_error + noise)
            may_prune = (
                truncation_error > max_error
                and queue.counts[1] > _LONG_SEARCH_ENTRIES
                and top < limit
            )
            if may_prune and _are_peaks_below(
                table, limit, 30 * noise + 1e-13 * depth, queue.scratch_lines
            ):
                continue
            if truncation_error <= max_error:
                rise, error = 2 * (entry.log_sum - top) + truncation_error, truncation_error + noise
                noise = 30 * noise + 1e-13 * depth
                if _refine_peaks(best, cells, cell, queue, index, rise, error, noise):
                    continue
                (left, right), (low, high) = cells.spans[cell, 0], cells.spans[cell, 1]
                axis = 1 * (columns > 1 and high - low > right - left)
        remote_count += cells.is_remote[cell]
        if cells.is_remote[cell] and remote_count > _MAX_REMOTE_CELLS:
            continue
        tie_count += key < -best.misfit + _TIE_TOLERANCE + 1e-9 * best.misfit + noise
        if tie_count > _MAX_TIED_CELLS:
            break
        if queue.counts[1] + 3 > len(queue.entries):
            return FAILED
        if cells.children[cell, axis, 0] >= 0:
            for side in range(2):
                half = allocate_entry(queue) if side else index
                _push_cell(cells, cells.children[cell, axis, side], data, row, queue, half, 0.0)
        elif cells.children[cell, axis, 0] != TOO_FINE:
            request_children(queue, cell, axis)
            request_count += 1
            if request_count > 4 + queue.counts[1] // 8 or queue.counts[2] == len(queue.requests):
                break
    best.is_moot |= tie_count > _MAX_TIED_CELLS or remote_count > _MAX_REMOTE_CELLS
    return WAITING if request_count else DONE


@compile_kernel
def search_best_fits(
    cells: MeshCells,
    root_count: int,
    data: KernelData,
    rows: Integers,
    queue: CellQueue,
    status: Integers,
    best: Records,
) -> int:
    """Find the best fits of data sets in turn, until too many are waiting for unbuilt cells.

    Parameters
    ----------
    cells, root_count, data, rows, queue, status
        As in `integrate_rows`.
    best : (data sets,) array of BEST_FIT_DTYPE
        Output.

    Returns
    -------
    int
        How many of ``rows`` were tried.
    """
    waiting_count = max_entries = queue.counts[2] = 0
    for position in range(len(rows)):
        row = rows[position]
        is_consecutive = position > 0 and row % RUN_LENGTH > 0 and rows[position - 1] == row - 1
        can_reuse_cells = (
            is_consecutive and queue.counts[1] < max_entries and not best[row - 1].is_moot
        )
        previous_row = (
            row - 1 if can_reuse_cells and _compute_n_ratio(data, row - 1, row) > 0 else -1
        )
        while True:
            _initialise_queue(cells, root_count, data, previous_row, row, queue)
            status[row] = _search_row(cells, data, row, queue, best[row])
            if previous_row < 0 or status[row] != DONE or not best[row].is_moot:
                break
            previous_row = -1
        max_entries = 2 * queue.counts[1] + 4 if previous_row < 0 else max_entries
        is_in_order = row % RUN_LENGTH == 0 or (is_consecutive and best[row - 1].is_final > 0)
        best[row].is_final = is_in_order and status[row] == DONE
        waiting_count += status[row] == WAITING
        if should_end_round(status[row], waiting_count, queue):
            return position + 1
    return len(rows)
