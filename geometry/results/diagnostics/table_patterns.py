"""Warn of patterns in a table that suggest that it was read as the wrong kind of data."""

import numpy as np

from geometry.scene.data import Data


def check_sorted_columns(data: Data, is_noise_unknown: bool) -> str | None:
    """Warn if columns were each sorted, which makes unrelated rows look strongly correlated."""
    if not (data.paired and not data.are_counts and len(data.n) >= 7 and len(data.conditions) > 1):
        return None
    if not is_noise_unknown and data.rows == "repeats":  # only their means count
        return None
    steps = np.diff(data.means, axis=0)
    is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
    if not is_sorted.all():
        return None
    return (
        "The columns are all in sorted order. If each was sorted alone, the rows are not pairs: "
        "read the columns as independent groups."
    )


def check_proportion_values(data: Data) -> str | None:
    """Return a warning if Gaussian data all lie in [0, 1], and so may be proportions."""
    if data.exceeds_unit_interval:
        return None
    means = data.means[data.n > 0]
    if data.are_counts or not data.has_units or means.min() < 0 or means.max() > 1:
        return None
    if (
        data.squares is not None
        and (data.squares > data.n * data.means * (1 - data.means) + 1e-9).any()
    ):
        return None  # values between 0 and 1 cannot spread so far
    return (
        "All the values lie between 0 and 1. If they are proportions of trials, Gaussian noise can "
        "favour the wrong model: give the scene the family “binomial”, and read them as "
        "proportions."
    )
