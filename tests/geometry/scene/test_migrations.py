"""Each migration step on plain JSON, and the `t` and `u` shorthand at the points of entry."""

import copy
import json
from pathlib import Path

import pytest

from geometry import PRESETS, InputError, compare, load_scene
from geometry.scene import presets
from geometry.scene.migrations import migrate_scene
from geometry.scene.migrations.data_v2 import migrate_grouped_data
from geometry.scene.migrations.formulas_v2 import migrate_formulas
from geometry.scene.migrations.noise_v3 import migrate_noise
from geometry.scene.migrations.range_shorthand import expand_range_shorthand
from geometry.scene.versions import VERSION
from tests.scenes import REFERENCE_DIRECTORY, SEGMENT, make_law_model, make_typed_model
from tests.test_imports import MODULE_PATHS, iter_imports

DRAWN = {"shape": {"kind": "point", "at": [0, 0]}}
T, U = {"name": "t", "range": [0, 1]}, {"name": "u", "range": ["t", 2]}
FROZEN_FILES = {
    f"{file_name}: {name}": entry["file"]
    for file_name in ("version-1", "version-2", "version-3", "stored-data")
    for name, entry in json.loads(
        (REFERENCE_DIRECTORY / f"frozen/{file_name}.json").read_text("utf-8")
    ).items()
}


def apply_step(step, fields):
    """Return `step(fields)`, asserting that it leaves `fields` unchanged and returns plain JSON."""
    original = copy.deepcopy(fields)
    migrated = step(fields)
    assert fields == original
    assert json.loads(json.dumps(migrated)) == migrated
    return migrated


@pytest.mark.parametrize("name", FROZEN_FILES)
def test_frozen_file_migrates_to_json_that_needs_no_further_migration(name):
    migrated = apply_step(migrate_scene, FROZEN_FILES[name])
    assert migrated["version"] == VERSION
    assert migrate_scene(migrated) == migrated


@pytest.mark.parametrize("name", PRESETS)
def test_preset_file_needs_no_migration(name):
    fields = json.loads(Path(presets.__file__).with_name(f"{name}.json").read_bytes())
    assert migrate_scene(fields) == fields


def test_migrations_import_no_current_record():
    package = "geometry.scene.migrations"
    allowed = {"geometry.base.errors", "geometry.base.record", "geometry.scene.versions"}
    allowed |= {"geometry.formulas.grammar", "geometry.formulas.functions"}
    modules = {module for module in MODULE_PATHS if module.startswith(package)}
    assert {
        imported for module in modules for imported in iter_imports(module)
    } - modules == allowed


# Formulas of versions 1 and 2.


def test_implicit_product_after_a_power_becomes_explicit_with_a_notice():
    model = make_typed_model("t", "y = e^-t(t+1)", [0, 1], name="Decay")
    migrated = apply_step(migrate_formulas, {"note": "Mine.", "models": [model]})
    assert migrated["models"][0]["source"]["y"] == "y = e^-t*(t+1)"
    notice = "Read as it was saved: in Decay, y = e^-t(t+1) means y = e^-t*(t+1)."
    assert migrated["note"] == f"Mine.\n{notice}"


def test_constants_with_reserved_names_are_dropped_or_renamed():
    source = {"x": "t", "y": "e*inf", "t": [0, "inf"], "constants": {"e": 1, "inf": 3}}
    migrated = apply_step(migrate_formulas, {"models": [{"source": source}]})
    assert migrated["models"][0]["source"] == {
        "x": "t",
        "y": "e*inf_1",
        "t": [0, "inf_1"],
        "constants": [{"name": "inf_1", "value": 3}],
    }


@pytest.mark.parametrize(("prior", "expected"), [("2", "flat"), ("exp(-x)", "exp(-x)")])
def test_only_a_constant_density_becomes_flat(prior, expected):
    migrated = apply_step(migrate_formulas, {"models": [DRAWN | {"prior": prior}]})
    assert migrated["models"] == [DRAWN | {"prior": expected}]


def test_constants_with_the_same_name_and_value_become_shared():
    source = {"x": "a*t", "y": "b", "t": [0, 1]}
    models = [{"source": source | {"constants": {"a": 1, "b": b}}} for b in (2, 3)]
    *typed, drawn = apply_step(migrate_formulas, {"models": [*models, DRAWN]})["models"]
    assert drawn == DRAWN
    assert [model["source"]["constants"] for model in typed] == [
        [{"name": "a", "value": 1, "shared": True}, {"name": "b", "value": b}] for b in (2, 3)
    ]


