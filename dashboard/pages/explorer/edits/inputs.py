"""The explorer's inputs, menus and sliders: formatting their values, and applying their text."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from dashboard.pages.explorer.edits.data import with_sigma, with_typed_data
from dashboard.pages.explorer.edits.formulas import with_formula_texts
from dashboard.pages.explorer.edits.shapes import (
    Edit,
    find_model_index,
    require_drawn_shape,
    with_view,
)
from geometry import InputError, Scene, editing
from geometry.base.limits import MAX_MODELS, MAX_POINTS
from geometry.comparison.costs import Observer
from geometry.editing import model_list
from geometry.editing.conditions import match_conditions, with_conditions
from geometry.editing.domain_constraints import find_max_allowed_fraction
from geometry.editing.model_conversion import build_default_density, replace_model_definition
from geometry.editing.rounding import round_significant
from geometry.files.numbers import is_number
from geometry.files.text_input import (
    format_data_texts,
    parse_condition_summary,
    parse_conditions_input,
    parse_number_input,
    parse_number_list,
)
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.shapes.kinds import Region


def format_input_value(value: Any, digits: int | None = None) -> str:
    """Format a value as the text of an input.

    Parameters
    ----------
    value : str, float, (k,) array_like or (k, 2) array_like
        Numbers are separated by commas, and points by newlines. A string is unchanged.
    digits : int, optional
        The number of significant digits. By default, full precision.

    Returns
    -------
    str
    """
    if isinstance(value, list | tuple | np.ndarray):
        return ("\n" if np.ndim(value) > 1 else ", ").join(
            format_input_value(item, digits) for item in value
        )
    if digits:
        value = round_significant(value, digits)
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def collapse_equal_values(values: ArrayLike) -> list[float]:
    """Return `values` as a flat list, reduced to one element if all are equal."""
    flattened = np.ravel(values).tolist()
    return flattened[:1] if len({*flattened}) == 1 else flattened


def format_probe(scene: Scene) -> str:
    """Return the probe input's text: the means, or the counts in a discrete family."""
    if not scene.family.is_discrete:
        return format_input_value(scene.probe_mean, 12 if scene.probe else 4)
    return format_input_value((scene.probe_mean * scene.trials).round())


def _with_probe(scene: Scene, text: str) -> Scene:
    if not scene.family.is_discrete:
        return scene.replace(probe=parse_number_list(text, len(scene.conditions)))
    if len(parts := re.split(r"[,;]", text)) != len(scene.conditions):
        raise InputError(f"should be {len(scene.conditions)} counts, with commas between them")
    counts = [
        parse_condition_summary(part, scene.noise, n)
        for part, n in zip(parts, scene.trials, strict=True)
    ]
    if [count.n for count in counts] != scene.trials.tolist():
        raise InputError("these have another n than the maps: change n, or type them as your data")
    scene.noise.geometry.check_means(means := np.array([count.mean for count in counts]))
    return scene.replace(probe=means.tolist())


def _with_max_n(scene: Scene, text: str) -> Scene:
    """Set the largest n, preserving the ratios between the conditions."""
    scaled = scene.trials * parse_number_input(text, "n") / scene.trials.max()
    if (scene.trials % 1).any():  # exposures
        return scene.replace(n=[round_significant(n, 4) for n in scaled])
    return scene.replace(n=np.maximum(scaled.round(), 1))


def _with_rho(scene: Scene, text: str) -> Scene:
    if scene.family.unknown_noise:
        raise InputError("this is estimated from your data; to set it, state σ first")
    return scene.replace(noise=scene.noise.model_dump() | {"rho": parse_number_input(text, "")})


def _with_conditions(scene: Scene, text: str, is_confirmed: bool) -> Scene:
    conditions, data = parse_conditions_input(text), scene.data
    table_labels = (
        [] if not data or data.is_typed else [name.casefold() for name in data.conditions]
    )
    for index, label in enumerate(name.casefold() for name in conditions.texts):
        if (
            len(table_labels) == len(conditions)
            and label in table_labels
            and table_labels[index] != label
        ):
            raise InputError("your table has these in another order; change that under Columns…")
    is_plane = scene.conditions == PLANE_CONDITIONS or conditions == PLANE_CONDITIONS
    if is_plane and len(conditions) == 2 and not conditions.name:
        return with_conditions(scene, PLANE_CONDITIONS, is_confirmed).replace(axes=conditions.texts)
    changed = with_conditions(scene, conditions, is_confirmed)
    if not data or (changed.data and scene.conditions.levels in ((), conditions.levels)):
        return changed
    # A table's data are valid only at the table's levels. Typed data follow their level or, if
    # the level was only retyped, stay in the same input.
    texts = format_data_texts(data, scene.noise, len(scene.conditions)) if data.is_typed else []
    indices = match_conditions(scene.conditions, conditions) if texts else []
    changed = with_typed_data(changed, ["" if index is None else texts[index] for index in indices])
    if not changed.data:
        return changed
    return changed.replace(data=changed.data.replace(estimate_noise=data.estimate_noise))


