"""The `Data` record: parsing, warnings, and storage in a scene."""

import copy
import json

import numpy as np
import pandas as pd
import pytest

from geometry import InputError, Scene, evaluate, load_scene, to_link
from geometry.base.errors import AmbiguousInputError
from geometry.files import read_curves
from geometry.files.gathering import far_values
from geometry.files.text_input import format_data_texts, parse_condition_summary, parse_data_texts
from geometry.results.diagnostics.dispersion import check_equal_variance
from geometry.results.evaluation import build_results
from geometry.results.results import Results
from geometry.scene.data import Data
from tests.geometry.scene.test_links import iter_nested_keys
from tests.scenes import REFERENCE_DIRECTORY
from tests.studies import LAYOUTS_DIRECTORY

POINT, RATES, TUNING = map(load_scene, ("point", "rates", "tuning"))
MEANS = load_scene(LAYOUTS_DIRECTORY / "means.json")

# Row numbering.


def test_rows_keep_the_files_numbers_after_one_is_skipped():
    table = b"Pilot\n\nx,y,trials\n5,9,20\nNA,3,20\n0,0,0\n7,8,20"
    results = build_results(RATES, table, rows="means", n="trials")
    assert results.frame["row"].tolist() == [4, 7]
    assert [result.name for result in results] == ["row 4", "row 7"]
    assert results.notes == [
        "Skipped 1 row with no trials (row 6).",
        "Skipped 1 row with a missing value (row 5).",
    ]


def test_unit_without_trials_is_skipped_and_others_keep_their_names():
    table = b"who,arm,k,n\nAnn,0,5,9\nAnn,1,6,9\nBob,0,0,0\nBob,1,2,9\nCy,1,1,4\nCy,0,3,4"
    options = {"condition": "arm", "value": "k", "n": "n", "unit": "who"}
    frame, warnings = evaluate(RATES, table, rows="means", **options)
    assert frame[["unit", "x"]].values.tolist() == [["Ann", 5 / 9], ["Cy", 0.75]]
    assert warnings == [
        "Skipped 1 row with no trials (row 4).",
        "Skipped 1 row whose unit or group lacks a condition (row 5).",
    ]


def test_missing_value_drops_a_pair_but_one_value_of_independent_groups():
    table = b"x,y\n4,5\nNA,6\n5,7\n-99,5"
    for options, n in ({}, [2, 2]), ({"independent": True}, [2, 4]):
        results = build_results(MEANS, table, rows="repeats", missing=-99, **options)
        assert results.evaluated_units.n.tolist() == [n]
        assert "(rows 3, 5)" in results.notes[0]


# DataFrames and arrays.


def read_first_mean(data, scene=POINT, **options):
    return evaluate(scene, data, rows="repeats", **options).frame.loc[0, ["x", "y"]].tolist()


def test_a_dataframe_is_read_by_name():
    assert read_first_mean(pd.DataFrame({"y": [1.0, 2], "x": [5.0, 7]})) == [6, 1.5]
    assert read_first_mean(pd.DataFrame({"treated": [9], "control": [3]}), RATES, n=10) == [
        0.3,
        0.9,
    ]


def test_dot_as_missing_value_does_not_select_the_id_column():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "a": ["0.5", ".", "1.5", "1"], "b": [2.0, 3, 4, 3]})
    with pytest.raises(AmbiguousInputError, match="which columns"):
        read_first_mean(frame)
    assert read_first_mean(frame, unit="id") == [1, 3]


@pytest.mark.parametrize("kind", [bool, "boolean", object])
def test_boolean_columns_are_outcomes(kind):
    frame = pd.DataFrame({"a": [True, False, False, False], "b": [True, True, False, True]})
    assert read_first_mean(frame.astype(kind), RATES) == [0.25, 0.75]


@pytest.mark.parametrize(
    "data",
    [
        np.ma.masked_equal([[1, 2], [-99, 50], [3, 4]], -99),
        np.ma.masked_invalid([[1, 2], [np.nan, 50], [3, 4]]),
        pd.DataFrame({"x": pd.array([1, None, 3], "Int64"), "y": [2, 50, 4]}),
        pd.DataFrame({"x": pd.Categorical([1, None, 3]), "y": [2, 50, 4]}),
    ],
)
def test_masked_and_missing_values_are_skipped_and_reported(data):
    assert read_first_mean(data) == [2, 3]
    assert "missing value (row 2)" in evaluate(POINT, data, rows="repeats").warnings[0]


# Typed data.


@pytest.mark.parametrize(
    ("scene", "text", "expected"),
    [
        *(
            (RATES, text, (14 / 30, 30, None))
            for text in ("14 of 30", "14/30", "47% of 30", " 14 out of 30 trials")
        ),
        (RATES, "1,400 of 3,000", (14 / 30, 3000, None)),
        (RATES, "0 of 1", (0, 1, None)),
        (TUNING, "12 in 843.6", (12 / 843.6, 843.6, None)),
        (MEANS, "4.8, n = 6", (4.8, 6, None)),
        (MEANS, "M = −4,8; SD = 0,6; N = 6", (-4.8, 6, 0.6)),
        (MEANS, "0.1234567890123 (SD 0.6), n=6", (0.1234567890123, 6, 0.6)),
    ],
)
def test_typed_data_parse_exactly_and_round_trip(scene, text, expected):
    assert parse_condition_summary(text, scene.noise) == expected
    data = parse_data_texts([text, text], scene.noise)
    assert (
        parse_data_texts(format_data_texts(data, scene.noise, len(scene.conditions)), scene.noise)
        == data
    )


