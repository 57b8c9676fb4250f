"""The `Data` record: n, a mean and optionally the spread, for each unit and condition.

A unit is the source of one set of conditions: a subject, a marker, a site. For counts, a
mean is a count divided by its n. Typed input, files, DataFrames and links all produce
this record.
"""

import hashlib
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    StrictInt,
    model_validator,
)

from geometry.base.arrays import Bools, Floats, Integers, encode_values, sum_by_code
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.base.limits import MAX_CONDITIONS, MAX_MAGNITUDE, MAX_ROWS
from geometry.base.record import Label, Number, Record
from geometry.families import get_family
from geometry.families.gaussian import Gaussian

RowKind = Literal["repeats", "separate", "means"]
Count = Annotated[StrictInt, Field(ge=1, le=MAX_ROWS)]


def _parse_numbers(value: Any) -> Floats:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError("should be rows of numbers") from None
    if not (np.abs(array) <= MAX_MAGNITUDE**3).all():  # cubed, to allow for sums of squares
        raise InputError("should be finite")
    return array + 0.0


def _parse_names(value: Any) -> NDArray[np.object_]:
    is_list = isinstance(value, list) and all(isinstance(name, str) for name in value)
    if not (is_list or isinstance(value, np.ndarray)):
        raise InputError("should be a list of names")
    return np.asarray(value, object)


_AS_LIST = PlainSerializer(np.ndarray.tolist)
_Numbers = Annotated[Any, PlainValidator(_parse_numbers), _AS_LIST]
_Names = Annotated[Any, PlainValidator(_parse_names), _AS_LIST]
_Texts = Annotated[tuple[Annotated[str, Field(max_length=2_000)], ...], Field(max_length=100)]
_CELL_FIELDS = ("n", "means", "squares", "df")
_UNIT_FIELDS = ("units", "groups", "row_numbers")


