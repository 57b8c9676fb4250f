"""Render charts as HTML and SVG, for pages and reports. `assets/chart.css` has the layout.

Lines scale with the plot and text does not, so one chart fits both a phone and a projector.
"""

import base64
import io
from collections.abc import Iterable

import numpy as np
from markupsafe import Markup, escape

from dashboard.figures.chart import Axis, Chart, Mark, Raster, truncate_text
from geometry.base.arrays import Floats, to_complex, to_xy

VIEWBOX_SIZE = 4000  # SVG units across a plot
_SIMPLIFY_TOLERANCE = 0.7  # SVG units: a tenth of a pixel on a laptop
_SIMPLIFY_PASSES, _MIN_POINTS_TO_SIMPLIFY = 3, 24
_HALO_WIDTH = 2.2  # pixels, both sides together
_MAX_AXIS_FRACTION = 500  # a browser may fail to draw coordinates beyond this


def format_path_data(runs: Iterable[Floats], x: Axis, y: Axis, as_dots: bool = False) -> str:
    """Return SVG path data in which each axis spans `VIEWBOX_SIZE`, with y pointing down.

    Parameters
    ----------
    runs : iterable of (points, 2) arrays
        Polylines, in data coordinates.
    x, y : Axis
        Axes of the chart.
    as_dots : bool
        Whether to write each point as a dot, which is a zero-length line.

    Returns
    -------
    str
    """
    parts = []
    for run in runs:
        scaled = VIEWBOX_SIZE * np.column_stack(
            [x.to_fractions(run[:, 0]), 1 - y.to_fractions(run[:, 1])]
        ).clip(-_MAX_AXIS_FRACTION, _MAX_AXIS_FRACTION)
        coordinates = (
            (scaled if as_dots else _simplify_polyline(scaled)).round().astype(int).ravel().tolist()
        )
        dot_format = "M{} {}h0" if as_dots or len(run) == 1 else ""
        parts.append(
            (dot_format * len(run)).format(*coordinates)
            or "M" * bool(coordinates) + " ".join(map(str, coordinates))
        )
    return "".join(parts)


def _simplify_polyline(run: Floats) -> Floats:
    """Drop points that are collinear with their neighbours, to reduce painting time."""
    points = to_complex(run)
    for _ in range(_SIMPLIFY_PASSES):
        if len(points) < _MIN_POINTS_TO_SIMPLIFY:
            break
        before, middle, after = points[:-2:2], points[1:-1:2], points[2::2]
        length = np.abs(after - before)
        # Components parallel (real) and normal (imaginary) to the chord, times its length.
        offset = (middle - before) * (after - before).conj()
        keep_mask = np.ones(len(points), bool)
        is_beyond = (offset.real <= 0) | (offset.real >= length**2)
        keep_mask[1:-1:2] = is_beyond | (np.abs(offset.imag) > _SIMPLIFY_TOLERANCE * length)
        points = points[keep_mask]
    return to_xy(points)


def _render_paths(mark: Mark, d: str) -> str:
    attributes = f'd="{d}" vector-effect="non-scaling-stroke"'
    attributes += f' opacity="{mark.opacity:.2f}"' * (mark.opacity < 1)
    if mark.kind == "area":
        return f'<path {attributes} fill="{mark.colour}" fill-rule="evenodd"/>'
    attributes += ' stroke-linecap="square"' * (mark.kind == "squares")

    def render_stroke(colour: str, width: float, extra_attributes: str = "") -> str:
        style = f"stroke-width:calc({width:.3g}px*var(--pen,1))"
        return f'<path {attributes} stroke="{colour}" style="{style}"{extra_attributes}/>'

    dashes = f' stroke-dasharray="{" ".join(map(str, mark.dash))}" stroke-linecap="butt"'
    halo = render_stroke(mark.halo, mark.width + _HALO_WIDTH) if mark.halo else ""
    return halo + render_stroke(mark.colour, mark.width, dashes if mark.dash else "")


class MarkCache(dict[int, tuple[Mark, str]]):
    """Rendered SVG by mark identity, shared between charts that have the same axes."""

    def render_mark(self, mark: Mark, chart: Chart) -> str:
        """Return the SVG paths of ``mark`` on the axes of ``chart``, cached."""
        if id(mark) not in self:
            self[id(mark)] = (
                mark,
                _render_paths(mark, format_path_data(mark.runs, chart.x, chart.y, mark.is_dots)),
            )
        return self[id(mark)][1]


def render_svg(chart: Chart, mark_cache: MarkCache | None = None, background: str = "") -> Markup:
    """Return the chart's marks as an SVG element.

    Parameters
    ----------
    chart : Chart
        Only its axes and marks are used.
    mark_cache : MarkCache, optional
        Cache shared with other charts that have the same axes.
    background : str
        Trusted SVG markup to draw under the marks.

    Returns
    -------
    Markup
    """
    mark_cache = MarkCache() if mark_cache is None else mark_cache
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" '
        f'viewBox="0 0 {VIEWBOX_SIZE} {VIEWBOX_SIZE}" fill="none" '
        'preserveAspectRatio="none" stroke-linecap="round" stroke-linejoin="round" '
        'aria-hidden="true">'
        f"{background}{''.join(mark_cache.render_mark(mark, chart) for mark in chart.marks)}</svg>"
    )


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _to_png_url(raster: Raster) -> str:
    from PIL import Image  # slow to import, and the explorer does not need it

    image, file = Image.fromarray(raster.levels), io.BytesIO()
    image.putpalette(raster.palette.tobytes(), "RGBA")
    image.save(file, "png", compress_level=1)
    return f"data:image/png;base64,{_encode_base64(file.getvalue())}"


