"""The findings in docs/findings.md: ``python -m tests.benchmarks.studies``."""

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_simpson

from geometry import compare, compare_grid, complexity, load_scene, scorecard
from geometry.base.arrays import to_complex
from geometry.explain.scores.predictive import compare_predictive_samples
from geometry.shapes.path_data import Step, Subpath
from tests.scenes import (
    CURVES,
    make_arc,
    make_pair_scene,
    make_point,
    make_polygon,
    make_polyline,
    make_rectangle,
    make_region,
    make_single_model_scene,
    make_svg_path,
)

ARC_LENGTH = 0.3 * np.radians(108)  # the length of the rounded task's small arc, and of each arm
UNIT_VIEW = {"x": [0, 1], "y": [0, 1]}
COUNT_PRESETS = ("recall", "detection", "rates", "hardy-weinberg", "tuning")


def make_smoothed_rounded_scene(ramp_fraction):
    """Return the rounded task with a linear curvature ramp at each joint.

    The ramp's length is `ramp_fraction` of an arm; the preset has 1. The apex, the length
    and the total turning angle are preserved.
    """
    scene = load_scene("rounded")
    if not ramp_fraction:
        return scene
    s = np.linspace(0, 1.5 * ARC_LENGTH, 6001)
    curvature = np.clip(0.5 + (ARC_LENGTH / 2 - s) / (ramp_fraction * ARC_LENGTH), 0, 1) / 0.3
    heading = cumulative_simpson(curvature, x=s, initial=0)
    tangent = np.transpose([np.cos(heading), np.sin(heading)])
    half_curve = to_complex(cumulative_simpson(tangent, x=s, axis=0, initial=0))[::50] + 0.8j
    handles = to_complex(tangent)[::50] * s[50] / 3
    anchors = np.append(-half_curve[:0:-1].conj(), half_curve).tolist()
    handles = np.append(handles[:0:-1].conj(), handles).tolist()
    steps = [
        Step(anchors[i + 1], (anchors[i] + handles[i], anchors[i + 1] - handles[i + 1]))
        for i in range(len(anchors) - 1)
    ]
    upper_model = scene.models[0].replace(
        shape=make_svg_path(str(Subpath(anchors[0], tuple(steps))))
    )
    return scene.replace(models=(upper_model, scene.models[1]))


def compute_rms(values):
    return np.sqrt(np.nanmean(values**2))


def tabulate_smoothing_errors(n, ramp_fractions=(0, 0.25, 0.5, 1)):
    rows = {}
    for ramp_fraction in ramp_fractions:
        scene = make_smoothed_rounded_scene(ramp_fraction).replace(n=n)
        grid, data = compare_grid(scene, 512), compare_predictive_samples(scene)
        error = grid.quantity("error_fia")
        rows[ramp_fraction] = {
            "rms on the map": compute_rms(error),
            "largest": np.nanmax(np.abs(error)),
            "rms on its data": compute_rms(data.quantity("error_fia")),
            "median on its data": np.nanmedian(np.abs(data.quantity("error_fia"))),
        }
    return pd.DataFrame(rows).T


def make_nested_scenes():
    """Return scenes whose second model contains the first, each at its minimum valid `n`."""
    equal, fair = make_polyline((0, 0), (1, 1)), make_point(0.5, 0.5)
    ordered = make_polygon((0, 0), (1, 1), (0, 1))
    near = make_polygon((0, 0), (0.1, 0), (1, 0.9), (1, 1), (0.9, 1), (0, 0.1))

    def make_binomial_scene(inner, outer, n=1):
        return make_pair_scene(inner, outer, noise={"family": "binomial"}, n=n, view=UNIT_VIEW)

    return {
        "x = y in any two rates": make_binomial_scene(equal, make_rectangle(0, 1, 0, 1)),
        "Hardy–Weinberg in any shares": load_scene("hardy-weinberg").replace(n=1),
        "x = y in x < y": make_binomial_scene(equal, ordered),
        "x = y in x < y, trials 1 to 9": make_binomial_scene(equal, ordered, (1, 9)),
        "x = y in |x − y| < 0.1": make_binomial_scene(equal, near),
        "x = y = 0.5 in 0.5 < x = y < 0.6": make_binomial_scene(
            fair, make_polyline((0.5, 0.5), (0.6, 0.6))
        ),
    }