def _replace_in_pair(old_pair: tuple[int, ...], side: str, value: int) -> list[int]:
    """Set element `side` ("0" or "1") to `value`; swap the two if the other has that value."""
    new_pair, index = [*old_pair], int(side == "1")
    new_pair[index] = value
    new_pair[1 - index] = old_pair[index] if new_pair[0] == new_pair[1] else new_pair[1 - index]
    return new_pair


def _with_pair(scene: Scene, side: str, text: str) -> Scene:
    """Set one of the two compared models. `text` is its 1-based colour index."""
    index = find_model_index(scene, round(parse_number_input(text, "")) - 1)
    return scene.replace(pair=_replace_in_pair(scene.pair, side, index + 1))


def _with_plane(scene: Scene, side: str, text: str) -> Scene:
    old_plane = tuple(axis + 1 for axis in scene.plane_axes)
    plane = _replace_in_pair(old_plane, side, round(parse_number_input(text, "")))
    return scene.replace_and_fit_view(
        plane=plane, probe=scene.probe if scene.data else scene.probe_mean
    )


def _with_colour_limit(scene: Scene, scale: str, text: str) -> Scene:
    limits: list[Any] = [limit for limit in scene.colour_limits if limit.scale != scale]
    if text.strip().lower() not in ("", "auto"):
        limits.append({"scale": scale, "limit": parse_number_input(text, "")})
    return scene.replace(colour_limits=limits)


def _with_axis_range(scene: Scene, axis: str, text: str) -> Scene:
    view = scene.view.replace(**{axis: parse_number_list(text.replace(" to ", ", "), 2)})
    return with_view(scene, view).replace(view=view)


# Keyed by the input's name up to any dot. Arguments: the scene, the rest of the name, the text.
_SCENE_SETTERS: dict[str, Callable[[Scene, str, str], Scene]] = {
    "title": lambda scene, _, text: scene.replace(title=text),
    "note": lambda scene, _, text: scene.replace(note=text),
    "n": lambda scene, _, text: scene.replace(
        n=parse_number_list(text, len(scene.conditions), "n")
    ),
    "most_n": lambda scene, _, text: _with_max_n(scene, text),
    "sigma": lambda scene, _, text: with_sigma(
        scene, parse_number_list(text) if text.strip() else None
    ),
    "rho": lambda scene, _, text: _with_rho(scene, text),
    "probe": lambda scene, _, text: _with_probe(scene, text),
    "view": _with_axis_range,
    "limit": _with_colour_limit,
    "pair": _with_pair,
    "plane": _with_plane,
    "panel": lambda scene, position, text: scene.replace(
        panels=[
            text if str(index) == position else panel for index, panel in enumerate(scene.panels)
        ]
    ),
    "boundary": lambda scene, method, text: scene.replace(
        boundaries=[boundary for boundary in scene.boundaries if boundary != method]
        + [method] * (text == "true")
    ),
    "observer": lambda scene, term, text: scene.replace(
        observer=(scene.observer or Observer()).replace(**{term: parse_number_input(text, "")})
    ),
}


