from playwright.sync_api import expect

from tests.browser.open_dialog import opening_fixture, table_fixture  # noqa: F401
from tests.geometry.results.test_count_tables import build_count_scene


def test_counts_are_imported_with_their_trials(explorer, opening, table):
    explorer.open_scene(build_count_scene())
    opening.submit_text("x,y,a,b\n14,31,30,50\n3,45,20,40").set_answers(rows="separate")
    expect(opening.problem).to_contain_text(
        "the role “Failures” or “Trials”"
    )  # `scene.n` is no default
    opening.set_roles(None, None, "n")
    expect(opening.problem).to_contain_text("Row 2 has 31")
    opening.set_roles(None, None, "").confirm_import(n="a, 50")
    expect(table.verdict).to_contain_text("Favours Model 1")
    expect(table.data_summary).to_contain_text("x: 17 of 50; y: 76 of 100")
    opening.reopen_dialog().confirm_import(n="a, 60")
    expect(table.data_summary).to_contain_text("x: 17 of 50; y: 76 of 120")


def test_dialog_warns_when_values_look_like_proportions(explorer, opening):
    explorer.open_scene(build_count_scene().replace(noise={}))
    opening.submit_text("x,y\n0.47,0.62\n0.5,0.5").set_answers(rows="repeats")
    expect(opening.warnings).to_contain_text("proportions")
    opening.set_answers(family="binomial", n="30, 50")
    expect(opening.problem).to_contain_text("“Counts ÷ n”")
    expect(opening.use_button).to_be_disabled()
    opening.confirm_import(proportions="true")
    assert (explorer.scene.noise.family, explorer.scene.n) == ("binomial", (60, 100))


def test_fractional_count_error_names_the_value_and_covers_no_field(explorer, opening):
    explorer.open_scene(build_count_scene())
    opening.submit_text("x,y\n0,10\n3,5\n4.5,5").set_answers(rows="separate", n=30)
    expect(opening.problem).to_contain_text("4.5")
    bounds = opening.get_control("last_row").bounding_box()
    assert bounds["y"] + bounds["height"] <= opening.problem.bounding_box()["y"]
    opening.set_answers(last_row=3)
    expect(opening.problem).to_be_hidden()