def find_penalty_crossing(scene):
    """Return the N at which Rissanen's penalties cross, and their differences just below it."""
    dimension, volume = complexity(scene)[["dimension", "volume"]].to_numpy().T
    crossing = 2 * np.pi * (volume[0] / volume[1]) ** (2 / (dimension[1] - dimension[0]))
    scene_below = scene.replace(n=(scene.trials * (crossing // scene.total_n)).tolist())
    differences = complexity(scene_below)[["rissanen", "nml"]].diff().iloc[1]
    return {"crossing": crossing, "last N": scene_below.total_n, **differences}


def compute_count_errors(name, n):
    """Return the errors as Rissanen's formula gains the curvature term, then the boundary term."""
    scores = scorecard(load_scene(name).replace(n=n), ["rissanen", "laplace", "fia"])
    return scores[["rms_error", "disagrees"]].unstack()


def tabulate_all_peaks_errors():
    scenes = {
        name: make_pair_scene(CURVES[name])
        for name in ("arc", "spline", "closed spline", "spiral", "loop")
    }
    scenes |= {name: load_scene(name) for name in ("rounded", "horseshoe", "ring")}

    def compute_error_ratio(scene):
        grid = compare_grid(scene)
        return compute_rms(grid.quantity("error_all_peaks")) / compute_rms(
            grid.quantity("error_fia")
        )

    rows = {
        name: {n: compute_error_ratio(scene.replace(n=n)) for n in (10, 25, 50)}
        for name, scene in scenes.items()
    }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    return table


def tabulate_region_fia_errors(sample_sizes=(1, 10, 100, 10**4, 10**6)):
    """Return FIA's cost minus the exact cost near edges and corners of regions, at unit noise."""
    square = make_rectangle(-100, 0, -100, 0)
    wedge = make_polygon((0, 0), (-100, 0), (-100, -100 * np.tan(np.pi / 6)))
    notched = make_polygon((0, 0), (100, 0), (100, -100), (-100, -100), (-100, 100), (0, 100))
    disc = make_region(make_arc([0, 0], 1, 0, 360))
    bay = make_region(make_svg_path("M 0 -1 A 1 1 0 0 1 0 1 L 0 99 L 99 99 L 99 -99 L 0 -99 Z"))
    cases = {
        "straight edge": (square, (1, -50)),
        "on a right-angled corner": (square, (0, 0)),
        "on a 30° corner": (wedge, (0, 0)),
        "1 beyond a right-angled corner": (square, (0.5**0.5, 0.5**0.5)),
        "on a concave right angle": (notched, (0, 0)),
        "1 from both sides of a concave right angle": (notched, (1, 1)),
        "on the edge of a disc of radius 1": (disc, (1, 0)),
        "1 outside that disc": (disc, (2, 0)),
        "½ from the shore of a bay of radius 1": (bay, (0.5, 0)),
        "in the middle of a band 0.1 wide": (make_rectangle(-50, 50, -0.05, 0.05), (0, 0)),
    }

    def compute_fia_error(shape, mean, n):
        result = compare(make_single_model_scene(shape, n=n), mean)
        return float(result.cost("fia", 1) - result.cost("exact", 1))

    return pd.DataFrame(
        {
            name: {n: compute_fia_error(*case, n) for n in sample_sizes}
            for name, case in cases.items()
        }
    ).T


if __name__ == "__main__":
    for n in 10, 100, 1000:
        print(
            f"\nFIA's error as the joints are eased, N = {n}\n",
            tabulate_smoothing_errors(n).round(4),
        )
    crossings = {name: find_penalty_crossing(scene) for name, scene in make_nested_scenes().items()}
    print("\nWhere Rissanen’s formula reverses nested models\n", pd.DataFrame(crossings).T.round(3))
    gaps = {(name, n): compute_count_errors(name, n) for name in COUNT_PRESETS for n in (10, 100)}
    print("\nErrors on counts\n", pd.DataFrame(gaps).T.round(4).to_string())
    print("\nRMS error of all_peaks over that of FIA\n", tabulate_all_peaks_errors().round(2))
    print("\nFIA’s cost less the exact one, on regions\n", tabulate_region_fia_errors().round(2))
    for task in "horizontal", "point", "rounded", "vertical":
        print(
            f"\n{task}\n",
            scorecard(load_scene(task))[["accuracy", "disagrees", "rms_error"]].round(4),
        )
