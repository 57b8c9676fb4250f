"""The contents of the HTML report and the methods paragraph."""

import base64
import io
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from dashboard.cli import main
from dashboard.figures.rows import build_figure_rows
from dashboard.figures.theme import MODEL_COLOURS
from dashboard.figures.verdict import build_units_chart
from dashboard.report import save_report
from dashboard.writeup import build_methods_paragraph
from geometry import InputError, evaluate, load_scene
from geometry.evidence.fia import TERM_NAMES
from geometry.explain.estimates import Posterior
from geometry.results.analysis import Analysis
from geometry.results.evaluation import build_results
from geometry.results.results import Results
from tests.dashboard.explorer_client import edit_scene, open_table
from tests.servers import ROOT
from tests.studies import encode_table, make_grouped_measurements

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
RECALL, POINT = load_scene("recall"), load_scene("point")
TABLE = pd.DataFrame({"x": [46, 21, 40], "y": [30, 11, 15], "items": [50, 25, 50]})
REPEATS = np.random.default_rng(0).normal([0.3, 0.2], 1, (16, 2))
FRAME = pd.DataFrame(REPEATS, columns=["x", "y"]).assign(g=list("abcd") * 4)
GROUPED = make_grouped_measurements(REPEATS, FRAME["g"])


def parse_html(html):
    return BeautifulSoup(html, "html.parser")


def save_and_parse_report(tmp_path, scene, **options):
    save_report(scene, tmp_path / "report.html", **options)
    return parse_html((tmp_path / "report.html").read_bytes())


def read_values(page, selector):
    return [float(element["value"]) for element in page.select(f"{selector} data")]


def test_a_report_on_counts_matches_evaluate_and_has_every_section(tmp_path):
    scene, options = RECALL.replace(prior=0.2), {"rows": "separate", "n": "items"}
    page = save_and_parse_report(tmp_path, scene, data=TABLE, **options)
    row = evaluate(scene, TABLE, **options).frame.iloc[0]
    assert read_values(page, ".numbers") == list(row[["log_bayes_factor", "lpr_exact", "n"]])
    assert len(page.select(".estimates tbody tr")) == 6
    assert "t from 0.05 to 2" in page.select_one(".sensitivity").text
    assert len(page.select("figure svg[viewbox='0 0 4000 4000']")) == 4  # with the units’ chart
    assert not page.select("[src], link, script")
    assert load_scene(page.select_one("#scene")["href"]) == scene
    methods = page.select_one("#methods").text
    for fragment in (
        "x = (1 + a)^-t, y = (1 + b)^-t, for t from 0.05 to 2, with a = 1 and b = 5",
        "Jeffreys’",
        "prior odds 1 to 4",
        "binomial",
        "3 rows, with n = 25 to 50 in each condition",
        "n from “items”",
        "N = 250, the trials of all conditions together",
        f"{row['log_bayes_factor']:.3f}".replace("-", "−"),
        f"Occam Canvas {VERSION},",
    ):
        assert fragment in methods
    assert "http" not in methods and "#v" not in methods


def test_the_command_reports_every_group_as_evaluate_does(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("t.csv", index=False)
    options = "point t.csv --rows repeats --group g --estimate-noise"
    for command in f"evaluate {options}", f"report {options} --show c -o r.html":
        monkeypatch.setattr(sys, "argv", ["occam-canvas", *command.split()])
        with pytest.raises(SystemExit, match="0"):
            main()
    printed = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))["log_bayes_factor"]
    expected = evaluate(POINT, GROUPED, rows="repeats", estimate_noise=True).frame
    page = parse_html((tmp_path / "r.html").read_bytes())
    assert read_values(page, "#all") == list(expected["log_bayes_factor"]) == pytest.approx(printed)
    assert read_values(page, ".numbers")[0] == expected["log_bayes_factor"][2]
    assert "Only c follows" in page.text
    assert "on 12 degrees of freedom" in page.select_one("#methods").text


