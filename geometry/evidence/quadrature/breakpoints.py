"""Breakpoints of a parameter's range, such that no kink, pole or narrow peak lies between nodes.

A formula changes abruptly only near a zero or a stationary point of one of its subexpressions, as
``exp(-((t - 3)/0.001)^2)`` does where t − 3 is zero. So each one in a single parameter is searched.
"""

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.roots import find_increasing_roots
from geometry.evidence.quadrature.parameter_axis import ParameterAxis
from geometry.formulas.algebra import differentiate_node
from geometry.formulas.law import COORDINATE_NAMES, Law
from geometry.formulas.nodes import Node, list_subexpressions, make_call

_GRID_SIZE = 2048
_STEP_EXPONENT = 100
_MAX_BREAKPOINTS = 256  # adaptive bisection of the cells finds any others


def find_breakpoints(law: Law, index: int) -> Floats:
    """Return the cuts of coordinate ``index`` of ``law``, with breakpoints added, in order."""
    parameter, name = law.parameters[index], COORDINATE_NAMES[index]
    axis, nodes = (
        ParameterAxis.from_regular_cuts(parameter.cuts, parameter.scale),
        _list_univariate_nodes(law, name),
    )

    def evaluate_at(nodes: list[Node], points: Floats) -> Floats:
        return law.evaluate_nodes(nodes, [points, points])

    grid = axis.to_coordinates(*axis.build_grid(_GRID_SIZE))
    for low, high in axis.ends:
        if 0 < 1e3 * low < high < np.inf:  # evenly spaced points would skip the first decades
            grid = np.union1d(grid, np.geomspace(low, high, _GRID_SIZE)[1:-1])
    grid = grid[
        np.abs(grid)
        < 1e12 * max(np.abs(grid).min(), parameter.scale, *_get_finite_magnitudes(parameter.cuts))
    ]
    signs = np.nan_to_num(np.sign(evaluate_at(nodes, grid)))
    row, start = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
    is_zero = (signs[:, 1:-1] == 0) & (signs[:, :-2] != 0) & (signs[:, 2:] != 0)
    row, start = row[: 8 * _MAX_BREAKPOINTS], start[: 8 * _MAX_BREAKPOINTS]
    bracketed_rows, node_indices = np.unique(row, return_inverse=True)
    bracketed_nodes = [nodes[node_row] for node_row in bracketed_rows]

    def compute_excess(indices: Integers, trial: Floats) -> tuple[Floats, Floats]:
        results = evaluate_at(
            [*bracketed_nodes, *(differentiate_node(node, name) for node in bracketed_nodes)], trial
        )
        selected = results.reshape(2, len(bracketed_nodes), -1)[
            :, node_indices[indices], np.arange(len(indices))
        ]
        value, slope = selected * signs[row[indices], start[indices] + 1]
        return value, slope

    low, high = grid[start], grid[start + 1]
    roots = find_increasing_roots(compute_excess, low, high, (low + high) / 2)
    roots[np.abs(roots) < 1e-13 * (high - low)] = 0
    return _merge_breakpoints(parameter.cuts, np.append(roots, grid[1:-1][is_zero.any(axis=0)]))


def _get_finite_magnitudes(cuts: Floats) -> Floats:
    return np.abs(cuts[np.isfinite(cuts)])


def _list_univariate_nodes(law: Law, name: str) -> list[Node]:
    """Return the subexpressions in coordinate ``name`` alone, and their derivatives."""
    parts = list_subexpressions(*law.predictions, *filter(None, [law.density]))
    if not law.parameters[0].name:  # a drawn curve is cut at its joints already
        parts = tuple(
            part for part in parts if set(list_subexpressions(part)) & set(law.predictions)
        )
    switches = [
        make_call("-", *part.arguments) for part in parts if part.operation in ("min", "max")
    ]
    powers = [part.arguments for part in parts if part.operation == "^"]
    switches += [make_call("log", base) for base, exponent in powers if _is_steep(law, exponent)]
    univariate = [
        part for part in (*switches, *parts) if part.names & set(COORDINATE_NAMES) == {name}
    ]
    return list(
        dict.fromkeys([*univariate, *(differentiate_node(part, name) for part in univariate)])
    )


def _is_steep(law: Law, exponent: Node) -> bool:
    """Return whether ``exponent`` can be so large that the power is a step at a base of 1."""
    corners = np.ix_(*(parameter.finite_bounds for parameter in law.parameters))
    return bool((np.abs(law.evaluate_nodes([exponent], corners)) > _STEP_EXPONENT).any())


def _merge_breakpoints(cuts: Floats, candidates: Floats) -> Floats:
    """Merge ``candidates`` into ``cuts``, dropping duplicates up to rounding.

    If there are too many, the earliest are kept, because they are the likeliest kinks.
    """
    candidates, first_indices = np.unique(candidates, return_index=True)
    is_new = np.diff(candidates, prepend=-np.inf) > 1e-11 * np.abs(candidates)
    after = np.searchsorted(cuts, candidates).clip(1, len(cuts) - 1)
    gaps = np.minimum(candidates - cuts[after - 1], cuts[after] - candidates)
    is_new &= gaps > 1e-11 * np.abs(candidates) + 1e-90
    return np.union1d(
        cuts, candidates[is_new][np.argsort(first_indices[is_new])[:_MAX_BREAKPOINTS]]
    )
