"""Reading delimited text and workbooks, and writing CSV files."""

import io
import tracemalloc
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

from geometry import InputError, evaluate, load_scene
from geometry.base.errors import AmbiguousInputError, InputTooLargeError
from geometry.files import read_curves, read_measurements, to_csv, write_atomically
from geometry.files.curves import read_table_curves
from geometry.files.tables import Table
from tests.geometry.files.test_drawings import EXPECTED, SAMPLES

POINTS = [[0.25, 0.5], [-1.5, 1250.0], [3.0, -0.125]]
CLEAN = "x,y\n0.25,0.5\n-1.5,1250\n3,-0.125\n"


@pytest.mark.parametrize("name", [name for name in EXPECTED if "mean" in EXPECTED[name]])
def test_table_samples_match_expected_counts_and_means(name):
    points = read_measurements(SAMPLES / name, *EXPECTED[name]["args"][1::2]).points
    assert len(points) == EXPECTED[name]["n"]
    np.testing.assert_allclose(points.mean(axis=0), EXPECTED[name]["mean"])


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", "|", "   ", ", ", " ; ")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in ("\t", ";", " ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        CLEAN.upper(),
        CLEAN.replace("-", "−"),
        CLEAN.replace("1250", '"1,250"'),
        CLEAN.replace("x,y", "a,b"),
        CLEAN.replace("x,y", "x (mm),y [g]"),
        CLEAN.replace("x,y", "x,y\nmm,g"),
        CLEAN.replace("x,y", "Pilot run"),
        CLEAN.replace("x,y\n", ""),
        CLEAN.replace("x,y\n", "NA,1\n"),
        CLEAN.replace("x,y\n", "x,y\n,1\nNA,NA\n"),
        CLEAN.replace("3,", "# paused\nx,y\n3,"),
        "sep=,\n" + CLEAN,
        "Plot of x and y\n" + CLEAN.replace(",", " "),
        "Subject,12,Age,30\n\n" + CLEAN,
        "Run 3 of 12, 5 May\n" + CLEAN.replace(",", " "),
        "Subject 12 session 3\n" + CLEAN.replace("x,y", "a,b").replace(",", " "),
        "Subject 12 session 3\n" + CLEAN.replace("x,y\n", "").replace(",", " "),
        "Rate,100,Gain,2\n" + CLEAN.replace("x,y", "a,b"),
        "size,x,y\nAverage,0.25,0.5\nLarge,-1.5,1250\nAverage,3,-0.125",
        CLEAN + "Source: the lab notebook\n",
        "X;Y\n0,25;0,5\n-1,5;1.250,0\n3;-0,125",
        "X;Y\n0,25;0,5\n-1,5;1 250\n3;-0,125",
        '"x","y"\n"0,25","0,5"\n"-1,5","1250"\n"3","-0,125"',
        "y,trial,x\n0.5,1,0.25\n1250,2,-1.5\n-0.125,3,3",
        'who,a,b\nAnn 1,0.25,0.5\n#2,-1.5,1250\n"C, D",3,-0.125\nMean,0.58,416.8',
        ",0,1\n0,0.25,0.5\n1,-1.5,1250\n2,3,-0.125",
        "x\ty\tnote\n0.25\t0.5\t\n\t7\t8\n-1.5\t1250\trun 2\n3\t-0.125",
    ],
)
def test_ordinary_variants_read_as_the_clean_file(text):
    assert read_measurements(text.encode()).points.tolist() == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_common_encodings_are_decoded(encoding):
    data = CLEAN.replace("x,y", "Größe,µg").encode(encoding)
    assert read_measurements(data, "größe", "µg").points.tolist() == POINTS


def test_mostly_ascii_file_is_detected_as_utf_8():
    rows = "".join(f"s{i},0.{i}123456789,1\n" for i in range(300))
    assert read_measurements(f"who,x,y\n{rows}s,−1,1".encode()).points[-1, 0] == -1


