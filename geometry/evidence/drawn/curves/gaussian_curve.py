"""A curve in whitened coordinates, where the Fisher metric is Euclidean."""

from typing import Any

import numpy as np

from geometry.base.arrays import Complexes, Floats, Integers, is_broadcast_row, to_xy
from geometry.base.cache import lazy
from geometry.evidence.drawn.curves.curve import Curve, JointFits, build_cell_table
from geometry.evidence.drawn.curves.gaussian_tables import build_tables
from geometry.evidence.drawn.kernels.curve_search import CurveSearch
from geometry.evidence.drawn.kernels.gaussian_formulas import expand_joint_side
from geometry.evidence.drawn.kernels.node_evaluation import compute_span_arc_lengths
from geometry.families.data_sets import DataSets
from geometry.families.gaussian import Gaussian
from geometry.shapes.pieces import Pieces


class GaussianCurve(Curve):
    """A whitened curve. Its ``length`` L is in standard deviations of one observation."""

    family: Gaussian

    def __init__(self, pieces: Pieces, family: Gaussian) -> None:
        self.pieces, self.family, self.origin = pieces, family, pieces.origin
        self.axes: list[complex] = family.whiten_vectors(
            np.array([1, 1j])
        ).tolist()  # whitened x, y units
        rows = pieces.rows.copy()
        rows[:, :4] = family.whiten_vectors(rows[:, :4])
        self.spans, self.joints, self._capsules = build_tables(rows, pieces.closed)
        self.piece, self.t0, self.t1 = (self.spans[name] for name in ("piece", "t0", "t1"))
        self.singular = np.zeros((len(self.spans), 2), bool)
        self.length = float(self.joints["s"][-1])

    def create_search(self) -> CurveSearch:
        return CurveSearch.from_tables(self.spans, self._capsules, self.pieces.closed)

    def to_kernel_data(self, data: DataSets) -> Complexes:
        return self.family.whiten_vectors(
            np.ascontiguousarray(data.means).view(complex)[:, 0] - self.origin
        )

    def get_misfit_scale(self, n: Floats) -> Any:
        return self.family.compute_total_n(n[0] if n.ndim > 1 and is_broadcast_row(n) else n) / 2

    def to_cells(self, means: Floats) -> Floats:
        return self.family.to_cell_steps(means - to_xy(self.origin))

    def to_x_coordinate(self, cells: Floats) -> Floats:
        return self.origin.real + cells[0] * self.family.sigma[0]

    def _build_table(self) -> tuple[Floats, Floats]:
        return build_cell_table(self, self.family.to_cell_steps(to_xy(self.pieces.rows[:, 0])))

    def describe_joint_fits(self, data: DataSets, rows: Integers, joints: Integers) -> JointFits:
        position, kind, tangent, curvature = (
            column.take(joints, axis=-1) for column in self._joint_columns
        )
        return JointFits(
            rows,
            kind,
            *expand_joint_side(
                tangent, curvature, self.to_kernel_data(data.select_rows(rows)) - position
            ),
        )

    @lazy
    def _joint_columns(self) -> list[Any]:
        return [self.joints[name].T.copy() for name in ("at", "kind", "away", "curvature")]

    def compute_arc_lengths(self, n: Floats, span: Integers, u: Floats) -> Floats:
        lengths = np.empty(len(span))
        compute_span_arc_lengths(self.spans, span, u, lengths)
        return lengths

    def compute_lengths(self, n: Floats) -> Floats:
        return np.broadcast_to(self.length, len(n))
