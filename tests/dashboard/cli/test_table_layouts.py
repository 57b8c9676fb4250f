"""The CLI on a sample table of each layout, with and without its options."""

import io
import json
import re

import pandas as pd
import pytest

from tests.studies import LAYOUTS_DIRECTORY, resolve_layout_scene

EXPECTED = json.loads((LAYOUTS_DIRECTORY / "expected.json").read_text())
CASES = [(name, case) for name, cases in EXPECTED.items() for case in cases]


def parse_log_bayes_factors(output):
    return pd.read_csv(io.StringIO(output.out))["log_bayes_factor"].tolist()


def test_every_sample_has_an_expected_value():
    assert {path.name for path in LAYOUTS_DIRECTORY.glob("*.csv")} == set(EXPECTED)


@pytest.mark.parametrize(("name", "case"), CASES, ids=[name for name, _ in CASES])
def test_a_sample_gives_its_expected_value_and_a_data_summary(run, name, case):
    output = run(
        "evaluate", resolve_layout_scene(case["scene"]), LAYOUTS_DIRECTORY / name, *case["args"]
    )
    assert parse_log_bayes_factors(output) == pytest.approx(case["log_bayes_factor"], abs=1e-6)
    assert re.match(r"Read .*\d.*(paired|independent|one sample)", output.err)
    assert "Warning" not in output.err
    if case["log_bayes_factor"] == [-1.45060431]:
        assert re.match(r"Read [\w ]+: 9 of 20; [\w ]+: 21 of 28", output.err)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_without_its_options_is_rejected_as_ambiguous(run, name):
    """Each sample is ambiguous, so the error must name an option that resolves it."""
    case = EXPECTED[name][0]
    scene = resolve_layout_scene(case["scene"])
    output = run("evaluate", scene, LAYOUTS_DIRECTORY / name, "--rows", "repeats", status=2)
    assert not output.out
    assert set(re.findall(r"--[a-z-]+", output.err)) & set(case["args"]) - {"--rows"}


def test_report_and_figure_accept_the_layout_options(run, tmp_path):
    (case,), table = EXPECTED["crosstab.csv"], LAYOUTS_DIRECTORY / "crosstab.csv"
    run("report", "rates", table, *case["args"], "-o", "a.html")
    run("figure", "rates", "--data", table, *case["args"], "-o", "a.svg", "--pixels", 8)
    for name in "a.html", "a.svg":
        content = (tmp_path / name).read_text("utf-8")
        assert "4.3 to 1 for Ordered" in content and "control: 9 of 20" in content
