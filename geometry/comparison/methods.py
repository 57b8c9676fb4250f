"""The registry of methods. Each maps one model's fit to a cost: minus log evidence, in nats."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.limits import MAX_LATTICE
from geometry.comparison.model_costs import ModelCosts
from geometry.comparison.problem import Problem
from geometry.evidence.spec import build_model
from geometry.formulas.source_parser import JEFFREYS

TWO_PARAMETERS_REASON = "not defined for two parameters"
_CONDITION_COUNT_REASON = "defined only for two conditions"
_UNKNOWN_NOISE_REASON = "defined only for a stated σ"


def explain_never_undefined(problem: Problem) -> str:
    """Return an empty reason, for a method or quantity that is defined for every problem."""
    return ""


class Method(NamedTuple):
    """An entry of `METHODS`, from which its maps, decision boundary and scores are derived.

    ``explain_undefined`` returns the reason why the method is undefined for a problem's
    pair at all data, or an empty string.
    """

    label: str
    summary: str
    cost: Callable[[ModelCosts], Floats]
    colour: str  # of its lines
    dash: tuple[int, ...]
    is_common: bool = False  # if False, it is listed only under "More methods"
    explain_undefined: Callable[[Problem], str] = explain_never_undefined


def _sum_leading_terms(model: ModelCosts) -> Floats:
    """Return the sum of the misfit, dimensionality and volume terms."""
    return model.terms.misfit + model.terms.dimensionality + model.terms.volume


def explain_undefined_peaks(problem: Problem) -> str:
    """Return why the all-peaks method is undefined for the pair, or an empty string."""
    specs = [problem.specs[index] for index in problem.pair_indices]
    reasons = {
        _CONDITION_COUNT_REASON: len(problem.conditions) != 2,
        _UNKNOWN_NOISE_REASON: bool(problem.family.unknown_noise),
        "not defined for counts": problem.family.is_discrete,
        TWO_PARAMETERS_REASON: any(spec.shape.dimension == 2 for spec in specs),
        "defined only for Jeffreys’ prior": any(
            spec.shape.dimension and spec.prior != JEFFREYS for spec in specs
        ),
    }
    return next((reason for reason, is_applicable in reasons.items() if is_applicable), "")


def _explain_undefined_nml(problem: Problem) -> str:
    """Return why NML is undefined for the pair, or an empty string."""
    family, models = (
        problem.family,
        [build_model(problem.specs[index]) for index in problem.pair_indices],
    )
    if len(problem.conditions) != 2:
        return _CONDITION_COUNT_REASON
    if family.unknown_noise:
        return _UNKNOWN_NOISE_REASON
    planes = [model.plane for model in models if model.dimension]
    if not all(planes):
        return "not defined for more than two parameters"
    if family.is_discrete and not all(
        family.geometry.build_lattice(problem.trials, plane.extent) for plane in planes if plane
    ):
        return f"not summed past {MAX_LATTICE:,} possible data sets"
    return ""


METHODS: dict[str, Method] = {
    "exact": Method(
        "Exact",
        "Bayes’ rule itself: the likelihood, averaged over the whole prior.",
        lambda m: m.exact,
        *("#1c2430", ()),
        is_common=True,
    ),
    "fia": Method(
        "FIA",
        "The Fisher Information Approximation: misfit plus four penalties, for dimensionality, "
        "volume, curvature and boundary (Eq. 45).",
        lambda m: m.terms.cost,
        *("#7b3294", (6, 3)),
        is_common=True,
    ),
    "fia_large_n": Method(
        "Large-N FIA",
        "FIA with the boundary term’s limit for many observations (Eq. 50).",
        lambda m: _sum_leading_terms(m) + m.local_terms.large_n,
        *("#c2579a", (2, 2)),
    ),
    "laplace": Method(
        "Laplace",
        "Laplace’s approximation: FIA without the boundary term.",
        lambda m: _sum_leading_terms(m) + m.terms.curvature,
        *("#8a7300", (8, 2, 2, 2)),
    ),
    "all_peaks": Method(
        "All peaks",
        "FIA’s expansion at every local best fit, each over its own basin.",
        lambda m: m.peak_costs.all,
        *("#11875d", (4, 2)),
        explain_undefined=explain_undefined_peaks,
    ),
    "rissanen": Method(
        "Rissanen",
        "Misfit + (d/2) ln(N/2π) + ln(Fisher volume), which MPTinR calls FIA.",
        lambda m: m.terms.misfit + m.terms.dimensionality + m.log_volume,
        *("#7a4420", (8, 2, 4, 2)),
    ),
    "nml": Method(
        "NML",
        "Normalised maximum likelihood: misfit plus the log of how many data sets a model can fit.",
        lambda m: m.terms.misfit + m.log_normaliser,
        *("#3b3fc4", (3, 4)),
        explain_undefined=_explain_undefined_nml,
    ),
    "bic": Method(
        "BIC",
        "The Bayesian information criterion: misfit + (d/2) ln N, for d parameters.",
        lambda m: m.terms.misfit + m.dimension * np.log(m.n) / 2,
        *("#5d6878", (10, 4)),
        is_common=True,
    ),
    "aic": Method(
        "AIC",
        "Akaike’s information criterion: misfit + d, for d parameters.",
        lambda m: m.terms.misfit + m.dimension,
        *("#a3132c", (1, 3)),
        is_common=True,
    ),
    "ml": Method(
        "Max. likelihood",
        "The best fit alone, with no penalty.",
        lambda m: m.terms.misfit,
        *("#008b99", (5, 2, 1, 2, 1, 2)),
        is_common=True,
    ),
}


def get_method(name: str) -> Method:
    """Return ``METHODS[name]``, or raise an `InputError` that lists the valid names."""
    if name not in METHODS:
        raise InputError(f"unknown method {name!r:.60}; the methods are {', '.join(METHODS)}")
    return METHODS[name]
