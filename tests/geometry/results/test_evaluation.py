"""`evaluate` on tables of measurements: row modes, n, and goodness of fit."""

import numpy as np
import pandas as pd
import pytest

from geometry import (
    InputError,
    compare,
    evaluate,
    load_scene,
)
from geometry.families.data_sets import DataSets
from geometry.results.analysis import Analysis
from geometry.results.diagnostics.goodness_of_fit import compute_fit_p_values, describe_poor_fits
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE
from geometry.results.evaluation import build_results
from tests.scenes import (
    CURVES,
    REGIONS,
    assert_exact_close,
    compute_prior_quantiles,
    make_pair_scene,
    make_polygon,
    make_rectangle,
    make_region,
)
from tests.studies import get_verdict_sums, make_grouped_measurements

ROWS = np.random.default_rng(3).normal([0, 0.6], 1, (12, 2))


def test_each_row_mode_matches_compare():
    scene = load_scene("point").replace(prior=0.2)
    repeats, separate, means = (
        evaluate(scene, ROWS, rows=kind, n=n).frame
        for kind, n in (("repeats", None), ("separate", 1), ("means", None))
    )
    for method in "exact", "fia":
        per_row = compare(scene.replace(n=1), ROWS).log_bayes_factor(method)
        assert_exact_close(
            repeats[f"lpr_{method}"], compare(scene.replace(n=12), [ROWS.mean(axis=0)]).lpr(method)
        )
        assert_exact_close(separate[f"lpr_{method}"], [per_row.sum() + np.log(0.25)])
        assert_exact_close(means[f"lpr_{method}"], compare(scene, ROWS).lpr(method))
    assert (repeats["n"][0], separate["n"][0], means["n"][0]) == (12, 12, 10)


@pytest.mark.parametrize("kind", ["repeats", "separate"])
def test_each_group_has_its_own_result(kind):
    scene, groups = load_scene("rounded").replace(n=1), np.array(list("bbabaaabaaaa"), object)
    frame = evaluate(scene, make_grouped_measurements(ROWS, groups), rows=kind).frame
    assert list(frame["group"]) == ["b", "a"]
    assert_exact_close(
        frame["lpr_exact"][1], evaluate(scene, ROWS[groups == "a"], rows=kind).frame["lpr_exact"][0]
    )


def simulate_subject_means(scene, fractions, seed):
    rng = np.random.default_rng(seed)
    return compute_prior_quantiles(scene, 1, fractions(rng)) + scale_noise(
        scene, rng.normal(size=(30, 2))
    )


FORGETTING = load_scene("forgetting").replace(noise={"sigma": [0.05, 0.05]})


@pytest.mark.parametrize("seed", range(5))
def test_heterogeneous_subjects_read_as_repeats_trigger_a_warning(seed):
    heterogeneous = simulate_subject_means(FORGETTING, lambda rng: rng.random(30), seed)
    assert any(
        "separate" in warning
        for warning in evaluate(FORGETTING, heterogeneous, rows="repeats").warnings
    )
    result = evaluate(FORGETTING, heterogeneous, rows="separate", n=1)
    assert result.frame["lpr_exact"][0] < 0
    assert not result.warnings
    assert not evaluate(
        FORGETTING,
        simulate_subject_means(FORGETTING, lambda _: np.full(30, 0.5), seed),
        rows="repeats",
    ).warnings


@pytest.mark.parametrize("kind", ["repeats", "separate", "means"])
def test_data_that_fit_neither_model_trigger_a_warning(kind):
    assert "neither" in evaluate("point", ROWS + np.array([0, 3]), rows=kind, n=1).warnings[0]


def test_noise_from_repeats_is_pooled_over_groups():
    scene = load_scene("point")
    data = make_grouped_measurements(np.vstack([ROWS, ROWS + 100]), np.repeat(["a", "b"], 12))
    noise = build_results(scene, data, rows="repeats", n=4, estimate_noise=True).family
    assert noise.sigma == pytest.approx(2 * ROWS.std(axis=0, ddof=1))  # of one measurement in four
    assert noise.rho == pytest.approx(np.corrcoef(ROWS.T)[0, 1])
    assert_exact_close(
        evaluate(scene, data, rows="repeats", n=4, estimate_noise=True).frame["lpr_fia"][0],
        compare(scene.replace(noise=noise, n=48), ROWS.mean(axis=0)).lpr("fia"),
    )
    with pytest.raises(InputError, match="one line"):
        evaluate(scene, ROWS[:, [0, 0]], rows="repeats", estimate_noise=True)
    with pytest.raises(InputError, match="2 values, for 1 parameter"):
        evaluate(scene, ROWS, rows="means", estimate_noise=True)


