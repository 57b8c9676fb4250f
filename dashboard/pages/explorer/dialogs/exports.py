"""The explorer's export endpoints: files, Python code, the methods paragraph and QR codes."""

import io
from contextlib import suppress
from typing import Annotated, Literal

import segno
from pydantic import Field

from dashboard.figures.data_overlay import DataOverlay
from dashboard.figures.printed import FORMATS, WIDTHS, render_figure_file
from dashboard.figures.rows import Row, drop_blank_columns
from dashboard.pages.explorer.frame.maps import compute_maps_within_budget
from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.panes.limits import get_pane_limits
from dashboard.pages.explorer.panes.pane_data import TABLE_BUILDERS
from dashboard.report.verdict import render_report
from dashboard.server.remote import (
    FileReply,
    Reply,
    build_file_reply,
    register_endpoint,
    to_error_reply,
)
from dashboard.server.request_limits import LONG_TIMEOUT_SECONDS
from dashboard.writeup import build_methods_paragraph, generate_python_script
from geometry import InputError
from geometry.base.errors import BudgetExceededError
from geometry.base.record import Record
from geometry.comparison.quantities import describe_undefined
from geometry.files import to_csv
from geometry.files.map_files import write_grid


class ExportRequest(PaneContext):
    what: Annotated[str, Field(max_length=40)]
    width: Literal["single", "onehalf", "double"] = "double"
    base: Annotated[str, Field(max_length=2000)] = ""  # the page's URL, as the browser sees it


class TextsReply(Reply):
    python: str
    methods: str


@register_endpoint("export", ExportRequest, timeout_seconds=LONG_TIMEOUT_SECONDS)
def handle_export_request(request: ExportRequest) -> TextsReply | FileReply:
    """Return the file named by ``request.what``, or for "texts" the code and methods paragraph."""
    scene, (stem, _, suffix) = request.scene, request.what.partition(".")
    limits = get_pane_limits()
    if request.what == "texts":
        return _build_export_texts(request)
    if request.what == "report.html":
        results = request.compute_results()
        return build_file_reply(
            render_report(
                results,
                results.shown_index,
                request.base,
                limits.report_seconds,
            )
        )
    if request.what in TABLE_BUILDERS:
        frame = TABLE_BUILDERS[request.what](request)
        return build_file_reply(to_csv(frame), describe_undefined(scene, frame.columns))
    if not (
        (stem == "maps" and suffix in ("csv", "npz")) or (stem == "figure" and suffix in FORMATS)
    ):
        raise InputError(
            f"there is no such export as {request.what!r}; expected texts, report.html, maps.csv, "
            f"maps.npz, {', '.join(TABLE_BUILDERS)}, or a figure in {', '.join(FORMATS)}"
        )
    measured, pixels = None, limits.table_pixels if stem == "maps" else limits.figure_pixels
    with suppress(InputError):  # data that cannot be evaluated are not drawn
        measured = (
            DataOverlay.from_results(request.compute_results())
            if scene.data and stem == "figure"
            else None
        )
    scene = measured.scene if measured else scene
    names = request.shown.restrict_to_scene(scene).list_map_names(scene) or scene.panels
    grid, panels, note = compute_maps_within_budget(
        scene, names, pixels, limits.export_maps_seconds
    )
    if not grid:
        raise InputError(note)
    if stem == "maps":
        write_grid(file := io.BytesIO(), grid, suffix, [*panels])
        content = file.getvalue()
    else:
        rows = drop_blank_columns([Row(scene, [*panels.values()], measured)])
        content = render_figure_file(
            rows, suffix, WIDTHS[request.width], request.base, 200 if note else 400
        )
    return build_file_reply(content, f"{describe_undefined(scene, panels)} {note}".strip())


def _build_export_texts(request: ExportRequest) -> TextsReply:
    scene, table = request.scene, request.table
    file, options = (table.name, table.options) if table else ("", None)
    python = generate_python_script(scene, scene.probe_mean, request.base, file, options)
    try:
        results = request.compute_results()
        return {"python": python, "methods": build_methods_paragraph(results, results.shown_index)}
    except (InputError, BudgetExceededError) as error:
        return {"python": python, "methods": "", "error": to_error_reply(error)}


class QrRequest(Record):
    link: str


class QrReply(Reply):
    image: str


@register_endpoint("qr", QrRequest)
def generate_qr_code(request: QrRequest) -> QrReply:
    """Return a QR code of ``request.link`` as an SVG data URI."""
    try:
        code = segno.make_qr(request.link[:4000], error="L", boost_error=False)
    except segno.DataOverflowError:
        raise InputError(
            "this link is too long for a QR code, whose limit is 2,953 characters"
        ) from None
    return {"image": code.svg_data_uri(light="white", omitsize=True)}
