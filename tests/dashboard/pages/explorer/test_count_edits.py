"""Editing models and the probe under count families, whose means are bounded."""

import numpy as np
import pytest

from geometry import InputError, Scene, load_scene
from geometry.explain.charts.overlays import compute_fisher_ellipses
from geometry.results.formatting import format_mean
from tests.dashboard.explorer_client import (
    edit_scene,
    get_text,
    parse_reply,
    read_inputs,
    request_frame,
    request_hover,
    request_part,
)

COUNT_FAMILIES = ["binomial", "poisson", "trinomial"]


def make_count_scene(family="binomial", n=(30, 50)):
    line = {"kind": "polyline", "points": [[0.1, 0.1], [0.4, 0.4]]}
    models = [{"shape": line}, {"shape": {"kind": "point", "at": [0, 0.5]}}]
    n = 100 if family == "trinomial" else n
    return Scene.parse({"version": 2, "noise": {"family": family}, "n": n, "models": models})


@pytest.mark.parametrize("family", COUNT_FAMILIES)
@pytest.mark.parametrize("name", ["rounded", "ring", "psychophysics", "order"])
def test_a_family_change_rescales_models_only_after_confirmation(name, family):
    old = load_scene(name)
    old = (
        old.with_model(0, load_scene("rounded").models[0])
        if name in ("order", "psychophysics")
        else old
    )
    with pytest.raises(InputError, match="would leave the plane"):
        edit_scene(old, op="family", name=family)
    new = edit_scene(old, op="family", name=family, agreed=True)
    assert new.noise.family == family
    assert [bool(model.source) for model in new.models] == [
        bool(model.source) for model in old.models
    ]
    before, after = (
        np.concatenate([shape.bounds for shape in scene.shapes]) for scene in (old, new)
    )
    for axis in range(2):
        assert np.corrcoef(before[:, axis], after[:, axis])[0, 1] == pytest.approx(1)


def test_trial_counts_keep_their_ratio_and_are_clamped_to_the_familys_limit():
    scene = edit_scene(make_count_scene(), op="type", name="most_n", text="5000000")
    assert scene.n == (3_000_000, 5_000_000)
    assert edit_scene(scene, op="family", name="gaussian").n == 1_000_000
    assert edit_scene(scene, op="type", name="n", text="3000000, 7").n == (3_000_000, 7)


@pytest.mark.parametrize("family", COUNT_FAMILIES)
def test_gestures_are_clamped_to_the_domain(family):
    rng, scene = np.random.default_rng(0), make_count_scene(family)
    for tool in ["spline", "arc", "polyline"] * 4:
        points = [[-0.1, 0.1], [0.3, -0.1], [rng.uniform(0.4, 1.2), rng.uniform(0.2, 1.2)]]
        scene = edit_scene(scene, op="clicks", model=0, tool=tool, points=points)
        for edit in (
            {"op": "handle", "index": 0, "to": rng.uniform(-1, 0.2, 2).tolist()},
            {"op": "place", "factor": 0.5},
            {"op": "place", "by": rng.uniform(-2, 2, 2).tolist()},
            {"op": "place", "degrees": 70},
            {"op": "place", "factor": 9},
        ):
            scene = edit_scene(scene, model=0, **edit)
            assert scene.noise.geometry.is_in_domain(*scene.shapes[0].trace_points().T).all()
    assert edit_scene(scene, op="formula", model=0).models[0].source


def test_a_move_stops_at_the_edge_and_slides_along_it():
    moved = edit_scene(make_count_scene(), op="place", model=0, by=(5, 0.2))
    assert moved.models[0].shape.points == ((0.7, 0.3), (1, 0.6))
    near = edit_scene(
        make_count_scene("trinomial"), op="handle", model=0, index=1, to=(0.595, 0.395)
    )
    assert near.models[0].shape.points[1] == (0.6, 0.4)


def test_the_unconstrained_models_complexity_matches_the_closed_form():
    scene = edit_scene(make_count_scene(n=1), op="anything", model=0)
    description = get_text(request_part(scene, "complexity"))
    assert description == f"; Fisher area {np.pi**2 / 2:.3g}; explains 4 data sets."
    assert (
        get_text(request_part(scene, "complexity", model=1)) == "."
    )  # a point has nothing to measure
    assert "data sets" not in get_text(request_part(make_count_scene(n=5000), "complexity"))


def test_the_probe_and_the_tooltip_are_formatted_as_counts():
    scene = edit_scene(make_count_scene(), op="probe", at=(0.47, 0.615))
    assert format_mean(scene, scene.probe_mean) == "14 of 30, 31 of 50"
    assert edit_scene(scene, op="probe", by=(0.01, 0)).probe == (0.5, 0.62)
    assert format_mean(make_count_scene("trinomial"), (0.24, 0.39)) == "24, 39 and 37 of 100"
    rows = [*request_hover(scene, (0.47, 0.615)).items()]
    assert rows[:2] == [("x", "14 of 30"), ("y", "31 of 50")]
    assert rows[2:4] == [("Model 2", "cannot produce these data"), ("Exact LPR", "infinite")]


def test_the_ellipses_have_one_fisher_radius():
    scene = make_count_scene("trinomial")
    ellipses = compute_fisher_ellipses(scene)
    centres = ellipses[:, :-1].mean(axis=1)
    offsets, metrics = (
        ellipses - centres[:, None],
        scene.noise.compute_fisher_metric(centres, scene.trials),
    )
    radii = np.einsum("epi,eij,epj->ep", offsets, metrics, offsets)
    assert radii == pytest.approx(radii[0, 0])


def test_an_out_of_domain_value_is_clamped_by_a_slider_and_rejected_if_typed():
    source = {"x": "t", "y": "a t", "t": [0, 1], "constants": {"a": 0.5}}
    models = [{"source": source}, {"shape": {"kind": "point", "at": [0.5, 0.5]}}]
    scene = {"version": 2, "noise": {"family": "binomial"}, "models": models}
    edit = {"op": "type", "model": 0, "name": "value.a", "text": "1.7"}
    assert "leaves the plane" in request_frame(scene, **edit)["error"]["reason"]
    assert (
        0.99
        <= float(read_inputs(parse_reply(request_frame(scene, **edit, is_slid=True)))["value.a"])
        <= 1
    )
