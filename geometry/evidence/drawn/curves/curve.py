"""The family-independent interface to a drawn curve, for its integrals and FIA terms."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import (
    Bools,
    Complexes,
    Floats,
    Integers,
    is_broadcast_row,
    make_sort_keys,
    sum_weighted,
    to_xy,
)
from geometry.base.cache import get_cached, lazy, store_cached
from geometry.base.intervals import Intervals, Nodes
from geometry.base.measure import CurveMeasure, FisherLengths
from geometry.base.quadrature import RuleIntervals
from geometry.evidence.drawn.kernels.best_fits import (
    NearestPoints,
    find_nearest_points,
    find_nearest_points_on_grid,
)
from geometry.evidence.drawn.kernels.block_candidates import PixelBlock
from geometry.evidence.drawn.kernels.curve_search import CurveSearch
from geometry.evidence.drawn.kernels.integration_intervals import (
    INTEGRATION_INTERVAL,
    fill_integration_intervals,
)
from geometry.evidence.drawn.kernels.narrow_peaks import LaneBuffers, integrate_isolated_peaks
from geometry.evidence.drawn.kernels.node_evaluation import (
    accumulate_misfits,
    evaluate_cubics_at_nodes,
)
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.shapes.pieces import Pieces


class JointFits(NamedTuple):
    """The best fits that lie at joints, with a separate slope and h for each side."""

    rows: Integers
    kind: Integers
    slope: Floats  # (2 sides, count)
    h: Floats


class BestFits(NamedTuple):
    """One best fit per data set, with the local expansion of the misfit.

    On each side of a best fit, misfit rises as N(slope·s + h·s²/2) in the arc length s.
    """

    misfit: Floats
    span: Integers
    u: Floats
    h: Floats  # away from joints, where the slope is zero
    joints: JointFits


class Curve(ABC):
    """A drawn curve, split into spans, under one family's Fisher metric.

    Span i covers t from ``t0[i]`` to ``t1[i]`` on piece ``piece[i]``, and u runs from 0 to 1
    along it. All lengths are Fisher lengths.
    """

    family: Family
    pieces: Pieces
    piece: Integers
    t0: Floats
    t1: Floats
    singular: Bools  # (spans, 2 ends): where a cell reaches zero
    follows_edge = False  # whether a cell is zero all along some span

    # Methods that each family implements.

    @abstractmethod
    def create_search(self) -> CurveSearch:
        """Return the curve's tables for a kernel, with newly allocated work buffers."""

    @abstractmethod
    def to_kernel_data(self, data: DataSets) -> Any:
        """Return ``data`` in the kernels' format, with one entry per data set."""

    @abstractmethod
    def get_misfit_scale(self, n: Floats) -> Any:
        """Return the misfit per unit of the kernels' distance, for each row of ``n``."""

    @abstractmethod
    def to_cells(self, means: Floats) -> Floats:
        """Return the cells of ``(..., 2)`` means, in the coordinates of `evaluate_cells`."""

    @abstractmethod
    def _build_table(self) -> tuple[Floats, Floats]:
        """Return Bernstein cubics: a table ``(spans, 3, cells, 4)``, and weights ``(spans, 4)``.

        Derivative j of a cell is its cubic in the table, divided by the weight to the power j + 1.
        """

    @abstractmethod
    def to_x_coordinate(self, cells: Floats) -> Floats:
        """Return the x coordinate of the points that have these ``cells``."""

    @abstractmethod
    def describe_joint_fits(self, data: DataSets, rows: Integers, joints: Integers) -> JointFits:
        """Return the kind, slopes and h of best fits that lie at joints.

        Parameters
        ----------
        data : DataSets
            All the data sets.
        rows : (count,) int array
            The indices of those whose best fit lies at a joint.
        joints : (count,) int array
            The index of that joint for each.
        """

    @abstractmethod
    def compute_lengths(self, n: Floats) -> Floats:
        """Return the curve's total length L for each row of ``n``."""

    @abstractmethod
    def compute_arc_lengths(self, n: Floats, span: Integers, u: Floats) -> Floats:
        """Return the arc length up to each point (``span``, ``u``), under its row of ``n``."""

    # Methods that all families share.

    @property
    def nbytes(self) -> int:
        return 3_000 * len(self.piece)

    @lazy
    def table(self) -> tuple[Floats, Floats]:
        return self._build_table()

    @lazy
    def _span_last_table(self) -> tuple[Floats, Floats | None]:
        """`table` with spans on the last axis, and None for weights that are all 1."""
        table, weights = self.table
        return np.moveaxis(table, 0, -1).copy(), None if (weights == 1).all() else weights.T.copy()

    def evaluate_cells(self, nodes: Nodes, max_order: int = 1) -> Floats:
        """Return the cells at ``nodes``, and their derivatives in u.

        Parameters
        ----------
        nodes : Nodes
            The points on the curve.
        max_order : int
            The highest derivative to return, from 0 to 2.

        Returns
        -------
        (max_order + 1, cells, nodes, spans) float array
        """
        u, v = np.ascontiguousarray(nodes.u), np.ascontiguousarray(nodes.v)

        def evaluate_cubics(cubics: Floats) -> Floats:
            out = np.empty((*cubics.shape[:-2], *u.shape))
            row_count = math.prod(cubics.shape[:-2])
            coefficients = cubics.reshape(row_count, 4, -1).take(nodes.span, axis=-1)
            evaluate_cubics_at_nodes(coefficients, u, v, out.reshape(row_count, *u.shape))
            return out

        table, weights = self._span_last_table
        out = evaluate_cubics(table[: max_order + 1])
        if weights is not None:
            inverse = 1 / evaluate_cubics(weights)
            for order in range(len(out)):
                out[order:] *= inverse
        if self.family.is_discrete:
            np.maximum(out[0], 0, out=out[0])
        return out

    def compute_misfits(self, d: Floats, exposures: Floats, rows: Integers, q: Floats) -> Floats:
        """Return the misfits of selected data sets, each at its own column of nodes.

        Parameters
        ----------
        d, exposures : (cells, data sets) float arrays
            The data's cells, and their exposures.
        rows : (count,) int array
            The data set for each column of ``q``.
        q : (cells, nodes, count) float array
            The curve's cells.

        Returns
        -------
        (nodes, count) float array
        """
        out = np.zeros(q.shape[1:])
        accumulate_misfits(
            d.take(rows, axis=1), exposures.take(rows, axis=1), q, self.family.is_discrete, out
        )
        return out

    def compute_fisher_speeds(self, q: Floats, dq: Floats, cell_weights: Floats) -> Floats:
        """Return the Fisher length per unit of u.

        Parameters
        ----------
        q, dq : (cells, ...) float arrays
            The cells, and their derivatives in u.
        cell_weights : float array
            Each cell's weight in the metric, such as nⱼ/N, broadcastable against ``q``.
        """
        squares = dq / (self.family.compute_variance(q) + 1e-300)
        squares *= dq
        return np.sqrt(sum_weighted(cell_weights, squares))

    @lazy
    def fisher_lengths(self) -> FisherLengths:
        def compute_squared_speeds(nodes: Nodes) -> Floats:
            q, dq = self.evaluate_cells(nodes)
            return dq * (dq / (self.family.compute_variance(q) + 1e-300))

        return FisherLengths(compute_squared_speeds, self.singular)

    def get_length_measure(self, n: Floats) -> CurveMeasure:
        """Return Fisher length as a measure on the curve, for one row ``n``."""
        return self.fisher_lengths.build_measure(*self.family.compute_cell_weights(n).round(15))

    def bound_margins_below(self, n: Floats, span: Integers, u: Floats) -> Floats | float:
        """Return a lower bound on each point's arc length to the nearer end.

        The bound comes from a coarse table for the first row of ``n``. No row's metric is less
        than the first's times the minimum ratio of their cell weights.

        Parameters
        ----------
        n : (count, 2) float array
            The sample sizes for each point.
        span, u : (count,) arrays
            The points.
        """
        span_count = len(self.piece)
        if not (step_count := min(len(n) // (16 * span_count), 32)):
            return 0.0
        grid_spans, step = np.divmod(np.arange(span_count * step_count), step_count)
        s = np.append(
            0,
            self.compute_arc_lengths(
                n[:1].repeat(len(grid_spans), axis=0), grid_spans, (step + 1) / step_count
            ),
        )
        cell_weights = self.family.compute_cell_weights(n[:1] if is_broadcast_row(n) else n)
        margins = np.minimum(s[:-1], s[-1] - s[1:]) * np.sqrt(
            (cell_weights / cell_weights[:, :1]).min()
        )
        return margins.take(span * step_count + (u * (step_count - 1e-9)).astype(int))

    def to_piece_coordinates(self, nodes: Nodes) -> Nodes:
        """Return ``nodes`` with piece indices for spans, and the piece's t for u."""
        t0, t1 = self.t0[nodes.span], self.t1[nodes.span]
        width = t1 - t0
        return Nodes(self.piece[nodes.span], t0 + width * nodes.u, (1 - t1) + width * nodes.v)

    def to_span_coordinates(self, piece: Integers, t: Floats) -> tuple[Integers, Floats]:
        """Return the span and u of each (``piece``, ``t``); inverts `to_piece_coordinates`."""
        span = np.searchsorted(self._span_starts, make_sort_keys(piece, t), side="right") - 1
        return span, (t - self.t0[span]) / (self.t1 - self.t0)[span]

    @lazy
    def _span_starts(self) -> Complexes:
        return make_sort_keys(self.piece, self.t0)

    def evaluate_points(self, span: Integers, u: Floats) -> Floats:
        """Return the ``(count, 2)`` points of the data plane at each (``span``, ``u``)."""
        piece, t, _ = self.to_piece_coordinates(Nodes.from_positions(span, u))
        return to_xy(self.pieces.evaluate_position(piece, t[0]) + self.pieces.origin)

    def _find_nearest_points(self, data: DataSets) -> NearestPoints:
        if data.width:
            return get_cached((self, data.grid_key)) or self.find_isolated_peaks(data, 0.0)
        find_nearest_points(
            self.create_search(),
            self.to_kernel_data(data),
            nearest := NearestPoints.allocate_arrays(len(data)),
        )
        return nearest

    def find_isolated_peaks(self, data: DataSets, window: float) -> NearestPoints:
        """Find a grid's best fits, and flag those with no other peak within ``window``.

        Parameters
        ----------
        data : DataSets
            The data sets. The search saves time only on a grid, so others are not searched.
        window : float
            The misfit above the minimum, in nats, within which a second peak counts.

        Returns
        -------
        NearestPoints
            Off a grid, ``is_isolated`` is all False and the other fields are placeholders.
        """
        nearest = NearestPoints.allocate_arrays(len(data))
        if data.width:
            search, observed = self.create_search(), self.to_kernel_data(data)
            block, window = (
                PixelBlock.allocate_buffers(observed, search.tree),
                window / self.get_misfit_scale(data.n[0]),
            )
            find_nearest_points_on_grid(search, observed, data.width, window, block, nearest)
            if window:  # FIA usually runs after the exact costs, and needs the same fits
                store_cached((self, data.grid_key), nearest)
        return nearest

    def integrate_narrow_peaks(
        self, data: DataSets, nearest: NearestPoints, by_angle: Any = None
    ) -> Floats:
        """Return ln ∫ exp(−misfit) for the data sets with one narrow, isolated peak.

        Parameters
        ----------
        data : DataSets
            Data sets that share one n.
        nearest : NearestPoints
            From `find_isolated_peaks`.
        by_angle : True or None
            None integrates over Fisher length, and True over the angle subtended at the data.
            Numba selects the branch by type, so False acts as True.

        Returns
        -------
        (count,) float array
            −inf unless the peak is isolated and narrow.
        """
        sums, rows = np.zeros(len(data)), np.flatnonzero(nearest.is_isolated)
        if not len(rows):
            return sums - np.inf
        keys = (2 * nearest.span + (nearest.joint >= 0)).take(rows).astype(np.uint16)  # sorts fast
        rows, misfit_scale = (
            rows.take(keys.argsort(kind="stable")),
            self.get_misfit_scale(data.n[0]),
        )
        search, observed = self.create_search(), self.to_kernel_data(data)
        integrate_isolated_peaks(
            search,
            observed,
            nearest,
            rows,
            2 * misfit_scale,
            by_angle,
            LaneBuffers.allocate_buffers(),
            sums,
        )
        sums *= np.sqrt(2 * misfit_scale / self.family.compute_total_n(data.n[0]))
        with np.errstate(divide="ignore"):
            return np.log(sums) - misfit_scale * nearest.distance

    def minimise_misfits(self, data: DataSets) -> tuple[Floats, Integers, Floats]:
        """Return each data set's minimum misfit, and the span and u where it occurs."""
        nearest = self._find_nearest_points(data)
        return nearest.distance * self.get_misfit_scale(data.n), nearest.span, nearest.u

    def find_best_fits(self, data: DataSets) -> BestFits:
        """Return each data set's best fit, with the misfit's expansion around it."""
        nearest = self._find_nearest_points(data)
        rows = np.flatnonzero(nearest.joint >= 0)
        joints = self.describe_joint_fits(data, rows, nearest.joint[rows])
        return BestFits(
            nearest.distance * self.get_misfit_scale(data.n),
            nearest.span,
            nearest.u,
            nearest.h,
            joints,
        )

    def find_integration_intervals(
        self, data: DataSets, nearest: NearestPoints, windows: Any, max_misfits: Any = np.inf
    ) -> tuple[RuleIntervals, Floats]:
        """Return the intervals on which the misfit is within ``windows`` of its minimum.

        Parameters
        ----------
        data : DataSets
            The data sets.
        nearest : NearestPoints
            From `find_isolated_peaks`.
        windows : float or (count,) float array
            The misfit above the minimum to include, in nats.
        max_misfits : float or (count,) float array
            A data set whose minimum misfit exceeds this gets no intervals.

        Returns
        -------
        intervals
            The intervals of all the data sets, each with the level of its first rule.
        misfits : (count,) float array
            The minimum misfits.
        """
        search, observed, count = self.create_search(), self.to_kernel_data(data), len(data)
        misfit_scales = np.ones(count) * self.get_misfit_scale(data.n)
        min_distances, chunks, start = np.zeros(count), [np.empty(0, INTEGRATION_INTERVAL)], 0
        columns = (
            2 * misfit_scales,
            windows / misfit_scales,
            max_misfits / misfit_scales,
            min_distances,
        )
        while start < count:
            buffer = np.empty(len(search.intervals) + 8 * count, INTEGRATION_INTERVAL)
            start, interval_count = fill_integration_intervals(
                search, observed, nearest, *columns, buffer, start
            )
            chunks.append(buffer[:interval_count])
        *ranges, levels = (
            np.concatenate([chunk[name] for chunk in chunks])
            for name in INTEGRATION_INTERVAL.names or ()
        )
        return RuleIntervals(Intervals(*ranges), levels), min_distances * misfit_scales


def build_cell_table(curve: Curve, start_cells: Floats) -> tuple[Floats, Floats]:
    """Return the Bernstein coefficients of a curve's cells and their two derivatives.

    Parameters
    ----------
    curve : Curve
        The curve, with its spans already set.
    start_cells : (cells, pieces) float array
        The cells at the start of each piece.

    Returns
    -------
    table : (spans, 3, cells, 4) float array
        The numerators.
    weights : (spans, 4) float array
        The denominator, 1 + kt².
    """
    rows = curve.pieces.rows[curve.piece]
    c1, c2, c3 = curve.family.to_cell_steps(to_xy(rows[:, 1:4].T)).swapaxes(0, 1)
    k, q0, width = rows[:, 4].real, start_cells[:, curve.piece], curve.t1 - curve.t0
    r0, r1, r2 = c1, 2 * c2, 3 * c3 - k * c1  # the velocity's numerator, as k or c₃ is zero
    numerators = [
        [q0, c1, c2 + k * q0, c3],
        [r0 * width, r1 * width, r2 * width, 0 * r0],
        [
            coefficient * width**2
            for coefficient in (r1, 2 * r2 - 4 * k * r0, -3 * k * r1, -2 * k * r2)
        ],
    ]

    def to_bernstein(a: Any, b: Any, c: Any, d: Any) -> Floats:
        ends = np.array([curve.t0, curve.t1]).reshape(2, *[1] * (np.ndim(c) - 1), -1)
        first, last = a + (b + (c + d * ends) * ends) * ends
        start_step, end_step = (b + (2 * c + 3 * d * ends) * ends) * width / 3
        return np.stack([first, first + start_step, last - end_step, last], axis=-1)

    table = np.array([to_bernstein(*numerator) for numerator in numerators])
    return np.ascontiguousarray(table.transpose(2, 0, 1, 3)), to_bernstein(1, 0, k, 0)
