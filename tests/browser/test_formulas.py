"""Typed models: their formulas, constants and priors."""

import numpy as np
import pytest
from playwright.sync_api import expect


def type_formula(explorer, y):
    explorer.click_button("Type a formula")
    expect(explorer.get_field("x", 0)).to_be_focused()
    expect(explorer.notice).to_contain_text("drawing was replaced by a formula")
    explorer.fill_field("x", "t", 0)
    explorer.type("y", y, 0)


def test_a_formula_with_a_slider(explorer):
    type_formula(explorer, "k*t")
    with explorer.expect_scene_change():
        explorer.get_slider("value.k", 0).press("End")
    assert explorer.scene.shapes[0].bounds == pytest.approx(np.array([[-1, -2], [1, 2]]))
    explorer.fill_field("y", "log(t)", 0)
    expect(explorer.get_field_error("y", 0)).to_contain_text("no value at t = −")
    explorer.type("low.t", "0.5", 0)  # makes the formula valid
    expect(explorer.get_field_error("y", 0)).to_be_hidden()
    explorer.reload()
    expect(explorer.get_field("y", 0)).to_have_value("log(t)")


def test_typing_with_pauses_on_a_slow_network_loses_no_text_or_setting(visit, page):
    explorer = visit("psychophysics")
    before, field = explorer.scene, explorer.get_field("y", 0)
    explorer.set_network_delay(150)
    field.select_text()
    for letters in "ex", "p(t*l", "n(", "b))":
        with page.expect_request("**/api/frame"):  # the next keys precede its response
            page.keyboard.type(letters)
    page.keyboard.press("Enter")
    explorer.wait_for_edits()
    expect(field).to_have_value("exp(t*ln(b))")
    expect(field).to_be_focused()
    expect(page.locator(".problem:visible")).to_have_count(0)
    assert explorer.scene.models[0].source == before.models[0].source.replace(y="exp(t*ln(b))")
    explorer.press("Control+z")
    assert explorer.scene == before


def test_formula_is_a_region_with_u_and_a_curve_without(explorer):
    type_formula(explorer, "u")
    explorer.type("high.u", "1.5", 0)
    assert np.allclose(explorer.scene.shapes[0].bounds, [(-1, 0), (1, 1.5)])
    explorer.type("y", "t^2", 0)
    assert explorer.scene.shapes[0].dimension == 1
    expect(explorer.get_field("high.u", 0)).to_be_hidden()


def test_rejected_text_is_not_applied_later_and_replacing_a_formula_notifies(explorer, page):
    type_formula(explorer, "t + 50")
    expect(page.locator(".outside")).to_contain_text("outside the view")
    explorer.click_button("Fit the view")
    expect(page.locator(".outside")).to_have_count(0)
    explorer.fill_field("y", "sqrt(t - 0.7)", 0)
    expect(page.locator(".problem:visible")).to_have_count(1)
    explorer.click_button("Move down")
    explorer.type("n", "12")
    assert explorer.scene.models[1].source.y == "t + 50"
    explorer.get_field("y", 0).press("Escape")
    expect(explorer.get_field("y", 0)).to_have_value("t + 50")
    expect(page.locator(".problem:visible")).to_have_count(0)

    before = explorer.scene
    page.focus("#handle-0-0")
    explorer.press("ArrowUp")
    expect(explorer.notice).to_contain_text("formula was replaced by a drawing")
    with explorer.expect_scene_change():
        explorer.notice.get_by_role("button", name="Undo").click()
    assert explorer.scene == before


def test_prior_is_selected_typed_and_reset_by_a_shape_change(visit, page):
    explorer = visit("psychophysics", "estimates")
    expect(explorer.get_part("estimates")).to_contain_text("t = 1.67 (95%: 1.42 to 1.93)")
    prior_select, ribbon = (
        explorer.get_field("spread", 0),
        page.locator("#plane .plot > .paint [fill-rule]"),
    )
    expect(prior_select.locator("[value=flat]")).to_have_text("Flat in t")
    expect(ribbon).to_have_count(0)
    explorer.type("prior.t", "cauchy(0.5, 0.1)", 0)
    expect(ribbon).to_be_visible()
    explorer.type("prior.t", "", 0)
    with explorer.expect_scene_change():
        prior_select.select_option("density")
    explorer.type("density", "1/(1 + (10*t - 5)^2)", 0)
    custom_prior_scene = explorer.scene

    explorer.fill_field("density", "t - 0.5", 0)
    expect(explorer.get_field_error("density", 0)).to_contain_text("negative near t = 0.")
    assert explorer.scene == custom_prior_scene

    explorer.click_button("Anything: a model that allows all in view")
    expect(explorer.notice).to_contain_text("prior is now Jeffreys’")
    expect(prior_select).to_have_value("jeffreys")
    with explorer.expect_scene_change():
        explorer.notice.get_by_role("button", name="Undo").click()
    assert explorer.scene == custom_prior_scene
    expect(explorer.notice).to_be_hidden()


def test_a_shared_slider_moves_both_models_in_one_step(visit, page):
    explorer = visit("psychophysics")
    start, other, slider = (
        explorer.scene,
        page.locator(".body").last,
        explorer.get_slider("value.a", 0),
    )
    expect(page.get_by_label("shared").first).to_be_checked()
    outline = other.get_attribute("d")
    slider.hover()
    page.mouse.down()
    slider.hover(position={"x": 10, "y": 5})
    expect(other).not_to_have_attribute("d", outline)
    with explorer.expect_scene_change():
        page.mouse.up()
    first, second = (model.source.constants[0].value for model in explorer.scene.models)
    assert first == second != 3
    explorer.press("Control+z")
    assert explorer.scene == start


def test_undo_reverts_a_pending_formula_edit_entirely(visit, page):
    explorer = visit("psychophysics")
    before, field = explorer.scene, explorer.get_field("y", 0)
    with explorer.hold_requests():
        field.fill("b*t^2")
        page.keyboard.press("Control+z")
    explorer.wait_for_edits()
    assert explorer.scene == before
    expect(field).to_have_value("b^t")
    expect(field).to_be_focused()
