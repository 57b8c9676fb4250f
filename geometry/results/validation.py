"""Validate that data can be evaluated in a scene."""

import numpy as np

from geometry.base.errors import InputError
from geometry.base.formatting import format_exact, format_quantity
from geometry.families.family import Family
from geometry.scene.data import Data
from geometry.scene.scene import Scene


def check_usable(data: Data, scene: Scene) -> None:
    """Raise `InputError` if ``data`` have no rows, or not the scene's family and conditions."""
    count = len(scene.conditions)
    if data.family != scene.noise.name:
        kind = f"{data.family} counts" if data.are_counts else "Gaussian measurements"
        raise InputError(f"these data were read as {kind}, which the scene no longer describes")
    if not len(data.n):
        raise InputError("the rows were left out of this link; open their file to see the verdict")
    if len(data.conditions) != count:
        raise InputError(
            f"the data have {format_quantity(len(data.conditions), 'condition')}, and the scene "
            f"has {count}"
        )


def check_pairing(data: Data, family: Family) -> None:
    """Raise `InputError` if ``family`` is correlated and ``data`` are not paired with equal n."""
    is_paired = data.paired and not np.ptp(data.n, axis=1).any()
    if family.requires_equal_n and not (is_paired or family.is_one_sample):
        raise InputError(
            "a correlation ρ needs two paired conditions with the same n; set it to 0 for these "
            "data"
        )


def check_complete(units: Data, family: Family) -> None:
    """Raise `InputError` if ``units`` lack a condition, or are impossible under ``family``.

    With three or more conditions, a unit is evaluated on those that it has, and needs only one.
    """
    is_missing = units.n == 0
    if is_missing.shape[1] > 2:
        is_missing &= is_missing.all(axis=1, keepdims=True)
    for column in np.flatnonzero(is_missing.any(axis=0))[:1]:
        raise InputError(f"there are no data for {units.conditions[column]} yet")
    if units.n.max() > family.max_n:
        max_n = format_exact(units.n.max())
        raise InputError(f"the repeats add up to {max_n}, and the limit is {family.max_n:,}", "n")
    is_countable = not family.is_discrete or (units.means * units.n).max() < 2**53
    if not (
        family.is_valid_n(units.n[units.n > 0]).all()
        and family.geometry.is_in_domain(*units.means.T).all()
        and is_countable
    ):
        raise InputError(f"some are not possible {family.name} data", "data")
