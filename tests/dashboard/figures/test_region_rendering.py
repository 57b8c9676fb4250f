"""Regions in figures, tabs and exports."""

import numpy as np
import pytest

from dashboard.figures import plotly_figure
from dashboard.figures.plane import build_model_marks
from dashboard.pages.experiment.study import Study
from tests.dashboard.explorer_client import (
    call_api,
    decode_csv,
    get_text,
    request_export,
    request_hover,
    request_part,
)
from tests.scenes import CURVES, REGIONS, make_pair_scene

SCENE = make_pair_scene(REGIONS["cup"], CURVES["circle"], probe=[1, -0.8])
NOTE = "All peaks is not defined for two parameters."


def test_a_region_is_filled_and_a_closed_curve_is_not():
    (fill,) = [mark for mark in build_model_marks(SCENE) if mark.kind == "area"]
    x, y = fill.joined_points.T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(9)  # its area


def test_curve_only_quantities_are_labelled_undefined_for_a_region():
    for name in "n", "scorecard":
        part_text = get_text(request_part(SCENE, name, more=True))
        assert NOTE in part_text and "nan%" not in part_text
    row = decode_csv(request_export(SCENE, "scorecard.csv")).set_index("method").loc["all_peaks"]
    assert row.dropna().index.tolist() == ["note"] and NOTE in row["note"]
    figure = plotly_figure(SCENE, pixels=16, quantities=["lpr_exact", "error_far_end"])
    assert figure.layout.annotations[-1].text.startswith("Not defined for two parameters: ")
    tooltip = request_hover(SCENE.replace(panels=["lpr_all_peaks"] * 4), [0, 0])
    assert tooltip["All peaks LPR"] == "not defined for two parameters"


def test_the_exported_posterior_has_a_regions_cells():
    cells = decode_csv(request_export(SCENE, "posterior.csv")).query("model == 'A'")
    area = np.diff(cells["x"].unique()).mean() * np.diff(cells["y"].unique()).mean()
    assert cells["density_exact"].sum() * area == pytest.approx(1, abs=0.01)


def test_the_methods_paragraph_names_a_region():
    methods = request_export(SCENE, "texts")["methods"]
    assert "A (a region) and B (a curve)" in methods and "uniform in area" in methods


def test_a_participant_is_shown_which_shape_is_filled():
    study = Study(trials=2, feedback=True, scenes=(SCENE,))
    (shapes,) = call_api("trials", fragment=study.fragment, seed=1)["scenes"].values()
    assert shapes["filled"] == [True, False]
