"""User-set values persist across edits. Defaults and preset values are dropped with their model."""

import numpy as np
import pytest

from geometry import PRESETS, evaluate, load_scene, to_link
from tests.dashboard.explorer_client import edit_scene, request_frame, type_data, type_inputs
from tests.scenes import make_law_model, make_point, make_polyline

DELAYS = (1, 3, 6, 9, 12, 18)
POWER_LAW = "a*delay^(-b)"


def edit_inputs(scene, texts, model=0):
    """Type each text, and pass the scene through a link as the page's undo and reload do."""
    for name, text in texts.items():
        scene = load_scene(to_link(type_inputs(scene, {name: text}, model)))
    return scene


def make_starter_scene(levels=DELAYS):
    conditions = "delay = " + ", ".join(map(str, levels))
    return edit_scene(load_scene("rates"), "type", name="conditions", text=conditions, agreed=True)


def strip_provenance(scene):
    return scene.replace(models=[model.replace(provenance={}) for model in scene.models])


def list_ranges(scene, index=0):
    return {parameter.name: parameter.range for parameter in scene.models[index].parameters}


@pytest.mark.parametrize("value", ["1", "0.5", "0.1", "0.3"])
@pytest.mark.parametrize("formulas", [["k*t "], ["k*t^2"], ["t", "k*t"]])
def test_a_constant_keeps_a_typed_value_that_equals_a_default(value, formulas):
    scene = edit_inputs(load_scene("psychophysics"), {"y": "k*t", "value.k": value})
    scene = edit_inputs(scene, {"high.k": str(2 * float(value))})
    for formula in formulas:
        scene = edit_inputs(scene, {"y": formula})
    assert scene.models[0].source.constant_values["k"] == float(value)


def test_only_a_default_constant_is_dropped_when_it_is_unused():
    scene = edit_inputs(load_scene("psychophysics"), {"y": "j + k*t", "value.k": "1"})
    assert edit_inputs(scene, {"y": "t"}).models[0].source.constant_values == {"a": 3, "k": 1}


def test_a_default_constant_keeps_its_value_while_it_is_used():
    scene = edit_inputs(load_scene("recall"), {"y": "k*t"})
    assert scene.models[0].source.constant_values["k"] == 0.5  # since 1 would leave the plane
    assert edit_inputs(scene, {"y": "k*t/4"}).models[0].source.constant_values["k"] == 0.5


def test_values_without_provenance_are_treated_as_user_set():
    model = make_law_model("t", "k*u", {"k": 0.5}, t=[0, 3], u=[0, 1]) | {"name": "Model 1"}
    start = load_scene({"version": 3, "models": [model, {"shape": make_point(0, 0)}]})
    scene = edit_inputs(edit_inputs(start, {"y": "1", "x": "exp(t)"}), {"x": "t", "y": "k*u"})
    assert scene.models[0].parameters == start.models[0].parameters
    assert scene.models[0].source.constant_values == {"k": 0.5}
    assert edit_scene(start, "anything", model=0).names[0] == "Model 1"

    stored = strip_provenance(load_scene("psychometric"))
    scene = edit_inputs(stored, {"law": "Phi((level - m)/s)"})
    assert scene.models[0].parameters == stored.models[0].parameters
    assert (scene.names, scene.title, scene.note) == (stored.names, stored.title, stored.note)


def test_a_law_typed_over_the_starter_does_not_inherit_its_range():
    counts = np.round(2000 * 0.9 * np.power(DELAYS, -0.7))
    start = edit_inputs(make_starter_scene(), {"law": "a*exp(-b*delay)"}, model=1)
    start = type_data(start, *(f"{count:.0f} of 2000" for count in counts))
    assert list_ranges(start)["b"] == ("0", "0.3")
    reply = request_frame(start, "type", name="law", model=0, text=POWER_LAW)
    scene = load_scene(reply["fragment"])
    assert list_ranges(scene) == {"a": ("0", "1"), "b": ("0", "2")}
    assert reply["notice"].startswith("b’s range of 0 to 0.3 belonged to the old formula")
    assert evaluate(scene).frame["log_bayes_factor"][0] > 50


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a*exp(-delay*b)^2", ("0", "0.001")),
        ("a*exp(-delay/b)", ("0", "10000")),
        ("a*b/(b + delay)", ("0", "10000")),
        ("a*logistic((b - delay)/900)", ("100", "5000")),
        (POWER_LAW, ("0", "2")),
    ],
)
def test_a_default_range_has_the_units_of_its_parameter(formula, expected):
    scene = edit_inputs(make_starter_scene((100, 1000, 5000)), {"law": formula}, model=1)
    assert list_ranges(scene, 1)["b"] == expected


