"""Intervals of a curve, and the quadrature nodes on them.

A curve is a sequence of spans, each parametrised by u from 0 to 1.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Complexes, Floats, Integers, expand_ranges, make_sort_keys
from geometry.base.quadrature_rules import QuadratureRule


class Nodes(NamedTuple):
    """Positions on spans. ``u`` and ``v`` have one column per entry of ``span``.

    ``v`` is 1 − u, stored separately to keep its precision near the end of a span.
    """

    span: Integers
    u: Floats
    v: Floats

    @classmethod
    def from_positions(cls, span: Integers, u: Floats) -> "Nodes":
        """Return one node per entry of the ``(count,)`` arrays ``span`` and ``u``."""
        return cls(span, u[None], 1 - u[None])


class Intervals(NamedTuple):
    """Ranges of u on spans. ``owner`` is the index of the integral that each belongs to."""

    owner: Integers
    span: Integers
    low: Floats
    high: Floats

    @classmethod
    def from_span_count(cls, span_count: int) -> "Intervals":
        """Return one interval from 0 to 1 on each span, all with owner 0."""
        return cls(
            np.zeros(span_count, int),
            np.arange(span_count),
            np.zeros(span_count),
            np.ones(span_count),
        )

    @classmethod
    def from_parts(cls, parts: list["Intervals"]) -> "Intervals":
        """Return the concatenation of ``parts``."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select_rows(self, selector: Any) -> "Intervals":
        """Return the intervals selected by a slice, an index array or a mask."""
        return Intervals(*(column[selector] for column in self))

    def subdivide_evenly(self, counts: Integers | int) -> "Intervals":
        """Split interval i into ``counts[i]`` equal parts. A scalar applies to all."""
        counts = np.broadcast_to(counts, self.low.shape)
        index, part = expand_ranges(np.zeros(len(counts), int), counts)
        owner, span, low, high = self.select_rows(index)
        before, after = part / counts[index], (part + 1) / counts[index]
        return Intervals(owner, span, *(low * (1 - f) + high * f for f in (before, after)))

    def split_at_edges(self, keys: Integers, edges: Complexes) -> "Intervals":
        """Split each interval at the edges that have its key.

        Parameters
        ----------
        keys : (intervals,) int array
        edges : (edges,) complex array
            Sorted ``make_sort_keys(key, u)`` of the split positions.

        Returns
        -------
        Intervals
            The parts, in order.
        """
        if not len(edges):
            return self
        first = np.searchsorted(edges, make_sort_keys(keys, self.low), side="right")
        last = np.maximum(np.searchsorted(edges, make_sort_keys(keys, self.high)), first)
        index, edge = expand_ranges(first, last - first + 1)
        owner, span, low, high = self.select_rows(index)
        low = np.where(edge > first[index], edges.imag[edge - 1], low)
        high = np.where(edge < last[index], edges.imag[edge % len(edges)], high)
        return Intervals(owner, span, low, high)

    def classify_singular_ends(self, singular: Bools) -> Integers:
        """Return which singular span ends each interval touches.

        Parameters
        ----------
        singular : (spans, 2) bool array
            Whether the start and the end of each span are singular.

        Returns
        -------
        (intervals,) int array
            0 for neither, 1 for the start, 2 for the end, and 3 for both.
        """
        if not singular.any():
            return np.zeros(len(self.span), int)
        is_singular = singular.take(self.span, axis=0)
        return (is_singular[:, 0] & (self.low == 0)) + 2 * (is_singular[:, 1] & (self.high == 1))

    def build_nodes(self, rule: QuadratureRule, singular: Bools) -> tuple[Nodes, Floats]:
        """Map the nodes of ``rule`` onto each interval, graded towards singular ends.

        Parameters
        ----------
        rule : QuadratureRule
        singular : (spans, 2) bool array
            Whether the start and the end of each span are singular.

        Returns
        -------
        nodes : Nodes
        jacobian : (order, intervals) array
            du/df at each node, where f is the rule's own variable.
        """
        grading = self.classify_singular_ends(singular)
        return self.map_unit_nodes(*rule.graded.take(grading if grading.any() else [0], axis=-1))

    def map_unit_nodes(self, before: Floats, after: Floats, slope: Floats) -> tuple[Nodes, Floats]:
        """Map nodes on the unit interval onto each interval.

        Parameters
        ----------
        before, after : (order, intervals) or (order, 1) arrays
            Fraction of the interval on each side of a node.
        slope : array of the same shape
            Derivative of ``before`` with respect to the rule's variable f.

        Returns
        -------
        nodes : Nodes
        jacobian : (order, intervals) array
            du/df at each node.
        """
        width = self.high - self.low
        nodes = Nodes(self.span, self.low + width * before, (1 - self.high) + width * after)
        return nodes, width * slope
