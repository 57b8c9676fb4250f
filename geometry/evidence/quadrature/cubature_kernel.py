"""ln ∫ exp(−misfit) dprior, by adaptive bisection of the cell with the largest error bound.

Once a polynomial fits the log of the integrand on a cell, its halves come from that polynomial. So
a narrow posterior needs no more of the mesh than a wide one. Under unknown noise that log is not
smooth at a peak, so the misfit and the log of the prior each have a polynomial of their own.
"""

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.compiled import compile_kernel, register_inline, register_subroutine
from geometry.base.elementary import exp
from geometry.evidence.quadrature.cell_queue_kernel import (
    BOXED,
    DONE,
    FAILED,
    SUMMED,
    TABULATED,
    TOO_FINE,
    WAITING,
    CellQueue,
    KernelData,
    MeshCells,
    allocate_entry,
    bound_misfit,
    convert_misfit_to_cost,
    estimate_rounding_error,
    fill_log_likelihoods,
    find_unresolved_axis,
    pop_entry,
    push_entry,
    request_children,
    should_end_round,
)
from geometry.evidence.quadrature.lobatto_kernel import (
    ORDER,
    WEIGHTS,
    combine_rows,
    estimate_depth,
    estimate_truncation_errors,
    estimate_upper_bound,
    find_maximum,
    find_sharpest_axis,
    interpolate_half,
    measure_coefficients,
    sum_products,
    transpose_table,
)

LOG_ZERO = -1e250  # the log of zero; −inf would make differences NaN
PROPOSED = 2  # is added to an axis in a plan, until the next round
_WHOLE, _IN_PARTS = 1, 2  # values of `is_polynomial`: the log integrand, or its two parts
_RESTART = -1  # a status, when a polynomial for the misfit has proved too inaccurate
_MAX_SHARPNESS = 1.4  # a peak with the second difference D makes the rule err by exp(−2π²/D)
# In nats. Where a polynomial fits the log so well, the coefficients keep decreasing.
_SMOOTH_TOLERANCE = 1e-3
_MAX_RELIABLE_ERROR = 0.1  # a sum with less relative error than this serves as a lower bound
_MAX_PEAK_NATS = 200.0  # nats: no posterior fills less than e^−200 of a cell


@register_inline
def _push_cell(
    cells: MeshCells, cell: int, data: KernelData, row: int, queue: CellQueue, index: int
) -> None:
    entry = queue.entries[index]
    entry.cell, entry.stage, entry.is_polynomial, entry.log_sum = cell, BOXED, 0, LOG_ZERO
    for axis in range(2):
        entry.span[axis, 0], entry.span[axis, 1] = 0.0, 1.0
    push_entry(
        queue,
        index,
        cells.weight_bounds[cell]
        - convert_misfit_to_cost(bound_misfit(cells, cell, data, row), data),
    )


@register_inline
def _compute_precision_factor(data: KernelData, negated_misfits: Floats) -> float:
    """Return d(cost)/d(misfit) at a cell's best node. It is 1 under known noise."""
    if not data.df:
        return 1.0
    return 2 * data.power / (data.df + 2 * max(-find_maximum(negated_misfits)[0], 0.0))


@register_inline
def _bound_cost(queue: CellQueue, index: int, data: KernelData) -> float:
    """Return a lower bound on the cost in an entry, under unknown noise.

    The log likelihood is not concave at a peak, but minus the misfit is.
    """
    misfit = -estimate_upper_bound(
        queue.misfits[index], queue.scratch_column, queue.scratch_lines[0, 0], True
    )
    return convert_misfit_to_cost(max(misfit, 0.0), data)


@register_inline
def _extract_log_prior(queue: CellQueue, index: int, data: KernelData) -> None:
    """Write an entry's log prior to the last table, under unknown noise."""
    for node in range(queue.flat_tables.shape[1]):
        cost = convert_misfit_to_cost(max(-queue.flat_misfits[index, node], 0.0), data)
        queue.flat_tables[-1, node] = queue.flat_tables[index, node] + cost


