"""The preview of a table as data: column roles, follow-up questions and a chart of the result."""

import re
import secrets
from contextlib import suppress
from typing import Any

import numpy as np
from markupsafe import Markup

from dashboard.figures.markup import render_chart
from dashboard.figures.plane import build_data_marks, build_plane_chart, fit_view_to_marks
from dashboard.figures.verdict import build_fits_chart
from dashboard.pages.explorer.dialogs.extra_levels import (
    describe_extra_levels,
    find_extra_levels,
    find_level_columns,
    format_levels,
)
from dashboard.pages.explorer.dialogs.preview import Answers, Preview, Question
from dashboard.pages.explorer.edits.data import ROW_KIND_LABELS, ensure_family
from dashboard.pages.explorer.edits.inputs import InputEdit
from geometry import InputError, Scene
from geometry.base.budget import limit_resources
from geometry.base.errors import AmbiguousInputError, BudgetExceededError
from geometry.families import FAMILIES
from geometry.files.gathering import Gathered, gather
from geometry.files.layout import Layout
from geometry.files.measurements import Measurements
from geometry.files.roles import options_for, suggested_roles
from geometry.files.tables import Table
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.results.diagnostics.table_patterns import check_proportion_values
from geometry.results.evaluation import resolve_condition_order
from geometry.results.formatting import describe_data
from geometry.results.results import Results
from geometry.scene.data import Data
from geometry.scene.noise import NoiseRequiredError

_MAX_PLOTTED_UNITS = 2_000
_CHART_SECONDS = 1.0
_MAX_CHOICES = 100
_INFERRED_QUESTIONS = ("x", "y", "paired")  # these need an answer only if inference fails


def list_role_labels(scene: Scene) -> dict[str, str]:
    """Return the label of each role that a column can have in `scene`."""
    family, condition_count = scene.noise, len(scene.conditions)
    if family.has_exposures:
        family_roles = {"value": "Count", "n": "Exposure"}
    elif family.is_one_sample:
        family_roles = {"value": "Count", "n": "Trials", "rest": "Third count"}
    elif family.is_discrete:
        family_roles = {"value": "Successes", "rest": "Failures", "n": "Trials"}
    else:
        family_roles = {
            "value": "Value",
            "minus": "Minus" * (condition_count != 2),
            "n": "n",
            "sd": "SD",
        }
    axes = {"x": "x", "y": "y"} if condition_count == 2 else {}
    leading_roles = {"": "Ignore", **axes, "condition": "Condition" * (condition_count > 1)}
    trailing_roles = {"weight": "Frequency", "unit": "Unit", "group": "Group"}
    return {
        role: label
        for role, label in (leading_roles | family_roles | trailing_roles).items()
        if label
    }


def build_data_preview(
    scene: Scene, table: Table, file_layout: Layout, answers: Answers
) -> Preview:
    """Read `table` as data, as far as the column roles and answers allow.

    Parameters
    ----------
    scene : Scene
        The scene that is to receive the data.
    table : Table
    file_layout : Layout
        The file options with which `table` was read.
    answers : Answers
        The values of the dialog's controls.

    Returns
    -------
    Preview
        After an error or an unanswered question, it holds all that was read up to then.
    """
    preview = Preview(role_labels=list_role_labels(scene), roles=[""] * len(table.names))
    try:
        scene = _choose_family(preview, scene.replace(data=None), table, answers)
        preview.role_labels = list_role_labels(scene)
        preview.set_roles(answers, _suggest_roles(scene, table, answers))
        scene = _handle_extra_levels(preview, scene, table, answers)
        preview.questions = [
            _with_answer(question, answers)
            for question in _build_questions(scene, table, preview.roles)
        ]
        _read_data_into_preview(
            preview, scene, table, _build_layout(preview, table, file_layout, answers)
        )
    except InputError as error:
        preview.set_error(_translate_error(error, scene))
    family = answers.get("family") or scene.noise.name
    is_unassigned = preview.pending_question == "roles"  # the other questions depend on the roles
    preview.questions = [
        Question(
            "family",
            "The data are",
            {name: family.text.label for name, family in FAMILIES.items()},
            family,
        ),
        *(_with_default(question, preview) for question in preview.questions if not is_unassigned),
    ]
    return preview


def _suggest_roles(scene: Scene, table: Table, answers: Answers) -> list[str]:
    """Return a suggested role for each column.

    An ambiguous table raises, unless the user has set a role; it then has no suggestions.
    """
    try:
        return suggested_roles(table, scene)
    except InputError:
        if not any(name.startswith("role-") for name in answers):
            raise
        return [""] * len(table.names)


