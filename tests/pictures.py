"""Regenerate the screenshots in docs/: ``python -m tests.pictures``."""

import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.explorer import Explorer
from tests.browser.open_dialog import OpenDialog
from tests.programs import launch_chromium
from tests.servers import ROOT, create_server

DOCS_DIRECTORY = ROOT / "docs"
LAPTOP_VIEWPORT = {"width": 1366, "height": 650}


def save_screenshot(filename, target):
    """Write a screenshot of `target`, a page or a locator, to docs/`filename`."""
    image = Image.open(io.BytesIO(target.screenshot(animations="disabled"))).convert("RGB")
    image.save(DOCS_DIRECTORY / filename, optimize=True)
    print(f"{filename:16}{(DOCS_DIRECTORY / filename).stat().st_size // 1000} kB")


def save_page_screenshot(filename, explorer):
    """Clear hover and focus, wait for pending requests, and save a screenshot of the page."""
    explorer.page.mouse.move(0, 0)
    explorer.page.evaluate("document.activeElement.blur()")
    explorer.wait_for_edits()
    explorer.wait_until_idle()
    save_screenshot(filename, explorer.page)


def save_drawing_screenshots(explorer):
    """Capture the first screen, the Terms tab of a drawn curve, and the Evidence tab."""
    save_page_screenshot("explorer.png", explorer)
    explorer.page.click("[data-tool=spline]")
    x = np.linspace(-1.5, 1, 30)
    explorer.drag_through(*np.column_stack([x, -0.6 + 0.45 * np.sin(2.6 * x + 2)]), steps=1)
    explorer.type("name", "My wave", 0)
    explorer.open_tab("terms")
    save_page_screenshot("terms.png", explorer)
    explorer.open_scene("razor")
    explorer.open_tab("evidence")
    save_page_screenshot("evidence.png", explorer)


def save_data_screenshots(explorer):
    """Capture the Open dialog, the Fits tab and the report for the table in docs/example.md."""
    (table,) = re.findall(
        r"```csv\n(.*?)```", (DOCS_DIRECTORY / "example.md").read_text("utf-8"), re.S
    )
    with explorer.expect_scene_change():
        explorer.page.select_option("#examples", "murdock")
    upload = {"name": "murdock.csv", "mimeType": "text/csv", "buffer": table.encode()}
    opening = OpenDialog(explorer).pick_file(upload).set_roles("condition", "value", "n")
    save_screenshot("open.png", opening.dialog)
    opening.confirm_import()
    explorer.open_tab("fits")
    save_page_screenshot("fits.png", explorer)
    report_html = explorer.export_file("Report").read_text("utf-8")
    explorer.page.goto("about:blank")
    explorer.page.set_content(report_html)
    terms_box = explorer.page.locator("table.terms").bounding_box()
    explorer.page.set_viewport_size(
        {"width": 860, "height": int(terms_box["y"] + terms_box["height"]) + 16}
    )
    save_screenshot("report.png", explorer.page)


def main():
    with create_server() as server, sync_playwright() as playwright:
        browser = launch_chromium(playwright)

        def open_explorer(path="", viewport=LAPTOP_VIEWPORT):
            page = browser.new_page(viewport=viewport, color_scheme="light")
            return Explorer(page, server.url + path, "razor" if path else None)

        save_drawing_screenshots(open_explorer())
        save_data_screenshots(open_explorer())
        save_page_screenshot("embed.png", open_explorer("embed", {"width": 900, "height": 720}))


if __name__ == "__main__":
    main()
