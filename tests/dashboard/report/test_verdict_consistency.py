"""Every output names the same winner with the same odds, whichever model comes first."""

import io
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from dashboard.cli.tables import format_flag
from dashboard.figures.rows import build_figure_rows
from dashboard.figures.theme import get_model_colours
from dashboard.figures.verdict import build_units_chart
from geometry import Scene, evaluate, load_scene, to_link
from geometry.results.evaluation import build_results
from geometry.scene.sharing import has_small_totals
from tests.dashboard.explorer_client import (
    decode_content,
    decode_csv,
    edit_scene,
    get_text,
    open_table,
    parse_float,
    parse_html,
    parse_rows,
    request_export,
    request_part,
)
from tests.geometry import closed_forms
from tests.scenes import make_pair_scene, make_point
from tests.studies import LAYOUTS_DIRECTORY, encode_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # figures repeat data warnings


class StudyCase(NamedTuple):
    """The first verdict favours ``winner`` by ``log_factor`` nats, computed independently."""

    scene: Scene
    table: bytes
    options: dict
    winner: str
    log_factor: float


def read_sample(name):
    return (LAYOUTS_DIRECTORY / f"{name}.csv").read_bytes()


RATES, GENES = load_scene("rates"), load_scene("hardy-weinberg")
MEANS, INCIDENCE = (
    load_scene(LAYOUTS_DIRECTORY / f"{name}.json") for name in ("means", "incidence")
)
POINTS = make_pair_scene(
    make_point(0, 0), make_point(3, 0), n=1
)  # a row's log Bayes factor is 4.5 − 3x
THREE_POINTS = POINTS.replace(
    models=[{"name": "C", "shape": make_point(9, 9)}, *POINTS.models], pair=[3, 2]
)
ARMS = {"condition": "arm"}
STUDIES = {
    "2×2": StudyCase(
        RATES,
        read_sample("two-by-two"),
        ARMS | {"value": "improved", "n": "improved+same"},
        "Ordered",
        1.45060431,
    ),
    "subjects": StudyCase(
        RATES,
        read_sample("subjects-long"),
        ARMS | {"n": "trials", "unit": "subject", "rows": "separate"},
        "Equal",
        6.37287278,
    ),
    "markers": StudyCase(
        GENES,
        read_sample("genotypes"),
        {"value": "AA,Aa,aa", "rows": "means"},
        "Equilibrium",
        1.57635992,
    ),
    "exposures": StudyCase(
        INCIDENCE, read_sample("person-years"), ARMS | {"n": "years"}, "Free", 0.21350192
    ),
    "unknown noise": StudyCase(
        MEANS,
        read_sample("groups-coded"),
        {"condition": "group", "estimate_noise": True},
        "Free",
        1.54313816,
    ),
    "a row left out": StudyCase(POINTS, b"x,y\n2,0\nNA,1\n3,0.5", {"rows": "repeats"}, "B", 6),
    "groups": StudyCase(
        POINTS, b"g,x,y\np,0.5,0\nq,3,0\nq,2,0\nr,1.5,0", {"rows": "repeats", "group": "g"}, "A", 3
    ),
    "units that disagree": StudyCase(
        POINTS, b"x,y\n" + b"0.5,0\n" * 7 + b"4.25,0\n" * 3, {"rows": "separate"}, "B", 3.75
    ),
    "three models": StudyCase(THREE_POINTS, b"x,y\n0.5,0\n1,0", {"rows": "repeats"}, "A", 4.5),
    "prior odds the other way": StudyCase(
        closed_forms.SCENE,
        b"x,y\n0.3,0.7",
        {"rows": "means"},
        "A",
        closed_forms.compute_log_bayes_factor(0.3, 0.7),
    ),
}


def round_odds(log_odds, digits=2):
    return float(f"{np.exp(abs(log_odds)):.{digits}g}")


class ExpectedVerdict(NamedTuple):
    """Assertions that an output favours ``winner`` by ``log_factor`` nats."""

    scene: Scene
    winner: str
    log_factor: float

    @property
    def signed_log_factor(self):
        """The log Bayes factor of the pair's first model."""
        return self.log_factor if self.winner == self.scene.pair_names[0] else -self.log_factor

    @property
    def lpr(self):
        first, second = self.scene.probabilities[list(self.scene.pair_indices)]
        return self.signed_log_factor + np.log(first / second)

    @property
    def favourite(self):
        """The name of the pair's model with the higher posterior probability."""
        return self.scene.pair_names[int(self.lpr < 0)]

    def check_frame(self, frame):
        actual = frame.loc[0, ["log_bayes_factor", "lpr_exact", "posterior"]].tolist()
        assert actual == pytest.approx(
            [self.signed_log_factor, self.lpr, expit(self.lpr)], abs=1e-6
        )

    def check_sentence(self, sentence):
        name, odds = re.search(r"[Ff]avours (\w+) ([\d.,]+) to 1", sentence).groups()
        assert (name, parse_float(odds)) == (self.favourite, round_odds(self.lpr))

    def check_headline(self, document):
        assert get_text(document, "#read").startswith("Your data")
        self.check_factor(
            f"{get_text(document, '#headline strong')} for {get_text(document, '#headline .name')}"
        )
        self.check_sentence(get_text(document, "#sentence"))
        colour = self.scene.colours[self.scene.names.index(self.favourite)]
        percentage = parse_float(get_text(document, f"#posterior-{colour}").lstrip("> "))
        assert percentage == pytest.approx(100 * expit(abs(self.lpr)), abs=0.5)

    def check_factor(self, output, digits=2):
        odds, name = re.search(r"([\d.,]+) to 1 for (\w+)", output).groups()
        assert (name, parse_float(odds)) == (self.winner, round_odds(self.log_factor, digits))

    def check_methods(self, methods):
        self.check_factor(methods[methods.index("The Bayes factor was") :], 4)
        *names, log_text = re.search(r"factor for (\w+) over (\w+): (\S+)\)", methods).groups()
        assert names == list(self.scene.pair_names)
        assert parse_float(log_text) == pytest.approx(self.signed_log_factor, abs=5e-4)
        probability = re.search(rf"(0\.\d+) for {self.favourite}", methods)[1]
        assert float(probability) == pytest.approx(expit(abs(self.lpr)), abs=1e-3)

    def check_report(self, html):
        page = parse_html(html)
        self.check_sentence(page.select_one(".verdict").text)
        for table in page.select_one(".numbers"), *page.select("#all"):
            self.check_factor(table.select_one("td:-soup-contains('to 1')").text)
        assert "favours {} over {}.".format(*self.scene.pair_names) in page.text
        assert parse_float(page.select_one(".numbers data").text) == pytest.approx(
            self.signed_log_factor, abs=5e-3
        )
        self.check_methods(page.select_one("#methods").text)


