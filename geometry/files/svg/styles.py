"""The CSS cascade: each element's resulting value for each property."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2
from tinycss2.ast import Declaration
from tinycss2.ast import Node as Token

from geometry.files.svg.document import DrawingLimits, Quota
from geometry.files.svg.values import parse_keyword, strip_separators

Style = dict[str, list[Token]]

_INHERITED = {"fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "visibility"}
_GEOMETRY = {"x", "y", "width", "height", "cx", "cy", "r", "rx", "ry"}
_ATTRIBUTE_OR_CSS = _INHERITED | {
    "display",
    "opacity",
    "font-size",
    "transform",
    "transform-origin",
}
_ONLY_ATTRIBUTES = {"x1", "y1", "x2", "y2", "viewBox", "preserveAspectRatio"}
_ONLY_CSS = {"d", "transform-box", "translate", "rotate", "scale"}
_ATTRIBUTES = _ATTRIBUTE_OR_CSS | _GEOMETRY | _ONLY_ATTRIBUTES
_PROPERTIES = _ATTRIBUTE_OR_CSS | _GEOMETRY | _ONLY_CSS


class MeteredElement(cssselect2.ElementWrapper):
    """An element wrapper that meters traversal, since some selectors take exponential time."""

    step_quota: Quota

    def __init__(self, *arguments: object, **options: object) -> None:
        super().__init__(*arguments, **options)
        if self.parent is not None:
            self.step_quota = self.parent.step_quota
            self.step_quota.add_usage(3)

    @property
    def ancestors(self) -> Iterator["MeteredElement"]:
        return self._iter_relatives("parent")

    @property
    def previous_siblings(self) -> Iterator["MeteredElement"]:
        return self._iter_relatives("previous")

    def _iter_relatives(self, relation: str) -> Iterator["MeteredElement"]:
        relative = self
        while (relative := getattr(relative, relation)) is not None:
            self.step_quota.add_usage()
            yield relative

    @property
    def etree_siblings(self) -> list[Element]:
        self.step_quota.add_usage(len(self._siblings) // 20)
        return self._siblings

    @etree_siblings.setter
    def etree_siblings(self, siblings: list[Element]) -> None:
        self._siblings = siblings


class Cascade:
    """The style rules of the document ``root``, parsed and matched within ``limits``."""

    def __init__(self, root: Element, limits: DrawingLimits) -> None:
        self._limits = limits
        self._matcher = cssselect2.Matcher()
        self._parse_attribute = cache(lambda text: strip_separators(self._tokenise_css(text)))
        self._parse_inline_style = cache(lambda text: _parse_declarations(self._tokenise_css(text)))
        for sheet in root.iterfind(".//{*}style"):
            if _is_for_screens(self._tokenise_css(sheet.get("media", ""))):
                self._add_rules(self._tokenise_css("".join(sheet.itertext())))

    def wrap_root(self, element: Element) -> MeteredElement:
        """Wrap the drawing's root or a <use> target, so that selectors see no ancestors of it."""
        root = MeteredElement.from_xml_root(element)
        root.step_quota = self._limits.matching
        return root

    def compute_style(self, element: MeteredElement, parent_style: Style) -> Style:
        """Return ``element``'s properties, from attributes, CSS rules and ``parent_style``."""
        attributes = element.etree_element.attrib
        specified = {
            name: self._parse_attribute(attributes[name])
            for name in _ATTRIBUTES & attributes.keys()
        }
        declared = [
            declaration for *_, block in self._matcher.match(element) for declaration in block
        ]
        declared += self._parse_inline_style(attributes.get("style", ""))
        self._limits.matching.add_usage(len(declared))
        for declaration in sorted(declared, key=lambda declaration: declaration.important):
            is_viewport = element.local_name in ("svg", "symbol", "use")
            if not (is_viewport and declaration.lower_name in _GEOMETRY):
                specified[declaration.lower_name] = declaration.value
        self._limits.matching.add_usage(sum(map(len, specified.values())))
        style = {name: parent_style[name] for name in _INHERITED & parent_style.keys()}
        for name, value in specified.items():
            if parse_keyword(value) == "inherit" and name in parent_style:
                style[name] = parent_style[name]
            elif parse_keyword(value) == "initial":
                style.pop(name, None)
            elif value and parse_keyword(value) not in ("inherit", "unset", "revert", "auto"):
                style[name] = value
        return style

    def _tokenise_css(self, text: str) -> list[Token]:
        text = re.sub(r";base64,[\w+/=\s]*", "", text)  # embedded fonts
        self._limits.styles.add_usage(len(text))
        return tinycss2.parse_component_value_list(text, skip_comments=True)

    def _add_rules(self, tokens: list[Token]) -> None:
        for rule in tinycss2.parse_stylesheet(tokens, skip_whitespace=True):
            if rule.type == "qualified-rule":
                self._add_rule(rule.prelude, _parse_declarations(rule.content))
            elif rule.type == "at-rule" and rule.content and _is_applicable(rule):
                self._add_rules(rule.content)

    def _add_rule(self, prelude: list[Token], block: list[Declaration]) -> None:
        if not block:
            return
        cost = 1 + len(tinycss2.serialize(prelude)) // 20
        self._limits.matching.add_usage(100 * cost)
        try:
            selectors = cssselect2.compile_selector_list(prelude)
        except (cssselect2.SelectorError, NotImplementedError, SyntaxError):
            return  # as browsers drop a rule that they do not understand
        for selector in selectors:
            if selector.pseudo_element is None:

                def match_element(
                    element: MeteredElement,
                    matches: Callable[[MeteredElement], bool] = selector.test,
                ) -> bool:
                    self._limits.matching.add_usage(cost)
                    return matches(element)

                selector.test = match_element
                self._matcher.add_selector(selector, block)


def _is_applicable(rule: Token) -> bool:
    if rule.lower_at_keyword == "media":
        return _is_for_screens(rule.prelude)
    return rule.lower_at_keyword in ("layer", "supports")


def _is_for_screens(query: list[Token]) -> bool:
    media = {medium.strip() for medium in tinycss2.serialize(query).lower().split(",")}
    return bool(media & {"", "all", "screen", "only screen", "not print"})


def _parse_declarations(tokens: list[Token]) -> list[Declaration]:
    declarations = [
        node
        for node in tinycss2.parse_blocks_contents(tokens)
        if node.type == "declaration" and node.lower_name in _PROPERTIES
    ]
    for declaration in declarations:
        declaration.value = strip_separators(declaration.value)
    return [
        declaration
        for declaration in declarations
        if declaration.value and not _is_missing_unit(declaration)
    ]


def _is_missing_unit(declaration: Declaration) -> bool:
    """Browsers drop ``transform: rotate(90)`` from CSS, though the attribute allows it."""
    return declaration.lower_name == "transform" and any(
        argument.type == "number" and argument.value != 0
        for call in declaration.value
        if call.type == "function" and not call.lower_name.startswith(("matrix", "scale"))
        for argument in call.arguments
    )
