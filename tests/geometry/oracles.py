"""Slow integrals in log space that share no code with `geometry`."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, roots_legendre, xlogy

_X, _W = roots_legendre(24)


def integrate_in_log_space(log_f, low, high, cuts=()):
    """Return ln ∫ exp(log_f), on panels that shrink toward each end, cut and local peak."""
    t = np.linspace(low, high, 2001)[1:-1]
    with np.errstate(all="ignore"):
        values = np.nan_to_num(log_f(t), nan=-np.inf, neginf=-1e300)
    is_peak = (values >= np.roll(values, 1)) & (values >= np.roll(values, -1))
    peaks = sorted(np.flatnonzero(is_peak), key=lambda i: -values[i])[:6]
    step, centres = (high - low) / 2000, [low, high, *cuts]
    for i in peaks:
        options = {"bounds": (-step, step), "method": "bounded", "options": {"xatol": 1e-13}}
        with np.errstate(all="ignore"):
            centres.append(t[i] + minimize_scalar(lambda d, i=i: -log_f(t[i] + d), **options).x)
    offsets = (high - low) * 1.6 ** -np.arange(8, 68)
    edges = np.add.outer(centres, [0, *offsets, *-offsets]).ravel()
    edges = np.unique(np.append(edges, np.linspace(low, high, 101)).clip(low, high))
    half = np.diff(edges)[:, None] / 2
    with np.errstate(all="ignore"):
        logs = log_f(edges[:-1, None] + half * (1 + _X)) + np.log(half * _W)
    return logsumexp(logs[logs < np.inf])


def list_cell_values(family, x, y):
    return {"binomial": [x, y, 1 - x, 1 - y], "poisson": [x, y], "trinomial": [x, y, 1 - x - y]}[
        family
    ]


def list_cell_exposures(family, n):
    a, b = np.broadcast_to(n, 2)
    return {"binomial": [a, b, a, b], "poisson": [a, b], "trinomial": [a, a, a]}[family]


def compute_count_misfit(family, n, mean, q):
    d = [value if value > 1e-12 else 0 for value in list_cell_values(family, *mean)]
    return sum(
        m * (xlogy(observed, observed) - xlogy(observed, predicted) - observed + predicted)
        for m, observed, predicted in zip(list_cell_exposures(family, n), d, q, strict=True)
    )


def compute_count_curve_cost(family, n, mean, curve, low, high, log_prior=None):
    """Return the exact cost of `curve`, which maps t to cells, with complex-step derivatives."""

    def compute_log_jeffreys(t):
        pairs = zip(list_cell_exposures(family, n), curve(t + 1e-200j), strict=True)
        return (
            np.log(sum(m * (q.imag * 1e200) ** 2 / np.maximum(q.real, 1e-300) for m, q in pairs))
            / 2
        )

    log_prior = log_prior or compute_log_jeffreys
    evidence = integrate_in_log_space(
        lambda t: log_prior(t) - compute_count_misfit(family, n, mean, curve(t)), low, high
    )
    return integrate_in_log_space(log_prior, low, high) - evidence


def assert_costs_close(actual, expected):
    """Assert the documented accuracy of exact costs with regions, counts, priors or unknown σ."""
    np.testing.assert_allclose(actual, expected, atol=1e-6, rtol=1e-9)
