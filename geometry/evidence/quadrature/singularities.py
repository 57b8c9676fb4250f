"""How near to a removable singularity, such as t = 0 in (cos t − 1)/t², a formula is evaluated."""

from collections.abc import Callable, Sequence

import numpy as np

from geometry.base.arrays import Floats
from geometry.formulas.law import Law
from geometry.formulas.nodes import Node
from geometry.formulas.rounding import evaluate_with_errors

_FRACTIONS = np.ldexp(1.0, -np.arange(4, 100))  # of a piece's width
_MIN_ERROR_GROWTH = 1e3


def find_safe_fractions(
    law: Law, nodes: Sequence[Node], to_coordinates: Callable[[Floats], list[Floats]]
) -> Floats:
    """Find how near to each singular end some expressions are closest to their limits.

    That minimizes the rounding error plus the change that remains.

    Parameters
    ----------
    law : Law
    nodes : sequence of Node
    to_coordinates : callable
        Maps a column of fractions to coordinates that broadcast to
        ``(fractions, ends, samples of the other parameter)``.

    Returns
    -------
    (ends,) array
        Fractions of the pieces' widths; 0 where rounding errors do not grow toward the end, as
        in exp(−0/t).
    """
    coordinates = to_coordinates(_FRACTIONS[:, None])
    results = evaluate_with_errors(nodes, law.bind_coordinates(coordinates))
    values, errors = (
        np.array(np.broadcast_arrays(*column, *coordinates)[: len(nodes)])
        for column in zip(*results, strict=True)
    )
    with np.errstate(all="ignore"):
        changes = np.abs(np.diff(values, axis=1))
        changes = np.where(changes > errors[:, :-1] + errors[:, 1:], changes, 0)
        remaining = changes[:, ::-1].cumsum(axis=1)[:, ::-1]
        totals = np.where(np.isfinite(values[:, :-1]), remaining + errors[:, :-1], np.inf)
        totals = totals.max(axis=(0, -1))
    is_unstable = errors.max(axis=(0, 1, -1)) / _MIN_ERROR_GROWTH > totals.min(axis=0)
    return np.where(is_unstable, _FRACTIONS[totals.argmin(axis=0)], 0)
