"""Curves from a drawing or a table."""

import re
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Floats, encode_values, split_by_code
from geometry.base.errors import InputError, InputTooLargeError
from geometry.base.limits import MAX_POINTS
from geometry.editing.rounding import round_significant
from geometry.editing.strokes import fit_smoothing_spline
from geometry.files.drawings import is_drawing, read_drawing_shapes
from geometry.files.file_io import FileSource, read_bytes
from geometry.files.header import Header, bare
from geometry.files.measurements import choose_columns
from geometry.files.numbers import COMMENT, has_two_numbers, is_missing, is_number
from geometry.files.questions import ask_about_last_row
from geometry.files.tables import Table
from geometry.shapes.kinds import Point, Shape, Spline

MAX_CURVES = 1_000


class Curves(NamedTuple):
    """The curves read from a file, with a name for each shape."""

    names: list[str]
    shapes: list[Shape]
    notes: list[str]  # messages about skipped input


def read_curves(
    file: FileSource,
    x: str | None = None,
    y: str | None = None,
    group: str | None = None,
    *,
    smooth: float = 0,
    sheet: str | None = None,
    decimal: str | None = None,
    header: Header = None,
    last_row: int | None = None,
) -> Curves:
    """Read the visible shapes of an SVG, or splines through a table's rows, in file order.

    Parameters
    ----------
    file : path-like or bytes
        An SVG drawing, a text table or a workbook.
    x, y : str, optional
        The table's coordinate columns; detected by default.
    group : str, optional
        A column whose labels divide the rows into curves.
    smooth : float
        How far a curve may deviate from a noisy trace, as a fraction of its extent: 0, or
        from 0.0001 to 0.2.
    sheet, decimal, header, last_row : optional
        Table options, described in `docs/tables.md`.

    Returns
    -------
    Curves
        The ``names``, the ``shapes``, and ``notes`` on skipped input.

    Raises
    ------
    InputError
        If the file is unreadable or exceeds a limit, or an option is invalid.
    """
    data = read_bytes(file)
    if not is_drawing(data):
        table = Table(data, sheet, decimal, header=header, last_row=last_row)
        return read_table_curves(table, x, y, group, smooth)
    names, shapes, notes = read_drawing_shapes(data, MAX_CURVES)
    return Curves(names, [smooth_shape(shape, smooth) for shape in shapes], notes)


def smooth_shape(shape: Shape, smooth: float) -> Shape:
    """Return a spline within about ``smooth`` × extent of ``shape``; for 0, ``shape`` itself."""
    _validate_smooth(smooth)
    return _fit_spline(shape.trace_points(), smooth, is_isotropic=True) if smooth else shape


def read_table_curves(
    table: Table,
    x: str | None,
    y: str | None,
    group: str | None,
    smooth: float = 0,
    max_curves: int = MAX_CURVES,
) -> Curves:
    """Return splines through the rows of ``table``.

    Parameters
    ----------
    table : Table
    x, y, group, smooth
        As for `read_curves`.
    max_curves : int
        A table with more curves is rejected.

    Returns
    -------
    Curves
    """
    _validate_smooth(smooth)
    traces = _read_traces(table, x, y, group, max_curves)
    if not smooth:
        for _, points in traces:
            _validate_point_count(len(_drop_repeated_points(points)))
    names = [name or f"Curve {number}" for number, (name, _) in enumerate(traces, 1)]
    return Curves(names, [_fit_spline(points, smooth) for _, points in traces], table.notes.texts)


def _validate_smooth(smooth: float) -> None:
    if not (smooth == 0 or 1e-4 <= smooth <= 0.2):
        raise InputError(f"should be 0, or from 0.0001 to 0.2, not {smooth}", "smooth")


def _validate_curve_count(curve_count: int, max_curves: int) -> None:
    if curve_count > max_curves:
        raise InputTooLargeError(f"the table holds more than the limit of {max_curves:,} curves")


def _validate_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(
            f"a curve has {count:,} points, and the limit is {MAX_POINTS:,}; smoothing will thin it"
        )


def _drop_repeated_points(points: Floats) -> Floats:
    return points[np.append(True, np.diff(points, axis=0).any(axis=1))]


def find_xy_column_pairs(table: Table) -> list[tuple[int, int]]:
    """Return index pairs of columns named X, Y, X, Y or x1, y1, x2, y2, as digitisers write."""
    letters = [re.sub(r"[\W\d_]", "", name).lower() for name in table.names]
    xs, ys = ([i for i, letter in enumerate(letters) if letter == axis] for axis in "xy")
    if len(xs) < 2 or len(xs) != len(ys):
        return []
    return list(zip(xs, ys, strict=True))


