"""Tables of repeats whose noise is estimated, and integrated out."""

import numpy as np
import pytest
from scipy import stats

from geometry import InputError, compare, evaluate, load_scene
from geometry.files.file_io import to_csv
from geometry.results.diagnostics.goodness_of_fit import compute_fit_p_values
from geometry.results.evaluation import build_results
from tests.scenes import make_pair_scene, make_point, make_polyline
from tests.studies import get_verdict_sums, make_grouped_measurements

MIXING = np.array([[0.5, 0], [-0.9, 1.5]])
ROWS = np.random.default_rng(3).normal(size=(12, 2)) @ MIXING.T + [0.2, 0.9]
GROUPS = np.repeat(["a", "b"], [5, 7])
PARTS = ROWS[:5], ROWS[5:]
SQUARES, DF = sum((len(part) - 1) * np.cov(part.T) for part in PARTS), 10
OPTIONS = {"rows": "repeats", "estimate_noise": True}


def evaluate_with_estimated_noise(scene, data):
    return evaluate(scene, data, rows="repeats", estimate_noise=True)


def compute_log_likelihood(part, prediction):
    residual = part.mean(axis=0) - prediction
    return -(DF + 1) / 2 * np.log1p(len(part) * residual @ np.linalg.solve(SQUARES, residual))


def test_two_points_match_the_closed_form_with_pooled_covariance():
    scene = make_pair_scene(make_point(0, 1), make_point(1, 0))
    frame = evaluate_with_estimated_noise(scene, make_grouped_measurements(ROWS, GROUPS)).frame
    expected = [
        compute_log_likelihood(part, (0, 1)) - compute_log_likelihood(part, (1, 0))
        for part in PARTS
    ]
    assert frame["lpr_exact"].tolist() == pytest.approx(expected, abs=1e-6)
    assert frame["lpr_fia"].tolist() == pytest.approx(expected, abs=1e-6)
    plugged_in = evaluate(
        scene.replace(
            noise=dict(
                build_results(
                    scene, make_grouped_measurements(ROWS, GROUPS), **OPTIONS
                ).family.to_known_noise()
            )
        ),
        make_grouped_measurements(ROWS, GROUPS),
        rows="repeats",
    ).frame["lpr_exact"]
    assert np.allclose(plugged_in + frame["unknown_noise"], expected, atol=1e-6)


def test_segment_evidence_matches_students_t():
    start, step = np.array([-1, 0.0]), np.array([1.5, 0.5])
    scene = make_pair_scene(make_point(0, 1), make_polyline(tuple(start), tuple(start + step)))
    frame = evaluate_with_estimated_noise(scene, make_grouped_measurements(ROWS, GROUPS)).frame
    for part, lpr in zip(PARTS, frame["lpr_exact"], strict=True):
        metric, residual = len(part) * np.linalg.inv(SQUARES), part.mean(axis=0) - start
        length = step @ metric @ step
        best = residual @ metric @ step / length
        min_quadratic = 1 + residual @ metric @ residual - length * best**2
        distribution = stats.t(DF, best, np.sqrt(min_quadratic / length / DF))
        relative_mass = (distribution.cdf(1) - distribution.cdf(0)) / distribution.pdf(best)
        segment = compute_log_likelihood(part, start + best * step) + np.log(relative_mass)
        assert lpr == pytest.approx(compute_log_likelihood(part, (0, 1)) - segment, abs=1e-6)


def simulate_null_results(count, seed):
    scene = load_scene("nested")
    tables = np.random.default_rng(seed).normal(size=(count, 5, 2)) + scene.shapes[0].bounds[0]
    return [build_results(scene, table, rows="repeats", estimate_noise=True) for table in tables]


def test_a_true_null_is_seldom_rejected_by_100_to_1():
    results = simulate_null_results(600, seed=0)
    assert results[0].scene.shapes[0].dimension == 0
    verdicts = [result[0].verdict for result in results]
    integrated = np.array([verdict.log_bayes_factor for verdict in verdicts])
    plugged_in = (result.build_analysis(0).scene.to_known_noise() for result in results)
    means = (result.evaluated_units.means[0] for result in results)
    known = np.array([*map(lambda *args: compare(*args).log_bayes_factor(), plugged_in, means)])
    assert np.mean(integrated < -np.log(100)) < 0.01
    assert np.mean(known < -np.log(100)) > 0.04

    # At the true mean, the goodness-of-fit p-value is uniform, as it would not be under χ².
    scene = make_pair_scene(make_point(0, 0), make_point(0, 0))
    tables = np.random.default_rng(1).normal(size=(300, 5, 2))
    p_values = [
        compute_fit_p_values(
            result.build_analysis(0), get_verdict_sums(result), result.verdict_indices
        )[0]
        for result in (build_results(scene, table, **OPTIONS) for table in tables)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_only_a_poor_fit_triggers_a_warning():
    scene = make_pair_scene(make_point(0, 0), make_point(0, 1))
    assert not evaluate_with_estimated_noise(scene, 50 * (ROWS - ROWS.mean(axis=0))).warnings
    (warning,) = evaluate_with_estimated_noise(scene, ROWS + 40).warnings
    assert "fit neither" in warning


def test_verdict_sentence_describes_the_integrated_fit():
    # Far from both points the heavy tails make the likelihoods similar, so the prior odds decide.
    scene = make_pair_scene(make_point(0, 0), make_point(1, 0)).replace(prior=0.9)
    verdict = build_results(scene, ROWS + 30, rows="repeats", estimate_noise=True)[0].verdict
    assert -1 < verdict.steps["misfit"] < 0
    assert verdict.sentence.endswith("fits better, but was less likely beforehand.")
    assert [terms.log_exact_occam_factor for terms in verdict.pair] == pytest.approx(
        [0, 0], abs=1e-6
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (ROWS[:4], "at least 4 degrees of freedom.*have 3"),
        (make_grouped_measurements(ROWS[:6], np.repeat(["a", "b", "c"], 2)), "have 3"),
        (ROWS * [1, 0], "do not vary in y"),
        (ROWS[:, [0, 0]] * [1, 3], "one line"),
    ],
)
def test_degenerate_covariance_is_rejected(data, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_with_estimated_noise(load_scene("nested"), data)


def test_csv_distinguishes_infinities_from_missing_values():
    frame = evaluate_with_estimated_noise(load_scene("nested"), ROWS).frame[["n"]].loc[[0] * 3]
    assert to_csv(frame.assign(a=[np.inf, -np.inf, np.nan])) == b"n,a\n12,inf\n12,-inf\n12,\n"
