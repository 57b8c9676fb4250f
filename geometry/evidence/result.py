"""The result that every engine returns for one data set."""

import math
from abc import ABC, abstractmethod
from enum import StrEnum
from typing import NamedTuple

from geometry.base.cache import lazy
from geometry.evidence.distribution import ModelDistribution
from geometry.evidence.points import WeightedPoints


class Status(StrEnum):
    """Whether the log evidence is a finite number and, if it is not, why."""

    converged = "converged"
    impossible = "impossible"  # −inf: the model cannot produce the data
    divergent = "divergent"  # NaN: σ is unknown, S = 0 and the model passes through every mean
    failed = "failed"  # NaN: the engine did not reach its tolerance


class EvidenceEstimate(NamedTuple):
    """The outcome of an engine's integration. The fields are those of `EvidenceResult`."""

    log_evidence: float
    error: float
    failure_reason: str = ""


class EvidenceResult(ABC):
    """One model's evidence, best fit and posterior, given one data set.

    Each of the three is computed on first use. An unknown σ is integrated out.
    """

    @abstractmethod
    def _estimate_evidence(self) -> EvidenceEstimate:
        """Integrate the likelihood over the prior. Report a failure instead of raising it."""

    @abstractmethod
    def _find_best_fit(self) -> WeightedPoints:
        """Return the value of `best_fit`."""

    @abstractmethod
    def _compute_posterior(self) -> ModelDistribution | None:
        """Return the value of `posterior`."""

    @lazy
    def _estimate(self) -> EvidenceEstimate:
        return self._estimate_evidence()

    @property
    def log_evidence(self) -> float:
        """Minus the exact cost, in nats."""
        return self._estimate.log_evidence

    @property
    def error(self) -> float:
        """The numerical standard error of `log_evidence`; for quadrature, its tolerance."""
        return self._estimate.error

    @property
    def failure_reason(self) -> str:
        """Why the status is `Status.failed`; otherwise empty."""
        return self._estimate.failure_reason

    @property
    def status(self) -> Status:
        if self.failure_reason:
            return Status.failed
        if math.isnan(self.log_evidence):
            return Status.divergent
        return Status.impossible if self.log_evidence == -math.inf else Status.converged

    @lazy
    def best_fit(self) -> WeightedPoints:
        """The maximum-likelihood point. It is arbitrary if the status is `Status.impossible`."""
        return self._find_best_fit()

    @lazy
    def posterior(self) -> ModelDistribution | None:
        """The posterior, or None if the data are impossible or too improbable to resolve it.

        Raises
        ------
        InputError
            If its integral does not converge.
        """
        return self._compute_posterior()
