"""XML parsing of an SVG file, and limits on the work that the file can cause."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from geometry.base.errors import InputError


@dataclass
class Quota:
    """A limit on work, counted in ``unit`` and consumed before each operation."""

    limit: int
    unit: str
    used: int = 0

    def add_usage(self, amount: int = 1) -> None:
        """Add ``amount`` to the usage; raise `InputError` if that exceeds ``limit``."""
        self.used += amount
        if self.used > self.limit:
            raise self.build_error()

    def build_error(self) -> InputError:
        return InputError(
            f"the drawing is past the limit of {self.limit:,} {self.unit}; save the curves alone"
        )


class DrawingLimits:
    """Quotas for a drawing with every <use> expanded, proportional to ``max_curves``."""

    def __init__(self, max_curves: int) -> None:
        self.elements = Quota(20 * max_curves, "elements")
        self.path_data = Quota(500 * max_curves, "characters of path data")
        self.styles = Quota(1000 * max_curves, "characters of styles")
        self.matching = Quota(2000 * max_curves, "steps in matching its style rules")


def parse_svg(text: str, element_quota: Quota) -> ElementTree.Element:
    """Parse SVG source into its root element.

    Parameters
    ----------
    text : str
    element_quota : Quota
        Its limit bounds the document's size and entity expansion. Nothing is consumed.

    Returns
    -------
    xml.etree.ElementTree.Element

    Raises
    ------
    InputError
        If ``text`` is not valid SVG, is too large, or defines unsafe entities.
    """
    # Illustrator names its namespaces by entities, so short and flat ones are allowed.
    entities = re.findall(r"""<!ENTITY\s+(?:(\S+)\s+["']([^"'&<%]{0,500})["']\s*>)?""", text)
    if not all(name for name, _ in entities) or (
        entities and text.count("&") > element_quota.limit
    ):
        raise InputError(
            "the drawing defines XML entities that nest, repeat or refer to other files"
        )
    if "<!ATTLIST" in text and len(text) * text.count("<") > 1000 * element_quota.limit:
        raise InputError("the drawing declares default XML attributes, and is too large for that")
    if text.count("<") > 10 * element_quota.limit or text.count("=") > 50 * element_quota.limit:
        raise element_quota.build_error()
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"the drawing is not valid XML: {error}") from None
    if root.tag.rpartition("}")[2] != "svg":
        raise InputError("this XML file is not an SVG drawing")
    return root


def get_href_id(element: ElementTree.Element) -> str | None:
    """Return the id that a <use> references, or None if the target is in another file."""
    href = element.get("href", element.get("{http://www.w3.org/1999/xlink}href", "")).strip()
    return href[1:] if href.startswith("#") else None
