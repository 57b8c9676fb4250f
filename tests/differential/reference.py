"""A case's exact cost and minimum misfit, from NumPy and SciPy alone."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.special import kl_div

from tests.differential.cases import compute_predictions
from tests.differential.quadrature import integrate_log


def to_parameters(case, coordinates):
    parameters = {}
    for (name, prior), u in zip(case.priors.items(), coordinates, strict=True):
        parameters[name] = prior.to_parameter(u)
        if prior.to_log_parameter:
            parameters[f"ln_{name}"] = prior.to_log_parameter(u)
    return parameters


def compute_misfit(case, parameters):
    """Return half of χ² or G². It is infinite where the formula overflows to NaN."""
    q = compute_predictions(case.formula, case.levels, parameters)
    n, d = (column.reshape(-1, *[1] * (q.ndim - 1)) for column in (case.n, case.means))
    with np.errstate(all="ignore"):
        if case.family == "binomial":
            terms = kl_div(d, q.clip(0, 1)) + kl_div(1 - d, 1 - q.clip(0, 1))
        elif case.family == "poisson":
            terms = kl_div(d, q.clip(0))
        else:
            terms = ((d - q) / case.sigma) ** 2 / 2
        return np.fmin((n * terms).sum(axis=0), np.inf)


def compute_log_jeffreys(case, parameters):
    """Return ln √det g, by complex-step derivatives and the Cauchy–Binet formula."""
    q = compute_predictions(case.formula, case.levels, parameters)
    variance = {"binomial": q * np.maximum(1 - q, 1e-16), "poisson": q}.get(case.family, 1)
    weights = np.sqrt(case.n.reshape(-1, *[1] * (q.ndim - 1)) / variance)
    scores, log_jacobian = [], 0
    for name in case.priors:
        value, log_value = parameters[name], parameters.get(f"ln_{name}")
        if log_value is None:
            shifted = {name: value + 1e-20j}
        else:  # differentiate by the logarithm
            shifted = {name: value * (1 + 1e-20j), f"ln_{name}": log_value + 1e-20j}
            log_jacobian = log_jacobian - log_value
        slopes = compute_predictions(case.formula, case.levels, parameters | shifted).imag * 1e20
        scores.append(np.nan_to_num(weights * slopes, posinf=0, neginf=0))
    if len(scores) == 1:
        return log_jacobian + np.log((scores[0] ** 2).sum(axis=0)) / 2
    first, second = scores
    pairs = combinations(range(len(q)), 2)
    minors = (first[i] * second[j] - first[j] * second[i] for i, j in pairs)
    return log_jacobian + np.log(sum(minor**2 for minor in minors)) / 2


def compute_reference(case, tolerance=1e-7):
    """Return the exact cost, and the minimum misfit found by descent from the best node."""
    best_nodes = []

    def compute_log_prior(*coordinates):
        pairs = zip(case.priors.values(), coordinates, strict=True)
        total = sum(prior.log_density(u) for prior, u in pairs)
        if case.is_jeffreys:
            total = total + compute_log_jeffreys(case, to_parameters(case, coordinates))
        return total

    def compute_log_joint(*coordinates):
        costs = compute_misfit(case, to_parameters(case, coordinates))
        index = costs.argmin()
        node = [np.broadcast_to(u, costs.shape).flat[index] for u in coordinates]
        best_nodes.append((costs.flat[index], node))
        if case.unknown:
            df, power = case.unknown
            costs = power * np.log1p(2 * costs / df)
        return compute_log_prior(*coordinates) - costs

    edges = [prior.edges for prior in case.priors.values()]
    log_mass = integrate_log(compute_log_prior, edges, tolerance)
    cost = log_mass - integrate_log(compute_log_joint, edges, tolerance)
    descent = minimize(
        lambda u: min(compute_misfit(case, to_parameters(case, u)), 1e300),
        min(best_nodes)[1],
        method="Nelder-Mead",
        bounds=[panels[[0, -1]] for panels in edges],
        options={"xatol": 1e-7, "fatol": 1e-9},
    )
    return cost, descent.fun
