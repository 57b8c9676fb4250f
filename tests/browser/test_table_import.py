"""Table import in the Open dialog: column roles, and the preview of the parsed data."""

import json
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from geometry import evaluate
from tests.browser.explorer import PHONE_OPTIONS, Explorer
from tests.browser.open_dialog import OpenDialog, opening_fixture, table_fixture  # noqa: F401
from tests.geometry.files.test_drawings import SAMPLES

LAYOUTS_DIRECTORY = Path(__file__).parents[1] / "samples" / "layouts"
TSV_ROWS = "".join(f"s{i}\t0.{i}\t0.5\n" for i in range(1, 31))
LONG_CSV = "delay,recalled,trials\n2,33,40\n4,24,40\n8,13,40\n16,7,40\n"
WIDE_CSV = "subject,delay 2,delay 4,delay 8,delay 16\nAnn,33,24,13,7\nBo,30,21,15,9\n"

# Input needed beyond the dialog's defaults: (initial answers, column roles, final answers).
STEPS_BY_FILE = {
    "two-by-two.csv": ({}, [None, "value", "rest"], {}),
    "two-by-two-totals.csv": ({}, [None, "value"], {}),
    "crosstab.csv": ({"transpose": "true"}, [None, None, "value"], {}),
    "events-and-totals.csv": ({}, [], {}),
    "frequencies.csv": ({}, [], {"success": "improved"}),
    "trials-words.csv": ({}, [], {}),
    "trials-coded.csv": ({}, [], {}),
    "trials-side-by-side.csv": ({}, [], {"paired": "false", "rows": "repeats"}),
    "genotypes.csv": ({}, [None, "x", "y", "rest"], {"rows": "means"}),
    "four-outcomes.csv": ({}, [None, "x", "rest", "y", "rest"], {"rows": "means"}),
    "subjects-long.csv": ({}, [], {"rows": "separate"}),
    "person-years.csv": ({}, [], {}),
    "groups-coded.csv": ({}, [], {}),
    "groups-side-by-side.csv": ({}, [], {"paired": "false", "rows": "repeats"}),
    "summary-rows.csv": ({}, [], {}),
    "summary-columns.csv": ({"transpose": "true"}, [], {}),
}


@pytest.mark.parametrize("file", STEPS_BY_FILE)
def test_common_layout_gives_the_expected_bayes_factor(explorer, file, opening, table):
    case = json.loads((LAYOUTS_DIRECTORY / "expected.json").read_text())[file][0]
    explorer.open_scene(
        LAYOUTS_DIRECTORY / case["scene"] if case["scene"].endswith(".json") else case["scene"]
    )
    initial_answers, roles, final_answers = STEPS_BY_FILE[file]
    opening.pick_file(LAYOUTS_DIRECTORY / file)
    if initial_answers or roles or final_answers:
        expect(opening.use_button).to_be_disabled()
    opening.set_answers(**initial_answers).set_roles(*roles).confirm_import(**final_answers)
    if "--estimate-noise" in case["args"]:
        table.click_control(table.estimate_noise_checkbox)
    actual = pd.read_csv(explorer.export_file("Results, CSV"))["log_bayes_factor"]
    assert actual.tolist() == pytest.approx(case["log_bayes_factor"], abs=1e-5)


def test_the_preview_marks_a_summary_and_the_last_row_can_be_changed(opening):
    opening.submit_text(f"Pilot\nwho\tx\ty\n{TSV_ROWS}Mean\t0.3\t0.5\nMode\t0.1\t0.5")
    expect(opening.get_row_numbers("header")).to_have_text(["2"])
    expect(opening.get_row_numbers("data")).to_have_text(["3", "4", "5", "6", "31", "32"])
    expect(opening.get_row_numbers("skipped")).to_have_text(["1", "33", "34"])
    expect(opening.get_control("last_row")).to_have_value("32")
    opening.set_answers(last_row=12)
    expect(opening.get_row_numbers("data")).to_have_text(["3", "4", "5", "6", "11", "12"])
    expect(opening.notes).to_contain_text("Skipped 22 rows after the last row")


def test_partly_typed_last_row_preserves_the_dialog_state(page, opening):
    opening.paste_text(f"who\tx\ty\n{TSV_ROWS}").set_answers(rows="repeats", last_row=1)
    expect(opening.problem).to_contain_text("no rows")
    expect(opening.use_button).to_be_disabled()
    expect(opening.get_role_select(2)).to_have_value("x")
    page.keyboard.type("2")
    expect(opening.parse_summary).to_contain_text("11 rows")


