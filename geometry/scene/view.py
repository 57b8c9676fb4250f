"""A rectangle of the data plane."""

from typing import Self

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.record import Range, Record


class View(Record):
    """The part of the data plane that the maps cover."""

    x: Range
    y: Range

    @classmethod
    def from_points(
        cls, points: Floats, margin: Floats, square: bool = False, relative_margin: float = 0.1
    ) -> Self:
        """Return a view that contains ``points``, with a margin.

        Parameters
        ----------
        points : (points, 2) array
        margin : (2,) array
            The minimum margin on each axis, in data units.
        square : bool
            Extend the shorter axis to the length of the longer.
        relative_margin : float
            The minimum margin, as a fraction of the points' extent.
        """
        low, high = points.min(axis=0), points.max(axis=0)
        margin = np.maximum(np.maximum(margin, (high - low) * relative_margin), 1e-12 * np.abs(low))
        if square:
            margin = ((high - low + 2 * margin).max() - (high - low)) / 2
        x, y = np.transpose([low - margin, high + margin]).tolist()
        return cls.parse({"x": x, "y": y})

    def round_outward(self) -> Self:
        """Return a view whose ends are multiples of a round step, of 5% to 12% of its size."""
        sizes = np.array(self.size) / 8
        powers = 10 ** np.floor(np.log10(sizes))
        steps = powers * np.select([sizes >= 5 * powers, sizes >= 2 * powers], [5, 2], 1)
        low, high = self.corners / steps
        x, y = (np.transpose([np.floor(low), np.ceil(high)]) * steps[:, None]).tolist()
        return self.parse({"x": x, "y": y})

    @property
    def corners(self) -> Floats:
        """The lower left and upper right corners, as the rows of a (2, 2) array."""
        return np.transpose([self.x, self.y])

    @property
    def size(self) -> tuple[float, float]:
        return self.x[1] - self.x[0], self.y[1] - self.y[0]
