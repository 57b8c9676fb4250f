"""The `Family` interface: the likelihood, its Fisher metric and sampling.

A family has cells q, each affine in the prediction, and each with a fraction w of the N
observations. With d the cells of the data's mean, one observation has the divergence and
the Fisher metric

    D = Σ w·deviance(d, q)          g = Σ w·∇q ∇qᵀ / variance(q)
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from geometry.base.arrays import Bools, Floats, sum_weighted
from geometry.base.limits import MIN_EXPOSURE
from geometry.base.record import Record
from geometry.families.data_sets import DataSets
from geometry.families.plane_geometry import PlaneGeometry
from geometry.families.text import FamilyText
from geometry.families.unknown_noise import UnknownNoise


class Family(Record):
    """A likelihood family. Its geometry in the plane is `geometry`, and its wording `text`.

    Arrays of cells have the cells on the first axis. Means, predictions and n have the
    conditions on the last axis.
    """

    text: ClassVar[FamilyText]
    max_n: ClassVar[int]
    is_discrete: ClassVar[bool] = False
    is_bounded: ClassVar[bool] = False  # whether the means are proportions of their trials
    has_exposures: ClassVar[bool] = False  # whether n is an exposure, which need not be whole
    is_one_sample: ClassVar[bool] = False  # whether the conditions are categories of one sample

    family: str

    @property
    def name(self) -> str:
        return self.family

    @property
    @abstractmethod
    def geometry(self) -> "PlaneGeometry[Family]":
        """The domain, the lattice, and the other operations on shapes and views."""

    # The design and the noise.

    @property
    def requires_equal_n(self) -> bool:
        """Whether the conditions are dependent, so that they must have the same n."""
        return self.is_one_sample

    def is_valid_n(self, n: Floats) -> Bools:
        """Return whether each entry of ``n`` is a valid sample size for a condition."""
        meets_minimum = n >= MIN_EXPOSURE if self.has_exposures else (n >= 1) & (n == np.floor(n))
        return meets_minimum & (n <= self.max_n)

    @property
    def common_sigma(self) -> float | None:
        """The noise's standard deviation, if independent conditions share one."""
        return None

    @property
    def unknown_noise(self) -> UnknownNoise | None:
        """The data's statistics for the noise, if it is integrated out."""
        return None

    def to_known_noise(self) -> "Family":
        """Return the family that treats the current noise as known."""
        return self

    @abstractmethod
    def with_condition_count(self, count: int) -> Self:
        """Return the family for ``count`` conditions, or raise `InputError`."""

    @abstractmethod
    def select_conditions(self, conditions: Sequence[int]) -> Self:
        """Return the marginal family of the conditions at the indices ``conditions``."""

    # The likelihood and the Fisher metric.

    @property
    @abstractmethod
    def gradients(self) -> Floats:
        """∇q, as a ``(cells, conditions)`` array."""

    def to_cells(self, points: Floats) -> Floats:
        """Convert ``(..., conditions)`` points to ``(cells, ...)`` cell values."""
        return self.to_cell_steps(points)

    def to_cell_steps(self, vectors: Floats) -> Floats:
        """Convert ``(..., conditions)`` displacements to ``(cells, ...)`` changes in the cells."""
        flat = self.gradients @ vectors.reshape(-1, vectors.shape[-1]).T
        return flat.reshape(len(flat), *vectors.shape[:-1])

    @abstractmethod
    def compute_total_n(self, n: Floats) -> Floats:
        """Return N, the overall sample size, from the ``(..., conditions)`` sizes ``n``."""

    @abstractmethod
    def compute_exposures(self, n: Floats) -> Floats:
        """Return N·w, each cell's number of observations, with shape ``(cells, ...)``."""

    def compute_cell_weights(self, n: Floats) -> Floats:
        """Return w, each cell's exposure divided by N, with shape ``(cells, ...)``."""
        return self.compute_exposures(n) / self.compute_total_n(n)

    @abstractmethod
    def compute_deviance(self, d: Floats, q: Floats) -> Floats:
        """Return one observation's divergence between data cells ``d`` and model cells ``q``."""

    @abstractmethod
    def compute_variance(self, q: Floats) -> Floats | float:
        """Return the variance of one observation in each of the cells ``q``."""

    def compute_misfits(self, data: DataSets, predictions: Floats) -> Floats:
        """Return the misfit N·D of each data set.

        Parameters
        ----------
        data : DataSets
        predictions : (count, conditions) or (1, conditions) array
            One prediction per data set, or one for all.

        Returns
        -------
        (count,) array
        """
        deviances = self.compute_deviance(self.to_cells(data.means), self.to_cells(predictions))
        exposures = self.compute_exposures(data.n)
        return sum_weighted(exposures, np.where(exposures > 0, deviances, 0))

    @abstractmethod
    def compute_saturated_log_likelihood(self, means: Floats, n: Floats) -> Floats:
        """Return the log probability, or log density, of data whose prediction is their mean."""

    def compute_fisher_metric(self, points: Floats, n: Floats) -> Floats:
        """Return the Fisher metric g of one observation.

        Parameters
        ----------
        points : (count, conditions) array
        n : array
            Sample sizes, which broadcast to ``points``.

        Returns
        -------
        (count, conditions, conditions) array
            Not finite on the edge of the domain.
        """
        with np.errstate(all="ignore"):
            weights = self.compute_cell_weights(np.broadcast_to(n, points.shape))
            weights = weights / self.compute_variance(self.to_cells(points))
            return np.einsum("cp,ci,cj->pij", weights, self.gradients, self.gradients)

    # Sampling.

    @abstractmethod
    def sample_means(self, predictions: Floats, n: Floats, uniforms: Floats) -> Floats:
        """Sample the means of ``n`` observations, by inverse transform.

        Parameters
        ----------
        predictions : (..., conditions) array
            The true means.
        n : (..., conditions) array
        uniforms : (..., conditions) array
            Uniform variates from 0 to 1.

        Returns
        -------
        (..., conditions) array
        """

    @abstractmethod
    def compute_standard_errors(self, prediction: Floats, n: Floats) -> Floats:
        """Return the approximate standard error of each condition's mean at ``prediction``."""


def describe_valid_n(family: Family) -> str:
    """Describe the values that ``family.is_valid_n`` accepts, for an error message."""
    if family.has_exposures:
        return f"an exposure from {MIN_EXPOSURE:g} to the limit of {family.max_n:,}"
    return f"a whole number from 1 to the limit of {family.max_n:,}"