def test_ambiguous_header_requires_an_answer(opening):
    opening.pick_file(SAMPLES / "numeric-headers.csv")
    expect(opening.problem).to_contain_text("header or data")
    expect(opening.use_button).to_be_disabled()
    opening.set_answers(header=1)
    expect(opening.get_row_numbers("data")).to_have_text(["2", "3", "4"])
    opening.set_answers(header="no")
    expect(opening.get_row_numbers("data")).to_have_text(["1", "2", "3", "4"])


def test_period_can_be_set_as_the_thousands_separator(opening):
    opening.submit_text("x\ty\n3.410\t2\n1.200\t5")
    expect(opening.notes).to_contain_text("Read 3.410 in 'x' with a decimal point")
    opening.set_answers(decimal=",")
    expect(opening.parse_summary).to_contain_text("x: mean 2,305")
    expect(opening.notes).not_to_contain_text("decimal point")


def test_outlier_is_reported_and_can_be_set_as_the_missing_value_code(opening):
    opening.paste_text(f"who\tx\ty\n{TSV_ROWS}s31\t-99\t0.5\n").set_answers(rows="repeats")
    expect(opening.warnings).to_contain_text("−99 in row 32")
    opening.set_answers(missing="none")
    expect(opening.problem).to_contain_text("Code for missing: should be numbers")
    opening.set_answers(missing="−99")
    expect(opening.warnings).not_to_contain_text("−99")
    expect(opening.get_row_numbers("skipped")).to_have_text(["32"])


def test_a_table_with_too_many_columns_for_curves_can_be_data(opening):
    names = ",".join(f"c{i}" for i in range(12))
    rows = "".join(",".join(f"{row}.{i}" for i in range(13)) + "\n" for row in (3, 1, 2))
    opening.paste_text(f"x,{names}\n{rows}").set_roles("x", "y")
    expect(opening.parse_summary).to_contain_text("3 rows")


def test_slow_response_preserves_select_elements_and_selected_levels(explorer, opening):
    opening.paste_text("arm,score\na,1.5\nb,2.5\nc,0.5\na,1.1\nb,2.2\nc,0.3\n")
    select_element = opening.get_role_select(2).element_handle()
    explorer.set_network_delay(400)
    opening.get_control("x").select_option("c")
    opening.get_control("y").select_option("a")
    expect(opening.parse_summary).to_contain_text("Read as c: mean 0.4")
    assert select_element.evaluate(
        "menu => menu.isConnected"
    )  # replacing it would close it while in use


def test_response_for_a_cancelled_file_is_discarded(explorer, page, opening):
    held_routes = []
    page.route("**/api/file", lambda route: held_routes.append(route))
    with page.expect_request("**/api/file"):
        page.set_input_files("#file-picker", LAYOUTS_DIRECTORY / "summary-rows.csv")
    page.keyboard.press("Escape")
    explorer.get_button("Open").click()
    with page.expect_request_finished(lambda request: request.url.endswith("/api/file")):
        held_routes[0].continue_()
    page.fill("#pasted", "x,y")
    expect(opening.use_button).to_be_hidden()


def test_columns_and_dialog_buttons_stay_in_a_phone_viewport(new_page, server):
    page = new_page(**PHONE_OPTIONS)
    opening = OpenDialog(Explorer(page, server.url))
    opening.pick_file(SAMPLES / "summary-min-max.csv").set_answers(rows="separate", n=10)
    expect(opening.parse_summary).to_be_in_viewport(ratio=1)
    expect(opening.use_button).to_be_in_viewport(ratio=1)
    assert page.locator("#cells").evaluate("node => node.scrollWidth <= node.clientWidth")
    opening.dialog.evaluate("node => node.scrollTo(0, node.scrollHeight)")
    expect(page.locator("#open-dialog [data-close]")).to_be_in_viewport(ratio=1)


def test_each_row_can_be_one_case_beside_an_ignored_column(explorer, opening, table):
    explorer.open_scene("hardy-weinberg")
    cases = ["AA"] * 5 + ["Aa"] * 3 + ["aa"] * 2
    opening.paste_text(
        "genotype,age\n" + "".join(f"{genotype},{20 + i}\n" for i, genotype in enumerate(cases))
    )
    opening.set_roles("condition", "")
    expect(opening.problem).to_contain_text("each row is one case")
    opening.confirm_import(cases="true")
    assert explorer.scene.probe_mean == pytest.approx((0.5, 0.3))
    expect(table.data_summary).to_contain_text("of 10")


