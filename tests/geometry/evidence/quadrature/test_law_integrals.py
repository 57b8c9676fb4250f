"""Integrals and best fits of laws with singular ends, vague priors, ridges and limits."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import betaln, gammaln, xlogy

from geometry import InputError
from geometry.evidence.quadrature.cubature_kernel import integrate_rows
from geometry.evidence.quadrature.integrals import LawIntegrator
from geometry.evidence.quadrature.mesh import Mesh
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from tests.differential.cases import LAWS, build_case
from tests.differential.comparison import compare_case
from tests.differential.reference import compute_reference
from tests.scenes import make_law_model, make_single_model_scene

BINOMIAL, POISSON, UNIT_NOISE = {"family": "binomial"}, {"family": "poisson"}, {"sigma": 1}
VIEW = {"x": [0, 1], "y": [0, 1]}


def build_law_bayes_model(formula, levels, noise, prior="flat", **parameters):
    source = {
        "law": formula,
        "parameters": make_law_model("", "", **parameters)["source"]["parameters"],
    }
    conditions = {"name": "t", "values": levels}
    scene = make_single_model_scene(
        {"source": source, "prior": prior}, conditions=conditions, noise=noise, view=VIEW
    )
    return build_model(scene.specs[0])


def compute_cost(model, means, n):
    return model.compute_exact_costs(DataSets.from_means(means, n))[0]


def approximate_cost(expected):
    return pytest.approx(expected, abs=1e-5)


def list_quick_cases():
    """Return each law once with a level of 0, cycling through the priors, plus other designs."""
    settings = ["flat/gaussian", "informative/poisson", "flat/unknown-noise"]
    fast_laws = [name for name in LAWS if name not in ("bateman", "gaussian-tuning")]
    names = [f"{name}/zero/{settings[index % 3]}" for index, name in enumerate(fast_laws)]
    return [
        *names,
        "hill/zero/flat/binomial",
        "avrami/zero/jeffreys/gaussian",
        "probit-threshold/zero/jeffreys/binomial",
        "exponential-learning/log-spaced/jeffreys/binomial",
        "michaelis-menten/log-spaced/informative/poisson",
        "langmuir/log-spaced/vague/unknown-noise",
        "hill/years/vague/gaussian",
        "hill-ratio/zero/vague/poisson",
        "logistic-growth/years/jeffreys/binomial",
        "linear-trend/years/informative/unknown-noise",
    ]


@pytest.mark.parametrize("name", list_quick_cases())
def test_textbook_law_matches_independent_integration(name):
    case = build_case(name)
    outcome = compare_case(case, *compute_reference(case))
    assert outcome.status == "right", outcome.detail


@pytest.mark.parametrize(("shape", "rate"), [(1e-3, 1e-3), (1e-6, 1e-6), (0.01, 100), (0.3, 1e-9)])
@pytest.mark.parametrize("count", [0, 3, 5000])
def test_vague_gamma_prior_on_a_poisson_rate(shape, rate, count):
    model = build_law_bayes_model("r", [1], POISSON, r=f"gamma({shape}, {rate})")
    log_evidence = shape * np.log(rate) - (shape + count) * np.log(rate + 10)
    log_evidence += gammaln(shape + count) - gammaln(shape)
    expected = xlogy(count, count / 10) - count - log_evidence
    assert compute_cost(model, [count / 10], 10) == approximate_cost(expected)


@pytest.mark.parametrize(("a", "b"), [(1e-3, 1e-3), (1e-6, 2), (3, 1e-5)])
@pytest.mark.parametrize("count", [0, 3, 10])
def test_beta_prior_with_tiny_shapes(a, b, count):
    model = build_law_bayes_model("p", [1], BINOMIAL, p=f"beta({a}, {b})")
    expected = xlogy(count, count / 10) + xlogy(10 - count, 1 - count / 10)
    expected += betaln(a, b) - betaln(a + count, b + 10 - count)
    assert compute_cost(model, [count / 10], 10) == approximate_cost(expected)


@pytest.mark.parametrize(
    ("text", "log_rate"),
    [
        ("loguniform(1e-30, 1e30)", stats.uniform(np.log(1e-30), np.log(1e60))),
        ("loguniform(1e-200, 1e3)", stats.uniform(np.log(1e-200), np.log(1e203))),
        ("lognormal(0, 10)", stats.norm(0, 10)),
        ("lognormal(0, 50)", stats.norm(0, 50)),
    ],
)
def test_prior_over_many_orders_of_magnitude(text, log_rate):
    def compute_integrand(u):
        return log_rate.pdf(u) * np.exp(3 * (u - np.log(0.3)) - 10 * np.exp(u) + 3)

    model, data = build_law_bayes_model("r", [1], POISSON, r=text), DataSets.from_means([0.3], 10)
    assert model.compute_exact_costs(data)[0] == approximate_cost(
        -np.log(quad(compute_integrand, -15, 5)[0])
    )
    assert model.find_best_parameters(data)[0, 0] == pytest.approx(0.3)
    volume = -log_rate.logpdf(np.log(0.3)) + np.log(0.3) / 2
    assert model.compute_local_terms(data).volume[0] == pytest.approx(volume, abs=1e-4)


def test_prior_beyond_floating_point_range_is_rejected():
    with pytest.raises(InputError, match=r"too much mass beyond r = "):
        build_law_bayes_model("r", [1], POISSON, r="lognormal(0, 1000)")


def compute_ridge_cost(offset_density, width):
    """Return the cost of 5·exp(−(x/width)²) at mean 4 and n = 10, given the density of x."""

    def compute_integrand(x):
        likelihood = np.exp(-5 * (4 - 5 * np.exp(-((x / width) ** 2))) ** 2)
        return offset_density(x) * likelihood

    return -np.log(quad(compute_integrand, -3 * width, 3 * width, points=[0], epsabs=1e-13)[0])


@pytest.mark.parametrize(
    ("offset", "width", "offset_density"),
    [
        ("a - b - 0.11", 0.004, lambda x: 0.89 - x),
        ("a - 0.03*b - 0.41", 0.001, lambda x: 1),
        ("a + b - 0.11", 0.001, lambda x: 0.11 + x),
        ("a^2 + b^2 - 0.05", 0.0005, lambda x: np.pi / 4),
    ],
)
def test_narrow_ridge_matches_one_dimensional_integration(offset, width, offset_density):
    model = build_law_bayes_model(
        f"5*exp(-(({offset})/{width})^2)", [1], UNIT_NOISE, a=[0, 1], b=[0, 1]
    )
    assert compute_cost(model, [4], 10) == approximate_cost(
        compute_ridge_cost(offset_density, width)
    )


def test_narrow_peak_with_diagonal_axes():
    formula = "5*exp(-((a - b - 0.11)/0.001)^2 - ((a + b - 0.77)/0.002)^2)"
    model = build_law_bayes_model(formula, [1], UNIT_NOISE, a=[0, 1], b=[0, 1])
    mass = np.pi * 1e-6 * quad(lambda s: np.exp(-5 * (4 - 5 * np.exp(-s)) ** 2), 0, 9)[0]
    assert compute_cost(model, [4], 10) == approximate_cost(-np.log(mass))


def test_narrow_ridge_in_a_density():
    density = "1 + 500*exp(-((a + b - 0.11)/0.002)^2)"
    model = build_law_bayes_model("a + b", [1], UNIT_NOISE, density, a=[0, 1], b=[0, 1])
    expected = np.log(1 + 500 * 0.11 * 0.002 * np.sqrt(np.pi))
    assert model.integrals.compute_log_prior_masses(np.ones((1, 1)))[0] == approximate_cost(
        expected
    )


def test_unresolvable_ridge_is_rejected_with_its_location_and_error():
    model = build_law_bayes_model(
        "5*exp(-((a - b - 0.11)/1e-6)^2)", [1], UNIT_NOISE, a=[0, 1], b=[0, 1]
    )
    integrator = LawIntegrator(model.law, model.family, max_mesh_bytes=2_000_000)
    message = r"over a and b did not converge near a = .* and b = .*error .*, tolerance 2e−6"
    with pytest.raises(InputError, match=message):
        integrator.compute_costs(DataSets.from_means([4], 10))


@pytest.mark.parametrize("max_rate", [1, 1e9])
def test_best_fit_on_log_spaced_levels(max_rate):
    levels = np.logspace(2, 7, 6).tolist()
    model = build_law_bayes_model("1 - exp(-r*t)", levels, BINOMIAL, r=[0, max_rate])
    data = DataSets.from_means([0, 0, 0.2, 0.8, 1, 1], 10)
    assert model.find_best_parameters(data)[0, 0] == pytest.approx(1.68536e-5, rel=1e-5)
    assert sum(model.compute_local_terms(data)[1:4])[0] < np.inf


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((1, 0.5), (np.inf, -np.inf)),
        ((0.8, 0), (np.inf, np.inf)),
        ((0, 0.3), (-np.inf, np.inf)),
        ((1, 0), (np.inf, np.nan)),
        ((1, 1), (np.nan, -np.inf)),
        ((stats.norm.cdf(1), 0.5), (1, -0.5)),
    ],
)
def test_sensitivity_is_infinite_at_a_perfect_rate(rates, expected):
    model = build_law_bayes_model(
        "Phi(t*d/2 - c)", [1, -1], BINOMIAL, d="normal(0, 2)", c="normal(0, 1)"
    )
    data = DataSets.from_means(rates, 20)
    np.testing.assert_allclose(model.find_best_parameters(data)[:, 0], expected, atol=1e-6)
    assert np.isfinite(model.compute_local_terms(data).boundary[0]) == np.isfinite(expected).all()


def test_best_fit_that_saturates_lies_at_the_end_of_a_finite_range():
    model = build_law_bayes_model("Phi(t*d/2 - c)", [1, -1], BINOMIAL, d=[0, 60], c=[-50, 50])
    best = model.find_best_parameters(DataSets.from_means([1, 0.5], 20))[:, 0]
    np.testing.assert_allclose(best, [60, -30], atol=1e-5)


def test_saturating_law_fits_a_convex_curve_only_in_the_limit():
    priors = {"a": "lognormal(0, 1)", "K": "lognormal(0, 1)"}
    model = build_law_bayes_model("a*t/(K + t)", [1, 2, 3], UNIT_NOISE, **priors)
    assert (model.find_best_parameters(DataSets.from_means([1, 2.1, 3.4], 20)) == np.inf).all()


def test_rising_power_law_fits_falling_data_best_as_a_constant():
    model = build_law_bayes_model("1/(1 + (K/t)^h)", [1, 10, 100], UNIT_NOISE, K=[0, 100], h=[0, 6])
    data = DataSets.from_means([0.9, 0.8, 0.7], 1000)
    assert model.compute_local_terms(data).misfit[0] == pytest.approx(10, abs=1e-5)
    np.testing.assert_allclose(model.find_best_parameters(data), 0, atol=1e-50)


@pytest.mark.parametrize("formula", ["a*exp(-t/tau)", "50*exp(-t/tau)"])
def test_rows_with_proportional_n_share_the_integral_of_the_prior(formula, monkeypatch):
    ranges = {"a": [0, 100]} if formula.startswith("a") else {}
    model = build_law_bayes_model(formula, [0, 2, 8], UNIT_NOISE, "jeffreys", **ranges, tau=[0, 30])
    rng = np.random.default_rng(0)
    means, factors = rng.normal([50, 30, 8], 1, (40, 3)), np.exp(rng.normal(size=(40, 1)))
    data = DataSets(means, factors * [3, 7, 11])
    expected = [
        np.ravel(model.compute_local_terms(data.select_rows([row]))[:4]) for row in range(len(data))
    ]
    row_counts, run_kernel = [], Mesh.run_kernel

    def count_rows(mesh, kernel, kernel_data, *args, **kwargs):
        if kernel is integrate_rows:
            row_counts.append(len(kernel_data.d))
        return run_kernel(mesh, kernel, kernel_data, *args, **kwargs)

    monkeypatch.setattr(Mesh, "run_kernel", count_rows)
    np.testing.assert_allclose(
        np.transpose(model.compute_local_terms(data)[:4]), expected, atol=1e-6
    )
    assert sum(row_counts) <= 1


@pytest.mark.parametrize(
    ("source", "field"),
    [
        ({"law": "a" + "+a" * 300}, "law"),
        ({"law": ["a", "a" + "+a" * 300]}, "law.1"),
        ({"x": "a" + "+a" * 300, "y": "a"}, "x"),
    ],
)
def test_formula_over_the_length_limit_names_its_field(source, field):
    with pytest.raises(InputError) as raised:
        make_single_model_scene(
            {"source": source | {"parameters": [{"name": "a", "range": [0, 1]}]}}
        )
    assert str(raised.value) == f"models.0.source.{field}: is limited to 500 characters"
