"""The fast path for Eq. 16: Gaussian noise, on a curve with Jeffreys' prior.

cost = −ln (1/L) ∫ exp(−N|x̄ − μ(s)|²/2) ds
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from geometry.base.arrays import Complexes, Floats, Integers, map_rows
from geometry.evidence.drawn.kernels.gaussian_quadrature import CUTOFF, compute_log_integrals
from geometry.evidence.drawn.kernels.gaussian_tiles import (
    LOG_RANGE,
    build_tile_nodes,
    convert_logs_to_costs,
    fill_tile_exponents,
)
from geometry.families.data_sets import DataSets

if TYPE_CHECKING:
    from geometry.evidence.drawn.curves.gaussian_curve import GaussianCurve

_MAX_NODES = 40_000
_MIN_CLUSTER_SIZE = 48  # shared nodes are faster from this many nearby points, and spans
_CLUSTER_SIDE = 4  # standard errors
_ENTRIES_PER_BATCH = 2**16


def compute_exact_costs(curve: GaussianCurve, data: DataSets) -> Floats:
    """Return the exact cost of ``curve`` for each data set in ``data``."""
    ns = map_rows(curve.family.compute_total_n, data.n)
    nearest = curve.find_isolated_peaks(data, CUTOFF)
    logs = curve.integrate_narrow_peaks(data, nearest)
    rows = np.flatnonzero(logs == -np.inf)
    points = curve.to_kernel_data(data.select_rows(rows))
    if (
        len(rows) > _MIN_CLUSTER_SIZE
        and len(curve.piece) > _MIN_CLUSTER_SIZE
        and ns.min() == ns.max()
    ):
        for cluster in _find_clusters(points * np.sqrt(ns[0])):
            logs[rows[cluster]] = _integrate_cluster(curve, points[cluster], ns[0])
    is_pending = logs.take(rows) == -np.inf
    rows, pending_logs = rows[is_pending], np.empty(is_pending.sum())
    compute_log_integrals(
        curve.create_search(), points[is_pending], nearest.take(rows), ns.take(rows), pending_logs
    )
    logs[rows] = pending_logs
    return np.log(curve.length) - logs


def _find_clusters(points: Complexes) -> list[Integers]:
    """Return the indices in each dense square of ``points``, which are in standard errors."""
    squares = np.round(points / _CLUSTER_SIDE)
    _, codes, counts = np.unique(squares, return_inverse=True, return_counts=True)
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(counts)
    return [
        order[ends[i] - counts[i] : ends[i]] for i in np.flatnonzero(counts >= _MIN_CLUSTER_SIZE)
    ]


def _integrate_cluster(curve: GaussianCurve, points: Complexes, n: float) -> Floats | float:
    """Return the log integrals of nearby ``points`` over shared nodes, or −inf on failure.

    On a curve of many spans this is faster than one search per point.
    """
    xs, ys = points.real, points.imag
    offsets = np.array([xs.min(), xs.max(), 1j * ys.min(), 1j * ys.max()])
    u = (points - offsets.sum() / 2) * np.sqrt(n)
    nodes, node_terms = np.empty(_MAX_NODES + 4, complex), np.empty(_MAX_NODES)
    node_count = build_tile_nodes(curve.create_search(), offsets, 2, n, nodes, node_terms)
    if not node_count:
        return -np.inf
    basis = np.array(
        [nodes[:node_count].real, nodes[:node_count].imag, 2 * node_terms[:node_count]]
    )
    shift = basis[2].max()
    if np.abs(u).max() * np.abs(nodes[:node_count]).max() > LOG_RANGE / 2:
        return -np.inf  # too far from the curve for one shift to keep all sums in range
    basis[2] = np.maximum(basis[2] - shift, -LOG_RANGE * 1.5)
    rows, sums = np.column_stack([u.real, u.imag, np.ones(len(u))]), np.empty(len(u))
    batch_size = max(_ENTRIES_PER_BATCH // node_count, 1)
    for start in range(0, len(u), batch_size):
        table = rows[start : start + batch_size] @ basis
        sums[start : start + batch_size] = np.exp(table, out=table).sum(axis=1)
    return np.log(sums) + shift - np.abs(u) ** 2 / 2


def compute_tile_costs(curve: GaussianCurve, xs: Floats, ys: Floats, n: float) -> Floats | float:
    """Return the exact costs on a grid, as one matrix product.

    Parameters
    ----------
    curve : GaussianCurve
        The model.
    xs, ys : 1-D float arrays
        The coordinates of the columns and of the rows.
    n : float
        The sample size N.

    Returns
    -------
    (len(ys), len(xs)) float array or float
        NaN where the sum underflows, and a scalar NaN if no shared rule is found.
    """
    column_offsets, row_offsets = (
        (xs - curve.origin.real) * curve.axes[0],
        (ys - curve.origin.imag) * curve.axes[1],
    )
    offsets: Complexes = np.concatenate([column_offsets, row_offsets], dtype=complex)
    nodes, node_terms = np.empty(_MAX_NODES + 4, complex), np.empty(_MAX_NODES)
    node_count = build_tile_nodes(curve.create_search(), offsets, len(xs), n, nodes, node_terms)
    if not node_count:
        return np.nan
    table, shifts = np.empty((node_count, len(offsets))), np.empty(len(offsets))
    fill_tile_exponents(offsets, nodes, node_terms, table, shifts)
    np.exp(table, out=table)
    costs = table[:, len(xs) :].T @ table[:, : len(xs)]
    convert_logs_to_costs(offsets, shifts, math.log(curve.length), np.log(costs, out=costs))
    costs[costs == np.inf] = np.nan
    return costs
