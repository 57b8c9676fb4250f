"""The layout function of each page, keyed by its path under the URL prefix."""

from collections.abc import Callable
from functools import partial

from dash import get_relative_path, html

from dashboard.pages import explorer, figure_5, gallery, guide
from dashboard.pages.experiment import designer, play
from dashboard.pages.widgets import build_page

PAGES: dict[str, Callable[[], html.Div]] = {
    "": explorer.build_layout,
    "embed": partial(explorer.build_layout, embedded=True),
    "figure-5": figure_5.build_layout,
    "gallery": gallery.build_layout,
    "guide": guide.build_layout,
    "experiment": designer.build_layout,
    "play": play.build_layout,
}


def build_not_found_page() -> html.Div:
    return build_page(
        "?",
        html.Base(href=get_relative_path("/")),  # so that relative links work at any path depth
        html.H1("There is no such page"),
        html.P(html.A("Open the explorer", href="./")),
    )
