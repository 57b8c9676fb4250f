"""The maps of a frame, at the highest resolution that the time budget allows."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, NotRequired, TypedDict

import numpy as np
from markupsafe import Markup
from pydantic import Field

from dashboard.figures.markup import MarkCache, render_chart, render_legend
from dashboard.figures.panels import Panel, build_panels
from dashboard.figures.plane import build_model_marks, compute_aspect_ratio
from dashboard.pages.explorer.frame.fits import render_fits
from dashboard.pages.explorer.frame.plane import render_plane
from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.view_state import ViewState, describe_quantity, render_macro
from dashboard.server.request_limits import estimate_max_dataset_count, refine_until_deadline
from geometry import Comparison, InputError, Scene, compare
from geometry.base.budget import limit_resources, read_budget_clock
from geometry.base.cache import cached
from geometry.base.errors import BudgetExceededError
from geometry.base.formatting import format_list
from geometry.base.limits import MAX_SERVED_GRID
from geometry.base.record import Number, Positive, Range, Record
from geometry.comparison.means import Grid
from geometry.comparison.model_costs import ModelCosts
from geometry.comparison.quantities import FIGURE_5_PANELS, SCALES, get_quantities, get_quantity
from geometry.comparison.unknown_noise_costs import create_model_costs
from geometry.evidence.fia import TERM_NAMES
from geometry.evidence.spec import ModelSpec
from geometry.families.data_slice import DataSlice
from geometry.families.family import Family
from geometry.families.gaussian import UnstatedGaussian
from geometry.scene.view import View

LIVE_SIZES = (32, 48, 64, 96, 128)  # pixels per side during a drag
_COARSE_SIZE = 64  # only very expensive maps get fewer pixels per side than this
_SLOW_LATENCY, _FAST_LATENCY, _TARGET_LATENCY = 0.15, 0.025, 0.036  # seconds per round trip
_SLOW_MAPS_SECONDS = 0.036  # the time within a round trip above which the maps count as slow
_LIVE_SECONDS, _FULL_SECONDS = 0.2, 0.9  # compute budgets
_COMMON_QUANTITIES = (*FIGURE_5_PANELS, "lpr_bic", "lpr_aic", "posterior", "winner", *TERM_NAMES)
_CROSSHAIR = Markup('<i class="cross"></i>')


class MapsRequest(Record):
    live: bool = False  # whether a gesture is in progress, so that the scene is only previewed
    size: Annotated[int, Field(ge=16, le=MAX_SERVED_GRID)] = 256  # if live, that of the last reply
    latency: Number = 0  # of the last live reply, in seconds
    computing: Number = 0  # the part of `latency` spent on the maps
    held: Annotated[dict[str, Positive], Field(max_length=len(SCALES))] = Field(
        default_factory=dict
    )
    held_range: Range | None = None  # the fits chart's y range, fixed during a gesture


class MapsReply(TypedDict):
    limits: NotRequired[dict[str, float]]
    size: NotRequired[int]
    computing: NotRequired[float]


def _choose_live_size(request: MapsRequest) -> int:
    """Return the next live frame's pixels per side, from the last frame's latency.

    A late frame lowers the size, but below `_COARSE_SIZE` only if its maps caused the delay.
    """
    index, latency = bisect_left(LIVE_SIZES, request.size), request.latency
    can_shrink = request.size > _COARSE_SIZE or request.computing > _SLOW_MAPS_SECONDS
    if latency > 2 * _SLOW_LATENCY:
        index -= 2
    elif latency > _SLOW_LATENCY or (latency > _TARGET_LATENCY and can_shrink):
        index -= 1
    elif latency < _FAST_LATENCY or (
        request.size < _COARSE_SIZE and request.computing < _SLOW_MAPS_SECONDS / 2
    ):
        index += 1
    return LIVE_SIZES[min(max(index, 0), len(LIVE_SIZES) - 1)]


@cached  # while one model is edited, the others' maps do not change
def _compute_grid_costs(
    spec: ModelSpec, family: Family, n: tuple[float, ...], plane: DataSlice, view: View, pixels: int
) -> ModelCosts:
    row_count = pixels if len(n) > 1 else 2
    grid = Grid.from_corners(view.corners, pixels, row_count, family, plane, np.array(n))
    return create_model_costs(spec, grid)


def compute_maps_within_budget(
    scene: Scene,
    names: Sequence[str],
    size: int,
    seconds: float,
    fixed_limits: Mapping[str, float] | None = None,
) -> tuple[Comparison | None, dict[str, Panel], str]:
    """Compute maps at the resolution closest to `size` that the time budget allows.

    Parameters
    ----------
    scene : Scene
    names : sequence of str
        The quantities to map. Those that are too slow are omitted.
    size : int
        The requested number of pixels per side.
    seconds : float
        The time budget.
    fixed_limits : mapping of str to float, optional
        Colour limits to keep, keyed by scale name.

    Returns
    -------
    grid : Comparison or None
        The comparison at each pixel, or None if even the coarsest grid exceeds the budget.
    panels : dict of str to Panel
        Keyed by quantity name.
    note : str
        A message about omitted maps or reduced resolution, or "".
    """
    uncommon_names = {*names, *(f"lpr_{method}" for method in scene.boundaries)} - {
        *_COMMON_QUANTITIES
    }
    slow_names = sorted(
        name
        for name in uncommon_names
        if not _can_compute_pixel(scene, name, 2 * seconds / len(uncommon_names))
    )
    if slow_boundaries := [method for method in scene.boundaries if f"lpr_{method}" in slow_names]:
        scene = scene.replace(
            boundaries=[method for method in scene.boundaries if method not in slow_boundaries]
        )
    names = [name for name in dict.fromkeys(names) if name not in slow_names] or ["lpr_exact"]

    def compute_panels(pixels: int) -> tuple[Comparison, list[Panel]]:
        models = [
            _compute_grid_costs(
                spec, scene.family, tuple(scene.trials), scene.slice, scene.view, pixels
            )
            for spec in scene.specs
        ]
        grid = Comparison(scene, models[0].means, models)
        return grid, build_panels(grid, names, fixed_limits)

    # Most scenes cost far less than their worst-case estimate; a coarse pass would only delay them.
    is_cheap = (
        size**2 <= estimate_max_dataset_count(scene, 25 * seconds) or len(scene.conditions) == 1
    )
    try:
        pixels, (grid, panels) = refine_until_deadline(
            compute_panels,
            size if is_cheap else math.isqrt(estimate_max_dataset_count(scene, seconds)) + 3,
            size,
            2,
            seconds,
        )
    except BudgetExceededError:
        return None, {}, "The maps take too long here; the command line gives them."
    titles = [get_quantity(name).format_title(scene.names) for name in slow_names]
    notes = (
        [f"Left out, as too slow here: {format_list(titles)}. The command line has no such limit."]
        if slow_names
        else []
    )
    notes += [f"This scene is heavy, so its maps have {pixels} × {pixels} pixels."] * (
        pixels < size
    )
    return grid, {panel.name: panel for panel in panels}, " ".join(notes)


def _can_compute_pixel(scene: Scene, name: str, seconds: float) -> bool:
    """Return whether one pixel of the quantity `name` can be computed within `seconds`.

    This includes the work that all pixels share, such as NML's sum.
    """
    try:
        with limit_resources(seconds):
            compare(scene, scene.probe_mean).quantity(name)
    except BudgetExceededError:
        return False
    return True


def add_plane_and_maps(
    context: PaneContext, request: MapsRequest, html: dict[str, Markup]
) -> MapsReply:
    """Render the plane into `html`, and the maps or the fits if their tab is selected.

    Parameters
    ----------
    context : PaneContext
        The scene and the view state.
    request : MapsRequest
        The requested resolution, and the timing of the last live frame.
    html : dict of str to Markup
        HTML keyed by element id. Modified in place.

    Returns
    -------
    MapsReply
        The colour limits, the target size and the compute time in seconds.
    """
    scene, view_state = context.scene, context.shown
    size, start_time = (
        _choose_live_size(request) if request.live else request.size,
        read_budget_clock(),
    )
    names, background = (
        view_state.list_map_names(scene),
        "lpr_exact" if len(scene.models) == 2 and len(scene.conditions) > 1 else "winner",
    )
    seconds, fixed_limits = (_LIVE_SECONDS, request.held) if request.live else (_FULL_SECONDS, {})
    _, panels, note = compute_maps_within_budget(
        scene, [*names, background], size, seconds, fixed_limits
    )
    elapsed_seconds, drawings = read_budget_clock() - start_time, MarkCache()
    marks = build_model_marks(scene) if len(scene.conditions) > 1 else []
    html["plane"] = render_plane(
        scene, view_state, panels.get(background), marks, drawings, request.live
    )
    if names:
        notes = ["" if request.live and panels else note]
        if scene.family.unknown_noise:
            notes.append("The noise is unknown, and the spread is that of your data.")
        elif scene.data and isinstance(scene.family, UnstatedGaussian):
            notes.append("The maps take σ = 1.")
        notes += ["The other conditions keep the probe’s values."] * (len(scene.conditions) > 2)
        html["pane"] = _render_maps(
            scene,
            view_state,
            [*map(panels.get, names)],
            marks,
            drawings,
            request.live,
            " ".join(notes).strip(),
        )
    elif view_state.tab == "fits":
        with suppress(InputError):  # the link lacks the rows; the page retries with its table
            html["pane"] = render_fits(context, request.held_range if request.live else None)
    return {
        "limits": {panel.scale: panel.limit for panel in panels.values()},
        "size": size,
        "computing": elapsed_seconds,
    }


def _render_maps(
    scene: Scene,
    view_state: ViewState,
    panels: list[Panel | None],
    marks: list,
    drawings: MarkCache,
    is_live: bool,
    note: str,
) -> Markup:
    """Render the maps two to a row, with each colour bar under the last row that uses it."""
    names, last_row_by_scale = (
        view_state.list_map_names(scene),
        {panel.scale: index // 2 for index, panel in enumerate(panels) if panel},
    )
    cells = [
        {
            "name": name,
            "panel": panel,
            "title": panel.title if panel else get_quantity(name).format_title(scene.names),
            "tip": describe_quantity(name),
            "chart": panel
            and render_chart(panel.build_chart(scene, marks), _CROSSHAIR, True, drawings),
        }
        for name, panel in zip(names, panels, strict=True)
    ]
    rows = [
        (
            cells[row * 2 : row * 2 + 2],
            {
                panel.scale: panel
                for panel in panels[row * 2 : row * 2 + 2]
                if panel and last_row_by_scale[panel.scale] == row
            }.values(),
        )
        for row in range((len(cells) + 1) // 2)
    ]
    menu: dict[str, dict[str, str]] = {}
    for name, quantity in (
        get_quantities(len(scene.models)).items()
        if view_state.tab == "maps" and not is_live
        else ()
    ):
        if view_state.more or name in (*_COMMON_QUANTITIES, *names):
            menu.setdefault(quantity.group, {})[name] = quantity.format_title(
                scene.names, scene.pair_indices[0]
            )
    lines = {line.label: line for panel in panels if panel for line in panel.lines if line.label}
    legend = render_legend(lines.values()) if scene.boundaries or scene.observer else ""
    return render_macro(
        "frame/side",
        "maps",
        rows=rows,
        menu=menu,
        view_state=view_state,
        legend=legend,
        note=note,
        noun=scene.family.text.mean_noun,
        aspect=compute_aspect_ratio(scene) * (len(scene.conditions) > 1),
    )
