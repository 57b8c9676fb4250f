import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from geometry import compare_grid, evaluate, load_scene, verdict_at
from geometry.files import read_measurements, to_csv
from tests.browser.explorer import Explorer
from tests.browser.open_dialog import DataPane, opening_fixture, table_fixture  # noqa: F401
from tests.geometry.files.test_drawings import SAMPLES
from tests.geometry.results.test_evaluation import FORGETTING, simulate_subject_means
from tests.scenes import assert_exact_close


def assert_results_match(explorer, data, **options):
    """Assert that the exported results CSV equals the command line's, byte for byte."""
    expected = evaluate(explorer.scene, data, **options).frame
    expect(DataPane(explorer).verdict).to_be_visible()
    assert explorer.export_file("Results, CSV").read_bytes() == to_csv(expected)


def assert_python_export_matches(explorer):
    """Assert that the exported Python code reproduces the results CSV, and return its frame."""
    results_path = explorer.export_file("Results, CSV")
    explorer.get_button("Export").click()
    namespace = {}
    exec(explorer.get_export_text("python"), namespace)
    assert to_csv(namespace["frame"]) == results_path.read_bytes()
    explorer.page.keyboard.press("Escape")
    return namespace["frame"]


def test_curves_from_a_dropped_drawing(explorer, opening):
    explorer.open_scene("rounded")
    opening.drop_file((SAMPLES / "clip-and-hidden-shapes.svg").read_text())
    expect(opening.get_curve_preview(1)).to_be_attached()
    opening.get_control("curve-0").select_option("")
    expect(opening.get_curve_preview(0)).to_have_count(0)
    opening.confirm_import()
    first, second = explorer.scene.models
    assert first == load_scene("rounded").models[0]
    assert second.shape.bounds == pytest.approx(np.array([[-1.6, -1.1], [1.6, 2.1]]))


def test_two_curves_from_a_digitiser(explorer, opening):
    opening.pick_file(SAMPLES / "digitized-two-curves.csv")
    expect(opening.get_control("curve-1")).to_contain_text("rival")
    opening.confirm_import()
    assert explorer.scene.models[1].shape.points == ((0, 2), (1.5, 2.5), (3, 2))


def test_a_digitisers_columns_and_blocks_give_two_named_curves_at_once(explorer, opening):
    opening.paste_text("x;Curve1;Curve2\n0;0;1\n0,5;0,2;0,8\n1;1;0,1\n").confirm_import()
    assert [*explorer.scene.names] == ["Curve1", "Curve2"]
    opening.paste_text("x,Power\n0,0\n1,1\n2,1.2\n\nx,Decay\n0,1\n1,0.4\n2,0.1\n").confirm_import()
    assert [*explorer.scene.names] == ["Power", "Decay"]


def test_grouped_repeats_are_stored_in_the_link_as_means(explorer, new_page, opening, table):
    explorer.open_scene("rounded")
    rows = ["P\t0,1\t0,4\t7", "P\t0,3\t0,8\t7"] * 2 + ["Q\t1\t1\t7"] * 3
    opening.paste_text("\n".join(["who\ta\tb\tc", *rows]))
    expect(opening.problem).to_contain_text("each column’s role")
    opening.set_roles("group", "x", "y")
    expect(opening.parse_summary).to_contain_text("7 rows")
    expect(opening.use_button).to_be_disabled()  # `rows` has no default
    opening.confirm_import(rows="repeats")
    scene = explorer.scene
    assert (scene.n, scene.plane_labels, scene.data.has_units) == (4, ("a", "b"), False)
    sentence = verdict_at(scene.replace(data=None), (0.2, 0.6)).sentence
    expect(table.verdict).to_contain_text(sentence)  # after a warning about the stated σ
    expect(explorer.subject).to_contain_text("Your data, P:")

    recipient = Explorer(new_page(), explorer.url, scene)
    expect(DataPane(recipient).open_data_tab().verdict).to_contain_text(sentence)
    DataPane(recipient).click_control("Group 2")
    assert (recipient.scene.n, recipient.scene.probe_mean) == (3, (1, 1))
    recipient.reload()
    expect(recipient.subject).to_contain_text("Your data, Group 2:")
    assert assert_python_export_matches(recipient)["group"].tolist() == ["Group 1", "Group 2"]
    recipient.type("n", "10")
    DataPane(recipient).open_data_tab().click_control("Show the maps at this n")
    assert recipient.scene.n == 3

    opening.paste_text("u,v\n0,1\n1,1\n").confirm_import(rows="repeats")
    assert explorer.scene.plane_labels == ("u", "v")
    opening.paste_text("mass (g),wing (mm)\n0,1\n1,1\n").confirm_import(rows="repeats")
    assert explorer.scene.plane_labels == ("mass (g)", "wing (mm)")
    explorer.reload()
    opening.paste_text("0,1\n1,1\n0.5,0\n").confirm_import(rows="repeats")
    assert explorer.scene.plane_labels == ("x", "y")


