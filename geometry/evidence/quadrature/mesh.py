"""An adaptive mesh of a law's values over its parameters. Cells are bisected on demand."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

from geometry.base.arrays import Floats, Integers
from geometry.base.cache import get_cached, store_cached
from geometry.base.errors import InputError
from geometry.base.formatting import format_number
from geometry.evidence.quadrature.cell_queue_kernel import (
    DONE,
    FAILED,
    FORCED_JUMP,
    TOO_FINE,
    UNBUILT,
    CellQueue,
    KernelData,
    MeshCells,
    fill_jumps,
    fill_upper_bounds,
)
from geometry.evidence.quadrature.cubature_kernel import LOG_ZERO
from geometry.evidence.quadrature.lobatto_kernel import NODES, ORDER
from geometry.evidence.quadrature.manifold import MAX_MAGNITUDE, Manifold
from geometry.evidence.quadrature.parameter_axis import ParameterAxis
from geometry.evidence.quadrature.ridges import find_hidden_features, find_ridge_sources
from geometry.evidence.quadrature.underflow import UnderflowNodes
from geometry.formulas.source_parser import FLAT, JEFFREYS

DEFAULT_MAX_MESH_BYTES = 80_000_000
_MAX_BYTES_PER_ROUND = 8_000_000
_VALUES_PER_BATCH = 2**17  # nodes times features
_QUEUE_SIZES = 2**9, 2**16  # entries: for most data sets, and for the few that need more
_MIN_RELATIVE_WIDTH = 2.0**-48  # of a cell, relative to the fraction at its upper end


class _CellStore:
    """The cells built so far. Append-only, because kernels read it while cells are added."""

    def __init__(self, roots: MeshCells, max_bytes: int) -> None:
        self.cells, self.count, self.lock = roots, len(roots.pieces), threading.Lock()
        self.index: dict[bytes, int] = {}
        self.cell_bytes = sum(array.nbytes for array in roots) // self.count
        self.max_count = max_bytes // self.cell_bytes

    @property
    def nbytes(self) -> int:
        return self.count * self.cell_bytes

    def append_cells(self, new: MeshCells) -> None:
        start, end = self.count, self.count + len(new.pieces)
        cells = self.cells
        if end > len(cells.pieces):
            # Unused capacity takes no memory, but a copy does, so a large mesh is copied only once.
            size = 2 * end if 4 * end < self.max_count else end + self.max_count
            cells = MeshCells._make(np.empty((size, *old.shape[1:]), old.dtype) for old in cells)
            for buffer, old in zip(cells, self.cells, strict=True):
                buffer[:start] = old[:start]
        for buffer, part in zip(cells, new, strict=True):
            buffer[start:end] = part
        self.cells, self.count = cells, end


class Mesh:
    """A tree of cells, with a law's predictions and prior tabulated at each one's nodes.

    Parameters
    ----------
    manifold : Manifold
    pieces : (roots, 2) int array
        Each root cell's piece on each axis.
    spans : (roots, 2, 2) array
        Its interval of fractions of those pieces.
    columns : int
        Columns of a cell's table: 16, or 1 for a cell that is a line across its spans.
    corrects_underflow : bool
        Whether nodes too near to 0 for floating point are evaluated in log space.
    max_bytes : int
        The size of the cells at which refinement restarts or, if one data set needs more, fails.
    """

    def __init__(
        self,
        manifold: Manifold,
        pieces: Integers,
        spans: Floats,
        columns: int,
        corrects_underflow: bool = False,
        max_bytes: int = DEFAULT_MAX_MESH_BYTES,
    ) -> None:
        self.manifold, self.pieces, self.spans, self.columns = manifold, pieces, spans, columns
        self.corrects_underflow, self.max_bytes = corrects_underflow, max_bytes

    @classmethod
    def from_manifold(
        cls,
        manifold: Manifold,
        corrects_underflow: bool = False,
        max_bytes: int = DEFAULT_MAX_MESH_BYTES,
    ) -> "Mesh":
        """Return a mesh over the whole of the parameters' ranges."""
        counts = [*(len(axis.ends) for axis in manifold.axes), 1][:2]
        pieces = np.indices(counts).reshape(2, -1).T.copy()
        spans = np.tile([0.0, 1.0], (len(pieces), 2, 1))
        columns = ORDER ** (manifold.dimension - 1)
        return cls(manifold, pieces, spans, columns, corrects_underflow, max_bytes)

    def get_store(self, rebuild: bool = False) -> _CellStore:
        """Return the cached cells, or only the roots if ``rebuild`` or they were evicted."""
        store = (not rebuild and get_cached(self)) or _CellStore(
            self._evaluate_cells(self.pieces, self.spans), self.max_bytes
        )
        store_cached(self, store)
        return store

    def run_kernel(
        self,
        kernel: Callable[..., int],
        data: KernelData,
        make_arguments: Callable[[MeshCells], tuple[Any, ...]],
        store: _CellStore | None = None,
        rows: Integers | None = None,
        tolerance: float | None = None,
    ) -> tuple[MeshCells, CellQueue]:
        """Run a kernel until every row is done, building the cells that it requests.

        Parameters
        ----------
        kernel : callable
            `integrate_rows` or `search_best_fits`.
        data : KernelData
        make_arguments : callable
            Returns the kernel's remaining arguments, given the current cells.
        store : _CellStore, optional
            The cells to start from; by default the cached ones.
        rows : int array, optional
            Indices of the data sets; by default all.
        tolerance : float, optional
            An integral's tolerance, for the error message.

        Returns
        -------
        cells : MeshCells
        queue : CellQueue
            The kernel's final state.

        Raises
        ------
        InputError
            If the kernel does not converge within the limits on the queue and the mesh.
        """
        store, count = store or self.get_store(), len(data.d)
        status, queue = (
            np.empty(count, int),
            CellQueue.allocate_buffers(self.columns, self._get_queue_size(0)),
        )
        if rows is None:
            rows = np.append(pilot := select_pilot_rows(count), np.delete(np.arange(count), pilot))
        batch_size, pending_at_restart = count, -1
        while len(rows):
            cells = store.cells
            tried_count = kernel(
                cells,
                len(self.pieces),
                data,
                rows[:batch_size],
                queue,
                status,
                *make_arguments(cells),
            )
            tried, requests = rows[:tried_count], queue.requests[: queue.counts[2]]
            rows = np.append(tried[status[tried] != DONE], rows[tried_count:])
            if status[tried[-1]] == FAILED:
                if len(queue.keys) == self._get_queue_size(1):
                    cell = queue.entries["cell"][queue.order[0]]
                    raise self._describe_failure(cells, cell, queue, tolerance)
                queue = CellQueue.allocate_buffers(self.columns, self._get_queue_size(1))
            if len(requests) and store.nbytes > self.max_bytes:
                if len(rows) == pending_at_restart:
                    raise self._describe_failure(cells, requests[0] // 2, queue, tolerance)
                store, batch_size, pending_at_restart = self.get_store(rebuild=True), 1, len(rows)
            elif len(requests):
                # Requests beyond the limit are repeated in the next round.
                max_requests = max(_MAX_BYTES_PER_ROUND // store.cell_bytes // 2, 1)
                self._bisect_cells(store, np.unique(requests[:max_requests]))
                store_cached(self, store)
            if 0 <= len(rows) < pending_at_restart:
                batch_size = count
        return store.cells, queue

    def _get_queue_size(self, index: int) -> int:
        return _QUEUE_SIZES[index] + len(self.pieces)

    def _describe_failure(
        self, cells: MeshCells, cell: int, queue: CellQueue, tolerance: float | None
    ) -> InputError:
        law, d = self.manifold.law, self.manifold.dimension
        pieces, fractions = cells.pieces[cell], cells.spans[cell].mean(axis=1)
        location = law.format_location(self.manifold.to_coordinates(pieces[:d], fractions[:d]))
        names = " and ".join(parameter.name or "the curve" for parameter in law.parameters)
        if tolerance is None:
            reason = f"the search for the best fit of {names} did not converge near {location}"
            return InputError(f"{reason} (limit {len(queue.keys):,} cells)", "source")
        entries = queue.entries[: queue.counts[1]]
        keys = np.append(queue.keys[: queue.counts[0]], entries["bound"][entries["cell"] == cell])
        log_error = logsumexp(np.append(keys, LOG_ZERO)) - logsumexp(entries["log_sum"])
        error = "above 1" if log_error > 0 else format_number(np.exp(log_error), ".2g")
        return InputError(
            f"the integral over {names} did not converge near {location} (estimated relative "
            f"error {error}, tolerance {format_number(tolerance, '.2g')})",
            "source",
        )

    def _bisect_cells(self, store: _CellStore, requests: Integers) -> None:
        with store.lock:
            for _ in range(1 + 2 * (self.columns == 1)):  # lines are cheap, so build ahead
                requests = 2 * self._add_children(store, *np.divmod(requests, 2)).ravel()

    def _add_children(self, store: _CellStore, parents: Integers, axes: Integers) -> Integers:
        is_unbuilt = store.cells.children[parents, axes, 0] == UNBUILT
        parents, axes = parents[is_unbuilt], axes[is_unbuilt]
        if not len(parents):
            return parents
        pieces, spans = (array[parents].repeat(2, axis=0) for array in store.cells[:2])
        is_cut = (axes.repeat(2)[:, None] == [0, 1]) | (self.columns == 1)
        middles = spans.mean(axis=2)
        for side in 0, 1:
            np.copyto(spans[side::2, :, 1 - side], middles[side::2], where=is_cut[side::2])
        keys, new_rows = [row.tobytes() for row in np.dstack([pieces, spans])], {}
        for row, key in enumerate(keys):
            if key not in store.index:
                new_rows[key] = row
        if rows := list(new_rows.values()):
            store.append_cells(self._evaluate_cells(pieces[rows], spans[rows]))
            store.index.update(
                zip(new_rows, range(store.count - len(rows), store.count), strict=True)
            )
        halves = np.array([store.index[key] for key in keys], int).reshape(-1, 2)
        for side in 1, 0:  # a kernel assumes that both children exist once the first is set
            store.cells.children[parents, axes, side] = halves[:, side]
        return halves

    def locate_nodes(
        self, pieces: Integers, spans: Floats, unit_nodes: Floats = NODES
    ) -> tuple[list[Any], list[Any]]:
        """Return each coordinate's piece indices and fractions at the nodes of cells.

        Parameters
        ----------
        pieces : (cells, 2) int array
        spans : (cells, 2, 2) array
        unit_nodes : (16,) array
            Positions in [0, 1] along each side of a cell.

        Returns
        -------
        pieces, fractions : lists of arrays
            One for each coordinate. They broadcast to ``(cells, 16, columns)``.
        """
        fractions = spans[..., :1] * (1 - unit_nodes) + spans[..., 1:] * unit_nodes
        grids = [fractions[:, 0, :, None], np.expand_dims(fractions[:, 1], 1 + (self.columns == 1))]
        d = self.manifold.dimension
        return list(pieces.T[:d, :, None, None]), grids[:d]

    def _evaluate_cells(self, pieces: Integers, spans: Floats) -> MeshCells:
        batch_size = max(
            _VALUES_PER_BATCH // (ORDER * self.columns * len(self.manifold.family.gradients)), 1
        )
        batches = [
            self._evaluate_batch(
                pieces[start : start + batch_size], spans[start : start + batch_size]
            )
            for start in range(0, len(pieces), batch_size)
        ]
        return (
            batches[0]
            if len(batches) == 1
            else MeshCells(*map(np.concatenate, zip(*batches, strict=True)))
        )

    def _evaluate_batch(self, pieces: Integers, spans: Floats) -> MeshCells:
        manifold, family, count = self.manifold, self.manifold.family, len(pieces)
        nodes, widths = self.locate_nodes(pieces, spans), np.diff(spans)[..., 0]
        coordinates = manifold.to_coordinates(*nodes)
        features = stabilized = q = manifold.evaluate_cells(coordinates)
        if family.is_discrete:
            features = manifold.compute_log_cells(coordinates, q)
        underflow = UnderflowNodes(manifold, *nodes) if self.corrects_underflow else None
        if underflow:
            underflow.correct_cells(q, features)
        if family.is_discrete:
            stabilized = _stabilize_variance(q)
        boxes = np.stack(
            [-_estimate_upper_bounds(-features), _estimate_upper_bounds(features)], axis=-1
        ).swapaxes(0, 1)
        jumps = np.empty((len(q) * count, 2))
        fill_jumps(stabilized.reshape(-1, ORDER, self.columns), jumps)
        if family.has_exposures:
            features = np.concatenate([features, q])
        weights, informations = np.zeros(q.shape[1:]), np.empty((0, *q.shape[1:]))
        if manifold.dimension == 1 or self.columns > 1:  # an edge has no prior
            log_sizes = np.log(widths[:, : manifold.dimension]).sum(axis=1)[:, None, None]
            weights = manifold.compute_log_weights(*nodes, q)
            if underflow and manifold.law.prior == JEFFREYS:
                underflow.correct_jeffreys(weights)
            weights = np.fmax(weights + log_sizes, LOG_ZERO)
        if manifold.dimension == 1 and manifold.law.prior == JEFFREYS:
            informations = manifold.compute_information_fractions(
                manifold.clip_to_guards(nodes[0], coordinates)
            )
        is_too_fine = widths <= np.maximum(_MIN_RELATIVE_WIDTH * spans[..., 1], 1e-40)
        is_too_fine &= is_too_fine[:, ::-1] | (self.columns > 1)
        is_remote = np.all(
            [*map(ParameterAxis.is_remote, manifold.axes, pieces.T, spans.swapaxes(0, 1))], axis=0
        )
        is_remote &= self.columns > 1
        if manifold.law.prior == JEFFREYS and not manifold.law.has_finite_ranges:
            # Only the Fisher volume is needed, and in remote cells its density is rounding noise.
            is_too_fine |= is_remote[:, None]
        children = np.full((count, 2, 2), np.where(is_too_fine, TOO_FINE, UNBUILT)[..., None])
        upper_bounds, jumps = (
            _estimate_upper_bounds(weights),
            jumps.reshape(len(q), count, 2).max(axis=0),
        )
        if manifold.law.prior == FLAT and not manifold.law.density:
            # So far out in a distribution's tail, a parabola through the nodes bounds nothing.
            peaks = weights.max(axis=(1, 2))
            upper_bounds = np.where(peaks < -1e12, peaks / 2, upper_bounds)
        if self.columns > 1:
            self._mark_ridges(pieces, spans, coordinates, boxes, upper_bounds, jumps)
        return MeshCells(
            *(pieces, spans, children, _reorder_by_cell(features), weights.reshape(count, -1)),
            _reorder_by_cell(informations),
            np.concatenate([boxes, np.exp(np.minimum(boxes, 300))], axis=-1).copy(),
            *(upper_bounds, jumps, is_remote),
        )

    def _mark_ridges(
        self,
        pieces: Integers,
        spans: Floats,
        coordinates: list[Floats],
        boxes: Floats,
        upper_bounds: Floats,
        jumps: Floats,
    ) -> None:
        """Widen ``boxes``, ``upper_bounds`` and ``jumps`` to cover features that nodes miss."""
        manifold, law, family = self.manifold, self.manifold.law, self.manifold.family
        cells = manifold.axes, pieces, spans, coordinates
        heights = np.zeros(len(pieces))
        for row, formula in enumerate(manifold.formulas):
            if not find_ridge_sources(formula):
                continue
            transform = _stabilize_variance if family.is_discrete else np.positive
            hidden = find_hidden_features(law, formula, transform, *cells)
            is_hidden = hidden.heights > 0
            # A ridge may be higher elsewhere in the cell, so the probes give no safe bound.
            gains = np.eye(len(manifold.formulas)) if family.is_discrete else family.gradients
            limit = (
                np.log(MAX_MAGNITUDE)
                if family.has_exposures
                else 0
                if family.is_discrete
                else MAX_MAGNITUDE
            )
            boxes[np.ix_(is_hidden, gains[:, row] != 0)] = -MAX_MAGNITUDE, limit
            heights = np.maximum(heights, hidden.heights * np.abs(gains[:, row]).max())
        if law.density and find_ridge_sources(law.density):
            hidden = find_hidden_features(law, law.density, np.positive, *cells)
            node_maxima = law.evaluate_nodes([law.density], coordinates)[0].max(axis=(1, 2))
            is_hidden = (hidden.heights > 1e-4 * node_maxima) & (node_maxima > 1e-290)
            ratios = np.maximum(hidden.maxima[is_hidden] / node_maxima[is_hidden], 1)
            upper_bounds[is_hidden] += np.log(2 * ratios)
            heights[is_hidden] = FORCED_JUMP
        # Both axes cross a ridge, so halve the one that has been halved less.
        rows, axis = np.arange(len(pieces)), np.diff(spans)[..., 0].argmax(axis=1)
        is_hidden = heights > jumps.max(axis=1)
        jumps[rows[is_hidden], axis[is_hidden]] = np.minimum(heights[is_hidden], FORCED_JUMP)


def _stabilize_variance(q: Floats) -> Floats:
    return 2 * np.sqrt(np.maximum(q, 0))


def _reorder_by_cell(tables: Floats) -> Floats:
    rows, count, *shape = tables.shape
    return tables.reshape(rows, count, np.prod(shape)).swapaxes(0, 1).copy()


def _estimate_upper_bounds(tables: Floats) -> Floats:
    if (is_zero := tables <= -MAX_MAGNITUDE).any():  # log 0 does not bound an adjacent peak
        nonzero = np.where(is_zero, tables.max(axis=(-2, -1), keepdims=True), tables)
        tables = np.maximum(tables, nonzero.min(axis=(-2, -1), keepdims=True))
    out, flat = (
        np.empty(tables.shape[:-2]),
        np.ascontiguousarray(tables).reshape(-1, *tables.shape[-2:]),
    )
    fill_upper_bounds(flat, np.empty((ORDER, 1)), np.empty(ORDER), out.reshape(-1))
    return out


def select_pilot_rows(count: int) -> Integers:
    """Return a quasi-random sample of ``count`` row indices, which requests most of the cells."""
    rows = np.flatnonzero(np.arange(count) * 0.6180339887 % 1 < min(1 / 16, 256 / max(count, 1)))
    return rows[np.argsort(rows * 0.7548776662 % 1)]
