"""The pages that link to the explorer: Fig. 5, the gallery, the guide and the designer."""

import re

import pytest
from playwright.sync_api import expect

from geometry import load_scene, to_link
from geometry.scene.presets import PRESET_GROUPS
from tests.browser.test_models import make_six_model_scene


def build_designer_url(url, scene):
    return f"{url}experiment#scene={to_link(scene, '').removeprefix('#')}"


def test_figure_5_exports_and_opens_a_row(explorer, page):
    page.get_by_role("link", name="Fig. 5").click()
    expect(page.locator(".heatmaplayer:has(image)")).to_have_count(16)
    assert explorer.download_file(explorer.get_button("PDF")).read_bytes().startswith(b"%PDF")
    page.locator(".task .nsewdrag").nth(5).click(force=True)
    page.wait_for_url("**/#v4.*")
    explorer.wait_until_loaded()
    assert explorer.scene == load_scene("point")


def test_gallery_opens_a_preset_and_undo_restores_the_previous_scene(explorer, page):
    explorer.type("n", "77")
    page.get_by_role("link", name="Gallery").click()
    expect(page.locator(".cards img")).to_have_count(sum(map(len, PRESET_GROUPS.values())))
    page.get_by_role("heading", name=load_scene("recall").title, exact=True).click()
    explorer.wait_until_loaded()
    assert explorer.scene == load_scene("recall")
    explorer.press("Control+z")
    assert explorer.scene.n == 77


def test_guide_shows_computed_examples_and_links_to_their_scenes(used_tab, server):
    (page := used_tab).goto(f"{server.url}guide")
    expect(page.locator(".inset").first.locator(".key li")).to_contain_text(
        ["Point", "Line", "Disc"]
    )
    expect(page.locator(".inset").first).to_be_in_viewport(ratio=1)
    for text in "1,280 to 1", "2.5 × 10⁻¹²", "1.8 to 1 for some effect":
        expect(page.locator("main")).to_contain_text(text)
    page.get_by_role("link", name="10,000").click()
    expect(page.locator("#headline strong")).to_have_text("18 to 1")
    page.go_back()
    page.get_by_role("link", name="Try it").nth(1).click()
    expect(page.locator("#headline strong")).to_have_text("1.4 to 1")
    expect(page.locator(".posterior", has_text="73.8%")).to_be_visible()
    page.go_back()
    page.locator(".topic:has(h3:text-is('Volume')) > a").click()
    expect(page.locator(".map")).to_have_attribute("data-name", "volume")


@pytest.mark.parametrize(("path", "links"), [("guide", ".topic > a"), ("gallery", ".cards a")])
def test_back_navigation_restores_the_scroll_position(used_tab, server, path, links):
    (page := used_tab).goto(f"{server.url}{path}")
    link = page.locator(links).nth(10)
    link.scroll_into_view_if_needed()
    scroll_y = page.evaluate("scrollY")
    assert scroll_y > 400
    link.click()
    expect(page.locator("#plane")).to_be_visible()
    page.go_back()
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == pytest.approx(scroll_y, abs=2)


def test_the_designers_observer_opens_on_the_maps(used_tab, server):
    (page := used_tab).goto(f"{server.url}experiment")
    for term in "curvature", "boundary":
        page.get_by_label(f"Weight of {term}").fill("0")
    rounded = page.locator("#observer-scores tr", has_text="Rounded")
    expect(rounded.locator("td").nth(-2)).to_have_text(re.compile(r"^(84\.9|85\.[01])%"))
    rounded.get_by_role("link").click()
    expect(page.locator("#maps > .key")).to_contain_text("Observer")


def test_the_designers_sliders_start_from_the_scene(used_tab, server):
    scene = load_scene("rounded").replace(observer={"volume": 2, "curvature": 4.321})
    (page := used_tab).goto(build_designer_url(server.url, scene))
    expect(page.get_by_label("Weight of volume")).to_have_value("2")
    page.get_by_label("Weight of boundary").fill("0")
    page.reload()
    expect(page.locator("[data-weight] output")).to_have_text(["1", "1", "2", "4.321", "0"])
    link = page.locator("#observer-scores a").get_attribute("href")
    assert load_scene(link).observer == scene.observer.replace(boundary=0)


def test_point_model_and_observations_use_different_markers_in_play(used_tab, server):
    (page := used_tab).goto(build_designer_url(server.url, make_six_model_scene()))
    page.click("#take-part[href]")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#stimulus .dot")).to_have_css("stroke-linecap", "square")
    expect(page.locator("#stimulus .dots")).to_have_css("stroke-linecap", "round")
