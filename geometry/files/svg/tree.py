"""The render tree: a drawing's displayed elements and styles, with every <use> expanded."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from xml.etree.ElementTree import Element

from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.files.svg import values
from geometry.files.svg.document import DrawingLimits, get_href_id
from geometry.files.svg.styles import Cascade, MeteredElement, Style

SHAPE_TAGS = {"path", "line", "polyline", "polygon", "rect", "circle", "ellipse"}
UNSUPPORTED_TAGS = {"text", "image", "foreignObject"}
_GROUP_TAGS = {"svg", "g", "a", "switch", "use"}
_MAX_DEPTH = 100
_DEFAULT_SIZE = (300.0, 150.0)  # of an image that specifies no size


@dataclass(eq=False)
class SvgNode:
    """An element of the render tree, with its computed style."""

    element: Element
    tag: str
    style: Style
    parent: "SvgNode | None"
    children: list["SvgNode"] = field(default_factory=list)

    @contextmanager
    def wrap_parse_errors(self, name: str) -> Iterator[None]:
        """Convert `ValueError` to an `InputError` that names the property and the element."""
        try:
            yield
        except InputError:
            raise
        except ValueError:
            raise InputError(f"the {name} of {self.label!r:.60} cannot be read") from None

    @property
    def label(self) -> str:
        return self.element.get("id") or self.tag

    def get_keyword(self, name: str) -> str:
        """Return the keyword value of property ``name``, or "" if it has none."""
        return values.parse_keyword(self.style.get(name, []))

    def resolve_length(self, name: str, default: float = 0) -> float:
        """Return property ``name`` in user units, or ``default`` if it is unset."""
        if name not in self.style:
            return default
        width, height = self.viewport
        if name in ("r", "stroke-width"):
            reference = math.hypot(width, height) / math.sqrt(2)
        else:
            reference = width if "x" in name or name == "width" else height
        with self.wrap_parse_errors(name):
            (token,) = self.style[name]
            return self.convert_length(token, reference)

    def convert_length(self, token: values.Token, reference: float) -> float:
        """Convert ``token`` to user units. A percentage is relative to ``reference``."""
        is_relative = token.type == "dimension" and token.lower_unit == "em"
        return values.parse_length(token, reference, self._font_size if is_relative else 0)

    @lazy
    def _font_size(self) -> float:
        inherited = self.parent._font_size if self.parent else 16
        if "font-size" not in self.style:
            return inherited
        with self.wrap_parse_errors("font-size"):
            return values.parse_length(self.style["font-size"][0], inherited, inherited)

    @lazy
    def view_box(self) -> list[float] | None:
        if "viewBox" not in self.style:
            return None
        with self.wrap_parse_errors("viewBox"):
            x, y, width, height = map(values.parse_number, self.style["viewBox"])
        return [x, y, width, height]

    @lazy
    def viewport(self) -> tuple[float, float]:
        """The width and height that this element's percentages refer to."""
        if self.parent and not self.parent.is_viewport:
            return self.parent.viewport
        if box := (self.parent or self).view_box:
            return box[2], box[3]
        return self.parent.size if self.parent else _DEFAULT_SIZE

    @property
    def is_viewport(self) -> bool:
        return self.tag in ("svg", "symbol")

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of an <svg> or <symbol>, which a <use> of it may override."""
        width, height = self.viewport
        for node in [self, self.parent] if self.parent and self.parent.tag == "use" else [self]:
            width, height = (
                node.resolve_length("width", width),
                node.resolve_length("height", height),
            )
        return width, height

    def is_zero(self, name: str) -> bool:
        return name in self.style and getattr(self.style[name][0], "value", None) == 0

    def has_paint(self, kind: str) -> bool:
        """Return whether the paint ``kind``, "fill" or "stroke", is visible."""
        if self.get_keyword(kind) in ("none", "transparent") or self.is_zero(f"{kind}-opacity"):
            return False
        if kind == "fill":
            return self.tag != "line"
        return "stroke" in self.style and not self.is_zero("stroke-width")


def build_render_tree(root: Element, limits: DrawingLimits) -> SvgNode | None:
    """Build the tree of displayed elements, with styles computed and every <use> expanded.

    Parameters
    ----------
    root : xml.etree.ElementTree.Element
        The <svg> element.
    limits : DrawingLimits
        Quotas that building the tree consumes.

    Returns
    -------
    SvgNode or None
        None if nothing is displayed.

    Raises
    ------
    InputError
        If a quota is exceeded, or the drawing is recursive or nested too deeply.
    """
    cascade = Cascade(root, limits)
    wrap_root = cache(cascade.wrap_root)
    namespace = wrap_root(root).namespace_url
    by_id = {element.get("id"): element for element in reversed(root.findall(".//*[@id]"))}
    use_counts = Counter(get_href_id(use) for use in root.iterfind(".//{*}use"))

    def list_children(element: MeteredElement) -> list[MeteredElement]:
        if element.local_name == "use":
            if (name := get_href_id(element.etree_element)) not in by_id:
                return []
            target = wrap_root(by_id[name])
            return [] if _is_glyph_or_marker(target, use_counts[name]) else [target]
        children = [
            child
            for child in element.iter_children()
            if child.local_name in SHAPE_TAGS | _GROUP_TAGS | UNSUPPORTED_TAGS
            and child.namespace_url == namespace
        ]
        if element.local_name == "switch":
            return [child for child in children if _is_switch_candidate(child)][:1]
        return children

    def build_node(element: MeteredElement, parent: SvgNode | None, depth: int) -> SvgNode | None:
        if depth > _MAX_DEPTH:
            raise InputError(f"the drawing uses itself, or nests more than {_MAX_DEPTH} deep")
        limits.elements.add_usage()
        style = cascade.compute_style(element, parent.style if parent else {})
        node = SvgNode(element.etree_element, element.local_name, style, parent)
        if node.get_keyword("display") == "none":
            return None
        if node.tag in SHAPE_TAGS:
            limits.path_data.add_usage(len(node.element.get("d", node.element.get("points", ""))))
            limits.path_data.add_usage(sum(len(token.serialize()) for token in style.get("d", [])))
        elif node.tag in _GROUP_TAGS or node.is_viewport:
            children = (build_node(child, node, depth + 1) for child in list_children(element))
            node.children = [child for child in children if child]
            if not node.children:
                return None
        return node

    return build_node(wrap_root(root), None, 0)


def _is_switch_candidate(element: MeteredElement) -> bool:
    attributes = element.etree_element.attrib
    return (
        element.local_name != "foreignObject"
        and "requiredExtensions" not in attributes
        and "en" in attributes.get("systemLanguage", "en")
    )


def _is_glyph_or_marker(element: MeteredElement, use_count: int) -> bool:
    """Detect a glyph or plot marker from the conventions of the program that generated it."""
    if re.fullmatch(r"glyph-?\d+-\d+", element.id):  # Cairo, and so R and Poppler
        return True
    if element.local_name != "path":
        return False
    if re.fullmatch(r"g\d+-\d+|font_\d+_\d+|MJX-.+", element.id):  # dvisvgm, MuPDF, MathJax
        return True
    if re.fullmatch(r"m[\da-f]{10}", element.id):  # Matplotlib, which draws a lone area so too
        return use_count > 1
    return element.etree_element.get("transform") == "scale(0.015625)"  # Matplotlib's letters
