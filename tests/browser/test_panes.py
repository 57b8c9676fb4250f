"""The panes of the Why and Trust tabs match the `geometry` package's results at the probe."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from geometry import compare, robustness, verdict_at
from tests.browser.explorer import parse_number
from tests.browser.test_models import make_six_model_scene


def test_numbers_pane_matches_the_verdict_at_the_probe(visit, page):
    explorer = visit("vertical", "numbers")
    expect(explorer.headline).to_contain_text("4.5 to 1")
    expect(page.locator(".posterior", has_text="81.7%")).to_be_visible()
    expect(explorer.get_part("numbers").locator(".caveat")).to_contain_text("cut off")
    explorer.drag_through((0, 0.5), (0.7, 1.2))
    explorer.wait_until_idle()
    scene = explorer.scene
    verdict = verdict_at(scene, scene.probe)
    assert scene.probe == pytest.approx((0.7, 1.2), abs=0.02)
    expect(explorer.sentence).to_have_text(verdict.sentence)
    steps = page.locator("#terms td:nth-last-child(2):not(:empty)").all_text_contents()
    expected = [*verdict.steps.values(), verdict.lpr_fia, verdict.remainder, verdict.lpr_exact]
    assert [*map(parse_number, steps)] == pytest.approx(expected, abs=6e-4)
    bars = page.locator("#bars data").all_text_contents()
    terms = [step for term, step in verdict.steps.items() if term != "prior"]
    assert [*map(parse_number, bars)] == pytest.approx([*terms, verdict.remainder], abs=6e-3)

    explorer.open_tab("n")
    expect(explorer.get_part("n").locator(".picture")).to_have_count(2)
    table = pd.read_csv(explorer.download_file(explorer.get_button("CSV")), index_col="n")
    assert table.loc[10, "lpr_bic"] == pytest.approx(compare(scene, scene.probe).lpr("bic"))


def test_evidence_chart_updates_with_the_scene_and_the_selected_line(visit):
    explorer = visit("nested", "evidence")
    chart = explorer.get_part("evidence")
    expect(chart.locator(".label.x")).to_have_text("x")
    chart.locator("select").select_option("y")
    expect(chart.locator(".label.x")).to_have_text("y")
    before = chart.inner_html()
    explorer.type("probe", "1, 0")
    assert chart.inner_html() != before
    assert set(pd.read_csv(explorer.download_file(explorer.get_button("CSV"))).x) == {1}


def test_robustness_updates_with_the_probe_only_after_a_drag_ends(visit, page):
    def compute_sentence():
        return robustness(explorer.scene, explorer.scene.probe).attrs["sentence"]

    explorer = visit("psychophysics", "robustness")
    changes, sweep, scene = explorer.get_part("changes"), explorer.get_part("sweep"), explorer.scene
    expect(changes.locator(".lead-in")).to_have_text(compute_sentence())
    expect(changes.locator("tr.changes")).to_contain_text("t from 0.1 to 0.775")
    expect(sweep.locator(".label.x")).to_have_text("a, in Stevens and Fechner")

    sweep.locator("select").select_option("1.t.high")
    expect(sweep.locator(".label.x")).to_have_text("Upper end of t, in Stevens")
    table = pd.read_csv(explorer.download_file(explorer.get_button("CSV")))
    expected = robustness(scene, scene.probe, "1.t.high").log_bayes_factor
    assert table.log_bayes_factor.tolist() == pytest.approx(expected.tolist())

    requests, headline = [], explorer.headline.text_content()
    page.route("**/api/part", lambda route: (requests.append(route.request), route.continue_()))
    explorer.drag_through(scene.probe, (5, 3), release=False)
    expect(explorer.headline).not_to_have_text(headline)
    assert (changes.count(), sweep.count(), requests) == (0, 0, [])
    with explorer.expect_scene_change():
        page.mouse.up()
    expect(changes.locator(".lead-in")).to_have_text(compute_sentence())
    expect(sweep.locator(".label.x")).to_have_text("Upper end of t, in Stevens")


def test_unextendable_ends_are_listed_as_untried_and_restored_after_escape(visit, page):
    explorer = visit("detection", "robustness")
    untried = explorer.get_part("changes").locator("td", has_text="not tried")
    expect(untried).to_have_count(2)
    explorer.drag_through(explorer.scene.probe, (0.8, 0.2), release=False)
    expect(untried).to_have_count(0)
    page.keyboard.press("Escape")
    expect(untried).to_have_count(2)


def test_the_observers_weights_are_set_from_trust(visit, page):
    explorer = visit("rounded")
    explorer.open_tab("scorecard")
    expect(page.locator("#scorecard tbody tr").first).to_contain_text("85.8%")
    explorer.open_tab("observer")
    explorer.type("observer.curvature", "0")
    with explorer.expect_scene_change():
        explorer.get_slider("observer.boundary").press("Home")
    assert (explorer.scene.observer.curvature, explorer.scene.observer.boundary) == (0, 0)
    expect(explorer.get_part("observer").locator("strong")).to_have_text("85.0%")
    explorer.open_tab("maps")
    expect(page.locator("#maps > .key")).to_contain_text("Observer")
    explorer.open_tab("observer")
    explorer.click_button("Remove the observer")
    expect(explorer.get_field("observer.curvature")).to_have_value("1")
    assert explorer.scene.observer is None


def test_six_models_are_named_under_the_winners_map_and_in_the_recovery_tables(visit, page):
    explorer = visit(scene := make_six_model_scene(), "winner")
    expect(page.locator(".scale.key li")).to_contain_text([*scene.names])
    explorer.open_tab("scorecard")
    explorer.get_part("scorecard").locator("summary").click()
    expect(page.locator(".recovery").first.locator("thead th + th")).to_have_text([*"123456"])
    expect(page.locator(".recovery").last).to_be_visible()
