"""Tell a table's title, header and data apart."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from geometry.base.errors import AmbiguousInputError, InputError, InputTooLargeError
from geometry.files.grids import Grid
from geometry.files.numbers import (
    COMMENT,
    Cell,
    Cells,
    Row,
    has_two_numbers,
    is_comment,
    is_missing,
    is_number,
    is_outcome,
    readings,
    text_of,
)
from geometry.files.workbooks import MAX_COLUMNS

Header = bool | int | str | None  # whether the first row is one, or its row; also as typed

_SETTING = re.compile(r".*[:=]|subject|participant|name|date|title|file|experiment|operator", re.I)
_HEAD = 300  # rows that are looked at


class Values(NamedTuple):
    """What tells a table's data from its text: a row has at least so many cells of some kind."""

    is_value: Callable[[Cell], bool]
    least: int

    @classmethod
    def of(cls, rows: list[Cells]) -> "Values":
        """Expect two numbers; failing that, one number or outcome; failing that, only labels."""
        rows = [cells for cells in rows if not is_comment(cells[0])] or rows
        for values in cls(is_number, 2), cls(lambda cell: is_number(cell) or is_outcome(cell), 1):
            filled = [cells for cells in rows if any(map(values.is_value, cells))]
            width = Counter(map(len, rows)).most_common(1)[0][0]
            found = [cells for cells in filled if values.are_in(cells)]
            is_title = len(found) == 1 and (found[0] is not filled[-1] or len(found[0]) < width)
            if found and not (is_title and len(rows) > 3):
                return values
        return cls(lambda cell: False, 0)

    def are_in(self, cells: Cells) -> bool:
        return len([*islice(filter(self.is_value, cells), self.least)]) == self.least


class Head(NamedTuple):
    """Where a table's data start, and what stands above them."""

    first_row: int  # of the data, as the user counts
    width: int
    header_row: int | None
    header: list[str]  # empty if there is none
    other_headers: list[list[str]]  # more names, or units
    sample: list[Cells]  # the first rows of data
    values: Values


def parse_header(header: Header) -> bool | int | None:
    if header is None or isinstance(header, bool):
        return header
    typed = str(header).strip().lower()
    if not re.fullmatch(r"yes|no|[1-9]\d{0,8}", typed, re.ASCII):
        raise InputError("should be yes, no or the number of a row", "header")
    return int(typed) if typed.isdigit() else typed == "yes"


def find_head(
    grid: Grid, header: bool | int | None, last_row: int | None, name: str | None = None
) -> Head:
    """The header is the row chosen, or one that names x and y, or the text above the numbers.

    Failing those, it is the first row that has this column's ``name``.
    """
    chosen = 0 if header is None or isinstance(header, bool) else header
    head = list(islice((row for row in grid.rows() if row[0] >= chosen), _HEAD))
    head = [row for row in head if last_row is None or row[0] <= last_row]
    rows = [cells for _, cells in head]
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputTooLargeError(f"the table is wider than the limit of {MAX_COLUMNS:,} columns")
    if chosen and (not head or head[0][0] != chosen):
        raise InputError(f"row {chosen} is empty, or past the last row", "header")
    if not rows:
        raise InputError("the file is empty")
    if not (values := Values.of(rows)).least:
        return _head_of_labels(head, bool(chosen), header is not False, values)
    above = reversed(range(_first_data_row(rows, None, values) + 1))
    named = 0 if chosen else next((i for i in above if _names_x_and_y(rows[i])), None)
    start = _first_data_row(rows, named, values)
    if named is None and start:
        named = _names_row(head, start, values)
    data = [cells for cells in rows[start:] if values.are_in(cells)]
    while named is not None and start > named + 1 and echoes(rows[start - 1], data):
        start -= 1  # not units under the names, but data with a typo
    width, names = _line_up([] if named is None else _as_names(rows[named]), data, grid)
    if chosen and not names:
        raise InputError(f"row {chosen} has too few cells to name {width} columns", "header")
    # A header that does not tell the columns apart may only span a lower one, of numbers.
    names_both_of_two = width == 2 and len({*names} - {""}) == 2
    is_named = names_both_of_two or len({*names[1:]} - {""}) > 1
    is_doubtful = not is_named and _stands_out(rows[start], rows[start + 1 :])
    if header is None and (is_doubtful or not names) and name and not is_number(name):
        for number, cells in head[start:]:
            if name.strip().casefold() in map(bare, _as_names(cells)):
                return find_head(grid, number, last_row)
    if header is None and is_doubtful:
        question = f"row {head[start][0]} could be a header or data; say whether it is the header"
        raise AmbiguousInputError(question, "header", ["yes", "no"])
    if header is True and (is_doubtful or not names):
        return find_head(grid, head[start][0], last_row)
    if named is None or not names:
        return Head(head[start][0], width, None, [], [], rows[start:], values)
    if header is False and not is_doubtful:
        return Head(head[named][0], width, None, [], [], rows[named:], values)
    others = [_as_names(rows[i]) for i in range(start)[:-5:-1] if i != named]
    others = [each for each in others if len(each) <= width]
    return Head(head[start][0], width, head[named][0], names, others, rows[start:], values)


