"""The scene and data of one verdict: the input to its estimates, robustness and report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.comparison.costs import subtract_costs
from geometry.comparison.means import Means
from geometry.comparison.model_costs import ModelCosts
from geometry.comparison.unknown_noise_costs import create_model_costs
from geometry.evidence.spec import ModelSpec
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.families.unknown_noise import UnknownNoise
from geometry.results.summed_terms import stack_terms
from geometry.results.unit_batches import split_units
from geometry.results.verdict import Verdict
from geometry.scene.comparison import compare
from geometry.scene.links import SceneSource, load_scene
from geometry.scene.scene import Scene


@dataclass(frozen=True, eq=False)
class Analysis:
    """A scene, and the means of one or more units. The scene's own n is unused.

    If the noise is unknown, ``data`` have each unit's S and f, relative to the scene's σ.
    """

    scene: Scene
    data: DataSets

    @property
    def unknown_noise(self) -> UnknownNoise | None:
        return self.data.unknown_noise

    @classmethod
    def from_mean(cls, scene: SceneSource, mean: ArrayLike) -> Self:
        """Create the analysis of one ``mean``, of shape (conditions,), at ``scene.n``."""
        scene = load_scene(scene)
        means = compare(scene, mean).means
        if means.shape:
            reason = f"should be one number for each condition, not shape {means.points.shape}"
            raise InputError(reason, "mean")
        return cls(scene, means.data)

    def select_units(self, selection: Any) -> Self:
        """Return a copy with only the units in ``selection``: a mask, indices or a slice."""
        return replace(self, data=self.data.select_rows(selection))

    def isolate_unit(self, index: int) -> Self:
        """Return the analysis of unit ``index`` only, in a scene with its n and its noise."""
        data, scene, family = (
            self.data.select_rows(slice(index, index + 1)),
            self.scene,
            self.scene.family,
        )
        n = np.where(data.n[0] > 0, data.n[0], scene.trials)
        if data.unknown_noise and isinstance(family, Gaussian):
            unknown = data.unknown_noise.select_rows(0)
            data, family = (
                replace(data, unknown_noise=unknown),
                EstimatedGaussian.from_reference(family, unknown),
            )
        is_unchanged = (n == scene.trials).all() and family == scene.family
        return replace(
            self, data=data, scene=scene if is_unchanged else build_problem_scene(scene, n, family)
        )

    def compute_unit_terms(self) -> Floats:
        """Return the fields of `SummedTerms`, with shape ``(units, models, fields)``."""
        family = self.scene.family
        terms = [map_units(stack_terms, spec, family, self.data) for spec in self.scene.specs]
        return np.stack(terms, axis=1)

    def compute_verdict(self) -> Verdict:
        """Return the verdict from the costs summed over all units."""
        return Verdict.from_sums(self.scene, self.compute_unit_terms().sum(axis=0), self.data)

    def compute_exact_costs(self, index: int) -> Floats:
        """Return the exact cost of model ``index``, from 0, for each unit."""
        return compute_exact_costs(self.scene.specs[index], self.scene.family, self.data)

    def compute_log_bayes_factors(self) -> Floats:
        """Return the pair's exact log Bayes factor for each unit. The verdict's is their sum."""
        first, second = map(self.compute_exact_costs, self.scene.pair_indices)
        return subtract_costs(second, first)


def build_problem_scene(scene: Scene, n: ArrayLike, family: Family | None = None) -> Scene:
    """Return a scene with the problem of ``scene`` at ``n``, and only its labels and plane.

    ``family``, if given, replaces the noise.
    """
    problem = scene.problem.replace(n=n, noise=family or scene.family)
    return Scene.from_problem(problem, axes=scene.resolved_axes, plane=scene.plane)


def compute_exact_costs(spec: ModelSpec, family: Family, data: DataSets) -> Floats:
    """Return the exact cost of the model ``spec`` for each unit of ``data``."""
    return map_units(lambda model: model.exact, spec, family, data)


def map_units(
    compute: Callable[[ModelCosts], Floats], spec: ModelSpec, family: Family, data: DataSets
) -> Floats:
    """Apply ``compute`` to a model's costs, in batches of units that share a specification.

    Parameters
    ----------
    compute : callable
        Maps the `ModelCosts` of a batch to an array with a row for each of its units.
    spec : ModelSpec
    family : Family
    data : DataSets
        One data set for each unit.

    Returns
    -------
    (units, ...) array
    """
    results = None
    for rows, batch_spec, batch in split_units(spec, family, data):
        values = compute(create_model_costs(batch_spec, Means(batch)))
        results = np.empty((len(data), *values.shape[1:])) if results is None else results
        results[rows] = values
    assert results is not None
    return results
