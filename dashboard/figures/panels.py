"""Map panels: their values, colours, limits, labels and decision boundaries."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import contourpy
import numpy as np
from numpy.typing import ArrayLike

from dashboard.figures.chart import Axis, Chart, Mark, Raster, make_line
from dashboard.figures.plane import build_model_marks, build_plane_axes
from dashboard.figures.theme import (
    INK,
    LEVEL_COUNT,
    OBSERVER_LINE,
    PAPER,
    build_gradient,
    build_palette,
)
from geometry import METHODS, Comparison, Scene, compare_grid
from geometry.base.arrays import Floats
from geometry.base.formatting import format_number
from geometry.comparison.costs import subtract_costs
from geometry.comparison.means import Grid
from geometry.comparison.quantities import SCALES, get_quantity
from geometry.evidence.terms import Fit

# The fraction of pixels within the limit. The relative error is unbounded along a whole line.
_LIMIT_QUANTILES = {"relative_error": 0.95, "error": 0.995}
_DEFAULT_LIMIT_QUANTILE = 0.9
_ROUND_NUMBERS = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])
ZERO_TOLERANCE = 1e-7  # below this, values are rounding error
_MIN_ERROR_LIMIT = 0.001  # nats; a smaller error is negligible and must not saturate the scale
_STRONG_LPR = 3.0  # nats (odds of 20 to 1); at least halfway along an automatic LPR scale
_LEAD_RANGE = (0.03, 0.97)  # used part of a model's colour band, clear of the adjacent bands
_MAX_CONTOUR_LPR = 1e30  # replaces an infinite LPR, which contourpy treats as missing
_REGION_OPACITY = 0.04
_FIT_KINDS = [fit for fit in Fit if fit is not Fit.none]


@dataclass(frozen=True, eq=False)
class Panel:
    """The map of one quantity over a grid of means, with its colour scale."""

    name: str
    title: str
    scale: str
    values: Floats  # (ny, nx), and NaN where undefined or outside the plane
    limit: float
    names: tuple[str, ...]
    lines: list[Mark]  # decision boundaries
    grid: Grid
    models: tuple[int, ...]  # colour indices: of the pair, or of all models on a winner map
    is_compressed: bool  # linear up to `_STRONG_LPR`, and logarithmic from there to the limit
    lead: Floats | None  # the winner's probability minus the runner-up's

    @property
    def has_categories(self) -> bool:
        return self.meaning in ("kind", "model")

    @property
    def gradient(self) -> list[tuple[float, str]]:
        return build_gradient(self.meaning, self.models)

    @property
    def raster(self) -> Raster:
        levels = np.minimum(self.bar_positions * LEVEL_COUNT, LEVEL_COUNT - 0.5)
        levels[np.isnan(levels)], levels[self.grid.is_outside] = LEVEL_COUNT, LEVEL_COUNT + 1
        is_crisp = _has_discrete_cells(self.grid) or self.meaning == "kind"
        return Raster(
            levels[::-1].astype(np.uint8), build_palette(self.meaning, self.models), is_crisp
        )

    def build_chart(self, scene: Scene, marks: Sequence[Mark]) -> Chart:
        """Return the map as a chart, with ``marks`` drawn over it.

        If ``scene`` has one condition, ``marks`` is ignored, and non-categorical values are
        also drawn as a curve.
        """
        x, y = build_plane_axes(scene)
        if len(scene.conditions) > 1:
            # A region's fill colour could be mistaken for a map value, so it is shaded in grey.
            overlay = [
                mark._replace(colour=INK, opacity=_REGION_OPACITY) if mark.kind == "area" else mark
                for mark in marks
            ]
            return Chart(x, y, [*self.lines, *overlay], self.raster)
        if self.has_categories:
            return Chart(x, Axis("", 0, 1, custom_ticks={}), [], self.raster)
        y_axis = Axis(SCALES[self.scale].unit, *self.range)
        values = self.values[0].clip(2 * y_axis.low - y_axis.high, 2 * y_axis.high - y_axis.low)
        return Chart(
            x, y_axis, [make_line(self.grid.pixels.xs, values, INK, halo=PAPER)], self.raster
        )

    def to_bar_positions(self, values: ArrayLike) -> Floats:
        """Convert ``values`` to positions on the colour bar, from 0 to 1."""
        low, high = self.range
        clipped = np.clip(np.asarray(values, float), low, high)
        if not self.is_compressed:
            return (clipped - low) / (high - low)
        magnitude = np.abs(clipped) / _STRONG_LPR
        log_excess = np.log(np.maximum(magnitude, 1)) / math.log(self.limit / _STRONG_LPR)
        return 0.5 + np.sign(clipped) * (np.minimum(magnitude, 1) + log_excess) / 4

    @property
    def bar_positions(self) -> Floats:
        """Each pixel's position on the colour bar, with shape (ny, nx)."""
        if self.lead is None:
            return self.to_bar_positions(self.values)
        return self.to_bar_positions(self.values - 0.5 + np.clip(self.lead, *_LEAD_RANGE))

    @property
    def meaning(self) -> str:
        return SCALES[self.scale].meaning

    @property
    def range(self) -> tuple[float, float]:
        fixed = {"posterior": (0, 1), "fit": (-0.5, len(_FIT_KINDS) - 0.5), "cost": (0, self.limit)}
        fixed["winner"] = (0.5, len(self.models) + 0.5)
        return fixed.get(self.scale, (-self.limit, self.limit))

    @property
    def clipped_ends(self) -> tuple[bool, bool]:
        """Whether any value is below the colour range, and whether any is above it."""
        low, high = self.range
        below, above = self.values < low - ZERO_TOLERANCE, self.values > high + ZERO_TOLERANCE
        return bool(below.any()), bool(above.any())

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Evenly spaced colour bar ticks, as (value, label). Clipped ends have ≤ or ≥."""
        if self.meaning == "kind":
            return [(fit.value, fit.label) for fit in _FIT_KINDS]
        if self.meaning == "model":
            return list(enumerate(self.names, 1))
        (low, high), (below, above) = self.range, self.clipped_ends
        middle = (low + high) / 2
        ticks = [
            (low, "≤ " * below + _format_limit(low)),
            (middle, f"{format_number(middle)} {SCALES[self.scale].unit}".strip()),
            (high, "≥ " * above + _format_limit(high)),
        ]
        if self.is_compressed:
            ticks += [(value, format_number(value)) for value in (-_STRONG_LPR, _STRONG_LPR)]
        return sorted(ticks)

    @property
    def end_labels(self) -> list[tuple[str, str]]:
        """A (verb, model name) pair for the low and the high end of the scale, if any."""
        verb = {"favour": "favours", "probability": "favours", "error": "errs to"}.get(self.meaning)
        return [(verb, name) for name in reversed(self.names)] if verb else []


def _format_limit(limit: float) -> str:
    """Format a colour bar limit compactly: 400,000 would overlap the other tick labels."""
    if abs(limit) < 1e4:
        return format_number(limit)
    text = np.format_float_scientific(limit, 2, trim="-", exp_digits=1)
    return text.replace("+", "").replace("-", "−")


def build_panels(
    grid: Comparison,
    names: Sequence[str] | None = None,
    held_limits: Mapping[str, float] | None = None,
) -> list[Panel]:
    """Return one panel for each quantity. Panels on the same scale share a colour limit.

    A scale's limit is the one set in the scene, else the one in ``held_limits``, else
    one chosen from the values. With a limit set in the scene, colour is always linear.

    Parameters
    ----------
    grid : Comparison
        Result of `compare_grid`.
    names : sequence of str, optional
        Names of the quantities. The default is the scene's panels.
    held_limits : mapping of str to float, optional
        Colour limits by scale, to keep them constant during a drag.

    Returns
    -------
    list of Panel
    """
    names = names or grid.scene.panels
    scene = grid.scene
    scales = {name: get_quantity(name).scale for name in names}
    values = {name: grid.quantity(name) for name in scales}
    scene_limits = {entry.scale: entry.limit for entry in scene.colour_limits}
    limits = {**(held_limits or {}), **scene_limits}
    for scale in set(scales.values()) - limits.keys():
        limits[scale] = _choose_colour_limit(
            scale, [values[name] for name in scales if scales[name] == scale]
        )

    methods = {name: get_quantity(name).method for name in scales}
    if "winner" in methods and len(scene.models) > 2:
        methods["winner"] = "winner"
    overlaid = [*scene.boundaries, *(["observer"] if scene.observer else [])]
    lines = {
        method: _build_winner_borders(grid)
        if method == "winner"
        else _build_decision_boundary(grid, method)
        for method in {*methods.values(), *overlaid}
    }

    plain_lines = {
        name: mark._replace(colour=INK, dash=(), label="") for name, mark in lines.items()
    }
    assert isinstance(grid.means, Grid)
    means = grid.means

    def build_panel(name: str) -> Panel:
        # The boundary of the map's method is unstyled, unless other boundaries are overlaid.
        primary = lines[methods[name]] if overlaid else plain_lines[methods[name]]
        boundaries = [
            primary,
            *(lines[method] for method in dict.fromkeys(overlaid) if method != methods[name]),
        ]
        title = get_quantity(name).format_title(scene.names, scene.pair_indices[0])
        if reason := get_quantity(name).explain_undefined(scene):  # first: titles get truncated
            title = f"{reason[0].upper()}{reason[1:]}: {title}"
        scale = scales[name]
        models = tuple(range(len(scene.models)) if scale == "winner" else scene.pair_indices)
        return Panel(
            name,
            title,
            scale,
            values[name],
            limits[scale],
            tuple(scene.names[index] for index in models),
            boundaries,
            means,
            tuple(scene.colours[index] for index in models),
            is_compressed=scale == "lpr"
            and scale not in scene_limits
            and limits[scale] > 2 * _STRONG_LPR,
            lead=_compute_winner_lead(grid) if scale == "winner" else None,
        )

    return [build_panel(name) for name in names]


def _compute_winner_lead(grid: Comparison) -> Floats:
    ranked = np.sort(grid.posteriors(), axis=-1)
    return ranked[..., -1] - ranked[..., -2]


def _choose_colour_limit(scale: str, maps: list[Floats]) -> float:
    """Return a round number that bounds the magnitude of most values in ``maps``."""
    samples = [values[:: math.ceil(len(values) / 100)].ravel() for values in maps]
    magnitudes = np.abs(np.concatenate(samples))
    magnitudes = magnitudes[np.isfinite(magnitudes)]
    if not (magnitudes > ZERO_TOLERANCE).any():
        return 1.0
    # Exclude zeros, so that an error confined to a few pixels, as at large N, stays visible.
    limit = float(
        np.quantile(
            magnitudes[magnitudes > ZERO_TOLERANCE],
            _LIMIT_QUANTILES.get(scale, _DEFAULT_LIMIT_QUANTILE),
        )
    )
    if scale == "error":
        limit = max(limit, _MIN_ERROR_LIMIT)
    power = 10.0 ** math.floor(math.log10(limit))
    return float(f"{_ROUND_NUMBERS[_ROUND_NUMBERS * power >= limit * (1 - 1e-9)][0] * power:.2g}")


def _has_discrete_cells(grid: Grid) -> bool:
    return grid.family.is_discrete and not all(
        np.diff(coordinates.ravel()).all() for coordinates in (grid.x, grid.y)
    )


def _find_zero_contours(grid: Comparison, lpr: Floats) -> list[Floats]:
    assert isinstance(grid.means, Grid)
    if min(lpr.shape) < 2:
        return []
    # Offset from zero, or identical models would produce contours of rounding error.
    lead = np.clip(lpr - ZERO_TOLERANCE, -_MAX_CONTOUR_LPR, _MAX_CONTOUR_LPR)
    if _has_discrete_cells(grid.means):  # no data lie between cells, so follow the cell borders
        lead = np.sign(lead)
    generator = contourpy.contour_generator(
        grid.means.pixels.xs, grid.means.pixels.ys, lead, line_type="Separate"
    )
    return generator.lines(0)  # type: ignore[return-value]


def _build_winner_borders(grid: Comparison) -> Mark:
    """Return the borders between the areas where each model wins. Earlier models win ties."""
    model_count = len(grid.models)
    scores = (
        np.log(grid.scene.probabilities)
        - grid.costs()
        - 2 * ZERO_TOLERANCE * np.arange(model_count)
    )
    runs = []
    for index in range(model_count - 1):
        best_other = np.delete(scores, index, axis=-1).max(axis=-1)
        runs += _find_zero_contours(grid, subtract_costs(scores[..., index], best_other))
    return Mark(runs, INK, 1, halo=PAPER, label="Change of leader")


def _build_decision_boundary(grid: Comparison, method: str) -> Mark:
    observer = grid.scene.observer if method == "observer" else None
    runs = _find_zero_contours(
        grid, grid.compute_weighted_lpr(observer) if observer else grid.lpr(method)
    )
    if observer:
        return Mark(
            runs, OBSERVER_LINE[0], 1.2, dash=OBSERVER_LINE[1], halo=PAPER, label="Observer"
        )
    entry = METHODS[method]
    label = entry.label + (
        f" ({reason})" if (reason := entry.explain_undefined(grid.scene)) else ""
    )
    return Mark(runs, entry.colour, 1.2, dash=entry.dash, halo=PAPER, label=label)


def build_map_chart(scene: Scene, quantity: str) -> Chart:
    """Return a low-resolution map of ``quantity``, with the scene's models drawn on it."""
    (panel,) = build_panels(
        compare_grid(scene, 200 if scene.family.is_discrete else 96), [quantity]
    )
    return panel.build_chart(scene, build_model_marks(scene, 3))
