"""The robustness chart plots a sweep as odds of any magnitude."""

import math

import numpy as np
import pytest

from dashboard.figures.robustness import build_robustness_chart
from geometry import load_scene
from geometry.explain.sensitivity.robustness import Sensitivity
from geometry.results.analysis import Analysis

SCENE = load_scene("psychophysics")


@pytest.fixture(scope="module")
def result():
    return Sensitivity(Analysis.from_mean(SCENE, (2.6, 4.8))).sweep_setting("1.t.high", [3.5, 1, 0])


def test_the_chart_plots_the_sweep_marks_the_current_value_and_notes_failures(result):
    chart = build_robustness_chart(result, SCENE)
    line, marker = (mark.joined_points for mark in chart.marks[-2:])
    assert line[:, 0].tolist() == [1, 3.5]
    assert np.exp(-line[:, 1]) == pytest.approx([1.44, 395], rel=0.005)
    assert marker.tolist() == line[:1].tolist()
    assert chart.y.ticks[-math.log(100)] == "100 to 1"
    assert "no verdict at 0 (for Stevens, t must end above" in chart.caption


@pytest.mark.parametrize("size", [0, 5, 9, 40, 1e4, 1e13, np.inf])
def test_any_odds_get_a_few_ticks_within_the_axis(result, size):
    pairs = zip(result.rows, [size, 0, -size / 3], strict=True)
    rows = [row._replace(log_bayes_factor=log_factor) for row, log_factor in pairs]
    chart = build_robustness_chart(result._replace(rows=rows), SCENE)
    ticks, heights = chart.y.ticks, chart.marks[-2].joined_points[:, 1]
    assert 3 <= len(ticks) <= 9
    assert all(chart.y.low < y < chart.y.high for y in [*ticks, *heights])
    assert ("outright" in ticks.values()) == math.isinf(size)
