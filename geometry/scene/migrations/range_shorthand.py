"""A source's ``t`` and ``u``: the ranges of parameters with those names.

Versions 1 and 2 had no other way to declare a parameter. Later ones accept it as a shorthand.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from geometry.base.errors import InputError, prefix_error_field

_PARAMETER_NAMES = ("t", "u")
_RANGE_PATH = re.compile(r"models\.(\d+)\.source\.(parameters\.([01])\.range)")


def expand_range_shorthand(fields: dict[str, Any]) -> dict[str, Any]:
    """Rewrite ``t`` and ``u`` as ``parameters`` in each model of a scene's ``fields``.

    With ``u``, the prior ``flat`` means uniform in x and y, so it becomes ``area``.

    Raises
    ------
    InputError
        If a source has ``u`` without ``t``, or has both ``t`` and ``parameters``.
    """
    models = fields.get("models")
    if not isinstance(models, Iterable) or isinstance(models, str | bytes | Mapping):
        return fields
    expanded = []
    for index, model in enumerate(models):
        with prefix_error_field(f"models.{index}.source"):
            expanded.append(_expand_model(model))
    return fields | {"models": expanded}


def _expand_model(model: Any) -> Any:
    if not (isinstance(model, dict) and isinstance(model.get("source"), dict)):
        return model
    source = dict(model["source"])
    ranges = {
        name: ends for name in _PARAMETER_NAMES if (ends := source.pop(name, None)) is not None
    }
    if source.get("parameters") is None:
        source["parameters"] = [{"name": name, "range": ends} for name, ends in ranges.items()]
    elif ranges:
        raise InputError("take the place of t and u; give one or the other", "parameters")
    if [*ranges] == ["u"]:
        raise InputError("is required with u", "t")
    if "constants" in source:
        source["constants"] = _drop_shadowed_constants(source["constants"], [*ranges])
    is_flat = str(model.get("prior")).strip().lower().rstrip("'’") == "flat"
    # A shape takes precedence over its source, and a law has no x and y.
    if is_flat and "u" in ranges and model.get("shape") is None and source.get("law") is None:
        model = model | {"prior": "area"}
    return model | {"source": source}


def _drop_shadowed_constants(constants: Any, parameter_names: list[str]) -> Any:
    """Remove the constants in ``parameter_names``: in a formula, such a name is the parameter."""
    if isinstance(constants, dict):
        return {name: value for name, value in constants.items() if name not in parameter_names}
    with suppress(KeyError, TypeError):
        if isinstance(constants, list | tuple):
            return [entry for entry in constants if entry["name"] not in parameter_names]
    return constants


def to_shorthand_path(path: str, fields: Any) -> str:
    """Return an error's field ``path`` in terms of ``t`` and ``u``, if ``fields`` used them."""
    if match := _RANGE_PATH.match(path):
        name = _PARAMETER_NAMES[int(match[3])]
        with suppress(LookupError, TypeError):
            if fields["models"][int(match[1])]["source"][name] is not None:
                return path.replace(match[2], name)
    return path
