"""Single-threaded benchmarks of typed models."""

from functools import partial

import numpy as np
import pandas as pd

import geometry
from dashboard.precompile import compile_kernels
from geometry import compare, compare_grid, load_scene
from geometry.base.cache import clear_cache
from tests.benchmarks import baselines, inputs
from tests.benchmarks.bench_maps import time_maps
from tests.benchmarks.measurement import (
    SCENE_COUNT,
    format_ms,
    get_seed,
    print_row,
    report_speedup,
    time_call,
    time_uncached,
)

OTHER_SCENE_NAMES = (
    *("law-psychometric", "law-psychophysics", "law-million"),
    *("plane-exposure", "plane-cauchy", "plane-replication", "plane-fold"),
)


def benchmark_against_cubature(rng, scene, target):
    """Time exact costs on new data sets: with the laws cached, as in a drag, then from loading."""

    def compute_costs(integrate, means):
        return np.array([integrate(law, means, scene.n) for law in baselines.FORGETTING_LAWS])

    def measure_dataset(means):
        scipy_seconds, scipy_costs = time_call(
            lambda: compute_costs(baselines.integrate_with_cubature, means)
        )
        seconds, exact_costs = time_call(lambda: compare(scene, means).costs())
        reference_costs = compute_costs(
            baselines.integrate_near_best_fit
            if scene.n > 1000
            else baselines.integrate_with_cubature,
            means,
        )
        return (
            scipy_seconds,
            seconds,
            np.abs(exact_costs - reference_costs).max(),
            np.abs(scipy_costs - reference_costs).max(),
        )

    clear_cache()
    compare(
        scene := load_scene(scene_dict := scene.to_dict()), inputs.simulate_recall(rng, scene.n)
    ).costs()
    data = inputs.simulate_recall(rng, scene.n, (3 * SCENE_COUNT,))
    scipy_seconds, seconds, errors, scipy_errors = np.transpose([*map(measure_dataset, data)])
    print_row(
        f"both exact costs of law-forgetting, new data, n = {scene.n:,}",
        f"{format_ms(seconds)}, error {errors.max():.0e}",
    )
    if not target:
        print_row(
            "  scipy cubature", f"{format_ms(scipy_seconds)}, error {np.median(scipy_errors):.0e}"
        )
        return
    print_row(
        "  share of scipy cubature's time",
        f"{np.median(seconds / scipy_seconds):.2f} of {format_ms(scipy_seconds)}",
        target,
    )
    load_seconds = [
        time_uncached(lambda means=means: compare(load_scene(scene_dict), means).costs(), 1)
        for means in data
    ]
    print_row(
        "  the same from loading the scene",
        f"{np.median(load_seconds / scipy_seconds):.2f}, {format_ms(load_seconds)}",
    )


def benchmark_slices(rng, scene):
    def sample_scene():
        return scene.replace(probe=inputs.simulate_recall(rng, scene.n).tolist())

    label = "exact and FIA maps of a slice of law-forgetting"
    report_speedup(label, lambda: time_maps(sample_scene(), repeats=1), "2×")
    grid = compare_grid(scene := sample_scene(), 256)
    (xs, columns), (ys, rows) = (
        np.unique(coordinates.ravel(), return_inverse=True)
        for coordinates in (grid.means.x, grid.means.y)
    )
    probe = np.array(scene.probe)
    numpy_seconds, (first_costs, second_costs) = time_call(
        lambda: [
            baselines.integrate_slice_with_numpy(law, probe, scene.n, scene.plane_axes, xs, ys)
            for law in baselines.FORGETTING_LAWS
        ]
    )
    error = np.abs((second_costs - first_costs)[rows][:, columns] - grid.lpr()).max()
    print_row(
        "  its exact map alone in NumPy, 64² nodes",
        f"{format_ms(numpy_seconds)}, error {error:.0e}",
    )
    print_row("  beside that", f"{numpy_seconds / time_maps(scene):.1f}×", "2×")


def benchmark_subjects(rng, scene):
    delays = [1, 2, 3, 4, 6, 8, 10, 12, 15, 18]
    scene = scene.replace(conditions={"name": "delay", "values": delays})
    means = inputs.simulate_recall(rng, scene.n, (100,), delays)
    table = pd.DataFrame((means * scene.n).round(), columns=map(str, delays))
    batch_seconds = time_uncached(lambda: geometry.evaluate(scene, table, rows="means", n=scene.n))
    loop_seconds = time_uncached(
        lambda: [geometry.verdict_at(scene, subject_means).sentence for subject_means in means], 1
    )
    print_row(
        "a hundred subjects at ten levels, beside a hundred verdicts",
        f"{format_ms(batch_seconds)}, {batch_seconds / loop_seconds:.2f} of "
        f"{format_ms(loop_seconds)}",
        "at most 1",
    )


def main():
    rng, scene = np.random.default_rng(get_seed()), inputs.load_law_scene("law-forgetting")
    compile_kernels()
    benchmark_against_cubature(rng, scene, "at most 0.5")
    benchmark_against_cubature(rng, scene.replace(n=10**6), "")
    benchmark_slices(rng, scene)
    benchmark_subjects(rng, scene)
    for name in OTHER_SCENE_NAMES:
        time_methods = partial(time_maps, inputs.load_law_scene(name), repeats=1)
        print_row(
            f"the exact map of {name}; FIA's",
            f"{format_ms(time_methods(['exact']))}; {format_ms(time_methods(['fia']))}",
        )


if __name__ == "__main__":
    main()
