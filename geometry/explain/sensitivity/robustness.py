"""Sensitivity analysis: the compared pair's Bayes factor at several values of a setting."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.budget import check_budget
from geometry.base.errors import AmbiguousInputError, BudgetExceededError, InputError
from geometry.base.formatting import format_list, format_quantity
from geometry.base.limits import MAX_MAGNITUDE
from geometry.comparison.problem import Problem
from geometry.evidence.spec import ModelSpec, build_model
from geometry.explain.sensitivity.relaxation import find_relaxations
from geometry.explain.sensitivity.retention import compute_retained_fraction
from geometry.explain.sensitivity.settings import Assumptions, Setting, list_settings
from geometry.families.data_sets import DataSets
from geometry.results.analysis import Analysis, compute_exact_costs
from geometry.results.formatting import format_bayes_factor, format_odds, get_favoured_side
from geometry.scene.descriptions import format_ranges
from geometry.scene.links import SceneSource

if TYPE_CHECKING:
    import pandas as pd

MAX_SWEEP_VALUES = 10_000
_SWEEP_POINT_COUNT = 17
_COST_TOLERANCE = 2e-6  # nats per unit; a smaller difference counts as no change
_MIN_RETAINED = 0.05  # posterior fraction; a change that retains less is not in the sentence
_MAX_LISTED_CHANGES = 2  # in the summary sentence


class SensitivityRow(NamedTuple):
    """The verdict at one value of a setting.

    ``note`` says why a move was truncated, why the numbers are NaN, or why the row is not
    counted. The field names are the columns that `robustness` returns.
    """

    change: str  # a description that can follow "with"
    ranges: str  # of the model that was changed; otherwise of both
    log_bayes_factor: float
    lpr_exact: float
    winner: str | None  # None if the odds are even or undefined
    winner_changes: bool
    note: str = ""
    setting: str = ""
    value: Any = None
    excludes_posterior: bool = False  # it keeps under `_MIN_RETAINED` of a model's posterior

    @property
    def has_verdict(self) -> bool:
        return not math.isnan(self.lpr_exact)

    @property
    def result(self) -> str:
        """The winner with its posterior odds, such as "Stevens 3.2 to 1"."""
        if self.winner:
            return f"{self.winner} {format_odds(self.lpr_exact)}"
        return "about even" if self.has_verdict else "—"


class Sweep(NamedTuple):
    """The verdicts over one setting's values. ``present`` is the baseline verdict."""

    setting: Setting
    rows: list[SensitivityRow]
    present: SensitivityRow
    note: str  # why the range was truncated, or why values were skipped

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each value; the column ``present`` marks the baseline."""
        import pandas as pd  # deferred: the import is slow, and most callers do not need it

        frame = pd.DataFrame(self.rows, columns=SensitivityRow._fields).astype({"value": float})
        frame["present"] = frame["value"] == self.setting.baseline_value
        return frame[["value", "log_bayes_factor", "lpr_exact", "present", "note"]]


class SensitivitySummary(NamedTuple):
    """The verdicts at every setting's trial values, omitting changes that have no effect."""

    present: SensitivityRow
    rows: list[SensitivityRow]
    sentence: str

    @property
    def winner_changes(self) -> bool:
        """Whether the sentence reports a change of winner."""
        return any(row.winner_changes and not row.excludes_posterior for row in self.rows)


