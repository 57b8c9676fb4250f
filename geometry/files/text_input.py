"""Parsing and formatting of text inputs. A value is preserved exactly, or rejected."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from geometry.base.errors import InputError, prefix_error_field
from geometry.base.formatting import format_exact, format_quantity
from geometry.base.limits import MAX_COUNT
from geometry.families.family import Family, describe_valid_n
from geometry.files.counts import nearest_counts
from geometry.files.numbers import is_number, to_number
from geometry.formulas.grammar import parse_formula
from geometry.formulas.source import Conditions
from geometry.scene.data import Data

_NUMBER_PATTERN = r"[-+−]?(?:\d[\d.,]*\d|\d|\.\d+)(?:e[-+]?\d+)?%?"
_FIELD_PATTERN = re.compile(rf"([^\d.+−-]*?)\s*[=:]?\s*({_NUMBER_PATTERN})", re.I)
_LABEL_PATTERNS = {
    "value": r"(m|mean|count|k)?",
    "n": r"n|of|out of|in|over|/|from|exposure|in an exposure of",
    "sd": r"sd|s|s\.d\.|σ",
}


class ConditionSummary(NamedTuple):
    """One condition's mean, sample size and optional standard deviation."""

    mean: float = 0.0
    n: float = 0.0
    sd: float | None = None


def parse_condition_summary(
    text: str, family: Family, default_n: float | None = None
) -> ConditionSummary:
    """Parse one condition's data.

    Parameters
    ----------
    text : str
        Such as "14 of 30", "14/30", "47% of 30", "12 in 843.6" or "4.8, SD 0.6, n = 6".
    family : Family
        Determines which forms and values are valid.
    default_n : float, optional
        Used if ``text`` has no n.

    Returns
    -------
    ConditionSummary
        For counts, the mean is count / n.

    Raises
    ------
    InputError
        If ``text`` is malformed, or impossible under ``family``.
    """
    fields = _parse_fields(text.strip(), family)
    n = fields.get("n", default_n)
    if n is None:
        size_noun = family.text.size_noun if family.is_discrete else "n"
        raise InputError(f"add the {size_noun}, as in {family.text.example}")
    if not family.is_valid_n(np.array(n)):
        raise InputError(f"n should be {describe_valid_n(family)}")
    value, sd = fields["value"], fields.get("sd")
    if not family.is_discrete:
        if sd is not None and (sd < 0 or n < 2):
            raise InputError("an SD cannot be negative, and takes an n of 2 or more")
        return ConditionSummary(value, n, sd)
    if sd is not None:
        raise InputError("counts have no SD: their n settles their noise")
    if "%" in text or (0 < value < 1 and family.is_bounded):
        counts, match_counts = nearest_counts(np.array([value]), np.array([n]))
        value = float(counts[0]) if match_counts[0] == 1 else np.nan
    if value % 1 or not 0 <= value <= MAX_COUNT:
        raise InputError(f"should be a whole count, as in {family.text.example}")
    if family.is_bounded and value > n:
        raise InputError(f"{format_exact(value)} is more than its {format_exact(n)} trials")
    return ConditionSummary(value / n, n)


def _parse_fields(text: str, family: Family) -> dict[str, float]:
    fields: dict[str, float] = {}
    remaining = re.sub(r"[()]|[;,](?!\d)", " ", text[:200]).strip()
    while match := _FIELD_PATTERN.match(remaining):
        label = match[1].strip().lower()
        role = next(
            (role for role, pattern in _LABEL_PATTERNS.items() if re.fullmatch(pattern, label)),
            None,
        )
        if role is None or role in fields or not is_number(match[2]):
            break
        decimal = "." if role == "n" or family.is_discrete else None
        fields[role], remaining = to_number(match[2], decimal), remaining[match.end() :].strip()
    if "value" not in fields or not re.fullmatch(
        r"(trials?|(person.)?years?|days?|hours?)?", remaining
    ):
        alternative = "" if family.is_discrete else ", or 4.8, SD 0.6, n = 6"
        raise InputError(f"should be written as {family.text.example}{alternative}")
    return fields


