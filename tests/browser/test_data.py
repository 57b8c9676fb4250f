"""Data are evaluated exactly as typed or imported, also after edits are reverted."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from geometry import load_scene
from tests.browser.explorer import Explorer
from tests.browser.open_dialog import DataPane, OpenDialog

FIRST_CSV = (
    "id,x,y\nAl,0.1,0.9\nBo,,0.3\nCy,0.4,0.2\nDi,0.3,0.7\nEd,0.6,0.5\nFay,0.2,0.4\nGus,0.5,1\n"
)
SECOND_CSV = "x,y\n-1.1,0.2\n-0.7,-0.9\n-1.4,0.6\n"
FIXED_SIGMA_SCENE = load_scene("curves").replace(noise={"sigma": 1})


def type_data(explorer, *texts):
    """Fill each condition's data field, valid or not. None leaves a field unchanged."""
    for condition, text in enumerate(texts):
        if text is not None:
            explorer.fill_field(f"data.{condition}", text)


def download_report_text(explorer):
    return explorer.download_file(explorer.get_button("Report")).read_text()


def test_typed_counts_are_stored_exactly_or_rejected(visit):
    explorer = visit("rates")
    type_data(explorer, "14")
    expect(explorer.get_field_error("data.0")).to_contain_text("Add the trials")
    type_data(explorer, None, "21/28")  # not blocked by the other field's error
    expect(explorer.get_field_error("data.1")).to_be_hidden()
    explorer.warning_button.click()
    expect(explorer.get_part("data")).to_contain_text("no data for Success rate, control")
    type_data(explorer, "9/20")
    expect(explorer.subject).to_contain_text("9 of 20; Success rate, treated: 21 of 28")
    expect(explorer.headline).to_contain_text("4.3 to 1 for Ordered")
    assert explorer.scene.n == (20, 28)
    assert "4.3 to 1" in download_report_text(explorer)
    explorer.wait_until_idle()
    expect(explorer.warning_button).to_be_hidden()

    type_data(explorer, "28 of 30", "5 of 50")
    explorer.warning_button.click()  # a second click must not close the Data tab
    expect(explorer.get_part("data")).to_contain_text("fit neither model")


def test_two_counts_of_one_sample_are_validated_together(visit):
    explorer = visit("hardy-weinberg")
    type_data(explorer, "81/100", "18/100")
    expect(explorer.subject).to_contain_text("81 of 100; Share of Aa: 18 of 100")
    type_data(explorer, "120/200")
    expect(explorer.get_field_error("data.0")).to_contain_text("the same trials")
    type_data(explorer, None, "70/200")
    expect(explorer.subject).to_contain_text("120 of 200; Share of Aa: 70 of 200")
    expect(explorer.get_field_error("data.0")).to_be_hidden()


def test_probe_counts_are_stored_exactly_or_rejected(visit):
    explorer = visit("hardy-weinberg")
    explorer.fill_field("probe", "81/100, 30/100")
    expect(explorer.get_field_error("probe")).to_contain_text("add up to at most 1")
    explorer.type("probe", "81/100, 18/100")
    assert explorer.scene.probe == (0.81, 0.18)
    expect(explorer.get_field_error("probe")).to_be_hidden()
    explorer.open_scene("rates")
    expect(explorer.get_field("probe")).to_have_value("14, 31")
    explorer.type("probe", "3, 31 of 50")
    assert explorer.scene.probe == (0.1, 0.62)
    explorer.fill_field("probe", "14/40, 31")
    expect(explorer.get_field_error("probe")).to_contain_text("another n")


def test_pausing_while_retyping_data_preserves_the_scene(visit, page):
    explorer = visit("nested")
    type_data(explorer, "0.4, SD 0.5, n = 12", "0.9, SD 0.6, n = 15")
    explorer.toggle_checkbox("Estimate the noise")
    scene, field = explorer.scene, explorer.get_field("data.1")
    with explorer.expect_scene_change():
        field.fill("")
    with explorer.expect_scene_change():
        page.keyboard.insert_text("0.9, n = 1")
    expect(field).to_have_value("0.9, n = 1")
    with explorer.expect_scene_change():
        page.keyboard.insert_text("5, SD 0.6")
    assert explorer.scene == scene


