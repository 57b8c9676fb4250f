"""The data shown on a figure: their markers, and a caption with their Bayes factor."""

from contextlib import suppress
from typing import Any, NamedTuple

from dashboard.figures.chart import Mark
from dashboard.figures.plane import build_data_marks
from dashboard.figures.theme import INK, PAPER
from geometry import InputError, Scene, compare
from geometry.base.errors import AmbiguousInputError
from geometry.files.measurements import measurements_of
from geometry.results.analysis import Analysis
from geometry.results.evaluation import build_results
from geometry.results.formatting import format_bayes_factor
from geometry.results.results import Results

_MAX_CAPTION_VERDICTS = 4


class DataOverlay(NamedTuple):
    """The markers, caption lines and warnings that data add to a row of a figure."""

    scene: Scene  # with the noise estimated from the data, if any
    link_scene: Scene
    dots: list[Mark]
    caption: list[str]
    warnings: list[str]
    analysis: Analysis | None = None  # of the selected verdict

    @classmethod
    def from_results(cls, results: Results) -> "DataOverlay":
        """Caption every verdict or, above `_MAX_CAPTION_VERDICTS`, only the selected one."""
        show_all = len(results) <= _MAX_CAPTION_VERDICTS
        caption = [
            _format_verdict_line(results, i)
            for i in (range(len(results)) if show_all else [results.shown_index])
        ]
        caption += [] if show_all else [results.overview]
        caption += results.data.left_out
        return cls(
            results.map_scene,
            results.scene,
            build_data_marks(results.map_scene, results.data),
            caption,
            results.warnings,
            results.build_analysis(results.shown_index),
        )


def _format_verdict_line(results: Results, index: int) -> str:
    result = results[index]
    verdict, names = result.verdict, results.scene.pair_names
    factor = f"Bayes factor {format_bayes_factor(verdict.log_bayes_factor, names)}"
    if verdict.units and verdict.units.disagree:
        factor = f"The units disagree: {verdict.units.votes.format_counts(names)}. Summed {factor}"
    noise = ", with the noise unknown" if verdict.unknown_noise else ""
    name = f"{result.name}: " if result.name else ""
    line = f"{name}{factor}{noise}. Read as {result.data_description}."
    return " ".join(filter(None, [verdict.sigma_conflict, line, verdict.sigma_request]))


def build_data_overlay(scene: Scene, data: Any, options: dict[str, Any]) -> DataOverlay | None:
    """Evaluate data under ``scene``, and return their markers and caption.

    Parameters
    ----------
    scene : Scene
        Scene whose models are compared.
    data : path, table or None
        Anything that `evaluate` accepts, or None for the data stored in ``scene``.
    options : dict
        Options of `evaluate`, for reading ``data``.

    Returns
    -------
    DataOverlay or None
        None if ``data`` is None and the scene has no data that can be evaluated.
    """
    if data is None:
        with suppress(InputError):
            return DataOverlay.from_results(Results.from_scene(scene))
        return None
    measurements = measurements_of(data, options, scene.conditions)
    if (
        measurements.layout.rows
        or len(scene.conditions) == 1
        or (measurements.is_long and not measurements.layout.unit)
    ):
        return DataOverlay.from_results(build_results(scene, measurements))
    are_proportions = scene.family.is_discrete and bool((measurements.values % 1 > 0).any())
    if are_proportions and measurements.n is None and not measurements.layout.proportions:
        with suppress(InputError):  # the proportions may be impossible at the scene's n
            return _evaluate_row_treatments(scene, measurements, proportions=True)
        points = scene.project_to_plane(compare(scene, measurements.points).means.points)
        dots = [Mark([points], INK, 5.5, "dots", halo=PAPER, label="Data")]
        return DataOverlay(scene, scene, dots, ["No Bayes factor: the trials were not given."], [])
    return _evaluate_row_treatments(scene, measurements, proportions=are_proportions)


def _evaluate_row_treatments(scene: Scene, measurements: Any, proportions: bool) -> DataOverlay:
    """With ``rows`` unspecified, caption the Bayes factor for each value the data allow."""
    pooled = build_results(scene, measurements, rows="repeats", proportions=proportions)
    overlay = DataOverlay.from_results(pooled)
    if pooled.data.count > len(pooled) and not pooled.unknown_noise:
        with suppress(AmbiguousInputError):  # e.g. separate rows have no n or no σ
            separate = DataOverlay.from_results(
                build_results(scene, measurements, rows="separate", proportions=proportions)
            )
            lines = [*overlay.caption, *separate.caption]
            return overlay._replace(caption=[*dict.fromkeys(lines[::-1])][::-1])
    return overlay