# Grouped data of versions 1 and 2.

GROUP_P = {"name": "p", "count": 2, "mean": [2, 3], "points": [[1, 2], [3, 4]]}
GROUP_Q = {"name": "q", "count": 1, "mean": [5, 6], "points": [[5, 6]]}
TOTAL_Q = {"name": "q", "count": 1, "mean": [5, 6]}


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (
            {"rows": "means", "groups": [GROUP_P, GROUP_Q], "order": [0, 1, 0]},
            {"means": [[1, 2], [5, 6], [3, 4]], "n": [[7, 7]] * 3, "groups": [*"pqp"]},
        ),
        (
            {"rows": "repeats", "groups": [GROUP_P, TOTAL_Q], "n": 4},
            {"means": [[2, 3], [5, 6]], "n": [[8, 8], [4, 4]], "groups": [*"pq"]},
        ),
        (
            {
                "rows": "repeats",
                "groups": [GROUP_P | {"n": [2, 3]}, TOTAL_Q | {"n": [9]}],
                "n": "k",
            },
            {
                "means": [[2, 3], [5, 6]],
                "n": [[5, 5], [9, 9]],
                "groups": [*"pq"],
                "columns": {"n": "k"},
            },
        ),
        (
            {
                "rows": "separate",
                "groups": [GROUP_P | {"name": ""}],
                "n": [8, 9],
                "family": "poisson",
            },
            {"means": [[1, 2], [3, 4]], "n": [[8, 9]] * 2, "family": "poisson"},
        ),
        (
            {"rows": "repeats", "groups": [TOTAL_Q, TOTAL_Q]},
            {"means": [[5, 6]] * 2, "n": [[1, 1]] * 2, "groups": ["q 1", "q 2"]},
        ),
        ({"rows": "separate", "groups": [GROUP_P, TOTAL_Q]}, {}),
    ],
    ids=["file order", "totals", "n column", "counts", "repeated name", "omitted rows"],
)
def test_groups_become_arrays_with_a_row_for_each_unit(stored, expected):
    migrated = apply_step(migrate_grouped_data, {"n": 7, "data": stored | {"count": 3}})
    common = {"conditions": ["x", "y"], "family": "gaussian", "count": 3, "key": ""}
    assert migrated == {"n": 7, "data": common | {"rows": stored["rows"]} | expected}


@pytest.mark.parametrize(
    ("noise", "is_kept"),
    [
        ({"sigma": [2, 2], "rho": 0}, True),
        ({"sigma": 2}, True),
        ({"sigma": [2, 2], "rho": 0.1}, False),
        ({}, False),
        ({"family": "poisson"}, False),
    ],
)
def test_estimate_is_kept_only_if_it_equals_the_noise(noise, is_kept):
    estimate = {"freedom": 5, "noise": {"sigma": [2, 2], "rho": 0}}
    fields = {"noise": noise, "data": {"rows": "repeats", "count": 6, "estimate": estimate}}
    data = apply_step(migrate_grouped_data, fields)["data"]
    assert data.get("estimate") == (estimate if is_kept else None)


# Noise up to version 3.

KNOWN = {"estimate": None, "estimate_noise": False}
ESTIMATED = {"estimate": {"freedom": 5, "noise": {"sigma": [2, 2]}}}


@pytest.mark.parametrize(
    ("fields", "changes"),
    [
        ({}, {}),
        ({"data": {"family": "binomial"}}, {}),
        ({"data": {}}, {"data": KNOWN, "noise": {"sigma": 1}}),
        ({"data": {}, "noise": {"sigma": 3}}, {"data": KNOWN}),
        ({"data": ESTIMATED}, {"data": ESTIMATED | {"estimate_noise": True}}),
        (
            {"data": ESTIMATED | {"rows": "means"}},
            {"data": KNOWN | {"rows": "means"}, "noise": {"sigma": 1}},
        ),
    ],
)
def test_noise_stays_known_unless_repeats_hold_an_estimate(fields, changes):
    assert apply_step(migrate_noise, fields) == fields | changes