def test_noise_estimate_applies_only_to_its_own_data(visit):
    explorer = visit(FIXED_SIGMA_SCENE)
    noise, opening, data_pane = explorer.scene.noise, OpenDialog(explorer), DataPane(explorer)
    opening.paste_text(FIRST_CSV).confirm_import(rows="repeats")
    data_pane.click_control(data_pane.estimate_noise_checkbox)
    estimated = explorer.scene
    assert estimated.noise == noise != estimated.family
    expect(explorer.get_field("sigma")).to_have_value("")
    assert explorer.get_field("sigma").get_attribute("placeholder").startswith("≈ 0.187, ")

    data_pane.set_row_mode("separate")
    assert explorer.scene.family == noise
    data_pane.set_row_mode("repeats")
    assert explorer.scene == estimated
    data_pane.click_control(data_pane.estimate_noise_checkbox)
    assert explorer.scene.family == noise
    data_pane.click_control(data_pane.estimate_noise_checkbox)
    opening.reopen_dialog().confirm_import(missing=-99)
    assert explorer.scene.family == estimated.family
    opening.paste_text(SECOND_CSV).confirm_import(rows="repeats")
    assert explorer.scene.family == noise


def test_maps_use_the_pooled_n_and_the_table_keeps_its_own_n(visit):
    explorer = visit(FIXED_SIGMA_SCENE)
    opening, data_pane = OpenDialog(explorer), DataPane(explorer)
    opening.paste_text(SECOND_CSV).confirm_import(rows="separate", n=2)
    expect(data_pane.open_data_tab().report).to_contain_text("Each unit rests on n = 2")
    data_pane.set_row_mode("repeats")
    assert explorer.scene.n == 6
    opening.paste_text(SECOND_CSV).confirm_import(rows="repeats")
    data_pane.set_row_mode("means")
    expect(opening.reopen_dialog().get_control("n")).to_have_value("1")  # and not the scene's 3


def test_all_outputs_report_the_same_units_and_skipped_row(visit):
    explorer = visit(FIXED_SIGMA_SCENE)
    OpenDialog(explorer).paste_text(FIRST_CSV).confirm_import(rows="means", n=10)
    data_pane = DataPane(explorer).open_data_tab()
    overview = data_pane.overview.inner_text()
    data_pane.click_control("Cy")
    expect(explorer.subject).to_contain_text("Your data, Cy: x: mean 0.4, n = 10; y: mean 0.2")
    expect(data_pane.report).to_contain_text("(row 3)")
    report = download_report_text(explorer)
    assert all(
        fragment in report for fragment in (overview, "(row 3)", data_pane.verdict.inner_text())
    )

    with explorer.expect_scene_change():
        explorer.click((-1.5, -1))
    expect(explorer.subject).to_contain_text("What if")
    results = pd.read_csv(explorer.export_file("Results, CSV"))
    assert results[["unit", "row", "x"]].to_numpy()[1].tolist() == ["Cy", 4, 0.4]
    explorer.get_button("Export").click()
    assert "(row 3)" in explorer.get_export_text("methods")


def test_group_is_evaluated_on_its_own_counts_and_disagreeing_units_are_named(visit):
    explorer = visit("rates")
    opening, data_pane = OpenDialog(explorer), DataPane(explorer)
    table = "lab,x,y,nx,ny\nA,9,21,20,28\nB,3,4,7,9\nB,0,0,0,0\nB,1,1,4,4\n"
    opening.paste_text(table).set_roles("group", "x", "y", "n", "n").confirm_import(rows="repeats")
    expect(data_pane.open_data_tab().report).to_contain_text("with no trials (row 4)")
    data_pane.click_control("B")
    expect(explorer.subject).to_contain_text("Your data, B: x: 4 of 11; y: 5 of 13")

    rows = "".join(f"s{i},{'25,25' if i < 7 else '5,45'}\n" for i in range(10))
    opening.paste_text(f"id,x,y\n{rows}").confirm_import(rows="separate", n=50)
    expect(explorer.headline).to_contain_text("disagree")
    expect(data_pane.report.locator(".picture").first).to_contain_text("s9")


