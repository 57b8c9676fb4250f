"""Prior densities along a drawn curve."""

from abc import ABC, abstractmethod

import numpy as np

from geometry.base.arrays import Floats, make_sort_keys, map_rows
from geometry.base.intervals import Intervals, Nodes
from geometry.base.measure import CurveMeasure
from geometry.base.quadrature import RuleIntervals
from geometry.evidence.drawn.curves.curve import BestFits, Curve

# Two offsets in u from a span's end. A density has a limit there if it agrees at both.
_OUTER_OFFSET, _INNER_OFFSET = 1e-8, 1e-9


class CurvePrior(ABC):
    """An unnormalised prior density on the spans of ``curve``."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.panel_count = len(curve.piece)

    @abstractmethod
    def evaluate_density(self, nodes: Nodes, q: Floats, dq: Floats, cell_weights: Floats) -> Floats:
        """Return the unnormalised prior mass per unit of u.

        Parameters
        ----------
        nodes : Nodes
            The points on the curve.
        q, dq : (cells, nodes, spans) float arrays
            The cells at ``nodes``, and their derivatives in u.
        cell_weights : float array
            nⱼ/N for each cell, broadcastable against ``q``.
        """

    @abstractmethod
    def compute_total_mass(self, n: Floats) -> Floats:
        """Return the integral of `evaluate_density` for each row of ``n``."""

    @abstractmethod
    def get_measure(self, n: Floats) -> CurveMeasure:
        """Return the prior for one row ``n``, on panels where its density is smooth."""

    def split_at_panel_edges(self, intervals: RuleIntervals, n: Floats) -> RuleIntervals:
        """Split ``intervals`` at the panel edges, so that the nodes resolve the density."""
        panels = self.get_measure(n).panels
        return intervals.split_at_edges(
            intervals.intervals.span, make_sort_keys(panels.span, panels.low)
        )

    @abstractmethod
    def compute_volume_term(self, best: BestFits, n: Floats, lengths: Floats) -> Floats:
        """Return −ln of the prior density per unit of Fisher length, at the best fits.

        Parameters
        ----------
        best : BestFits
            One best fit per data set.
        n : (count, 2) float array
            The sample sizes of the data sets.
        lengths : (count,) float array
            The curve's Fisher length under each row of ``n``.
        """

    def compute_quantiles(self, probabilities: Floats, n: Floats) -> Floats:
        """Return the ``(count, 2)`` points at these cumulative prior ``probabilities``."""
        measure = self.get_measure(n)
        return self.curve.evaluate_points(*measure.locate_mass(probabilities * measure.total))


class JeffreysCurvePrior(CurvePrior):
    """Jeffreys' prior: uniform in Fisher length."""

    def evaluate_density(self, nodes: Nodes, q: Floats, dq: Floats, cell_weights: Floats) -> Floats:
        return self.curve.compute_fisher_speeds(q, dq, cell_weights)

    def compute_total_mass(self, n: Floats) -> Floats:
        return self.curve.compute_lengths(n)

    def get_measure(self, n: Floats) -> CurveMeasure:
        return self.curve.get_length_measure(n)

    def compute_volume_term(self, best: BestFits, n: Floats, lengths: Floats) -> Floats:
        return map_rows(np.log, lengths)


class FlatCurvePrior(CurvePrior):
    """The prior that is uniform in Euclidean length, and so independent of the family."""

    def __init__(self, curve: Curve) -> None:
        super().__init__(curve)
        self._length_measure = CurveMeasure(
            self._compute_euclidean_speeds,
            Intervals.from_span_count(len(curve.piece)),
            curve.singular,
        )
        self.panel_count += len(self._length_measure.masses)

    def _compute_euclidean_speeds(self, nodes: Nodes) -> Floats:
        piece, t, _ = self.curve.to_piece_coordinates(nodes)
        return (
            np.abs(self.curve.pieces.evaluate_velocity(piece, t))
            * (self.curve.t1 - self.curve.t0)[nodes.span]
        )

    def evaluate_density(self, nodes: Nodes, q: Floats, dq: Floats, cell_weights: Floats) -> Floats:
        return self._compute_euclidean_speeds(nodes)

    def compute_total_mass(self, n: Floats) -> Floats:
        return np.full(len(n), self._length_measure.total)

    def get_measure(self, n: Floats) -> CurveMeasure:
        return self._length_measure

    def compute_volume_term(self, best: BestFits, n: Floats, lengths: Floats) -> Floats:
        offsets = np.array([[_OUTER_OFFSET], [_INNER_OFFSET]]) * ((best.u == 0) | (best.u == 1))
        step = np.where(best.u == 0, offsets, -offsets)
        nodes = Nodes(best.span, best.u + step, (1 - best.u) - step)
        (q, dq), cell_weights = (
            self.curve.evaluate_cells(nodes),
            self.curve.family.compute_cell_weights(n)[:, None],
        )
        with np.errstate(all="ignore"):
            outer_term, inner_term = np.log(
                self.curve.compute_fisher_speeds(q, dq, cell_weights)
            ) - self.evaluate_log_density(nodes)
            return np.where(np.abs(outer_term - inner_term) < 1e-3, inner_term, np.nan)

    def evaluate_log_density(self, nodes: Nodes) -> Floats:
        """Return the log of the normalised prior density per unit of u."""
        return np.log(self._compute_euclidean_speeds(nodes) / self._length_measure.total)
