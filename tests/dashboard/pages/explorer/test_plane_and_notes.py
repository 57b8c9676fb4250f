"""The observations drawn around the probe, and a preset's title and note after edits."""

import numpy as np
import pytest

from geometry import PRESETS, load_scene
from geometry.explain.charts.overlays import generate_residuals
from geometry.families.gaussian import Gaussian
from tests.dashboard.explorer_client import (
    edit_scene,
    get_text,
    parse_reply,
    render_scene_lists,
    request_frame,
    type_data,
    type_inputs,
)

PRESETS_WITH_NOTES = [name for name in PRESETS if load_scene(name).note]


@pytest.mark.parametrize("n", [1, 2, 3, 10, 200])
def test_the_observations_have_the_mean_and_the_covariance(n):
    noise = Gaussian(sigma=(2, 0.5), rho=-0.6)
    actual = generate_residuals(noise, n)
    assert actual.shape == (n, 2)
    assert actual.mean(axis=0) == pytest.approx([0, 0], abs=1e-14)
    assert np.array_equal(actual, generate_residuals(noise, n))
    if n > 2:
        assert np.cov(actual.T) == pytest.approx(np.array([[4, -0.6], [-0.6, 0.25]]))


def count_dots(scene):
    return request_frame(scene)["html"]["overlay"].count("h0")


@pytest.mark.parametrize(
    ("name", "n", "count"),
    [("rounded", 1, 1), ("rounded", 10, 10), ("rounded", 5000, 200), ("rates", (30, 50), 0)],
)
def test_the_dot_count_depends_on_the_family_and_n(name, n, count):
    assert count_dots(load_scene(name).replace(n=n)) == count


@pytest.mark.parametrize(("name", "noun"), [("rounded", "means"), ("tuning", "rates")])
def test_the_maps_note_describes_a_pixel_for_each_family(name, noun):
    assert f"data set, placed by its {noun}." in get_text(
        parse_reply(request_frame(load_scene(name))), "#maps-note"
    )


def test_no_synthetic_dots_are_drawn_for_a_scene_with_data():
    assert count_dots(type_data(load_scene("rounded"), "1, n = 5", "2, n = 5")) == 0


def is_note_flagged(scene):
    note = get_text(render_scene_lists(scene), "#note")
    assert note.endswith(scene.note)
    return note.startswith("As it first stood")


@pytest.mark.parametrize("name", PRESETS_WITH_NOTES)
def test_a_presets_note_is_flagged_once_its_numbers_change(name):
    scene = load_scene(name)
    assert is_note_flagged(type_inputs(scene, {"n": "17"}))
    assert not is_note_flagged(type_inputs(scene, {"name": "Mine"}, model=0))
    assert not is_note_flagged(edit_scene(edit_scene(scene, "fit"), "probe", at=(0.3, 0.1)))


@pytest.mark.parametrize(
    ("texts", "model"), [({"chance": "0.2"}, 0), ({"rho": "0.5"}, None), ({"n": "7"}, None)]
)
def test_only_a_presets_note_is_flagged(texts, model):
    scene = load_scene("nested")
    assert is_note_flagged(type_inputs(scene, texts, model))
    assert not is_note_flagged(
        type_inputs(type_inputs(scene, {"note": f"{scene.note} Why?"}), texts, model)
    )


def test_a_presets_title_is_cleared_when_its_models_change():
    drawn, laws = load_scene("nested"), load_scene("psychophysics")
    assert (
        type_inputs(drawn, {"n": "7"}).title
        == edit_scene(drawn, "down", model=0).title
        == drawn.title
    )
    assert type_inputs(laws, {"value.a": "4"}, model=0).title == laws.title
    assert edit_scene(drawn, "place", model=0, by=(1, 0)).title == ""
    assert edit_scene(drawn.replace(title="Mine"), "place", model=0, by=(1, 0)).title == "Mine"
