import json

import numpy as np
import pytest
from playwright.sync_api import expect

from dashboard.pages.experiment.study import PRACTICE_TRIAL_COUNT, Study
from geometry import load_scene, to_link
from geometry.experiment import read_trials
from tests.browser.explorer import Explorer

# Return the side whose shape is nearer to the dots' mean, in screen coordinates.
FIND_NEARER_SHAPE_JS = """() => {
  const onScreen = (path) => {
    const numbers = path.getAttribute("d").replaceAll("h0", "").match(/-?\\d+/g).map(Number);
    return numbers
      .flatMap((x, i) => (i % 2 ? [] : [new DOMPoint(x, numbers[i + 1])]))
      .map((point) => point.matrixTransform(path.getScreenCTM()));
  };
  const mean = (all, axis) => all.reduce((sum, point) => sum + point[axis], 0) / all.length;
  const [dots, upper, lower] = [".dots", ".upper", ".lower"]
    .map((name) => onScreen(document.querySelector(`#stimulus ${name}`)));
  if (mean(upper, "y") > mean(lower, "y")) throw new Error("the upper shape is drawn below");
  const gap = (shape) =>
    Math.hypot(mean(shape, "x") - mean(dots, "x"), mean(shape, "y") - mean(dots, "y"));
  return gap(upper) < gap(lower) ? "upper" : "lower";
}"""


def answer_trials(page, trial_count):
    for trial in range(trial_count):
        page.wait_for_timeout(140)  # faster responses are debounced
        side = page.evaluate(FIND_NEARER_SHAPE_JS)
        if trial % 2:
            page.click(f"[data-side={side}]")
        else:
            page.keyboard.press({"upper": "ArrowUp", "lower": "ArrowDown"}[side])


def download_trials(page, directory):
    with page.expect_download() as download_info:
        page.click("#download")
    download_info.value.save_as(path := directory / download_info.value.suggested_filename)
    return path


def run_session(page, subject, trial_count):
    page.fill("#field-subject", subject)
    page.keyboard.press("Enter")
    answer_trials(page, PRACTICE_TRIAL_COUNT + trial_count)
    expect(page.locator("#score")).to_contain_text(f"these {trial_count} trials")


def test_two_tabs_keep_both_runs_of_a_typed_scene(page, server, tmp_path):
    decay = {"x": "t", "y": "2 + exp(-k*t)", "t": [0, 2], "constants": {"k": 0.32}}
    models = [{"source": decay}, {"shape": {"kind": "point", "at": [1, 0]}}]
    scene = load_scene({"version": 2, "models": models})
    study = Study.parse({"trials": 2, "feedback": False, "scenes": [scene]})
    link = f"{server.url.rstrip('/')}/play{study.fragment}"
    tabs = {"Ann": page, "Bo": page.context.new_page()}
    for tab in tabs.values():
        tab.goto(link)
        expect(tab.locator("#start")).to_be_visible()
    for name, tab in tabs.items():
        run_session(tab, name, 2)

    third = page.context.new_page()
    for tab in tabs.values():
        tab.close()
    third.goto(link)
    for name in tabs:
        third.click("#again")
        third.get_by_role("button", name=f"{name}: 2 trials").click()
        trials = read_trials(download_trials(third, tmp_path))
        assert list(trials.frame["subject"]) == [name, name]
        assert list(trials.scenes.values()) == [scene.strip_to_problem()]
    third.click("#again")
    expect(third.locator("#start")).to_be_visible()
    expect(third.locator("#waiting")).to_be_hidden()


def test_url_stores_the_experiment_design(explorer, page, server):
    page.goto(f"{server.url.rstrip('/')}/experiment")
    expect(page.locator("#pairs img")).to_have_count(4)
    page.click("[data-value=own]")
    expect(page.locator(".problem")).to_contain_text("no scene of yours")
    expect(page.locator("#take-part")).to_be_hidden()

    page.goto(server.url)
    explorer.wait_until_loaded()
    explorer.open_scene("horizontal")
    explorer.type("n", "37")
    page.get_by_role("link", name="Experiment").click()
    expect(page.locator("#pairs img")).to_have_count(4)
    page.click("[data-value=own]")
    page.click("#feedback")
    page.fill("#field-trials", "12")
    expect(page.locator("#design-check")).to_contain_text("12 trials")
    expect(page.locator("#pairs")).to_contain_text("N = 37")
    link = page.input_value("#study-link")
    assert "trials=12&feedback=0" in link
    page.click("#take-part")
    expect(page.locator("#start")).to_be_visible()
    page.go_back()
    expect(page.locator("#study-link")).to_have_value(link)
    expect(page.locator("#field-trials")).to_have_value("12")


def test_invalid_design_shows_an_error(page, server):
    page.goto(f"{server.url}experiment#seed=1.5")
    expect(page.locator(".problem")).to_contain_text("The seed should be a whole number from 0 to")
    page.goto(f"{server.url}experiment#scene={to_link(load_scene('murdock'), '')[1:]}")
    expect(page.locator(".problem")).to_contain_text("needs exactly two conditions")
    expect(page.locator("#take-part")).to_be_hidden()


def test_design_play_reload_and_download(page, server, tmp_path):
    Explorer(page, server.url, "horizontal").type("n", "200")
    page.get_by_role("link", name="Experiment").click()
    expect(page.locator("#design-check")).to_contain_text("80 trials")
    expect(page.locator("#design-check")).not_to_contain_text("not identified")
    page.click("[data-value=own]")
    page.fill("#field-seed", "1")
    page.fill("#field-trials", "12")
    expect(page.locator("#design-check")).to_contain_text("12 trials")
    expect(page.locator("#design-check tr", has_text="Curvature")).to_contain_text("never differs")

    page.click("#take-part")
    page.fill("#field-subject", "=Ann")
    page.click("#start")
    answer_trials(page, 9)
    expect(page.locator("#outcome")).to_contain_text("the last one was")
    page.reload()
    expect(page.locator("#position")).to_have_text("Trial 6 of 12")
    answer_trials(page, 2)
    link, context = page.url, page.context
    page.close()
    page = context.new_page()
    page.goto(link)
    page.click("#resume")
    expect(page.locator("#position")).to_have_text("Trial 8 of 12")
    answer_trials(page, 5)
    expect(page.locator("#score tr", has_text="Curvature")).to_contain_text("not identified")
    expect(page.locator("#score")).to_contain_text("these 12 trials")

    path = download_trials(page, tmp_path)
    trials = read_trials(path)
    frame = trials.frame
    assert set(frame["flipped"]) == {0, 1}
    assert (frame["choice"] == np.where(frame["y"] > 0.5, 1, 2)).all()
    score_texts = page.locator("#score strong").all_inner_texts()
    assert score_texts[0] == f"{(frame['choice'] == frame['truth']).mean():.0%}"
    header, first_row = path.read_text().splitlines()[:2]
    assert header.endswith("response_time_ms,dots,scene_link")
    assert first_row.startswith("'=Ann,1,scene-")
    assert np.mean(json.loads(first_row.split('"')[1]), axis=0) == pytest.approx(
        [frame["x"][0], frame["y"][0]]
    )
