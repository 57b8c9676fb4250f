"""Tables of counts: row modes, validation and diagnostics."""

import numpy as np
import pandas as pd
import pytest

import geometry
from geometry import InputError
from geometry.families.data_sets import DataSets
from geometry.files.file_io import iter_csv_blocks
from geometry.results.analysis import Analysis
from geometry.results.diagnostics.dispersion import check_overdispersion
from geometry.results.diagnostics.goodness_of_fit import compute_fit_p_values
from geometry.results.evaluation import build_results
from tests.studies import get_verdict_sums, make_grouped_measurements

FAMILIES = ["binomial", "poisson", "trinomial"]


def make_point_shape(x, y):
    return {"kind": "point", "at": [x, y]}


def build_count_scene(family="binomial", n=30, shapes=None):
    upper_bound = 0.5 if family == "trinomial" else 1
    shapes = shapes or [
        {"kind": "polyline", "points": [[0, 0], [upper_bound, upper_bound]]},
        make_point_shape(0.9, 0.05),
    ]
    models = [{"shape": shape} for shape in shapes]
    return geometry.load_scene(
        {"version": 2, "noise": {"family": family}, "n": n, "models": models}
    )


def simulate_counts(rng, family, predictions, trials):
    if family == "trinomial":
        return rng.multinomial(trials, np.column_stack([predictions, 1 - predictions.sum(axis=1)]))[
            :, :2
        ]
    if family == "poisson":
        return rng.poisson(trials[:, None] * predictions)
    return rng.binomial(trials[:, None], predictions)


def test_each_row_mode_matches_compare():
    scene, counts = build_count_scene(), np.array([[14, 31], [3, 0]])

    def compute_expected_lpr(k, n):
        return geometry.compare(scene.replace(n=n), np.divide(k, n)).lpr("exact")

    def evaluate_rows(rows, n=(30, 50)):
        return geometry.evaluate(scene, counts, rows=rows, n=n).frame

    row_lprs = [compute_expected_lpr(row, (30, 50)) for row in counts]
    assert evaluate_rows("means")["lpr_exact"].tolist() == pytest.approx(row_lprs)
    assert evaluate_rows("separate")["lpr_exact"][0] == pytest.approx(sum(row_lprs))
    pooled = evaluate_rows("repeats").iloc[0]
    assert pooled["lpr_exact"] == pytest.approx(compute_expected_lpr([17, 31], (60, 100)))
    assert pooled[["n", "n_x", "n_y", "x", "y"]].tolist() == [160, 60, 100, 17 / 60, 0.31]
    assert evaluate_rows("means", np.array([40, 5]))["n_y"].tolist() == [40, 5]
    with pytest.raises(InputError, match="each axis or for each of the rows"):
        evaluate_rows("means", [40, 50])


def test_trials_come_from_columns_or_the_scene():
    table = pd.DataFrame({"hits": [1, 2], "a": [5, 6], "alarms": [3, 4]})
    frame = geometry.evaluate(build_count_scene(), table, rows="means", n=("a", 9)).frame
    assert frame[["n_x", "n_y"]].values.tolist() == [[5, 9], [6, 9]]
    assert (
        geometry.evaluate(build_count_scene(), [[1, 2]] * 3, rows="repeats").frame["n_x"][0] == 90
    )


@pytest.mark.parametrize(
    ("family", "row", "n", "proportions", "message"),
    [
        ("poisson", [-1, 2], 30, False, "negative"),
        ("binomial", [2.5, 2], 30, False, "not a whole count"),
        ("binomial", [0.5, 0.2], 30, False, "say that they are `proportions`"),
        ("binomial", [31, 2], 30, False, "more than its 30 trials"),
        ("trinomial", [20, 11], 30, False, "add up to 31"),
        ("binomial", [0.45, 0], 30, True, "no whole count"),
        ("binomial", [0.47, 0], 333, True, "several counts"),
        ("binomial", [14, 0], 30, True, "not a proportion"),
    ],
)
def test_invalid_count_is_rejected_with_its_row_number(family, row, n, proportions, message):
    with pytest.raises(InputError, match=f"row 2 .*{message}"):
        geometry.evaluate(
            build_count_scene(family, n), [[0, 0], row], rows="means", proportions=proportions
        )


