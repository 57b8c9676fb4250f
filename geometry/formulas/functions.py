"""The functions and operators that a formula may use, each with its derivatives."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import special

_LARGEST_ROOT = 99


class Operation(NamedTuple):
    """``derivatives`` has a formula for each argument, in the arguments a and b and the
    result y.
    """

    function: Callable[..., Any]
    derivatives: tuple[str, ...]


def power(base: Any, exponent: Any) -> Any:
    """Raise to a power, taking odd roots of negative numbers as real: (−8)^(1/3) is −2."""
    if np.ndim(exponent) == 0 and np.isfinite(exponent) and exponent % 1 and np.any(base < 0):
        fraction = Fraction(float(exponent)).limit_denominator(_LARGEST_ROOT)
        if fraction.denominator % 2 and abs(fraction - exponent) < 1e-14 * abs(exponent):
            size = np.power(np.abs(base), exponent)
            return np.copysign(size, base) if fraction.numerator % 2 else size
    return np.power(base, exponent)


def _times(a: Any, b: Any) -> Any:
    """Multiply, with 0 × ∞ = 0: where a factor has saturated, the chain rule must give zero."""
    product = np.multiply(a, b)
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(np.sum(product)) else product


def _pick(table: Any, position: Any) -> Any:
    return table.take(np.asarray(position, int), mode="clip")


def _operations(*rows: tuple[Any, ...]) -> dict[str, Operation]:
    return {name: Operation(function, tuple(rules)) for name, function, *rules in rows}


FUNCTIONS = _operations(
    ("sin", np.sin, "cos(a)"),
    ("cos", np.cos, "-sin(a)"),
    ("tan", np.tan, "1 + y*y"),
    ("sinh", np.sinh, "cosh(a)"),
    ("cosh", np.cosh, "sinh(a)"),
    ("tanh", np.tanh, "4*logistic(2*a)*logistic(-2*a)"),
    ("asin", np.asin, "1/sqrt((1 - a)*(1 + a))"),
    ("acos", np.acos, "-1/sqrt((1 - a)*(1 + a))"),
    ("atan", np.atan, "1/(1 + a*a)"),
    ("atan2", np.atan2, "b/(a*a + b*b)", "-a/(a*a + b*b)"),
    ("abs", np.abs, "sign(a)"),
    ("exp", np.exp, "y"),
    ("expm1", np.expm1, "exp(a)"),
    ("log", np.log, "1/a"),
    ("log1p", np.log1p, "1/(1 + a)"),
    ("log2", np.log2, "1/(a*log(2))"),
    ("log10", np.log10, "1/(a*log(10))"),
    ("sqrt", np.sqrt, "0.5/y"),
    ("cbrt", np.cbrt, "1/(3*y*y)"),
    ("min", np.minimum, "(1 - sign(a - b))/2", "(1 + sign(a - b))/2"),
    ("max", np.maximum, "(1 + sign(a - b))/2", "(1 - sign(a - b))/2"),
    ("sign", np.sign, "0"),
    ("erf", special.erf, "2/sqrt(pi)*exp(-a*a)"),
    ("logistic", special.expit, "y*logistic(-a)"),
    ("logit", special.logit, "1/(a*(1 - a))"),
    ("Phi", special.ndtr, "exp(-a*a/2)/sqrt(2*pi)"),  # the normal distribution function
    ("probit", special.ndtri, "sqrt(2*pi)*exp(y*y/2)"),  # its inverse
)
OPERATORS = _operations(
    ("+", np.add, "1", "1"),
    ("-", np.subtract, "1", "-1"),
    ("*", np.multiply, "b", "a"),
    ("/", np.divide, "1/b", "-y/b"),
    ("^", power, "b*a^(b - 1)", "y*log(a)"),
)
# Only the code writes these. `pick` reads a table, for a drawn curve's coefficients.
_INTERNAL = _operations(
    ("negative", np.negative, "-1"), ("times", _times, "b", "a"), ("pick", _pick, "0", "0")
)
OPERATIONS = FUNCTIONS | OPERATORS | _INTERNAL

INVERSES = {"Phi": "probit", "sin": "asin", "cos": "acos", "tan": "atan"}
INFINITY = ("inf", "infinity", "infty", "∞")  # in any letter case

_OTHER_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")},
    **dict.fromkeys(("normcdf", "pnorm", "ndtr"), "Phi"),
    **dict.fromkeys(("norminv", "qnorm", "ndtri", "invphi", "phiinv"), "probit"),
    "ln": "log",
    "√": "sqrt",
}


def function_named(name: str) -> str | None:
    """Return the key in `FUNCTIONS`, in any letter case; but phi and φ are not Phi and Φ."""
    if name in ("Phi", "Φ"):
        return "Phi"
    name = _OTHER_NAMES.get(name.lower(), name.lower())
    return name if name in FUNCTIONS else None
