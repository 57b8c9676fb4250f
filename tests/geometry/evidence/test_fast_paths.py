"""Each fast path gives the same result as the general one."""

import threading

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import erfcx, rel_entr

from geometry import PRESETS, compare, compare_grid, load_scene
from geometry.base import elementary
from geometry.base.budget import limit_resources
from geometry.base.cache import clear_cache
from geometry.base.compiled import compile_kernel
from geometry.base.parallel import map_in_threads
from geometry.evidence.quadrature.law_tiles import compute_tile_log_integrals
from geometry.evidence.spec import build_model
from geometry.families.data_slice import GridPatch
from geometry.families.gaussian import Gaussian
from geometry.scene.presets import load_preset, read_preset_heading
from tests.dashboard import heavy
from tests.scenes import (
    assert_grid_equals_points,
    make_arc,
    make_polygon,
    make_polyline,
    make_region,
    make_single_model_scene,
    make_spline,
)
from tests.servers import ROOT


def load_reference_scene(name):
    return load_scene(ROOT / "tests" / "reference" / "laws" / f"{name}.json")


def test_kernel_exp_and_log_match_numpy():
    @compile_kernel
    def apply_exp_and_log(exponents, sizes):
        for i in range(len(sizes)):
            exponents[i], sizes[i] = elementary.exp(exponents[i]), elementary.log(sizes[i])

    x = np.linspace(-30, 1, 2001)
    y = np.r_[0, np.geomspace(1e-300, 1e300, 1000), 1 + np.geomspace(-1e-15, -0.9, 1000)]
    apply_exp_and_log(exps := x.copy(), logs := y.copy())
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(logs, [-np.inf, *np.log(y[1:])], rtol=1e-15)


def test_normal_tail_ratio_matches_scipy():
    z = np.r_[-1.4:10:0.01, np.geomspace(10, 1e12, 300)]
    factors = Gaussian().geometry.build_posterior_factors(np.zeros((2, 1)), np.ones((2, 1)), False)
    actual = factors.compute_mills_ratio(0, [0], z[None], True)
    np.testing.assert_allclose(actual, erfcx(z / np.sqrt(2)) * np.sqrt(np.pi / 2), rtol=1e-13)


@pytest.mark.parametrize("family", ["binomial", "poisson", "trinomial"])
@pytest.mark.parametrize(
    "shape",
    [make_spline((0, 0), (0.2, 0.3), (0.4, 0.2), (0.6, 0.3)), make_arc([0.25, 0.25], 0.25, 0, 300)],
)
def test_grid_equals_points_for_narrow_peaks_on_counts(family, shape):
    view = {"x": [0, 0.6], "y": [0, 0.6]}
    assert_grid_equals_points(
        make_single_model_scene(shape, noise={"family": family}, n=10**5, view=view)
    )


@pytest.mark.parametrize("name", ["law-forgetting", "plane-saturating", "plane-exposure"])
def test_best_fit_is_independent_of_the_previous_data_set(name):
    grid = compare_grid(scene := load_reference_scene(name), 41)
    rows = grid.means.points[[3, 20, 40]]
    expected = [[compare(scene, mean).costs("fia") for mean in row] for row in rows]
    np.testing.assert_allclose(grid.costs("fia")[[3, 20, 40]], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["law-forgetting", "law-psychometric"])
def test_maps_do_not_depend_on_what_was_computed_before(name):
    scene = load_reference_scene(name)
    clear_cache()
    first, second = (compare_grid(scene, 40).to_frame() for _ in range(2))
    assert first.equals(second)


def test_one_tile_covers_proportions_from_zero_to_one():
    scene, proportions = load_reference_scene("law-forgetting"), np.arange(101) / 100
    for spec in scene.specs:
        patch = GridPatch(scene.slice, proportions, proportions, scene.trials)
        assert np.isfinite(compute_tile_log_integrals(build_model(spec).integrals, patch)).all()


def test_budgeted_work_stays_on_the_calling_thread(monkeypatch):
    def collect_thread_ids():
        return set(map_in_threads(lambda _: threading.get_ident(), range(8), 2**20))

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert threading.get_ident() not in collect_thread_ids()
    with limit_resources(60):
        assert collect_thread_ids() == {threading.get_ident()}


@pytest.mark.parametrize("n", [300, 3000, 10**6])
@pytest.mark.parametrize(
    "shape",
    [
        make_spline((-3, 0), (-1, 1.5), (0, -1), (0.4, 1), (3, 0.5)),
        make_polyline((-3, 0), (0, 2), (0.5, -2), (2, 1)),
        make_region(make_spline((-2, -1), (0, -0.4), (2.5, -2), (1, 2), (-1, 1), closed=True)),
        make_polygon((0, 0), (3, 0.01), (3, -0.02), (1, -2), (-1.3, 2)),
    ],
)
def test_batched_narrow_peaks_match_pointwise_costs(shape, n):
    scene = make_single_model_scene(shape, noise={"sigma": [1.2, 0.7], "rho": 0.6}, n=n)
    grid = compare_grid(scene, 80)
    expected = compare(scene, grid.means.points).costs()
    np.testing.assert_allclose(grid.costs(), expected, rtol=1e-10, atol=1e-7)


def test_a_presets_heading_is_that_of_its_scene():
    for name in PRESETS:
        assert read_preset_heading(name) == (load_preset(name).title, load_preset(name).note)


def test_best_fit_is_found_despite_rounding_of_a_probability_near_one():
    scene = heavy.make_many_conditions_scene()[0]
    means = np.array([0.984, *scene.probe_mean[1:-1], 0.734])

    def compute_misfit(parameters):
        probabilities = parameters[0] * heavy.LEVELS ** -parameters[1]
        return (
            1000 * (rel_entr(means, probabilities) + rel_entr(1 - means, 1 - probabilities)).sum()
        )

    best = minimize(compute_misfit, (0.8, 0.3), bounds=[(0.1, 0.999), (0, 2)], tol=1e-14)
    assert compare(scene, means).terms(1).misfit == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_fia_is_unchanged_by_best_fits_cached_from_exact_costs(family):
    curve = make_spline((0.1, 0.2), (0.3, 0.7), (0.6, 0.3), (0.9, 0.8))
    scene = make_single_model_scene(
        curve, noise={"family": family}, n=10**5, view={"x": [0, 1], "y": [0, 1]}
    )
    others = scene.replace(n=4 * 10**5), scene.replace(view={"x": [0, 1], "y": [0, 0.9]})
    clear_cache()
    expected = [compare_grid(variant, 50).costs("fia") for variant in (scene, *others)]
    compare_grid(scene, 50).costs("exact")
    actual = [compare_grid(variant, 50).costs("fia") for variant in (scene, *others)]
    np.testing.assert_allclose(actual, expected, rtol=1e-9)
