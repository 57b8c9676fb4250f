"""The page in Chromium, against `occam-canvas serve` on the same machine."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from dashboard.precompile import compile_kernels
from geometry.scene.presets import PRESET_GROUPS
from tests.benchmarks import inputs
from tests.benchmarks.measurement import get_seed, print_row, time_call
from tests.browser.explorer import Explorer, get_center
from tests.browser.open_dialog import OpenDialog
from tests.programs import launch_chromium
from tests.servers import create_server

VIEWPORT = {"width": 1366, "height": 768}
DRAG_SECONDS = float(os.environ.get("DRAG", "2.5"))
RECORD_EVENTS_JS = """
for (const type of ["pointerup", "pointermove", "change", "click"]) {
  addEventListener(type, (event) => { window[type + "At"] = event.timeStamp }, true);
}
window.sentences = [];
window.replies = 0;
new PerformanceObserver((list) => {
  replies += list.getEntries().filter(({name}) => name.endsWith("api/frame")).length;
}).observe({type: "resource"});
new MutationObserver(() => sentences.push(performance.now())).observe(
  document.querySelector("#verdict"), {childList: true, characterData: true, subtree: true});
"""
TIME_APPEARANCE_JS = """(selector) => {
  window.appeared = new Promise(function look(done) {
    if (document.querySelector(selector)) done(performance.now() - clickAt);
    else requestAnimationFrame(() => look(done));
  });
}"""
# Playwright's `mouse.move` waits for a frame, which would limit the measured frame rate.
DRAG_IN_CIRCLE_JS = """async ([x, y, radius, seconds]) => {
  let frames = 0;
  for (const start = performance.now(); performance.now() < start + 1000 * seconds; frames++) {
    const angle = (await new Promise(requestAnimationFrame) - start) / 250;
    const [clientX, clientY] = [x + radius * Math.sin(angle), y + radius * (1 - Math.cos(angle))];
    const move = new PointerEvent("pointermove", {clientX, clientY, pointerId: 1, buttons: 1});
    dispatchEvent(move);
  }
  return frames;
}"""
OSCILLATE_SLIDER_JS = """async (slider, seconds) => {
  const [low, high] = [+slider.min, +slider.max];
  for (const start = performance.now(); performance.now() < start + 1000 * seconds; ) {
    const angle = (await new Promise(requestAnimationFrame) - start) / 400;
    slider.value = low + (high - low) * (0.5 + 0.3 * Math.sin(angle));
    slider.dispatchEvent(new Event("input", {bubbles: true}));
  }
}"""
PAGE_READY_SELECTORS = {
    "figure-5": ".task:last-of-type .heatmaplayer image",
    "gallery": ".cards img",
    "guide": ".topic img",
}
DRAWN_MODEL_TARGET = "25 at 64²"


def format_map_rate(page, start_index):
    """Format the map rate and size. Count responses, since an unchanged map is not repainted."""
    sizes = [paint["size"] for paint in page.evaluate(f"paints.slice({start_index})")]
    size = f"at {np.median(sizes):.0f}²" if sizes else "unchanged"
    return f"{page.evaluate('replies') / DRAG_SECONDS:.0f} maps/s {size}"


def open_scene_in_tab(explorer, scene, tab="maps"):
    explorer.open_scene(scene)
    explorer.open_tab(tab)
    explorer.wait_until_idle()


def benchmark_drag(explorer, name, handle, target, radius=30):
    """Drag `handle` in a circle of `radius` pixels, and print the rates and the settling time."""
    page, position = explorer.page, get_center(handle)
    page.mouse.move(*position)
    page.mouse.down()
    start_index = page.evaluate("replies = 0, paints.length")
    frame_count = page.evaluate(DRAG_IN_CIRCLE_JS, [*position, radius, DRAG_SECONDS])
    rate = f"{format_map_rate(page, start_index)}, {frame_count / DRAG_SECONDS:.0f} fps"
    with explorer.expect_scene_change():
        page.mouse.up()
    settle_ms = page.evaluate("performance.now() - pointerupAt")
    print_row(name, f"{rate}; {settle_ms:.0f} ms", target)


def benchmark_drawn_models(explorer, rng):
    print_row("a drag, and the wait for full maps after it:", "")
    for name, scene in (
        ("two splines", inputs.make_two_spline_scene(rng)),
        ("at N = 1,000", inputs.make_two_spline_scene(rng, n=1000)),
        *inputs.make_scenes_by_shape_kind(rng).items(),
        ("a region", inputs.make_region_scene(rng)),
        ("a 200-point spiral", inputs.make_spiral_scene(rng, 200)),
        ("a 2,000-point spiral", inputs.make_spiral_scene(rng, 2000)),
        ("a curve on counts, 30 and 50 trials", inputs.make_binomial_scene(rng, [30, 50])),
        ("the same at 10,000 trials", inputs.make_binomial_scene(rng, 10_000)),
        ("one of six models", inputs.make_six_spline_scene(rng)),
    ):
        open_scene_in_tab(explorer, scene)
        handles = explorer.page.locator("#plane .handle")
        benchmark_drag(
            explorer, f"  {name}", handles.nth(min(handles.count() - 1, 3)), DRAWN_MODEL_TARGET
        )


def benchmark_typed_models(explorer, rng):
    page, scene = explorer.page, inputs.load_law_scene("law-forgetting")
    scene = scene.replace(probe=inputs.simulate_recall(rng, scene.n).tolist())
    open_scene_in_tab(explorer, scene)
    benchmark_drag(explorer, "  the probe on law-forgetting", page.locator("#probe"), "15", 10)
    open_scene_in_tab(explorer, scene, "fits")
    point = page.locator("#fits .handle").nth(min({0, 1, 2} - {*scene.plane_axes}))
    benchmark_drag(explorer, "  a data point of it, which moves the slice", point, "15", 10)
    open_scene_in_tab(explorer, "psychophysics")
    slider, start_index = (
        page.locator("[id^=slider-][name^='value.']").first,
        page.evaluate("replies = 0, paints.length"),
    )
    slider.evaluate(OSCILLATE_SLIDER_JS, DRAG_SECONDS)
    print_row(
        "a constant's slider, shared by two formulas", format_map_rate(page, start_index), "20"
    )
    with explorer.expect_scene_change():
        slider.dispatch_event("change")


def benchmark_probe(explorer, rng):
    page, delays = explorer.page, []
    page.mouse.move(*get_center(page.locator("#probe")))
    page.mouse.down()
    for pixel in explorer.to_pixels(rng.uniform(-3.5, 3.5, (10, 2))):
        page.evaluate("sentences.length = 0")
        page.mouse.move(*pixel)
        page.wait_for_timeout(200)
        delays += page.evaluate("sentences.slice(0, 1).map((time) => time - pointermoveAt)")
    with explorer.expect_scene_change():
        page.mouse.up()
    print_row("the probe, from a move to its sentence", f"{np.median(delays):.0f} ms", "50 ms")


def benchmark_first_charts(explorer):
    """Measure, in the page, the time from a click on a tab to its first chart or table."""
    for name, pane, selector, target in (
        ("the Why tab's first picture", "why", "#part-evidence svg", "475 ms"),
        ("the scorecard's first table", "scorecard", "#scorecard", "500 ms"),
    ):
        explorer.wait_until_idle()
        if pane == "scorecard":
            explorer.open_tab("trust")
            explorer.wait_until_idle()
        explorer.page.evaluate(TIME_APPEARANCE_JS, selector)
        explorer.open_tab(pane)
        print_row(name, f"{explorer.page.evaluate('appeared'):,.0f} ms", target)


def benchmark_table_import(explorer, rng, directory):
    opening = OpenDialog(explorer)
    for row_count in 100, 100_000:
        table = inputs.write_table(rng, row_count, directory / f"{row_count}.csv")

        def open_preview(table=table, row_count=row_count):
            explorer.page.set_input_files("#file-picker", table)
            opening.parse_summary.filter(has_text=f"{row_count:,} rows").wait_for()

        print_row(
            f"a preview of {row_count:,} rows", f"{1000 * time_call(open_preview)[0]:,.0f} ms"
        )
    opening.set_answers(rows="separate", n=1)
    print_row(
        "their verdict, as separate", f"{1000 * time_call(opening.confirm_import)[0]:,.0f} ms"
    )


def main():
    rng = np.random.default_rng(get_seed())
    scene = inputs.make_two_spline_scene(rng)
    compile_kernels()
    with (
        create_server(log=subprocess.DEVNULL) as server,
        sync_playwright() as playwright,
        tempfile.TemporaryDirectory() as directory,
    ):
        page = launch_chromium(playwright).new_context(viewport=VIEWPORT).new_page()
        explorer = Explorer(page, server.url, scene)
        page.evaluate(RECORD_EVENTS_JS)
        print_row(
            "first maps on a cold page", f"{page.evaluate('paints[0].time'):.0f} ms", "2,000 ms"
        )
        benchmark_probe(explorer, rng)
        benchmark_first_charts(explorer)
        benchmark_drawn_models(explorer, rng)
        benchmark_typed_models(explorer, rng)
        durations_ms = []
        for name in (name for group in PRESET_GROUPS.values() for name in group):
            explorer.select_example(name)
            durations_ms.append(page.evaluate("performance.now() - changeAt"))
        measured = f"{np.median(durations_ms):.0f} ms (most {max(durations_ms):.0f})"
        print_row("a change of example", measured, "400 ms")
        open_scene_in_tab(explorer, scene)
        benchmark_table_import(explorer, rng, Path(directory))
        for path, selector in PAGE_READY_SELECTORS.items():
            seconds = time_call(partial(page.goto, server.url + path))[0]
            seconds += time_call(partial(page.wait_for_selector, selector))[0]
            print_row(f"the page {path}, first visit", f"{1000 * seconds:,.0f} ms")


if __name__ == "__main__":
    main()
