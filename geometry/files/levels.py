"""Which of a table's levels is which of the scene's conditions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Integers, deduplicate_by_key
from geometry.base.errors import AmbiguousInputError, InputError, prefix_error_field
from geometry.base.formatting import format_list
from geometry.editing.conditions import has_name_in_formulas, with_conditions
from geometry.files.measurements import Measurements, level_of
from geometry.files.numbers import is_no_label, label_key
from geometry.formulas.source import PLANE_CONDITIONS, Conditions
from geometry.scene.scene import Scene


class Levels(NamedTuple):
    """``codes`` give each value's index in ``names``, or −1 where it has no condition."""

    names: list[str]
    codes: Integers
    chosen: list[int]  # the scene's conditions, in their order
    is_ordered: bool = True  # not if the order is only alphabetical


def levels_of(found: Measurements, scene: Scene) -> Levels:
    conditions, layout = scene.conditions, found.layout
    is_told = bool(layout.x or layout.y) and len(conditions) == 2
    if conditions != PLANE_CONDITIONS and not is_told and (named := _by_name(found, conditions)):
        return named
    axes = scene.axes if conditions == PLANE_CONDITIONS else conditions.labels
    if found.is_long:
        return _of_rows(found, axes, ignore_case=not scene.noise.is_one_sample)
    return _of_columns(found, axes)


def _texts(found: Measurements) -> tuple[list[str], Integers]:
    """Return the table's own names for its levels, with none for a missing one, and their codes."""
    if not found.is_long:
        return found.names, np.arange(len(found.names))[None]
    texts, rows = found.table.labels(found.roles["condition"])
    is_missing = [is_no_label(each) or label_key(each) in found.layout.missing for each in texts]
    return ["" if missing else text for text, missing in zip(texts, is_missing, strict=True)], rows[
        :, None
    ]


def with_levels_of(found: Measurements, scene: Scene) -> Scene:
    """Return the scene at the table's own numeric levels, if every model is one law in them."""
    scene = _bind_condition_column(found, scene)
    conditions, layout = scene.conditions, found.layout
    are_laws = all(spec.law and spec.law.curve for spec in scene.specs)
    levels = [level_of(each, conditions) for each in _texts(found)[0] if each]
    if not (conditions.name and conditions.levels and are_laws and levels) or None in levels:
        return _with_plane(found, scene)
    values = sorted({float(each or 0) for each in levels})
    if found.is_long and layout.x and layout.y and len(conditions) == 2:
        values = [
            each
            for text in (layout.x, layout.y)
            for each in values
            if each == level_of(text, conditions)
        ]
        values = values if len({*values}) == 2 else [*conditions.levels]
    is_one_each = not found.is_long and len(levels) == len(conditions)
    if set(values) == set(conditions.levels) or is_one_each:
        return _with_plane(found, scene)
    if not (scene.noise.is_discrete or scene.noise.common_sigma):
        raise InputError("the table has other levels than the scene, whose noise differs by level")
    with prefix_error_field("conditions"):
        conditions = conditions.replace(values=values)
    scene = scene.replace_and_fit_view(
        conditions=conditions, n=scene.trials.max(), probe=None, plane=None
    )
    return _with_plane(found, scene)


def _bind_condition_column(found: Measurements, scene: Scene) -> Scene:
    """Name the conditions after their column, if the laws use that name and not the scene's."""
    conditions, column = scene.conditions, found.described.get("condition")
    if not (column and conditions.levels) or any(
        conditions.name and has_name_in_formulas(model, conditions.name) for model in scene.models
    ):
        return scene
    if not any(model.source and column in model.source.constant_values for model in scene.models):
        return scene
    return with_conditions(scene, conditions.replace(name=column), allow_replacement=False)


def _with_plane(found: Measurements, scene: Scene) -> Scene:
    """Past two conditions, `x` and `y` only choose those that are shown."""
    conditions, plane = scene.conditions, [each + 1 for each in scene.plane_axes]
    if len(conditions) <= 2 or not (found.layout.x or found.layout.y):
        return scene
    for axis, option in enumerate("xy"):
        if text := getattr(found.layout, option):
            if (level := level_of(text, conditions)) not in conditions.match_keys:
                raise AmbiguousInputError(
                    f"no condition has the level {text[:60]!r}", option, conditions.texts
                )
            plane[axis] = conditions.match_keys.index(level) + 1
    return scene.replace_and_fit_view(plane=plane)


