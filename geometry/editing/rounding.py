"""Round coordinates when they are drawn, so that links stay short and never need rounding."""

import math

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats


def count_decimals(span: float, steps: float = 400) -> int:
    """Return the fewest decimal places that divide ``span`` into at least ``steps`` steps."""
    return math.ceil(math.log10(steps / span) - 1e-9)


def round_points(points: ArrayLike, size: ArrayLike, steps: float = 400) -> Floats:
    """Round points to about a pixel of a view.

    Parameters
    ----------
    points : (..., 2) array_like
    size : (2,) array_like
        Width and height of the view.
    steps : float
        Minimum number of distinct values across ``size``.
    """
    points = np.asarray(points, float)
    decimal_counts = [count_decimals(span, steps) for span in np.asarray(size)]
    pairs = [
        (round(x, decimal_counts[0]), round(y, decimal_counts[1]))
        for x, y in points.reshape(-1, 2).tolist()
    ]
    return np.reshape(pairs, points.shape)


def round_significant(value: float, digits: int = 15) -> float:
    """Round ``value`` to significant ``digits``. The default only removes floating-point noise."""
    return float(f"{value:.{digits}g}")
