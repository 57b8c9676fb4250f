"""Publication figures in Matplotlib: vector curves and text over raster maps, with no browser."""

from __future__ import annotations

import functools
import gc
import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dashboard.figures.chart import Chart, Mark, truncate_text
from dashboard.figures.panels import Panel
from dashboard.figures.rows import Cell, Row, Sources, build_figure_rows
from dashboard.figures.text_layout import Font, use_matplotlib_style
from dashboard.figures.theme import LEVEL_COUNT, build_palette, get_model_colours
from geometry import InputError, to_link
from geometry.base.formatting import format_exact
from geometry.files.file_io import validate_suffix, write_atomically
from geometry.scene.links import DEFAULT_BASE_URL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

FORMATS = ("pdf", "svg", "png")
WIDTHS = {"single": 89, "onehalf": 140, "double": 183}  # millimetres
MAX_PNG_PIXELS = 50_000_000  # more than an A4 page at 600 dpi

# Lengths, in millimetres.
_GAP = 2.0  # on either side of a map
_X_TICKS_HEIGHT, _Y_TICKS_WIDTH = 4.0, 7.5
_BAR_HEIGHT, _BAR_TICKS_HEIGHT = 1.4, 3.4
_CHARACTER_WIDTH = 1.15  # in `_SMALL_FONT`
_LEGEND_HANDLE_WIDTH = 7.5  # including padding
_MIN_MAP_WIDTH = 30  # below this, a row of maps wraps

_HEADING_FONT, _TITLE_FONT, _LABEL_FONT, _SMALL_FONT = (
    Font(7, "bold"),
    Font(6.5),
    Font(6),
    Font(5.5),
)
_POINTS_PER_PIXEL = 0.52
_MAX_VECTOR_DOTS = 5_000  # more are rasterised

_STYLE = {
    "font.size": 6,
    "pdf.fonttype": 42,
    "svg.fonttype": "path",
    "agg.path.chunksize": 500,  # a long, tangled line is otherwise very slow to fill
    "axes.linewidth": 0.4,
    **{
        f"{axis}tick.major.{key}": value
        for axis in "xy"
        for key, value in (("width", 0.4), ("size", 2), ("pad", 1.5))
    },
}

_COLOUR_BAR_EXTEND = {  # Matplotlib's `extend`, keyed by `Panel.clipped_ends`
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}


def save_figure(
    scenes: Sources,
    path: str | os.PathLike[str],
    *,
    width: str | float = "double",
    pixels: int = 384,
    quantities: Sequence[str] | None = None,
    data: object = None,
    base: str = DEFAULT_BASE_URL,
    **options: Any,
) -> None:
    """Write the maps of one or more scenes to a file, with one row per scene.

    The file's metadata holds each scene's share link.

    Parameters
    ----------
    scenes : source or sequence of sources
        Each is anything that `load_scene` accepts, or the result of `compare_grid`.
    path : str or path-like
        Output file, ending in .pdf, .svg or .png.
    width : str or float
        "single", "onehalf", "double", or a width from 60 to 400 millimetres.
    pixels : int
        Resolution of each map, per side.
    quantities : sequence of str, optional
        Names of the quantities to map. The default is the scene's panels.
    data : path or table, optional
        Measurements to draw on every map: anything that `evaluate` accepts. Their Bayes
        factor is shown in the heading. They are not included in the link.
    base : str
        Base URL of the share links.
    **options
        Options of `evaluate`, for reading ``data``.

    Raises
    ------
    InputError
        If an input is invalid, or there are too many scenes, quantities or pixels.
    """
    suffix, millimetres = validate_suffix(path, *FORMATS), _parse_width(width)
    rows = build_figure_rows(scenes, pixels, quantities, data, **options)
    write_atomically(path, render_figure_file(rows, suffix, millimetres, base))


