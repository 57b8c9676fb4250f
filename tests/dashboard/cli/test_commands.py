"""The output, warnings and errors of each CLI command."""

import io
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from geometry import compare, compare_grid, evaluate, load_scene, to_link
from geometry.experiment import PARAMETERS, simulate
from geometry.scene.presets import PAPER_TASKS
from tests.geometry.files.test_drawings import SAMPLES
from tests.scenes import (
    CURVES,
    assert_exact_close,
    assert_terms_close,
    make_pair_scene,
    make_point,
    make_polyline,
)


def test_link_and_scene_commands_round_trip(run):
    link = run("link", "rounded", "--base", "https://lab.example/occam/").out
    assert link.startswith("https://lab.example/occam/#v4.")
    assert load_scene(json.loads(run("scene", link).out)) == load_scene("rounded")


def test_shapes_prints_each_svg_subpath(run):
    first, second = json.loads(run("shapes", SAMPLES / "two-subpaths.svg").out)
    assert (first["points"], second["kind"]) == ([[10, -10], [40, -10]], "polyline")


def test_the_n_column_is_not_selected_as_x_or_y(run, tmp_path):
    (tmp_path / "data.csv").write_text("subject,short,long,trials\na,1,0.5,30\nb,0.5,0.25,10\n")
    output = run("evaluate", "forgetting", "data.csv", "--rows", "separate", "--n", "trials")
    frame = pd.read_csv(io.StringIO(output.out))
    assert frame[["n", "x", "y"]].to_numpy().tolist() == [[40, 0.875, 0.4375]]


def test_reduced_png_dpi_prints_one_warning_line(run, monkeypatch):
    monkeypatch.setattr("dashboard.figures.printed.MAX_PNG_PIXELS", 100_000)
    output = run("figure", "point", "-o", "a.png", "--pixels", 8, "-q", "lpr_exact")
    assert re.fullmatch(r"Warning: a PNG has at most 100,000 pixels, .*\n", output.err)


