"""A curve under a count family, whose Fisher metric varies and is singular on the plane's edge."""

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, Records, is_broadcast_row, to_xy
from geometry.base.cache import lazy
from geometry.base.intervals import Nodes
from geometry.evidence.drawn.curves.count_tables import (
    build_box_tree,
    build_span_table,
    snap_to_edge,
)
from geometry.evidence.drawn.curves.curve import Curve, JointFits, build_cell_table
from geometry.evidence.drawn.curves.gaussian_tables import CORNER_ANGLE
from geometry.evidence.drawn.kernels.count_formulas import DATA
from geometry.evidence.drawn.kernels.curve_search import CurveSearch
from geometry.evidence.drawn.kernels.gaussian_formulas import CORNER, END, SMOOTH, STATIONARY_SPEED
from geometry.families.counts import CountFamily
from geometry.families.data_sets import DataSets
from geometry.shapes.pieces import Pieces

# Offsets in u at which one-sided limits are evaluated. Where the curve meets the edge at an angle,
# arc length grows as √u and nothing cancels; where it is tangent, terms of size 1/u cancel.
_TRANSVERSAL_OFFSET, _TANGENT_OFFSET = 1e-30, 1e-8


class CountCurve(Curve):
    """A curve whose cells are monotone on each span.

    A cell can therefore be zero only at an end of a span, or throughout it.
    """

    family: CountFamily

    def __init__(self, pieces: Pieces, family: CountFamily) -> None:
        self.pieces, self.family = pieces, family
        self.piece, self.t0, self.t1 = pieces.split_monotone(family.gradients)
        table, weights = self.table
        end_cells = (table[:, 0] / weights[:, None])[..., [0, 3]]
        self._is_transversal = (end_cells == 0) & (table[:, 0][..., [1, 2]] > 0)
        self.singular = ((end_cells == 0) & end_cells.any(axis=-1, keepdims=True)).any(axis=1)
        self.follows_edge = not end_cells.any(axis=-1).all()
        self._spans = build_span_table(table, weights, family.is_bounded)
        piece_ends = ([[0], [1]] - self.t0) / (self.t1 - self.t0)
        # A wider range loses precision.
        self._spans["first"], self._spans["last"] = piece_ends.clip(-4, 5)
        self._tree = build_box_tree(end_cells)

    def create_search(self) -> CurveSearch:
        return CurveSearch.from_tables(self._spans, self._tree, self.pieces.closed)

    def to_kernel_data(self, data: DataSets) -> Records:
        records, d = np.zeros(len(data), DATA), self.to_cells(data.means).T
        records["d"][:, : d.shape[1]] = d
        records["log_d"][:, : d.shape[1]] = self.family.geometry.to_natural_parameter(d)
        records["exposure"][:, : d.shape[1]] = self.family.compute_exposures(data.n).T
        return records

    def get_misfit_scale(self, n: Floats) -> float:
        return 0.5

    def to_cells(self, means: Floats) -> Floats:
        return self.family.to_cells(means)

    def to_x_coordinate(self, cells: Floats) -> Floats:
        return cells[0]

    def _build_table(self) -> tuple[Floats, Floats]:
        origin, rows = to_xy(self.pieces.origin), to_xy(self.pieces.rows[:, :4])
        table, weights = build_cell_table(self, self.family.to_unclipped_cells(origin + rows[:, 0]))
        sizes = np.abs(origin) + np.abs(rows).sum(axis=1)
        magnitudes = sizes @ np.abs(self.family.gradients).T + self.family.to_unclipped_cells(
            np.zeros(2)
        )
        snap_to_edge(table, 8 * np.finfo(float).eps * magnitudes[self.piece])
        return table, weights

    # Lengths, which depend on the ratio of the two conditions' n.

    def compute_lengths(self, n: Floats) -> Floats:
        if is_broadcast_row(n) or (len(n) and (n == n[0]).all()):
            return np.broadcast_to(self.get_length_measure(n[0]).total, len(n))
        return self.compute_arc_lengths(n, np.full(len(n), len(self.piece) - 1), np.ones(len(n)))

    def compute_arc_lengths(self, n: Floats, span: Integers, u: Floats) -> Floats:
        return self.fisher_lengths.compute_length_to(self.family.compute_cell_weights(n), span, u)

    # Best fits.

    def describe_joint_fits(self, data: DataSets, rows: Integers, joints: Integers) -> JointFits:
        if not len(rows):
            return JointFits(rows, rows, *np.empty((2, 2, 0)))
        data, (kinds, sides) = data.select_rows(rows), self._joint_derivatives
        d, cell_weights = self.to_cells(data.means), self.family.compute_cell_weights(data.n)
        derivatives = self.family.geometry.differentiate_along_curve(
            sides.take(joints, axis=-1), d[:, None], cell_weights[:, None]
        )
        return JointFits(rows, kinds[joints], np.abs(derivatives.slope), derivatives.h)

    @lazy
    def _joint_derivatives(self) -> tuple[Integers, Floats]:
        """Each joint's kind, and the cells with two derivatives on both sides of it."""
        spans = np.arange(len(self.piece))
        velocities = self.table[0][:, 1, :2]
        is_stationary: Bools = (
            STATIONARY_SPEED * np.abs(velocities).max((1, 2))
            > np.hypot(*velocities.swapaxes(0, 1))[:, [0, 3]].T
        )
        is_transversal = self._is_transversal.any(axis=1).T & ~is_stationary
        offsets = np.where(
            is_stationary | self.singular.T,
            np.where(is_transversal, _TRANSVERSAL_OFFSET, _TANGENT_OFFSET),
            0,
        )
        u, v = np.array([offsets[0], 1 - offsets[1]]), np.array([1 - offsets[0], offsets[1]])
        derivatives = self.evaluate_cells(Nodes(spans, u, v), 2)
        # As under Gaussian noise, curvature counts as zero at a stationary point.
        derivatives[2] *= ~is_stationary
        starts, ends = derivatives[:, :, 0], derivatives[:, :, 1]
        first, last = starts[..., :1], ends[..., -1:]
        before, after = (last, first) if self.pieces.closed else (first, last)
        back = np.concatenate([before, ends], axis=-1)
        forward = np.concatenate([starts, after], axis=-1)
        arriving, leaving = (side[1, 0] + 1j * side[1, 1] for side in (back, forward))
        kinds = np.where(np.abs(np.angle(leaving * arriving.conj())) > CORNER_ANGLE, CORNER, SMOOTH)
        if not self.pieces.closed:
            kinds[[0, -1]] = END
        return kinds, np.stack([back, forward], axis=2)
