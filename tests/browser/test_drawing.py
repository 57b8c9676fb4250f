"""Models are drawn and reshaped on the plane: by mouse, by touch and by keyboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

from geometry import compare
from tests.browser.explorer import PHONE_OPTIONS, Explorer, get_center, parse_number
from tests.scenes import CURVES, make_pair_scene

PIXEL_TOLERANCE = 0.012  # slightly over one pixel of the paper's view, in data units


def get_dimensions(explorer):
    return [shape.dimension for shape in explorer.scene.shapes]


def test_freehand_stroke_becomes_a_small_spline_and_tooltip_matches_compare(explorer, page):
    x = np.linspace(-1.5, 1.5, 50)
    jitter = np.random.default_rng(0).normal(0, 0.012, (50, 2))
    for model, height in enumerate([1.2, -0.8]):
        explorer.select_model(model)
        explorer.get_button("Smooth curve (S)").click()
        explorer.drag_through(*np.transpose([x, height + 0.5 * np.sin(2 * x)]) + jitter, steps=1)
    scene = explorer.scene
    assert all(
        model.shape.kind == "spline" and len(model.shape.points) <= 8 for model in scene.models
    )
    assert len(explorer.link) < 700
    assert scene.title == ""

    x, y, *values = map(parse_number, explorer.hover((0.7, 0.9)).locator("td").all_inner_texts())
    assert (x, y) == pytest.approx((0.7, 0.9), abs=0.03)
    expected = [compare(scene, (x, y)).quantity(name) for name in scene.panels]
    assert values == pytest.approx(expected, rel=1e-3)


def test_click_tools_create_points_polylines_splines_and_arcs(visit, page):
    def draw_shape(tool, *points, key=None):
        with explorer.expect_scene_change():
            page.keyboard.press(tool)
            explorer.click(*points)
            if key:
                page.keyboard.press(key)
        return explorer.scene.models[0].shape

    explorer, corners = visit("rounded"), ((-1, 0), (0, 2), (1, 0))
    page.keyboard.press("g")  # snap, so that the numbers are exact
    assert draw_shape("p", (1.02, 0.99)).at == (1, 1)
    assert draw_shape("l", *corners, key="Enter").points == corners
    closed = draw_shape("s", *corners, corners[0])
    assert (closed.kind, closed.closed, len(closed.points)) == ("spline", True, 3)
    arc = draw_shape("a", (1, 1), (0, 2), (-1, 1))
    assert (arc.center, arc.radius, arc.sweep) == ((0, 1), 1, 180)
    assert draw_shape("c", (-1, 0), (1, 0)).sweep == 360


def test_a_line_is_drawn_by_keyboard_alone(explorer, page):
    page.keyboard.press("g")
    explorer.get_button("Straight pieces (L)").press("Enter")
    for key in "Shift+ArrowLeft", "Shift+ArrowUp", "Shift+ArrowRight", "Shift+ArrowRight":
        page.keyboard.press(key)
        page.keyboard.press("Space")
    page.keyboard.press("Backspace")
    explorer.press("Enter")
    (x0, y0), (x1, y1), (x2, y2) = explorer.scene.models[0].shape.points
    assert x0 == x1 < x2 == 0 == y0 < y1 == y2
    expect(page.locator("#pencil path")).to_have_attribute("d", "")


def test_pending_points_apply_to_the_model_active_when_clicked(explorer, page):
    before = explorer.scene
    for key in "gl":
        page.keyboard.press(key)
    explorer.click((-1, -1), (0, 1), (1, -1))
    explorer.select_model(1)
    page.keyboard.press("Enter")
    explorer.wait_for_edits()
    assert explorer.scene.models[0].shape.points == ((-1, -1), (0, 1), (1, -1))
    assert explorer.scene.models[1] == before.models[1]


def test_point_shortcut_works_after_selecting_an_example(explorer, page):
    page.focus("#examples")
    explorer.select_example("vertical")
    before = explorer.scene
    page.keyboard.press("p")
    expect(explorer.get_button("Point (P)")).to_have_attribute("aria-pressed", "true")
    explorer.wait_for_edits()
    assert explorer.scene == before


def test_adding_deleting_and_nudging_handles(visit, page):
    explorer = visit("horizontal")
    with explorer.expect_scene_change():
        page.mouse.dblclick(*explorer.to_pixels((1, 1)))
    before = explorer.scene
    assert len(before.models[0].shape.points) == 3
    page.focus("#handle-0-0")
    explorer.press("ArrowUp")
    explorer.press("Shift+ArrowLeft")
    assert explorer.scene.models[0].shape.points[0] == (-1.6, 1.01)
    explorer.press("Delete")
    assert len(explorer.scene.models[0].shape.points) == 2
    while explorer.scene != before:
        explorer.press("Control+z")


def test_translating_rotating_and_scaling_a_model(visit, page):
    explorer = visit("horizontal")
    explorer.drag_through((0.25, 0), (0.25, -0.5))
    moved = np.array(explorer.scene.models[1].shape.points)
    assert moved == pytest.approx(np.array([[-0.5, -0.5], [0.5, -0.5]]), abs=PIXEL_TOLERANCE)
    for grip, destination in ("turn", (-1, -0.5)), ("scale", (0.3, -1.45)):
        page.locator(f".grip.{grip}").hover()
        page.mouse.down()
        page.mouse.move(*explorer.to_pixels(destination), steps=3)
        with explorer.expect_scene_change():
            page.mouse.up()
    (x0, y0), (x1, y1) = explorer.scene.models[1].shape.points
    assert abs(x1 - x0) < 0.04
    assert y1 - y0 > 1.3


def test_arc_midpoint_handle_stays_under_a_stationary_pointer(visit, page):
    explorer, destination = visit("rounded"), (0.35, -0.2)
    explorer.select_model(1)
    assert get_center(page.locator("#handle-1-1")) == pytest.approx(
        explorer.to_pixels((0, 0.2)), abs=0.6
    )
    with explorer.expect_repaint():
        explorer.drag_through((0, 0.2), destination, steps=1, release=False)
    assert get_center(page.locator(".handle:focus")) == pytest.approx(
        explorer.to_pixels(destination), abs=2
    )


def test_rectangle_is_filled_accepts_the_probe_and_rejects_self_intersection(visit, page):
    explorer = visit("rounded")
    page.keyboard.press("r")
    explorer.drag_through((-1.5, -1), (-0.5, 1.5))
    assert get_dimensions(explorer) == [2, 1]
    expect(page.locator(":is(#plane, #maps) .plot > .paint [fill-rule]")).to_have_count(5)
    with explorer.expect_scene_change():
        explorer.click((-1, -0.6))
    valid_scene = explorer.scene
    assert valid_scene.probe == pytest.approx((-1, -0.6), abs=0.02)

    explorer.drag_through((-1.5, -1), (0.5, -0.5), steps=1, release=False)
    expect(explorer.problem).to_contain_text("crosses itself")
    page.mouse.up()
    explorer.wait_for_edits()
    assert explorer.scene == valid_scene

    explorer.type("shape.points", "0, 0\n1, 0\n0, 1", 0)
    assert explorer.scene.models[0].shape.outline.points == ((0, 0), (1, 0), (0, 1))
    explorer.toggle_checkbox("Filled")
    assert get_dimensions(explorer) == [1, 1]
    explorer.press("Control+z")
    assert get_dimensions(explorer) == [2, 1]
    expect(page.get_by_label("Filled")).to_be_checked()


def test_a_stroke_past_its_start_closes_and_can_be_filled(explorer, page):
    expect(page.get_by_label("Filled")).to_have_count(0)
    page.keyboard.press("s")
    angles = np.linspace(0, 7.2, 40)
    explorer.drag_through(*np.c_[np.cos(angles), np.sin(angles)], steps=1)
    explorer.toggle_checkbox("Filled")
    assert np.allclose(explorer.scene.shapes[0].bounds, [(-1, -1), (1, 1)], atol=0.06)
    assert get_dimensions(explorer) == [2, 1]


def test_touch_drags_a_handle_and_pinches_on_a_phone(new_page, server):
    explorer = Explorer(
        page := new_page(**PHONE_OPTIONS), server.url, make_pair_scene(CURVES["segment"])
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cdp_session = page.context.new_cdp_session(page)

    def dispatch_gesture(*stages):
        stage_pixels = [*map(explorer.to_pixels, stages), []]
        with explorer.expect_scene_change():
            for event_type, touch_pixels in zip(
                ["touchStart", "touchMove", "touchEnd"], stage_pixels, strict=True
            ):
                points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(touch_pixels)]
                cdp_session.send(
                    "Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points}
                )

    dispatch_gesture([(1.5, -0.4)], [(3, 2)])
    assert explorer.scene.models[0].shape.points[1] == pytest.approx((3, 2), abs=0.05)
    dispatch_gesture([(-1, -3), (1, -3)], [(-2, -3), (2, -3)])
    assert explorer.scene.view.size == pytest.approx((4, 4), abs=0.1)


def test_drag_keeps_its_handle_while_a_deletion_is_pending(explorer, page):
    explorer.select_model(1)
    first, deleted, center, dragged, last = explorer.scene.models[1].shape.points
    with explorer.hold_requests():
        page.mouse.dblclick(*explorer.to_pixels(deleted))
        explorer.drag_through(dragged, (1.8, 0.5), release=False)
        page.mouse.wheel(0, 300)  # which must not move the view under the pointer
        page.mouse.up()
    explorer.wait_for_edits()
    expected = [first, center, (1.8, 0.5), last]
    np.testing.assert_allclose(
        explorer.scene.models[1].shape.points, expected, atol=PIXEL_TOLERANCE
    )
    assert explorer.scene.view.x == (-2, 2)


def test_no_hover_request_is_sent_during_a_drag(new_page, server):
    explorer = Explorer(page := new_page(), server.url)  # a new tab, to mock its clock
    start, end = explorer.to_pixels([explorer.scene.models[0].shape.points[0], (-1, -1.5)])
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 5"))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.clock.resume()
    page.wait_for_timeout(300)
    with explorer.expect_scene_change():
        page.mouse.up()
    assert not [url for url in requested_urls if url.endswith("/hover")]
