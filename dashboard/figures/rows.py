"""The rows of a figure, one per scene, shared by the Plotly and Matplotlib backends."""

import math
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dashboard.figures.chart import Chart, Mark, make_line
from dashboard.figures.data_overlay import DataOverlay, build_data_overlay
from dashboard.figures.panels import ZERO_TOLERANCE, Panel, build_panels
from dashboard.figures.plane import build_model_marks, compute_aspect_ratio, fit_view_to_marks
from dashboard.figures.theme import INK
from dashboard.figures.verdict import DOTTED, build_evidence_chart, build_fits_chart
from geometry import Comparison, InputError, Scene, compare_grid, load_scene
from geometry.comparison.means import Grid
from geometry.comparison.quantities import FIGURE_5_PANELS
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.results.analysis import Analysis
from geometry.results.formatting import format_mean

MAX_ROWS = 12
MAX_COLUMNS = 6
MAX_PIXELS = 2048**2  # summed over one map from each scene
_MIN_UNDEFINED_FRACTION = 0.002  # of a map's pixels, above which the note explains grey
_MAX_DOTS_ON_TOP = 20  # more would hide the models


_Source = str | os.PathLike[str] | dict[str, Any] | Scene | Comparison
Sources = _Source | Sequence[_Source]


class Cell(NamedTuple):
    """One titled chart in a row. ``panel`` is None unless the chart is a map."""

    title: str
    chart: Chart
    panel: Panel | None = None
    aspect: float = 1.0


class Row(NamedTuple):
    """A scene's map panels and, if it has data, their overlay."""

    scene: Scene
    panels: list[Panel]
    overlay: DataOverlay | None = None

    @property
    def dots(self) -> list[Mark]:
        return self.overlay.dots if self.overlay and len(self.scene.conditions) > 1 else []

    @property
    def cells(self) -> list[Cell]:
        """The maps, preceded by the fits chart for laws, or the evidence for one condition."""
        scene, model_layers = self.scene, build_model_marks(self.scene)
        dots_on_top = sum(len(mark.joined_points) for mark in self.dots) <= _MAX_DOTS_ON_TOP
        marks = [*model_layers, *self.dots] if dots_on_top else [*self.dots, *model_layers]
        cells = [
            Cell(panel.title, panel.build_chart(scene, marks), panel, compute_aspect_ratio(scene))
            for panel in self.panels
        ]
        if scene.conditions == PLANE_CONDITIONS:
            return cells
        if len(scene.conditions) == 1:
            evidence = Cell(
                "Evidence", build_evidence_chart(compute_evidence_line(scene, scene.probe_mean))
            )
            return [evidence, *(_add_vertical_line(scene.probe_mean[0], cell) for cell in cells)]
        analysis = (self.overlay and self.overlay.analysis) or Analysis.from_mean(
            scene, scene.probe_mean
        )
        return [Cell("Data and predictions", build_fits_chart(analysis)), *cells]

    @property
    def caption(self) -> list[str]:
        return self.overlay.caption if self.overlay else []

    @property
    def note(self) -> str:
        """Text that identifies the data set the maps pass through, and explains grey pixels."""
        scene, overlay, notes = self.scene, self.overlay, []
        source = f"a hypothetical data set: {format_mean(scene, scene.probe_mean).strip('()')}"
        if overlay and overlay.analysis:
            data = overlay.analysis.data
            is_shown = np.isclose(data.means, scene.probe_mean, rtol=1e-12, atol=0)[
                data.n > 0
            ].all()
            source = "the data" if is_shown else "the units’ overall means"
        if len(scene.conditions) == 1:
            notes.append(f"The dotted line marks {source}.")
        elif len(scene.conditions) > 2:
            notes.append(f"The maps vary two conditions, and take the rest from {source}.")
        if any(
            (np.isnan(panel.values) & ~panel.grid.is_outside).mean() > _MIN_UNDEFINED_FRACTION
            for panel in self.panels
        ):
            notes.append("Grey: undefined.")
        return " ".join(notes)


def _add_vertical_line(x: float, cell: Cell) -> Cell:
    mark = make_line(x, cell.chart.y[1:3], INK, 1.2, dash=DOTTED)
    return cell._replace(chart=cell.chart._replace(marks=[*cell.chart.marks, mark]))


def build_figure_rows(
    sources: Sources,
    pixels: int,
    quantities: Sequence[str] | None,
    data: object = None,
    **options: Any,
) -> list[Row]:
    """Load each source, compute its maps, and return one row per source.

    Parameters
    ----------
    sources : source or sequence of sources
        Each is anything that `load_scene` accepts, or the result of `compare_grid`.
    pixels : int
        Resolution per side, for sources that are not already grids.
    quantities : sequence of str or None
        Names of the quantities to map, or None for each scene's panels.
    data : path or table, optional
        Measurements to draw: anything that `evaluate` accepts.
    **options
        Options of `evaluate`, for reading ``data``.

    Returns
    -------
    list of Row

    Raises
    ------
    InputError
        If `MAX_ROWS`, `MAX_COLUMNS` or `MAX_PIXELS` is exceeded, or a source is invalid.
    """
    if isinstance(sources, str) or not isinstance(sources, Sequence):
        sources = [sources]
    if not 1 <= len(sources) <= MAX_ROWS:
        raise InputError(
            f"a figure takes from 1 to the limit of {MAX_ROWS} scenes, not {len(sources)}", "scenes"
        )
    if (column_count := len(quantities or ())) > MAX_COLUMNS:
        raise InputError(f"a figure takes at most {MAX_COLUMNS}, not {column_count}", "quantities")
    if any(
        isinstance(source, Comparison) and not isinstance(source.means, Grid) for source in sources
    ):
        raise InputError("a figure needs compare_grid, not compare", "scenes")
    loaded = [
        source if isinstance(source, Comparison) else load_scene(source) for source in sources
    ]
    pixel_counts = (
        math.prod(source.means.shape) if isinstance(source, Comparison) else pixels**2
        for source in loaded
    )
    if sum(pixel_counts) > MAX_PIXELS:
        max_side = math.isqrt(MAX_PIXELS // len(loaded))
        raise InputError(
            f"the limit for a figure of this many scenes is {max_side:,} a side", "pixels"
        )
    rows = []
    for source in loaded:
        overlay = build_data_overlay(
            source.scene if isinstance(source, Comparison) else source, data, options
        )
        for warning in overlay.warnings if overlay else ():
            warnings.warn(warning, stacklevel=3)
        if isinstance(source, Scene):
            source = compare_grid(
                fit_view_to_marks(overlay.scene, overlay.dots) if overlay else source, pixels
            )
        rows.append(Row(source.scene, build_panels(source, quantities), overlay))
    return rows if quantities else drop_blank_columns(rows)


def _is_informative(scene: Scene, panel: Panel) -> bool:
    """Return whether ``panel`` is neither blank nor a default map of FIA's error."""
    if panel.meaning == "error" and scene.panels == FIGURE_5_PANELS:
        return False
    return bool((np.abs(panel.values) > ZERO_TOLERANCE).any())


def drop_blank_columns(rows: list[Row]) -> list[Row]:
    """If every row has data, drop the map columns that are informative in no row."""
    if any(row.overlay is None for row in rows):
        return rows
    columns = [
        column
        for column in range(len(rows[0].panels))
        if any(_is_informative(row.scene, row.panels[column]) for row in rows)
    ]
    return [row._replace(panels=[row.panels[column] for column in columns or [0]]) for row in rows]