class NoiseEstimate(Record):
    """The noise of one observation, estimated on ``df`` degrees of freedom."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    df: Annotated[StrictInt, Field(alias="freedom", ge=1, le=10**15)]
    noise: Gaussian


class Data(Record):
    """Summary statistics, as arrays with a row for each unit and a column for each condition.

    An n of 0 means that the unit lacks that condition. ``count`` units were read; a scene may
    store all of them, each group's totals, or none.
    """

    conditions: Annotated[tuple[Label, ...], Field(min_length=1, max_length=MAX_CONDITIONS)]
    family: str = "gaussian"
    rows: RowKind = "repeats"
    paired: bool = True
    count: Count = 1
    n: _Numbers = Field(default_factory=lambda: np.empty(0))
    means: _Numbers = Field(default_factory=lambda: np.empty(0))
    squares: _Numbers | None = None  # of single observations about each mean
    df: _Numbers | None = None  # their degrees of freedom
    units: _Names | None = None
    groups: _Names | None = None
    row_numbers: _Numbers | None = None  # as the file numbers them
    centre: tuple[Number | None, ...] | None = None  # the overall means, if the units are omitted
    centre_n: tuple[Number, ...] | None = None  # the number of observations in `centre`
    estimate: NoiseEstimate | None = None  # the noise estimated from the omitted units
    estimate_noise: StrictBool | None = None  # the user's choice, if they made one
    shared: StrictBool | None = None  # for a table on the page: whether its rows go in the link
    columns: dict[Label, Label] = Field(default_factory=dict, max_length=20)  # keyed by role
    notes: _Texts = ()  # on how the table was read
    left_out: _Texts = ()  # the excluded rows, with reasons
    warnings: _Texts = ()  # about the values themselves, whatever the models
    # Whether a value of the table lies outside [0, 1] although all the means are within it.
    exceeds_unit_interval: Annotated[StrictBool, Field(exclude_if=lambda value: not value)] = False
    key: Label = ""  # a random identifier of the table, in the browser tab that read it
    shown: Annotated[StrictInt, Field(ge=0)] = 0  # the index of the displayed verdict

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        unit_count, condition_count = len(self.n) if self.n.ndim else 1, len(self.conditions)
        for name in *_CELL_FIELDS, *_UNIT_FIELDS:
            array, shape = (
                getattr(self, name),
                (unit_count, condition_count) if name in _CELL_FIELDS else (unit_count,),
            )
            if array is not None and (unit_count or array.size) and array.shape != shape:
                raise InputError(f"should have the shape {shape}, not {array.shape}", name)
            if array is not None and name in ("n", "squares", "df") and (array < 0).any():
                raise InputError("should not be negative", name)
        if self.centre is not None and len(self.centre) != condition_count:
            raise InputError("should have a number for each condition", "centre")
        if unit_count > self.count:
            raise InputError(f"should be at least the number of units, {unit_count}", "count")
        if (
            self.row_numbers is not None
            and ((self.row_numbers % 1 > 0) | (self.row_numbers > 1e15)).any()
        ):
            raise InputError("should be whole numbers", "row_numbers")
        if (self.squares is None) != (self.df is None):
            raise InputError("should be given if, and only if, df is given", "squares")
        if self.are_counts and (self.estimate or self.estimate_noise):
            raise InputError("counts have no noise to estimate: their trials settle it")
        if (
            self.estimate
            and self.estimate.noise.with_condition_count(condition_count) != self.estimate.noise
        ):
            raise InputError("should have a σ for each condition", "estimate")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @lazy
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def are_counts(self) -> bool:
        return get_family(self.family).is_discrete

    @property
    def has_units(self) -> bool:
        """Whether every unit is stored, so that ``rows`` can be changed."""
        return len(self.n) == self.count

    @property
    def is_typed(self) -> bool:
        """Whether the data are a single unit that was typed in, not read from a table."""
        return (
            len(self.n) == self.count == 1
            and not (self.key or self.columns)
            and self.row_numbers is None
        )

    @property
    def has_covariance(self) -> bool:
        """Whether several units are repeats of paired conditions, whose noise is a matrix."""
        is_repeated = self.rows == "repeats" and self.count > len(self.group_codes[0])
        return self.paired and is_repeated and len(self.conditions) > 1

    def select_units(self, selection: Bools | Integers | slice) -> Self:
        """Return a copy with only the units in ``selection``: a mask, indices or a slice."""
        arrays = {name: getattr(self, name) for name in (*_CELL_FIELDS, *_UNIT_FIELDS)}
        selected = {name: array[selection] for name, array in arrays.items() if array is not None}
        removed_count = len(self.n) - len(selected["n"])
        return self.replace(count=max(self.count - removed_count, 1), **selected)

    def reverse_conditions(self) -> Self:
        """Return a copy with the conditions in reverse order, and no noise estimate."""
        cells = {name: getattr(self, name) for name in _CELL_FIELDS}
        flipped = {name: array[:, ::-1] for name, array in cells.items() if array is not None}
        return self.replace(conditions=self.conditions[::-1], estimate=None, **flipped)

    def to_plottable(self) -> Self:
        """Return the data to plot as points. Unpaired repeats and single trials are pooled."""
        is_single = self.are_counts and (self.n <= 1).all()
        return (
            self.pooled
            if len(self.n) and self.rows == "repeats" and (is_single or not self.paired)
            else self
        )

    def drop_units(self) -> Self:
        """Return a copy without per-unit values: the totals of repeats, or the overall means."""
        if self.rows == "repeats":
            return self.pooled
        fields: dict[str, Any] = dict.fromkeys(("squares", "df", *_UNIT_FIELDS))
        if len(self.conditions) > 2 and len(self.n):  # the maps are a slice through these
            n, means = (
                totals[0]
                for totals in pool_rows(np.zeros(len(self.n), int), self.n, self.means)[:2]
            )
            fields["centre"] = [
                float(mean) if size else None for size, mean in zip(n, means, strict=True)
            ]
            fields["centre_n"] = n.tolist()
        return self.replace(n=(), means=(), **fields)

    @lazy
    def group_codes(self) -> tuple[list[str], Integers]:
        """The groups' names in order of appearance, and each unit's index into them."""
        if self.groups is None:
            return [""], np.zeros(len(self.n), int)
        return encode_values(self.groups)

    @lazy
    def pooled(self) -> Self:
        """The data with each group as one unit. Paired units give the spread of their means."""
        names, codes = self.group_codes
        if len(names) == len(codes):
            return self.replace(units=None)
        n, means, squares, df = pool_rows(codes, self.n, self.means)
        if self.squares is not None and self.df is not None and not self.paired:
            squares, df = (
                squares + sum_by_code(codes, self.squares),
                df + sum_by_code(codes, self.df),
            )
        spread: dict[str, Any] = {"squares": squares, "df": df}
        if self.are_counts:  # whole counts, without the rounding of a weighted mean
            means, spread = np.round(means * n) / np.where(n > 0, n, 1), dict.fromkeys(spread)
        groups = None if self.groups is None else names
        return self.replace(n=n, means=means, groups=groups, units=None, row_numbers=None, **spread)


def pool_rows(
    codes: Integers,
    n: Floats,
    means: Floats,
    code_count: int = 0,
    multiplicity: Floats | float = 1.0,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Pool the rows that have the same code, weighting each by its number of observations.

    Parameters
    ----------
    codes : (rows,) int array
        The output index of each row.
    n, means : (rows,) or (rows, conditions) array
    code_count : int
        The minimum number of output rows.
    multiplicity : array or float
        How many times each row occurs. It broadcasts against ``n``.

    Returns
    -------
    n, means, squares, df : array
        For each code: the total n, the mean, the sum of squares about that mean, and its
        degrees of freedom.
    """
    weights = n * multiplicity
    total_n = sum_by_code(codes, weights, code_count)
    # Shift each code's values by one of its own rows, to avoid loss of precision in the mean.
    origins, nonzero = np.zeros(total_n.shape), np.nonzero(weights)
    origins[(codes[nonzero[0]], *nonzero[1:])] = means[nonzero]
    offsets = sum_by_code(codes, weights * (means - origins[codes]), code_count)
    pooled_means = origins + offsets / np.where(total_n > 0, total_n, 1)
    squares = sum_by_code(codes, weights * (means - pooled_means[codes]) ** 2, code_count)
    return (
        total_n,
        pooled_means,
        squares,
        np.maximum(sum_by_code(codes, np.where(n > 0, multiplicity, 0.0), code_count) - 1, 0),
    )