class Sensitivity:
    """Sensitivity analysis of one `Analysis`. On timeout it stops, and reports what it skipped."""

    def __init__(self, analysis: Analysis) -> None:
        self.scene, self.settings, self._baseline = (
            analysis.scene,
            list_settings(analysis),
            Assumptions.from_analysis(analysis),
        )
        self._baseline_costs = [
            float(analysis.compute_exact_costs(index).sum())
            for index in analysis.scene.pair_indices
        ]
        self._findings, self._relaxations = find_relaxations(analysis, self.settings)
        self.present = self._build_row("as it stands", self._baseline, self._baseline_costs)

    @property
    def sweep_settings(self) -> dict[str, Setting]:
        """The settings that `sweep_setting` accepts, by name."""
        settings = [*(relaxation.setting for relaxation in self._relaxations), *self.settings]
        return {setting.name: setting for setting in settings if setting.range}

    @property
    def _undefined_reason(self) -> str:
        """Why a log Bayes factor is NaN."""
        if self._baseline.unknown:
            return "a model passes through every point, with the noise unknown"
        return "neither model can produce these data"

    def _build_specs(self, assumptions: Assumptions) -> Sequence[ModelSpec]:
        """Validate ``assumptions`` as a scene would; return the specs. Errors name the model."""
        check_budget()
        n = assumptions.data.design_n.max(axis=0)
        n = n if assumptions.noise.has_exposures else np.ceil(n - 1e-9)
        try:
            return Problem.parse(
                {
                    "models": assumptions.models,
                    "conditions": self.scene.conditions,
                    "noise": assumptions.noise,
                    "n": n,
                }
            ).specs
        except InputError as error:
            root, *path = error.field.split(".")
            if root != "models" or not path:
                raise InputError(error.reason) from None
            subject = f"{path[-1]} " if path[-1] in ("x", "y") else ""
            raise InputError(
                f"for {assumptions.models[int(path[0])].name}, {subject}{error.reason}"
            ) from None

    def _compute_costs(self, assumptions: Assumptions) -> list[float]:
        """Return both models' exact costs, reusing the baseline cost of an unaffected model."""
        has_same_data = assumptions[1:] == self._baseline[1:]
        return [
            cost
            if has_same_data and model == old_model
            else float(compute_exact_costs(spec, *assumptions[1:]).sum())
            for spec, model, old_model, cost in zip(
                self._build_specs(assumptions),
                assumptions.models,
                self._baseline.models,
                self._baseline_costs,
                strict=True,
            )
        ]

    def _build_row(
        self, change: str, assumptions: Assumptions, costs: Sequence[float], note: str = ""
    ) -> SensitivityRow:
        def find_winner(costs: Sequence[float]) -> int | None:
            return get_favoured_side(costs[1] - costs[0] + self.scene.log_prior_odds)

        log_bayes_factor, side = costs[1] - costs[0], find_winner(costs)
        changed = [
            new
            for new, old in zip(assumptions.models, self._baseline.models, strict=True)
            if format_ranges(new) != format_ranges(old)
        ]
        range_texts = [
            f"{model.name}: {format_ranges(model)}"
            for model in assumptions.models
            if format_ranges(model)
        ]
        return SensitivityRow(
            *(change, format_ranges(changed[0]) if changed else "; ".join(range_texts)),
            *(log_bayes_factor, log_bayes_factor + self.scene.log_prior_odds),
            None if side is None else self.scene.pair_names[side],
            not math.isnan(log_bayes_factor) and side != find_winner(self._baseline_costs),
            note or self._undefined_reason * math.isnan(log_bayes_factor),
        )

    def _evaluate_setting(
        self, setting: Setting, value: Any, change: str = "", note: str = ""
    ) -> tuple[SensitivityRow, bool]:
        """Return the verdict at ``value``, and whether the change affects the models' costs."""
        assumptions, costs = self._baseline, self._baseline_costs
        try:
            if value != setting.baseline_value:
                assumptions = setting.apply(value)
                costs = self._compute_costs(assumptions)
        except InputError as error:
            costs, note = [math.nan] * 2, error.reason
        pairs = zip(
            assumptions.models, self._baseline.models, costs, self._baseline_costs, strict=True
        )
        row = self._build_row(change, assumptions, costs, note)._replace(
            setting=setting.name, value=value
        )
        if not change:  # a point of a sweep
            return row, True
        differs = [
            not _is_same_cost(new_cost, old_cost, len(assumptions.data))
            or self._has_effect_on_other_data(assumptions, side)
            for side, (model, old_model, new_cost, old_cost) in enumerate(pairs)
            if model != old_model
        ]
        # A prior on both models that changes only one of them repeats that model's own row.
        has_effect = all(differs) if setting.kind == "prior" else any(differs) or not differs
        if setting.kind != "prior" and row.has_verdict:
            row = self._mark_excluded_posterior(row, assumptions, costs)
        return row, has_effect

    def _mark_excluded_posterior(
        self, row: SensitivityRow, assumptions: Assumptions, costs: list[float]
    ) -> SensitivityRow:
        """Mark ``row`` if its ranges keep under `_MIN_RETAINED` of either model's posterior."""
        names = []
        for side, index in enumerate(self.scene.pair_indices):
            typed_model = self.scene.typed_models[index]
            if not typed_model or assumptions.models[side] == self._baseline.models[side]:
                continue
            old_spec, new_spec = (
                self.scene.build_spec(typed_model),
                self._build_specs(assumptions)[side],
            )
            cost_increase = costs[side] - self._baseline_costs[side]
            retained = compute_retained_fraction(
                old_spec, new_spec, assumptions.data, cost_increase
            )
            if retained < _MIN_RETAINED:
                names.append(self.scene.names[index])
        if not names:
            return row
        note = f"keeps under {_MIN_RETAINED:.0%} of the posterior of {format_list(names)}"
        return row._replace(note="; ".join(filter(None, [note, row.note])), excludes_posterior=True)

    def _has_effect_on_other_data(self, assumptions: Assumptions, side: int) -> bool:
        """Return whether the old and new model on ``side`` differ in cost on simulated data.

        Two priors can give equal costs by coincidence, as at the middle of a range.
        """
        old_spec, new_spec = (
            self.scene.specs[self.scene.pair_indices[side]],
            self._build_specs(assumptions)[side],
        )
        n = self._baseline.data.design_n[0]
        try:
            data = DataSets.from_means(
                build_model(old_spec).sample_prior(np.array([[0.13, 0.3], [0.94, 0.8]]), n), n
            )
            costs = [
                compute_exact_costs(spec, assumptions.noise, data) for spec in (old_spec, new_spec)
            ]
        except InputError:  # an integral over the simulated data failed, so keep the row
            return True
        return not all(map(_is_same_cost, *costs))

    def _find_farthest_valid_value(self, setting: Setting, target: float) -> tuple[float, str]:
        """Return the valid bound nearest ``target``, and the error that limits it, if any.

        Bisection runs over round numbers, so that a limit such as 0 or 1 is met exactly.
        """

        def get_error(value: float) -> str:
            try:
                self._build_specs(setting.apply(value))
            except InputError as error:
                return error.reason
            return ""

        if setting.kind != "end" or not (reason := get_error(target)):
            return target, ""
        start = setting.baseline_value
        decimals = 2 - math.floor(math.log10(abs(target - start)))
        step = math.copysign(10.0**-decimals, target - start)
        steps = range(math.floor(start / step + 1e-6) + 1, math.ceil(target / step))
        values = [round(multiple * step, decimals) + 0.0 for multiple in steps]
        # Many ranges already touch their limit, so the nearest value is tried first.
        is_blocked = not values or get_error(values[0])
        stop = (
            0 if is_blocked else bisect_left(values, True, key=lambda value: bool(get_error(value)))
        )
        return values[stop - 1] if stop else start, get_error(values[stop]) if values[
            stop:
        ] else reason

    def sweep_setting(self, name: str, values: ArrayLike | None = None) -> Sweep:
        """Evaluate the verdict at several values of one setting.

        Parameters
        ----------
        name : str
            A key of `sweep_settings`.
        values : (count,) array_like, optional
            By default, a grid over the setting's range, plus its baseline value.

        Returns
        -------
        Sweep
            On timeout, only the rows completed so far, with a note.

        Raises
        ------
        InputError
            If ``name`` is unknown, or ``values`` is not a list of numbers within the limits.
        """
        if not ((setting := self.sweep_settings.get(name)) and setting.range):
            raise AmbiguousInputError(
                "should be something that this verdict can vary", "against", [*self.sweep_settings]
            )
        rows: dict[int, SensitivityRow] = {}
        points, note = [] if values is None else _validate_values(values), ""
        try:
            if values is None:
                (low, low_error), (high, high_error) = (
                    self._find_farthest_valid_value(setting, bound) for bound in setting.range
                )
                note = (
                    low_error or high_error
                ) and f"The end can go no further: {low_error or high_error}."
                grid = setting.generate_values(low, high, _SWEEP_POINT_COUNT)
                is_new = np.abs(grid - setting.baseline_value) > 1e-9 * (high - low)
                points = np.union1d(grid[is_new], [setting.baseline_value]).tolist()
            for index in _order_coarse_to_fine(len(points)):
                rows[index] = self._evaluate_setting(setting, points[index])[0]
        except BudgetExceededError:
            note = f"There was time for {len(rows)} of {len(points) or _SWEEP_POINT_COUNT} values."
        return Sweep(setting, [rows[index] for index in sorted(rows)], self.present, note)

    def evaluate_changes(self) -> SensitivitySummary:
        """Evaluate every setting's trial values, and summarise the verdicts in a sentence."""
        trials = [(setting, *trial) for setting in self.settings for trial in setting.trial_values]
        trials[:0] = self._relaxations
        rows, no_effect_count, remaining_count = [], 0, len(trials)
        with suppress(BudgetExceededError):
            for setting, target, change in trials:
                value, reason = self._find_farthest_valid_value(setting, target)
                if reason and value == setting.baseline_value:
                    value, reason = target, ""  # the row then reports the error
                row, has_effect = self._evaluate_setting(
                    setting, value, change, reason and f"cut short: {reason}"
                )
                rows += [row] * has_effect
                no_effect_count, remaining_count = (
                    no_effect_count + (not has_effect),
                    remaining_count - 1,
                )
        included = [row for row in rows if row.has_verdict and not row.excludes_posterior]
        excluded_count = sum(row.excludes_posterior for row in rows)
        parts = [*self._findings]
        if included or not excluded_count:
            parts.append(
                self._summarise_rows(included, bool(rows), no_effect_count, remaining_count)
            )
        if excluded_count:
            parts.append(
                f"Not counted: {format_quantity(excluded_count, 'change')} that would keep under "
                f"{_MIN_RETAINED:.0%} of a model’s posterior."
            )
        if remaining_count:
            parts.append(f"There was no time for {remaining_count} of the {len(trials)} changes.")
        if unvaried := self._list_unvaried_assumptions():
            parts.append(f"Not varied: {format_list(unvaried)}.")
        return SensitivitySummary(self.present, rows, " ".join(filter(None, parts)))

    def _summarise_rows(
        self, rows: list[SensitivityRow], has_rows: bool, no_effect_count: int, remaining_count: int
    ) -> str:
        if not rows:
            if not self.present.has_verdict:
                return f"{self._undefined_reason.capitalize()}, so there is no verdict to test."
            if has_rows or remaining_count:
                return "None of the changes is allowed." * (not remaining_count)
            explanation = ": here Jeffreys’ prior and the flat one are the same" * bool(
                no_effect_count
            )
            return f"Nothing was varied{explanation}."
        log_factors = [row.log_bayes_factor for row in (self.present, *rows) if row.has_verdict]
        low, high = (
            format_bayes_factor(extremum(log_factors), self.scene.pair_names)
            for extremum in (min, max)
        )
        range_text = f"stays at {low}" if low == high else f"lies between {low} and {high}"
        summary = f"Over {format_quantity(len(rows), 'change')}, the Bayes factor {range_text}."
        changed = sorted(
            (row for row in rows if row.winner_changes), key=lambda row: -abs(row.lpr_exact)
        )
        if not changed:
            conclusion = (
                "The winner does not change" if self.present.winner else "The odds stay about even"
            )
            return f"{summary} {conclusion}."
        descriptions = [f"{row.result} with {row.change}" for row in changed[:_MAX_LISTED_CHANGES]]
        descriptions += [f"and {len(changed) - _MAX_LISTED_CHANGES} more"] * (
            len(changed) > _MAX_LISTED_CHANGES
        )
        opening = "The winner changes" if self.present.winner else "A winner appears"
        return f"{summary} {opening}: {'; '.join(descriptions)}."

    def _list_unvaried_assumptions(self) -> list[str]:
        scene, descriptions = self.scene, []
        for index in scene.pair_indices:
            name, typed_model = scene.names[index], scene.typed_models[index]
            if not typed_model or not typed_model.parameters:
                attributes = ("position", "shape and length", "shape and size")[
                    scene.shapes[index].dimension
                ]
                descriptions.append(f"the {attributes} of {name}")
        if constants := [
            setting.name.rpartition(".")[2]
            for setting in self.settings
            if setting.kind == "constant"
        ]:
            names = [*dict.fromkeys(constants)]
            descriptions.append(f"the constant{'s' * (len(names) > 1)} {', '.join(names)}")
        return descriptions


