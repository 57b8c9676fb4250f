"""Conditions with unequal n, against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import dblquad, quad
from scipy.special import gammainc, gammaln, ndtr

from geometry import InputError, compare, complexity, evaluate, load_scene, scorecard, to_link
from tests.geometry.oracles import (
    assert_costs_close,
    compute_count_curve_cost,
    compute_count_misfit,
    integrate_in_log_space,
)
from tests.scenes import (
    CURVES,
    REGIONS,
    assert_exact_close,
    assert_grid_equals_points,
    assert_terms_close,
    make_arc,
    make_pair_scene,
    make_point,
    make_polygon,
    make_polyline,
    make_rectangle,
    make_single_model_scene,
    make_typed_model,
)

N, SIGMA = np.array([3, 40]), np.array([0.8, 1.7])
STANDARD_ERRORS = SIGMA / np.sqrt(N)
UNEQUAL_N = {"n": N.tolist(), "noise": {"sigma": SIGMA.tolist()}}
MEANS = [(0.2, 0.1), (-1.4, 0.9), (3, -2)]


def compute_expected_misfit(mean, x, y):
    return (
        ((x - mean[0]) / STANDARD_ERRORS[0]) ** 2 + ((y - mean[1]) / STANDARD_ERRORS[1]) ** 2
    ) / 2


def compute_model_cost(model, mean, method="exact"):
    return compare(make_single_model_scene(model, **UNEQUAL_N), mean).cost(method, 1)


def evaluate_ellipse(t):
    return 2 * np.cos(t), np.sin(t)


@pytest.mark.parametrize("mean", MEANS)
def test_point_cost_equals_its_misfit(mean):
    for method in "exact", "fia", "rissanen", "nml":
        assert_exact_close(
            compute_model_cost(make_point(1, 0.5), mean, method),
            compute_expected_misfit(mean, 1, 0.5),
        )


@pytest.mark.parametrize("mean", MEANS)
def test_segment_cost_and_terms_match_closed_forms(mean):
    start, end = np.array([-4, -1.0]), np.array([6, 1.5])
    step, offset = (end - start) / STANDARD_ERRORS, (mean - start) / STANDARD_ERRORS
    length = np.hypot(*step)
    projection = offset @ step / length
    min_misfit = (offset @ offset - projection**2) / 2
    mass = ndtr(length - projection) - ndtr(-projection)
    result = compare(make_single_model_scene(make_polyline(start, end), **UNEQUAL_N), mean)
    assert_exact_close(
        result.cost("exact", 1), min_misfit + np.log(length / np.sqrt(2 * np.pi) / mass)
    )
    terms = result.models[0].terms
    assert_terms_close(terms.misfit, min_misfit)
    assert_terms_close(terms.dimensionality, np.log(N.mean() / (2 * np.pi)) / 2)
    assert_terms_close(terms.volume, np.log(length / np.sqrt(N.mean())))
    assert_terms_close(
        [terms.curvature, terms.boundary], [0, -np.log(ndtr(min(projection, length - projection)))]
    )


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("prior", ["jeffreys", "flat", "1 + t"])
def test_typed_curve_cost_matches_integration_under_each_prior(mean, prior):
    def compute_log_prior(t):
        if prior == "jeffreys":
            return np.log(
                np.hypot(2 * np.sin(t) / STANDARD_ERRORS[0], np.cos(t) / STANDARD_ERRORS[1])
            )
        return np.log1p(t * (prior != "flat"))

    evidence = integrate_in_log_space(
        lambda t: compute_log_prior(t) - compute_expected_misfit(mean, *evaluate_ellipse(t)), 0, 4
    )
    actual = compute_model_cost(make_typed_model("2*cos(t)", "sin(t)", (0, 4), prior=prior), mean)
    assert actual == pytest.approx(
        integrate_in_log_space(compute_log_prior, 0, 4) - evidence, abs=1e-4
    )


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("prior", ["jeffreys", "flat"])
def test_a_drawn_arc_is_flat_in_the_plane_or_in_standard_errors(mean, prior):
    def compute_log_prior(t):
        speed = np.hypot(np.sin(t) / STANDARD_ERRORS[0], np.cos(t) / STANDARD_ERRORS[1])
        return np.log(speed) * (prior == "jeffreys")

    evidence = integrate_in_log_space(
        lambda t: compute_log_prior(t) - compute_expected_misfit(mean, np.cos(t), np.sin(t)),
        0,
        np.pi,
    )
    actual = compute_model_cost({"shape": make_arc([0, 0], 1, 0, 180), "prior": prior}, mean)
    assert_costs_close(actual, integrate_in_log_space(compute_log_prior, 0, np.pi) - evidence)


def test_curvature_is_measured_in_standard_errors():
    """The mean is above the circle's top, which whitening maps to a vertex of an ellipse."""
    a, b = 1 / STANDARD_ERRORS
    terms = (
        compare(make_single_model_scene(make_arc([0, 0], 1, 0, 360), **UNEQUAL_N), (0, 1.3))
        .models[0]
        .terms
    )
    assert_terms_close(terms.curvature, np.log1p(0.3 * b * b / a**2) / 2)


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("prior", ["jeffreys", "flat"])
def test_region_costs_match_closed_form_and_integration(mean, prior):
    low, high = np.array([-1, -0.5]), np.array([2, 1])
    axis_masses = ndtr((high - mean) / STANDARD_ERRORS) - ndtr((low - mean) / STANDARD_ERRORS)
    expected = np.log((high - low) / STANDARD_ERRORS / np.sqrt(2 * np.pi) / axis_masses).sum()
    assert_costs_close(
        compute_model_cost({"shape": make_rectangle(-1, 2, -0.5, 1), "prior": prior}, mean),
        expected,
    )

    def integrate_strip(x):
        ends = (np.array([-2, x]) - mean[1]) / STANDARD_ERRORS[1]
        return np.exp(-compute_expected_misfit(mean, x, mean[1])) * np.diff(ndtr(ends))[0]

    mass = quad(integrate_strip, -2, 2, epsabs=0)[0] * STANDARD_ERRORS[1] * np.sqrt(2 * np.pi)
    triangle = {"shape": make_polygon((-2, -2), (2, -2), (2, 2)), "prior": prior}
    assert_costs_close(compute_model_cost(triangle, mean), np.log(8 / mass))