@pytest.mark.parametrize(
    ("scene", "text", "message"),
    [
        (RATES, "14", "add the trials"),
        (RATES, "31 of 30", "more than its 30"),
        (RATES, "14.5 of 30", "whole count"),
        (RATES, "45% of 30", "whole count"),
        (RATES, "-1 of 30", "whole count"),
        (RATES, "14 of 30.5", "whole number"),
        (RATES, "0 of 0", "whole number"),
        (RATES, "14 of 30 or 31", "written as"),
        (RATES, "1e999 of 30", "whole count"),
        (TUNING, "12", "add the exposure"),
        (MEANS, "4.8", "add the n"),
        (MEANS, "4.8 ± 0.6, n = 6", "written as"),
        (MEANS, "4.8, SD 0.6, n = 1", "n of 2 or more"),
        (MEANS, "1,250, n = 6", "could mean"),
    ],
)
def test_invalid_typed_data_are_rejected(scene, text, message):
    with pytest.raises(InputError, match=message):
        parse_condition_summary(text, scene.noise)


# Warnings about the values.

SCORES = np.random.default_rng(0).normal(5, 0.8, (12, 2)).round(1)


@pytest.mark.parametrize("code", [-99, 999, 52.0])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimate_noise": True},
        {"independent": True, "estimate_noise": True},
        {"rows": "means"},
    ],
)
def test_outlier_is_reported_with_its_row(code, options):
    table = pd.DataFrame(SCORES, columns=["before", "after"])
    table.loc[[3, 7], "after"] = code
    file, options = table.to_csv(index=False).encode(), {"rows": "repeats"} | options
    formatted_code = f"{code:g}".replace("-", "−")
    warnings = " ".join(evaluate(MEANS, file, **options).warnings)
    assert f"In after, {formatted_code} in row 5 and {formatted_code} in row 9 lie far" in warnings
    assert "far from" not in " ".join(evaluate(MEANS, file, missing=code, **options).warnings)


def test_outlying_count_is_reported():
    warnings = evaluate(
        TUNING, [[3, 4], [5, 2], [4, 999], [2, 6], [3, 3]], rows="separate"
    ).warnings
    assert any("In y, 999 in row 3 lies far" in warning for warning in warnings)


@pytest.mark.parametrize("size", [3, 5, 10, 100])
def test_outlier_check_has_a_low_false_alarm_rate(size):
    samples = np.random.default_rng(size).normal(50, 10, (2000, size))
    assert sum(far_values(sample).any() for sample in samples) <= 3
    assert sum(far_values(sample.round()).any() for sample in samples) <= 3


def build_two_group_data(n, sds):
    df = np.subtract([n], 1)
    fields = {"n": [n], "means": [[0, 0]], "df": df, "squares": df * np.square(sds)}
    return Data.parse({"conditions": ("a", "b"), "paired": False} | fields)


@pytest.mark.parametrize("n", [(3, 3), (3, 30), (5, 5), (6, 11), (100, 100)])
def test_unequal_variance_check_has_a_low_false_alarm_rate(n):
    df = np.subtract(n, 1)
    sds = np.sqrt(np.random.default_rng(0).chisquare(df, (2000, 2)) / df)
    # At one in a thousand, 2,000 tables give more than 7 alarms less than once in 900.
    assert (
        sum(
            bool(check_equal_variance(build_two_group_data(n, sd_pair), MEANS.noise))
            for sd_pair in sds
        )
        <= 7
    )


@pytest.mark.parametrize("estimate_noise", [False, True])
def test_very_unequal_variances_trigger_a_warning(estimate_noise):
    table = b"arm,mean,sd,n\na,4.8,0.2,12\nb,5.9,1.1,9"
    options = {"condition": "arm", "value": "mean", "sd": "sd", "n": "n"}
    warnings = evaluate(MEANS, table, estimate_noise=estimate_noise, **options).warnings
    assert "an SD of 1.1 in b, against 0.2 in a" in warnings[-1]
    assert not evaluate(
        MEANS.replace(noise={"sigma": [0.2, 1.1]}), table, x="a", **options
    ).warnings


def test_separately_sorted_columns_trigger_a_warning():
    options = {"rows": "repeats", "estimate_noise": True}
    assert "sorted" in " ".join(evaluate(MEANS, np.sort(SCORES, axis=0), **options).warnings)
    assert not evaluate(MEANS, SCORES, **options).warnings


# A digitiser's tables.


