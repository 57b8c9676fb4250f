"""Fill a closed shape, and edit a region by its outline."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from geometry.base.errors import InputError
from geometry.shapes.kinds import Arc, Path, Point, Polyline, Region, Shape, Spline

UnfilledShape = Point | Polyline | Spline | Arc | Path
_Arguments = ParamSpec("_Arguments")


def remove_fill(shape: Shape) -> UnfilledShape:
    """Return the outline of a region, or any other ``shape`` unchanged."""
    return shape.outline if isinstance(shape, Region) else shape


def filled(shape: Shape) -> Region:
    """Return the region inside a closed shape."""
    if isinstance(shape, Point) or not shape.pieces.closed:
        raise InputError("only a closed shape can be filled")
    return Region.parse({"outline": remove_fill(shape)})


def wrap_outline_edit(
    edit: Callable[Concatenate[UnfilledShape, _Arguments], Shape],
) -> Callable[Concatenate[Shape, _Arguments], Shape]:
    """Decorate ``edit`` to accept a region: its outline is edited, and must remain fillable."""

    @wraps(edit)
    def apply_edit(shape: Shape, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Shape:
        edited = edit(remove_fill(shape), *args, **kwargs)
        return filled(edited) if isinstance(shape, Region) else edited

    return apply_edit
