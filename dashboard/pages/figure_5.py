"""The Fig. 5 page: one row for each of the paper's four tasks, in that figure's four columns."""

from functools import cache
from typing import Annotated, Literal

from dash import dcc, html
from pydantic import Field

from dashboard.figures import plotly_figure
from dashboard.figures.interactive import PLOTLY_CONFIG
from dashboard.figures.printed import FORMATS, WIDTHS, render_figure_file
from dashboard.figures.rows import build_figure_rows
from dashboard.pages.widgets import (
    build_button,
    build_data_attributes,
    build_hint,
    build_page,
    build_row,
)
from dashboard.server.remote import FileReply, build_file_reply, register_endpoint
from dashboard.server.request_limits import LONG_TIMEOUT_SECONDS
from geometry import PRESETS, to_link
from geometry.base.record import Record
from geometry.scene.presets import PAPER_TASKS, load_preset


@cache
def build_layout() -> html.Div:
    introduction = (
        "The tasks of Piasini, Balasubramanian and Gold, at N = 10, in the layout of their Fig. "
        "5. Each pixel is a possible data mean. The axis ranges and the sign of the log "
        "posterior ratio (LPR) are our own choice. Click a row to open it in the explorer."
    )
    downloads = build_row(
        *(
            build_button(file_format.upper(), "export", **build_data_attributes(format=file_format))
            for file_format in FORMATS
        )
    )
    heading = html.Div(
        [html.Div([html.H1("Exact Bayes against FIA"), html.P(introduction)]), downloads],
        className="lead",
    )
    error_banner = html.P(className="problem", role="alert", hidden=True)
    return build_page(
        "figure-5",
        heading,
        error_banner,
        *map(_build_task_section, PAPER_TASKS),
        script="figure-5",
        css_class="document wide",
    )


def _build_task_section(preset_name: str) -> html.Section:
    scene = load_preset(preset_name)
    figure = plotly_figure(scene.replace(title=""), pixels=200).update_layout(dragmode=False)
    link = html.A("Open in the explorer", href=to_link(scene, "./"))
    graph = dcc.Graph(figure=figure, config=PLOTLY_CONFIG, style={"height": figure.layout.height})
    header = html.Div(
        [html.H2(scene.title), build_hint(PRESETS[preset_name]), link], className="top"
    )
    return html.Section([header, html.Div(graph, className="scroller")], className="card task")


class FigureRequest(Record):
    format: Literal["pdf", "svg", "png"]
    base: Annotated[str, Field(max_length=2000)]


@register_endpoint("figure-5", FigureRequest, timeout_seconds=LONG_TIMEOUT_SECONDS)
def export_figure(request: FigureRequest) -> FileReply:
    """Render the whole figure as a file in ``request.format``."""
    rows = build_figure_rows(PAPER_TASKS, 256, None)
    return build_file_reply(
        render_figure_file(rows, request.format, WIDTHS["double"], request.base, dpi=400)
    )