@pytest.mark.parametrize(
    "table",
    [
        "x;Up;Down\n0;0;3\n1;1,5;\n2;2;1\n3;;0,5",
        "x,Up\n0,0\n1,1.5\n2,2\n\nx,Down\n0,3\n2,1\n3,0.5",
        "Up\nx,y\n0,0\n1,1.5\n2,2\n\nDown\nx,y\n0,3\n2,1\n3,0.5",
        "# Up\n0 0\n1 1.5\n2 2\n\n# Down\n0 3\n2 1\n3 0.5",
        "Up,,Down,\nX,Y,X,Y\n0,0,0,3\n1,1.5,2,1\n2,2,3,0.5",
    ],
)
def test_a_digitisers_table_gives_two_named_curves(table):
    names, (up, down), notes = read_curves(table.encode())
    assert (names, notes) == (["Up", "Down"], [])
    assert (up.points, down.points) == (((0, 0), (1, 1.5), (2, 2)), ((0, 3), (2, 1), (3, 0.5)))


# Data in a scene. The frozen ones, with their verdicts, were written before format version 3.

STORED = json.loads((REFERENCE_DIRECTORY / "frozen/stored-data.json").read_text("utf-8"))


@pytest.mark.parametrize("name", STORED)
def test_data_stored_in_versions_1_and_2_keep_their_verdicts(name):
    stored = STORED[name]
    scene = load_scene(to_link(load_scene(stored["file"])))
    assert scene == load_scene(stored["file"]) and scene.version == 4
    assert evaluate(scene).frame["lpr_exact"].tolist() == pytest.approx(stored["lpr"], abs=1e-7)


def test_migration_disables_noise_estimation_if_the_noise_was_edited():
    stored = STORED["estimated noise, totals"]["file"]
    assert Results.from_scene(load_scene(stored)).unknown_noise
    edited = stored | {"noise": stored["noise"] | {"rho": 0.1}}
    assert not Results.from_scene(load_scene(edited)).unknown_noise


def test_the_record_holds_any_number_of_conditions():
    fields = {
        "conditions": list("abc"),
        "count": 2,
        "n": [[1] * 3] * 2,
        "means": [[1, 2, 3], [3, 4, 9]],
    }
    assert Data.parse(fields).pooled.means.tolist() == [[2, 3, 6]]


@pytest.mark.parametrize("count", [1, 3])
def test_evaluate_rejects_data_with_a_different_condition_count(count):
    data = {"conditions": list("abc"[:count]), "n": [[1] * count], "means": [[1] * count]}
    scene = POINT.replace(data=data, probe=None)
    assert scene.probe_mean == POINT.replace(probe=None).probe_mean
    with pytest.raises(InputError, match=f"have {count} condition"):
        evaluate(scene)


def serialise_scene_with_data(scene, table, **options):
    return scene.replace(data=build_results(scene, table, **options).data).to_dict()


GROUPED = pd.DataFrame(SCORES[:6], columns=["x", "y"]).assign(who=[*"abcdef"], g=[*"pqpppp"])
VALID_SCENES = {
    "pairs": serialise_scene_with_data(
        MEANS, GROUPED, rows="repeats", group="g", unit="who", estimate_noise=True
    ),
    "groups": serialise_scene_with_data(
        MEANS, LAYOUTS_DIRECTORY / "groups-coded.csv", condition="group", estimate_noise=True
    ),
    "counts": serialise_scene_with_data(RATES, [[3, 9], [20, 11]], rows="separate"),
    "rates": serialise_scene_with_data(TUNING, [[3, 9], [20, 11]], rows="repeats"),
    "categories": serialise_scene_with_data(
        load_scene("hardy-weinberg"), [[3, 9], [20, 11]], rows="means"
    ),
    "older counts": STORED["poisson means"]["file"],
    "older estimate": STORED["estimated noise, totals"]["file"],
}
INVALID_VALUES = [
    None,
    True,
    -1,
    0,
    0.3,
    7,
    1e-300,
    1e30,
    1e100,
    10**400,
    "",
    "x",
    "means",
    "poisson",
]
INVALID_VALUES += [
    [],
    [[]],
    [1],
    ["x"],
    [[1, 2]],
    [[1], [2, 3]],
    [[[1, 2]]],
    [[0, 0]],
    {},
    {"a": 1},
]


def generate_corruptions(fields):
    """Yield `fields` with each item of its data replaced by each invalid value, then deleted."""
    fields = copy.deepcopy(fields)
    for container, key in [(fields, "data"), *iter_nested_keys(fields["data"])]:
        if isinstance(key, int) and key > 1:
            continue
        original = copy.copy(container)
        for value in INVALID_VALUES:
            container[key] = value
            yield fields
        del container[key]
        yield fields
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(original)


@pytest.mark.parametrize("name", VALID_SCENES)
def test_corrupt_data_raise_input_error_or_evaluate(name):
    for fields in generate_corruptions(VALID_SCENES[name]):
        try:
            scene = Scene.parse(fields)
            assert np.isfinite(scene.probe_mean).all() and len(scene.plane_labels) == 2
            results = Results.from_scene(scene)
            assert results[results.shown_index].verdict.sentence and len(results.frame) == len(
                results
            )
            assert all(results.warnings) and results.map_scene
        except InputError as error:
            assert 0 < len(str(error)) < 600