@pytest.mark.parametrize("shape", [CURVES["zigzag"], CURVES["spline"], REGIONS["blob"]])
def test_every_method_is_that_of_equal_n_with_the_same_standard_errors(shape):
    scene = make_pair_scene(shape, n=[4, 16], noise={"sigma": [1, 3]})
    equal_n_scene = scene.replace(n=10, noise={"sigma": (np.array([0.5, 0.75]) * 10**0.5).tolist()})
    actual, expected = (compare(variant, MEANS).to_frame() for variant in (scene, equal_n_scene))
    pd.testing.assert_frame_equal(actual, expected, atol=1e-7)
    assert_grid_equals_points(scene, 24)
    assert load_scene(to_link(scene)) == scene


def test_rissanen_and_nml_penalties_match_closed_forms():
    length = np.hypot(*([3, 1] / STANDARD_ERRORS)) / np.sqrt(2 * np.pi)
    width, height = [3, 1.5] / STANDARD_ERRORS / np.sqrt(2 * np.pi)
    scene = make_pair_scene(
        make_polyline((-1, 0), (2, 1)), make_rectangle(-1, 2, -0.5, 1), **UNEQUAL_N
    )
    penalties = complexity(scene)
    assert_terms_close(penalties["rissanen"], np.log([length, width * height]))
    normalisers = [1 + length, (1 + width) * (1 + height)]
    np.testing.assert_allclose(
        penalties["nml"], np.log(normalisers), atol=1e-3
    )  # documented tolerance
    for method in "rissanen", "nml":
        assert_terms_close(compare(scene, (0.5, 0.5)).costs(method), penalties[method])


@pytest.mark.parametrize("apart", [(0.6, 0), (0, 0.6), (0.4, -0.3)])
def test_the_scorecard_draws_each_condition_with_its_own_n(apart):
    scores = scorecard(
        make_pair_scene(make_point(0, 0), make_point(*apart), **UNEQUAL_N), ["exact"]
    )
    expected = ndtr(np.hypot(*(apart / STANDARD_ERRORS)) / 2)
    assert scores["accuracy"]["exact"] == pytest.approx(expected, abs=2e-3)


def test_units_with_different_n_ratios_are_evaluated_separately():
    scene, n = (
        make_pair_scene(CURVES["spline"], REGIONS["blob"]),
        np.array([[3, 40], [9, 2], [5, 5]]),
    )
    expected = [
        compare(scene.replace(n=unit_n), mean).lpr() for unit_n, mean in zip(n, MEANS, strict=True)
    ]
    assert_exact_close(evaluate(scene, MEANS, rows="means", n=n).frame["lpr_exact"], expected)


def test_a_correlation_needs_pairs():
    scene = make_pair_scene(make_point(0, 0), noise={"rho": 0.5})
    with pytest.raises(InputError, match="needs two paired conditions"):
        evaluate(scene, MEANS, rows="repeats", independent=True)


# One unknown σ.

SIZES = np.array([4, 9])
VALUES = np.random.default_rng(0).normal(np.repeat([0.2, 1.1], SIZES), 0.7)
TABLE = pd.DataFrame({"arm": np.repeat([1, 2], SIZES), "value": VALUES})
GROUPS = np.split(VALUES, SIZES[:1])


def compute_log_evidence(x, y):
    """Return the log likelihood of all values at (x, y), with σ integrated out under 1/σ."""
    squares = sum(
        len(values) * (values.var() + (values.mean() - prediction) ** 2)
        for values, prediction in zip(GROUPS, (x, y), strict=True)
    )
    return -len(VALUES) / 2 * np.log(squares)


def evaluate_against_origin(model, table=TABLE, **options):
    """Return the log Bayes factor of `model` against a point at the origin, with σ unknown."""
    model = {"shape": model} if "kind" in model else model
    scene = load_scene({"version": 2, "models": [model, {"shape": make_point(0, 0)}]})
    frame = evaluate(
        scene, table, condition="arm", value="value", estimate_noise=True, **options
    ).frame
    return frame["log_bayes_factor"][0]


