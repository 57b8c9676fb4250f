"""The assumptions that a sensitivity analysis varies: priors, ranges, constants, N, noise."""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.formatting import format_list, format_number
from geometry.base.limits import MIN_DF
from geometry.comparison.model import Model
from geometry.editing.parameter_settings import (
    list_sharing_models,
    list_used_names,
    update_constant,
)
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.distributions import Distribution, parse_distribution
from geometry.formulas.grammar import parse_formula
from geometry.formulas.source import Parameter
from geometry.formulas.source_parser import FLAT, JEFFREYS
from geometry.results.analysis import Analysis
from geometry.scene.descriptions import describe_prior

_INWARD_WIDTHS, _OUTWARD_WIDTHS = 0.75, 3.0  # range widths over which a sweep moves a bound
_TRIAL_SHIFT = 0.25  # fraction of a range by which the table of changes moves a bound
_SCALE_DISTRIBUTIONS = (
    "normal",
    "cauchy",
    "student",
    "lognormal",
)  # the last argument is the scale


class Assumptions(NamedTuple):
    """All inputs to the compared pair's Bayes factor."""

    models: tuple[Model, ...]
    noise: Family
    data: DataSets

    @property
    def unknown(self) -> UnknownNoise | None:
        return self.data.unknown_noise

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> "Assumptions":
        models = tuple(analysis.scene.models[index] for index in analysis.scene.pair_indices)
        return cls(models, analysis.scene.family, analysis.data)

    def with_model(self, side: int, model: Model) -> "Assumptions":
        """Return a copy with ``model`` as the first (``side`` 0) or second (1) of the pair."""
        return self._replace(
            models=(model, self.models[1]) if side == 0 else (self.models[0], model)
        )


class Setting(NamedTuple):
    """One assumption that can be varied.

    ``apply`` maps a value to the resulting `Assumptions`. A sweep spans ``range``. The table
    of changes evaluates ``trial_values``: pairs of a value and a description that can follow
    "with".
    """

    kind: Literal["prior", "scale", "end", "constant", "N", "noise"]
    name: str
    label: str
    baseline_value: Any
    apply: Callable[[Any], Assumptions]
    range: tuple[float, float] | None = None
    trial_values: tuple[tuple[Any, str], ...] = ()
    step: float = 0.0  # if nonzero, values must be multiples of it

    @property
    def is_logarithmic(self) -> bool:
        return self.kind in ("scale", "N", "noise")

    def generate_values(self, low: float, high: float, count: int) -> Floats:
        """Return up to ``count`` values from ``low`` to ``high``, in multiples of ``step``."""
        values = (np.geomspace if self.is_logarithmic else np.linspace)(low, high, count)
        if self.step:
            values = np.unique(np.round(values / self.step)) * self.step
        return np.array([*map(round_float_noise, values)])


def round_float_noise(value: float) -> float:
    """Round ``value`` to 14 significant digits, so that 0.1 + 0.2 becomes 0.3."""
    return float(f"{value:.14g}") + 0.0


def list_settings(analysis: Analysis) -> list[Setting]:
    """Return the settings of ``analysis`` in evaluation order, with distributions first."""
    scene, baseline = analysis.scene, Assumptions.from_analysis(analysis)
    typed_models = [scene.typed_models[index] for index in scene.pair_indices]
    groups = _group_shared_parameters(analysis, baseline, typed_models)
    settings = [
        *_build_parameter_settings(_build_scale_settings, groups),
        *_build_prior_settings(analysis, baseline),
        *_build_constant_settings(analysis, baseline, typed_models),
        *_build_parameter_settings(_build_bound_settings, groups),
    ]
    settings.append(_build_sample_size_setting(baseline))
    if isinstance(noise := baseline.noise, Gaussian) and not baseline.unknown:

        def scale_noise(value: float) -> Assumptions:
            return baseline._replace(
                noise=noise.replace(sigma=[value * sigma for sigma in noise.sigma])
            )

        settings.append(
            Setting("noise", "noise", "Noise, as a multiple of σ", 1.0, scale_noise, (0.25, 4.0))
        )
    return settings


def _build_prior_settings(analysis: Analysis, baseline: Assumptions) -> Iterator[Setting]:
    """Yield settings for the standard priors that each model does not already use.

    Models with parameter distributions are skipped: their scales are varied instead.
    """
    eligible_sides = [
        side
        for side, model in enumerate(baseline.models)
        if analysis.scene.shapes[analysis.scene.pair_indices[side]].dimension
        and not any(parameter.prior for parameter in model.parameters)
    ]
    for sides in [[side] for side in eligible_sides] + [eligible_sides] * (
        len(eligible_sides) == 2
    ):

        def apply_prior(prior: str, sides: list[int] = sides) -> Assumptions:
            models = [
                model.replace(prior=prior) if index in sides else model
                for index, model in enumerate(baseline.models)
            ]
            return baseline._replace(models=tuple(models))

        owner_name = baseline.models[sides[0]].name if len(sides) == 1 else "both"
        trials = []
        for prior in JEFFREYS, FLAT:
            name = describe_prior(apply_prior(prior).models[sides[0]]) if len(sides) == 1 else FLAT
            if all(baseline.models[side].prior != prior for side in sides):
                trials.append(
                    (
                        prior,
                        f"Jeffreys’ prior on {owner_name}"
                        if prior == JEFFREYS
                        else f"a prior {name} on {owner_name}".replace(
                            "prior flat on", "flat prior on"
                        ),
                    )
                )
        yield Setting("prior", "", f"Prior of {owner_name}", None, apply_prior, None, tuple(trials))


