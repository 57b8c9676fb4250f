"""Formulas as expression graphs, evaluated on floating-point arrays.

Nodes are interned, so a common subexpression is computed once. There are no integers,
strings or loops, so evaluation time grows only with the length of the text.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from geometry.base.cache import cached
from geometry.formulas.functions import OPERATIONS

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An expression: a number or name stored in ``leaf``, or an ``operation`` on other nodes."""

    operation: str
    arguments: tuple["Node", ...]
    leaf: float | str | None
    names: frozenset[str]
    serial: int = field(default_factory=count().__next__)  # greater than that of any argument


_INTERNED_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def make_leaf(value: float | str) -> Node:
    """Return the interned node for ``value``, a number or a name."""
    names = frozenset([value] if isinstance(value, str) else ())
    return _INTERNED_NODES.setdefault(
        (value,), Node("", (), value if names else float(value), names)
    )


def make_call(operation: str, *arguments: Node) -> Node:
    """Return the interned node that applies ``operation`` to ``arguments``."""
    if existing := _INTERNED_NODES.get(key := (operation, *arguments)):
        return existing
    names = frozenset().union(*(argument.names for argument in arguments))
    return _INTERNED_NODES.setdefault(key, Node(operation, arguments, None, names))


ZERO, ONE = make_leaf(0), make_leaf(1)


@cached
def list_subexpressions(*nodes: Node) -> tuple[Node, ...]:
    """Return ``nodes`` and all their subexpressions, each after its arguments."""
    visited, stack = set(nodes), list(nodes)
    while stack:
        unvisited = set(stack.pop().arguments) - visited
        visited |= unvisited
        stack += unvisited
    return tuple(sorted(visited, key=lambda node: node.serial))


def reduce_nodes(nodes: Iterable[Node], visit: Callable[..., _T]) -> list[_T]:
    """Reduce expression graphs bottom-up, visiting each subexpression once.

    Parameters
    ----------
    nodes : iterable of Node
    visit : callable
        Called as ``visit(node, *results_of_its_arguments)``.

    Returns
    -------
    list
        The result for each of ``nodes``.
    """
    nodes, results = tuple(nodes), dict[Node, _T]()
    for subexpression in list_subexpressions(*nodes):
        results[subexpression] = visit(
            subexpression, *[results[argument] for argument in subexpression.arguments]
        )
    return [results[node] for node in nodes]


def evaluate_nodes(nodes: Iterable[Node], values: Mapping[str, Any]) -> list[Any]:
    """Return each node's value. ``values`` maps names to scalars or arrays that broadcast."""

    def evaluate_node(node: Node, *arguments: Any) -> Any:
        if arguments:
            return OPERATIONS[node.operation].function(*arguments)
        return values[node.leaf] if isinstance(node.leaf, str) else node.leaf

    with np.errstate(all="ignore"):
        return reduce_nodes(nodes, evaluate_node)


def substitute_names(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Return ``node`` with each name in ``replacements`` replaced by its node."""

    def substitute_node(part: Node, *arguments: Node) -> Node:
        return (
            make_call(part.operation, *arguments)
            if arguments
            else replacements.get(str(part.leaf), part)
        )

    return reduce_nodes([node], substitute_node)[0]