def test_skipped_rows_are_reported():
    measurements = read_measurements((CLEAN + "NA,2\n1,\nEnd of run").encode(), paired=True)
    assert measurements.notes == (
        "Skipped 1 row with a title, comment, repeated header or footer (row 7).",
        "Skipped 2 rows with a missing value (rows 5, 6).",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1250", "12o0"), "row 3, column 'y': '12o0' is not a number"),
        (CLEAN.replace("0.5", "o.5"), "row 2, column 'y'"),
        (CLEAN.replace("x,y\n0.25,0.5", "0.25,o.5"), "row 1, column 'column 2'"),
        (CLEAN.replace("1250", "inf"), "row 3, column 'y'"),
        (CLEAN.replace("1250", "1e400"), "row 3, column 'y'"),
        (CLEAN.replace("-1.5", '"-1.5'), "row 3 .* quotation mark"),
        (CLEAN.replace(".", ","), "row 2 has 4 cells"),
        ("x;y\n1,250;2\n3,500;4", "row 2, column 'x': '1,250' could mean 1250 or 1.25"),
        ("x;y\n1.250;2\n3.500;4", "could mean"),
        ("x y z\n1 2 3\n4 5\n6 7 8", "row 3 has 2 cells"),
        ("x y\n0.1 0.2 7\n0.3 0.4 8", "row 2 has 3 cells"),
        ('"","x"\n"1",0.5\n"2",0.7', "say which columns"),
        ("0.1,0.2,9\n0.3,0.4\n0.5,0.6", "row 1 has 3 cells"),
        (CLEAN + "1," + "1" * 100_000 + "x", "row 5, column 'y'"),
        ("a,b,c\n1,2,3", "say which columns"),
        ("x,x,y\n1,2,3", "say which columns"),
        ("x,y\n1,80%\n2,90", "row 3, column 'y': has no % sign"),
        ('x,y,note\n1,2,"\n3,4,ok\n5,6,"', "row 2 .* quotation mark"),
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("\x89PNG\0\0\0\x01\x02", "not text"),
        ("PK\x03\x04 cut short", "workbook is damaged"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_measurements(text.encode())


def test_options_resolve_ambiguity():
    assert read_measurements(b"x;y\n1,250;2", decimal=",").points.tolist() == [[1.25, 2]]
    assert read_measurements(b"a,b,c\n1,2,3", "3", "A").points.tolist() == [[3, 1]]


def test_row_limit_is_enforced():
    with pytest.raises(InputError, match="limit of 2 rows"):
        Table(CLEAN.encode(), max_rows=2)


def list_complete_rows(measurements):
    return measurements.table.rows[measurements.is_whole].tolist()


def make_workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for address, value in cells.items():
            sheet[address] = value
    book.save(file)
    return file.getvalue()


def test_workbook_sheets_are_selected_and_cell_limit_is_enforced():
    data = {"B3": "X", "C3": "Y", "B4": 1.234, "C4": "0,5"}
    assert read_measurements(make_workbook(notes={"A1": "Hello"}, data=data)).points.tolist() == [
        [1.234, 0.5]
    ]
    with pytest.raises(InputError, match=r"several sheets.*'one', 'two'"):
        read_measurements(make_workbook(one=data, two=data))
    assert len(read_measurements(make_workbook(one=data, two=data), sheet="two").points) == 1
    assert len(read_measurements(make_workbook(data=data | {"XFD1000000": 1})).points) == 1
    with pytest.raises(InputTooLargeError, match="limit of 3 cells"):
        Table(make_workbook(data=data), max_cells=3)


def test_workbook_dates_and_error_rows_are_skipped():
    rows = [["day", "a", "b"], [date(2026, 3, 1), 0.5, 2], ["#REF!", "#DIV/0!", "#N/A"]]
    cells = {f"{c}{i}": v for i, row in enumerate(rows, 1) for c, v in zip("ABC", row, strict=True)}
    measurements = read_measurements(make_workbook(data=cells))
    assert measurements.points.tolist() == [[0.5, 2]]
    assert "Skipped 1 row with a missing value (row 3)." in measurements.notes


def test_workbook_cells_keep_their_positions_and_text():
    cells = {"A1": "who", "C1": "x", "AB1": "y", "A3": 'a r="1"', "C3": 1, "AB3": 2, "XFD3": 9}
    measurements = read_measurements(
        make_workbook(data=cells | {"AB7": 5, "C9": 3, "AB9": 4, "A9": "b"})
    )
    assert (measurements.points.tolist(), list_complete_rows(measurements)) == (
        [[1, 2], [3, 4]],
        [3, 9],
    )
    assert Table(make_workbook(data=cells)).labels(0)[0] == ['a r="1"']
    assert Table(make_workbook(data=cells)).rows.tolist() == [3]


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["stray-cell.xlsx", "formatted-empty.xlsx"])
def test_distant_cell_does_not_increase_peak_memory(name):
    assert measure_peak_bytes(lambda: read_measurements((SAMPLES / name).read_bytes())) < 5e6


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b"<row><c><v>1</v></c><c><v>2</v></c></row>" * 400_000, "unpacks to more"),
        (b"<row>" + b"<c/>" * 1_000_000 + b"</row>", "limit of 100,000 cells"),
    ],
    ids=["long", "wide"],
)
def test_oversized_compressed_workbook_is_rejected_before_parsing(rows, message):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", rows)
    with pytest.raises(InputTooLargeError, match=message):
        Table(file.getvalue(), max_cells=100_000)


