"""The tooltip with the maps' values at the pointer."""

import math

import numpy as np

from dashboard.figures.plane import compute_screen_scale
from dashboard.pages.explorer.view_state import ViewState, render_macro
from dashboard.server.remote import HtmlReply, register_endpoint
from geometry import Scene, compare
from geometry.base.formatting import format_number, format_percent
from geometry.base.record import XY, Record
from geometry.comparison.quantities import SCALES, get_quantity
from geometry.editing.domain_constraints import find_nearest_data_set
from geometry.editing.rounding import round_points
from geometry.evidence.terms import Fit

_INFINITY_LABELS = {math.inf: "infinite", -math.inf: "minus infinity"}
_ZERO_TOLERANCE = 1e-7  # smaller magnitudes are rounding error, and are shown as 0


class HoverRequest(Record):
    scene: Scene
    at: XY
    shown: ViewState = ViewState()


@register_endpoint("hover", HoverRequest, timeout_seconds=1)
def render_tooltip(request: HoverRequest) -> HtmlReply:
    return {
        "html": {"tip": render_macro("panes/panes", "hover", rows=_build_tooltip_rows(request))}
    }


def _build_tooltip_rows(request: HoverRequest) -> list[list[str]]:
    """Return label and value rows, evaluated at the pointer rather than at the nearest pixel."""
    scene = request.scene
    mean = scene.slice.build_points(*round_points(request.at, compute_screen_scale(scene)))
    axes = dict.fromkeys(scene.plane_axes)
    position_rows = [
        [scene.condition_labels[axis], f"{mean[axis]:.14g}".replace("-", "−")] for axis in axes
    ]
    if scene.family.is_discrete:
        if not scene.family.geometry.is_in_domain(*scene.slice.expand_coordinates(*request.at)):
            return [["Outside the plane", "no such data"]]
        mean = np.array(
            find_nearest_data_set(scene.family, scene.slice.build_points(*request.at), scene.trials)
        )
        position_rows = [
            [
                scene.condition_labels[axis],
                scene.family.text.format_condition_data(mean[axis], scene.trials[axis]),
            ]
            for axis in axes
        ]
    result = compare(scene, mean)

    def format_quantity(name: str) -> str:
        if reason := get_quantity(name).explain_undefined(scene):
            return reason
        value, scale = float(result.quantity(name)), get_quantity(name).scale
        if not math.isfinite(value):
            return _INFINITY_LABELS.get(value, "undefined")
        if scale == "fit":
            return Fit(int(value)).label
        if scale == "winner":
            leader = int(value) - 1
            return f"{scene.names[leader]}, {format_percent(result.posteriors()[leader])}"
        if scale != "posterior" and abs(value) < _ZERO_TOLERANCE:
            value = 0
        return f"{format_number(value, '.4g')} {SCALES[scale].unit}".strip()

    impossible_rows = [
        [name, "cannot produce these data"]
        for name, model in zip(scene.names, result.models, strict=True)
        if math.isinf(model.exact)
    ]
    value_rows = [
        [get_quantity(name).format_title(scene.names, scene.pair_indices[0]), format_quantity(name)]
        for name in dict.fromkeys(
            request.shown.restrict_to_scene(scene).list_map_names(scene) or ["lpr_exact"]
        )
    ]
    return position_rows + impossible_rows + value_rows