def test_unknown_noise_likelihood_matches_integration_over_sigma():
    def integrate_sigma(x, y):
        predictions = np.repeat([x, y], SIZES)
        return quad(
            lambda sd: stats.norm.pdf(VALUES, predictions, sd).prod() / sd, 0.05, 30, epsabs=0
        )[0]

    expected = np.log(integrate_sigma(0.5, 1) / integrate_sigma(0, 0))
    assert_costs_close(evaluate_against_origin(make_point(0.5, 1)), expected)
    assert_costs_close(compute_log_evidence(0.5, 1) - compute_log_evidence(0, 0), expected)


def test_unknown_noise_matches_integration_for_a_curve_and_a_region():
    origin = compute_log_evidence(0, 0)
    line = integrate_in_log_space(lambda t: compute_log_evidence(t, t), -1, 2) - np.log(3)
    assert_costs_close(evaluate_against_origin(make_polyline((-1, -1), (2, 2))), line - origin)
    mass = dblquad(lambda y, x: np.exp(compute_log_evidence(x, y) - origin), -1, 2, lambda x: x, 2)[
        0
    ]
    assert_costs_close(
        evaluate_against_origin(make_polygon((-1, -1), (2, 2), (-1, 2))), np.log(mass / 4.5)
    )


def test_unknown_noise_under_jeffreys_prior_weighs_each_condition_by_its_n():
    def compute_log_prior(t):
        return np.log(SIZES[0] * np.sin(t) ** 2 + SIZES[1] * np.cos(t) ** 2) / 2

    evidence = integrate_in_log_space(
        lambda t: compute_log_prior(t) + compute_log_evidence(np.cos(t), np.sin(t)), 0, np.pi
    )
    expected = (
        evidence - integrate_in_log_space(compute_log_prior, 0, np.pi) - compute_log_evidence(0, 0)
    )
    assert_costs_close(evaluate_against_origin(make_arc([0, 0], 1, 0, 180)), expected)


def test_unknown_noise_is_pooled_over_groups():
    other = pd.DataFrame({"arm": [1, 1, 2, 2, 2], "value": [5, 7, 1, 2, 6], "site": "b"})
    table = pd.concat([TABLE.assign(site="a"), other], ignore_index=True)
    squares, df = sum(len(values) * values.var() for values in GROUPS) + 2 + 14, 11 + 3
    means = np.array([values.mean() for values in GROUPS])
    first, second = (
        np.log1p(SIZES @ (means - prediction) ** 2 / squares) for prediction in ((0.5, 1), (0, 0))
    )
    actual = evaluate_against_origin(make_point(0.5, 1), table, group="site")
    assert_costs_close(actual, (df + 2) / 2 * (second - first))


# Fractional exposures.

EXPOSURES = [((843.6, 1120.4), (12, 31), 0.1), ((0.37, 2.5), (0, 7), 9), ((2e-3, 0.9), (1, 2), 900)]


@pytest.mark.parametrize(("n", "counts", "top"), EXPOSURES)
def test_fractional_exposures_match_closed_forms(n, counts, top):
    n, counts = np.array(n), np.array(counts)
    mean, fields = counts / n, {"noise": {"family": "poisson"}, "n": n.tolist()}

    def compute_shape_cost(shape, prior="jeffreys"):
        return compare(
            make_single_model_scene({"shape": shape, "prior": prior}, **fields), mean
        ).cost("exact", 1)

    prediction = top / 3, top / 2
    assert_costs_close(
        compute_shape_cost(make_point(*prediction)),
        compute_count_misfit("poisson", n, mean, prediction),
    )
    line = compute_count_curve_cost("poisson", n, mean, lambda t: (t, top - t), top / 8, top / 2)
    assert_costs_close(
        compute_shape_cost(make_polyline((top / 8, 7 * top / 8), (top / 2, top / 2))), line
    )
    best = stats.poisson.logpmf(counts, counts).sum()
    for prior, shape in ("flat", 1), ("jeffreys", 0.5):
        mass = np.log(shape * gammainc(counts + shape, n * top) / (n * top) ** shape)
        evidence = (mass + gammaln(counts + shape) - gammaln(counts + 1)).sum()
        assert_costs_close(
            compute_shape_cost(make_rectangle(0, top, 0, top), prior), best - evidence
        )


def test_exposures_are_summed_and_trials_must_be_integers():
    table = pd.DataFrame({"arm": [1, 1, 2], "events": [5, 7, 31], "years": [400.25, 443.35, 0.4]})
    options = {"condition": "arm", "value": "events", "n": "years"}
    frame = evaluate(load_scene("tuning"), table, **options).frame
    assert frame.loc[0, ["n_x", "n_y", "x", "y"]].tolist() == pytest.approx(
        [843.6, 0.4, 12 / 843.6, 77.5]
    )
    with pytest.raises(InputError, match=r"whole number.*row 1 has 400\.25"):
        evaluate(load_scene("rates"), table, **options)