# The shorthand t and u.


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"t": [0, 1]}, {"parameters": [T]}),
        ({"u": ["t", 2], "t": [0, 1]}, {"parameters": [T, U]}),
        ({"t": None, "u": None, "parameters": [U]}, {"parameters": [U]}),
        ({"t": [0, 1], "parameters": None}, {"parameters": [T]}),
        ({"t": [0, 1], "constants": {"t": 1, "u": 2}}, {"parameters": [T], "constants": {"u": 2}}),
        (
            {"t": [0, 1], "u": ["t", 2], "constants": [{"name": "u", "value": 2}]},
            {"parameters": [T, U], "constants": []},
        ),
    ],
)
def test_t_and_u_become_parameters(source, expected):
    migrated = apply_step(expand_range_shorthand, {"models": [{"source": source}, DRAWN]})
    assert migrated == {"models": [{"source": expected}, DRAWN]}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (make_typed_model("t", "u", [0, 1], [0, 1], prior="flat"), "area"),
        (make_typed_model("t", "u", [0, 1], [0, 1], prior=" Flat"), "area"),
        (make_typed_model("t", "u", [0, 1], [0, 1], prior="t*u"), "t*u"),
        (make_typed_model("t", "u", [0, 1], [0, 1], prior="flat", shape=DRAWN["shape"]), "flat"),
        (make_typed_model("t", "t", [0, 1], prior="flat"), "flat"),
        ({"source": {"law": "t*u", "t": [0, 1], "u": [0, 1]}, "prior": "flat"}, "flat"),
        ({"source": {"x": "t", "y": "u", "parameters": [T, U]}, "prior": "flat"}, "flat"),
    ],
)
def test_flat_becomes_area_only_where_u_gave_it_that_meaning(model, expected):
    assert apply_step(expand_range_shorthand, {"models": [model]})["models"][0]["prior"] == expected


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_shorthand_is_accepted_at_each_point_of_entry_and_never_written(version):
    models = [make_typed_model("t*u", "t", [0, 1], [0, 1], prior="flat"), {"shape": SEGMENT}]
    scene = load_scene({"version": version, "models": models})
    explicit = make_law_model("t*u", "t", t=[0, 1], u=[0, 1])
    assert scene == scene.replace(models=[explicit | {"prior": "area"}, models[1]])
    assert scene == scene.replace(models=models) == scene.replace(models=iter(models))
    assert not {"t", "u"} & scene.to_dict()["models"][0]["source"].keys()
    flat = scene.replace(models=[explicit | {"prior": "flat"}, models[1]])
    assert abs(compare(scene, (0.1, 0.2)).lpr() - compare(flat, (0.1, 0.2)).lpr()) > 0.1


# Invalid input.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"t": 5}, "t: should be a list"),
        ({"t": [0]}, "t.1: is required"),
        ({"t": [1, 0]}, "t.1: t must end above where it starts"),
        ({"u": [0, "1 +"]}, "u.1: "),
        ({"t": None, "u": [0, 1]}, "t: is required with u"),
        ({"parameters": []}, "parameters: take the place of t and u"),
        ({"t": None, "parameters": [T | {"range": [1, 0]}]}, "parameters.0.range.1: t must end"),
        ({"constants": 3}, "constants: should be a list"),
        ({"constants": [{"value": 1}]}, "constants.0.name: is required"),
        ({"constants": {"a": [1]}}, "constants.0.value: should be a number"),
    ],
)
@pytest.mark.parametrize("version", [2, VERSION])
def test_invalid_source_is_named_as_it_was_given(changes, message, version):
    source = {"x": "t", "y": "t", "t": [0, 1]} | changes
    with pytest.raises(InputError) as raised:
        load_scene({"version": version, "models": [DRAWN, {"source": source}]})
    assert str(raised.value).startswith(f"models.1.source.{message}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rows": "all"}, "rows: should be 'repeats', 'separate' or 'means'"),
        ({"groups": [GROUP_P | {"count": 3}]}, "groups.0.points: should have as many entries"),
        ({"groups": [GROUP_P | {"mean": [1, "a"]}]}, "groups.0.mean.1: should be a number"),
        ({"order": [0]}, "order: should name each group"),
        ({"family": "binomial"}, "n: is required for counts"),
        ({"estimate": {"freedom": 5, "noise": {"sigma": [1, 0]}}}, "estimate.noise.sigma.1: must"),
        ({"estimate": {"freedom": 5, "noise": {"rho": 1}}}, "estimate.noise.rho: should be less"),
        ({"count": 1}, "count: should be at least the number of units"),
    ],
)
def test_invalid_grouped_data_are_named_in_the_error(changes, message):
    data = {"rows": "repeats", "count": 2, "groups": [GROUP_P]} | changes
    with pytest.raises(InputError) as raised:
        load_scene({"version": 2, "models": [DRAWN, DRAWN], "data": data})
    assert str(raised.value).startswith(f"data.{message}")
