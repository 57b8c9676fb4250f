"""A table's values, with the role of each column. Where two readings are likely, the user is asked.

In a wide table a row is a unit, with a column for each condition. In a long one a row is one value,
and a column says which condition it belongs to.
"""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geometry.base.arrays import Bools, Floats, Integers, deduplicate_by_key
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_list
from geometry.files import questions
from geometry.files.columns import Columns, Term
from geometry.files.file_io import FileSource
from geometry.files.header import Header
from geometry.files.layout import Layout
from geometry.files.numbers import is_no_label, is_number, label_key, name_key, text_of
from geometry.files.tables import Table
from geometry.formulas.source import PLANE_CONDITIONS, Conditions

_Name = str | int | None
_GENOTYPE = re.compile(r"(([a-z])\2){1,3}")


def read_measurements(
    file: FileSource,
    x: _Name = None,
    y: _Name = None,
    group: _Name = None,
    *,
    condition: _Name = None,
    value: _Name | Sequence[_Name] = None,
    n: Any = None,
    sd: _Name | Sequence[_Name] = None,
    weight: _Name = None,
    unit: _Name = None,
    success: str | None = None,
    missing: float | Sequence[float] | None = None,
    paired: bool | None = None,
    independent: bool = False,
    transpose: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    header: Header = None,
    last_row: int | None = None,
) -> "Measurements":
    """Read CSV, TSV, text separated by spaces, or xlsx. `docs/tables.md` describes the options."""
    options = {name: given for name, given in locals().items() if name != "file"}
    return measurements_of(file, options)


def measurements_of(
    source: Any, options: dict[str, Any], conditions: Conditions | None = None
) -> "Measurements":
    """Take a file, a DataFrame, an array, or measurements whose options these add to.

    The scene's ``conditions``, if they are known, help to find a wide table's columns.
    """
    import pandas as pd  # slow to import, and most callers do without

    from geometry.files.frames import Array, Frame

    layout = Layout.parse(options)
    if isinstance(source, Measurements):
        if late := [name for name in layout.of_file if name in layout.given]:
            raise InputError("should be given to read_measurements, which reads the file", late[0])
        return Measurements(source.table, source.layout.updated(options), conditions)
    if isinstance(source, str | os.PathLike | bytes):
        return Measurements(table_for(source, layout, conditions)[0], layout, conditions)
    if isinstance(source, pd.DataFrame):
        return Measurements(Frame(source, layout.transpose), layout, conditions)
    return Measurements(
        Array(source, len(conditions or PLANE_CONDITIONS), layout.transpose), layout, conditions
    )


def table_for(
    file: Any, layout: Layout, conditions: Conditions | None, **limits: Any
) -> tuple[Table, Layout]:
    """Read a file as a scene's conditions suggest. Return it with the layout that does so again."""
    is_single = len(conditions or PLANE_CONDITIONS) == 1 and not isinstance(layout.n, str)
    table = Table(file, named=layout.condition, may_be_single=is_single, **limits, **layout.of_file)
    if conditions and layout.header is None and _starts_with_levels(table, conditions):
        layout = layout.replace(header=table.first_row)
        table = Table(file, **limits, **layout.of_file)
    return table, layout


def _starts_with_levels(table: Table, conditions: Conditions) -> bool:
    """Tell whether a header of numbers was taken for the first row of data."""
    first = [level_of(text_of(cell), conditions) for cell in table.sample[0]]
    return len(conditions.levels) > 1 and tuple(first[-len(conditions) :]) == conditions.levels