def test_subject_rows_suggest_separate_mode_and_are_omitted_from_the_link(
    explorer, new_page, opening, table
):
    rows = simulate_subject_means(FORGETTING, lambda rng: rng.random(30), 0)
    text = pd.DataFrame(rows, columns=["x", "y"]).to_csv(index=False)
    explorer.open_scene(FORGETTING)
    opening.paste_text(text).confirm_import(rows="repeats")
    table.click_control(explorer.get_button("Read them as separate").first)
    expect(table.verdict).to_contain_text("Favours Exponential")
    expect(explorer.get_button("Read them as separate")).to_have_count(0)
    assert_results_match(explorer, rows, rows="separate", n=1)
    assert (explorer.scene.n, explorer.scene.data.means.size) == (1, 0)  # each unit’s n

    recipient = Explorer(new_page(), explorer.url, explorer.scene)
    expect(recipient.sentence).to_contain_text("left out")
    expect(recipient.sentence).not_to_contain_text("Favours")
    expect(recipient.headline).to_be_hidden()
    expect(recipient.subject).not_to_contain_text("What if")
    expect(DataPane(recipient).open_data_tab().report).to_contain_text("left out")
    explorer.reload()
    table.open_data_tab().click_control(table.share_rows_checkbox)
    recipient.open_scene(explorer.scene)
    expect(DataPane(recipient).verdict).to_contain_text("Favours Exponential")


def test_large_table_of_means_is_evaluated_in_full(explorer, opening, table):
    explorer.type("sigma", "1")
    rows = np.random.default_rng(0).normal(size=(12_000, 2)).round(3)
    text = pd.DataFrame(rows).to_csv(index=False, header=False)
    opening.drop_file(text).confirm_import(rows="means")
    expect(table.report).to_contain_text("fit neither model")
    assert_results_match(explorer, text.encode(), rows="means")


def test_rows_of_means_with_a_per_row_n(explorer, new_page, tmp_path, opening, table):
    explorer.type("sigma", "1")
    path = tmp_path / "subjects.csv"
    path.write_text("lab,x,y,trials\nB,0.1,0.9,40\nA,0.3,0.2,25\nB,-0.4,0.7,31\nA,0.2,0.1,8\n")
    data = read_measurements(path, group="lab")
    opening.pick_file(path).set_roles("group", "x", "y", "").set_answers(rows="separate")
    expect(opening.use_button).to_be_disabled()  # `n` has no default
    opening.set_roles(None, None, None, "n").confirm_import()
    assert_results_match(explorer, data, rows="separate", n="trials")
    expect(table.overview).to_contain_text("Of the groups, 1 of 2")
    assert explorer.scene.n == 10

    def assert_shared_results(visible_data=data, **options):
        recipient = Explorer(new_page(), explorer.url, explorer.scene)
        DataPane(recipient).open_data_tab()
        assert_results_match(recipient, visible_data, **options)

    table.set_row_mode("repeats")
    redacted_path = tmp_path / "redacted.csv"  # the link numbers the groups
    redacted_path.write_text(path.read_text().replace("B,", "Group 1,").replace("A,", "Group 2,"))
    assert_shared_results(read_measurements(redacted_path, group="lab"), rows="repeats", n="trials")
    table.set_row_mode("means")
    table.click_control(table.share_rows_checkbox)
    assert_shared_results(rows="means", n="trials")
    opening.reopen_dialog().set_roles(None, None, None, "").confirm_import(n=7)
    assert_shared_results(rows="means", n=7)


