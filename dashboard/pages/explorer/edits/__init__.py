"""The edits that the page can apply to a scene. Each returns a new scene."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from dashboard.pages.explorer.edits.data import AnyDataEdit
from dashboard.pages.explorer.edits.inputs import InputEdit
from dashboard.pages.explorer.edits.models import ConstantEdit, ModelCommand, UseCurves
from dashboard.pages.explorer.edits.shapes import AnyShapeEdit, Edit
from dashboard.pages.explorer.edits.study import (
    OpenScene,
    SceneCommand,
    SetProbe,
    SetView,
    SwitchFamily,
)
from geometry import PRESETS, Scene
from geometry.base.formatting import format_list
from geometry.comparison.model import Model
from geometry.editing.family_switch import describe_family_switch
from geometry.families.gaussian import Gaussian
from geometry.scene.descriptions import describe_prior
from geometry.scene.presets import load_preset

AnyEdit = Annotated[
    AnyShapeEdit | AnyDataEdit | ModelCommand | ConstantEdit | UseCurves | InputEdit
    | SceneCommand | OpenScene | SwitchFamily | SetProbe | SetView,
    Field(discriminator="op"),
]  # fmt: skip


def apply_edit(edit: Edit, scene: Scene) -> Scene:
    """Apply `edit` to `scene`, and clear a preset's title and note if they no longer apply.

    Parameters
    ----------
    edit : Edit
        An edit as the page sends it, with models identified by colour index.
    scene : Scene
        The scene before the edit.

    Returns
    -------
    Scene

    Raises
    ------
    InputError
        If the edit is invalid for `scene`.
    """
    edited = edit.resolve_model_indices(scene).apply_to(scene)
    if isinstance(edit, OpenScene):
        return edited
    edited = edited.clear_private_coordinates(scene)
    examples = [model.provenance.example for model in scene.models]
    example = next((name for name in examples if name in PRESETS), None)
    if not example:
        return edited
    original = load_preset(example)
    remaining_count = sum(model.provenance.example == example for model in edited.models)
    has_lost_model = remaining_count < examples.count(example)
    has_lost_data = edit.op == "table" and original.data  # the preset's note credits its data
    is_replaced = has_lost_model or has_lost_data
    is_revised = _collect_forms(edited) not in (_collect_forms(scene), _collect_forms(original))
    if (is_replaced or is_revised) and edited.title == original.title:
        edited = edited.replace(title="")
    return edited.replace(note="") if is_replaced and edited.note == original.note else edited


def _collect_forms(scene: Scene) -> set[object]:
    """Return each model's shape, or else its formulas without whitespace."""
    return {
        model.shape
        or (model.source and tuple("".join(text.split()) for text in model.source.texts.values()))
        for model in scene.models
    }


def describe_side_effects(edit: Edit, before: Scene, after: Scene) -> str:
    """Return a notice of what `edit` implicitly replaced or changed from `before` to `after`."""
    if isinstance(edit, OpenScene):
        return ""
    if before.noise.name != after.noise.name:
        if isinstance(edit, SwitchFamily):
            return edit.describe_changes(before, after)
        return describe_family_switch(before, after, can_return=False)
    return " ".join(_describe_replacements(edit, before, after))


def _describe_replacements(edit: Edit, before: Scene, after: Scene) -> Iterator[str]:
    """Yield one sentence for each side effect of an edit that keeps the family."""
    if before.data and not after.data and before.conditions != after.conditions:
        yield "Your data had other conditions, and were put aside."
    elif before.data and edit.op == "type" and len(before.conditions) != len(after.conditions):
        labelled_levels = zip(before.conditions.match_keys, before.condition_labels, strict=True)
        if removed_labels := [
            label for level, label in labelled_levels if level not in after.conditions.match_keys
        ]:
            yield f"Any data at {format_list(removed_labels)} were put aside."
    if before.conditions != after.conditions and edit.op == "table":
        yield f"The table’s levels replace the scene’s: {', '.join(after.conditions.texts)}."
    if before.family.unknown_noise and after.data and not after.family.unknown_noise:
        is_requested = edit.op == "reread" or getattr(edit, "name", "") == "sigma"
        if not is_requested and getattr(after.noise, "is_stated", False):
            yield "The noise is no longer estimated, so the stated σ applies."
    if before.conditions != after.conditions and isinstance(before.noise, Gaussian):
        assert isinstance(after.noise, Gaussian)  # a change of family has its own notice
        if before.noise.is_stated and not after.noise.is_stated:
            yield "σ differed between the conditions, so it is no longer stated."
        if before.noise.rho and not after.noise.rho:
            yield "ρ is now 0."
    if isinstance(edit, InputEdit) and edit.name == "chance":
        for colour in {*edit.typed_chances} & {*before.colours} - {edit.model}:
            index = before.colours.index(colour)
            is_changed = abs(before.probabilities[index] - after.probabilities[index]) > 1e-9
            if is_changed and len(before.models) > 2:
                yield f"{before.names[index]}’s prior gave way, since all must add up to 100%."
    old_models = dict(zip(before.colours, before.models, strict=True))
    for colour, new in zip(after.colours, after.models, strict=True):
        if (old := old_models.get(colour)) is None or new == old:
            continue
        unbounded_names = {
            parameter.name
            for parameter in new.parameters
            if parameter.prior and not parameter.range
        }
        for parameter in old.parameters if getattr(edit, "name", "").startswith("prior.") else ():
            if parameter.range and parameter.name in unbounded_names:
                low, high = parameter.range
                yield f"{parameter.name}’s distribution replaces its range of {low} to {high}."
        is_redrawn = bool(old.shape) != bool(new.shape) or edit.op == "anything"
        if is_redrawn or (before.conditions != after.conditions and not old.shape):
            old_form, new_form = ("drawing" if model.shape else "formula" for model in (old, new))
            article = "another" if old_form == new_form else "a"
            yield f"{old.name}’s {old_form} was replaced by {article} {new_form}."
        elif old.source and new.source and old.source.texts != new.source.texts:
            yield from _describe_reset_parameters(old, new)
        if (
            old.name != new.name
            and isinstance(edit, InputEdit)
            and edit.name not in ("name", "conditions")
        ):
            yield f"{old.name} is now called {new.name}."
        if (
            (new.shape or old.shape)
            and edit.op != "type"
            and describe_prior(old) != describe_prior(new)
        ):
            yield f"Its prior is now {describe_prior(new)}."


def _describe_reset_parameters(old: Model, new: Model) -> Iterator[str]:
    old_parameters = {parameter.name: parameter for parameter in old.parameters}
    for parameter in new.parameters:
        previous = old_parameters.get(parameter.name, parameter)
        if previous != parameter and parameter.range and parameter in new.provenance.settings:
            low, high = parameter.range
            setting = previous.prior or "range of {} to {}".format(*previous.range or ())
            yield (
                f"{parameter.name}’s {setting} belonged to the old formula; "
                f"it now runs from {low} to {high}, until you set it."
            )
