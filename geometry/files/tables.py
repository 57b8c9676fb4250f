"""A table in a file: which of its rows are data. Nothing is dropped in silence."""

from array import array
from collections import deque
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from geometry.base.arrays import Integers
from geometry.base.cache import lazy
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.limits import MAX_FILE_BYTES, MAX_ROWS
from geometry.files.columns import Columns, Notes
from geometry.files.file_io import FileSource, read_bytes
from geometry.files.footer import Run, could_be_statistic, summary_rows
from geometry.files.grids import read_grid, too_many_rows, transposed
from geometry.files.header import Header, echoes, find_head, parse_header
from geometry.files.numbers import (
    Cells,
    Row,
    decimal_marks,
    has_two_numbers,
    is_comment,
    is_missing,
    is_number,
    readings,
)
from geometry.files.workbooks import MAX_CELLS

_LONGEST_FOOTER = 30  # rows
_ASIDE = "with a title, comment, repeated header or footer"
_HIDDEN = "that the workbook hides (hidden or filtered out)"
_BEYOND = "after the last row"
_SUMMARY = "with a summary, such as a mean or total"


class Table(Columns):
    """``header`` says whether the first row names the columns, or gives the number of the row that
    does. With ``last_row``, the data end there, and no row is taken for a summary. A column
    that the user has ``named`` finds the header where nothing else does.
    """

    def __init__(
        self,
        file: FileSource,
        sheet: str | None = None,
        decimal: str | None = None,
        max_rows: int = MAX_ROWS,
        *,
        header: Header = None,
        last_row: int | None = None,
        transpose: bool = False,
        named: str | None = None,
        may_be_single: bool = False,
        max_bytes: int = MAX_FILE_BYTES,
        max_cells: int = MAX_CELLS,
    ) -> None:
        super().__init__()
        if decimal not in (None, ".", ","):
            raise AmbiguousInputError("is not a decimal mark", "decimal", [".", ","])
        if last_row is not None and (not isinstance(last_row, int | np.integer) or last_row < 1):
            raise InputError("should be the number of a row", "last_row")
        header = parse_header(header)
        self._decimal, self.is_cut = decimal, last_row is not None
        self.grid = read_grid(
            read_bytes(file, max_bytes), sheet, max_rows, max_cells, may_be_single or decimal == ","
        )
        if transpose:
            whole = find_head(self.grid, False, None)
            self.grid = transposed(self.grid, whole.header_row or whole.first_row)
        head = find_head(self.grid, header, last_row, named)
        self.first_row, self.width, self.header_row, self._header, *_ = head
        self.other_headers, self.sample, self._values = head.other_headers, head.sample, head.values
        self._starts_with_number = is_number(next(filter(head.values.are_in, self.sample))[0])
        given = self._header + [""] * (self.width - len(self._header))
        self.names = [name or f"column {i}" for i, name in enumerate(given, 1)]
        self.has_index = bool(self._header) and self._header[0] in ("", "Unnamed: 0")
        if header is None and not self._header:
            self.notes.remark(f"Found no header, so row {self.first_row} counts as data.")
        elif header is None and has_two_numbers(self._header):
            self.notes.remark(f"Took row {self.header_row} for the header.")
        self._left_out: set[int] = set()
        self.tail = self._survey(last_row, max_rows)  # the last rows of data
        self.last_row = self.tail[-1][0]

    def _survey(self, last_row: int | None, max_rows: int) -> list[Row]:
        """Go through the file once, to settle which rows count. Return the last of them."""
        left_out: dict[str, list[int]] = {_ASIDE: [], _HIDDEN: [], _BEYOND: []}
        runs: list[Run] = []
        tail: deque[Row] = deque(maxlen=_LONGEST_FOOTER)
        label_columns = max([2, *self.numeric[:1]])
        named = [i for i, name in enumerate(self._header, 1) if name]
        margin = max(named, default=self.width)  # labels also stand right of the named columns
        kept = array("q")
        for number, row in self.grid.rows():
            if number < self.first_row:
                if number != self.header_row and has_two_numbers(row) and not is_comment(row[0]):
                    left_out[_ASIDE].append(number)
            elif last_row and number > last_row:
                left_out[_BEYOND].append(number)
            elif number in self.grid.hidden:
                left_out[_HIDDEN].append(number)
            elif self._is_aside(row):
                left_out[_ASIDE].append(number)
            else:
                edges = row[:label_columns] + row[margin:]
                if label := next(filter(could_be_statistic, edges), ""):
                    if not runs or tail[-1][0] not in runs[-1]:
                        runs.append({})
                    runs[-1][number] = str(label)
                tail.append((number, row))
                kept.append(number)
                if len(kept) > max_rows + _LONGEST_FOOTER:
                    raise too_many_rows(max_rows)
        usual = [row for row in (*self.sample, *(row for _, row in tail)) if not self._is_text(row)]
        while tail and self._is_text(tail[-1][1]) and not echoes(tail[-1][1], usual):
            left_out[_ASIDE].append(tail.pop()[0])
            kept.pop()
        count = len(kept)
        summaries = summary_rows(runs, self.sample[0], tail, count) if tail and not last_row else []
        for why, numbers in (left_out | {_SUMMARY: summaries}).items():
            self.notes.skip(numbers, why)
            self._left_out.update(numbers)
        self._rows = np.setdiff1d(kept, summaries, assume_unique=True)
        if count - len(summaries) > max_rows:
            raise too_many_rows(max_rows)
        if not (rows := [row for row in tail if row[0] not in self._left_out]):
            raise InputError("found no rows of data that count; check hidden rows and the last row")
        doubtful = {label for run in runs for at, label in run.items() if at not in self._left_out}
        if self.numeric[:1] == [0]:  # words among numbered rows
            doubtful |= {str(c[0]) for _, c in rows if not (is_number(c[0]) or is_missing(c[0]))}
        if doubtful:
            labels = ", ".join(repr(label[:40]) for label in sorted(doubtful)[:5])
            self.notes.remark(f"Rows labelled {labels} count as data.")
        return rows

    def _is_aside(self, row: Cells) -> bool:
        if is_comment(row[0]):
            return self._starts_with_number or not self._values.are_in(row)
        return row[0] in self._header[:2] and [*filter(None, row)] == [*filter(None, self._header)]

    def _is_text(self, row: Cells) -> bool:
        if self.grid.separator == " " and len(row) != self.width:
            return not is_number(row[0]) and not has_two_numbers(row)
        if not self._values.least:
            return len(row) - row.count("") < min(self.width, 2)
        has_value = any(map(self._values.is_value, row))
        return not has_value and (not any(row) or not all(map(is_missing, row)))

    @property
    def rows(self) -> Integers:
        return self._rows

    def keep_only(self, rows: Sequence[int]) -> None:
        """Take these rows for the data. The others are headings, which need no note."""
        self._left_out = {number for number, _ in self.grid.rows()} - set(rows)
        self._rows, self.first_row, self.last_row = np.array(rows), rows[0], rows[-1]
        self.notes = Notes()

    def _read(self, columns: Sequence[int]) -> list[Cells]:
        cells: list[Cells] = [[] for _ in columns]
        for number, row in self.grid.rows():
            if number > self.last_row:
                break
            if number >= self.first_row and number not in self._left_out:
                whole = row if len(row) == self.width else self._padded(number, row)
                for kept, column in zip(cells, columns, strict=True):
                    kept.append(whole[column])
        return cells

    def _padded(self, number: int, row: Cells) -> Cells:
        short_by_spaces = self.grid.separator == " " and self.width > max(len(row), 2)
        if short_by_spaces or any(cell != "" for cell in row[self.width :]):
            reason = f"row {number} has {len(row)} cells, but the table has {self.width} columns"
            if self.grid.separator == ",":
                reason += "; with decimal commas, separate cells by semicolons"
            raise InputError(reason)
        return row + [""] * (self.width - len(row))

    @lazy
    def _marks(self) -> set[str]:
        """Return the decimal marks that the first rows prove to be in use."""
        return decimal_marks(islice(chain.from_iterable(self.sample), 20_000))

    def _point_is_usual(self, column: int, cells: Cells) -> bool:
        """Tell whether 3.410 can be read with a decimal point, where no cell proves the mark."""
        if self.grid.separator in (",", ";"):
            return self.grid.separator == ","
        doubtful = (c for c in cells if "." in str(c) and len({*readings(c).values()}) > 1)
        if cell := next(doubtful, ""):
            self.notes.remark(
                f"Read {cell} in {self.names[column]!r} with a decimal point. If the point "
                "marks thousands, set the decimal mark to a comma."
            )
        return not cell or not any(str(each).isdigit() and len(str(each)) == 3 for each in cells)

    def _decimal_mark(self, column: int, cells: Cells) -> tuple[str | None, bool]:
        marks = {self._decimal} if self._decimal else decimal_marks(cells[:1_000])
        marks = marks or self._marks
        marks = marks or decimal_marks(cell for cell in cells if not str(cell).isdigit())
        mark = next(iter(marks)) if len(marks) == 1 else None
        return mark, not marks and self._point_is_usual(column, cells)
