"""Page object for the explorer. The scene is read from the page's URL."""

from contextlib import contextmanager

import numpy as np

from geometry import load_scene, to_link

RECORD_PAINTS_JS = """
if (!window.paints) addEventListener("painted", ({target}) => {
  if (target.closest("#plane")) paints.push({time: performance.now(), size: target.width});
});
window.paints = [];
"""

DELAY_FETCH_JS = """delay => {
  const direct = (window.directFetch ??= fetch.bind(window));
  window.fetch = (...request) =>
    new Promise(done => setTimeout(done, delay)).then(() => direct(...request));
}"""

HOLD_FETCH_JS = """() => {
  const direct = window.fetch, held = new Promise(done => { window.release = done });
  window.fetch = (...request) => held.then(() => direct(...request));
}"""

SET_HASH_JS = """hash => new Promise(resolve => {
  addEventListener("hashchange", () => resolve(), {once: true});
  location.hash = hash;
})"""

PHONE_OPTIONS = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
RECENT_FRAGMENTS_JS = (
    "JSON.parse(localStorage['occam-canvas recent'] ?? '[]').map(each => each.fragment)"
)
HAS_LINK_JS = "document.querySelector('#link-text')?.value"
TAB_BY_PANE = {"evidence": "why", "numbers": "why", "estimates": "why", "n": "why"}
TAB_BY_PANE |= {"robustness": "trust", "scorecard": "trust", "observer": "trust"}


