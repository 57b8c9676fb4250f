"""DataFrames and arrays as tables, so that they are read as files are."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geometry.base.arrays import Integers
from geometry.base.errors import InputError
from geometry.base.limits import MAX_MAGNITUDE
from geometry.files.columns import Columns
from geometry.files.numbers import Cell

_SAMPLE = 300


class Frame(Columns):
    """Rows count from 1. An index with a name, or with labels, is a column like any other."""

    def __init__(self, frame: pd.DataFrame, transpose: bool = False) -> None:
        super().__init__()
        if transpose:
            is_labelled = _is_numbered(frame.index) and frame.dtypes.iloc[0].kind not in "fiub"
            frame = (frame.set_index(frame.columns[0]) if is_labelled else frame).T
        if not frame.size:
            raise InputError("there are no rows", "data")
        self.has_index = any(frame.index.names) or not _is_numbered(frame.index)
        self._frame = frame.reset_index(allow_duplicates=True) if self.has_index else frame
        self.has_index |= self._frame.columns[0] == "Unnamed: 0"
        self.names = [str(name).strip() for name in self._frame.columns]
        if isinstance(frame.columns, pd.RangeIndex):
            self.names = [f"column {number}" for number in range(1, len(self.names) + 1)]
        head = self._frame.head(_SAMPLE)
        self.sample = [[*map(_cell, row)] for row in head.astype(object).itertuples(index=False)]

    @property
    def rows(self) -> Integers:
        return np.arange(1, len(self._frame) + 1)

    def _read(self, columns: Sequence[int]) -> Iterable[Any]:
        for series in (self._frame.iloc[:, column] for column in columns):
            if series.dtype.kind in "fiu":
                yield series.to_numpy(float, na_value=np.nan)
            else:
                codes, distinct = pd.factorize(series, use_na_sentinel=False)
                yield np.array([*map(_cell, distinct)], object)[codes]


class Array(Frame):
    """Numbers with a column for each condition. Masked ones are missing."""

    def __init__(self, values: Any, width: int, transpose: bool = False) -> None:
        shape = f"shape (rows, {width})"
        try:
            if np.iscomplexobj(values):
                raise TypeError
            array: Any = np.ma.array(values, float)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"should be real numbers in an array of {shape}", "data") from None
        array = array.T if transpose else array
        array = array[:, None] if width == array.ndim == 1 else array
        if array.shape[-1:] != (width,):
            raise InputError(f"should have {shape}, not {array.shape}", "data")
        if not (np.abs(array.compressed()) <= MAX_MAGNITUDE).all():
            reason = f"should be finite, and within ±{MAX_MAGNITUDE:g}; mask any missing value"
            raise InputError(reason, "data")
        names = ["x", "y"] if width == 2 else None
        super().__init__(pd.DataFrame(array.filled(np.nan).reshape(-1, width), columns=names))

    def blanks(self, column: int) -> Any:
        return np.zeros(len(self.rows), bool)


def _is_numbered(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and index.name is None


def _cell(value: Any) -> Cell:
    if pd.isna(value) is True:
        return ""
    is_real = isinstance(value, int | float | np.integer | np.floating)
    return float(value) if is_real and not isinstance(value, bool) else str(value).strip()