@register_inline
def _convert_to_log_integrand(
    cells: MeshCells, cell: int, data: KernelData, row: int, out: Floats
) -> None:
    """Convert ``out`` from minus the misfit to the log of the integrand."""
    for node in range(len(out) if data.df else 0):
        out[node] = -convert_misfit_to_cost(-out[node], data)
    weights, informations = cells.log_weights[cell], cells.information_fractions[cell]
    for node in range(len(out)):
        out[node] += weights[node]
    for node in range(len(out) if data.cell_weights.shape[1] else 0):
        out[node] += (
            np.log(sum_products(data.cell_weights[row], informations[:, node]) + 1e-300) / 2
        )


@register_inline
def _estimate_rule_error(values: Floats, total: float, is_smooth: bool, line: Floats) -> float:
    """Estimate the rule's relative error along the first axis. It is exact to degree 29."""
    measure_coefficients(values, ORDER - 8, line)
    middle = (sum_products(WEIGHTS, line) if len(line) > 1 else line[0]) / total
    measure_coefficients(values, ORDER - 2, line)
    last = (sum_products(WEIGHTS, line) if len(line) > 1 else line[0]) / total
    last = max(last, 1e-3 * middle**3)  # a boundary layer on the first two nodes can cancel in both
    return last * min(last / (middle + 1e-300), 1.0) ** 2 if is_smooth else 0.3 * last


@register_inline
def _apply_rule(queue: CellQueue, index: int, log_max: float, is_smooth: bool) -> float:
    """Apply the rule to an entry, choose its axis, and return the relative error."""
    entry, logs = queue.entries[index], queue.flat_tables[index]
    values, flat = queue.tables[-1], queue.flat_tables[-1]  # the last table is work space
    line = queue.scratch_lines[0, 0, : values.shape[1]]
    for node in range(len(logs)):
        flat[node] = exp(logs[node] - log_max)
    combine_rows(WEIGHTS, values, line)
    total = sum_products(WEIGHTS, line) if len(line) > 1 else line[0]
    along, across = _estimate_rule_error(values, total, is_smooth, line), 0.0
    if len(line) > 1:
        transpose_table(values, queue.scratch_table)
        across = _estimate_rule_error(queue.scratch_table, total, is_smooth, line)
    entry.log_sum, entry.axis = log_max + np.log(total), 1 * (across > along)
    return along + across


@register_subroutine
def _estimate_errors_of_parts(
    queue: CellQueue, index: int, data: KernelData
) -> tuple[float, float]:
    """Return the errors of the polynomials for an entry's misfit and for its log prior."""
    misfits, line = queue.misfits[index], queue.scratch_lines[0, 0]
    along, across = estimate_truncation_errors(misfits, queue.scratch_table, line)
    misfit_error = along + across + 1e-15 * estimate_depth(misfits, 0.0)
    _extract_log_prior(queue, index, data)
    along, across = estimate_truncation_errors(queue.tables[-1], queue.scratch_table, line)
    return misfit_error, along + across + 1e-15 * estimate_depth(queue.tables[-1], 0.0)


