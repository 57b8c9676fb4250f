"""The terms of FIA for a law with one parameter: those of a curve, in Fisher arc length."""

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, sum_weighted
from geometry.base.cache import lazy
from geometry.base.intervals import Nodes
from geometry.base.measure import FisherLengths
from geometry.evidence.drawn.curve_terms import compute_curve_terms
from geometry.evidence.drawn.curves.curve import BestFits, JointFits
from geometry.evidence.drawn.kernels.gaussian_formulas import BACK, CORNER, END, FORWARD, SMOOTH
from geometry.evidence.quadrature.integrals import BestFit
from geometry.evidence.quadrature.manifold import Manifold
from geometry.evidence.terms import LocalTerms
from geometry.families.data_sets import DataSets

# Trial distances from an end of a piece, as fractions of its width.
_TRIAL_FRACTIONS = np.r_[
    0, 2.0 ** -np.r_[320:60:-20, 60:4:-3], 0.06:0.95:0.06, 1 - 2.0 ** -np.r_[5:30:2]
]
_MIN_CORNER_ANGLE = 1e-4  # radians; one-sided tangents are known to about a tenth of this
_CLOSURE_TOLERANCE = 1e-9  # of the curve's size
_TIE_TOLERANCE = 2e-7  # nats
_MAX_SNAP_COST = 0.01  # nats of misfit, for moving a best fit to a joint


