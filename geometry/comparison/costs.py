"""The costs of all models at many data means, and the odds and posteriors derived from them.

All values are in nats. A cost is minus the log evidence. A log posterior ratio (LPR)
compares one pair: log prior odds + cost₂ − cost₁, so a positive LPR favours the pair's
first model.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.record import Number, Record
from geometry.comparison.means import Means
from geometry.comparison.methods import get_method
from geometry.comparison.model_costs import ModelCosts
from geometry.comparison.problem import Problem
from geometry.comparison.unknown_noise_costs import create_model_costs
from geometry.evidence.fia import TERM_NAMES, FiaTerms
from geometry.evidence.terms import Fit


def posterior_over_models(log_evidence: ArrayLike, prior: ArrayLike | None = None) -> Floats:
    """Return each model's posterior probability, by Bayes' rule.

    Parameters
    ----------
    log_evidence : (..., models) array_like
        ln P(data | model). An entry may be −inf.
    prior : (..., models) array_like, optional
        Non-negative weights, which need not sum to one. Equal by default.

    Returns
    -------
    (..., models) array

    Raises
    ------
    InputError
        If an argument is invalid, or no model with prior weight can produce the data.
    """
    log_values = np.asarray(log_evidence, float)
    if log_values.ndim == 0 or not np.all(log_values < np.inf):
        raise InputError("should hold a number (or −inf) for each model", "log_evidence")
    weights = np.ones(log_values.shape[-1]) if prior is None else np.asarray(prior, float)
    if weights.shape[-1:] != log_values.shape[-1:] or not np.all(
        (weights >= 0) & (weights < np.inf)
    ):
        raise InputError("should hold a weight of zero or more for each model", "prior")
    with np.errstate(divide="ignore"):
        log_values = log_values + np.log(weights)
    if not np.isfinite(log_values).any(axis=-1).all():
        raise InputError("no model with prior weight can produce the data", "log_evidence")
    return softmax(log_values, axis=-1)


FIT_NAMES = np.array([fit.name for fit in Fit], dtype=object)
_TIE_TOLERANCE = 1e-9  # probabilities this close differ by rounding alone


def subtract_costs(first: Any, second: Any) -> Any:
    """Return ``first - second``, which is NaN, without a warning, where both are +inf."""
    with np.errstate(invalid="ignore"):
        return first - second


def compute_posteriors(costs: Floats, prior_probabilities: Floats) -> Floats:
    """Apply Bayes' rule to ``costs`` of shape (..., models), without validation.

    The result has the same shape, and is NaN where no model can produce the data.
    """
    with np.errstate(invalid="ignore"):
        return softmax(np.log(prior_probabilities) - costs, axis=-1)


class Observer(Record):
    """The weight of each FIA term in a decision. The defaults are the ideal observer's."""

    misfit: Number = 1.0
    dimensionality: Number = 1.0
    volume: Number = 1.0
    curvature: Number = 1.0
    boundary: Number = 1.0