@register_subroutine
def _bisect_polynomial(queue: CellQueue, index: int, data: KernelData) -> None:
    parent, original, axis = queue.entries[index], queue.tables[-1], queue.entries[index].axis
    is_in_parts = parent.is_polynomial == _IN_PARTS
    if is_in_parts:
        _extract_log_prior(queue, index, data)
        for node in range(queue.flat_tables.shape[1]):
            queue.flat_misfits[-1, node] = queue.flat_misfits[index, node]
    source = queue.flat_tables[-1 if is_in_parts else index]
    for node in range(queue.flat_tables.shape[1]):
        queue.flat_tables[-1, node] = source[node] - np.log(2)
    sibling_index = allocate_entry(queue)
    sibling = queue.entries[sibling_index]
    sibling.cell, sibling.is_polynomial = parent.cell, parent.is_polynomial
    sibling.misfit_error = parent.misfit_error
    for span_axis in range(2):
        sibling.span[span_axis, 0], sibling.span[span_axis, 1] = (
            parent.span[span_axis, 0],
            parent.span[span_axis, 1],
        )
    sibling.span[axis, 0] = parent.span[axis, 1] = (
        sibling.span[axis, 0] + sibling.span[axis, 1]
    ) / 2
    for side in range(2):
        half, bound = sibling_index if side else index, LOG_ZERO
        interpolate_half(original, axis, side, queue.tables[half])
        if is_in_parts:
            interpolate_half(queue.misfits[-1], axis, side, queue.misfits[half])
            bound = find_maximum(queue.flat_tables[half])[0] - _bound_cost(queue, half, data)
            for node in range(queue.flat_tables.shape[1]):
                queue.flat_tables[half, node] -= convert_misfit_to_cost(
                    max(-queue.flat_misfits[half, node], 0.0), data
                )
        queue.entries[half].stage, queue.entries[half].log_sum = TABULATED, LOG_ZERO
        bound = max(
            bound,
            estimate_upper_bound(
                queue.tables[half], queue.scratch_column, queue.scratch_lines[0, 0], True
            ),
        )
        push_entry(queue, half, bound)


@register_inline
def _integrate_row(
    cells: MeshCells,
    root_count: int,
    data: KernelData,
    row: int,
    queue: CellQueue,
    tolerance: float,
    plan: Integers,
    min_factor: float,
) -> tuple[int, float]:
    """Return the status, and the precision factor to restart with.

    A polynomial for the misfit must be accurate at a precision factor of ``min_factor`` or more.
    """
    queue.counts[0] = queue.counts[1] = 0
    for cell in range(root_count):
        _push_cell(cells, cell, data, row, queue, allocate_entry(queue))
    exposure, noise = find_maximum(data.exposures[row])[0], estimate_rounding_error(data, row)
    log_lower_bound, split_count, request_count, log_tolerance = (
        LOG_ZERO,
        0,
        0,
        np.log(tolerance + noise[0]),
    )
    while queue.counts[0]:
        index, key = pop_entry(queue)
        slack = (
            1e-10 * abs(log_lower_bound) + noise[1] * np.sqrt(abs(log_lower_bound))
            if log_lower_bound > LOG_ZERO
            else 0.0
        )
        if key < log_lower_bound + log_tolerance + slack or key <= LOG_ZERO:
            break
        entry, table = queue.entries[index], queue.tables[index]
        cell, entry.bound = entry.cell, key
        if entry.stage == BOXED:
            fill_log_likelihoods(cells, cell, data, row, queue.flat_tables[index])
            precision = exposure * _compute_precision_factor(data, queue.flat_tables[index])
            entry.axis = find_unresolved_axis(cells, cell, precision)
            if entry.axis < 0:
                bound = LOG_ZERO
                if data.df:
                    for node in range(queue.flat_tables.shape[1]):
                        queue.flat_misfits[index, node] = queue.flat_tables[index, node]
                    bound = cells.weight_bounds[cell] - _bound_cost(queue, index, data)
                _convert_to_log_integrand(cells, cell, data, row, queue.flat_tables[index])
                entry.stage = TABULATED
                bound = max(
                    bound,
                    estimate_upper_bound(
                        table, queue.scratch_column, queue.scratch_lines[0, 0], True
                    ),
                )
                push_entry(queue, index, min(key, bound))
                continue
        if entry.stage == TABULATED:
            log_max, node = find_maximum(queue.flat_tables[index])
            misfit, truncation_error = max(-key, 0.0), 0.0
            if entry.is_polynomial != _WHOLE:
                along, across = estimate_truncation_errors(
                    table, queue.scratch_table, queue.scratch_lines[0, 0]
                )
                truncation_error = along + across + 1e-15 * estimate_depth(table, log_max)
                max_error = tolerance / 10 + noise[0] + noise[1] * np.sqrt(misfit) + 1e-11 * misfit
                factor = _compute_precision_factor(data, queue.flat_misfits[index])
                if entry.is_polynomial and entry.misfit_error * factor > max_error:
                    return _RESTART, 16 * max(factor, min_factor)
                if truncation_error < max_error and not len(plan):
                    entry.is_polynomial = _WHOLE
                elif data.df and not entry.is_polynomial and not len(plan):
                    entry.misfit_error, prior_error = _estimate_errors_of_parts(queue, index, data)
                    error = entry.misfit_error * max(4 * factor, min_factor) + prior_error
                    entry.is_polynomial = _IN_PARTS if error < max_error else 0
            entry.axis, sharpness = find_sharpest_axis(table, node)
            entry.stage, log_lower_bound = SUMMED, max(log_lower_bound, log_max - _MAX_PEAK_NATS)
            entry.log_sum = log_max - _MAX_PEAK_NATS
            if sharpness < _MAX_SHARPNESS:
                error = _apply_rule(queue, index, log_max, truncation_error < _SMOOTH_TOLERANCE)
                if error < _MAX_RELIABLE_ERROR:
                    log_lower_bound, key = (
                        max(log_lower_bound, entry.log_sum),
                        entry.log_sum + np.log(error + 1e-300),
                    )
            push_entry(queue, index, key)
            continue
        split_count += 1
        log_tolerance = np.log(tolerance / np.sqrt(split_count) + noise[0])
        if queue.counts[1] + 3 > len(queue.entries):
            push_entry(queue, index, key)
            return FAILED, 0.0
        if entry.is_polynomial:
            _bisect_polynomial(queue, index, data)
            continue
        axis, is_planned = entry.axis, True
        if len(plan):
            plan[cell] = PROPOSED + axis if plan[cell] < 0 else plan[cell]
            axis, is_planned = plan[cell] % PROPOSED, plan[cell] < PROPOSED
        if is_planned and cells.children[cell, axis, 0] >= 0:
            _push_cell(cells, cells.children[cell, axis, 0], data, row, queue, index)
            _push_cell(
                cells, cells.children[cell, axis, 1], data, row, queue, allocate_entry(queue)
            )
        elif cells.children[cell, axis, 0] == TOO_FINE:
            push_entry(queue, index, key)
            return WAITING if request_count else FAILED, 0.0
        else:
            request_children(queue, cell, axis)
            request_count += 1
            if request_count > 8 + split_count // 3 or queue.counts[2] == len(queue.requests):
                break
    return WAITING if request_count else DONE, 0.0


