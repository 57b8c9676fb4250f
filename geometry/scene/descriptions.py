"""Text descriptions of a model, its prior and its ranges, for the page and for reports."""

from geometry.base.formatting import format_list
from geometry.comparison.model import Model
from geometry.formulas.source import Parameter
from geometry.formulas.source_parser import AREA, FLAT, JEFFREYS
from geometry.shapes.kinds import Arc, Path, PlaneShape, Point, Polyline, Region, Shape, Spline


def describe_model(model: Model, plane_shape: PlaneShape) -> str:
    """Return a phrase such as "a smooth curve through 7 points".

    ``plane_shape`` is the model's shape in the plane, which gives a typed model's dimension.
    """
    if model.source or not model.shape:
        return f"a {('point', 'curve', 'region')[plane_shape.dimension]} given by a formula"
    return _describe_shape(model.shape)


def _describe_shape(shape: Shape) -> str:
    match shape:
        case Region():
            return f"the region inside {_describe_shape(shape.outline)}"
        case Point():
            return "a single point"
        case Arc():
            return "a circle" if shape.pieces.closed else f"an arc of {abs(shape.sweep):.3g}°"
        case Path():
            return "a closed path" if shape.pieces.closed else "a curve drawn as a path"
    return _describe_knot_curve(shape)


def _describe_knot_curve(shape: Polyline | Spline) -> str:
    piece_count, is_closed = len(shape.knots) - 1, shape.pieces.closed
    if piece_count == 1:
        return "a straight segment"
    if isinstance(shape, Polyline):
        return (
            f"a polygon of {piece_count:,} sides"
            if is_closed
            else f"a line of {piece_count:,} straight pieces"
        )
    if is_closed:
        return f"a smooth loop through {piece_count:,} points"
    return f"a smooth curve through {piece_count + 1:,} points"


def describe_flat_prior(model: Model) -> str:
    """Return the name of the model's flat prior, such as "flat in t" or "flat in x and y"."""
    names = [parameter.name for parameter in model.parameters]
    return f"flat in {format_list(names if names and not model.is_flat_by_area else 'xy')}"


def describe_prior(model: Model) -> str:
    """Return "Jeffreys’", "flat in t", "d ~ normal(0, 1)", or the density as it was typed."""
    if any(parameter.prior for parameter in model.parameters):
        return format_list(map(format_distribution, model.parameters))
    if model.prior in (FLAT, AREA):
        return describe_flat_prior(model)
    return "Jeffreys’" if model.prior == JEFFREYS else model.prior.strip()


def format_distribution(parameter: Parameter) -> str:
    """Return a parameter's prior in the form "d ~ normal(0, 1)"."""
    return f"{parameter.name} ~ {(parameter.prior or 'uniform').rpartition('~')[2].strip()}"


def format_ranges(model: Model) -> str:
    """Return "t from 0 to 1, u from t to 1", or an empty string if no range is given."""
    ranges = [
        (parameter.name, *parameter.range) for parameter in model.parameters if parameter.range
    ]
    return ", ".join("{} from {} to {}".format(*entry) for entry in ranges)
