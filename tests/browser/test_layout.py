"""No text is clipped or overlaps, and the plane keeps its size, at phone to desktop sizes."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from geometry import load_scene
from geometry.editing.model_list import add_model
from geometry.scene.presets import PRESET_GROUPS
from tests.browser.explorer import TAB_BY_PANE, Explorer
from tests.servers import create_server

FIND_TEXT_DEFECTS_JS = Path(__file__).with_name("text_faults.js").read_text()
LAPTOP_SIZE = 1366, 650
VIEWPORT_SIZES = (390, 844), (820, 1180), (1920, 1080), LAPTOP_SIZE
EMBED_SIZES = (390, 720), (760, 720), (1000, 720)
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
LONG_NAMES = "Exponential forgetting with a floor", "Power-law forgetting with a floor"


def make_long_name_scene(model_count=2, **changes):
    scene = load_scene("rounded")
    models = [
        model.replace(name=name) for model, name in zip(scene.models, LONG_NAMES, strict=True)
    ]
    scene = scene.replace(models=models, **changes)
    while len(scene.models) < model_count:
        scene = add_model(scene)
    return scene


def resize_viewport(page, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))


def measure_bounds(page, selector="#plane .plot"):
    """Wait until `selector` matches, and return its bounding box with the page scrolled to 0."""
    expression = (
        "(scrollTo(0, 0), document.querySelector(selector)?.getBoundingClientRect().toJSON())"
    )
    return page.wait_for_function(f"selector => {expression}", arg=selector).json_value()


def find_defects_in_tabs(explorer, panes=()):
    """Return the text defects of every tab and of `panes`, at each of `VIEWPORT_SIZES`."""
    page, defects, plane_bounds_by_size = explorer.page, [], {}
    page.evaluate("document.body.style.opacity = 0")  # keeps the layout, skips the painting
    tabs = page.locator("[role=tab]").evaluate_all("tabs => tabs.map(tab => tab.id.slice(4))")
    for tab in [*tabs[::-1], *panes]:
        explorer.open_tab(tab)
        explorer.wait_until_idle()
        for size in VIEWPORT_SIZES:
            resize_viewport(page, size)
            defects += [
                f"{tab} at {size}: {defect}" for defect in page.evaluate(FIND_TEXT_DEFECTS_JS)
            ]
            assert plane_bounds_by_size.setdefault(size, plane := measure_bounds(page)) == plane
        assert max(plane["width"], plane["height"]) >= 360
        if tab in ("maps", "terms"):
            map_bounds = measure_bounds(page, "#maps .plot")
            assert max(map_bounds["width"], map_bounds["height"]) >= 190
    return defects


def find_defects_in_embed(embed):
    page, defects = embed.page, []
    embed.wait_until_idle()  # on a slow CPU the verdict arrives after the frame
    for size in EMBED_SIZES:
        resize_viewport(page, size)
        defects += [f"at {size}: {defect}" for defect in page.evaluate(FIND_TEXT_DEFECTS_JS)]
        expect(page.locator("#about h1")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollHeight") == size[1]
    return defects


@pytest.mark.parametrize("names", PRESET_GROUPS.values(), ids=PRESET_GROUPS)
def test_presets_have_no_text_defects_in_any_tab_or_embed(new_page, server, names):
    explorer = Explorer(new_page(), server.url, names[0])
    embed, defects = Explorer(new_page(), f"{server.url}embed", names[0]), {}
    for name in names:
        explorer.open_scene(name)
        embed.open_scene(name)
        defects[name] = find_defects_in_tabs(explorer) + find_defects_in_embed(embed)
    assert {name: messages for name, messages in defects.items() if messages} == {}


@pytest.mark.parametrize(
    "scene", [make_long_name_scene(), make_long_name_scene(6), "murdock"], ids=["2", "6", "law"]
)
def test_panes_have_no_text_defects_with_long_names_or_six_models(page, server, scene):
    assert find_defects_in_tabs(Explorer(page, server.url, scene), TAB_BY_PANE) == []


def test_an_embed_of_three_models_has_its_title_note_and_verdict(page, server):
    embed = Explorer(page, f"{server.url}embed", make_long_name_scene(3, note="A long note. " * 20))
    assert find_defects_in_embed(embed) == []
    for selector in "#note", "#sentence", "#bars", "#posterior-2":
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("query", ["plane", "pane", "map-1", "figure-evidence&tab=evidence"])
def test_full_window_view_uses_large_fonts(page, server, query):
    Explorer(page, f"{server.url}?full={query}", make_long_name_scene()).wait_until_idle()
    for size in VIEWPORT_SIZES:
        resize_viewport(page, size)
        assert page.evaluate(FIND_TEXT_DEFECTS_JS) == []
    font_sizes_js = "ticks => ticks.map(tick => parseFloat(getComputedStyle(tick).fontSize))"
    assert max(page.locator(".tick").evaluate_all(font_sizes_js)) > LAPTOP_SIZE[1] / 40


def test_defect_check_detects_clipped_and_overlapping_text(explorer, page):
    explorer.wait_until_idle()
    page.add_style_tag(content="#verdict { height: 90px } .tick.x { left: 50% !important }")
    defects = page.evaluate(FIND_TEXT_DEFECTS_JS)
    assert any(defect.startswith("cut: Favours") for defect in defects)
    assert "1 over 0" in defects


def test_every_axis_has_two_distinct_unclipped_tick_labels(new_page, server):
    explorer = Explorer(page := new_page(**PHONE_OPTIONS), server.url)
    for low, high in (-1.9, 1.9), (0.01, 0.98), (1000.1, 1000.47), (-4e5, 4.9e5):
        explorer.open_scene(make_long_name_scene(view={"x": (low, high), "y": (low, high)}))
        explorer.wait_until_idle()
        for axis in "xy":
            assert len(set(page.locator(f"#plane .tick.{axis}").all_text_contents())) >= 2
        assert page.evaluate(FIND_TEXT_DEFECTS_JS) == []


def test_plane_bounds_are_constant_during_a_drag(explorer, page):
    before, paint_count = measure_bounds(page), page.evaluate("paints.length")
    explorer.drag_through(explorer.scene.models[0].shape.points[0], (1.5, 1.9), release=False)
    page.wait_for_function("count => paints.length > count", arg=paint_count)
    assert measure_bounds(page) == before
    with explorer.expect_scene_change():
        page.mouse.up()
    assert measure_bounds(page) == before


def test_plane_stays_visible_with_a_formula_or_slider_on_a_phone(new_page, server):
    explorer = Explorer(page := new_page(**PHONE_OPTIONS), server.url)
    with explorer.expect_scene_change():
        explorer.get_button("Type a formula").click()
    for control in explorer.get_field("y", 0), explorer.get_slider("most_n"):
        control.evaluate("control => control.scrollIntoView({block: 'end'})")
        expect(control).to_be_in_viewport(ratio=0.95)
        expect(page.locator("#plane .plot")).to_be_in_viewport(ratio=0.99)


def test_tooltip_and_qr_code_fit_in_a_phone_viewport(new_page, server):
    explorer = Explorer(page := new_page(**PHONE_OPTIONS), server.url, make_long_name_scene())
    for term in page.locator("#maps .term").all():
        term.scroll_into_view_if_needed()
        term.tap()
        expect(page.locator("#tip")).to_be_in_viewport(ratio=1)
    explorer.get_button("Share").click()
    explorer.get_button("QR code").click()
    page.wait_for_function("document.querySelector('#qr').naturalWidth")
    expect(page.locator("#qr")).to_be_in_viewport(ratio=1)


def test_trailing_slash_redirects_and_not_found_page_links_to_the_explorer(page):
    with create_server(prefix="/occam/") as server:
        page.goto(f"{server.url}gallery/?from=course#top")
        expect(page).to_have_url(f"{server.url}gallery?from=course#top")
        page.goto(f"{server.url}no/such/page/")
        page.get_by_role("link", name="Open the explorer").click()
        expect(page).to_have_url(re.compile(f"{re.escape(server.url)}#"))
