"""Vectorised root finding for many equations in one unknown each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geometry.base.arrays import Floats, Integers


def find_increasing_roots(
    residual: Callable[[Integers, Floats], tuple[Floats, Floats]],
    low: Floats,
    high: Floats,
    guess: Floats,
) -> Floats:
    """Find the roots of increasing functions, by Newton's method safeguarded with bisection.

    SciPy's `find_root` has a millisecond of overhead, which every frame of a drag would incur.

    Parameters
    ----------
    residual : callable
        Takes equation indices and a trial value for each, and returns values and slopes.
    low, high : (count,) arrays
        Bracket of each root.
    guess : (count,) array
        Initial values.

    Returns
    -------
    (count,) array
    """
    roots, active = guess.copy(), np.arange(len(guess))
    tolerance = 1e-9 * (high - low)  # the next step would be about the square of this
    for _ in range(80):
        if not len(active):
            break
        trial = roots[active]
        value, slope = residual(active, trial)
        low, high = np.where(value > 0, low, trial), np.where(value > 0, trial, high)
        with np.errstate(all="ignore"):
            step = np.where(value == 0, 0, -value / slope)
        is_inside = (low <= trial + step) & (trial + step <= high) & np.isfinite(slope)
        roots[active] = np.where(is_inside, trial + step, (low + high) / 2)
        is_active = ~(is_inside & (np.abs(step) <= tolerance[active])) & (
            high - low > 1e-7 * tolerance[active]
        )
        active, low, high = active[is_active], low[is_active], high[is_active]
    return roots


def bisect_boundary(
    predicate: Callable[[Any], Any], inside: Any, outside: Any, iterations: int
) -> Any:
    """Find by bisection the last points at which ``predicate`` is true.

    Parameters
    ----------
    predicate : callable
        Maps an array of points to booleans.
    inside, outside : float or array
        Points at which ``predicate`` is true and false, respectively.
    iterations : int
        Number of halvings.

    Returns
    -------
    array
        The end of each final bracket at which ``predicate`` is true.
    """
    for _ in range(iterations):
        middle = (inside + outside) / 2
        is_inside = predicate(middle)
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return inside
