"""Each model's evidence along a line through one data set: the chart of Occam's razor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats, Integers
from geometry.explain.charts.transects import Direction, Transect
from geometry.results.analysis import Analysis
from geometry.scene.comparison import build_condition_columns, compare
from geometry.scene.scene import Scene

if TYPE_CHECKING:
    import pandas as pd

MAX_MEAN_COUNT = 2000
NO_LEADER = -1  # the leader's index where no model can produce the data
_UNIFORM_MEAN_COUNT = 161
_HEIGHT_TOLERANCE = 0.04  # max difference between neighbours, as a fraction of a model's peak
_AREA_TOLERANCE = 0.004  # max fraction of a model's area that a chord adds at a peak's base
_BOUNDARY_TOLERANCE = 1e-4  # precision of a change of leader, as a fraction of line length
_TIE_TOLERANCE = 1e-9


class WinningInterval(NamedTuple):
    """An interval of the line on which the model with index ``model`` is the most probable."""

    model: int
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class EvidenceLine:
    """Each model's log evidence at positions on a transect.

    The evidence is the mean's density in the plane or, for counts, the probability of the
    data set.
    """

    line: Transect
    positions: Floats
    log_evidence: Floats  # (positions, models)
    is_underresolved: bool  # whether refinement stopped at `max_count` data sets

    @property
    def leaders(self) -> Integers:
        return _find_leaders(self.line.scene, self.log_evidence)

    @property
    def winning_intervals(self) -> list[WinningInterval]:
        positions, leaders = self.positions, self.leaders
        half_step = 0.5 / self.line.scene.trials[self.line.axis]
        margin = half_step if self.line.scene.family.is_discrete else 0
        boundaries = np.concatenate(
            [positions[:1] - margin, (positions[:-1] + positions[1:]) / 2, positions[-1:] + margin]
        )
        starts = [0, *(np.flatnonzero(np.diff(leaders)) + 1)]
        return [
            WinningInterval(int(leaders[start]), float(boundaries[start]), float(boundaries[end]))
            for start, end in zip(starts, [*starts[1:], len(positions)], strict=True)
            if leaders[start] != NO_LEADER
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each data set. Models are numbered from 1."""
        import pandas as pd  # deferred: the import is slow, and most callers do not need it

        frame = pd.DataFrame(build_condition_columns("", self.line.compute_means(self.positions)))
        for number, log_values in enumerate(self.log_evidence.T, 1):
            frame[f"evidence_{number}"], frame[f"log_evidence_{number}"] = (
                np.exp(log_values),
                log_values,
            )
        return frame.assign(winner=np.where(self.leaders == NO_LEADER, np.nan, self.leaders + 1))


def compute_log_evidence(scene: Scene, means: Floats) -> Floats:
    """Return ln P(mean | model), including the normalising term that costs omit.

    Parameters
    ----------
    scene : Scene
    means : (count, conditions) array

    Returns
    -------
    (count, models) array
    """
    log_heights = scene.family.compute_saturated_log_likelihood(means, scene.trials)
    if unknown := scene.family.unknown_noise:  # the density of the means, given their spread
        log_heights = log_heights + unknown.compute_log_height_ratio(len(scene.conditions))
    return log_heights[:, None] - compare(scene, means).costs()


def compute_evidence_line(
    scene: Scene, mean: ArrayLike, direction: Direction = "models", max_count: int = MAX_MEAN_COUNT
) -> EvidenceLine:
    """Evaluate each model's evidence along a line that crosses the view.

    The initial positions come from the models' shapes, so that no peak is missed, however
    narrow. Steep intervals are then bisected.

    Parameters
    ----------
    scene : Scene
    mean : (conditions,) array_like
        The data set that the line passes through.
    direction : {"models", "x", "y"}
        Toward a model's best fit, or along an axis of the plane.
    max_count : int
        Approximate limit on the number of data sets evaluated.

    Returns
    -------
    EvidenceLine
    """
    line = Transect.from_mean(scene, Analysis.from_mean(scene, mean).data.means[0], direction)
    (start, end), peaks_per_model = line.bounds, max(max_count // 4 // len(scene.models), 1)
    uniform = np.linspace(start, end, min(_UNIFORM_MEAN_COUNT, max_count // 4))
    peaks = np.unique(
        np.concatenate(
            [line.find_closest_approaches(spec)[:peaks_per_model] for spec in scene.specs]
        )
    )
    valleys = (peaks[:-1] + peaks[1:]) / 2
    positions = line.snap_positions(
        np.concatenate([uniform, line.mean[[line.axis]], peaks, valleys])
    )
    log_values = compute_log_evidence(scene, line.compute_means(positions))
    while (
        len(inserted := _find_refinement_positions(line, positions, log_values))
        and len(positions) + len(inserted) <= max_count
    ):
        positions = np.append(positions, inserted)
        order = np.argsort(positions)
        positions, log_values = (
            positions[order],
            np.vstack([log_values, compute_log_evidence(scene, line.compute_means(inserted))]),
        )
        log_values = log_values[order]
    return EvidenceLine(line, positions, log_values, is_underresolved=len(inserted) > 0)


def _find_leaders(scene: Scene, log_evidence_values: Floats) -> Integers:
    """Return the index of the most probable model at each position, or `NO_LEADER`."""
    scores = log_evidence_values + np.log(scene.probabilities)
    max_scores = scores.max(axis=1)
    return np.where(
        np.isfinite(max_scores),
        np.argmax(scores >= max_scores[:, None] - _TIE_TOLERANCE, axis=1),
        NO_LEADER,
    )


def _find_refinement_positions(line: Transect, positions: Floats, log_values: Floats) -> Floats:
    """Return the midpoints of neighbours that differ in leader, or greatly in evidence."""
    maxima, gaps = log_values.max(axis=0), np.diff(positions)
    heights = np.exp(log_values - np.where(np.isfinite(maxima), maxima, 0))
    # Skip models whose evidence is invisible on the whole line: refining them wastes data sets.
    visible = heights[:, maxima >= maxima.max() - 30]
    differences, areas = np.abs(np.diff(visible, axis=0)), np.trapezoid(visible, positions, axis=0)
    is_steep = (
        (differences > _HEIGHT_TOLERANCE) | (differences * gaps[:, None] > _AREA_TOLERANCE * areas)
    ).any(axis=1)
    is_boundary = (np.diff(_find_leaders(line.scene, log_values)) != 0) & (
        gaps > _BOUNDARY_TOLERANCE * np.ptp(positions)
    )
    midpoints = (positions[:-1] + gaps / 2)[is_steep | is_boundary]
    return np.setdiff1d(line.snap_positions(midpoints), positions)
