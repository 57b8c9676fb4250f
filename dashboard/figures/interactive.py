"""The maps as a Plotly figure."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from dashboard.figures.chart import Axis, Mark, truncate_text
from dashboard.figures.panels import Panel
from dashboard.figures.plane import has_equal_aspect
from dashboard.figures.rows import Cell, Row, Sources, build_figure_rows
from dashboard.figures.theme import INK, LEVEL_COUNT, MUTED, OUTSIDE, UNDEFINED, build_palette
from geometry.base.arrays import Bools, Floats

PlotlySpec = dict[str, Any]  # part of a figure, in Plotly's JSON schema

# Plotly's toolbar has a button that uploads the chart to an outside service.
PLOTLY_CONFIG: Any = {"displayModeBar": False, "showSendToCloud": False, "responsive": True}
_ROW_HEIGHT, _LINE_HEIGHT = 280, 18
_CAPTION_LINE_LENGTH = 150  # characters


def escape_plotly_text(text: str) -> str:
    """Escape user text, which Plotly would otherwise parse as HTML, TeX or a template."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%", "&#37;")


def plotly_figure(
    scenes: Sources,
    *,
    pixels: int = 200,
    quantities: Sequence[str] | None = None,
    data: object = None,
    **options: Any,
) -> go.Figure:
    """Return the maps of one or more scenes as a Plotly figure, with one row per scene.

    Parameters
    ----------
    scenes : source or sequence of sources
        Each is anything that `load_scene` accepts, or the result of `compare_grid`.
    pixels : int
        Resolution of each map, per side.
    quantities : sequence of str, optional
        Names of the quantities to map. The default is the scene's panels.
    data : path or table, optional
        Measurements to draw on every map: anything that `evaluate` accepts. Their Bayes
        factor is shown above the maps.
    **options
        Options of `evaluate`, for reading ``data``.

    Returns
    -------
    plotly.graph_objects.Figure

    Raises
    ------
    InputError
        If an input is invalid, or there are too many scenes, quantities or pixels.
    """
    rows = build_figure_rows(scenes, pixels, quantities, data, **options)
    traces: list[PlotlySpec] = []
    caption_height = _LINE_HEIGHT * max(len(_wrap_caption(row)) for row in rows)
    height = (_ROW_HEIGHT + caption_height) * len(rows)
    header_fraction = (caption_height + 0.13 * _ROW_HEIGHT) / (_ROW_HEIGHT + caption_height)
    layout: PlotlySpec = {
        "template": "none",
        "font": {"family": "Inter, system-ui, sans-serif", "size": 11, "color": INK},
        "height": height,
        "annotations": [],
        "showlegend": any(len(row.dots) > 1 for row in rows),
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "top"},
        "margin": {"l": 50, "r": 4, "t": 0, "b": 0},
    }
    axis_number = 0
    for row_index, row in enumerate(rows):
        if _wrap_caption(row):
            layout["annotations"].append(_build_caption(row, 1 - row_index / len(rows)))
        cells, shared_axis = row.cells, None
        for column, cell in enumerate(cells):
            suffix = _format_axis_suffix(axis_number := axis_number + 1)
            x_domain = [
                (column + edge) / len(cells)
                for edge in (0.04 + 0.1 * (column > 0 and not shared_axis), 0.72)
            ]
            y_domain = [1 - (row_index + edge) / len(rows) for edge in (0.85, header_fraction)]
            layout |= _build_axes(row, cell, suffix, shared_axis, x_domain, y_domain)
            layout["annotations"].append(
                _build_title(row, cell, suffix, show_scene_title=not column)
            )
            layers = [
                trace
                for mark in cell.chart.marks
                for trace in _build_mark_traces(mark, len(row.dots) > 1 and not column)
            ]
            if cell.panel:
                layers[:0] = [
                    *_build_map_traces(cell, x_domain, y_domain),
                    *_build_gap_traces(cell),
                ]
                shared_axis = shared_axis or (
                    f"x{suffix}" if len(row.scene.conditions) > 1 else None
                )
            traces += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in layers]
    return go.Figure(traces, layout)


def _format_axis_suffix(axis_number: int) -> str:
    """Return the suffix of a 1-based axis number: Plotly names axes x, x2, x3 and so on."""
    return "" if axis_number == 1 else str(axis_number)


