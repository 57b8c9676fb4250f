"""Trial generation: sample a true model, a prediction from its prior, and N noisy dots."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.base.limits import MAX_ROWS
from geometry.evidence.fia import TERM_NAMES
from geometry.evidence.spec import build_model
from geometry.scene.comparison import Comparison, compare
from geometry.scene.presets import PRESETS, load_preset
from geometry.scene.scene import Scene

MAX_DOTS = 10_000_000


@dataclass(frozen=True, eq=False)
class Trials:
    """A table with the columns of a trials file, and the scenes that its ``scene`` column names."""

    frame: pd.DataFrame
    scenes: dict[str, Scene]
    notes: tuple[str, ...] = ()

    def _evaluate_by_scene(
        self, compute_values: Callable[[Comparison], Floats], *shape: int
    ) -> Floats:
        """Apply ``compute_values`` to each scene's trials; return an array ``(trials, *shape)``."""
        values, means = np.empty((len(self.frame), *shape)), self.frame[["x", "y"]].to_numpy()
        for name, rows in self.frame.groupby("scene").indices.items():
            values[rows] = compute_values(compare(self.scenes[str(name)], means[rows]))
        return values

    @lazy
    def predictors(self) -> Floats:
        """The design matrix of logit P(picks model 1): ±1 for the bias, then the FIA terms."""
        terms = self._evaluate_by_scene(compute_term_differences, len(TERM_NAMES))
        return np.column_stack([1 - 2 * self.frame["flipped"].to_numpy(), terms])

    @lazy
    def exact_lpr(self) -> Floats:
        return self._evaluate_by_scene(Comparison.lpr)


def validate_experiment_scenes(scenes: Iterable[Scene]) -> None:
    """Raise `InputError` unless each scene has two conditions, Gaussian noise and one n."""
    for scene in scenes:
        if len(scene.conditions) != 2:
            raise InputError(
                f"the number of conditions is {len(scene.conditions)}, but the experiment shows "
                "dots in a plane, so it needs exactly two conditions"
            )
        if scene.family.is_discrete:
            raise InputError(
                "the experiment shows dots with Gaussian noise, so it cannot use a scene of "
                f"{scene.family.name} counts"
            )
        if isinstance(scene.n, tuple):
            raise InputError(
                f"the experiment shows dots in pairs, so x and y need the same n, not {scene.n}"
            )


def extract_compared_pair(scene: Scene) -> Scene:
    """Return a known-noise scene of only the compared pair, preserving their prior odds."""
    scene = scene.to_known_noise()
    if len(scene.models) == 2 and scene.pair == (1, 2):
        return scene
    first, second = scene.probabilities[list(scene.pair_indices)]
    models = [scene.models[index] for index in scene.pair_indices]
    return Scene.from_problem(
        scene.problem.replace(models=models, prior=first / (first + second), pair=(1, 2))
    )


def compute_term_differences(comparison: Comparison) -> Floats:
    """Return model 2's FIA terms minus model 1's, with the terms on the last axis."""
    return np.stack([comparison.advantage(term) for term in TERM_NAMES], axis=-1)


def derive_scene_name(scene: Scene) -> str:
    """Return the name of the numerically identical preset, or else a hash-based file name."""

    def to_canonical_json(original: Scene) -> str:
        unnamed = [
            model.replace(name="", source=None if model.shape else model.source, provenance={})
            for model in original.models
        ]
        return original.replace(models=unnamed).strip_to_problem().to_json()

    canonical = to_canonical_json(scene)
    file_name = f"scene-{hashlib.sha256(canonical.encode()).hexdigest()[:8]}.json"
    return next(
        (name for name in PRESETS if to_canonical_json(load_preset(name)) == canonical), file_name
    )


def create_rng(seed: int) -> np.random.Generator:
    """Return a generator for ``seed``; raise `InputError` if NumPy rejects the seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError("should be a whole number, and not negative", "seed") from None


def make_trials(
    scenes: Sequence[Scene], count: int, seed: int = 0, *, dots: bool = False
) -> Trials:
    """Generate trials, divided evenly among ``scenes``, in random order.

    Parameters
    ----------
    scenes : sequence of Scene
        Each with two conditions, Gaussian noise and one n.
    count : int
        Number of trials, from 1 to `MAX_ROWS`.
    seed : int
        Non-negative random seed.
    dots : bool
        Whether to add a column with each trial's ``(n, 2)`` observations.

    Returns
    -------
    Trials

    Raises
    ------
    InputError
        If an argument is invalid, or the trials would have more than `MAX_DOTS` dots.
    """
    if not scenes:
        raise InputError("needs at least one scene", "scenes")
    if not 1 <= count <= MAX_ROWS:
        raise InputError(f"should be from 1 to the limit of {MAX_ROWS:,}, not {count}", "trials")
    rng = create_rng(seed)
    return sample_trials(scenes, np.argsort(rng.random(count)) % len(scenes), rng, dots)


def sample_trials(
    scenes: Sequence[Scene], scene_indices: np.ndarray, rng: np.random.Generator, dots: bool = False
) -> Trials:
    """Sample one trial for each entry of ``scene_indices``.

    Only uniform variates are used, because NumPy keeps their stream stable across releases.

    Parameters
    ----------
    scenes : sequence of Scene
    scene_indices : (trials,) int array
        Index into ``scenes`` for each trial.
    rng : numpy.random.Generator
    dots : bool
        Whether to add a column with each trial's ``(n, 2)`` observations.

    Returns
    -------
    Trials
    """
    validate_experiment_scenes(scenes)
    scenes = [*map(extract_compared_pair, scenes)]
    if dots and len(scene_indices) * max(scene.total_n for scene in scenes) > MAX_DOTS:
        raise InputError(f"these trials have more than the limit of {MAX_DOTS:,} dots")
    model_uniforms, parameter_uniforms, flip_uniforms = rng.random((3, len(scene_indices)))
    is_second = (
        model_uniforms >= np.array([scene.probabilities[0] for scene in scenes])[scene_indices]
    )
    means, observations = np.empty((len(scene_indices), 2)), np.empty(len(scene_indices), object)
    for index, scene in enumerate(scenes):
        rows = np.flatnonzero(scene_indices == index)
        # Only a region consumes a second uniform, which keeps the random streams of curves stable.
        has_region = any(shape.dimension > 1 for shape in scene.shapes)
        uniforms = np.column_stack(
            [
                parameter_uniforms[rows],
                rng.random(len(rows)) if has_region else parameter_uniforms[rows],
            ]
        )
        predictions = [
            build_model(spec).sample_prior(uniforms, scene.trials) for spec in scene.specs
        ]
        true_means = np.where(is_second[rows, None], predictions[1], predictions[0])
        draw_count = int(scene.total_n) if dots else 1  # without dots, the mean is drawn directly
        noise = rng.random((len(rows), draw_count, 2))
        points = scene.family.sample_means(true_means[:, None], scene.trials / draw_count, noise)
        means[rows] = points.mean(axis=1)
        for row, trial_points in zip(rows if dots else (), points, strict=False):
            observations[row] = trial_points
    names = [derive_scene_name(scene) for scene in scenes]
    columns = {
        "scene": np.array(names)[scene_indices],
        "flipped": (flip_uniforms < 0.5).astype(int),
    }
    columns |= {"x": means[:, 0], "y": means[:, 1], "truth": 1 + is_second} | (
        {"dots": observations} if dots else {}
    )
    return Trials(pd.DataFrame(columns), dict(zip(names, scenes, strict=True)))
