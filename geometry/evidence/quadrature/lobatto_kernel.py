"""A function's values on a cell, at Gauss–Lobatto nodes, and the polynomial through them.

A table has 16 rows along the first coordinate. It has one column for one parameter, and 16 for two.
"""

import numpy as np
from numpy.polynomial import legendre

from geometry.base.arrays import Floats
from geometry.base.compiled import register_inline

ORDER = 16
_LAST_LEGENDRE = legendre.Legendre.basis(ORDER - 1)
_X = np.array([-1, *_LAST_LEGENDRE.deriv().roots(), 1])
_X = (_X - _X[::-1]) / 2
NODES = (1 + _X) / 2
WEIGHTS = 1 / (ORDER * (ORDER - 1) * _LAST_LEGENDRE(_X) ** 2)
TO_LEGENDRE = np.linalg.inv(legendre.legvander(_X, ORDER - 1))
_BARYCENTRIC = 1 / _LAST_LEGENDRE(_X)
DIFFERENTIATION_MATRIX = 2 * legendre.legval(_X, legendre.legder(TO_LEGENDRE)).T.copy()


def build_interpolation_matrix(fractions: Floats) -> Floats:
    """Return the ``(..., 16)`` matrix from values at the nodes to values at ``fractions``."""
    return legendre.legvander(2 * fractions - 1, ORDER - 1) @ TO_LEGENDRE


def build_integration_matrix(fractions: Floats) -> Floats:
    """Return the ``(..., 16)`` matrix from values at the nodes to integrals up to ``fractions``."""
    return legendre.legvander(2 * fractions - 1, ORDER) @ _TO_ANTIDERIVATIVE


_TO_ANTIDERIVATIVE = legendre.legint(TO_LEGENDRE, lbnd=-1) / 2
_TO_HALVES = np.array(
    [build_interpolation_matrix(NODES / 2), build_interpolation_matrix((1 + NODES) / 2)]
)
_TO_HALVES_TRANSPOSED = _TO_HALVES.transpose(0, 2, 1).copy()

# The concavity of a parabola through three adjacent nodes is
# _LEFT·(drop to the left) + _RIGHT·(drop to the right).
_GAPS = np.diff(NODES)
_SPANS = np.pad(_GAPS[:-1] + _GAPS[1:], 1, constant_values=1)
_LEFT, _RIGHT = 1 / (np.append(1, _GAPS) * _SPANS), 1 / (np.append(_GAPS, 1) * _SPANS)
# Times the concavity, twice a parabola's rise between nodes.
_RISE_FACTORS = np.maximum(np.append(0, _GAPS), np.append(_GAPS, 0)) ** 2 / 2


@register_inline
def combine_rows(weights: Floats, table: Floats, out: Floats) -> None:
    """Write ``weights @ table`` to ``out``."""
    for j in range(len(out)):
        total = 0.0
        for i in range(ORDER):
            total += weights[i] * table[i, j]
        out[j] = total


@register_inline
def sum_products(first: Floats, second: Floats) -> float:
    """Return the dot product, over the length of ``second``."""
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total


@register_inline
def transpose_table(table: Floats, out: Floats) -> None:
    """Write the transpose of a 16 × 16 ``table`` to ``out``."""
    for i in range(ORDER):
        for j in range(ORDER):
            out[j, i] = table[i, j]


@register_inline
def interpolate_half(table: Floats, axis: int, side: int, out: Floats) -> None:
    """Write to ``out`` the table of the lower (``side`` 0) or upper half along ``axis``."""
    for i in range(ORDER):
        if axis:
            combine_rows(table[i], _TO_HALVES_TRANSPOSED[side], out[i])
        else:
            combine_rows(_TO_HALVES[side, i], table, out[i])


@register_inline
def measure_coefficients(table: Floats, degree: int, out: Floats) -> None:
    """Write each column's summed absolute Legendre coefficients of ``degree`` and the next."""
    for j in range(len(out)):
        one, other = 0.0, 0.0
        for i in range(ORDER):
            one += TO_LEGENDRE[degree, i] * table[i, j]
            other += TO_LEGENDRE[degree + 1, i] * table[i, j]
        out[j] = abs(one) + abs(other)


@register_inline
def find_maximum(values: Floats) -> tuple[float, int]:
    """Return the maximum of ``values``, and its first index."""
    maximum, index = values[0], 0
    for i in range(1, len(values)):
        if values[i] > maximum:
            maximum, index = values[i], i
    return maximum, index


