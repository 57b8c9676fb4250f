"""The numbers and text that explain a result, against closed forms and simulation."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, i0e
from scipy.stats import norm

from geometry import compare, load_scene, scorecard, verdict_at
from geometry.base.formatting import format_ratio
from geometry.experiment import PARAMETERS, check_design, simulate
from geometry.experiment.logistic import (
    compute_signed_predictors,
    find_posterior_mode,
    summarise_draws,
)
from tests.geometry import closed_forms
from tests.scenes import (
    assert_exact_close,
    assert_terms_close,
    make_arc,
    make_pair_scene,
    make_point,
    make_polyline,
)


def test_on_a_segment_all_of_fias_error_is_from_the_far_end():
    result = compare(closed_forms.SCENE.replace(n=1), closed_forms.PROBE)
    errors = result.errors()
    assert_exact_close(
        errors["far_end"], result.lpr("fia") - closed_forms.compute_lpr(*closed_forms.PROBE, n=1)
    )
    assert_exact_close([errors["rival_peak"], errors["peak_shape"]], 0)


def test_a_parallel_arm_is_a_rival_peak_of_known_height():
    hairpin = make_polyline((-4, 0), (4, 0), (4, 1), (-4, 1))
    errors = compare(make_pair_scene(make_point(0, 2), hairpin, n=20), (0, 0.4)).errors()
    assert_exact_close(errors["rival_peak"], np.log1p(np.exp(-20 * (0.6**2 - 0.4**2) / 2)))
    assert_exact_close([errors["far_end"], errors["peak_shape"]], 0)


@pytest.mark.parametrize("r", [0.4, 2.5])
def test_circle_occam_factors_match_closed_forms(r):
    radius, n = 1.5, 10
    circle = verdict_at(make_pair_scene(make_arc([0, 0], radius, 0, 360), n=n), (r, 0)).pair[0]
    assert_exact_close(circle.log_exact_occam_factor, np.log(i0e(n * radius * r)))
    assert_terms_close(circle.log_occam_factor, -np.log(2 * np.pi * n * radius * r) / 2)


@pytest.mark.parametrize(
    ("x", "sentence"),
    [
        (0.5, "Favours A 1.4 to 1: both fit about as well, but A curves around the data."),
        (2, "Favours B 1.4 to 1: both fit about as well, but A bends away from the data."),
    ],
)
def test_curvature_is_named_for_the_side_that_the_data_are_on(x, sentence):
    """A unit circle against a tangent as long: the odds are about 1/√x."""
    scene = make_pair_scene(
        make_arc([0, 0], 1, 0, 360), make_polyline((1, -np.pi), (1, np.pi)), n=200
    )
    assert verdict_at(scene, (x, 0)).sentence == sentence


@pytest.mark.parametrize(
    ("ratio", "words"), [(1.3, "30% longer"), (2, "twice as long"), (2.5, "2.5 times as long")]
)
def test_verdict_sentence_states_the_length_ratio(ratio, words):
    scene = make_pair_scene(
        make_polyline((-1, 0), (1, 0)), make_polyline((-ratio, 0), (ratio, 0)), n=100
    )
    assert verdict_at(scene, (0, 0.1)).sentence.endswith(f"B is {words}.")


@pytest.mark.parametrize(
    ("ratio", "text"), [(1340, "1,300"), (3e20, "3.0 × 10²⁰"), (2.5e-7, "2.5 × 10⁻⁷")]
)
def test_format_ratio_rounds_to_two_significant_digits(ratio, text):
    assert format_ratio(np.log(ratio)) == text


@pytest.mark.parametrize("method", ["fia", "bic"])
def test_the_scorecards_errors_match_a_simulation(method):
    scene, means = closed_forms.SCENE.replace(prior=0.5), closed_forms.simulate_means(20_000)
    exact = closed_forms.compute_log_bayes_factor(means[..., 0], means[..., 1])
    errors = np.abs(compare(scene, means).lpr(method) - exact)
    scores = scorecard(scene, [method]).loc[method]
    assert np.mean(errors <= scores["median_error"]) == pytest.approx(0.5, abs=0.02)
    assert scores["rms_error"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.05)


def test_design_standard_errors_match_the_sd_of_simulated_estimates():
    """Two points leave only a bias and a misfit, so each subject is a plain logistic fit."""
    scenes, subject_count, trial_count = (
        [make_pair_scene(make_point(-0.3, 0), make_point(0.3, 0), n=10)],
        150,
        800,
    )
    signed = compute_signed_predictors(simulate(scenes, subject_count, trial_count, spread=0))[
        :, :2
    ]
    estimates = [
        find_posterior_mode(subject_predictors, sd=100)
        for subject_predictors in np.split(signed, subject_count)
    ]
    standard_errors = check_design(scenes, trial_count).loc[["bias", "misfit"], "standard_error"]
    np.testing.assert_allclose(
        standard_errors, np.std(estimates, axis=0), rtol=0.2
    )  # 3.5 of its errors


@pytest.mark.parametrize(("mean", "sd"), [(0, 3), (np.arange(6) / 4, 0.5)])
@pytest.mark.parametrize("decisive", [False, True])
def test_posterior_mode_matches_finite_difference_optimisation(mean, sd, decisive):
    signed = compute_signed_predictors(simulate([load_scene("nested")], 1, 200, decisive=decisive))

    def compute_negative_log_posterior(beta):
        return -np.log(expit(signed @ beta)).sum() - norm.logpdf(beta, mean, sd).sum()

    expected = minimize(
        compute_negative_log_posterior, np.zeros(6), method="BFGS", jac="3-point", tol=1e-8
    ).x
    np.testing.assert_allclose(find_posterior_mode(signed, mean, sd), expected, atol=1e-5)


def test_summary_intervals_cover_95_percent():
    draws = norm.ppf(np.linspace(0, 1, 20_001)[1:-1], 2, 0.5)[:, None].repeat(len(PARAMETERS), 1)
    summary = summarise_draws(draws, [""] * len(PARAMETERS)).loc["volume", ["mean", "low", "high"]]
    assert list(summary) == pytest.approx([2, 2 - 1.96 * 0.5, 2 + 1.96 * 0.5], abs=2e-3)
