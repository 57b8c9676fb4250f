"""Find which parameter's range or prior the data contradict, for one verdict or for many."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from geometry.base.arrays import Floats, Integers
from geometry.base.formatting import format_number
from geometry.evidence.quadrature.law_model import LawModel
from geometry.evidence.quadrature.parametric_model import ParametricModel
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from geometry.results.diagnostics.isolation import run_isolated
from geometry.results.diagnostics.prior_conflict import (
    MIN_OCCAM_NATS,
    find_conflicts,
    list_tailed_parameters,
)
from geometry.results.diagnostics.range_ends import find_end_fits
from geometry.results.diagnostics.thresholds import (
    COUNT_INFLATION,
    FALSE_ALARM_RATE,
    PILE_UP_LEVEL,
    count_alarms,
)
from geometry.results.summed_terms import SummedTerms
from geometry.results.unit_batches import split_units
from geometry.scene.scene import Scene


class RangeEnd(NamedTuple):
    """An end of a parameter's range that holds some best fits."""

    parameter: str
    is_upper: bool
    description: str  # such as "the upper end of b’s range, 0.3"
    unit_count: int  # of the units whose best fit lies there
    p_values: Floats  # of each verdict, if all true values are within the range


class PriorConflict(NamedTuple):
    parameter: str  # empty for a drawn curve
    is_above: bool
    unit_count: int  # of the units in conflict
    is_truncated: bool  # whether there may be more
    p_values: Floats  # of each verdict


class ParameterFindings(NamedTuple):
    """What the checks found for the model ``name``, over ``unit_count`` units."""

    name: str
    unit_count: int
    ends: list[RangeEnd]
    conflict: PriorConflict | None
    failures: list[str]  # a warning for each check that could not be run
    are_independent: bool = True  # False if the verdicts share an estimate of the noise

    @property
    def has_conflict(self) -> bool:
        return bool(self.conflict and count_alarms(self.conflict.p_values, self.are_independent))

    @property
    def piled_up_ends(self) -> list[RangeEnd]:
        """The ends past which the data pull significantly."""
        return [
            end
            for end in self.ends
            if count_alarms(end.p_values, self.are_independent, PILE_UP_LEVEL)
        ]

    def describe_pile_ups(self) -> list[str]:
        """Return a sentence for each end past which the data pull significantly."""
        return [
            f"{self.name}’s posterior piles up at {end.description}"
            f"{self._format_unit_count(end.unit_count)}."
            for end in self.piled_up_ends
        ]

    def describe_conflict(self) -> list[str]:
        """Return one sentence if the data conflict significantly with the prior, or else none."""
        if not (self.conflict and self.has_conflict):
            return []
        parameter, is_above, count, is_truncated, _ = self.conflict
        count_text = self._format_unit_count(count, "at least " * is_truncated)
        detail = f"put {parameter} far in its {'upper' if is_above else 'lower'} tail"
        return [
            f"The data conflict with {self.name}’s prior{count_text}: they "
            f"{detail if parameter else 'lie far in its tail'}."
        ]

    def describe_best_fits(self) -> list[str]:
        """Return a phrase for each end that holds a best fit, significant or not."""
        return [
            f"at {end.description}{self._format_unit_count(end.unit_count)}" for end in self.ends
        ]

    def _format_unit_count(self, count: int, qualifier: str = "") -> str:
        return f", for {qualifier}{count:,} of {self.unit_count:,} units" * (self.unit_count > 1)


def check_all_models(
    scene: Scene, data: DataSets, codes: Integers, sums: Floats
) -> list[ParameterFindings]:
    """Run `check_parameters` on every model of ``scene``.

    ``sums`` are the fields of `SummedTerms`, with shape (verdicts, models, fields).
    """
    return [
        check_parameters(scene, index, data, codes, SummedTerms(*fields))
        for index, fields in enumerate(sums.transpose(1, 2, 0))
    ]


