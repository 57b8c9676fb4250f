"""A typed model's parameters: each one's best fit, posterior median and central 95% interval."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.base.formatting import format_number
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.points import WeightedPoints
from geometry.evidence.result import EvidenceResult
from geometry.evidence.spec import build_model
from geometry.results.analysis import Analysis
from geometry.scene.descriptions import describe_prior
from geometry.scene.links import SceneSource

if TYPE_CHECKING:
    import pandas as pd

_NARROW_INTERVAL_FRACTION = 0.03  # of the prior's range; a narrower interval gets its own axis
_CELLS_PER_SIDE, _SAMPLE_COUNT = 48, 2**16  # of a joint posterior


class Estimate(NamedTuple):
    """One parameter's best fit, posterior median and central 95% interval."""

    parameter: str
    best: float
    median: float
    low: float
    high: float

    @property
    def formatted_values(self) -> list[str]:
        """Best, median, low and high as text, to two digits of the interval's half-width."""
        width = max(self.high - self.low, 1e-12 * abs(self.median), 1e-200)
        decimals = 1 - math.floor(math.log10(width / 2))
        return [
            format_number(
                round(value, decimals) if math.isfinite(value) else value, f",.{max(decimals, 0)}f"
            )
            if decimals < 9 and abs(self.median) < 1e6
            else format_number(value, ".9g" if width < 1e-3 * abs(value) else ".3g")
            for value in self[1:]
        ]

    @property
    def text(self) -> str:
        _, median, low, high = self.formatted_values
        return f"{self.parameter} = {median} (95%: {low} to {high})"


class MarginalDensities(NamedTuple):
    """Prior and posterior densities at increasing values of one parameter."""

    values: Floats
    prior: Floats
    posterior: Floats


class PosteriorMap(NamedTuple):
    """The mean posterior density in each cell, per unit area in x and y. Row 0 is the lowest y."""

    x: Floats  # the cells' centres
    y: Floats
    density: Floats
    best: Floats

    @classmethod
    def from_samples(cls, points: WeightedPoints, samples: Floats, best: Floats) -> "PosteriorMap":
        """Build a histogram of posterior samples, trimmed to exclude outliers.

        Parameters
        ----------
        points : WeightedPoints
        samples : (count, 2) array
            The x and y of each of ``points``.
        best : (2,) array
            The best fit.
        """
        low, *inner, high = points.compute_quantiles(samples, [2e-4, 0.02, 0.98, 1 - 2e-4])
        spread = np.maximum(inner[1] - inner[0], 1e-9 * np.abs(high) + 1e-100)
        bounds = np.transpose(
            [
                np.maximum(low, inner[0] - spread) - 1e-9 * spread,
                np.minimum(high, inner[1] + spread) + 1e-6 * spread,
            ]
        )
        masses, x_edges, y_edges = np.histogram2d(
            samples[:, 0], samples[:, 1], _CELLS_PER_SIDE, bounds, weights=points.weights
        )
        density = masses.T / (
            points.weights.sum() * (x_edges[1] - x_edges[0]) * (y_edges[1] - y_edges[0])
        )
        return cls(
            (x_edges[1:] + x_edges[:-1]) / 2, (y_edges[1:] + y_edges[:-1]) / 2, density, best
        )


class Posterior:
    """The summaries of a typed ``model``'s ``result``, at the sample sizes ``design``."""

    def __init__(
        self, model: BayesModel, result: EvidenceResult, design: tuple[float, ...]
    ) -> None:
        assert model.law and result.posterior and result.posterior.marginals
        self.result, self._model, self._design = result, model, design
        self._parameters, self._marginals = model.law.parameters, result.posterior.marginals

    @classmethod
    def from_analysis(cls, analysis: Analysis, index: int) -> "Posterior | None":
        """Return the posterior of the model at ``index``.

        Return None unless the model has parameters, and ``analysis`` has exactly one unit, whose
        mean the model can produce.
        """
        scene, typed_model = analysis.scene, analysis.scene.typed_models[index]
        if not (typed_model and typed_model.parameters and len(analysis.data) == 1):
            return None
        model = build_model(scene.build_spec(typed_model))
        result = model.infer(analysis.data)
        return cls(model, result, tuple(analysis.data.design_n[0])) if result.posterior else None

    @lazy
    def best(self) -> Floats:
        (best,) = self.result.best_fit.evaluate_parameters()
        return np.where(np.abs(best) < 1e-50, 0, best)

    @lazy
    def estimates(self) -> list[Estimate]:
        probabilities = np.array([0.5, 0.025, 0.975])
        return [
            Estimate(
                parameter.name,
                float(self.best[index]),
                *self._marginals.compute_quantiles(index, probabilities).tolist(),
            )
            for index, parameter in enumerate(self._parameters)
        ]

    def compute_marginal(self, index: int) -> MarginalDensities:
        """Return the marginal prior and posterior densities of the parameter at ``index``.

        The values also span the prior, unless the posterior would be a spike at that scale.
        """
        prior, estimate = self._model.compute_prior(self._design).marginals, self.estimates[index]
        assert prior
        width, prior_range = estimate.high - estimate.low, prior.choose_plot_range(index)
        support_min, support_max = prior.find_support(index)
        posterior_range = (
            max(estimate.low - width, support_min),
            min(estimate.high + width, support_max),
        )
        low, high = min(prior_range[0], posterior_range[0]), max(prior_range[1], posterior_range[1])
        fractions = (np.arange(160) + 0.5) / 160
        values = posterior_range[0] + (posterior_range[1] - posterior_range[0]) * fractions
        if width > _NARROW_INTERVAL_FRACTION * (high - low):
            values = np.union1d(values, low + (high - low) * fractions)
        return MarginalDensities(
            values,
            *(measure.evaluate_marginal(index, values)[1] for measure in (prior, self._marginals)),
        )

    def sample_points(self) -> WeightedPoints:
        """Return enough posterior points for a `PosteriorMap`."""
        return self._marginals.sample_points(_SAMPLE_COUNT)

    def compute_joint_density(self) -> PosteriorMap:
        """Return the joint posterior of two parameters, with the first on x and the second on y."""
        points = self.sample_points()
        return PosteriorMap.from_samples(points, points.evaluate_parameters(), self.best)


def estimates(scene: SceneSource, mean: ArrayLike) -> "pd.DataFrame":
    """Estimate the parameters of each typed model that can produce ``mean``.

    Parameters
    ----------
    scene : Scene, or any source that `load_scene` accepts
    mean : (conditions,) array_like

    Returns
    -------
    pandas.DataFrame
        A row for each parameter, indexed by model: the ``parameter`` name, the model's
        ``prior``, the ``best`` fit, the posterior ``median``, and the bounds ``low`` and
        ``high`` of the central 95% interval.
    """
    import pandas as pd

    analysis = Analysis.from_mean(scene, mean)
    rows = [
        (model.name, estimate.parameter, describe_prior(model), *estimate[1:])
        for index, model in enumerate(analysis.scene.models)
        if (posterior := Posterior.from_analysis(analysis, index))
        for estimate in posterior.estimates
    ]
    columns = ["model", "parameter", "prior", "best", "median", "low", "high"]
    return pd.DataFrame(rows, columns=columns).set_index("model")
