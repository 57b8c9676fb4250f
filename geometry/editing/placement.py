"""Translate, rotate and scale a drawn model."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import cosdg, sindg

from geometry.base.arrays import Floats
from geometry.editing.domain_constraints import (
    clamp_shift_to_domain,
    compress_into_domain,
    find_max_allowed_fraction,
    find_outermost_points,
)
from geometry.editing.fill import UnfilledShape, wrap_outline_edit
from geometry.editing.model_conversion import to_path
from geometry.editing.transforms import round_shape_points, transform_shape
from geometry.families.family import Family
from geometry.shapes.kinds import Shape, Spline


def apply_placement(
    shape: Shape,
    shift: ArrayLike = (0, 0),
    degrees: float = 0,
    factor: float = 1,
    screen_scale: tuple[float, float] | None = None,
) -> Shape:
    """Rotate and scale a shape about the centre of its bounding box, then translate it.

    Parameters
    ----------
    shape : Shape
    shift : (2,) array_like
        Translation, in data units.
    degrees : float
        Anticlockwise rotation.
    factor : float
        Scale factor.
    screen_scale : (float, float), optional
        For a pointer gesture, lengths along x and y that look equal on screen. The rotation
        is then rigid on screen instead of in data units, and coordinates are rounded to
        less than a pixel.
    """
    matrix, centre = (
        _build_rotation_matrix(degrees, factor, screen_scale),
        shape.bounds.mean(axis=0),
    )
    shift = np.asarray(shift) + (centre - matrix @ centre)
    if screen_scale:
        return round_shape_points(transform_shape(shape, matrix, shift), shape)
    return transform_shape(_prepare_for_rotation(shape, degrees), matrix, shift)


def _build_rotation_matrix(
    degrees: float, factor: float, screen_scale: tuple[float, float] | None
) -> Floats:
    aspect = screen_scale[0] / screen_scale[1] if screen_scale else 1
    cos, sin = factor * cosdg(degrees), factor * sindg(degrees)
    return np.array([[cos, -sin * aspect], [sin / aspect, cos]])


def apply_placement_in_domain(
    family: Family,
    shape: Shape,
    shift: tuple[float, float],
    degrees: float,
    factor: float,
    screen_scale: tuple[float, float],
) -> Shape:
    """Apply as much of a placement as keeps ``shape`` in the domain of ``family``.

    The other parameters are those of `apply_placement`.
    """
    if not family.is_discrete:
        return apply_placement(shape, shift, degrees, factor, screen_scale)
    allowed_shift, centre = (
        clamp_shift_to_domain(family, shape, shift, screen_scale),
        shape.bounds.mean(axis=0),
    )

    def is_allowed(fraction: float) -> bool:
        matrix = _build_rotation_matrix(fraction * degrees, factor**fraction, screen_scale)
        points = (find_outermost_points(shape, matrix) - centre) @ matrix.T + centre + allowed_shift
        return bool(family.geometry.is_in_domain(*points.T).all())

    fraction = find_max_allowed_fraction(is_allowed)
    return compress_into_domain(
        family,
        apply_placement(shape, allowed_shift, fraction * degrees, factor**fraction, screen_scale),
    )


@wrap_outline_edit
def _prepare_for_rotation(shape: UnfilledShape, degrees: float) -> Shape:
    """Convert a spline to a path if refitting it to its rotated points would distort it."""
    if not isinstance(shape, Spline) or len(shape.points) == 2 or not degrees % 90:
        return shape
    return shape if shape.scale[0] == shape.scale[1] else to_path(shape.pieces)
