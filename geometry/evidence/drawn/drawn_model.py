"""What drawn points, curves and regions share: a shape, and a posterior by importance sampling."""

import numpy as np

from geometry.base.arrays import Floats, generate_sobol_points
from geometry.base.cache import cached
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.distribution import ModelDistribution
from geometry.evidence.integral_result import IntegralResult
from geometry.evidence.plane_model import PlaneModel
from geometry.evidence.points import PredictionPoints, WeightedPoints
from geometry.evidence.result import EvidenceResult
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.shapes.kinds import PlaneShape


class DrawnModel(BayesModel, PlaneModel):
    """A model that is its ``shape``, and has no named parameters."""

    cost_tolerance = 1e-6, 1e-9

    def __init__(self, shape: PlaneShape, family: Family, prior: str) -> None:
        self.shape, self.family, self.prior = shape, family, prior

    @property
    def plane(self) -> PlaneModel:
        return self

    @property
    def typical_prediction(self) -> Floats:
        return self.shape.bounds.mean(axis=0)

    def compute_prior(self, design: tuple[float, ...]) -> ModelDistribution:
        return _ImportanceSampler(self, design)

    def infer(self, data: DataSets) -> EvidenceResult:
        return _DrawnResult(self, data)


class _DrawnResult(IntegralResult):
    def _find_best_fit(self) -> WeightedPoints:
        return PredictionPoints(self.model.find_best_fits(self.data)[1])

    def _compute_posterior(self) -> ModelDistribution | None:
        if np.isinf(self.model.find_best_fits(self.data)[0][0]):
            return None
        return _ImportanceSampler(self.model, tuple(self.data.design_n[0]), self.data)


class _ImportanceSampler(ModelDistribution):
    """Samples of the prior, weighted by the likelihood of ``data`` if it is given."""

    def __init__(
        self, model: BayesModel, design: tuple[float, ...], data: DataSets | None = None
    ) -> None:
        self.model, self.design, self.data = model, design, data

    def sample_points(self, count: int) -> WeightedPoints:
        predictions, data = _sample_predictions(self.model, self.design, count), self.data
        if data is None:
            return PredictionPoints(predictions)
        costs = self.model.family.compute_misfits(data, predictions)
        costs = data.unknown_noise.compute_costs(costs) if data.unknown_noise else costs
        with np.errstate(invalid="ignore"):  # NaN where the model passes through every mean
            return PredictionPoints(predictions, np.exp(costs.min() - costs))


@cached  # shared by the prior and every posterior
def _sample_predictions(model: BayesModel, design: tuple[float, ...], count: int) -> Floats:
    return model.sample_prior(generate_sobol_points(count, 2), np.array(design))
