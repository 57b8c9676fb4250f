"""A two-dimensional slice of data space, and a grid of data sets in it."""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats


class DataSlice(NamedTuple):
    """A plane in data space: the conditions ``axes`` vary, and the others equal ``base``.

    With one condition the two axes are the same, and y has no effect.
    """

    axes: tuple[int, int] = (0, 1)
    base: tuple[float, ...] = (0.0, 0.0)

    def expand_coordinates(self, x: Any, y: Any) -> list[Any]:
        """Return each condition's mean at (``x``, ``y``), as a list of values that broadcast."""
        varied = {self.axes[1]: y, self.axes[0]: x}
        return [varied.get(index, fixed) for index, fixed in enumerate(self.base)]

    def build_points(self, x: Any, y: Any) -> Floats:
        """Return the ``(..., conditions)`` means at ``x`` and ``y``, which broadcast."""
        points = np.empty((*np.broadcast_shapes(np.shape(x), np.shape(y)), len(self.base)))
        for index, values in enumerate(self.expand_coordinates(x, y)):
            points[..., index] = values
        return points


class GridPatch(NamedTuple):
    """A grid of data sets in a slice, at increasing ``xs`` and ``ys``, with a common ``n``."""

    plane: DataSlice
    xs: Floats
    ys: Floats
    n: Floats

    @property
    def means(self) -> Floats:
        return self.plane.build_points(self.xs, self.ys[:, None])

    def select_subgrid(self, rows: Any, columns: Any) -> "GridPatch":
        """Return the patch restricted to ``rows`` of ``ys`` and ``columns`` of ``xs``."""
        return self._replace(xs=self.xs[columns], ys=self.ys[rows])
