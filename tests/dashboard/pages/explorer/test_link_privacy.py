"""Links and exports contain no value or label from a table unless the user shares its rows."""

import base64
import io
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest

from geometry import InputError, evaluate, load_scene, to_link
from tests.dashboard.explorer_client import (
    decode_content,
    edit_scene,
    get_text,
    open_table,
    render_scene_lists,
    request_export,
    request_part,
    type_data,
)
from tests.geometry.results.test_unknown_noise import LEVELS, LONG_OPTIONS, build_decay_scene
from tests.studies import encode_table

MARKER, LABELS = 287.53, ["Zelda", "zelda", "Quentin", "Xerxes"]


def decode_link(link):
    payload = re.search(r"#v\d\.([\w-]+)", link)[1]
    return zlib.decompress(base64.urlsafe_b64decode(payload + "==")).decode()


def collect_outputs(scene, table):
    """Return the scene's JSON from `to_json`, a link, the Python export and the NPZ export."""
    python = request_export(scene, "texts", table)["python"]
    links = [
        to_link(scene),
        "".join(re.findall(r"^    '(.*)'$", python, re.MULTILINE)),
        str(np.load(io.BytesIO(decode_content(request_export(scene, "maps.npz", table))))["link"]),
    ]
    return [scene.to_json(), *map(decode_link, links)]


def assert_no_markers(stored, values):
    assert not re.search("|".join(LABELS), stored)
    numbers = np.array([*map(float, re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", stored))])
    assert not np.isclose(numbers[:, None], values, rtol=1e-4, atol=0).any()


def make_wide_table(row_count=12):
    rows = np.random.default_rng(0).normal(0.5, 1, (row_count, 2)).round(5)
    rows[min(7, row_count - 1), 0] = MARKER
    return pd.DataFrame(rows, columns=["x", "y"]).assign(who=np.resize(LABELS, row_count))


@pytest.mark.parametrize("rows", ["repeats", "separate", "means"])
@pytest.mark.parametrize("role", ["unit", "group"])
def test_no_shared_output_contains_a_value_or_a_label(rows, role):
    frame = make_wide_table()
    table = encode_table(frame, x="x", y="y", n="1", **{role: "who"})
    scene = open_table(load_scene("rounded"), table, rows)
    assert str(MARKER) in get_text(request_part(scene, "data", table))
    for stored in collect_outputs(scene, table):
        assert_no_markers(stored, frame[["x", "y"]].to_numpy().ravel())


def test_totals_reproduce_the_verdict_and_count_its_warnings():
    frame = make_wide_table()
    scene = open_table(
        load_scene("curves"), encode_table(frame, x="x", y="y", group="who"), "repeats"
    )
    expected = evaluate("curves", frame, x="x", y="y", group="who", rows="repeats").frame
    results, warnings = evaluate(to_link(scene))
    assert results["log_bayes_factor"].tolist() == pytest.approx(expected["log_bayes_factor"])
    assert results["group"].tolist() == ["Group 1", "Group 2", "Group 3"]
    assert "1 warning about single rows stayed with the table." in warnings
    assert scene.data.group_codes[0] == ["Zelda", "Quentin", "Xerxes"]


@pytest.mark.parametrize("repeats", [1, 2])
def test_totals_of_fewer_than_three_rows_stay_private(repeats):
    t = LEVELS.repeat(repeats)
    frame = pd.DataFrame({"t": t, "y": np.random.default_rng(1).uniform(0.1, 0.9, len(t))})
    table = encode_table(frame, **LONG_OPTIONS)
    scene = open_table(build_decay_scene(), table, "repeats")
    assert "to 1" in get_text(request_part(scene, "verdict", table), "#headline")
    assert "no verdict until a table is given" in get_text(render_scene_lists(scene), "#link-note")

    moved = edit_scene(scene, "probe", by=[0, 0.01], condition=1)
    values = [*frame["y"], *frame.groupby("t")["y"].mean()]
    for variant in scene, moved, edit_scene(moved, "forget_data"):
        assert_no_markers(variant.to_json(), values)
    with pytest.raises(InputError, match="left out of this link"):
        evaluate(to_link(moved))
    assert "left out of this link" in get_text(request_part(load_scene(to_link(scene)), "verdict"))


def test_the_view_of_one_row_stays_private():
    table = encode_table(make_wide_table(1), x="x", y="y", n="1")
    scene = open_table(load_scene("rounded"), table, "repeats")
    assert scene.view.x[0] < MARKER < scene.view.x[1]
    assert load_scene(to_link(scene)).view.x[1] < 10


def test_shared_rows_and_typed_data_are_in_the_link():
    table = encode_table(make_wide_table(), x="x", y="y", group="who")
    scene = open_table(load_scene("curves"), table, "repeats", shared=True)
    scene = edit_scene(scene, "reread", table=table, estimate=False)
    assert all(str(marker) in scene.to_json() for marker in (MARKER, "Quentin"))
    assert "Quentin" not in edit_scene(scene, "reread", table=table, shared=False).to_json()
    typed_scene = type_data(load_scene("rounded"), f"{MARKER}, n = 1", "2, n = 1")
    assert json.loads(typed_scene.to_json())["data"]["means"] == [[MARKER, 2]]
