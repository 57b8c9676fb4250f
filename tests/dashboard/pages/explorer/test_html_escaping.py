"""User-supplied text is HTML-escaped in every reply."""

import pandas as pd
import pytest

from geometry import load_scene
from tests.dashboard.explorer_client import (
    PARTS,
    TABS,
    call_api,
    decode_content,
    edit_scene,
    open_table,
    parse_html,
    parse_reply,
    read_inputs,
    render_scene_lists,
    request_export,
    request_frame,
)
from tests.scenes import make_point, make_polyline, make_typed_model
from tests.studies import encode_table


def add_markup(word):
    """Wrap `word` in markup that adds an element or an attribute wherever it is not escaped."""
    return f"<u>{word}\" u='1' u=\"&lt;</textarea><u>"


def assert_escaped(node):
    assert not node.select("u, [u]")


def make_drawn_scene(rows):
    models = [
        {"shape": make_point(0, 0)},
        {"shape": make_polyline((0, 1), (2, 1))},
        make_typed_model("t", "-t", [0, 1]),
    ]
    scene = {
        "version": 3,
        "noise": {"sigma": 1},
        "title": add_markup("title"),
        "note": add_markup("note"),
        "axes": [add_markup("x"), add_markup("y")],
        "models": [model | {"name": add_markup(index)} for index, model in enumerate(models)],
        "panels": ["winner", "posterior", "fit_2", "lpr_exact"],
    }
    table = pd.DataFrame({add_markup("a"): [0.1, 0.5, 1, 2], add_markup("b"): [0.3, 1, 0.2, 1.1]})
    table[add_markup("group")] = [add_markup(label) for label in "ppqq"]
    table[add_markup("unit")] = [add_markup(label) for label in "ABCD"]
    table = encode_table(table, group=add_markup("group"), unit=add_markup("unit"), n=1)
    return open_table(load_scene(scene), table, rows, shared=True), table


def make_law_scene(condition_count):
    labels = [add_markup(label) for label in "abc"[:condition_count]]
    free = {
        "law": ["a", "2a", "3a"][:condition_count],
        "parameters": [{"name": "a", "range": [0, 1]}],
    }
    models = [
        {"name": add_markup(0), "source": free},
        {"name": add_markup(1), "source": {"law": "0"}},
    ]
    scene = load_scene(
        {"version": 3, "models": models, "conditions": {"values": labels}, "noise": {"sigma": 1}}
    )
    table = pd.DataFrame(
        {add_markup("level"): labels, add_markup("value"): [0.3, 0.2, 1][:condition_count]}
    )
    table = encode_table(table, condition=add_markup("level"), value=add_markup("value"), n=4)
    return open_table(scene, table, "repeats"), table


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (make_drawn_scene, "repeats"),
        (make_drawn_scene, "separate"),
        (make_law_scene, 1),
        (make_law_scene, 3),
    ],
)
def test_user_text_is_escaped_in_every_tab_part_and_report(make, argument, set_limits):
    set_limits(report_seconds=0.1)
    scene, table = make(argument)
    replies = [request_frame(scene, tab=tab) for tab in TABS]
    replies += [call_api("part", scene=scene, part=name, table=table) for name in PARTS]
    replies += [
        request_frame(edit_scene(scene, "forget_data").replace(view={"x": [50, 60], "y": [50, 60]}))
    ]
    replies += [call_api("hover", scene=scene, at=[0.5, 0.5])]
    replies += [call_api("file", scene=scene, content=table["content"])]
    document = parse_html(
        "".join(fragment for reply in replies for fragment in reply.get("html", {}).values())
    )
    report = parse_html(decode_content(request_export(scene, "report.html", table)))
    assert len(document.select("[id^=verdict], #terms, #scorecard, #cells")) >= 3
    for node in document, report:
        assert_escaped(node)
        assert all(name in node.text for name in (*scene.names, *scene.data.conditions))


def test_input_values_round_trip():
    texts, scene = {"title": add_markup("title"), "note": add_markup("note")}, load_scene("nested")
    for name, text in texts.items():
        scene = edit_scene(scene, "type", name=name, text=text)
    document = parse_reply(
        request_frame(scene, "type", model=0, name="name", text=add_markup("name"))
    )
    assert_escaped(document)
    assert read_inputs(document).items() >= (texts | {"name": add_markup("name")}).items()


def test_a_formula_stored_with_a_shape_is_escaped():
    model = make_typed_model("t", add_markup("y"), [0, 1]) | {"shape": make_point(0, 0)}
    document = render_scene_lists(load_scene({"version": 3, "models": [model, model]}))
    assert_escaped(document)
    assert read_inputs(document)["y"] == add_markup("y")