@pytest.mark.parametrize("high", ["0.3", "0.9"])
def test_a_typed_range_persists_when_the_law_changes(high):
    scene = edit_inputs(make_starter_scene(), {"high.b": high, "law": POWER_LAW})
    assert list_ranges(scene)["b"] == ("0", high)


@pytest.mark.parametrize(
    "detour",
    [
        lambda scene: edit_scene(
            edit_scene(scene, "free", model=0, name="b"), "free", model=0, name="b"
        ),
        lambda scene: edit_inputs(edit_inputs(scene, {"prior.b": "gamma(2, 9)"}), {"prior.b": ""}),
        lambda scene: type_inputs(scene, {"conditions": "lag = 1, 3, 6"}),
        lambda scene: edit_inputs(scene, {"law": "0.9*a*exp(-b*delay) + 0.01"}),
    ],
)
def test_a_default_range_keeps_its_provenance_after_other_edits(detour):
    scene = detour(make_starter_scene())
    assert list_ranges(scene)["b"] == ("0", "0.3")
    scene = edit_inputs(scene, {"law": f"a*{scene.conditions.name}^(-b)"})
    assert list_ranges(scene)["b"] == ("0", "2")


@pytest.mark.parametrize("name", ["psychometric", "sleep", "cauchy", "detection"])
def test_whitespace_changes_nothing_else(name):
    start = load_scene(name)
    for index, model in enumerate(start.models):
        field, text = next(iter(model.source.texts.items()))
        scene = edit_inputs(start, {field: text + " "}, index)
        assert edit_inputs(scene, {field: text}, index).to_json() == start.to_json()


def test_changing_a_formulas_literals_keeps_its_parameters_and_name():
    start = load_scene("psychometric")
    scene = edit_inputs(start, {"law": "0.25 + logistic((level - m)/s)*0.7"})
    assert scene.models[0].parameters == start.models[0].parameters
    assert (scene.names, scene.note) == (start.names, start.note)


def test_another_law_drops_the_examples_distributions_name_and_note():
    reply = request_frame(
        load_scene("psychometric"), "type", name="law", model=0, text="m/(1 + s*level)"
    )
    scene = load_scene(reply["fragment"])
    assert [parameter.prior for parameter in scene.models[0].parameters] == [None, None]
    assert (scene.names, scene.title, scene.note) == (("Model 1", "Weibull"), "", "")
    assert "m’s normal(3, 2)" in reply["notice"] and "Logistic is now called" in reply["notice"]


def test_a_preset_range_is_reset_when_its_last_formula_is_replaced():
    x_replaced = edit_inputs(load_scene("recall"), {"x": "1/(1 + a*t)"})
    assert list_ranges(x_replaced) == {"t": ("0.05", "2")}
    both_replaced = edit_inputs(x_replaced, {"y": "1/(1 + b*t)"})
    assert list_ranges(both_replaced) == {"t": ("0", "1")}
    assert (
        both_replaced.models[0].source.constants == x_replaced.models[0].source.constants
    )  # shared delays


REPLACEMENTS = {
    "stroke": {"points": [(0, 0), (1, 1), (2, 0)], "pixels": 400},
    "clicks": {"tool": "point", "points": [(1, 1)]},
    "formula": {},
    "anything": {},
    "remove": {},
    "curves": {"shapes": [make_polyline((0, 0), (1, 1))], "names": ["Drawn"], "fit": False},
}


@pytest.mark.parametrize("op", REPLACEMENTS)
def test_a_replaced_drawing_loses_only_the_texts_of_its_example(op):
    fields = REPLACEMENTS[op] | ({} if op == "curves" else {"model": 0})
    example = load_scene("razor")
    scene = edit_scene(example, op, **fields)
    assert "Point" not in scene.names and {"Line", "Disc"} <= {*scene.names}
    assert (scene.title, scene.note) == ("", "")

    customised = type_inputs(
        edit_inputs(example, {"name": "Point"}), {"title": "Mine", "note": "Why?"}
    )
    scene = edit_scene(customised, op, **fields)
    assert (scene.title, scene.note) == ("Mine", "Why?")
    assert ("Point" in scene.names) == (op not in ("remove", "curves"))


def test_a_value_changed_outside_the_page_is_treated_as_user_set():
    fields = load_scene("murdock").to_dict() | {"note": "Mine"}
    fields["models"][0]["name"] = "Decay"
    fields["models"][0]["source"]["parameters"][1]["range"] = [0, 7]
    scene = edit_inputs(load_scene(fields), {"law": "a/(1 + b*delay)"})
    assert (scene.names[0], scene.note, list_ranges(scene)["b"]) == ("Decay", "Mine", ("0", "7"))


def test_a_link_keeps_every_presets_provenance():
    for name in PRESETS:
        models = load_scene(to_link(load_scene(name))).models
        assert all(model.provenance.example == name and model.has_supplied_name for model in models)