def test_late_response_overwrites_neither_typed_text_nor_an_answer(
    explorer, page, tmp_path, opening
):
    explorer.type("sigma", "1")
    path = tmp_path / "subjects.csv"
    path.write_text("x,y\n0.1,0.9\n0.3,0.2\n-0.4,0.7\n")
    opening.pick_file(path).confirm_import(rows="separate", n=1)
    rows = read_measurements(path)
    assert_results_match(explorer, rows, rows="separate", n=1)

    opening.reopen_dialog()
    explorer.set_network_delay(300)
    opening.get_control("rows").select_option("means")
    opening.get_control("n").fill("")  # before the first response arrives
    opening.wait_for_preview()  # the response, with a default `n`, arrives during typing
    expect(opening.get_control("n")).to_have_value("")
    page.keyboard.type("7")
    expect(opening.get_control("rows")).to_have_value("means")
    opening.confirm_import()
    assert_results_match(explorer, rows, rows="means", n=7)


def test_stored_separate_rows_without_n_are_single_measurements(explorer, table):
    rows = [[0.1, 0.9], [0.4, 0.2]]
    groups = [{"count": 2, "mean": [0.25, 0.55], "points": rows}]
    data = {"rows": "separate", "count": 2, "groups": groups}
    explorer.open_scene(load_scene("rounded").to_dict() | {"version": 1, "data": data})
    table.open_data_tab()
    assert explorer.scene.n == 10
    assert_results_match(explorer, rows, rows="separate", n=1)


def test_noise_is_estimated_from_repeats_in_a_workbook(explorer, page, opening, table):
    explorer.open_scene("rounded")
    opening.pick_file(SAMPLES / "workbook.xlsx").confirm_import(rows="repeats")
    table.click_control(table.estimate_noise_checkbox)
    points, scene = read_measurements(SAMPLES / "workbook.xlsx").points, explorer.scene
    assert scene.family.sigma == pytest.approx(points.std(axis=0, ddof=1), rel=1e-12)
    assert (scene.noise, scene.n) == (load_scene("rounded").noise, len(points))
    assert_results_match(explorer, points, rows="repeats", estimate_noise=True)
    explorer.open_tab("numbers")
    expect(page.locator("#terms")).to_contain_text("Remainder", ignore_case=True)
    expect(explorer.sentence).to_be_visible()
    explorer.get_button("Export").click()
    assert "The noise was treated as unknown" in explorer.get_export_text("methods")


def test_exports_match_the_verdict_on_the_table(explorer, tmp_path, monkeypatch, capsys, opening):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "data.csv"
    path.write_text(
        "lab;trials;long;short\nB;40;0,9;1,2\nA;25;0,4;1,0\nB;31;0,3;0,9\nA;8;0,8;1,3\nC;9;1;1\n"
    )
    explorer.open_scene(FORGETTING)
    opening.pick_file(path).set_roles("group", "n", "y", "x").set_answers(last_row=5)
    expect(opening.parse_summary).to_contain_text("4 rows")
    opening.confirm_import(rows="separate")
    frame = assert_python_export_matches(explorer)
    assert f"{frame['lpr_exact'][0]:.6f}" in capsys.readouterr().out
    options = "--rows separate --n trials --x short --y long --group lab --last-row 5"
    command = [sys.executable, "-m", "dashboard", "evaluate", explorer.link, path, *options.split()]
    assert subprocess.run(command, capture_output=True, check=True).stdout == to_csv(frame)

    explorer.get_button("Export").click()
    methods = explorer.get_export_text("methods")
    assert all(fragment in methods for fragment in ("4 rows", "“trials”", "summed", "2 groups"))
    svg_text = explorer.download_file(explorer.get_button("SVG")).read_text()
    assert all(f"<!-- {group} -->" in svg_text for group in "AB")  # the legend
    assert not explorer.scene.data.means.size


