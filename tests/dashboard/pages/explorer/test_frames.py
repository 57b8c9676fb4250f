"""Replies of the frame endpoint to final edits, live drags and invalid input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.figures.chart import Axis
from dashboard.figures.markup import VIEWBOX_SIZE, format_path_data
from dashboard.pages.explorer.frame import maps
from geometry import load_scene
from tests.dashboard.explorer_client import (
    call_api,
    edit_scene,
    get_text,
    parse_reply,
    read_inputs,
    request_frame,
)
from tests.scenes import CURVES, make_pair_scene, make_point, make_spiral

ROUNDED = load_scene("rounded")


def test_a_rejected_edit_keeps_the_scene():
    reply = request_frame(ROUNDED, "type", name="sigma", text="-1")
    assert (reply["error"]["reason"], reply["scene"]) == ("must be positive", ROUNDED.to_dict())


@pytest.mark.parametrize("written", ["0,25", "1/4", "25%", "25"])
def test_probabilities_parse_as_decimals_fractions_or_percentages(written):
    assert edit_scene(ROUNDED, "type", model=0, name="chance", text=written).prior == 0.25


@pytest.mark.parametrize("written", ["1,000", "1e3"])
def test_n_parses_with_a_thousands_separator_or_an_exponent(written):
    assert edit_scene(ROUNDED, "type", name="n", text=written).n == 1000


def test_an_expensive_scene_reports_its_reduced_resolution(monkeypatch):
    monkeypatch.setattr(maps, "refine_until_deadline", lambda compute, *_: (20, compute(20)))
    document = parse_reply(call_api("frame", scene=ROUNDED))
    assert "heavy, so its maps have 20 × 20 pixels" in get_text(document, "#maps-note")
    assert {canvas["data-columns"] for canvas in document.select("canvas")} == {"20"}


def test_slow_replies_lower_the_live_resolution():
    sizes = [
        call_api("frame", live=True, size=size, latency=latency)["size"]
        for size, latency in ((128, 0.02), (128, 0.2), (96, 1), (48, 0.02))
    ]
    assert sizes == [128, 96, 48, 64]


def test_the_live_resolution_drops_below_64_only_for_long_compute_times():
    sizes = [
        call_api("frame", live=True, size=size, latency=0.06, computing=seconds)["size"]
        for size, seconds in ((128, 0.03), (64, 0.02), (64, 0.04), (96, 0.004), (48, 0.01))
    ]
    assert sizes == [96, 64, 48, 64, 64]


def test_a_live_frame_has_the_same_overlay_as_the_final_frame():
    scene, edit = (
        make_pair_scene(CURVES["spline"]),
        {"op": "handle", "model": 0, "index": 2, "to": [2, 1]},
    )
    final, live = (
        call_api("frame", scene=scene, edit=edit, live=is_live) for is_live in (False, True)
    )
    assert parse_reply(final).select_one("#handle-0-2")["style"] == "left:75.00%;top:37.50%"
    assert "handles" not in live["html"]  # the others stay, and the page moves this one
    assert (live["html"]["overlay"], live["probe"]) == (final["html"]["overlay"], final["probe"])
    assert "scene" not in live


def test_the_handles_of_an_arc_follow_the_one_that_is_dragged():
    scene, edit = (
        make_pair_scene(CURVES["arc"]),
        {"op": "handle", "model": 0, "index": 0, "to": [2, 1]},
    )
    final, live = (
        call_api("frame", scene=scene, edit=edit, live=is_live) for is_live in (False, True)
    )
    assert live["html"]["handles"] == final["html"]["handles"]


def test_a_live_frame_omits_a_long_point_list():
    scene, edit = make_pair_scene(make_spiral(500)), {"op": "place", "model": 0, "by": [0.1, 0]}
    final, live = (
        parse_reply(call_api("frame", scene=scene, edit=edit, live=is_live, size=16))
        for is_live in (False, True)
    )
    assert len(read_inputs(final)["shape.points"].splitlines()) == 500
    assert "A smooth curve through 500 points" in get_text(final, "#definition")
    assert "shape.points" not in read_inputs(live)


def test_moving_one_of_six_computes_only_its_own_maps(monkeypatch):
    scene, computed, original = ROUNDED, [], maps.create_model_costs
    while len(scene.models) < 6:
        scene = edit_scene(scene, "add")
    request_frame(scene)
    monkeypatch.setattr(
        maps, "create_model_costs", lambda *args: computed.append(args[0]) or original(*args)
    )
    moved = load_scene(request_frame(scene, "place", model=3, by=(0.1, 0))["scene"])
    assert computed == [moved.specs[3]]


def test_path_simplification_stays_within_tolerance():
    angles, axis = np.linspace(0, 2 * np.pi, 801), Axis("", -2, 2)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    retraced_line = np.column_stack([np.abs(np.arange(-21, 22)) / 21, np.zeros(43)])
    circle_points, line_points = (
        np.array(format_path_data([run], axis, axis)[1:].split(), float).reshape(-1, 2)
        - VIEWBOX_SIZE / 2
        for run in (circle, retraced_line)
    )
    assert len(circle_points) < 120
    assert (
        np.abs(np.hypot(*(circle_points[1:] + circle_points[:-1]).T / 2) - VIEWBOX_SIZE / 4).max()
        < 1.5
    )
    assert line_points[:, 0].min() == 0


NUMBERS = st.floats(-4, 4) | st.sampled_from([0, 1e-300, 1e-20, 1e20, 1e40])
PAIRS = st.tuples(NUMBERS, NUMBERS)
MODEL_FIELD = {"model": st.integers(0, 1)}
INPUT_NAMES = ["n", "most_n", "sigma", "rho", "probe", "view.x", "view.z", "panel.0", "limit.lpr"]
INPUT_NAMES += ["conditions", "data.0", "pair.0", "plane.1", "observer.volume", "version"]
INPUT_NAMES += ["chance", "shape.kind", "shape.points", "move.factor", "spread", "density", "x"]
EDITS = st.one_of(
    st.fixed_dictionaries({"op": st.just(op)} | fields)
    for op, fields in {
        "handle": MODEL_FIELD | {"index": st.integers(-1, 6), "to": PAIRS},
        "nudge": MODEL_FIELD | {"index": st.integers(-1, 6), "by": PAIRS},
        "insert": MODEL_FIELD | {"at": PAIRS},
        "delete": MODEL_FIELD | {"index": st.integers(-1, 6)},
        "place": MODEL_FIELD | {"by": PAIRS, "degrees": NUMBERS, "factor": NUMBERS},
        "clicks": MODEL_FIELD
        | {
            "tool": st.sampled_from(["arc", "spline", "polyline"]),
            "points": st.lists(PAIRS, max_size=4),
            "closed": st.booleans(),
        },
        "stroke": MODEL_FIELD | {"points": st.lists(PAIRS, max_size=4), "pixels": st.just(500)},
        **dict.fromkeys(["close", "fill", "smooth", "formula", "anything"], MODEL_FIELD),
        **dict.fromkeys(["duplicate", "remove", "up", "down"], MODEL_FIELD),
        **{op: {} for op in ("add", "fit")},
        "probe": {"at": PAIRS},
        "type": {
            "name": st.sampled_from(INPUT_NAMES),
            "model": st.sampled_from([None, 0]),
            "text": st.text("0123e.,- \nx", max_size=6),
        },
    }.items()
)


@settings(max_examples=50)
@given(
    shape=st.sampled_from([*CURVES.values(), make_point(1, 1)]),
    edits=st.lists(EDITS, min_size=1, max_size=3),
)
def test_any_edits_give_a_valid_scene_or_an_error(shape, edits):
    scene = make_pair_scene(shape).to_dict()
    for edit in edits:
        reply = call_api("frame", scene=scene, edit=edit, size=16)
        scene = reply.get("scene", scene)
        assert "error" in reply or load_scene(reply["fragment"]) == load_scene(scene)
    assert "html" in call_api("part", scene=scene, part="numbers")


def test_an_observer_input_updates_with_its_slider():
    edit = {"op": "type", "name": "observer.volume", "text": "2.75", "is_slid": True}
    scene, shown = make_pair_scene(CURVES["spline"]), {"tab": "observer"}
    live = call_api("frame", scene=scene, edit=edit, shown=shown, live=True)
    assert parse_reply(live).select_one("[id='box--observer.volume']")["value"] == "2.75"


def test_large_colour_scale_limits_use_scientific_notation():
    scene = make_pair_scene(CURVES["spline"], CURVES["arc"])
    scene = scene.replace(colour_limits=[{"scale": "lpr", "limit": 150_000}])
    ticks = parse_reply(request_frame(scene)).select_one(".ramp").stripped_strings
    assert [*ticks] == ["−1.5e5", "0 nats", "1.5e5"]
