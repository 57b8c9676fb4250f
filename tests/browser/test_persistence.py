"""Edits persist across navigation, and the page makes no unrequested edit."""

from playwright.sync_api import expect

from geometry import load_scene, to_link
from tests.browser.explorer import Explorer


def test_scene_and_undo_history_persist_across_navigation_and_are_per_tab(explorer, page):
    explorer.type("n", "33")
    edited_scene = explorer.scene
    other = Explorer(page.context.new_page(), explorer.url, "vertical")
    other.type("n", "44")
    explorer.reload()
    assert (explorer.scene, other.scene.n) == (edited_scene, 44)

    page.goto(f"{explorer.url}healthz")
    Explorer(page, explorer.url, "point")
    page.get_by_role("link", name="Explore").click()
    page.wait_for_url(to_link(edited_scene, explorer.url))
    explorer.wait_until_loaded()
    for scene in "point", edited_scene, "curves":
        explorer.press("Control+z")
        assert explorer.scene == load_scene(scene)

    other.get_button("Open").click()
    expect(other.page.locator("#recent .scene img")).to_have_count(2)
    with other.expect_scene_change():
        other.page.locator("#recent .scene").last.click()
    assert other.scene == edited_scene


def test_going_back_twice_leaves_the_newer_scene_in_the_recent_list(explorer, page):
    explorer.type("n", "33")
    page.goto(f"{explorer.url}healthz")
    page.goto(explorer.url)
    explorer.wait_until_loaded()
    explorer.type("n", "44")
    newer = explorer.scene
    page.go_back()
    page.go_back()
    explorer.wait_until_loaded()
    assert explorer.scene.n == 33
    assert explorer.recent_scenes == [newer]
    explorer.type("sigma", "2")
    assert explorer.recent_scenes == [explorer.scene, newer]


def test_unfinished_line_does_not_modify_a_preset_in_an_older_browser(explorer, page):
    page.evaluate("delete AbortSignal.timeout")
    page.keyboard.press("l")
    explorer.click((-1, 0), (0, 1.5))
    explorer.select_example("vertical")
    expect(page.locator("#pencil path")).to_have_attribute("d", "")
    explorer.get_button("Move (V)").click()
    explorer.wait_for_edits()
    assert explorer.scene == load_scene("vertical")
