"""Scenes with one condition, and with more than two."""

import pytest
from playwright.sync_api import expect

from geometry import load_scene, verdict_at
from tests.browser.explorer import get_center


def test_dragging_a_data_point_on_the_fits_updates_the_verdict(explorer, page):
    explorer.select_example("murdock")
    expect(page.locator("#tab-fits")).to_have_attribute("aria-selected", "true")
    expect(explorer.headline).to_contain_text("for Exponential")
    expect(explorer.get_button("Point (P)")).to_be_disabled()
    start, verdict, points = (
        explorer.scene,
        explorer.headline.inner_text(),
        page.locator("#fits .handle"),
    )
    expect(points).to_have_count(6)
    x, y = get_center(points.last)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 30, y - 100, steps=3)
    expect(explorer.headline).not_to_have_text(verdict, use_inner_text=True)
    with explorer.expect_scene_change():
        page.mouse.up()
    scene = explorer.scene
    assert scene.probe[:5] == pytest.approx(start.probe_mean[:5])
    assert scene.probe[5] > 0.25
    assert scene.data == start.data
    expect(explorer.sentence).to_have_text(verdict_at(scene, scene.probe).sentence)

    explorer.press("ArrowUp")
    assert explorer.scene.probe[5] == pytest.approx(scene.probe[5] + 0.01)
    explorer.click_button("Back to your data")
    assert explorer.scene == start
    expect(explorer.headline).to_have_text(verdict, use_inner_text=True)


def test_one_condition_shows_the_evidence_chart_instead_of_the_plane(visit, page):
    explorer = visit("sleep")
    expect(explorer.headline).to_contain_text("17 to 1 for Effect")  # BayesFactor gives 17.26
    expect(page.locator("#plane .label.x")).to_contain_text("Extra sleep (hours)")
    expect(page.locator("#tools .drawing:enabled")).to_have_count(0)
    bounds, (low, high) = page.locator("#plane .plot").bounding_box(), explorer.scene.view.x
    with explorer.expect_scene_change():
        page.mouse.click(bounds["x"] + bounds["width"] * -low / (high - low), bounds["y"] + 50)
    assert explorer.scene.probe == pytest.approx((0,), abs=0.03)
    expect(explorer.headline).to_contain_text("for No effect")
    explorer.click_button("Back to your data")
    explorer.type("prior.d", "cauchy(0, 1)", 0)
    expect(explorer.headline).to_contain_text("18 to 1 for Effect")  # and 18.42
    for pane in "evidence", "numbers", "estimates", "data":
        explorer.open_tab(pane)
        expect(explorer.get_part(pane).locator("h3").first).to_be_visible()


def test_changing_conditions_of_drawn_models_requires_confirmation(explorer, page):
    start, field = explorer.scene, explorer.get_field("conditions")
    for answer in "Dismiss", "Go ahead":
        field.fill("delay = 1, 3, 6")
        field.press("Enter")
        expect(explorer.notice).to_contain_text("needs exactly two conditions")
        expect(field).to_have_value("x, y")
        assert explorer.scene == start
        explorer.get_button(answer).click()
        explorer.wait_for_edits()
    assert explorer.scene.conditions.levels == (1, 3, 6)
    expect(explorer.get_field("law", 0)).to_have_value("a*exp(-b*delay)")
    with explorer.expect_scene_change():
        explorer.get_field("plane.1").select_option("3")
    expect(page.locator("#plane .label.y")).to_contain_text("6")
    for _ in range(2):
        explorer.press("Control+z")
    assert explorer.scene == load_scene("curves")
