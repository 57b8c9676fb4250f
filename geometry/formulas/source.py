"""The stored form of a typed model: its formulas, parameters and constants."""

import re
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from geometry.base.errors import InputError
from geometry.base.limits import MAX_CONDITIONS, MAX_MAGNITUDE
from geometry.base.record import Label, Number, Range, Record
from geometry.formulas.functions import INFINITY_NAMES
from geometry.formulas.grammar import NAME

MAX_CONSTANTS = 12
MAX_PARAMETERS = 2


def _coerce_number_to_text(value: Any) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return str(value) if is_number else value


FormulaText = Annotated[str, BeforeValidator(_coerce_number_to_text), Field(max_length=500)]
RangeEndText = Annotated[Label, BeforeValidator(_coerce_number_to_text)]


class Constant(Record):
    """A named number in a formula. ``range`` is its slider's, by default 0 to twice ``value``.

    Constants of one name that are ``shared`` have the same value in every model.
    """

    name: Label
    value: Number
    range: Range
    shared: Annotated[StrictBool, Field(exclude_if=lambda shared: not shared)] = False

    @model_validator(mode="before")
    @classmethod
    def _add_default_range(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(value := fields.get("value"), int | float):
            return {"range": sorted([0, 2 * value or 1])} | fields
        return fields


def _to_constant_list(constants: Any) -> Any:
    if isinstance(constants, dict):
        return [{"name": name, "value": value} for name, value in constants.items()]
    return constants


def _validate_identifier(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError("should be a letter, followed by any letters or digits")
    return name


class Parameter(Record):
    """A free parameter, with a range, a distribution or both."""

    name: Label
    range: tuple[RangeEndText, RangeEndText] | None = None
    prior: Label | None = None

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        return _validate_identifier(name)


class Conditions(Record):
    """The conditions of a study. A law refers to their ``values`` by ``name``."""

    name: Annotated[Label, Field(exclude_if=lambda name: not name)] = ""
    values: tuple[Any, ...]

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        return name and _validate_identifier(name)

    @field_validator("values")
    @classmethod
    def _validate_values(cls, values: tuple[Any, ...]) -> tuple[float | str, ...]:
        if not 1 <= len(values) <= MAX_CONDITIONS:
            raise InputError(
                f"a study has from 1 to the limit of {MAX_CONDITIONS} conditions, "
                f"and this has {len(values):,}"
            )
        for value in values:
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (
                abs(value) <= MAX_MAGNITUDE
                if is_number
                else isinstance(value, str) and 0 < len(value) <= 200
            ):
                raise InputError("should be finite numbers, or labels of up to 200 characters")
        return tuple(value if isinstance(value, str) else float(value) + 0.0 for value in values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def levels(self) -> tuple[float, ...]:
        """The values if they are all numbers, or else an empty tuple."""
        return () if any(isinstance(value, str) for value in self.values) else self.values

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(value if isinstance(value, str) else f"{value:.12g}" for value in self.values)

    @property
    def match_keys(self) -> tuple[float | str, ...]:
        """The keys that a table's levels are matched against: numbers if possible, or text."""
        return self.levels or self.texts

    @property
    def labels(self) -> tuple[str, ...]:
        """The display label of each condition, such as "delay 3"."""
        return (
            tuple(f"{self.name} {text}".strip() for text in self.texts)
            if self.levels
            else self.texts
        )


PLANE_CONDITIONS = Conditions(values=("x", "y"))


class ModelSource(Record):
    """A typed model: ``x`` and ``y``, or a ``law`` for all conditions or for each one.

    ``spare`` retains the settings of a name that is currently not a parameter, or not a constant.
    """

    x: FormulaText | None = None
    y: FormulaText | None = None
    law: (
        FormulaText | Annotated[tuple[FormulaText, ...], Field(max_length=MAX_CONDITIONS)] | None
    ) = None
    parameters: tuple[Parameter, ...] = ()
    constants: Annotated[
        tuple[Constant, ...], BeforeValidator(_to_constant_list), Field(max_length=MAX_CONSTANTS)
    ] = ()
    spare: Annotated[tuple[Parameter | Constant, ...], Field(max_length=MAX_CONSTANTS)] | None = (
        None
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.law is None and None in (self.x, self.y):
            raise InputError("is required, unless there is a law", "xy"[self.x is not None])
        if self.law is not None and (self.x, self.y) != (None, None):
            raise InputError("takes the place of x and y; give one or the other", "law")
        if len(names := [parameter.name for parameter in self.parameters]) > MAX_PARAMETERS:
            raise InputError(
                f"a model can have at most two free parameters, and this has {', '.join(names)}; "
                "make one a constant",
                "parameters",
            )
        if any(self.names.count(name) > 1 for name in names):
            raise InputError("each name can be listed once, here or as a constant", "parameters")
        if any(name.lower() in INFINITY_NAMES for name in self.names):
            raise InputError("inf is infinity, and cannot name anything else", "constants")
        return self

    @property
    def texts(self) -> dict[str, str]:
        """The prediction formulas, keyed by field path."""
        if isinstance(self.law, tuple):
            return {f"law.{index}": text for index, text in enumerate(self.law)}
        return {"x": self.x or "", "y": self.y or ""} if self.law is None else {"law": self.law}

    def with_texts(self, texts: dict[str, str]) -> Self:
        """Return a copy with ``texts`` as its formulas."""
        is_list = isinstance(self.law, tuple)
        return self.replace(law=[*texts.values()]) if is_list else self.replace(**texts)

    @property
    def names(self) -> tuple[str, ...]:
        return (*(parameter.name for parameter in self.parameters), *self.constant_values)

    @property
    def constant_values(self) -> dict[str, float]:
        return {constant.name: constant.value for constant in self.constants}
