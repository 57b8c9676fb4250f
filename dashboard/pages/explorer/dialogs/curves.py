"""The preview of the curves in a file, and their assignment to models."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from markupsafe import Markup

from dashboard.figures.chart import Axis, Chart, Mark
from dashboard.figures.markup import VIEWBOX_SIZE, format_path_data, render_chart
from dashboard.figures.theme import MUTED, get_model_colours
from dashboard.pages.explorer.dialogs.preview import Answers, CurveAssignment, Preview
from dashboard.pages.explorer.edits.shapes import require_two_conditions
from dashboard.pages.explorer.view_state import render_macro
from geometry import InputError, Scene, editing
from geometry.files.curves import Curves, read_table_curves, smooth_shape
from geometry.files.drawings import ShapeRole, read_drawing
from geometry.files.tables import Table
from geometry.scene.view import View
from geometry.shapes.kinds import Shape

_ROLE_LABELS = {"x": "x", "y": "y", "group": "Curve’s name"}


def _parse_smoothing(answers: Answers) -> float:
    try:
        return float(answers.get("smooth") or 0)
    except ValueError:
        raise InputError("should be a number", "smooth") from None


def build_drawing_preview(scene: Scene, content: bytes, answers: Answers) -> Preview:
    """Return a preview of the shapes in an SVG file, with the likeliest models first.

    Parameters
    ----------
    scene : Scene
        A scene with two conditions.
    content : bytes
        The file's content.
    answers : Answers
        The values of the dialog's controls.

    Returns
    -------
    Preview
    """
    require_two_conditions(scene)
    names, shapes, notes, roles, is_filled = read_drawing(content, 300)
    order = sorted(range(len(shapes)), key=roles.__getitem__)
    curves = Curves([names[i] for i in order], [shapes[i] for i in order], notes)
    filled_indices = [position for position, i in enumerate(order) if is_filled[i]]
    defaults = {"fit": "true"} | ({} if _has_second_model(sorted(roles)) else {"curve-1": ""})
    preview = Preview()
    try:
        _assign_curves(preview, scene, curves, {**defaults, **answers}, filled_indices)
    except InputError as error:
        preview.set_error(error)
    return preview


def _has_second_model(roles: list[ShapeRole]) -> bool:
    """Return whether the second likeliest shape is also a model, rather than part of the axes."""
    shapes = [role for role in roles if role != ShapeRole.BACKGROUND] or roles
    return len(shapes) == 2 or (len(shapes) > 2 and shapes[0] == shapes[1])


def build_traces_preview(scene: Scene, table: Table, answers: Answers) -> Preview:
    """Return a preview of the curves in a table.

    Parameters
    ----------
    scene : Scene
        A scene with two conditions.
    table : Table
    answers : Answers
        The values of the dialog's controls. If no column has a role, the curves are
        inferred from the table's layout.

    Returns
    -------
    Preview
    """
    preview = Preview(role_labels=_ROLE_LABELS)
    preview.set_roles(answers, [""] * len(table.names))
    roles = preview.roles
    preview.role_labels = {"": "Ignore" if any(roles) else "Automatic"} | _ROLE_LABELS
    x, y, group = (f"#{roles.index(role) + 1}" if role in roles else "" for role in _ROLE_LABELS)
    try:
        curves = read_table_curves(table, x, y, group, _parse_smoothing(answers), 8)
        _assign_curves(preview, scene, curves, {**answers, "smooth": ""})
    except InputError as error:
        preview.set_error(error)
    return preview


def _assign_curves(
    preview: Preview,
    scene: Scene,
    curves: Curves,
    answers: Answers,
    filled_indices: Collection[int] = (),
) -> None:
    """Assign a curve to each model. Curves in `filled_indices` are filled by default."""
    preview.curve_names, preview.should_fit = (
        _deduplicate_names(curves.names),
        bool(answers.get("fit")),
    )
    index_by_text = {str(index): index for index in range(len(curves.shapes))}
    shapes: list[Shape | None] = []
    for model_index, name in enumerate(scene.names):
        index = index_by_text.get(
            answers.get(f"curve-{model_index}", str(model_index) if model_index < 2 else ""), -1
        )
        shape = (
            smooth_shape(curves.shapes[index], _parse_smoothing(answers)) if index >= 0 else None
        )
        is_filled = None
        if shape and shape.dimension > 0 and shape.pieces.closed:
            if answers.get(f"filled-{model_index}-{index}", index in filled_indices):
                try:
                    shape = editing.filled(shape)
                except InputError as error:
                    preview.notes += [
                        f"{preview.curve_names[index]} cannot be filled: {error.reason}."
                    ]
            is_filled = shape.dimension == 2
        shapes.append(shape)
        preview.assignments.append(CurveAssignment(name, index, is_filled))
    preview.notes += curves.notes[:5]
    preview.chart_html = _render_curves_chart(
        curves, preview.curve_names, shapes, get_model_colours(scene)
    )
    if any(shapes):
        preview.edit = {
            "op": "curves",
            "shapes": [shape and shape.model_dump(mode="json") for shape in shapes],
            "names": [
                preview.curve_names[assignment.curve] * (assignment.curve >= 0)
                for assignment in preview.assignments
            ],
            "fit": preview.should_fit,
        }


def _render_curves_chart(
    curves: Curves, names: list[str], selected_shapes: list[Shape | None], colours: list[str]
) -> Markup:
    """Render all the curves as click targets, with `selected_shapes` in their models' colours."""
    bounds = np.concatenate([shape.bounds for shape in curves.shapes])
    padding = np.where(np.ptp(bounds, axis=0) > 0, 0, 1)
    view = View.from_points(bounds, padding, curves.shapes[0].kind != "spline")
    x, y = Axis("", *view.x, custom_ticks={}), Axis("", *view.y, custom_ticks={})
    outlines = [shape.trace_points(100) for shape in curves.shapes]
    marks = [Mark(outlines, MUTED, 1.2, opacity=0.6)]
    for shape, colour in zip(selected_shapes, colours, strict=True):
        if shape:
            outline_mark = Mark([shape.trace_points(100)], colour, 2.5 if shape.dimension else 8)
            marks += [outline_mark._replace(kind="area", opacity=0.16)] * (shape.dimension == 2) + [
                outline_mark
            ]
    paths = [format_path_data([outline], x, y) for outline in outlines]
    targets = render_macro(
        "dialogs/open", "click_targets", paths=paths, names=names, units=VIEWBOX_SIZE
    )
    return render_chart(Chart(x, y, marks), targets)


def _deduplicate_names(names: list[str]) -> list[str]:
    """Truncate `names` to 60 characters for use as model names, and number the duplicates."""
    counts: Counter[str] = Counter()
    distinct = []
    for name in (full_name[:60] for full_name in names):
        counts[name] += 1
        distinct.append(f"{name} ({counts[name]})" if counts[name] > 1 else name)
    return distinct
