"""Vertical scanlines across a closed curve: interior tests, validation and sampling."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import (
    Bools,
    Complexes,
    Floats,
    Integers,
    expand_ranges,
    make_sort_keys,
    to_xy,
)
from geometry.base.cache import cached
from geometry.base.errors import InputError
from geometry.base.formatting import format_point
from geometry.base.quadrature_rules import build_gauss_rule
from geometry.base.roots import find_increasing_roots
from geometry.shapes.pieces import Pieces, evaluate_derivative, evaluate_offset

_RELATIVE_TOLERANCE = 1e-10  # of the bounding box: a smaller area or overlap is rounding error
_LINE_COUNT = 2048  # evenly spaced lines, in addition to those at turning points and joints
_CROSSINGS_PER_BATCH = 2**20

CoordinateMap = Callable[[Floats], Floats]  # acts on ``(..., 2)`` points


class Crossings(NamedTuple):
    """Intersections of an outline with vertical lines, sorted by line and then by y."""

    line: Integers
    piece: Integers
    t: Floats
    y: Floats
    exit_sign: Integers  # 1 where the line leaves the region going up, and −1 where it enters


class Scanlines:
    """An outline split into arcs that are monotone in x, to intersect with vertical lines.

    ``orientation`` is 1 if the outline is anticlockwise, and −1 otherwise.
    """

    def __init__(self, pieces: Pieces) -> None:
        self.pieces, self._is_validated = pieces, False
        self._piece, self._t0, self._t1 = pieces.split_monotone([[1, 0]])
        self._x0 = pieces.evaluate_position(self._piece, self._t0).real
        self.nbytes = 2 * pieces.nbytes
        self._x1 = np.roll(self._x0, -1)  # shared, so that adjacent arcs leave no gap
        rule, indices = build_gauss_rule(10), np.arange(len(pieces.rows))
        positions, velocities = (
            f(indices, rule.fractions[:, None])
            for f in (pieces.evaluate_position, pieces.evaluate_velocity)
        )
        signed_area = float(
            rule.weights @ ((positions.real - self._x0[0]) * velocities.imag).sum(axis=1)
        )
        self.area, self.orientation = abs(signed_area), 1 if signed_area >= 0 else -1

    def find_crossings(self, xs: Floats) -> Crossings:
        """Return the outline's intersections with the vertical lines at ``xs``.

        Duplicate lines, such as a grid's columns, are solved once.
        """
        unique_xs, inverse = np.unique(xs, return_inverse=True)
        line, piece, t, y, exit_sign = self._find_sorted_crossings(unique_xs)
        first = np.searchsorted(line, np.arange(len(unique_xs) + 1))
        line, index = expand_ranges(first[inverse], np.diff(first)[inverse])
        return Crossings(line, piece[index], t[index], y[index], exit_sign[index])

    def _find_sorted_crossings(self, xs: Floats) -> Crossings:
        """Return the intersections with the lines at ``xs``, which are unique and sorted."""
        xs = xs - self.pieces.origin.real
        first, last = np.sort(np.searchsorted(xs, [self._x0, self._x1]), axis=0)
        arc, line = expand_ranges(first, last - first)
        piece, t0, t1 = self._piece[arc], self._t0[arc], self._t1[arc]
        x, x0, x1 = xs[line], self._x0[arc], self._x1[arc]
        direction = np.where(x1 > x0, 1, -1)

        rows = self.pieces.rows.real.take(piece, axis=0).T
        rows[0] -= x
        rows[:4] *= direction  # so that each residual increases, with its root on the line

        def compute_residual(indices: Integers, t: Floats) -> tuple[Floats, Floats]:
            start, c1, c2, c3, k = rows.take(indices, axis=1)
            return start + evaluate_offset(c1, c2, c3, k, t), evaluate_derivative(c1, c2, c3, k, t)

        t = find_increasing_roots(compute_residual, t0, t1, t0 + (t1 - t0) * (x - x0) / (x1 - x0))
        y = (self.pieces.evaluate_position(piece, t) + self.pieces.origin).imag
        order = np.argsort(make_sort_keys(line, y))
        exit_sign = -direction[order] * self.orientation
        return Crossings(line[order], piece[order], t[order], y[order], exit_sign)

    def _make_batches(self, count: int) -> list[slice]:
        step = max(_CROSSINGS_PER_BATCH // len(self._piece), 1)
        return [slice(start, start + step) for start in range(0, count, step)]

    def contains_points(self, points: Floats, width: int = 0) -> Bools:
        """Return whether each point is inside the outline.

        Parameters
        ----------
        points : (count, 2) array
        width : int
            The row length if ``points`` is a grid in row-major order, which is faster; else 0.

        Returns
        -------
        (count,) bool array
        """
        if width:
            return self._are_inside(points[:width, 0], np.arange(len(points)) % width, points[:, 1])
        inside = np.empty(len(points), bool)
        for batch in self._make_batches(len(points)):
            xs, line = np.unique(points[batch, 0], return_inverse=True)
            inside[batch] = self._are_inside(xs, line, points[batch, 1])
        return inside

    def _are_inside(self, xs: Floats, line: Integers, y: Floats) -> Bools:
        crossings = self._find_sorted_crossings(xs)
        crossing_count = np.searchsorted(
            make_sort_keys(crossings.line, crossings.y), make_sort_keys(line, y)
        )
        return crossing_count % 2 == 1  # each line is crossed an even number of times

    def validate_outline(self) -> None:
        """Raise `InputError` if the outline has no area or crosses itself. It may touch itself."""
        if not self._is_validated:
            self._check_area_and_winding()
            self._is_validated = True

    def _check_area_and_winding(self) -> None:
        width, height = np.ptp(self.pieces.bounds, axis=0)
        knots = np.unique(self._x0)
        even = np.linspace(knots[0], knots[-1], _LINE_COUNT + 1)
        between = [knots[:-1] + np.diff(knots) * fraction for fraction in (0.01, 0.5, 0.99)]
        lines = np.concatenate([even[16::32], *between, even[1:-1]]) + self.pieces.origin.real
        tolerance = _RELATIVE_TOLERANCE * height + 1e-14 * abs(self.pieces.origin.imag)
        for batch in self._make_batches(len(lines)):
            crossings = self.find_crossings(lines[batch])
            winding, gaps = -np.cumsum(crossings.exit_sign)[:-1], np.diff(crossings.y)
            invalid = np.flatnonzero((winding != 0) & (winding != 1) & (gaps > tolerance))
            if len(invalid) and width > 1e-14 * abs(self.pieces.origin.real):
                point = complex(lines[batch][crossings.line[invalid[0]]], crossings.y[invalid[0]])
                location = format_point(
                    to_xy(self._locate_self_crossing(point, tolerance)), [width, height]
                )
                raise InputError(
                    f"this outline crosses itself near {location}, so it has no one inside"
                )
        if not self.area > _RELATIVE_TOLERANCE * width * height or min(width, height) == 0:
            raise InputError("this outline encloses no area; leave it a curve")

    def _locate_self_crossing(self, point: complex, tolerance: float) -> Complexes:
        """Return a self-intersection, given an outline ``point`` next to an invalid winding.

        Along the outline, the winding number on the inner side changes only at a crossing.
        """
        bounds, count = (
            self.pieces.bounds,
            min(_LINE_COUNT, _CROSSINGS_PER_BATCH // len(self._piece)),
        )
        xs = np.append(np.linspace(bounds[0, 0], bounds[1, 0], count + 2)[1:-1], point.real)
        crossings = self.find_crossings(xs)
        is_apart = np.abs(np.diff(crossings.y, prepend=np.inf, append=np.inf)) > tolerance
        order = np.lexsort((crossings.t, crossings.piece))
        order = order[(is_apart[:-1] & is_apart[1:])[order]]  # touching arcs come in any order
        winding = (np.maximum(crossings.exit_sign, 0) - np.cumsum(crossings.exit_sign))[order]
        points = (xs[crossings.line] + 1j * crossings.y)[order]
        changes = np.flatnonzero(winding != np.roll(winding, 1))
        if not len(changes):  # the outline overlaps itself without crossing
            return np.array(point)
        steps = points[changes] - points[changes - 1]
        shortest = np.abs(to_xy(steps) / np.ptp(bounds, axis=0)).sum(axis=1).argmin()
        return np.array(points[changes[shortest]] - steps[shortest] / 2)

    def sample_interior(
        self,
        uniforms: Floats,
        to_equal_area: CoordinateMap = np.asarray,
        from_equal_area: CoordinateMap = np.asarray,
    ) -> Floats:
        """Map uniform variates to points that are uniform over the interior.

        Parameters
        ----------
        uniforms : (count, 2) array
            Values from 0 to 1.
        to_equal_area, from_equal_area : callable
            The map to the coordinates in which the points are uniform, and its inverse. The
            first coordinate must depend on x alone.

        Returns
        -------
        (count, 2) array
        """

        def to_x(a: Floats) -> Floats:
            return from_equal_area(np.column_stack([a, np.zeros(len(a))]))[:, 0]

        def find_interior_segments(a: Floats) -> tuple[Integers, Floats, Floats]:
            """Return the line index, start and length of each interior segment of the lines."""
            xs = to_x(a).clip(*x_limits)
            crossings = self.find_crossings(xs)
            b = to_equal_area(np.column_stack([xs[crossings.line], crossings.y]))[:, 1]
            return crossings.line[::2], b[::2], b[1::2] - b[::2]

        xs = self._x0 + self.pieces.origin.real
        x_limits = np.array([xs.min(), xs.max()]) + (
            1e-12 * np.ptp(xs) + 1e-15 * np.abs(xs).max()
        ) * np.array([1, -1])
        knots = to_equal_area(to_xy(xs + 0j))[:, 0]
        knots = np.union1d(knots, np.linspace(knots.min(), knots.max(), _LINE_COUNT))
        line, _, lengths = find_interior_segments((knots[1:] + knots[:-1]) / 2)
        masses = np.append(
            0, np.cumsum(np.bincount(line, lengths, len(knots) - 1) * np.diff(knots))
        )
        a, b = np.interp(uniforms[:, 0] * masses[-1], masses, knots), np.empty(len(uniforms))
        for batch in self._make_batches(len(a)):
            line, starts, lengths = find_interior_segments(a[batch])
            totals, before = np.bincount(line, lengths), np.cumsum(lengths) - lengths
            targets = np.cumsum(totals) - totals * (1 - uniforms[batch, 1])
            lines = np.arange(len(totals))
            index_limits = (
                np.searchsorted(line, lines),
                np.searchsorted(line, lines, side="right") - 1,
            )
            segment = (np.searchsorted(before, targets, side="right") - 1).clip(*index_limits)
            b[batch] = starts[segment] + (targets - before[segment]).clip(0, lengths[segment])
        return from_equal_area(np.column_stack([a, b]))


get_scanlines = cached(Scanlines)
