"""The handles that reshape a model: list, move, add and delete them."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Floats, to_complex, to_xy
from geometry.base.errors import InputError
from geometry.editing import path_handles
from geometry.editing.arcs import build_arc_through_points, build_circle_from_diameter
from geometry.editing.fill import UnfilledShape, remove_fill, wrap_outline_edit
from geometry.editing.rounding import round_significant
from geometry.shapes.kinds import Arc, InterpolatingCurve, Path, Point, Shape
from geometry.shapes.path_data import Step, Subpath

Pair = tuple[float, float]

_HIT_TOLERANCE = 5e-4  # as a fraction of the view: a fifth of a pixel


class Handle(NamedTuple):
    """A point that can be dragged to reshape a model."""

    position: Pair
    anchor: Pair | None = None  # for a Bézier control point, the anchor that it belongs to


def list_handles(shape: Shape) -> list[Handle]:
    """List the handles of ``shape``, in the order that handle indices refer to."""
    shape = remove_fill(shape)
    if isinstance(shape, Point):
        return [Handle(shape.at)]
    if isinstance(shape, InterpolatingCurve):
        return list(map(Handle, _list_points(shape)))
    if isinstance(shape, Arc):
        return [Handle(_to_pair(point)) for point in _compute_arc_handles(shape)]
    path = Subpath.from_path_data(shape.d)
    anchors, sides = path.anchors, {"first": 0, "second": 1}
    return [
        Handle(
            _to_pair(position), _to_pair(anchors[index + sides[part]]) if part in sides else None
        )
        for position, part, index in path_handles.list_path_handles(path)
    ]


def get_handle(shape: Shape, index: int) -> Handle:
    """Return handle ``index`` of ``shape``, without building all those of a long curve."""
    shape = remove_fill(shape)
    items = (
        _get_distinct_knots(shape) if isinstance(shape, InterpolatingCurve) else list_handles(shape)
    )
    if not 0 <= index < len(items):
        raise InputError("this shape has no such handle")
    item = items[index]
    return item if isinstance(item, Handle) else Handle((float(item[0]), float(item[1])))


def find_handle_index(
    shape: Shape, point: Pair, view_size: Pair, preferred_index: int
) -> int | None:
    """Find the handle at a point.

    Parameters
    ----------
    shape : Shape
    point : (float, float)
    view_size : (float, float)
        Width and height of the view, which set the tolerance.
    preferred_index : int
        The handle to choose if it is one of several at ``point``.

    Returns
    -------
    int or None
        The handle's index, or None if there is none at ``point``.
    """
    shape = remove_fill(shape)
    positions = (
        _get_distinct_knots(shape)
        if isinstance(shape, InterpolatingCurve)
        else [item.position for item in list_handles(shape)]
    )
    distances = np.hypot(*(np.subtract(positions, point) / view_size).T)
    if 0 <= preferred_index < len(distances) and distances[preferred_index] < _HIT_TOLERANCE:
        return preferred_index
    return int(distances.argmin()) if distances.min() < _HIT_TOLERANCE else None


@wrap_outline_edit
def move_handle(shape: UnfilledShape, index: int, target: Pair) -> Shape:
    """Return ``shape`` with its handle ``index`` at ``target``."""
    get_handle(shape, index)  # raises if there is no such handle
    if isinstance(shape, Point):
        return shape.replace(at=target)
    if isinstance(shape, InterpolatingCurve):
        points = _list_points(shape)
        return _with_points(shape, [*points[:index], target, *points[index + 1 :]])
    if isinstance(shape, Arc):
        arc_points = _compute_arc_handles(shape)
        arc_points[index] = complex(*target)
        if len(arc_points) == 2:
            return build_circle_from_diameter(arc_points[0], arc_points[1], shape.sweep)
        return build_arc_through_points(*arc_points)
    path = Subpath.from_path_data(shape.d)
    return _to_path(
        path_handles.move_path_handle(
            path, path_handles.list_path_handles(path)[index], complex(*target)
        )
    )


@wrap_outline_edit
def insert_handle(shape: UnfilledShape, point: Pair, scale: Pair) -> Shape:
    """Add a handle where ``shape`` passes nearest to ``point``, in a view of size ``scale``."""
    if isinstance(shape, InterpolatingCurve):
        offsets = (
            shape.pieces.evaluate_all_pieces(np.linspace(0, 1, 51)[1:-1])
            + shape.pieces.origin
            - to_complex(point)
        )
        index = np.hypot(offsets.real / scale[0], offsets.imag / scale[1]).min(axis=1).argmin() + 1
        points = _list_points(shape)
        return _with_points(shape, [*points[:index], point, *points[index:]])
    if isinstance(shape, Path):
        return _to_path(
            path_handles.insert_anchor(Subpath.from_path_data(shape.d), complex(*point), scale)
        )
    raise InputError("points and arcs have a fixed set of handles; make it a smooth curve first")


@wrap_outline_edit
def delete_handle(shape: UnfilledShape, index: int) -> Shape:
    """Return ``shape`` without its handle ``index``."""
    get_handle(shape, index)  # raises if there is no such handle
    if isinstance(shape, InterpolatingCurve):
        points = _list_points(shape)
        del points[index]
        return Point(at=points[0]) if len(set(points)) == 1 else _with_points(shape, points)
    if isinstance(shape, Path):
        path = Subpath.from_path_data(shape.d)
        return _to_path(
            path_handles.delete_path_handle(path, path_handles.list_path_handles(path)[index])
        )
    raise InputError("points and arcs have a fixed set of handles")


def set_closed(shape: Shape, closed: bool) -> Shape:
    """Join the ends of a curve, or open it by removing its last segment and any fill."""
    original, shape = shape, remove_fill(shape)
    if isinstance(shape, Point):
        raise InputError("a point has no ends to join")
    if shape.pieces.closed == closed:
        return original
    if isinstance(shape, InterpolatingCurve):
        return shape.replace(points=_list_points(shape), closed=closed)
    if isinstance(shape, Arc):
        return shape.replace(sweep=math.copysign(360 if closed else 270, shape.sweep))
    path = Subpath.from_path_data(shape.d)
    return _to_path(
        Subpath(path.start, (*path.steps, Step(path.start)) if closed else path.steps[:-1])
    )


def _get_distinct_knots(shape: InterpolatingCurve) -> Floats:
    """Return the knots without a closed curve's repeated one, so no two handles coincide."""
    knots = shape.knots
    return to_xy(knots[:-1] if shape.pieces.closed else knots)


def _list_points(shape: InterpolatingCurve) -> list[Pair]:
    return list(zip(*_get_distinct_knots(shape).T.tolist(), strict=True))


def _with_points(shape: InterpolatingCurve, points: list[Pair]) -> Shape:
    return shape.replace(points=points, closed=shape.pieces.closed)  # type: ignore[return-value]


def _compute_arc_handles(arc: Arc) -> list[complex]:
    fractions = (0, 0.5) if arc.pieces.closed else (0, 0.5, 1)
    angles = (math.radians(arc.start + arc.sweep * fraction) for fraction in fractions)
    return [complex(*arc.center) + cmath.rect(arc.radius, angle) for angle in angles]


def _to_path(path: Subpath) -> Path:
    return Path.parse({"d": str(path)})


def _to_pair(z: complex) -> Pair:
    return round_significant(z.real), round_significant(z.imag)
