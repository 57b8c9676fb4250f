"""Redaction of private data: the tables that the user has not chosen to share."""

import numpy as np

from geometry.base.formatting import format_quantity
from geometry.scene.data import Data

MIN_POOLED = 3  # observations; fewer can be recovered from their mean and sum of squares


def is_private(data: Data | None) -> bool:
    return data is not None and data.shared is False


def has_small_totals(data: Data) -> bool:
    """Return whether any stored mean is based on fewer than `MIN_POOLED` observations."""
    sizes = np.append(data.n, data.centre_n or ())
    return bool(((sizes > 0) & (sizes < MIN_POOLED)).any())


def redact_data(data: Data) -> Data:
    """Return private data without any value or label from the table's rows.

    Totals stay if each has enough observations. Groups are numbered, and the reader's messages,
    which quote cells, are only counted.
    """
    messages = [
        f"{format_quantity(len(texts), noun)} about single rows stayed with the table."
        for noun, texts in (("warning", data.warnings), ("note", data.left_out))
    ]
    changes = {
        "shared": None,
        "units": None,
        "row_numbers": None,
        "notes": (),
        "warnings": messages[:1] * bool(data.warnings),
        "left_out": messages[1:] * bool(data.left_out),
    }
    if has_small_totals(data):
        removed = dict.fromkeys(["squares", "df", "groups", "centre", "centre_n", "estimate"])
        return data.replace(n=(), means=(), **changes, **removed)
    groups = None if data.groups is None else [f"Group {code + 1}" for code in data.group_codes[1]]
    return data.replace(groups=groups, **changes)


def describe_link_data(data: Data | None) -> str:
    """Return a sentence that states which of ``data`` a link contains."""
    if data and is_private(data) and has_small_totals(data):
        return (
            f"The link holds no data, since a total of fewer than {MIN_POOLED} observations would "
            "give away its rows. It opens with no verdict until a table is given."
        )
    if data and data.centre:
        return "The link holds each condition’s overall mean, but not the rows of data."
    if not (data and len(data.n)):
        return "The rows of data are not in the link."
    if is_private(data):
        return (
            "The link holds each condition’s level and totals, but not the rows, nor the names of "
            "units and groups."
        )
    return (
        "The link holds the data." if data.has_units else "The link holds totals, but not the rows."
    )
