"""The visible shapes of an SVG drawing, in its viewBox units with y up. Nothing is ever fetched."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from tinycss2.color3 import RGBA, parse_color

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.limits import MAX_MAGNITUDE, MAX_POINTS
from geometry.editing.transforms import transform_shape
from geometry.files.file_io import decode_text
from geometry.files.svg.document import DrawingLimits, parse_svg
from geometry.files.svg.outlines import parse_outline
from geometry.files.svg.placement import iter_visible_shapes
from geometry.files.svg.tree import SvgNode, build_render_tree
from geometry.shapes.kinds import Path, Polyline, Shape
from geometry.shapes.path_data import Subpath

_NAME_ATTRIBUTES = ("{http://www.inkscape.org/namespaces/inkscape}label", "data-name", "id")


class ShapeRole(IntEnum):
    """A shape's inferred purpose, in decreasing order of how likely it is to be a model."""

    CURVE = 0
    AREA = 1
    RULE = 2  # an axis, a grid line or a frame
    SPECK = 3
    BACKGROUND = 4


class Drawing(NamedTuple):
    """The shapes of an SVG file, with a name, a role and a fill flag for each."""

    names: list[str]
    shapes: list[Shape]
    notes: list[str]  # on subpaths that could not be used
    roles: list[ShapeRole]
    is_filled: list[bool]  # whether the drawing fills each shape


def is_drawing(data: bytes) -> bool:
    """Return whether ``data`` starts with an XML or SVG tag, in any encoding that XML allows."""
    prefix = data[:1000].replace(b"\0", b"")
    return bool(re.match(rb"[\xef\xbb\xbf\xff\xfe\s]*<([?!]|([\w.-]+:)?svg\b)", prefix))


def read_drawing_shapes(data: bytes, max_curves: int) -> tuple[list[str], list[Shape], list[str]]:
    """Return only the ``names``, ``shapes`` and ``notes`` of `read_drawing`."""
    return read_drawing(data, max_curves)[:3]


def read_drawing(data: bytes, max_curves: int) -> Drawing:
    """Read each visible subpath of an SVG file as a shape, in file order.

    Parameters
    ----------
    data : bytes
        The file's contents.
    max_curves : int
        Limit on the number of subpaths. The other limits are proportional to it.

    Returns
    -------
    Drawing

    Raises
    ------
    InputError
        If the SVG is invalid, exceeds a limit, or has no usable shape.
    """
    names, shapes, notes, nodes = [], [], [], []
    for number, (node, subpath, matrix) in enumerate(_collect_subpaths(data, max_curves), 1):
        name = _find_name(node) or f"{node.tag.capitalize()} {number}"
        try:
            shapes.append(_to_transformed_shape(subpath, matrix))
        except InputError as error:
            notes.append(f"Skipped {name[:60]}: {error.reason}.")
        else:
            names.append(name)
            nodes.append(node)
    if not shapes:
        raise InputError(" ".join(["the drawing has no visible paths or shapes.", *notes[:3]]))
    max_extent = max(map(_measure_extent, shapes))
    roles = [
        _classify_shape(node, shape, max_extent) for node, shape in zip(nodes, shapes, strict=True)
    ]
    return Drawing(names, shapes, notes, roles, [node.has_paint("fill") for node in nodes])


def _collect_subpaths(data: bytes, max_curves: int) -> list[tuple[SvgNode, Subpath, Floats]]:
    limits = DrawingLimits(max_curves)
    subpaths = []
    try:
        root = build_render_tree(parse_svg(decode_text(data), limits.elements), limits)
        with np.errstate(all="ignore"):  # a matrix that overflows is rejected where it is used
            for node, matrix in iter_visible_shapes(root) if root else []:
                subpaths += [(node, subpath, matrix) for subpath in parse_outline(node)]
                if len(subpaths) > max_curves:
                    raise InputError(
                        f"the drawing holds more than the limit of {max_curves:,} curves"
                    )
    except RecursionError:
        raise InputError("the drawing’s styles nest too deeply to be read") from None
    return subpaths


def _find_name(node: SvgNode) -> str:
    """Return the name of ``node``, or else of a group that contains only that node."""
    names = [node.element.get(attribute) for attribute in _NAME_ATTRIBUTES] + [
        node.element.findtext("{*}title")
    ]
    if name := next(filter(None, names), "").strip():
        return " ".join(name[:200].split())
    group = node.parent
    return _find_name(group) if group and group.parent and len(group.children) == 1 else ""


def _to_transformed_shape(subpath: Subpath, matrix: Floats) -> Shape:
    if not np.abs(matrix).max() <= MAX_MAGNITUDE:
        raise InputError(f"its transform is past the limit of ±{MAX_MAGNITUDE:g}")
    if len(subpath.steps) > MAX_POINTS:
        raise InputError(f"it has {len(subpath.steps):,} pieces, and the limit is {MAX_POINTS:,}")
    shape: Shape
    if any(step.controls or step.ellipse for step in subpath.steps):
        shape = Path.parse({"d": str(subpath)})
    else:
        anchors = subpath.anchors[:-1] if subpath.closed else subpath.anchors
        points = [(z.real, z.imag) for z in anchors]
        shape = Polyline.parse({"points": points, "closed": subpath.closed})
    y_up = matrix[:2] * [[1], [-1]]
    return transform_shape(shape, y_up[:, :2], y_up[:, 2])


def _measure_extent(shape: Shape) -> float:
    return float(np.ptp(shape.bounds, axis=0).max())


def _classify_shape(node: SvgNode, shape: Shape, max_extent: float) -> ShapeRole:
    if _measure_extent(shape) < max_extent / 10:
        return ShapeRole.SPECK
    if _is_axis_aligned(shape):
        if node.has_paint("fill") and np.ptp(shape.bounds, axis=0).all():
            return ShapeRole.BACKGROUND
        if not _is_coloured(node):
            return ShapeRole.RULE
    return ShapeRole.AREA if node.has_paint("fill") else ShapeRole.CURVE


def _is_axis_aligned(shape: Shape) -> bool:
    """Return whether ``shape`` is a polyline of up to four points with axis-parallel segments."""
    if not isinstance(shape, Polyline) or len(shape.points) > 4:
        return False
    return bool(
        np.abs(np.diff(shape.points, axis=0)).min(axis=1).max() < 1e-6 * _measure_extent(shape)
    )


def _is_coloured(node: SvgNode) -> bool:
    colour = parse_color(node.style["stroke"][0]) if node.has_paint("stroke") else None
    return isinstance(colour, RGBA) and bool(np.ptp(colour[:3]) > 0.15)