def _build_constant_settings(
    analysis: Analysis, baseline: Assumptions, typed_models: list[Model | None]
) -> Iterator[Setting]:
    models = [model or Model.model_construct() for model in typed_models]
    groups = {
        (constant.name, tuple(list_sharing_models(models, side, constant.name))): constant
        for side, model in enumerate(typed_models)
        if model and model.source
        for constant in model.source.constants
        if constant.name in list_used_names(model, analysis.scene.predefined_names)
    }
    used_names = ["N", "noise", *(name for name, _ in groups)]
    for (name, sides), constant in groups.items():

        def apply_constant(
            value: float, name: str = name, sides: tuple[int, ...] = sides
        ) -> Assumptions:
            changed = update_constant(models, sides, name, lambda old: old.replace(value=value))
            return baseline._replace(
                models=tuple(
                    (changed if side in sides else baseline.models)[side] for side in (0, 1)
                )
            )

        key = name if used_names.count(name) == 1 else f"{analysis.scene.pair[sides[0]]}.{name}"
        label = f"{name}, in {format_list(baseline.models[side].name for side in sides)}"
        bounds = [constant.value, *constant.range]
        yield Setting(
            "constant", key, label, constant.value, apply_constant, (min(bounds), max(bounds))
        )


class _ModelParameter(NamedTuple):
    """A parameter of the model on one side of the pair."""

    side: int
    model: Model
    parameter: Parameter
    key: str  # such as "2.b"
    distribution: Distribution | None
    bounds: tuple[float, ...] | None  # None without a range, or if it depends on a parameter

    @property
    def signature(self) -> Hashable:
        """Equal in models that give the parameter the same name, range and distribution."""
        texts = tuple("".join(text.split()) for text in self.parameter.range or ())
        return self.parameter.name, self.bounds or texts, self.distribution


class _ParameterGroup(NamedTuple):
    """One parameter, in all the models in which it changes together."""

    baseline: Assumptions
    members: list[_ModelParameter]

    @property
    def owner_name(self) -> str:
        return self.members[0].model.name if len(self.members) == 1 else "both"

    def replace_prior(self, text: str) -> Assumptions:
        return self._map_parameters(lambda parameter: parameter.replace(prior=text))

    def replace_bound(self, end: int, text: str) -> Assumptions:
        """Replace the lower (0) or upper (1) bound. Each model keeps its text for the other."""

        def update_range(parameter: Parameter) -> Parameter:
            assert parameter.range
            low, high = parameter.range
            return parameter.replace(range=(low, text) if end else (text, high))

        return self._map_parameters(update_range)

    def _map_parameters(self, update: Callable[[Parameter], Parameter]) -> Assumptions:
        assumptions = self.baseline
        for side, model, parameter, *_ in self.members:
            assert model.source
            parameters = [
                update(other) if other.name == parameter.name else other
                for other in model.parameters
            ]
            source = model.source.replace(parameters=parameters)
            assumptions = assumptions.with_model(side, model.replace(source=source))
        return assumptions


def _group_shared_parameters(
    analysis: Analysis, baseline: Assumptions, typed_models: list[Model | None]
) -> list[_ParameterGroup]:
    groups: dict[Hashable, _ParameterGroup] = {}
    for side, model in enumerate(typed_models):
        if not (model and model.source):
            continue
        law, names = analysis.scene.build_spec(model).law, model.source.names
        constants = law.constants if law else {}
        for parameter in model.parameters:
            distribution = bounds = None
            if parameter.prior:
                distribution = parse_distribution(parameter.prior, names).to_distribution(constants)
            if parameter.range:
                with suppress(InputError):
                    bounds = tuple(
                        parse_formula(end, (), names).evaluate_constant(constants)
                        for end in parameter.range
                    )
            key = f"{analysis.scene.pair[side]}.{parameter.name}"
            member = _ModelParameter(side, model, parameter, key, distribution, bounds)
            groups.setdefault(member.signature, _ParameterGroup(baseline, [])).members.append(
                member
            )
    return [*groups.values()]


def _build_parameter_settings(
    build: Callable[[_ParameterGroup], Iterator[Setting]], groups: list[_ParameterGroup]
) -> Iterator[Setting]:
    """Yield trial values that change each group as a whole, and sweeps that change one model."""
    for group in groups:
        if len(group.members) == 1:
            yield from build(group)
            continue
        yield from (setting._replace(name="", range=None) for setting in build(group))
        for member in group.members:
            charts = build(group._replace(members=[member]))
            yield from (setting._replace(trial_values=()) for setting in charts)


