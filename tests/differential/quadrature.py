"""Nested adaptive Clenshaw–Curtis quadrature in log space, with NumPy alone."""

import numpy as np
from numpy.polynomial import legendre

NODES = (1 - np.cos(np.linspace(0, np.pi, 17))) / 2
MAX_DEPTH = 45
NEGLIGIBLE_NATS = 50  # below the largest row
MAX_SPLITS_PER_ROW = 120  # beyond this, the error estimate is rounding noise


def compute_weights(nodes):
    moments = np.eye(len(nodes))[0]
    return np.linalg.solve(legendre.legvander(2 * nodes - 1, len(nodes) - 1).T, moments)


FINE_WEIGHTS, COARSE_WEIGHTS = compute_weights(NODES), compute_weights(NODES[::2])


def integrate_rows(log_integrand, row_count, edges, tolerance):
    """Return ln ∫ exp(log_integrand(row, u)) du for each row.

    ``tolerance`` bounds the error of the 9-point rule on a panel, relative to the row's integral.
    The result is that of the 17-point rule, which is far more accurate.
    """
    rows = np.arange(row_count).repeat(len(edges) - 1)
    low, high = np.tile(edges[:-1], row_count), np.tile(edges[1:], row_count)
    accepted, split_counts = np.full(row_count, -np.inf), np.zeros(row_count, int)
    for depth in range(MAX_DEPTH + 1):
        logs = log_integrand(rows[:, None], low[:, None] + (high - low)[:, None] * NODES)
        logs = np.fmax(logs, -1e200) + np.log(high - low)[:, None]
        peak = logs.max(axis=1)
        values = np.exp(logs - peak[:, None])
        fine, coarse = values @ FINE_WEIGHTS, values[:, ::2] @ COARSE_WEIGHTS
        log_sums, log_errors = peak + np.log(fine), peak + np.log(np.abs(fine - coarse))
        # A sharp local maximum at a node may be the flank of a much higher one between nodes.
        rise, fall = logs[:, 1:-1] - logs[:, :-2], logs[:, 1:-1] - logs[:, 2:]
        is_sharp = (rise > 0) & (fall > 0) & (rise + fall > 2)
        hidden_peaks = np.where(is_sharp, logs[:, 1:-1] + np.minimum(rise + fall, 1e50), -np.inf)
        totals = accepted.copy()
        np.logaddexp.at(totals, rows, log_sums)
        is_split = np.maximum(log_errors, hidden_peaks.max(axis=1)) > totals[rows] + np.log(
            tolerance
        )
        is_split &= (peak > -1e90) & (depth < MAX_DEPTH)
        is_split &= np.maximum(peak, hidden_peaks.max(axis=1)) > totals.max() - NEGLIGIBLE_NATS
        is_split &= split_counts[rows] < MAX_SPLITS_PER_ROW
        np.add.at(split_counts, rows, is_split)
        np.logaddexp.at(accepted, rows[~is_split], log_sums[~is_split])
        if not is_split.any():
            break
        rows, low, high = rows[is_split], low[is_split], high[is_split]
        middle = (low + high) / 2
        rows, low, high = np.tile(rows, 2), np.append(low, middle), np.append(middle, high)
    return accepted


def integrate_log(log_integrand, edges, tolerance=1e-7):
    """Return ln ∫ exp(log_integrand) over one or two coordinates, each with its initial edges."""

    def integrate_inner(_, outer):
        if len(edges) == 1:
            return log_integrand(outer)
        flat = outer.ravel()
        return integrate_rows(
            lambda rows, inner: log_integrand(flat[rows], inner), len(flat), edges[1], tolerance
        ).reshape(outer.shape)

    with np.errstate(all="ignore"):
        return integrate_rows(integrate_inner, 1, edges[0], tolerance)[0]
