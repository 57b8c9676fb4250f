"""Rounding errors in formulas: a running estimate of them, and rewrites that avoid cancellation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from geometry.base.cache import cached
from geometry.formulas.functions import OPERATIONS
from geometry.formulas.nodes import ONE, Node, make_call, reduce_nodes

_EPSILON = float(np.finfo(float).eps)


def evaluate_with_errors(nodes: Iterable[Node], values: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """Return each node's value and a first-order bound on its absolute rounding error.

    Numbers and ``values`` count as exact. The error of an infinite or NaN value is 0.
    """

    def evaluate_node(node: Node, *arguments: tuple[Any, Any]) -> tuple[Any, Any]:
        if not arguments:
            return (values[node.leaf] if isinstance(node.leaf, str) else node.leaf), 0.0
        function, inputs = OPERATIONS[node.operation].function, [value for value, _ in arguments]
        result = function(*inputs)
        total = _EPSILON * np.abs(result)
        for index, (value, error) in enumerate(arguments):
            if np.any(error):
                below, above = (
                    np.abs(function(*inputs[:index], shifted, *inputs[index + 1 :]) - result)
                    for shifted in (value - error, value + error)
                )
                total = total + np.fmax(np.fmax(below, above), 0)
        return result, np.where(np.isfinite(result), total, 0)

    with np.errstate(all="ignore"):
        return reduce_nodes(nodes, evaluate_node)


@cached
def remove_cancellation(node: Node) -> Node:
    """Return an equal formula that uses `expm1` and `log1p`.

    Without them, ``a*(1 - exp(-k*t))`` has no correct digit at k = 1e-17, where a vague prior on a
    can still make it fit the data.
    """

    def rewrite_node(part: Node, *arguments: Node) -> Node:
        if not arguments:
            return part
        first, last = arguments[0], arguments[-1]
        if part.operation == "-" and first is ONE and last.operation == "exp":
            return make_call("negative", make_call("expm1", *last.arguments))
        if part.operation == "-" and last is ONE and first.operation == "exp":
            return make_call("expm1", *first.arguments)
        if first.operation == "+" and ONE in first.arguments:
            logarithm = make_call("log1p", first.arguments[first.arguments[0] is ONE])
            if part.operation == "log":
                return logarithm
            # A constant exponent may be an integer, which allows a negative base.
            if part.operation == "^" and any(name.startswith("#") for name in last.names):
                return make_call("exp", make_call("times", last, logarithm))
        return make_call(part.operation, *arguments)

    return reduce_nodes([node], rewrite_node)[0]
