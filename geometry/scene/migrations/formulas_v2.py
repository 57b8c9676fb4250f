"""Rewrite the formulas of format versions 1 and 2 so that they mean the same in version 3."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from geometry.base.errors import InputError
from geometry.formulas.functions import INFINITY_NAMES
from geometry.formulas.grammar import insert_explicit_products, parse_formula

NOTICE_PREFIX = "Read as it was saved:"  # starts each line added to a scene's note
_MAX_NOTE_LENGTH = 5_000
_LEFT_SIDE = re.compile(r"\s*\w+\s*(\([\w ,]*\))?\s*=")  # "y =" or "y(t) ="
_MALFORMED_FIELD_ERRORS = (InputError, AttributeError, KeyError, TypeError)


def migrate_formulas(fields: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the formulas in a stored scene's ``fields``, and add a notice of each to its note.

    Invalid fields pass through, for validation to reject.
    """
    if not isinstance(models := fields.get("models"), list | tuple):
        return fields
    models, notices = [*models], []
    for index, model in enumerate(models):
        with suppress(*_MALFORMED_FIELD_ERRORS):
            models[index] = copy = {**model}
            name = copy.get("name") or f"Model {index + 1}"
            notices += [f"{NOTICE_PREFIX} in {name}, {notice}." for notice in _migrate_model(copy)]
    with suppress(*_MALFORMED_FIELD_ERRORS):
        models = _mark_shared_constants(models)
    if notices and isinstance(note := fields.get("note", ""), str):
        fields = fields | {"note": "\n".join([note, *notices]).strip()[:_MAX_NOTE_LENGTH]}
    return fields | {"models": models}


def _migrate_model(model: dict[str, Any]) -> Iterator[str]:
    """Rewrite the fields of ``model`` in place, and yield a notice for each change of meaning."""
    source, names = model.get("source"), []
    if isinstance(source, dict) and "t" in source:
        model["source"] = source = dict(source)
        source["constants"] = [
            entry for entry in _copy_constants(model) if entry["name"] not in ("e", "pi")
        ]
        for constant in source["constants"]:
            if (name := constant["name"]).lower() in INFINITY_NAMES:
                constant["name"] = f"{name}_1"
                _transform_formulas(model, partial(re.sub, rf"\b{name}\b", f"{name}_1"))
                yield f"{name} is not infinity but a constant, now {name}_1 = {constant['value']}"
        names = [entry["name"] for entry in source["constants"]] + ["u"] * bool(source.get("u"))
    for old, new in _transform_formulas(model, lambda text: _insert_explicit_products(text, names)):
        yield f"{old} means {new}"
    prior = str(model.get("prior", "jeffreys"))
    if prior.strip().lower().rstrip("'’") not in ("jeffreys", "flat"):
        variables = {"t", "x", "y"}
        used = set(parse_formula(prior, tuple(variables), tuple(names)).names)
        if not used & variables and used <= set(names):
            model["prior"] = "flat"
            yield f"the density {prior} is a constant, so the prior is flat"


def _insert_explicit_products(text: str, names: list[str]) -> str:
    start = left_side.end() if (left_side := _LEFT_SIDE.match(text)) else 0
    with suppress(InputError):
        return text[:start] + insert_explicit_products(text[start:], ("t", "x", "y"), names)
    return text


def _transform_formulas(
    model: dict[str, Any], transform: Callable[[str], str]
) -> list[tuple[str, str]]:
    """Transform each formula of ``model`` in place, and return the changed (old, new) pairs."""
    source, changes = model["source"] if isinstance(model.get("source"), dict) else {}, []
    locations: list[tuple[Any, Any]] = [
        (container, key)
        for container, key in ((model, "prior"), (source, "x"), (source, "y"))
        if key in container
    ]
    for key in "tu":
        if source.get(key):
            source[key] = [*source[key]]
            locations += [(source[key], side) for side in range(len(source[key]))]
    for container, key in locations:
        if isinstance(old := container[key], str) and (new := transform(old)) != old:
            container[key] = new
            changes.append((old, new))
    return changes


def _copy_constants(model: Any) -> list[dict[str, Any]]:
    """Return a copy of the constants of ``model`` as a list, even if they are stored by name."""
    source = model.get("source") if isinstance(model, dict) else None
    constants = source.get("constants", []) if isinstance(source, dict) else []
    if isinstance(constants, dict):
        return [{"name": name, "value": value} for name, value in constants.items()]
    return [{**entry} for entry in constants]


def _mark_shared_constants(models: list[Any]) -> list[Any]:
    """Return ``models`` with ``shared`` set on each constant whose name and value another has."""
    constant_lists = [*map(_copy_constants, models)]
    entries = [entry for constants in constant_lists for entry in constants]
    counts = Counter((entry["name"], entry["value"]) for entry in entries)
    for entry in entries:
        if counts[entry["name"], entry["value"]] > 1:
            entry["shared"] = True
    return [
        model | {"source": model["source"] | {"constants": constants}} if constants else model
        for model, constants in zip(models, constant_lists, strict=True)
    ]
