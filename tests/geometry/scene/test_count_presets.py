"""Each count preset behaves as its note states, and the documented findings on counts hold."""

import numpy as np
import pytest
from scipy.stats import chi2, norm

from geometry import PRESETS, compare, load_scene
from geometry.explain.charts.probe import find_best_fit_point
from geometry.scene.presets import PRESET_GROUPS
from tests.benchmarks.studies import (
    COUNT_PRESETS,
    compute_count_errors,
    find_penalty_crossing,
    make_nested_scenes,
)


@pytest.mark.parametrize("name", COUNT_PRESETS)
def test_count_preset_is_typed_and_its_probe_has_integer_counts(name):
    scene = load_scene(name)
    counts = scene.probe * scene.trials
    assert counts == pytest.approx(counts.round())
    assert all(model.source and not model.shape for model in scene.models)


def test_retired_preset_loads_but_is_not_listed():
    offered = [name for names in PRESET_GROUPS.values() for name in names]
    assert sorted([*offered, "forgetting"]) == sorted(PRESETS)
    assert load_scene("forgetting").noise.sigma == (0.5, 0.5)


def test_recall_lpr_increases_with_the_forgetting_rate():
    rates = np.array([0.06, 0.5, 1])[:, None]
    slow_lpr, medium_lpr, fast_lpr = compare(load_scene("recall"), np.array([2, 6]) ** -rates).lpr()
    assert abs(slow_lpr) < 0.2 < 1 < medium_lpr < fast_lpr


def test_response_bias_discriminates_detection_from_threshold():
    biases = np.array([0, -1])[:, None]
    unbiased, biased = compare(
        load_scene("detection"), norm.cdf(biases + np.array([-0.75, 0.75]))
    ).lpr()
    assert abs(unbiased) < np.log(1.5) and biased > np.log(100)


def test_ordered_rates_fit_perfectly_but_need_more_trials():
    scene = load_scene("rates")
    result = compare(scene, scene.probe)
    assert result.terms(2).misfit == 0 and abs(result.lpr()) < np.log(1.5)
    assert result.cost("rissanen", 2) == pytest.approx(3.415046, abs=1e-6)  # MPTinR's, for x < y
    assert compare(scene.replace(n=(300, 500)), scene.probe).lpr() < -np.log(100)


def test_equilibrium_is_rejected_and_yet_the_odds_are_about_even():
    scene = load_scene("hardy-weinberg")
    result = compare(scene, scene.probe)
    assert chi2.sf(2 * result.terms(1).misfit, 1) == pytest.approx(0.04, abs=0.005)
    assert abs(result.lpr()) < np.log(2)
    assert result.cost("rissanen", 2) == pytest.approx(np.log(100), abs=1e-6)


def test_tuning_misfit_of_an_offset_is_larger_at_low_rates():
    scene = load_scene("tuning")
    ends = np.array(
        [find_best_fit_point(scene.specs[0], scene.n, far) for far in ([0.5, 0.5], [11, 11])]
    )
    low_rate_misfit, high_rate_misfit = compare(scene, ends + np.array([[-1], [1]])).terms(1).misfit
    assert low_rate_misfit > 3 * high_rate_misfit


@pytest.mark.parametrize(
    ("name", "crossing"),
    [
        ("x = y in any two rates", 8 / np.pi),
        ("Hardy–Weinberg in any shares", np.pi),
        ("x = y in x < y", 32 / np.pi),
        ("x = y in x < y, trials 1 to 9", 8 / (np.pi * 0.09)),
        ("x = y in |x − y| < 0.1", 70.44),
        ("x = y = 0.5 in 0.5 < x = y < 0.6", 2 * np.pi / np.arcsin(0.2) ** 2),
    ],
)
def test_rissanen_reverses_nested_models_and_nml_does_not(name, crossing):
    reversal = find_penalty_crossing(make_nested_scenes()[name])
    assert reversal["crossing"] == pytest.approx(crossing, rel=1e-4)
    assert reversal["rissanen"] < 0 < 0.4 < reversal["nml"]


@pytest.mark.parametrize(
    ("name", "left"), list(zip(COUNT_PRESETS, [0.08, 0.08, 0.4, 0.65, 0.4], strict=True))
)
def test_curvature_and_boundary_together_reduce_rissanen_error(name, left):
    rissanen, with_curvature, with_both = compute_count_errors(name, 10)["rms_error"]
    assert with_both < left * rissanen
    assert with_curvature > 0.85 * rissanen
