"""The order of robustness trials, shared parameters, and changes that exclude the posterior."""

import numpy as np
import pytest
from scipy.stats import norm

from geometry import load_scene, robustness, verdict_at
from geometry.explain.sensitivity.retention import compute_retained_fraction
from geometry.explain.sensitivity.robustness import Sensitivity
from geometry.families.data_sets import DataSets
from geometry.results.analysis import Analysis
from tests.scenes import compute_model_costs, make_law_model, make_single_model_scene

MURDOCK_RECALL = [0.94, 0.77, 0.40, 0.26, 0.24, 0.16]


def build_scene(first, second, **fields):
    models = [first | {"name": "A"}, second | {"name": "B"}]
    return load_scene({"version": 3, "models": models, "noise": {"sigma": [1, 1]}} | fields)


def test_change_that_excludes_the_posterior_is_listed_but_not_summarised():
    analysis = Analysis.from_mean(load_scene("murdock"), MURDOCK_RECALL)
    frame = robustness(analysis)
    assert frame.attrs["sentence"] == (
        "Over 6 changes, the Bayes factor lies between 380 to 1 for Exponential and 15 to 1 for "
        "Exponential. The winner does not change. Not counted: 2 changes that would keep under 5% "
        "of a model’s posterior."
    )
    (row,) = frame[frame.winner_changes].itertuples()
    assert row.change == "the lower end of b in both moved in to 0.5"
    assert row.note == "keeps under 5% of the posterior of Exponential"
    assert row.log_bayes_factor > 390
    assert not Sensitivity(analysis).evaluate_changes().winner_changes


def test_the_two_sample_t_test_varies_its_scale_first_and_its_mean_in_both_models():
    effect = make_law_model(
        "m - sigma*d/2", "m + sigma*d/2", m=[-100, 100], d="cauchy(0, sqrt(1/2))"
    )
    models = [
        effect | {"name": "Effect"},
        make_law_model("m", "m", m=["-100.0", "10^2"]) | {"name": "Null"},
    ]
    scene = load_scene({"version": 3, "models": models, "noise": {"sigma": [2, 2]}, "n": 20})
    frame = robustness(scene, (10, 11.5))
    assert frame.change[1:4].tolist() == [
        "d ~ cauchy(0, 0.3536) in Effect",
        "d ~ cauchy(0, 1.414) in Effect",
        "the lower end of m in both moved in to −50",
    ]
    assert len(frame) == 7
    np.testing.assert_allclose(frame.log_bayes_factor[3:], frame.log_bayes_factor[0], atol=1e-5)


def test_against_moves_a_shared_parameter_in_one_model():
    scene = build_scene(
        make_law_model("m", "0", m=[-10, 10]), make_law_model("m", "1", m=[-10, 10])
    )
    frame = robustness(scene, (0, 0.5), "2.m.high", [10, 30])
    np.testing.assert_allclose(frame.log_bayes_factor, [0, np.log(2)], atol=1e-6)


def test_a_shared_distribution_is_scaled_in_both_models():
    def build_scaled_scene(scale):
        prior = f"normal(0, {scale})"
        return build_scene(make_law_model("m", "0", m=prior), make_law_model("m", "m", m=prior))

    frame = robustness(build_scaled_scene(1), (1, 0.4))
    assert frame.change[1:].tolist() == [f"m ~ normal(0, {scale}) in both" for scale in (0.5, 2)]
    expected = [
        verdict_at(build_scaled_scene(scale), (1, 0.4)).log_bayes_factor for scale in (0.5, 2)
    ]
    np.testing.assert_allclose(frame.log_bayes_factor[1:], expected, atol=1e-9)


@pytest.mark.parametrize(
    "second",
    [
        make_law_model("k", "1", k=("normal(0, 1)", [-4, 4])),
        make_law_model("m", "1", m=("normal(0, 1)", [-4, 5])),
        make_law_model("m", "1", m=("normal(0, s)", [-4, 4]), constants={"s": 2}),
    ],
)
def test_parameters_that_differ_in_name_range_or_distribution_vary_separately(second):
    first = make_law_model("m", "0", m=("normal(0, s)", [-4, 4]), constants={"s": 1})
    changes = robustness(build_scene(first, second), (0.3, 0.5)).change[1:]
    assert changes.str.contains(" in A").any()
    assert not changes.str.contains("both").any()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([-9, 9], [-9, 0.5], norm.cdf(0.5, 1, 0.5)),
        ([-9, 9], [-9, 12], 1),
        ("uniform(-9, 9)", "uniform(-9, 0.5)", norm.cdf(0.5, 1, 0.5)),
        (("normal(0, 1)", [-9, 9]), ("normal(0, 1)", [-9, 0.5]), norm.cdf(0.5, 0.8, 0.2**0.5)),
        ("normal(0, 1)", "normal(0, 0.1)", 1),
    ],
)
@pytest.mark.parametrize("unit_count", [1, 3])
def test_retained_fraction_is_the_posterior_mass_in_the_new_support(old, new, expected, unit_count):
    models = [make_law_model("m", "0", m=prior) for prior in (old, new)]
    fields = {"n": 4, "noise": {"sigma": [1, 1]}}
    means = [[1, 0]] * unit_count
    old_cost, new_cost = (compute_model_costs(model, means, **fields).sum() for model in models)
    specs = [make_single_model_scene(model, **fields).specs[0] for model in models]
    fraction = compute_retained_fraction(*specs, DataSets.from_means(means, 4), new_cost - old_cost)
    assert fraction == pytest.approx(expected**unit_count, rel=1e-4)
