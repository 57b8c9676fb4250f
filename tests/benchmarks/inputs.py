"""Seeded random inputs for the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd

from geometry import load_scene
from tests.scenes import (
    make_arc,
    make_pair_scene,
    make_point,
    make_polygon,
    make_polyline,
    make_region,
    make_spiral,
    make_spline,
    make_svg_path,
)


def make_random_spline(rng):
    """Return a random seven-point spline across the view, rotated by a random angle."""
    points = np.transpose(
        [np.linspace(-3, 3, 7) + rng.uniform(-0.3, 0.3, 7), rng.uniform(-1.6, 1.6, 7)]
    )
    angle = rng.uniform(0, np.pi)
    return make_spline(
        *(points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]).round(3)
    )


def make_two_spline_scene(rng, **fields):
    return make_pair_scene(make_random_spline(rng), make_random_spline(rng), **fields)


def make_scenes_by_shape_kind(rng):
    """Return a scene for each non-spline kind of curve or point, paired with a random spline."""
    shapes = {
        "a point": make_point(*rng.uniform(-2, 2, 2)),
        "a polyline": make_polyline(*make_random_spline(rng)["points"]),
        "an arc": make_arc([0, 0], rng.uniform(1.5, 2.5), 20, 200),
        "a Bézier path": make_svg_path("M -3 -1 C -2 2 -1 2 0 0 C 1 -2 2 -2 3 1"),
    }
    return {name: make_pair_scene(shape, make_random_spline(rng)) for name, shape in shapes.items()}


def make_spiral_scene(rng, count):
    return make_pair_scene(make_spiral(count, rng.uniform(3, 5)), make_random_spline(rng))


def make_region_scene(rng, **fields):
    angles = rng.uniform(0, 1) + np.arange(7) * 2 * np.pi / 7
    points = rng.uniform(1.4, 3, (7, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return make_pair_scene(
        make_region(make_spline(*points.round(3), closed=True)), make_random_spline(rng), **fields
    )


def make_binomial_scene(rng, n):
    """Return a scene of `n` binomial trials: a seven-point spline and the triangle x < y."""
    points = np.column_stack([np.linspace(0.1, 0.9, 7), rng.uniform(0.25, 0.75, 7)])
    shapes = make_spline(*points.round(3)), make_polygon((0, 0), (1, 1), (0, 1))
    models = [{"shape": shape} for shape in shapes]
    return load_scene({"version": 2, "noise": {"family": "binomial"}, "n": n, "models": models})


def load_law_scene(name):
    """Load the reference scene `name` of typed models."""
    return load_scene(Path(__file__).parents[1] / "reference" / "laws" / f"{name}.json")


def simulate_recall(rng, n, subjects=(), delays=(1, 3, 6, 9, 12, 18)):
    """Sample the recalled proportions of `n` items from a power law of forgetting."""
    a, b = rng.uniform(0.75, 0.98, (*subjects, 1)), rng.uniform(0.3, 0.7, (*subjects, 1))
    return rng.binomial(n, a * np.array(delays) ** -b) / n


def make_six_spline_scene(rng):
    models = [{"shape": make_random_spline(rng)} for _ in range(6)]
    panels = "winner", "lpr_exact", "lpr_fia", "error_fia"
    return make_two_spline_scene(rng).replace(models=models, panels=panels)


def make_noisy_trace_scene(rng):
    """Return a scene of two noisy 300-point polylines, as from a tracker or a digitiser."""
    x = np.linspace(-3, 3, 300)

    def make_trace():
        y = np.sin(x * rng.uniform(0.7, 1.3) + rng.uniform(0, 6))
        points = np.column_stack([x, y]) + 0.05 * rng.normal(size=(300, 2))
        return {"kind": "polyline", "points": points.round(4).tolist()}

    return make_pair_scene(make_trace(), make_trace())


def write_counts(rng, row_count, path):
    trials = rng.integers(10, 200, (row_count, 2))
    counts = rng.binomial(trials, rng.uniform(0.1, 0.9, (row_count, 2)))
    table = pd.DataFrame(np.hstack([counts, trials]), columns=["x", "y", "nx", "ny"])
    table.to_csv(path, index=False)
    return path


def write_table(rng, row_count, path):
    pd.DataFrame(rng.normal(size=(row_count, 2)).round(6), columns=["x", "y"]).to_csv(
        path, index=False
    )
    return path


def write_wide_and_long(rng, row_count, directory):
    """Write the same `row_count` values as a wide and a long CSV file, and return both paths."""
    wide = pd.DataFrame(rng.normal(size=(row_count // 2, 2)).round(6), columns=["x", "y"])
    wide.insert(0, "subject", [f"s{index}" for index in wide.index])
    wide.to_csv(directory / "wide.csv", index=False)
    wide.melt("subject", var_name="arm").to_csv(directory / "long.csv", index=False)
    return directory / "wide.csv", directory / "long.csv"


def write_drawing(rng, curve_count, path):
    def make_path_element():
        return '<path d="M0 0C' + " ".join(f"{x:.2f}" for x in rng.uniform(0, 100, 6 * 20)) + '"/>'

    elements = "".join(make_path_element() for _ in range(curve_count))
    path.write_text(f'<svg viewBox="0 0 100 100" stroke="black">{elements}</svg>')
    return path
