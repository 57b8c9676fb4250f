"""The page treats the noise as Python and the command line do, and keeps it in what-ifs."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dashboard.cli import app
from dashboard.pages.explorer.panes.context import PaneContext
from geometry import evaluate, load_scene
from geometry.results.evaluation import build_results
from tests.dashboard.explorer_client import (
    edit_scene,
    get_text,
    open_table,
    parse_reply,
    read_inputs,
    render_scene_lists,
    request_frame,
    type_data,
    type_inputs,
)
from tests.geometry.results.test_unknown_noise import (
    LEVELS,
    LONG_OPTIONS,
    build_decay_scene,
    simulate_table,
)
from tests.studies import encode_table


def read_bars(scene):
    return [float(bar["value"]) for bar in parse_reply(request_frame(scene)).select("#bars data")]


def run_evaluate(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)])
    return pd.read_csv(io.StringIO(result.stdout))["log_bayes_factor"][0]


@pytest.mark.parametrize("repeats", [1, 3])
def test_all_interfaces_agree_with_no_option(repeats, tmp_path):
    table, scene = simulate_table(1, repeats), build_decay_scene()
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "scene.json").write_text(scene.to_json())
    expected = evaluate(scene, table, **LONG_OPTIONS).frame["log_bayes_factor"][0]
    files = tmp_path / "scene.json", tmp_path / "table.csv"
    assert run_evaluate(*files, "--condition", "t", "--value", "y") == pytest.approx(expected)

    scene = open_table(scene, encode_table(table, **LONG_OPTIONS), "repeats")
    assert sum(read_bars(scene)) == pytest.approx(expected)
    for step in 0.05, -0.05:  # Up and then Down, on a dot in Fits
        scene = edit_scene(scene, "probe", by=[0, step], condition=2)
    assert sum(read_bars(scene)) == pytest.approx(expected, abs=1e-6)


def test_known_noise_defaults_to_a_sigma_of_one():
    expected = run_evaluate("sleep", "--known-noise")
    assert run_evaluate("sleep", "--sigma", "1") == pytest.approx(expected)
    scene = edit_scene(load_scene("sleep"), "reread", estimate=False)
    assert read_inputs(render_scene_lists(scene))["sigma"] == "1"
    assert sum(read_bars(scene)) == pytest.approx(expected)


def test_the_sigma_input_sets_and_clears_sigma():
    scene = type_data(load_scene("curves"), "0.1, SD 0.2, n = 6", "0.5, SD 0.2, n = 6")
    assert render_scene_lists(scene).select_one("[name=sigma]")["placeholder"] == "≈ 0.2"
    stated = type_inputs(scene, {"sigma": "5"})
    assert get_text(parse_reply(request_frame(stated)), "#headline").startswith(
        "The data contradict σ."
    )
    assert type_inputs(stated, {"sigma": ""}) == scene


def test_data_without_an_sd_are_kept_and_require_sigma():
    scene = type_data(load_scene("curves"), "0.1, n = 6", "0.5, n = 6")
    with pytest.raises(ValueError, match="State `sigma`"):
        PaneContext(scene=scene).compute_results()
    assert np.isfinite(read_bars(type_inputs(scene, {"sigma": "1"}))).all()


@pytest.mark.parametrize("rows", ["separate", "means"])
def test_a_figure_of_several_units_has_the_pages_slice(rows):
    table = pd.concat(simulate_table(seed, 2).assign(who=f"s{seed}") for seed in range(3))
    encoded_table = encode_table(table, unit="who", **LONG_OPTIONS)
    scene = open_table(build_decay_scene(), encoded_table, rows)
    overall_means = table.groupby("t")["y"].mean()[LEVELS]
    from_page = PaneContext(scene=scene, table=encoded_table).compute_results().map_scene
    from_file = build_results(
        build_decay_scene(), table, unit="who", rows=rows, **LONG_OPTIONS
    ).map_scene
    for mapped in from_page, from_file:
        assert mapped.probe_mean == pytest.approx(overall_means.tolist())
        assert (mapped.slice, mapped.n, mapped.family) == (scene.slice, scene.n, scene.family)