def _build_scale_settings(group: _ParameterGroup) -> Iterator[Setting]:
    _, _, parameter, name, distribution, _ = group.members[0]
    if not distribution:
        return
    scale = distribution.arguments[-1] if distribution.name in _SCALE_DISTRIBUTIONS else 1.0

    def apply_scale(value: float) -> Assumptions:
        if value <= 0:
            raise InputError(f"a scale must be positive, not {value:g}")
        return group.replace_prior(distribution.widen_by(value / scale).to_text(15))

    label = f"Scale of {parameter.name}’s prior, in {group.owner_name}"
    label += "" if distribution.name in _SCALE_DISTRIBUTIONS else ", as a multiple"
    trials = tuple(
        (
            scale * factor,
            f"{parameter.name} ~ {distribution.widen_by(factor).to_text(4)} in {group.owner_name}",
        )
        for factor in (0.5, 2.0)
    )
    yield Setting(
        "scale", f"{name}.scale", label, scale, apply_scale, (scale / 8, scale * 8), trials
    )


def _build_bound_settings(group: _ParameterGroup) -> Iterator[Setting]:
    """Yield a setting for each bound of a finite range.

    If the range depends on the other parameter, a bound's value is a fraction of that range.
    """
    _, _, parameter, name, _, bounds = group.members[0]
    if not (texts := parameter.range):
        return
    values, is_relative = bounds or (0.0, 1.0), bounds is None
    if math.isinf(width := values[1] - values[0]):
        return
    for end, (key, adjective, outward) in enumerate(
        [("low", "lower", -width), ("high", "upper", width)]
    ):

        def apply_bound(value: float, end: int = end) -> Assumptions:
            text = (
                _format_interpolation(*texts, value)
                if is_relative
                else repr(value).removesuffix(".0")
            )
            return group.replace_bound(end, text)

        label = f"{adjective.capitalize()} end of {parameter.name}, in {group.owner_name}"
        label += ", as a share of its range" * is_relative
        low, high = sorted(
            round_float_noise(values[end] + outward * k) for k in (-_INWARD_WIDTHS, _OUTWARD_WIDTHS)
        )
        trials = tuple(
            (
                round_float_noise(values[end] + outward * k),
                f"the {adjective} end of {parameter.name} in {group.owner_name} moved {direction}"
                + f" to {format_number(round_float_noise(values[end] + outward * k))}"
                * (k < 0 and not is_relative),
            )
            for k, direction in ((-_TRIAL_SHIFT, "in"), (_TRIAL_SHIFT, "out"))
        )
        yield Setting("end", f"{name}.{key}", label, values[end], apply_bound, (low, high), trials)


def _format_interpolation(low: str, high: str, fraction: float) -> str:
    """Return the formula that interpolates from formula ``low`` to ``high`` by ``fraction``."""
    offset, terms = 0.0, []
    for text, weight in (low, 1 - fraction), (high, fraction):
        with suppress(ValueError):
            offset += weight * float(text)
            continue
        terms.append(f"{weight:.12g}*{text if text.isalpha() else f'({text})'}")
    return " + ".join(terms + [f"{offset:.12g}"] * bool(offset)).replace("+ -", "- ")


def _build_sample_size_setting(baseline: Assumptions) -> Setting:
    """Return the setting for N at fixed means, limited to integer trials and counts."""
    family, data, unknown = baseline.noise, baseline.data, baseline.unknown
    total = float(family.compute_total_n(data.n).sum())
    parts = [data.n, data.n * data.means][family.has_exposures : 1 + family.is_discrete]
    integer_parts = [np.round(part).astype(int).ravel() for part in parts if _are_whole(part)]
    step = (
        total / (int(np.gcd.reduce(np.concatenate(integer_parts))) or 10)
        if integer_parts
        else total / 10
    )

    def apply_sample_size(value: float) -> Assumptions:
        if value <= 0 or not _are_whole(value / step):
            raise InputError(f"these data need N to be a multiple of {format_number(step, '.9g')}")
        if value < total * (1 - removable_fraction - 1e-9):
            raise InputError("too few rows would be left to estimate the noise")
        new_unknown = unknown and unknown.add_observations(
            family.compute_total_n(data.n) * (value / total - 1)
        )
        return baseline._replace(
            data=replace(data, n=data.n * value / total, unknown_noise=new_unknown)
        )

    removable_fraction = math.inf  # max fraction of N that can be removed
    if unknown and np.all(unknown.df):
        removable = np.maximum(unknown.df - MIN_DF, 0) / unknown.variances
        removable_fraction = float(np.min(removable / family.compute_total_n(data.n)))
    min_n = total * max(1 / 10, 1 - removable_fraction)
    max_n = total * min(10, family.max_n / data.n.max())
    bounds = math.ceil(min_n / step - 1e-9) * step, math.floor(max_n / step + 1e-9) * step
    fixed_quantity = "proportions" if family.is_discrete else "mean" if len(data) == 1 else "means"
    return Setting(
        "N", "N", f"N, with the same {fixed_quantity}", total, apply_sample_size, bounds, step=step
    )


def _are_whole(values: Floats | float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) < 1e-6))
