"""One model's costs and terms at many data means, each computed on first use."""

import math
from typing import Any

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.comparison.means import Means, RowFunction
from geometry.evidence.fia import FiaTerms, compute_dimensionality_term
from geometry.evidence.nml import compute_log_normalisers
from geometry.evidence.spec import ModelSpec, build_model
from geometry.evidence.terms import LocalTerms, PeakCosts


class ModelCosts:
    """The costs of the model ``spec`` at ``means``, as arrays of their shape, in nats."""

    def __init__(self, spec: ModelSpec, means: Means) -> None:
        self.spec, self.model, self.means = spec, build_model(spec), means
        self.dimension = self.model.dimension

    def map_chunks(self, compute: RowFunction) -> list[Any]:
        """Call `Means.map_chunks` with ``compute`` and this model's cost estimate."""
        return self.means.map_chunks(compute, self.model.work_estimate)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory used once all arrays are computed, for the cache."""
        return 80 * math.prod(self.means.shape)

    @lazy
    def n(self) -> Floats:
        return self.means.map_sample_sizes(self.model.family.compute_total_n)

    @lazy
    def exact(self) -> Floats:
        return self.means.compute_exact_costs(self.model)

    @lazy
    def exact_error(self) -> Floats:
        """The numerical standard error of `exact`; for quadrature, its tolerance."""
        errors = self.model.estimate_cost_errors(self.means.to_data_sets(), self.exact.ravel())
        return errors.reshape(self.means.shape)

    @lazy
    def local_terms(self) -> LocalTerms:
        return LocalTerms(*self.map_chunks(self.model.compute_local_terms))

    @lazy
    def terms(self) -> FiaTerms:
        local_terms, compute_total_n = self.local_terms, self.model.family.compute_total_n
        dimensionality = self.means.map_sample_sizes(
            lambda n: compute_dimensionality_term(self.dimension, compute_total_n(n)) + 0.0
        )
        return FiaTerms(
            local_terms.misfit,
            dimensionality,
            local_terms.volume,
            local_terms.curvature,
            local_terms.boundary,
        )

    @lazy
    def log_volume(self) -> Floats:
        """The log of the Fisher volume, which does not depend on the prior."""
        return self.means.map_sample_sizes(lambda n: np.log(self.model.compute_volume(n)))

    @lazy
    def log_normaliser(self) -> Floats:
        """The log of NML's normalising constant, ln C."""
        return self.means.map_sample_sizes(lambda n: compute_log_normalisers(self.model, n))

    @lazy
    def peak_costs(self) -> PeakCosts:
        if plane := self.model.plane:
            return PeakCosts(*self.map_chunks(plane.compute_peak_costs))
        return PeakCosts(*np.full((2, *self.means.shape), np.nan))
