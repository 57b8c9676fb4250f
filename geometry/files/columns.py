"""A table's columns, by name, whether it came from a file, a DataFrame or an array."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.cache import lazy
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_quantity
from geometry.base.limits import MAX_MAGNITUDE
from geometry.files.header import bare
from geometry.files.numbers import (
    OUTCOMES,
    PLAIN,
    Cells,
    decimal_marks,
    is_missing,
    is_number,
    is_outcome,
    text_of,
    to_number,
)

Term = tuple[int, int]  # of a sum of columns: a sign, and a column


@dataclass
class Notes:
    """What a reader decided, and the rows that it left out, by the reason."""

    remarks: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, Integers] = field(default_factory=dict)

    def copy(self) -> "Notes":
        return Notes(dict(self.remarks), dict(self.skipped))

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def skip(self, rows: Sequence[int] | Integers, why: str) -> None:
        if len(rows):
            self.skipped[why] = np.union1d(self.skipped.get(why, []), rows).astype(int)

    @property
    def left_out(self) -> list[str]:
        def sentence(why: str, rows: Integers) -> str:
            numbers = ", ".join(map(str, rows[:10])) + (", …" if len(rows) > 10 else "")
            label = "row" if len(rows) == 1 else "rows"
            return f"Skipped {format_quantity(len(rows), 'row')} {why} ({label} {numbers})."

        return [sentence(*each) for each in self.skipped.items()]

    @property
    def texts(self) -> list[str]:
        return [*self.remarks, *self.left_out]


class Columns(ABC):
    """``sample`` holds the first rows of data. Each distinct cell of a column is parsed once."""

    names: list[str]
    sample: list[Cells]
    other_headers: Sequence[list[str]] = ()
    has_index = False  # whether the first column only numbers or names the rows

    def __init__(self) -> None:
        self.notes = Notes()
        self._loaded: dict[int, tuple[Any, Integers]] = {}
        self._numbers: dict[int, Floats] = {}

    @property
    @abstractmethod
    def rows(self) -> Integers:
        """The number of each row of data, as the user counts."""

    @abstractmethod
    def _read(self, columns: Sequence[int]) -> Iterable[Any]:
        """Return these columns' cells: texts and floats, or an array of floats."""

    def _decimal_mark(self, column: int, cells: Cells) -> tuple[str | None, bool]:
        """Return the mark that is known to be in use, and whether a point may be assumed."""
        return ("," if decimal_marks(cells[:1_000]) == {","} else "."), True

    # Finding columns.

    def _sampled(self, column: int) -> Cells:
        return [
            row[column] for row in self.sample if column < len(row) and not is_missing(row[column])
        ]

    def _mostly(self, test: Any) -> list[int]:
        samples = {i: self._sampled(i) for i in range(self.has_index, len(self.names))}
        return [
            i for i, cells in samples.items() if cells and 2 * sum(map(test, cells)) >= len(cells)
        ]

    @lazy
    def numeric(self) -> list[int]:
        """The columns that mostly hold numbers."""
        return self._mostly(is_number)

    @lazy
    def outcomes(self) -> list[int]:
        """The columns that mostly hold yes and no, or true and false."""
        return self._mostly(is_outcome)

    def find(self, name: str) -> list[int]:
        """Return the columns of this name; failing that, in any letter case, or without a unit."""
        name = name.strip()
        for names in self.names, *self.other_headers:
            for key, wanted in (
                (str, name),
                (str.casefold, name.casefold()),
                (bare, name.casefold()),
            ):
                if found := [i for i, each in enumerate(names) if key(each) == wanted]:
                    return found
        return []

    def column(self, name: str, option: str) -> int:
        """Return the column that an option names, by its name or its number from 1."""
        found, number = self.find(name), re.fullmatch(r"\s*#?(\d{1,4})\s*", name, re.ASCII)
        if len(found) == 1:
            return found[0]
        if found:
            reason = f"several columns are named {name[:60]!r}; give its number"
            raise AmbiguousInputError(reason, option, self.names)
        if number and 1 <= int(number[1]) <= len(self.names):
            return int(number[1]) - 1
        raise AmbiguousInputError(f"no column is named {name.strip()[:60]!r}", option, self.names)

    def terms(self, text: str, option: str) -> list[Term]:
        """Read a column, or a sum such as "hit+miss". The longest name that a column has wins."""
        parts, found, sign = re.split(r"([-+−])", text[:1_000]), [], 1
        while parts:
            ends = (end for end in range(len(parts), 1, -2) if self.find("".join(parts[:end])))
            end = next(ends, 1)
            found.append((sign, self.column("".join(parts[:end]), option)))
            sign, parts = 1 if parts[end : end + 1] == ["+"] else -1, parts[end + 1 :]
        return found

    def name_of(self, column: int) -> str:
        """Return what finds this column again: its name, or failing that its number."""
        name = self.names[column]
        is_plain = len(name) <= 60 and "," not in name and not is_number(name)
        return name if is_plain and self.find(name) == [column] else f"#{column + 1}"

    def sum_name(self, terms: Sequence[Term]) -> str:
        words = (f"{'+' if sign > 0 else '−'} {self.names[column]}" for sign, column in terms)
        return " ".join(words)[2:202]

    # Reading them.

    def load(self, columns: Iterable[int]) -> None:
        """Read these columns in one pass."""
        import pandas as pd  # slow to import, and most callers do without

        if wanted := [column for column in dict.fromkeys(columns) if column not in self._loaded]:
            for column, cells in zip(wanted, self._read(wanted), strict=True):
                array = cells if isinstance(cells, np.ndarray) else np.array(cells, object)
                codes, distinct = pd.factorize(array, use_na_sentinel=False)
                self._loaded[column] = distinct, codes

    def labels(self, column: int) -> tuple[list[str], Integers]:
        """Return a column's distinct texts in order of appearance, and each row's index."""
        self.load([column])
        distinct, codes = self._loaded[column]
        return [text_of(cell) for cell in distinct.tolist()], codes

    def blanks(self, column: int) -> Bools:
        self.load([column])
        distinct, codes = self._loaded[column]
        return (np.isnan(distinct) if distinct.dtype == float else distinct == "")[codes]

    def numbers(self, column: int) -> Floats:
        """Return a column as numbers, with NaN where one is missing. Yes is 1, and no is 0."""
        if column not in self._numbers:
            self.load([column])
            distinct, codes = self._loaded[column]
            values = distinct if distinct.dtype == float else self._parsed(column)
            if (is_huge := np.abs(values) > MAX_MAGNITUDE).any():
                cell = str(distinct[is_huge.argmax()])[:40]
                where = self._where(column, int(is_huge.argmax()))
                raise InputError(f"{where}: {cell} is not finite, or past ±{MAX_MAGNITUDE:g}")
            self._numbers[column] = values[codes]
        return self._numbers[column]

    def _where(self, column: int, code: int) -> str:
        row = self.rows[(self._loaded[column][1] == code).argmax()]
        return f"row {row}, column {self.names[column]!r}"

    def _parsed(self, column: int) -> Floats:
        cells = self._loaded[column][0].tolist()
        mark, point_is_usual = self._decimal_mark(column, cells)
        plain_is_safe, is_worded = mark == "." or point_is_usual, column in self.outcomes
        values = np.empty(len(cells))
        for code, cell in enumerate(cells):
            try:
                if plain_is_safe and PLAIN.fullmatch(str(cell)):
                    values[code] = float(cell)
                elif is_worded and is_outcome(cell):
                    values[code] = OUTCOMES[cell.lower()]
                else:
                    values[code] = to_number(cell, mark, point_is_usual)
            except InputError as error:
                reason = f"{self._where(column, code)}: {error.reason}"
                if isinstance(error, AmbiguousInputError):
                    raise AmbiguousInputError(
                        f"{reason}; say which is the decimal mark", "decimal", ".,"
                    ) from None
                raise InputError(reason) from None
        shares = np.array([isinstance(cell, str) and cell.endswith("%") for cell in cells], bool)
        if shares.any() and (unsigned := ~shares & (np.abs(values) > 1)).any():
            where = self._where(column, int(unsigned.argmax()))
            raise InputError(f"{where}: has no % sign, though other cells of the column do")
        return values