def _head_of_labels(head: list[Row], is_chosen: bool, is_named: bool, values: Values) -> Head:
    """In a table with no numbers, the header is the first row that is as full as most."""
    counts = [len(cells) - cells.count("") for _, cells in head]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    full = [i for i, count in enumerate(counts) if count == usual]
    over_rows = (i for i in full[:-1] if head[i + 1][0] == head[i][0] + 1)  # unlike a title
    top = 0 if is_chosen else next(over_rows, full[0])
    (number, cells), data = head[top], head[top + is_named :]
    if not data:
        raise InputError("found no rows of data")
    names, sample = _as_names(cells) if is_named else [], [cells for _, cells in data]
    return Head(data[0][0], len(cells), number if is_named else None, names, [], sample, values)


def echoes(cells: Cells, data: list[Cells]) -> bool:
    """Tell whether a row shares a cell with rows of data of its width, as labels recur."""
    own = {cell for cell in cells if not is_missing(cell)}
    return any(len(row) == len(cells) > 1 and own.intersection(row) for row in data)


def bare(name: str) -> str:
    """Return a column's name without its unit or letter case."""
    return re.split(r"[(\[]", name, maxsplit=1)[0].strip().casefold()


def form_of(label: Cell) -> str:
    """Return what labels such as s1, s2 and s10 have in common."""
    return re.sub(r"\d+", "0", text_of(label))


def _as_names(cells: Cells) -> list[str]:
    names = [text_of(cell) for cell in cells]
    if comment := COMMENT.match(names[0]):
        names[0] = names[0][comment.end() :]
    return names


def _names_x_and_y(cells: Cells) -> bool:
    return {"x", "y"} <= set(map(bare, _as_names(cells))) and not has_two_numbers(cells)


def _first_data_row(rows: list[Cells], named: int | None, values: Values) -> int:
    """Find the columns that usually hold numbers, and the row where they start to."""
    below = range(0 if named is None else named + 1, len(rows))
    numeric = [i for i in below if values.are_in(rows[i])]
    numeric = [i for i in numeric if not is_comment(rows[i][0])] or numeric
    if not numeric:
        raise InputError("found no rows of data")
    patterns = [tuple(map(values.is_value, rows[i])) for i in numeric]
    usual = Counter(reversed(patterns)).most_common(1)[0][0]
    first = numeric[patterns.index(usual) if named is None else 0]  # a title can hold numbers too
    while first - 1 in below and _is_flawed_data(rows[first - 1], usual, values):
        first -= 1
    by_pandas = _as_names(rows[first]) == ["", *map(str, range(len(usual) - 1))]
    is_under_names = first > 0 and len(rows[first - 1]) == len(usual) and all(rows[first - 1][1:])
    # pandas numbers its columns. Under a header, the same cells are data with a gap.
    return first + 1 if by_pandas and not is_under_names and first < numeric[-1] else first