def _is_same_cost(cost: float, other_cost: float, unit_count: int = 1) -> bool:
    return math.isclose(cost, other_cost, rel_tol=1e-9, abs_tol=_COST_TOLERANCE * unit_count)


def _order_coarse_to_fine(count: int) -> list[int]:
    """Return indices 0, 16, 8, 4, 12, ..., so that an interrupted sweep still spans its range."""

    def get_lowest_set_bit(index: int) -> int:
        """Return the greatest power of two that divides ``index``, or ``count`` for zero."""
        return index & -index or count

    return sorted(range(count), key=get_lowest_set_bit, reverse=True)


def _validate_values(values: ArrayLike) -> list[float]:
    try:
        numbers = np.array(values, float, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise InputError("should be a list of numbers", "values") from None
    if numbers.ndim > 1 or not np.all(np.abs(numbers) <= MAX_MAGNITUDE):
        raise InputError(f"should be a list of numbers within ±{MAX_MAGNITUDE:g}", "values")
    if len(numbers) > MAX_SWEEP_VALUES:
        raise InputError(
            f"should be no more than the limit of {MAX_SWEEP_VALUES:,}, not {len(numbers):,}",
            "values",
        )
    return numbers.tolist()


def robustness(
    scene: SceneSource | Analysis,
    mean: ArrayLike | None = None,
    against: str | None = None,
    values: ArrayLike | None = None,
) -> "pd.DataFrame":
    """Tabulate how the compared pair's Bayes factor depends on its assumptions.

    Parameters
    ----------
    scene : Scene, any source that `load_scene` accepts, or an analysis
    mean : (conditions,) array_like, optional
        Required with a scene, and not allowed with an analysis.
    against : str, optional
        The setting to vary: a constant, a scale, an end of a range, "N" or "noise".
        `docs/python.md` lists the names.
    values : (count,) array_like, optional
        Values of ``against``; by default, a grid over its range.

    Returns
    -------
    pandas.DataFrame
        With ``against``, a row for each value. Otherwise a row for each standard change of
        priors and ranges, with a summary in ``attrs["sentence"]``.

    Raises
    ------
    InputError
        If ``against`` is unknown, ``values`` is invalid or given without ``against``, or
        ``mean`` is missing or superfluous.
    """
    import pandas as pd  # deferred: the import is slow, and most callers do not need it

    if isinstance(scene, Analysis) != (mean is None):
        raise InputError("should be given with a scene, and not with an analysis", "mean")
    sensitivity = Sensitivity(
        scene
        if isinstance(scene, Analysis)
        else Analysis.from_mean(scene, np.asarray(mean, object))
    )
    if against is not None:
        return sensitivity.sweep_setting(against, values).to_frame()
    if values is not None:
        raise InputError("is required when `values` is given, to name the setting", "against")
    changes = sensitivity.evaluate_changes()
    frame = pd.DataFrame([changes.present, *changes.rows])
    frame = frame.drop(columns=["setting", "value", "excludes_posterior"])
    frame.attrs["sentence"] = changes.sentence
    return frame
