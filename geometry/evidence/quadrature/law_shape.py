"""A law's image in the plane: a curve, or a mesh of lines on which one parameter is constant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Complexes, Floats, generate_sobol_points, to_complex, to_xy
from geometry.base.cache import cached, lazy
from geometry.base.formatting import format_number
from geometry.evidence.quadrature.integrals import LawIntegrator, get_integrator
from geometry.evidence.quadrature.manifold import Coordinates
from geometry.families.family import Family
from geometry.formulas.law import Law
from geometry.formulas.source_parser import JEFFREYS
from geometry.shapes.pieces import Pieces, build_cubic_rows

_SAMPLE_COUNT = 2**11
_UNDRAWN_TAIL_MASS = 2e-4  # prior mass beyond the drawn part of an infinite range
_BOUNDS_TAIL_MASS = 0.022  # prior mass beyond the bounds, on each side
_LINE_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # quantiles of each parameter
_DRAWING_TOLERANCE, _COST_TOLERANCE = 3e-4, 2e-9  # of the shape's size
_MAX_PIECES = 4_000


class MeshLine(NamedTuple):
    label: str
    points: Floats


@dataclass(frozen=True)
class LawShape:
    """The projection of a law onto the plane of the two conditions in ``axes``.

    With two parameters, its pieces are the images of the sides of their ranges.
    """

    law: Law
    family: Family
    axes: tuple[int, int] = (0, -1)
    kind = "formula"

    @property
    def dimension(self) -> int:
        return self.law.dimension

    @property
    def integrals(self) -> LawIntegrator:
        return get_integrator(self.law, self.family)

    @cached
    def with_axes(self, axes: tuple[int, int]) -> "LawShape":
        """Return the projection onto the conditions with the indices ``axes``."""
        return self if axes == (0, len(self.law.predictions) - 1) else replace(self, axes=axes)

    @property
    def nbytes(self) -> int:
        return 100 * _SAMPLE_COUNT

    def _predict_points(self, coordinates: Coordinates) -> Floats:
        return self.integrals.manifold.predict_means(coordinates)[..., self.axes]

    @lazy
    def typical_prediction(self) -> Floats:
        """Every condition's prediction at the prior median of each coordinate."""
        return self.integrals.manifold.predict_means(
            [np.array(np.median(samples)) for samples in self._coordinate_samples]
        )

    @lazy
    def _coordinate_samples(self) -> list[Floats]:
        if not self.dimension:
            return []
        return self.integrals.compute_prior((1.0,) * len(self.law.predictions)).sample_coordinates(
            generate_sobol_points(_SAMPLE_COUNT, 2)
        )

    @lazy
    def parameter_samples(self) -> Floats:
        return self.law.evaluate_parameters(self._coordinate_samples)

    @lazy
    def _cuts(self) -> list[Floats]:
        """Values of each coordinate, over the part that is drawn, that resolve every feature."""
        all_cuts = []
        for index, axis in enumerate(self.integrals.manifold.axes):
            cuts = axis.to_coordinates(
                np.arange(len(axis.ends))[:, None], np.linspace(0, 1, 5)
            ).ravel()
            if np.isinf(axis.ends).any():
                quantiles = np.quantile(
                    self._coordinate_samples[index],
                    [_UNDRAWN_TAIL_MASS, *_LINE_QUANTILES, 1 - _UNDRAWN_TAIL_MASS],
                )
                low, high = np.where(
                    np.isinf(axis.ends[[0, -1], [0, 1]]), quantiles[[0, -1]], cuts[[0, -1]]
                )
                cuts = np.append(cuts, quantiles).clip(low, high)
            all_cuts.append(np.unique(cuts))
        return all_cuts

    def _predict_on_grid(self, cuts: list[Floats]) -> Floats:
        grid = [
            np.interp(
                np.linspace(
                    0, len(axis_cuts) - 1, min(8 * len(axis_cuts), 1 + 2 ** (12 // len(cuts)))
                ),
                np.arange(len(axis_cuts)),
                axis_cuts,
            )
            for axis_cuts in cuts
        ]
        return self._predict_points(np.ix_(*grid)).reshape(-1, 2)

    @lazy
    def extent(self) -> Floats:
        """The minimum and maximum of all predictions, as two rows."""
        points = self._predict_on_grid(
            [axis.to_coordinates(*axis.build_grid(16)) for axis in self.integrals.manifold.axes]
        )
        return np.array([points.min(axis=0), points.max(axis=0)])

    @lazy
    def bounds(self) -> Floats:
        """The extent or, with distributions or distant poles, the box of the central 95%."""
        has_distribution = any(parameter.distribution for parameter in self.law.parameters)
        if not self.dimension or (self.law.prior == JEFFREYS and not has_distribution):
            return self.extent
        predictions = self._predict_points(self._coordinate_samples)
        central = np.quantile(predictions, [_BOUNDS_TAIL_MASS, 1 - _BOUNDS_TAIL_MASS], axis=0)
        is_concentrated = np.ptp(self.extent, axis=0).max() > 30 * np.ptp(central, axis=0).max()
        return central if has_distribution or is_concentrated else self.extent

    def _evaluate_path(self, coordinates: list[Floats], index: int) -> tuple[Complexes, Complexes]:
        """Return points in the plane, and their derivatives in coordinate ``index``."""
        velocities = np.moveaxis(
            self.integrals.manifold.compute_jacobian(coordinates)[index], 0, -1
        )[..., self.axes]
        return to_complex(self._predict_points(coordinates)), to_complex(np.nan_to_num(velocities))

    def _build_pieces(self, tolerance: float) -> Pieces:
        if not self.dimension:
            return Pieces.from_rows(complex(*self.bounds[0]), [], closed=False)
        cuts, size = self._cuts, np.ptp(self.bounds, axis=0)
        error_scale = _ErrorScale(
            self.bounds.mean(axis=0), np.where(size > 0, size, size.max() or 1), tolerance
        )
        if self.dimension == 1:
            sides = [
                _fit_hermite_cubics(
                    lambda values: self._evaluate_path([values], 0), cuts[0], error_scale
                )
            ]
        else:
            sides = [
                _fit_hermite_cubics(
                    self._make_side_path(index, cuts[1 - index][end]),
                    cuts[index][::direction],
                    error_scale,
                )
                for index, end, direction in ((0, 0, 1), (1, -1, 1), (0, -1, -1), (1, 0, -1))
            ]
        rows = np.concatenate(sides)
        is_moving = (
            error_scale.normalise_errors(
                rows[:, 0], np.abs(to_xy(rows[:, 1:4])).sum(axis=1) @ [1, 1j]
            )
            > 1e-6
        )
        rows, origin = rows[is_moving if is_moving.any() else slice(1)], rows[0, 0]
        is_closed = (
            error_scale.normalise_errors(origin, rows[-1, :4].sum() - origin) * tolerance < 1e-9
        )
        rows[:, 0] -= origin
        return Pieces(origin, rows, bool(is_closed))

    def _make_side_path(
        self, index: int, fixed: float
    ) -> Callable[[Floats], tuple[Complexes, Complexes]]:
        return lambda values: self._evaluate_path(
            [values, np.array(fixed)][:: 1 - 2 * index], index
        )

    @lazy
    def pieces(self) -> Pieces:
        return self._build_pieces(_COST_TOLERANCE)

    @lazy
    def coarse_pieces(self) -> Pieces:
        return self._build_pieces(_DRAWING_TOLERANCE)

    def trace_points(self, count: int = 400) -> Floats:
        """Return about ``count`` points along the curve or the outline, for drawing."""
        return self.coarse_pieces.trace_points(count) if self.dimension else self.bounds[:1]

    @lazy
    def mesh_lines(self) -> list[MeshLine]:
        """Lines on which one parameter is at a prior quantile, so denser where the prior is."""
        if self.dimension < 2:
            return []
        law, values, lines = self.law, self.parameter_samples, []
        for index, parameter in enumerate(law.parameters):
            cuts = self._cuts[1 - index]
            varying = np.interp(np.linspace(0, len(cuts) - 1, 129), np.arange(len(cuts)), cuts)
            levels = np.quantile(values[index], _LINE_QUANTILES)
            decimals = -int(np.floor(np.log10(np.diff(levels).min() / 2 + 1e-300)))
            for level in levels.round(min(decimals, 300)):
                fixed = np.full(len(varying), level)
                if index:  # the second parameter is linear in its coordinate
                    start, end = (
                        law.evaluate_parameters([varying, np.array(s)])[1] for s in (0.0, 1.0)
                    )
                    with np.errstate(all="ignore"):
                        fixed = (level - start) / (end - start)
                is_in_range = (fixed >= self._cuts[index][0]) & (fixed <= self._cuts[index][-1])
                if is_in_range.sum() > 1:
                    points = self._predict_points(
                        [fixed[is_in_range], varying[is_in_range]][:: 1 - 2 * index]
                    )
                    lines.append(
                        MeshLine(f"{parameter.name} = {format_number(level, '.9g')}", points)
                    )
        return lines


class _ErrorScale(NamedTuple):
    centre: Floats
    size: Floats
    tolerance: float

    def normalise_errors(self, points: Complexes, deviations: Complexes) -> Floats:
        """Divide ``deviations`` by the tolerance, which grows at distant ``points``."""
        scale = np.maximum(self.size, np.abs(to_xy(points) - self.centre) / 2)
        allowed = self.tolerance * scale + 1e-15 * np.abs(to_xy(points))
        return (np.abs(to_xy(deviations)) / allowed).max(axis=-1)


def _fit_hermite_cubics(
    evaluate_path: Callable[[Floats], tuple[Complexes, Complexes]],
    cuts: Floats,
    error_scale: _ErrorScale,
) -> Complexes:
    """Return cubic Hermite pieces between ``cuts``, subdivided until within the tolerance."""
    # The outer fractions lie just inside, to get the one-sided tangent at each end.
    fractions = np.array([1e-11, 0.3, 0.7, 1 - 1e-11])[:, None]
    for _ in range(60):
        points, derivatives = evaluate_path(cuts[:-1] + np.diff(cuts) * fractions)
        ends = evaluate_path(cuts)[0]
        chords, velocities = np.diff(ends), derivatives[[0, -1]] * np.diff(cuts)
        v0, v1 = np.where(
            np.abs(velocities) < 4 * np.abs(points - ends[:-1]).max(axis=0), velocities, 0
        )
        rows = build_cubic_rows(ends[:-1], v0, 3 * chords - 2 * v0 - v1, v0 + v1 - 2 * chords)
        deviations = np.polynomial.polynomial.polyval(fractions, rows.T[:4], tensor=False) - points
        errors = error_scale.normalise_errors(points, deviations)[1:-1].max(axis=0)
        split_counts = np.where(
            np.abs(np.diff(cuts)) > 1e-13 * np.abs(cuts[1:]), np.ceil(errors**0.25).clip(1, 8), 1
        )
        if split_counts.max() == 1 or split_counts.sum() > _MAX_PIECES:
            break
        cuts = np.interp(
            np.arange(split_counts.sum() + 1), np.append(0, np.cumsum(split_counts)), cuts
        )
    return rows