def _choose_family(preview: Preview, scene: Scene, table: Table, answers: Answers) -> Scene:
    """Return `scene` in the family that the user chose or, by default, that `table` suggests."""
    if family := answers.get("family"):
        return ensure_family(scene, family)
    if not scene.noise.is_discrete:
        with suppress(InputError):
            preview.set_roles(answers, _suggest_roles(scene, table, answers))
            if _are_counts(table, preview.roles):
                scene = ensure_family(scene, "binomial")
                preview.notes += [
                    "These look like counts out of trials. If not, say what they are."
                ]
    return scene


def _are_counts(table: Table, roles: list[str]) -> bool:
    """Return whether all values are integers from 0 to the n column, and there is no SD column."""
    if roles.count("n") != 1 or "sd" in roles:
        return False
    n = table.numbers(roles.index("n"))
    values = [table.numbers(i) for i, role in enumerate(roles) if role in ("x", "y", "value")]
    has_non_counts = [((column % 1 > 0) | (column < 0) | (column > n)).any() for column in values]
    return bool(values) and not any(has_non_counts)


def _handle_extra_levels(preview: Preview, scene: Scene, table: Table, answers: Answers) -> Scene:
    """Warn if `table` has more conditions than the models accept; switch to laws if confirmed."""
    roles, is_long = preview.roles, "condition" in preview.roles
    if not (levels := find_extra_levels(scene, table, roles)):
        return scene
    preview.extra_levels_text = describe_extra_levels(scene, len(levels), is_long)
    if not answers.get("laws"):
        return scene
    text = format_levels(levels, table.names[roles.index("condition")] if is_long else "")
    edit = InputEdit(op="type", name="conditions", text=text, agreed=True)
    scene = edit.apply_to(scene)
    # Set the family first, since it bounds the laws.
    family_edit = {"op": "family", "name": scene.noise.name, "agreed": True}
    preview.preceding_edits = [family_edit, edit.model_dump(exclude_defaults=True)]
    preview.role_labels = list_role_labels(scene)
    columns = [] if is_long else find_level_columns(table, roles)
    preview.roles = ["value" if i in columns else role for i, role in enumerate(roles)]
    return scene


# The questions.


def _build_questions(scene: Scene, table: Table, roles: list[str]) -> list[Question]:
    """Return the questions that `roles` leave unanswered."""

    def list_column_texts(role: str) -> dict[str, str]:
        texts = [*filter(None, table.labels(roles.index(role))[0])]
        return {text: text for text in texts[:_MAX_CHOICES]}

    family, condition_count, questions = scene.noise, len(scene.conditions), []
    if "value" in roles and roles.index("value") not in table.numeric + table.outcomes:
        questions.append(Question("success", "What counts", list_column_texts("value")))
    if family.is_one_sample and {"condition", ""} <= {*roles} and "value" not in roles:
        questions.append(Question("cases", "Each row is", {"true": "One case"}))
    if "condition" in roles and condition_count == 2:
        for axis, label in zip("xy", scene.axes, strict=True):
            title = f"Level on {axis}" if label == axis else f"{axis}: {label}"
            questions.append(Question(axis, title, list_column_texts("condition")))
    if "n" not in roles and "rest" not in roles:
        size = "Exposure" if family.has_exposures else "Trials"
        title = f"{size} of each count" if family.is_discrete else "n of each value"
        questions.append(Question("n", title))
    if family.is_discrete:
        kinds = {"": "Counts", "true": "Counts ÷ n"}
        questions.append(Question("proportions", "The values are", kinds))
    if "unit" in roles or "condition" not in roles:
        pairing = {"true": "Paired", "false": "Independent"}
        questions += [Question("paired", "The conditions are", pairing)] * (condition_count > 1)
        questions += [Question("rows", "The units’ parameters", ROW_KIND_LABELS)] * (
            len(table.rows) > 1
        )
    return questions


def _with_answer(question: Question, answers: Answers) -> Question:
    """Fill in the user's answer, unless it is no longer a choice because the column changed."""
    answer = answers.get(question.name, "")
    return question._replace(
        value=answer if question.choices is None or answer in question.choices else ""
    )


def _with_default(question: Question, preview: Preview) -> Question:
    """Fill in the default that was used for an unanswered `question`."""
    if question.value:
        return question
    if (value := preview.options.get(question.name)) is not None:
        return question._replace(value=str(value).lower() if isinstance(value, bool) else value)
    is_pending = preview.pending_question == question.name or {
        preview.pending_question,
        question.name,
    } == {"x", "y"}
    if question.name in _INFERRED_QUESTIONS and not is_pending:
        return question._replace(choices={"": "Automatic", **(question.choices or {})})
    return question


def _build_layout(preview: Preview, table: Table, file_layout: Layout, answers: Answers) -> Layout:
    roles, values = preview.roles, {question.name: question.value for question in preview.questions}
    if (are_cases := values.pop("cases", None)) == "":
        raise AmbiguousInputError(
            "give a column the role `value`, or say that each row is one case", "cases"
        )
    if are_cases:  # the condition column is then also the only value column
        roles = [role or "ignored" for role in roles]
        values["value"] = table.name_of(roles.index("condition"))
    options = (
        file_layout.given
        | options_for(table, roles)
        | {name: value for name, value in values.items() if value}
    )
    return Layout.parse(options | {"missing": _parse_missing_codes(answers.get("missing", ""))})


