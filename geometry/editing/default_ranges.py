"""Default ranges of parameters, which apply until the user sets one."""

from collections.abc import Iterable

import numpy as np

from geometry.base.formatting import to_int_or_float
from geometry.editing.rounding import round_significant
from geometry.formulas.nodes import Node, list_subexpressions
from geometry.formulas.source import Conditions

_UNITLESS_RANGES = ((0.0, 2.0), (0.0, 1.0))
_MAX_DECAY = 5  # e-foldings across the levels, at the upper end of a rate's range


def compute_max_rate(levels: tuple[float, ...]) -> float:
    """Return the decay rate that gives `_MAX_DECAY` e-foldings across ``levels``, to one digit."""
    return to_int_or_float(round_significant(_MAX_DECAY / np.ptp(levels), 1))


def list_default_ranges(
    name: str, formulas: Iterable[Node], conditions: Conditions
) -> list[tuple[str, str]]:
    """Return the candidate ranges of parameter ``name``, best first.

    A parameter that multiplies, divides or shifts the condition takes its scale from the levels.
    """
    ranges, levels = [*_UNITLESS_RANGES], conditions.levels
    if len({*levels}) > 1:
        operations = {
            part.operation
            for part in list_subexpressions(*formulas)
            if {*map(_find_operand_name, part.arguments)} == {name, conditions.name}
        }
        if "*" in operations:
            ranges = [(0, compute_max_rate(levels))]
        elif "-" in operations:
            ranges = [(min(levels), max(levels))]
        elif operations & {"/", "+"}:
            ranges = [(0, round_significant(2 * max(map(abs, levels)), 1))]
    return [(f"{low:.12g}", f"{high:.12g}") for low, high in ranges]


def _find_operand_name(node: Node) -> str | None:
    """Return the name that ``node`` is, up to its sign and an added number."""
    if node.operation in ("negative", "+", "-") and len(node.names) == 1:
        return _find_operand_name(next(argument for argument in node.arguments if argument.names))
    return node.leaf if isinstance(node.leaf, str) else None
