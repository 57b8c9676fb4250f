"""The plane and the maps show the scene, follow each gesture, and can fill the window."""

import numpy as np
import pytest
from playwright.sync_api import expect

from dashboard.figures.panels import build_panels
from geometry import compare_grid, load_scene
from geometry.evidence.fia import TERM_NAMES
from tests.browser.explorer import get_center

READ_PIXEL_COLUMN_JS = (
    "all => all.map(each => [...each.getContext('2d').getImageData(100, 0, 1, 256).data])"
)


def get_map_names(page):
    return page.locator(".map").evaluate_all("maps => maps.map(each => each.dataset.name)")


def test_default_scene_fits_the_viewport_and_canvases_match_the_panels(explorer, page):
    scene = explorer.scene
    assert scene == load_scene("curves")
    assert page.evaluate("document.documentElement.scrollHeight") == 768
    expect(explorer.headline).to_contain_text("Bayes factor")
    handle_centers = [*map(get_center, page.locator(".handle").all())]
    np.testing.assert_allclose(
        handle_centers, explorer.to_pixels(scene.models[0].shape.points), atol=0.6
    )

    panels = build_panels(compare_grid(scene, 256))
    for panel, column in zip(
        panels, page.locator("#maps canvas").evaluate_all(READ_PIXEL_COLUMN_JS), strict=True
    ):
        raster = panel.build_chart(scene, []).raster
        assert (
            np.abs(np.reshape(column, (-1, 4)) - raster.palette[raster.levels[:, 100]]).max() <= 2
        )


def test_maps_update_during_a_drag_which_is_one_undo_step(visit, page):
    def get_scale_text():
        return page.locator(".ramp").first.inner_text().replace("≤ ", "").replace("≥ ", "")

    explorer = visit("rounded")
    before, initial_scale, history_length = (
        explorer.scene,
        get_scale_text(),
        page.evaluate("history.length"),
    )
    explorer.drag_through((0.575, 1.381), (1, 2), release=False)
    for step in range(3):
        with explorer.expect_repaint():
            page.mouse.move(*explorer.to_pixels((1.2 + step / 5, -1)))
    assert get_scale_text() == initial_scale
    assert explorer.scene == before
    with explorer.expect_scene_change():
        page.mouse.up()
    after = explorer.scene
    assert after.models[0].shape.trace_points()[-1] == pytest.approx((1.6, -1), abs=0.012)
    explorer.press("Control+z")
    assert explorer.scene == before
    explorer.press("Control+Shift+z")
    assert explorer.scene == after
    assert page.evaluate("history.length") == history_length


def test_zoom_and_pan_are_shared_and_recompute_the_maps(visit, page):
    explorer = visit("rounded")
    explorer.drag_through((1, 2), (0, 1), plot="#maps")
    assert explorer.scene.view.corners == pytest.approx(np.array([[-1, -0.5], [3, 3.5]]), abs=0.03)
    with explorer.expect_scene_change():
        page.mouse.move(*explorer.to_pixels((0, 1)))
        page.mouse.wheel(0, -300)
    assert explorer.scene.view.size == pytest.approx([4 * np.exp(-0.45)] * 2, abs=0.01)
    assert explorer.scene.probe == (0, 0.5)
    for plot in page.locator(".plot").all():
        expect(plot.locator("canvas")).to_have_css("transform", "none")
        assert [*map(float, plot.get_attribute("data-x").split())] == [*explorer.scene.view.x]


def test_probe_and_observations_follow_the_pointer(explorer, page):
    def read_observations():
        path_data = page.locator("#overlay path[d$=h0]").first.get_attribute("d")
        return np.reshape(path_data.replace("M", " ").replace("h0", "").split(), (-1, 2)).astype(
            float
        )

    with explorer.hold_requests():
        explorer.drag_through(explorer.scene.probe, (1, -1), release=False)
        for plot in "#plane", "#maps":
            position = get_center(page.locator(f"{plot} .cross").first)
            assert position == pytest.approx(explorer.to_pixels((1, -1), plot), abs=1.5)
    with explorer.expect_scene_change():
        page.mouse.up()
    assert len(read_observations()) == 10
    assert read_observations().mean(axis=0) == pytest.approx(
        (3000, 3000), abs=15
    )  # of 4000, y down