def render_thumbnail(chart: Chart) -> str:
    """Return the plot area, without axes or text, as an SVG data URL."""
    background = ""
    if raster := chart.raster:
        rendering = "pixelated" if raster.is_pixelated else "auto"
        background = (
            f'<image width="{VIEWBOX_SIZE}" height="{VIEWBOX_SIZE}" preserveAspectRatio="none" '
            f'style="image-rendering:{rendering}" href="{_to_png_url(raster)}"/>'
        )
    svg = render_svg(chart, background=background)
    return f"data:image/svg+xml;base64,{_encode_base64(svg.encode())}"


def format_position_style(x_fraction: float, y_fraction: float) -> str:
    """Return the inline CSS that positions an element at the given axis fractions."""
    return f"left:{100 * x_fraction:.2f}%;top:{100 * (1 - y_fraction):.2f}%"


def _render_raster(raster: Raster, is_live: bool) -> str:
    class_attribute = 'class="crisp"' * raster.is_pixelated
    if not is_live:
        return f'<img {class_attribute} alt="" src="{_to_png_url(raster)}">'
    levels, palette = (_encode_base64(array.tobytes()) for array in raster[:2])
    attributes = f'data-columns="{raster.levels.shape[1]}" data-palette="{palette}"'
    return f'<canvas {class_attribute} {attributes} data-levels="{levels}"></canvas>'


def render_legend(marks: Iterable[Mark]) -> Markup:
    """Return an HTML legend with a swatch and a label for each of ``marks``."""

    def render_entry(mark: Mark) -> str:
        d = "M8 5h0" if mark.is_dots else "M0 0h16v10h-16" if mark.kind == "area" else "M0 5h16"
        swatch = (
            f'<svg viewBox="0 0 16 10" fill="none" stroke-linecap="round">{_render_paths(mark, d)}'
        )
        return f"<li>{swatch}</svg>{escape(truncate_text(mark.label, 40))}</li>"

    return Markup(f'<ul class="key">{"".join(map(render_entry, marks))}</ul>')


def render_chart(
    chart: Chart, overlay: str = "", is_live: bool = False, mark_cache: MarkCache | None = None
) -> Markup:
    """Return the chart as HTML, with its axis labels, ticks and annotations.

    Parameters
    ----------
    chart : Chart
        Chart to render.
    overlay : str
        Trusted HTML to lay over the plot.
    is_live : bool
        Whether the raster is a canvas that the page's script paints, instead of a PNG.
    mark_cache : MarkCache, optional
        Cache shared with other charts that have the same axes.

    Returns
    -------
    Markup
    """
    x, y, y_ticks = chart.x, chart.y, chart.y.ticks
    ticks = [
        f'<span class="tick x" style="left:{x.to_fractions(value):.2%}">{escape(text)}</span>'
        for value, text in x.ticks.items()
    ]
    ticks += [
        f'<span class="tick y" style="bottom:{y.to_fractions(value):.2%}">{escape(text)}</span>'
        for value, text in y_ticks.items()
    ]
    notes = [
        f'<span class="note" style="{format_position_style(note.x_fraction, note.y_fraction)};'
        f'--colour:{note.colour};translate:{-note.x_fraction:.0%} {note.y_fraction - 1:.0%}">'
        f"{escape(note.text)}</span>"
        for note in chart.notes
    ]
    tick_length = max(map(len, y_ticks.values()), default=0)
    raster_html = _render_raster(chart.raster, is_live) if chart.raster else ""
    return Markup(
        f'<div class="chart" style="--letters:{tick_length}">'
        f'<span class="label y">{escape(y.label)}</span>'
        f'<div class="plot{" raster" * bool(raster_html)}" '
        f'data-x="{x.low!r} {x.high!r}" data-y="{y.low!r} {y.high!r}">'
        f'<div class="paint">{raster_html}{render_svg(chart, mark_cache)}</div>'
        f"<div>{''.join(ticks + notes)}</div>{overlay}</div>"
        f'<span class="label x">{escape(x.label)}</span></div>'
    )


def render_figure(chart: Chart, title: str = "") -> Markup:
    """Return the chart with its legend and caption. ``title`` is its ARIA label."""
    caption = Markup("<figcaption>{}</figcaption>").format(chart.caption) if chart.caption else ""
    return Markup('<figure class="figure" aria-label="{}">{}{}{}</figure>').format(
        title or f"{chart.y.label} against {chart.x.label}",
        render_legend(chart.legend_marks) if chart.legend_marks else "",
        render_chart(chart),
        caption,
    )