def assert_bayes_factors_match(explorer, text, **options):
    actual = pd.read_csv(explorer.export_file("Results, CSV"))["log_bayes_factor"]
    expected = evaluate(explorer.scene, text.encode(), **options).frame["log_bayes_factor"]
    assert actual.tolist() == pytest.approx(expected.tolist(), abs=1e-9)


def test_long_table_sets_the_condition_levels_of_a_law(explorer, page, opening, table):
    explorer.open_scene("murdock")
    opening.drop_file(LONG_CSV)
    expect(opening.parse_summary).to_contain_text("delay 16: 7 of 40")
    expect(page.locator("#sketch .label.x")).to_have_text("delay")
    expect(opening.surplus_notice).to_have_count(0)
    opening.confirm_import()
    assert explorer.scene.conditions.levels == (2, 4, 8, 16)
    expect(table.data_summary).to_contain_text("delay 2: 33 of 40")
    assert_bayes_factors_match(explorer, LONG_CSV, condition="delay", value="recalled", n="trials")


def test_a_wide_table_has_a_column_for_each_level_of_a_law(explorer, opening, table):
    explorer.open_scene("murdock")
    opening.drop_file(WIDE_CSV)
    expect(opening.get_role_select(5)).to_have_value("value")
    opening.confirm_import(n=40, rows="separate")
    assert explorer.scene.conditions.levels == (2, 4, 8, 16)
    assert_bayes_factors_match(explorer, WIDE_CSV, n=40, rows="separate")
    table.set_row_mode("repeats")
    expect(opening.reopen_dialog().get_control("rows")).to_have_value("repeats")
    opening.confirm_import(n=50)
    expect(table.data_summary).to_contain_text("delay 2: 63 of 100")


def test_a_first_row_of_the_scenes_levels_is_the_header(explorer, opening, table):
    explorer.open_scene("murdock")
    opening.drop_file("1,3,6,9,12,18\n94,77,40,26,24,16\n90,70,40,20,20,10\n").confirm_import(
        n=100, rows="repeats"
    )
    expect(table.data_summary).to_contain_text("delay 1: 184 of 200")
    opening.drop_file("delay,recalled,trials\n0,9,10\n1,5,10\n2,3,10\n")
    expect(opening.problem).to_contain_text("Power: has no finite value")


def test_one_column_minus_another_is_one_condition(explorer, opening):
    explorer.open_scene("sleep")
    opening.drop_file("patient,before,after\nA,1,2.5\nB,2,2.5\nC,0.5,3\n")
    opening.set_roles("unit", "minus", "value").confirm_import()
    assert explorer.scene.data.pooled.means.tolist() == [[pytest.approx(1.5)]]


@pytest.mark.parametrize("text", [LONG_CSV, WIDE_CSV], ids=["long", "wide"])
def test_drawn_models_take_two_conditions_and_laws_are_offered(explorer, opening, table, text):
    explorer.open_scene("rounded")
    expect(opening.drop_file(text).surplus_notice).to_contain_text(
        "Drawn models take exactly two conditions"
    )
    expect(opening.use_button).to_be_disabled()
    before = explorer.scene
    opening.get_control("laws").check()
    if text == WIDE_CSV:
        opening.wait_for_preview().set_answers(family="binomial", n=40, rows="repeats")
    expect(opening.wait_for_preview().get_control("family")).to_have_value("binomial")
    opening.confirm_import()
    expect(table.data_summary).to_contain_text(
        "delay 16: 7 of 40" if text == LONG_CSV else "delay 16: 16 of 80"
    )
    assert explorer.scene.conditions.levels == (2, 4, 8, 16)
    assert all("delay" in model.source.law for model in explorer.scene.models)
    explorer.click_button("Undo")
    assert explorer.scene == before


def test_a_workbook_keeps_its_choice_of_sheets(opening, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as book:
        for name, rows in {"Pilot": 3, "Main": 5}.items():
            frame = pd.DataFrame({"x": [0.5 + i / 7 for i in range(rows)], "y": 0.25})
            frame.to_excel(book, sheet_name=name, index=False)
    opening.pick_file(path).set_answers(sheet="Pilot", last_row=3)
    expect(opening.parse_summary).to_contain_text("2 rows")
    opening.set_answers(sheet="Main")
    expect(opening.parse_summary).to_contain_text("5 rows")