class Measurements:
    """``values``, ``n`` and ``sd`` have a row for each of the table's, and NaN for what is missing.

    They have a column for each condition or, if the table is long, just one; but there ``n`` has
    several if it was given as a number for each condition.
    """

    def __init__(
        self, table: Columns, layout: Layout, conditions: Conditions | None = None
    ) -> None:
        self.table, self.layout, self.conditions = table, layout, conditions
        named = {role: getattr(layout, role) for role in ("condition", "unit", "group", "weight")}
        self.roles = {role: table.column(name, role) for role, name in named.items() if name}
        self.is_long = "condition" in self.roles
        sizes = [self._sum_or_numbers(each) for each in self._by_condition(layout.n)]
        deviations = [table.terms(each, "sd") for each in self._split(layout.sd)]
        errors = [
            table.terms(each, "sigma")
            for each in self._split([*filter(None, [layout.sigma_column])])
        ]
        self.size_terms = [each for each in sizes if isinstance(each, list)]
        self.taken = {*self.roles.values(), *_columns([*self.size_terms, *deviations, *errors])}
        self.terms, self.guessed = self._value_terms()
        self.taken |= set(_columns(self.terms))
        if not self.is_long and "unit" not in self.roles:
            self.roles |= self._naming_column()
        table.load([*self.taken, *self.roles.values()])

        self.names = [table.sum_name(terms) for terms in self.terms]
        self.values = np.column_stack(
            [*map(self._values, self.terms)] or [np.ones(len(table.rows))]
        )
        self.sd = self._spread([*map(self._sum, deviations)], "sd")
        self.sigma = self._spread([*map(self._sum, errors)], "sigma")
        self.weights = self._sum([(1, self.roles["weight"])]) if layout.weight else None
        self.n = self._spread([*map(self._sizes, sizes)], "n")
        self.described = {
            **{role: table.names[column][:200] for role, column in self.roles.items()},
            **({"value": self.names[0]} if self.is_long and self.names else {}),
            **{
                role: format_list(dict.fromkeys(map(table.sum_name, sums)))[:200]
                for role, sums in (("n", self.size_terms), ("sd", deviations))
                if sums
            },
        }
        gathering = self.roles.keys() & ({"group", "unit"} if self.is_long else {"group"})
        self.gathered_by = {role: self._one_spelling(role) for role in sorted(gathering)}
        self.reader_notes = table.notes.copy()
        self._ask_if_unclear()

    def _ask_if_unclear(self) -> None:
        table, is_cut = self.table, self.layout.last_row is not None
        for role in ("condition", "unit", "group") if self.is_long else ("group",):
            if role in self.roles:
                questions.ask_about_gaps(table, self.roles[role])
        if self.is_long:
            return
        if not is_cut and "group" not in self.roles:
            questions.ask_about_statistics(table)
        for column in self.guessed if len(self.terms) > 1 else ():
            own, other = np.roll(self.values, -self.terms.index([(1, column)]), axis=1).T[:2]
            questions.ask_about_column(table.names[column], own, other, column == 0)
        if len(self.guessed) == len(table.rows) == 2 and 0 not in self.taken:
            questions.ask_about_two_rows(table, self.values)
        if self.layout.paired is None and self.sd is None and len(self.terms) > 1:
            questions.ask_about_pairing(self.names, self.blanks)
        if isinstance(table, Table) and not is_cut:
            rows = table.rows[self.is_whole]
            questions.ask_about_last_row(table, rows, self.points, self.reader_notes)

    # The whole rows of a wide table.

    @property
    def is_whole(self) -> Bools:
        is_whole = ~np.isnan(self.values.sum(axis=1))
        return is_whole & ~self.table.blanks(self.roles["group"]) if self.layout.group else is_whole

    @property
    def blanks(self) -> Bools:
        """The empty cells. NA and the codes for missing values are not empty."""
        return np.column_stack([self.table.blanks(terms[0][1]) for terms in self.terms])

    @property
    def points(self) -> Floats:
        return self.values[self.is_whole]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader decided, and which rows it skipped."""
        notes = self.reader_notes.copy()
        if self.guessed and not self.is_long and len(self.names) == 2:
            notes.remark("Read {!r} as x and {!r} as y.".format(*self.names))
        is_paired = self.is_long or self.layout.paired is not False
        is_lost = ~self.is_whole if is_paired else np.isnan(self.values).all(axis=1)
        notes.skip(self.table.rows[is_lost], "with a missing value")
        return tuple(notes.texts)

    def labels(self, role: str) -> NDArray[np.object_] | None:
        """Return each row's text in the column that has this role, if one has."""
        if role not in self.roles:
            return None
        texts, codes = self.gathered_by.get(role) or self.table.labels(self.roles[role])
        return np.array(texts, object)[codes]

    def _one_spelling(self, role: str) -> tuple[list[str], Integers]:
        """Return its labels. Ann and ann are one, but the genotypes AA and Aa are two groups."""
        texts, codes = self.table.labels(column := self.roles[role])
        keys = (
            text if role == "group" and _GENOTYPE.fullmatch(key) else key
            for text, key in zip(texts, map(name_key, texts), strict=True)
        )
        _, names, merged = deduplicate_by_key(keys, texts)
        if len(names) < len(texts):
            text, name = next(
                (a, names[b]) for a, b in zip(texts, merged, strict=True) if a != names[b]
            )
            self.table.notes.remark(
                f"In {self.table.names[column][:60]!r}, labels that differ only in letter case or "
                f"spacing are one, as {text[:40]!r} and {name[:40]!r} are."
            )
        return names, merged[codes]

    # Which columns.

    def _split(self, texts: Sequence[str]) -> list[str]:
        """Commas part the conditions, unless a column has them in its name."""
        parts = ([text] if self.table.find(text) else text.split(",") for text in texts)
        return [each for part in parts for each in part]

    def _by_condition(self, n: Any) -> list[Any]:
        if n is None or isinstance(n, str):
            return self._split([n] if n else [])
        width = len(self.conditions or PLANE_CONDITIONS)
        if (
            isinstance(n, list)
            and len(n) == width
            and all(map(np.isscalar, n))
            and not self.is_long
        ):
            if len(self.table.rows) == width and len(set(n)) > 1 and str not in map(type, n):
                raise InputError(
                    "could be for each axis or for each of the rows; give a tuple for the "
                    "axes, or an array for the rows",
                    "n",
                )
            return n
        if isinstance(n, tuple):
            return list(n)
        array = np.asarray(n, object if isinstance(n, list) else None)
        return list(array.T) if array.ndim == 2 else [array]

    def _sum_or_numbers(self, n: Any) -> list[Term] | Floats:
        if isinstance(n, str) and not re.fullmatch(r"\s*[-+]?[\d.]+(e[-+]?\d+)?\s*", n, re.I):
            return self.table.terms(n, "n")
        try:
            return np.asarray(n, float)
        except (TypeError, ValueError, OverflowError):
            raise InputError("should be a number, a column’s name or numbers", "n") from None

    def _value_terms(self) -> tuple[list[list[Term]], list[int]]:
        """Return the sum of columns for each condition, and the columns that nobody named."""
        table, layout = self.table, self.layout
        if layout.value and not self.is_long and (layout.x or layout.y):
            raise AmbiguousInputError(
                "`x` and `y` name levels only with a `condition` column", "condition"
            )
        if layout.value:
            terms = [table.terms(each, "value") for each in self._split(layout.value)]
            if self.is_long and len(terms) > 1:
                raise AmbiguousInputError("a long table has one column of values", "value")
            is_condition = terms == [[(1, self.roles.get("condition"))]]  # a row is one case of it
            return [] if is_condition else terms, []
        if not self.is_long:
            return self._wide_terms()
        others = [i for i in range(table.has_index, len(table.names)) if i not in self.taken]
        others = [i for i in others if questions.role_by_name(table.names[i]) != "unit"]
        left = [i for i in (*table.numeric, *table.outcomes) if i in others] or others
        if len(left) > 1:
            raise AmbiguousInputError("say which column holds the values", "value", table.names)
        return [[(1, column)] for column in left], left

    def _wide_terms(self) -> tuple[list[list[Term]], list[int]]:
        table, layout, conditions = self.table, self.layout, self.conditions or PLANE_CONDITIONS
        free = [i for i in table.numeric or table.outcomes if i not in self.taken]
        if conditions != PLANE_CONDITIONS and not (layout.x or layout.y):
            named = [i for i in free if level_of(table.names[i], conditions) is not None]
            if len(named) >= min(len(conditions), 2) or len(named) == len(free) > 0:
                return [[(1, column)] for column in named], []
        is_single = self.conditions is None and len(table.names) == 1
        if len(conditions) == 2 and not is_single:
            return choose_columns(table, layout.x, layout.y, self.taken)
        if len(free) > len(conditions):
            free = [i for i in free if questions.role_by_name(table.names[i]) != "unit"]
        if len(free) != (1 if is_single else len(conditions)):
            some = (
                "the column of the scene’s one condition"
                if len(conditions) == 1
                else f"a column for each of the scene’s {len(conditions)} conditions"
            )
            raise AmbiguousInputError(
                f"give {some} as `value`. {questions.IF_LONG}. The columns are",
                "value",
                table.names,
            )
        return [[(1, column)] for column in free], free

    def _naming_column(self) -> dict[str, int]:
        """The first column of text names a wide table's units, if no two are alike."""
        numeric = {*self.table.numeric, *self.table.outcomes}
        for column in range(min(len(self.table.names), 3)):
            cells = [row[column] for row in self.table.sample if column < len(row)]
            is_text = column not in numeric and not all(map(is_number, cells))
            is_named = column == 0 and self.table.has_index and "column" not in self.table.names[0]
            if column not in self.taken and (is_text or is_named) and "" not in cells:
                return {"unit": column} if len(set(cells)) == len(cells) else {}
        return {}

    # Their numbers.

    def _sum(self, terms: Sequence[Term]) -> Floats:
        def numbers(column: int) -> Floats:
            found = self.table.numbers(column)
            return np.where(np.isin(found, self.layout.missing), np.nan, found)

        return np.sum([sign * numbers(column) for sign, column in terms], axis=0)

    def _values(self, terms: Sequence[Term]) -> Floats:
        column, success = terms[0][1], self.layout.success
        holds_values = column in self.table.numeric or column in self.table.outcomes
        if len(terms) > 1 or (holds_values and success is None):
            return self._sum(terms)
        texts, codes = self.table.labels(column)
        keys = [*map(label_key, texts)]
        pairs = zip(keys, texts, strict=True)
        labels = {
            k: text for k, text in pairs if not (is_no_label(text) or k in self.layout.missing)
        }
        name, choices = self.table.names[column], [*labels.values()]
        if len(labels) > 2 and success is not None:
            reason = f"{name!r} should hold two labels, but has {len(labels):,}"
            raise AmbiguousInputError(reason, "value", choices)
        if not labels or (success is None and len(labels) != 2):
            return self._sum(terms)  # whose refusal names the row
        if success is None or (len(labels) == 2 and label_key(success) not in labels):
            raise AmbiguousInputError(f"say which label of {name!r} counts", "success", choices)
        if (wanted := label_key(success)) not in labels:
            self.table.notes.remark(f"Note that no row of {name!r} has {success[:60]!r}.")
        return np.array([key == wanted if key in labels else np.nan for key in keys], float)[codes]

    def _sizes(self, given: list[Term] | Floats) -> Floats:
        if isinstance(given, list):
            return self._sum(given)
        count, is_whole = len(self.values), self.is_whole
        if given.shape in ((), (count,)):
            return np.broadcast_to(given, count)
        if given.shape != (is_whole.sum(),):
            raise InputError(f"should be one number, or one for each of the {count:,} rows", "n")
        sizes = np.full(count, np.nan)
        sizes[is_whole] = given
        return sizes

    def _spread(self, columns: list[Floats], option: str) -> Floats | None:
        """Take one column for all the conditions, or one for each."""
        if not columns:
            return None
        if self.is_long and len(columns) > 1 and option == "n" and not self.size_terms:
            return np.column_stack(columns)  # of each axis, whichever rows those turn out to be
        if len(columns) not in (1, self.values.shape[1]):
            how = "in a long table" if self.is_long else "for all the conditions, or one for each"
            raise InputError(f"should have one entry {how}", option)
        return np.broadcast_to(np.column_stack(columns), self.values.shape)