def _is_flawed_data(cells: Cells, usual: tuple[bool, ...], values: Values) -> bool:
    """Tell a row of data that has a gap, a typo or an odd label from a header or a title."""
    if is_comment(cells[0]):
        return False
    own = [text_of(cell) for cell, numeric in zip(cells, usual, strict=False) if numeric]
    is_full = len(cells) == len(usual)
    if all(is_missing(cell) or values.is_value(cell) for cell in own):
        filled = [cell for cell in cells if cell != ""]
        return any(own) or (is_full and (len(filled) > 1 or values.is_value(filled[0])))
    numbers = [cell for cell in own if is_number(cell)]
    fractional = not all(map(str.isdigit, numbers))
    has_names = len(own) > 2 * len(numbers) > 2  # as in count, mean, std, min, 25%, 50%, 75%, max
    return is_full and not has_names and (fractional or is_number(cells[0]) or len(numbers) > 1)


def _stands_out(first: Cells, below: list[Cells]) -> bool:
    """Tell whether a first row of numbers differs from the rest, as doses or years would."""
    below = [cells for cells in below if len(cells) == len(first)]
    places = [i for i, cell in enumerate(first) if is_number(cell)]
    if len(below) < 2 or len({first[i] for i in places}) < max(len(places), 2):
        return False
    is_labelled = 0 not in places
    forms = {form_of(cells[0]) for cells in below}
    if is_labelled and len(forms) == 1 and form_of(first[0]) not in forms:
        return True
    for i in places:
        own, *rest = (max(found.values()) for row in [first, *below] if (found := readings(row[i])))
        if not own.is_integer() or not rest:
            return False
        is_far = abs(own - (max(rest) + min(rest)) / 2) > 2 * (max(rest) - min(rest))
        is_only_whole = is_labelled and 2 * sum(map(float.is_integer, rest)) < len(rest)
        if not (is_far or is_only_whole):
            return False
    return True


def _names_row(head: list[Row], start: int, values: Values) -> int | None:
    """Return which row above the data names the columns: the top one, if units or notes follow."""
    places = [i for i, cell in enumerate(head[start][1]) if values.is_value(cell)]
    top = start - 1
    if len(head[start][1]) == 1:
        return top
    while top and head[top - 1][0] == head[top][0] - 1:
        cells = head[top - 1][1]
        names = {cells[place] for place in places if place < len(cells)} - {""}
        is_full = len(cells) in (len(head[top][1]), len(head[start][1])) and len(names) == len(
            places
        )
        is_setting = len(cells) == 2 and _SETTING.fullmatch(str(cells[0]))
        if not is_full or is_setting or any(map(is_number, cells)):
            break
        top -= 1
    is_title = not any(cell != "" for cell in head[top][1][1:])
    return None if is_title else top


def _line_up(header: list[str], data: list[Cells], grid: Grid) -> tuple[int, list[str]]:
    """Return the table's width, and the header; or no header, if it is only a title."""
    if grid.separator == " " and header[:1] == [""] and not grid.quoted_rows:
        header = header[1:]  # a comment mark stood there
    width = Counter(map(len, data)).most_common(1)[0][0]
    filled = max(i for cells in data for i, cell in enumerate(cells, 1) if cell != "")
    lacks_one_name = filled == width and len(header) == width - 1
    if len(header) > 1 and lacks_one_name and _has_row_names(data, grid):
        return width, ["", *header]  # R writes no name over its row names
    if header and (_names_x_and_y([*header]) or (grid.separator != " " and len(header) >= width)):
        return len(header), header
    return width, header if min(filled, width) <= len(header) <= width else []


def _has_row_names(data: list[Cells], grid: Grid) -> bool:
    names = [text_of(cells[0]) for cells in data]
    distinct = len({name for name in names if name.isdigit() or not is_number(name)}) == len(names)
    return distinct and (grid.separator != "," or grid.quoted_rows)  # else a decimal comma did it
