"""The Gaussian likelihood with its variance integrated out."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from geometry.base.arrays import Floats


class UnknownNoise(NamedTuple):
    """Sufficient statistics for an unknown σ, relative to the family's reference σ.

    With S the sum of squares within conditions and Q that of the residuals, the likelihood
    is (S + Q)^(−power). Independent conditions, under the prior 1/σ, have power = (f + k)/2.
    Paired ones, under |Σ|^(−(k + 1)/2), have power = (f + 1)/2, with Q measured against S/f.

    Each field is a scalar, or an array with one entry per data set.
    """

    df: Any  # f, the degrees of freedom of S
    variances: Any  # k, the number of means that share σ; 1 for a covariance of pairs
    variance_ratio: Any = 1.0  # S/f over the reference σ²

    @property
    def power(self) -> Any:
        return (self.df + self.variances) / 2

    @property
    def squares(self) -> Any:
        """S, in units of the reference σ²."""
        return self.df * self.variance_ratio

    @property
    def reference_squares(self) -> Any:
        """The value of S + Q that has zero cost: S or, where S = 0, the reference σ²."""
        return np.where(self.squares > 0, self.squares, 1.0)

    def select_rows(self, rows: Any) -> Self:
        """Return the statistics of the data sets ``rows``."""
        return type(self)(*(field[rows] if np.ndim(field) else field for field in self))

    def compute_costs(self, misfits: Floats) -> Floats:
        """Return the negative log likelihood, given the ``misfits`` at the reference σ."""
        ratios = 2 * misfits / self.reference_squares
        with np.errstate(divide="ignore"):
            return self.power * np.where(self.squares > 0, np.log1p(ratios), np.log(ratios))

    def estimate_precision(self, misfits: Floats) -> Floats:
        """Return the reference σ² over the maximum-likelihood σ² = (S + Q)/M."""
        return 2 * self.power / (self.squares + 2 * misfits)

    def add_observations(self, count: Any) -> Self:
        """Return a copy with ``count`` more observations per condition, and the same S/f.

        Entries with no degrees of freedom are unchanged.
        """
        return self._replace(df=self.df + np.round(count * self.variances) * (self.df > 0))

    def compute_log_height_ratio(self, condition_count: int) -> float:
        """Return ln of the peak of the means' Student density over that of the reference normal.

        It is 0 where S = 0, as the density then has no normaliser.
        """
        half = condition_count / 2
        if not self.squares:
            return 0.0
        return float(
            gammaln(self.power) - gammaln(self.power - half) + half * np.log(2 / self.squares)
        )