def _by_name(found: Measurements, conditions: Conditions) -> Levels | None:
    """Match the levels to the conditions' values. Return None where only their order can tell."""
    (texts, rows), keys = _texts(found), conditions.match_keys
    levels = [level_of(each, conditions) if each else None for each in texts]
    lacking = [
        text for text, level in zip(texts, levels, strict=True) if text and level not in keys
    ]
    is_ambiguous = len(set(keys)) < len(keys)
    if found.is_long:
        if not (conditions.levels or any(levels)) and len(keys) <= 2:  # as with groups 1 and 2
            return None
    elif is_ambiguous or (lacking and (found.layout.value or None in levels)):
        return None
    if lacking:
        names = format_list(repr(each[:40]) for each in lacking[:8])
        advice = "" if found.is_long else ". To take the columns in order, give them as `value`"
        raise InputError(
            f"the scene lacks the level{'s' * (len(lacking) > 1)} {names}; its conditions are "
            f"{format_list(conditions.texts)}{advice}"
        )
    if is_ambiguous:
        raise InputError(
            "two of the scene’s conditions have one value, so no level tells them apart"
        )
    codes = np.array([-1 if level is None else keys.index(level) for level in levels])
    return Levels([*conditions.labels], codes[rows], [*range(len(keys))])


def _of_columns(found: Measurements, axes: Sequence[str]) -> Levels:
    names = [
        axis if name.startswith("column ") else name
        for name, axis in zip(
            found.names, [*("xy" if len(axes) == 2 else axes), *found.names[2:]], strict=False
        )
    ]
    matched = [index for index in on_axes(names, axes) if index is not None]
    chosen = matched if len(found.guessed) == len(matched) == len(axes) else [*range(len(axes))]
    return Levels(names, np.arange(len(names))[None], chosen)


def _of_rows(found: Measurements, axes: Sequence[str], ignore_case: bool) -> Levels:
    layout = found.layout
    ignore_case &= not (layout.x and layout.y and layout.x.casefold() == layout.y.casefold())
    texts, rows = found.table.labels(found.roles["condition"])
    keys, names, merged = deduplicate_by_key(
        (label_key(text, ignore_case) for text in texts), texts
    )
    choices = [*filter(None, names)]

    def named(level: str | None, option: str) -> int | None:
        if level and label_key(level, ignore_case) not in keys:
            raise AmbiguousInputError(f"no row has the level {level[:60]!r}", option, choices)
        return keys.index(label_key(level, ignore_case)) if level else None

    slots = [named(layout.x, "x"), named(layout.y, "y")][: len(axes)]
    if len(slots) == 2 and slots[0] == slots[1] is not None:
        raise AmbiguousInputError("x and y must be different levels", "y", choices)
    if slots == [None, None]:
        slots = on_axes(names, axes)
    left = [i for i, name in enumerate(names) if name and i not in slots]
    if len(left) > slots.count(None):  # only then are NA and the codes for missing no levels
        for index in left:
            if is_no_label(names[index]) or keys[index] in layout.missing:
                names[index] = ""
        left = [i for i in left if names[i]]
    if None in slots and len(left) != slots.count(None):
        column = found.described["condition"]
        if len(choices) < len(axes):
            raise AmbiguousInputError(
                f"{column!r} has too few levels for two axes", "condition", choices
            )
        raise AmbiguousInputError(f"say which levels of {column!r} are `x` and `y`", "x", choices)
    are_numbers = all(isinstance(keys[i], float) for i in left)
    rest = iter(sorted(left, key=lambda i: keys[i] if are_numbers else str(keys[i])))
    chosen = [next(rest) if slot is None else slot for slot in slots]
    codes = np.where(np.array([*map(bool, names)])[merged], merged, -1)[rows, None]
    return Levels(names, codes, chosen, are_numbers or slots.count(None) < 2)


def on_axes(names: list[str], axes: Sequence[str]) -> list[int | None]:
    """Return for each axis the one level whose words are all in its label, and in no other's.

    Letter case counts only if that finds them all, as it does among AA, Aa and aa.
    """
    found = _matches(names, axes)
    if None not in found:
        return found
    return _matches([*map(str.casefold, names)], [*map(str.casefold, axes)])


def _matches(names: list[str], axes: Sequence[str]) -> list[int | None]:
    levels, labels = ([set(re.findall(r"[^\W_]+", text)) for text in own] for own in (names, axes))
    for suits in set.__eq__, set.issubset:
        table = np.array([[suits(level, label) for level in levels] for label in labels], bool)
        table &= (table.sum(axis=0) == 1) & np.array([*map(bool, levels)], bool)
        if table.any():
            break
    return [int(row.argmax()) if row.sum() == 1 else None for row in table]
