"""Each layout or export format of a study gives the same result, or an ambiguity error."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geometry import InputError, compare, evaluate, load_scene
from geometry.base.errors import AmbiguousInputError
from geometry.files.roles import options_for, suggested_roles
from geometry.files.tables import Table
from geometry.results.evaluation import build_results
from tests.studies import LAYOUTS_DIRECTORY

RATES, GENES = load_scene("rates"), load_scene("hardy-weinberg")
MEANS, INCIDENCE = (
    load_scene(LAYOUTS_DIRECTORY / f"{name}.json") for name in ("means", "incidence")
)
TRIALS, SCORES, SIDE_BY_SIDE, SUBJECTS, GENOTYPES = (
    pd.read_csv(LAYOUTS_DIRECTORY / f"{name}.csv")
    for name in (
        "trials-words",
        "groups-coded",
        "groups-side-by-side",
        "subjects-long",
        "genotypes",
    )
)
TRIALS["outcome"] = TRIALS["outcome"].str.lower()
NAMED = SCORES.replace({"group": {1: "control", 2: "treated"}})
CROSSTAB = pd.crosstab(TRIALS["arm"], TRIALS["outcome"], margins=True)
LABELS = TRIALS[["arm", "outcome"]].replace({"yes": "got better", "no": "no change"})
COUNTED = GENOTYPES.melt("marker", var_name="genotype", value_name="count")
PEOPLE = COUNTED.loc[COUNTED.index.repeat(COUNTED["count"]), ["marker", "genotype"]]

OUTCOMES = {"condition": "arm", "value": "outcome"}
CELLS = {"condition": 1, "value": "improved", "n": "improved+same"}
LONG = {"condition": "group", "value": "score"}
SIDES = {"rows": "repeats", "independent": True}
STATISTICS = {"value": "mean", "sd": "std", "n": "count", "estimate_noise": True}
SPSS = {"value": "Mean", "sd": "Std. Deviation", "n": "N", "estimate_noise": True}
MARKERS = {"condition": "genotype", "unit": "marker", "rows": "means"}
BY_SUBJECT = {"condition": "arm", "value": "correct", "n": "trials", "unit": "subject"}


def format_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def make_xlsx(table, *merged):
    file = io.BytesIO()
    if not isinstance(table, list):
        table.to_excel(file)
        return file.getvalue()
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def evaluate_log_bayes_factors(scene, table, **options):
    table = table.encode() if isinstance(table, str) else table
    return evaluate(scene, table, **options).frame["log_bayes_factor"].tolist()


def parametrize_tables(**tables):
    return pytest.mark.parametrize(("table", "options"), tables.values(), ids=[*tables])


@parametrize_tables(
    crosstab=(CROSSTAB.to_csv(), {"condition": "arm", "value": "yes", "n": "All"}),
    crosstab_printed=(str(CROSSTAB), {"condition": "arm", "value": "yes", "n": "All"}),
    crosstab_workbook=(make_xlsx(CROSSTAB), {"condition": "arm", "value": "yes", "n": "yes+no"}),
    crosstab_frame=(CROSSTAB, {"condition": "arm", "value": "yes", "n": "All"}),
    crosstab_frame_turned=(
        CROSSTAB.T,
        {"transpose": True, "condition": 1, "value": "yes", "n": "All"},
    ),
    crosstab_of_codes=(
        "arm,0,1\ncontrol,11,9\ntreated,7,21",
        {"condition": "arm", "value": "1", "n": "0+1"},
    ),
    crosstab_all_codes=("arm,0,1\n0,11,9\n1,7,21", {"condition": "arm", "value": "1", "n": "0+1"}),
    value_counts=(TRIALS.value_counts(["arm", "outcome"]).to_csv(), OUTCOMES | {"weight": "count"}),
    merged_cells=(
        make_xlsx(TRIALS.groupby(["arm", "outcome"]).size().rename("n")),
        OUTCOMES | {"weight": "n"},
    ),
    r_csv=('"","improved","same"\n"control",9,11\n"treated",21,7', CELLS),
    r_printed=("  \n         improved same\n  control     9   11\n  treated    21    7", CELLS),
    r_turned=('"control" "treated"\n"improved" 9 21\n"same" 11 7', CELLS | {"transpose": True}),
    r_frequencies=(
        '"","arm","outcome","Freq"\n"1","control","no",11\n"2","treated","no",7\n'
        '"3","control","yes",9\n"4","treated","yes",21',
        {"condition": "arm", "weight": "Freq"},
    ),
    spss=(
        make_xlsx(
            [
                ["arm * outcome Crosstabulation"],
                ["Count"],
                [None, None, "outcome", None, "Total"],
                [None, None, "improved", "same"],
                ["arm", "control", 9, 11, 20],
                [None, "treated", 21, 7, 28],
                ["Total", None, 30, 18, 48],
            ],
            *["A1:E1", "C3:D3", "E3:E4", "A5:A6", "A7:B7"],
        ),
        CELLS | {"condition": 2, "n": "Total"},
    ),
    jamovi=(
        "Contingency Tables\t\t\t\n\toutcome\t\t\narm\timproved\tsame\tTotal\n"
        "control\t9\t11\t20\ntreated\t21\t7\t28\nTotal\t30\t18\t48",
        CELLS | {"n": "Total"},
    ),
    markdown=(
        "| arm | improved | same |\n|---|---|---|\n| control | 9 | 11 |\n| treated | 21 | 7 |",
        CELLS | {"condition": "arm"},
    ),
    percentages=(
        "arm,rate,n\ncontrol,45%,20\ntreated,75%,28",
        {"condition": "arm", "n": "n", "proportions": True},
    ),
    n_for_each_axis=("arm,improved\ntreated,21\ncontrol,9", {"condition": "arm", "n": "20,28"}),
    spaces_after_commas=(format_csv(TRIALS).replace(",", ", "), OUTCOMES),
    only_labels=(format_csv(LABELS, sep=";"), OUTCOMES | {"success": "Got better"}),
    only_labels_and_title=(
        "My trial, May\n\n" + format_csv(LABELS),
        OUTCOMES | {"success": "got better"},
    ),
    codes_with_points=(
        format_csv(TRIALS.replace({"yes": "1.0", "no": "2.0"})),
        OUTCOMES | {"success": 1},
    ),
    missing_code=(
        format_csv(TRIALS.replace({"yes": "1", "no": "0"})) + "49,control,-99",
        OUTCOMES | {"missing": -99},
    ),
    third_arm=(format_csv(TRIALS.replace({"yes": "1", "no": "0"})) + "49,pilot,7", OUTCOMES),
    full_width_letters=(format_csv(TRIALS).replace("control", "ｃｏｎｔｒｏｌ", 1), OUTCOMES),
    booleans=(TRIALS.assign(outcome=TRIALS["outcome"] == "yes"), OUTCOMES),
    words_side_by_side=(
        "control,treated\n" + "hit,hit\n" * 9 + "miss,hit\n" * 11 + ",hit\n" + ",miss\n" * 7,
        SIDES | {"x": "control", "y": "treated", "success": "hit"},
    ),
)
def test_two_by_two_layouts_give_the_same_bayes_factor(table, options):
    assert evaluate_log_bayes_factors(RATES, table, **options) == pytest.approx([-1.45060431])


@parametrize_tables(
    decimal_commas=("Study 3, May 2024\n\n" + format_csv(NAMED, sep=";", decimal=","), LONG),
    tabs=(format_csv(NAMED, sep="\t", decimal=","), LONG),
    spaces=(format_csv(NAMED, sep=" "), LONG),
    doses=(format_csv(SCORES.assign(group=SCORES["group"] - 0.5), sep=";", decimal=","), LONG),
    settings_with_numbers=("Exported,2024\nN,17\n\n" + format_csv(NAMED), LONG),
    summaries_below=(format_csv(NAMED) + "Mean,5.5\nSD,0.8", LONG),
    mixed_case=(
        format_csv(NAMED).replace("control", "Control ", 2).replace("treated", "TREATED", 3),
        LONG,
    ),
    levels_like_statistics=(format_csv(SCORES.replace({"group": {1: "N", 2: "M"}})), LONG),
    a_level_called_none=(format_csv(SCORES.replace({"group": {1: "None", 2: "Drug"}})), LONG),
    missing_group=(format_csv(SCORES) + "-99,5.0\nNA,1\n ,2\n2, ", LONG | {"missing": -99}),
    a_unit_in_each_row=(format_csv(NAMED.reset_index(names="id")), LONG | SIDES | {"unit": "id"}),
    pivoted=(format_csv(NAMED.pivot(columns="group", values="score")), SIDES),
    short_rows=(format_csv(SIDE_BY_SIDE[["treated", "control"]]).replace(",\n", "\n"), SIDES),
    a_row_for_each_group=(SIDE_BY_SIDE.T.to_csv(header=False), SIDES | {"transpose": True}),
    workbook=(make_xlsx(SIDE_BY_SIDE), SIDES),
)
def test_independent_group_layouts_give_the_same_bayes_factor(table, options):
    assert evaluate_log_bayes_factors(MEANS, table, **options) == pytest.approx([1.32461486])


@parametrize_tables(
    described=(NAMED.groupby("group")["score"].describe().to_csv(), {"condition": "group"}),
    described_columns=(SIDE_BY_SIDE.describe().to_csv(), {"transpose": True, "condition": 1}),
    described_frame=(SIDE_BY_SIDE.describe(), {"transpose": True, "condition": 1}),
    aggregated=(
        NAMED.groupby("group").agg({"score": ["mean", "std", "count"]}).to_csv(),
        {"condition": "group"},
    ),
)
def test_pandas_summaries_give_the_same_bayes_factor(table, options):
    assert evaluate_log_bayes_factors(MEANS, table, **STATISTICS, **options) == pytest.approx(
        [1.54313816]
    )


JASP = "\tcontrol\ttreated\nValid\t6\t11\nMissing\t0\t0\nMean\t4.8\t5.89\nStd. Deviation\t0.6\t0.74"


@parametrize_tables(
    spss=(
        "Group Statistics\n,group,N,Mean,Std. Deviation,Std. Error Mean\n"
        "score,control,6,4.8,.6,.245\n,treated,11,5.89,.74,.223",
        SPSS | {"condition": "group"},
    ),
    jasp=(
        "Descriptive Statistics\t\t\n" + JASP,
        SPSS | {"transpose": True, "condition": 1, "n": "Valid"},
    ),
    one_row=(
        "m1;s1;n1;m2;s2;n2\n4,8;0,6;6;5,89;0,74;11",
        {"x": "m1", "y": "m2", "sd": "s1,s2", "n": "n1,n2", "estimate_noise": True},
    ),
)
def test_published_summaries_give_the_same_bayes_factor(table, options):
    assert evaluate_log_bayes_factors(MEANS, table, **options) == pytest.approx([1.52105807])


@pytest.mark.parametrize(
    "table", ['control,12,843.6\ntreated,31,"1,120.4"', "control;12;843,6\ntreated;31;1.120,4"]
)
def test_person_years_with_thousands_separators_are_parsed(table):
    assert evaluate_log_bayes_factors(
        INCIDENCE, table, condition=1, value=2, n="#3"
    ) == pytest.approx([0.21350192])


@parametrize_tables(
    three_columns=(format_csv(GENOTYPES), {"value": "AA,Aa,aa", "rows": "means"}),
    counts=(format_csv(COUNTED), MARKERS | {"value": "count"}),
    frequencies=(format_csv(COUNTED), MARKERS | {"weight": "count"}),
    totals=(format_csv(COUNTED.assign(n=[72, 85, 83] * 3)), MARKERS | {"n": "n"}),
    a_row_each=(format_csv(PEOPLE), MARKERS),
    a_row_each_with_an_id=(format_csv(PEOPLE.reset_index(names="id")), MARKERS),
    a_row_each_with_more=(format_csv(PEOPLE.assign(age=40)), MARKERS | {"value": "genotype"}),
    untyped=(format_csv(COUNTED) + "m0,NA,4", MARKERS),
    no_marker=(format_csv(COUNTED) + ",AA,4\n,aa,4", MARKERS),
    a_marker_that_lacks_a_count=(format_csv(COUNTED) + "m3,AA,4\nm3,Aa,5\nm3,aa,NA", MARKERS),
)
def test_trinomial_layouts_give_the_same_bayes_factors(table, options):
    assert evaluate_log_bayes_factors(GENES, table, **options) == pytest.approx(
        [1.57635992, 1.65820848, 1.64467202]
    )


def test_a_category_without_a_row_has_a_count_of_zero():
    table = "marker,genotype,count\na,AA,18\na,Aa,36\na,aa,18\nb,Aa,3\nb,aa,50\nc,aa,5"
    frame = evaluate(GENES, table.encode(), **MARKERS).frame
    assert frame[["n", "x", "y"]].values.tolist() == [[72, 0.25, 0.5], [53, 0, 3 / 53], [5, 0, 0]]


def test_units_of_one_name_in_two_groups_are_two_units():
    table = pd.concat([SUBJECTS.assign(site=site) for site in "AB"])
    actual = evaluate_log_bayes_factors(
        RATES, format_csv(table), **BY_SUBJECT, rows="separate", group="site"
    )
    assert actual == pytest.approx([6.37287278] * 2)


FREQUENCIES = "arm,outcome,{}\ncontrol,yes,9\ncontrol,no,11\ntreated,yes,21\ntreated,no,7"
REPEATS = {"rows": "repeats"}


@pytest.mark.parametrize(
    ("scene", "table", "options", "question"),
    [
        (RATES, FREQUENCIES.format("count"), OUTCOMES, "what 'count' is: `weight`"),
        (RATES, FREQUENCIES.format("patients"), OUTCOMES, "what 'patients' is: `weight`"),
        (RATES, FREQUENCIES.format("n"), OUTCOMES | {"n": "n"}, "one trial.*`weight`"),
        (RATES, "arm,improved,same\ncontrol,9,11\ntreated,21,7", REPEATS | {"n": 30}, "2×2"),
        (RATES, "outcome,a,b,All\nno,11,7,18\nyes,9,21,30", REPEATS | {"n": "All"}, "2×2"),
        (RATES, format_csv(TRIALS.replace({"yes": "1", "no": "2"})), OUTCOMES, "`n`.*`success`"),
        (RATES, format_csv(LABELS), OUTCOMES, "which label"),
        (RATES, "x,y\n14,31", REPEATS, "trials as `n`"),
        (RATES, pd.DataFrame({"x": [14], "y": [31]}), REPEATS, "trials as `n`"),
        (RATES, "arm,k\na,9\nb,21", {"condition": "arm", "n": 30}, "which of 'a' and 'b' is `x`"),
        (MEANS, "arm,m\na,4\nb,5", {"condition": "arm", "n": "6,11"}, "which level is `x`"),
        (
            INCIDENCE,
            "arm,event,years\na,0,4\na,1,3\na,1,2\nb,1,9",
            {"condition": 1, "value": 2},
            "'years'",
        ),
        (MEANS, "arm,mean,size\na,4.8,6\nb,5.89,11", {"condition": 1, "value": 2}, "'size'"),
        (MEANS, SIDE_BY_SIDE.describe().to_csv(), REPEATS, "look like statistics"),
        (MEANS, JASP, REPEATS, "look like statistics"),
        (MEANS, ",a,b\nMean,4.8,5.89\nSD,0.6,0.74\nSample size,6,11", REPEATS, "like statistics"),
        (MEANS, "g,s\n0,2.1\n0,2.4\n1,2.2\n1,2", REPEATS, "'g' looks like a code for groups"),
        (MEANS, "g,s\n1,3\n1,4\n1,4\n2,5\n2,4\n2,6", REPEATS, "'g' looks like a code for groups"),
        (MEANS, "id,s\n101,2.1\n102,2.4\n103,2.2", REPEATS, "'id' looks like the number"),
        (
            MEANS,
            format_csv(NAMED.reset_index(names="id")),
            LONG | REPEATS | {"unit": "id"},
            "`independent`",
        ),
        (GENES, format_csv(PEOPLE), MARKERS | {"n": 72}, "which column holds the values"),
        (GENES, format_csv(PEOPLE.assign(age=40)), MARKERS, "if 'age' holds counts"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_ambiguous_table_raises_an_ambiguity_error(scene, table, options, question):
    with pytest.raises(AmbiguousInputError, match=question):
        evaluate_log_bayes_factors(scene, table, **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("arm,outcome,n\ncontrol,yes,9\n,no,11\ntreated,yes,21\n,no,7", "row 3 is empty in 'arm'"),
        (FREQUENCIES.format("n").replace("9", "about 9"), "row 2, column 'n': 'about 9' is not"),
        (FREQUENCIES.format("n").replace("7", "about 7"), "row 5, column 'n': 'about 7' is not"),
        (FREQUENCIES.format("n").replace("9", "4.5"), "whole number of times, but row 2"),
    ],
    ids=["labels written once", "typo in the first row", "typo in the last", "fraction"],
)
def test_malformed_row_of_a_long_table_is_rejected(table, message):
    with pytest.raises(InputError, match=message):
        evaluate_log_bayes_factors(RATES, table, **OUTCOMES, weight="n")


def test_a_success_that_never_occurs_is_noted():
    table = b"arm,outcome\ncontrol,hit\ntreated,hit"
    assert (
        "no row of 'outcome' has 'hti'"
        in build_results(RATES, table, **OUTCOMES, success="hti").notes[0]
    )


def test_explicit_column_is_accepted_and_takes_precedence_over_an_expression():
    table = b"group,a-b,a,b\n1,2.5,9,4\n1,3.5,9,4\n2,4.5,9,4\n2,5.5,9,4"
    for y, mean in ("a-b", 4), ("a - b", 5), ("a-b + b", 8):
        frame = evaluate(MEANS, table, x="group", y=y, rows="repeats").frame
        assert frame[["x", "y"]].values.tolist() == [[1.5, mean]]


@pytest.mark.parametrize(
    ("scene", "table", "expected"),
    [
        (RATES, format_csv(TRIALS), OUTCOMES),
        (RATES, format_csv(SUBJECTS), BY_SUBJECT),
        (RATES, FREQUENCIES.format("n"), OUTCOMES | {"weight": "n"}),
        (RATES, "treated,control\n1.5,2\n3,4", {"x": "control", "y": "treated"}),
        (GENES, format_csv(COUNTED), {"condition": "genotype", "unit": "marker", "value": "count"}),
        (MEANS, format_csv(SCORES), LONG),
        (MEANS, "group,a,b\n" + "p,1.5,2\nq,3,4.5\n" * 2, {"x": "a", "y": "b"}),
        (
            MEANS,
            "group,mean,std,count\na,4,1,6\nb,5,1,9",
            {"condition": "group", "value": "mean", "n": "count", "sd": ["std"]},
        ),
        (
            MEANS,
            "group,mean,SE,n\na,4,1,6\nb,5,1,9",
            {"condition": "group", "value": "mean", "n": "n"},
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_suggested_roles_give_the_expected_options(scene, table, expected):
    table = Table(table.encode())
    assert options_for(table, suggested_roles(table, scene)) == expected


def test_a_column_that_the_rows_lack_gets_no_role():
    assert suggested_roles(Table(b"x,y,note\n1,2\n3,4"), RATES) == ["x", "y", ""]


def test_first_row_with_an_empty_cell_is_not_a_pandas_header():
    assert Table(b"control,treated\n,0\n1,1\n0,1\n1,0").first_row == 2
    assert Table(b"a,b,c\n,0,1\n1,1,0\n0,1,1").first_row == 2


# One study, in every layout and in any order of the rows.

ARMS = ["control", "treated"]
ON_AXES = {"x": "control", "y": "treated"}
SEEDS = st.integers(0, 2**32)


def assert_layouts_agree(scene, layouts, expected, rng):
    for table, options in layouts:
        shuffled = table.sample(frac=1, random_state=rng)
        for source in (
            table,
            shuffled,
            format_csv(shuffled),
            format_csv(shuffled, sep=";", decimal=","),
        ):
            decimal_option = {"decimal": ","} if isinstance(source, str) and ";" in source else {}
            actual = evaluate_log_bayes_factors(
                scene, source, **options, **ON_AXES, **decimal_option
            )
            assert actual == pytest.approx([expected], abs=1e-7), options


def pivot_to_wide(long):
    return pd.DataFrame(
        {arm: arm_rows["outcome"].reset_index(drop=True) for arm, arm_rows in long.groupby("arm")}
    )


@given(SEEDS)
def test_counts_give_one_result_in_every_layout(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 40, 2)
    hits = rng.integers(0, n + 1)
    cells = pd.DataFrame({"arm": ARMS, "hits": hits, "misses": n - hits, "size": n})
    counted = cells.melt("arm", ["hits", "misses"], var_name="outcome", value_name="times")
    labelled_trials = counted.loc[counted.index.repeat(counted["times"]), ["arm", "outcome"]]
    trials = labelled_trials.assign(outcome=(labelled_trials["outcome"] == "hits").astype(int))
    transposed = pd.DataFrame(
        {"outcome": ["hits", "misses"]}
        | dict(zip(ARMS, zip(hits, n - hits, strict=True), strict=True))
    )
    layouts = [
        (cells, {"condition": "arm", "value": "hits", "n": "size"}),
        (cells, {"condition": "arm", "value": "size - misses", "n": "hits+misses"}),
        (transposed, {"transpose": True, "condition": 1, "value": "hits", "n": "hits+misses"}),
        (counted, OUTCOMES | {"success": "hits", "weight": "times"}),
        (labelled_trials, OUTCOMES | {"success": "hits"}),
        (trials, OUTCOMES),
        (trials.astype({"outcome": bool}), OUTCOMES),
        (pivot_to_wide(trials), SIDES | {"n": 1}),
        (pd.DataFrame([[*hits, *n]], columns=[*ARMS, "a", "b"]), {"n": "a,b"}),
    ]
    expected = compare(RATES.replace(n=n), hits / n).log_bayes_factor()
    assert_layouts_agree(RATES, layouts, expected, rng)


@given(SEEDS, st.booleans())
def test_independent_groups_give_one_result_in_every_layout(seed, estimate_noise):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 12, 2)
    long = pd.DataFrame({"arm": np.repeat(ARMS, n), "outcome": rng.normal(5, 1, n.sum()).round(1)})
    summary = long.groupby("arm")["outcome"].agg(["mean", "std", "count"])
    statistics = {"condition": 1, "value": "mean", "sd": "std", "n": "count"}
    layouts = [
        (long, OUTCOMES),
        (long.reset_index(names="id"), OUTCOMES | SIDES | {"unit": "id"}),
        (long.value_counts().reset_index(), OUTCOMES | {"weight": "count"}),
        (pivot_to_wide(long), SIDES),
        (summary.reset_index(), statistics),
        (summary.T.reset_index(), statistics | {"transpose": True}),
    ]
    layouts = [(table, options | {"estimate_noise": estimate_noise}) for table, options in layouts]
    (expected,) = evaluate_log_bayes_factors(MEANS, long, **layouts[0][1])
    if not estimate_noise:
        assert expected == pytest.approx(
            compare(MEANS.replace(n=n), summary["mean"]).log_bayes_factor()
        )
    assert_layouts_agree(MEANS, layouts, expected, rng)


@given(SEEDS, st.sampled_from(["repeats", "separate", "estimated"]))
def test_paired_units_give_one_result_in_every_layout(seed, reading):
    rng = np.random.default_rng(seed)
    count = rng.integers(6, 10)
    values = rng.normal(5, 1, (count, 2, 3)).round(2)
    units = [f"s{index}" for index in range(count)]
    wide = pd.DataFrame(values.mean(axis=2), columns=ARMS).assign(who=units)
    rows = pd.MultiIndex.from_product([units, ARMS, range(3)], names=["who", "arm", "repeat"])
    options = {"rows": reading, "unit": "who"}
    if reading == "estimated":
        options |= {"rows": "repeats", "estimate_noise": True}
    layouts = [
        (wide, options | {"n": 3}),
        (wide.melt("who", var_name="arm", value_name="outcome"), options | OUTCOMES | {"n": 3}),
        (pd.DataFrame({"outcome": values.ravel()}, rows).reset_index(), options | OUTCOMES),
    ]
    (expected,) = evaluate_log_bayes_factors(
        MEANS, values.mean(axis=2), **options | {"unit": None, "n": 3}
    )
    assert_layouts_agree(MEANS, layouts, expected, rng)


SPELLING_TEMPLATE = (
    "who,site,arm,score\n{},North,a,1.5\n{},{},b,2.25\nBo,South,a,0.5\nBo,South,b,3.5\n"
)


def test_unit_and_group_labels_are_case_folded_with_a_note():
    options = {"condition": "arm", "value": "score", "unit": "who", "group": "site"}
    clean, mixed_case = (
        build_results(MEANS, SPELLING_TEMPLATE.format(*names).encode(), rows="repeats", **options)
        for names in (("AA", "AA", "North"), ("AA", "ａａ", "NORTH"))
    )
    assert mixed_case.frame.equals(clean.frame) and clean.frame["group"].tolist() == [
        "North",
        "South",
    ]
    assert any("'NORTH' and 'North'" in note for note in mixed_case.data.notes)


def test_genotype_group_labels_stay_case_sensitive():
    table = b"gene,x,y\nAA,1.5,2\nAa,0.5,1\naa,0.25,3\n"
    frame = evaluate(MEANS, table, group="gene", rows="repeats").frame
    assert frame["group"].tolist() == ["AA", "Aa", "aa"]