def _build_axes(
    row: Row,
    cell: Cell,
    suffix: str,
    shared_axis: str | None,
    x_domain: list[float],
    y_domain: list[float],
) -> PlotlySpec:
    """Return the layout of a cell's axes. Their zoom is linked to ``shared_axis``, if set."""

    def build_axis(axis: Axis, anchor: str, domain: list[float]) -> PlotlySpec:
        limits = np.log10(axis[1:3]).tolist() if axis.is_log else axis[1:3]
        tick_spec = (
            {}
            if axis.custom_ticks is None
            else {
                "tickvals": [*axis.custom_ticks],
                "ticktext": [*map(escape_plotly_text, axis.custom_ticks.values())],
            }
        )
        return tick_spec | {
            "domain": domain,
            "anchor": anchor + suffix,
            "range": limits,
            "type": "log" if axis.is_log else "linear",
            "showgrid": False,
            "zeroline": False,
            "constrain": "domain",
            "tickfont": {"color": MUTED},
            "title": {"text": escape_plotly_text(truncate_text(axis.label, 36)), "standoff": 4},
        }

    x, y = build_axis(cell.chart.x, "y", x_domain), build_axis(cell.chart.y, "x", y_domain)
    if shared_axis:
        x["matches"] = shared_axis
        y |= {"matches": shared_axis.replace("x", "y"), "showticklabels": False, "title": None}
    elif cell.panel and has_equal_aspect(row.scene):
        y["scaleanchor"] = f"x{suffix}"
    return {f"xaxis{suffix}": x, f"yaxis{suffix}": y}


def _build_title(row: Row, cell: Cell, suffix: str, show_scene_title: bool) -> PlotlySpec:
    prefix = (
        f"<b>{escape_plotly_text(truncate_text(row.scene.title, 32))}</b> · "
        if show_scene_title and row.scene.title
        else ""
    )
    position = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain", "x": 0, "y": 1}
    text = prefix + escape_plotly_text(truncate_text(cell.title, 40))
    return position | {"text": text, "showarrow": False, "xanchor": "left", "yanchor": "bottom"}


def _wrap_caption(row: Row) -> list[str]:
    """Wrap the row's caption and note into lines, since Plotly does not wrap text."""
    return [
        line
        for text in (*row.caption, row.note)
        for line in textwrap.wrap(text, _CAPTION_LINE_LENGTH)
    ]


def _build_caption(row: Row, top: float) -> PlotlySpec:
    position = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left"}
    text = "<br>".join(map(escape_plotly_text, _wrap_caption(row)))
    return position | {"text": text, "showarrow": False, "yanchor": "top", "align": "left"}


def _build_heatmap(cell: Cell, values: Floats) -> PlotlySpec:
    (ny, nx), (x, y, *_) = values.shape, cell.chart
    dx, dy = (x.high - x.low) / nx, (y.high - y.low) / ny
    placement = {"x0": x.low + dx / 2, "dx": dx, "y0": y.low + dy / 2, "dy": dy}
    return {"type": "heatmap", "z": values.astype(np.float32), "hoverongaps": False} | placement


def _build_gap_traces(cell: Cell) -> list[PlotlySpec]:
    """Return traces for the gaps in the heatmap: infinite, undefined and outside pixels."""
    panel = cell.panel
    assert panel

    def build_trace(mask: Bools, colour: str, text: str) -> PlotlySpec:
        return _build_heatmap(cell, np.where(mask, 0, np.nan)) | {
            "colorscale": [(0, colour), (1, colour)],
            "showscale": False,
            "hovertemplate": f"{text}<extra></extra>",
        }

    (_, low_colour), *_, (_, high_colour) = panel.gradient
    gaps = [
        (panel.values == -np.inf, low_colour, f"{escape_plotly_text(panel.title)}: −∞"),
        (panel.values == np.inf, high_colour, f"{escape_plotly_text(panel.title)}: ∞"),
        (np.isnan(panel.values) & ~panel.grid.is_outside, UNDEFINED, "undefined"),
        (panel.grid.is_outside, OUTSIDE, "outside the plane"),
    ]
    return [build_trace(mask, colour, text) for mask, colour, text in gaps if mask.any()]


