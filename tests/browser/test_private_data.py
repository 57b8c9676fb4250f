"""A table's rows persist in the tab through undo and reload, and appear in no shared output."""

import json
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import expect

from geometry import load_scene
from tests.browser.open_dialog import OpenDialog

MARKER = "0.8713579"
TABLE = f"dose,response\n1,{MARKER}\n2,2.1\n3,2.8\n4,4.3\n5,4.9"
SCENE = {
    "version": 4,
    "conditions": {"name": "dose", "values": [1, 2, 3, 4, 5]},
    "models": [
        {"source": {"law": law, "parameters": [{"name": "a", "range": [0, 3]}]}}
        for law in ("a*dose", "a*sqrt(dose)")
    ],
}


def test_raw_values_persist_through_reload_and_undo_but_are_never_shared(visit, page, server):
    explorer = visit(SCENE)
    OpenDialog(explorer).paste_text(TABLE).confirm_import()
    explorer.open_tab("maps")
    explorer.wait_until_idle()
    headline, map_count = explorer.headline.inner_text(), page.locator("#maps canvas").count()
    assert "to 1" in headline and map_count

    def assert_verdict_unchanged():
        explorer.wait_until_idle()
        expect(explorer.headline).to_have_text(headline, use_inner_text=True)
        expect(page.locator("#maps canvas")).to_have_count(map_count)
        assert MARKER in explorer.recent_scenes[0].to_json(include_private=True)

    explorer.reload()
    assert_verdict_unchanged()
    explorer.press("Control+z")
    assert explorer.scene.data is None
    explorer.press("Control+y")
    assert_verdict_unchanged()

    explorer.get_button("Share").click()
    expect(page.locator("#link-note")).to_contain_text("The link holds no data")
    saved = explorer.download_file(page.locator("#share-dialog [data-command=save]")).read_text()
    sources = [explorer.link, page.input_value("#link-text"), json.loads(saved)]
    sources.append(page.input_value("#embed-text").split('"')[1])
    page.goto(f"{server.url}experiment")
    page.click("[data-value=own]")
    sources.append(parse_qs(urlparse(page.evaluate("location.href")).fragment)["scene"][0])
    for source in sources:
        scene = load_scene(source)
        assert not scene.data.means.size and MARKER not in scene.to_json(include_private=True)
