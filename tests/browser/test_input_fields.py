"""Input fields and sliders, with paused, reverted and faster-than-response input."""

import pytest
from playwright.sync_api import expect

from geometry import load_scene


def test_invalid_input_shows_an_error_at_its_field(explorer, page):
    before = explorer.scene
    explorer.get_field("sigma").fill("-1")
    expect(explorer.get_field_error("sigma")).to_have_text("Must be positive.")
    assert explorer.scene == before
    explorer.type("sigma", "2, 1")
    expect(page.locator(".problem:visible")).to_have_count(0)
    assert explorer.scene.noise.sigma == (2, 1)

    explorer.fill_field("n", "many")
    expect(explorer.get_field("n")).to_have_value("many")
    explorer.get_field("n").press("Escape")
    expect(explorer.get_field("n")).to_have_value("10")
    explorer.fill_field("n", "many")
    with explorer.expect_scene_change():
        explorer.get_slider("most_n").press("End")
    expect(explorer.get_field("n")).to_have_value("10000")
    expect(page.locator(".problem:visible")).to_have_count(0)


def test_input_is_applied_without_an_apply_button(explorer):
    with explorer.expect_scene_change():
        explorer.get_field("n").fill("4e1")
    expect(explorer.get_field("n")).to_have_value("4e1")
    with explorer.expect_scene_change():
        explorer.get_field("chance", 0).fill("1%")
    assert (explorer.scene.n, explorer.scene.probabilities[0]) == (40, 0.01)
    expect(explorer.get_field("n")).to_have_value("40")
    explorer.select_example("vertical")
    assert explorer.scene == load_scene("vertical")
    expect(explorer.get_field("chance", 0)).to_have_value("50%")


def test_points_shift_view_and_conditions_are_editable_as_text(visit, page):
    explorer = visit("horizontal")
    explorer.type("shape.points", "0, 0\n1.23456789\t2\n", 0)
    before = explorer.scene
    explorer.get_field("move.shift", 0).fill("1/4, 0")
    explorer.press("Enter")
    assert explorer.scene.models[0].shape.points == ((0.25, 0), (1.48456789, 2))
    explorer.press("Control+z")
    assert explorer.scene == before

    explorer.fill_field("view.x", "5, 2")
    expect(explorer.get_field_error("view.x")).to_be_visible()
    explorer.type("view.x", "5 to 9")
    assert explorer.scene.view.x == (5, 9)
    expect(page.locator(".problem:visible")).to_have_count(0)
    explorer.type("conditions", "Speed, y")
    expect(page.locator("#plane .label.x")).to_have_text("Speed")


def test_slider_released_at_its_initial_value_ends_the_preview(visit, page):
    explorer = visit("psychophysics")
    before, handles, slider = (
        explorer.scene,
        page.locator(".handle"),
        explorer.get_slider("value.a", 0),
    )
    handle_count, initial_value = handles.count(), slider.input_value()
    slider.dispatch_event("pointerdown")
    for value, expected_text in ("4", "4"), (initial_value, "3"):
        slider.evaluate("(slider, value) => { slider.value = value }", value)
        slider.dispatch_event("input")
        expect(explorer.get_field("value.a", 0)).to_have_value(expected_text)
    expect(handles).to_have_count(0)
    slider.dispatch_event("pointerup")
    expect(handles).to_have_count(handle_count)
    explorer.wait_until_idle()
    assert explorer.scene == before


def test_arrow_keys_step_a_slider_regardless_of_response_timing(visit, page):
    explorer = visit(load_scene("curves").replace(n=2))
    slider = explorer.get_slider("most_n")
    for _ in range(3):  # which all round to an N of 2
        slider.press("ArrowRight")
        explorer.wait_for_edits()
    explorer.set_network_delay(100)
    for _ in range(3):
        with page.expect_response("**/api/frame"):
            slider.press("ArrowRight")
            slider.press("ArrowRight")
    explorer.wait_for_edits()
    assert float(slider.input_value()) == pytest.approx(0.3 + 9 * 0.02)
    assert explorer.scene.n == 3
