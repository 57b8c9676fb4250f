"""Explain in a clause why one model is favoured, consistently with the exact costs."""

import math
from typing import NamedTuple

from geometry.base.formatting import format_ratio
from geometry.results.formatting import NEGLIGIBLE_NATS
from geometry.results.summed_terms import SummedTerms

_MULTIPLE_NAMES = {2: "twice", 3: "three times", 4: "four times", 5: "five times"}
_EXTRA_PARAMETERS = {
    (0, 1): "a free parameter",
    (0, 2): "two free parameters",
    (1, 2): "a second free parameter",
}


class PairMember(NamedTuple):
    name: str
    summed: SummedTerms
    dimension: int
    has_jeffreys_prior: bool
    has_prior_conflict: bool = False


def explain_preference(
    winner: PairMember, loser: PairMember, log_prior_odds: float, unit_count: int
) -> str:
    """Split the exact LPR into misfit, prior odds and Occam factors, and describe the largest.

    Parameters
    ----------
    winner, loser : PairMember
    log_prior_odds : float
        In favour of ``winner``.
    unit_count : int
        The number of units that the terms are summed over.

    Returns
    -------
    str
        A clause for the verdict's sentence, such as "it fits better".
    """
    if math.isinf(loser.summed.exact):
        return f"{loser.name} cannot produce these data"
    fit_gain = loser.summed.misfit - winner.summed.misfit
    occam_gain = loser.summed.exact - winner.summed.exact - fit_gain
    if fit_gain >= max(log_prior_odds, occam_gain, NEGLIGIBLE_NATS):
        return "it fits better"
    subject, predicate = loser, "was less likely beforehand"
    if occam_gain > log_prior_odds:
        subject, predicate = _explain_occam_factor(winner, loser, occam_gain, unit_count)
    if abs(fit_gain) < NEGLIGIBLE_NATS:
        return f"both fit about as well, but {subject.name} {predicate}"
    clause = predicate if subject is loser else f"{subject.name} {predicate}"
    if fit_gain < 0:
        return f"{loser.name} fits better, but {clause}"
    return f"{loser.name} fits worse and, above all, {clause}"


def _explain_occam_factor(
    winner: PairMember, loser: PairMember, occam_gain: float, unit_count: int
) -> tuple[PairMember, str]:
    """Return a subject and predicate that explain the winner's larger exact Occam factor.

    ``occam_gain`` is the log ratio of the factors, in nats. An FIA term is named only if it
    favours the winner by more than FIA's own error. Below N = 2π, dimensionality favours the
    model with more parameters, so it is never named there.
    """
    if loser.has_prior_conflict:
        return loser, "puts almost none of its prior near its best fit"
    winner_terms, loser_terms = winner.summed, loser.summed
    extra_parameters = _EXTRA_PARAMETERS.get((winner.dimension, loser.dimension))
    is_penalised = extra_parameters and loser_terms.dimensionality > winner_terms.dimensionality
    if is_penalised and not winner.dimension:
        return loser, f"pays for {extra_parameters}"
    gains = {
        "size": loser_terms.dimensionality
        + loser_terms.volume
        - winner_terms.dimensionality
        - winner_terms.volume,
        "curvature": loser_terms.curvature - winner_terms.curvature,
        "boundary": loser_terms.boundary - winner_terms.boundary,
    }
    cause = max(gains, key=gains.__getitem__)
    if abs(sum(gains.values()) - occam_gain) < gains[cause]:
        if cause == "size" and is_penalised:
            return loser, f"pays for {extra_parameters}"
        if cause == "size" and loser_terms.volume > winner_terms.volume:
            if not (winner.has_jeffreys_prior and loser.has_jeffreys_prior):
                return loser, "puts less of its prior near its best fit"
            if winner.dimension == loser.dimension:
                return loser, _describe_size_ratio(gains[cause] / unit_count, loser.dimension)
            if extra_parameters:
                return loser, "spreads its bets more widely"
        if cause == "curvature" and loser_terms.curvature >= -winner_terms.curvature:
            return loser, "bends away from the data"
        if cause == "curvature":
            return winner, "curves around the data"
        if cause == "boundary" and loser_terms.boundary >= -winner_terms.boundary:
            return loser, f"has its best fit {_describe_fit_location(loser)}"
    return loser, "has a smaller share of places that fit nearly as well as its best"


def _describe_fit_location(member: PairMember) -> str:
    if member.dimension == 2:
        return "at or near its edge"
    return (
        "at a corner"
        if member.summed.corner_count > member.summed.end_count
        else "at or near an end"
    )


def _describe_size_ratio(log_ratio: float, dimension: int) -> str:
    ratio = math.exp(log_ratio)
    adjective, comparative = ("long", "longer") if dimension == 1 else ("large", "larger")
    if ratio < 1.5:
        return f"is {format_ratio(math.log(100 * math.expm1(log_ratio)))}% {comparative}"
    if round(ratio) in _MULTIPLE_NAMES and abs(ratio - round(ratio)) < 0.05:
        return f"is {_MULTIPLE_NAMES[round(ratio)]} as {adjective}"
    return f"is {format_ratio(log_ratio)} times as {adjective}"
