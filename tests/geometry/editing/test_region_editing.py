"""Edits of a region's outline, and closing a stroke into a loop."""

import numpy as np
import pytest

from geometry import InputError, editing
from geometry.editing.strokes import extract_closed_loop
from geometry.shapes.scanlines import get_scanlines

BOX = editing.build_shape_from_clicks("rectangle", [(2, 1), (0, 0)], (1, 1))
DISC = editing.filled(editing.build_shape_from_clicks("arc", [(0, 0), (2, 0)], (1, 1)))


def measure_area(shape):
    assert shape.dimension == 2
    return get_scanlines(shape.pieces).area


def test_edits_of_an_outline_keep_the_fill():
    assert measure_area(BOX) == pytest.approx(2)
    assert measure_area(editing.move_handle(BOX, 2, (2, 3))) == pytest.approx(4)
    assert measure_area(editing.delete_handle(BOX, 0)) == pytest.approx(1)
    assert measure_area(editing.insert_handle(BOX, (1, -1), (1, 1))) == pytest.approx(3)
    assert measure_area(editing.transform_shape(DISC, [[2, 1], [0, -3]])) == pytest.approx(
        6 * np.pi
    )
    assert editing.to_spline(BOX, (1, 1)).outline.kind == "spline"
    assert editing.set_closed(BOX, False).dimension == 1


def test_edit_that_leaves_no_interior_is_rejected():
    with pytest.raises(InputError, match="crosses itself"):
        editing.move_handle(BOX, 0, (3, 0.5))
    with pytest.raises(InputError, match="no area"):
        editing.delete_handle(editing.delete_handle(BOX, 0), 0)
    with pytest.raises(InputError, match="a width and a height"):
        editing.build_shape_from_clicks("rectangle", [(0, 0), (1, 0)], (1, 1))


@pytest.mark.parametrize("laps", [0.995, 1, 1.03, 1.1, 1.3])
@pytest.mark.parametrize("drift", [-0.02, 0, 0.02])
def test_stroke_past_its_start_is_trimmed_to_one_loop(laps, drift):
    turns = np.linspace(0, laps, 200)
    z = (0.3 + drift * turns) * np.exp(2j * np.pi * turns)
    points = np.c_[z.real, z.imag] + np.random.default_rng(0).normal(0, 0.002, (200, 2))
    spline = editing.fit_smoothing_spline(
        extract_closed_loop(points, (1, 1), 0.036), (1, 1), 0.006, closed=True
    )
    assert measure_area(editing.filled(spline)) == pytest.approx(
        np.pi * (0.3 + drift / 2) ** 2, rel=0.04
    )


def test_crossed_ends_are_trimmed_and_open_strokes_have_no_loop():
    crossed = [(-0.2, 0), (1, 0), (1, 1), (0, 1), (0, -0.2)]
    assert extract_closed_loop(crossed, (1, 1), 0.03).min(axis=0) == pytest.approx([0, 0], abs=0.01)
    assert extract_closed_loop([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0.2)], (1, 1), 0.03) is None
    assert extract_closed_loop([(0, 0), (1, 1)], (1, 1), 0.03) is None
