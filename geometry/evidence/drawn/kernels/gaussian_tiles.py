"""The two tables of a tile under Gaussian noise, and the costs that their product gives.

Measured from the tile's centre, −|u + v − μ|²/2 = (u·μ − μ²/4) + (v·μ − μ²/4) − |u + v|²/2, where u
belongs to the column and v to the row. So the sum over the nodes μ is a product of two tables.
"""

import numpy as np

from geometry.base.arrays import Complexes, Floats
from geometry.base.compiled import compile_kernel
from geometry.evidence.drawn.kernels.curve_search import CurveSearch
from geometry.evidence.drawn.kernels.gaussian_formulas import dot
from geometry.evidence.drawn.kernels.gaussian_quadrature import build_shared_rule

# The tables of exponentials span e^±345, so their products neither overflow nor turn denormal.
# Smaller entries are clamped, which affects only log sums below MIN_RELIABLE_LOG_SUM.
LOG_RANGE = 345.0
MIN_RELIABLE_LOG_SUM = 45.0


@compile_kernel
def build_tile_nodes(
    search: CurveSearch,
    offsets: Complexes,
    column_count: int,
    n: float,
    nodes: Complexes,
    node_terms: Floats,
) -> int:
    """Write a tile's shared nodes, and return their count, or 0 on failure.

    Parameters
    ----------
    search : CurveSearch
        The whitened curve.
    offsets : (columns + rows,) complex array
        Each column's u, then each row's v. Converted in place to standard errors from the
        centre.
    column_count : int
        The number of columns.
    n : float
        The sample size N.
    nodes : 1-D complex array
        Receives the nodes μ, in standard errors from the centre. Needs four spare entries.
    node_terms : 1-D float array
        Receives each node's term in either table's exponent, ln(weight)/2 − |μ|²/4.
    """
    corners, column_offsets, row_offsets = nodes[:4], offsets[:column_count], offsets[column_count:]
    for c in range(4):
        corners[c] = column_offsets[-(c % 2)] + row_offsets[-(c // 2)]
    middle_u, middle_v = (
        (column_offsets[0] + column_offsets[-1]) * 0.5,
        (row_offsets[0] + row_offsets[-1]) * 0.5,
    )
    node_count = build_shared_rule(search, corners, n, nodes[4:], node_terms)
    for i in range(len(offsets)):
        offsets[i] = (offsets[i] - (middle_u if i < column_count else middle_v)) * np.sqrt(n)
    for j in range(node_count):
        nodes[j] = (nodes[4 + j] - (middle_u + middle_v)) * np.sqrt(n)
        node_terms[j] = np.log(max(node_terms[j], 1e-300)) / 2 - dot(nodes[j], nodes[j]) / 4
    return node_count


@compile_kernel
def fill_tile_exponents(
    offsets: Complexes, nodes: Complexes, node_terms: Floats, table: Floats, shifts: Floats
) -> None:
    """Write the exponents of both tables, with one row per node so that the maxima vectorise.

    Parameters
    ----------
    offsets, nodes, node_terms : 1-D arrays
        From `build_tile_nodes`.
    table : (nodes, columns + rows) float array
        Receives the exponents less ``shifts``, clamped to ±LOG_RANGE.
    shifts : (columns + rows,) float array
        Receives each offset's maximum exponent less LOG_RANGE.
    """
    for i in range(len(offsets)):
        shifts[i] = -1e300
    for j in range(len(table)):
        row, node, node_term = table[j], nodes[j], node_terms[j]
        for i in range(len(row)):
            row[i] = dot(offsets[i], node) + node_term
            shifts[i] = max(shifts[i], row[i] - LOG_RANGE)
    for j in range(len(table)):
        row = table[j]
        for i in range(len(row)):
            row[i] = max(row[i] - shifts[i], -LOG_RANGE)


@compile_kernel
def convert_logs_to_costs(
    offsets: Complexes, shifts: Floats, log_length: float, logs: Floats
) -> None:
    """Convert the logs of the matrix product to costs in place, with inf where it underflowed.

    Parameters
    ----------
    offsets, shifts : (columns + rows,) arrays
        As `fill_tile_exponents` left them.
    log_length : float
        ln L, for the curve's length L.
    logs : (rows, columns) float array
        The log sums.
    """
    column_count = logs.shape[1]
    for j in range(len(logs)):
        row, v, row_term = logs[j], offsets[column_count + j], log_length - shifts[column_count + j]
        for i in range(column_count):
            cost = row_term - shifts[i] - row[i] + dot(offsets[i] + v, offsets[i] + v) / 2
            row[i] = cost if row[i] > MIN_RELIABLE_LOG_SUM else np.inf
