"""Narrow ridges and peaks in two parameters, which can lie between all the nodes of a cell.

`find_breakpoints` cuts a range where a subexpression in one parameter is zero or stationary. For
one in both parameters, such as a − b, that set is a curve, which no cut can follow. So each cell is
probed on and near that curve, and the probes are compared with the polynomial through its nodes.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.budget import check_budget
from geometry.base.cache import cached
from geometry.base.roots import find_increasing_roots
from geometry.evidence.quadrature.lobatto_kernel import (
    ORDER,
    TO_LEGENDRE,
    build_interpolation_matrix,
)
from geometry.evidence.quadrature.parameter_axis import ParameterAxis
from geometry.formulas.algebra import differentiate_node
from geometry.formulas.law import COORDINATE_NAMES, Law
from geometry.formulas.nodes import Node, list_subexpressions, make_call, reduce_nodes
from geometry.formulas.rounding import evaluate_with_errors

_ARITHMETIC = {"+", "-", "*", "times", "negative"}
_NOT_MONOTONIC = {"sin", "cos", "tan", "cosh", "abs", "atan2"}
_LINE_INDICES = np.array([0, ORDER // 2, ORDER - 1])  # indices of the grid lines that are searched
_OFFSETS = np.r_[0, 8.0 ** -np.arange(1, 9), -(8.0 ** -np.arange(1, 9))]  # in node spacings
_NEWTON_STEPS = 6
# A deviation over the last coefficients. A kink or a step stays below this.
_MAX_TRUNCATION_RATIO = 30
_MAX_RANGE_RATIO = 0.35  # a deviation over the range of the cell's nodes
_UNEXPLAINED_WEIGHT = 1e4  # no error estimate sees such a feature, so a low one must count too


class Probes(NamedTuple):
    """Points inside cells: each one's cell index, and its coordinates as two rows."""

    cells: Integers
    coordinates: Floats


class HiddenFeatures(NamedTuple):
    """For each cell, the height of a feature that its nodes miss, or 0; and its highest probe."""

    heights: Floats
    maxima: Floats


def _is_monotonic(formula: Node, name: str) -> bool:
    """Return whether ``formula`` is structurally monotonic in ``name`` between cuts and poles."""

    def check_node(node: Node, *are_monotonic: bool) -> bool:
        if name not in node.names or not node.names >= set(COORDINATE_NAMES):
            return True
        varying = [argument for argument in node.arguments if name in argument.names]
        is_mixed = varying[0].names >= set(COORDINATE_NAMES)
        can_turn = node.operation in _NOT_MONOTONIC or (
            node.operation == "^" and varying[0] is node.arguments[0] and is_mixed
        )
        return all(are_monotonic) and len(varying) == 1 and not can_turn

    return reduce_nodes([formula], check_node)[0]


@cached
def find_ridge_sources(formula: Node) -> tuple[Node, ...]:
    """Return the arguments of nonlinear operations that depend on both coordinates.

    There are none if the formula is monotonic in either coordinate, as most laws are: a ridge is
    then parallel to that axis.
    """
    if any(_is_monotonic(formula, name) for name in COORDINATE_NAMES):
        return ()
    sources: list[Node] = []
    for part in list_subexpressions(formula):
        if part.operation in ("min", "max"):
            sources.append(make_call("-", *part.arguments))
        elif part.operation not in _ARITHMETIC:
            sources += part.arguments[part.operation == "/" :]
    return tuple(node for node in dict.fromkeys(sources) if node.names >= set(COORDINATE_NAMES))


def _probe_zeros(law: Law, node: Node, grid: Floats, axis: int) -> Probes:
    """Return points at and near the zeros of ``node`` on some grid lines along ``axis``."""
    lines = np.moveaxis(grid, 2 + axis, -1)[:, :, _LINE_INDICES]
    signs = np.nan_to_num(np.sign(law.evaluate_nodes([node], lines)[0]))
    is_bracket = signs[..., :-1] * signs[..., 1:] < 0
    is_bracket |= (signs[..., :-1] == 0) != (signs[..., 1:] == 0)
    cell, line, index = np.nonzero(is_bracket)
    points, high = lines[:, cell, line, index], lines[axis, cell, line, index + 1]
    low, direction = points[axis].copy(), np.sign(np.diff(signs)[cell, line, index])
    nodes = [node, differentiate_node(node, COORDINATE_NAMES[axis])]

    def compute_excess(indices: Integers, trial: Floats) -> tuple[Floats, Floats]:
        points[axis, indices] = trial
        value, slope = law.evaluate_nodes(nodes, points[:, indices]) * direction[indices]
        return value, slope

    roots = find_increasing_roots(compute_excess, low, high, (low + high) / 2)
    nearby = roots[:, None] + (high - low)[:, None] * _OFFSETS
    coordinates = points.repeat(len(_OFFSETS), axis=1)
    coordinates[axis] = nearby.clip(low[:, None], high[:, None]).ravel()
    return Probes(cell.repeat(len(_OFFSETS)), coordinates)