SIZES = np.array([3, 50, 3, 1, 800, 50, 7, 7, 2, 3, 1, 20])


@pytest.mark.parametrize("name", ["rounded", "forgetting"])
def test_each_row_is_a_mean_of_its_own_n(name):
    scene = load_scene(name).replace(prior=0.2)
    table = pd.DataFrame({"who": "a", "early": ROWS[:, 0], "trials": SIZES, "late": ROWS[:, 1]})
    per_row = [
        compare(scene.replace(n=n), row).log_bayes_factor()
        for n, row in zip(SIZES, ROWS, strict=True)
    ]
    pooled = compare(scene.replace(n=SIZES.sum()), np.average(ROWS, 0, SIZES)).log_bayes_factor()
    for kind, expected in ("means", per_row), ("separate", [sum(per_row)]), ("repeats", [pooled]):
        frame = evaluate(scene, table, rows=kind, n="trials").frame
        np.testing.assert_allclose(frame["lpr_exact"] - np.log(0.25), expected, 1e-5, 1e-4)
        assert frame["n"].sum() == SIZES.sum()
        assert frame.equals(evaluate(scene, ROWS, rows=kind, n=SIZES).frame)


def test_weighted_means_match_the_raw_repeats():
    scene = load_scene("rounded")
    means = [part.mean(axis=0) for part in np.split(ROWS, [2, 9])]
    pd.testing.assert_frame_equal(
        evaluate(scene, means, rows="repeats", n=[2, 7, 3]).frame,
        evaluate(scene, ROWS, rows="repeats").frame,
    )


@pytest.mark.parametrize(
    ("kind", "n", "message"),
    [
        ("separate", None, "1 if a row is a single measurement, 10 if"),
        ("means", 0, "whole number"),
        ("means", 2.5, "whole number"),
        ("means", 10**7, "limit of 1,000,000"),
        ("means", [1, 2, 3], "each of the 12 rows"),
        ("means", [1, 0.5, *SIZES[2:]], "row 2 has 0.5"),
        ("means", "trials", "no column is named"),
        ("repeats", 10**5, "add up to 1,200,000"),
    ],
)
def test_invalid_n_is_rejected(kind, n, message):
    with pytest.raises(InputError, match=message):
        evaluate(load_scene("point"), ROWS, rows=kind, n=n)


def test_row_with_missing_n_is_skipped_and_reported():
    frame, warnings = evaluate(load_scene("point"), ROWS, rows="means", n=[1, np.nan, *SIZES[2:]])
    assert frame["row"].tolist() == [1, *range(3, 13)]
    assert warnings[0] == "Skipped 1 row with a missing value (row 2)."


@pytest.mark.parametrize("kind", ["repeats", "separate", "means"])
def test_huge_value_does_not_affect_other_groups(kind):
    scene, rows = load_scene("point"), np.array([[9.9e37, 0.5], [0.8, 0.9], [0.9, 1.1]])
    actual = evaluate(
        scene, make_grouped_measurements(rows, np.array(list("ABB"))), rows=kind, n=1
    ).frame
    expected = evaluate(scene, rows[1:], rows=kind, n=1).frame
    assert_exact_close(actual.loc[1:, "n":].to_numpy(), expected.loc[:, "n":])


def simulate_tables(scene, fractions, count, rows, noise=1):
    """Return `count` tables of `rows` rows from the first model, as groups."""
    rng = np.random.default_rng(0)
    errors = scale_noise(scene, noise * rng.normal(size=(count * rows, 2)), scene.n)
    points = compute_prior_quantiles(scene, 0, fractions(rng, count * rows)) + errors
    return make_grouped_measurements(points, np.repeat(np.arange(count), rows))


def sample_uniform_fractions(rng, count):
    return rng.random(count)


def make_zero_fractions(_, count):
    return np.zeros(count)


