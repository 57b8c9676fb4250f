"""The base class of validated records, and their annotated field types."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator as After
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geometry.base.cache import lazy
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.limits import MAX_MAGNITUDE, MAX_POINTS, MIN_MAGNITUDE


def _validate_magnitude(value: float) -> float:
    if abs(value) > MAX_MAGNITUDE:
        raise InputError(f"numbers are limited to ±{MAX_MAGNITUDE:g}, and this is {value:g}")
    return value + 0.0  # −0.0 would not survive a browser's JSON


def _validate_positive(value: float) -> float:
    if value < MIN_MAGNITUDE:
        raise InputError(
            "must be positive" + (f", at least {MIN_MAGNITUDE:g}" if value > 0 else "")
        )
    return value


def _validate_range(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[1] <= pair[0]:
        raise InputError(
            f"the first number must be less than the second, and they are {pair[0]} and {pair[1]}"
        )
    if pair[1] - pair[0] < max(MIN_MAGNITUDE, 1e-13 * abs(pair[0])):
        raise InputError(
            f"the range is too narrow for floating-point numbers: {pair[0]} to {pair[1]}"
        )
    return pair


def _validate_point_magnitudes(
    points: tuple[tuple[float, float], ...],
) -> tuple[tuple[float, float], ...]:
    """Vectorised `_validate_magnitude`, for thousands of coordinates."""
    numbers = np.fromiter(chain.from_iterable(points), float)
    for index in np.flatnonzero(np.abs(numbers) > MAX_MAGNITUDE)[:1]:
        with prefix_error_field(f"{index // 2}.{index % 2}"):
            _validate_magnitude(numbers[index])
    if np.signbit(numbers[numbers == 0]).any():
        return tuple((x + 0.0, y + 0.0) for x, y in points)
    return points


_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Number = Annotated[_Finite, After(_validate_magnitude)]
XYs = Annotated[
    tuple[tuple[_Finite, _Finite], ...],
    Field(min_length=1, max_length=MAX_POINTS),
    After(_validate_point_magnitudes),
]
Positive = Annotated[Number, After(_validate_positive)]
XY = tuple[Number, Number]
Range = Annotated[XY, After(_validate_range)]
Label = Annotated[str, Field(max_length=200)]


class Record(BaseModel):
    """A frozen, hashable model. Unknown fields are rejected, so a typo cannot become a default."""

    __slots__ = ("_computed",)
    model_config = ConfigDict(frozen=True, extra="forbid", ignored_types=(lazy,))

    @property
    def lazy_values(self) -> dict[str, Any]:
        """The cached values of the record's `lazy` attributes."""
        try:
            return object.__getattribute__(self, "_computed")
        except AttributeError:
            object.__setattr__(self, "_computed", values := dict[str, Any]())
            return values

    @classmethod
    def parse(cls, fields: Any) -> Self:
        """Validate ``fields``, or raise an `InputError` that names the first invalid one."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise to_input_error(error) from None

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with the fields in ``changes`` replaced."""
        return self.parse(dict(self) | changes)


# Messages for pydantic's errors, keyed by the error type or by its first word.
_ERROR_TEMPLATES = {
    "extra_forbidden": "unknown field",
    "missing": "is required",
    "string_too_long": "is limited to {max_length:,} characters",
    "string_type": "should be text",
    "int": "should be a whole number",
    "float": "should be a number",
    "bool": "should be true or false",
    "tuple": "should be a list",
    **dict.fromkeys(["model", "dict"], "should be an object with named fields"),
    "union_tag_not_found": "needs a {discriminator}",
    "union_tag_invalid": "its {discriminator} should be one of {expected_tags}",
    "greater_than_equal": "should be at least {ge:,}",
    "less_than_equal": "should be at most {le:,}",
    "less_than": "should be less than {lt:,}",
}


# Pydantic puts the schema of a union's branch in an error's path, as in "tuple[str, ...]".
_UNION_BRANCH = re.compile(r"[a-z-]+\[.*\]|(constrained-)?(str|int|float|bool)", re.DOTALL)


def _is_wrong_branch(details: Mapping[str, Any]) -> bool:
    last_step = str(details["loc"][-1]) if details["loc"] else ""
    return details["type"].endswith("_type") and bool(_UNION_BRANCH.fullmatch(last_step))


def to_input_error(error: ValidationError) -> InputError:
    """Convert pydantic's first validation error to a one-line `InputError`."""
    errors = error.errors(include_url=False)
    first = errors[0]
    if _is_wrong_branch(first):  # prefer the error from the branch that has the input's type
        union_path = first["loc"][:-1]
        branch_errors = (
            details for details in errors if details["loc"][: len(union_path)] == union_path
        )
        first = next((details for details in branch_errors if not _is_wrong_branch(details)), first)
    path = [str(step)[:40] for step in first["loc"] if not _UNION_BRANCH.fullmatch(str(step))]
    if first["type"] == "extra_forbidden" and _UNION_BRANCH.fullmatch(str(first["loc"][-1])):
        path.append(str(first["loc"][-1])[:40])
    if first["type"] == "too_long" and isinstance(first["input"], str):
        first["type"] = "string_too_long"
    for field in "shape", "outline":
        if field in path[:-1]:
            del path[path.index(field) + 1]  # pydantic inserts the discriminator's value here
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.reason, ".".join(filter(None, [*path, cause.field])))
    reason = first["msg"][:300].replace("Input should", "should").replace("Tuple ", "")
    if template := _ERROR_TEMPLATES.get(first["type"]) or _ERROR_TEMPLATES.get(
        first["type"].partition("_")[0]
    ):
        reason = template.format_map(first.get("ctx", {}))
    return InputError(reason.replace(" after validation", ""), ".".join(path))