@register_inline
def estimate_depth(table: Floats, maximum: float) -> float:
    """Estimate how far ``table`` falls below ``maximum``, from its corners and its centre."""
    corners = min(table[0, 0], table[0, -1], table[-1, 0], table[-1, -1])
    return maximum - min(corners, table[ORDER // 2, table.shape[1] // 2])


@register_inline
def _measure_sharpness(line: Floats, node: int) -> float:
    """Return the largest second difference at or next to ``node``, reflecting at the ends."""
    sharpness = 0.0
    for i in range(max(node - 1, 0), min(node + 2, ORDER)):
        before, after = abs(i - 1), min(i + 1, 2 * ORDER - 3 - i)
        sharpness = max(sharpness, 2 * line[i] - line[before] - line[after])
    return sharpness


@register_inline
def find_sharpest_axis(table: Floats, node: int) -> tuple[int, float]:
    """Return the axis along which the peak at flat index ``node`` is sharper, and its sharpness."""
    columns = table.shape[1]
    i, j = node // columns, node % columns
    along, across = (
        _measure_sharpness(table[:, j], i),
        _measure_sharpness(table[i], j) if columns > 1 else 0.0,
    )
    return 1 * (across > along), max(along, across)


@register_inline
def estimate_line_error(line: Floats) -> float:
    """Return the size of the last two Legendre coefficients of ``line``, plus a rounding term."""
    last = abs(sum_products(TO_LEGENDRE[ORDER - 2], line)) + abs(
        sum_products(TO_LEGENDRE[ORDER - 1], line)
    )
    return last + 1e-13 * (find_maximum(line)[0] - min(line[0], line[-1]))


@register_inline
def estimate_truncation_errors(table: Floats, scratch: Floats, line: Floats) -> tuple[float, float]:
    """Estimate the polynomial's error along each axis, from its last coefficients.

    ``scratch`` and ``line`` are work arrays, of the shapes (16, 16) and (16,).
    """
    columns = table.shape[1]
    measure_coefficients(table, ORDER - 2, line[:columns])
    along = find_maximum(line[:columns])[0]
    if columns == 1:
        return along, 0.0
    transpose_table(table, scratch)
    measure_coefficients(scratch, ORDER - 2, line)
    return along, find_maximum(line)[0]


@register_inline
def _compute_concavity(table: Floats, i: int, j: int) -> float:
    return _LEFT[i] * (table[i, j] - table[i - 1, j]) + _RIGHT[i] * (table[i, j] - table[i + 1, j])


@register_inline
def _bound_end_interval(table: Floats, end: int, step: int, j: int, is_conservative: bool) -> float:
    """Return an upper bound on column ``j`` between node ``end`` and its neighbour.

    If ``is_conservative``, it holds for any concave function. Otherwise it is about a parabola's
    peak, and a concavity that grows inward, as in a prior's tail, is extrapolated to the end.
    """
    value, second, third = table[end, j], table[end + step, j], table[end + 2 * step, j]
    if is_conservative:
        return max(
            value, second + (second - third) * (_GAPS[0] / _GAPS[1]) if value >= second else value
        )
    near, far = (
        max(_compute_concavity(table, end + step, j), 1e-200),
        _compute_concavity(table, end + 2 * step, j),
    )
    concavity = 2 * _GAPS[0] ** 2 * near * (near / max(near, far)) + 1e-200
    rise = max(concavity - abs(value - second), 0.0)
    return value + rise * (rise / (4 * concavity))


@register_inline
def _bound_columns(table: Floats, is_conservative: bool, out: Floats) -> None:
    for j in range(len(out)):
        bound = max(
            _bound_end_interval(table, 0, 1, j, is_conservative),
            _bound_end_interval(table, ORDER - 1, -1, j, is_conservative),
        )
        for i in range(1, ORDER - 1):
            value = table[i, j]
            is_peak = (value >= table[i - 1, j]) & (value >= table[i + 1, j])
            concavity = _compute_concavity(table, i, j)
            if is_conservative:  # where the predictions speed up, only the next node shows how much
                adjacent = (
                    _compute_concavity(table, max(i - 1, 1), j),
                    _compute_concavity(table, min(i + 1, ORDER - 2), j),
                )
                concavity = 2 * max(concavity, adjacent[0], adjacent[1])
            bound = max(bound, value + (_RISE_FACTORS[i] * concavity if is_peak else 0.0))
        out[j] = bound


@register_inline
def estimate_upper_bound(
    table: Floats, column: Floats, line: Floats, is_conservative: bool
) -> float:
    """Estimate an upper bound on a smooth function, including between the nodes.

    Parameters
    ----------
    table : (16, columns) array
        The function's values at the nodes.
    column : (16, 1) array
    line : (16,) array
        Work arrays.
    is_conservative : bool
        Whether to allow for sharper peaks than a parabola through adjacent nodes.
    """
    _bound_columns(table, is_conservative, line[: table.shape[1]])
    if table.shape[1] > 1:
        for j in range(ORDER):
            column[j, 0] = line[j]
        _bound_columns(column, is_conservative, line[:1])
    return line[0]


@register_inline
def evaluate_lagrange_basis(fraction: float, out: Floats) -> None:
    """Write the Lagrange basis at ``fraction``, and two derivatives, to the rows of ``out``."""
    values, total = out[0], 0.0
    for i in range(len(values)):
        gap = fraction - NODES[i]
        values[i] = _BARYCENTRIC[i] / (gap if gap else 1e-100)
    for i in range(ORDER):
        total += values[i]
    for i in range(len(values)):
        values[i] *= 1 / total
    combine_rows(values, DIFFERENTIATION_MATRIX, out[1])
    combine_rows(out[1], DIFFERENTIATION_MATRIX, out[2])
