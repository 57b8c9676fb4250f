"""Flat priors and typed densities, and noise that is integrated out."""

import numpy as np
import pytest
from scipy.special import betaln, xlogy

from geometry import InputError, compare, load_scene, to_link, verdict_at
from geometry.evidence.spec import build_model
from tests.geometry.oracles import assert_costs_close, integrate_in_log_space
from tests.scenes import (
    CURVES,
    assert_grid_equals_points,
    compute_model_costs,
    make_point,
    make_polygon,
    make_polyline,
    make_rectangle,
    make_single_model_scene,
    make_typed_model,
    with_unknown_noise,
)

BINOMIAL = {"family": "binomial"}
DIAGONAL, SQUARE = make_polyline((0, 0), (1, 1)), make_rectangle(0, 1, 0, 1)


def build_flat_prior_scene(*shapes, **fields):
    models = [{"shape": shape, "prior": "flat"} for shape in shapes]
    return load_scene({"version": 2, "models": models, "noise": BINOMIAL} | fields)


@pytest.mark.parametrize(
    ("counts", "n", "log_bayes_factor"),
    [
        ((424, 5416), (777, 9072), 0.799075510),
        ((14, 31), (30, 50), -0.399162911),
        ((0, 7), (12, 9), 6.303745419),
        ((104, 189), (11037, 11034), 7.086307017),
    ],
)
def test_contingency_tables_match_the_bayesfactor_package(counts, n, log_bayes_factor):
    assert_costs_close(
        compare(build_flat_prior_scene(SQUARE, DIAGONAL, n=n), np.divide(counts, n)).lpr(),
        log_bayes_factor,
    )


@pytest.mark.parametrize("n", [1, 40, 10**5])
@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.5, 0.5), (0.1, 0.3), (2.5, 1.2), (300, 80)])
@pytest.mark.parametrize("variable", ["t", "x"])
def test_beta_density_on_equal_rates_matches_the_closed_form(variable, a, b, n):
    model = make_typed_model("t", "t", (0, 1)) if variable == "t" else {"shape": DIAGONAL}
    model["prior"] = f"{variable}^({a} - 1) (1 - {variable})^({b} - 1)"
    k = np.array([(0, 0), (1, 0), (n // 3, n // 2), (n, n - 1), (n, n)])
    saturated = (xlogy(k, k / n) + xlogy(n - k, 1 - k / n)).sum(axis=1)
    expected = saturated + betaln(a, b) - betaln(a + k.sum(axis=1), b + 2 * n - k.sum(axis=1))
    assert_costs_close(compute_model_costs(model, k / n, noise=BINOMIAL, n=n), expected)


@pytest.mark.parametrize("n", [1, 100, 10**6])
@pytest.mark.parametrize("sd", [0.003, 0.2])
def test_normal_density_matches_the_closed_form(sd, n):
    means = np.outer([0, 1, 8, 25], [sd, 0.1])
    model = make_typed_model("t", "0", (-8, 8), prior=f"exp(-(t/{sd})^2/2)")
    result = compare(make_single_model_scene(model, n=n), means)
    (x, y), variance_ratio = means.T, 1 + n * sd**2
    assert_costs_close(
        result.cost("exact", 1),
        n * (x * x / variance_ratio + y * y) / 2 + np.log(variance_ratio) / 2,
    )
    assert_costs_close(result.terms(1).volume, (x / sd) ** 2 / 2 + np.log(sd * np.sqrt(2 * np.pi)))


def test_density_that_is_zero_at_the_best_fit_has_an_exact_cost_but_no_fia():
    scene = make_single_model_scene(make_typed_model("t", "0", (-1, 1), prior="max(t, 0)"), n=10**4)
    expected = -integrate_in_log_space(lambda t: np.log(2 * t) - 1e4 * (t + 0.5) ** 2 / 2, 0, 1)
    result = compare(scene, (-0.5, 0))
    assert_costs_close(result.cost("exact", 1), expected)
    assert np.isnan(result.cost("fia", 1))


@pytest.mark.parametrize("n", [1, 1000])
@pytest.mark.parametrize(
    ("x", "function"), [("t^4", lambda t: t**4), ("max(t, 0.4)", lambda t: np.maximum(t, 0.4))]
)
def test_flat_prior_is_uniform_in_t_where_the_curve_is_stationary(x, function, n):
    means = [(0, 0.1), (0.4, 0), (0.9, -0.1)]
    expected = [
        -integrate_in_log_space(
            lambda t, a=a, b=b: -n * ((function(t) - a) ** 2 + b * b) / 2, 0, 1, [0.4]
        )
        for a, b in means
    ]
    actual = compute_model_costs(make_typed_model(x, "0", (0, 1), prior="flat"), means, n=n)
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)


@pytest.mark.parametrize("name", CURVES)
def test_flat_prior_equals_jeffreys_under_isotropic_noise(name):
    means, shape = np.random.default_rng(0).uniform(-4, 4, (40, 2)), CURVES[name]
    models = [{"shape": shape, "prior": "flat"}, {"shape": shape}]
    result = compare(load_scene({"version": 2, "models": models, "n": 50}), means)
    assert_costs_close([result.lpr("exact"), result.lpr("fia")], 0)


def test_a_flat_prior_has_no_fia_at_a_zero_count_but_has_a_sentence():
    scene = build_flat_prior_scene(SQUARE, DIAGONAL, n=12)
    result, verdict = compare(scene, (0, 0)), verdict_at(scene, (0, 0))
    assert np.isnan([result.terms(1).volume, result.terms(2).volume]).all()
    assert (
        verdict.sentence.startswith("Favours Model 2 by 6.8 to 1")
        and "density" in verdict.caveats[0]
    )
    assert np.isfinite([result.lpr("rissanen"), result.lpr("nml")]).all()
    assert "#v4." in to_link(scene) and load_scene(to_link(scene)) == scene


@pytest.mark.parametrize(
    "model",
    [
        make_typed_model("t^3", "t", (0, 1), prior="1/sqrt(t(1 - t))"),
        {"shape": make_polygon((0, 0), (1, 1), (0, 1)), "prior": "flat"},
    ],
)
def test_grids_and_draws_follow_the_prior(model):
    scene = make_single_model_scene(model, noise=BINOMIAL, n=(40, 30))
    assert_grid_equals_points(scene)
    predictions = build_model(scene.specs[0]).sample_prior(
        np.random.default_rng(0).random((40_000, 2)), scene.trials
    )
    likelihood = (1 - predictions[:, 0]) ** 40 * (1 - predictions[:, 1]) ** 30
    exact = np.exp(-compare(scene, (0, 0)).cost("exact", 1))
    assert abs(likelihood.mean() - exact) < 4 * likelihood.std() / 200


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_typed_model("t", "0", (-1, 1), prior="t + 0.5"), r"negative near t = −(1|0\.[5-9])"),
        (make_typed_model("t", "0", (-1, 1), prior="0*t"), "zero everywhere"),
        (make_typed_model("t", "0", (0, 1), prior="1/t"), "infinite integral near t = 0$"),
        (make_typed_model("t", "0", (0, 1), prior="1/(1 - t)^2"), "infinite integral near t = 1$"),
        (
            make_typed_model("t", "0", (0, 1), prior="1/abs(t - 0.3)"),
            "infinite integral near t = 0.3$",
        ),
        (make_typed_model("t", "0", (-1, 1), prior="sqrt(t)"), "no value near t = −"),
        ({"shape": DIAGONAL, "prior": "x - 0.5"}, r"negative near x = 0"),
        ({"shape": DIAGONAL, "prior": "t"}, "t has no value"),
        ({"shape": DIAGONAL, "prior": "uniform"}, "give a parameter that distribution"),
        ({"shape": SQUARE, "prior": "x"}, "only a curve"),
    ],
)
def test_invalid_density_is_rejected(model, message):
    with pytest.raises(InputError, match=f"^models.0.prior: .*{message}"):
        make_single_model_scene(model)


