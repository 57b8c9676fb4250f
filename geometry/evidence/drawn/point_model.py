"""A model with no free parameters."""

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.evidence.drawn.drawn_model import DrawnModel
from geometry.evidence.terms import Fit, LocalTerms, PeakCosts
from geometry.families.data_sets import DataSets


class PointModel(DrawnModel):
    """A single prediction, whose cost is its misfit."""

    dimension = 0
    cost_tolerance = 0.0, 0.0

    @lazy
    def prediction(self) -> Floats:
        return self.typical_prediction

    def compute_volume(self, n: Floats) -> Floats:
        return np.ones(len(n))

    def compute_exact_costs(self, data: DataSets) -> Floats:
        return self.family.compute_misfits(data, self.prediction[None])

    def find_best_fits(self, data: DataSets) -> tuple[Floats, Floats]:
        return self.compute_exact_costs(data), np.broadcast_to(self.prediction, data.means.shape)

    def compute_local_terms(self, data: DataSets) -> LocalTerms:
        misfit, zero = self.compute_exact_costs(data), np.zeros(len(data))
        fit = np.where(np.isinf(misfit), Fit.none, Fit.interior).astype(np.int8)
        return LocalTerms(misfit, zero, zero, zero, zero, fit)

    def compute_peak_costs(self, data: DataSets) -> PeakCosts:
        if self.family.is_discrete:
            return super().compute_peak_costs(data)
        return PeakCosts(*[self.compute_exact_costs(data)] * 2)

    def compute_gaussian_normaliser(self, n: Floats) -> float:
        return 1.0

    def sample_prior(self, uniforms: Floats, n: Floats) -> Floats:
        return np.broadcast_to(self.prediction, (len(uniforms), len(self.prediction)))
