"""End-to-end benchmarks of CLI commands, including startup time."""

import tempfile
from pathlib import Path

import numpy as np

from geometry import to_link
from geometry.scene.presets import PAPER_TASKS
from tests.benchmarks import inputs
from tests.benchmarks.measurement import get_seed, measure_cli, print_row


def benchmark_long_format(rng, scene, directory):
    wide_path, long_path = inputs.write_wide_and_long(rng, 10**6, directory)
    million_row_path = inputs.write_table(rng, 10**6, directory / "million.csv")
    baseline_seconds, _ = measure_cli("evaluate", scene, million_row_path, "--rows", "repeats")
    column_options = "--condition", "arm", "--value", "value"
    for label, wide_options, long_options in (
        ("independent", ["--rows", "repeats", "--independent"], []),
        ("paired", ["--rows", "repeats"], ["--rows", "repeats", "--unit", "subject"]),
    ):
        wide_seconds, _ = measure_cli("evaluate", scene, wide_path, *wide_options)
        seconds, megabytes = measure_cli(
            "evaluate", scene, long_path, *column_options, *long_options
        )
        print_row(f"evaluate, a million long rows, {label}", f"{seconds:.2f} s, {megabytes:.0f} MB")
        print_row(
            "  beside the same values in wide form",
            f"{wide_seconds:.2f} s, {seconds / wide_seconds:.2f}×",
        )
        print_row(
            "  beside a million wide rows",
            f"{baseline_seconds:.2f} s, {seconds / baseline_seconds:.2f}×",
            "1×",
        )


def main():
    rng = np.random.default_rng(get_seed())
    scene_link = to_link(inputs.make_two_spline_scene(rng))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        small_table, large_table = (
            inputs.write_table(rng, row_count, directory / f"{row_count}.csv")
            for row_count in (100, 10**6)
        )
        count_scene_link = to_link(inputs.make_binomial_scene(rng, 99))
        large_count_table = inputs.write_counts(rng, 100_000, directory / "counts.csv")
        small_count_table = inputs.write_counts(rng, 20, directory / "few.csv")
        column_options = ["--x", "x", "--y", "y", "--n", "nx,ny"]
        million_row_target = "seconds, 1,000 MB"
        commands = [
            ("--help", ["--help"], "0.3 s"),
            ("link", ["link", scene_link], ""),
            (
                "shapes, 200 curves",
                ["shapes", inputs.write_drawing(rng, 200, directory / "a.svg")],
                "",
            ),
            ("evaluate, 100 rows", ["evaluate", scene_link, small_table, "--rows", "repeats"], ""),
            *(
                (
                    f"evaluate, a million {rows}",
                    ["evaluate", scene_link, large_table, "--rows", rows, *n_options],
                    million_row_target,
                )
                for rows, n_options in (("repeats", []), ("separate", ["--n", 1]), ("means", []))
            ),
            (
                "evaluate, 100,000 rows of counts",
                [
                    "evaluate",
                    count_scene_link,
                    large_count_table,
                    "--rows",
                    "means",
                    *column_options,
                ],
                "10 s",
            ),
            (
                "report, 20 rows of counts",
                [
                    "report",
                    "recall",
                    small_count_table,
                    "--rows",
                    "separate",
                    *column_options,
                    "-o",
                    directory / "a.html",
                ],
                "",
            ),
            ("complexity, 10,000 data sets", ["complexity", count_scene_link], ""),
            ("grid, 256² as CSV", ["grid", scene_link, "-o", directory / "a.csv"], ""),
            (
                "grid, 2048² as NPZ",
                ["grid", scene_link, "-o", directory / "a.npz", "--nx", 2048],
                "",
            ),
            ("figure, Fig. 5 as PDF", ["figure", *PAPER_TASKS, "-o", directory / "a.pdf"], ""),
            ("scorecard", ["scorecard", scene_link], ""),
            (
                "  of two noisy traces",
                ["scorecard", to_link(inputs.make_noisy_trace_scene(rng))],
                "5 s",
            ),
            (
                "simulate, 202 subjects by 500 trials",
                [
                    "simulate",
                    *PAPER_TASKS,
                    "-o",
                    directory / "t.csv",
                    "--subjects",
                    202,
                    "--trials",
                    500,
                ],
                "",
            ),
        ]
        for label, arguments, target in commands:
            seconds, megabytes = measure_cli(*arguments)
            print_row(label, f"{seconds:.2f} s, {megabytes:.0f} MB", target)
        benchmark_long_format(rng, scene_link, directory)


if __name__ == "__main__":
    main()
