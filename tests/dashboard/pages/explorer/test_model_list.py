"""Adding, removing, reordering and renaming models, and their prior probabilities."""

import pytest

from geometry import InputError, load_scene, to_link, verdict_at
from tests.dashboard.explorer_client import (
    edit_scene,
    get_text,
    parse_reply,
    render_scene_lists,
    request_frame,
)


def make_scene_with_models(model_count):
    scene = load_scene("rounded")
    while len(scene.models) < model_count:
        scene = edit_scene(scene, "add")
    return scene


def make_scene_with_shapes(*shapes):
    return make_scene_with_models(len(shapes)).replace(
        models=[{"shape": shape} for shape in shapes]
    )


@pytest.mark.parametrize("name", ["nested", "razor", "recall", "psychophysics-free"])
@pytest.mark.parametrize("edit", [{"op": "add"}, {"op": "duplicate", "model": 0}], ids=str)
def test_adding_up_to_six_models_and_removing_them_restores_a_preset(name, edit):
    scene = start = load_scene(name)
    while len(scene.models) < 6:
        scene = edit_scene(scene, **edit)
    assert len(set(scene.names)) == 6
    assert scene.panels == start.panels
    assert (
        edit["op"] == "duplicate"
        or len({(model.shape, model.source) for model in scene.models}) == 6
    )
    with pytest.raises(InputError, match="at most 6 models"):
        edit_scene(scene, **edit)
    while len(scene.models) > len(start.models):
        scene = edit_scene(scene, "remove", model=len(scene.models) - 1)
    assert scene.models == start.models
    assert scene.probabilities == pytest.approx(start.probabilities, abs=1e-14)


def test_duplicates_have_distinct_shapes():
    scene = edit_scene(
        edit_scene(make_scene_with_models(2), "duplicate", model=0), "duplicate", model=0
    )
    assert len({model.shape for model in scene.models}) == 4


def test_a_removal_renumbers_the_pair_and_the_maps():
    panels = ("winner", "fit_4", "volume_2", "lpr_exact")
    scene = make_scene_with_models(4).replace(
        pair=(4, 2), panels=panels, prior=(0.1, 0.5, 0.1, 0.3)
    )
    reduced = edit_scene(scene, "remove", model=1)
    assert reduced.pair_names == (scene.names[3], scene.names[0])
    assert reduced.panels == ("winner", "fit_3", "lpr_fia", "lpr_exact")
    assert reduced.probabilities == pytest.approx([0.2, 0.2, 0.6])
    assert edit_scene(scene, "remove", model=0).pair_names == scene.pair_names


@pytest.mark.parametrize(
    ("model", "reason"), [(0, "needs two models"), (2, "no longer in the scene")]
)
def test_removing_a_required_or_missing_model_is_rejected(model, reason):
    with pytest.raises(InputError, match=reason):
        edit_scene(make_scene_with_models(2), "remove", model=model)


def read_probabilities(scene):
    return [element["value"] for element in render_scene_lists(scene).select("[name=chance]")]


def test_a_typed_probability_rescales_the_others():
    scene = make_scene_with_models(3).replace(prior=(0.2, 0.2, 0.6))
    updated = edit_scene(scene, "type", model=0, name="chance", text="0.61234")
    assert updated.probabilities == pytest.approx([0.61234, 0.38766 / 4, 0.38766 * 3 / 4])
    assert (read_probabilities(updated)[0], read_probabilities(make_scene_with_models(3))[0]) == (
        "61.234%",
        "33.3%",
    )
    with pytest.raises(InputError, match="more than 0% and less than 100%"):
        edit_scene(scene, "type", model=0, name="chance", text="100")


@pytest.mark.parametrize("order", [range(6), [5, 2, 0, 4, 1, 3]])
@pytest.mark.parametrize("expected", [[5, 10, 15, 20, 22.5, 27.5], [90, 6, 1, 1, 1.5, 0.5]])
def test_six_priors_typed_in_turn_stay_as_typed(order, expected):
    scene, typed_colours = edit_scene(make_scene_with_models(6), "up", model=3), []
    for colour in order:
        typed_colours.append(colour)
        percentage = f"{expected[colour]}%"
        scene = edit_scene(
            scene, "type", model=colour, name="chance", text=percentage, typed_chances=typed_colours
        )
    assert read_probabilities(scene) == [f"{expected[colour]}%" for colour in scene.colours]


def read_colours(scene):
    return {
        get_text(item, ".name"): item["style"]
        for item in render_scene_lists(scene, 2).select("#models li")
    }


