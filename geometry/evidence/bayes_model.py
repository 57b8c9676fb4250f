"""The interface that every engine implements."""

from abc import ABC, abstractmethod

import numpy as np

from geometry.base.arrays import Floats
from geometry.evidence.distribution import ModelDistribution
from geometry.evidence.plane_model import PlaneModel
from geometry.evidence.result import EvidenceResult
from geometry.evidence.terms import LocalTerms
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.law import Law

_PRECISION_INTEGRAL_TOLERANCE = 1e-6, 1e-9  # as `cost_tolerance`, for the integral over σ


class BayesModel(ABC):
    """A model's predictions μ with their prior, under one family.

    `infer` returns the whole result for one data set. The batch methods return one row per data
    set, for maps and tables of units, and take the noise as known.

    Attributes
    ----------
    dimension : int
        The number of free parameters.
    family : Family
    law : Law or None
        The formulas of a typed model.
    cost_tolerance : (float, float)
        The absolute and relative tolerances of a deterministic engine's exact costs.
    """

    dimension: int
    family: Family
    law: Law | None = None
    cost_tolerance: tuple[float, float]

    @property
    def plane(self) -> PlaneModel | None:
        """The outline, tiles and other members that need an image in a plane, if it has one."""
        return None

    @property
    def work_estimate(self) -> int:
        """The maximum work per data set, in units of one span on the fast path."""
        return 1

    @property
    @abstractmethod
    def typical_prediction(self) -> Floats:
        """A prediction for every condition, from the middle of the model."""

    @abstractmethod
    def infer(self, data: DataSets) -> EvidenceResult:
        """Return the evidence, best fit and posterior for the single data set in ``data``."""

    # The prior.

    @abstractmethod
    def compute_prior(self, design: tuple[float, ...]) -> ModelDistribution:
        """Return the prior for the sample sizes ``design``, on which Jeffreys' prior depends."""

    @abstractmethod
    def sample_prior(self, uniforms: Floats, n: Floats) -> Floats:
        """Transform uniform numbers into predictions distributed as the prior.

        Parameters
        ----------
        uniforms : (count, max(dimension, 2)) float array
            Numbers between 0 and 1.
        n : (conditions,) float array
            The sample sizes, on which Jeffreys' prior depends.

        Returns
        -------
        (count, conditions) float array
        """

    @abstractmethod
    def compute_volume(self, n: Floats) -> Floats:
        """Return the Fisher volume for each row of ``(count, conditions)`` ``n``."""

    # Batches of data sets.

    @abstractmethod
    def compute_exact_costs(self, data: DataSets) -> Floats:
        """Return −ln ∫ exp(−N·D(x̄, μ)) dprior(μ), which is Eq. 16."""

    def estimate_cost_errors(self, data: DataSets, costs: Floats) -> Floats:
        """Return the numerical error of ``costs``, the exact costs of ``data`` under their noise.

        By default it is the tolerance. An infinite cost is exact.
        """
        absolute, relative = self.cost_tolerance
        if data.unknown_noise:
            absolute, relative = np.maximum(self.cost_tolerance, _PRECISION_INTEGRAL_TOLERANCE)
        is_finite = ~np.isinf(costs)
        return is_finite * (absolute + relative * np.abs(np.where(is_finite, costs, 0)))

    @abstractmethod
    def find_best_fits(self, data: DataSets) -> tuple[Floats, Floats]:
        """Return the minimum misfits, and the predictions that attain them."""

    @abstractmethod
    def compute_local_terms(self, data: DataSets) -> LocalTerms:
        """Return the terms of FIA that depend on each data set's best fit."""

    # Unknown noise. By default `PrecisionIntegral` integrates `compute_exact_costs` over σ.

    @property
    def depends_on_sigma(self) -> bool:
        return bool(self.law and self.law.at_sigma)

    def at_precision(self, log_precision: float) -> "BayesModel":
        """Return the model where ln(σ² of its family / the true σ²) is ``log_precision``."""
        return self

    @property
    def has_student_costs(self) -> bool:
        """Whether `compute_student_costs` is implemented, which saves the integral over σ."""
        return False

    def compute_student_costs(self, data: DataSets, noise: UnknownNoise) -> Floats:
        """Return the exact costs under the likelihood of ``noise``, whose fields are scalars."""
        raise NotImplementedError(f"{type(self).__name__}.has_student_costs is False")
