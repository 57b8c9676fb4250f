"""The fraction of units that follow each model, against Beta integrals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import betaln, softmax

from geometry import evaluate
from geometry.results.evaluation import build_results
from geometry.results.mixture_weights import estimate_mixture_weights
from tests.scenes import make_pair_scene, make_point


def summarise_beta_mixture(log_bayes_factors):
    """Return the mean, interval and disagreement, expanding Π(r·B + 1 − r) into Beta densities."""
    sums = np.zeros(1)
    for log_bayes_factor in log_bayes_factors:
        sums = np.logaddexp(np.append(sums, -np.inf), np.append(-np.inf, sums + log_bayes_factor))
    a = np.arange(len(sums)) + 1
    masses = sums + betaln(a, a[::-1])
    weights, betas = softmax(masses), stats.beta(a, a[::-1])
    low, high = (brentq(lambda r, p=p: weights @ betas.cdf(r) - p, 0, 1) for p in (0.025, 0.975))
    disagree = np.logaddexp.reduce(masses) > max(np.sum(log_bayes_factors), 0) + np.log(3)
    return weights @ betas.mean(), low, high, disagree


def test_batched_fractions_match_the_beta_mixture():
    rng = np.random.default_rng(0)
    sizes = [1, 2, 3, 10, 40, 600]
    sets = [
        rng.normal(mean, sd, size) for size in sizes for mean in (0, 1, -4) for sd in (0.01, 2, 30)
    ]
    codes = np.repeat(np.arange(len(sets)), [*map(len, sets)])
    order = rng.permutation(len(codes))
    actual = np.transpose(estimate_mixture_weights(np.concatenate(sets)[order], codes[order]))
    np.testing.assert_allclose(actual, [*map(summarise_beta_mixture, sets)], atol=1e-7)
    assert 10 < actual[:, 3].sum() < 40


@pytest.mark.parametrize(
    ("first", "second"), [(7, 3), (5, 0), (0, 1), (70_000, 30_000), (10**5, 0)]
)
def test_units_that_are_certain_give_one_beta(first, second):
    logs = np.repeat([np.inf, -np.inf, np.nan], [first, second, 2])  # NaNs are ignored
    beta, (actual,) = (
        stats.beta(first + 1, second + 1),
        np.transpose(estimate_mixture_weights(logs, np.zeros(len(logs), int))),
    )
    np.testing.assert_allclose(
        actual, [beta.mean(), *beta.interval(0.95), bool(first * second)], atol=1e-7
    )


@pytest.mark.parametrize(("log", "disagree"), [(2.63, False), (2.64, True)])
def test_units_disagree_past_three_to_one(log, disagree):
    """With B and 1/B, the mixture has the evidence (B + 1/B + 4)/6, which is 3 at ln B = 2.634."""
    logs = np.array([log, -log])
    assert estimate_mixture_weights(logs, np.zeros(2, int)).disagree[0] == disagree


POINTS = make_pair_scene(
    make_point(0, 0), make_point(3, 0), n=1
)  # each unit's log Bayes factor is 4.5 − 3x


def make_unit_table(*xs):
    return pd.DataFrame({"who": [f"s{i}" for i in range(len(xs))], "x": xs, "y": 0})


def test_disagreement_is_reported_before_the_summed_verdict():
    table = make_unit_table(0.5, 0.7, 0.4, 0.6, 0.3, 0.8, 0.5, 4, 3.9, 4.1)
    results = build_results(POINTS, table, rows="separate")
    row, sentence = results.frame.iloc[0], results[0].verdict.sentence
    assert row[["share", "share_low", "share_high"]].tolist() == pytest.approx(
        summarise_beta_mixture(4.5 - 3 * table["x"])[:3]
    )
    assert sentence.startswith("The units disagree: 7 of 10 favour A and 3 B.")
    assert "Favours B" in sentence
    assert "disagree" in results.warnings[0]


def test_agreeing_units_do_not_warn_and_only_separate_rows_have_a_fraction():
    table = make_unit_table(0.5, -0.7, 1.6, 0.6, -0.3)
    frame, warnings = evaluate(POINTS, table, rows="separate")
    assert frame["share"][0] > 0.7 and not warnings
    for rows in "repeats", "means":
        assert "share" not in evaluate(POINTS, table, rows=rows).frame
