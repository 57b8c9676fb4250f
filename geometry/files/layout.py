"""The options that say what a table's columns and rows are. `docs/tables.md` describes each."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from geometry.base.errors import InputError
from geometry.base.record import Record
from geometry.files.numbers import text_of
from geometry.scene.data import RowKind


def _as_name(name: Any) -> Any:
    """Take a column's number, or a level that is a number, for its text."""
    return name if name is None or isinstance(name, str | bool) else text_of(float(name))


def _as_tuple(given: Any) -> Any:
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)


_Name = Annotated[str, BeforeValidator(_as_name)]


class FileOptions(Record):
    """Where the table is in a file."""

    sheet: str | None = None
    decimal: str | None = None
    header: bool | int | str | None = None
    last_row: Any = None
    transpose: bool = False


class Layout(FileOptions):
    """Columns go by name, or by number from 1. ``n`` may also be numbers, and one for each axis."""

    x: _Name | None = None
    y: _Name | None = None
    condition: _Name | None = None
    value: Annotated[tuple[_Name, ...], BeforeValidator(_as_tuple)] = ()
    n: Any = None
    sd: Annotated[tuple[_Name, ...], BeforeValidator(_as_tuple)] = ()
    weight: _Name | None = None
    unit: _Name | None = None
    group: _Name | None = None
    success: Annotated[
        str | None, BeforeValidator(lambda own: own if own is None else str(own))
    ] = None
    missing: Annotated[tuple[float, ...], BeforeValidator(_as_tuple)] = ()
    paired: bool | None = None
    proportions: bool = False
    rows: Literal[RowKind] | None = None
    estimate_noise: bool | None = None
    sigma: Any = None  # a number, one for each condition, or a column's name

    @model_validator(mode="before")
    @classmethod
    def _independent(cls, fields: dict[str, Any]) -> dict[str, Any]:
        fields = dict(fields)
        if fields.pop("independent", None):
            if fields.get("paired"):
                raise InputError("the conditions cannot be both `paired` and `independent`")
            fields["paired"] = False
        if fields.get("estimate_noise") and fields.get("sigma") is not None:
            raise InputError("the noise cannot both be estimated and have a stated `sigma`")
        if isinstance(sigma := fields.get("sigma"), str):
            with suppress(ValueError):
                fields["sigma"] = [float(part) for part in sigma.split(",")]
        return fields

    @property
    def sigma_column(self) -> str:
        return self.sigma if isinstance(self.sigma, str) else ""

    @property
    def noise_choice(self) -> bool | None:
        """Whether the user asked for the noise to be estimated; None if they did not say."""
        return self.estimate_noise if self.sigma is None else False

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        unset = {name: field.default for name, field in Layout.model_fields.items()}
        return {
            name: value
            for name, value in self
            if value is not None and (unset[name] is None or value != unset[name])
        }

    @property
    def of_file(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FileOptions.model_fields}

    def updated(self, options: dict[str, Any]) -> Self:
        return self.parse(self.given | self.parse(options).given)
