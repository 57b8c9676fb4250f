"""The evidence of one data set, from an engine's batch methods."""

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.result import EvidenceEstimate, EvidenceResult
from geometry.evidence.unknown_noise import (
    PrecisionIntegral,
    find_reference_misfits,
    integrate_student_likelihood,
)
from geometry.families.data_sets import DataSets


class IntegralResult(EvidenceResult):
    """A result whose evidence is the cost that ``model`` computes for the one row of ``data``."""

    def __init__(self, model: BayesModel, data: DataSets) -> None:
        if len(data) != 1:
            raise InputError(f"should hold exactly one data set, not {len(data)}", "data")
        self.model, self.data = model, data

    def _estimate_evidence(self) -> EvidenceEstimate:
        model, data = self.model, self.data
        try:
            if not data.unknown_noise:
                costs = model.compute_exact_costs(data)
            elif model.has_student_costs:
                costs = integrate_student_likelihood(model, data)
            else:
                costs = self._precision_integral.costs
        except InputError as error:
            return EvidenceEstimate(np.nan, np.nan, str(error))
        return EvidenceEstimate(-float(costs[0]), float(model.estimate_cost_errors(data, costs)[0]))

    @lazy
    def _precision_integral(self) -> PrecisionIntegral:
        model, data = self.model, self.data

        def compute_known_costs(log_precision: float, rows: Integers) -> Floats:
            scaled = data.scale_n(np.exp(log_precision))
            return model.at_precision(log_precision).compute_exact_costs(scaled)

        assert data.unknown_noise
        misfits = find_reference_misfits(model, data)
        return PrecisionIntegral(
            compute_known_costs, misfits, data.unknown_noise, model.depends_on_sigma
        )
