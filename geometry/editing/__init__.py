"""Create and edit shapes and models. Each function returns a new, validated object."""

from geometry.editing.fill import filled, remove_fill
from geometry.editing.handles import (
    delete_handle,
    find_handle_index,
    get_handle,
    insert_handle,
    list_handles,
    move_handle,
    set_closed,
)
from geometry.editing.model_conversion import build_default_formula, to_editable_shape
from geometry.editing.placement import apply_placement
from geometry.editing.strokes import build_shape_from_clicks, fit_smoothing_spline, to_spline
from geometry.editing.transforms import fit_shapes_to_view, transform_shape

__all__ = [
    "apply_placement",
    "build_default_formula",
    "build_shape_from_clicks",
    "delete_handle",
    "filled",
    "find_handle_index",
    "fit_shapes_to_view",
    "fit_smoothing_spline",
    "get_handle",
    "insert_handle",
    "list_handles",
    "move_handle",
    "remove_fill",
    "set_closed",
    "to_editable_shape",
    "to_spline",
    "transform_shape",
]