class Costs:
    """The costs of every model of ``scene`` at ``means``.

    Results have the shape of the means, are computed on first use, and are NaN where
    undefined. A ``method`` is a key of `METHODS`, and a ``model`` is a number from 1.

    Parameters
    ----------
    scene : Problem
    means : Means
    models : iterable of ModelCosts, optional
        Existing costs to reuse, one for each model. By default they are created.
    """

    def __init__(self, scene: Problem, means: Means, models: Iterable[ModelCosts] = ()) -> None:
        self.scene, self.means = scene, means
        self.models = tuple(models) or tuple(
            create_model_costs(spec, means) for spec in scene.specs
        )
        self.first, self.second = (self.models[index] for index in scene.pair_indices)

    # One model, numbered from 1.

    def cost(self, method: str, model: int) -> Floats:
        """Return minus the log evidence of one model, less the part common to all models.

        Parameters
        ----------
        method : str
            A key of `METHODS`.
        model : int
            The model's number, from 1.

        Returns
        -------
        array
            In nats, with the shape of the means.
        """
        return np.array(get_method(method).cost(self._get_model(model)))[()]

    def get_cost_error(self, model: int) -> Floats:
        """Return the numerical standard error of one model's exact cost.

        Parameters
        ----------
        model : int
            The model's number, from 1.

        Returns
        -------
        array
            In nats, with the shape of the means. For quadrature it is the tolerance. It is 0
            where the cost is infinite, and NaN where the cost is NaN.
        """
        return np.array(self._get_model(model).exact_error)[()]

    def terms(self, model: int) -> FiaTerms:
        """Return the five FIA terms of the model numbered ``model``, from 1."""
        return FiaTerms(*map(np.array, self._get_model(model).terms))

    def fit(self, model: int) -> Any:
        """Return the kind of best fit of the model numbered ``model``, at each mean.

        The kinds are the strings interior, end, flat_end, corner, edge and none.
        """
        return FIT_NAMES[self._get_model(model).local_terms.fit]

    def _get_model(self, number: int) -> ModelCosts:
        if number not in range(1, len(self.models) + 1):
            *other_numbers, last_number = range(1, len(self.models) + 1)
            allowed = f"{', '.join(map(str, other_numbers))} or {last_number}"
            raise InputError(f"should be {allowed}, not {number!r:.60}", "model")
        return self.models[int(number) - 1]

    # All the models.

    def costs(self, method: str = "exact") -> Floats:
        """Return each model's cost by ``method``, with shape (..., models)."""
        return np.stack([get_method(method).cost(model) for model in self.models], axis=-1)

    def posteriors(self, method: str = "exact") -> Floats:
        """Return each model's posterior probability by ``method``, with shape (..., models)."""
        return compute_posteriors(self.costs(method), self.scene.probabilities)

    def winner(self, method: str = "exact") -> Floats:
        """Return the number of the most probable model: the lowest, if several tie."""
        posteriors = self.posteriors(method)
        is_leader = posteriors >= posteriors.max(axis=-1, keepdims=True) - _TIE_TOLERANCE
        return np.where(np.isnan(posteriors[..., 0]), np.nan, is_leader.argmax(axis=-1) + 1)[()]

    # The pair.

    def log_bayes_factor(self, method: str = "exact") -> Floats:
        """Return the pair's cost₂ − cost₁ by ``method``: the LPR without the prior odds."""
        compute_cost = get_method(method).cost
        return subtract_costs(compute_cost(self.second), compute_cost(self.first))

    def lpr(self, method: str = "exact") -> Floats:
        """Return the log posterior ratio by any method in `METHODS`."""
        return self.scene.log_prior_odds + self.log_bayes_factor(method)

    def posterior(self, method: str = "exact") -> Floats:
        """Return the posterior probability of the pair's first model, within the pair."""
        return expit(self.lpr(method))

    def advantage(self, term: str) -> Floats:
        """Return the contribution of one term to the FIA LPR.

        Parameters
        ----------
        term : {"misfit", "dimensionality", "volume", "curvature", "boundary"}

        Returns
        -------
        array
            The term of the pair's second model minus that of its first, in nats.
        """
        if term not in TERM_NAMES:
            raise InputError(f"should be one of {', '.join(TERM_NAMES)}, not {term!r:.60}", "term")
        return subtract_costs(getattr(self.second.terms, term), getattr(self.first.terms, term))

    def compute_weighted_lpr(self, observer: Observer) -> Floats:
        """Return the FIA LPR with each term multiplied by its weight in ``observer``."""
        with np.errstate(invalid="ignore"):
            terms = (getattr(observer, term) * self.advantage(term) for term in TERM_NAMES)
            return np.asarray(sum(terms, self.scene.log_prior_odds))

    def errors(self) -> dict[str, Floats]:
        """Decompose the LPR's error, FIA − exact, into three causes that sum to it.

        Returns
        -------
        dict of str to array
            ``far_end``, ``rival_peak`` and ``peak_shape``, in nats.
        """
        best_peak = self.second.peak_costs.best - self.first.peak_costs.best
        fia, all_peaks, exact = map(self.log_bayes_factor, ("fia", "all_peaks", "exact"))
        return {
            "far_end": fia - best_peak,
            "rival_peak": best_peak - all_peaks,
            "peak_shape": all_peaks - exact,
        }
