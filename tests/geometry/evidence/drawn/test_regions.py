"""Regions under Gaussian noise: closed forms, invariants, formulas and input errors."""

import re

import numpy as np
import pytest
from scipy.special import i0e, log_ndtr, logsumexp

from geometry import InputError, compare, compare_grid, load_scene, scorecard, to_link, verdict_at
from geometry.base.arrays import to_xy
from geometry.evidence.spec import build_model
from geometry.families.gaussian import Gaussian
from tests.geometry.oracles import assert_costs_close, integrate_in_log_space
from tests.scenes import (
    CURVES,
    REGIONS,
    assert_grid_equals_points,
    compute_model_costs,
    make_arc,
    make_pair_scene,
    make_polygon,
    make_rectangle,
    make_region,
    make_single_model_scene,
    make_svg_path,
    make_typed_model,
)

MEANS = np.random.default_rng(2).uniform(-4, 4, (60, 2))
parametrize_n = pytest.mark.parametrize("n", [1, 30, 10**4, 10**6])
parametrize_regions = pytest.mark.parametrize("shape", REGIONS.values(), ids=REGIONS)


def integrate_log_interval(low, high, x, n):
    """Return ln ∫ exp(−n(x − μ)²/2) dμ from `low` to `high`."""
    a, b = np.sqrt(n) * (low - x), np.sqrt(n) * (high - x)
    a, b = np.where(a + b > 0, (-b, -a), (a, b))
    return np.log(2 * np.pi / n) / 2 + log_ndtr(b) + np.log(-np.expm1(log_ndtr(a) - log_ndtr(b)))


def integrate_log_box(x0, x1, y0, y1, means, n):
    return integrate_log_interval(x0, x1, means[:, 0], n) + integrate_log_interval(
        y0, y1, means[:, 1], n
    )


def sample_means(shape, n):
    """Return means across the view, on the outline, and within a few standard errors of it."""
    rng = np.random.default_rng(n)
    outline = make_single_model_scene(shape).shapes[0].trace_points(30)
    return np.vstack(
        [MEANS, outline, *(outline + rng.normal(size=outline.shape) * z / n**0.5 for z in (0.1, 3))]
    )


@parametrize_n
@pytest.mark.parametrize("box", [(-1, 2, 0, 1), (-2, 2, 0.5, 0.50001), (1, 1.0001, -1, -0.9999)])
@pytest.mark.parametrize("angle", [0, 0.7])
def test_whitened_rectangle_matches_the_closed_form(box, angle, n):
    noise, rotation = Gaussian(sigma=(2, 0.5), rho=0.8 * np.sin(angle)), np.exp(1j * angle)

    def transform_points(points):
        z = to_xy(np.asarray(points) @ [1, 1j] * rotation) @ noise.cholesky_factor.T @ [1, 1j]
        return np.transpose([z.real, z.imag])

    means, shape = (
        sample_means(make_rectangle(*box), n),
        make_polygon(*transform_points(make_rectangle(*box)["outline"]["points"])),
    )
    area = (box[1] - box[0]) * (box[3] - box[2])
    expected = np.log(area) - integrate_log_box(*box, means, n)
    assert_costs_close(
        compute_model_costs(shape, transform_points(means), n=n, noise=noise), expected
    )


@parametrize_n
def test_concave_region_matches_a_sum_of_rectangles(n):
    boxes, means = (
        [(-3, 3, -2, -1), (-3, -2.5, -1, 2), (2.5, 3, -1, 2)],
        sample_means(REGIONS["cup"], n),
    )
    expected = np.log(9) - logsumexp([integrate_log_box(*box, means, n) for box in boxes], axis=0)
    assert_costs_close(compute_model_costs(REGIONS["cup"], means, n=n), expected)


@parametrize_n
def test_disc_matches_the_radial_integral(n):
    radii = np.array([0, 0.5, 1.5 - 2 / n**0.5, 1.5, 1.5 + 1 / n**0.5, 4]).clip(0)
    expected = [
        np.log(1.5**2 / 2)
        - integrate_in_log_space(
            lambda r, x=x: np.log(r * i0e(n * r * x)) - n * (r - x) ** 2 / 2, 0, 1.5
        )
        for x in radii
    ]
    means = np.outer(radii, [0.6, -0.8]) + np.array([0.5, 0.3])
    assert_costs_close(compute_model_costs(REGIONS["disc"], means, n=n), expected)


