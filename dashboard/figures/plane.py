"""Marks for the models and data in the plane, shared by all pages and figures."""

import numpy as np

from dashboard.figures.chart import Axis, Chart, Mark, truncate_text
from dashboard.figures.theme import INK, MUTED, PAPER, get_model_colours
from geometry import Scene
from geometry.base.arrays import Floats, split_by_code
from geometry.base.cache import cached
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.scene.data import Data
from geometry.scene.view import View
from geometry.shapes.kinds import PlaneShape

_MAX_ASPECT = 4
_FILL_OPACITY = 0.1  # light enough that a map, and other regions, show through
_GREY = "#8a93a0"
# A marker shape and fill for each group. Colours are reserved for models.
_GROUP_STYLES = [
    Mark([], fill, kind=kind, halo=INK if fill == PAPER else PAPER)
    for fill in (INK, PAPER, _GREY)
    for kind in ("dots", "squares")
]


def has_equal_aspect(scene: Scene) -> bool:
    """Return whether x and y share a scale: isotropic noise, and a moderate aspect ratio."""
    width, height = scene.view.size
    is_round = scene.plane_family.geometry.has_equal_aspect and len(scene.conditions) == 2
    return is_round and 1 / _MAX_ASPECT <= width / height <= _MAX_ASPECT


def compute_screen_scale(scene: Scene) -> tuple[float, float]:
    """Return the x and y data lengths that each span the map's longer side on screen."""
    size = scene.view.size
    return (max(size), max(size)) if has_equal_aspect(scene) else size


def compute_aspect_ratio(scene: Scene) -> float:
    """Return the map's width divided by its height."""
    width, height = np.divide(scene.view.size, compute_screen_scale(scene))
    return float(width / height)


def build_plane_axes(scene: Scene) -> tuple[Axis, Axis]:
    """Return the x and y axes of the scene's view."""
    return Axis(scene.plane_labels[0], *scene.view.x), Axis(scene.plane_labels[1], *scene.view.y)


@cached
def trace_outline(view: View, shape: PlaneShape) -> Floats:
    """Return the (points, 2) outline of ``shape``, denser the more ``view`` is zoomed in."""
    zoom = (np.ptp(shape.bounds, axis=0) / view.size).max()
    return shape.trace_points(int(np.clip(200 * zoom, 200, 4000)))


def build_model_marks(scene: Scene, width: float = 2.5) -> list[Mark]:
    """Return marks in drawing order: the plane's edge, fills, meshes, outlines and points.

    ``width`` is the line width of a curve, in screen pixels.
    """
    edge = scene.plane_family.geometry.trace_domain_edge(scene.view.corners)
    background, foreground = [Mark([edge], MUTED, 0.8)] if edge is not None else [], []
    for shape, colour in zip(scene.shapes, get_model_colours(scene), strict=True):
        points = trace_outline(scene.view, shape)
        if shape.dimension == 2:
            background.append(Mark([points], colour, 0, "area", opacity=_FILL_OPACITY))
        if isinstance(shape, LawShape) and shape.mesh_lines:
            background.append(
                Mark(
                    [mesh_line.points for mesh_line in shape.mesh_lines], colour, 0.7, opacity=0.55
                )
            )
        outline = Mark([points], colour, width * (1, 1, 0.7)[shape.dimension], halo=PAPER)
        foreground.append(
            outline if shape.dimension else outline._replace(kind="dots", width=3.4 * width)
        )
    return background + sorted(foreground, key=lambda mark: mark.is_dots)


def build_data_marks(scene: Scene, data: Data, max_points: int = 10**9) -> list[Mark]:
    """Return one marker per unit. Markers get smaller and fainter as their count grows.

    Parameters
    ----------
    scene : Scene
        Defines the plane.
    data : Data
        Units to draw.
    max_points : int
        Approximate maximum number of markers. Larger data are subsampled.

    Returns
    -------
    list of Mark
        One for each group, or one in all if there are more groups than styles.
    """
    plane_data = data.to_plottable()
    names, codes = plane_data.group_codes
    if len(names) > len(_GROUP_STYLES):
        names, codes = [""], 0 * codes
    points = np.where(
        scene.project_to_plane(plane_data.n) > 0, scene.project_to_plane(plane_data.means), np.nan
    )
    size = float(np.clip(4 / np.sqrt(max(len(codes), 1)), 0.35, 1)) ** 0.7
    groups = zip(names, split_by_code(codes, points), _GROUP_STYLES, strict=False)
    return [
        style._replace(
            runs=[sampled],
            width=5.5 * size,
            opacity=min(0.25 + size, 1),
            label=truncate_text(name or "Data", 30),
        )
        for name, group_points, style in groups
        if len(
            sampled := group_points[np.isfinite(group_points).all(axis=1)][
                :: len(codes) // max_points + 1
            ]
        )
    ]


def fit_view_to_marks(scene: Scene, marks: list[Mark]) -> Scene:
    """Return ``scene`` with its view adjusted, if necessary, to show ``marks``."""
    if not marks:
        return scene
    points = np.concatenate([mark.joined_points for mark in marks])
    if (np.clip(points, *scene.view.corners) != points).any():
        scene = scene.replace(view=scene.fit_view(points))
    return scene.zoom_to_points(points)


def build_plane_chart(scene: Scene, *marks: Mark) -> Chart:
    """Return a chart of the plane, with the scene's models drawn over ``marks``."""
    return Chart(*build_plane_axes(scene), [*marks, *build_model_marks(scene)])
