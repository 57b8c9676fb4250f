"""A table's design: each value's unit and condition, and the observations behind it."""

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, sum_by_code
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_exact
from geometry.families.family import describe_valid_n
from geometry.families.gaussian import UnstatedGaussian
from geometry.files.levels import levels_of
from geometry.files.measurements import Measurements
from geometry.files.questions import IF_LONG, ask_about_n
from geometry.scene.data import RowKind
from geometry.scene.scene import Scene


class Design:
    """``conditions`` and ``n`` have the shape of the table's values; ``units`` and ``times`` have
    an entry for each row. A value of none of the scene's conditions has the condition −1.
    """

    def __init__(self, scene: Scene, found: Measurements) -> None:
        self.scene, self.family, self.found, self.layout = scene, scene.noise, found, found.layout
        self.rows = found.table.rows
        self.is_one_sample = self.family.is_one_sample
        self._check_options()
        self.levels = levels_of(found, scene)
        if not found.is_long and len(self.levels.names) not in (
            len(scene.conditions),
            len(scene.conditions) + self.is_one_sample,
        ):
            raise AmbiguousInputError(
                f"name a column for each of the {len(scene.conditions)} conditions. {IF_LONG}",
                "value",
            )
        self.width = len(self.levels.chosen)
        slots = np.full(len(self.levels.names) + 1, -1)
        slots[self.levels.chosen] = range(self.width)
        self.conditions = np.broadcast_to(slots[self.levels.codes], found.values.shape)
        self.units = self._unit_codes()
        self.kind = self._kind()
        self.paired = self._is_paired()
        self.times = self._times()
        self.n = self._sizes()

    @property
    def cells(self) -> Integers:
        """A code for each value's unit and condition together."""
        return self.units[:, None] * self.width + self.conditions

    @property
    def shares_totals(self) -> bool:
        """Whether the rows of a unit are the categories of its one sample, and so share its n."""
        return self.is_one_sample and self.found.is_long and self.found.n is None

    @property
    def is_unlabelled(self) -> Bools:
        """The values that lack their condition, unit or group."""
        found, lacking = self.found, self.levels.codes < 0
        for role in found.gathered_by:
            lacking = lacking | found.table.blanks(found.roles[role])[:, None]
        return lacking

    def _check_options(self) -> None:
        found, layout = self.found, self.layout
        if layout.proportions and not self.family.is_discrete:
            raise InputError("are for counts, and this scene’s noise is Gaussian", "proportions")
        if layout.sd and self.family.is_discrete:
            raise InputError("is for means, and this scene’s data are counts", "sd")
        are_cases = self.is_one_sample and found.n is None and not layout.proportions
        if not (found.terms or are_cases):
            raise AmbiguousInputError(
                "say which column holds the values", "value", found.table.names
            )
        if found.is_long and layout.paired and not layout.unit:
            raise AmbiguousInputError(
                "in a long table, only a `unit` column can pair the values", "unit"
            )

    def _unit_codes(self) -> Integers:
        """A wide table's rows are its units. A long one's are gathered by unit within group."""
        if not self.found.is_long:
            return np.arange(len(self.rows))
        import pandas as pd  # slow to import, and most callers do without

        keys = np.zeros(len(self.rows), np.int64)
        for texts, codes in self.found.gathered_by.values():
            keys = keys * len(texts) + codes
        return pd.factorize(keys)[0]

    @property
    def needs_every_condition(self) -> bool:
        """Of three conditions or more, a unit may lack some, unless its noise ties them
        together.
        """
        is_unknown = self.layout.noise_choice
        if is_unknown is None:
            is_unknown = isinstance(self.family, UnstatedGaussian)
        is_repeated = self.kind == "repeats" and self.units.max(initial=0) > 0
        is_tied = self.family.requires_equal_n or (self.paired and is_unknown and is_repeated)
        return self.width <= 2 or is_tied

    def _kind(self) -> RowKind:
        is_one_unit = self.found.is_long and not self.layout.unit
        if self.layout.rows or is_one_unit or self.width == 1:
            return self.layout.rows or "repeats"
        if len(self.rows) == 1 and self.found.n is not None:
            return "repeats"
        raise AmbiguousInputError(
            "say what the rows are, since the verdict depends on it: repeats with the same "
            "parameters, separate units whose evidence adds up, or means that are each judged "
            "alone",
            "rows",
            ["repeats", "separate", "means"],
        )

    def _is_paired(self) -> bool:
        if self.is_one_sample:
            return True
        if self.layout.paired is not None:
            return self.layout.paired
        return not self.layout.sd and (not self.found.is_long or bool(self.layout.unit))

    def _times(self) -> Floats:
        weights = self.found.weights
        if weights is None:
            return np.ones(len(self.rows))
        for index in np.flatnonzero((weights < 0) | (weights % 1 > 0))[:1]:
            where = f"row {self.rows[index]} has {format_exact(weights[index])}"
            raise InputError(f"should be a whole number of times, but {where}", "weight")
        return weights

    # The observations behind each value.

    def _sizes(self) -> Floats:
        found, n = self.found, self.found.n
        if n is None:
            n = np.broadcast_to(self._unstated_n(), found.values.shape)
        elif n.shape != found.values.shape:  # a number for each axis, in a long table
            if not self.levels.is_ordered:
                levels = [self.levels.names[index] for index in self.levels.chosen]
                raise AmbiguousInputError(
                    "with an `n` for each axis, say which level is `x`", "x", levels
                )
            n = np.take_along_axis(n, self.conditions, axis=1)
        elif self._are_worded and self.family.is_discrete and found.size_terms and (n > 1).any():
            raise AmbiguousInputError(
                "an outcome is one trial; give how often it occurred as `weight`", "weight"
            )
        is_given = not found.size_terms and np.ptp(n) == 0  # and not row by row
        is_bad = (self.conditions >= 0) & ~self.family.is_valid_n(n) & (is_given | (np.abs(n) > 0))
        for row, column in np.argwhere(is_bad)[:1]:
            where = (
                "" if is_given else f", but row {self.rows[row]} has {format_exact(n[row, column])}"
            )
            raise InputError(f"should be {describe_valid_n(self.family)}{where}", "n")
        return n

    @property
    def _are_worded(self) -> bool:
        """Whether the values are outcomes, such as yes and no, where an exposure makes no sense."""
        numeric = self.found.table.numeric
        has_words = all(terms[0][1] not in numeric for terms in self.found.terms)
        return (has_words or bool(self.layout.success)) and not self.family.has_exposures

    def _unstated_n(self) -> Floats | float:
        from geometry.files.frames import Array

        found, layout = self.found, self.layout
        if layout.sd:
            raise AmbiguousInputError("say how many observations each mean and `sd` rest on", "n")
        if not self.family.is_discrete:
            self._ask_about_spare_columns()
            return self._unstated_mean_n()
        if isinstance(found.table, Array):
            return self.scene.trials
        categories = len([*filter(None, self.levels.names)])
        if self.is_one_sample and (categories == 3 or (categories == 2 and not found.terms)):
            return self._totals()
        values = found.values[self.conditions >= 0]
        is_binary = np.isin(values[~np.isnan(values)], (0, 1)).all() and not layout.proportions
        if is_binary and (found.is_long or self._are_worded):
            self._ask_about_spare_columns()
            return 1
        reason = (
            f"give each count’s {self.family.text.size_noun} as `n`: a number, a column, or a sum "
            "of columns such as hits+misses"
        )
        otherwise = f"{IF_LONG}, after any `transpose`"
        if found.is_long:
            otherwise = "If the values are two codes, say which is the `success`"
        raise AmbiguousInputError(f"{reason}. {otherwise}", "n")

    def _ask_about_spare_columns(self) -> None:
        """Before a row of a long table is taken for one observation."""
        found = self.found
        if found.is_long and found.weights is None:
            rows = np.bincount(self.cells[self.conditions >= 0]).max()
            is_summary = not self.layout.unit and rows <= (2 if self.family.is_discrete else 1)
            spare = (column for column in found.table.numeric if column not in found.taken)
            for column in spare:
                ask_about_n(found.table.names[column], is_summary, self.family.has_exposures)

    def _unstated_mean_n(self) -> Floats | float:
        is_alone = np.bincount(self.cells[self.conditions >= 0]).max() == 1
        are_means = not self.found.is_long or (self.layout.unit and is_alone)
        if self.kind == "repeats" or not are_means or self.scene.n == 1:
            return 1
        if self.kind == "means":
            return self.scene.trials[self.conditions]
        raise AmbiguousInputError(
            "say how many measurements each row averages, since the verdict depends on it: 1 if "
            f"a row is a single measurement, {self.scene.total_n} if it is a mean of the scene’s "
            "N, or the name of a column that holds the number",
            "n",
        )

    def _totals(self) -> Floats:
        """Three categories are the whole sample, which each unit's rows then share."""
        found = self.found
        if (
            found.is_long
            and found.guessed
            and np.bincount(self.cells[self.conditions >= 0]).max() > 1
        ):
            raise AmbiguousInputError(
                f"if {found.names[0]!r} holds counts, give it as `value`; if each row is one "
                "case, give the column of conditions as `value` too",
                "value",
            )
        counts = np.where(self.is_unlabelled, 0, found.values).sum(axis=1)
        totals = sum_by_code(self.units, counts * (self.times if found.is_long else 1))
        return np.where(self.is_unlabelled, np.nan, totals[self.units, None])
