"""The gallery page: the presets grouped by topic, each with a thumbnail and a summary."""

from functools import cache

from dash import html

from dashboard.figures.markup import render_thumbnail
from dashboard.figures.panels import build_map_chart
from dashboard.figures.verdict import build_evidence_chart, build_fits_chart
from dashboard.pages.widgets import build_page
from dashboard.server.remote import Child
from geometry import PRESETS, to_link
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.results.results import Results
from geometry.scene.presets import PRESET_GROUPS, load_preset

# Other presets use their first panel.
_THUMBNAIL_QUANTITIES = {"horseshoe": "error_rival_peak", "corner": "fit_1"}


@cache
def build_layout() -> html.Div:
    lead = html.Div(
        [html.H1("Gallery"), html.P("Each scene makes one point. Open it, and change it.")]
    )
    children: list[Child] = [html.Div(lead, className="lead")]
    for title, names in PRESET_GROUPS.items():
        cards = html.Div([*map(_build_preset_card, names)], className="cards")
        children += [html.H2(title, className="part"), cards]
    return build_page("gallery", *children, script="reading", css_class="document gallery")


def _build_preset_card(preset_name: str) -> html.A:
    scene = load_preset(preset_name)
    if len(scene.conditions) > 2:
        chart = build_fits_chart(Results.from_scene(scene).build_analysis(0))
    elif len(scene.conditions) == 1:
        chart = build_evidence_chart(compute_evidence_line(scene, scene.probe_mean))
    else:
        chart = build_map_chart(scene, _THUMBNAIL_QUANTITIES.get(preset_name, scene.panels[0]))
    image = html.Img(src=render_thumbnail(chart), alt="")
    return html.A(
        [image, html.H3(scene.title), html.P(PRESETS[preset_name])],
        href=to_link(scene, "./?tab=fits" if len(scene.conditions) > 2 else "./"),
        className="card",
    )
