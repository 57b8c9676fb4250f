"""Rendering of the plane and its overlay: the probe, the handles and the evidence transect."""

from contextlib import suppress

import numpy as np
from markupsafe import Markup

from dashboard.figures.chart import Annotation, Chart, Mark
from dashboard.figures.markup import (
    MarkCache,
    format_path_data,
    format_position_style,
    render_chart,
    render_svg,
)
from dashboard.figures.panels import Panel
from dashboard.figures.plane import (
    build_plane_axes,
    compute_aspect_ratio,
    compute_screen_scale,
    trace_outline,
)
from dashboard.figures.theme import INK, MUTED, get_model_colours
from dashboard.figures.verdict import DOTTED, build_evidence_chart
from dashboard.pages.explorer.view_state import ViewState, render_macro
from geometry import InputError, Scene
from geometry.base.arrays import Floats, to_complex
from geometry.base.budget import limit_resources
from geometry.base.cache import cached
from geometry.base.errors import BudgetExceededError
from geometry.editing import list_handles, remove_fill, to_editable_shape
from geometry.editing.handles import Handle
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.explain.charts.overlays import (
    compute_fisher_ellipses,
    compute_prior_ribbon,
    generate_residuals,
)
from geometry.explain.charts.probe import compute_likelihood_contour, find_best_fit_point
from geometry.explain.charts.transects import Transect
from geometry.families.gaussian import Gaussian
from geometry.shapes.kinds import InterpolatingCurve, PlaneShape

_MAX_DOTS = 200
# As a fraction of the view. Closer handles appear only after zooming in.
_MIN_HANDLE_SPACING = 0.035
_PROBE_MARKS_SECONDS = 0.5
_PERSISTENT_LAYERS = Markup(
    '<div id="dots" data-keep></div><div id="overlay" data-keep></div>'
    '<svg id="pencil" data-keep><path/></svg>'
)


def _to_view_fractions(scene: Scene, points: Floats) -> Floats:
    return (points - scene.view.corners[0]) / scene.view.size


def locate_probe_in_view(scene: Scene) -> list[float]:
    """Return the probe's x and y as fractions of the view."""
    return _to_view_fractions(scene, scene.project_to_plane(scene.probe_mean)).tolist()


def render_plane(
    scene: Scene,
    view_state: ViewState,
    background: Panel | None,
    marks: list[Mark],
    drawings: MarkCache,
    is_live: bool,
) -> Markup:
    """Render the plane or, if `scene` has one condition, the evidence chart.

    Parameters
    ----------
    scene : Scene
    view_state : ViewState
        Selects the active model, and whether to draw Fisher ellipses.
    background : Panel or None
        The map to draw behind the models.
    marks : list of Mark
        The marks that draw the models.
    drawings : Drawings
        The cache of rendered marks, shared by the charts of one frame.
    is_live : bool
        Whether a gesture is in progress, which lowers the evidence chart's resolution.

    Returns
    -------
    Markup
    """
    chart = background.build_chart(scene, []) if background else Chart(*build_plane_axes(scene), [])
    if len(scene.conditions) == 1:
        with suppress(BudgetExceededError):
            line = compute_evidence_line(scene, scene.probe_mean, "x", 300 if is_live else 1000)
            chart = build_evidence_chart(line)._replace(x=chart.x, raster=chart.raster)
    else:
        ribbons = [
            Mark([ribbon], colour, 0, "area", opacity=0.2)
            for spec, colour in zip(scene.specs, get_model_colours(scene), strict=True)
            if (ribbon := compute_prior_ribbon(spec, compute_screen_scale(scene))) is not None
        ]
        ellipses = (
            [Mark([*compute_fisher_ellipses(scene)], MUTED, 0.8)] if view_state.ellipses else []
        )
        chart = chart._replace(
            marks=[*chart.marks, *ellipses, *ribbons, *marks],
            notes=_build_mesh_labels(scene, view_state),
        )
    return render_macro(
        "frame/middle",
        "plane",
        chart=render_chart(chart, _PERSISTENT_LAYERS, True, drawings),
        aspect=compute_aspect_ratio(scene) * (len(scene.conditions) > 1),
    )


