"""Measures along a curve, such as its length or a prior: totals and quantiles."""

from collections.abc import Callable

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, make_sort_keys, sum_weighted
from geometry.base.cache import cached
from geometry.base.intervals import Intervals, Nodes
from geometry.base.quadrature import apply_rule
from geometry.base.quadrature_rules import build_gauss_rule
from geometry.base.roots import find_increasing_roots

_RULE = build_gauss_rule(12)
_MAX_ROUGHNESS = 2e-6  # relative size of a panel's last coefficients; the error is then ≤ 1e-10
_NEGLIGIBLE_MASS = 1e-11  # as a fraction of the total
_MAX_TABLE_ENTRIES = 2**20  # weight columns × nodes per batch
_MAX_PENDING_PANELS = 20_000  # halving stops if this many panels need it


class CurveMeasure:
    """A measure along a curve, tabulated on panels that one Gauss rule integrates accurately.

    Panels are halved until the rule is accurate on any part of one.

    Parameters
    ----------
    density : callable
        Maps `Nodes` to the mass per unit of u at each.
    intervals : Intervals
        The initial panels.
    singular : (spans, 2) bool array
        Whether the start and the end of each span are singular.
    """

    def __init__(
        self, density: Callable[[Nodes], Floats], intervals: Intervals, singular: Bools
    ) -> None:
        self.density, self.singular = density, singular
        panels, masses, rough_flags, total = [], [], [], 0.0
        for rounds_left in range(200, -1, -1):
            sums, roughness = apply_rule(self._evaluate_integrand, intervals, _RULE, singular)
            is_inaccurate = (roughness > _MAX_ROUGHNESS) & (
                sums.net > _NEGLIGIBLE_MASS * (total + sums.net.sum())
            )
            to_halve = is_inaccurate & (intervals.high - intervals.low > 1e-14 * intervals.high)
            to_halve &= rounds_left > 0 and is_inaccurate.sum() < _MAX_PENDING_PANELS
            panels.append(intervals.select_rows(~to_halve))
            masses.append(sums.net[~to_halve])
            rough_flags.append(is_inaccurate[~to_halve])
            total += masses[-1].sum()
            if not to_halve.any():
                break
            intervals = intervals.select_rows(to_halve).subdivide_evenly(2)
        all_panels = Intervals.from_parts(panels)
        order = np.lexsort((all_panels.low, all_panels.span))
        self.panels = all_panels.select_rows(order)
        self.masses = np.concatenate(masses)[order]
        self.is_rough = np.concatenate(rough_flags)[
            order
        ]  # panels on which halving did not converge
        self.cumulative = np.append(0, np.cumsum(self.masses))
        self.total = float(self.cumulative[-1])
        self.nbytes = 7 * self.masses.nbytes

    def _evaluate_integrand(self, _: Intervals, nodes: Nodes) -> tuple[Floats, Floats]:
        return np.zeros((1, len(nodes.span))), self.density(nodes)

    def build_quadrature(self, intervals: Intervals) -> tuple[Nodes, Floats]:
        """Return quadrature nodes and weights for ``intervals``: panels, or parts of them."""
        nodes, jacobian = intervals.build_nodes(_RULE, self.singular)
        return nodes, jacobian * _RULE.weights[:, None]

    def find_nearest_edge(self, span: Integers, u: Floats) -> tuple[Integers, Intervals, Floats]:
        """Find the nearest panel edge to each position, and the interval between the two.

        The mass before a position is the mass before the edge, plus or minus the interval's.
        Near a singular end the interval extends to that end, because the graded rule is
        accurate there and not on an interval that stops just short of it.

        Parameters
        ----------
        span, u : (count,) arrays
            Positions on the curve.

        Returns
        -------
        edge : (count,) int array
            Index into ``cumulative``.
        between : Intervals
        sign : (count,) array
            1 if the interval's mass is added, and −1 if it is subtracted.
        """
        starts = make_sort_keys(self.panels.span, self.panels.low)
        index = np.maximum(np.searchsorted(starts, make_sort_keys(span, u), side="right") - 1, 0)
        owner, span, low, high = self.panels.select_rows(index)
        u = u.clip(low, high)
        is_upper = u > (low + high) / 2
        between = Intervals(owner, span, np.where(is_upper, u, low), np.where(is_upper, high, u))
        return index + is_upper, between, np.where(is_upper, -1.0, 1.0)

    def compute_mass_before(self, span: Integers, u: Floats) -> Floats:
        """Return the cumulative mass at each position (``span``, ``u``)."""
        edge, between, sign = self.find_nearest_edge(span, u)
        nodes, weights = self.build_quadrature(between)
        return self.cumulative[edge] + sign * (weights * self.density(nodes)).sum(axis=0)

    def locate_mass(self, mass: Floats) -> tuple[Integers, Floats]:
        """Return the span and u at which the cumulative mass equals each entry of ``mass``.

        This is the inverse of `compute_mass_before`. ``mass`` must be one-dimensional.
        """
        index = np.searchsorted(self.cumulative[1:-1], mass, side="right")
        _, span, low, high = self.panels.select_rows(index)
        fraction = (mass - self.cumulative[index]) / np.maximum(self.masses[index], 1e-300)

        def compute_residual(rows: Integers, u: Floats) -> tuple[Floats, Floats]:
            slope = self.density(Nodes.from_positions(span[rows], u))[0]
            return self.compute_mass_before(span[rows], u) - mass[rows], slope

        return span, find_increasing_roots(
            compute_residual, low, high, low + (high - low) * fraction.clip(0, 1)
        )


