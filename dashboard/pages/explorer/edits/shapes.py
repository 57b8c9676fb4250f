"""The base classes of all edits, and the edits that change one model's shape."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from dashboard.figures.plane import compute_screen_scale
from geometry import InputError, Scene, editing
from geometry.base.arrays import Floats
from geometry.base.limits import MAX_POINTS
from geometry.base.record import XY, Number, Positive, Record
from geometry.comparison.model import Model
from geometry.editing.domain_constraints import compress_into_domain, move_handle_in_domain
from geometry.editing.model_conversion import replace_model_definition
from geometry.editing.placement import apply_placement_in_domain
from geometry.editing.rounding import round_points, round_significant
from geometry.editing.strokes import Tool, extract_closed_loop
from geometry.scene.view import View
from geometry.shapes.kinds import Shape

_STROKE_TOLERANCE_PIXELS = 3  # the maximum deviation of a spline from its freehand stroke
_LOOP_CLOSING_PIXELS = 18  # a stroke that returns this close to its start is closed


class Edit(Record):
    """An operation on a scene, as the page sends it. ``op`` selects the subclass."""

    op: str

    @abstractmethod
    def apply_to(self, scene: Scene) -> Scene:
        """Return the edited copy of `scene`. Call `resolve_model_indices` first."""

    def resolve_model_indices(self, scene: Scene) -> Self:
        """Return a copy that identifies models by their index in ``scene.models``.

        The page identifies them by colour index, which no edit changes.
        """
        return self


def find_model_index(scene: Scene, colour: int) -> int:
    """Return the index in ``scene.models`` of the model with the colour index `colour`."""
    if colour not in scene.colours:
        raise InputError("that model is no longer in the scene")
    return scene.colours.index(colour)


class ModelEdit(Edit):
    model: Annotated[int, Field(ge=0)]

    def resolve_model_indices(self, scene: Scene) -> Self:
        return self.model_copy(update={"model": find_model_index(scene, self.model)})


class ShapeEdit(ModelEdit):
    """An edit of one model's shape, which discards the model's formulas."""

    is_new_drawing: ClassVar[bool] = False  # whether it ignores the old shape

    @abstractmethod
    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        """Return the shape that replaces that of `old_model` in `scene`."""

    def get_editable_shape(self, scene: Scene) -> Shape:
        return editing.to_editable_shape(scene.shapes[self.model])

    def apply_to(self, scene: Scene) -> Scene:
        require_two_conditions(scene)
        old_model = scene.models[self.model]
        shape = compress_into_domain(scene.family, self.build_shape(old_model, scene))
        is_replacement = self.is_new_drawing or not old_model.shape
        model = old_model.replace(shape=shape, source=None)
        return replace_model_definition(scene, self.model, model, is_replacement)


def require_two_conditions(scene: Scene) -> None:
    """Raise `InputError` unless `scene` has exactly two conditions."""
    if (count := len(scene.conditions)) != 2:
        raise InputError(f"a drawn model needs exactly two conditions, and this scene has {count}")


def with_view(scene: Scene, view: View) -> Scene:
    """Return a copy of `scene` with `view`, rounded, and with the probe where it was."""
    x, y = round_points(view.corners, view.size, 2000).T.tolist()
    return scene.replace(
        view={"x": x, "y": y}, probe=scene.probe if scene.data else scene.probe_mean
    )


def round_to_screen(point: XY, scene: Scene) -> tuple[float, float]:
    """Round `point` to the screen resolution of the scene's view."""
    x, y = round_points(point, compute_screen_scale(scene)).tolist()
    return x, y


def snap_pointer_to_domain(points: ArrayLike, scene: Scene) -> Floats:
    """Round pointer positions, clamp them to the plane, and snap them to a nearby edge.

    Parameters
    ----------
    points : (..., 2) array_like
        Positions in the plane's coordinates.
    scene : Scene
        Its view sets the resolution, and its family the plane's edges.

    Returns
    -------
    (..., 2) array
    """
    scale = compute_screen_scale(scene)
    return scene.family.geometry.project_to_domain(round_points(points, scale), scale)


class HandleEdit(ShapeEdit):
    index: int
    held: XY | None = None  # the position at which the page displayed the handle

    def resolve_handle_index(self, shape: Shape, scene: Scene) -> int:
        """Return the index in `shape` of the handle at ``held``, or else ``index``.

        An earlier edit that the page had not yet displayed may have renumbered the handles.
        """
        matched_index = self.held and editing.find_handle_index(
            shape, self.held, compute_screen_scale(scene), self.index
        )
        return self.index if matched_index is None else matched_index