def read_named_traces(table: Table, max_curves: int = MAX_CURVES) -> list[tuple[str, Floats]]:
    """Read a table in one of the layouts that digitisers use for several curves.

    Parameters
    ----------
    table : Table
    max_curves : int
        A table with more curves is rejected.

    Returns
    -------
    list of (str, (points, 2) array)
        Each curve's name and points; empty if the table has no such layout.
    """
    if blocks := _read_trace_blocks(table, max_curves):
        return blocks
    names, pairs = table.names, find_xy_column_pairs(table)
    if pairs:
        titles = table.other_headers[-1] if table.other_headers else []
        names = ["".join(titles[min(pair) : max(pair) + 1]) for pair in pairs]
    elif table.find("x") == table.numeric[:1] and len(table.numeric) > 2 and not table.find("y"):
        pairs = [(table.numeric[0], column) for column in table.numeric[1:]]
        names = [names[column] for _, column in pairs]
    _validate_curve_count(len(pairs), max_curves)
    table.load(column for pair in pairs for column in pair)
    traces = []
    for name, pair in zip(names, pairs, strict=False):
        points = np.transpose([table.numbers(column) for column in pair])
        is_nan = np.isnan(points)  # a shorter curve leaves its cells empty
        is_skipped = is_nan[:, 0] != is_nan[:, 1] if find_xy_column_pairs(table) else is_nan[:, 0]
        table.notes.skip(table.rows[is_skipped], "with a missing value")
        if not is_nan.any(axis=1).all():
            traces.append((name, points[~is_nan.any(axis=1)]))
    return traces


def _read_trace_blocks(table: Table, max_curves: int) -> list[tuple[str, Floats]]:
    """Return the blocks of x, y rows, if each follows a heading with a unique name."""
    if len(table.numeric) != 2 or table.width > 3:
        return []
    blocks: list[tuple[str, list[int]]] = []
    name, is_new = "", True
    for row, cells in table.grid.rows():
        if has_two_numbers(cells):
            if sum(map(bool, map(str, cells))) > 2:  # a row with a label of its own is a unit's
                return []
            if is_new:
                blocks.append((name, []))
            blocks[-1][1].append(row)
            name, is_new = "", False
        elif not any(map(is_number, cells)) and not all(map(is_missing, cells)):
            texts = [str(cell) for cell in cells if cell and bare(str(cell)) not in ("x", "y")]
            name, is_new = COMMENT.sub("", texts[-1], 1) if texts else name, True
    names = [name for name, _ in blocks]
    if len(names) < 2 or "" in names or len(set(names)) < len(names):
        return []
    _validate_curve_count(len(names), max_curves)
    table.keep_only([row for _, rows in blocks for row in rows])
    points = np.transpose([table.numbers(column) for column in table.numeric])
    return [(name, points[np.isin(table.rows, rows)]) for name, rows in blocks]


def _read_traces(
    table: Table, x: str | None, y: str | None, group: str | None, max_curves: int
) -> list[tuple[str, Floats]]:
    if not (x or y or group) and (traces := read_named_traces(table, max_curves)):
        return traces
    terms, is_guessed = choose_columns(table, x, y)
    table.load(column for axis_terms in terms for _, column in axis_terms)
    points = np.transpose(
        [sum(sign * table.numbers(i) for sign, i in axis_terms) for axis_terms in terms]
    )
    if is_guessed:
        table.notes.remark("Read {!r} as x and {!r} as y.".format(*map(table.sum_name, terms)))
    is_complete, labels = ~np.isnan(points).any(axis=1), np.full(len(points), "", object)
    if group:
        texts, codes = table.labels(table.column(group, "group"))
        labels = np.array(texts, object)[codes]
        is_complete &= labels != ""
    table.notes.skip(table.rows[~is_complete], "with a missing value")
    if not is_complete.any():
        raise InputError(
            "no row has a number in both {!r} and {!r}".format(*map(table.sum_name, terms))
        )
    if not table.is_cut:
        ask_about_last_row(table, table.rows[is_complete], points[is_complete], table.notes)
    names, codes = encode_values(labels[is_complete])
    _validate_curve_count(len(names), max_curves)
    return list(zip(names, split_by_code(codes, points[is_complete]), strict=True))


def _fit_spline(points: Floats, smooth: float, is_isotropic: bool = False) -> Shape:
    """Return a spline through ``points``, smoothed by ``smooth``, or a `Point` if all coincide."""
    points = _drop_repeated_points(points)
    if len(points) == 1:
        return Point.parse({"at": points[0].tolist()})
    extent = np.ptp(points, axis=0)
    scale = np.where(is_isotropic | (extent == 0), extent.max(), extent)
    if smooth:
        return fit_smoothing_spline(
            points, scale, smooth, closed=np.allclose((points[-1] - points[0]) / scale, 0)
        )
    return Spline.parse(
        {
            "points": points.tolist(),
            "scale": [round_significant(axis_scale, 12) for axis_scale in scale],
        }
    )
