"""Weighted points of a model: samples of a prior or a posterior, or a single best fit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats
from geometry.formulas.law import Law
from geometry.formulas.nodes import evaluate_nodes


class WeightedPoints(ABC):
    """Points whose parameters and predictions are evaluated on request.

    Attributes
    ----------
    weights : (count,) float array
        Relative weights, which need not sum to one.
    """

    weights: Floats

    @abstractmethod
    def evaluate_parameters(self) -> Floats:
        """Return the named parameters, as ``(count, parameters)``. A drawn model has none."""

    @abstractmethod
    def predict_means(self, levels: Floats | None = None) -> Floats:
        """Return the predictions, with a row for each point.

        Parameters
        ----------
        levels : (columns,) float array, optional
            Levels at which to evaluate `Law.curve`. By default the columns are the conditions.
        """

    def compute_quantiles(self, values: Floats, probabilities: ArrayLike) -> Floats:
        """Return the ``(probabilities, columns)`` quantiles of ``(count, columns)`` ``values``."""
        probabilities = np.asarray(probabilities, float)
        if np.ptp(self.weights):
            return np.quantile(
                values, probabilities, axis=0, weights=self.weights, method="inverted_cdf"
            )
        return np.quantile(np.sort(values.T), probabilities, axis=1)  # presorting is much faster


class PredictionPoints(WeightedPoints):
    """Points that are known only by their ``(count, conditions)`` predictions."""

    def __init__(self, predictions: Floats, weights: Floats | None = None) -> None:
        self.predictions = predictions
        self.weights = np.ones(len(predictions)) if weights is None else weights

    def evaluate_parameters(self) -> Floats:
        return np.empty((len(self.predictions), 0))

    def predict_means(self, levels: Floats | None = None) -> Floats:
        assert levels is None, "levels must be None for points without a law"
        return self.predictions


class LawPoints(WeightedPoints):
    """Equally weighted points of ``law``, with one ``(count,)`` array for each coordinate."""

    def __init__(self, law: Law, coordinates: Sequence[Floats] | Floats) -> None:
        self.law, self.coordinates = law, coordinates
        self.weights = np.ones(len(coordinates[0]) if law.dimension else 1)

    def evaluate_parameters(self) -> Floats:
        return self.law.evaluate_parameters(self.coordinates).T

    def predict_means(self, levels: Floats | None = None) -> Floats:
        law = self.law
        if levels is None:
            return np.atleast_2d(law.evaluate_nodes(law.predictions, self.coordinates).T)
        assert law.curve, "levels must be None unless all conditions share one formula"
        names = law.bind_coordinates([values[:, None] for values in self.coordinates])
        (curve,) = evaluate_nodes([law.curve], names | {law.conditions.name: levels})
        return np.broadcast_to(curve, (len(self.weights), len(levels)))


class PooledPoints(WeightedPoints):
    """The concatenation of ``groups``, each with a total weight equal to its point count."""

    def __init__(self, groups: Sequence[WeightedPoints]) -> None:
        self.groups = groups
        self.weights = np.concatenate([group.weights / group.weights.mean() for group in groups])

    def evaluate_parameters(self) -> Floats:
        return np.vstack([group.evaluate_parameters() for group in self.groups])

    def predict_means(self, levels: Floats | None = None) -> Floats:
        return np.vstack([group.predict_means(levels) for group in self.groups])