def test_map_quantity_boundaries_and_limits_are_configurable(visit, page):
    explorer = visit("rounded")
    quantity_select, lines = (
        explorer.get_field("panel.3"),
        page.locator("#plane .plot > .paint path"),
    )
    line_count = lines.count()
    expect(quantity_select.locator("option")).to_have_count(13)
    page.click(".display summary")
    page.get_by_label("More methods").check()
    with explorer.expect_scene_change():
        quantity_select.select_option("fit_2")
    expect(page.locator(".map .term").last).to_have_text("Kind of best fit of Down")
    expect(page.locator(".scale").last).to_contain_text("flat end")
    explorer.toggle_checkbox("BIC")
    explorer.type("limit.lpr", "3")
    expect(page.locator("#maps > .key")).to_contain_text("BIC")
    expect(page.locator(".ramp").first).to_contain_text("≥ 3")
    assert lines.count() > line_count

    line_count = lines.count()
    page.get_by_label("Fisher ellipses").check()
    expect(lines).to_have_count(line_count + 1)
    page.keyboard.press("Escape")
    expect(page.locator("#display")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator("#display")).to_be_visible()
    page.click("h1")
    expect(page.locator("#display")).to_be_hidden()


def test_term_bars_and_tabs_select_the_displayed_maps(explorer, page):
    before = explorer.scene
    *term_bars, _remainder_bar = page.locator("#bars button").all()
    for term, bar in zip(TERM_NAMES, term_bars, strict=True):
        bar.click()
        expect(page.locator(".map")).to_have_count(1)
        expect(page.locator(".map")).to_have_attribute("data-name", term)
    explorer.reload()
    assert get_map_names(page) == ["boundary"]
    page.click("#tab-terms")
    expect(page.locator(".map")).to_have_count(4)
    assert get_map_names(page) == [*TERM_NAMES[1:]]
    page.keyboard.press("ArrowRight")
    expect(page.locator(".map")).to_have_count(1)
    assert get_map_names(page) == ["winner"]
    assert explorer.scene == before


@pytest.mark.parametrize(
    ("tab", "holder", "picture"),
    [("", "#tools", "#plane"), ("", ".map", "#maps"), ("evidence", ".picture", ".picture")],
)
def test_full_window_chart_is_stored_in_the_link_and_stays_interactive(
    visit, page, tab, holder, picture
):
    explorer, plot = visit(tab=tab), page.locator(f"{picture} .plot").first
    explorer.wait_until_idle()
    initial_bounds = plot.bounding_box()
    page.locator(f"{holder} .enlarge").first.click()
    page.wait_for_function("location.search.includes('full=')")
    assert page.input_value("#link-text") == explorer.link
    page.evaluate("sessionStorage.clear()")
    explorer.reload()
    explorer.wait_until_idle()
    assert plot.bounding_box()["width"] > 1.3 * initial_bounds["width"]

    before = plot.inner_html(), explorer.headline.text_content()
    if tab:
        page.focus("#probe")
        explorer.press("Shift+ArrowDown")
    else:
        explorer.drag_through(explorer.scene.probe, (1, 1), plot=picture)
        assert get_center(plot.locator(".cross")) == pytest.approx(
            explorer.to_pixels((1, 1), picture), abs=2
        )
    explorer.wait_until_idle()
    assert explorer.headline.text_content() != before[1]
    assert picture == "#maps" or plot.inner_html() != before[0]
    assert plot.bounding_box()["width"] > 1.3 * initial_bounds["width"]

    page.keyboard.press("Escape")
    page.wait_for_function("!location.search.includes('full=')")
    assert plot.bounding_box()["width"] == initial_bounds["width"]