@pytest.mark.parametrize(("n", "decimals"), [(7, 2), (23, 2), (30, 2), (99, 2), (777, 3)])
def test_rounded_proportions_recover_their_counts(n, decimals):
    counts = np.column_stack([np.arange(n + 1), np.arange(n + 1)[::-1]])
    rounded = (counts / n).round(decimals)
    results = build_results(build_count_scene(n=n), rounded, rows="means", proportions=True)
    assert (results.data.means == counts / n).all()


def test_impossible_data_produce_warnings_and_infinite_csv_values():
    scene = build_count_scene(shapes=[make_point_shape(0, 0.5), make_point_shape(0.5, 0)])
    frame, warnings = geometry.evaluate(scene, [[0, 15], [15, 0], [1, 1]], rows="means")
    text = b"".join(iter_csv_blocks(frame[["n", "lpr_exact"]]))
    assert text.split() == [b"n,lpr_exact", b"60,inf", b"60,-inf", b"60,"]
    assert "Model 1 wins outright" in warnings[0]
    assert "Neither model can produce the data in 1 of 3" in warnings[2]


def test_gaussian_data_in_the_unit_interval_trigger_a_warning():
    scene = geometry.load_scene("point")
    assert "between 0 and 1" in geometry.evaluate(scene, [[0, 0.9]], rows="means").warnings[0]
    assert not geometry.evaluate(scene, [[0, 1.1]], rows="means").warnings


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("rows", "n"), [(1, 5), (1, 40), (20, 1), (20, 3), (200, 2)])
@pytest.mark.parametrize("is_region", [False, True])
def test_goodness_of_fit_has_a_low_false_alarm_rate(family, rows, n, is_region):
    rng, table_count = np.random.default_rng(1), 4000 // rows
    outline = {"kind": "polyline", "points": [[0, 0], [0.5, 0.5], [0, 0.5]], "closed": True}
    shapes = (
        [{"kind": "region", "outline": outline}, make_point_shape(0.9, 0.05)] if is_region else None
    )
    scene = build_count_scene(family, n, shapes)
    predictions = rng.choice([0.02, 0.3, 0.5], table_count).repeat(rows)[:, None].repeat(2, axis=1)
    counts = simulate_counts(rng, family, predictions, np.full(len(predictions), n))
    data = make_grouped_measurements(counts, np.arange(table_count).repeat(rows))
    results = build_results(scene, data, rows="separate", n=n)
    analysis = Analysis(scene, DataSets.from_means(counts / n, n))
    p_values = compute_fit_p_values(analysis, get_verdict_sums(results), results.verdict_indices)
    assert (p_values < 1e-3).sum() <= 2e-3 * table_count


@pytest.mark.parametrize("family", FAMILIES)
def test_overdispersion_check_has_a_low_false_alarm_rate(family):
    rng, scene, alarm_count = np.random.default_rng(2), build_count_scene(family), 0
    for _ in range(500):
        size, group_count = rng.choice([2, 5, 100]), rng.choice([1, 100])
        trials = rng.choice([1, 2, 5, 30]) * rng.choice(
            [1, rng.choice([1, 50])], size * group_count
        )
        counts = simulate_counts(
            rng, family, np.tile(rng.choice([0, 0.02, 0.5], 2), (len(trials), 1)), trials
        )
        data = make_grouped_measurements(counts, np.arange(group_count).repeat(size))
        alarm_count += bool(
            check_overdispersion(scene, build_results(scene, data, rows="repeats", n=trials).data)
        )
    assert alarm_count <= 1


@pytest.mark.parametrize("family", FAMILIES)
def test_checks_detect_poor_fit_and_overdispersion(family):
    scene = build_count_scene(family, 100)
    assert "neither model" in geometry.evaluate(scene, [[5, 60]], rows="means").warnings[0]
    [warning] = geometry.evaluate(scene, [[10, 11], [40, 38], [22, 25]], rows="repeats").warnings
    assert "separate" in warning
