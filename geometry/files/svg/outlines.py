"""The subpaths that a path or a basic shape draws, in its own coordinates."""

from geometry.base.errors import InputError
from geometry.files.svg.tree import SvgNode
from geometry.files.svg.values import strip_separators
from geometry.shapes.path_data import Subpath, parse_subpaths


def parse_outline(node: SvgNode) -> list[Subpath]:
    """Return the subpaths of a path or basic shape, in ``node``'s local coordinates."""
    d = _to_path_data(node).strip()
    try:
        return [] if d in ("", "none") else parse_subpaths(d)
    except InputError as error:
        raise InputError(f"in {node.label!r:.60}: {error.reason}") from None


def _to_path_data(node: SvgNode) -> str:
    match node.tag:
        case "path":
            return _read_css_path(node) if "d" in node.style else node.element.get("d", "")
        case "line":
            return "M {} {} L {} {}".format(*map(node.resolve_length, ("x1", "y1", "x2", "y2")))
        case "polyline" if points := node.element.get("points", "").strip():
            return f"M {points}"
        case "polygon" if points := node.element.get("points", "").strip():
            return f"M {points} Z"
        case "circle":
            return _format_ellipse_path(node, node.resolve_length("r"), node.resolve_length("r"))
        case "ellipse":
            return _format_ellipse_path(node, *_resolve_radii(node))
        case "rect":
            return _format_rectangle_path(node)
    return ""


def _read_css_path(node: SvgNode) -> str:
    if node.get_keyword("d") == "none":
        return ""
    with node.wrap_parse_errors("d"):
        (call,) = node.style["d"]
        (text,) = strip_separators(getattr(call, "arguments", []))
        if text.type != "string":
            raise ValueError(f"path() should contain a string, not a {text.type} token")
    return text.value


def _resolve_radii(node: SvgNode) -> tuple[float, float]:
    rx = node.resolve_length("rx", node.resolve_length("ry"))
    return rx, node.resolve_length("ry", rx)


def _format_ellipse_path(node: SvgNode, rx: float, ry: float) -> str:
    if min(rx, ry) <= 0:
        return ""
    x, y = node.resolve_length("cx"), node.resolve_length("cy")
    ends = [(x, y + ry), (x - rx, y), (x, y - ry), (x + rx, y)]
    return f"M {x + rx} {y} " + " ".join(f"A {rx} {ry} 0 0 1 {a} {b}" for a, b in ends)


def _format_rectangle_path(node: SvgNode) -> str:
    left, top, width, height = map(node.resolve_length, ("x", "y", "width", "height"))
    if min(width, height) <= 0:
        return ""
    right, bottom = left + width, top + height
    rx, ry = _resolve_radii(node)
    if min(rx, ry) <= 0:
        return f"M {left} {top} H {right} V {bottom} H {left} Z"
    rx, ry = min(rx, width / 2), min(ry, height / 2)
    dx, dy, corner = width - 2 * rx, height - 2 * ry, f"a {rx} {ry} 0 0 1"
    return (
        f"M {left + rx} {top} h {dx} {corner} {rx} {ry} v {dy} {corner} {-rx} {ry} "
        f"h {-dx} {corner} {-rx} {-ry} v {-dy} {corner} {rx} {-ry} Z"
    )
