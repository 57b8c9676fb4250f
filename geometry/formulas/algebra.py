"""Symbolic transformations of formulas: derivatives, and 1 − μ without cancellation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from geometry.base.cache import cached
from geometry.formulas.functions import OPERATIONS
from geometry.formulas.grammar import parse_formula
from geometry.formulas.nodes import (
    ONE,
    ZERO,
    Node,
    evaluate_nodes,
    make_call,
    make_leaf,
    reduce_nodes,
    substitute_names,
)

# 1 − f(a, b) for the functions that saturate at 1. In these, c and d are 1 − a and 1 − b.
_COMPLEMENTS = {
    "Phi": "Phi(-a)",
    "logistic": "logistic(-a)",
    "tanh": "2*logistic(-2*a)",
    "erf": "2*Phi(-sqrt(2)*a)",
    "exp": "-expm1(a)",
    "cos": "2*sin(a/2)^2",
    "sqrt": "c/(1 + sqrt(a))",
    "min": "max(c, d)",
    "max": "min(c, d)",
}


def parse_and_substitute(text: str, **replacements: Node) -> Node:
    """Parse ``text``, and replace each name in ``replacements`` with its node."""
    return substitute_names(parse_formula(text).node, replacements)


@cached
def differentiate_node(node: Node, name: str) -> Node:
    """Return the symbolic derivative of ``node`` with respect to ``name``."""

    def apply_chain_rule(part: Node, *derivatives: Node) -> Node:
        if name not in part.names:
            return ZERO
        total = ZERO if derivatives else ONE
        for index, inner in enumerate(derivatives):
            if inner is not ZERO:
                total = _add_nodes(
                    total, _multiply_nodes(_build_partial_derivative(part, index), inner)
                )
        return total

    return reduce_nodes([node], apply_chain_rule)[0]


def _build_partial_derivative(node: Node, index: int) -> Node:
    """Return the partial derivative of ``node``'s operation in its argument ``index``."""
    names = dict(zip("ab", node.arguments, strict=False)) | {"y": node}

    def substitute_node(part: Node, *arguments: Node) -> Node:
        if part.operation == "*":
            return _multiply_nodes(*arguments)
        return (
            make_call(part.operation, *arguments) if arguments else names.get(str(part.leaf), part)
        )

    return reduce_nodes(
        [parse_formula(OPERATIONS[node.operation].derivatives[index]).node], substitute_node
    )[0]


def _add_nodes(a: Node, b: Node) -> Node:
    return b if a is ZERO else a if b is ZERO else make_call("+", a, b)


def _multiply_nodes(a: Node, b: Node) -> Node:
    if ZERO in (a, b):
        return ZERO
    return b if a is ONE else a if b is ONE else make_call("times", a, b)


@cached
def build_complement(node: Node) -> Node:
    """Return 1 − ``node``, rewritten to avoid cancellation.

    A probability of 1 − 10⁻²⁰ rounds to 1, but one failure must cost 46 nats.
    """
    return _subtract_from(1.0, node)


def substitute_constants(node: Node, constants: Mapping[str, Any]) -> Node:
    """Fold each scalar subexpression of ``node`` that depends only on ``constants``."""

    def simplify_node(part: Node, *arguments: Node) -> Node:
        if (
            part.names <= constants.keys()
            and np.ndim(value := evaluate_nodes([part], constants)[0]) == 0
        ):
            return make_leaf(float(value))
        return make_call(part.operation, *arguments) if arguments else part

    return reduce_nodes([node], simplify_node)[0]


def _subtract_from(minuend: float, node: Node) -> Node:
    """Return ``minuend`` − ``node``, cancelling constants symbolically before any rounding."""
    operation, (a, b) = node.operation, (*node.arguments, ZERO, ZERO)[:2]
    if isinstance(node.leaf, float):
        return make_leaf(_round_decimal(minuend - node.leaf))
    if operation in ("+", "*") and isinstance(b.leaf, float):
        a, b = b, a
    if isinstance(a.leaf, float) and operation == "+":
        return _subtract_from(_round_decimal(minuend - a.leaf), b)
    if isinstance(a.leaf, float) and operation == "*" and a.leaf:
        return make_call("*", a, _subtract_from(_round_decimal(minuend / a.leaf), b))
    if isinstance(b.leaf, float) and operation == "/" and b.leaf:
        return make_call("/", _subtract_from(_round_decimal(minuend * b.leaf), a), b)
    if operation == "-":
        return _add_nodes(_subtract_from(minuend, a), b)
    if (
        operation == "+"
        and b.operation == "*"
        and (remainder := _subtract_from(minuend, a)) in b.arguments
    ):
        return make_call(
            "*", remainder, build_complement(b.arguments[b.arguments[0] is remainder])
        )  # g + (1 − g)·p
    if operation == "+" and a.operation == b.operation == "*":
        (low, remainder), (high, weight) = a.arguments, b.arguments
        if remainder is make_call("-", ONE, weight):  # a mixture
            return make_call(
                "+",
                make_call("*", _subtract_from(minuend, low), remainder),
                make_call("*", _subtract_from(minuend, high), weight),
            )
    if minuend == 1 and operation == "/" and b.operation == "+" and a in b.arguments:
        # 1 − a/(a + c). Unlike c/(a + c), this is defined where c is infinite.
        return parse_and_substitute("1/(1 + a/c)", a=a, c=b.arguments[b.arguments[0] is a])
    if minuend == 1 and operation in _COMPLEMENTS:
        return parse_and_substitute(
            _COMPLEMENTS[operation], a=a, b=b, c=build_complement(a), d=build_complement(b)
        )
    if minuend == 1 and operation == "^" and b.leaf == 2:
        return parse_and_substitute("c*(1 + a)", a=a, c=build_complement(a))
    if minuend == 1 and operation == "*":
        return parse_and_substitute("c + a*d", a=a, c=build_complement(a), d=build_complement(b))
    return make_call("-", make_leaf(minuend), node)


def _round_decimal(value: float) -> float:
    """Round ``value`` to 15 significant digits, so that 1 − 0.7 equals 0.3."""
    return float(f"{value:.15g}")
