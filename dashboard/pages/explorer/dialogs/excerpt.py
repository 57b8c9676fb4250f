"""The excerpt of a table that the Open dialog shows: its head, its tail and some skipped rows."""

from itertools import islice
from typing import Any, Literal, NamedTuple

from geometry.files.numbers import text_of
from geometry.files.tables import Table

_MAX_COLUMNS = 50
_MAX_CELL_LENGTH = 40


class ExcerptRow(NamedTuple):
    number: int
    cells: list[str]
    role: Literal["header", "data", "skipped"]
    skip_reason: str
    after_gap: bool


def build_excerpt(table: Table, extra_skipped: dict[str, list[int]]) -> list[ExcerptRow]:
    """Return the rows around the start and end of the data, and the first three skipped rows.

    Parameters
    ----------
    table : Table
    extra_skipped : dict of str to list of int
        Row numbers skipped in addition to those in ``table.notes``, keyed by reason.

    Returns
    -------
    list of ExcerptRow
    """
    row_numbers = [number for number, _ in table.grid.rows()]
    reasons: list[tuple[str, Any]] = [*table.notes.skipped.items(), *extra_skipped.items()]
    reason_by_row = {
        int(row): reason for reason, rows in reasons for row in rows if "counts" not in reason
    }
    start, end = row_numbers.index(table.first_row), row_numbers.index(table.last_row)
    skipped = (i for i in range(start, end) if row_numbers[i] in reason_by_row)
    visible_indices = {
        0,
        *range(start - 4, start + 4),
        *islice(skipped, 3),
        *range(end - 1, end + 5),
    }
    visible_indices.add(len(row_numbers) - 1)
    return [
        ExcerptRow(
            number=number,
            cells=[text_of(cell)[:_MAX_CELL_LENGTH] for cell in cells[:_MAX_COLUMNS]],
            role=_classify_row(table, number, number in reason_by_row),
            skip_reason=f"Skipped: a row {reason_by_row[number]}"
            if number in reason_by_row
            else "",
            after_gap=i > 0 and i - 1 not in visible_indices,
        )
        for i, (number, cells) in enumerate(table.grid.rows())
        if i in visible_indices
    ]


def _classify_row(
    table: Table, row_number: int, is_skipped: bool
) -> Literal["header", "data", "skipped"]:
    if row_number == table.header_row:
        return "header"
    return "skipped" if row_number < table.first_row or is_skipped else "data"
