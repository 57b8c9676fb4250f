"""A role for each column, as the Open dialog shows them, and the options that they amount to."""

from collections.abc import Sequence
from typing import Any

from geometry.base.errors import AmbiguousInputError, InputError
from geometry.files.columns import Columns
from geometry.files.header import bare
from geometry.files.layout import Layout
from geometry.files.levels import levels_of, on_axes
from geometry.files.measurements import Measurements
from geometry.files.numbers import label_key, text_of
from geometry.files.questions import role_by_name
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.scene.scene import Scene


def suggested_roles(table: Columns, scene: Scene) -> list[str]:
    """Suggest what the names and cells make plain. A column in doubt gets no role."""
    valued = {*table.numeric, *table.outcomes}
    roles = [role_by_name(name) or "" for name in table.names]
    names_axes, axes = (
        False,
        scene.axes if scene.conditions == PLANE_CONDITIONS else scene.conditions.labels,
    )
    for column, role in enumerate(roles.copy()):
        is_named = (
            scene.conditions.name and bare(table.names[column]) == scene.conditions.name.casefold()
        )
        if is_named or (column not in valued and None not in on_axes(_labels(table, column), axes)):
            roles = _recast(roles, "condition")
            roles[column], names_axes = "condition", True
        elif role in roles[:column] or (role in ("n", "sd", "weight") and column not in valued):
            roles[column] = ""
    free = [column for column, role in enumerate(roles) if not role]
    values, words = [i for i in free if i in valued], [i for i in free if i not in valued]
    roles = ["" if role == "se" else role for role in roles]  # which is neither a value nor an SD
    if "condition" not in roles and len(values) == len(words) == 1:
        roles[words.pop()] = "condition"
    if "condition" not in roles or (table.find("x") and table.find("y")):
        return _wide_roles(table, roles, scene)
    has_repeats = len(_labels(table, roles.index("condition"))) < len(table.sample) - 1
    if len(values) > 1 and has_repeats and not names_axes:  # as in group, before, after
        return _wide_roles(table, roles, scene)
    outcomes = [i for i in words if len({*map(label_key, _labels(table, i))} - {"", "na"}) <= 2]
    return _long_roles(table, roles, values or outcomes)


def _labels(table: Columns, column: int) -> list[str]:
    return [*dict.fromkeys(text_of(row[column]) for row in table.sample if column < len(row))]


def _recast(roles: list[str], old: str, new: str = "") -> list[str]:
    return [new if role == old else role for role in roles]


def _long_roles(table: Columns, roles: list[str], values: list[int]) -> list[str]:
    """``values`` are the columns that could hold the values."""
    if not values:
        roles = _recast(roles, "weight", "value")
    elif len(values) == 1:
        roles[values[0]] = "value"
        if values[0] not in table.numeric and "weight" not in roles:  # an outcome is one trial
            roles = [
                "weight" if role == "n" and bare(name) == "n" else role
                for name, role in zip(table.names, roles, strict=True)
            ]
    if "sd" in roles and "n" not in roles:
        roles = _recast(roles, "weight", "n")
    labelling = (column for column, role in enumerate(roles) if role in ("condition", "unit"))
    only_counts_rows = any(len(_labels(table, each)) == len(table.sample) for each in labelling)
    return _recast(roles, "unit") if only_counts_rows else roles


def _wide_roles(table: Columns, roles: list[str], scene: Scene) -> list[str]:
    """Take the columns of values as the command line would, unless it would ask."""
    roles = _recast(roles, "condition")
    named = {role: table.name_of(column) for column, role in enumerate(roles) if role}
    try:
        found = Measurements(table, Layout.parse(named | {"paired": True}), scene.conditions)
    except AmbiguousInputError as question:
        if question.field in ("transpose", "last_row", "decimal"):
            raise
        return roles
    if found.n is not None and (found.n[:, 0] == found.values.sum(axis=1)).all():
        raise AmbiguousInputError(
            f"{named['n']!r} adds up the other columns. If each of those is a condition, use "
            "`transpose`",
            "transpose",
        )
    if scene.conditions == PLANE_CONDITIONS:
        for axis, index in zip("xy", levels_of(found, scene).chosen, strict=True):
            roles[found.terms[index][0][1]] = axis
    for ((_, column),) in found.terms * (scene.conditions != PLANE_CONDITIONS):
        roles[column] = "value"
    if "unit" in found.roles:
        roles[found.roles["unit"]] = "unit"
    return roles


def options_for(table: Columns, roles: Sequence[str]) -> dict[str, Any]:
    """Columns with one role add up.

    Two of n, SD or other trials go with x and y, in table order.
    """

    def having(role: str) -> list[str]:
        return [table.name_of(column) for column, own in enumerate(roles) if own == role]

    options: dict[str, Any] = {}
    for role in "condition", "unit", "group", "weight":
        if len(columns := having(role)) > 1:
            raise InputError(f"only one column can be the {role.replace('weight', 'frequency')}")
        options |= dict(zip([role], columns, strict=False))
    is_long = "condition" in options
    if is_long and (having("x") or having("y")):
        raise InputError("with a column of conditions, the values are in one column, not x and y")
    has_axes = bool(having("x") and having("y"))
    if not is_long and has_axes == bool(having("value")):
        raise AmbiguousInputError(
            "choose each column’s role: one for each condition, or Condition if one column names "
            "them and another holds the values",
            "roles",
        )
    if is_long and not having("value") and "" in roles:
        raise AmbiguousInputError(
            "choose the column that holds the values, or the count of successes", "roles"
        )
    if has_axes:
        values = ["+".join(having(axis)) for axis in "xy"]
        options |= dict(zip("xy", values, strict=True))
    elif is_long or having("minus"):
        values = [" - ".join(["+".join(having("value")), *having("minus")])]
        options["value"] = values[0] or None
    else:
        values = options["value"] = having("value")

    def for_each(columns: list[str]) -> list[str]:
        if len(columns) != len(values):
            return ["+".join(columns)]
        return columns[::-1] if has_axes and roles.index("x") > roles.index("y") else columns

    if having("n"):
        options["n"] = ",".join(for_each(having("n")))
    elif rest := having("rest") and for_each(having("rest")):
        own = values if len(rest) == len(values) else ["+".join(values)]
        options["n"] = ",".join(f"{each}+{other}" for each, other in zip(own, rest, strict=True))
    return options | ({"sd": for_each(having("sd"))} if having("sd") else {})