def check_parameters(
    scene: Scene, index: int, data: DataSets, codes: Integers, summed: SummedTerms
) -> ParameterFindings:
    """Check one model for best fits at the ends of its ranges, and for conflicts with its prior.

    The summed terms rule out most cases, which then need no further search. A check that
    raises is reported in ``failures``.

    Parameters
    ----------
    scene : Scene
    index : int
        The model's index, from 0.
    data : DataSets
        One data set for each unit.
    codes : (units,) int array
        The index of each unit's verdict.
    summed : SummedTerms
        The model's terms, summed for each verdict.

    Returns
    -------
    ParameterFindings
    """
    model, name = build_model(scene.specs[index]), scene.names[index]
    ends: list[RangeEnd] = []
    failures: list[str] = []
    conflict = None
    if isinstance(model, LawModel) and np.any((summed.cut_off > 0) | np.isnan(summed.boundary)):
        ends, failures = run_isolated(
            f"the ends of {name}’s ranges",
            lambda: _summarize_ends(scene, index, data, codes),
            ends,
        )
    if (
        isinstance(model, ParametricModel)
        and list_tailed_parameters(model.integrals.law)
        and np.any(summed.log_exact_occam_factor < -MIN_OCCAM_NATS)
    ):
        conflict, failure = run_isolated(
            f"a conflict with {name}’s prior",
            lambda: _summarize_conflicts(scene, index, data, codes),
            None,
        )
        failures += failure
    return ParameterFindings(name, len(data), ends, conflict, failures, not data.unknown_noise)


def _summarize_ends(scene: Scene, index: int, data: DataSets, codes: Integers) -> list[RangeEnd]:
    """Given that m of a verdict's units lie at an end, their statistics add up to χ²(m)."""
    spec = scene.specs[index]
    shape = spec.shape.dimension, 2, len(data)
    is_at_end, chi_squares = np.zeros(shape, bool), np.zeros(shape)
    for rows, batch_spec, batch in split_units(spec, scene.family, data):
        model = build_model(batch_spec)
        assert isinstance(model, LawModel)
        is_at_end[..., rows], chi_squares[..., rows] = find_end_fits(model, batch)
    ends = []
    for parameter_index, side in np.argwhere(is_at_end.any(axis=2)).tolist():
        counts = np.bincount(codes, is_at_end[parameter_index, side])
        inflation = np.where(spec.family.is_discrete & (counts > 1), COUNT_INFLATION, 1)
        totals = np.bincount(codes, chi_squares[parameter_index, side])
        name, is_upper, description = _describe_end(scene, index, parameter_index, side)
        p_values = chdtrc(np.maximum(counts, 1), totals / inflation)
        ends.append(RangeEnd(name, is_upper, description, int(counts.sum()), p_values))
    return ends


def _describe_end(
    scene: Scene, index: int, parameter_index: int, side: int
) -> tuple[str, bool, str]:
    """Return an end's parameter, whether it is the upper one, and its value or formula in words."""
    law = scene.specs[index].law
    assert law
    parameter = law.parameters[parameter_index]
    first = np.interp(np.linspace(0, 1, 5), [0, 1], law.parameters[0].finite_bounds)

    def evaluate_at(coordinate: float) -> Floats:
        if not parameter.value.arguments:
            return np.array([coordinate])
        return law.evaluate_nodes([parameter.value], [first, coordinate])[0]

    values = evaluate_at(parameter.cuts[-side])
    # A range from −∞ to a formula has a coordinate that runs downward.
    is_reversed = evaluate_at(1).mean() < evaluate_at(0).mean()
    is_upper = bool(side) != is_reversed
    texts = scene.models[index].parameters[parameter_index].range
    value = texts[int(is_upper)] if texts and np.ptp(values) else format_number(values[0], ".6g")
    description = f"the {'upper' if is_upper else 'lower'} end of {parameter.name}’s range, {value}"
    return parameter.name, is_upper, description


def _summarize_conflicts(
    scene: Scene, index: int, data: DataSets, codes: Integers
) -> PriorConflict:
    """Describe the most extreme unit, and correct each verdict's smallest p-value by Bonferroni."""
    unit_p_values, parameter_indices = np.ones(len(data)), np.zeros(len(data), int)
    is_above, is_truncated = np.zeros(len(data), bool), False
    for rows, batch_spec, batch in split_units(scene.specs[index], scene.family, data):
        model = build_model(batch_spec)
        assert isinstance(model, ParametricModel)
        conflicts = find_conflicts(model, batch)
        unit_p_values[rows], parameter_indices[rows], is_above[rows] = conflicts[:3]
        is_truncated |= conflicts.is_truncated
    unit_counts, extreme = np.bincount(codes), unit_p_values.argmin()
    p_values = np.ones(len(unit_counts))
    np.minimum.at(p_values, codes, unit_p_values * unit_counts[codes])
    law = scene.specs[index].law
    return PriorConflict(
        law.parameters[parameter_indices[extreme]].name if law else "",
        bool(is_above[extreme]),
        int((unit_p_values < FALSE_ALARM_RATE).sum()),
        is_truncated,
        p_values,
    )
