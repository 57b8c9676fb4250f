"""A straight line through one data set, and the positions where evidence can peak on it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from geometry.base.arrays import Floats, generate_sobol_points, to_xy
from geometry.base.roots import bisect_boundary
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.evidence.spec import ModelSpec, build_model
from geometry.explain.charts.probe import find_best_fit_point
from geometry.families.data_sets import DataSets
from geometry.scene.scene import Scene

Direction = Literal["models", "x", "y"]
_PREDICTION_SAMPLE_COUNT = 16
_MIN_FIT_DISTANCE = 1e-3  # in standard errors; a closer best fit defines no direction
_MAX_EXCESS_MISFIT = 25  # nats above the closest approach; beyond it, the evidence is invisible


@dataclass(frozen=True, eq=False)
class Transect:
    """A line through ``mean`` with direction ``step``.

    A position on the line is its coordinate on ``axis``, along which ``step`` is 1.
    """

    scene: Scene
    mean: Floats
    step: Floats
    axis: int

    @classmethod
    def from_mean(cls, scene: Scene, mean: Floats, direction: Direction) -> "Transect":
        """Return the line through ``mean``, toward the models or along an axis of the plane."""
        errors = scene.family.compute_standard_errors(mean, scene.trials)
        axes = dict(zip("xy", np.eye(len(mean))[[*scene.plane_axes]], strict=True))
        step = axes[direction] if direction in axes else _choose_direction(scene, mean, errors)
        resolution = (
            1 / scene.trials if scene.family.is_discrete else errors
        )  # so no count is skipped
        axis = int(np.argmax(np.abs(step) / resolution))
        return cls(scene, mean, step / step[axis], axis)

    @property
    def bounds(self) -> Floats:
        """The two positions where the line exits the plane, or the view extended to the mean."""
        scene, family = self.scene, self.scene.family
        corners = np.vstack([scene.slice.build_points(*scene.view.corners.T), self.mean])
        slack = np.concatenate([self.mean - corners.min(axis=0), corners.max(axis=0) - self.mean])
        rates = np.concatenate([self.step, -self.step])
        if family.is_discrete:
            slack = np.append(slack, family.to_cells(self.mean))
            rates = np.append(rates, family.to_cell_steps(self.step))
        backward, forward = (
            (slack[side] / np.abs(rates[side])).min() for side in (rates > 0, rates < 0)
        )
        return self.mean[self.axis] + np.array([-backward, forward])

    def snap_positions(self, positions: Floats) -> Floats:
        """Round ``positions`` to those of attainable data sets, sorted and deduplicated."""
        n = self.scene.trials[self.axis]
        positions = np.unique(self.scene.family.geometry.round_to_lattice(positions, n))
        return positions[self.scene.family.geometry.is_in_domain(*self.compute_means(positions).T)]

    def compute_means(self, positions: Floats) -> Floats:
        """Return the ``(positions, conditions)`` means on the line, rounded to whole counts."""
        points = self.mean + np.outer(positions - self.mean[self.axis], self.step)
        return self.scene.family.geometry.round_to_lattice(points, self.scene.trials)

    def find_closest_approaches(self, spec: ModelSpec) -> Floats:
        """Return positions where a model's outline crosses or nears the line, closest first."""
        family, points = self.scene.family, self._find_critical_points(spec)
        exposures = family.compute_exposures(self.scene.trials)[:, None]
        weights = exposures / np.maximum(
            family.compute_variance(family.to_cells(points)), 1 / exposures
        )
        offsets, step = (
            family.to_cell_steps(points - self.mean),
            family.to_cell_steps(self.step)[:, None],
        )
        projections = (weights * offsets * step).sum(axis=0) / (weights * step**2).sum(axis=0)
        positions = (self.mean[self.axis] + projections).clip(*self.bounds)
        residuals = offsets - step * (positions - self.mean[self.axis])
        misfits = (weights * residuals**2).sum(axis=0) / 2
        order = np.argsort(misfits)
        return positions[order[misfits[order] < misfits.min() + _MAX_EXCESS_MISFIT]]

    def _find_critical_points(self, spec: ModelSpec) -> Floats:
        """Return a shape's joints, extrema of distance from the line, and crossings of it.

        For a point, or a model outside the plane, return the best fit and sampled predictions.
        """
        shape, model, n = spec.shape, build_model(spec), self.scene.trials
        if not (shape.dimension and len(n) == 2 and model.plane):
            best = model.find_best_fits(DataSets.from_means(self.mean, n))[1]
            uniforms = generate_sobol_points(_PREDICTION_SAMPLE_COUNT, max(model.dimension, 2))
            return np.vstack([best, model.sample_prior(uniforms, n)])
        pieces = shape.coarse_pieces if isinstance(shape, LawShape) else shape.pieces
        normal = np.array([-self.step[1], self.step[0]])
        piece, low, high = pieces.split_monotone([normal])

        def compute_points(t: Floats) -> Floats:
            return to_xy(pieces.evaluate_position(piece, t) + pieces.origin)

        def classify_side(t: Floats) -> Floats:
            return np.sign((compute_points(t) - self.mean) @ normal)

        extrema, start_side = (
            np.vstack([compute_points(low), compute_points(high)]),
            classify_side(low),
        )
        has_crossing = start_side * classify_side(high) < 0
        low = bisect_boundary(lambda t: classify_side(t) == start_side, low, high, 40)
        return np.vstack([compute_points(low)[has_crossing], extrema, shape.bounds.mean(axis=0)])


def _choose_direction(scene: Scene, mean: Floats, errors: Floats) -> Floats:
    """Return the direction to the best fit of the simplest model that misses ``mean``.

    If all models fit it, return the axis on which the simplest is narrowest relative to the
    others.
    """

    def measure_complexity(index: int) -> tuple[int, float]:
        model = build_model(scene.specs[index])
        return model.dimension, float(model.compute_volume(scene.trials[None])[0])

    is_in_plane = np.isin(np.arange(len(mean)), scene.plane_axes)
    order = sorted(range(len(scene.models)), key=measure_complexity)
    for index in order:
        best = find_best_fit_point(scene.specs[index], scene.n, mean)
        if (
            best is not None
            and (differs := is_in_plane & (np.abs(best - mean) > _MIN_FIT_DISTANCE * errors)).any()
        ):
            return np.where(differs, best - mean, 0)
    widths = np.array(
        [np.ptp(shape.bounds, axis=0) for shape in scene.shapes]
    ) + scene.project_to_plane(errors)
    narrowest = np.argmax(widths.prod(axis=0) / widths[order[0]] ** len(widths))
    return np.eye(len(mean))[scene.plane_axes[narrowest]]
