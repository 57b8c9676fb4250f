"""Formula parsing, and typed curves in t as format version 2 stores them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import ndtr, ndtri

from geometry import InputError, compare, load_scene, to_link
from geometry.editing.model_conversion import to_path
from geometry.families.gaussian import Gaussian
from geometry.formulas.algebra import build_complement, differentiate_node, substitute_constants
from geometry.formulas.functions import FUNCTIONS
from geometry.formulas.grammar import parse_formula
from geometry.formulas.law import build_law
from geometry.formulas.log_space import evaluate_in_log_space
from geometry.formulas.nodes import evaluate_nodes
from geometry.formulas.source import ModelSource
from tests.scenes import SEGMENT


def make_curve_source(x, y, start="0", end="1", **constants):
    parameters = [{"name": "t", "range": (start, end)}]
    return ModelSource.parse({"x": x, "y": y, "parameters": parameters, "constants": constants})


def build_formula_scene(formula, **fields):
    return load_scene({"version": 2, "models": [{"source": formula}, {"shape": SEGMENT}]} | fields)


def test_steep_curve_matches_its_reference_cost():
    scene = build_formula_scene(
        make_curve_source("t", "exp(t)", -5, 10), noise={"sigma": [0.1, 0.1]}, n=100
    )
    assert compare(scene, (-0.653, 0.486)).cost("exact", 1) == pytest.approx(18.3837, abs=1e-4)


@pytest.mark.parametrize("n", [1, 1000, 10**6])
@pytest.mark.parametrize(
    ("y", "function", "slope", "ends"),
    [
        ("exp(t)", np.exp, np.exp, (-5, 6)),
        ("sin(9t)", lambda t: np.sin(9 * t), lambda t: 9 * np.cos(9 * t), (0, 2)),
        ("t log(t)", lambda t: t * np.log(t), lambda t: 1 + np.log(t), (0, 2)),
        ("t + abs(t)/100", lambda t: t + abs(t) / 100, lambda t: 1 + np.sign(t) / 100, (-1, 1)),
    ],
)
def test_costs_match_direct_integration_of_the_formula(y, function, slope, ends, n):
    noise = Gaussian(sigma=(0.2, 0.5), rho=0.6)
    scene = build_formula_scene(make_curve_source("t", y, *ends), noise=noise, n=n)
    error = 0.2 / np.sqrt(n)

    def compute_speed(t):
        return abs(noise.whiten_vectors(1 + 1j * slope(t)))

    length = quad(compute_speed, *ends, points=[0], limit=500, epsrel=1e-10)[0]
    for t0, offset in [(0.01, 1.5), (0.3, -1), (0.77, 3)]:
        x = complex(t0, function(t0) + offset * error)

        def compute_integrand(t, x=x):
            return compute_speed(t) * np.exp(
                -n * abs(noise.whiten_vectors(x - t - 1j * function(t))) ** 2 / 2
            )

        bounds = np.clip([t0 - 15 * error, t0 + 15 * error], *ends)
        cuts = np.clip([0, *np.linspace(*bounds, 60)], *bounds)
        expected = np.log(
            length / quad(compute_integrand, *bounds, points=cuts, limit=500, epsabs=0)[0]
        )
        actual = compare(scene, (x.real, x.imag)).cost("exact", 1)
        assert abs(actual - expected) < 1e-5


def test_a_typed_scene_stores_the_formula_alone_in_a_short_link():
    scene = load_scene("forgetting").replace(note="")
    link = to_link(scene)
    assert "#v4." in link and len(link) < 600 and "shape" not in scene.to_json()
    assert load_scene(link) == scene


def test_stored_shape_takes_precedence_over_its_formula():
    model = {"shape": SEGMENT, "source": make_curve_source("t", "t^2")}
    scene = load_scene({"version": 2, "models": [model, {"shape": SEGMENT}]})
    assert "#v4." in to_link(scene) and compare(scene, (0.3, 0.4)).lpr() == 0


def test_traced_path_matches_the_formula():
    scene = build_formula_scene(make_curve_source("2cos(t)", "sin(t)", 0, "2pi"))
    drawn = scene.replace(models=[scene.models[0], {"shape": to_path(scene.shapes[0].pieces)}])
    assert drawn.shapes[1].pieces.closed
    np.testing.assert_allclose(compare(drawn, [(0.3, 0.4), (2, 1)]).lpr("fia"), 0, atol=1e-4)


@pytest.mark.parametrize(
    ("y", "function"),
    [
        ("2t", lambda t: 2 * t),
        ("a t^2", lambda t: 3 * t * t),
        ("at²", lambda t: 3 * t * t),
        ("sin(2πt)", lambda t: np.sin(2 * np.pi * t)),
        ("SIN(2 PI t)", lambda t: np.sin(2 * np.pi * t)),
        ("y = a*x^2", lambda t: 3 * (2 * t) ** 2),
        ("y(t) = ax(t) − 1", lambda t: 6 * t - 1),
        ("3t^2(1 - t)", lambda t: 3 * t * t * (1 - t)),
        ("(t + 1)(t - 1)", lambda t: t * t - 1),
        ("2e^(-at) + 2e-1", lambda t: 2 * np.exp(-3 * t) + 0.2),
        ("-t^2^-1", lambda t: -np.sqrt(t)),
        ("sin²(t) + t sin(t)", lambda t: np.sin(t) ** 2 + t * np.sin(t)),
        ("Φ(Φ⁻¹(t) + a)", lambda t: ndtr(ndtri(t) + 3)),
        ("pnorm(qnorm(t) - 1)", lambda t: ndtr(ndtri(t) - 1)),
        ("(t - 0.5)^(1/3)", lambda t: np.cbrt(t - 0.5)),
        ("(t - 0.5)^(2/3)", lambda t: np.cbrt(t - 0.5) ** 2),
    ],
)
def test_common_notations_are_parsed(y, function):
    t = np.linspace(0, 1, 11)
    law = build_law(make_curve_source("x = 2t", y, a=3))
    np.testing.assert_allclose(
        law.evaluate_nodes(law.predictions, [t]), [2 * t, function(t)], atol=1e-12
    )


@pytest.mark.parametrize(
    ("y", "start", "end", "place"),
    [
        ("sin(3*t)/t", -2, 2, (0, 3)),
        ("sin(3*t)/t", 0, 2, (0, 3)),
        ("t*log(t)", 0, 1, (0, 0)),
        ("t^t", 0, 1, (0, 1)),
        ("(1 - cos(t))/t^2", -0.3, 0.9, (0, 0.5)),
        ("(exp(t) - 1)/t", -1, 1, (0, 1)),
        ("(t^2 - 1)/(t - 1)", 0, 2, (1, 2)),
        ("exp(-1/t)", 0, 1, (0, 0)),
        ("sqrt(2 - t^2)", "-sqrt(2)", "sqrt(2)", (2**0.5, 0)),
        ("(1 - t^4)^(1/4)", 0, 1, (1, 0)),
        ("t^(1/3)", -1, 2, (-0.125, -0.5)),
    ],
)
def test_removable_singularity_evaluates_to_its_limit(y, start, end, place):
    scene = build_formula_scene(make_curve_source("t", y, start, end), n=10_000)
    assert compare(scene, place).terms(1).misfit < 1e-8


def test_undefined_name_is_rejected_with_its_field():
    with pytest.raises(InputError, match=r"^models\.0\.source\.y: k has no value"):
        build_formula_scene(make_curve_source("t", "k*t"))


def test_a_circle_is_closed_smooth_and_has_the_right_curvature():
    scene = build_formula_scene(make_curve_source("r*cos(t)", "r*sin(t)", "0", "2*pi", r=2))
    terms = compare(scene, [(3, 0), (0, 3), (-1.8, 2.4)]).terms(1)
    np.testing.assert_allclose(
        [terms.volume, terms.curvature, terms.boundary],
        np.log([[4 * np.pi], [1.5**0.5], [1]]).repeat(3, 1),
        atol=1e-8,
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_match_finite_differences(name):
    arguments = ["0.3 + t^2/5", "0.6 - t/7"][: len(FUNCTIONS[name].derivatives)]
    node, t = parse_formula(f"{name}({', '.join(arguments)})^3/t").node, np.array([0.4, 1.5])
    for _ in range(2):
        (above,), (below,) = (evaluate_nodes([node], {"t": t + step}) for step in (1e-6, -1e-6))
        node = differentiate_node(node, "t")
        assert evaluate_nodes([node], {"t": t})[0] == pytest.approx(
            (above - below) / 2e-6, rel=1e-6
        )


@pytest.mark.parametrize(
    ("text", "t", "log"),
    [
        ("Phi(t)", 10, -53.231285150512),
        ("0.5 + 0.5*logistic(t)", 1000, -1000 - np.log(2)),
        ("1 - 0.3*exp(-t)", 2000, -2000 + np.log(0.3)),
        ("0.2 + (1 - 0.2)*tanh(t)", 30, np.log(1.6) - 60),
        ("t/(t + 1)", 1e30, -np.log(1e30)),
        ("exp(-t)*exp(-2t)", 1e-20, np.log(3e-20)),
    ],
)
def test_complement_of_a_probability_avoids_cancellation(text, t, log):
    assert evaluate_in_log_space(
        build_complement(substitute_constants(parse_formula(text).node, {})), {"t": t}
    ).log == pytest.approx(log, rel=1e-12)


@pytest.mark.parametrize(
    ("y", "function"),
    [
        ("sqrt(t)", np.sqrt),
        ("sin(40*t)", lambda t: np.sin(40 * t)),
        ("exp(-((t - 0.37)/0.003)^2)", lambda t: np.exp(-(((t - 0.37) / 0.003) ** 2))),
        ("-2^2*t²", lambda t: -4 * t * t),
        ("0*t + 5", lambda t: 0 * t + 5),
    ],
)
def test_position_is_within_the_stated_tolerance(y, function):
    t = np.random.default_rng(0).uniform(0, 1, 2000)
    scene = build_formula_scene(make_curve_source("t", y), n=1)
    misfit = compare(scene, np.transpose([t, function(t)])).terms(1).misfit
    assert np.sqrt(2 * misfit.max()) < 1e-6 * max(np.ptp(function(t)), 1)


def test_the_prior_is_uniform_in_arc_length_and_not_in_t():
    means = [[0.2, 0.1], [1.4, 0.3], [-1, 0.5]]
    quartic, linear = (
        compare(build_formula_scene(make_curve_source(x, x)), means) for x in ("t^4", "t")
    )
    np.testing.assert_allclose(quartic.lpr("exact"), linear.lpr("exact"), atol=1e-6)
    np.testing.assert_allclose(quartic.lpr("fia"), linear.lpr("fia"), atol=1e-4)


def test_a_kink_is_a_corner():
    result = compare(
        build_formula_scene(make_curve_source("t", "abs(t - 0.3)")), [(0.3, -1), (0.9, 0.5)]
    )
    assert result.fit(1).tolist() == ["corner", "interior"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ("t/2pi", "two ways"),
        ("e^-2t", "two ways"),
        ("0,5*t", "with a point"),
        ("x = t", "formula for y"),
        ("y + 1", "itself"),
        ("e^-k(t-m)", "two ways"),
        ("e^-k (t-m)", "two ways"),
        ("2^k(t-m)", "two ways"),
        ("1/t", "infinite integral near t = 0"),
        ("1/(t - 0.3)", "t = 0.3"),
        ("log(abs(t - 0.3))", "t = 0.3"),
        ("sin(1/t)", "t = "),
        ("sqrt(t - 0.001)", "no value at t = 0"),
        ("(t - 0.5)^0.5", "no value"),
        ("sint", "needs brackets"),
        ("(" * 99 + "t" + ")" * 99, "nested"),
        ("log(t)", "infinite integral near t = 0"),
        ("9**9**9**9", "no finite value"),
        ("tan(3*t)", "near t = "),
        ("sin(t, t)", "one argument"),
        ("open(t)", "not a function"),
        ("t.real", "only numbers"),
        ("'a'*9", "only numbers"),
        ("t # + 1", "cannot be read"),
        ("sin", "needs brackets"),
        ("sin(1e6*t)", r"over t did not converge near t = .*error .*, tolerance"),
        ("+".join("t" * 200), "too long"),
        ("", "empty"),
    ],
)
def test_invalid_formula_is_rejected(y, message):
    with pytest.raises(InputError, match=message):
        build_formula_scene(make_curve_source("t", y), version=3)


TOKENS = [*"ttta01+-*/^()(),.[]='j", "2.5", "1e300", "sin(", "log(", "max("]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=7).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_curve_or_an_input_error(text):
    try:
        assert np.isfinite(
            build_formula_scene(make_curve_source("t", text, a=1, j=2)).shapes[0].bounds
        ).all()
    except InputError as error:
        assert error.reason
