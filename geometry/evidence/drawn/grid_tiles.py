"""Exact costs on a grid, as matrix products.

The log likelihood is linear in the data. So over nodes that a tile of pixels shares, it
splits into a column term and a row term, and all the tile's sums are one matrix product.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise, product
from typing import Any

import numpy as np

from geometry.base.arrays import Bools, Floats, expand_ranges, sum_weighted
from geometry.base.intervals import Intervals, Nodes
from geometry.base.quadrature_rules import build_gauss_rule
from geometry.evidence.drawn.curves.curve import Curve
from geometry.evidence.drawn.kernels.gaussian_tiles import LOG_RANGE, MIN_RELIABLE_LOG_SUM
from geometry.families.data_slice import GridPatch
from geometry.families.family import Family

_MAX_TILE_EXTENT = 44  # standard errors; in wider tiles, more sums underflow
_MAX_TILE_SIDE = 256  # pixels, which bounds the memory
_ENTRIES_PER_PIXEL = 300  # table entries that take as long as integrating one pixel
_MAX_ENTRIES = 4_000_000  # of the two tables
_SLOPE_FACTOR, _PEAK_FACTOR = 1.4, 2.2  # empirical: lower values make the two rules disagree
_ORDERS = np.array([4, 6, 9, 13, 18, 24, 32, 42, 54, 68, 84, 104])
_RULE_TOLERANCE = 3e-7  # between two rules; the finer rule's error is far smaller
# Replaces a cell of zero on the plane's edge, so that one count costs 230 nats instead of inf.
EDGE_OFFSET = 1e-100
# The fraction of its terms' magnitude that a signed sum must keep, per nat in their exponents.
_MIN_NET_FRACTION = 2e-8

MIN_RELIABLE_SUM = np.exp(MIN_RELIABLE_LOG_SUM)

# Takes nodes, their cells and the cells' derivatives, and returns one weight per node.
WeightFunction = Callable[[Nodes, Floats, Floats], Floats]
# Takes cells, and returns equivalent forms of one integral. Each form is a sign, and a log factor
# per column and node.
IntegrandForms = Callable[[Floats], Iterable[tuple[int, Floats]]]


def _list_identity_form(q: Floats) -> list[tuple[int, Floats]]:
    return [(1, np.zeros((1, 1)))]


def split_into_tiles(
    family: Family, patch: GridPatch, min_pixels: int
) -> Iterator[tuple[slice, slice]]:
    """Yield the row slice and column slice of each tile of ``patch``.

    Yields nothing if there would be several tiles that average fewer than ``min_pixels``.
    """
    columns, rows = map(_partition_axis, measure_pixel_steps(family, patch))
    tile_count = len(rows) * len(columns)
    if tile_count == 1 or len(patch.xs) * len(patch.ys) >= min_pixels * tile_count:
        yield from product(rows, columns)


def measure_pixel_steps(family: Family, patch: GridPatch) -> Iterator[Floats]:
    """Yield the distances between adjacent pixels in standard errors, along x and then y."""
    for coordinates, axis in zip((patch.xs, patch.ys), patch.plane.axes, strict=True):
        cells = family.to_cells(np.outer(coordinates, np.eye(len(patch.n))[axis]))
        variance = np.maximum(family.compute_variance((cells[:, 1:] + cells[:, :-1]) / 2), 1e-300)
        yield np.sqrt(family.compute_exposures(patch.n) @ (np.diff(cells) ** 2 / variance))


def _partition_axis(steps: Floats) -> list[slice]:
    """Return slices that cut one axis into tiles, given the ``steps`` between its pixels."""
    positions = np.append(0, np.cumsum(np.maximum(steps / _MAX_TILE_EXTENT, 1 / _MAX_TILE_SIDE)))
    tile_count = int(min(max(np.ceil(positions[-1]), 1), len(positions)))
    edges = np.searchsorted(positions, np.linspace(0, positions[-1], tile_count + 1)[1:-1])
    return [slice(*pair) for pair in pairwise(np.unique([0, *edges, len(positions)]))]


class Tile:
    """Sums of weight·exp(−misfit) over shared nodes, for each pixel of a patch.

    Parameters
    ----------
    family : Family
        The kind of data.
    to_cells : callable
        Converts means to cells, in the same coordinates as the nodes' cells.
    patch : Patch
        The pixels.
    """

    def __init__(
        self, family: Family, to_cells: Callable[[Floats], Floats], patch: GridPatch
    ) -> None:
        plane, xs, ys, n = patch
        self.family, self.shape, self.exposures = (
            family,
            (len(ys), len(xs)),
            family.compute_exposures(n),
        )
        middle = xs[len(xs) // 2], ys[len(ys) // 2]
        middle = (
            middle
            if family.geometry.is_in_domain(*plane.expand_coordinates(*middle))
            else (xs[0], ys[0])
        )
        d, self._cell_gradients = (
            to_cells(plane.build_points(*middle)),
            family.gradients[:, plane.axes].T,
        )
        self._centre = family.geometry.smooth_cells(
            d, self.exposures
        )  # the origin of all the terms
        self._to_cells, self._patch = to_cells, patch
        self._column_offsets, self._row_offsets = (
            self.exposures * np.outer(coordinates - origin, gradients)
            for coordinates, origin, gradients in zip(
                (xs, ys), middle, self._cell_gradients, strict=True
            )
        )
        self._column_offsets += self.exposures * (d - self._centre)
        self._is_varying = self._cell_gradients.any(axis=0)  # in a slice, most cells are constant

    def compute_exponents(self, q: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
        """Return the nodes' natural parameters and their data-independent log terms.

        The log terms are split between the column table and the row table. An even split keeps
        both in range, unless a count falls below half of the centre's: its table then takes more.

        Parameters
        ----------
        q : (cells, nodes) float array
            The cells at the nodes.
        log_weights : (nodes,) float array
            The log quadrature weights.

        Returns
        -------
        natural : (varying cells, nodes) float array
            The natural parameters, relative to the tile's centre.
        log_terms : (2, nodes) float array
            The parts for the column table and for the row table.
        """
        natural = (
            self.family.geometry.to_natural_parameter(q)
            - self.family.geometry.to_natural_parameter(self._centre)[:, None]
        )
        excess = np.zeros(len(q))
        if self.family.is_discrete:
            max_decreases = [
                -offsets.min(axis=0) for offsets in (self._column_offsets, self._row_offsets)
            ]
            column_excess, row_excess = np.clip(
                max_decreases / (self.exposures * self._centre) - 0.5, 0, 0.5
            )
            excess = column_excess - row_excess
        split_exposures = (0.5 + np.array([excess, -excess])) * self.exposures
        log_terms = log_weights / 2 - split_exposures @ self.family.compute_deviance(
            self._centre[:, None], q
        )
        log_terms[0] += (self._column_offsets[0] * ~self._is_varying) @ natural
        return natural[self._is_varying], log_terms

    def build_factor_table(
        self,
        axis: int,
        natural: Floats,
        log_terms: Floats,
        indices: Any = slice(None),
        shift: Any = None,
    ) -> tuple[Floats, Floats]:
        """Return one factor of the matrix product, with each of its rows rescaled.

        Parameters
        ----------
        axis : int
            0 for the tile's columns, or 1 for its rows.
        natural, log_terms : float arrays
            From `compute_exponents`, with ``log_terms`` the part for this ``axis``.
        indices : slice or int array
            The columns or rows to include.
        shift : (count,) float array, optional
            The log scale of each. By default it puts the largest entry at exp(LOG_RANGE).

        Returns
        -------
        table : (count, nodes) float array
            The terms, divided by exp(shift).
        shift : (count,) float array
            The log scales that were used.
        """
        table = (self._row_offsets if axis else self._column_offsets)[indices][
            :, self._is_varying
        ] @ natural
        table += log_terms
        shift = table.max(axis=1) - LOG_RANGE if shift is None else shift
        table -= shift[:, None]
        return np.exp(np.maximum(table, -LOG_RANGE, out=table), out=table), shift

    def compute_centre_misfits(self) -> Floats:
        """Return each pixel's misfit at the tile's centre, to subtract from its log sum.

        Most cells vary along only one axis, so they are evaluated on one row or column.
        """
        total, (has_x, has_y) = np.zeros(self.shape), self._cell_gradients != 0
        for varies_in_x, varies_in_y in product((False, True), repeat=2):
            if (cell_mask := (has_x == varies_in_x) & (has_y == varies_in_y)).any():
                means = self._patch.select_subgrid(
                    slice(None if varies_in_y else 1), slice(None if varies_in_x else 1)
                ).means
                deviances = self.family.compute_deviance(
                    self._to_cells(means)[cell_mask], self._centre[cell_mask, None, None]
                )
                total += sum_weighted(self.exposures[cell_mask], deviances)
        return total


class CurveTile(Tile):
    """∫ weight·exp(−misfit) du along a curve, for each pixel of a patch."""

    def __init__(self, curve: Curve, patch: GridPatch) -> None:
        super().__init__(curve.family, curve.to_cells, patch)
        self.curve = curve

    def compute_log_integrals(
        self,
        panels: Intervals,
        singular: Bools,
        compute_weights: WeightFunction,
        list_forms: IntegrandForms = _list_identity_form,
        entries_per_pixel: int = _ENTRIES_PER_PIXEL,
    ) -> Floats:
        """Return the log integral at each pixel.

        Parameters
        ----------
        panels : Intervals
            A partition of the curve on which the weight is smooth.
        singular : (spans, 2) bool array
            The span ends at which a cell reaches zero.
        compute_weights : WeightFunction
            The weight per unit of u, of either sign.
        list_forms : IntegrandForms
            Forms of the integral. Each pixel takes the first on which two rules agree.
        entries_per_pixel : int
            The number of table entries that take as long as integrating one pixel.

        Returns
        -------
        (rows, columns) float array
            NaN where the two rules disagree, and everywhere if the tables would be too large.
        """
        panels, levels = self._choose_rules(panels, singular)
        entry_count = _ORDERS[levels + 1].sum() * sum(self.shape)
        nearby_span_count = max(len(self.curve.piece) / 20, 1)
        if entry_count > min(
            _MAX_ENTRIES, entries_per_pixel * nearby_span_count * np.prod(self.shape)
        ):
            return np.full(self.shape, np.nan)
        coarse, fine = (
            self._iter_log_sums(
                *_concatenate_panel_rules(panels, levels + step, singular),
                compute_weights,
                list_forms,
            )
            for step in (0, 1)
        )
        log_integrals = np.full(self.shape, np.nan)
        for coarse_logs, fine_logs in zip(coarse, fine, strict=True):
            np.copyto(
                log_integrals, fine_logs, where=np.abs(coarse_logs - fine_logs) < _RULE_TOLERANCE
            )
            if not np.isnan(log_integrals).any():
                break
        return log_integrals - self.compute_centre_misfits()

    def _choose_rules(self, panels: Intervals, singular: Bools) -> tuple[Intervals, np.ndarray]:
        """Subdivide ``panels``, and return them with an index into `_ORDERS` for each.

        The rule resolves a peak, and the steepest decay that the tile's data can produce.
        """
        family, exposures = self.curve.family, self.exposures[:, None, None]
        nodes, slopes = panels.build_nodes(build_gauss_rule(4), singular)
        q, dq = self.curve.evaluate_cells(nodes)
        lengths = (self.curve.compute_fisher_speeds(q, dq, exposures) * slopes).max(axis=0)
        misfits = (exposures * family.compute_deviance(self._centre[:, None, None], q + 1e-30)).sum(
            axis=0
        )
        distances = np.sqrt(2 * np.abs(misfits).max(axis=0))  # an upper bound on the slope
        max_slopes = 4 * np.abs(np.diff(misfits, axis=0)).max(axis=0) / np.maximum(lengths, 1e-9)
        steepness = _SLOPE_FACTOR * (np.minimum(distances, max_slopes) + _MAX_TILE_EXTENT / 4)
        # A length l needs min_order + √(steepness·l + _PEAK_FACTOR·l²) nodes.
        min_order = 4 + 5 * (panels.classify_singular_ends(singular) > 0)
        order_budget = (_ORDERS[-2] - min_order) ** 2
        max_length = (
            2 * order_budget / (steepness + np.sqrt(steepness**2 + 4 * _PEAK_FACTOR * order_budget))
        )
        split_counts = np.ceil(lengths / max_length).clip(1, 1000).astype(int)
        orders = min_order + np.sqrt(
            (steepness + _PEAK_FACTOR * lengths / split_counts) * lengths / split_counts
        )
        levels = np.searchsorted(_ORDERS[:-2], orders - 1.5)
        return panels.subdivide_evenly(split_counts), levels.repeat(split_counts)

    def _iter_log_sums(
        self,
        nodes: Nodes,
        weights: Floats,
        compute_weights: WeightFunction,
        list_forms: IntegrandForms,
    ) -> Iterator[Floats]:
        """Yield the log sums for each form, with NaN after underflow or cancellation."""
        family = self.curve.family
        q, dq = self.curve.evaluate_cells(nodes)
        if family.is_discrete:
            q[q == 0] = EDGE_OFFSET
        weights = weights * compute_weights(nodes, q, dq)[0]
        positive, negative = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
        nonzero, positive_count = np.append(positive, negative), len(positive)
        if not len(nonzero):
            yield np.full(self.shape, np.nan)
            return
        q = q[:, 0, nonzero]
        natural, log_terms = self.compute_exponents(q, np.log(np.abs(weights[nonzero])))
        for sign, log_factors in list_forms(q[:, None]):
            middle = log_factors[len(log_factors) // 2] / 2
            row_table, row_shift = self.build_factor_table(1, natural, log_terms[1] + middle)
            column_table, column_shift = self.build_factor_table(
                0, natural, log_factors + (log_terms[0] - middle)
            )
            sums = row_table[:, :positive_count] @ column_table[:, :positive_count].T
            min_sum: Floats | float = MIN_RELIABLE_SUM
            if len(negative) or log_factors.size > 1:
                negative_sums = row_table[:, positive_count:] @ column_table[:, positive_count:].T
                min_sum = MIN_RELIABLE_SUM + _MIN_NET_FRACTION * (
                    50 + np.abs(log_factors).max()
                ) * (sums + negative_sums)
                sums = sign * (sums - negative_sums)
            sums[sums <= min_sum] = np.nan
            yield np.log(sums) + row_shift[:, None] + column_shift


def _concatenate_panel_rules(
    panels: Intervals, levels: np.ndarray, singular: Bools
) -> tuple[Nodes, Floats]:
    """Return the nodes of all ``panels`` in one row, and their weights."""
    graded, weights = _tabulate_rules()
    panel, node = expand_ranges((np.cumsum(_ORDERS) - _ORDERS)[levels], _ORDERS[levels])
    fractions = graded[:, node, panels.classify_singular_ends(singular)[panel]]
    nodes, slopes = panels.select_rows(panel).map_unit_nodes(*fractions[:, None])
    return nodes, slopes[0] * weights[node]


@cache
def _tabulate_rules() -> tuple[Floats, Floats]:
    rules = [build_gauss_rule(order) for order in _ORDERS.tolist()]
    return np.hstack([rule.graded for rule in rules]), np.hstack([rule.weights for rule in rules])
