"""The `Problem`: every input that the results depend on, without the display settings."""

import math
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    InstanceOf,
    SerializeAsAny,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from geometry.base.arrays import Floats
from geometry.base.cache import cached, lazy
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.formatting import to_int_or_float
from geometry.base.limits import MAX_DRAWN_TRIALS, MAX_MAGNITUDE, MAX_MODELS
from geometry.base.record import Record
from geometry.comparison.model import Model
from geometry.evidence.quadrature.integrals import get_integrator
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.evidence.spec import ModelSpec
from geometry.families import parse_family
from geometry.families.data_sets import SampleSize
from geometry.families.family import Family, describe_valid_n
from geometry.families.gaussian import Gaussian, UnstatedGaussian
from geometry.formulas.law import build_drawn_curve_law, build_law, list_reserved_names
from geometry.formulas.source import PLANE_CONDITIONS, Conditions, ModelSource
from geometry.formulas.source_parser import FLAT, JEFFREYS
from geometry.shapes.kinds import PlaneShape
from geometry.shapes.scanlines import get_scanlines

_SHAPE_MATCH_TOLERANCE = 2e-3
_MIN_THICKNESS = 1e-8  # standard errors; in a thinner region the two sides' integrals cancel


def build_spec(
    model: Model, noise: Family, n: SampleSize, conditions: Conditions = PLANE_CONDITIONS
) -> ModelSpec:
    """Build the hashable specification from which a model's costs are computed.

    Parameters
    ----------
    model : Model
    noise : Family
        The data's family. An estimate of the noise is treated as known.
    n : number or tuple of numbers
        The number of observations, or one for each condition.
    conditions : Conditions

    Raises
    ------
    InputError
        If a drawn model does not have two conditions, or a typed model is invalid.
    """
    noise = noise.to_known_noise()
    if model.shape:
        if len(conditions) != 2:
            raise InputError(
                "a drawn model needs exactly two conditions, and this scene has "
                f"{len(conditions)}; type it as a formula",
                "shape",
            )
        return ModelSpec(model.shape, model.prior, noise.geometry.balance_for_n(n))
    assert model.source
    shape = build_typed_shape(model.source, model.prior, noise, conditions)
    return ModelSpec(shape, shape.law.prior if shape.dimension else JEFFREYS, noise)


@cached
def build_typed_shape(
    source: ModelSource, prior: str, family: Family, conditions: Conditions
) -> LawShape:
    """Build and validate the shape of the typed model ``source`` under ``prior``.

    Raises
    ------
    InputError
        If the model's predictions or integrals cannot be computed.
    """
    integrals = get_integrator(build_law(source, prior, conditions, family.common_sigma), family)
    if integrals.law.dimension:
        integrals.validate_law()
    else:
        integrals.manifold.check_finite()
        integrals.manifold.evaluate_cells([])
    return LawShape(integrals.law, family)


def _validate_models(models: tuple[Model, ...]) -> tuple[Model, ...]:
    """Check the number of ``models``, and give each unnamed one a default name."""
    if not 2 <= len(models) <= MAX_MODELS:
        raise InputError(
            f"should have from 2 to the limit of {MAX_MODELS} models, not {len(models)}"
        )
    return tuple(
        model if model.name.strip() else model.model_copy(update={"name": f"Model {number}"})
        for number, model in enumerate(models, 1)
    )


def _parse_numbers(value: Any) -> list[float]:
    """Return a number or a sequence of numbers as a list, clipped to ±`MAX_MAGNITUDE`."""
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    for entry in values:
        if isinstance(entry, bool) or not isinstance(entry, int | float | np.integer | np.floating):
            raise InputError(f"should be a valid number, not {type(entry).__name__}")
    return [min(max(entry, -MAX_MAGNITUDE), MAX_MAGNITUDE) for entry in values]


