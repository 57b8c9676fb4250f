"""Baseline implementations of the exact cost in plain NumPy, Numba and SciPy."""

import warnings

import numba
import numpy as np
from scipy.integrate import cubature, quad
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import logsumexp, rel_entr

NODE_COUNT = 512


def build_spline(shape):
    points = np.array(shape.points)
    return CubicSpline(
        np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T) ** 0.5)),
        points,
        bc_type="natural",
    )


def compute_nodes(shape):
    curve = build_spline(shape)
    t = (np.arange(NODE_COUNT) + 0.5) / NODE_COUNT * curve.x[-1]
    speed = np.hypot(*curve(t, 1).T)
    return *curve(t).T.copy(), np.log(speed / speed.sum())


def integrate_with_numpy(shape, n, xs, ys):
    """Return the costs on the grid `xs` × `ys`, by broadcasting and logsumexp, row by row."""
    mx, my, log_weights = compute_nodes(shape)
    return -np.array(
        [
            logsumexp(log_weights - n / 2 * ((xs[:, None] - mx) ** 2 + (y - my) ** 2), axis=1)
            for y in ys
        ]
    )


@numba.njit(fastmath=True)
def _sum_over_nodes(mx, my, log_weights, n, xs, ys):
    costs, exponents = np.empty((len(ys), len(xs))), np.empty(len(mx))
    for j, y in enumerate(ys):
        for i, x in enumerate(xs):
            for k in range(len(mx)):
                exponents[k] = log_weights[k] - n / 2 * ((x - mx[k]) ** 2 + (y - my[k]) ** 2)
            max_exponent, total = exponents.max(), 0.0
            for exponent in exponents:
                total += np.exp(exponent - max_exponent)
            costs[j, i] = -max_exponent - np.log(total)
    return costs


def integrate_with_numba(shape, n, xs, ys):
    return _sum_over_nodes(*compute_nodes(shape), n, xs, ys)


def integrate_with_quad(shape, n, xs, ys):
    curve = build_spline(shape)

    def integrate_likelihood(x, y, n):
        def evaluate_integrand(t):
            return np.exp(-n / 2 * np.sum((curve(t) - (x, y)) ** 2)) * np.hypot(*curve(t, 1))

        return quad(evaluate_integrand, 0, curve.x[-1])[0]

    with warnings.catch_warnings(action="ignore"):
        return np.log(integrate_likelihood(0, 0, 0)) - np.log(
            [[integrate_likelihood(x, y, n) for x in xs] for y in ys]
        )


# The two laws of `law-forgetting`, each with a uniform prior on `PARAMETER_BOUNDS`.

DELAYS, PARAMETER_BOUNDS = np.array([1, 3, 6, 9, 12, 18]), np.array([[0.0, 0], [1, 2]])
FORGETTING_LAWS = (lambda a, b: a * DELAYS**-b), (lambda a, b: a * np.exp(-b * DELAYS))


def compute_misfit(law, parameters, means, n):
    probabilities = law(parameters[..., :1], parameters[..., 1:])
    return n * (rel_entr(means, probabilities) + rel_entr(1 - means, 1 - probabilities)).sum(
        axis=-1
    )


def integrate_with_cubature(law, means, n, bounds=PARAMETER_BOUNDS, min_misfit=0.0):
    result = cubature(
        lambda parameters: np.exp(min_misfit - compute_misfit(law, parameters, means, n)),
        *bounds,
        rtol=1e-6,
    )
    with np.errstate(divide="ignore"):
        return min_misfit - np.log(
            result.estimate / np.prod(PARAMETER_BOUNDS[1] - PARAMETER_BOUNDS[0])
        )


def integrate_near_best_fit(law, means, n):
    """Return the cost by cubature on small bounds around the best fit: accurate at any `n`."""
    grid = np.stack(np.meshgrid(*np.linspace(*PARAMETER_BOUNDS, 200)[1:-1].T), axis=-1).reshape(
        -1, 2
    )
    start = grid[compute_misfit(law, grid, means, n).argmin()]
    best_fit = minimize(
        lambda parameters: compute_misfit(law, parameters, means, n),
        start,
        method="Nelder-Mead",
        bounds=PARAMETER_BOUNDS.T,
        tol=1e-8,
    )
    bounds = (best_fit.x + np.array([[-12], [12]]) / np.sqrt(n)).clip(*PARAMETER_BOUNDS)
    return integrate_with_cubature(law, means, n, bounds, best_fit.fun)


def integrate_slice_with_numpy(law, means, n, axes, xs, ys, order=64):
    """Return a slice's costs by Gauss–Legendre quadrature, summing delays outside `axes` once."""
    x, weights = np.polynomial.legendre.leggauss(order)
    a, b = np.meshgrid((1 + x) / 2, (1 + x) ** 2 / 2)  # denser nodes at small b
    probabilities = law(a.reshape(-1, 1), b.reshape(-1, 1)).T

    def compute_misfits(proportions, probabilities):
        return n * (
            rel_entr(proportions, probabilities) + rel_entr(1 - proportions, 1 - probabilities)
        )

    log_weights = np.log(np.outer(weights * (1 + x), weights).ravel() / 4)
    log_weights = log_weights - np.delete(
        compute_misfits(means[:, None], probabilities), axes, axis=0
    ).sum(axis=0)
    probabilities = probabilities[[*axes]]
    row_log_weights = log_weights - compute_misfits(xs[:, None], probabilities[0])
    return -np.array(
        [logsumexp(row_log_weights - compute_misfits(y, probabilities[1]), axis=1) for y in ys]
    )