@pytest.fixture(params=[False, True], ids=["as given", "swapped"])
def swapped(request):
    def swap_pair(scene):
        if len(scene.models) > 2:
            return edit_scene(scene, "type", name="pair.0", text=str(scene.pair[1]))
        return edit_scene(scene, "down", model=0)

    return swap_pair if request.param else lambda scene: scene


@pytest.mark.parametrize("name", STUDIES)
def test_python_and_the_cli_give_the_expected_verdict(run, tmp_path, swapped, name):
    scene, table, options, winner, log_factor = STUDIES[name]
    expected = ExpectedVerdict(scene := swapped(scene), winner, log_factor)
    results = build_results(scene, table, **options)
    expected.check_sentence(results[0].verdict.sentence)
    expected.check_frame(evaluate(scene, table, **options).frame)

    (tmp_path / "table.csv").write_bytes(table)
    flags = [
        format_flag(key) if value is True else f"{format_flag(key)}={value}"
        for key, value in options.items()
    ]
    output = run("evaluate", to_link(scene), "table.csv", *flags)
    expected.check_frame(pd.read_csv(io.StringIO(output.out)))
    assert results[0].data_description in output.err

    (row,) = build_figure_rows(scene, 2, ["lpr_exact"], table, **options)
    expected.check_factor(row.caption[0])
    assert results[0].data_description in row.caption[0]

    if results[0].verdict.units:
        chart = build_units_chart(results[0])
        *unit_logs, total = (bar.joined_points[1, 0] for bar in chart.marks)
        assert total == pytest.approx(expected.signed_log_factor) == sum(unit_logs)
        assert chart.marks[-1].colour == get_model_colours(scene)[scene.names.index(winner)]
        assert (chart.notes[0].text, chart.notes[0].x_fraction) == (f"for {scene.pair_names[0]}", 1)


@pytest.mark.parametrize("name", STUDIES)
def test_the_page_and_its_exports_give_the_expected_verdict(set_limits, swapped, name):
    set_limits(report_seconds=0)
    scene, table, options, winner, log_factor = STUDIES[name]
    expected, options = ExpectedVerdict(scene := swapped(scene), winner, log_factor), dict(options)
    row_mode, estimate = options.pop("rows", "repeats"), options.pop("estimate_noise", False)
    table = encode_table(table, **options)
    scene = edit_scene(open_table(scene, table, row_mode), "reread", table=table, estimate=estimate)

    expected.check_headline(request_part(scene, "verdict", table))
    tab = request_part(scene, "data", table)
    expected.check_sentence(get_text(tab, "#data-verdict"))
    for results_table in tab.select("#results"):
        expected.check_factor([*parse_rows(results_table).values()][1][0])

    terms_part = request_part(scene, "numbers", table)
    assert parse_float(parse_rows(terms_part)["Exact LPR"][2]) == pytest.approx(
        expected.lpr, abs=5e-4
    )
    assert "positive number favours {}, and a negative one {}.".format(
        *scene.pair_names
    ) in get_text(terms_part)

    expected.check_frame(decode_csv(request_export(scene, "results.csv", table)))
    expected.check_report(decode_content(request_export(scene, "report.html", table)))
    expected.check_methods(request_export(scene, "texts", table)["methods"])

    # A link is opened without the table, so it needs the rows or large enough totals of repeats.
    is_shared = row_mode != "repeats" or has_small_totals(scene.data)
    linked = load_scene(to_link(edit_scene(scene, "reread", table=table, shared=is_shared)))
    expected.check_headline(request_part(linked, "verdict"))
    expected.check_factor(build_figure_rows(linked, 2, ["lpr_exact"])[0].caption[0])
    exec(request_export(linked, "texts")["python"].split("grid =")[0], namespace := {})
    expected.check_frame(namespace["frame"])


def test_every_output_has_the_same_unit_counts_per_model(swapped):
    scene, table = (
        swapped(POINTS),
        encode_table(b"x,y\n" + b"1,0\n" * 2 + b"1.501,0\n" + b"2,0\n" * 4),
    )
    scene = open_table(scene, table, "means")
    tab_text, methods = (
        get_text(request_part(scene, "data", table)),
        request_export(scene, "texts", table)["methods"],
    )
    for output in tab_text, methods:
        assert "4 of 7 favour B, 2 A and 1 neither" in output
