"""The record of one model in a scene."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    StrictInt,
    model_serializer,
    model_validator,
)

from geometry.base.errors import InputError
from geometry.base.limits import MAX_CONDITIONS, MAX_MODELS
from geometry.base.record import Label, Record
from geometry.formulas.source import (
    MAX_CONSTANTS,
    MAX_PARAMETERS,
    Constant,
    FormulaText,
    ModelSource,
    Parameter,
)
from geometry.formulas.source_parser import AREA, JEFFREYS, NAMED_PRIORS
from geometry.shapes.kinds import Shape


def _normalize_prior_name(prior: str) -> str:
    name = prior.strip().lower().rstrip("'’")
    return name if name in NAMED_PRIORS else prior


_MAX_SETTINGS = MAX_PARAMETERS + 2 * MAX_CONSTANTS  # a source's parameters, constants and spare


class Provenance(Record):
    """The values in a model that an example, a starter or a default supplied.

    A value counts as supplied only while it equals its entry here. All others were set by the user,
    as is everything in a model with no provenance. No result depends on this record, so it takes
    no part in comparing or hashing models.
    """

    example: Label = ""  # the preset whose title and note describe the model
    name: Label = ""
    formulas: Annotated[tuple[FormulaText, ...], Field(max_length=MAX_CONDITIONS)] = ()
    settings: Annotated[tuple[Parameter | Constant, ...], Field(max_length=_MAX_SETTINGS)] = ()

    @classmethod
    def from_source(cls, source: ModelSource | None) -> Self:
        """Return the provenance in which every value of ``source`` is supplied."""
        if not source:
            return cls()
        formulas = tuple(dict.fromkeys(source.texts.values()))
        return cls(formulas=formulas, settings=(*source.parameters, *source.constants))

    @property
    def is_empty(self) -> bool:
        return not any(dict(self).values())

    @model_serializer(mode="wrap")
    def _omit_empty_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if value}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Provenance)

    def __hash__(self) -> int:
        return 0


class Model(Record):
    """A stored ``shape``, or a typed ``source``. If both are set, the shape takes precedence."""

    name: Label = ""
    shape: Shape | None = None
    source: ModelSource | None = None
    prior: Annotated[
        FormulaText,
        AfterValidator(_normalize_prior_name),
        Field(exclude_if=lambda prior: prior == JEFFREYS),
    ] = JEFFREYS
    # A position in the palette, from 1. The default is the model's position in the scene.
    colour: Annotated[StrictInt, Field(ge=1, le=MAX_MODELS)] | None = None
    provenance: Annotated[
        Provenance, Field(exclude_if=lambda provenance: provenance.is_empty, repr=False)
    ] = Provenance()

    @model_validator(mode="after")
    def _require_shape_or_source(self) -> Self:
        if not (self.shape or self.source):
            raise InputError("is required, unless the model has a source", "shape")
        return self

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The named parameters. A model with a ``shape`` has none, even if it has a source."""
        return self.source.parameters if self.source and not self.shape else ()

    @property
    def is_flat_by_area(self) -> bool:
        """Whether a typed model's prior is uniform in x and y, and not in its parameters."""
        return self.prior == AREA and self.supports_area_prior

    @property
    def supports_area_prior(self) -> bool:
        return bool(self.source and self.source.law is None and len(self.parameters) == 2)

    @property
    def has_supplied_name(self) -> bool:
        return self.name == self.provenance.name

    def mark_supplied(self, example: str = "") -> Self:
        """Return the model with all its values recorded as supplied, by ``example`` if given."""
        provenance = Provenance.from_source(self.source).replace(example=example, name=self.name)
        return self.replace(provenance=provenance)
