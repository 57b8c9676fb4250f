"""The explorer page: the model and data forms, the plane, and the results.

Python applies every edit and renders all output as HTML, keyed by the id of the target element.
The scripts in assets/js/explorer, whose directories mirror these, handle pointer and key events.
"""

from functools import cache

from dash import html

from dashboard.figures.printed import FORMATS, WIDTHS
from dashboard.figures.templates import render_template
from dashboard.pages.explorer.dialogs import exports, opening  # noqa: F401 (registers endpoints)
from dashboard.pages.explorer.frame import reply  # noqa: F401
from dashboard.pages.explorer.panes import hover, parts  # noqa: F401
from dashboard.pages.explorer.panes.context import FILE_TOO_LARGE_MESSAGE, MAX_PAGE_BYTES
from dashboard.pages.widgets import (
    build_button,
    build_data_attributes,
    build_html_container,
    build_page,
)


@cache
def build_layout(embedded: bool = False) -> html.Div:
    """Return the explorer's static layout. `embedded` selects the styles for use in an iframe."""
    actions = [
        build_button("Tour", css_class="plain", **build_data_attributes(tour="start")),
        build_button("Open", "open", **build_data_attributes(dialog="open")),
        build_button("Export", "export", **build_data_attributes(dialog="export")),
        build_button("Share", "share", "primary", **build_data_attributes(dialog="share")),
    ]
    screen = render_template(
        "pages/explorer/screen.html",
        formats=FORMATS,
        widths={name: f"{mm} mm wide" for name, mm in WIDTHS.items()},
        limit=MAX_PAGE_BYTES,
        size_error=FILE_TOO_LARGE_MESSAGE,
    )
    css_class = "explorer embedded" if embedded else "explorer"
    return build_page(
        "", build_html_container(screen), actions=actions, script="explorer", css_class=css_class
    )
