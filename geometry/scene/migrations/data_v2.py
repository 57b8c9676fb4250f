"""Data as format versions 1 and 2 stored them: a list of groups, in two conditions.

The records here are the schema of those versions, with their limits, and must not change.
"""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from geometry.base.errors import InputError, prefix_error_field
from geometry.base.record import XY, Label, Positive, Record

_MAX_GAUSSIAN_N = 1_000_000
_ROW_LIMIT = Field(max_length=500)
_Count = Annotated[StrictInt, Field(ge=1, le=1_000_000)]
_Size = Annotated[StrictInt, Field(ge=1, le=10_000_000)]


def _broadcast_to_pair(value: Any) -> list[Any]:
    """Return a value for x and one for y, given both, or one that applies to both."""
    values = [*value] if isinstance(value, list | tuple) else [value]
    return values * 2 if len(values) == 1 else values


class _GaussianNoise(Record):
    family: Annotated[Literal["gaussian"], Field(exclude=True)] = "gaussian"
    sigma: Annotated[tuple[Positive, Positive], BeforeValidator(_broadcast_to_pair)] = (1.0, 1.0)
    rho: Annotated[float, Field(strict=True, gt=-1, lt=1)] = 0.0


class _NoiseEstimate(Record):
    freedom: Annotated[StrictInt, Field(ge=1)]
    noise: _GaussianNoise


class _SceneSize(Record):
    n: float | tuple[float, float]


class _Group(Record):
    """A group's count and mean, and its rows if the user asked to share them."""

    name: Label = ""
    count: _Count
    mean: XY
    points: Annotated[tuple[XY, ...], _ROW_LIMIT] | None = None
    # Where a column gives n: that of each point or, without points, the group's total.
    n: Annotated[tuple[_Size | tuple[_Size, _Size], ...], _ROW_LIMIT] | None = None

    @model_validator(mode="after")
    def _validate_lengths(self) -> Self:
        if self.points is not None and len(self.points) != self.count:
            raise InputError("should have as many entries as count says", "points")
        if self.n is not None and len(self.n) != len(self.points or [self.mean]):
            raise InputError("should have an entry for each point, or without points one", "n")
        return self

    def list_units(self, row_n: object, has_rows: bool) -> list[tuple[XY, list[float]]]:
        """Return (mean, n) for each point or, unless ``has_rows``, for the group's total.

        ``row_n`` is the n of one row, used if the group stores none.
        """
        sizes = [*map(_broadcast_to_pair, self.n or [row_n])]
        repeat_count = 1 if self.n else self.count
        if has_rows and self.points:
            return [*zip(self.points, sizes * repeat_count, strict=True)]
        return [(self.mean, [repeat_count * sum(axis) for axis in zip(*sizes, strict=True)])]


class _GroupedData(Record):
    """The ``data`` field of versions 1 and 2. With no ``groups``, the rows were omitted."""

    rows: Literal["repeats", "separate", "means"]
    count: _Count
    key: Label = ""
    groups: Annotated[tuple[_Group, ...], Field(max_length=200)] = ()
    # The measurements that a row averages, or its trials: a number or a column's name.
    n: _Size | Label | tuple[_Size | Label, _Size | Label] | None = None
    family: Literal["binomial", "poisson", "trinomial"] | None = None
    proportions: Literal[True] | None = None  # if the table held proportions, not counts
    # Each shared row's group, from 0, where the file mixes groups and each row has a result.
    order: Annotated[tuple[StrictInt, ...], _ROW_LIMIT] | None = None
    estimate: _NoiseEstimate | None = None

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.estimate and (self.rows != "repeats" or self.family):
            raise InputError("is only for repeats with Gaussian noise", "estimate")
        if self.family and self.n is None:
            raise InputError("is required for counts", "n")
        sizes = [self.n, *(size for group in self.groups for size in group.n or ())]
        if not self.family and (self.proportions or any(isinstance(n, tuple) for n in sizes)):
            raise InputError("is required with proportions, or with trials for each axis", "family")
        if not self.family and any(isinstance(n, int) and n > _MAX_GAUSSIAN_N for n in sizes):
            raise InputError(f"should be at most the limit of {_MAX_GAUSSIAN_N:,}", "n")
        if any((group.n is not None) != bool(self.n_column_names) for group in self.groups):
            raise InputError("should each have n if, and only if, a column gives it", "groups")
        counts = {index: group.count for index, group in enumerate(self.groups)}
        if self.order is not None and Counter(self.order) != counts:
            raise InputError("should name each group as often as its count says", "order")
        return self

    @property
    def n_column_names(self) -> list[str]:
        return [part for part in dict.fromkeys(_broadcast_to_pair(self.n)) if isinstance(part, str)]

    def to_unit_arrays(self, scene_n: object) -> dict[str, Any]:
        """Return version 3's ``means``, ``n`` and ``groups``, or nothing if rows are missing.

        ``scene_n`` is the default n of rows that are means.
        """
        has_rows = all(group.points for group in self.groups)
        if not (self.groups and (has_rows or self.rows == "repeats")):
            return {}
        row_n = self.n or (scene_n if self.rows == "means" else 1)
        group_units = [group.list_units(row_n, has_rows) for group in self.groups]
        order = [index for index, units in enumerate(group_units) for _ in units]
        if has_rows and self.order:
            order = [*self.order]
        units = [group_units[index].pop(0) for index in order]
        arrays = {"means": [[*mean] for mean, _ in units], "n": [[*n] for _, n in units]}
        names = [group.name for group in self.groups]
        if len(set(names)) < len(names):  # keep groups with the same name distinct
            names = [f"{name} {number}".strip() for number, name in enumerate(names, 1)]
        return arrays if names == [""] else arrays | {"groups": [names[index] for index in order]}


def migrate_grouped_data(fields: dict[str, Any]) -> dict[str, Any]:
    """Rewrite data that list their groups as arrays with a row for each unit.

    An ``estimate`` is dropped if the scene's noise differs from it, since the user then edited σ.

    Raises
    ------
    InputError
        If the data, or the scene's ``n``, are invalid.
    """
    stored = fields.get("data")
    if not isinstance(stored, dict) or "conditions" in stored:
        return fields
    scene_n = _SceneSize.parse({"n": fields.get("n", 10)}).n
    with prefix_error_field("data"):
        grouped = _GroupedData.parse(stored)
    data: dict[str, Any] = {"conditions": ["x", "y"], "family": grouped.family or "gaussian"}
    data |= {"rows": grouped.rows, "count": grouped.count, "key": grouped.key}
    if grouped.n_column_names:
        data["columns"] = {"n": " and ".join(grouped.n_column_names)[:200]}
    with suppress(InputError):  # another family, or invalid noise that validation will reject
        if grouped.estimate and grouped.estimate.noise == _GaussianNoise.parse(
            fields.get("noise", {})
        ):
            data["estimate"] = grouped.estimate.model_dump(mode="json")
    return fields | {"data": data | grouped.to_unit_arrays(scene_n)}
