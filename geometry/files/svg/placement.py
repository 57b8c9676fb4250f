"""Shape positioning: transforms, their origins and reference boxes, and nested viewports."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import product

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.files.svg.outlines import parse_outline
from geometry.files.svg.tree import SHAPE_TAGS, UNSUPPORTED_TAGS, SvgNode
from geometry.files.svg.values import (
    Token,
    apply_origin,
    build_matrix,
    build_translation,
    parse_keyword,
    parse_transform_function,
    strip_separators,
)

_TRANSFORM_PROPERTIES = (
    "translate",
    "rotate",
    "scale",
    "transform",
)  # in the order that they compose
_ORIGIN_FRACTIONS = {"left": 0, "top": 0, "center": 0.5, "right": 1, "bottom": 1}
_ALIGNMENTS = {"min": 0, "mid": 0.5, "max": 1}


def iter_visible_shapes(root: SvgNode) -> Iterator[tuple[SvgNode, Floats]]:
    """Yield each visible shape under ``root``, with its 3×3 matrix to root viewBox units."""
    layout = _Layout()

    def visit_node(node: SvgNode, parent_matrix: Floats) -> Iterator[tuple[SvgNode, Floats]]:
        if node.is_zero("opacity") or not (node.children or _is_visible(node)):
            return
        total = parent_matrix @ layout.get_matrix(node)
        if total[0, 0] * total[1, 1] == total[0, 1] * total[1, 0]:
            return  # a singular matrix renders nothing
        if node.tag in SHAPE_TAGS:
            yield node, total
        for child in node.children:
            yield from visit_node(child, total)

    return visit_node(root, build_matrix())


def _is_visible(node: SvgNode) -> bool:
    is_hidden = node.get_keyword("visibility") in ("hidden", "collapse")
    return (
        node.tag in SHAPE_TAGS
        and not is_hidden
        and (node.has_paint("fill") or node.has_paint("stroke"))
    )


class _Layout:
    """Caches matrices and bounding boxes, so that nested groups measure each element once."""

    def __init__(self) -> None:
        self.get_matrix = cache(self._compute_matrix)
        self.get_corners = cache(self._compute_corners)

    def _compute_matrix(self, node: SvgNode) -> Floats:
        """Return the matrix from ``node``'s local coordinates to its parent's."""
        if node.parent:
            return self._compute_transform(node) @ _compute_content_matrix(node)
        if not any(name in node.style for name in _TRANSFORM_PROPERTIES):
            return build_matrix()
        inner = _compute_content_matrix(node)  # the root's transform applies in page pixels
        return np.linalg.pinv(inner) @ self._compute_transform(node) @ inner

    def _compute_transform(self, node: SvgNode) -> Floats:
        names = [
            n for n in _TRANSFORM_PROPERTIES if n in node.style and node.get_keyword(n) != "none"
        ]
        if not names:
            return build_matrix()
        left, top, width, height = self._compute_reference_box(node)
        parse_x, parse_y = (
            partial(node.convert_length, reference=reference) for reference in (width, height)
        )
        total = build_matrix()
        for name in names:
            with node.wrap_parse_errors(name):
                for function_name, arguments in _iter_transform_functions(name, node.style[name]):
                    total = total @ parse_transform_function(
                        function_name, arguments, parse_x, parse_y
                    )
        with node.wrap_parse_errors("transform-origin"):
            x, y = _resolve_transform_origin(node, width, height)
        return apply_origin(left + x, top + y, total)

    def _compute_reference_box(self, node: SvgNode) -> tuple[float, float, float, float]:
        if not node.parent:
            return 0, 0, *node.size
        box = node.get_keyword("transform-box")
        if box not in ("fill-box", "content-box", "stroke-box", "border-box"):
            return 0, 0, *node.viewport
        corners, margin = self.get_corners(node), 0.0
        if box in ("stroke-box", "border-box"):
            if node.tag not in ("rect", "circle", "ellipse"):
                raise InputError(f"the transform-box of {node.label!r:.60} cannot be measured")
            margin = node.resolve_length("stroke-width", 1) / 2 if node.has_paint("stroke") else 0
        if not len(corners):
            return 0, 0, 0, 0
        (left, top), (width, height) = corners.min(axis=0), np.ptp(corners, axis=0)
        return left - margin, top - margin, width + 2 * margin, height + 2 * margin

    def _compute_corners(self, node: SvgNode) -> Floats:
        """Return the corners of ``node``'s bounding box in local coordinates, if it has one."""
        if node.tag in UNSUPPORTED_TAGS:
            raise InputError("a transform-box depends on the size of text or of an image")
        points = [
            (z.real, z.imag)
            for subpath in parse_outline(node)
            for z in subpath.find_extreme_points()
        ]
        for child in node.children:
            child_matrix = self.get_matrix(child)
            points += (
                self.get_corners(child) @ child_matrix[:2, :2].T + child_matrix[:2, 2]
            ).tolist()
        if not points:
            return np.empty((0, 2))
        return np.array([*product(*zip(np.min(points, 0), np.max(points, 0), strict=True))])


def _iter_transform_functions(name: str, value: list[Token]) -> Iterator[tuple[str, list[Token]]]:
    if name != "transform":
        yield name, value
        return
    tokens = iter(value)
    for token in tokens:
        if token.type == "function":
            yield token.lower_name, strip_separators(token.arguments)
        elif (brackets := next(tokens, token)).type == "() block":  # as in "scale (2)"
            yield parse_keyword([token]), strip_separators(brackets.content)
        else:
            raise ValueError(f"transform should list functions, not a {token.type} token")


def _resolve_transform_origin(node: SvgNode, width: float, height: float) -> tuple[float, float]:
    if "transform-origin" not in node.style:
        return (0, 0) if node.parent else (width / 2, height / 2)
    first, second, *_ = *([token] for token in node.style["transform-origin"]), []
    if parse_keyword(first) in ("top", "bottom") or parse_keyword(second) in ("left", "right"):
        first, second = second, first

    def resolve_offset(value: list[Token], reference: float) -> float:
        side = parse_keyword(value) if value else "center"
        return (
            _ORIGIN_FRACTIONS[side] * reference
            if side in _ORIGIN_FRACTIONS
            else node.convert_length(value[0], reference)
        )

    return resolve_offset(first, width), resolve_offset(second, height)


def _compute_content_matrix(node: SvgNode) -> Floats:
    """Return the matrix that a <use>, <svg> or <symbol> applies in addition to its transform."""
    if not (node.is_viewport or node.tag == "use"):
        return build_matrix()
    translation = (
        build_translation(node.resolve_length("x"), node.resolve_length("y"))
        if node.parent
        else build_matrix()
    )
    if not (node.is_viewport and node.view_box):
        return translation
    start, extent = np.reshape(node.view_box, (2, 2))
    if min(*extent, *node.size) <= 0:
        return build_matrix(a=0, d=0)
    aspect_ratio = " ".join(
        parse_keyword([token]) for token in node.style.get("preserveAspectRatio", [])
    )
    scale = node.size / extent
    if "none" not in aspect_ratio:
        scale[:] = scale.max() if "slice" in aspect_ratio else scale.min()
    alignment = [
        _ALIGNMENTS[name] for name in re.findall("min|mid|max", aspect_ratio)[:2] or ["mid"]
    ]
    x, y = (node.size - scale * extent) * alignment - scale * start
    return translation @ build_matrix(a=scale[0], d=scale[1], e=x, f=y)
