"""Add, remove, reorder and rename a scene's models, and update references to their numbers."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.errors import InputError
from geometry.base.limits import MAX_MODELS
from geometry.comparison.model import Model
from geometry.comparison.quantities import FIGURE_5_PANELS
from geometry.editing.conditions import build_default_law
from geometry.editing.family_switch import clip_view_to_domain
from geometry.editing.model_names import make_unique_name
from geometry.editing.placement import apply_placement_in_domain
from geometry.editing.provenance import update_provenance, with_default_name
from geometry.editing.rounding import round_points, round_significant
from geometry.formulas.source_parser import FLAT
from geometry.scene.scene import Scene
from geometry.shapes.kinds import Polyline

_DUPLICATE_OFFSET = 0.05  # from the original, as a fraction of the view
_SUFFICIENT_CLEARANCE = 0.1  # around a new model, as a fraction of the view


def add_model(scene: Scene) -> Scene:
    """Return ``scene`` with a new model: a segment, placed away from the others if possible.

    The new model is a law unless the scene has two conditions, on the default axes.
    """
    name = make_unique_name(scene.names, f"Model {len(scene.models) + 1}")
    if len(scene.conditions) != 2 or scene.plane_axes != (0, 1):
        source = build_default_law(scene.conditions, scene.noise, len(scene.models))
        return _append_model(scene, Model(name=name, source=source, prior=FLAT).mark_supplied())
    area = clip_view_to_domain(scene.family, scene.view)
    starts = [(x, y) for y in (0.85, 0.12, 0.65, 0.3, 0.48, 0.95, 0.05) for x in (0.1, 0.65, 0.38)]
    steps = np.linspace((0, 0), (0.25, 0), 6)
    segments = area.corners[0] + (np.array(starts)[:, None] + steps) * area.size
    occupied = np.concatenate([shape.trace_points(50) for shape in scene.shapes])
    clearances = np.array(
        [
            np.linalg.norm((candidate[:, None] - occupied) / area.size, axis=-1).min()
            for candidate in segments
        ]
    )
    is_inside = np.isclose(scene.family.geometry.project_to_domain(segments), segments).all(
        axis=(1, 2)
    )
    ends = segments[
        np.where(is_inside, np.minimum(clearances, _SUFFICIENT_CLEARANCE), -1).argmax(), [0, -1]
    ]
    ends = scene.family.geometry.project_to_domain(round_points(ends, area.size, 40))
    segment = Polyline.parse({"points": ends.tolist()})
    return _append_model(scene, Model(name=name, shape=segment).mark_supplied())


def duplicate_model(scene: Scene, index: int) -> Scene:
    """Return ``scene`` with a copy of model ``index``, offset if it is drawn and there is space."""
    original, size = scene.models[index], scene.view.size
    directions = [(1, -1), (-1, 1), (1, 1), (-1, -1)] if original.shape else []
    for distance, direction in product(_DUPLICATE_OFFSET * np.arange(1, MAX_MODELS), directions):
        assert original.shape
        x, y = round_points(distance * np.multiply(direction, size), size, 40).tolist()
        shape = apply_placement_in_domain(scene.family, original.shape, (x, y), 0, 1, size)
        if all(shape != model.shape for model in scene.models):
            return _append_copy(scene, original.replace(shape=shape, source=None))
    return _append_copy(scene, original)


def remove_model(scene: Scene, index: int) -> Scene:
    """Return ``scene`` without model ``index``. The others keep their relative prior odds."""
    if len(scene.models) == 2:
        raise InputError("a scene needs two models to compare")
    remaining = [other for other in range(len(scene.models)) if other != index]
    substitute = next(
        other
        for other in remaining
        if other not in scene.pair_indices or index not in scene.pair_indices
    )
    return _select_models(
        scene, remaining, [substitute if other == index else other for other in scene.pair_indices]
    )


def reorder_model(scene: Scene, index: int, offset: int) -> Scene:
    """Return ``scene`` with model ``index`` moved by ``offset`` positions in the list."""
    order = list(range(len(scene.models)))
    order.insert(max(index + offset, 0), order.pop(index))
    return _select_models(scene, order, scene.pair_indices)


def _select_models(scene: Scene, order: list[int], pair: Sequence[int]) -> Scene:
    """Return ``scene`` with the models in ``order``, each keeping its colour and its panels."""
    colours, panels = scene.colours, []
    unused_panels = (panel for panel in (*FIGURE_5_PANELS, "winner") if panel not in scene.panels)
    for name in scene.panels:
        stem, _, number = name.rpartition("_")
        if number.isdigit():
            is_kept = (old := int(number) - 1) in order
            name = f"{stem}_{order.index(old) + 1}" if is_kept else next(unused_panels)
        panels.append(name)
    return scene.replace(
        models=[
            scene.models[old].replace(colour=None if colours[old] == new else colours[old] + 1)
            for new, old in enumerate(order)
        ],
        prior=_normalise_weights(scene.probabilities[order]),
        pair=[order.index(compared) + 1 for compared in pair] if len(order) > 2 else (1, 2),
        panels=panels,
    )


def rename_model(scene: Scene, index: int, name: str) -> Scene:
    """Return ``scene`` with a new ``name`` for model ``index``, or a default if it is blank."""
    other_names = [
        other_name.strip().casefold()
        for other_index, other_name in enumerate(scene.names)
        if other_index != index
    ]
    if name.strip().casefold() in other_names:
        raise InputError("another model has this name")
    model = scene.models[index]
    if not name.strip():
        return scene.with_model(
            index, with_default_name(model, make_unique_name(other_names, f"Model {index + 1}"))
        )
    return scene.with_model(index, update_provenance(model.replace(name=name), name=""))


def with_probability(
    scene: Scene, index: int, probability: float, typed_indices: Sequence[int]
) -> Scene:
    """Set one model's prior probability, and rescale the others in proportion.

    Parameters
    ----------
    scene : Scene
    index : int
        The model to change.
    probability : float
        Strictly between 0 and 1.
    typed_indices : sequence of int
        Models whose probabilities the user typed, earliest first. These stay fixed while
        that is possible; the earliest is released first.
    """
    if not 0 < probability < 1:
        raise InputError("should be more than 0% and less than 100%")
    probabilities, fixed = (
        scene.probabilities,
        [*(other for other in typed_indices if other != index), index],
    )
    probabilities[index] = probability
    while len(fixed) > 1 and (
        len(fixed) == len(probabilities) or probabilities[fixed].sum() > 1 - 1e-12
    ):
        fixed.pop(0)
    free = np.setdiff1d(range(len(probabilities)), fixed)
    probabilities[free] *= (1 - probabilities[fixed].sum()) / probabilities[free].sum()
    return scene.replace(prior=_normalise_weights(probabilities))


def _append_copy(scene: Scene, copy: Model) -> Scene:
    name = make_unique_name(scene.names, copy.name)
    copy = with_default_name(copy, name) if copy.has_supplied_name else copy.replace(name=name)
    return _append_model(scene, update_provenance(copy, example=""))


def _append_model(scene: Scene, model: Model) -> Scene:
    """Append ``model`` with a prior probability of 1/count and the first unused colour."""
    if (index := len(scene.models)) == MAX_MODELS:
        raise InputError(f"a scene holds at most {MAX_MODELS} models; remove one first")
    colour = min({*range(MAX_MODELS)} - {*scene.colours})
    model = model.replace(colour=None if colour == index else colour + 1)
    return scene.replace(
        models=(*scene.models, model), prior=_normalise_weights([*scene.probabilities * index, 1])
    )


def _normalise_weights(weights: ArrayLike) -> list[float]:
    weights = np.asarray(weights, float)
    return [round_significant(weight) for weight in weights / weights.sum()]
