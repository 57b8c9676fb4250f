"""In-page help: tooltips, the tour and the scene's note."""

import pytest
from playwright.sync_api import expect

from dashboard.pages.explorer.view_state import TERMS
from geometry import METHODS, load_scene
from tests.browser.explorer import PHONE_OPTIONS, Explorer

DISABLE_STORAGE_JS = """for (const name of ["localStorage", "sessionStorage"])
  Object.defineProperty(window, name, {get() { throw new DOMException("", "SecurityError") }})"""


def get_term(page, label):
    return page.locator(".term").get_by_text(label, exact=True).first


def get_plane_bounds(page):
    bounds = page.locator("#plane .plot").bounding_box()
    return bounds | {"y": bounds["y"] + page.evaluate("scrollY")}


def test_term_tooltip_opens_on_hover_and_on_focus(explorer, page):
    tooltip = page.locator("#tip")
    get_term(page, "Bayes factor").hover()
    expect(tooltip).to_have_text(TERMS["Bayes factor"])
    page.mouse.move(0, 0)
    expect(tooltip).to_be_hidden()
    explorer.get_button("+ Add").focus()
    for name in "prior", "posterior":
        page.keyboard.press("Tab")
        expect(tooltip).to_be_visible()
        expect(tooltip).to_have_text(TERMS[name])
    page.keyboard.press("Escape")
    expect(tooltip).to_be_hidden()


def test_term_tooltip_opens_on_tap_even_inside_a_label(new_page, server):
    Explorer(page := new_page(**PHONE_OPTIONS), server.url).wait_until_idle()
    tooltip = page.locator("#tip")

    def assert_tooltip_on_tap(target, text):
        target.scroll_into_view_if_needed()
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        target.tap()
        expect(tooltip).to_be_visible()
        expect(tooltip).to_have_text(text)

    for name in "Bayes factor", "Fisher length", "σ":
        assert_tooltip_on_tap(get_term(page, name), TERMS[name])
    expect(page.locator("input:focus")).to_have_count(0)  # focus would open the keyboard
    assert_tooltip_on_tap(page.locator(".ramp").first, TERMS["nats"])
    page.tap(".display summary")
    expect(tooltip).to_be_hidden()
    assert_tooltip_on_tap(get_term(page, "BIC"), METHODS["bic"].summary)


def test_tour_is_completed_by_keyboard_with_the_why_tab_open(visit, page):
    explorer = visit(tab="evidence")
    step, plane_bounds = page.locator("#tour li:visible"), get_plane_bounds(page)
    expect(step).to_have_count(0)
    explorer.get_button("Tour").press("Enter")
    expect(explorer.get_button("Show me")).to_be_focused()
    for step_number, key in enumerate(["ArrowUp", "ArrowUp", "5", "Enter"], 1):
        expect(step).to_contain_text(f"{step_number} of 4")
        expect(step).to_be_in_viewport(ratio=1)
        assert get_plane_bounds(page) == plane_bounds
        explorer.get_button("Show me").press("Enter")
        page.keyboard.press(key)
    expect(step).to_contain_text("That is the tour")


def test_the_tour_can_be_skipped_through_and_the_page_needs_no_storage(page, server):
    page.add_init_script(DISABLE_STORAGE_JS)
    explorer = Explorer(page, server.url)
    explorer.get_button("Tour").click()
    explorer.get_button("Next").click()
    expect(page.locator("#tour li:visible")).to_contain_text("2 of 4")
    explorer.get_button("End the tour").click()
    expect(page.locator("#tour")).to_be_hidden()
    explorer.type("n", "12")
    explorer.press("Control+z")
    assert explorer.scene.n == 10


@pytest.mark.parametrize("path", ["", "embed"])
def test_note_persists_through_edits_and_is_marked_when_stale(visit, page, server, path):
    explorer = Explorer(page, server.url + path, scene := load_scene("razor"))
    plane_bounds, note = get_plane_bounds(page), page.locator("#note")
    explorer.drag_through(scene.probe, (0.5, 1))
    expect(note).to_have_text(scene.note)
    explorer.type("n", "120")
    expect(note).to_have_text(f"As it first stood: {scene.note}")
    assert get_plane_bounds(page) == plane_bounds
    page.focus("#handle-0-0")
    explorer.press("ArrowUp")
    assert (explorer.scene.title, get_plane_bounds(page)) == ("", plane_bounds)
    for _ in range(2):
        explorer.press("Control+z")
    expect(note).to_have_text(scene.note)
