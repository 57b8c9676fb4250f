"""Gather a table's values by unit and condition, into the record of data."""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from geometry.base.arrays import Bools, Floats, Integers, encode_values, sum_by_code
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_exact, format_list
from geometry.base.limits import MAX_ROWS
from geometry.files.columns import Notes
from geometry.files.counts import whole_counts
from geometry.files.design import Design
from geometry.files.levels import with_levels_of
from geometry.files.measurements import Measurements
from geometry.files.numbers import is_number
from geometry.files.stated_sigma import read_sigma_column, with_stated_sigma
from geometry.scene.data import Data, pool_rows
from geometry.scene.scene import Scene


class Gathered(NamedTuple):
    scene: Scene  # at the table's levels
    data: Data
    levels: list[str]  # of its conditions, as the table has them
    is_ordered: bool  # whether anything says which condition is x
    first_n: Floats  # that of each condition's first value
    skipped: dict[str, Integers]  # rows, by the reason


def gather(scene: Scene, found: Measurements) -> Gathered:
    """Return the data that a table holds for this scene's family and conditions."""
    scene = with_levels_of(found, scene)
    design, notes = Design(scene, found), found.reader_notes.copy()
    levels = [design.levels.names[index] for index in design.levels.chosen]
    kept = _kept(design, notes)
    cells = _counts(design, kept) if scene.noise.is_discrete else _means(design, kept)
    first_rows = np.unique(design.units, return_index=True)[1]
    labels = {f"{role}s": found.labels(role) for role in ("unit", "group")}
    of_rows = labels | {"row_numbers": None if found.is_long else design.rows}
    of_units = {name: own[first_rows] for name, own in of_rows.items() if own is not None}

    is_judged = _are_judged(design, cells["n"], of_units.get("groups"))
    is_lost = kept.any(axis=1) & ~is_judged[design.units]
    notes.skip(design.rows[is_lost], "whose unit or group lacks a condition")
    kept &= ~is_lost[:, None]
    chosen = np.flatnonzero(is_judged)
    if design.is_one_sample:
        _check_one_sample(
            cells["n"][chosen], cells["means"][chosen], design.rows[first_rows[chosen]]
        )
    if not found.is_long:
        if design.times[chosen].sum() > MAX_ROWS:
            raise InputError(f"adds up to more than the limit of {MAX_ROWS:,} rows", "weight")
        chosen = chosen.repeat(design.times[chosen].astype(int))

    names = [level[:200] for level in levels]
    if lacking := np.flatnonzero(~cells["n"][chosen].any(axis=0)).tolist():
        notes.remark(f"The table has no data for {format_list(names[each] for each in lacking)}.")
    if found.is_long and all(map(is_number, names)):
        names = [f"{found.described['condition'][:100]} {name[:40]}" for name in names]
    fields = {
        "conditions": names,
        "family": scene.noise.name,
        "rows": design.kind,
        "paired": design.paired,
        "exceeds_unit_interval": not scene.noise.is_discrete
        and _exceeds_unit_interval(found.values[kept], cells["means"]),
        "estimate_noise": found.layout.noise_choice,
        "count": len(chosen),
        "columns": found.described,
        "notes": [text[:2_000] for text in notes.remarks][:50],
        "left_out": notes.left_out,
        "warnings": [*filter(None, (_far(design, kept, *each) for each in enumerate(names)))],
    }
    data = Data.parse(fields | {name: own[chosen] for name, own in (cells | of_units).items()})
    sigma = found.layout.sigma if found.sigma is None else read_sigma_column(design, kept)
    scene = with_stated_sigma(scene, sigma)
    first_n = np.array(
        [np.append(design.n[design.conditions == i], 0)[0] for i in range(design.width)]
    )
    return Gathered(scene, data, levels, design.levels.is_ordered, first_n, notes.skipped)


def _exceeds_unit_interval(values: Floats, means: Floats) -> bool:
    """Tell whether averaging hides a value outside [0, 1]."""
    return bool(((values < 0) | (values > 1)).any() and ((means >= 0) & (means <= 1)).all())


