"""Shared factories for shapes, models and scenes, and assertions on costs."""

from pathlib import Path

import numpy as np

import geometry
from geometry.evidence.drawn.curves.gaussian_curve import GaussianCurve
from geometry.evidence.spec import build_model
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.families.unknown_noise import UnknownNoise

REFERENCE_DIRECTORY = Path(__file__).parent / "reference"


def make_polyline(*points, closed=False):
    return {"kind": "polyline", "points": np.array(points, float).tolist(), "closed": closed}


def make_spline(*points, closed=False):
    return make_polyline(*points, closed=closed) | {"kind": "spline"}


def make_arc(center, radius, start, sweep):
    return {"kind": "arc", "center": center, "radius": radius, "start": start, "sweep": sweep}


def make_svg_path(d):
    return {"kind": "path", "d": d}


def make_point(x, y):
    return {"kind": "point", "at": [x, y]}


def make_spiral(point_count, turns=4):
    t = np.linspace(0.05, 1, point_count)
    angle = 2 * np.pi * turns * t
    return make_spline(*np.transpose([3.2 * t * np.cos(angle), 3.2 * t * np.sin(angle)]))


SEGMENT = make_polyline((-1, 0), (1, 0))
CURVES = {
    "segment": make_polyline((-1, 0.2), (1.5, -0.4)),
    "zigzag": make_polyline((-3, -2), (-1, 2), (0, -1), (3, 1)),
    "triangle": make_polyline((-1, -1), (1, -1), (0, 1), closed=True),
    "arc": make_arc([0.2, -0.1], 1.3, 150, -200),
    "circle": make_arc([0.5, 0.3], 1.5, 10, 360),
    "spline": make_spline((-3, -1), (-2, 1.2), (-0.8, 0.2), (0.3, 1.6), (1.5, 0.4), (2.2, -1.5)),
    "closed spline": make_spline((-2, 0), (-1, 2), (1, 0.5), (2.5, 1.5), (1, -2), closed=True),
    "spiral": make_spiral(40),
    "hairpin": make_spline((-2, 0), (2, 0.02), (-2.3, 0.05)),
    "loop": make_svg_path("M -3 -2 C 5 4 -5 4 3 -2"),
    "cusp": make_svg_path("M -2 -2 C 2 2 -2 2 2 -2"),
    "near cusp": make_svg_path("M -2 -2 C 2 2 -1.999 2 2 -2"),
    "retracted handle": make_svg_path("M -2 -1 C -2 -1 1 2 2 -1 Q 1 -2 0 -1.5"),
    "thin ellipse": make_svg_path("M -2 0 A 2 0.05 10 1 1 1.5 0.6 Z"),
    "fillet": make_svg_path("M -2 0 L 2 0 A 0.01 0.01 0 0 1 2 0.02 L -1 0.02"),
}


def make_pair_scene(first, second=SEGMENT, **fields):
    """Return a scene whose models A and B have the shapes `first` and `second`."""
    models = [{"name": "A", "shape": first}, {"name": "B", "shape": second}]
    view = {"x": [-4, 4], "y": [-4, 4]}
    noise = fields.pop("noise", {})
    if "family" not in noise and fields.get("version") != 4:  # version 4 leaves σ unstated
        noise = {"sigma": 1} | noise
    return geometry.load_scene(
        {"version": 1, "models": models, "view": view, "noise": noise} | fields
    )


def with_unknown_noise(scene, df):
    """Return `scene` with its noise as a paired covariance estimate on `df` degrees of freedom."""
    return scene.replace(noise=EstimatedGaussian.from_reference(scene.noise, UnknownNoise(df, 1)))


def assert_exact_close(actual, expected):
    """Assert equality within the documented tolerance of exact costs."""
    np.testing.assert_allclose(actual, expected, atol=1e-8, rtol=1e-10)


def assert_terms_close(actual, expected):
    """Assert equality within the documented tolerance of FIA's terms."""
    np.testing.assert_allclose(actual, expected, atol=1e-6, rtol=1e-10)


def compute_curve_joints(shape):
    """Return the joints of `shape` under unit Gaussian noise, as a record array."""
    return GaussianCurve(shape.pieces, Gaussian()).joints.view(np.recarray)


def compute_prior_quantiles(scene, model_index, fractions):
    """Return the points of a curve at which its prior's CDF equals `fractions`."""
    uniforms = np.ravel(fractions)[:, None].repeat(2, axis=1)
    return (
        build_model(scene.specs[model_index])
        .sample_prior(uniforms, scene.trials)
        .reshape(*np.shape(fractions), 2)
    )


def make_region(outline):
    return {"kind": "region", "outline": outline}


def make_polygon(*points):
    return make_region(make_polyline(*points, closed=True))


def make_rectangle(x0, x1, y0, y1):
    return make_polygon((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def make_typed_model(x, y, t, u=None, **fields):
    """Return the fields of a model with formulas `x` and `y`, and ranges `t` and `u`."""
    return {"source": {"x": x, "y": y, "t": t} | ({"u": u} if u else {})} | fields


def make_law_model(x, y, /, constants=(), **parameters):
    """Return a model's fields. Each parameter is a prior's text, a range or a tuple of both."""

    def make_parameter(name, settings):
        settings = settings if isinstance(settings, tuple) else (settings,)
        return {"name": name} | {
            "prior" if isinstance(setting, str) else "range": setting for setting in settings
        }

    parameter_fields = [make_parameter(*item) for item in parameters.items()]
    return {"source": {"x": x, "y": y, "parameters": parameter_fields, "constants": constants}}


def make_single_model_scene(model, **fields):
    """Return a scene that compares `model`, which may be a shape, with itself."""
    model = {"shape": model} if "kind" in model else model
    return geometry.load_scene(
        {"version": 3, "models": [model, model], "noise": {"sigma": 1}} | fields
    )


def compute_model_costs(model, means, **fields):
    """Return the exact cost of `model` at each of `means`."""
    return geometry.compare(make_single_model_scene(model, **fields), means).cost("exact", 1)


def assert_grid_equals_points(scene, size=48):
    """Assert that `compare_grid` and `compare` give the same exact costs for model 1."""
    grid = geometry.compare_grid(scene, size)
    means = grid.means.points
    costs = grid.cost("exact", 1)
    is_defined = ~np.isnan(costs)
    assert is_defined.mean() > 0.4
    point_costs = geometry.compare(scene, means[is_defined]).cost("exact", 1)
    np.testing.assert_allclose(costs[is_defined], point_costs, atol=1e-6, rtol=1e-9)


REGIONS = {
    "triangle": make_polygon((-2, -1), (2.5, -0.5), (0, 2)),
    "disc": make_region(CURVES["circle"]),
    "blob": make_region(CURVES["closed spline"]),
    "cup": make_polygon(
        (-3, -2), (3, -2), (3, 2), (2.5, 2), (2.5, -1), (-2.5, -1), (-2.5, 2), (-3, 2)
    ),
    "lens": make_region(CURVES["thin ellipse"]),
    "horn": make_region(make_svg_path("M -2 0 C 0 0 1 0 2 2 L 2 0 Z")),
}