def count_poor_fit_warnings(scene, data, kind, rows):
    results = build_results(scene, data, rows=kind, n=scene.n)
    analysis = Analysis(scene, DataSets(results.evaluated_units.means, results.evaluated_units.n))
    p_values = compute_fit_p_values(analysis, get_verdict_sums(results), results.verdict_indices)
    if kind != "means":
        return (p_values < FALSE_ALARM_RATE).sum()
    return sum(
        bool(describe_poor_fits(analysis, table_p_values))
        for table_p_values in p_values.reshape(-1, rows)
    )


SMALL_CIRCLE = {"kind": "arc", "center": [0, 0], "radius": 0.1, "start": 0, "sweep": 360}
FAR_POINT = {"kind": "point", "at": [90, 90]}


@pytest.mark.parametrize(
    ("shape", "fractions", "kind"),
    [
        ({"kind": "point", "at": [0, 0]}, sample_uniform_fractions, "means"),
        ({"kind": "point", "at": [0, 0]}, sample_uniform_fractions, "separate"),
        (CURVES["segment"], make_zero_fractions, "repeats"),
        (CURVES["segment"], make_zero_fractions, "separate"),
        (CURVES["zigzag"], sample_uniform_fractions, "separate"),
        (SMALL_CIRCLE, sample_uniform_fractions, "separate"),
    ],
)
def test_curve_goodness_of_fit_has_a_false_alarm_rate_of_one_in_a_thousand(shape, fractions, kind):
    scene = make_pair_scene(shape, FAR_POINT)
    # At that rate, 2,000 tables give more than 7 alarms less than once in 900.
    assert (
        count_poor_fit_warnings(scene, simulate_tables(scene, fractions, 2000, 50), kind, 50) <= 7
    )


def simulate_tables_at(scene, true_mean, count, rows, noise=1):
    normals = noise * np.random.default_rng(5).normal(size=(count * rows, 2))
    return make_grouped_measurements(
        true_mean + scale_noise(scene, normals, scene.n), np.arange(count).repeat(rows)
    )


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize(
    ("shape", "place"),
    [
        (REGIONS["cup"], (0, -2)),
        (REGIONS["cup"], (2.5, -1)),
        (REGIONS["triangle"], (2.5, -0.5)),
        (make_polygon((0, 0), (4, 0), (4, 0.01)), (0, 0)),
        (make_rectangle(0, 0.001, 0, 0.001), (0, 0)),
    ],
    ids=["edge", "concave corner", "corner", "needle", "speck"],
)
def test_region_goodness_of_fit_has_a_false_alarm_rate_of_one_in_a_thousand(shape, place, rows):
    scene = make_pair_scene(shape, FAR_POINT)
    assert (
        count_poor_fit_warnings(
            scene, simulate_tables_at(scene, place, 2000, rows), "separate", rows
        )
        <= 7
    )


def test_rows_inside_a_region_do_not_mask_those_outside():
    scene = make_pair_scene(make_region(SMALL_CIRCLE | {"radius": 3}), FAR_POINT)
    assert (
        count_poor_fit_warnings(
            scene, simulate_tables_at(scene, (3, 0), 100, 100, noise=1.7), "separate", 100
        )
        > 75
    )
    rows = np.vstack([np.zeros((500, 2)), [(5, 0)]])
    assert "fit neither" in evaluate(scene, rows, rows="separate", n=10).warnings[0]


def test_noise_inflated_by_half_is_detected():
    scene = make_pair_scene(CURVES["segment"], FAR_POINT)
    assert (
        count_poor_fit_warnings(
            scene,
            simulate_tables(scene, sample_uniform_fractions, 200, 50, noise=1.5),
            "separate",
            50,
        )
        > 150
    )


@pytest.mark.parametrize("results", [1, 2, 50, 1000])
def test_the_rate_of_false_alarms_holds_for_any_number_of_results(results):
    p_values = np.random.default_rng(results).random((10_000, results))
    analysis = Analysis.from_mean(load_scene("point"), (0, 0))
    assert (
        sum(bool(describe_poor_fits(analysis, table_p_values)) for table_p_values in p_values) <= 20
    )
    assert describe_poor_fits(
        analysis, np.array([1e-9, *p_values[0, 1:]])
    )  # one outlying row suffices


def scale_noise(scene, normals, n=1):
    """Return standard `normals` scaled to the sampling error of a mean of `n`."""
    return normals @ scene.noise.cholesky_factor.T / np.sqrt(n)