def test_results_warn_as_evaluate_does():
    points = [[0.1, 0.9], [0.2, 1.0]]
    actual = build_results(POINT, points, rows="repeats", n=10_000)
    expected = evaluate(POINT, points, rows="repeats", n=10_000)
    assert actual.frame.equals(expected.frame) and actual.warnings == expected.warnings != []


def test_the_exported_report_uses_the_selected_group_of_stored_means(call):
    scene = edit_scene(
        open_table(POINT, encode_table(FRAME, group="g"), "repeats"), "show", index=1
    )
    reply = call("export", scene=scene.to_dict(), what="report.html")
    page = parse_html(base64.b64decode(reply["content"]))
    expected = evaluate(POINT, GROUPED, rows="repeats").frame["log_bayes_factor"][1]
    assert read_values(page, ".numbers")[0] == pytest.approx(expected, rel=1e-12)
    methods = page.select_one("#methods").text
    assert "16 rows" in methods and methods.count("with N = 4.") == 4


def test_rows_that_were_left_out_are_not_replaced_by_the_probe(call):
    scene = open_table(POINT, encode_table(FRAME, n=1), "separate").to_dict()
    assert "left out" in call("export", scene=scene, what="report.html")["error"]["message"]


def test_user_text_is_escaped(tmp_path):
    text = "<script>$x^$ {{ 7*7 }} 漢\x01"
    models = [model.replace(name=f"{text}{i}") for i, model in enumerate(POINT.models)]
    scene = POINT.replace(title=text, axes=[text, text], models=models)
    data = make_grouped_measurements(REPEATS[:2], np.array([text, "b"], object))
    page = save_and_parse_report(tmp_path, scene, data=data, rows="repeats")
    assert not page.select("script") and page.h1.text == text
    assert len(page.select("section")) == 2


