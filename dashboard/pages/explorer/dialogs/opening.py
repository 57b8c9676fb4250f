"""The Open dialog's endpoint. The file is sent with each request, and the server stores nothing."""

import re
from contextlib import suppress
from typing import Annotated, Any, NotRequired

from pydantic import Field

from dashboard.pages.explorer.dialogs.curves import build_drawing_preview, build_traces_preview
from dashboard.pages.explorer.dialogs.data_preview import build_data_preview
from dashboard.pages.explorer.dialogs.excerpt import ExcerptRow, build_excerpt
from dashboard.pages.explorer.dialogs.preview import Answers, Preview, Question
from dashboard.pages.explorer.panes.context import decode_upload, read_uploaded_table
from dashboard.pages.explorer.view_state import render_macro
from dashboard.server.remote import HtmlReply, RecordJson, register_endpoint, to_error_reply
from geometry import InputError, Scene
from geometry.base.errors import AmbiguousInputError
from geometry.base.record import Record
from geometry.files.curves import read_named_traces
from geometry.files.drawings import is_drawing
from geometry.files.file_io import decode_text
from geometry.files.layout import FileOptions, Layout
from geometry.files.tables import Table
from geometry.scene.links import is_link

_PURPOSES = {"data": "Data", "curves": "Curves"}
_DECIMAL_MARKS = {"": "Automatic", ".": "Point: 1.250 is 1.25", ",": "Comma: 1.250 is 1250"}
_ORIENTATIONS = {"": "As they are", "true": "Swapped"}
# An answer that changes the rows or columns invalidates earlier answers with these prefixes.
_INVALIDATED_PREFIXES = {"header": ("role",), "purpose": ("role",)} | dict.fromkeys(
    ("sheet", "transpose"), ("role", "header", "last_row")
)
_OTHER_AXIS = {"x": "y", "y": "x"}


class FileRequest(Record):
    scene: Scene
    content: str  # base64
    answers: dict[str, Annotated[str, Field(max_length=1_000)]] = Field(default_factory=dict)
    again: bool = False  # whether the scene's current table is being reopened


class OpenReply(HtmlReply):
    edit: NotRequired[RecordJson]  # applied by Use; a table's edit omits the file name and content
    before: NotRequired[list[dict[str, Any]]]  # the edits that must precede it
    is_scene: NotRequired[bool]  # a scene opens without a preview
    is_question: NotRequired[bool]  # whether the error is a question for the user
    needs_settings: NotRequired[bool]


@register_endpoint("file", FileRequest)
def build_file_preview(request: FileRequest) -> OpenReply:
    """Detect whether a file is a drawing, a scene or a table, and return its preview and edit."""
    content, answers = decode_upload(request.content), _drop_stale_answers(request.answers)
    if request.again and (data := request.scene.data):
        answers = {"rows": data.rows, **answers}
    if is_drawing(content):
        preview = build_drawing_preview(request.scene, content, answers)
    elif not content.startswith(b"PK\x03\x04") and (text := _extract_scene_text(content)):
        return {"html": {}, "edit": {"op": "open", "text": text}, "is_scene": True}
    else:
        preview = _build_table_preview(request.scene, content, answers, request.again)
    reply: OpenReply = {
        "html": {
            "file-preview": render_macro("dialogs/open", "body", preview=preview, answers=answers),
            "file-options": render_macro("dialogs/open", "settings", preview=preview),
            "understood": render_macro("dialogs/open", "data_summary", preview=preview),
        },
        "is_question": bool(preview.pending_question),
        "needs_settings": bool(preview.warnings)
        or any(setting.name == preview.pending_question for setting in preview.settings),
    }
    if preview.edit:
        reply["edit"], reply["before"] = preview.edit, preview.preceding_edits
    if preview.error:
        reply["error"] = to_error_reply(preview.error)
    return reply


def _drop_stale_answers(answers: Answers) -> Answers:
    """Return the answers that no later answer has invalidated.

    Choosing a level for one axis removes it from the other.
    """
    valid_answers: dict[str, str] = {}
    for name, text in answers.items():
        if stale_prefixes := _INVALIDATED_PREFIXES.get(name):
            valid_answers = {
                key: answer
                for key, answer in valid_answers.items()
                if not key.startswith(stale_prefixes)
            }
        if name in _OTHER_AXIS and valid_answers.get(_OTHER_AXIS[name]) == text:
            del valid_answers[_OTHER_AXIS[name]]
        valid_answers[name] = text.strip()
    return valid_answers


