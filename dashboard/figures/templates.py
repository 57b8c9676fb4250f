"""The Jinja environment for the reports and the explorer. It escapes everything but `Markup`."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from dashboard.figures.markup import render_figure
from dashboard.figures.theme import ASSETS_DIRECTORY, get_model_colours
from geometry.base.formatting import format_exact, format_number, format_percent, format_ratio
from geometry.results.formatting import format_bayes_factor, format_probability, get_favoured_side

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "bayes_factor": format_bayes_factor,
    "colours": get_model_colours,
    "exact": format_exact,
    "favoured": get_favoured_side,
    "figure": render_figure,
    "number": format_number,
    "percent": format_percent,
    "probability": format_probability,
    "ratio": format_ratio,
}
TEMPLATES.globals["chart_styles"] = lambda: Markup(
    (ASSETS_DIRECTORY / "chart.css").read_text("utf-8")
)


def render_template(name: str, **context: object) -> Markup:
    """Render the template ``name``, a path relative to the `dashboard` package."""
    return Markup(TEMPLATES.get_template(name).render(context))
