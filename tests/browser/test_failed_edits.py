"""An edit that fails with a server error is retained, and the page still shows the scene."""

import pytest
from playwright.sync_api import expect

STROKE = (-1.5, -1), (-0.5, 0.5), (1, -1)


def draw_during_server_error(explorer):
    page = explorer.page
    page.keyboard.press("s")
    with explorer.expect_repaint():
        explorer.drag_through(*STROKE, release=False)
    page.route("**/api/frame", lambda route: route.fulfill(status=500, body=""))
    page.mouse.up()
    expect(page.locator("#failed-edits")).to_be_visible()


@pytest.mark.parametrize("recovery", ["retry", "reload"])
def test_stroke_is_recovered_after_a_server_error(explorer, page, recovery):
    explorer.wait_until_idle()
    start, headline = explorer.scene, explorer.headline.inner_text()
    outline = page.locator(".body").first.get_attribute("d")
    draw_during_server_error(explorer)
    explorer.wait_until_idle()
    expect(page.locator("#maps canvas").first).to_have_css("opacity", "1")
    expect(page.locator("#verdict")).to_have_css("opacity", "1")
    expect(explorer.headline).to_have_text(headline, use_inner_text=True)
    expect(page.locator(".body").first).to_have_attribute("d", outline)
    assert page.locator("#pencil path").get_attribute("d")
    assert explorer.scene == start

    page.unroute("**/api/frame")
    if recovery == "retry":
        explorer.click_button("Try again")
    else:
        explorer.reload()
        explorer.wait_for_edits()
    points = explorer.scene.models[0].shape.points
    assert [*points[0], *points[-1]] == pytest.approx([*STROKE[0], *STROKE[-1]], abs=0.06)
    expect(page.locator("#failed-edits")).to_be_hidden()
    assert not page.locator("#pencil path").get_attribute("d")


def test_a_failed_stroke_can_be_discarded(explorer, page):
    draw_during_server_error(explorer)
    explorer.get_button("Discard").click()
    expect(page.locator("#failed-edits")).to_be_hidden()
    expect(page.locator("#pencil path")).to_have_attribute("d", "")