@pytest.mark.parametrize(
    ("name", "columns", "groups"),
    [
        ("summary-min-max.csv", ["Width", "Height"], [(4, 0.1, 0.3)]),
        ("first-row-text-id.csv", ["rt", "rating"], [(4, 1, 1)]),
        ("percent-column.csv", ["rt", "correct"], [(3, 0.5, 0.8)]),
        ("filtered-rows.xlsx", [], [(2, 0.1, 0.2)]),
        ("merged-groups.xlsx", ["x", "y", "site"], [(2, 0.1, 0.5), (2, 0.2, 0.6)]),
        ("survey-three-headers.csv", ["Q1", "Q2"], [(3, 0.2, 0.5)]),
        ("spss-null.csv", [], [(2, 0.1, 0.6)]),
        ("initials.csv", ["x", "y", "subject"], [(2, 0.15, 1), (2, 0.2, 0.15), (2, 0.55, 0.35)]),
        ("formatted-empty.xlsx", [], [(20, -0.270580888, 0.14969229)]),
        ("stray-cell.xlsx", [], [(20, -0.270580888, 0.14969229)]),
        ("line-break-in-last-cell.csv", [], [(2, 0.1, 0.6)]),
    ],
)
def test_irregular_samples_give_the_expected_means(name, columns, groups):
    measurements = read_measurements(SAMPLES / name, *columns)
    frame = evaluate(load_scene("point"), measurements, rows="repeats").frame
    np.testing.assert_allclose(frame[["n", "x", "y"]], groups)


def make_labelled_table(labels):
    rows = (f"{label},{i * i}.5,{i % 3}.25\n" for i, label in enumerate(labels.split(",")))
    return ("who,x,y\n" + "".join(rows)).encode()


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ("s1,s2,s3,Mean,Mode,Range", [2, 3, 4]),
        ("s1,s2,s3,N,Mean,Std. Dev.", [2, 3, 4]),
        ("s1,s2,s3,Min,Max", [2, 3, 4]),
        ("s1,s2,s3,M,SD", [2, 3, 4]),
        ("1,2,3,SD", [2, 3, 4]),
        ("a,a,Mean,b,b,Mean,Total", [2, 3, 5, 6]),
        ("a,a,Mean,SD,b,b,Mean,SD", [2, 3, 6, 7]),
        ("s1,s2,Mean,s3,s4", [2, 3, 5, 6]),
        ("AB,JK,SD", [2, 3, 4]),
        ("Ann,Bob,Max", [2, 3, 4]),
        ("AB,SD,AB,SD", [2, 3, 4, 5]),
        ("AB,AB,SD,SD,Mean", [2, 3, 4, 5]),
        ("AB,SD,JK,Mean,SD", [2, 3, 4]),
        ("AB,SD,SE,TS", [2, 3, 4, 5]),
        ("AB,JK,LM,SD,AB,JK,LM,SD,Mean", [2, 3, 4, 5, 6, 7, 8, 9]),
        ("K,L,M,N", [2, 3, 4, 5]),
        ("Ann,Max,Min,Tom", [2, 3, 4, 5]),
        ("Small,Average,Large", [2, 3, 4]),
        ("s1,s2,Range,Mean,25%,75%", [2, 3]),
        ("1,2,3,pilot", [2, 3, 4, 5]),
        ("mean,max,mean,max", [2, 3, 4, 5]),
    ],
)
def test_summaries_are_skipped_and_subjects_are_not(labels, kept):
    measurements = read_measurements(make_labelled_table(labels))
    assert list_complete_rows(measurements) == kept
    assert measurements.notes


def test_a_closing_label_without_numbers_is_counted_once():
    assert len(read_measurements(make_labelled_table("s1,s2") + b"Total,,").notes) == 1


def test_summary_row_with_an_unknown_label_is_ambiguous():
    text = b"who,x,y\ns1,1,2\ns2,2,7\ns3,6,3\nKeskiarvo,3,4\nHajonta,2.6,2.6"
    with pytest.raises(AmbiguousInputError, match="row 5 holds the mean") as raised:
        read_measurements(text)
    assert raised.value.field == "last_row"
    assert len(read_measurements(text, last_row=4).points) == 3
    assert len(read_measurements(text, last_row=6).points) == 5


@pytest.mark.parametrize(
    "text",
    [
        "subject,4,16\ns1,0.2,0.1\ns2,0.0,0.3",
        "dose,0.5,1.5\ns1,0.2,0.1\ns2,0.0,0.3",
        "who,4,16\nAnn,0.2,0.1\nBob,0.5,0.3",
        "id,4,16\n1,0.2,0.1\n2,0.0,0.3",
        "2019,2020\n12,15\n14,11",
    ],
)
def test_numeric_header_is_ambiguous(text):
    with pytest.raises(AmbiguousInputError, match="row 1 could be a header"):
        Table(text.encode())
    for header, rows in ("yes", [2, 3]), (True, [2, 3]), (1, [2, 3]), ("no", [1, 2, 3]):
        assert Table(text.encode(), header=header).rows.tolist() == rows


