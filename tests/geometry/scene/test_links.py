"""Scene links and files: frozen formats, round trips and corrupt input."""

import base64
import json
import textwrap
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geometry import PRESETS, InputError, compare, compare_grid, load_scene, to_link
from geometry.results.results import Results
from geometry.scene.links import from_link
from tests.scenes import CURVES, assert_exact_close, make_pair_scene

# Stored links and files must always load. Add entries to these files, but never change one.
FROZEN, FROZEN_2, FROZEN_3 = (
    json.loads((Path(__file__).parents[2] / f"reference/frozen/{name}.json").read_text("utf-8"))
    for name in ("version-1", "version-2", "version-3")
)
LINK = to_link(load_scene("rounded"), "https://lab.example/occam/")


def encode_payload(data, version=1):
    return f"#v{version}." + base64.urlsafe_b64encode(zlib.compress(data)).decode().rstrip("=")


def contains_fields(actual, expected):
    if isinstance(expected, dict):
        return all(contains_fields(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(contains_fields(*pair) for pair in zip(actual, expected, strict=True))
    return actual == expected


def to_expected_model(model):
    """Return a stored model with its `t` and `u` as parameters, and its prior's current name."""
    source = dict(model.get("source", {}))
    if "t" not in source:
        return model
    if "u" in source and model.get("prior") == "flat":
        model = model | {"prior": "area"}
    parameters = [{"name": name, "range": source.pop(name)} for name in "tu" if name in source]
    return model | {"source": source | {"parameters": parameters}}


def to_expected_fields(fields):
    """Leave out the version, and data that list their groups, whose verdict is checked instead."""
    fields = fields | {"models": [*map(to_expected_model, fields["models"])]}
    is_grouped = "conditions" not in fields.get("data", {"conditions": ()})
    migrated = {"version", "data"} if is_grouped else {"version"}
    return {name: value for name, value in fields.items() if name not in migrated}


@pytest.mark.parametrize("name", FROZEN)
def test_frozen_version_1_links_and_files_load_without_loss(name, tmp_path):
    frozen = FROZEN[name]
    (tmp_path / "scene.json").write_text(json.dumps(frozen["file"]))
    for scene in load_scene(frozen["link"]), load_scene(tmp_path / "scene.json"):
        assert contains_fields(scene.model_dump(mode="json"), to_expected_fields(frozen["file"]))
        result = compare(scene, frozen["mean"])
        assert_exact_close([result.lpr("exact"), result.lpr("fia")], frozen["lpr"])


@pytest.mark.parametrize(
    ("version", "name"), [*((2, name) for name in FROZEN_2), *((3, name) for name in FROZEN_3)]
)
def test_frozen_version_2_and_3_links_and_files_load_without_loss(version, name, tmp_path):
    frozen = {2: FROZEN_2, 3: FROZEN_3}[version][name]
    (tmp_path / "scene.json").write_text(json.dumps(frozen["file"]))
    assert f"#v{version}." in frozen["link"]
    for scene in load_scene(frozen["link"]), load_scene(tmp_path / "scene.json"):
        assert contains_fields(scene.model_dump(mode="json"), to_expected_fields(frozen["file"]))
        result = compare(scene.to_known_noise(), frozen["mean"])  # as those versions' maps did
        assert result.lpr("exact") == pytest.approx(frozen["lpr"][0], abs=1e-4)
        assert result.lpr("fia") == pytest.approx(frozen["lpr"][1], abs=1e-2)  # a trace's curvature
        if scene.data:
            verdict = Results.from_scene(scene)[0].verdict
            assert verdict.lpr_exact == pytest.approx(frozen["data_lpr"], abs=1e-4)


@pytest.mark.parametrize(
    "scene", [*PRESETS, *map(make_pair_scene, CURVES.values())], ids=[*PRESETS, *CURVES]
)
def test_a_link_gives_the_same_numbers_bit_for_bit(scene):
    scene = load_scene(scene)
    reloaded = load_scene(to_link(scene))
    assert reloaded == scene
    assert compare_grid(reloaded, 9).to_frame().equals(compare_grid(scene, 9).to_frame())


def test_the_payload_is_the_scenes_json():
    payload = LINK.partition("#v4.")[2]
    assert (
        json.loads(zlib.decompress(base64.urlsafe_b64decode(payload + "==")))["title"] == "Rounded"
    )


@pytest.mark.parametrize(
    "mangled",
    [
        LINK + ".",
        f"<{LINK}>",
        f"See ({LINK}), and tell me.",
        f"{LINK} is what I meant",
        "\r\n".join(textwrap.wrap(LINK, 25)),
        "\n> ".join(textwrap.wrap(LINK, 60)),
        LINK.replace("#", "%23"),
        LINK[:90] + "%0A%20" + LINK[90:],
        LINK.partition("#")[2],
    ],
)
def test_links_mangled_by_mail_and_chat_programs_load(mangled):
    assert load_scene(mangled) == load_scene("rounded")


def test_every_truncated_link_is_detected():
    for end in range(len("https://lab.example/"), len(LINK)):
        with pytest.raises(InputError, match="cut"):
            load_scene(LINK[:end])


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (encode_payload(b"{}", 5), "newer Occam Canvas"),
        (encode_payload(b" " * 50_000_000), "limit of 1 MB"),
        ("#v4." + "A" * 3_000_000, "limit of 1 MB"),
        (encode_payload(b"[" * 100_000), "not valid JSON"),
        (encode_payload(b"\xff\xfe\xfd"), "not valid JSON"),
        (encode_payload(b"[]"), "JSON object"),
        (LINK[:80] + LINK[81:], "damaged|cut"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_link_is_rejected(link, message):
    with pytest.raises(InputError, match=message):
        load_scene(link)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_with_windows_encodings_load(encoding, tmp_path):
    (tmp_path / "scene.json").write_text(load_scene("forgetting").to_json(), encoding)
    assert load_scene(str(tmp_path / "scene.json")) == load_scene("forgetting")


def assert_valid_or_input_error(load):
    try:
        scene = load()
    except InputError as error:
        assert 0 < len(str(error)) < 600
    else:
        assert np.isfinite(compare_grid(scene, 3).lpr("exact")).all()
        assert load_scene(to_link(scene)) == scene


@settings(max_examples=200)
@given(st.integers(0, len(LINK)), st.integers(0, 3), st.text(max_size=3))
def test_mutated_link_loads_or_raises_input_error(start, removed, inserted):
    assert_valid_or_input_error(
        lambda: from_link(LINK[:start] + inserted + LINK[start + removed :])
    )


def iter_nested_keys(value):
    """Yield (container, key) for every item of the nested JSON `value`."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from iter_nested_keys(value[key])


EXTREMES = st.sampled_from([0, -1, 1e-300, 1e-39, 1e-12, 1 - 1e-16, 360, 1e6, 1e39, 1e300, 10**400])
VALUES = (
    EXTREMES
    | st.floats()
    | st.none()
    | st.booleans()
    | st.text(max_size=5)
    | st.lists(EXTREMES, max_size=3)
)


@settings(max_examples=600)
@given(st.sampled_from(sorted(FROZEN)), st.data())
def test_mutated_scene_loads_or_raises_input_error(name, data):
    fields = json.loads(json.dumps(FROZEN[name]["file"]))
    for _ in range(data.draw(st.integers(1, 2))):
        container, key = data.draw(st.sampled_from(list(iter_nested_keys(fields))))
        container[key] = data.draw(VALUES)
    assert_valid_or_input_error(lambda: load_scene(encode_payload(json.dumps(fields).encode())))


PATH_TOKENS = [
    *"MLHVCSQTAZlcaz",
    *["0", "1", "-2", ".5", "1"] * 6,
    "1e-30",
    "1e-300",
    "1e30",
    "-",
    "e",
    ",",
]


@settings(max_examples=300)
@given(
    st.sampled_from(["A 1 2 0 0 1 2 1", "C 0 1 2 2 1 0 S 1 1 0 0", "Q 1 1 2 0 T 3 0 Z"]), st.data()
)
def test_mutated_path_loads_or_raises_input_error(d, data):
    tokens = f"M 0 0 {d}".split()
    for _ in range(data.draw(st.integers(1, 3))):
        tokens[data.draw(st.integers(0, len(tokens) - 1))] = data.draw(st.sampled_from(PATH_TOKENS))
    assert_valid_or_input_error(lambda: make_pair_scene({"kind": "path", "d": " ".join(tokens)}))
