"""Numbers as people write them: 0,25 and 1 234.5 and −3 and 80%."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from geometry.base.errors import AmbiguousInputError, InputError

Cell = str | float
Cells = list[Cell]
Row = tuple[int, Cells]  # its number as the user sees it, and its cells

PLAIN = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", re.ASCII)

COMMENT = re.compile(r"(#|%|//)+\s*")
OUTCOMES = {"yes": 1, "no": 0, "true": 1, "false": 0}
_MISSING = {"", *"na n/a n.a. nan null none <na> #n/a . - -- – — ?".split()}  # noqa: SIM905
# What a spreadsheet shows for a formula that failed, in any language: #DIV/0!, #NAME?, #NV.
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/ ]{1,14}[!?]|#N/?[ADV]|#GETTING_DATA|Err:\d{3}")
_TYPOGRAPHY = str.maketrans(
    "−–－＋．\u00a0\u202f\u2009’０１２３４５６７８９", "---+.   '0123456789"
)


def _written_with(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d++|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    fraction = rf"[{mark}]\d++"
    digits = rf"(?:{whole})(?:{fraction}|[{mark}](?=$|[eE])(?<!,))?|{fraction}"
    return re.compile(rf"[-+]?(?:{digits})(?:[eEdD][-+]?\d++)?", re.ASCII)


# For each decimal mark: how a number is written, and how to make it one that float() reads.
_STYLES = {
    mark: (_written_with(mark, thousands), str.maketrans(mark + "dD", ".ee", thousands + " '"))
    for mark, thousands in ((".", ","), (",", "."))
}


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.15g}"


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and (cell.lower() in _MISSING or bool(_ERROR.fullmatch(cell)))


def is_comment(cell: Cell) -> bool:
    return bool(COMMENT.match(str(cell))) and not is_missing(cell)


def readings(cell: Cell) -> dict[str, float]:
    """Return the cell's value under each decimal mark that it could be written with."""
    if isinstance(cell, float):
        return dict.fromkeys(_STYLES, cell)
    text = cell.translate(_TYPOGRAPHY).removeprefix("'")
    text, divisor = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    return {
        mark: float(text.translate(to_plain)) / divisor
        for mark, (pattern, to_plain) in _STYLES.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: Cell) -> bool:
    return bool(PLAIN.fullmatch(str(cell)) or readings(cell))


def label_key(text: str, ignore_case: bool = True) -> str | float:
    """Return what the spellings of one label share: 1 and 1.0, or Control and control."""
    return to_number(text, ".") if is_number(text) else name_key(text, ignore_case)


def name_key(text: str, ignore_case: bool = True) -> str:
    """Do the same for a name, where 1.1 and 1.10 are two."""
    text = unicodedata.normalize("NFKC", text)
    return " ".join((text.casefold() if ignore_case else text).split())


def is_no_label(text: str) -> bool:
    """Tell a gap among labels, where "none" is one like any other."""
    return is_missing(text) and text.lower() != "none"


def is_outcome(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in OUTCOMES


def has_two_numbers(cells: Iterable[Cell]) -> bool:
    return len([*islice(filter(is_number, cells), 2)]) == 2


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """Return the decimal marks that these cells prove to be in use. 1,234 proves neither."""
    return {next(iter(found)) for cell in cells if len(found := readings(cell)) == 1}


def to_number(cell: Cell, mark: str | None, point_is_usual: bool = True) -> float:
    """Return a cell's value, or NaN if it is missing. ``mark`` settles cells such as 1,234."""
    found = readings(cell)
    if not found:
        if is_missing(cell):
            return math.nan
        raise InputError(f"{str(cell)[:40]!r} is not a number")
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if mark is None and point_is_usual and "," not in str(cell):
        mark = "."
    if mark is None:
        raise AmbiguousInputError(
            f"{cell!r} could mean {found['.']:g} or {found[',']:g}", "decimal", []
        )
    return found[mark]
