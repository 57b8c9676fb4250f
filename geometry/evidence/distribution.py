"""The interface of a model's prior or posterior, and mixtures of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.roots import find_increasing_roots
from geometry.evidence.points import PooledPoints, WeightedPoints


class ModelDistribution(ABC):
    """A normalised prior or posterior over one model."""

    @abstractmethod
    def sample_points(self, count: int) -> WeightedPoints:
        """Return about ``count`` weighted points, which are the same on every call."""

    @property
    def marginals(self) -> "ParameterDistribution | None":
        """The marginal distributions of the named parameters, or None if there are none."""
        return None


class ParameterDistribution(ModelDistribution):
    """A distribution over named parameters. In every method, ``index`` selects one of them."""

    @property
    def marginals(self) -> "ParameterDistribution":
        return self

    @abstractmethod
    def evaluate_marginal(self, index: int, points: Floats) -> tuple[Floats, Floats]:
        """Return the marginal CDF and density at the ``(count,)`` values ``points``."""

    @abstractmethod
    def get_weighted_values(self, index: int) -> tuple[Floats, Floats]:
        """Return values that span the marginal's mass, and their weights, which sum to one."""

    @abstractmethod
    def find_support(self, index: int) -> tuple[float, float]:
        """Return the parameter's minimum and maximum, over all values of the others."""

    def compute_quantiles(self, index: int, probabilities: Floats) -> Floats:
        """Return the marginal quantiles at ``probabilities``, as roots of the marginal CDF."""
        values, weights = self.get_weighted_values(index)
        levels = np.clip(probabilities[:, None] + [-0.3, -0.05, 0, 0.05, 0.3], 0, 1)
        brackets = np.quantile(values, levels.ravel(), weights=weights, method="inverted_cdf")
        brackets = np.unique([values.min(), *brackets, values.max()])
        after = np.searchsorted(self.evaluate_marginal(index, brackets)[0], probabilities).clip(
            1, len(brackets) - 1
        )
        # In this variable a bracket closes as fast on 10⁻³⁰ or 10³⁰ as on a number near 1.
        unit = max(float(np.abs(brackets[brackets != 0]).min(initial=1)), 1e-100)

        def compute_excess(indices: Integers, trial: Floats) -> tuple[Floats, Floats]:
            below, density = self.evaluate_marginal(index, unit * np.sinh(trial))
            return below - probabilities[indices], density * unit * np.cosh(trial)

        low, high = np.arcsinh(brackets[[after - 1, after]] / unit)
        return unit * np.sinh(find_increasing_roots(compute_excess, low, high, (low + high) / 2))

    def choose_plot_range(self, index: int) -> tuple[float, float]:
        """Return a range for plotting the marginal.

        Each end is that of the support if it is near the mass, and otherwise a tail quantile.
        """
        points = self.sample_points(512)
        low, high = points.compute_quantiles(points.evaluate_parameters(), [0.03, 0.97])[:, index]
        width, (support_low, support_high) = high - low, self.find_support(index)
        return (
            support_low if support_low > low - 2 * width else low - width / 4,
            support_high if support_high < high + 2 * width else high + width / 4,
        )


class Mixture(ParameterDistribution):
    """A mixture of ``components`` over the same parameters, with relative ``weights``."""

    def __init__(self, components: Sequence[ParameterDistribution], weights: Floats) -> None:
        self.components, self.weights = components, weights / weights.sum()

    def sample_points(self, count: int) -> WeightedPoints:
        return PooledPoints(
            [
                component.sample_points(component_count)
                for component, weight in zip(self.components, self.weights, strict=True)
                if (component_count := round(count * weight))
            ]
        )

    def evaluate_marginal(self, index: int, points: Floats) -> tuple[Floats, Floats]:
        marginals = [component.evaluate_marginal(index, points) for component in self.components]
        cdf, density = np.tensordot(self.weights, marginals, 1)
        return cdf, density

    def get_weighted_values(self, index: int) -> tuple[Floats, Floats]:
        tables = [component.get_weighted_values(index) for component in self.components]
        values, weights = np.hstack(tables)
        return values, weights * self.weights.repeat([len(table[0]) for table in tables])

    def find_support(self, index: int) -> tuple[float, float]:
        ends = np.array([component.find_support(index) for component in self.components])
        return ends.min(), ends.max()
