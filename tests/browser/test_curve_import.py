"""SVG parsing compared with Chromium's layout, and curve selection in the Open dialog."""

import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from geometry.files import read_curves
from tests.browser.open_dialog import opening_fixture  # noqa: F401
from tests.geometry.files.test_drawings import (
    SAMPLES,
    make_svg,
    measure_length_and_distance,
    render_matplotlib_svg,
)

SAMPLE_POINTS_JS = """() => {
  const shape = document.getElementById("it"), root = document.querySelector("svg");
  const toRoot = root.getScreenCTM().inverse().multiply(shape.getScreenCTM());
  return [0, 0.2, 0.45, 0.7, 1].map((part) => {
    const {x, y} = shape.getPointAtLength(part * shape.getTotalLength()).matrixTransform(toRoot);
    return [x, -y];
  });
}"""
PATH_TEMPLATE = '<path id="it" d="M10 10Q40 60 50 20S70 0 80 30A20 9 30 1 1 60 50" {}/>'
FILL_BOX = "transform-box: fill-box; transform-origin"


def make_styled_path(css):
    return PATH_TEMPLATE.format(f'style="{css}"')


LAYOUTS = [
    PATH_TEMPLATE.format('transform="rotate(30) scale (2, 1)" transform-origin="25% 10"'),
    PATH_TEMPLATE.format('transform="scale(2)" style="transform: rotate(90)"'),
    PATH_TEMPLATE.format('transform="scale(2)" style="transform: translate(5, 5)"'),
    PATH_TEMPLATE.format('transform="scale(2)" style="transform: none"'),
    make_styled_path("transform: rotate(.1turn) skew(10deg, .2rad); transform-origin: top right"),
    make_styled_path("transform: scale(2, 50%) translate(10%, 1em); transform-origin: bottom"),
    make_styled_path("scale: 2 1; rotate: 20deg; translate: 1mm 10%; transform: skewX(9deg)"),
    make_styled_path(f"{FILL_BOX}: center; transform: rotate(70deg) translate(50%, 10%)"),
    make_styled_path("d: path('M0 0L30 40')"),
    f'<g style="{FILL_BOX}: 100% 100%; rotate: 40deg">{make_styled_path("rotate: 20deg")}'
    '<circle r="9" stroke="none"/></g>',
    '<rect id="it" x="5" width="40" height="20" ry="30" style="transform-box: stroke-box; '
    'stroke-width: 6; rotate: 90deg"/>',
    f"<style>g #it {{ scale: 2 }} #it {{ scale: 3 }} g + g > :last-child {{ rotate: 9deg }}</style>"
    f"<g/><g>{PATH_TEMPLATE.format('')}</g>",
    '<style>circle { r: 10%; cx: 2em; font-size: 5px }</style><circle id="it" r="1" cy="50%"/>',
    '<svg x="10%" width="50%" height="20" viewBox="5 5 10 30" preserveAspectRatio="xMaxYMin slice">'
    '<ellipse id="it" rx="50%" ry="10%" style="transform-origin: center; rotate: 30deg"/></svg>',
    '<svg width="40" height="30" viewBox="0 0 9 9"><svg y="2" width="50%">'
    '<line id="it" x2="100%" y2="50%"/></svg></svg>',
    '<svg width="9" height="9" viewBox="0 0 1 1"/><line id="it" x2="50%" y2="50%"/>',
]


def test_parsed_shapes_match_chromium_coordinates(page):
    for body in LAYOUTS:
        data = make_svg(body, 'viewBox="-20 10 200 100" width="800" height="400"')
        page.goto("data:image/svg+xml;base64," + base64.b64encode(data).decode())
        points = page.evaluate(SAMPLE_POINTS_JS)
        (shape,) = read_curves(data).shapes
        assert shape.trace_points()[0] == pytest.approx(points[0], abs=0.02), body
        assert measure_length_and_distance(shape, points)[1] < 0.05, body


def open_plot(opening):
    opening.pick_file(
        {"name": "plot.svg", "mimeType": "image/svg+xml", "buffer": render_matplotlib_svg()}
    )
    expect(opening.get_curve_preview(1)).to_be_attached()


def import_and_get_names(opening):
    opening.wait_for_preview().confirm_import()
    return [*opening.explorer.scene.names]


def test_plot_data_lines_are_preselected_and_name_the_models(opening):
    open_plot(opening)
    assert import_and_get_names(opening) == ["Exponential", "Hyperbola"]


def test_click_on_the_preview_selects_a_curve(explorer, page, opening):
    open_plot(opening)
    position = page.locator("#sketch [data-outline='1']").evaluate(
        """(path) => {
          const point = path.getPointAtLength(0.5 * path.getTotalLength());
          const {x, y} = point.matrixTransform(path.getScreenCTM());
          return {x, y};
        }"""
    )
    page.mouse.click(position["x"], position["y"])
    expect(page.locator("[data-next='1']")).to_be_visible()
    assert import_and_get_names(opening) == ["Hyperbola", "Exponential"]
    first, second = (model.shape.bounds for model in explorer.scene.models)
    assert np.ptp(first[:, 1]) < np.ptp(second[:, 1])


def test_unnamed_curve_replaces_the_model_name_with_a_default(explorer, opening):
    second_name = explorer.scene.models[1].name
    opening.pick_file(SAMPLES / "drawings" / "ns0-prefix.svg")
    expect(opening.get_curve_preview(0)).to_be_attached()
    assert import_and_get_names(opening) == ["Path 1", second_name]


def test_curves_from_a_table_name_the_models(opening):
    opening.pick_file(SAMPLES / "digitized-two-curves.csv")
    expect(opening.get_curve_preview(1)).to_be_attached()
    assert import_and_get_names(opening) == read_curves(SAMPLES / "digitized-two-curves.csv").names


def test_a_closed_curve_can_be_filled_and_another_smoothed(explorer, opening):
    shapes = '<g fill="none" stroke="red"><circle r="20"/><path d="M0 0 9 30 20 2 30 35"/></g>'
    opening.drop_file(make_svg(shapes).decode())
    opening.get_control("curve-0").select_option(label="Circle 1")
    opening.wait_for_preview().dialog.get_by_label("Filled").check()
    opening.confirm_import(smooth=0.01)
    region, curve = (model.shape for model in explorer.scene.models)
    assert (region.dimension, curve.kind) == (2, "spline")