class Explorer:
    """Page object for the explorer.

    A `model` argument is a zero-based colour index, which equals the model's list index
    until models are removed or reordered.
    """

    def __init__(self, page, url, scene=None, tab=""):
        self.page, self.url = page, url
        self.headline = page.locator("#headline")
        self.sentence = page.locator("#sentence")
        self.subject = page.locator("#verdict .subject")
        self.warning_button = page.locator("#judged button")
        self.notice = page.locator("#notice")
        self.problem = page.locator("#problem")
        self.family = page.locator("#family")
        page.add_init_script(RECORD_PAINTS_JS)
        url += f"?tab={tab}" if tab else ""
        page.goto(to_link(load_scene(scene), url) if scene else url)
        self.wait_until_loaded()

    def wait_until_loaded(self):
        self.page.wait_for_function(f"window.paints.length && {HAS_LINK_JS}", timeout=90_000)

    def reload(self):
        self.page.reload()
        self.wait_until_loaded()

    def wait_for_edits(self):
        """Wait until no edit is pending, at which point the Share dialog has a link."""
        self.page.wait_for_function(
            f"{HAS_LINK_JS} && document.querySelector('#workspace').ariaBusy === 'false'"
        )

    def wait_until_idle(self):
        """Wait until every part of the page is up to date."""
        self.page.wait_for_function(f"{HAS_LINK_JS} && !document.querySelector('[aria-busy=true]')")

    def set_network_delay(self, milliseconds):
        self.page.evaluate(DELAY_FETCH_JS, milliseconds)

    @contextmanager
    def hold_requests(self):
        """Hold all `fetch` requests until the block exits."""
        self.page.evaluate(HOLD_FETCH_JS)
        yield
        self.page.evaluate("release()")

    @contextmanager
    def expect_repaint(self):
        """Wait, after the block, until the plane has been painted again."""
        paint_count = self.page.evaluate("paints.length")
        yield
        self.page.wait_for_function("count => paints.length > count", arg=paint_count)

    @property
    def link(self):
        return self.page.evaluate("location.href")

    @property
    def scene(self):
        return load_scene(self.link)

    @property
    def recent_scenes(self):
        return [
            load_scene(self.url + fragment) for fragment in self.page.evaluate(RECENT_FRAGMENTS_JS)
        ]

    @contextmanager
    def expect_scene_change(self):
        """Wait, after the block, until the scene has changed."""
        old_hash = self.page.evaluate("location.hash")
        yield
        self.page.wait_for_function("before => location.hash !== before", arg=old_hash)

    def open_scene(self, scene):
        """Open `scene` through the URL, and wait until the request queue is empty."""
        # The page ignores the dot, which fires `hashchange` even if `scene` is already open.
        self.page.evaluate(SET_HASH_JS, to_link(load_scene(scene), "") + ".")
        self.wait_for_edits()

    def to_pixels(self, points, plot="#plane"):
        """Convert `points` from the data coordinates of `plot` to viewport pixels."""
        bounds, view = self.page.locator(f"{plot} .plot").first.bounding_box(), self.scene.view
        x_fraction, y_fraction = np.moveaxis(
            (np.asarray(points) - view.corners[0]) / view.size, -1, 0
        )
        return np.stack(
            [
                bounds["x"] + x_fraction * bounds["width"],
                bounds["y"] + (1 - y_fraction) * bounds["height"],
            ],
            -1,
        ).tolist()

    def drag_through(self, *points, steps=4, plot="#plane", release=True):
        start, *waypoints = self.to_pixels(points, plot)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for pixel in waypoints:
            self.page.mouse.move(*pixel, steps=steps)
        if release:
            with self.expect_scene_change():
                self.page.mouse.up()

    def click(self, *points):
        for pixel in self.to_pixels(points):
            self.page.mouse.click(*pixel)

    def press(self, key):
        with self.expect_scene_change():
            self.page.keyboard.press(key)

    def click_button(self, name):
        """Click the button `name`, and wait until the scene has changed."""
        with self.expect_scene_change():
            self.get_button(name).click()

    def toggle_checkbox(self, label):
        with self.expect_scene_change():
            self.page.get_by_role("checkbox", name=label, exact=True).click()

    def select_example(self, name):
        with self.expect_scene_change():
            self.page.select_option("#examples", name)

    def hover(self, point, plot="#maps"):
        """Move the pointer to `point` on `plot`, and return the tooltip's locator."""
        self.wait_for_edits()
        self.page.mouse.move(*self.to_pixels(point, plot))
        self.page.wait_for_selector("#tip table")
        return self.page.locator("#tip")

    def select_model(self, model):
        self.page.click(f"#model-{model} .dot")
        self.page.wait_for_selector(f"#form-{model}")
        self.wait_for_edits()

    def get_field(self, name, model=""):
        """Return an input, select or checkbox, selecting `model` and expanding its section."""
        field = self.page.locator(f'[id="box-{model}-{name}"]')
        if model != "" and not field.count():
            self.select_model(model)
        collapsed_summary = self.page.locator("details:not([open])", has=field).locator("summary")
        if collapsed_summary.is_visible():
            collapsed_summary.click()
        return field

    def get_slider(self, name, model=""):
        return self.page.locator(f'[id="slider-{model}-{name}"]')

    def get_field_error(self, name, model=""):
        return self.page.locator(f'.line:has([id="box-{model}-{name}"]) > .problem')

    def fill_field(self, name, text, model=""):
        """Fill the field `name` with `text` and blur it. The text may be rejected."""
        self.get_field(name, model).fill(text)
        self.get_field(name, model).blur()
        self.wait_for_edits()

    def type(self, name, text, model=""):
        """Fill the field `name` with `text`, and wait until the scene has changed."""
        with self.expect_scene_change():
            self.fill_field(name, text, model)

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).locator("visible=true")

    def open_tab(self, name):
        """Open the tab or pane `name`."""
        self.page.click(f"#tab-{TAB_BY_PANE.get(name, name)}")
        if name in TAB_BY_PANE:
            self.page.click(f""".segments [data-show*='"{name}"']""")
            self.page.wait_for_selector(f"#pane-{name}")
        self.page.wait_for_selector(f"#tab-{TAB_BY_PANE.get(name, name)}[aria-selected=true]")
        self.wait_for_edits()

    def get_part(self, name):
        """Return a locator that matches the pane's part `name` once it is up to date."""
        return self.page.locator(f"#part-{name}[aria-busy=false]")

    def switch_family(self, name):
        with self.expect_scene_change():
            self.family.select_option(name)

    def export_file(self, button_name):
        """Download a file from the Export dialog, and return its path."""
        self.get_button("Export").click()
        dialog = self.page.locator("#export-dialog")
        path = self.download_file(dialog.get_by_role("button", name=button_name, exact=True))
        self.page.keyboard.press("Escape")
        return path

    def get_export_text(self, name):
        """Return the text of the field `name` in the open Export dialog."""
        self.page.wait_for_function(f"document.querySelector('#{name}-text').value")
        return self.page.input_value(f"#{name}-text")

    def download_file(self, button):
        with self.page.expect_download() as download_info:
            button.click()
        return download_info.value.path()


def get_center(locator):
    bounds = locator.bounding_box()
    return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2


def parse_number(text):
    return float(text.split()[0].replace("−", "-").replace(",", ""))