def _probe_stationary_points(law: Law, node: Node, grid: Floats) -> Probes:
    """Return where Newton's method for a zero gradient of ``node`` ends, within each cell."""
    slopes = [differentiate_node(node, name) for name in COORDINATE_NAMES]
    nodes = [
        *slopes,
        *(differentiate_node(slopes[i], COORDINATE_NAMES[j]) for i, j in ((0, 0), (0, 1), (1, 1))),
    ]
    points = grid[:, :, ORDER // 2, ORDER // 2]
    for _ in range(_NEWTON_STEPS):
        s, t, ss, st, tt = law.evaluate_nodes(nodes, points)
        steps = np.array([tt * s - st * t, ss * t - st * s]) / (ss * tt - st * st)
        points = np.clip(points - np.nan_to_num(steps), grid[:, :, 0, 0], grid[:, :, -1, -1])
    return Probes(np.arange(grid.shape[1]), points)


def _generate_probes(law: Law, formula: Node, grid: Floats) -> Iterator[Probes]:
    for node in find_ridge_sources(formula):
        check_budget()
        yield _probe_stationary_points(law, node, grid)
        for axis, name in enumerate(COORDINATE_NAMES):
            yield _probe_zeros(law, node, grid, axis)
            yield _probe_zeros(law, differentiate_node(node, name), grid, axis)


def find_hidden_features(
    law: Law,
    formula: Node,
    transform: Callable[[Floats], Floats],
    axes: tuple[ParameterAxis, ...],
    pieces: Integers,
    spans: Floats,
    coordinates: list[Floats],
) -> HiddenFeatures:
    """Probe a formula for peaks and ridges that the nodes of mesh cells miss.

    Parameters
    ----------
    law : Law
    formula : Node
        It must have ridge sources; see `find_ridge_sources`.
    transform : callable
        An increasing function, after which heights are measured. Maxima are not transformed.
    axes : tuple of ParameterAxis
    pieces : (cells, 2) int array
    spans : (cells, 2, 2) array
        Each cell's piece on each axis, and its interval of fractions of that piece.
    coordinates : list of two arrays
        The nodes, which broadcast to ``(cells, 16, 16)``.

    Returns
    -------
    HiddenFeatures
    """
    grid, count = np.array(np.broadcast_arrays(*coordinates)), len(pieces)
    result = HiddenFeatures(np.zeros(count), np.full(count, -np.inf))

    def evaluate_transformed(points: Any) -> list[Floats]:
        ((values, errors),) = evaluate_with_errors([formula], law.bind_coordinates(points))
        return [values, transform(values), transform(values + errors) - transform(values - errors)]

    with np.errstate(all="ignore"):
        cell, points = map(np.hstack, zip(*_generate_probes(law, formula, grid), strict=True))
        values, probed, noise = evaluate_transformed(points)
        _, tables, table_noise = evaluate_transformed(coordinates)
        low, high = spans[cell].T
        first, second = (
            build_interpolation_matrix(
                ((axis.to_fractions(piece, coordinate) - start) / (stop - start)).clip(0, 1)
            )
            for axis, piece, coordinate, start, stop in zip(
                axes, pieces[cell].T, points, low, high, strict=True
            )
        )
        interpolated = sum(first[:, i] * (tables[cell, i] * second).sum(1) for i in range(ORDER))
        deviations = np.abs(probed - interpolated) - 10 * (noise + table_noise.max((1, 2))[cell])
        last_coefficients = TO_LEGENDRE[-4:]
        truncation = np.abs(last_coefficients @ tables).max((1, 2)) + np.abs(
            tables @ last_coefficients.T
        ).max((1, 2))
        ranges, sizes = np.ptp(tables, axis=(1, 2)), np.abs(tables).max((1, 2))
        is_unexplained = deviations > (_MAX_TRUNCATION_RATIO * truncation + 1e-9 * sizes)[cell]
        is_hidden = is_unexplained | (deviations > (_MAX_RANGE_RATIO * ranges + 1e-9 * sizes)[cell])
        is_hidden &= np.isfinite(deviations)
        heights = deviations * np.where(is_unexplained, _UNEXPLAINED_WEIGHT, 1)
    np.maximum.at(result.heights, cell[is_hidden], heights[is_hidden])
    np.maximum.at(result.maxima, cell[is_hidden], values[is_hidden])
    return result
