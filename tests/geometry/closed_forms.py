"""A point against a segment under unit noise, with its evidence in closed form."""

import numpy as np
from scipy.special import expit, ndtr

from tests.scenes import make_pair_scene, make_point, make_polyline

N, PRIOR, LENGTH, PROBE = 4, 0.1, 4, (0.3, 0.7)  # the data favour A, and the posterior B
SCENE = make_pair_scene(
    make_point(0, 1), make_polyline((-2, 0), (2, 0)), n=N, prior=PRIOR, probe=PROBE
)


def compute_point_cost(x, y, n=N):
    return n * (x**2 + (y - 1) ** 2) / 2


def compute_segment_cost(x, y, n=N):
    mass = ndtr(np.sqrt(n) * (2 - abs(x))) - ndtr(np.sqrt(n) * (-2 - abs(x)))
    return n * y**2 / 2 - np.log(np.sqrt(2 * np.pi / n) * mass / LENGTH)


def compute_log_bayes_factor(x, y, n=N):
    return compute_segment_cost(x, y, n) - compute_point_cost(x, y, n)


def compute_lpr(x, y, n=N):
    return np.log(PRIOR / (1 - PRIOR)) + compute_log_bayes_factor(x, y, n)


def compute_posterior(x, y, n=N):
    return expit(compute_lpr(x, y, n))


def simulate_means(count):
    """Return `count` means simulated from the point and `count` from the segment."""
    rng = np.random.default_rng(0)
    segment_points = np.column_stack([rng.uniform(-2, 2, count), np.zeros(count)])
    return np.stack([np.tile([0, 1], (count, 1)), segment_points]) + rng.normal(
        0, N**-0.5, (2, count, 2)
    )


def estimate_recovery_matrix():
    """Return P(exact Bayes selects the column's model | the row's is true), to about 0.002."""
    point_win_rate = (compute_lpr(*np.moveaxis(simulate_means(100_000), -1, 0)) > 0).mean(axis=1)
    return np.column_stack([point_win_rate, 1 - point_win_rate])
