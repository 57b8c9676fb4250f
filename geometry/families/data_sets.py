"""`DataSets`, a batch of means with their sample sizes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats, is_broadcast_row, select_rows
from geometry.families.unknown_noise import UnknownNoise

SampleSize = float | tuple[float, ...]  # one n for all conditions, or one per condition


@dataclass(frozen=True, eq=False)
class DataSets:
    """``(count, k)`` means and their sample sizes ``n``. An n of 0 marks a missing mean."""

    means: Floats
    n: Floats
    width: int = 0  # row length, if the means are a row-major grid with sorted x and y
    planned_n: Floats | None = None  # per condition in the whole study, if any mean is missing
    unknown_noise: UnknownNoise | None = None  # if σ is integrated out; `BayesModel` ignores it

    @classmethod
    def from_means(
        cls,
        means: ArrayLike,
        n: ArrayLike,
        width: int = 0,
        unknown_noise: UnknownNoise | None = None,
    ) -> "DataSets":
        """Build data sets from means of any leading shape.

        Parameters
        ----------
        means : (..., k) array
        n : float, (k,) array or (count, k) array
            Sample sizes, broadcast to the flattened means.
        width : int
            The row length if the means are a row-major grid with sorted x and y; else 0.
        unknown_noise : UnknownNoise, optional
            Given if σ is integrated out.
        """
        means = np.asarray(means, float).reshape(-1, np.shape(means)[-1])
        return cls(
            means, np.broadcast_to(np.asarray(n, float), means.shape), width, None, unknown_noise
        )

    def __len__(self) -> int:
        return len(self.means)

    @property
    def grid_key(self) -> tuple[bytes, ...]:
        """A cache key for a grid: the bytes of its first row, first column and n."""
        parts = self.means[: self.width], self.means[:: self.width], self.n[0]
        return tuple(part.tobytes() for part in parts)

    def select_rows(self, selector: Any) -> "DataSets":
        """Return the data sets at a slice, index array or mask. A broadcast n stays broadcast."""
        means = select_rows(self.means, selector)
        n = (
            np.broadcast_to(self.n[0], means.shape)
            if is_broadcast_row(self.n)
            else select_rows(self.n, selector)
        )
        return DataSets(
            means,
            n,
            0,
            self.planned_n,
            self.unknown_noise and self.unknown_noise.select_rows(selector),
        )

    def scale_n(self, factors: Floats | float) -> "DataSets":
        """Return a copy with n multiplied by ``factors``, a scalar or one per data set.

        This is equivalent to dividing σ² by ``factors``.
        """
        if np.ndim(factors):
            return replace(self, n=self.n * np.reshape(factors, (-1, 1)), width=0)
        n = self.n[0] if is_broadcast_row(self.n) else self.n
        return replace(self, n=np.broadcast_to(n * factors, self.n.shape))

    @property
    def design_n(self) -> Floats:
        """The n that defines Jeffreys' prior: a missing condition has its planned fraction."""
        if self.planned_n is None:
            return self.n
        scale = self.n.sum(axis=1) / ((self.n > 0) @ self.planned_n)
        return np.where(self.n > 0, self.n, np.outer(scale, self.planned_n))