class Problem(Record):
    """The models, the data's family, the sample sizes, and the prior over the models."""

    models: Annotated[tuple[Model, ...], AfterValidator(_validate_models)]
    conditions: Conditions = PLANE_CONDITIONS
    noise: SerializeAsAny[InstanceOf[Family]] = Field(UnstatedGaussian(), validate_default=True)
    n: int | float | tuple[int | float, ...] = 10
    prior: float | tuple[float, ...] = Field(0.5, validate_default=True)
    pair: tuple[StrictInt, StrictInt] = (1, 2)  # the models that an LPR compares, from 1

    @field_validator("noise", mode="before")
    @classmethod
    def _parse_noise(cls, noise: Any, info: ValidationInfo) -> Family:
        return parse_family(noise).with_condition_count(
            len(info.data.get("conditions", PLANE_CONDITIONS))
        )

    @field_validator("n", mode="before")
    @classmethod
    def _parse_n(cls, n: Any, info: ValidationInfo) -> SampleSize:
        family, sizes = info.data.get("noise", Gaussian()), _parse_numbers(n)
        if not family.is_valid_n(np.array(sizes, float)).all():
            raise InputError(f"should be {describe_valid_n(family)}")
        if len(set(sizes)) == 1:
            return to_int_or_float(sizes[0])
        if family.is_one_sample:
            raise InputError(f"should be one number for {family.name} counts")
        if family.requires_equal_n:
            raise InputError("a correlation ρ needs two paired conditions, which share one n")
        if len(sizes) != (condition_count := len(info.data.get("conditions", PLANE_CONDITIONS))):
            raise InputError(
                f"should be one number, or one for each of {condition_count} conditions"
            )
        return tuple(map(to_int_or_float, sizes))

    @field_validator("prior", mode="before")
    @classmethod
    def _parse_prior(cls, prior: Any, info: ValidationInfo) -> float | tuple[float, ...]:
        """Parse the probability of the first of two models, or a list of probabilities.

        Equal probabilities are accepted for any number of models.
        """
        model_count, probabilities = len(info.data.get("models", "12")), _parse_numbers(prior)
        if not all(0 < value < 1 for value in probabilities):
            raise InputError("should be greater than 0 and less than 1")
        if len(probabilities) == 1:
            probabilities.append(1 - probabilities[0])
        if abs(sum(probabilities) - 1) > 0.02:
            raise InputError(f"should add up to 1, not {sum(probabilities):.4g}")
        if len(probabilities) != model_count and len(set(probabilities)) == 1:
            probabilities = [1 / model_count] * model_count
        if len(probabilities) != model_count:
            raise InputError(f"should list a probability for each of the {model_count} models")
        if model_count > 2:
            return tuple(map(float, probabilities))
        return float(
            probabilities[0]
            if abs(sum(probabilities) - 1) < 1e-15
            else probabilities[0] / sum(probabilities)
        )

    @model_validator(mode="after")
    def _validate_problem(self) -> Self:
        specs = self.specs
        if len(set(self.pair) & set(range(1, len(specs) + 1))) != 2:
            raise InputError(
                f"should be two different models, from 1 to {len(specs)}, not {self.pair!r:.60}",
                "pair",
            )
        drawn_specs = {index: spec for index, spec in enumerate(specs) if self.models[index].shape}
        if drawn_specs and self.noise.is_bounded and self.trials.max() > MAX_DRAWN_TRIALS:
            reason = f"the limit on trials is {MAX_DRAWN_TRIALS:,} with a drawn model"
            raise InputError(f"{reason}; typed ones take {self.noise.max_n:,}", "n")
        with prefix_error_field("models"):
            if corners := [spec.shape.bounds for spec in drawn_specs.values()]:
                self.family.geometry.check_extent(np.concatenate(corners), self.trials)
        for index, spec in drawn_specs.items():
            with prefix_error_field(f"models.{index}.shape"):
                self._check_shape(spec.shape)
            with prefix_error_field(f"models.{index}"):
                _check_prior(spec)
        return self

    def _check_shape(self, shape: PlaneShape) -> None:
        family = self.noise
        if family.is_discrete:
            points = (
                shape.pieces.find_extreme_points(family.gradients)
                if shape.dimension
                else shape.bounds
            )
            family.geometry.check_means(points, "this model leaves the plane at {}")
        if shape.dimension == 2:
            errors = self.family.compute_standard_errors(shape.bounds.mean(axis=0), self.trials)
            extent = np.hypot(*np.ptp(shape.bounds, axis=0) / errors)
            if get_scanlines(shape.pieces).area / errors.prod() < _MIN_THICKNESS * extent:
                raise InputError(
                    f"this region is thinner than the limit of {_MIN_THICKNESS:g} standard errors; "
                    "use a curve or a point"
                )

    @property
    def family(self) -> Family:
        """The family that costs are computed under."""
        return self.noise

    @lazy
    def specs(self) -> tuple[ModelSpec, ...]:
        specs = []
        for index, model in enumerate(self.models):
            with prefix_error_field(f"models.{index}"):
                specs.append(self.build_spec(model))
        return tuple(specs)

    def build_spec(self, model: Model) -> ModelSpec:
        """Build the specification of ``model`` with this problem's family, n and conditions."""
        return build_spec(model, self.family, self.n, self.conditions)

    @property
    def predefined_names(self) -> tuple[str, ...]:
        """The names that formulas may use without declaring them."""
        return list_reserved_names(self.conditions, self.family.common_sigma)

    @lazy
    def typed_models(self) -> tuple[Model | None, ...]:
        """Each model as a typed model, or None if it has no formula.

        A model that also stores a shape is included only if its formula reproduces that shape.
        """
        return tuple(
            _to_typed_model(model, self.family.to_known_noise(), self.conditions)
            for model in self.models
        )

    @property
    def shapes(self) -> list[PlaneShape]:
        return [spec.shape for spec in self.specs]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models)

    @property
    def colours(self) -> list[int]:
        """Each model's index in the palette, from 0. The indices are distinct."""
        assigned: list[int] = []
        for index, model in enumerate(self.models):
            preferred = (model.colour or index + 1) - 1
            assigned.append(
                next(colour for colour in (preferred, *range(MAX_MODELS)) if colour not in assigned)
            )
        return assigned

    @property
    def trials(self) -> Floats:
        """The n of each condition, with shape (conditions,)."""
        return np.full(len(self.conditions), self.n, float)

    @property
    def total_n(self) -> float:
        """N, the total sample size."""
        return to_int_or_float(self.noise.compute_total_n(self.trials))

    @property
    def probabilities(self) -> Floats:
        """Each model's prior probability."""
        weights = np.array(
            self.prior if isinstance(self.prior, tuple) else [self.prior, 1 - self.prior]
        )
        return weights / weights.sum()

    @property
    def pair_indices(self) -> tuple[int, int]:
        """The indices of the two models of ``pair``, from 0."""
        return self.pair[0] - 1, self.pair[1] - 1

    @property
    def pair_names(self) -> tuple[str, str]:
        return self.names[self.pair_indices[0]], self.names[self.pair_indices[1]]

    @property
    def log_prior_odds(self) -> float:
        first, second = self.probabilities[list(self.pair_indices)]
        return math.log(first / second)


