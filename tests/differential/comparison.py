"""Compare `geometry`'s cost and best fit for one case with the reference."""

from typing import NamedTuple

import numpy as np

from geometry import InputError, load_scene
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from tests.differential.reference import compute_misfit


class NoiseLikelihood(NamedTuple):
    """A stub of unknown noise, with only the attributes that the integrals read."""

    df: float
    power: float


class Outcome(NamedTuple):
    """``status`` is right, refused or wrong."""

    status: str
    detail: str
    cost_error: float = 0.0
    misfit_error: float = 0.0


def build_case_model(case):
    parameters = [{"name": name} | prior.fields for name, prior in case.priors.items()]
    model = {"source": {"law": case.formula, "parameters": parameters}}
    is_count = case.family in ("binomial", "poisson")
    fields = {
        "version": 3,
        "models": [model | {"prior": "jeffreys" if case.is_jeffreys else "flat"}] * 2,
        "conditions": {"name": "t", "values": case.levels.tolist()},
        "noise": {"family": case.family} if is_count else {"sigma": case.sigma},
        "view": {"x": [0, case.sigma], "y": [0, case.sigma]},  # a vague prior has too wide a view
        "n": case.n.tolist(),
    }
    return build_model(load_scene(fields).specs[0])


def compare_case(case, expected_cost, expected_misfit):
    """Compare with the reference. The best fit must be no worse, and must reproduce its misfit."""
    data, scale = DataSets.from_means(case.means, case.n), 1.0
    if case.unknown:  # the best fit is taken at the estimate of the noise
        df, power = case.unknown
        scale = 2 * power / (df + 2 * expected_misfit)
    case, expected_misfit = case._replace(n=scale * case.n), scale * expected_misfit
    scaled_data = DataSets.from_means(case.means, case.n)
    try:
        model = build_case_model(case._replace(n=data.n[0]))
        cost = model.integrals.compute_costs(data, case.unknown and NoiseLikelihood(*case.unknown))[
            0
        ]
        misfit = model.compute_local_terms(scaled_data).misfit[0]
        best_fit = model.find_best_parameters(scaled_data)[:, 0]
    except InputError as error:
        return Outcome("refused", str(error))
    cost_error, misfit_error = abs(cost - expected_cost), max(misfit - expected_misfit, 0)
    if np.isfinite(best_fit).all() and not np.array_equal(
        best_fit, [0, 0]
    ):  # 0^0 has no single limit
        # A parameter of 0 denotes its limit, where the formula may be 0/0.
        parameters = dict(zip(case.priors, np.where(best_fit == 0, 1e-100, best_fit), strict=True))
        misfit_error = max(misfit_error, abs(compute_misfit(case, parameters) - misfit))
    is_correct = cost_error <= 1e-5 + 1e-8 * expected_cost
    is_correct &= misfit_error <= 1e-4 + 1e-8 * expected_misfit
    detail = (
        f"cost {cost:.7f}, expected {expected_cost:.7f}; "
        f"misfit {misfit:.6f} at {best_fit}, expected {expected_misfit:.6f}"
    )
    return Outcome("right" if is_correct else "wrong", detail, cost_error, misfit_error)