def _parse_width(width: str | float) -> float:
    """Convert a name in `WIDTHS` or a number to a validated width in millimetres."""
    try:
        millimetres = float(WIDTHS.get(str(width), width))
    except ValueError:
        millimetres = 0
    if not 60 <= millimetres <= 400:
        raise InputError(
            f"should be {', '.join(WIDTHS)}, or 60 to 400 millimetres, not {width!r:.40}", "width"
        )
    return millimetres


def render_figure_file(
    rows: list[Row], suffix: str, width: float, base: str, dpi: int = 600
) -> bytes:
    """Render ``rows`` with Matplotlib, and return the contents of the file.

    Parameters
    ----------
    rows : list of Row
        Result of `build_figure_rows`.
    suffix : {"pdf", "svg", "png"}
        File format.
    width : float
        Figure width, in millimetres.
    base : str
        Base URL of the share links in the metadata.
    dpi : int
        Resolution. For a PNG it is reduced, with a warning, to fit `MAX_PNG_PIXELS`.

    Returns
    -------
    bytes
    """
    links = " ".join(
        to_link(row.overlay.link_scene if row.overlay else row.scene, base) for row in rows
    )
    metadata: dict[str, Any] = {
        "pdf": {"Subject": links, "CreationDate": None},
        "svg": {"Description": links, "Date": None},
        "png": {"Description": links},
    }[suffix]  # type: ignore[assignment]
    file = io.BytesIO()
    with open_figure(rows, width, is_raster=suffix == "png") as figure:
        dpi = _limit_dpi(figure, dpi) if suffix == "png" else dpi
        figure.savefig(file, format=suffix, dpi=dpi, metadata=metadata)
    del figure
    gc.collect()  # a figure has reference cycles, so its bitmaps would accumulate in a worker
    return file.getvalue()


