"""One model's costs and terms at many data means, with the noise integrated out."""

from dataclasses import replace
from typing import Any

import numpy as np

from geometry.base.arrays import Floats, Integers, split_by_code
from geometry.base.cache import lazy
from geometry.comparison.means import Grid, Means
from geometry.comparison.model_costs import ModelCosts
from geometry.evidence.spec import ModelSpec
from geometry.evidence.terms import Fit, LocalTerms, PeakCosts
from geometry.evidence.unknown_noise import (
    PrecisionIntegral,
    find_reference_misfits,
    integrate_student_likelihood,
)
from geometry.families.data_sets import DataSets

_MAX_DIRECT_PIXELS = 2_500  # above this, tiles at each λ are faster than per-pixel integrals
_MAX_EXACT_PRECISIONS = 24  # distinct σ at which a law in σ is rebuilt; more are interpolated
_PRECISION_SPACING = 1 / 32  # in ln λ, between the laws that are interpolated


def create_model_costs(spec: ModelSpec, means: Means) -> ModelCosts:
    """Return a model's costs under the noise that ``means`` have, known or not."""
    return (UnknownNoiseCosts if means.unknown_noise else ModelCosts)(spec, means)


class UnknownNoiseCosts(ModelCosts):
    """Costs and terms are NaN where S = 0 and the model passes through every mean.

    FIA's misfit is power·ln(S + Q̂), less a constant. Its other terms take σ² = (S + Q̂)/M, which
    makes them the expansion of that same likelihood about the best fit.
    """

    @lazy
    def misfits(self) -> Floats:
        """The minimum misfits at the reference σ."""
        return self.map_chunks(lambda data: [find_reference_misfits(self.model, data)])[0]

    @lazy
    def exact(self) -> Floats:
        unknown, depends_on_sigma = self.means.unknown_noise, self.spec.depends_on_sigma
        assert unknown
        if not (self.dimension or depends_on_sigma):
            return unknown.compute_costs(self.misfits.ravel()).reshape(self.means.shape)
        is_large = isinstance(self.means, Grid) and self.misfits.size > _MAX_DIRECT_PIXELS
        if self.model.has_student_costs and not is_large:
            return self.map_chunks(lambda data: [integrate_student_likelihood(self.model, data)])[0]

        def compute_known_costs(log_precision: float, rows: Integers) -> Floats:
            model = self.model.at_precision(log_precision)
            return self.means.compute_scaled_costs(model, np.exp(log_precision), rows)

        misfits = self.misfits.ravel()
        integral = PrecisionIntegral(compute_known_costs, misfits, unknown, depends_on_sigma)
        return integral.costs.reshape(self.means.shape)

    @lazy
    def local_terms(self) -> LocalTerms:
        return LocalTerms(*self.map_chunks(self._compute_terms))

    def _compute_terms(self, data: DataSets) -> LocalTerms:
        assert data.unknown_noise
        misfits = find_reference_misfits(self.model, data)
        is_undefined = np.isnan(misfits)
        precisions = np.where(is_undefined, 1, data.unknown_noise.estimate_precision(misfits))
        scaled = data.scale_n(precisions)
        if self.spec.depends_on_sigma and self.dimension:
            terms = self._interpolate_terms(scaled, np.log(precisions))
        else:
            terms = self.model.compute_local_terms(scaled)
        # The Fisher metric at σ̂ is λ times that at the reference, and N is unchanged.
        volume = terms.volume + self.dimension * np.log(precisions) / 2
        terms = terms._replace(misfit=data.unknown_noise.compute_costs(misfits), volume=volume)
        masked = (np.where(is_undefined, np.nan, term) for term in terms[:-1])
        return LocalTerms._make([*masked, terms.fit])

    def _interpolate_terms(self, scaled: DataSets, log_precisions: Floats) -> LocalTerms:
        """Return the terms of a law in σ, which is another model at each row's σ̂."""
        nodes: Any = np.unique(log_precisions)
        if len(nodes) > _MAX_EXACT_PRECISIONS:
            below = np.unique(np.floor(nodes / _PRECISION_SPACING))
            nodes = np.union1d(below, below + 1) * _PRECISION_SPACING
        positions = np.interp(log_precisions, nodes, np.arange(len(nodes)))
        values, fits = np.zeros((5, len(scaled))), np.full(len(scaled), Fit.interior, np.int8)
        rows_by_node = split_by_code(positions.astype(int), np.arange(len(scaled)))
        for index, node in enumerate(nodes):
            rows = np.concatenate([np.empty(0, int), *rows_by_node[max(index - 1, 0) : index + 1]])
            weights = 1 - np.abs(positions[rows] - index)
            rows, weights = rows[weights > 0], weights[weights > 0]
            if len(rows):
                model = self.model.at_precision(float(node))
                *terms, kinds = model.compute_local_terms(
                    replace(scaled.select_rows(rows), unknown_noise=None)
                )
                values[:, rows] += weights * np.array(terms)
                fits[rows[weights >= 0.5]] = kinds[weights >= 0.5]
        misfit, volume, curvature, boundary, large_n = values
        return LocalTerms(misfit, volume, curvature, boundary, large_n, fits)

    @lazy
    def log_volume(self) -> Floats:
        unknown = self.means.unknown_noise
        assert unknown
        precisions = unknown.estimate_precision(self.misfits.ravel()).reshape(self.means.shape)
        log_volumes = self.means.map_sample_sizes(lambda n: np.log(self.model.compute_volume(n)))
        return log_volumes + self.dimension * np.log(precisions) / 2

    @lazy
    def log_normaliser(self) -> Floats:
        """NML's sum diverges over an unknown σ."""
        return np.full(self.means.shape, np.nan)

    @lazy
    def peak_costs(self) -> PeakCosts:
        return PeakCosts(self.log_normaliser, self.log_normaliser)
