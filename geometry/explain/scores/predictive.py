"""Each model's prior predictive distribution, and its complexity."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, generate_sobol_points
from geometry.comparison.problem import Problem
from geometry.evidence.fia import compute_dimensionality_term
from geometry.evidence.nml import compute_log_normalisers
from geometry.evidence.spec import build_model
from geometry.scene.comparison import Comparison, compare
from geometry.scene.links import SceneSource, load_scene
from geometry.scene.scene import Scene

if TYPE_CHECKING:
    import pandas as pd


DEFAULT_NODE_COUNT = 2**16  # per model; probabilities are then accurate to about 0.001


class PriorPredictive(NamedTuple):
    """A comparison at a flat list of data sets, with their probabilities under each model.

    ``probabilities`` has shape ``(models, data sets)``.
    """

    data: Comparison
    probabilities: Floats
    is_exact: bool = False  # whether every possible data set is enumerated


def compare_predictive_samples(scene: Scene, node_count: int = DEFAULT_NODE_COUNT) -> Comparison:
    """Compare the models at equally weighted samples of each one's prior predictive.

    Parameters
    ----------
    scene : Scene
    node_count : int
        Number of quasi-Monte Carlo samples per model.

    Returns
    -------
    Comparison
        With shape ``(models, node_count)``.
    """
    scene = scene.to_known_noise()
    return compare(scene, _sample_predictive_means(scene, node_count))


def _sample_predictive_means(scene: Scene, node_count: int) -> Floats:
    """Apply a fixed quasi-Monte Carlo rule over the true parameters and the noise.

    The rule follows the models, so it depends on neither the view nor the width of their
    predictive distributions. The shape is ``(models, node_count, conditions)``.
    """
    means = []
    for model in map(build_model, scene.specs):
        uniforms = generate_sobol_points(node_count, max(model.dimension, 1) + len(scene.trials))
        true_means = model.sample_prior(uniforms[:, : max(model.dimension, 2)], scene.trials)
        means.append(
            scene.family.sample_means(true_means, scene.trials, uniforms[:, -len(scene.trials) :])
        )
    return np.array(means)


def enumerate_data_sets(scene: Scene, node_count: int = DEFAULT_NODE_COUNT) -> Floats | None:
    """Return every possible mean, or None unless there are at most ``node_count`` per model."""
    extents = [plane.extent for spec in scene.specs if (plane := build_model(spec).plane)]
    if len(extents) < len(scene.specs):
        return None
    family, corners = scene.family, np.concatenate(extents)
    lattice = family.geometry.build_lattice(
        scene.trials, np.array([corners.min(axis=0), corners.max(axis=0)])
    )
    if (
        lattice
        and len(means := family.geometry.enumerate_lattice_means(lattice))
        <= len(scene.models) * node_count
    ):
        return means
    return None


def compute_prior_predictive(scene: Scene, node_count: int = DEFAULT_NODE_COUNT) -> PriorPredictive:
    """Enumerate the possible data sets if they are few enough, and otherwise sample them.

    Parameters
    ----------
    scene : Scene
    node_count : int
        Number of samples per model, and the max enumerated data sets per model.

    Returns
    -------
    PriorPredictive
    """
    scene = scene.to_known_noise()
    model_count, family = len(scene.models), scene.family
    if (means := enumerate_data_sets(scene, node_count)) is not None:
        comparison = compare(scene, means)
        log_probabilities = (
            family.compute_saturated_log_likelihood(means, scene.trials)
            - comparison.costs("exact").T
        )
        return PriorPredictive(comparison, np.exp(log_probabilities), is_exact=True)
    comparison = compare(
        scene, _sample_predictive_means(scene, node_count).reshape(-1, len(scene.trials))
    )
    return PriorPredictive(comparison, np.eye(model_count).repeat(node_count, axis=1) / node_count)


class Complexity(NamedTuple):
    """One model's dimension, Fisher volume and complexity penalties."""

    dimension: int
    volume: float  # Fisher length or area; 1 for a point
    rissanen: float  # the two penalties, in nats
    nml: float  # NaN if there are too many data sets to sum over


def compute_model_complexity(problem: Problem, index: int) -> Complexity:
    """Return the complexity measures of the model at ``index`` in ``problem``."""
    model, n = build_model(problem.specs[index]), problem.trials[None]
    volume = float(model.compute_volume(n)[0])
    rissanen = float(compute_dimensionality_term(model.dimension, problem.total_n) + np.log(volume))
    return Complexity(
        model.dimension, volume, rissanen, float(compute_log_normalisers(model, n)[0])
    )


def complexity(scene: SceneSource) -> pd.DataFrame:
    """Tabulate each model's complexity.

    Parameters
    ----------
    scene : Scene, or any source that `load_scene` accepts

    Returns
    -------
    pandas.DataFrame
        A row for each model, with its ``dimension``, Fisher ``volume``, and ``rissanen`` and
        ``nml`` penalties in nats. exp(nml) is the number of data sets that it can explain.
    """
    import pandas as pd  # deferred: the import is slow, and most callers do not need it

    scene = load_scene(scene)
    rows = [compute_model_complexity(scene, index) for index in range(len(scene.models))]
    return pd.DataFrame(rows, pd.Index(scene.names, name="model"))
