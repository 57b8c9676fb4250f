"""Links, saved files, embeds and the report reproduce the displayed scene."""

import shutil

import pytest
from playwright.sync_api import expect

from geometry import evaluate, load_scene, to_link
from tests.browser.open_dialog import OpenDialog


def test_pasted_link_loads_and_a_corrupt_link_preserves_the_scene(explorer, page):
    explorer.type("n", "33")
    edited_scene, link = explorer.scene, to_link(load_scene("ring"), "https://elsewhere.example/")
    explorer.open_scene("point")
    explorer.press("Control+z")
    assert explorer.scene == edited_scene

    page.evaluate("hash => { location.hash = hash }", link.partition("#")[2][:-20])
    expect(explorer.problem).to_contain_text("cut short")
    assert explorer.scene == edited_scene

    expect(OpenDialog(explorer).submit_text(link.replace("#v4.", "#v99.")).problem).to_contain_text(
        "newer"
    )
    page.fill("#pasted", f"{link[:70]}\n{link[70:]}.")
    with explorer.expect_scene_change():
        page.click("#open-pasted")
    assert explorer.scene == load_scene("ring")


def test_corrupt_link_on_first_load_shows_an_error(used_tab, server):
    used_tab.goto(to_link(load_scene("ring"), server.url)[:-20])
    expect(used_tab.locator("#problem")).to_contain_text("cut short")
    expect(used_tab.locator(".handle")).to_have_count(4)


def test_share_copies_without_the_clipboard_api_and_saves_and_embeds(explorer, page):
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.evaluate(
        "addEventListener('copy', () => { window.copied = document.activeElement.value })"
    )
    explorer.get_button("Share").click()
    explorer.type("title", "For Tuesday")
    explorer.get_button("Copy link").click()
    assert page.wait_for_function("window.copied").json_value() == explorer.link
    explorer.get_button("QR code").click()
    expect(page.locator("#qr")).to_be_visible()
    shared_scene, file = explorer.scene, explorer.download_file(explorer.get_button("Save as JSON"))
    assert load_scene(file) == shared_scene

    page.keyboard.press("Escape")
    embed_html = page.input_value("#embed-text")
    explorer.open_scene("point")
    with explorer.expect_scene_change():
        page.set_input_files("input[type=file]", file)
    assert explorer.scene == shared_scene

    page.goto(f"{explorer.url}healthz")
    page.set_content(embed_html)
    embed_frame = page.frame_locator("iframe")
    expect(embed_frame.locator("h1")).to_have_text("For Tuesday")
    expect(embed_frame.locator(".handle")).to_have_count(4)
    expect(embed_frame.locator("header")).to_be_hidden()


def test_copied_link_includes_pending_text_and_escape_keeps_the_note(explorer, page):
    page.evaluate("() => { navigator.clipboard.writeText = async text => window.copied = text }")
    explorer.get_button("Share").click()
    with explorer.hold_requests():
        explorer.get_field("title").fill("Fresh")
        explorer.get_button("Copy link").click()
    assert load_scene(page.wait_for_function("window.copied").json_value()).title == "Fresh"

    explorer.fill_field("note", "long " * 2000)
    expect(explorer.get_field_error("note")).to_contain_text("characters")
    explorer.get_field("note").fill("Look at the bend")
    explorer.press("Escape")
    expect(page.locator("#share-dialog")).to_be_hidden()
    expect(page.locator("#about :is(h1, #note)")).to_have_text(["Fresh", "Look at the bend"])


def test_names_and_notes_are_html_escaped(visit, page):
    text, scene = "<img src=x><b>**$a$**%{x}\"'", load_scene("rounded")
    models = [
        model.replace(name=text + suffix) for model, suffix in zip(scene.models, "12", strict=True)
    ]
    fields = {"title": text, "note": text, "axes": [text] * 2, "panels": ["misfit_1"] * 4}
    explorer = visit(scene.replace(models=models, **fields))
    explorer.hover((1, 1))
    for selector in "#verdict", "h1", "#note", "#models", "#tip", "#plane", ".map figcaption":
        expect(page.locator(selector).first).to_contain_text(text)
    expect(explorer.get_field("name", 0)).to_have_value(f"{text}1")
    for pane in "numbers", "evidence":
        expect(page.locator("img[src=x]")).to_have_count(0)
        explorer.open_tab(pane)
        expect(explorer.get_part(pane)).to_contain_text(text)
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_downloaded_report_is_self_contained(visit, new_page, tmp_path):
    explorer = visit(scene := load_scene("recall"))
    OpenDialog(explorer).submit_text("x,y\n46,30\n42,23\n40,15").confirm_import(
        rows="separate", n=int(scene.trials[0])
    )
    expect(explorer.sentence).to_contain_text("Favours")
    file = shutil.copy(explorer.export_file("Report"), tmp_path / "report.html")

    requested_urls, page = [], new_page(viewport={"width": 390, "height": 844})
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(file.as_uri())
    expected = evaluate(scene, [[46, 30], [42, 23], [40, 15]], rows="separate").frame
    actual = page.locator(".numbers data").first.get_attribute("value")
    assert float(actual) == pytest.approx(expected["log_bayes_factor"][0], rel=1e-12)
    assert [url for url in requested_urls if not url.startswith("data:")] == [file.as_uri()]
    assert page.locator(".plot:visible").count() >= 4
    assert page.evaluate("[...document.images].every((each) => each.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
