"""Descriptions of a model and its prior, for the methods paragraph."""

from collections.abc import Iterable

from geometry import Scene
from geometry.base.formatting import format_list, format_number
from geometry.comparison.model import Model
from geometry.editing.parameter_settings import list_used_names
from geometry.formulas.source_parser import AREA, FLAT, JEFFREYS
from geometry.scene.descriptions import describe_prior, format_ranges
from geometry.shapes.kinds import Arc, InterpolatingCurve, PlaneShape, Point, Region

_KIND_BY_DIMENSION = ("a point", "a curve", "a region")
_MAX_LISTED_POINTS = 6


def describe_model_kind(scene: Scene, index: int) -> str:
    """Return a phrase with the free parameters of model ``index``, or its kind of shape."""
    if names := [parameter.name for parameter in scene.models[index].parameters]:
        return f"with {format_list(names)} free"
    return _KIND_BY_DIMENSION[scene.shapes[index].dimension]


def describe_model(scene: Scene, index: int) -> str:
    """Return a sentence that defines model ``index`` and its prior.

    If the model has both a stored shape and a formula, the shape defines it.
    """
    model = scene.models[index]
    if model.shape:
        definition = _describe_shape(model.shape)
        if model.source:
            definition += f", which was stored with the formula {_describe_formula(model)}"
    else:
        assert model.source
        definition = _describe_formula(model)
    if not scene.shapes[index].dimension:
        return f"{model.name} was {definition}, with no free parameter."
    return f"{model.name} was {definition}; its prior was {_describe_prior(scene, index)}."


def _describe_formula(model: Model) -> str:
    source, used_names = model.source, list_used_names(model)
    assert source
    text = ", ".join(f"{field} = {formula}" for field, formula in source.texts.items())
    if source.law is not None:
        text = f"the law {format_list(source.texts.values())}"
    if ranges := format_ranges(model.replace(shape=None)):
        text += f", for {ranges}"
    if constants := [constant for constant in source.constants if constant.name in used_names]:
        text += f", with {format_list(f'{c.name} = {_format_value(c.value)}' for c in constants)}"
    return text


def _format_value(value: float) -> str:
    return f"{value + 0:.12g}".replace("-", "−")


def _format_point(point: Iterable[float]) -> str:
    return "({:.6g}, {:.6g})".format(*(coordinate + 0 for coordinate in point)).replace("-", "−")


def _describe_shape(shape: PlaneShape) -> str:
    match shape:
        case Point():
            return f"the point {_format_point(shape.at)}"
        case Region():
            return f"the inside of {_describe_shape(shape.outline)}"
        case Arc():
            radius, center = _format_value(shape.radius), _format_point(shape.center)
            circle = f"the circle of radius {radius} about {center}"
            if shape.pieces.closed:
                return circle
            return (
                f"the arc from {_format_value(shape.start)}° "
                f"to {_format_value(shape.start + shape.sweep)}° of {circle}"
            )
        case InterpolatingCurve():
            line = "cubic spline" if shape.kind == "spline" else "polygonal line"
            line = f"closed {line}" if shape.closed else line
            if len(shape.points) == 2 and not shape.closed:
                return "the segment from {} to {}".format(*map(_format_point, shape.points))
            if len(shape.points) <= _MAX_LISTED_POINTS:
                return f"the {line} through {format_list(map(_format_point, shape.points))}"
            return f"a {line} through {len(shape.points):,} points{_describe_extent(shape)}"
    return f"a drawn {'closed ' if shape.pieces.closed else ''}path{_describe_extent(shape)}"


def _describe_extent(shape: PlaneShape) -> str:
    left, bottom, right, top = (format_number(bound, ".4g") for bound in shape.bounds.ravel())
    return f" that spanned x from {left} to {right} and y from {bottom} to {top}"


def _describe_prior(scene: Scene, index: int) -> str:
    model, is_region = scene.models[index], scene.shapes[index].dimension == 2
    if any(parameter.prior for parameter in model.parameters):
        return describe_prior(model) + ", cut to those ranges" * bool(format_ranges(model))
    if model.prior == JEFFREYS:
        if scene.family.is_discrete:
            return f"Jeffreys’ (uniform in Fisher {'area' if is_region else 'arc length'})"
        return f"Jeffreys’ (uniform in {'area' if is_region else 'arc length after whitening'})"
    measure = "area" if is_region else "arc length"
    if model.parameters and model.prior != AREA:
        measure = format_list(parameter.name for parameter in model.parameters)
    if model.prior in (FLAT, AREA):
        return f"flat (uniform in {measure})"
    return f"a density in {measure} proportional to {model.prior}"