@pytest.mark.parametrize("freedom", [4, 30, 10**5])
@pytest.mark.parametrize("mean", [(0.1, 0.05), (2.5, -1), (40, 30)])
def test_unknown_noise_costs_match_student_integrals(mean, freedom):
    (x, y), n, power = mean, 8, (freedom + 1) / 2

    def compute_log_student(dx, dy):
        return -power * np.log1p(n * (dx * dx + dy * dy) / freedom)

    def integrate_log_strip(strip_y):
        """Return the log integral over the rectangle's x range at `strip_y`."""
        return np.vectorize(
            lambda y_value: integrate_in_log_space(
                lambda t: compute_log_student(t - x, y_value - y), -1, 2
            )
        )(strip_y)

    def compute_model_cost(model):
        return compare(with_unknown_noise(make_single_model_scene(model, n=n), freedom), mean).cost(
            "exact", 1
        )

    assert_costs_close(compute_model_cost(make_point(0, 0)), -compute_log_student(x, y))
    assert_costs_close(
        compute_model_cost(make_polyline((-1, 0), (2, 0))), np.log(3) - integrate_log_strip(0.0)
    )
    weighted = integrate_in_log_space(lambda t: np.log(2 * t) + compute_log_student(t - x, y), 0, 1)
    assert_costs_close(compute_model_cost(make_typed_model("t", "0", (0, 1), prior="t")), -weighted)
    if freedom < 100:
        nodes, weights = np.polynomial.legendre.leggauss(30)
        mass = weights @ np.exp(integrate_log_strip(nodes / 2)) / 2
        assert_costs_close(compute_model_cost(make_rectangle(-1, 2, -0.5, 0.5)), np.log(3 / mass))
