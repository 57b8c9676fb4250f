"""Affine transformations of a whole shape."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats, to_complex
from geometry.base.errors import InputError
from geometry.editing.fill import UnfilledShape, filled, wrap_outline_edit
from geometry.editing.rounding import round_points, round_significant
from geometry.scene.view import View
from geometry.shapes.kinds import Arc, InterpolatingCurve, Path, Point, Region, Shape, Spline
from geometry.shapes.path_data import Ellipse, Step, Subpath


@dataclass(frozen=True)
class _AffineMap:
    matrix: Floats
    shift: complex

    def transform_vector(self, z: complex) -> complex:
        return complex(*self.matrix @ (z.real, z.imag))

    def __call__(self, z: complex) -> complex:
        return self.transform_vector(z) + self.shift

    def transform_point(self, point: tuple[float, float]) -> tuple[float, float]:
        z = self(complex(*point))
        return round_significant(z.real), round_significant(z.imag)

    @property
    def is_reflection(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def is_similarity(self) -> bool:
        return cmath.isclose(
            self.transform_vector(1j),
            self.transform_vector(1) * (-1j if self.is_reflection else 1j),
            rel_tol=1e-13,
        )


@wrap_outline_edit
def transform_shape(shape: UnfilledShape, matrix: ArrayLike, shift: ArrayLike = (0, 0)) -> Shape:
    """Apply the affine map x → matrix·x + shift to a shape.

    Parameters
    ----------
    shape : Shape
    matrix : (2, 2) array_like
    shift : (2,) array_like

    Returns
    -------
    Shape
        The exact image, except that a spline is refitted to its mapped points when they are
        skewed. An arc becomes a path unless the map is a similarity.
    """
    affine = _AffineMap(np.asarray(matrix, float), complex(to_complex(shift)))
    if isinstance(shape, Point):
        return shape.replace(at=affine.transform_point(shape.at))
    if isinstance(shape, Spline):
        scale = [
            round_significant(length, 12) for length in np.hypot(*(affine.matrix * shape.scale).T)
        ]
        return shape.replace(points=[*map(affine.transform_point, shape.points)], scale=scale)
    if isinstance(shape, InterpolatingCurve):
        return shape.replace(points=[*map(affine.transform_point, shape.points)])
    if isinstance(shape, Arc) and affine.is_similarity:
        radius_vector = affine.transform_vector(cmath.rect(shape.radius, math.radians(shape.start)))
        return shape.replace(
            center=affine.transform_point(shape.center),
            radius=round_significant(abs(radius_vector)),
            start=round(math.degrees(cmath.phase(radius_vector)) % 360, 12),
            sweep=-shape.sweep if affine.is_reflection else shape.sweep,
        )
    path = (
        _convert_arc_to_subpath(shape)
        if isinstance(shape, Arc)
        else Subpath.from_path_data(shape.d)
    )
    steps = tuple(
        Step(
            affine(step.end),
            tuple(map(affine, step.controls)),
            _transform_ellipse(step.ellipse, affine),
        )
        for step in path.steps
    )
    return Path.parse({"d": str(Subpath(affine(path.start), steps))})


def round_shape_points(shape: Shape, original: Shape) -> Shape:
    """Round the points of ``shape`` to keep links short, unless it has the size of ``original``."""
    if isinstance(shape, Region):
        try:
            return filled(round_shape_points(shape.outline, original))
        except InputError:  # rounding can collapse a thin region
            return shape
    if not isinstance(shape, InterpolatingCurve) or len(shape.points) > 60:
        return shape
    size = np.ptp(shape.bounds, axis=0)
    if np.allclose(size, np.ptp(original.bounds, axis=0), rtol=1e-9, atol=0):
        return shape  # a pure translation
    return shape.replace(
        points=round_points(shape.points, np.where(size > 0, size, size.max()), 1000).tolist()
    )


def fit_shapes_to_view(shapes: list[Shape], view: View, keep_aspect: bool) -> list[Shape]:
    """Translate and scale shapes together, so that they fill the central 80% of a view.

    Parameters
    ----------
    shapes : list of Shape
    view : View
    keep_aspect : bool
        Whether x and y are scaled by the same factor.
    """
    corners = np.concatenate([shape.bounds for shape in shapes])
    low, high = corners.min(axis=0), corners.max(axis=0)
    factors = 0.8 * np.array(view.size) / np.where(high > low, high - low, np.nan)
    min_factor = min(factors[high > low], default=1.0)
    factors = np.where(keep_aspect | (high == low), min_factor, factors)
    shift = view.corners.mean(axis=0) - factors * (low + high) / 2
    return [transform_shape(shape, np.diag(factors), shift) for shape in shapes]


def _transform_ellipse(ellipse: Ellipse | None, affine: _AffineMap) -> Ellipse | None:
    if ellipse is None or (affine.matrix == np.eye(2)).all():
        return ellipse
    direction = cmath.rect(1, math.radians(ellipse.rotation))
    a, b = (
        affine.transform_vector(direction * ellipse.rx),
        affine.transform_vector(direction * 1j * ellipse.ry),
    )
    axes, (rx, ry), _ = np.linalg.svd([[a.real, b.real], [a.imag, b.imag]])
    rotation = math.degrees(math.atan2(axes[1, 0], axes[0, 0]))
    return Ellipse(rx, ry, rotation, ellipse.large, ellipse.anticlockwise != affine.is_reflection)


def _convert_arc_to_subpath(arc: Arc) -> Subpath:
    """Split ``arc`` into steps of at most 120°: near 180°, endpoints barely fix the centre."""
    count = math.ceil(abs(arc.sweep) / 120)
    angles = np.radians(arc.start + arc.sweep * np.arange(count + 1) / count)
    points = (complex(*arc.center) + arc.radius * np.exp(1j * angles)).tolist()
    if abs(arc.sweep) == 360:
        points[-1] = points[0]
    ellipse = Ellipse(arc.radius, arc.radius, 0, False, arc.sweep > 0)
    return Subpath(points[0], tuple(Step(end, (), ellipse) for end in points[1:]))