def test_removing_and_reordering_keep_each_models_colour_and_probability():
    start = make_scene_with_models(4).replace(prior=(0.1, 0.2, 0.3, 0.4))
    moved = edit_scene(edit_scene(start, "down", model=0), "up", model=3)
    assert moved.names == tuple(start.names[index] for index in (1, 0, 3, 2))
    assert (read_colours(moved), read_probabilities(moved)) == (
        read_colours(start),
        ["20%", "10%", "40%", "30%"],
    )
    assert moved.pair_names == start.pair_names
    reduced = load_scene(to_link(edit_scene(moved, "remove", model=1)))
    assert read_colours(reduced).items() < read_colours(start).items()
    assert {*read_colours(edit_scene(reduced, "add")).values()} == {*read_colours(start).values()}


def test_a_reordered_or_new_model_is_active():
    for op, name in ("down", "Model 1"), ("duplicate", "Model 3"):
        document = parse_reply(
            request_frame(
                make_scene_with_shapes(*[{"kind": "point", "at": (0, 0)}] * 2), op, model=0
            )
        )
        assert get_text(document, "#models .active .name") == name


def test_pair_menu_values_are_independent_of_model_index():
    scene = make_scene_with_models(5)
    choice = render_scene_lists(scene).select_one(
        "[name='pair.0'] option:-soup-contains('Model 4')"
    )["value"]
    scene = edit_scene(edit_scene(scene, "remove", model=2), "type", name="pair.0", text=choice)
    assert (
        scene.pair_names[0]
        == get_text(render_scene_lists(scene), "[name='pair.0'] [selected]")
        == "Model 4"
    )


def test_names_stay_distinct():
    scene = make_scene_with_models(3)
    with pytest.raises(InputError, match="another model has this name"):
        edit_scene(scene, "type", model=0, name="name", text=f" {scene.names[1].upper()}")
    scene = edit_scene(scene, "type", model=2, name="name", text="Model 1")
    scene = edit_scene(scene, "type", model=1, name="name", text="model 4")
    for edit in (
        {"op": "type", "model": 0, "name": "name", "text": ""},
        {"op": "add"},
        {"op": "duplicate", "model": 2},
        {"op": "anything", "model": 2},
        {"op": "anything", "model": 3},
    ):
        scene = edit_scene(scene, **edit)
        assert len({name.casefold() for name in scene.names}) == len(scene.models), scene.names


def test_adding_a_third_model_keeps_the_four_maps():
    scene = make_scene_with_models(2).replace(panels=("volume", "lpr_bic", "fit_2", "error_fia"))
    maps = parse_reply(request_frame(scene, "add")).select(".map")
    assert tuple(element["data-name"] for element in maps) == scene.panels


def test_the_anything_edit_renames_only_a_model_with_a_default_name():
    scene = edit_scene(make_scene_with_models(3), "type", model=0, name="name", text="Mine")
    assert edit_scene(scene, "anything", model=0).names == scene.names
    assert edit_scene(scene, "anything", model=2).names[2] == "Anything"


@pytest.mark.parametrize(("op", "new"), [("formula", "a formula"), ("anything", "another drawing")])
def test_a_drawing_is_not_replaced_without_a_notice(op, new):
    scene = edit_scene(make_scene_with_models(2), "type", model=1, name="name", text="Mine")
    assert request_frame(scene, op, model=1)["notice"] == f"Mine’s drawing was replaced by {new}."
    assert request_frame(scene, "place", model=1, by=(1, 0))["notice"] == ""


def test_the_sentence_names_a_leader_outside_the_pair():
    scene = make_scene_with_shapes(*({"kind": "point", "at": (x, 0)} for x in (-1, 0, 2)))
    verdict = verdict_at(scene, (2, 0))
    assert (verdict.leader, verdict.winner) == (2, 1)
    assert verdict.sentence.startswith("Model 3 is the most probable")
    assert "Between Model 1 and Model 2, the comparison favours Model 2" in verdict.sentence
    assert verdict_at(scene, (-1, 0)).sentence.startswith("Between Model 1 and Model 2, the")
    assert verdict_at(scene, (1, 0)).leader is None
    duplicated = scene.replace(
        models=[*scene.models, scene.models[2].replace(name="Twin")], prior=0.5
    )
    tied = verdict_at(duplicated, (2, 0))
    assert tied.leader is None
    assert tied.sentence.startswith("Model 3 and Twin are the most probable, at about")


def test_a_drawn_model_has_a_text_description():
    scene = make_scene_with_shapes(*[{"kind": "polyline", "points": [(0, 0), (1, 0), (1, 1)]}] * 2)
    assert get_text(render_scene_lists(scene), "#definition .hint") == "A line of 2 straight pieces"