def _kept(design: Design, notes: Notes) -> Bools:
    """Return the values that count, and note the rows of the others."""
    found, family, levels, n = design.found, design.family, design.levels, design.n
    is_missing = np.isnan(found.values + n + design.times[:, None]) | design.is_unlabelled
    if found.sd is not None:
        is_missing |= np.isnan(found.sd) & (n != 1)
    is_empty = n == 0
    if family.is_discrete:  # a count out of nothing is refused later
        is_empty &= ~(np.abs(found.values) > 0)
    is_other = (design.conditions < 0) & (levels.codes >= 0)
    kept = ~is_other
    for why, is_bad in (
        (f"with no {family.text.size_noun}", is_empty),
        ("with a missing value", is_missing),
    ):
        if found.is_long or (design.paired and design.needs_every_condition):
            is_lost = (is_bad & kept).any(axis=1)
            notes.skip(design.rows[is_lost], why)
            kept[is_lost] = False
        else:  # the empty cells under a short column are no missing values
            is_within = np.logical_or.accumulate(~found.blanks[::-1])[::-1]
            for name, is_lost in zip(found.names, (is_bad & kept & is_within).T, strict=True):
                notes.skip(
                    design.rows[is_lost],
                    f"{why} in {name!r}, whose other "
                    f"value{'s count' if design.width > 2 else ' counts'}",
                )
            kept &= ~is_bad
    if is_other.any() and not design.is_one_sample:
        others = [name for i, name in enumerate(levels.names) if name and i not in levels.chosen]
        names = format_list([repr(name[:40]) for name in others[:5]] + ["more"] * (len(others) > 5))
        notes.skip(design.rows[is_other[:, 0]], f"at other levels, {names}")
    return kept & (design.times[:, None] > 0)


def _times(design: Design, kept: Bools) -> Floats:
    """Return how often each kept value counts in its cell. A wide row's weight repeats its unit."""
    return design.times[kept[:, 0]] if design.found.is_long else np.ones(kept.sum())


def _cell_sums(design: Design, kept: Bools, values: Floats) -> Floats:
    """Add up the kept values, with a row for each unit and a column for each condition."""
    size = (design.units.max() + 1) * design.width
    sums = sum_by_code(design.cells[kept], _times(design, kept) * values[kept], size)
    return sums.reshape(-1, design.width)


def _counts(design: Design, kept: Bools) -> dict[str, Floats]:
    counts = whole_counts(design.found, design.n, kept, design.family.is_bounded)
    n = _cell_sums(design, kept, design.n)
    if design.shares_totals:  # a category without a row has a count of 0
        is_sized = design.n[:, 0] > 0
        n[design.units[is_sized]] = design.n[is_sized]
    return {"n": n, "means": _cell_sums(design, kept, counts) / np.where(n > 0, n, 1)}


def _means(design: Design, kept: Bools) -> dict[str, Floats]:
    found, size = design.found, (design.units.max() + 1) * design.width
    pooled = pool_rows(
        design.cells[kept], design.n[kept], found.values[kept], size, _times(design, kept)
    )
    n, means, squares, df = (each.reshape(-1, design.width) for each in pooled)
    if found.sd is not None:
        for row in design.rows[((found.sd < 0) & kept).any(axis=1)][:1]:
            raise InputError(f"is negative in row {row}", "sd")
        df += _cell_sums(design, kept, design.n - 1)
        squares += _cell_sums(design, kept, (design.n - 1) * np.nan_to_num(found.sd) ** 2)
    return {"n": n, "means": means} | ({"squares": squares, "df": df} if df.any() else {})