def _parse_missing_codes(text: str) -> list[float]:
    try:
        return [float(code) for code in text.replace("−", "-").replace(",", " ").split()]
    except ValueError:
        reason = "should be numbers, such as −99; NA and empty cells are missing anyway"
        raise InputError(reason, "missing") from None


def _translate_error(error: InputError, scene: Scene) -> InputError:
    """Rephrase `error` for the dialog.

    Name an invalid model, and suggest roles where the command line accepts sums of columns.
    """
    family = scene.noise
    if match := re.match(r"models\.(\d+)", error.field):
        return InputError(f"{scene.names[int(match[1])]}: {error.reason}")
    if error.field == "roles" and len(scene.conditions) == 1:
        minus = "" if family.is_discrete else ", and `minus` to any that is to be taken from it"
        return AmbiguousInputError(f"give the role `value` to one column{minus}", "roles")
    if not (isinstance(error, AmbiguousInputError) and error.field == "n" and family.is_discrete):
        return error
    missing_quantity = (
        "the exposure of each count" if family.has_exposures else "what each count is out of"
    )
    roles = [f"`{role}`" for role in ("rest", "n") if role in list_role_labels(scene)]
    return AmbiguousInputError(
        f"say {missing_quantity}: give a column the role {' or '.join(roles)}, or type a number",
        "n",
    )


# The data.


def _read_data_into_preview(preview: Preview, scene: Scene, table: Table, layout: Layout) -> None:
    """Read the data, and store their summary, warnings, chart and edit in `preview`."""
    has_units = bool(layout.unit or not layout.condition) and len(table.rows) > 1
    needs_row_kind = has_units and not layout.rows and len(scene.conditions) > 1
    if not layout.rows:  # the totals do not depend on the row kind, so they can already be shown
        layout = layout.replace(rows="repeats")
    if layout.condition and not scene.noise.is_discrete:
        scene = scene.replace(n=scene.trials.max())  # a long table has one n for all its rows
    dataset = gather(scene, Measurements(table, layout, scene.conditions))
    scene, data, options = (
        dataset.scene,
        resolve_condition_order(dataset),
        _resolve_options(layout, dataset),
    )
    preview.skipped = {reason: rows[:1_000].tolist() for reason, rows in dataset.skipped.items()}
    preview.data_summary = describe_data(data, scene.noise, data.count, needs_row_kind)
    preview.notes += [*data.notes, *data.left_out]
    preview.warnings = [*data.warnings, *filter(None, [check_proportion_values(data)])]
    preview.options = options | ({} if needs_row_kind else {"rows": data.rows})
    with suppress(InputError, BudgetExceededError), limit_resources(_CHART_SECONDS):
        preview.chart_html = _render_data_chart(scene, data)
    if needs_row_kind:
        raise AmbiguousInputError(
            "say whether the units share their parameters; the verdict depends on it", "rows"
        )
    try:
        Results(scene, data)  # raises if the data cannot be evaluated
    except NoiseRequiredError as error:  # the page prompts again, next to the σ input
        preview.warnings.append(f"{error.question}.")
    # The key is random, since a small table could be recovered from a checksum.
    table_fields = {"key": secrets.token_hex(5), "options": options}
    preview.edit = {"op": "table", "table": table_fields, "rows": data.rows, "family": data.family}


def _resolve_options(layout: Layout, dataset: Gathered) -> dict[str, Any]:
    """Return the options with explicit defaults, since the defaults depend on the scene.

    ``rows`` is omitted, since the scene stores it.
    """
    options = layout.replace(rows=None).given
    if layout.unit or not layout.condition:
        options["paired"] = dataset.data.paired
    if layout.condition and dataset.scene.conditions == PLANE_CONDITIONS:
        options |= dict(zip("xy", dataset.levels, strict=True))
    if layout.n is None and dataset.data.family == "gaussian":
        n = np.where(dataset.first_n > 0, dataset.first_n, dataset.first_n.max())
        options["n"] = ",".join(f"{size:.0f}" for size in (n if np.ptp(n) else n[:1]))
    return options


def _render_data_chart(scene: Scene, data: Data) -> Markup:
    if scene.conditions == PLANE_CONDITIONS:
        marks = build_data_marks(scene, data, _MAX_PLOTTED_UNITS)
        totals = data.drop_units().replace(estimate_noise=False)
        labelled_scene = scene.replace(data=totals)  # the data's conditions label the axes
        return render_chart(build_plane_chart(fit_view_to_marks(labelled_scene, marks), *marks))
    results = Results(scene, data)
    return render_chart(build_fits_chart(results.build_analysis(results.shown_index)))
