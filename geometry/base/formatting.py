"""Formatting of numbers, odds and probabilities, including extreme values."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit


def format_number(value: float, spec: str = ".3g") -> str:
    """Format ``value`` for display, with a Unicode minus sign.

    Parameters
    ----------
    value : float
        Infinities give "∞" or "−∞", and NaN gives "undefined".
    spec : str
        Format specification. Magnitudes from 10⁶ always use ".3g"; below that, a "g" format
        shows every integer digit instead of an exponent.
    """
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, "undefined")
    if abs(value) >= 1e6:
        spec = ".3g"
    elif spec.endswith("g") and abs(value) >= 10 ** int(spec[1:-1]) - 0.5:
        spec = ",.0f"
    text = format(value, spec)
    return (
        (text if text.strip("+-0.") else text.lstrip("+-"))
        .replace("-", "−")
        .replace("e+", "e")
        .replace("e0", "e")
        .replace("e−0", "e−")
    )


def to_int_or_float(value: Any) -> float:
    """Return ``value`` as an `int` if it is whole, so it prints without ".0", or a `float`."""
    return int(value) if value % 1 == 0 else float(value)


def format_exact(value: float) -> str:
    """Format ``value`` to 12 significant digits, or in full if it is an integer below 10¹⁵."""
    return (
        f"{value + 0:,.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:,.12g}"
    ).replace("-", "−")


def format_count(value: float) -> str:
    """Format a count, with two decimals if ``value`` is not within 0.001 of an integer."""
    return f"{round(value):,}" if abs(value - round(value)) < 1e-3 else format_number(value, ",.2f")


def format_list(items: Iterable[str], conjunction: str = "and") -> str:
    """Join ``items`` as "a, b and c"."""
    *leading, last = items
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def format_quantity(count: int, noun: str) -> str:
    """Format ``count`` with ``noun`` in the singular or plural: "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_point(point: ArrayLike, size: ArrayLike) -> str:
    """Format ``point`` as "(x, y)", rounding each coordinate to about ``size``/1000."""
    sizes = np.broadcast_to(np.maximum(size, np.max(size) * 1e-9), np.shape(point)).ravel()
    decimals = 3 - np.ceil(np.log10(sizes)).astype(int)
    rounded = map(round, np.ravel(point).astype(float).tolist(), decimals.tolist())
    return f"({', '.join(f'{value + 0:.12g}' for value in rounded)})".replace("-", "−")


def format_ratio(log_ratio: float, digits: int = 2) -> str:
    """Format exp(``log_ratio``) to ``digits`` significant digits, without overflow.

    Examples are 4.5, 1,300 and 3.0 × 10²¹⁷¹.
    """
    if not math.isfinite(log_ratio):
        return {math.inf: "∞", -math.inf: "0"}.get(log_ratio, "undefined")
    if -7 < log_ratio < 13.8:
        ratio = float(f"{math.exp(log_ratio):.{digits}g}")
        return f"{ratio:,.0f}" if ratio >= 10 ** (digits - 1) else f"{ratio:g}"
    exponent, fraction = divmod(log_ratio / math.log(10), 1)
    mantissa = round(10**fraction, digits - 1)
    if mantissa == 10:
        exponent, mantissa = exponent + 1, 1.0
    power = f"10{to_superscript(int(exponent))}"
    return power if abs(exponent) >= 1e6 else f"{mantissa} × {power}"


def to_superscript(number: int) -> str:
    """Return ``number`` in Unicode superscript digits."""
    return str(number).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def format_probability(log_odds: float) -> str:
    """Format the probability with these ``log_odds`` as a percentage, never as 0% or 100%."""
    if abs(log_odds) > 9:
        return "> 99.99%" if log_odds > 0 else "< 0.01%"
    return format(expit(log_odds), ".1%" if abs(log_odds) < 6 else ".2%")


def format_percent(probability: float) -> str:
    """Format ``probability`` as a percentage with one decimal, never as 0% or 100%."""
    if probability > 0.999:
        return "> 99.9%"
    return "< 0.1%" if probability < 0.001 else f"{probability:.1%}"