def test_earlier_table_persists_through_undo_reload_and_a_pending_tab(visit, page):
    explorer = visit(FIXED_SIGMA_SCENE)
    opening = OpenDialog(explorer)
    opening.paste_text(FIRST_CSV).confirm_import(rows="separate", n=1)
    verdict = DataPane(explorer).open_data_tab().verdict.inner_text()
    opening.paste_text(SECOND_CSV).confirm_import(rows="separate", n=1)
    explorer.press("Control+z")
    explorer.open_tab("maps")
    page.goto(f"{explorer.url}healthz")
    page.go_back()
    explorer.wait_until_loaded()
    expect(explorer.sentence).to_have_text(verdict)
    expect(explorer.get_button("Columns…")).to_be_visible()
    explorer.wait_until_idle()
    page.route("**/api/part", lambda route: None)
    with page.expect_request("**/api/part"):
        explorer.open_tab("data")
    assert explorer.sentence.inner_text() == verdict
    expect(page.locator("#verdict")).to_have_css("opacity", "1")


def test_second_tab_without_the_rows_cannot_change_the_row_mode(explorer, page):
    OpenDialog(explorer).paste_text(FIRST_CSV).confirm_import(rows="repeats")
    verdict = DataPane(explorer).open_data_tab().verdict.inner_text()
    other = Explorer(page.context.new_page(), explorer.url, explorer.scene)
    expect(other.sentence).to_have_text(verdict)
    DataPane(other).row_mode_select.select_option("separate")
    expect(other.problem).to_contain_text("open their file again")
    expect(DataPane(other).row_mode_select).to_have_value("repeats")


def test_switching_family_from_gaussian_to_binomial_and_back(visit, page):
    explorer = visit("rounded")
    start = explorer.scene
    explorer.family.select_option("binomial")
    expect(explorer.notice).to_contain_text("would leave the plane")
    expect(explorer.family).to_have_value("gaussian")
    assert explorer.scene == start
    explorer.click_button("Go ahead")
    expect(explorer.get_field("rho")).to_be_hidden()
    explorer.type("n", "30, 50")
    explorer.click_button("Anything: a model that allows all in view")
    expect(explorer.get_part("complexity")).to_contain_text(
        "Fisher area 4.78; explains 72 data sets"
    )

    explorer.select_model(1)
    page.keyboard.press("l")
    explorer.drag_through((0.005, 0.005), (0.5, 0.5))
    explorer.drag_through((0.5, 0.5), (1.1, 1.1))
    assert explorer.scene.models[1].shape.points == ((0, 0), (1, 1))

    with explorer.expect_scene_change():
        explorer.click((0.2, 0.8))
    expect(explorer.get_field("probe")).to_have_value("6, 40")
    expect(explorer.hover((0.467, 0.62)).locator("td")).to_contain_text(["14 of 30", "31 of 50"])

    models = explorer.scene.models
    explorer.switch_family("gaussian")
    assert explorer.scene.models == models
    expect(explorer.get_field("rho")).to_be_visible()


@pytest.mark.parametrize("others", [["gaussian"], ["poisson", "gaussian"]])
def test_switching_back_to_binomial_restores_the_counts(visit, others):
    explorer = visit("rates")
    type_data(explorer, "14 of 30", "31 of 40")
    scene = explorer.scene
    explorer.switch_family(others[0])
    expect(explorer.notice).to_contain_text("your data were put aside")
    for name in others[1:]:
        explorer.switch_family(name)
    explorer.reload()
    explorer.switch_family("binomial")
    assert explorer.scene == scene


def test_switching_back_to_gaussian_restores_the_noise_and_the_view(visit):
    noise, view = {"sigma": [0.3, 0.7], "rho": 0.4}, {"x": [-3, 5], "y": [-2, 7]}
    explorer = visit(scene := load_scene("rounded").replace(noise=noise, view=view))
    explorer.family.select_option("binomial")
    explorer.click_button("Go ahead")
    explorer.switch_family("gaussian")
    assert explorer.scene == scene