def test_numeric_header_below_a_spanning_header_is_ambiguous():
    text = b",set size,\nsubject,4,16\ns1,0.2,0.1\ns2,0.0,0.3"
    with pytest.raises(AmbiguousInputError, match="row 2 could be a header"):
        Table(text)
    assert Table(text, header=True).names == ["subject", "4", "16"]


def test_the_header_and_last_row_can_be_given():
    text = b"1,2\n3,4\na,b\nmm,mm\n5,6\n7,8\n9,10"
    measurements = read_measurements(text, header="3", last_row=6)
    assert (measurements.names, measurements.points.tolist()) == (["a", "b"], [[5, 6], [7, 8]])
    assert read_curves(text, header=3, last_row=6).shapes[0].points == ((5, 6), (7, 8))
    assert measurements.layout.given == {"header": "3", "last_row": 6}
    for options in {"header": "maybe"}, {"header": 0}, {"header": 99}, {"last_row": 0}:
        with pytest.raises(InputError, match=next(iter(options))):
            Table(text, **options)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("time,height\ns,cm\n1,2", ["time", "height"]),
        ("id,time,height\n,seconds,metres\nA,1,2", ["id", "time", "height"]),
        ("Width,Mass\nmillimetres,grams\n1,2", ["Width", "Mass"]),
        ("Subject,AB\ntime,height\n1,2", ["time", "height"]),
    ],
)
def test_units_and_settings_do_not_replace_names(text, names):
    assert Table(text.encode()).names == names


def test_dot_that_may_be_a_thousands_separator_is_reported():
    assert "decimal mark" in read_measurements(b"x\ty\n3.410\t2\n1.200\t5").notes[0]
    with pytest.raises(AmbiguousInputError, match="decimal mark"):
        read_measurements(b"x\ty\n3.410\t2\n950\t5")


@pytest.mark.parametrize("error", ["#NULL!", "#DIV/0!", "#NAME?", "#SPILL!", "#NV", "Err:502"])
def test_a_spreadsheets_error_is_a_missing_value(error):
    measurements = read_measurements(f"{CLEAN}{error},1\n1,{error}".encode())
    assert measurements.notes == ("Skipped 2 rows with a missing value (rows 5, 6).",)


@pytest.mark.parametrize("between", [" ", ";"])
def test_very_long_cell_does_not_affect_delimiter_detection(between):
    dots = between.join(["0.123456"] * 30_000)
    text = f"x,y,dots\n0.25,0.5,{dots}\n-1.5,1250,{dots}\n3,-0.125,{dots}"
    assert read_measurements(text.encode()).points.tolist() == POINTS


def test_too_many_curves_are_rejected_before_parsing():
    text = "X,Y," * 100 + "\n" + "1.5,2," * 100 + "\n" + "oops,2," * 100
    with pytest.raises(InputTooLargeError, match="limit of 8 curves"):
        read_table_curves(Table(text.encode()), None, None, None, max_curves=8)


def test_csv_escapes_spreadsheet_formulas():
    frame = pd.DataFrame({"=name": ["=1+1", "@a", "plain"], "value": [-1.5, 0.1, 2]})
    assert to_csv(frame) == b"'=name,value\n'=1+1,-1.5\n'@a,0.1\nplain,2.0\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def generate_interrupted_blocks():
        yield b"half"
        raise KeyboardInterrupt

    write_atomically(tmp_path / "out.csv", b"old")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "out.csv", generate_interrupted_blocks())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("padding", ["", ","])
def test_summaries_labelled_in_the_right_margin_are_skipped(padding):
    text = CLEAN.replace("\n", padding + "\n") + "0.58,416.8,mean\n2.27,721.6,sd\n"
    data = read_measurements(text.encode())
    assert data.points.tolist() == POINTS
    assert "Skipped 2 rows with a summary" in data.notes[0]


def test_quotation_marks_around_whole_rows_are_named_as_the_cause():
    with pytest.raises(InputError, match=r"row 2 .* encloses whole rows"):
        read_measurements(b'x,y,note\n1,2,"a\n3,4,b\n5,6,c"\n')


@pytest.mark.parametrize("gap", [",", "NA,NA"])
def test_subject_without_values_is_not_a_curve_heading(gap, tmp_path):
    path = tmp_path / "subjects.csv"
    path.write_text(f"id,x,y\nS0,.1,.2\nS1,{gap}\nS2,.3,.5\nS3,.2,.9\n")
    (shape,) = read_curves(path).shapes
    assert shape.points == ((0.1, 0.2), (0.3, 0.5), (0.2, 0.9))
