"""A law's exact costs on a tile, from the nodes that a few of its pixels need.

The log integrand is linear in the data, so between those pixels the integrand is a geometric mean
of theirs. By Hölder's inequality, what the nodes miss there is at most the geometric mean of what
they miss at those pixels. A pixel is kept where that is still small relative to its integral.
"""

import numpy as np

from geometry.base.arrays import Floats, Integers
from geometry.base.budget import check_budget
from geometry.evidence.drawn.grid_tiles import (
    EDGE_OFFSET,
    MIN_RELIABLE_SUM,
    Tile,
    measure_pixel_steps,
)
from geometry.evidence.quadrature.cell_queue_kernel import MeshCells
from geometry.evidence.quadrature.cubature_kernel import PROPOSED, integrate_rows
from geometry.evidence.quadrature.integrals import LawIntegrator
from geometry.evidence.quadrature.lobatto_kernel import WEIGHTS
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import GridPatch

_SAMPLE_SPACING = 3.5  # standard errors between the pixels that choose the nodes
_TOLERANCE = 1e-7  # at those pixels
_MAX_BOUND_EXCESS = 4.5  # nats by which the bound may be worse between them
_NEGLIGIBLE_FRACTION = 1e-10  # of any of their integrals: a node that adds less is left out
_AGREEMENT_TOLERANCE = 1e-6
_MAX_ENTRIES, _ENTRIES_PER_BATCH = 4_000_000, 100_000  # of the tables
_ENTRIES_PER_PIXEL = 4_000  # table entries that take as long as integrating one pixel separately