def parse_data_texts(texts: Sequence[str], family: Family) -> Data | None:
    """Parse one text per condition into the data of one unit.

    Parameters
    ----------
    texts : sequence of str
        Each as for `parse_condition_summary`. A blank text is a missing condition.
    family : Family

    Returns
    -------
    Data or None
        None if every text is blank.

    Raises
    ------
    InputError
        If the texts are inconsistent, or one is invalid; ``field`` is then its index.
    """
    summaries = []
    for index, text in enumerate(texts):
        with prefix_error_field(str(index)):
            summaries.append(
                parse_condition_summary(text, family) if text.strip() else ConditionSummary()
            )
    n, means = (
        np.array([[summary.n for summary in summaries]]),
        np.array([[summary.mean for summary in summaries]]),
    )
    if not n.any():
        return None
    if family.is_one_sample and n.all():
        if np.ptp(n):
            raise InputError("both counts are out of the same trials")
        if (total := np.round(means * n).sum()) > n.max():
            raise InputError(
                f"the counts add up to {format_exact(total)} of {format_exact(n.max())} trials"
            )
    df = np.array([[0 if summary.sd is None else summary.n - 1 for summary in summaries]])
    spread = (
        {"df": df, "squares": df * [(summary.sd or 0) ** 2 for summary in summaries]}
        if df.any()
        else {}
    )
    fields = {
        "conditions": [*map(str, range(1, len(texts) + 1))],
        "family": family.name,
        "n": n,
        "means": means,
    }
    return Data.parse(fields | spread | {"paired": False})


def format_condition_summary(mean: float, n: float, family: Family, sd: float | None = None) -> str:
    """Format one condition's data, as the inverse of `parse_condition_summary`."""
    if family.is_discrete:
        return f"{round(mean * n)} {'in' if family.has_exposures else 'of'} {n:.15g}"
    sd_text = "" if sd is None else f", SD {sd:.14g}"
    return f"{float(mean)!r}".removesuffix(".0") + f"{sd_text}, n = {n:.15g}"


def format_data_texts(data: Data | None, family: Family, condition_count: int) -> list[str]:
    """Return the first unit of ``data`` as one text per condition, empty where it is missing."""

    def format_condition(index: int) -> str:
        if not (data and (n := data.n[0, index])):
            return ""
        if data.squares is None or data.df is None or not data.df[0, index]:
            return format_condition_summary(data.means[0, index], n, family)
        return format_condition_summary(
            data.means[0, index], n, family, np.sqrt(data.squares[0, index] / (n - 1))
        )

    return [format_condition(index) for index in range(condition_count)]


def parse_number_input(text: str, name: str) -> float:
    """Parse a number such as 0.5, 0,5, 1/3 or 2*pi. An error's field is ``name``."""
    with prefix_error_field(name):
        if is_number(text := text.strip()):
            return to_number(text, "." if name.partition(".")[0] == "n" else None)
        with suppress(InputError):
            if math.isfinite(value := parse_formula(text).evaluate_constant({})):
                return value
        raise InputError("should be a number")


def parse_number_list(text: str, count: int = 0, name: str = "") -> list[float]:
    """Parse a list such as "1, 2", "1; 2" or "1 2".

    Parameters
    ----------
    text : str
        A comma with no space is a decimal separator, unless splitting there gives ``count``
        numbers.
    count : int
        The required length, or 0 for any.
    name : str
        The field that errors name. For "n", any length and thousands separators are allowed.

    Returns
    -------
    list of float
    """
    parts = re.split(r"\s*;\s*|,\s+|(?<=[\d)])\s+(?=[-−]?[\d.])", text.strip().strip("(),")[:2_000])
    is_thousands = name == "n" and re.fullmatch(r"\d{1,3}(,\d{3})+", parts[0])
    if len(parts) == 1 and count > 1 and not is_thousands and len(parts[0].split(",")) == count:
        parts = parts[0].split(",")
    if count and len(parts) != count and name != "n":
        raise InputError(
            f"should be {format_quantity(count, 'number')}" + ", with commas between" * (count > 1)
        )
    return [parse_number_input(part, name) for part in parts]


def parse_conditions_input(text: str) -> Conditions:
    """Parse conditions such as "x, y", "before; after" or "delay = 1, 3, 6"."""
    name, _, values = (
        text.replace(":", "=", 1).rpartition("=")
        if re.match(r"\s*\w+\s*[=:]", text)
        else ("", "", text)
    )
    parts = re.split(";" if ";" in values else ",", values)
    if len(parts) == 1 and all(map(is_number, values.split())):
        parts = values.split()
    parts = [part.strip() for part in parts if part.strip()]
    levels = [*map(to_number, parts, [None] * len(parts))] if all(map(is_number, parts)) else parts
    return Conditions.parse({"name": name.strip(), "values": levels})
