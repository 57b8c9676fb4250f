"""Scene defaults and validation, and the arguments and results of `compare`."""

import json
import subprocess
import sys

import numpy as np
import pytest

import geometry
from geometry import InputError, compare, compare_grid, load_scene
from geometry.scene.presets import PAPER_TASKS
from tests.scenes import (
    REFERENCE_DIRECTORY,
    SEGMENT,
    assert_exact_close,
    make_arc,
    make_pair_scene,
    make_point,
    make_polyline,
    make_spline,
    make_svg_path,
)


def test_defaults_are_resolved_and_stored():
    scene = load_scene({"version": 1, "models": [{"shape": make_point(5, 7)}, {"shape": SEGMENT}]})
    stored = json.loads(scene.to_json())
    assert (stored["noise"], stored["n"], stored["prior"]) == ({"rho": 0}, 10, 0.5)
    assert scene.names == ("Model 1", "Model 2")
    (left, right), (bottom, top) = stored["view"].values()
    assert left < -1 < 5 < right
    assert bottom < 0 < 7 < top


@pytest.mark.parametrize("name", PAPER_TASKS)
def test_paper_presets_match_the_reference_scenes(name):
    assert load_scene(name) == load_scene(REFERENCE_DIRECTORY / f"task-{name}.json")


@pytest.mark.parametrize("name", ["psychophysics", "forgetting"])
def test_typed_presets_keep_the_meaning_of_their_stored_shapes(name):
    stored = load_scene(REFERENCE_DIRECTORY / f"frozen/{name}-1.json")
    assert stored.version == 4
    np.testing.assert_allclose(
        compare_grid(load_scene(name), 9).lpr(), compare_grid(stored, 9).lpr(), atol=1e-3
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n": 0}, "^n: "),
        ({"n": 10**6 + 1}, "^n: .*1,000,000"),
        ({"n": 2.5}, "^n: "),
        ({"n": True}, "^n: "),
        ({"prior": 1}, "^prior: "),
        ({"noise": {"sigma": [1, 0]}}, r"^noise\.sigma\.1: must be positive"),
        ({"noise": {"rho": -1}}, r"^noise\.rho: "),
        ({"noise": {"sigmas": [1, 1]}}, r"^noise\.sigmas: unknown field"),
        ({"view": {"x": [1, 1], "y": [0, 1]}}, r"^view\.x: "),
        ({"view": {"x": [0, 1e7], "y": [0, 1]}}, "^view: .*standard errors"),
        ({"version": 5}, "newer Occam Canvas"),
        ({"panels": ["lpr_exact"] * 3 + ["nope"]}, r"^panels\.3: unknown quantity"),
        ({"title": "\ud800"}, "^title: "),
    ],
)
def test_invalid_field_is_named_in_the_error(fields, message):
    with pytest.raises(InputError, match=message):
        make_pair_scene(SEGMENT, **fields)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (make_polyline((1, 1), (1, 1)), "use a point"),
        (make_spline((1, 1)), "use a point"),
        (make_arc([0, 0], 1, 0, 0), "use a point"),
        (make_arc([0, 0], 0, 0, 90), "use a point"),
        (make_svg_path("M 1 1 L 1 1 Z"), "use a point"),
        (make_arc([0, 0], 1, 0, 361), r"shape\.sweep: .*360"),
        (make_point(0, float("nan")), r"shape\.at\.1: .*finite"),
        (make_polyline(*np.random.default_rng(0).random((2001, 2))), r"shape\.points: .*2000"),
        (make_svg_path("M 0 0" + " l 1 1" * 2001), "2,000 pieces"),
        (make_svg_path("M 0 0 L 1 1 M 2 2 L 3 3"), "one subpath"),
        (make_svg_path("M 0 0 L 1 1 x 2"), "unexpected 'x'"),
        (make_svg_path("M 0 0 L 1 1 2"), "wrong numbers"),
        ({"kind": "blob"}, "polyline"),
    ],
)
def test_invalid_shape_is_named_in_the_error(shape, message):
    with pytest.raises(InputError, match=rf"^models\.0\.(?=shape).*{message}"):
        make_pair_scene(shape)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            make_spline((0, 0), (1, 2), (3, 0), (0, 0)),
            make_spline((0, 0), (1, 2), (3, 0), closed=True),
        ),
        (make_spline((0, 0), (0, 0), (1, 2), (1, 2), (3, 0)), make_spline((0, 0), (1, 2), (3, 0))),
        (
            make_svg_path("M .1 .1 l .2 0 0 .7 -.2 -.7"),
            make_polyline((0.1, 0.1), (0.3, 0.1), (0.3, 0.8), closed=True),
        ),
        (make_svg_path("M 1 0 A 1 1 0 1 1 0 -1"), make_arc([0, 0], 1, 0, 270)),
        (make_svg_path("M 1 0 A 1 1 0 0 0 -1 0 A 1 1 0 0 0 1 0"), make_arc([0, 0], 1, 0, -360)),
    ],
)
def test_equivalent_shape_definitions_give_the_same_lpr(one, other):
    first, second = compare_grid(make_pair_scene(one), 12), compare_grid(make_pair_scene(other), 12)
    assert_exact_close(first.lpr("exact"), second.lpr("exact"))
    assert_exact_close(first.lpr("fia"), second.lpr("fia"))


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3)])
def test_results_have_the_shape_of_the_means(shape):
    result = compare(load_scene("point"), np.zeros((*shape, 2)))
    for name in geometry.QUANTITIES:
        assert result.quantity(name).shape == shape
    assert len(result.to_frame()) == np.prod(shape)
    assert "<table" in result._repr_html_()


