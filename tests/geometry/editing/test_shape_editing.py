"""Handle edits, transforms and stroke smoothing for drawn curves."""

import numpy as np
import pytest

from geometry import compare
from geometry.editing import (
    build_shape_from_clicks,
    delete_handle,
    fit_smoothing_spline,
    insert_handle,
    list_handles,
    move_handle,
    set_closed,
    transform_shape,
)
from geometry.evidence.drawn.kernels.gaussian_formulas import CORNER
from geometry.scene.presets import load_preset
from tests.scenes import (
    CURVES,
    assert_exact_close,
    compute_curve_joints,
    make_pair_scene,
    make_point,
    make_polyline,
    make_svg_path,
)

MEANS = np.random.default_rng(2).uniform(-3, 3, (20, 2))
ROUNDED = load_preset("rounded").models[0].shape
PIXEL = 1 / 600


def parse_shape_fields(fields):
    return make_pair_scene(fields).models[0].shape


def compute_exact_costs(shape):
    return compare(make_pair_scene(shape), MEANS).cost("exact", 1)


def measure_distances(shape, points):
    return np.sqrt(2 * compare(make_pair_scene(shape, n=1), points).terms(1).misfit)


@pytest.mark.parametrize(
    "fields", [*CURVES.values(), make_point(0, 1), ROUNDED], ids=[*CURVES, "point", "rounded"]
)
def test_every_handle_can_be_moved_and_the_shape_follows(fields):
    shape = parse_shape_fields(fields)
    for index, handle in enumerate(list_handles(shape)[:8]):
        target = handle.position[0] + 0.013, handle.position[1] - 0.004
        moved = move_handle(shape, index, target)
        assert moved.kind == shape.kind
        assert len(list_handles(moved)) == len(list_handles(shape))
        if handle.anchor:
            assert list_handles(moved)[index].position == pytest.approx(target)
        else:
            assert measure_distances(moved, target) < 2e-5


@pytest.mark.parametrize("fields", [ROUNDED, CURVES["loop"], CURVES["thin ellipse"]])
def test_inserting_a_handle_preserves_the_curve(fields):
    shape = parse_shape_fields(fields)
    for position in shape.trace_points(8)[1::5]:
        edited = insert_handle(shape, tuple(position), (1, 1))
        assert len(list_handles(edited)) > len(list_handles(shape))
        assert_exact_close(compute_exact_costs(edited), compute_exact_costs(shape))


def test_polyline_points_are_inserted_and_deleted():
    shape = parse_shape_fields(make_polyline((0, 0), (2, 0), (2, 2), closed=True))
    edited = insert_handle(shape, (0.9, 1.1), (1, 1))
    assert edited.points == ((0, 0), (2, 0), (2, 2), (0.9, 1.1))
    assert delete_handle(edited, 3) == shape
    assert delete_handle(parse_shape_fields(make_polyline((0, 0), (2, 0))), 0).at == (2, 0)


def test_any_handle_of_a_path_can_be_deleted():
    for shape in ROUNDED, set_closed(ROUNDED, True), parse_shape_fields(CURVES["retracted handle"]):
        for index in range(len(list_handles(shape))):
            edited = delete_handle(shape, index)
            assert len(list_handles(edited)) < len(list_handles(shape))
            assert edited.pieces.closed == shape.pieces.closed


def test_moving_a_control_keeps_a_smooth_joint_smooth():
    moved = move_handle(
        parse_shape_fields(make_svg_path("M 0 0 C 0 1 .5 1.5 1 1.5 S 2 1 2 0")), 2, (0.4, 1.1)
    )
    assert CORNER not in compute_curve_joints(moved).kind


@pytest.mark.parametrize("name", ["zigzag", "arc", "spline", "loop"])
def test_set_closed_closes_and_reopens_a_curve(name):
    closed = set_closed(parse_shape_fields(CURVES[name]), True)
    assert closed.pieces.closed
    assert not set_closed(closed, False).pieces.closed


def test_a_skewed_circle_is_an_ellipse():
    matrix = np.array([[2, 1], [0, -0.5]])
    ellipse = transform_shape(parse_shape_fields(CURVES["circle"]), matrix, (1, 1))
    assert ellipse.pieces.closed
    radii = np.hypot(*((ellipse.trace_points() - 1) @ np.linalg.inv(matrix).T - (0.5, 0.3)).T)
    np.testing.assert_allclose(radii, 1.5, rtol=1e-12)


def test_arc_tool_fits_an_arc_through_the_clicks():
    arc = build_shape_from_clicks("arc", [[1, 0], [0, 1], [0, -1]], (4, 4))
    assert (arc.center, arc.radius, arc.start, arc.sweep) == ((0, 0), 1, 0, 270)
    assert build_shape_from_clicks("arc", [[1, 0], [3, 0]], (4, 4)).sweep == 360
    clicks = [[170, 3000], [200, 5000], [230, 4000]]
    assert (
        measure_distances(build_shape_from_clicks("arc", clicks, (80, 4500)), clicks).max() < 0.02
    )


def add_jitter(points, seed):
    rng = np.random.default_rng(seed)
    oscillation = np.sin(np.linspace(0, 70, len(points))[:, None] + rng.uniform(0, 6, 2))
    return points + PIXEL * (rng.normal(0, 1.5, points.shape) + 2 * oscillation)


@pytest.mark.parametrize("seed", range(4))
def test_jitter_does_not_become_curvature(seed):
    t = np.linspace(0, 1, 200)
    line = fit_smoothing_spline(
        add_jitter(np.transpose([0.8 * t, 0.3 * t]), seed), (1, 1), 3 * PIXEL
    )
    assert len(line.points) == 2

    half_circle = 0.35 * np.transpose([np.cos(np.pi * t), np.sin(np.pi * t)])
    arc = fit_smoothing_spline(add_jitter(half_circle, seed), (1, 1), 3 * PIXEL)
    assert len(arc.points) <= 6
    assert measure_distances(arc, half_circle[5:-5]).max() < 8 * PIXEL
    assert np.abs(compute_curve_joints(arc).curvature).max() < 1.6 / 0.35


def test_smoothing_preserves_a_loop_and_a_spiral():
    angle = np.linspace(0, 2 * np.pi, 300)[:-3]
    loop = 0.3 * np.transpose([np.cos(angle), np.sin(angle)])
    fitted = fit_smoothing_spline(add_jitter(loop, 0), (1, 1), 3 * PIXEL, closed=True)
    assert fitted.closed
    assert len(fitted.points) <= 6
    assert measure_distances(fitted, loop).max() < 8 * PIXEL

    spiral = parse_shape_fields(CURVES["spiral"]).trace_points() / 8
    assert (
        measure_distances(fit_smoothing_spline(spiral, (1, 1), 3 * PIXEL), spiral).max()
        < 10 * PIXEL
    )
