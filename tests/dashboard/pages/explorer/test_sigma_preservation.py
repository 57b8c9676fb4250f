"""Edits of the conditions and the family preserve σ, and whether it is stated."""

import pytest

from geometry import evaluate, load_scene, to_link
from tests.dashboard.explorer_client import edit_scene, request_frame, type_data, type_inputs

LAW_SCENE_FIELDS = {
    "version": 4,
    "conditions": {"name": "dose", "values": [1, 2, 3]},
    "models": [
        {"source": {"law": law, "parameters": [{"name": "a", "range": [0, 2]}]}}
        for law in ("a*dose", "a*sqrt(dose)")
    ],
}
STATED_SIGMA_SCENE = load_scene(
    LAW_SCENE_FIELDS | {"noise": {"sigma": [0.1, 0.2, 0.3]}, "n": [4, 5, 6]}
)
DATA_TEXTS = {1: "1.1, SD 0.3, n = 4", 2: "1.7, SD 0.2, n = 5", 3: "2.4, SD 0.4, n = 6", 4: ""}


def set_levels(scene, levels):
    return request_frame(
        scene, "type", name="conditions", text=f"dose = {', '.join(map(str, levels))}"
    )


@pytest.mark.parametrize("levels", [(1, 3), (3, 1, 2), (2, 3, 1, 4)])
@pytest.mark.parametrize("sigma", [None, 0.01])
def test_the_noise_estimate_persists_when_levels_change(levels, sigma):
    def make_scene(scene_levels):
        conditions = {"name": "dose", "values": scene_levels}
        scene = load_scene(LAW_SCENE_FIELDS | {"conditions": conditions, "noise": {"sigma": sigma}})
        scene = type_data(scene, *(DATA_TEXTS[level] for level in scene_levels))
        return edit_scene(scene, "reread", estimate=True) if sigma else scene

    scene = load_scene(set_levels(make_scene((1, 2, 3)), levels)["scene"])
    assert scene.family.unknown_noise and scene.noise.is_stated == bool(sigma)
    actual, expected = (
        evaluate(variant).frame["log_bayes_factor"][0] for variant in (scene, make_scene(levels))
    )
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("levels", "sigma", "n"),
    [
        ((2, 3), (0.2, 0.3), (5, 6)),
        ((3, 1, 2), (0.3, 0.1, 0.2), (6, 4, 5)),
        ((1, 2, 9), (0.1, 0.2, 0.3), (4, 5, 6)),
    ],
)
def test_sigma_and_n_are_reordered_with_their_levels(levels, sigma, n):
    scene = load_scene(set_levels(STATED_SIGMA_SCENE, levels)["scene"])
    assert (scene.noise.sigma, scene.n) == (sigma, n)


def test_an_added_level_inherits_only_a_common_sigma():
    reply = set_levels(STATED_SIGMA_SCENE, (1, 2, 3, 4))
    assert "sigma" not in reply["scene"]["noise"] and "no longer stated" in reply["notice"]
    common = set_levels(type_inputs(STATED_SIGMA_SCENE, {"sigma": "0.2"}), (1, 2, 3, 4))
    assert common["scene"]["noise"]["sigma"] == [0.2] * 4


def test_a_switch_to_gaussian_means_states_no_sigma():
    reply = request_frame(load_scene("rates"), "family", name="gaussian")
    assert "sigma" not in reply["scene"]["noise"] and "σ" not in reply["notice"]


@pytest.mark.parametrize("name", ["curves", "order"])
def test_switching_back_restores_whether_sigma_was_stated(name):
    start = load_scene(name)
    counts = edit_scene(start, "family", name="poisson", agreed=True)
    restored = edit_scene(
        counts, "family", name="gaussian", trail=[to_link(start), to_link(counts)]
    )
    assert restored.noise.is_stated == (name == "order") and restored.noise == start.noise