def _build_mesh_labels(scene: Scene, view_state: ViewState) -> list[Annotation]:
    """Return labels for some mesh lines of the active model, in view and not overlapping."""
    shape, notes = scene.shapes[index := scene.colours.index(view_state.model)], list[Annotation]()
    for line in shape.mesh_lines[::2] if isinstance(shape, LawShape) else ():
        for x, y in _to_view_fractions(
            scene, line.points[[len(line.points) * k // 8 for k in (4, 2, 6, 1, 7)]]
        ):
            is_clear = all(
                abs(x - note.x_fraction) > 0.22 or abs(y - note.y_fraction) > 0.07 for note in notes
            )
            if is_clear and min(x, y) > 0.02 and max(x, y) < 0.98:
                notes.append(Annotation(line.label, x, y, get_model_colours(scene)[index]))
                break
    return notes


@cached
def _compute_handles(shape: PlaneShape) -> list[Handle]:
    """Return the handles of `shape`.

    A typed model has handles only if it is a curve within the size limit of a drawn one.
    """
    with suppress(InputError):
        if not (isinstance(shape, LawShape) and shape.dimension == 2):
            return list_handles(to_editable_shape(shape))
    return []


def _select_visible_handles(scene: Scene, model_index: int) -> dict[int, Handle]:
    """Return the handles in view, keyed by index and thinned out if there are many."""
    all_handles, visible, last_position = (
        _compute_handles(scene.shapes[model_index]),
        {},
        complex(np.inf),
    )
    positions = _to_view_fractions(
        scene, np.reshape([handle.position for handle in all_handles], (-1, 2))
    )
    is_inside = (np.abs(positions - 0.5) < 0.52).all(axis=1)
    for handle_index, position in zip(
        np.flatnonzero(is_inside).tolist(), to_complex(positions[is_inside]).tolist(), strict=True
    ):
        if (
            len(all_handles) < 30
            or abs(position - last_position) > _MIN_HANDLE_SPACING
            or handle_index == len(all_handles) - 1
        ):
            visible[handle_index], last_position = all_handles[handle_index], position
    return visible


def _build_probe_marks(scene: Scene, view_state: ViewState) -> list[Mark]:
    mean, family, marks = scene.project_to_plane(scene.probe_mean), scene.plane_family, []
    if isinstance(family, Gaussian) and not (scene.data or isinstance(scene.n, tuple)):
        dots = mean + generate_residuals(family, min(int(scene.total_n), _MAX_DOTS))
        marks.append(Mark([dots], INK, 4, "dots", opacity=0.25))
    marks.append(
        Mark(
            [compute_likelihood_contour(family, tuple(scene.plane_trials), mean)],
            INK,
            1,
            dash=DOTTED,
        )
    )
    with suppress(BudgetExceededError), limit_resources(_PROBE_MARKS_SECONDS):
        for spec, colour in zip(scene.specs, get_model_colours(scene), strict=True):
            if (best_fit := find_best_fit_point(spec, scene.n, scene.probe_mean)) is not None:
                marks.append(Mark([np.array([mean, scene.project_to_plane(best_fit)])], colour, 1))
        if view_state.tab == "evidence":
            transect = Transect.from_mean(scene, np.array(scene.probe_mean), view_state.direction)
            marks.append(
                Mark(
                    [scene.project_to_plane(transect.compute_means(transect.bounds))],
                    INK,
                    1.5,
                    dash=(7, 4),
                )
            )
    return marks


def render_overlay(scene: Scene, view_state: ViewState, live_op: str) -> dict[str, Markup]:
    """Render the layer above the plane: the probe's marks, the hit areas and the handles.

    While a slider moves there are no handles, since fitting them to a formula is slow. While
    one point of a polyline or spline is dragged the handles are not resent: the others stay
    fixed, and the page moves that one.

    Parameters
    ----------
    scene : Scene
    view_state : ViewState
        Selects the active model.
    live_op : str
        The ``op`` of the edit that a gesture is previewing, or "" if there is none.

    Returns
    -------
    dict of str to Markup
        HTML keyed by element id.
    """
    if len(scene.conditions) == 1:
        return {"overlay": Markup("")}
    (x, y), index = build_plane_axes(scene), scene.colours.index(view_state.model)
    is_editable = len(scene.conditions) == 2 and scene.plane_axes == (0, 1)
    drawn_shape = scene.models[index].shape
    should_keep_handles = live_op == "handle" and isinstance(
        drawn_shape and remove_fill(drawn_shape), InterpolatingCurve
    )
    visible_handles = (
        _select_visible_handles(scene, index)
        if is_editable and live_op != "type" and not should_keep_handles
        else {}
    )
    control_lines = [
        np.array([handle.position, handle.anchor])
        for handle in visible_handles.values()
        if handle.anchor
    ]
    marks = [
        *_build_probe_marks(scene, view_state),
        Mark(control_lines, get_model_colours(scene)[index], 0.8),
    ]
    outlines = [trace_outline(scene.view, shape) for shape in scene.shapes]
    view_outlines = [_to_view_fractions(scene, outline) for outline in outlines]
    low, high = _to_view_fractions(scene, scene.shapes[index].bounds)
    has_bounding_box = view_state.boxed and drawn_shape and scene.shapes[index].dimension
    overlay_html = render_macro(
        "frame/middle",
        "overlay",
        scene=scene,
        active=index,
        is_drawable=is_editable,
        marks=render_svg(Chart(x, y, marks)),
        hit_paths=[format_path_data([outline], x, y) for outline in outlines],
        bounding_box=(low.tolist(), high.tolist()) if has_bounding_box else None,
        outside_names=[
            name
            for name, outline in zip(scene.names, view_outlines, strict=True)
            if (outline.min(axis=0) > 1).any() or (outline.max(axis=0) < 0).any()
        ],
    )
    if should_keep_handles:
        return {"overlay": overlay_html}
    styles = {
        handle_index: (
            format_position_style(*_to_view_fractions(scene, np.array(handle.position))),
            bool(handle.anchor),
        )
        for handle_index, handle in visible_handles.items()
    }
    return {
        "overlay": overlay_html,
        "handles": render_macro("frame/middle", "handles", id=view_state.model, handles=styles),
    }