@contextmanager
def open_figure(rows: list[Row], width: float, is_raster: bool) -> Iterator[Figure]:
    """Yield the Matplotlib figure of ``rows``. Draw it in the block, where its style applies.

    Parameters
    ----------
    rows : list of Row
        Result of `build_figure_rows`.
    width : float
        Figure width, in millimetres.
    is_raster : bool
        Whether the figure is for a raster backend, which needs a leaner artist for the maps.
    """
    with use_matplotlib_style(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph .* missing")
        yield _build_figure(rows, width, is_raster)


def _limit_dpi(figure: Figure, requested_dpi: int) -> int:
    dpi = int(math.sqrt(MAX_PNG_PIXELS / figure.get_size_inches().prod()))
    if dpi < requested_dpi:
        warnings.warn(
            f"a PNG has at most {MAX_PNG_PIXELS:,} pixels, so this one has {dpi} dpi, not "
            f"{requested_dpi}; PDF and SVG are sharp at any size",
            stacklevel=4,
        )
    return min(dpi, requested_dpi)


class _Heading(NamedTuple):
    """A scene's title and legend. The legend is beside the title if it fits, else below."""

    title: str
    legend_handles: list[Line2D]
    column_count: int
    height: float


class _RowLayout(NamedTuple):
    """A row's wrapped texts and its dimensions, in millimetres."""

    caption: str
    heading: _Heading
    titles: list[str]
    end_labels: list[list[str]]  # of each colour bar
    axis_labels: list[tuple[str, str]]
    plot_height: float

    @property
    def header_height(self) -> float:
        """Combined height of the heading and the caption under it."""
        return self.heading.height + (
            _TITLE_FONT.measure_height([self.caption]) + 1.5 if self.caption else 0
        )

    @property
    def title_height(self) -> float:
        return _TITLE_FONT.measure_height(self.titles) + 1.6

    @property
    def bar_offset(self) -> float:
        return (
            self.plot_height
            + _X_TICKS_HEIGHT
            + _LABEL_FONT.measure_height(x for x, _ in self.axis_labels)
            + 1.4
        )

    @property
    def pitch(self) -> float:
        """Vertical distance between consecutive lines of maps."""
        label_height = _SMALL_FONT.measure_height(
            label for pair in self.end_labels for label in pair
        )
        return (
            self.title_height + self.bar_offset + _BAR_HEIGHT + _BAR_TICKS_HEIGHT + label_height + 2
        )


def _build_figure(rows: list[Row], width: float, is_raster: bool) -> Figure:
    """Lay out the figure explicitly, in millimetres: automatic layout would dominate the time."""
    from matplotlib.figure import Figure

    cells = [row.cells for row in rows]
    # If the y axes differ, each plot needs its own left margin.
    shares_y_axis = all(len({cell.chart.y[:3] for cell in row_cells}) == 1 for row_cells in cells)
    # A label that wraps widens the margin, which narrows the maps, so that it may wrap again.
    margin, required_margin = 0.0, _Y_TICKS_WIDTH + _LABEL_FONT.measure_height([""])
    while required_margin > margin:
        margin, column_count = required_margin, max(map(len, cells))
        outer, inner = (margin, 0.0) if shares_y_axis else (0.0, margin)
        while (
            column_count > 1 and (width - outer) / column_count - inner < _MIN_MAP_WIDTH + 2 * _GAP
        ):
            column_count = math.ceil(column_count / 2)
        pitch = (width - outer) / column_count
        map_width, text_width = pitch - inner - 2 * _GAP, width - margin - 2 * _GAP
        layouts = [
            _compute_row_layout(row, row_cells, map_width, text_width)
            for row, row_cells in zip(rows, cells, strict=True)
        ]
        required_margin = min(
            _Y_TICKS_WIDTH
            + _LABEL_FONT.measure_height(y for layout in layouts for _, y in layout.axis_labels),
            width * 0.4,
        )
    line_count = math.ceil(max(map(len, cells)) / column_count)
    total_height = sum(layout.header_height + line_count * layout.pitch for layout in layouts)
    figure = Figure((width / 25.4, total_height / 25.4))

    def add_axes(left: float, top: float, axes_width: float, axes_height: float) -> Axes:
        return figure.add_axes(
            (
                left / width,
                1 - (top + axes_height) / total_height,
                axes_width / width,
                axes_height / total_height,
            )
        )

    top = 0.0
    for row_cells, layout in zip(cells, layouts, strict=True):
        _draw_heading(
            add_axes(margin + _GAP, top + 1, text_width, layout.heading.height - 1), layout.heading
        )
        if layout.caption:
            position = (margin + _GAP) / width, 1 - (top + layout.heading.height + 1) / total_height
            figure.text(*position, layout.caption, size=_TITLE_FONT.size, va="top")
        top += layout.header_height
        for index, cell in enumerate(row_cells):
            line_index, column = divmod(index, column_count)
            left, plot_top = (
                margin + column * pitch + _GAP,
                top + line_index * layout.pitch + layout.title_height,
            )
            plot_width = min(layout.plot_height * cell.aspect, map_width)
            plot = add_axes(
                left + (map_width - plot_width) / 2, plot_top, plot_width, layout.plot_height
            )
            _draw_chart(plot, cell.chart, is_raster)
            plot.set_title(layout.titles[index], size=_TITLE_FONT.size, pad=3, y=1)
            plot.set_xlabel(layout.axis_labels[index][0], labelpad=1)
            if column and shares_y_axis:
                plot.tick_params(labelleft=False)
            else:
                plot.set_ylabel(layout.axis_labels[index][1], labelpad=1)
            if cell.panel:
                _draw_colour_bar(
                    add_axes(left, plot_top + layout.bar_offset, map_width, _BAR_HEIGHT),
                    cell.panel,
                    layout.end_labels[index],
                )
        top += line_count * layout.pitch
    return figure


def _compute_row_layout(
    row: Row, cells: list[Cell], map_width: float, text_width: float
) -> _RowLayout:
    height = map_width / max(cells[-1].aspect, 1)
    wrap = functools.cache(Font.wrap_text)
    caption = [*row.caption, f"{cells[0].chart.caption} {row.note}".strip()]
    return _RowLayout(
        "\n".join(_TITLE_FONT.wrap_text(line, text_width) for line in caption if line),
        _build_heading(row, text_width),
        [_TITLE_FONT.wrap_text(cell.title, map_width) for cell in cells],
        [
            [
                wrap(_SMALL_FONT, " ".join(end), 0.46 * map_width)
                for end in (cell.panel.end_labels if cell.panel else ())
            ]
            for cell in cells
        ],
        [
            (
                wrap(_LABEL_FONT, x.label, map_width),
                wrap(_LABEL_FONT, y.label, min(height + 10, map_width)),
            )
            for x, y, *_ in (cell.chart for cell in cells)
        ],
        height,
    )


def _format_sample_size(row: Row) -> str:
    scene, text = row.scene, f"N = {format_exact(row.scene.total_n)}"
    if len(scene.trials) > 2:
        sizes = dict.fromkeys(format_exact(end(scene.trials)) for end in (min, max))
        text = f"n = {' to '.join(sizes)} in each of {len(scene.trials)} conditions"
    elif scene.total_n > scene.trials.max():
        text = "N = {} + {}".format(*map(format_exact, scene.trials))
    elif isinstance(scene.n, tuple):
        text = "n = {:,} and {:,}".format(*scene.n)
    if row.overlay and row.overlay.link_scene.noise != scene.family:
        text += ", with the estimated noise as if known"
    if not row.overlay:
        return text
    return f"maps at {text}" if scene.title else f"Maps at {text}"


def _build_heading(row: Row, max_width: float) -> _Heading:
    from matplotlib.lines import Line2D

    scene = row.scene
    title = _HEADING_FONT.wrap_text(
        ", ".join(filter(None, [scene.title, _format_sample_size(row)])), max_width
    )
    marks = [
        Mark([], colour, 2.5, label=name)
        for name, colour in zip(scene.names, get_model_colours(scene), strict=True)
    ]
    marks += {
        line.label: line for panel in row.panels for line in panel.lines if line.label
    }.values()
    marks += [dots._replace(width=5.5, opacity=1) for dots in row.dots]
    labels = [_LABEL_FONT.wrap_text(mark.label, max_width - _LEGEND_HANDLE_WIDTH) for mark in marks]
    handles = [
        Line2D([], [], label=text, **_to_line_style(mark))
        for text, mark in zip(labels, marks, strict=True)
    ]
    widths = [_LABEL_FONT.measure_width(label) + _LEGEND_HANDLE_WIDTH for label in labels]
    height = _HEADING_FONT.measure_height([title]) + 1
    if _HEADING_FONT.measure_width(title) + sum(widths) <= max_width:
        return _Heading(title, handles, len(handles), height)
    column_count = (
        len(handles) if sum(widths) <= max_width else max(int(max_width / max(widths)), 1)
    )
    legend_height = math.ceil(len(handles) / column_count) * _LABEL_FONT.measure_height(labels)
    return _Heading(title, handles, column_count, height + legend_height + 0.5)


def _draw_heading(axes: Axes, heading: _Heading) -> None:
    axes.set_axis_off()
    axes.text(0, 1, heading.title, weight=_HEADING_FONT.weight, size=_HEADING_FONT.size, va="top")
    axes.legend(
        heading.legend_handles,
        [str(handle.get_label()) for handle in heading.legend_handles],
        ncols=heading.column_count,
        loc="lower right",
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1,
        handletextpad=0.4,
        labelspacing=0.15,
    )


def _to_line_style(mark: Mark) -> dict[str, Any]:
    width = mark.width * _POINTS_PER_PIXEL
    if mark.is_dots:
        marker = {
            "marker": "o" if mark.kind == "dots" else "s",
            "ms": width + 0.4,
            "mfc": mark.colour,
        }
        return marker | {
            "ls": "",
            "mec": mark.halo or mark.colour,
            "mew": 0.4,
            "alpha": mark.opacity,
        }
    dashes = (0, [length * _POINTS_PER_PIXEL / width for length in mark.dash]) if mark.dash else "-"
    return {
        "color": mark.colour,
        "lw": width,
        "ls": dashes,
        "alpha": mark.opacity,
        "solid_capstyle": "round",
    }


def _draw_chart(axes: Axes, chart: Chart, is_raster: bool) -> None:
    from matplotlib.image import PcolorImage

    x, y = chart.x, chart.y
    if chart.raster:
        pixels = chart.raster.palette[chart.raster.levels[::-1]]
        if is_raster:  # imshow would enlarge the map as floats, at over 50 bytes per pixel
            edges = (
                np.linspace(x.low, x.high, pixels.shape[1] + 1),
                np.linspace(y.low, y.high, len(pixels) + 1),
            )
            axes.add_image(PcolorImage(axes, *edges, pixels))
        else:
            extent = x.low, x.high, y.low, y.high
            axes.imshow(pixels, extent=extent, origin="lower", aspect="auto", interpolation="none")
    for mark in filter(lambda mark: mark.runs, chart.marks):
        points = mark.joined_points.T
        if mark.kind == "area":
            axes.fill(*points, color=mark.colour, alpha=mark.opacity, lw=0, zorder=2)
            continue
        if mark.halo and not mark.is_dots:
            axes.plot(
                *points,
                **_to_line_style(mark._replace(colour=mark.halo, width=mark.width + 1.6, dash=())),
            )
        (artist,) = axes.plot(*points, **_to_line_style(mark))
        if mark.is_dots:  # do not clip a marker on the frame, such as 10 of 10
            artist.set_clip_on(not (x.contains_all(points[0]) and y.contains_all(points[1])))
            artist.set_rasterized(points.shape[1] > _MAX_VECTOR_DOTS)
    if x.is_log:
        axes.set_xscale("log")
        axes.minorticks_off()
    for matplotlib_axis, axis in (axes.xaxis, x), (axes.yaxis, y):
        matplotlib_axis.set_ticks([*axis.ticks], [*axis.ticks.values()])
    axes.set(xlim=x[1:3], ylim=y[1:3])
    axes.spines[:].set_zorder(1.5)  # under the marks


def _draw_colour_bar(axes: Axes, panel: Panel, end_labels: list[str]) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize

    scale = ScalarMappable(
        Normalize(0, 1),
        ListedColormap(build_palette(panel.meaning, panel.models)[:LEVEL_COUNT] / 255),
    )
    below, above = panel.clipped_ends
    extend = _COLOUR_BAR_EXTEND[below, above]
    bar = axes.figure.colorbar(
        scale, cax=axes, orientation="horizontal", extend=extend, extendfrac=0.04
    )
    # Rasterised, as by default, each bar would take a bitmap the size of the whole figure.
    bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.1)  # type: ignore[union-attr]
    values, labels = map(list, zip(*panel.ticks, strict=True))
    for x, align, text in zip((0, 1), ("left", "right"), end_labels, strict=False):
        y = -_BAR_TICKS_HEIGHT / _BAR_HEIGHT
        axes.text(x, y, text, size=_SMALL_FONT.size, ha=align, va="top", transform=axes.transAxes)
    if panel.meaning == "model":  # the heading's legend has the names in full
        bar_width = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi * 25.4
        labels = [
            truncate_text(name, max(int(bar_width / len(labels) / _CHARACTER_WIDTH), 3))
            for name in labels
        ]
    bar.set_ticks(panel.to_bar_positions(values).tolist(), labels=labels, size=_SMALL_FONT.size)
    axes.tick_params(length=1)
    if not panel.has_categories:
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