@parametrize_n
def test_evidence_is_the_area_weighted_mean_of_the_halves(n):
    top, bottom = "C -2 3 1 -1 2 1", "C 3 -3 0 -2 -2 -1"
    parts = [f"M -2 -1 {top} {bottom}", f"M -2 -1 {top} Z", f"M 2 1 {bottom} Z"]
    parts[1], parts[0] = (path_data.replace("1 -1 2 1", "1 2 2 1") for path_data in parts[1::-1])
    means = sample_means(make_region(make_svg_path(parts[0])), n)
    results = [
        compare(make_single_model_scene(make_region(make_svg_path(d)), n=n), means) for d in parts
    ]
    total, *halves = (result.terms(1).volume - result.cost("exact", 1) for result in results)
    assert_costs_close(total, np.logaddexp(*halves))


@pytest.mark.parametrize("n", [1, 100])
def test_a_thin_band_tends_to_its_curve(n):
    inner, outer = 1.5 - 5e-7, 1.5 + 5e-7
    band = make_svg_path(
        f"M {inner} 0 L {outer} 0 A {outer} {outer} 0 0 1 0 {outer} "
        f"L 0 {inner} A {inner} {inner} 0 0 0 {inner} 0"
    )
    assert_costs_close(
        compute_model_costs(make_region(band), MEANS, n=n),
        compute_model_costs(make_arc([0, 0], 1.5, 0, 90), MEANS, n=n),
    )


@parametrize_regions
@parametrize_n
def test_grid_equals_points(shape, n):
    assert_grid_equals_points(make_pair_scene(shape, n=n, noise={"sigma": [1.2, 0.7], "rho": -0.5}))


@parametrize_regions
def test_evidence_integrates_to_the_same_total(shape):
    grid = compare_grid(make_pair_scene(shape, view={"x": [-7, 7], "y": [-7, 7]}), 100)
    assert np.exp(-grid.cost("exact", 1)).sum() * 0.14**2 == pytest.approx(2 * np.pi / 10, rel=1e-7)


def test_costs_are_invariant_under_reversal_and_large_translation():
    corners = np.array(REGIONS["cup"]["outline"]["points"])
    actual = compare(make_single_model_scene(make_polygon(*corners[::-1] + 2**20)), MEANS + 2**20)
    expected = compare(make_single_model_scene(REGIONS["cup"]), MEANS)
    for method in "exact", "fia", "fia_large_n":
        assert_costs_close(actual.cost(method, 1), expected.cost(method, 1))


def test_fia_is_exact_for_a_half_plane():
    result = compare(
        make_single_model_scene(make_rectangle(-50, 50, 0, 50), n=20),
        [[0, y] for y in (-3, -0.2, 0, 0.1, 5)],
    )
    assert_costs_close(result.cost("fia", 1), result.cost("exact", 1))
    assert list(result.fit(1)) == ["edge", "edge", "interior", "interior", "interior"]
    large_n = result.cost("fia_large_n", 1) - result.cost("laplace", 1)
    assert_costs_close(large_n[[0, 3]], [np.log(np.sqrt(2 * np.pi * 20) * 3), 0])


def test_curve_only_quantities_are_nan_for_regions():
    scene = make_pair_scene(REGIONS["triangle"])
    result = compare(scene, MEANS)
    assert np.isnan([result.lpr("all_peaks"), *result.errors().values()]).all()
    scores = scorecard(scene, ["exact", "all_peaks"], nodes=500)
    assert scores.loc["all_peaks"].isna().all() and scores.loc["exact", "accuracy"] > 0.5


def test_verdict_attributes_the_penalty_to_the_second_parameter():
    scene = make_pair_scene(make_rectangle(-1, 1, -1, 1), n=100)
    assert verdict_at(scene, (0, 0.01)).sentence.endswith("A pays for a second free parameter.")
    assert "#v4." in to_link(scene) and load_scene(to_link(scene)) == scene


