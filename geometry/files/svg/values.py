"""Lengths, angles and transforms from CSS tokens. Invalid values raise `ValueError`."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import cosdg, sindg, tandg
from tinycss2.ast import Node as Token

from geometry.base.arrays import Floats
from geometry.base.limits import MAX_MAGNITUDE

_PIXELS_PER_UNIT = {"px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "pt": 4 / 3, "pc": 16}
_DEGREES_PER_UNIT = {"deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}


def strip_separators(tokens: Iterable[Token]) -> list[Token]:
    """Return ``tokens`` without whitespace, comments and commas."""
    return [
        token for token in tokens if token.type not in ("whitespace", "comment") and token != ","
    ]


def parse_keyword(tokens: list[Token]) -> str:
    """Return the lower-case identifier if ``tokens`` is exactly one, and otherwise ""."""
    return tokens[0].lower_value if len(tokens) == 1 and tokens[0].type == "ident" else ""


def parse_number(token: Token, reference: float = 1) -> float:
    """Return a plain number, or a percentage of ``reference``."""
    return _parse_quantity(token, {"%": reference / 100})


def parse_length(token: Token, reference: float, font_size: float) -> float:
    """Return a length in pixels; % is relative to ``reference``, and em to ``font_size``."""
    return _parse_quantity(token, _PIXELS_PER_UNIT | {"%": reference / 100, "em": font_size})


def parse_degrees(token: Token) -> float:
    return _parse_quantity(token, _DEGREES_PER_UNIT)


def _parse_quantity(token: Token, units: dict[str, float]) -> float:
    if token.type == "number":
        factor = 1.0
    elif token.type == "percentage" and "%" in units:
        factor = units["%"]
    elif token.type == "dimension" and token.lower_unit in units:
        factor = units[token.lower_unit]
    else:
        raise ValueError(f"expected a number or a unit in {[*units]}, not this {token.type} token")
    if abs(token.value) > MAX_MAGNITUDE:
        raise ValueError(f"the value should be within ±{MAX_MAGNITUDE:g}")
    return token.value * factor


LengthParser = Callable[[Token], float]


def build_matrix(
    a: float = 1, b: float = 0, c: float = 0, d: float = 1, e: float = 0, f: float = 0
) -> Floats:
    """Return the 3×3 homogeneous matrix for SVG's ``matrix(a, b, c, d, e, f)``."""
    return np.array([[a, c, e], [b, d, f], [0, 0, 1]], float)


def build_translation(x: float, y: float) -> Floats:
    return build_matrix(e=x, f=y)


def apply_origin(x: float, y: float, transform: Floats) -> Floats:
    """Return the 3×3 matrix that applies ``transform`` about the origin (``x``, ``y``)."""
    return build_translation(x, y) @ transform @ build_translation(-x, -y)


def parse_transform_function(
    name: str, arguments: list[Token], parse_x: LengthParser, parse_y: LengthParser
) -> Floats:
    """Return the matrix of one CSS or SVG transform function.

    Parameters
    ----------
    name : str
        The function's lower-case name, such as "rotate".
    arguments : list of Token
        Its arguments, without separators.
    parse_x, parse_y : callable
        Convert a token to a horizontal or a vertical length.

    Returns
    -------
    (3, 3) array

    Raises
    ------
    ValueError
        If the function is unknown, has invalid arguments, or leaves the plane.
    """
    match name, arguments:
        case "matrix", [_, _, _, _, _, _]:
            return build_matrix(*map(parse_number, arguments))
        case "translate" | "translatex", [x]:
            return build_translation(parse_x(x), 0)
        case "translatey", [y]:
            return build_translation(0, parse_y(y))
        case ("translate", [x, y]) | ("translate3d", [x, y, _]):
            return build_translation(parse_x(x), parse_y(y))
        case "translatez", [_]:
            return build_matrix()
        case "scale", [factor]:
            return build_matrix(a=parse_number(factor), d=parse_number(factor))
        case "scalex", [x]:
            return build_matrix(a=parse_number(x))
        case "scaley", [y]:
            return build_matrix(d=parse_number(y))
        case ("scale", [x, y]) | ("scale3d", [x, y, _]):
            return build_matrix(a=parse_number(x), d=parse_number(y))
        case "rotate" | "rotatez", [angle]:
            cos, sin = cosdg(parse_degrees(angle) % 360), sindg(parse_degrees(angle) % 360)
            return build_matrix(cos, sin, -sin, cos)
        case "rotate", [angle, x, y]:
            return apply_origin(
                parse_number(x),
                parse_number(y),
                parse_transform_function(name, [angle], parse_x, parse_y),
            )
        case "skew" | "skewx", [x]:
            return build_matrix(c=tandg(parse_degrees(x)))
        case "skewy", [y]:
            return build_matrix(b=tandg(parse_degrees(y)))
        case "skew", [x, y]:
            return build_matrix(b=tandg(parse_degrees(y)), c=tandg(parse_degrees(x)))
    raise ValueError(f"{name!r:.40} with {len(arguments)} arguments is not a 2D transform")
