"""The data sets at which models are compared: scattered means, or a grid of pixels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Bools, Floats, Integers, map_rows
from geometry.base.budget import iter_batches
from geometry.base.cache import lazy
from geometry.base.parallel import map_in_threads
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.drawn.grid_tiles import split_into_tiles
from geometry.evidence.drawn.kernels.block_candidates import MAX_BLOCK_SIDE
from geometry.evidence.plane_model import PlaneModel
from geometry.evidence.terms import Fit
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import DataSlice, GridPatch
from geometry.families.family import Family
from geometry.families.unknown_noise import UnknownNoise

_CHUNK_SIZE = 2**15  # means in a chunk, so that temporary arrays fit in the CPU cache
_MIN_TILE_FRACTION = 0.1  # of a tile's pixels that must be needed for it to be computed whole

RowFunction = Callable[[DataSets], Sequence[Any]]  # returns arrays with a row for each data set


class Means:
    """Data sets at scattered points, arranged in an array of any ``shape``."""

    def __init__(self, data: DataSets, shape: tuple[int, ...] | None = None) -> None:
        self.data, self.shape = data, (len(data),) if shape is None else shape
        self.unknown_noise = data.unknown_noise

    @classmethod
    def from_points(
        cls, points: ArrayLike, n: ArrayLike, unknown_noise: UnknownNoise | None = None
    ) -> "Means":
        """Create data sets from their means.

        Parameters
        ----------
        points : (..., conditions) array_like
            The means. Results have the shape of the leading axes.
        n : array_like
            The number of observations in each condition.
        unknown_noise : UnknownNoise, optional
            The statistics of the noise, if it is integrated out.
        """
        return Means(
            DataSets.from_means(points, n, unknown_noise=unknown_noise), np.shape(points)[:-1]
        )

    @property
    def points(self) -> Floats:
        return self.data.means.reshape(*self.shape, self.data.means.shape[1])

    def to_data_sets(self) -> DataSets:
        """Return a data set for each mean, in row-major order."""
        return self.data

    def map_chunks(self, compute: RowFunction, cost_estimate: int) -> list[Any]:
        """Apply ``compute`` to all data sets, in chunks that bound the memory used.

        Parameters
        ----------
        compute : callable
            Maps `DataSets` to a sequence of arrays with one entry for each data set.
        cost_estimate : int
            The relative work for one data set, which limits the size of a chunk.

        Returns
        -------
        list of arrays
            One for each output of ``compute``, with the shape of the means.
        """
        chunks = (
            (rows, self.data.select_rows(rows))
            for rows in iter_batches(len(self.data), _CHUNK_SIZE, cost_estimate)
        )
        return [
            values.reshape(self.shape)
            for values in _compute_chunks(compute, chunks, len(self.data))
        ]

    def compute_exact_costs(self, model: BayesModel) -> Floats:
        """Return the exact cost of ``model`` at every mean."""
        return self.map_chunks(lambda data: [model.compute_exact_costs(data)], model.work_estimate)[
            0
        ]

    def compute_scaled_costs(self, model: BayesModel, factor: float, rows: Integers) -> Floats:
        """Return known-noise costs at the flat indices ``rows``, with n times ``factor``."""
        return Means(self.data.select_rows(rows).scale_n(factor)).compute_exact_costs(model)

    def map_sample_sizes(self, compute: Callable[[Floats], Floats]) -> Floats:
        """Apply ``compute``, a function of rows of n only, and return its value at every mean."""
        return np.array(map_rows(compute, self.data.n)).reshape(self.shape)


class Grid(Means):
    """The possible data sets nearest to the centres of ``pixels``, in a slice of data space.

    Each distinct data set is computed once. A pixel whose centre is outside the family's
    domain has NaN.
    """

    def __init__(self, pixels: GridPatch, family: Family) -> None:
        self.pixels, self.family, self.shape = pixels, family, (len(pixels.ys), len(pixels.xs))
        x, y = map(
            family.geometry.round_to_lattice, (pixels.xs, pixels.ys), pixels.n[[*pixels.plane.axes]]
        )
        self.x, self.y, self.unknown_noise = x, y[:, None], family.unknown_noise
        xs, self._column_indices = np.unique(x, return_inverse=True)
        ys, self._row_indices = np.unique(y * (len(pixels.n) > 1), return_inverse=True)
        self._distinct = pixels._replace(xs=xs, ys=ys)

    @classmethod
    def from_corners(
        cls, corners: Floats, nx: int, ny: int, family: Family, plane: DataSlice, n: Floats
    ) -> "Grid":
        """Create a grid of shape (``ny``, ``nx``) whose pixels cover a rectangle.

        Parameters
        ----------
        corners : (2, 2) array
            The lower left and upper right corners.
        nx, ny : int
            The number of columns and of rows.
        family : Family
        plane : Slice
            The two conditions that vary, and the values of the others.
        n : (conditions,) array
            The number of observations in each condition.
        """
        xs, ys = (
            low + (np.arange(count) + 0.5) * (high - low) / count
            for (low, high), count in zip(corners.T, (nx, ny), strict=True)
        )
        return cls(GridPatch(plane, xs, ys, n), family)

    @property
    def points(self) -> Floats:
        return self.pixels.plane.build_points(self.x, self.y)

    def to_data_sets(self) -> DataSets:
        return DataSets.from_means(self.points, self.pixels.n, unknown_noise=self.unknown_noise)

    def select_rows(self, rows: slice) -> "Grid":
        """Return the grid restricted to the pixel rows ``rows``."""
        return Grid(self.pixels.select_subgrid(rows, slice(None)), self.family)

    def map_chunks(self, compute: RowFunction, cost_estimate: int) -> list[Any]:
        return [
            self._expand_to_pixels(values)
            for values in self._compute_needed(compute, self._is_possible, cost_estimate)
        ]

    def compute_exact_costs(self, model: BayesModel) -> Floats:
        return self._expand_to_pixels(self._compute_costs(model, self._is_possible, 0))

    def compute_scaled_costs(self, model: BayesModel, factor: float, rows: Integers) -> Floats:
        row_indices, column_indices = np.divmod(rows, self.shape[1])
        indices = self._row_indices[row_indices], self._column_indices[column_indices]
        is_needed = np.zeros(self._is_possible.shape, bool)
        is_needed[indices] = True
        scaled = Grid(self.pixels._replace(n=self.pixels.n * factor), self.family)
        return scaled._compute_costs(model, is_needed, _MIN_TILE_FRACTION)[indices]

    def _compute_costs(self, model: BayesModel, is_needed: Bools, min_fraction: float) -> Floats:
        """Return exact costs at the distinct data sets where ``is_needed``.

        A tile is computed whole if more than ``min_fraction`` of it is needed. Entries that
        are still NaN are then computed pointwise.
        """
        costs = np.full(is_needed.shape, np.nan)

        def fill_tile(plane: PlaneModel, tile: tuple[slice, slice]) -> None:
            if np.count_nonzero(is_needed[tile]) > min_fraction * is_needed[tile].size:
                costs[tile] = plane.compute_tile_costs(self._distinct.select_subgrid(*tile))

        if plane := model.plane:
            tiles = split_into_tiles(self.family, self._distinct, plane.min_tile_pixels)
            list(map_in_threads(partial(fill_tile, plane), tiles, costs.size))
        if (is_missing := np.isnan(costs) & is_needed).any():
            pointwise_costs = self._compute_needed(
                lambda data: [model.compute_exact_costs(data)], is_missing, model.work_estimate
            )[0]
            np.copyto(costs, pointwise_costs, where=is_missing)
        return costs

    def map_sample_sizes(self, compute: Callable[[Floats], Floats]) -> Floats:
        values = np.broadcast_to(compute(self.pixels.n[None])[0], self.shape)
        return np.where(self.is_outside, np.nan, values) if self.family.is_discrete else values

    def _mask_possible(self, patch: GridPatch) -> Bools:
        """Return a mask of the points of ``patch`` that are in the family's domain."""
        is_possible = self.family.geometry.is_in_domain(
            *patch.plane.expand_coordinates(patch.xs, patch.ys[:, None])
        )
        return np.broadcast_to(is_possible, (len(patch.ys), len(patch.xs)))

    @lazy
    def _is_possible(self) -> Bools:
        return self._mask_possible(self._distinct)

    @lazy
    def is_outside(self) -> Bools:
        return ~self._mask_possible(self.pixels)

    def _compute_needed(
        self, compute: RowFunction, is_needed: Bools, cost_estimate: int
    ) -> list[Any]:
        """Apply ``compute`` to the distinct data sets where ``is_needed``.

        The other entries of the results are unspecified.
        """
        results = _compute_chunks(
            compute, self._iter_chunks(is_needed, cost_estimate), is_needed.size
        )
        return [values.reshape(is_needed.shape) for values in results]

    def _iter_chunks(self, is_needed: Bools, cost_estimate: int) -> Iterator[tuple[Any, DataSets]]:
        """Yield flat grid indices and their data sets, as rectangular grids where possible."""
        (height, width), n = is_needed.shape, self.pixels.n
        for rows in iter_batches(
            height, _CHUNK_SIZE // width, cost_estimate * width, MAX_BLOCK_SIDE
        ):
            first_row, band = rows.start, is_needed[rows]
            offset, means = (
                first_row * width,
                self._distinct.select_subgrid(rows, slice(None)).means,
            )
            if band.all():
                yield (
                    slice(offset, offset + band.size),
                    DataSets.from_means(means, n, width, self.unknown_noise),
                )
                continue
            is_full_column = band.all(axis=0)
            full_count = int(is_full_column.sum()) if is_full_column.sum() >= MAX_BLOCK_SIDE else 0
            is_grid = np.broadcast_to(is_full_column & (full_count > 0), band.shape)
            for mask, grid_width in (is_grid, full_count), (band & ~is_grid, 0):
                if mask.any() or not (
                    first_row or grid_width
                ):  # an empty chunk still sets the dtypes
                    yield (
                        offset + np.flatnonzero(mask),
                        DataSets.from_means(means[mask], n, grid_width, self.unknown_noise),
                    )

    def _expand_to_pixels(self, values: Any) -> Any:
        """Expand ``values`` from distinct data sets to pixels, masking the impossible ones."""
        if values.shape != self.shape:
            values = values[self._row_indices][:, self._column_indices]
        if self.family.is_discrete:
            values[self.is_outside] = np.nan if values.dtype == float else Fit.none
        return values


def _compute_chunks(
    compute: RowFunction, chunks: Iterator[tuple[Any, DataSets]], size: int
) -> list[Any]:
    """Apply ``compute`` to ``chunks`` in parallel, and collect arrays of length ``size``."""
    results: list[Any] = []
    for indices, parts in map_in_threads(lambda chunk: (chunk[0], compute(chunk[1])), chunks, size):
        results = results or [np.zeros(size, part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[indices] = part
    return results