class MoveHandle(HandleEdit):
    op: Literal["handle"]
    to: XY

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        index = self.resolve_handle_index(shape, scene)
        # A control point may lie outside the plane.
        is_control = editing.get_handle(shape, index).anchor
        x, y = (
            round_to_screen(self.to, scene)
            if is_control
            else snap_pointer_to_domain(self.to, scene).tolist()
        )
        return move_handle_in_domain(
            scene.family, shape, index, (x, y), compute_screen_scale(scene)
        )


class NudgeHandle(ShapeEdit):
    op: Literal["nudge"]
    index: int
    by: XY

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        position, anchor = editing.get_handle(shape, self.index)
        target = np.add(position, self.by)
        x, y = (
            round_significant(coordinate, 14)
            for coordinate in (
                target if anchor else scene.family.geometry.project_to_domain(target)
            )
        )
        return move_handle_in_domain(
            scene.family, shape, self.index, (x, y), compute_screen_scale(scene)
        )


class InsertHandle(ShapeEdit):
    op: Literal["insert"]
    at: XY

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        x, y = snap_pointer_to_domain(self.at, scene).tolist()
        return editing.insert_handle(shape, (x, y), compute_screen_scale(scene))


class DeleteHandle(HandleEdit):
    op: Literal["delete"]

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        return editing.delete_handle(shape, self.resolve_handle_index(shape, scene))


def require_drawn_shape(model: Model) -> Shape:
    """Return the shape of `model`, or raise `InputError` if it is a typed model."""
    if not model.shape:
        raise InputError(f"{model.name} is typed: to move it, change its formulas")
    return model.shape


class TransformShape(ShapeEdit):
    """Translate, rotate or scale a drawn shape, by pointer or keyboard."""

    op: Literal["place"]
    by: XY = (0, 0)
    degrees: Number = 0
    factor: Positive = 1

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shift, scale = round_to_screen(self.by, scene), compute_screen_scale(scene)
        return apply_placement_in_domain(
            scene.family, require_drawn_shape(old_model), shift, self.degrees, self.factor, scale
        )


class DrawFromClicks(ShapeEdit):
    is_new_drawing = True

    op: Literal["clicks"]
    tool: Tool
    points: Annotated[tuple[XY, ...], Field(min_length=1, max_length=MAX_POINTS)]
    closed: bool = False

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        points = snap_pointer_to_domain(self.points, scene)
        return editing.build_shape_from_clicks(
            self.tool, points, compute_screen_scale(scene), self.closed
        )


class DrawFromStroke(ShapeEdit):
    is_new_drawing = True

    op: Literal["stroke"]
    points: Annotated[tuple[XY, ...], Field(min_length=2, max_length=20_000)]
    pixels: Annotated[Number, Field(ge=50, le=10_000)]  # along the plane's longer side

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        scale, tolerance = compute_screen_scale(scene), _STROKE_TOLERANCE_PIXELS / self.pixels
        points = scene.family.geometry.project_to_domain(self.points, scale)
        loop = extract_closed_loop(points, scale, _LOOP_CLOSING_PIXELS / self.pixels)
        if loop is None:
            return editing.fit_smoothing_spline(points, scale, tolerance)
        return editing.fit_smoothing_spline(loop, scale, tolerance, closed=True)


class ToggleClosed(ShapeEdit):
    op: Literal["close"]

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        return editing.set_closed(shape, shape.kind == "point" or not shape.pieces.closed)


class ToggleFilled(ShapeEdit):
    """Fill a closed curve, or reduce a region to its outline."""

    op: Literal["fill"]

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = require_drawn_shape(old_model)
        return editing.remove_fill(shape) if shape.dimension == 2 else editing.filled(shape)


class SmoothShape(ShapeEdit):
    op: Literal["smooth"]

    def build_shape(self, old_model: Model, scene: Scene) -> Shape:
        shape = self.get_editable_shape(scene)
        return editing.to_spline(shape, compute_screen_scale(scene))


AnyShapeEdit = (
    MoveHandle | NudgeHandle | InsertHandle | DeleteHandle | TransformShape
    | DrawFromClicks | DrawFromStroke | ToggleClosed | ToggleFilled | SmoothShape
)  # fmt: skip