def test_figure_plots_the_data_option(run, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,c\n1,0.5,3\n0.5,0.25,1\n")
    figure = "figure", "point", "-o", "a.svg", "--pixels", 8, "-q", "lpr_exact", "--x", "a"
    assert "need --data" in run(*figure, status=2).err
    run(*figure, "--y", "b", "--data", "data.csv")
    assert "<!-- Data -->" in (tmp_path / "a.svg").read_text()


def test_evaluate_prints_a_row_per_group_and_reports_skipped_rows(run, tmp_path):
    (tmp_path / "data.csv").write_text("who;x;y\n=A;0,1;0,4\n=A;0,3;0,8\nB;NA;1\nB;0;0\n")
    output = run("evaluate", "point", "data.csv", "--rows", "repeats", "--group", "who")
    frame = pd.read_csv(io.StringIO(output.out))
    assert (list(frame["group"]), list(frame["n"])) == (["'=A", "B"], [2, 1])
    assert_exact_close(
        frame["lpr_exact"][0], compare(load_scene("point").replace(n=2), (0.2, 0.6)).lpr()
    )
    assert "Skipped 1 row with a missing value (row 4)" in output.err


def test_evaluate_takes_n_as_a_number_or_a_column(run, tmp_path):
    (tmp_path / "data.csv").write_text("x,y,trials\n0.1,0.4,20\n0.3,0.8,20\n5,5,\n")
    command = "evaluate", "point", "data.csv", "--rows", "separate"
    assert "Use --n" in run(*command, status=2).err
    assert "Skipped 1 row with a missing value (row 4)" in run(*command, "--n", "trials").err
    by_number, by_column = (run(*command, "--last-row", 3, "--n", n).out for n in (20, "trials"))
    assert by_number == by_column
    assert_exact_close(
        pd.read_csv(io.StringIO(by_number))["lpr_exact"][0],
        compare(load_scene("point").replace(n=20), [(0.1, 0.4), (0.3, 0.8)]).lpr().sum(),
    )


@pytest.mark.parametrize(("command", "name"), [("grid", "scene.csv"), ("figure", "scene.svg")])
def test_no_output_overwrites_its_scene(run, tmp_path, command, name):
    (tmp_path / name).write_text(load_scene("point").to_json())
    assert "overwrite" in run(command, name, "-o", name, status=2).err
    assert load_scene(name) == load_scene("point")


def test_grid_writes_csv_and_npz_that_match_compare_grid(run):
    expected = compare_grid(load_scene("rounded"), 7, 5)
    run("grid", "rounded", "-o", "maps.csv", "--nx", 7, "--ny", 5)
    run("grid", "rounded", "-o", "maps.NPZ", "--nx", 7, "--ny", 5, "-q", "error_rival_peak")
    assert_exact_close(pd.read_csv("maps.csv")["lpr_fia"], expected.lpr("fia").ravel())
    with np.load("maps.NPZ") as arrays:
        assert_exact_close(arrays["error_rival_peak"], expected.errors()["rival_peak"])
        assert load_scene(str(arrays["link"])) == expected.scene


def test_figures_embed_their_links_and_escape_names(run, tmp_path):
    scene = make_pair_scene(
        CURVES["arc"], title="$\\frac{$ <b>\x01", axes=["$x", "_y$"], boundaries=["bic"]
    )
    link = to_link(scene)
    for suffix in "pdf", "svg", "png":
        run("figure", link, "point", "-o", f"figure.{suffix}", "--width", "single", "--pixels", 32)
    pdf = (tmp_path / "figure.pdf").read_bytes()
    assert link.encode() in pdf
    assert b"/FontFile2" in pdf
    assert float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(
        89 / 25.4 * 72, abs=0.1
    )
    assert link in "".join(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    with Image.open(tmp_path / "figure.png") as image:
        assert [*map(load_scene, image.info["Description"].split())] == [scene, load_scene("point")]


def test_scorecard_quantities_and_design_print_tables(run):
    assert "all_peaks," in run("scorecard", "point").out
    assert "error_far_end" in run("quantities").out
    assert "curvature,False,,never differs" in run("design", "horizontal").out


def test_simulate_writes_the_scenes_that_it_names(run, tmp_path):
    run(
        "simulate",
        "point",
        to_link(make_pair_scene(CURVES["arc"])),
        "-o",
        "trials.csv",
        "--subjects",
        2,
        "--trials",
        4,
    )
    frame = pd.read_csv("trials.csv")
    assert " ".join(frame) == "subject scene flipped x y truth choice simulated scene_link"
    assert set(frame["scene"]) == {"point", next(tmp_path.glob("*.json")).name}


def test_fit_without_the_extra_says_how_to_install_it(run, monkeypatch):
    run("simulate", "point", "-o", "trials.csv", "--trials", 4)
    monkeypatch.delitem(sys.modules, "geometry.experiment.analysis", raising=False)
    monkeypatch.setitem(sys.modules, "arviz", None)
    assert 'pip install ".[experiment]"' in run("fit", "trials.csv", "-o", "out", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scene", "nothing.json"], "not a file"),
        (["scene", to_link(load_scene("point"))[:-9]], "cut short"),
        (["evaluate", "point", SAMPLES / "no-header.csv"], "--rows"),
        (
            ["evaluate", "point", SAMPLES / "no-header.csv", "--rows", "means", "--x", "z"],
            "no column is named 'z'.*--x",
        ),
        (["evaluate", "point", ".", "--rows", "means"], "cannot read"),
        (["grid", "point", "-o", "maps.txt"], r"\.csv or \.npz"),
        (["grid", "point", "-o", "maps.csv", "--nx", 5000], "4096"),
        (["grid", "point", "-o", "maps.csv", "-q", "nope"], "unknown quantity"),
        (["grid", "point", "-o", "no/maps.csv"], "cannot write"),
        (["figure", "point", "-o", "a.pdf", "--width", "wide"], "width"),
        (["simulate", "point", "-o", "a.csv", "--observer", "x"], "likelihood-only"),
        (["fit", SAMPLES / "r-write-csv.csv", "-o", "out"], "column named 'subject'"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input_gives_one_message_and_leaves_no_file(run, tmp_path, arguments, message):
    output = run(*arguments, status=2)
    assert re.search(message, output.err)
    assert not output.out
    assert not list(tmp_path.iterdir())


def test_help_loads_no_numerical_library():
    code = "import sys, dashboard.cli; assert not {'numpy', 'dash'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_estimated_noise_is_the_spread_within_groups(run):
    mixing = np.array([[0.5, 0], [-0.9, 1.5]])
    groups = np.random.default_rng(1).normal(size=(2, 12, 2)) @ mixing.T + [[[0, 1]], [[1, 0]]]
    table = pd.DataFrame(groups.reshape(-1, 2), columns=["x", "y"])
    table.assign(who=np.repeat(["a", "b"], 12)).to_csv("rows.csv", index=False)
    scene = make_pair_scene(make_point(0, 1), make_polyline((-40, 0), (40, 0)))
    options = "--rows", "repeats", "--group", "who", "--estimate-noise"
    output = run("evaluate", to_link(scene), "rows.csv", *options)

    covariance = np.mean([np.cov(group.T) for group in groups], axis=0)
    sigma, precision = np.sqrt(np.diag(covariance)), np.linalg.inv(covariance)
    match = re.search(r"σ = (.+?) and (.+?), and ρ = ([-−\d.]+\d)", output.err)
    estimates = [float(text.replace("−", "-")) for text in match.groups()]
    assert estimates == pytest.approx([*sigma, covariance[0, 1] / sigma.prod()], abs=1e-3)

    means = groups.mean(axis=1)
    residuals = means - [0, 1]
    point_misfit = 12 * np.sum(residuals @ precision * residuals, axis=1) / 2
    line_misfit = 12 * means[:, 1] ** 2 / covariance[1, 1] / 2
    penalty = np.log(80 * np.sqrt(12 * precision[0, 0] / (2 * np.pi)))
    df = 22
    penalty += np.log((df + 1) / (df + 2 * line_misfit)) / 2  # at the σ of the line's best fit
    fit = (df + 1) / 2 * np.log((df + 2 * line_misfit) / (df + 2 * point_misfit))
    frame = pd.read_csv(io.StringIO(output.out))
    assert_terms_close(frame["lpr_fia"], fit + penalty)


def test_evaluate_defaults_to_the_scenes_stored_data(run):
    frame = pd.read_csv(io.StringIO(run("evaluate", "sleep").out))
    assert np.exp(frame["log_bayes_factor"]).tolist() == pytest.approx([17.25888])
    assert "give DATA" in run("evaluate", "point", status=2).err


@pytest.mark.parametrize("command", [["design", "sleep"], ["simulate", "murdock", "-o", "a.csv"]])
def test_experiment_commands_reject_scenes_without_two_conditions(run, command):
    (message,) = run(*command, status=2).err.splitlines()
    assert message.endswith("so it needs exactly two conditions")


@pytest.mark.parametrize("command", [["evaluate"], ["report", "-o", "a.html"]])
def test_every_warning_is_printed(run, tmp_path, command):
    (tmp_path / "data.csv").write_text("x,y\n5,9\n5.1,9.2\n")
    stderr_lines = run(*command, "point", "data.csv", "--rows", "repeats").err.splitlines()
    warnings = evaluate(load_scene("point"), "data.csv", rows="repeats").warnings
    assert warnings and stderr_lines[-len(warnings) :] == [
        f"Warning: {warning}" for warning in warnings
    ]


def test_each_simulate_option_sets_the_matching_sensitivity(run):
    sensitivities = dict(zip(PARAMETERS, [0.5, 0.1, -4, 3, -9, 6], strict=True))
    options = [f"--{name}={value}" for name, value in sensitivities.items()]
    run("simulate", *PAPER_TASKS, "-o", "a.csv", "--subjects", 1, "--trials", 200, *options)
    expected = simulate([*map(load_scene, PAPER_TASKS)], 1, 200, sensitivities).frame
    assert list(pd.read_csv("a.csv")["choice"]) == list(expected["choice"])