def _parse_points(text: str) -> list[list[float]]:
    lines = [
        (line_number, line) for line_number, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    if len(lines) > MAX_POINTS:
        raise InputError(f"a shape is limited to {MAX_POINTS:,} points")
    points = []
    for line_number, line in lines:
        cells = re.split(r"\s*[;\t]\s*|\s*,\s+|\s+", line := line.strip(" \t()[],"))
        cells = cells if len(cells) > 1 else line.split(",")
        if len(cells) != 2 or not all(map(is_number, cells)):
            raise InputError(f"line {line_number} should be two numbers, such as 1.5, −2")
        points.append([parse_number_input(cell, "") for cell in cells])
    return points


def _with_shape(scene: Scene, index: int, input_texts: Mapping[str, str]) -> Scene:
    shape = require_drawn_shape(model := scene.models[index])
    parsers: dict[str, Callable[[str], Any]] = {"points": _parse_points, "d": str}
    parsers |= dict.fromkeys(("at", "center"), lambda text: parse_number_list(text, 2))
    changes = {
        key: parsers.get(key, lambda text: parse_number_input(text, ""))(text)
        for name, text in input_texts.items()
        if (key := name.partition("shape.")[2])
    }
    outline = editing.remove_fill(shape).replace(**changes)
    return scene.with_model(
        index,
        model.replace(
            shape=editing.filled(outline) if isinstance(shape, Region) else outline, source=None
        ),
    )


def _parse_probability(text: str) -> float:
    """Parse a probability written as 30%, 30, 0.3 or 3/10."""
    value = parse_number_input(text.replace("%", ""), "")
    return value / 100 if "%" in text or value >= 1 else value


class InputEdit(Edit):
    """Set the text of the input ``name``.

    ``refused`` holds the previously rejected texts of related inputs, which are retried with it.
    """

    op: Literal["type"]
    name: Annotated[str, Field(max_length=250)]
    text: Annotated[str, Field(max_length=500_000)]
    model: int | None = None
    refused: Annotated[dict[str, str], Field(max_length=40)] = Field(default_factory=dict)
    typed_chances: Annotated[tuple[int, ...], Field(max_length=MAX_MODELS)] = ()  # most recent last
    is_slid: bool = False
    agreed: bool = False

    def resolve_model_indices(self, scene: Scene) -> Self:
        indices = [
            scene.colours.index(colour) for colour in self.typed_chances if colour in scene.colours
        ]
        model = None if self.model is None else find_model_index(scene, self.model)
        return self.model_copy(update={"model": model, "typed_chances": tuple(indices)})

    def apply_to(self, scene: Scene) -> Scene:
        with suppress(InputError):
            if self.refused:
                return self._apply_texts(scene, self.refused | {self.name: self.text})
        try:
            scene = self._apply_texts(scene, {self.name: self.text})
        except InputError:
            if not (self.is_slid and self.model is not None and self.name.startswith("value.")):
                raise
            return self._clamp_slider_value(scene, self.model)
        for name, text in self.refused.items():  # each may be valid now, though not all at once
            with suppress(InputError):
                neighbour = self.model_copy(update={"name": name, "text": text})
                scene = neighbour._apply_texts(scene, {name: text})
        return scene

    def _apply_texts(self, scene: Scene, input_texts: Mapping[str, str]) -> Scene:
        kind, _, key = self.name.partition(".")
        if self.model is not None:
            return self._apply_model_texts(scene, self.model, input_texts)
        if kind == "data":
            old_texts = format_data_texts(scene.data, scene.noise, len(scene.conditions))
            return with_typed_data(
                scene,
                [input_texts.get(f"data.{index}", text) for index, text in enumerate(old_texts)],
            )
        if kind == "conditions":
            return _with_conditions(scene, self.text, self.agreed)
        if kind not in _SCENE_SETTERS:
            settings = ", ".join(["data", "conditions", *_SCENE_SETTERS])
            raise InputError(f"there is no such setting as {kind!r}; expected one of {settings}")
        return _SCENE_SETTERS[kind](scene, key, self.text)

    def _apply_model_texts(self, scene: Scene, index: int, input_texts: Mapping[str, str]) -> Scene:
        model, (kind, _, key), text = scene.models[index], self.name.partition("."), self.text
        match kind:
            case "name":
                return model_list.rename_model(scene, index, text)
            case "chance":
                probability = _parse_probability(text) if text.strip() else 1 / len(scene.models)
                return model_list.with_probability(scene, index, probability, self.typed_chances)
            case "spread":
                prior = build_default_density(scene, index) if text == "density" else text
                return scene.with_model(index, model.replace(prior=prior))
            case "shape":
                return _with_shape(scene, index, input_texts)
            case "move":
                amounts: Any = {
                    key: parse_number_list(text, 2)
                    if key == "shift"
                    else parse_number_input(text, "")
                }
                shape = editing.apply_placement(
                    require_drawn_shape(model),
                    amounts.get("shift", (0, 0)),
                    amounts.get("degrees", 0),
                    amounts.get("factor", 1),
                )
                return replace_model_definition(
                    scene, index, model.replace(shape=shape, source=None)
                )
        return with_formula_texts(scene, index, input_texts)

    def _clamp_slider_value(self, scene: Scene, index: int) -> Scene:
        """Move a slider's constant as far towards ``text`` as keeps the models valid.

        A dragged handle stops at the plane's edge in the same way.
        """
        source, end = scene.models[index].source, parse_number_input(self.text, "")
        start = source.constant_values.get(self.name.partition(".")[2], end) if source else end

        def move_slider(fraction: float) -> Scene:
            return with_formula_texts(
                scene, index, {self.name: f"{start + fraction * (end - start):.3g}"}
            )

        return (
            move_slider(max_fraction)
            if (
                max_fraction := find_max_allowed_fraction(
                    lambda fraction: bool(move_slider(fraction))
                )
            )
            else scene
        )
