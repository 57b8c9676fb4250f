"""Models with named parameters: reference values, closed forms and invariants."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import betaln, log_ndtr, xlogy

from geometry import InputError, compare, complexity, evaluate, load_scene, scorecard, to_link
from geometry.explain.region_posterior import posterior_over
from tests.scenes import (
    REFERENCE_DIRECTORY,
    assert_grid_equals_points,
    compute_model_costs,
    make_arc,
    make_law_model,
    make_point,
    make_polygon,
    make_polyline,
    make_region,
    make_single_model_scene,
    make_typed_model,
    with_unknown_noise,
)

BINOMIAL = {"family": "binomial"}
SCENES = sorted((REFERENCE_DIRECTORY / "laws").glob("*.json"))
FLAT = {"prior": "flat"}


def assert_law_costs_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-8)


@pytest.mark.parametrize("path", SCENES, ids=lambda path: path.stem)
def test_results_match_reference_values(path):
    scene, table = load_scene(path), pd.read_csv(path.with_suffix(".csv"))
    means = table.filter(like="mean_")
    result = compare(scene, means.to_numpy())
    for name in table.columns.drop(means.columns):
        has_reference = table[name].notna()
        tolerance = 1e-5 if name.startswith("cost") else 1e-4
        np.testing.assert_allclose(
            result.quantity(name)[has_reference], table[name][has_reference], 1e-8, tolerance
        )
    assert "#v4." in to_link(scene) and load_scene(to_link(scene)) == scene


@pytest.mark.parametrize("path", SCENES, ids=lambda path: path.stem)
def test_grid_equals_points(path):
    assert_grid_equals_points(load_scene(path), 72)


CIRCLE = make_arc([0.3, 0.3], 0.2, 0, 360)
LINE, DIAGONAL = make_polyline((0.1, 0.2), (0.6, 0.3)), make_polyline((0, 0), (0.5, 0.5))
TRIANGLE = make_polygon((0, 0), (0.5, 0.5), (0, 0.5))
SAME_SHAPES = {
    "line": (make_law_model("0.1 + 0.5t", "0.2 + 0.1t", t=[0, 1]), LINE),
    "slow start": (make_law_model("0.1 + 0.5t^2", "0.2 + 0.1t^2", t=[0, 1]), LINE),
    "fast start": (make_law_model("0.1 + 0.5sqrt(t)", "0.2 + 0.1sqrt(t)", t=[0, 1]), LINE),
    "to the edge": (make_law_model("sin(a)^2/2", "sin(a)^2/2", a=[0, "pi/2"]), DIAGONAL),
    "saturating": (make_law_model("logistic(a)/2", "logistic(a)/2", a=[-800, 800]), DIAGONAL),
    "corner": (
        make_law_model("0.3 + 0.2t", "0.1 + 0.3abs(t)", t=[-1, 1]),
        make_polyline((0.1, 0.4), (0.3, 0.1), (0.5, 0.4)),
    ),
    "standstill": (
        make_law_model("0.1 + 0.4min(t, 1)", "0.1 + 0.3max(t - 2, 0)", t=[0, 3]),
        make_polyline((0.1, 0.1), (0.5, 0.1), (0.5, 0.4)),
    ),
    "circle": (make_law_model("0.3 + 0.2cos(t)", "0.3 + 0.2sin(t)", t=[0, "2pi"]), CIRCLE),
    "flat arc": (
        make_law_model("0.3 + 0.2cos(t)", "0.3 + 0.2sin(t)", t=[0, "pi"]) | FLAT,
        CIRCLE | {"sweep": 180},
    ),
    "product": (make_law_model("p*r/2", "p/2", p=[0, 1], r=[0, 1]), TRIANGLE),
    "dependent range": (make_law_model("a", "b", a=[0, 0.5], b=["a", 0.5]) | FLAT, TRIANGLE),
    "t and u": (make_typed_model("t*u/2", "t/2", [0, 1], [0, 1]) | FLAT, TRIANGLE),
    "simplex": (
        make_law_model("a", "(1 - a)*b", a=[0, 1], b=[0, 1]),
        make_polygon((0, 0), (1, 0), (0, 1)),
    ),
    "polar disc": (
        make_law_model("0.3 + r*cos(a)", "0.3 + r*sin(a)", r=[0, 0.2], a=[0, "2pi"]),
        make_region(CIRCLE),
    ),
    "warped square": (
        make_law_model("0.1 + 0.3sqrt(a)", "0.1 + 0.3b^3", a=[0, 1], b=[0, 1]),
        make_polygon((0.1, 0.1), (0.4, 0.1), (0.4, 0.4), (0.1, 0.4)),
    ),
}


@pytest.mark.parametrize("name", SAME_SHAPES)
@pytest.mark.parametrize(
    ("noise", "n"),
    [
        ({"sigma": [0.3, 0.2], "rho": 0.4}, 10),
        ({"sigma": [0.3, 0.2]}, (10**5, 10**6)),
        (BINOMIAL, (400, 100)),
        ({"family": "poisson"}, 10**6),
        ({"family": "trinomial"}, 50),
    ],
)
def test_typed_model_matches_the_drawn_shape_in_any_parametrisation(name, noise, n):
    model, shape = SAME_SHAPES[name]
    drawn = {"shape": shape, "prior": model.get("prior", "jeffreys")}
    scene = load_scene({"version": 3, "models": [model, drawn], "noise": noise, "n": n})
    rng, outline = np.random.default_rng(1), scene.shapes[1].trace_points(100)
    errors = scene.family.compute_standard_errors(np.array([0.3, 0.3]), scene.trials)
    nearby_means = rng.choice(outline, 60) + 2 * errors * rng.normal(size=(60, 2))
    means = np.vstack([0.65 * rng.random((30, 2)), nearby_means])
    if scene.family.is_discrete:
        means = np.round(means.clip(0, 1) * scene.trials) / scene.trials
    result = compare(scene, means[scene.family.geometry.is_in_domain(*means.T)])
    assert_law_costs_close(result.cost("exact", 1), result.cost("exact", 2))
    np.testing.assert_allclose(result.terms(1), result.terms(2), atol=1e-4, rtol=1e-8)
    assert_law_costs_close(*complexity(scene.replace(n=10)).volume)


@pytest.mark.parametrize(
    ("text", "distribution"),
    [
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("Normal(1, s)", stats.norm(1, 0.5)),
        ("m ~ cauchy(0, 1/sqrt(2))", stats.cauchy(0, 0.5**0.5)),
        ("student(3, 1, 2)", stats.t(3, 1, 2)),
        ("beta(0.5, 4)", stats.beta(0.5, 4)),
        ("gamma(0.7, 4)", stats.gamma(0.7, scale=1 / 4)),
        ("exponential(3)", stats.expon(scale=1 / 3)),
        ("lognormal(-1, 2)", stats.lognorm(2, scale=np.exp(-1))),
        ("loguniform(1e-9, 10)", stats.loguniform(1e-9, 10)),
    ],
)
@pytest.mark.parametrize("ends", [("-inf", "inf"), (0.2, "Inf")])
def test_truncated_distributions_match_numerical_integration(text, distribution, ends):
    start = distribution.cdf(float(ends[0]))
    mass = quad(lambda u: np.exp(-5 * (distribution.ppf(u) - 0.6) ** 2), start, 1, limit=200)[0]
    model = make_law_model("m", "0", {"s": 0.5}, m=(text, [*ends]))
    assert_law_costs_close(compute_model_costs(model, (0.6, 0)), -np.log(mass / (1 - start)))


@pytest.mark.parametrize("n", [5, 10**7])
@pytest.mark.parametrize(("a", "b"), [(0.05, 0.1), (500, 500)])
def test_beta_priors_on_two_rates_match_the_closed_form(a, b, n):
    k = np.array([(0, 1), (n // 2, n // 3), (n, n - 1)])
    axis_costs = xlogy(k, k / n) + xlogy(n - k, 1 - k / n) + betaln(a, b) - betaln(a + k, b + n - k)
    model = make_law_model("p", "q", p=f"beta({a}, {b})", q=f"beta({a}, {b})")
    assert_law_costs_close(
        compute_model_costs(model, k / n, noise=BINOMIAL, n=n), axis_costs.sum(axis=1)
    )


@pytest.mark.parametrize(
    ("density", "ends", "normals"),
    [
        ("exp(-(t/0.1)^2/2)", 10, [(0, 0.1)]),
        ("exp(-((t - 0.3)/0.15)^2/2)", 1e4, [(0.3, 0.15)]),
        ("exp(-t^2/2)+exp(-(t/0.001)^2/2)/0.001", 50, [(0, 1), (0, 0.001)]),
        ("exp(-t^2/2) + 1e5*exp(-5e9*(t^2 - 0.6t + 0.09))", 50, [(0, 1), (0.3, 1e-5)]),
    ],
)
def test_narrow_and_underflowing_densities_match_closed_forms(density, ends, normals):
    x = np.array([0, 0.3, 4.5])
    logs = [stats.norm.logpdf(x, mean, np.hypot(sd, 0.01)) for mean, sd in normals]
    expected = stats.norm.logpdf(0, 0, 0.01) + np.log(len(normals)) - np.logaddexp.reduce(logs)
    model = make_typed_model("t", "0", [-ends, ends], prior=density)
    actual = compute_model_costs(
        model, np.outer(x, [1, 0]), version=2, noise={"sigma": [0.1, 0.1]}, n=100
    )
    assert_law_costs_close(actual, expected)


def test_stored_densities_equal_their_distributions():
    for density, ends, text in (
        ("t^499 (1-t)^499", [0, 1], "beta(500, 500)"),
        ("1/t", [1e-9, 1], "loguniform(1e-9, 1)"),
    ):
        models = [make_typed_model("t", "t", ends, prior=density), make_law_model("p", "p", p=text)]
        scene = load_scene({"version": 3, "models": models, "noise": BINOMIAL, "n": 500})
        result = compare(scene, [(0, 0), (0.05, 0.05), (0.48, 0.54), (1, 0.99)])
        assert_law_costs_close(result.cost("exact", 1), result.cost("exact", 2))


def test_underflowing_probability_has_a_finite_cost():
    model = make_law_model("Phi(a)", "0.5", a=[-61, -60]) | FLAT
    mass = quad(lambda a: np.exp(log_ndtr(a) - log_ndtr(-60)), -61, -60)[0]
    result = compare(make_single_model_scene(model, noise=BINOMIAL, n=(1, 2)), (1, 0.5))
    assert_law_costs_close(
        [result.cost("exact", 1), result.terms(1).misfit], -log_ndtr(-60) - np.log([mass, 1])
    )


def test_a_best_fit_at_infinity_or_on_a_fold_has_a_misfit_but_no_fia():
    result = compare(
        make_single_model_scene(
            make_law_model("Phi(d)", "Phi(d)", d="normal(0, 1)"), noise=BINOMIAL
        ),
        (1, 1),
    )
    assert_law_costs_close([result.cost("exact", 1), result.terms(1).misfit], [np.log(21), 0])
    folded = compare(
        make_single_model_scene(make_law_model("a^2", "b", a=[-1, 1], b=[-1, 1]) | FLAT), (-0.5, 0)
    )
    assert_law_costs_close(folded.terms(1).misfit, 1.25)
    assert np.isnan([result.cost("fia", 1), folded.cost("fia", 1)]).all()


def test_tied_best_fits_take_the_smallest_first_parameter():
    model = make_law_model("a^2", "b", a=("normal(1, 1)", [-3, 3]), b=[-5, 5])
    volume = compare(make_single_model_scene(model, n=1000), (4, 0)).terms(1).volume
    density = stats.truncnorm(-4, 2, 1).pdf(-2) / 10
    assert volume == pytest.approx(np.log(4 / density), abs=1e-6)


def test_unidentifiable_parameters_have_an_exact_cost():
    scene = make_single_model_scene(
        make_law_model("a + b", "0", a="normal(0, 3)", b="normal(0, 4)"), n=10**4
    )
    result = compare(scene, (2, 0))
    assert_law_costs_close(
        result.cost("exact", 1),
        stats.norm.logpdf(0, 0, 0.01) - stats.norm.logpdf(2, 0, np.hypot(5, 0.01)),
    )
    assert np.isnan([result.cost("fia", 1), result.cost("rissanen", 1)]).all()


def test_two_parameter_law_matches_the_region_under_unknown_noise():
    models = [
        make_law_model("a", "b", a=[-1, 2], b=[-0.5, 0.5]),
        {"shape": make_polygon((-1, -0.5), (2, -0.5), (2, 0.5), (-1, 0.5))},
    ]
    scene = with_unknown_noise(load_scene({"version": 3, "models": models}), 4)
    assert_law_costs_close(*compare(scene, [(0.1, 0.05), (40, 30)]).costs().T)


def test_the_scorecard_nml_and_posterior_agree_with_the_drawn_shape():
    model, shape = SAME_SHAPES["product"]
    scenes = [
        load_scene(
            {"version": 3, "models": [fields, {"shape": DIAGONAL}], "noise": {"sigma": [0.2, 0.2]}}
        )
        for fields in (model, {"shape": shape})
    ]
    np.testing.assert_allclose(
        *(scorecard(scene, ["exact", "fia"], 2**12).accuracy for scene in scenes), atol=0.01
    )
    np.testing.assert_allclose(*(complexity(scene).nml for scene in scenes), atol=0.01)
    maps = [posterior_over(scene, 0, (0.2, 0.25)) for scene in scenes]
    np.testing.assert_allclose(
        *(
            posterior.density.sum(axis=0) @ posterior.x / posterior.density.sum()
            for posterior in maps
        ),
        atol=2e-3,
    )


def test_default_view_covers_most_of_a_heavy_tailed_prior():
    scene = make_single_model_scene(make_law_model("d", "0", d="cauchy(0, 1)"), n=10**6)
    assert stats.cauchy.ppf(0.975) < scene.view.x[1] < 25


def test_goodness_of_fit_accounts_for_the_prior():
    models = [make_law_model("m", "0", m="normal(0, 0.1)"), {"shape": make_point(0, 0)}]
    scene = load_scene({"version": 3, "models": models, "n": 100, "noise": {"sigma": 1}})
    assert not any(
        "fit neither" in warning for warning in evaluate(scene, [[-0.4, 0]], rows="means")[1]
    )
    assert "fit neither model" in evaluate(scene, [[2.5, 0]], rows="means")[1][0]


def test_large_rates_do_not_leave_the_plane():
    model = make_typed_model("104490000 t", "104490000 (1-t)", [0, 1])
    result = compare(
        make_single_model_scene(model, noise={"family": "poisson"}, n=1), (52263471, 52226529)
    )
    assert result.cost("exact", 1) == pytest.approx(result.cost("fia", 1), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            make_law_model("a + b", "c", a=[0, 1], b=[0, 1], c=[0, 1]),
            "parameters: .*at most two free",
        ),
        (
            make_law_model("a", "a", a=[0, "inf"]),
            "range: a needs a finite range, or a distribution",
        ),
        (
            make_law_model("a", "a", a=("beta(1, 1)", [2, 3])),
            r"range.1: a must end above .*beta\(1, 1\)",
        ),
        (make_law_model("a", "a", a="normal(0.5, 0.1)"), "x: leaves the plane .* at a = "),
        (make_law_model("a", "a", a="normal(0, -1)"), "prior: normal’s sd must be positive"),
        (make_law_model("a", "a", a="normal(0)"), r"should be written normal\(mean, sd\)"),
        (make_law_model("a", "a", a="weibull(1, 2)"), "should be one of uniform"),
        (make_law_model("a", "b", a=[0, 1], b="beta(a, 1)"), "only numbers and constants"),
        (make_law_model("a", "b", a=[0, 1], b=["a", 0.5]), "b must end above where it starts"),
        (make_law_model("a*b", "a*b/2", a=[0, 1], b=[0, 1]), "cannot tell a and b apart"),
        (
            make_law_model("a", "a", a="beta(1, 1)") | {"prior": "a"},
            "prior: cannot be given as well",
        ),
        (make_law_model("a", "a", {"a": 1}, a=[0, 1]), "listed once"),
        (make_typed_model("t", "t", [0, "Inf"]), "needs a finite range"),
        (make_typed_model("t", "t", [0, 1], prior="Cauchy"), "give a parameter that distribution"),
        (make_typed_model("t", "t", [0, 1], prior="0.707"), "a density must depend on"),
    ],
)
def test_invalid_parameter_declaration_is_rejected(model, message):
    with pytest.raises(InputError, match=f"^models.0.*{message}"):
        make_single_model_scene(model, noise=BINOMIAL)


def test_declared_name_shadows_built_in_names():
    named = make_law_model("x*e", "mu", x=[1, 2], mu=[0, 1], constants={"e": 3})
    assert_law_costs_close(
        compute_model_costs(named, (4, 0.5)),
        compute_model_costs(make_law_model("3a", "b", a=[1, 2], b=[0, 1]), (4, 0.5)),
    )


@pytest.mark.parametrize(
    ("old", "same", "said"),
    [
        (
            make_typed_model("t", "e^-k(t-m)", [0, 1]),
            make_typed_model("t", "exp(-k)*(t-m)", [0, 1]),
            "means e^-k*(t-m)",
        ),
        (
            make_typed_model("t", "0", [0, "Inf"]),
            make_typed_model("t", "0", [0, 1]),
            "Inf is not infinity",
        ),
        (
            make_typed_model("t^2", "0", [0, 1], prior="Cauchy"),
            make_typed_model("t^2", "0", [0, 1], prior="flat"),
            "is flat",
        ),
        ({"shape": LINE, "prior": "0.707"}, {"shape": LINE, "prior": "flat"}, "is flat"),
    ],
)
def test_version_2_scene_keeps_its_interpretation_with_a_note(old, same, said):
    for model, extra_constants in (old, {"Inf": 1, "Cauchy": 1}), (same, {}):
        model.get("source", {})["constants"] = {"k": 1, "m": 0.3} | extra_constants
    scene = load_scene({"version": 2, "models": [old, same]})
    assert compare(scene, (0.4, 0.1)).lpr() == pytest.approx(0, abs=1e-9)
    assert said in scene.note and any(
        said in warning for warning in evaluate(scene, [[2, 1]], rows="means", sigma=1)[1]
    )
    assert load_scene(to_link(scene)) == scene
