"""The Open dialog's preview state: its questions, its content and its error message."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markupsafe import Markup

from dashboard.pages.explorer.dialogs.excerpt import ExcerptRow
from dashboard.pages.explorer.panes.context import COMMAND_LINE_HINT
from geometry import InputError
from geometry.base.errors import AmbiguousInputError, InputTooLargeError

Answers = Mapping[str, str]  # keyed by control name, most recent last

# The dialog's control labels, keyed by their option names on the command line and in Python.
_CONTROL_LABELS = {
    "transpose": "Rows and columns: Swapped",
    "last_row": "Last row",
    "missing": "Code for missing",
    "proportions": "Counts ÷ n",
}


class Question(NamedTuple):
    """A menu of `choices`, which map values to labels, or a text input if `choices` is None."""

    name: str
    label: str
    choices: Mapping[str, str] | None = None
    value: str = ""


class CurveAssignment(NamedTuple):
    """The index of the curve that replaces a model."""

    model: str
    curve: int  # −1 keeps the model
    filled: bool | None  # None for a curve that is not closed


@dataclass
class Preview:
    """The result of reading a file, which may be partial.

    After an error the questions are kept, so that the user can change an answer.
    """

    error: InputError | None = None
    pending_question: str = ""  # the name of the control that needs an answer
    edit: dict[str, Any] | None = None  # the edit that the Use button applies
    # The edits that must precede `edit`.
    preceding_edits: list[dict[str, Any]] = field(default_factory=list)
    chart_html: Markup = field(default_factory=Markup)
    notes: list[str] = field(default_factory=list)
    # For a table:
    lines: list[ExcerptRow] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    role_labels: dict[str, str] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    settings: list[Question] = field(default_factory=list)  # advanced options
    # For data:
    skipped: dict[str, list[int]] = field(default_factory=dict)
    data_summary: str = ""
    extra_levels_text: str = ""  # a warning that the table has more conditions than the scene
    warnings: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    # For curves:
    curve_names: list[str] = field(default_factory=list)
    assignments: list[CurveAssignment] = field(default_factory=list)
    should_fit: bool = False

    def set_error(self, error: InputError) -> None:
        """Store `error`, with option names replaced by the dialog's labels."""
        labels = _CONTROL_LABELS | {
            role: label for role, label in self.role_labels.items() if role != label
        }

        def substitute_labels(text: str) -> str:
            return re.sub(
                r"`(\w+)`",
                lambda match: f"“{labels[match[1]]}”" if match[1] in labels else match[1],
                text,
            )

        if isinstance(
            error, AmbiguousInputError
        ):  # the menus already list the choices and other layouts' roles
            self.error = InputError(
                substitute_labels(error.question.partition(". If a column says")[0])
            )
            self.pending_question = error.field
        elif isinstance(error, InputTooLargeError):
            self.error = InputError(f"{error.reason}. {COMMAND_LINE_HINT}")
        else:
            control = error.field.partition(".")[0]
            self.error = InputError(
                substitute_labels(error.reason), control and labels.get(control, control)
            )

    def set_roles(self, answers: Answers, default_roles: list[str]) -> None:
        """Set each column's role. A role that is not in `role_labels` becomes "".

        Parameters
        ----------
        answers : Answers
            The user's answers, in which ``role-INDEX`` overrides a column's default.
        default_roles : list of str
            One role for each column.
        """
        requested_roles = (
            answers.get(f"role-{column}", role) for column, role in enumerate(default_roles)
        )
        self.roles = [role if role in self.role_labels else "" for role in requested_roles]