@parametrize_regions
def test_prior_samples_are_uniform_over_the_region(shape):
    scene = make_single_model_scene(shape, n=3)
    predictions = build_model(scene.specs[0]).sample_prior(
        np.random.default_rng(0).random((40_000, 2)), scene.trials
    )
    likelihood = np.exp(-3 * ((predictions - (0.5, 0.5)) ** 2).sum(axis=1) / 2)
    exact = np.exp(-compare(scene, (0.5, 0.5)).cost("exact", 1))
    assert abs(likelihood.mean() - exact) < 4 * likelihood.std() / 200
    assert compare(scene, predictions).terms(1).misfit.max() < 1e-12


@pytest.mark.parametrize("n", [1, 10**4])
@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (make_typed_model("t", "u", (-1, 2), (0, 1)), make_rectangle(-1, 2, 0, 1)),
        (make_typed_model("t", "u", (0, 1), ("t", 1)), make_polygon((0, 0), (1, 1), (0, 1))),
        (make_typed_model("u t", "u", (0, 1), (0, 2)), make_polygon((0, 0), (2, 2), (0, 2))),
        (
            make_typed_model("0.5 + u cos(t)", "0.3 + u sin(t)", (0, "2pi"), (0, 1.5)),
            REGIONS["disc"],
        ),
        (
            make_typed_model("t", "u t^2", (0, 3), (0, 1)),
            make_region(make_svg_path("M 0 0 Q 1.5 0 3 9 L 3 0 Z")),
        ),
    ],
)
def test_a_formula_in_t_and_u_is_the_region_that_it_covers(model, shape, n):
    means = sample_means(shape, n)
    np.testing.assert_allclose(
        compute_model_costs(model, means, n=n), compute_model_costs(shape, means, n=n), 1e-5, 1e-5
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_polygon((0, 0), (2, 2), (2, 0), (0, 2)), r"crosses itself near \((0\.9|1)"),
        (make_region(make_svg_path("M -3 -2 C 5 4 -5 4 3 -2 Z")), "crosses itself"),
        (make_polygon((0, 0), (1, 1), (3, 3)), "no area"),
        (make_polygon((0, 0), (0, 1)), "no area"),
        (make_region(CURVES["zigzag"]), "outline: must be closed"),
        (make_region({"kind": "polyline", "points": [[1, "a"]]}), r"shape\.outline\.points"),
        (make_typed_model("t + u", "2t + 2u", (0, 1), (0, 1)), "cannot tell t and u apart"),
        (
            make_typed_model("t", "log(u)", (0, 1), (0, 1)),
            "infinite integral near t = .* and u = 0",
        ),
        (make_typed_model("t", "u", (0, 1), (1, 0)), "u must end above"),
    ],
)
def test_invalid_region_is_rejected(model, message):
    with pytest.raises(InputError, match=message):
        make_single_model_scene(model)


@pytest.mark.parametrize("turn", [0, 30, 45, 90, 180])
@pytest.mark.parametrize("lobe", [1, 0.2])
@pytest.mark.parametrize(("kind", "count"), [("polyline", 4), ("polyline", 600), ("spline", 8)])
def test_figure_of_eight_is_rejected_with_its_intersection_point(kind, count, lobe, turn):
    angles = 2 * np.pi * np.arange(count) / count + np.pi / 4 * (count == 4)
    points = 2 * np.cos(angles) + 1j * np.sin(2 * angles)
    points = np.where(points.real > 0, lobe, 1) * points * np.exp(1j * np.radians(turn)) + 3 - 1j
    outline = {"kind": kind, "points": np.c_[points.real, points.imag].tolist(), "closed": True}
    with pytest.raises(InputError, match="crosses itself") as raised:
        make_pair_scene(make_region(outline))
    x, y = re.search(r"\((.+), (.+)\)", str(raised.value).replace("−", "-")).groups()
    assert (float(x), float(y)) == pytest.approx((3, -1), abs=0.015)


def test_outline_that_winds_twice_is_rejected():
    with pytest.raises(InputError, match="crosses itself"):
        make_pair_scene(make_polygon(*[(0, 0), (1, 0), (0, 1)] * 2))