def _build_colour_bar(panel: Panel, x_domain: list[float], y_domain: list[float]) -> PlotlySpec:
    values, labels = map(list, zip(*panel.ticks, strict=True))
    labels = [escape_plotly_text(truncate_text(label, 11)) for label in labels]
    if panel.is_compressed or panel.lead is not None:
        values = panel.to_bar_positions(values).tolist()
    for index in (0, -1) if panel.end_labels else ():
        verb, name = panel.end_labels[index]
        lines = map(escape_plotly_text, textwrap.wrap(truncate_text(name, 20), 11))
        labels[index] = "<br>".join([labels[index], verb, *lines])
    bar: PlotlySpec = {
        "x": x_domain[1],
        "y": sum(y_domain) / 2,
        "len": (y_domain[1] - y_domain[0]) * 0.84,
        "xpad": 6,
        "ypad": 0,
    }
    bar |= {"thickness": 8, "outlinewidth": 0, "tickvals": values, "ticktext": labels}
    return bar | {"tickfont": {"size": 10, "color": MUTED}}


def _build_map_traces(cell: Cell, x_domain: list[float], y_domain: list[float]) -> list[PlotlySpec]:
    panel = cell.panel
    assert panel
    bar = _build_colour_bar(panel, x_domain, y_domain)
    label = f"(%{{x:.4g}}, %{{y:.4g}})<br>{escape_plotly_text(panel.title)}"
    heatmap = _build_heatmap(cell, panel.values) | {
        **{"zmin": panel.range[0], "zmax": panel.range[1], "colorscale": panel.gradient},
        "colorbar": bar,
        "hovertemplate": f"{label}: %{{z:.4~f}}<extra></extra>",
    }
    if panel.lead is not None:
        shaded = _build_heatmap(cell, panel.bar_positions) | {"zmin": 0, "zmax": 1}
        shaded["customdata"] = np.dstack([panel.values, panel.lead]).astype(np.float32)
        shaded["hovertemplate"] = (
            f"{label}: %{{customdata[0]}}, by %{{customdata[1]:.1%}}<extra></extra>"
        )
        return [heatmap | shaded]
    if not panel.is_compressed:
        return [heatmap]
    # Plotly's colour scales are linear, so the heatmap gets unevenly spaced stops, and an empty
    # trace carries the evenly spaced colour bar.
    magnitudes = np.geomspace(1e-3, 1, 2000) * panel.limit
    values = np.concatenate([-magnitudes[::-1], magnitudes])
    positions = np.interp(
        np.linspace(0, 1, 25), panel.to_bar_positions(values), (values / panel.limit + 1) / 2
    )
    colours = build_palette(panel.meaning, panel.models)[
        np.linspace(0, LEVEL_COUNT - 1, len(positions)).round().astype(int), :3
    ]
    stops = [
        (position, f"#{rgb.tobytes().hex()}")
        for position, rgb in zip(positions.tolist(), colours, strict=True)
    ]
    marker = {"color": [0], "cmin": 0, "cmax": 1, "colorscale": panel.gradient, "colorbar": bar}
    bar_trace = {
        "type": "scatter",
        "x": [None],
        "y": [None],
        "mode": "markers",
        "marker": marker,
        "showlegend": False,
    }
    return [heatmap | {"colorscale": stops, "showscale": False}, bar_trace]


def _build_mark_traces(mark: Mark, show_legend: bool) -> list[PlotlySpec]:
    if not mark.runs:
        return []
    x, y = mark.joined_points.T
    trace = {
        "type": "scatter",
        "x": x,
        "y": y,
        "name": escape_plotly_text(mark.label),
        "opacity": mark.opacity,
    }
    trace |= {"hoverinfo": "skip", "showlegend": False, "mode": "lines"}
    if mark.kind == "area":
        return [trace | {"mode": "none", "fill": "toself", "fillcolor": mark.colour}]
    if mark.is_dots:
        edge = {"color": mark.halo or mark.colour, "width": 1}
        marker = {
            "symbol": "circle" if mark.kind == "dots" else "square",
            "color": mark.colour,
            "size": mark.width + 1,
            "line": edge,
        }
        return [
            trace
            | {
                "mode": "markers",
                "marker": marker,
                "legendgroup": mark.label,
                "showlegend": show_legend and bool(mark.label),
            }
        ]
    dash = ",".join(f"{length}px" for length in mark.dash) or "solid"
    halo = trace | {"line": {"color": mark.halo, "width": mark.width + 1.6}}
    return [halo] * bool(mark.halo) + [
        trace | {"line": {"color": mark.colour, "width": mark.width, "dash": dash}}
    ]
