"""Costs and FIA terms of drawn curves, against reference tables, closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import i0e, log_ndtr

from geometry import compare, compare_grid, load_scene
from tests.geometry import brute_force
from tests.scenes import (
    CURVES,
    REFERENCE_DIRECTORY,
    SEGMENT,
    assert_exact_close,
    assert_terms_close,
    make_arc,
    make_pair_scene,
    make_point,
    make_polyline,
    make_spiral,
    make_svg_path,
)

CORRELATED = {"sigma": [1.4, 0.6], "rho": -0.8}
MEANS = np.random.default_rng(0).uniform(-4, 4, (200, 2))


@pytest.mark.parametrize(
    "file", sorted(REFERENCE_DIRECTORY.glob("*.json")), ids=lambda file: file.stem
)
def test_results_match_reference_tables(file):
    expected = pd.read_csv(file.with_suffix(".csv"))
    actual = compare(load_scene(file), expected[["x", "y"]]).to_frame()
    assert list(actual) == list(expected)
    for column in expected:
        if column.startswith("fit"):
            assert list(actual[column]) == list(expected[column])
        else:
            (assert_exact_close if "exact" in column else assert_terms_close)(
                actual[column], expected[column]
            )


@pytest.mark.parametrize("n", [1, 10, 1000, 10**6])
def test_costs_match_closed_forms(n):
    x, y = MEANS.T
    result = compare(make_pair_scene(make_point(0.5, 1), SEGMENT, n=n), MEANS)
    assert_exact_close(result.cost("exact", 1), n * ((x - 0.5) ** 2 + (y - 1) ** 2) / 2)

    near, far = log_ndtr(n**0.5 * (1 - abs(x))), log_ndtr(n**0.5 * (-1 - abs(x)))
    segment = n * y**2 / 2 + np.log(2 * n / np.pi) / 2 - near - np.log1p(-np.exp(far - near))
    assert_exact_close(result.cost("exact", 2), segment)
    assert_exact_close(result.cost("all_peaks", 2), segment)

    radius = np.hypot(x, y)
    circle = n * (radius - 1.5) ** 2 / 2 - np.log(i0e(n * 1.5 * radius))
    assert_exact_close(
        compare(make_pair_scene(make_arc([0, 0], 1.5, 7, -360), n=n), MEANS).cost("exact", 1),
        circle,
    )


@pytest.mark.parametrize("n", [1, 40, 10**6])
@pytest.mark.parametrize("name", CURVES)
def test_costs_match_brute_force(name, n):
    rng = np.random.default_rng(n)
    scene = make_pair_scene(CURVES[name], n=n, noise=CORRELATED)
    nearby_means = (
        rng.choice(scene.models[0].shape.trace_points(), 2) + rng.normal(size=(2, 2)) / n**0.5
    )
    means = np.concatenate([nearby_means, rng.uniform(-3, 3, (2, 2)), [[300, -100]]])
    exact, misfit = np.transpose(
        [brute_force.compute_cost_and_misfit(scene, mean) for mean in means]
    )
    result = compare(scene, means)
    assert_exact_close(result.cost("exact", 1), exact)
    assert_terms_close(result.terms(1).misfit, misfit)


@pytest.mark.parametrize(
    "name", [name for name in CURVES if name not in ("cusp", "retracted handle")]
)
def test_curvature_and_boundary_match_brute_force(name):
    scene = make_pair_scene(CURVES[name], n=7, noise=CORRELATED)
    result = compare(scene, MEANS[:12])
    fits, sums = zip(
        *(brute_force.compute_local_terms(scene, mean) for mean in MEANS[:12]), strict=True
    )
    assert list(result.fit(1)) == list(fits)
    assert_terms_close(result.terms(1).curvature + result.terms(1).boundary, sums)


@pytest.mark.parametrize("n", [1, 10**6])
def test_costs_are_accurate_at_the_maximum_extent(n):
    """Ten million standard errors, at coordinates near a million."""
    sigma = 1e-7 * n**0.5 * 1.6
    fields = {"n": n, "noise": {"sigma": [sigma] * 2}, "view": {"x": [1e6, 1e6 + 1], "y": [0, 1]}}
    scene = make_pair_scene(
        make_arc([1e6, 0], 0.5, 0, 360), make_polyline((1e6, 0), (1e6 + 0.75, 0)), **fields
    )
    angles = np.random.default_rng(0).uniform(0, 7, 50)
    radii = 0.5 + np.geomspace(1e-8, 0.3, 50) * (-1) ** np.arange(50)
    means = np.transpose([1e6 + radii * np.cos(angles), radii * np.sin(angles)])
    radii, scale = np.hypot(means[:, 0] - 1e6, means[:, 1]), n / sigma**2
    circle = scale * (radii - 0.5) ** 2 / 2 - np.log(i0e(scale * 0.5 * radii))
    assert_exact_close(compare(scene, means).cost("exact", 1), circle)
    assert np.isfinite(compare_grid(scene, 40).lpr()).all()


@pytest.mark.parametrize("n", [1, 10, 100, 1000, 10**4, 10**6])
@pytest.mark.parametrize("name", CURVES)
def test_grid_equals_points_on_every_pixel(name, n):
    scene = make_pair_scene(CURVES[name], n=n, noise=CORRELATED if n == 10 else {})
    grid = compare_grid(scene, 150, 130)
    points = compare(scene, grid.to_frame([]).to_numpy().reshape(130, 150, 2))
    assert_exact_close(grid.cost("exact", 1), points.cost("exact", 1))
    np.testing.assert_allclose(grid.lpr("fia"), points.lpr("fia"), 1e-12, 1e-9)


def test_grid_detects_underflow_far_from_a_surrounding_curve():
    """The matrix product underflows here, and the grid must detect it."""
    scene = make_pair_scene(make_arc([0, 0], 40, 0, 360))
    radius = np.hypot(*compare_grid(scene, 64).to_frame([]).to_numpy().T).reshape(64, 64)
    expected = 10 * (radius - 40) ** 2 / 2 - np.log(i0e(400 * radius))
    assert_exact_close(compare_grid(scene, 64).cost("exact", 1), expected)


def test_grid_rows_start_at_the_lowest_y():
    scene = make_pair_scene(make_point(0, 3), make_point(0, -3), view={"x": [0, 4], "y": [-1, 1]})
    grid = compare_grid(scene, 4, 2)
    assert grid.to_frame([]).to_numpy()[[0, 1, -1]].tolist() == [
        [0.5, -0.5],
        [1.5, -0.5],
        [3.5, 0.5],
    ]
    assert_exact_close(grid.lpr("exact"), [[-30] * 4, [30] * 4])


def test_grid_equals_points_at_the_maximum_piece_count():
    scene = make_pair_scene(make_spiral(2000))
    grid = compare_grid(scene, 24)
    assert_exact_close(
        grid.cost("exact", 1).ravel(), compare(scene, grid.to_frame([])).cost("exact", 1)
    )


@pytest.mark.parametrize("handle", [0, 1e-12, 1e-7])
def test_a_retracted_handle_has_the_limiting_tangent_and_no_curvature(handle):
    result = compare(
        make_pair_scene(make_svg_path(f"M 0 0 C {-handle} {handle} 1 0 2 1")), [-0.5, 0.3]
    )
    straight = compare(make_pair_scene(make_polyline((0, 0), (2, 0))), [-0.5, 0.3])
    assert result.fit(1) == "end"
    assert result.terms(1).curvature == 0
    assert_terms_close(result.terms(1).boundary, straight.terms(1).boundary)


def test_a_cusp_is_a_corner_of_two_straight_sides():
    result = compare(make_pair_scene(CURVES["cusp"]), [0.1, 1.5])
    end = compare(make_pair_scene(make_polyline((0, 1), (0, -1))), [0.1, 1.5])
    assert result.fit(1) == "corner"
    assert_terms_close(result.terms(1).boundary, end.terms(1).boundary - np.log(2))


def test_a_joint_is_a_corner_only_past_the_stated_angle():
    for angle, fit in (1e-5, "corner"), (1e-7, "interior"):
        scene = make_pair_scene(make_polyline((-1, 0), (0, 0), (1, angle)))
        assert compare(scene, [angle / 2, -1]).fit(1) == fit


def test_fia_is_undefined_only_at_a_circles_centre():
    result = compare(make_pair_scene(make_arc([1, 1], 2, 0, 360)), [[1, 1], [1, 1.001]])
    assert np.isnan(result.lpr("fia")).tolist() == [True, False]
    assert_exact_close(result.cost("exact", 1)[0], 20)
    assert_exact_close(result.cost("all_peaks", 1)[0], 20)


def test_tied_best_fits_take_the_smallest_arc_length():
    shape = make_polyline((0, 1), (2, 1), (2, -1), (-5, -1))
    assert_terms_close(
        compare(make_pair_scene(shape), [0.1, 0]).terms(1).boundary, -log_ndtr(0.1 * 10**0.5)
    )


def test_fia_error_falls_as_one_over_n():
    def compute_fia_error(n):
        result = compare(make_pair_scene(CURVES["arc"], n=n), [0.9, 1.4])
        return result.cost("fia", 1) - result.cost("exact", 1)

    assert compute_fia_error(1000) / compute_fia_error(10000) == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("size", [37, 256])
@pytest.mark.parametrize("name", CURVES)
def test_block_search_matches_pointwise_best_fits(name, size):
    scene = make_pair_scene(CURVES[name], noise={"sigma": [1, 0.6], "rho": 0.5 * (size % 2)})
    grid = compare_grid(scene, size)
    pointwise = compare(scene, grid.means.points)
    assert (grid.fit(1) == pointwise.fit(1)).all()
    assert_terms_close(grid.terms(1), pointwise.terms(1))


@pytest.mark.parametrize("n", [1, 10, 1000])
def test_large_batch_of_means_matches_small_batches(n):
    scene = make_pair_scene(make_spiral(200), n=n, noise={"sigma": [1, 0.7], "rho": 0.3})
    means = np.random.default_rng(n).normal((1, 1), 3 / n**0.5, (3000, 2))
    expected = [compare(scene, batch).cost("exact", 1) for batch in means[:400].reshape(10, 40, 2)]
    assert_exact_close(compare(scene, means).cost("exact", 1)[:400], np.ravel(expected))


def test_results_are_independent_of_thread_count(monkeypatch):
    scene, results = make_pair_scene(CURVES["spline"], n=3000), []
    for thread_count in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", thread_count)
        results.append(compare_grid(scene, 400).to_frame())
    pd.testing.assert_frame_equal(*results)