def compute_tile_log_integrals(integrator: LawIntegrator, patch: GridPatch) -> Floats | float:
    """Compute a law's log integrals on a grid of data sets, from shared nodes.

    Parameters
    ----------
    integrator : LawIntegrator
    patch : GridPatch

    Returns
    -------
    (rows, columns) array or float
        ln ∫ exp(−misfit) dprior, under the unnormalised prior. It is NaN for pixels that must be
        integrated separately, and a scalar NaN if all must.
    """
    family, mesh = integrator.family, integrator.mesh
    _, xs, ys, n = patch
    columns, rows = map(_select_sample_indices, measure_pixel_steps(family, patch))
    means = patch.select_subgrid(rows, columns).means
    is_possible = family.geometry.is_in_domain(*np.moveaxis(means, -1, 0))
    if not 0 < 4 * is_possible.sum() < len(xs) * len(ys):
        return np.nan
    data = DataSets.from_means(means[is_possible], n)
    kernel_data, sample_logs, plan = (
        integrator.prepare_data(data, data.n),
        np.empty(len(data)),
        np.empty(0, int),
    )

    def make_arguments(cells: MeshCells) -> tuple[float, Integers, Floats]:
        nonlocal plan
        plan = np.append(plan, np.full(max(len(cells.pieces) - len(plan), 0), -1))
        plan[plan >= PROPOSED] -= PROPOSED
        return _TOLERANCE, plan, sample_logs

    store = mesh.get_store()
    cells = mesh.run_kernel(
        integrate_rows, kernel_data, make_arguments, store, tolerance=_TOLERANCE
    )[0]
    if cells is not store.cells:  # the mesh was rebuilt, so the plan is invalid
        return np.nan
    leaves, tile = (
        _list_leaf_cells(cells, plan, len(mesh.pieces)),
        Tile(family, family.to_cells, patch),
    )
    if len(leaves) * cells.log_weights.shape[1] * (len(columns) + len(rows)) > _MAX_ENTRIES:
        return np.nan

    def compute_exponents(batch: Integers) -> tuple[Floats, Floats]:
        check_budget()
        q, log_weights = _gather_nodes(cells, batch, kernel_data.cell_weights[0])
        return tile.compute_exponents(
            np.maximum(np.exp(q), EDGE_OFFSET) if family.is_discrete else q, log_weights
        )

    batches = np.array_split(leaves, -(-len(leaves) * cells.features[0].size // _ENTRIES_PER_BATCH))
    natural, at_centre = map(np.hstack, zip(*map(compute_exponents, batches), strict=True))
    offsets, sampled = tile.compute_centre_misfits(), np.full(is_possible.shape, np.nan)
    sampled[is_possible] = sample_logs
    sampled += offsets[np.ix_(rows, columns)]
    (by_column, across), (by_row, up) = (
        tile.build_factor_table(axis, natural, at_centre[axis], indices)
        for axis, indices in enumerate((columns, rows))
    )
    inverse = np.exp(np.nan_to_num(up[:, None] + across - sampled, nan=-np.inf).clip(max=300))
    significant = np.flatnonzero(
        np.einsum("rn,rn->n", by_row, inverse @ by_column) > _NEGLIGIBLE_FRACTION
    )
    if not 0 < len(significant) * (len(xs) + len(ys)) < _ENTRIES_PER_PIXEL * len(xs) * len(ys):
        return np.nan
    # A shift is convex in the data, so between the sampled ones linear interpolation bounds it.
    by_x, by_y = _build_linear_interpolation(xs, columns), _build_linear_interpolation(ys, rows)
    shifts, sums = (by_x @ across, by_y @ up), np.zeros(tile.shape)
    for batch in np.array_split(
        significant, len(significant) * (len(xs) + len(ys)) // _ENTRIES_PER_BATCH + 1
    ):
        check_budget()
        by_column, by_row = (
            tile.build_factor_table(
                axis, natural[:, batch], at_centre[axis, batch], shift=shifts[axis]
            )[0]
            for axis in (0, 1)
        )
        sums += by_row @ by_column.T
    logs = np.log(np.where(sums > MIN_RELIABLE_SUM, sums, np.nan)) + shifts[0] + shifts[1][:, None]
    bounds = np.where(
        np.abs(logs[np.ix_(rows, columns)] - sampled) < _AGREEMENT_TOLERANCE, sampled, 1e100
    )
    bounds = by_y @ bounds @ by_x.T
    return np.where(bounds - logs < _MAX_BOUND_EXCESS, logs - offsets, np.nan)


def _select_sample_indices(steps: Floats) -> Integers:
    distances = np.append(0, np.cumsum(steps))
    targets = np.linspace(
        0, distances[-1], int(min(distances[-1] / _SAMPLE_SPACING, len(steps))) + 2
    )
    return np.unique(np.interp(targets, distances, np.arange(len(distances))).round().astype(int))


def _build_linear_interpolation(coordinates: Floats, indices: Integers) -> Floats:
    """Return the matrix of linear interpolation from ``coordinates[indices]`` to all of them."""
    columns = [
        np.interp(coordinates, coordinates[indices], unit_vector)
        for unit_vector in np.eye(len(indices))
    ]
    return np.transpose(columns)


def _list_leaf_cells(cells: MeshCells, plan: Integers, root_count: int) -> Integers:
    level, leaves = np.arange(root_count), []
    while len(level):
        halves = cells.children[level, plan[level]]
        is_halved = (plan[level] >= 0) & (halves[:, 0] >= 0)
        leaves.append(level[~is_halved])
        level = halves[is_halved].ravel()
    return np.concatenate(leaves)


def _gather_nodes(
    cells: MeshCells, leaves: Integers, cell_weights: Floats
) -> tuple[Floats, Floats]:
    """Return the features and the log weights of some cells' nodes."""
    rule = (
        WEIGHTS
        if cells.log_weights.shape[1] == len(WEIGHTS)
        else np.outer(WEIGHTS, WEIGHTS).ravel()
    )
    log_weights, count = cells.log_weights[leaves] + np.log(rule), cells.boxes.shape[1]
    if len(cell_weights):
        log_weights += np.log(cell_weights @ cells.information_fractions[leaves] + 1e-300) / 2
    return cells.features[leaves, :count].swapaxes(0, 1).reshape(count, -1), log_weights.ravel()
