"""A typed model's result for one data set, with its posterior from the quadrature's cells."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.distribution import Mixture, ModelDistribution
from geometry.evidence.integral_result import IntegralResult
from geometry.evidence.points import WeightedPoints
from geometry.evidence.quadrature.integrals import LawIntegrator, get_integrator
from geometry.evidence.unknown_noise import compute_misfit_floor, split_by_likelihood
from geometry.families.data_sets import DataSets

_MAX_COST = 1e9  # nats; above this, rounding error dominates the posterior's shape
_MIN_COMPONENT_WEIGHT = 1e-7  # mixture components with less posterior mass are dropped


class LawResult(IntegralResult):
    """The result of a ``model`` that has a law. ``find_best_fit`` computes `best_fit`."""

    def __init__(
        self, model: BayesModel, data: DataSets, find_best_fit: Callable[[], WeightedPoints]
    ) -> None:
        super().__init__(model, data)
        self._search = find_best_fit

    def _find_best_fit(self) -> WeightedPoints:
        return self._search()

    def _compute_posterior(self) -> ModelDistribution | None:
        model, data, integrator = self.model, self.data, _get_model_integrator(self.model)
        if not model.compute_exact_costs(data)[0] < _MAX_COST:
            return None
        if not data.unknown_noise:
            return integrator.compute_posterior(data)
        floor = compute_misfit_floor(model.family, data)
        if (misfits := model.find_best_fits(data)[0]) <= floor and not data.unknown_noise.squares:
            # The posterior is a point mass; approximate it with a vanishing σ.
            return integrator.compute_posterior(data.scale_n(1e-2 / floor))
        if model.depends_on_sigma:
            return self._mix_over_precisions()
        _, rescaled, unknown_noise, _ = next(split_by_likelihood(data, misfits))
        return integrator.compute_posterior(rescaled, unknown_noise)

    def _mix_over_precisions(self) -> Mixture:
        """Return the posterior of a law in σ, with a component for each node of σ's integral."""
        log_terms = self._precision_integral.log_terms
        weights = softmax([*log_terms.values()])
        is_significant = weights > _MIN_COMPONENT_WEIGHT
        components = [
            _get_model_integrator(self.model.at_precision(node)).compute_posterior(
                self.data.scale_n(math.exp(node))
            )
            for node in np.array([*log_terms])[is_significant].tolist()
        ]
        return Mixture(components, weights[is_significant])


def _get_model_integrator(model: BayesModel) -> LawIntegrator:
    assert model.law
    return get_integrator(model.law, model.family)
