"""A text file or a workbook as rows of cells."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice, zip_longest
from typing import NamedTuple

from geometry.base.errors import InputError, InputTooLargeError
from geometry.files.file_io import decode_text
from geometry.files.numbers import Cells, Row, has_two_numbers, is_comment, is_missing, is_number
from geometry.files.workbooks import MAX_COLUMNS, read_sheet

_SEPARATORS = "\t;|, "  # of equals, the first wins
_SAMPLE = 300  # rows that decide the separator
_LIST = 20  # more numbers than this in a row, under no header as wide, may be one cell's list
_END = "\0"  # follows the last line, so only a quotation that is never closed can hold it

csv.field_size_limit(2**31 - 1)  # the limit on the file's size is enough


class Grid(NamedTuple):
    rows: Callable[[], Iterator[Row]]  # without the blank ones
    separator: str = ""  # none in a workbook
    quoted_rows: bool = False  # whether the last line starts with a quote, as R's row names do
    hidden: frozenset[int] = frozenset()


def read_grid(
    data: bytes, sheet: str | None, max_rows: int, max_cells: int, may_be_single: bool = False
) -> Grid:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows, hidden = read_sheet(data, sheet, max_cells)
        return Grid(lambda: iter(rows), hidden=hidden)
    text = decode_text(data).replace("\ufeff", "").rstrip("\x1a \t\r\n").encode(errors="replace")
    if max(text.count(b"\n"), text.count(b"\r") / 2) > 3 * max_rows + _SAMPLE:  # blank ones too
        raise too_many_rows(max_rows)
    scores = {separator: _score(text, separator) for separator in _SEPARATORS}
    # Spaces and commas also occur inside cells, so they must be clearly better than the rest.
    separator = max(scores, key=lambda each: scores[each] * (1 if each in " ," else 3))
    if may_be_single and _is_one_column(text):
        separator = ";"
    last_line = text[max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 :]
    return Grid(lambda: _split(text, separator), separator, last_line.startswith(b'"'))


def _is_one_column(text: bytes) -> bool:
    """Tell whether, under any name without a comma, each line is one number, such as 1,5."""
    lines = [line.strip() for line in islice(_lines(text), _SAMPLE) if line.strip()]
    values = [*dropwhile(lambda line: not ("," in line or is_number(line)), lines)]
    return bool(values) and all(is_number(line) or is_missing(line) for line in values)


def transposed(grid: Grid, first_row: int) -> Grid:
    """Swap rows and columns, from this row on. Titles, comments and footnotes stay behind."""
    rows = (
        cells
        for number, cells in grid.rows()
        if number >= first_row and number not in grid.hidden and len(cells) - cells.count("") > 1
    )
    block = list(islice((cells for cells in rows if not is_comment(cells[0])), MAX_COLUMNS + 1))
    if len(block) > MAX_COLUMNS:
        raise InputTooLargeError(
            f"only a table within the limit of {MAX_COLUMNS:,} rows can be transposed"
        )
    if len(block) > 1 and len(block[0]) == len(block[1]) - 1 and not any(map(is_number, block[0])):
        block[0] = ["", *block[0]]  # R writes no name over its row names
    swapped = enumerate(map(list, zip_longest(*block, fillvalue="")), 1)
    filled = [(number, cells) for number, cells in swapped if cells.count("") < len(cells)]
    return Grid(lambda: iter(filled), grid.separator.strip(" "))


def too_many_rows(max_rows: int) -> InputTooLargeError:
    return InputTooLargeError(f"the table has more than the limit of {max_rows:,} rows")


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", errors="replace")


def _split(text: bytes, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = _lines(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        if cells == [_END]:
            return
        if reader.line_num > number and _swallows_rows(cells, separator):
            fault = "is never closed" if _END in cells[-1] else "encloses whole rows of numbers"
            raise InputError(f"row {number} cannot be read: a quotation mark {fault}")
        stripped: Cells = [cell.strip() for cell in cells]
        if any(stripped):
            yield number, stripped
        number = reader.line_num + 1


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Tell a stray quotation mark from a quoted cell with a line break in it."""
    inner = (line.split(separator) for cell in cells for line in cell.split("\n")[1:])
    return _END in cells[-1] or any(
        len(row) >= len(cells) and has_two_numbers(row) for row in inner
    )


def _score(text: bytes, separator: str) -> int:
    """Count the characters that this separator leaves in numbers, on rows with two or more.

    Rows that it splits alike count too, which settles a table of labels.
    """
    score, is_wide, widths = 0, False, Counter([1])
    for line in islice(_lines(text), _SAMPLE):  # one by one, so a stray quote spoils only one
        cells = next(csv.reader([line[:2_000]], delimiter=separator, skipinitialspace=True), [])
        widths[len(cells)] += any(cells)
        numbers = [cell.replace(" ", "") for cell in cells[:200] if is_number(cell.strip())]
        if len(numbers) < 2:
            is_wide |= len(cells) > _LIST
        elif len(numbers) > _LIST and not is_wide:
            score += 1
        else:
            score += sum(len(number.strip()) for number in numbers)
    ((width, rows),) = widths.most_common(1)
    return score + (rows if width > 1 else 0)