class LawCurve:
    """A one-parameter law as a curve with joints: its two ends, and those between moving pieces.

    The derivatives on each side of a joint are taken at ``derivative_points``, which are as near
    to it as they stay accurate. A best fit between those points is snapped to the joint.
    """

    def __init__(self, manifold: Manifold, jeffreys_manifold: Manifold) -> None:
        self._jeffreys_manifold = jeffreys_manifold
        self.manifold, self.family, self.axis = manifold, manifold.family, manifold.axes[0]
        points, is_moving = self._find_derivative_points()
        is_moving |= not is_moving.any()
        points, ends = (
            points[is_moving],
            self.axis.to_coordinates(np.flatnonzero(is_moving)[:, None], np.array([0.0, 1])),
        )
        self.snap_intervals = np.array(
            [np.append(-np.inf, points[:, 1]), np.append(points[:, 0], np.inf)]
        )
        # An end that the predictions only approach, and do not stop short of, as min(t, 1) would.
        outer = [0, -1], [0, 1]
        is_gradual = np.abs(points[outer] - ends[outer]) > 1e-3 * np.abs(
            np.diff(ends[[0, -1]])[:, 0]
        )
        self._limits = np.where(is_gradual | is_moving[[0, -1]], self.axis.ends[outer], np.nan)
        self.is_infinite = np.isinf(self._limits)
        # At an end, both sides are the one that leads inward.
        self.joint_coordinates, self.derivative_points = (
            np.array([np.append(array[0, 0], array[:, 1]), np.append(array[:, 0], array[-1, 1])])
            for array in (ends, points)
        )
        self.directions = np.array([[-1], [1]]).repeat(len(points) + 1, axis=1)
        self.directions[:, [0, -1]] = 1, -1
        self._endpoints = self._stabilize_variance(manifold.evaluate_cells([ends[[0, -1], [0, 1]]]))
        is_joined = np.abs(np.diff(self._endpoints)).max() <= _CLOSURE_TOLERANCE * self._size
        self.is_closed = bool(is_joined and not self.is_infinite.any())
        if self.is_closed:
            for array in self.joint_coordinates, self.derivative_points, self.directions:
                array[BACK, 0], array[FORWARD, -1] = array[BACK, -1], array[FORWARD, 0]
        q, first, second = manifold.differentiate_cells([self.derivative_points])
        self._joint_derivatives = np.array([q, first[0] * self.directions, second[0]])
        self._joint_offsets = self._stabilize_variance(q) - self._stabilize_variance(
            manifold.evaluate_cells([self.joint_coordinates])
        )
        with np.errstate(all="ignore"):
            back, forward = (first[0] / np.abs(first[0]).max(axis=0)).swapaxes(0, 1)
        self.kinds = np.where(
            np.abs(back - forward).max(axis=0) > _MIN_CORNER_ANGLE, CORNER, SMOOTH
        )
        if not self.is_closed:
            self.kinds[[0, -1]] = END

    def _stabilize_variance(self, q: Floats) -> Floats:
        """Return coordinates in which no chord is longer than its arc."""
        return 2 * np.sqrt(q) if self.family.is_discrete else q

    @lazy
    def _size(self) -> float:
        coordinates = self.axis.to_coordinates(*self.axis.build_grid(64)).clip(
            *self.manifold.law.parameters[0].finite_bounds
        )
        cells = self.manifold.evaluate_cells([coordinates])
        low, high = np.quantile(self._stabilize_variance(cells), [0.02, 0.98], axis=1)
        return float((high - low).max() or np.ptp(cells, axis=1).max())

    @property
    def _tail_scale(self) -> float:
        return self.manifold.law.parameters[0].scale

    def _find_derivative_points(self) -> tuple[Floats, Bools]:
        """Return the derivative point at each end of each piece, and which pieces move at all."""
        axis, pieces = self.axis, np.arange(len(self.axis.ends))[:, None]
        ends, widths = axis.to_coordinates(pieces, np.array([0.0, 1])), np.diff(axis.ends)
        inward = np.where(np.isfinite(widths), widths, self._tail_scale) * [1, -1]
        fractions = np.maximum(
            _TRIAL_FRACTIONS[:, None, None], (axis.gaps - axis.insets) / np.abs(inward)
        )
        for _ in range(2):  # the second pass refines the step at which derivatives become accurate
            is_moving, is_accurate = self._check_derivatives(ends, inward * fractions)
            indices = np.where(
                is_accurate.any(axis=0), is_accurate.argmax(axis=0), is_moving.argmax(axis=0)
            )
            before, selected = np.take_along_axis(
                fractions, np.array([np.maximum(indices - 1, 0), indices]), 0
            )
            fractions = np.linspace(before, selected, 24)
        is_piece_moving = (
            np.any(is_accurate if is_accurate.any() else is_moving, axis=0).sum(axis=1) > 0
        )
        return ends + inward * selected, is_piece_moving

    def _check_derivatives(self, ends: Floats, steps: Floats) -> tuple[Bools, Bools]:
        """Return where the predictions move, and where their curvature is also accurate."""
        q, (first,), (second,) = self.manifold.differentiate_cells([ends + steps])
        with np.errstate(all="ignore"):
            speed, acceleration = np.abs(first).max(axis=0), np.abs(second).max(axis=0)
            is_moving = (speed > 1e-140) & (speed < 1e140)
            is_reliable = is_moving & (acceleration / speed / speed * self._size < 1e9)
            if (
                self.family.is_discrete
            ):  # a tiny probability may be the difference of two large numbers
                is_accurate = self.manifold.estimate_cell_errors([ends + steps]) <= 1e-4 * q
                is_reliable &= np.where(
                    q > 0, (q > 1e-8) | is_accurate, np.abs(first) < 1e-280
                ).all(0)
        return is_moving, is_reliable

    def classify_best_fit(self, data: DataSets, best: BestFit) -> tuple[Floats, Integers, Floats]:
        """Classify each best fit as interior or at a joint, and snap it to that joint.

        Where the predictions saturate, the search stops short of the end, once no gain is left.

        Parameters
        ----------
        data : DataSets
        best : BestFit
            The result of the search.

        Returns
        -------
        theta : (data sets,) array
            The best parameter; infinite if it is only approached at infinity.
        joint : (data sets,) int array
            The joint's index, or −1.
        h : (data sets,) array
            The Hessian of misfit/N in arc length; NaN where the fit is not stationary.
        """
        family, theta, last = self.family, best.coordinates[0].copy(), len(self.kinds) - 1
        q, first, second = self.manifold.differentiate_cells(
            [self.axis.clip_outside_gaps(best.pieces[0], theta)]
        )
        slope, h, speed = family.geometry.differentiate_along_curve(
            (q, first[0], second[0]),
            family.to_cells(data.means),
            family.compute_cell_weights(data.n),
        )
        after = np.searchsorted(self.snap_intervals[1], theta)
        joint = np.where(theta >= self.snap_intervals[0, after], after, -1)
        # A snap interval is far too wide if a range spans more decades than the trials resolve.
        rows = np.flatnonzero(
            (joint >= 0) & (self.joint_coordinates[:, joint] != theta).all(axis=0)
        )
        misfits = self.manifold.compute_misfits(
            data.select_rows(rows), [self.joint_coordinates[FORWARD, joint[rows]]]
        )
        joint[rows[misfits > best.misfit[rows] * (1 + 1e-6) + _MAX_SNAP_COST]] = -1
        scale = self.manifold.compute_scales(best.pieces, best.coordinates)[0]
        with np.errstate(all="ignore"):
            is_stationary = (
                family.compute_total_n(data.n) * slope**2 / h < 1e-6 + 1e-9 * best.misfit
            )
            is_stationary &= (h > 0) & (np.abs(slope / h / speed) < 1e-3 * scale)
        rows = np.flatnonzero(~is_stationary & (joint < 0) & np.isfinite(best.misfit))
        nearby = np.array([after[rows] - 1, after[rows], 0 * rows, 0 * rows + last]).clip(0)
        misfits = self.manifold.compute_misfits(
            data.select_rows(rows), [self.joint_coordinates[FORWARD, nearby]]
        )
        misfits[2:] -= _TIE_TOLERANCE * self.is_infinite[:, None]
        is_tied = misfits.min(axis=0) <= best.misfit[rows] * (1 + 1e-9) + _TIE_TOLERANCE
        joint[rows] = np.where(is_tied, nearby[misfits.argmin(axis=0), np.arange(len(rows))], -1)
        h[rows], theta[rows[is_tied]] = (
            np.nan,
            self.joint_coordinates[FORWARD, joint[rows[is_tied]]],
        )
        for end, limit in zip((0, last), self._limits, strict=True):
            if not (self.is_closed or np.isnan(limit)):
                theta[joint == end] = limit
        h[np.isinf(theta)], joint[np.isinf(theta)] = np.nan, -1
        return theta, joint, h

    def compute_local_terms(
        self,
        data: DataSets,
        misfit: Floats,
        theta: Floats,
        joint: Integers,
        h: Floats,
        volume: Floats,
    ) -> LocalTerms:
        """Compute FIA's terms at the best fits.

        Parameters
        ----------
        data : DataSets
        misfit : (data sets,) array
        theta, joint, h : (data sets,) arrays
            From `classify_best_fit`.
        volume : (data sets,) array
            The volume term.
        """
        family, rows = self.family, np.flatnonzero(joint >= 0)
        d, cell_weights = (
            family.to_cells(data.means[rows])[:, None],
            family.compute_cell_weights(data.n[rows])[:, None],
        )
        slopes, hs, _ = family.geometry.differentiate_along_curve(
            self._joint_derivatives[..., joint[rows]], d, cell_weights
        )
        with np.errstate(invalid="ignore"):
            slopes -= hs * np.sqrt(
                sum_weighted(cell_weights, self._joint_offsets[..., joint[rows]] ** 2)
            )
        joints = JointFits(rows, self.kinds[joint[rows]], np.maximum(slopes, 0), hs)
        best = BestFits(misfit, joint, theta, h, joints)

        def find_margins(weights: Floats, limit: float) -> tuple[Integers, Floats]:
            return self._find_margins(data, theta, weights, limit)

        return compute_curve_terms(best, family.compute_total_n(data.n), find_margins, volume)

    @lazy
    def lengths(self) -> FisherLengths:
        manifold = self._jeffreys_manifold
        # The cap keeps the precision of a finite part of an infinite length.
        max_log_speed = np.log(1e7 * self._size)

        def compute_squared_speeds(nodes: Nodes) -> Floats:
            logs = np.minimum(manifold.compute_log_weights([nodes.span], [nodes.u]), max_log_speed)
            coordinates = manifold.clip_to_guards(
                [nodes.span], manifold.to_coordinates([nodes.span], [nodes.u])
            )
            return np.exp(2 * logs) * manifold.compute_information_fractions(coordinates)

        return FisherLengths(compute_squared_speeds, np.zeros(manifold.axes[0].ends.shape, bool))

    def _find_margins(
        self, data: DataSets, theta: Floats, weights: Floats, limit: float
    ) -> tuple[Integers, Floats]:
        """Return the rows whose best fit may be near a finite end, and the arc lengths to it."""
        if self.is_closed or self.is_infinite.all():
            return np.empty(0, int), np.empty(0)
        rows = np.flatnonzero(np.isfinite(theta) & np.isfinite(weights))
        cell_weights, endpoints = (
            self.family.compute_cell_weights(data.n[rows]),
            self._endpoints[:, ~self.is_infinite, None],
        )
        chords = (
            self._stabilize_variance(self.manifold.evaluate_cells([theta[rows]]))[:, None]
            - endpoints
        )
        is_near = sum_weighted(cell_weights[:, None], chords**2).min(axis=0) * weights[rows] < limit
        rows, cell_weights = rows[is_near], cell_weights[:, is_near]
        (axis,) = self._jeffreys_manifold.axes
        last = np.full(len(rows), len(axis.ends) - 1)
        before = self.lengths.compute_length_to(cell_weights, *axis.locate_values(theta[rows]))
        after = self.lengths.compute_length_to(cell_weights, last, np.ones(len(rows))) - before
        return rows, np.array([before, after])[~self.is_infinite].min(axis=0).clip(0)
