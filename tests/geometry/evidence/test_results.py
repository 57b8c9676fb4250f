"""The result of every engine for one data set, and an engine that has no image in a plane."""

import math

import numpy as np
import pytest
from scipy import stats

from geometry import InputError, compare, compare_grid, load_scene
from geometry.comparison.means import Means
from geometry.comparison.unknown_noise_costs import create_model_costs
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.nml import compute_log_normalisers
from geometry.evidence.result import Status
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from geometry.families.unknown_noise import UnknownNoise
from tests.scenes import (
    make_law_model,
    make_point,
    make_polyline,
    make_rectangle,
    make_single_model_scene,
)

SEGMENT = make_polyline((-1, 0), (1, 0))
MODELS = {
    "point": make_point(0, 0),
    "curve": SEGMENT,
    "density": {"shape": SEGMENT, "prior": "exp(x)"},
    "region": make_rectangle(-1, 1, -1, 0),
    "law": make_law_model("a", "0", a="normal(0, 1)"),
    "surface": make_law_model("a", "b", a=[-1, 1], b=[-1, 0]),
    "law in sigma": make_law_model("d*sigma", "0", d="normal(0, 1)"),
}
MEAN, N = (0.6, 0.3), 10


def infer_model(model, mean, unknown_noise=None, **fields):
    scene = make_single_model_scene(model, n=N, **fields)
    data = DataSets.from_means(mean, N, unknown_noise=unknown_noise)
    return build_model(scene.specs[0]).infer(data)


@pytest.mark.parametrize("unknown_noise", [None, UnknownNoise(18, 2)], ids=["known", "unknown"])
@pytest.mark.parametrize("name", MODELS)
def test_result_matches_the_batch_cost_and_best_fit(name, unknown_noise):
    result = infer_model(MODELS[name], MEAN, unknown_noise)
    spec = make_single_model_scene(MODELS[name], n=N).specs[0]
    costs = create_model_costs(spec, Means.from_points(MEAN, N, unknown_noise))
    assert result.status == Status.converged
    assert result.error == pytest.approx(costs.exact_error) and result.error < 2e-5
    assert abs(result.log_evidence + costs.exact) <= result.error
    expected = (0, 0) if name == "point" else (0.6, 0)
    np.testing.assert_allclose(result.best_fit.predict_means(), [expected], atol=1e-6)


@pytest.mark.parametrize("model", [SEGMENT, make_law_model("a", "0", a=[-1, 1])])
def test_weighted_points_follow_a_truncated_normal_posterior(model):
    sd = N**-0.5
    expected = stats.truncnorm(-1.6 / sd, 0.4 / sd, 0.6, sd)
    result = infer_model(model, MEAN)
    points = result.posterior.sample_points(2**14)
    quantiles = points.compute_quantiles(points.predict_means(), [0.1, 0.5, 0.9])[:, 0]
    np.testing.assert_allclose(quantiles, expected.ppf([0.1, 0.5, 0.9]), atol=1e-3)


def test_only_named_parameters_have_marginals():
    assert infer_model(SEGMENT, MEAN).posterior.marginals is None
    marginals = infer_model(MODELS["law"], MEAN).posterior.marginals
    expected = stats.norm(0.6 * N / (N + 1), (N + 1) ** -0.5).ppf([0.025, 0.975])
    quantiles = marginals.compute_quantiles(0, np.array([0.025, 0.975]))
    np.testing.assert_allclose(quantiles, expected, atol=1e-6)


@pytest.mark.parametrize(
    "model", [make_polyline((0.2, 0), (0.8, 0)), make_law_model("p", "0", p=[0.2, 0.8])]
)
def test_impossible_data_have_no_posterior(model):
    result = infer_model(model, (0.5, 0.5), noise={"family": "binomial"})
    assert (result.status, result.log_evidence, result.error) == (Status.impossible, -math.inf, 0)
    assert result.posterior is None


@pytest.mark.parametrize("name", ["curve", "law"])
def test_exact_fit_without_spread_is_divergent(name):
    result = infer_model(MODELS[name], (0.5, 0), UnknownNoise(0, 2))
    assert result.status == Status.divergent and math.isnan(result.error)


def test_failed_integral_is_reported_and_leaves_the_best_fit(monkeypatch):
    def raise_error(data):
        raise InputError("the integral did not converge")

    result = infer_model(MODELS["law"], MEAN)
    monkeypatch.setattr(result.model, "compute_exact_costs", raise_error)
    assert result.status == Status.failed and math.isnan(result.log_evidence)
    assert result.failure_reason == "the integral did not converge"
    np.testing.assert_allclose(result.best_fit.evaluate_parameters(), [[0.6]], atol=1e-6)


def test_several_data_sets_are_rejected():
    with pytest.raises(InputError, match="data: should hold exactly one data set, not 2"):
        infer_model(SEGMENT, [MEAN, MEAN])


def test_cost_error_bounds_the_error_against_a_closed_form():
    means = np.array([[0.6, 0.3], [-4, 2], [30, 0]])
    comparison = compare(make_single_model_scene(MODELS["law"], n=N), means)
    expected = N * (means[:, 0] ** 2 / (N + 1) + means[:, 1] ** 2) / 2 + math.log(N + 1) / 2
    errors = comparison.get_cost_error(1)
    assert (np.abs(comparison.cost("exact", 1) - expected) <= errors).all()
    np.testing.assert_allclose(errors, 1e-5 + 1e-8 * expected)


def test_cost_error_has_the_shape_of_a_grid():
    grid = compare_grid(load_scene("hardy-weinberg"), 6, 5)
    np.testing.assert_array_equal(np.isnan(grid.get_cost_error(1)), np.isnan(grid.cost("exact", 1)))


class NormalMeansModel(BayesModel):
    """Independent standard normal priors on the means. It has no shape."""

    dimension, typical_prediction, cost_tolerance = 2, np.zeros(2), (0.0, 0.0)
    infer = compute_prior = sample_prior = None
    compute_volume = find_best_fits = compute_local_terms = None

    def compute_exact_costs(self, data):
        return (data.n * data.means**2 / (data.n + 1) + np.log(data.n + 1)).sum(axis=1) / 2


def test_engine_without_a_plane_has_pointwise_maps_and_no_nml():
    model = make_law_model("a", "b", a="normal(0, 1)", b="normal(0, 1)")
    grid = compare_grid(make_single_model_scene(model, n=N), 4)
    costs = grid.means.compute_exact_costs(NormalMeansModel())
    np.testing.assert_allclose(costs, grid.cost("exact", 1), atol=1e-5)
    assert np.isnan(compute_log_normalisers(NormalMeansModel(), np.full((1, 2), N))).all()
