"""The Open dialog shows its file's name, and assigns shapes to the selected models."""

from playwright.sync_api import expect

from tests.browser.open_dialog import OpenDialog

DRAWING = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10">
<path id="Area" d="M1 1L9 2L5 9Z" fill="teal"/>
<circle id="Ring" cx="5" cy="5" r="2" fill="none" stroke="red"/></svg>"""


def test_a_drawing_suggests_which_shapes_are_filled(explorer, page):
    opening = OpenDialog(explorer).drop_file(DRAWING)
    ring, area = opening.dialog.get_by_label("Filled").all()
    assert (ring.is_checked(), area.is_checked()) == (False, True)
    ring.check()
    opening.wait_for_preview().confirm_import()
    assert [shape.dimension for shape in explorer.scene.shapes] == [2, 2]
    expect(page.locator("#maps .paint [fill-rule]")).to_have_count(8)


def test_a_files_curve_can_replace_the_third_model(visit):
    explorer = visit("razor")
    before, opening = explorer.scene, OpenDialog(explorer).drop_file(DRAWING)
    opening.set_answers(**{"curve-0": "", "curve-1": "", "curve-2": "0"})
    expect(opening.get_curve_preview(2)).to_be_visible()
    expect(opening.get_curve_preview(0)).to_have_count(0)
    opening.confirm_import()
    assert explorer.scene.models[:2] == before.models[:2]
    assert (explorer.scene.names[2], explorer.scene.shapes[2].dimension) == ("Ring", 1)


def test_the_dialog_names_its_file_and_a_late_preview_does_not_reopen_it(explorer, page):
    table = {"name": "<b>day 2.csv", "mimeType": "text/csv", "buffer": b"x,y\n1,2\n3,4\n"}
    dialog = page.locator("#open-dialog")
    with page.expect_response("**/api/file"), explorer.hold_requests():
        page.set_input_files("#file-picker", table)
        expect(dialog.locator("h2")).to_have_text("Open <b>day 2.csv")
        page.keyboard.press("Escape")
    expect(dialog).to_have_attribute("aria-busy", "false")
    expect(dialog).to_be_hidden()
    explorer.get_button("Open").click()
    expect(dialog.locator("h2")).to_have_text("Open")
