"""A table's counts, or its proportions, as whole counts."""

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_exact
from geometry.base.limits import MAX_COUNT
from geometry.files.measurements import Measurements

_MOST_DECIMALS = 12


def whole_counts(found: Measurements, n: Floats, kept: Bools, is_bounded: bool) -> Floats:
    """Return the counts of the kept values, or refuse the first that cannot be one."""
    values, n = np.where(kept, found.values, 0), np.where(kept, n, 1)

    def refuse(is_bad: Bools, fault: str, option: str = "") -> None:
        for row, column in np.argwhere(is_bad)[:1]:
            where = f"{values[row, column]:.10g} in {found.names[column][:60]!r}"
            size = format_exact(n[row, column])
            size = f"{size} trials" if is_bounded else f"exposure of {size}"
            reason = f"row {found.table.rows[row]} has {where}, which {fault.format(n=size)}"
            raise AmbiguousInputError(reason, option) if option else InputError(reason)

    refuse(values < 0, "is negative; if it stands for no value, give it as `missing`")
    too_many = f"is past the limit on a count, {MAX_COUNT:,.0f}"
    if found.layout.proportions:
        refuse((values > 1) & is_bounded, "is more than 1, and so is not a proportion")
        refuse(values * n > MAX_COUNT, too_many)
        counts, meanings = nearest_counts(values, n)
        refuse(meanings == 0, "is no whole count out of {n}")
        refuse(meanings > 1, "could be several counts out of {n}; give more digits")
        return counts
    counts = values.round()
    refuse(counts > MAX_COUNT, too_many)
    is_fraction = np.abs(values - counts) > 1e-9 + 1e-15 * counts
    refuse(is_fraction & (is_bounded and values.max() > 1), "is not a whole count")
    advice = "if the table holds counts ÷ n, say that they are `proportions`"
    refuse(is_fraction, f"is not a whole count; {advice}", "proportions")
    refuse((counts > n) & (is_bounded | (n == 0)), "is more than its {n}")
    return counts


def nearest_counts(shares: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Return the nearest counts, and how many counts would be printed as each share.

    A number has lost its closing zeros, so 0.7 among numbers like 0.47 is first read as 0.70.
    """
    decimals = np.full(shares.shape, _MOST_DECIMALS)
    for places in reversed(range(_MOST_DECIMALS)):
        decimals[np.round(shares, places) == shares] = places
    products = shares * trials

    def meanings_at(places: Integers) -> Floats:
        reach = trials * 0.5 * 10.0**-places + 1e-9
        return np.floor(products + reach) - np.ceil(products - reach) + 1

    counts = np.round(products)
    is_whole = np.abs(products - counts) <= np.minimum(1e-7 * counts, 1e-3)  # even from float32
    is_plain = is_whole | (meanings_at(decimals.max()) == 1)
    return counts, np.where(is_plain, 1, meanings_at(decimals))