def test_the_verdict_is_about_the_data_until_the_probe_is_moved(explorer, page, opening, table):
    explorer.type("sigma", "1")
    opening.paste_text("x,y\n0.1,0.9\n0.4,0.2\n-0.6,0.1\n").confirm_import(rows="separate", n=1)
    expect(explorer.subject).to_contain_text("Your data:")
    expect(explorer.sentence).to_have_text(table.verdict.inner_text())
    table.set_row_mode("means")
    expect(explorer.subject).to_contain_text("Your data, row 2:")
    explorer.reload()
    expect(explorer.subject).to_contain_text("Your data, row 2:")
    expect(explorer.subject).not_to_contain_text("What if")
    headline, why = explorer.headline.inner_text(), page.locator("#why-subject")
    explorer.open_tab("numbers")
    expect(why).to_contain_text("About your data, row 2")
    page.focus("#probe")
    explorer.press("Shift+ArrowRight")
    expect(explorer.subject).to_contain_text("What if one unit’s mean is")
    expect(why).to_contain_text("About a what-if")
    table.click_control("Back to your data")
    expect(explorer.subject).not_to_contain_text("What if")
    expect(explorer.headline).to_have_text(headline, use_inner_text=True)
    expect(why).to_contain_text("About your data, row 2")


def test_pdf_npz_python_and_methods_exports_match_the_scene(explorer, page):
    explorer.get_button("Export").click()
    assert explorer.link.encode() in explorer.download_file(explorer.get_button("PDF")).read_bytes()
    with np.load(explorer.download_file(explorer.get_button("Maps, NPZ"))) as maps:
        assert_exact_close(maps["lpr_exact"], compare_grid(explorer.scene, 256).lpr())
    namespace = {}
    exec(explorer.get_export_text("python"), namespace)
    assert namespace["scene"] == explorer.scene
    assert "Piasini" in page.input_value("#methods-text")


def test_rejected_answer_does_not_discard_the_next_answer(explorer, tmp_path, opening):
    explorer.type("sigma", "1")
    (path := tmp_path / "rows.csv").write_text("x,y\n0.1,1.9\n0.3,0.2\n-0.4,0.7\n9,9\n")
    opening.pick_file(path).set_answers(rows="separate", n=10)
    explorer.set_network_delay(400)
    opening.get_control("last_row").fill("4")
    opening.confirm_import()  # with no Enter first
    rows = read_measurements(path, last_row=4)
    assert_results_match(explorer, rows, rows="separate", n=10)
    opening.reopen_dialog().get_control("n").fill("-1")
    opening.set_answers(rows="means")
    expect(opening.problem).to_contain_text("should be a whole number")
    opening.confirm_import(n=10)
    assert_results_match(explorer, rows, rows="means", n=10)


def test_trials_can_change_from_a_column_to_a_constant(explorer, tmp_path, opening):
    (path := tmp_path / "counts.csv").write_text("x,y,nx,ny\n14,31,30,50\n9,20,25,40\n")
    explorer.open_scene("rates")
    opening.pick_file(path).set_answers(rows="separate", n=60)
    explorer.set_network_delay(400)  # so that Use comes before the preview of these columns
    for column in 3, 4:
        opening.get_role_select(column).select_option("n")
    opening.confirm_import()
    rows = read_measurements(path)
    assert_results_match(explorer, rows, rows="separate", n=("nx", "ny"))
    opening.reopen_dialog().set_roles(None, None, "", "").set_answers(n="12, ny")
    expect(opening.problem).to_contain_text("more than its 12 trials")
    opening.confirm_import(n="35, ny")
    assert_results_match(explorer, rows, rows="separate", n=(35, "ny"))
