"""Detection of tables with more than the plane's two conditions, which laws could use in full."""

import re
from contextlib import suppress

from geometry import InputError, Scene
from geometry.files.numbers import is_no_label, label_key
from geometry.files.tables import Table
from geometry.formulas.source import PLANE_CONDITIONS, Conditions


def find_extra_levels(scene: Scene, table: Table, roles: list[str]) -> list[str]:
    """Return all the levels of `table` if the scene is a plane and there are more than two.

    Parameters
    ----------
    scene : Scene
    table : Table
    roles : list of str
        The role of each column.

    Returns
    -------
    list of str
        The condition column's labels, or a wide table's candidate column names; else [].
    """
    if scene.conditions != PLANE_CONDITIONS or scene.noise.is_one_sample or table.find("x"):
        return []
    if "condition" in roles:
        texts = table.labels(roles.index("condition"))[0]
        levels = [text for text in texts if text and not is_no_label(text)]
    else:
        levels = [table.names[column] for column in find_level_columns(table, roles)]
    return levels if len(levels) > 2 else []


def find_level_columns(table: Table, roles: list[str]) -> list[int]:
    """Return the indices of a wide table's value columns or, with under three, the candidates."""
    candidate_roles = ("value",) if roles.count("value") > 2 else ("", "x", "y", "value")
    return [column for column in table.numeric if roles[column] in candidate_roles]


def describe_extra_levels(scene: Scene, level_count: int, is_long: bool) -> str:
    """Return the warning for a table, long if `is_long` or else wide, with `level_count` levels."""
    kind = "Drawn models" if any(model.shape for model in scene.models) else "Models in x and y"
    clause = f"this table {'has' if is_long else 'may have'} {level_count:,}"
    advice = "Choose two and leave the rest out, or:"
    return f"{kind} take exactly two conditions, and {clause}. {advice}"


def format_levels(levels: list[str], column_name: str) -> str:
    """Format `levels` as the text of the conditions input.

    Parameters
    ----------
    levels : list of str
        The labels. A common prefix, as in "delay 3" and "delay_6", names the variable.
    column_name : str
        The name of a long table's condition column, or "" for a wide table.

    Returns
    -------
    str
    """
    parts = [re.sub(r"^([^\W\d_]+)[\s_.=:]*", r"\1 ", level).rpartition(" ") for level in levels]
    stems, numbers = {part[0] for part in parts}, [label_key(part[2]) for part in parts]
    if column_name:  # its cells are the levels, with no prefix to strip
        stems, numbers = {column_name}, [*{*map(label_key, levels)}]
    if len(stems) > 1 or not all(isinstance(value, float) for value in numbers):
        return "; ".join(levels)
    name = "level"
    with suppress(InputError):
        parsed_name = Conditions.parse({"name": stems.pop(), "values": [0]}).name
        name = parsed_name if len(parsed_name) > 1 else name  # a letter may be a law's parameter
    ordered = sorted(numbers) if column_name else numbers  # columns may be matched by their order
    return f"{name} = {'; '.join(map(repr, ordered))}"