def level_of(header: str, conditions: Conditions) -> float | str | None:
    """Return the level that a header or a cell names, as 3, "delay 3" and "delay_3" do."""
    if not conditions.levels:
        keys = {label_key(each): each for each in conditions.texts}
        return header if header in conditions.texts else keys.get(label_key(header))
    bare = re.sub(rf"^{re.escape(conditions.name)}[\s_.=:]*", "", header.strip(), flags=re.I)
    return key if isinstance(key := label_key(bare), float) else None


def _columns(sums: Sequence[Sequence[Term]]) -> list[int]:
    return [column for terms in sums for _, column in terms]


def choose_columns(
    table: Columns, x: str | None, y: str | None, taken: Any = ()
) -> tuple[list[list[Term]], list[int]]:
    """Return the sums asked for, else the columns named x and y, else the only two with values.

    Also return the columns that were found in that last way.
    """
    chosen = {option: table.terms(name, option) for option, name in (("x", x), ("y", y)) if name}
    for option in "xy":
        found = [i for i in table.find(option) if [(1, i)] not in chosen.values()]
        if option not in chosen and len(found) == 1:
            chosen[option] = [(1, found[0])]
    wanted = [option for option in "xy" if option not in chosen]
    used = {*taken, *_columns([*chosen.values()])}
    left = [i for i in table.numeric if i not in used]
    if len(left) < len(wanted):
        left = sorted(left + [i for i in table.outcomes if i not in used])
    if wanted and len(left) != len(wanted):
        raise AmbiguousInputError(questions.WHICH_COLUMNS, wanted[0], table.names)
    chosen |= {option: [(1, column)] for option, column in zip(wanted, left, strict=False)}
    if chosen["x"] == chosen["y"]:
        raise AmbiguousInputError("x and y must be different columns", "y", table.names)
    return [chosen["x"], chosen["y"]], left if wanted else []
