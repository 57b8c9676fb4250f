"""Single-threaded benchmarks of the Python API, other than maps and typed models."""

import tempfile
from pathlib import Path
from random import random

import numpy as np
import pandas as pd

import geometry
from dashboard.figures import plotly_figure
from dashboard.precompile import compile_kernels
from geometry import compare, compare_grid, editing
from geometry.comparison.problem import build_typed_shape
from geometry.experiment import fit_subject, simulate
from geometry.families.gaussian import Gaussian
from geometry.files import read_curves, read_measurements
from geometry.formulas.source import PLANE_CONDITIONS
from tests.benchmarks import inputs
from tests.benchmarks.measurement import (
    format_ms,
    get_seed,
    measure_python,
    print_row,
    report_speedup,
    time_uncached,
)


def benchmark_analyses(rng, directory):
    count_scene, typed_scene = (
        inputs.make_binomial_scene(rng, 99),
        geometry.load_scene("psychophysics"),
    )

    def time_verdict():
        scene_dict, mean = inputs.make_binomial_scene(rng, [30, 50]).to_dict(), (14 / 30, 31 / 50)
        return time_uncached(
            lambda: geometry.verdict_at(geometry.load_scene(scene_dict), mean).sentence
        )

    report_speedup("one verdict on counts, from loading its scene", time_verdict, "40×")
    print_row(
        "complexity of two models, 10,000 data sets",
        format_ms(time_uncached(lambda: geometry.complexity(count_scene))),
        "100 ms a model",
    )
    mean = np.array(typed_scene.probe) * rng.uniform(0.95, 1.05, 2)
    print_row(
        "the robustness chart, against a constant",
        format_ms(time_uncached(lambda: geometry.robustness(typed_scene, mean, against="a"))),
        "500 ms",
    )
    traces = inputs.make_noisy_trace_scene(rng)
    seconds = time_uncached(lambda: geometry.scorecard(traces), 1)
    print_row("the scorecard of two noisy 300-point traces", format_ms(seconds), "5 s")
    table = pd.read_csv(inputs.write_counts(rng, 100_000, directory / "counts.csv"))
    tenth_seconds, full_seconds = (
        time_uncached(
            lambda rows=rows: geometry.evaluate(count_scene, rows, rows="means", n=("nx", "ny")), 1
        )
        for rows in (table[:10_000], table)
    )
    print_row(
        "evaluate, 100,000 rows of counts with differing trials",
        f"{full_seconds:.1f} s, {full_seconds / tenth_seconds:.1f}× a tenth",
        "10 s, linear",
    )


def benchmark_memory(scene):
    setup_code = (
        f"import numpy as np, geometry as g; s = g.load_scene({geometry.to_link(scene)!r});"
    )
    lpr_code = "; r.lpr('exact'); r.lpr('fia')"
    print_row(
        "peak memory of a process with both maps",
        f"{measure_python('-c', setup_code + 'r = g.compare_grid(s, 256)' + lpr_code)[1]:.0f} MB",
        "300 MB",
    )
    peak_mb = measure_python(
        "-c", setup_code + "r = g.compare(s, np.random.uniform(-4, 4, (10**6, 2)))" + lpr_code
    )[1]
    means = np.random.default_rng(0).uniform(-4, 4, (10**6, 2))
    tenth_seconds, full_seconds = (
        time_uncached(lambda n=n: [*map(compare(scene, means[:n]).lpr, ["exact", "fia"])], 1)
        for n in (10**5, 10**6)
    )
    print_row(
        "compare on a million means",
        f"{full_seconds:.1f} s, {full_seconds / tenth_seconds:.1f}× a tenth, {peak_mb:.0f} MB",
        "linear, 500 MB",
    )


def benchmark_operations(rng, scene, directory):
    stroke = scene.models[0].shape.trace_points(300) + 0.02 * rng.normal(
        size=scene.models[0].shape.trace_points(300).shape
    )
    source = geometry.load_scene("forgetting").models[0].source
    trials = simulate([scene], 1, 1000)
    tables = [inputs.write_table(rng, rows, directory / f"{rows}.csv") for rows in (100, 100_000)]
    drawings = [inputs.write_drawing(rng, count, directory / f"{count}.svg") for count in (2, 200)]
    operations = {
        "a link, made and read": lambda: geometry.load_scene(geometry.to_link(scene)),
        "the verdict at one mean": lambda: geometry.verdict_at(scene, (0, 0)).sentence,
        "a freehand stroke": lambda: editing.fit_smoothing_spline(stroke, (8, 8), 0.006),
        "a formula": lambda: build_typed_shape(
            source.replace(x=f"{source.x} + {random()}"), "jeffreys", Gaussian(), PLANE_CONDITIONS
        ),
        "an all_peaks map": lambda: compare_grid(scene).lpr("all_peaks"),
        "the scorecard": lambda: geometry.scorecard(scene),
        "the Plotly figure": lambda: plotly_figure(scene),
        "reading 100 rows": lambda: read_measurements(tables[0]),
        "reading 100,000 rows": lambda: read_measurements(tables[1]),
        "reading 2 drawn curves": lambda: read_curves(drawings[0]),
        "reading 200 drawn curves": lambda: read_curves(drawings[1]),
        "one subject's quick fit, 1,000 trials": lambda: fit_subject(trials),
    }
    for name, operation in operations.items():
        print_row(name, format_ms(time_uncached(operation)))


def main():
    rng = np.random.default_rng(get_seed())
    compile_kernels()
    scene = inputs.make_two_spline_scene(rng)
    with tempfile.TemporaryDirectory() as directory:
        benchmark_analyses(rng, Path(directory))
        benchmark_memory(scene)
        benchmark_operations(rng, scene, Path(directory))


if __name__ == "__main__":
    main()
