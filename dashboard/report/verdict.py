"""A standalone HTML report with a verdict, its estimates, robustness and methods."""

import os
from typing import Any

from dashboard.figures.estimates import ESTIMATE_LEGEND
from dashboard.figures.templates import render_template
from dashboard.report.detail import build_verdict_detail
from dashboard.writeup.methods import build_methods_paragraph, format_product_name
from geometry import Scene, load_scene, to_link
from geometry.files.file_io import check_no_overwrite, validate_suffix, write_atomically
from geometry.results.evaluation import build_results
from geometry.results.results import Results
from geometry.scene.links import DEFAULT_BASE_URL
from geometry.scene.sharing import describe_link_data

REPORT_TIMEOUT_SECONDS = 20.0  # for the robustness tables, and again for their charts
_MAX_DETAILED_VERDICTS = 3  # with more, only the selected verdict is detailed
_MAX_SUMMARY_ROWS = 200


def save_report(
    scene: Scene | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    data: Any = None,
    show: str | None = None,
    base: str = DEFAULT_BASE_URL,
    **options: Any,
) -> None:
    """Write the report on a scene's verdict as one HTML file.

    Parameters
    ----------
    scene : Scene, str or path-like
        Anything that `load_scene` accepts.
    path : str or path-like
        Output file, ending in .html or .htm.
    data : path or table, optional
        Anything that `evaluate` accepts. The default is the data stored in the scene.
    show : str, optional
        Name or number of the group to report in full. The default is the first.
    base : str
        Base URL of the link to the scene.
    **options
        Options of `evaluate`, for reading ``data``.

    Raises
    ------
    InputError
        If an input is invalid, or ``path`` would overwrite an input file.
    """
    validate_suffix(path, "html", "htm")
    check_no_overwrite([path], [scene, data])
    results = build_results(load_scene(scene), data, **options)
    selected_index = results.shown_index if show is None else results.find_index(str(show))
    write_atomically(path, render_report(results, selected_index, base))


def render_report(
    results: Results,
    selected_index: int,
    base: str,
    timeout_seconds: float = REPORT_TIMEOUT_SECONDS,
) -> bytes:
    """Return the report as UTF-8 encoded HTML.

    Parameters
    ----------
    results : Results
        Verdicts to report.
    selected_index : int
        Index of the verdict to detail first. The others are detailed too if there are at
        most `_MAX_DETAILED_VERDICTS` in all.
    base : str
        Base URL of the link to the scene.
    timeout_seconds : float
        Time budget for each part of `build_verdict_detail`, divided among the verdicts.

    Returns
    -------
    bytes
    """
    scene, count = results.map_scene, len(results)
    indices = [
        selected_index,
        *(
            index
            for index in range(count)
            if index != selected_index and count <= _MAX_DETAILED_VERDICTS
        ),
    ]
    page = render_template(
        "report/verdict.html",
        title=scene.title or " against ".join(scene.pair_names),
        product=format_product_name(),
        scene=scene,
        results=results,
        summary_rows=results.frame.head(_MAX_SUMMARY_ROWS).itertuples(),
        is_truncated=count > _MAX_SUMMARY_ROWS,
        estimate_legend=ESTIMATE_LEGEND,
        details=[
            build_verdict_detail(scene, results[index], timeout_seconds / len(indices))
            for index in indices
        ],
        methods=build_methods_paragraph(results, selected_index),
        link=to_link(results.scene, base),
        link_note="" if results.is_what_if else describe_link_data(results.scene.data),
    )
    return page.encode()
