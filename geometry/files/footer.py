"""Tell rows that sum up a table from rows of data that happen to be called SD or Max."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, pairwise

from geometry.files.header import form_of
from geometry.files.numbers import Cell, Cells, Row, is_number

Run = dict[int, str]  # the labels of neighbouring rows that could name statistics, by row

_STATISTIC = re.compile(
    r"((grand|sub|overall|group|column) ?)?"
    r"(totals?|sum|means?|avg|median|minimum|maximum|variance|count|std|"
    r"st(an)?d?(ard)?\.? ?(dev|err)\w*|mittelwert|summe|moyenne|promedio)([.:]| ?\(.*| of .*)?",
    re.I,
)
_MAYBE_A_NAME = re.compile(
    r"(all|average|s\.?[de]|sem|min|max|var|m|n|cv|ci|iqr|q[13]|range|mode)[.:]?", re.I
)
_CLOSING = ({"all"}, {"average"}, {"min", "max"}, {"m", "sd"}, {"m", "se"}, {"m", "sem"})


def could_be_statistic(cell: Cell) -> bool:
    label = str(cell)[:60]
    return label[:1].isalpha() and bool(
        _STATISTIC.fullmatch(label) or _MAYBE_A_NAME.fullmatch(label)
    )


def summary_rows(runs: list[Run], first: Cells, tail: Sequence[Row], count: int) -> list[int]:
    """Return the rows that sum up others, given the first and last rows of ``count`` in all."""
    # A label on the first row, on neighbouring rows or on many rows is the name of a group.
    uses = Counter(label for run in runs for label in run.values())
    names = {*first, *(label for label in uses if uses[label] > max(count / 3, 1))}
    names |= {one for run in runs for one, other in pairwise(run.values()) if one == other}
    end, last = tail[-1]
    stands_for_number = any(
        could_be_statistic(own) and (usual == "" or is_number(usual))
        for own, usual in zip(last, first, strict=False)
    )
    found: Run = {}
    for whole in runs:
        rows = ((at, label) for at, label in whole.items() if label not in names and at <= end)
        run = dict(dropwhile(lambda row: uses[row[1]] > 1 and not _STATISTIC.match(row[1]), rows))
        words = {label.lower().rstrip(".:") for label in run.values()}
        closes = end in run and (stands_for_number or any(each <= words for each in _CLOSING))
        if closes or any(map(_STATISTIC.fullmatch, run.values())):
            found |= run
    return [*found, *_unlisted_after(found, first, tail)]


def _unlisted_after(found: Run, first: Cells, tail: Sequence[Row]) -> list[int]:
    """Return the closing rows after a summary, if each has a label of a kind of its own."""
    last, rows = max(found, default=0), dict(tail)
    if last not in rows:
        return []
    column = rows[last].index(found[last])
    after = {at: cells[column] for at, cells in tail if at > last and column < len(cells)}
    forms = {label if "%" in str(label) else form_of(label) for label in after.values()}  # 25%, 75%
    return [*after] if len(forms - {"", "0", *map(form_of, first)}) == len(after) else []