def test_invalid_arguments_are_named_in_the_error():
    scene = load_scene("point")
    for means in [1, 2, 3], [[0, np.inf]], "here", [[1, 2], [3]]:
        with pytest.raises(ValueError, match=r"^means: "):
            compare(scene, means)
    with pytest.raises(ValueError, match=r"^ny: .*4096"):
        compare_grid(scene, 10, 4097)
    with pytest.raises(ValueError, match="unknown method"):
        compare(scene, [0, 0]).lpr("guess")
    with pytest.raises(ValueError, match="not a file, a link or a preset"):
        load_scene("no-such-scene")
    with pytest.raises(ValueError, match=r"^scene: "):
        load_scene(None)


def test_exact_alone_does_not_compute_the_terms():
    grid = compare_grid(load_scene("rounded"), 8)
    grid.lpr("exact")
    assert all("local" not in vars(model) for model in grid.models)


def test_changing_a_result_does_not_change_the_next():
    result = compare(load_scene("point"), [[0, 0.5]])
    result.cost("exact", 2)[:] = result.terms(1).misfit[:] = 99
    assert result.lpr("exact") == pytest.approx(0.353, abs=1e-3)


def test_geometry_imports_no_web_packages():
    code = "import geometry, sys; assert not {'dash', 'plotly', 'dashboard'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"note": "x" * 5001}, "note: is limited to 5,000 characters"),
        ({"note": 3}, "note: should be text"),
        ({"probe": [0, "a"]}, "probe.1: should be a number"),
        ({"pair": [1.5, 2]}, "pair.0: should be a whole number"),
        ({"probe": 3}, "probe: should be a list"),
        ({"view": 3}, "view: should be an object with named fields"),
        ({"models": [{"shape": 3}] * 2}, "models.0.shape: should be an object with named fields"),
        ({"models": [{"shape": {}}] * 2}, "models.0.shape: needs a 'kind'"),
        ({"models": [{"shape": {"kind": "x"}}] * 2}, "models.0.shape: its 'kind' should be one of"),
        ({"data": {"conditions": ["a"], "paired": "x"}}, "data.paired: should be true or false"),
    ],
)
def test_pydantic_error_messages_are_rewritten(changes, message):
    with pytest.raises(InputError) as raised:
        load_scene("point").replace(**changes)
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize("noise", [{"family": "poisson"}, {"sigma": 1}])
def test_a_vague_prior_needs_no_view(noise):
    vague = {"law": "r", "parameters": [{"name": "r", "prior": "loguniform(1e-30, 1e30)"}]}
    models = [{"source": vague}, {"source": {"law": "0.3"}}]
    fields = {"version": 4, "noise": noise, "conditions": {"values": ["a"]}, "models": models}
    scene = load_scene(fields)
    assert scene.view.x[0] < 0.3 < scene.view.x[1] < 100
    in_view = load_scene(fields | {"view": {"x": [0, 1], "y": [0, 1]}})
    assert compare(scene, [0.3]).lpr() == compare(in_view, [0.3]).lpr()
