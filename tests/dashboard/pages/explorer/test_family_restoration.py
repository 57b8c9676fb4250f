"""Switching the family and back restores unedited fields, and lists the others in a notice."""

import numpy as np
import pytest

from geometry import compare, load_scene, to_link
from tests.dashboard.explorer_client import edit_scene, request_frame, type_data, type_inputs

CURVES = load_scene("curves")


def switch_and_return(start, edit, family="binomial", agreed=True):
    """Return the edited scene in the other family, and the reply to the switch back."""
    switched = edit_scene(start, "family", name=family, agreed=True)
    changed = edit(switched)
    trail = [to_link(start), to_link(switched)]
    return changed, request_frame(
        changed, "family", name=start.noise.name, trail=trail, agreed=agreed
    )


def list_shapes(scene):
    return [model.shape for model in scene.models]


def test_a_spread_is_kept_on_a_restored_curve():
    def choose_flat(scene):
        return type_inputs(scene, {"spread": "flat"}, 1)

    _, reply = switch_and_return(CURVES, choose_flat)
    assert load_scene(reply["scene"]) == choose_flat(CURVES)
    assert reply["notice"].endswith("not restored: Long and curved’s spread.")


@pytest.mark.parametrize("name", ["curves", "psychophysics"])
def test_a_density_is_transformed_with_its_restored_curve(name):
    start = load_scene(name)
    changed, reply = switch_and_return(
        start, lambda scene: type_inputs(scene, {"density": "exp(-9*x - y)"}, 1), "trinomial"
    )
    restored = load_scene(reply["scene"])
    assert restored.models[0] == start.models[0]
    # Under noise that is scaled with the plane, the two evidences differ only by the Jacobian.
    small, large = (np.ptp(scene.shapes[1].bounds, axis=0) for scene in (changed, restored))
    costs = [
        compare(
            scene.replace(noise={"sigma": size.tolist()}, n=50),
            scene.shapes[1].bounds[0] + size * np.array([[0.1, 0.2], [0.9, 0.8]]),
        ).cost("exact", 2)
        for scene, size in ((changed, small), (restored, large))
    ]
    assert np.diff(costs[0]) == pytest.approx(np.diff(costs[1]), abs=1e-3)


@pytest.mark.parametrize(
    ("edit", "kept_name", "restored_colours"),
    [
        (lambda scene: edit_scene(scene, "add"), "Model 3", [0, 1]),
        (lambda scene: edit_scene(scene, "place", model=0, by=(0.1, 0)), "Short and straight", [1]),
        (
            lambda scene: edit_scene(
                edit_scene(edit_scene(scene, "add"), "remove", model=0), "add"
            ),
            "Model 3 and Model 4",
            [1],
        ),
        (lambda scene: edit_scene(scene, "down", model=0), None, [0, 1]),
        (lambda scene: type_inputs(scene, {"name": "Mine", "chance": "20%"}, 0), None, [0, 1]),
    ],
)
def test_each_model_is_restored_unless_it_was_edited(edit, kept_name, restored_colours):
    changed, reply = switch_and_return(CURVES, edit)
    restored = load_scene(reply["scene"])
    assert list_shapes(restored) == [
        CURVES.models[colour].shape if colour in restored_colours else model.shape
        for colour, model in zip(changed.colours, changed.models, strict=True)
    ]
    assert (restored.names, restored.prior) == (changed.names, changed.prior)
    assert (restored.noise, restored.view, restored.probe) == (
        CURVES.noise,
        CURVES.view,
        CURVES.probe,
    )
    assert reply["notice"].partition("not restored: ")[2] == (f"{kept_name}." if kept_name else "")


def test_formulas_are_restored_and_an_edited_constant_is_kept():
    start = load_scene("psychophysics")
    _, reply = switch_and_return(start, lambda scene: type_inputs(scene, {"value.a": "2.5"}, 0))
    assert (
        load_scene(reply["scene"]).to_json() == type_inputs(start, {"value.a": "2.5"}, 0).to_json()
    )


def test_an_edited_n_and_probe_are_kept_and_named():
    _, reply = switch_and_return(
        CURVES, lambda scene: edit_scene(type_inputs(scene, {"n": "40"}), "probe", at=(0.25, 0.5))
    )
    assert load_scene(reply["scene"]) == CURVES.replace(n=40, probe=(0.25, 0.5))
    assert reply["notice"].endswith("not restored: N and the probe.")


def test_switching_back_with_an_out_of_domain_model_requires_confirmation():
    start = type_data(load_scene("rates"), "14 of 30", "31 of 50")

    def draw_outside(scene):
        return edit_scene(scene, "clicks", model=0, tool="point", points=[(3, -1)])

    _, offer = switch_and_return(start, draw_outside, "gaussian", agreed=False)
    assert offer["error"]["reason"].startswith("Model 1 would leave the plane")
    _, reply = switch_and_return(start, draw_outside, "gaussian")
    assert load_scene(reply["scene"]).data == start.data
    assert "moved into the plane" in reply["notice"]