def _to_typed_model(model: Model, family: Family, conditions: Conditions) -> Model | None:
    """Return ``model`` without its shape, or None if it has no formula that matches the shape."""
    if not (model.source and model.shape):
        return model if model.source else None
    with suppress(InputError):
        typed, stored = build_typed_shape(model.source, JEFFREYS, family, conditions), model.shape
        size = np.ptp(stored.bounds, axis=0).max()
        lengths = [
            np.hypot(*np.diff(shape.trace_points(2000), axis=0).T).sum()
            for shape in (typed, stored)
        ]
        has_same_bounds = (
            np.abs(typed.bounds - stored.bounds).max() <= _SHAPE_MATCH_TOLERANCE * size
        )
        is_match = has_same_bounds and math.isclose(*lengths, rel_tol=_SHAPE_MATCH_TOLERANCE)
        if is_match and typed.dimension == stored.dimension and model.prior == JEFFREYS:
            return model.replace(shape=None)
    return None


def _check_prior(spec: ModelSpec) -> None:
    if spec.prior in (JEFFREYS, FLAT):
        return
    if spec.shape.dimension != 1:
        raise InputError("should be jeffreys or flat; only a curve can take a density", "prior")
    get_integrator(build_drawn_curve_law(spec.shape.pieces, spec.prior), spec.family).validate_law()
