"""Default formulas and densities, and conversion between typed and drawn models."""

from typing import cast

import numpy as np

from geometry.base.arrays import to_complex, to_xy
from geometry.base.cache import cached
from geometry.base.errors import InputError
from geometry.base.limits import MAX_POINTS
from geometry.comparison.model import Model
from geometry.editing.provenance import record_replacement
from geometry.editing.rounding import count_decimals, round_points, round_significant
from geometry.editing.strokes import approximate_with_spline
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.formulas.source import ModelSource
from geometry.formulas.source_parser import AREA, FLAT, JEFFREYS, NAMED_PRIORS, parse_density
from geometry.scene.scene import Scene
from geometry.scene.view import View
from geometry.shapes.kinds import Path, PlaneShape, Point, Polyline, Shape
from geometry.shapes.path_data import Step, Subpath
from geometry.shapes.pieces import Pieces

_EDITABLE_TOLERANCE = 0.005  # relative to the size of a curve that is converted for editing


@cached
def to_editable_shape(shape: PlaneShape) -> Shape:
    """Return a drawn ``shape`` unchanged, or a drawn approximation of a typed point or curve."""
    if not isinstance(shape, LawShape):
        return cast(Shape, shape)
    if not shape.dimension:
        return Point.parse({"at": shape.bounds[0].tolist()})
    if shape.dimension == 2:
        raise InputError("a model with two parameters is changed by its formulas")
    return approximate_with_spline(shape.coarse_pieces, _EDITABLE_TOLERANCE) or to_path(
        shape.coarse_pieces
    )


def to_path(pieces: Pieces) -> Shape:
    """Convert cubic ``pieces`` to a path or, if there are over `MAX_POINTS`, to a polyline."""
    p, c1, c2, c3, _ = pieces.rows.T
    ends = np.append(p[1:], p[0] if pieces.closed else p[-1] + c1[-1] + c2[-1] + c3[-1])
    if len(p) > MAX_POINTS:
        points = to_xy(np.append(p, ends[-1]) + pieces.origin)
        indices = np.linspace(0, len(p), MAX_POINTS).round().astype(int)
        return Polyline.parse({"points": points[indices].tolist()})
    controls = np.transpose([p, p + c1 / 3, ends - (c1 + 2 * c2 + 3 * c3) / 3, ends])
    size = np.ptp(pieces.bounds, axis=0)
    size = np.where(size > 0, size, size.max())
    # Enough digits that rounding turns no tangent by the angle that makes a corner.
    control_lengths = np.abs(to_xy(np.diff(controls)[:, ::2]) / size).max(axis=-1)
    steps = 1e8 / control_lengths[control_lengths > 1e-12].min(initial=1)
    rows = to_complex(round_points(to_xy(controls + pieces.origin), size, steps)).tolist()
    path = Subpath(rows[0][0], tuple(Step(d, (b, c)) for _, b, c, d in rows))
    return Path.parse({"d": str(path)})


def build_default_formula(view: View) -> ModelSource:
    """Return the formulas of a parabola across ``view``, as a template to edit."""
    centre, (width, height) = round_points([view.corners.mean(axis=0), view.size], view.size, 20)
    x, y = (f"{value:.15g} + " if value else "" for value in centre)
    depth = round_significant(height / 4, 1)
    return ModelSource.parse(
        {
            "x": x + f"{round_significant(width / 3, 1):g}*t".removeprefix("1*"),
            "y": y + "a*t^2",
            "parameters": [{"name": "t", "range": ("-1", "1")}],
            "constants": [{"name": "a", "value": depth, "range": (-2 * depth, 2 * depth)}],
        }
    )


def build_default_density(scene: Scene, index: int) -> str:
    """Return a Gaussian density along the longer side of model ``index``, as a template to edit."""
    if not scene.shapes[index].dimension:
        raise InputError("a model with no free parameter cannot take a density")
    if len(scene.conditions) != 2:
        return (
            f"exp(-{scene.models[index].parameters[0].name}^2/2)"
            if scene.models[index].parameters
            else FLAT
        )
    bounds = scene.shapes[index].bounds
    size = np.ptp(bounds, axis=0)
    axis = int(np.argmax(size / scene.view.size))
    centre = round(bounds[:, axis].mean(), count_decimals(size[axis], 50))
    offset = f"({'xy'[axis]} - {centre:.15g})".replace("- -", "+ ") if centre else "xy"[axis]
    return f"exp(-({offset}/{round_significant(size[axis] / 4, 1):.15g})^2/2)"


def replace_model_definition(
    scene: Scene, index: int, model: Model, is_replacement: bool = False
) -> Scene:
    """Replace a model's shape or formulas, keeping its prior if that still applies.

    Parameters
    ----------
    scene : Scene
    index : int
    model : Model
        The model with its new shape or formulas.
    is_replacement : bool
        Whether it is a different model, and not a revision of the old one.
    """
    old = scene.models[index]
    if model.shape and old.parameters:
        has_distribution = any(parameter.prior for parameter in old.parameters)
        is_prior_in_xy = old.prior in NAMED_PRIORS or set(
            parse_density(old.prior, old.source).names
        ) <= {"x", "y"}
        model = model.replace(
            prior=JEFFREYS
            if has_distribution or not is_prior_in_xy
            else FLAT
            if old.prior == AREA
            else old.prior
        )
    try:
        scene = scene.with_model(index, model)
    except InputError as error:
        if error.field != f"models.{index}.prior":
            raise
        scene = scene.with_model(index, model.replace(prior=JEFFREYS))
    return record_replacement(scene, index) if is_replacement else scene
