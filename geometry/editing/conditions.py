"""Change a scene's conditions, and build the default law of a new model."""

import re

import numpy as np

from geometry.base.errors import InputError
from geometry.base.formatting import format_list
from geometry.comparison.model import Model
from geometry.editing.default_ranges import compute_max_rate
from geometry.editing.provenance import discard_description, rewrite_source, with_default_source
from geometry.families import get_family
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.formulas.source import Conditions, ModelSource
from geometry.formulas.source_parser import FLAT
from geometry.scene.scene import Scene


def build_default_law(conditions: Conditions, family: Family, variant: int) -> ModelSource:
    """Build the law that a new model starts with.

    Parameters
    ----------
    conditions : Conditions
    family : Family
        Sets the range of the amplitude ``a``.
    variant : int
        Selects cyclically among a few laws, so that consecutive models differ.
    """
    parameters = [{"name": "a", "range": (0, 1) if family.is_bounded else (0, 2)}]
    levels = np.array(conditions.levels)
    if not (conditions.name and len({*levels}) > 1):
        text = "a" if variant % 2 else "0.5"
        texts = [text] * len(conditions) if len(conditions) > 1 else text  # one formula each
        return ModelSource.parse(
            {"law": texts} | ({"parameters": parameters} if variant % 2 else {})
        )
    elapsed = f"({conditions.name} + {-levels.min():g})" if levels.min() < 0 else conditions.name
    law = (f"a*exp(-b*{elapsed})", f"a/(1 + b*{elapsed})", "a")[variant % 3]
    rate = [{"name": "b", "range": (0, compute_max_rate(conditions.levels))}] * (law != "a")
    return ModelSource.parse({"law": law, "parameters": parameters + rate})


def with_conditions(scene: Scene, conditions: Conditions, allow_replacement: bool) -> Scene:
    """Return a scene with new conditions.

    Parameters
    ----------
    scene : Scene
    conditions : Conditions
    allow_replacement : bool
        Whether models that are incompatible with ``conditions`` become default laws.

    Raises
    ------
    InputError
        With the field ``offer``, if a model is incompatible and may not be replaced.
    """
    if conditions == scene.conditions:
        return scene
    count, old = len(conditions), scene.conditions
    incompatible = [other for other in scene.models if not _is_compatible(other, old, conditions)]
    if incompatible and not allow_replacement:
        if any(other.shape for other in incompatible):
            reason = "a drawn model needs exactly two conditions"
        elif any(isinstance(other.source and other.source.law, str) for other in incompatible):
            reason = f"these conditions give {old.name} no value"
        else:
            reason = f"there are {count} conditions, and not a formula for each"
        names = format_list(other.name for other in incompatible)
        raise InputError(f"{reason}: {names} would be replaced by a law to edit", "offer")
    models = [*scene.models]
    for index, model in enumerate(scene.models):
        if model in incompatible:
            model = with_default_source(model, build_default_law(conditions, scene.noise, index))
            model_names = [other.name for other in models]
            models[index] = discard_description(model.replace(prior=FLAT), index, model_names)
        else:
            models[index] = _rename_condition_variable(model, old.name, conditions.name)
    indices = match_conditions(old, conditions)
    changes = {"conditions": conditions, "models": models}
    if indices == [*range(len(old))]:
        is_refitted = any(other.parameters for other in models)
        return scene.replace_and_fit_view(**changes) if is_refitted else scene.replace(**changes)
    return scene.replace_and_fit_view(
        **changes,
        noise=_select_noise(scene.noise, indices),
        n=[scene.trials.max() if index is None else scene.trials[index] for index in indices],
        probe=None,
        plane=scene.plane if count == len(old) else None,
        data=None,
    )


def match_conditions(old: Conditions, new: Conditions) -> list[int | None]:
    """Return each new condition's index among the old ones, or None if it was added.

    With as many conditions as before, a level that was retyped keeps its position.
    """
    unmatched = dict(enumerate(old.match_keys))
    indices = []
    for level in new.match_keys:
        index = next((index for index, old_level in unmatched.items() if old_level == level), None)
        indices.append(index)
        if index is not None:
            del unmatched[index]
    return [*range(len(old))] if len(old) == len(new) and unmatched else indices


def _select_noise(noise: Family, indices: list[int | None]) -> Family:
    """Keep each remaining condition's σ. If they differ, an added one leaves σ unstated."""
    if None not in indices:
        return noise.select_conditions([index for index in indices if index is not None])
    if isinstance(noise, Gaussian) and len({*noise.sigma}) > 1:
        noise = get_family(noise.name)
    return noise.select_conditions([0] * len(indices))


def _is_compatible(model: Model, old: Conditions, new: Conditions) -> bool:
    if model.shape or not (source := model.source):
        return len(new) == 2
    if old.name and not (new.name and new.levels) and has_name_in_formulas(model, old.name):
        return False
    return isinstance(source.law, str) or len(source.texts) == len(new)


def has_name_in_formulas(model: Model, name: str) -> bool:
    """Return whether ``name`` occurs as an identifier in a formula of ``model``."""
    return any(
        map(_compile_name_pattern(name).search, model.source.texts.values() if model.source else ())
    )


def _compile_name_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d]){re.escape(name)}\b")


def _rename_condition_variable(model: Model, old_name: str, new_name: str) -> Model:
    """Replace ``old_name`` by ``new_name`` in the formulas, and drop a constant of that name."""
    if model.shape or not (source := model.source) or old_name == new_name or not new_name:
        return model
    if old_name:
        source = source.with_texts(
            {
                key: _compile_name_pattern(old_name).sub(new_name, text)
                for key, text in source.texts.items()
            }
        )
    constants = [constant for constant in source.constants if constant.name != new_name]
    return rewrite_source(model, source.replace(constants=constants))
