"""Constrain edits to the domain of a count family. Under Gaussian noise nothing is constrained.

The domain is where x, y and a few decreasing cells, such as 1 − x, are non-negative.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.roots import bisect_boundary
from geometry.editing.handles import Pair, get_handle, move_handle
from geometry.editing.rounding import count_decimals, round_points
from geometry.editing.transforms import transform_shape
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.families.counts import ZERO_CELL_TOLERANCE, CountFamily
from geometry.families.family import Family
from geometry.shapes.kinds import PlaneShape, Shape

_BISECTION_STEPS = 7
_EDGE_NORMALS = np.array([[1.0, 0], [0, 1], [1, 1]])  # of every edge that a domain can have


def find_outermost_points(shape: PlaneShape, matrix: ArrayLike = ((1, 0), (0, 1))) -> Floats:
    """Find points of a shape that include the nearest to each possible edge of a domain.

    Parameters
    ----------
    shape : PlaneShape
    matrix : (2, 2) array_like
        A linear map, after which the points are extreme.

    Returns
    -------
    (count, 2) array
        The points, before the map.
    """
    if not shape.dimension:
        return shape.bounds
    pieces = shape.coarse_pieces if isinstance(shape, LawShape) else shape.pieces
    return pieces.find_extreme_points(_EDGE_NORMALS @ np.asarray(matrix, float))


def is_shape_in_domain(family: Family, shape: PlaneShape) -> bool:
    """Return whether all of ``shape`` lies in the domain of ``family``."""
    return not family.is_discrete or bool(
        family.geometry.is_in_domain(*find_outermost_points(shape).T).all()
    )


def find_nearest_data_set(family: Family, mean: ArrayLike, n: Floats) -> list[float]:
    """Return the means nearest to ``mean`` that ``family`` can produce with sample sizes ``n``."""
    return family.geometry.round_to_lattice(family.geometry.project_to_domain(mean), n).tolist()


def compress_into_domain(family: Family, shape: Shape) -> Shape:
    """Scale ``shape`` so that sides outside the domain move to its edge, and the others stay."""
    if not isinstance(family, CountFamily) or is_shape_in_domain(family, shape):
        return shape
    points = find_outermost_points(shape)
    low, high = bounds = np.array([points.min(axis=0), points.max(axis=0)])
    start, end = bounds.clip(0, 1 if family.is_bounded else None)
    factors = np.divide(end - start, high - low, out=np.ones(2), where=high > low)
    spans = (find_outermost_points(shape, np.diag(factors)) - low) * factors
    available, required = (
        family.to_unclipped_cells(start)[2:],
        -family.to_cell_steps(spans)[2:].min(axis=1),
    )
    factors *= min(
        [1, *(available[required > ZERO_CELL_TOLERANCE] / required[required > ZERO_CELL_TOLERANCE])]
    )
    if factors.min() <= 0:
        raise InputError(f"this lies outside the plane, where {family.text.domain_constraint}")
    return transform_shape(shape, np.diag(factors), start - factors * low)


def move_handle_in_domain(
    family: Family, shape: Shape, index: int, target: Pair, view_size: Pair
) -> Shape:
    """Move a handle as far toward a target as the domain allows, sliding along its edge.

    Parameters
    ----------
    family : Family
    shape : Shape
    index : int
        The handle's index.
    target : (float, float)
    view_size : (float, float)
        Width and height of the view, to whose pixels a constrained position is rounded.
    """
    shape = compress_into_domain(family, shape)  # a spline fitted to a formula may lie just outside
    if is_shape_in_domain(family, unconstrained := move_handle(shape, index, target)):
        return unconstrained

    def move_to(point: Floats) -> Shape:
        x, y = point.tolist()
        return move_handle(shape, index, (x, y))

    def advance_point(start: Floats, step: Floats) -> Floats:
        def interpolate_point(fraction: float) -> Floats:
            return round_points(start + fraction * step, view_size) if fraction else start

        return interpolate_point(
            find_max_allowed_fraction(
                lambda fraction: is_shape_in_domain(family, move_to(interpolate_point(fraction)))
            )
        )

    point = start = np.array(get_handle(shape, index).position)
    for axes in ((1, 1), (1, 0), (0, 1)):
        point = advance_point(point, (target - point) * axes)
    return shape if (point == start).all() else move_to(point)


def find_max_allowed_fraction(is_allowed: Callable[[float], bool]) -> float:
    """Bisect for the largest fraction in [0, 1] that satisfies ``is_allowed``.

    Zero is assumed to be allowed, and an `InputError` counts as not allowed.
    """

    def is_valid(fraction: float) -> bool:
        with suppress(InputError):
            return is_allowed(float(fraction))
        return False

    return 1 if is_valid(1) else float(bisect_boundary(is_valid, 0.0, 1.0, _BISECTION_STEPS))


def clamp_shift_to_domain(
    family: Family, shape: PlaneShape, shift: Pair, view_size: Pair
) -> Floats:
    """Return the translation nearest to ``shift`` that keeps ``shape`` in the domain.

    For a count family it is a whole number of pixels of a view of ``view_size``.
    """
    if not isinstance(family, CountFamily):
        return np.array(shift)
    points = find_outermost_points(shape)
    margins = family.to_unclipped_cells(points).min(axis=1).clip(0)
    projected = family.geometry.project_to_nonnegative(margins, np.array(shift), np.zeros(2))
    pixel = 10.0 ** -np.array([count_decimals(span) for span in view_size])
    for round_function in (np.round, np.trunc, np.floor):
        allowed = round_points(round_function(projected / pixel) * pixel, view_size)
        if family.geometry.is_in_domain(*(points + allowed).T).all():
            return allowed
    return np.zeros(2)
