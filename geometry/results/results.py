"""The `Results` of a scene and its data. Every user-facing output is rendered from them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from geometry.base.arrays import Floats, Integers, sum_by_code
from geometry.base.budget import iter_batches
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.base.formatting import format_quantity, to_int_or_float
from geometry.base.limits import MIN_DF
from geometry.base.parallel import map_in_threads
from geometry.comparison.costs import subtract_costs
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.results.analysis import Analysis, build_problem_scene
from geometry.results.diagnostics.isolation import run_isolated
from geometry.results.diagnostics.runner import CheckInput, collect_warnings
from geometry.results.diagnostics.stated_sigma import describe_sigma_conflict
from geometry.results.formatting import (
    VoteCounts,
    describe_data,
    describe_noise_estimate,
    get_unit_noun,
)
from geometry.results.mixture_weights import MixtureWeights, estimate_mixture_weights
from geometry.results.summed_terms import SummedTerms
from geometry.results.validation import check_complete, check_pairing, check_usable
from geometry.results.verdict import UnitSummary, Verdict
from geometry.scene.comparison import build_condition_columns
from geometry.scene.data import Data, pool_rows
from geometry.scene.noise import resolve_noise
from geometry.scene.scene import Scene
from geometry.scene.stored_data import summarize_units, with_data_sizes

if TYPE_CHECKING:
    import pandas as pd

_MIN_PIXELS_PER_UNIT = 4  # the work for one unit, in map pixels, which share their work
_CHUNK_SIZE = 2**14


class Result(NamedTuple):
    """One verdict with its data. ``name`` is empty if it is the only verdict."""

    name: str
    verdict: Verdict
    analysis: Analysis
    data: Data  # its units, before any pooling
    data_description: str  # a description of `data`
    log_bayes_factors: Floats  # of each unit of the analysis

    @property
    def total_n(self) -> float:
        """N, the total sample size."""
        return to_int_or_float(
            self.analysis.scene.family.compute_total_n(self.analysis.data.n.sum(axis=0))
        )

    @property
    def total_note(self) -> str:
        return self.analysis.scene.family.text.describe_total_n(self.analysis.data.n.sum(axis=0))


class Results:
    """A sequence of verdicts: one for each group or, if ``data.rows`` is "means", each unit.

    Each unit is evaluated once, on first use.

    Parameters
    ----------
    scene : Scene
        The scene that links refer to.
    data : Data
    is_what_if : bool
        Whether ``data`` are a hypothetical mean, for which no noise is estimated.

    Attributes
    ----------
    evaluated_units : Data
        The units that have parameters of their own, after pooling any repeats.
    analysis : Analysis
        Of all the evaluated units, as the diagnostics take it. See also `build_analysis`.
    verdict_indices : (units,) int array
        The verdict that each evaluated unit belongs to.
    """

    def __init__(self, scene: Scene, data: Data, is_what_if: bool = False) -> None:
        if data.is_typed and len(data.conditions) == len(scene.conditions):
            # Typed data take the scene's labels, and are paired if its noise is correlated.
            is_paired = scene.noise.requires_equal_n and data.df is None
            data = data.replace(conditions=scene.to_map_scene().condition_labels, paired=is_paired)
        self.scene, self.data, self.is_what_if = scene, data, is_what_if
        check_usable(data, scene)
        self.evaluated_units = data.pooled if data.rows == "repeats" else data
        check_complete(self.evaluated_units, scene.noise)
        self.family, self.unknown_noise = (
            (scene.family, scene.family.unknown_noise) if is_what_if else resolve_noise(scene, data)
        )
        check_pairing(data, self.family)
        is_summed, n = data.rows == "separate", self.evaluated_units.n
        self.verdict_indices = data.group_codes[1] if is_summed else np.arange(len(n))
        self.unit_counts = np.bincount(self.verdict_indices)
        # A scene that is valid and accurate at the largest n is so at every n: all units share it.
        planned_n = np.where(n.any(axis=0), n.max(axis=0), _scale_planned_n(n, scene))
        max_n = planned_n if self.family.is_discrete or len(planned_n) > 2 else planned_n.max()
        units = DataSets(
            self.evaluated_units.means, n, 0, None if n.all() else planned_n, self.unknown_noise
        )
        self.analysis = Analysis(build_problem_scene(scene, max_n, self.family), units)
        self._sums = np.zeros((len(self), len(scene.models), len(SummedTerms._fields)))
        self._unit_log_factors, self._is_evaluated = np.empty(len(n)), np.zeros(len(n), bool)

    @classmethod
    def from_mean(cls, scene: Scene, mean: ArrayLike) -> Self:
        """Return the results for a hypothetical ``mean``, at the scene's n."""
        means = Analysis.from_mean(scene, mean).data.means
        fields = {
            "conditions": scene.condition_labels,
            "family": scene.family.name,
            "n": [scene.trials],
        }
        return cls(scene.to_map_scene(), Data.parse(fields | {"means": means}), is_what_if=True)

    @classmethod
    def from_scene(cls, scene: Scene) -> Self:
        """Return the results for the data stored in ``scene``."""
        if not scene.data:
            raise InputError("this scene has no data")
        return cls(scene, scene.data)

    def __len__(self) -> int:
        return len(self.unit_counts)

    @lazy
    def map_scene(self) -> Scene:
        """The scene to plot these data on, with their labels and any estimate of the noise."""
        scene, data = self.scene, self.data
        if self.is_what_if:
            return scene
        if not scene.data:  # store the summary that the page stores by default
            scene = with_data_sizes(scene, data, self.family).replace(data=summarize_units(data))
        scene = scene.replace(probe=None).to_map_scene()
        if scene.conditions == PLANE_CONDITIONS and scene.axes == ("x", "y"):
            return scene.replace(axes=data.conditions)
        return scene

    # Evaluation.

    def evaluate_units(
        self, units: Integers | None = None, progress: Callable[[int], object] = int
    ) -> None:
        """Compute the costs of the units that are not yet evaluated, in parallel.

        Parameters
        ----------
        units : int array, optional
            Indices into ``evaluated_units``. By default, all.
        progress : callable, optional
            Called after each batch with the number of units in it.
        """
        units = (
            np.flatnonzero(~self._is_evaluated)
            if units is None
            else units[~self._is_evaluated[units]]
        )
        cost_estimate = sum(build_model(spec).work_estimate for spec in self.analysis.scene.specs)
        chunks = (
            units[rows]
            for rows in iter_batches(len(units), _CHUNK_SIZE, 2 * cost_estimate)
            if len(units)
        )
        first, second = self.scene.pair_indices
        chunk_results = map_in_threads(
            lambda chunk: (chunk, self.analysis.select_units(chunk).compute_unit_terms()),
            chunks,
            len(units) * _MIN_PIXELS_PER_UNIT,
        )
        for chunk, sums in chunk_results:
            np.add.at(self._sums, self.verdict_indices[chunk], sums)
            self._unit_log_factors[chunk] = subtract_costs(sums[:, second, 0], sums[:, first, 0])
            self._is_evaluated[chunk] = True
            progress(len(chunk))

    def compute_exact_costs(self) -> Floats:
        """Return only the exact costs, with shape (verdicts, models)."""
        costs = [*map(self.analysis.compute_exact_costs, range(len(self.scene.models)))]
        return sum_by_code(self.verdict_indices, np.column_stack(costs))

    def build_analysis(self, index: int) -> Analysis:
        """Return the `Analysis` of the units of verdict ``index``."""
        unit_indices = np.flatnonzero(self.verdict_indices == index)
        return (
            self.analysis.isolate_unit(unit_indices[0])
            if len(unit_indices) == 1
            else self.analysis.select_units(unit_indices)
        )

    def __getitem__(self, index: int) -> Result:
        if not 0 <= index < len(self):
            raise IndexError(index)
        unit_indices = np.flatnonzero(self.verdict_indices == index)
        self.evaluate_units(unit_indices)
        log_factors, unit_summary = self._unit_log_factors[unit_indices], None
        if len(unit_indices) > 1:
            weights = estimate_mixture_weights(log_factors, np.zeros(len(unit_indices), int))
            unit_summary = UnitSummary(
                VoteCounts.from_log_odds(log_factors), *(column[0].item() for column in weights)
            )
        analysis = self.build_analysis(index)
        sums = self._sums[index]
        # Groups of repeats test σ jointly, as they would estimate it. Other units test it singly.
        df = self.evaluated_units.df
        is_pooled = self.data.rows == "repeats" and df is not None and df.sum() >= MIN_DF
        tested_units = (
            self.evaluated_units
            if is_pooled or len(self) == 1
            else self.evaluated_units.select_units(unit_indices)
        )
        conflict, _ = self._check_stated_sigma(tested_units, sums)  # `warnings` reports a failure
        verdict = Verdict.from_sums(analysis.scene, sums, analysis.data, unit_summary, conflict)
        data = self.data.select_units(
            unit_indices if self.data.rows == "means" else self.data.group_codes[1] == index
        )
        count = len(data.n) if self.data.has_units else self.data.count if len(self) == 1 else None
        description = describe_data(data, self.family, count)
        return Result(self.get_name(index), verdict, analysis, data, description, log_factors)

    @property
    def shown_index(self) -> int:
        """The index of the displayed verdict."""
        return self.data.shown if self.data.shown < len(self) else 0

    # Names.

    def get_name(self, index: int) -> str:
        """Return the name of the group or unit of verdict ``index``, which may be empty."""
        if self.data.rows == "means":
            return format_unit_name(self.data, index) if len(self) > 1 else ""
        return self.data.group_codes[0][index] or ("(no name)" if len(self) > 1 else "")

    @property
    def noun(self) -> str:
        """The noun for the subject of one verdict: "group", "unit" or "row"."""
        return get_unit_noun(self.data) if self.data.rows == "means" else "group"

    def find_index(self, name: str) -> int:
        """Return a verdict's index, given its group's or unit's ``name``, or its number from 1."""
        names = self.evaluated_units.groups, self.data.units if self.data.rows == "means" else None
        labels = [column for column in names if column is not None]
        for column in labels:
            if (column == name).any():
                return int(self.verdict_indices[(column == name).argmax()])
        if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(self):
            return int(name) - 1
        example = f", such as {labels[0][0][:60]!r}," if labels else ""
        raise InputError(
            f"should be a group’s name{example} or a number from 1 to {len(self):,}", "show"
        )

    # All the verdicts.

    @lazy
    def verdicts(self) -> Verdict:
        """All verdicts as one `Verdict`, whose numbers are arrays of shape (verdicts,)."""
        self.evaluate_units()
        sums = tuple(SummedTerms(*fields) for fields in self._sums.transpose(1, 2, 0))
        return Verdict(self.analysis.scene, sums, unknown_noise=self.unknown_noise)

    @lazy
    def _mixture_weights(self) -> MixtureWeights | None:
        self.evaluate_units()
        return (
            estimate_mixture_weights(self._unit_log_factors, self.verdict_indices)
            if self.data.rows == "separate"
            else None
        )

    @property
    def overview(self) -> str:
        """A sentence that counts the verdicts in favour of each model of the pair."""
        votes = VoteCounts.from_log_odds(np.asarray(self.verdicts.lpr_exact)).format_counts(
            self.scene.pair_names
        )
        qualifier = ", within the pair" if len(self.scene.models) > 2 else ""
        return f"Of the {self.noun}s{qualifier}, {votes}."

    @lazy
    def frame(self) -> pd.DataFrame:
        """A row for each verdict. `docs/tables.md` describes the columns."""
        import pandas as pd  # deferred: it is slow to import, and most callers do not need it

        verdicts, data, family = self.verdicts, self.evaluated_units, self.family
        n, means = (
            (data.n, data.means)
            if len(data.n) == len(self)
            else pool_rows(self.verdict_indices, data.n, data.means)[:2]
        )
        is_per_unit = self.data.rows == "means"
        columns = {
            "group": data.groups
            if is_per_unit or data.groups is None
            else self.data.group_codes[0],
            "unit": data.units if is_per_unit else None,
            "row": _cast_if_whole(data.row_numbers)
            if is_per_unit and data.row_numbers is not None
            else None,
            "n": _cast_if_whole(family.compute_total_n(n)),
        }
        if family.is_discrete or not data.paired or np.ptp(n, axis=1).any():
            columns |= build_condition_columns("n", _cast_if_whole(n))
        if family.is_discrete:  # whole counts, without the rounding of a weighted mean
            means = np.round(means * n) / np.maximum(n, 1e-300) if not self.is_what_if else means
        columns |= build_condition_columns("", np.where(n > 0, means, np.nan))
        columns["lpr_exact"] = verdicts.lpr_exact
        columns |= {"lpr_fia": verdicts.lpr_fia, "log_bayes_factor": verdicts.log_bayes_factor}
        columns["posterior"] = expit(verdicts.lpr_exact)
        if len(self.scene.models) > 2:
            columns |= {
                f"posterior_{i}": values for i, values in enumerate(verdicts.posteriors.T, 1)
            }
        columns |= verdicts.parts
        if (
            self.unknown_noise
            and self.data.rows == "repeats"
            and np.all(self.unknown_noise.squares)
        ):
            plug_in_analysis = Analysis(
                self.analysis.scene, replace(self.analysis.data, unknown_noise=None)
            )
            columns["unknown_noise"] = np.full(len(self), np.nan)
            with suppress(InputError):  # only this column needs the integral at a known σ
                columns["unknown_noise"] = (
                    verdicts.log_bayes_factor - plug_in_analysis.compute_log_bayes_factors()
                )
        if self._mixture_weights:
            columns |= dict(
                zip(("share", "share_low", "share_high"), self._mixture_weights, strict=False)
            )
        return pd.DataFrame(
            {name: values for name, values in columns.items() if values is not None}, copy=False
        )

    @lazy
    def warnings(self) -> list[str]:
        """Warnings that the verdicts may be misleading, the most serious first."""
        verdicts, notices = self.verdicts, self.scene.notices
        lprs = np.asarray(verdicts.lpr_exact)
        inputs = CheckInput(
            self.analysis,
            self.data,
            self._sums,
            self.verdict_indices,
            lprs,
            notices,
            self.is_what_if,
        )
        conflict, failures = self._check_stated_sigma(self.evaluated_units, self._sums.sum(axis=0))
        leading = filter(None, [conflict, verdicts.sigma_request])
        return [*leading, *collect_warnings(inputs, self._describe_disagreement), *failures]

    def _check_stated_sigma(self, units: Data, sums: Floats) -> tuple[str, list[str]]:
        """Return a sentence if the data contradict σ, and a warning if the check failed."""
        if self.unknown_noise or self.is_what_if:
            return "", []
        dimensions = [spec.shape.dimension for spec in self.analysis.scene.specs]
        misfits = np.asarray(SummedTerms(*sums.T).misfit)
        return run_isolated(
            "the stated σ",
            lambda: describe_sigma_conflict(self.family, units, misfits, dimensions),
            "",
        )

    def _describe_disagreement(self) -> str | None:
        if not (self._mixture_weights and self._mixture_weights.disagree.any()):
            return None
        index, count = (
            int(self._mixture_weights.disagree.argmax()),
            int(self._mixture_weights.disagree.sum()),
        )
        votes = VoteCounts.from_log_odds(
            self._unit_log_factors[self.verdict_indices == index]
        ).format_counts(self.scene.pair_names)
        location = (
            f" in {format_quantity(count, 'group')}, as in {self.get_name(index)}"
            if len(self) > 1
            else ""
        )
        return (
            f"The units disagree{location}: {votes}. The summed Bayes factor supposes that all "
            "follow the same model, and the data are against that."
        )

    @property
    def notes(self) -> list[str]:
        """How the table was read, which rows were left out, and any estimate of the noise."""
        return [
            *self.data.notes,
            *self.data.left_out,
            *filter(None, [describe_noise_estimate(self.data, self.family)]),
        ]


def _scale_planned_n(n: Floats, scene: Scene) -> Floats:
    """Return the scene's n, scaled to match the data's ``n`` over the observed conditions."""
    has_data = n.any(axis=0)
    scaled = scene.trials * (n.max(axis=0).sum() / scene.trials[has_data].sum())
    return scaled if scene.noise.has_exposures else np.maximum(scaled.round(), 1)


def format_unit_name(data: Data, index: int) -> str:
    """Return the name of unit ``index`` or else its row in the file, with any group's name."""
    name = "" if data.units is None else data.units[index]
    if not name:
        name = (
            f"unit {index + 1}"
            if data.row_numbers is None
            else f"row {data.row_numbers[index]:.0f}"
        )
    return (
        name
        if data.groups is None or data.groups[index] == name
        else f"{name} ({data.groups[index]})"
    )


def _cast_if_whole(values: Floats) -> Floats | Integers:
    return values if (values % 1).any() else values.astype(np.int64)