def _extract_scene_text(content: bytes) -> str:
    """Return `content` as text if it is scene JSON or a link, and otherwise "".

    A table whose title mentions a URL or "#v1.2" is not a link.
    """
    text = decode_text(content).strip()
    has_payload = re.search(r"v\d+\.e[\w-]{8}", "".join(text[:2000].split()))
    is_scene = text.startswith("{") or (is_link(text) and (has_payload or "\n" not in text))
    return text if is_scene else ""


def _build_table_preview(
    scene: Scene, content: bytes, answers: Answers, is_reopened: bool
) -> Preview:
    try:
        table, layout = read_uploaded_table(content, _parse_file_layout(answers), scene.conditions)
    except InputError as error:
        return _build_error_preview(content, answers, error)
    has_plane = len(scene.conditions) == 2  # curves require a plane
    purpose = (answers.get("purpose") or _infer_purpose(table)) if has_plane else "data"
    if purpose == "curves":
        preview = build_traces_preview(scene, table, answers)
    else:
        preview = build_data_preview(scene, table, layout, answers)
    preview.questions[:0] = [Question("purpose", "The table holds", _PURPOSES, purpose)] * has_plane
    preview.questions[:0] = _build_sheet_questions(content, answers) if layout.sheet else []
    preview.lines = build_excerpt(table, preview.skipped)
    preview.settings = _build_settings(table, preview.lines, answers)
    if preview.edit and purpose != "curves":
        preview.edit["table"]["choices"] = _collect_answers(preview, answers)
        preview.edit["again"] = is_reopened
    return preview


def _collect_answers(preview: Preview, answers: Answers) -> Answers:
    """Return the answers needed to reopen a table, except "rows", which the scene stores.

    Defaults are included, since they would otherwise change with the scene. The roles come
    last, so that no other answer invalidates them.
    """
    all_answers = {**answers, **{question.name: question.value for question in preview.questions}}
    roles = {f"role-{column}": role for column, role in enumerate(preview.roles)}
    return {
        name: answer for name, answer in all_answers.items() if name not in roles and name != "rows"
    } | roles


def _parse_file_layout(answers: Answers) -> Layout:
    options: dict[str, Any] = {
        name: text for name, text in answers.items() if text and name in FileOptions.model_fields
    }
    if answers.get("last_row", "").isdecimal():
        options["last_row"] = int(answers["last_row"])
    return Layout.parse(options)


def _infer_purpose(table: Table) -> str:
    try:
        return "curves" if read_named_traces(table, 8) else "data"
    except InputError:  # invalid as curves, but possibly valid as data
        return "data"


def _build_sheet_questions(content: bytes, answers: Answers) -> list[Question]:
    """Return the sheet menu if a workbook has several sheets with tables, and otherwise []."""
    try:
        read_uploaded_table(content, Layout())
    except InputError as error:
        if isinstance(error, AmbiguousInputError) and error.field == "sheet":
            names = {name: name for name in error.choices}
            return [Question("sheet", "Sheet", names, answers.get("sheet", ""))]
    return []


def _build_error_preview(content: bytes, answers: Answers, error: InputError) -> Preview:
    """Return the settings that may make a file readable, and its cells if the header is unclear."""
    preview = Preview()
    preview.set_error(error)
    if not (preview.pending_question or answers) or [*answers][-1:] == ["last_row"]:
        # A partly typed number may select no rows. Raising keeps the previous preview, so that
        # the input does not move.
        raise preview.error or error
    if preview.pending_question == "header":
        with suppress(InputError):
            table, _ = read_uploaded_table(
                content, _parse_file_layout(answers).replace(header=False)
            )
            preview.lines = build_excerpt(table, {})
    if preview.pending_question == "sheet" or "sheet" in answers:
        preview.questions = _build_sheet_questions(content, answers)
    preview.settings = _build_settings(None, preview.lines, answers)
    return preview


def _build_settings(
    table: Table | None, lines: list[ExcerptRow], answers: Answers
) -> list[Question]:
    row_numbers = [line.number for line in lines[:8] if not line.after_gap]
    headers = {"no": "None"} | {str(number): f"Row {number}" for number in row_numbers}
    detected = {"header": table.header_row or "no", "last_row": table.last_row} if table else {}
    return [
        Question(name, label, choices, answers.get(name) or str(detected.get(name, "")))
        for name, label, choices in (
            ("header", "Header", headers),
            ("last_row", "Last row", None),
            ("decimal", "Decimal mark", _DECIMAL_MARKS),
            ("transpose", "Rows and columns", _ORIENTATIONS),
            ("missing", "Code for missing", None),
        )
    ]