def test_a_report_on_many_rows_is_small(tmp_path):
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    page = save_and_parse_report(tmp_path, POINT, data=points, rows="means")
    assert len(page.select("#all tbody tr")) == 200
    save_and_parse_report(tmp_path, POINT, data=points, rows="repeats")
    assert (tmp_path / "report.html").stat().st_size < 500_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no data"),
        ({"data": REPEATS}, "what the rows are"),
        ({"data": GROUPED, "rows": "repeats", "show": "z"}, "such as 'a'"),
    ],
)
def test_invalid_options_leave_no_file(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        save_and_parse_report(tmp_path, POINT, **options)
    assert not list(tmp_path.iterdir())


def test_the_methods_describe_drawn_shapes_and_priors_at_the_probe():
    circle = {"kind": "arc", "center": [0, 1], "radius": 2, "start": 0, "sweep": 360}
    models = [
        {"name": "Disc", "shape": {"kind": "region", "outline": circle}, "prior": "flat"},
        {"name": "Line", "source": {"x": "t", "y": "0", "t": [0, 1]}, "prior": "exp(-t)"},
    ]
    scene = POINT.replace(models=models, n=7)
    text = build_methods_paragraph(Results.from_mean(scene, (0.5, 0.25)))
    assert "inside of the circle of radius 2 about (0, 1); its prior was flat" in text
    assert "a density in t proportional to exp(-t)" in text
    assert "hypothetical" in text and "x: mean 0.5, n = 7; y: mean 0.25, n = 7" in text


def test_a_figure_of_data_has_its_bayes_factor_and_no_blank_maps():
    (row,) = build_figure_rows(RECALL, 16, None, TABLE, rows="separate", n="items")
    assert row.dots[0].joined_points.tolist() == [[0.92, 0.6], [0.84, 0.44], [0.8, 0.3]]
    assert [panel.name for panel in row.panels] == ["lpr_exact", "lpr_fia"]
    log_factor = evaluate(RECALL, TABLE, rows="separate", n="items").frame["log_bayes_factor"][0]
    assert f"Bayes factor {float(f'{np.exp(abs(log_factor)):.2g}'):g} to 1" in row.caption[0]

    customised = RECALL.replace(
        panels=["lpr_exact", "error_bic", "lpr_all_peaks", "dimensionality"]
    )
    (row,) = build_figure_rows(customised, 16, None, TABLE, n="items")
    assert [panel.name for panel in row.panels] == ["lpr_exact", "error_bic"]
    assert ["repeats" in line for line in row.caption] == [True, False]


def test_the_report_rounds_estimates_as_the_page_does_and_lists_untried_changes_apart(tmp_path):
    scene = load_scene("rates").replace(n=1000)
    page = save_and_parse_report(tmp_path, scene, data=[[500, 510]], rows="repeats", n=1000)
    interval = page.select(".estimates tbody td")[3].text
    assert (
        Posterior.from_analysis(Analysis.from_mean(scene, (0.5, 0.51)), 0)
        .estimates[0]
        .text.endswith(f"(95%: {interval})")
    )
    assert len(page.select(".sensitivity tbody tr")) == 8  # t moves in both models at once
    assert len(page.select(".untried li")) == 4
    assert "the trials of all conditions together2,000" in page.select_one(".numbers").text


def test_the_methods_have_the_columns_the_groups_the_exclusions_and_the_warnings(tmp_path):
    table = FRAME.rename(columns={"x": "before", "y": "after"})
    table.loc[[2, 5], "after"] = np.nan, -99
    page = save_and_parse_report(
        tmp_path, POINT, data=table.to_csv(index=False).encode(), rows="repeats", group="g"
    )
    methods = page.select_one("#methods").text
    warnings = [
        element.text.removeprefix("Warning. ") for element in page.select("body > .caution")
    ]
    assert "−99 in row 7" in warnings[1] and all(warning in methods for warning in warnings)
    assert "(row 4)" in page.select_one(".note").text
    for fragment in (
        "“before”",
        "“after”",
        "groups from “g”",
        "left out 1 row with a missing value (row 4)",
    ):
        assert fragment in methods
    assert all(f"For {group}, the data were before: mean" in methods for group in "abcd")


def test_the_methods_cite_only_the_constants_that_a_formula_uses():
    constants = [{"name": "a", "value": 2}, {"name": "unused", "value": 5}]
    line = {"name": "Line", "source": {"x": "t", "y": "a", "t": [0, 1], "constants": constants}}
    text = build_methods_paragraph(
        Results.from_mean(POINT.replace(models=[line, POINT.models[1]]), (0, 0))
    )
    assert "with a = 2" in text and "unused" not in text


def parse_body_rows(page, selector):
    rows = page.select(f"{selector} tbody tr")
    return {row.th.text: [cell.text for cell in row.select("td")] for row in rows}


def test_a_report_on_laws_has_the_fits_the_terms_and_the_datas_credit(tmp_path):
    page, row = (
        save_and_parse_report(tmp_path, "murdock"),
        evaluate(load_scene("murdock")).frame.iloc[0],
    )
    assert "best fits" in page.select_one(".summary figcaption").text
    *terms, remainder, total = read_values(page, ".terms")
    assert terms == list(row[list(TERM_NAMES)]) and total == pytest.approx(15.544368 - 19.365145)
    assert remainder == pytest.approx(row["lpr_exact"] - row["lpr_fia"])
    term_rows = parse_body_rows(page, ".terms")
    assert (term_rows["Misfit"][0], term_rows["Volume"][0]) == ("Exponential", "Power")
    assert "Murdock (1961)" in page.select_one("#scene-note").text
    assert "the law a*delay^(-b), for a from 0 to 1" in page.select_one("#methods").text


def test_a_report_on_one_condition_has_the_evidence_and_terms_that_add_up(tmp_path):
    page = save_and_parse_report(tmp_path, "sleep")
    assert "bet on each data set" in page.select_one(".summary figcaption").text
    *terms, remainder, total = read_values(page, ".terms")
    assert abs(remainder) < 0.25 and np.exp(total) == pytest.approx(17.25888)
    assert sum(terms) + remainder == pytest.approx(total)
    assert "its σ was integrated out under the prior 1/σ" in page.select_one("#methods").text


def test_a_report_has_no_table_of_terms_where_fia_is_undefined(tmp_path):
    page = save_and_parse_report(tmp_path, "rounded", data=[[0, 1.1]], rows="repeats", n=10)
    assert not page.select(".terms") and "FIA is undefined for Down" in page.text


def test_the_prior_the_bayes_factor_and_the_posterior_are_reported_separately(tmp_path):
    scene = load_scene("murdock").replace(prior=0.9)
    page, odds = save_and_parse_report(tmp_path, scene), 9 * np.exp(15.544368 - 19.365145)
    summary = parse_body_rows(page, ".summary")
    assert summary["Bayes factor"] == ["46 to 1 for Exponential"]
    assert (summary["Log Bayes factor"], summary["Log posterior odds (LPR)"]) == (
        ["−3.82"],
        ["−1.62"],
    )
    assert (summary["Power"], summary["Exponential"]) == (["0.900", "0.165"], ["0.100", "0.835"])
    assert "0.165 for Power and 0.835 for Exponential" in page.select_one("#methods").text
    assert evaluate(scene).frame["posterior"][0] == pytest.approx(odds / (1 + odds), abs=1e-5)
    _, best, median, _ = parse_body_rows(page, ".estimates")["Exponential"]
    assert float(median) < float(best) == 1  # the best fit lies on the edge


def test_no_probability_is_rounded_to_0_or_1(tmp_path):
    page = save_and_parse_report(tmp_path, POINT, data=[[0, 2]], rows="repeats", n=10)
    summary = parse_body_rows(page, ".summary")
    assert (summary["Up"][1], summary["Down"][1]) == ("> 0.999", "< 0.001")


def test_a_report_states_which_data_its_link_contains(tmp_path):
    data = build_results(POINT, REPEATS, rows="repeats").data
    for scene, options, expected in (
        (POINT, {"data": REPEATS, "rows": "repeats"}, "are not in the link"),
        (POINT.replace(data=data.drop_units()), {}, "but not the rows"),
        (POINT.replace(data=data), {}, "The link holds the data."),
    ):
        assert (
            expected
            in save_and_parse_report(tmp_path, scene, **options).select_one("#scene").parent.text
        )


def test_the_methods_state_the_noise_and_an_arc_as_the_scene_has_them():
    scene = load_scene("rounded").replace(noise={"sigma": [2, 3], "rho": 0.5})
    text = build_methods_paragraph(Results.from_mean(scene, (0, 0)))
    assert "known, with standard deviations 2 and 3 and correlation 0.5." in text
    assert "the arc from 216° to 324° of the circle of radius 0.9 about (0, 1.1)" in text
    estimated = build_results(scene, REPEATS, rows="repeats", estimate_noise=True)
    assert "under the prior |Σ|^(−3/2)" in build_methods_paragraph(estimated)


def test_each_units_bar_has_its_own_name_length_and_colour():
    table = pd.DataFrame({"who": [*"abc"], "x": 0, "y": [0, 1, 0.7]})
    result = build_results(POINT, table, rows="separate", n=10, unit="who")[0]
    log_factors = dict(zip("abc", result.log_bayes_factors, strict=True))
    log_factors["Sum"] = result.verdict.log_bayes_factor
    chart = build_units_chart(result)
    assert [*chart.y.ticks.values()] == ["b", "c", "a", "Sum"]
    for (height, name), bar in zip(chart.y.ticks.items(), chart.marks, strict=True):
        assert bar.joined_points.mean(axis=0) == pytest.approx([log_factors[name] / 2, height])
        assert bar.colour == MODEL_COLOURS[int(log_factors[name] < 0)]