def _are_judged(design: Design, n: Floats, groups: np.ndarray | None) -> Bools:
    """Where a verdict needs every condition, each unit does, unless independent ones are pooled."""
    has_all, has_any = n.min(axis=1) > 0, n.max(axis=1) > 0
    if not design.needs_every_condition:
        has_all = has_any
    elif not design.paired and design.kind == "repeats":
        codes = np.zeros(len(n), int) if groups is None else encode_values(groups)[1]
        has_all = (sum_by_code(codes, n).min(axis=1) > 0)[codes] & has_any
    if has_all.any():
        return has_all
    both = "both " * (design.width == 2) + format_list(
        repr(design.levels.names[index][:60]) for index in design.levels.chosen
    )
    if design.found.is_long and design.layout.unit and has_any.any():
        raise AmbiguousInputError(
            f"no unit has {both}, so they cannot be `paired`; if each unit was in one, they "
            "are `independent` repeats",
            "paired",
        )
    raise InputError(f"no row has a number in {both}")


def _check_one_sample(n: Floats, means: Floats, rows: Integers) -> None:
    if np.ptp(n, axis=1).any():
        raise InputError("should be the same for x and y, which are counts of one sample", "n")
    counts = np.round(means * n).sum(axis=1)
    for unit in np.flatnonzero(counts > n[:, 0])[:1]:
        raise InputError(
            f"the counts of row {rows[unit]} add up to {counts[unit]:,.0f}, "
            f"which is more than its {n[unit, 0]:,.0f} trials"
        )


def _far(design: Design, kept: Bools, condition: int, name: str) -> str | None:
    """Warn of any of a condition's values that lie far from the rest."""
    family, own = design.family, kept & (design.conditions == condition)
    if family.is_bounded or not own.any():
        return None  # a count within its trials is never far
    values, n = design.found.values[own], design.n[own]
    if family.is_discrete:  # on this scale chance has a spread of ½
        rates = values if design.layout.proportions else values / n
        is_far = far_values(np.sqrt(rates * n.min()), 0.5)
    else:
        is_far = far_values(values)
    rows = design.rows[np.nonzero(own)[0][is_far]]
    return far_text(name, values[is_far], rows) if len(rows) else None


_RARE = 2e-4  # the chance of a false alarm in one condition, for normal data
_MOST_DISTINCT = 3


def far_values(values: Floats, least_sd: float = 0.0) -> Bools:
    """Mark up to three distinct values, each tested against the rest, so that none hides another.

    The rest's own spread is the measure, so this holds whether the noise is known or estimated.
    """
    distinct = np.unique(values)
    farthest = distinct[np.argsort(-np.abs(distinct - np.median(values)))[:_MOST_DISTINCT]]
    for count in range(len(farthest), 0, -1):
        is_far = np.isin(values, farthest[:count])
        rest = values[~is_far]
        if len(rest) >= max(2 * is_far.sum(), 2) and all(
            _is_far(value, rest, least_sd, len(values) ** count) for value in farthest[:count]
        ):
            return is_far
    return np.zeros(len(values), bool)


def _is_far(value: float, rest: Floats, least_sd: float, tests: int) -> bool:
    gap, spread = np.abs(rest - value).min(), max(float(rest.std(ddof=1)), least_sd)
    if re.fullmatch(r"-9+|99+", f"{value:.15g}"):
        return bool(gap > 3 * np.ptp(rest) and gap > abs(value) / 2)
    if gap <= 2 * np.ptp(rest) or not spread:
        return False
    t = abs(value - rest.mean()) / (spread * np.sqrt(1 + 1 / len(rest)))
    return bool(2 * stdtr(len(rest) - 1, -t) * tests < _RARE)


def far_text(condition: str, values: Floats, rows: Integers) -> str:
    cells = [
        f"{format_exact(value)} in row {row}" for row, value in zip(rows[:5], values, strict=False)
    ]
    which = format_list(cells + [f"{len(rows) - 5:,} more"] * (len(rows) > 5))
    return (
        f"In {condition[:60]}, {which} {'lies' if len(rows) == 1 else 'lie'} far from all the "
        "other values. If that stands for no value, give it as the code for missing values; as it "
        "is, it can decide the verdict."
    )
