"""Invariants that hold for every kind of shape."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from geometry import METHODS, compare, compare_grid
from geometry.editing import transform_shape
from tests.scenes import (
    CURVES,
    REGIONS,
    assert_exact_close,
    assert_terms_close,
    make_pair_scene,
    make_point,
    make_polyline,
    make_region,
    make_svg_path,
)

MEANS = np.random.default_rng(1).uniform(-4, 4, (40, 2))
SHAPES = (
    CURVES
    | {"point": make_point(1, 2)}
    | {f"filled {name}": shape for name, shape in REGIONS.items()}
)
parametrize_shapes = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
parametrize_points_and_curves = pytest.mark.parametrize(
    "shape", [*CURVES.values(), make_point(1, 2)], ids=[*CURVES, "point"]
)
sample_sizes = st.sampled_from([1, 10, 300, 10**6])


def assert_same_results(first, second):
    is_region = first.scene.shapes[0].dimension == 2  # regions have a looser tolerance
    for method, tolerance in ("exact", 1e-6), ("fia", 1e-5), ("all_peaks", 1e-5):
        costs = first.cost(method, 1), second.cost(method, 1)
        if is_region:
            np.testing.assert_allclose(*costs, atol=tolerance, rtol=1e-9)
        elif method == "exact":
            assert_exact_close(*costs)
        else:
            assert_terms_close(*costs)
    assert list(first.fit(1)) == list(second.fit(1))


def transform_scene(scene, matrix, shift, **fields):
    original = scene.models[0].shape
    if original.dimension == 2:
        shape = original.replace(outline=transform_shape(original.outline, matrix, shift))
    else:
        shape = transform_shape(original, matrix, shift)
    return scene.replace(models=[{"shape": shape}] * 2, **fields)


@parametrize_shapes
@given(angle=st.floats(0, 7), mirror=st.sampled_from([1, -1]), n=sample_sizes)
def test_results_are_invariant_under_rigid_motion(shape, angle, mirror, n):
    # At large N, the horn's cusp contributes over less than the rotated outline's rounding error.
    assume(shape != REGIONS["horn"] or n <= 10)
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [
        1,
        mirror,
    ]
    scene = make_pair_scene(shape, n=n)
    after = compare(transform_scene(scene, matrix, (3, -2)), MEANS @ matrix.T + (3, -2))
    assert_same_results(compare(scene, MEANS), after)


@parametrize_shapes
@pytest.mark.parametrize(
    ("units", "shift"), [((1e-7, 1e-7), 0), ((1e3, 1e-2), 0), ((64, 64), 2**20)]
)
def test_results_are_invariant_under_rescaling_plane_and_noise(shape, units, shift):
    scene = make_pair_scene(shape, noise={"sigma": [1, 1], "rho": 0.4})
    view = {"x": [shift, shift + units[0]], "y": [shift, shift + units[1]]}
    after = transform_scene(
        scene, np.diag(units), (shift, shift), noise={"sigma": units, "rho": 0.4}, view=view
    )
    assert_same_results(compare(scene, MEANS), compare(after, MEANS * units + shift))


@pytest.mark.parametrize("name", [name for name in CURVES if "points" in CURVES[name]])
def test_results_are_invariant_under_curve_reversal(name):
    reverse = CURVES[name] | {"points": CURVES[name]["points"][::-1]}
    assert_same_results(
        compare(make_pair_scene(CURVES[name]), MEANS), compare(make_pair_scene(reverse), MEANS)
    )


@pytest.mark.parametrize("name", ["triangle", "blob", "cup"])
def test_results_are_invariant_under_outline_reversal(name):
    outline = REGIONS[name]["outline"]
    reverse = make_region(outline | {"points": outline["points"][::-1]})
    assert_same_results(
        compare(make_pair_scene(REGIONS[name]), MEANS), compare(make_pair_scene(reverse), MEANS)
    )


@pytest.mark.parametrize(
    ("whole", "split"),
    [
        (
            make_region(make_svg_path("M 0 0 C 0 2 2 2 2 0 Z")),
            make_region(make_svg_path("M 0 0 C 0 1 .5 1.5 1 1.5 S 2 1 2 0 L 1 0 Z")),
        ),
        (make_polyline((0, 0), (2, 1)), make_polyline((0, 0), (0.5, 0.25), (0.5, 0.25), (2, 1))),
        (make_svg_path("M 0 0 C 0 2 2 2 2 0"), make_svg_path("M 0 0 C 0 1 .5 1.5 1 1.5 S 2 1 2 0")),
        (
            make_svg_path("M 2 0 A 2 1 0 0 1 -2 0"),
            make_svg_path("M 2 0 A 2 1 0 0 1 0 1 a 2 1 0 0 1 -2 -1"),
        ),
    ],
)
def test_results_are_invariant_under_splitting_a_piece(whole, split):
    assert_same_results(
        compare(make_pair_scene(whole), MEANS), compare(make_pair_scene(split), MEANS)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [CURVES["arc"], REGIONS["blob"]], ids=["curve", "region"])
def test_swapping_the_models_negates_the_lpr(shape, method):
    one = compare(make_pair_scene(shape, CURVES["zigzag"], prior=0.2), MEANS)
    other = compare(make_pair_scene(CURVES["zigzag"], shape, prior=0.8), MEANS)
    assert_exact_close(one.lpr(method), -other.lpr(method))


@parametrize_shapes
def test_evidence_integrates_to_the_same_total(shape):
    grid = compare_grid(make_pair_scene(shape, view={"x": [-7, 7], "y": [-7, 7]}), 100)
    assert np.exp(-grid.cost("exact", 1)).sum() * 0.14**2 == pytest.approx(2 * np.pi / 10, rel=1e-9)


@parametrize_points_and_curves
@pytest.mark.parametrize("n", [1, 30, 10**6])
def test_all_peaks_is_finite_and_error_components_sum_to_the_fia_error(shape, n):
    grid = compare_grid(make_pair_scene(shape, n=n), 41)
    assert np.isfinite(grid.lpr("all_peaks")).all()
    assert_terms_close(sum(grid.errors().values()), grid.quantity("error_fia"))


def test_all_peaks_has_at_most_three_quarters_of_fias_error():
    def compute_rms_error(grid, method):
        return np.sqrt(np.nanmean(grid.quantity(f"error_{method}") ** 2))

    names = "arc", "spline", "closed spline", "spiral", "loop", "hairpin"
    grids = [
        compare_grid(make_pair_scene(CURVES[name], n=n), 64) for name in names for n in (10, 25, 50)
    ]
    assert (
        np.mean(
            [
                compute_rms_error(grid, "all_peaks") / compute_rms_error(grid, "fia")
                for grid in grids
            ]
        )
        <= 0.75
    )


def test_ml_aic_bic_and_laplace_match_closed_forms():
    result = compare(make_pair_scene(make_point(0, 1), n=20, prior=0.25), [0.5, 0.4])
    ml = np.log(1 / 3) + 10 * (0.16 - 0.61)
    expected = {"ml": ml, "aic": ml + 1, "bic": ml + np.log(20) / 2}
    expected["laplace"] = expected["fia_large_n"] = ml + np.log(2 * (20 / 2 / np.pi) ** 0.5)
    for method, lpr in expected.items():
        assert_exact_close(result.lpr(method), lpr)


def test_large_n_fia_at_an_end_matches_its_closed_form():
    result = compare(make_pair_scene(make_polyline((0, 0), (1, 0))), [1.5, 0])
    assert_terms_close(result.cost("fia_large_n", 1), 1.25 + np.log(10 * 0.5))
