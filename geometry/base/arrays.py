"""Array types and helpers, and points of the plane as complex numbers.

Public functions take points as ``(..., 2)`` arrays. Internally a point is x + iy, so that
a vector formula is written once and not once for each coordinate.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geometry.base.cache import cached

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]
Bools = NDArray[np.bool_]
Records = Any  # a NumPy record array, whose fields cannot be annotated


def to_complex(points: ArrayLike) -> Complexes:
    """Return ``(..., 2)`` points as complex numbers of shape ``(...)``."""
    return np.array(points, dtype=float, order="C").view(complex)[..., 0]


def to_xy(points: ArrayLike) -> Floats:
    """Return complex numbers of shape ``(...)`` as ``(..., 2)`` points."""
    return np.array(points, complex, order="C")[..., None].view(float)


def select_rows(table: Floats, selector: Any) -> Floats:
    """Return ``table[selector]``, using the several times faster `take` for index arrays."""
    are_indices = isinstance(selector, np.ndarray) and selector.dtype.kind == "i"
    return table.take(selector, axis=0) if are_indices else table[selector]


def map_rows(compute: Callable[[Floats], Floats], table: Floats) -> Floats:
    """Return ``compute(table)``, evaluating only one row if ``table`` is a broadcast row.

    Parameters
    ----------
    compute : callable
        Maps a ``(rows, columns)`` array to one value per row.
    table : (rows, columns) array

    Returns
    -------
    (rows,) array
    """
    if not is_broadcast_row(table):
        return compute(table)
    return np.full(len(table), compute(table[:1])[0])


def is_broadcast_row(table: Floats) -> bool:
    """Return whether ``table`` is a single row in memory, broadcast to several."""
    return len(table) > 1 and table.strides[0] == 0


def expand_ranges(starts: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """Concatenate the integer ranges ``starts[i]`` to ``starts[i] + counts[i] - 1``.

    Parameters
    ----------
    starts, counts : (ranges,) int arrays
        First value and length of each range.

    Returns
    -------
    range_index, values : (counts.sum(),) int arrays
        The index i of each element's range, and the element itself.
    """
    range_index = np.arange(len(counts)).repeat(counts)
    return range_index, np.arange(len(range_index)) + (starts - (np.cumsum(counts) - counts))[
        range_index
    ]


def split_by_code(codes: Integers, values: NDArray[Any]) -> list[NDArray[Any]]:
    """Split ``values`` into one array per integer in ``codes``, preserving their order."""
    return np.split(values[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])


def sum_by_code(codes: Integers, values: Floats, min_length: int = 0) -> Floats:
    """Sum the entries or rows of ``values`` that have the same code.

    Parameters
    ----------
    codes : (count,) int array
        Non-negative group index of each entry.
    values : (count,) or (count, columns) array
    min_length : int
        Minimum number of groups in the result.

    Returns
    -------
    (groups,) or (groups, columns) array
    """
    if values.ndim == 1:
        return np.bincount(codes, values, min_length).astype(float)
    return np.stack([sum_by_code(codes, column, min_length) for column in values.T], axis=-1)


def encode_values(values: Iterable[Any]) -> tuple[list[Any], Integers]:
    """Return the unique ``values`` in order of appearance, and each value's index in them."""
    code_by_value: dict[Any, int] = {}
    codes = np.fromiter(
        (code_by_value.setdefault(value, len(code_by_value)) for value in values), np.int64
    )
    return list(code_by_value), codes


def deduplicate_by_key(
    keys: Iterable[Any], texts: list[str]
) -> tuple[list[Any], list[str], Integers]:
    """Merge the ``texts`` that have equal ``keys``.

    Parameters
    ----------
    keys : iterable of hashable
        One key per text.
    texts : list of str

    Returns
    -------
    unique_keys : list
        In order of appearance.
    first_texts : list of str
        The first text that has each key.
    codes : (len(texts),) int array
        Each text's index in ``unique_keys``.
    """
    unique_keys, codes = encode_values(keys)
    return unique_keys, [texts[first] for first in np.unique(codes, return_index=True)[1]], codes


def make_sort_keys(major: Any, minor: Any) -> Complexes:
    """Return complex keys that NumPy sorts and searches by ``major``, then by ``minor``."""
    return major + 1j * minor


@cached
def generate_sobol_points(count: int, dimensions: int) -> Floats:
    """Return ``(count, dimensions)`` Sobol points in the unit cube, sorted by column 0."""
    from scipy.stats import qmc  # slow to import, and most callers do not need it

    points = qmc.Sobol(dimensions, rng=0).random_base2((count - 1).bit_length())[:count]
    return points[points[:, 0].argsort()]


def sum_weighted(weights: Floats, values: Floats) -> Floats:
    """Return Σ weights·values over the first axis, without allocating the product."""
    return np.einsum("i...,i...->...", weights, values)
