"""Estimates, against the conjugate posteriors."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import brentq

from geometry import estimates, load_scene, verdict_at
from geometry.explain.estimates import Posterior
from geometry.families.data_sets import DataSets
from geometry.families.unknown_noise import UnknownNoise
from geometry.results.analysis import Analysis
from tests.scenes import make_law_model, make_single_model_scene, make_typed_model


def build_curve_scene(x, y, t, prior="jeffreys", **fields):
    curve = {"source": {"x": x, "y": y, "t": t}, "prior": prior}
    point = {"shape": {"kind": "point", "at": [0.5, 0.5]}}
    return load_scene({"version": 2, "models": [curve, point], **fields})


def assert_posterior_matches(posterior, distribution, best, index=0):
    estimate, profile = posterior.estimates[index], posterior.compute_marginal(index)
    assert estimate.best == pytest.approx(best, abs=1e-6)
    actual = [estimate.low, estimate.median, estimate.high]
    assert actual == pytest.approx(
        distribution.ppf([0.025, 0.5, 0.975]), abs=1e-4 * distribution.std()
    )
    assert profile.posterior == pytest.approx(
        distribution.pdf(profile.values), rel=1e-3, abs=1e-4 / distribution.std()
    )


@pytest.mark.parametrize("n", [10, 10**6])
def test_a_line_has_a_normal_posterior(n):
    scene = build_curve_scene("2t", "0", [-5, 5], n=n)
    estimate = Posterior.from_analysis(Analysis.from_mean(scene, [1.0, 0.3]), 0)
    assert_posterior_matches(estimate, stats.norm(0.5, 0.5 / np.sqrt(n)), 0.5)
    assert estimate.compute_marginal(0).prior == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("prior", "a", "b"), [("jeffreys", 0.5, 0.5), ("flat", 1, 1), ("t^2", 3, 1)]
)
@pytest.mark.parametrize("counts", [(14, 31), (0, 0)])
def test_a_shared_rate_has_a_beta_posterior(prior, a, b, counts):
    scene = build_curve_scene("t", "t", [0, 1], prior, noise={"family": "binomial"}, n=[30, 50])
    estimate = Posterior.from_analysis(Analysis.from_mean(scene, np.divide(counts, [30, 50])), 0)
    assert_posterior_matches(
        estimate, stats.beta(a + sum(counts), b + 80 - sum(counts)), sum(counts) / 80
    )


def test_the_interval_is_in_t_and_not_in_arc_length():
    scene = build_curve_scene("exp(t)", "0", [-1, 3], n=25)
    estimate = Posterior.from_analysis(Analysis.from_mean(scene, [4.0, 0.0]), 0)
    assert estimate.estimates[0][3:] == pytest.approx(
        np.log(stats.norm(4, 0.2).interval(0.95)), abs=1e-5
    )


def test_unknown_noise_gives_students_interval():
    scene = build_curve_scene("t", "0", [-3000, 3000], n=6)
    estimate = Posterior.from_analysis(
        Analysis(scene, DataSets.from_means([1.0, 0.0], 6, unknown_noise=UnknownNoise(5, 1))), 0
    )
    assert_posterior_matches(estimate, stats.t(5, 1, 1 / np.sqrt(6)), 1)


def test_flat_prior_keeps_its_mass_where_the_curve_is_stationary():
    scene = build_curve_scene("max(t, 0)", "0", [-2, 5], "flat", n=4)
    estimate = Posterior.from_analysis(Analysis.from_mean(scene, [0.0, 0.0]), 0)
    total = 2 + np.sqrt(np.pi / 8)
    assert estimate.estimates[0].low == pytest.approx(-2 + 0.025 * total, abs=1e-5)
    tail = 0.025 * total / np.sqrt(np.pi / 2)
    assert estimate.estimates[0].high == pytest.approx(stats.norm(0, 0.5).isf(tail), abs=1e-5)
    values, _, density = estimate.compute_marginal(0)
    assert np.trapezoid(density, values) == pytest.approx(1, abs=1e-2)


def test_formula_with_a_matching_stored_shape_is_estimated_in_t():
    scene = build_curve_scene("2t", "0", [-5, 5]).to_dict()
    scene["models"][0]["shape"] = {"kind": "polyline", "points": [[-10, 0], [10, 0]]}
    assert Posterior.from_analysis(
        Analysis.from_mean(load_scene(scene), [1, 0]), 0
    ).best == pytest.approx([0.5])
    scene["models"][0]["shape"]["points"][1] = [10, 1]  # no longer what the formula says
    assert Posterior.from_analysis(Analysis.from_mean(load_scene(scene), [1, 0]), 0) is None


def test_only_a_typed_curve_has_an_estimate():
    assert (
        Posterior.from_analysis(
            Analysis.from_mean(build_curve_scene("t", "0", [0, 1]), [0.0, 0.0]), 1
        )
        is None
    )


def test_analysis_of_one_mean_matches_verdict_at():
    scene = load_scene("rounded")
    analysis = Analysis.from_mean(scene, [0.3, 0.2])
    assert analysis.compute_verdict().sentence == verdict_at(scene, [0.3, 0.2]).sentence
    assert analysis.compute_log_bayes_factors().sum() == pytest.approx(
        analysis.compute_verdict().log_bayes_factor
    )


def test_two_parameters_have_a_row_each_and_a_joint_posterior():
    model = make_law_model("p", "q", p="beta(2, 3)", q="beta(0.5, 0.5)")
    scene = make_single_model_scene(model, noise={"family": "binomial"}, n=[30, 50])
    frame = estimates(scene, (14 / 30, 1))
    assert frame.parameter.tolist() == ["p", "q", "p", "q"]
    posterior = Posterior.from_analysis(Analysis.from_mean(scene, (14 / 30, 1)), 0)
    marginals = stats.beta(16, 19), stats.beta(50.5, 0.5)
    assert_posterior_matches(posterior, marginals[0], 14 / 30)
    assert_posterior_matches(posterior, marginals[1], 1, index=1)
    x, y, density, _ = posterior.compute_joint_density()
    masses = density * (x[1] - x[0]) * (y[1] - y[0])
    assert masses.sum() == pytest.approx(1, abs=0.01)
    assert masses.sum(axis=0) @ x / masses.sum() == pytest.approx(marginals[0].mean(), abs=1e-3)


def test_estimate_with_a_dependent_range_matches_numerical_integration():
    scene = make_single_model_scene(
        make_law_model("p", "q", p=[0, 1], q=["p", 1]) | {"prior": "flat"},
        noise={"family": "binomial"},
        n=10,
    )
    p, q, grid = stats.beta(7, 5), stats.beta(5, 7), (np.arange(20_000) + 0.5) / 20_000
    mass = np.cumsum(q.pdf(grid) * p.cdf(grid))
    expected = np.interp([0.5, 0.025, 0.975], mass / mass[-1], grid + 2.5e-5)
    estimate = Posterior.from_analysis(Analysis.from_mean(scene, (0.6, 0.4)), 0).estimates[1]
    assert estimate[1:] == pytest.approx([0.5, *expected], abs=2e-4)


def test_posterior_is_accurate_far_in_the_tail_of_a_normal_prior():
    model = make_typed_model("t", "0", [-10, 10], prior="exp(-(t/0.1)^2/2)")
    scene = make_single_model_scene(model, noise={"sigma": [0.1, 0.1]}, n=100)
    posterior = Posterior.from_analysis(Analysis.from_mean(scene, (4.5, 0)), 0)
    assert_posterior_matches(posterior, stats.norm(4.5 / 1.01, (1e4 + 100) ** -0.5), 4.5)
    assert posterior.estimates[0].text == "t = 4.455 (95%: 4.436 to 4.475)"


def test_a_best_fit_that_is_only_approached_is_infinite():
    scene = make_single_model_scene(
        make_law_model("Phi(d)", "Phi(d)", d="cauchy(0, 1)"), noise={"family": "binomial"}, n=20
    )
    (estimate,) = Posterior.from_analysis(Analysis.from_mean(scene, (1, 1)), 0).estimates
    assert estimate.best == np.inf and estimate.formatted_values[0] == "∞"

    def integrate_upper_tail(d):
        return quad(lambda u: stats.norm.cdf(np.tan(u)) ** 40, np.arctan(d), np.pi / 2)[0]

    assert estimate.high == pytest.approx(
        brentq(lambda d: integrate_upper_tail(d) / integrate_upper_tail(-9) - 0.025, 1, 1e4),
        rel=1e-4,
    )