class FisherLengths:
    """Fisher arc length along a curve, which depends on the cells' weights.

    Parameters
    ----------
    squared_speeds : callable
        Maps `Nodes` to each cell's squared speed, with the cells on the first axis.
    singular : (spans, 2) bool array
        Whether the start and the end of each span are singular.
    """

    def __init__(self, squared_speeds: Callable[[Nodes], Floats], singular: Bools) -> None:
        self._squared_speeds, self._singular = squared_speeds, singular

    @cached
    def build_measure(self, *cell_weights: float) -> CurveMeasure:
        """Return the arc-length measure, given each cell's fraction of the observations."""

        def compute_speeds(nodes: Nodes) -> Floats:
            return np.sqrt(sum_weighted(np.array(cell_weights), self._squared_speeds(nodes)))

        return CurveMeasure(
            compute_speeds, Intervals.from_span_count(len(self._singular)), self._singular
        )

    def compute_length_to(self, cell_weights: Floats, span: Integers, u: Floats) -> Floats:
        """Return the arc length from the start of the curve to each position.

        Parameters
        ----------
        cell_weights : (cells, count) array
            Each cell's fraction of the observations, with one column per position.
        span, u : (count,) arrays
            Positions on the curve.

        Returns
        -------
        (count,) array
        """
        if not len(span):
            return np.empty(0)
        measure = self.build_measure(*cell_weights[:, np.ptp(cell_weights, axis=0).argmax()])
        edge, between, sign = measure.find_nearest_edge(span, u)
        are_weights_equal = (np.ptp(cell_weights, axis=1) <= 1e-13 * cell_weights[:, 0]).all()
        lengths = (
            measure.cumulative[edge]
            if are_weights_equal
            else self._compute_length_to_edges(measure, cell_weights, edge)
        )
        rows = np.flatnonzero(between.high > between.low)
        nodes, weights = measure.build_quadrature(between.select_rows(rows))
        speeds = np.sqrt(sum_weighted(cell_weights[:, None, rows], self._squared_speeds(nodes)))
        lengths[rows] += sign[rows] * (weights * speeds).sum(axis=0)
        return lengths

    def _compute_length_to_edges(
        self, measure: CurveMeasure, cell_weights: Floats, edge: Integers
    ) -> Floats:
        """Return the length to each ``edge``, summing once per unique column of weights."""
        distinct, codes = np.unique(cell_weights.T, return_inverse=True, axis=0)
        nodes, weights = measure.build_quadrature(measure.panels)
        squares = (weights**2 * self._squared_speeds(nodes)).reshape(len(cell_weights), -1)
        lengths, step = np.empty(len(edge)), max(_MAX_TABLE_ENTRIES // weights.size, 1)
        for start in range(0, len(distinct), step):
            masses = np.sqrt(distinct[start : start + step] @ squares).reshape(-1, *weights.shape)
            cumulative = np.pad(masses.sum(axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
            rows = (start <= codes) & (codes < start + step)
            lengths[rows] = cumulative[codes[rows] - start, edge[rows]]
        return lengths
