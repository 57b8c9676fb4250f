"""Signs that a table means something other than its plainest reading. Each becomes a question."""

import re

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.files.columns import Columns, Notes
from geometry.files.footer import could_be_statistic
from geometry.files.header import bare, form_of
from geometry.files.numbers import is_number, text_of
from geometry.files.tables import Table

IF_LONG = (
    "If a column says which condition each row belongs to, give it as `condition`, with `value` "
    "and any `n`, `sd`, `success` or `weight`"
)
WHICH_COLUMNS = f"say which columns hold `x` and `y`. {IF_LONG}. The columns are"
_OR_NAME = "If both columns are measurements, name them as `x` and `y`"
_COUNTED = ("valid", "missing", "sample size", "observations", "cases")  # rows of statistics

# Headers that give away a column's role.
_ROLE_WORDS = {
    "condition": r"(group|grp|arm|cond(ition)?|treat(ment)?|sex|gender|level|dose|delay)",
    "unit": r"(id|subj(ect)?|participant|patient|animal|marker|site|case|no|nr|index|trial|row)",
    "sd": r"(sd|s\.d\.|std|stdev|std\.? ?dev\w*|standard deviation)",
    "se": r"(se|s\.e\.|sem|(std\.?|standard) ?err\w*( mean)?)",
    "n": r"(n|size|trials|total|all|out.?of|exposure|(person.?)?(years|days|time)|py)",
    "weight": r"(count|freq(uency)?|weight|times)",
}


def role_by_name(name: str) -> str | None:
    ending = r"([ _.-]?(id|no|code|number))?"
    return next(
        (role for role, words in _ROLE_WORDS.items() if re.fullmatch(words + ending, bare(name))),
        None,
    )


def ask_about_n(name: str, is_summary: bool, has_exposures: bool) -> None:
    """Ask about a long table's unused column of numbers, if it may say what a row rests on."""
    role = role_by_name(name)
    if (
        re.fullmatch(r"n|count|freq(uency)?|trials", bare(name))
        or (has_exposures and role == "n")
        or (is_summary and role not in ("unit", "sd", "se"))
    ):
        raise AmbiguousInputError(
            f"say what {name!r} is: `weight`, how often each row occurred, or `n`, how many "
            "observations it rests on. If neither, give `n` as 1",
            "n",
        )


def ask_about_gaps(table: Columns, column: int) -> None:
    """Refuse labels that are each written once, over empty cells, as merged cells are exported."""
    blanks = table.blanks(column)
    starts = np.flatnonzero(~blanks)
    is_spaced = len(starts) > 1 and (np.diff(starts, append=len(blanks)) > 1).all()
    if is_spaced and not blanks[0] and len(starts) == len(table.labels(column)[0]) - 1:
        raise InputError(
            f"row {table.rows[1]} is empty in {table.names[column]!r}, as is the row under each "
            "label there. If that means “as above”, write the label in every row"
        )


def ask_about_statistics(table: Columns) -> None:
    """Summaries under the data are skipped, but a table that starts with them has no data."""
    labels = [text_of(row[0]) for row in table.sample if len(row) - row.count("") > 1]
    has_mean = any(re.fullmatch(r"m|means?|avg|average", bare(each)) for each in labels)
    marks = [could_be_statistic(each) or bare(each) in _COUNTED for each in labels]
    if has_mean and marks[0] and np.mean(marks) > 0.5 and len(set(labels)) == len(labels) > 1:
        raise AmbiguousInputError(
            f"the rows look like statistics ({', '.join(labels[:5])}), and not like "
            "units. If so, use `transpose`, and give the first column as `condition`, with "
            "`value`, `sd` and `n`. If they are units, give the `last_row`",
            "transpose",
        )


def ask_about_two_rows(table: Columns, values: Floats) -> None:
    """The rows of a 2×2 table are conditions or outcomes, unless they are named as units are."""
    labels, role = table.labels(0)[0], role_by_name(table.names[0])
    could_be_counts = _are_whole(values) and len({*map(form_of, labels)}) == 2
    if len(labels) == 2 and (role == "condition" or (could_be_counts and role != "unit")):
        raise AmbiguousInputError(
            f"the rows {labels[0][:40]!r} and {labels[1][:40]!r} look like those of a 2×2 table, "
            "and not like units. If the columns are its conditions, first use `transpose`. "
            f"{IF_LONG}. {_OR_NAME}",
            "transpose",
        )


def ask_about_column(name: str, own: Floats, other: Floats, is_first: bool) -> None:
    """Ask about a column that nobody named, if it looks like anything but a measurement."""
    own, other = own[~np.isnan(own)], other[~np.isnan(other)]
    role, distinct, others = role_by_name(name), len(np.unique(own)), len(np.unique(other))
    is_few = 2 <= distinct <= min(len(own) / 2, 12) and _are_whole(own)
    is_finer = not _are_whole(other) or others > 2.5 * distinct
    is_in_two_blocks = np.count_nonzero(np.diff(own)) == 1 and others > 2 and own.max() <= 2
    counts_rows = len(own) > 3 and bool((np.diff(own) == 1).all()) and own[0] in (0, 1)
    if role == "condition" or (is_few and (is_finer or is_in_two_blocks)):
        likeness = "a code for groups"
    elif role == "unit" or (counts_rows and is_first and (np.diff(other) != 1).any()):
        likeness = "the number of each unit"
    elif role:
        likeness = "a spread" if role in ("sd", "se") else "a number of observations"
    else:
        return
    raise AmbiguousInputError(f"{name!r} looks like {likeness}. {IF_LONG}. {_OR_NAME}", "condition")


def _are_whole(values: Floats) -> bool:
    return not (values % 1).any()


def ask_about_pairing(names: list[str], blanks: Bools) -> None:
    """``blanks`` marks the empty cells of each condition's column."""
    last = blanks[~blanks.all(axis=1)][-1:]
    if last.any() and not blanks.all(axis=0).any():
        raise AmbiguousInputError(
            f"{names[last.argmax()]!r} ends early. Say whether the columns are `independent` "
            "groups, or `paired`, which drops each row that lacks a value",
            "paired",
        )


def ask_about_last_row(table: Table, rows: Integers, points: Floats, notes: Notes) -> None:
    """Speak up if a closing row holds the mean or sum of those above, whatever it is called."""
    closing = dict(table.tail[-10:])
    for i in range(max(len(points) - 10, 3), len(points)):
        above, number = points[:i], int(rows[i])
        tolerance = np.ptp(above, axis=0) / 300
        sums = above.sum(axis=0)
        if any((np.abs(points[i] - each) < tolerance).all() for each in (sums, sums / i)):
            doubt = f"row {number} holds the mean or sum of the rows above it"
            label, usual = closing.get(number, table.sample[0])[0], table.sample[0][0]
            if form_of(label) != form_of(usual) and not is_number(label):
                ends = [str(rows[i - 1]), str(table.last_row)]
                raise AmbiguousInputError(
                    f"{doubt}; say which is the last row of data", "last_row", ends
                )
            notes.remark(f"Note that {doubt}. It counts, unless you set the last row.")
            return
