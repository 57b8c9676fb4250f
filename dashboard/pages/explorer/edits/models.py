"""Edits of the model list, and of one model as a whole."""

from typing import Annotated, Literal

from pydantic import Field

from dashboard.figures.plane import has_equal_aspect
from dashboard.pages.explorer.edits.shapes import Edit, ModelEdit, require_two_conditions
from geometry import InputError, Scene, editing
from geometry.base.limits import MAX_MODELS
from geometry.base.record import Label
from geometry.editing import model_list, parameter_settings
from geometry.editing.family_switch import build_unconstrained_region, clip_view_to_domain
from geometry.editing.model_conversion import replace_model_definition
from geometry.editing.model_names import make_unique_name
from geometry.editing.provenance import update_provenance, with_default_name, with_default_source
from geometry.shapes.kinds import Shape

_ONE_PER_MODEL = Field(max_length=MAX_MODELS)


class ModelCommand(ModelEdit):
    op: Literal["duplicate", "remove", "up", "down", "formula", "anything"]

    def apply_to(self, scene: Scene) -> Scene:
        model = scene.models[self.model]
        match self.op:
            case "duplicate":
                return model_list.duplicate_model(scene, self.model)
            case "remove":
                return model_list.remove_model(scene, self.model)
            case "up" | "down":
                return model_list.reorder_model(scene, self.model, 1 if self.op == "down" else -1)
            case "formula" if model.shape and model.source:
                return replace_model_definition(scene, self.model, model.replace(shape=None))
            case "formula" if model.shape:
                source = editing.build_default_formula(
                    clip_view_to_domain(scene.family, scene.view)
                )
                model = with_default_source(model, source)
                return replace_model_definition(scene, self.model, model, is_replacement=True)
            case "anything":
                require_two_conditions(scene)
                drawing = model.replace(
                    shape=build_unconstrained_region(scene.family, scene.view), source=None
                )
                scene = replace_model_definition(scene, self.model, drawing, is_replacement=True)
                if model.has_supplied_name and "Anything" not in scene.names:
                    model = with_default_name(scene.models[self.model], "Anything")
                    return scene.with_model(self.model, model)
        return scene


class ConstantEdit(ModelEdit):
    """``free`` toggles a symbol between constant and parameter; ``share`` toggles its sharing."""

    op: Literal["free", "share"]
    name: Annotated[Label, Field(min_length=1)]

    def apply_to(self, scene: Scene) -> Scene:
        if self.op == "free":
            return parameter_settings.toggle_free_parameter(scene, self.model, self.name)
        constant = parameter_settings.find_constants_by_name(scene.models, self.name).get(
            self.model
        )
        return parameter_settings.with_sharing(
            scene, self.model, self.name, not (constant and constant.shared)
        )


class UseCurves(Edit):
    """Replace models with shapes read from a file. A shape of None keeps that model."""

    op: Literal["curves"]
    shapes: Annotated[tuple[Shape | None, ...], _ONE_PER_MODEL]
    names: Annotated[tuple[Label, ...], _ONE_PER_MODEL]
    fit: bool

    def apply_to(self, scene: Scene) -> Scene:
        require_two_conditions(scene)
        new_shapes = {index: shape for index, shape in enumerate(self.shapes) if shape}
        if max(new_shapes, default=0) >= min(len(scene.models), len(self.names)):
            raise InputError("each curve needs a name, and a model to take the place of")
        shapes = [*new_shapes.values()]
        if self.fit and shapes:
            are_traces = any(editing.remove_fill(shape).kind == "spline" for shape in shapes)
            bounds = clip_view_to_domain(scene.family, scene.view)
            shapes = editing.fit_shapes_to_view(
                shapes, bounds, has_equal_aspect(scene) and not are_traces
            )
        used_names = [name for index, name in enumerate(scene.names) if index not in new_shapes]
        for index, shape in zip(new_shapes, shapes, strict=True):
            used_names.append(name := make_unique_name(used_names, self.names[index]))
            model = scene.models[index].replace(name=name, shape=shape, source=None)
            model = update_provenance(model, name="")
            scene = replace_model_definition(scene, index, model, is_replacement=True)
        return scene if self.fit else scene.replace_and_fit_view()