@compile_kernel
def integrate_rows(
    cells: MeshCells,
    root_count: int,
    data: KernelData,
    rows: Integers,
    queue: CellQueue,
    status: Integers,
    tolerance: float,
    plan: Integers,
    logs: Floats,
) -> int:
    """Integrate data sets in turn, until too many are waiting for unbuilt cells.

    Parameters
    ----------
    cells : MeshCells
    root_count : int
        The first so many ``cells`` cover the ranges.
    data : KernelData
    rows : int array
        Indices of the data sets to integrate.
    queue : CellQueue
        Work space, which also receives the requests for cells.
    status : (data sets,) int array
        Output: DONE, WAITING or FAILED.
    tolerance : float
        Relative error of each integral.
    plan : int array
        Empty or, for each cell, the axis along which all rows bisect it; −1 at first. Rows wait
        a round for a new axis even if the children exist, so that the plan does not depend on
        which cells had been built.
    logs : (data sets,) array
        Output: the log integrals, under the unnormalised prior.

    Returns
    -------
    int
        How many of ``rows`` were tried.
    """
    waiting_count = queue.counts[2] = 0
    for position in range(len(rows)):
        row = rows[position]
        status[row], factor = _RESTART, 0.0
        while status[row] == _RESTART:
            status[row], factor = _integrate_row(
                cells, root_count, data, row, queue, tolerance, plan, factor
            )
        log_max, total = LOG_ZERO, 0.0
        for index in range(queue.counts[1]):
            log_max = max(log_max, queue.entries[index].log_sum)
        for index in range(queue.counts[1]):
            total += exp(queue.entries[index].log_sum - log_max)
        logs[row] = log_max + np.log(total)
        waiting_count += status[row] == WAITING
        if should_end_round(status[row], waiting_count, queue):
            return position + 1
    return len(rows)
