"""A prior or a posterior over a law's parameters: its quantiles, densities and samples."""

import numpy as np

from geometry.base.arrays import Floats, Integers, generate_sobol_points
from geometry.base.cache import lazy
from geometry.evidence.distribution import ParameterDistribution
from geometry.evidence.points import LawPoints, WeightedPoints
from geometry.evidence.quadrature.cell_queue_kernel import CellQueue, MeshCells
from geometry.evidence.quadrature.lobatto_kernel import (
    ORDER,
    WEIGHTS,
    build_integration_matrix,
    build_interpolation_matrix,
)
from geometry.evidence.quadrature.mesh import Mesh

_NEGLIGIBLE_NATS = 25.0  # nats below the heaviest cell
_BIN_COUNT = 2**17  # in all, from which samples are drawn


class ParameterMeasure(ParameterDistribution):
    """A normalised density, tabulated at the nodes of the final cells of an integral."""

    def __init__(self, mesh: Mesh, cells: MeshCells, queue: CellQueue) -> None:
        self.mesh, self.manifold, self.law = mesh, mesh.manifold, mesh.manifold.law
        entries = queue.entries[: queue.counts[1]]
        significant = np.flatnonzero(
            entries["log_sum"] > entries["log_sum"].max() - _NEGLIGIBLE_NATS
        )
        pieces, cell_spans = (
            cells.pieces[entries["cell"][significant]],
            cells.spans[entries["cell"][significant]],
        )
        spans = cell_spans[..., :1] + np.diff(cell_spans) * entries["span"][significant]
        order = np.lexsort((spans[:, 1, 0], pieces[:, 1], spans[:, 0, 0], pieces[:, 0]))
        self.pieces, self.spans = pieces[order], spans[order]
        values = np.exp(queue.tables[significant[order]] - entries["log_sum"].max())
        self._column_weights = WEIGHTS if mesh.columns > 1 else np.ones(1)
        self.values = values / (WEIGHTS @ values @ self._column_weights).sum()

    @property
    def nbytes(self) -> int:
        return 4 * self.values.nbytes + 8 * _BIN_COUNT

    @lazy
    def nodes(self) -> tuple[list[Floats], Floats]:
        """Flat coordinates and quadrature weights, for averaging a smooth function."""
        weights = self.values * np.outer(WEIGHTS, self._column_weights)
        coordinates = self.manifold.to_coordinates(*self.mesh.locate_nodes(self.pieces, self.spans))
        return [
            np.broadcast_to(array, weights.shape).ravel() for array in coordinates
        ], weights.ravel()

    def _extract_lines(self, index: int) -> tuple[Integers, Floats, Floats, Floats]:
        """Return lines along coordinate ``index``: cell, density, and a and b of θ = a + b·s."""
        cells = np.arange(len(self.pieces))
        values = self.values if index else self.values.swapaxes(1, 2)
        weights = WEIGHTS if index else self._column_weights
        if not (index and self.law.parameters[1].value.arguments):
            return cells, weights @ values, np.zeros(len(cells)), np.ones(len(cells))
        first = self.manifold.to_coordinates(*self.mesh.locate_nodes(self.pieces, self.spans))[
            0
        ].ravel()
        start, end = (self.law.evaluate_parameters([first, np.array(s)])[1] for s in (0.0, 1.0))
        rate = np.where(end == start, 1e-300, end - start)
        return cells.repeat(ORDER), (values * weights[:, None]).reshape(-1, ORDER), start, rate

    def evaluate_marginal(self, index: int, points: Floats) -> tuple[Floats, Floats]:
        axis, (cells, values, start, rate) = self.manifold.axes[index], self._extract_lines(index)
        piece, (low, high) = self.pieces[cells, index], self.spans[cells, index].T
        with np.errstate(over="ignore"):
            fractions = axis.to_fractions(piece, (points[:, None] - start) / rate)
        positions, line_masses = (fractions - low) / (high - low), values @ WEIGHTS
        below, densities = (positions >= 1) * line_masses, np.zeros(positions.shape)
        row, line = np.nonzero((positions > 0) & (positions < 1))
        below[row, line] = (build_integration_matrix(positions[row, line]) * values[line]).sum(
            axis=1
        )
        slopes = (
            np.exp(axis.compute_log_jacobian(piece[line], fractions[row, line]))
            * (high - low)[line]
        )
        heights = (build_interpolation_matrix(positions[row, line]) * values[line]).sum(axis=1)
        densities[row, line] = heights.clip(0) / np.maximum(slopes * np.abs(rate[line]), 1e-300)
        return np.where(rate > 0, below, line_masses - below).sum(axis=1), densities.sum(axis=1)

    def get_weighted_values(self, index: int) -> tuple[Floats, Floats]:
        """Return the values of parameter ``index`` at the nodes, and their weights."""
        coordinates, weights = self.nodes
        return self.law.evaluate_parameters(coordinates)[index], weights

    def find_support(self, index: int) -> tuple[float, float]:
        parameter = self.law.parameters[index]
        if not parameter.value.arguments:
            return parameter.cuts[0], parameter.cuts[-1]
        first = self.manifold.axes[0].to_coordinates(*self.manifold.axes[0].build_grid(64))
        values = self.law.evaluate_parameters([first[:, None], parameter.cuts[[0, -1]]])[index]
        return values.min(), values.max()

    def sample_points(self, count: int) -> WeightedPoints:
        return LawPoints(self.law, self.sample_coordinates(generate_sobol_points(count, 2)))

    @lazy
    def _bins(self) -> tuple[int, Floats]:
        """The bins along each side of a cell, and the cumulative mass over all bins."""
        side = int(np.clip((_BIN_COUNT / len(self.pieces)) ** (1 / self.law.dimension), 2, 1024))
        masses = np.diff(build_integration_matrix(np.linspace(0, 1, side + 1)), axis=0)
        masses = masses @ self.values @ (masses.T if self.mesh.columns > 1 else np.ones((1, 1)))
        cumulative = np.append(0, np.cumsum(masses.clip(0)))
        return side, cumulative / cumulative[-1]

    def sample_coordinates(self, uniforms: Floats) -> list[Floats]:
        """Transform uniform numbers into samples of the coordinates.

        Parameters
        ----------
        uniforms : (count, 2) array
            In [0, 1]. With one parameter, the result increases with the first column.

        Returns
        -------
        list of (count,) arrays
            One for each parameter.
        """
        (side, cumulative), d = self._bins, self.law.dimension
        bin_positions = np.interp(
            uniforms[:, 0].clip(1e-9, 1 - 1e-9), cumulative, np.arange(len(cumulative))
        )
        cell, *bins = np.unravel_index(bin_positions.astype(int), (len(self.pieces), *[side] * d))
        positions = (np.array(bins) + np.array([bin_positions % 1, uniforms[:, 1]])[:d]) / side
        low, high = self.spans[cell, :d].T
        return self.manifold.to_coordinates(self.pieces[cell, :d].T, low + (high - low) * positions)
