"""Single-threaded benchmarks of the 256² maps of drawn models."""

from functools import partial

import numpy as np

from dashboard.precompile import compile_kernels
from geometry import compare_grid
from tests.benchmarks import baselines, inputs
from tests.benchmarks.measurement import (
    format_ms,
    get_seed,
    print_row,
    report_speedup,
    time_call,
    time_uncached,
)

CORRELATED_NOISE = {"sigma": [1.2, 0.7], "rho": 0.6}


def time_maps(scene, methods=("exact", "fia"), repeats=3):
    return time_uncached(lambda: [*map(compare_grid(scene, 256, 256).lpr, methods)], repeats)


def benchmark_baselines(scene):
    grid = compare_grid(scene, 256, 256)
    baselines.integrate_with_numba(scene.shapes[0], 10, np.zeros(1), np.zeros(1))
    for name, method, stride in (
        ("baseline: NumPy and logsumexp, 512 nodes", baselines.integrate_with_numpy, 1),
        ("the same as a Numba loop", baselines.integrate_with_numba, 1),
        ("scipy quad, from 64 pixels", baselines.integrate_with_quad, 32),
    ):
        xs, ys = grid.means.x[::stride], grid.means.y[::stride, 0]
        durations, (first_costs, second_costs) = zip(
            *(time_call(partial(method, shape, scene.n, xs, ys)) for shape in scene.shapes),
            strict=True,
        )
        error = np.abs(second_costs - first_costs - grid.lpr()[::stride, ::stride]).max()
        print_row(name, f"{format_ms(sum(durations) * stride**2)}, error {error:.0e}")


def main():
    rng = np.random.default_rng(get_seed())
    compile_kernels()
    benchmark_baselines(inputs.make_two_spline_scene(rng))

    def report_exact_and_fia(label, target, make_scene, **fields):
        report_speedup(label, lambda: time_maps(make_scene(rng, **fields)), target)

    report_speedup(
        "exact map, two splines, N = 10",
        lambda: time_maps(inputs.make_two_spline_scene(rng), ["exact"]),
    )
    report_exact_and_fia("exact and FIA, two splines, N = 10", "50×", inputs.make_two_spline_scene)
    scenes = [inputs.make_two_spline_scene(rng, noise=CORRELATED_NOISE) for _ in range(3)]
    slowest_n = max(
        (1, 10, 100, 300, 1000, 3000, 10**4, 10**5, 10**6),
        key=lambda n: sum(time_maps(scene.replace(n=n), repeats=1) for scene in scenes),
    )
    label = f"  correlated noise, at the slowest N ({slowest_n:,})"
    report_exact_and_fia(
        label, "12×", inputs.make_two_spline_scene, noise=CORRELATED_NOISE, n=slowest_n
    )
    for n, target in (10, "5×"), (1000, ""), (10**4, "8×"):
        report_exact_and_fia(
            f"  a region against a spline, N = {n:,}", target, inputs.make_region_scene, n=n
        )
    for n in 255, 10**5:
        label = f"  binomial, a spline against a triangle, {n:,} trials"
        report_exact_and_fia(label, "5×", inputs.make_binomial_scene, n=n)
    for point_count in 200, 2000:
        label = f"  a {point_count:,}-point spiral against a spline"
        report_exact_and_fia(label, "", inputs.make_spiral_scene, count=point_count)


if __name__ == "__main__":
    main()
