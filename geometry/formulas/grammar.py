"""Parse conventional arithmetic notation: ``2t``, ``a t^2``, ``sin(2πt)``, ``sin²(t)``.

An ambiguous implicit product, such as ``t/2π``, is rejected.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from geometry.base.cache import cached
from geometry.base.errors import InputError
from geometry.formulas.functions import (
    FUNCTIONS,
    INFINITY_NAMES,
    INVERSES,
    OPERATORS,
    resolve_function_name,
)
from geometry.formulas.nodes import ONE, Node, evaluate_nodes, make_call, make_leaf

MAX_TOKENS = 300
_MAX_DEPTH = 40  # of brackets, signs and powers

_OPERATOR_TRANSLATION = str.maketrans("−–×·⋅÷[]{}", "--***/()()")
_SUPERSCRIPT_TRANSLATION = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
NAME = r"[π√∞]|[^\W\dπ][^\Wπ]*['′]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{NAME})|(?P<sign>\S)"
)
_NAMED_NUMBERS = {"pi": np.pi, "π": np.pi} | dict.fromkeys(INFINITY_NAMES, np.inf)


class Formula(NamedTuple):
    """A parsed formula: its root ``node``, and its ``names`` in order of first appearance."""

    node: Node
    names: tuple[str, ...]

    def evaluate_constant(self, constants: Mapping[str, float]) -> float:
        """Return the value of a formula that uses only ``constants``. It may be infinite.

        Raises
        ------
        InputError
            If the formula uses another name, or its value is NaN.
        """
        for name in self.names:
            if name not in constants:
                raise InputError(f"can use only numbers and constants, and {name[:40]} is neither")
        if np.isnan(value := float(evaluate_nodes([self.node], constants)[0])):
            raise InputError("has no value")
        return value


class _Token(NamedTuple):
    kind: str
    text: str
    follows_space: bool
    start: int = 0


@cached
def parse_formula(
    text: str, variables: tuple[str, ...] = (), known_names: tuple[str, ...] = ()
) -> Formula:
    """Parse ``text`` into a `Formula`.

    A two-letter name is a product if both letters are in ``known_names``, or if the second
    is in ``variables``.

    Parameters
    ----------
    text : str
    variables : tuple of str
        Names that may end an implicit product, as t does in ``at``.
    known_names : tuple of str
        Declared names. They are never split, and they shadow built-in names.

    Raises
    ------
    InputError
        If ``text`` is malformed, ambiguous, too long or too deeply nested.
    """
    parser = _Parser(text, variables, known_names)
    formula = parser.parse_formula()
    parser.expect_token("")
    return formula


def parse_argument_list(text: str, known_names: Collection[str] = ()) -> list[Formula]:
    """Parse ``text`` of the form ``(a, b, c)``. ``known_names`` is as in `parse_formula`."""
    parser = _Parser(text, (), known_names)
    parser.expect_token("(")
    formulas = [parser.parse_formula()]
    while parser.match_token(","):
        formulas.append(parser.parse_formula())
    parser.expect_token(")")
    parser.expect_token("")
    return formulas


def insert_explicit_products(
    text: str, variables: Collection[str], known_names: Collection[str]
) -> str:
    """Insert ``*`` after each power whose implicit product `parse_formula` would reject.

    The parameters are those of `parse_formula`.
    """
    parser = _Parser(text, variables, known_names)
    parser.ambiguous_offsets = []
    parser.parse_sum()
    text = parser.text if parser.ambiguous_offsets else text
    for start in sorted(parser.ambiguous_offsets, reverse=True):
        text = f"{text[:start].rstrip()}*{text[start:]}"
    return text


def replace_names_in_text(
    text: str, replacements: Mapping[str, str], known_names: Collection[str]
) -> str:
    """Replace names in ``text`` with bracketed formulas.

    Parameters
    ----------
    text : str
    replacements : mapping of str to str
        The formula to substitute for each name.
    known_names : collection of str
        Declared names, as in `parse_formula`.
    """
    parser = _Parser(re.sub(r"\b([xy])\(t\)", r"\1", text), (*replacements, "t"), known_names)
    text = parser.text
    for token in parser.tokens:  # in reverse order, so earlier offsets stay valid
        if token.text in replacements:
            product = "*" * text[: token.start][-1:].isalnum()
            before, after = text[: token.start], text[token.start + len(token.text) :]
            text = f"{before}{product}({replacements[token.text]}){after}"
    return text


def _tokenize_formula(
    text: str, variables: Collection[str], known_names: Collection[str]
) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        kind, word, start = str(match.lastgroup), match[0], match.start()
        follows_space = text[:start][-1:].isspace()
        may_split = word[-1] in variables or set(word) <= set(known_names)
        if kind == "name" and word not in known_names and may_split:
            if (
                word[-1] in variables
                and resolve_function_name(word[:-1])
                and not resolve_function_name(word)
            ):
                raise _make_brackets_error(word[:-1])
            is_pair = len(word) == 2 and not (resolve_function_name(word) or word.lower() == "pi")
            if is_pair or word[:-1].lower() == "pi":
                tokens.append(_Token(kind, word[:-1], follows_space, start))
                word, follows_space, start = word[-1], False, match.end() - 1
        tokens.append(_Token(kind, word, follows_space, start))
    if not tokens:
        raise InputError("is empty")
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"is too long: the limit is {MAX_TOKENS} numbers, names and signs")
    return tokens


def _make_brackets_error(name: str) -> InputError:
    return InputError(f"{name} needs brackets, as in {name}(t)")


class _Parser:
    """A recursive descent parser, with one method per precedence level."""

    def __init__(self, text: str, variables: Collection[str], known_names: Collection[str]) -> None:
        text = text.translate(_OPERATOR_TRANSLATION).replace("**", "^")
        self.text = re.sub(
            "⁻?[⁰¹²³⁴-⁹]+", lambda match: f"^{match[0].translate(_SUPERSCRIPT_TRANSLATION)} ", text
        )
        self.tokens = [
            _Token("end", "", True),
            *reversed(_tokenize_formula(self.text, variables, known_names)),
        ]
        self.known_names = {*variables, *known_names}
        self.names: list[str] = []
        self.ambiguous_offsets: list[int] | None = None  # if a list, record instead of raising
        self.depth = 0

    @property
    def next_token(self) -> _Token:
        return self.tokens[-1]

    def match_token(self, *symbols: str) -> str:
        """Consume and return the next token's text if it is in ``symbols``; else return ""."""
        return self.tokens.pop().text if self.next_token.text in symbols else ""

    def expect_token(self, symbol: str) -> None:
        """Consume ``symbol`` or raise `InputError`. "" matches the end of the text."""
        if self.next_token.text != symbol:
            raise self.make_syntax_error()
        self.tokens.pop()

    def make_syntax_error(self) -> InputError:
        kind, text, *_ = self.next_token
        if kind == "end":
            return InputError("cannot be read: it ends too soon; check the brackets and signs")
        hints = {",": "write decimals with a point", "|": "write abs(t) for |t|"}
        default_hint = "only numbers, names, + − * / ^, brackets and functions are allowed"
        if kind == "number" or text in (*OPERATORS, ")"):
            default_hint = "check the brackets and signs"
        return InputError(f"cannot be read at “{text[:20]}”: {hints.get(text, default_hint)}")

    @property
    def is_at_factor(self) -> bool:
        """Whether the next token starts a factor of an implicit product."""
        return self.next_token.kind == "name" or self.next_token.text == "("

    def parse_formula(self) -> Formula:
        self.names = []
        return Formula(self.parse_sum(), tuple(dict.fromkeys(self.names)))

    def parse_sum(self) -> Node:
        node = self.parse_product()
        while sign := self.match_token("+", "-"):
            node = make_call(sign, node, self.parse_product())
        return node

    def parse_product(self) -> Node:
        node = self.parse_unary()
        while (sign := self.match_token("*", "/")) or self.is_at_factor:
            node = make_call(sign or "*", node, self.parse_unary())
            if sign == "/" and self.is_at_factor:
                raise InputError("a/b c can be read in two ways: write a/(b*c) or a/b*c")
        return node

    def parse_unary(self) -> Node:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise InputError(f"is nested past the limit of {_MAX_DEPTH} levels")
        sign = self.match_token("+", "-")
        node = self.parse_unary() if sign else self.parse_power()
        self.depth -= 1
        return make_call("negative", node) if sign == "-" else node

    def parse_power(self) -> Node:
        base = self.parse_atom()
        if not self.match_token("^"):
            return base
        first, exponent = self.next_token, self.parse_unary()
        if (
            first.text != "("
            and self.is_at_factor
            and not resolve_function_name(self.next_token.text)
        ):
            is_joined = not self.next_token.follows_space
            if is_joined and self.next_token.kind == "name":
                raise _make_ambiguous_power_error()
            if first.text == "-" or base.leaf == np.e or (is_joined and first.kind == "name"):
                if self.ambiguous_offsets is None:
                    raise _make_ambiguous_power_error()
                self.ambiguous_offsets.append(self.next_token.start)
        return make_call("^", base, exponent)

    def parse_atom(self) -> Node:
        if self.match_token("("):
            node = self.parse_sum()
            self.expect_token(")")
            return node
        if self.next_token.kind not in ("number", "name"):
            raise self.make_syntax_error()
        kind, text, *_ = self.tokens.pop()
        if kind == "number":
            return make_leaf(float(text))
        function = resolve_function_name(text)
        if function and (text not in self.known_names or self.next_token.text == "("):
            return self.parse_call(function, text)
        return self.parse_name(text)

    def parse_name(self, text: str) -> Node:
        if text in ("x", "y") and [token.text for token in self.tokens[-3:]] == [")", "t", "("]:
            del self.tokens[-3:]  # x(t) is x
        if text not in self.known_names:
            if number := np.e if text == "e" else _NAMED_NUMBERS.get(text.lower()):
                return make_leaf(number)
            if self.next_token.text == "(" and not self.next_token.follows_space and len(text) > 1:
                raise InputError(
                    f"{text[:40]} is not a function (for a product, write *). "
                    f"There are {', '.join(FUNCTIONS)}"
                )
            text = {"lambda": "λ"}.get(text, text)
        self.names.append(text)
        return make_leaf(text)

    def parse_call(self, function: str, typed_name: str) -> Node:
        """Parse a function's arguments, and any power before them, as in sin^2(t)."""
        exponent = None
        if self.match_token("^"):
            is_inverse = bool(self.match_token("-"))
            exponent = self.parse_atom()
            if is_inverse:
                if exponent is not ONE or function not in INVERSES:
                    raise InputError(
                        f"write the power after the brackets, as in {typed_name}(t)^-2"
                    )
                function, exponent = INVERSES[function], None
        if not self.match_token("("):
            raise _make_brackets_error(typed_name)
        arguments = [self.parse_sum()]
        while self.match_token(","):
            arguments.append(self.parse_sum())
        self.expect_token(")")
        if len(arguments) != (count := len(FUNCTIONS[function].derivatives)):
            raise InputError(
                f"{typed_name} takes {'one argument' if count == 1 else 'two arguments'}"
            )
        node = make_call(function, *arguments)
        return node if exponent is None else make_call("^", node, exponent)


def _make_ambiguous_power_error() -> InputError:
    return InputError("a^b c can be read in two ways: write a^(b*c) or a^b*c")
