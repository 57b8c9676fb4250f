"""The `Verdict`: which model a data set favours, by how much and why, as numbers and text."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.base.formatting import format_list, format_percent
from geometry.comparison.costs import compute_posteriors, subtract_costs
from geometry.evidence.fia import TERM_NAMES
from geometry.families.data_sets import DataSets
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.source_parser import JEFFREYS
from geometry.results.diagnostics.parameters import ParameterFindings, check_parameters
from geometry.results.formatting import NEGLIGIBLE_NATS, VoteCounts, format_odds, get_favoured_side
from geometry.results.reasons import PairMember, explain_preference
from geometry.results.summed_terms import SummedTerms, stack_terms
from geometry.scene.comparison import Comparison, compare
from geometry.scene.links import SceneSource
from geometry.scene.scene import Scene


class UnitSummary(NamedTuple):
    """The votes of one verdict's units, and the fraction that follow the pair's first model.

    ``low`` and ``high`` bound the 95% interval of that fraction, ``mixture_weight``.
    """

    votes: VoteCounts
    mixture_weight: float
    low: float
    high: float
    disagree: bool

    def format_summary(self, names: tuple[str, str]) -> str:
        """Return the votes and the mixture weight as text, given the pair's ``names``."""
        return (
            f"{self.votes.format_counts(names)}. The share of units that follow {names[0]} is "
            "estimated at "
            f"{self.mixture_weight:.0%} (95% interval: {self.low:.0%} to {self.high:.0%})."
        )


@dataclass(frozen=True)
class Verdict:
    """The result for data from ``unit_count`` units, each with parameters of its own.

    ``sums`` has each model's terms, summed over the units; the prior odds count once. Except
    for `posteriors`, `leader` and the start of `sentence`, all results refer to the scene's pair.
    """

    scene: Scene
    sums: tuple[SummedTerms, ...]
    unit_count: int = 1
    unknown_noise: UnknownNoise | None = None  # set if the noise is integrated out
    units: UnitSummary | None = None  # set if there are several units
    sigma_conflict: str = ""  # a sentence, if the data contradict a stated σ
    data: DataSets | None = field(default=None, repr=False, compare=False)  # of its units

    @classmethod
    def from_comparison(cls, comparison: Comparison) -> Self:
        """Build a verdict that treats each mean of ``comparison`` as one unit."""
        rows = np.array(
            [
                stack_terms(model).reshape(-1, len(SummedTerms._fields))
                for model in comparison.models
            ]
        )
        return cls.from_sums(comparison.scene, rows.sum(axis=1), comparison.means.data)

    @classmethod
    def from_sums(
        cls,
        scene: Scene,
        sums: ArrayLike,
        data: DataSets,
        units: UnitSummary | None = None,
        sigma_conflict: str = "",
    ) -> Self:
        """Build a verdict from terms that are already summed over the units.

        Parameters
        ----------
        scene : Scene
        sums : (models, fields) array_like
            The output of `stack_terms`, summed over the units of ``data``.
        data : DataSets
            One data set for each unit.
        units : UnitSummary, optional
            Given if there are several units.
        sigma_conflict : str
            A sentence, if the data contradict a stated σ.
        """
        rows = tuple(SummedTerms(*row) for row in np.asarray(sums, float).tolist())
        return cls(scene, rows, len(data), data.unknown_noise, units, sigma_conflict, data)

    @property
    def pair(self) -> tuple[SummedTerms, SummedTerms]:
        first, second = self.scene.pair_indices
        return self.sums[first], self.sums[second]

    @property
    def log_bayes_factor(self) -> float:
        return subtract_costs(self.pair[1].exact, self.pair[0].exact)

    @property
    def lpr_exact(self) -> float:
        return self.scene.log_prior_odds + self.log_bayes_factor

    @property
    def lpr_fia(self) -> float:
        return sum(self.steps.values())

    @property
    def posterior(self) -> float:
        """The exact posterior probability of the pair's first model, within the pair."""
        return float(expit(self.lpr_exact))

    @property
    def posteriors(self) -> Floats:
        costs = np.stack([summed.exact for summed in self.sums], axis=-1)
        return compute_posteriors(costs, self.scene.probabilities)

    @property
    def steps(self) -> dict[str, float]:
        """The contributions of the prior odds and of each term to the FIA LPR."""
        first, second = self.pair
        terms = {
            term: subtract_costs(getattr(second, term), getattr(first, term)) for term in TERM_NAMES
        }
        return {"prior": self.scene.log_prior_odds} | terms

    @property
    def remainder(self) -> float:
        """The exact log Bayes factor minus the sum of the five terms."""
        return subtract_costs(self.pair[1].remainder, self.pair[0].remainder)

    @property
    def parts(self) -> dict[str, float]:
        """The five terms and the remainder, which sum to the log Bayes factor."""
        return {term: self.steps[term] for term in TERM_NAMES} | {"remainder": self.remainder}

    @property
    def winner(self) -> int | None:
        """The index of the pair's favoured model, or None if the odds are even or undefined."""
        side = get_favoured_side(self.lpr_exact)
        return None if side is None else self.scene.pair_indices[side]

    @property
    def leader(self) -> int | None:
        """The index of the most probable of all models, or None if none is clearly so."""
        if len(self.sums) == 2:
            return self.winner
        return leaders[0] if len(leaders := self._leaders) == 1 else None

    @property
    def _leaders(self) -> list[int]:
        """The indices of the most probable model and of any with about even odds against it."""
        posteriors = self.posteriors
        return np.flatnonzero(math.exp(NEGLIGIBLE_NATS) * posteriors > posteriors.max()).tolist()

    @property
    def sentence(self) -> str:
        """The verdict as text, after any conflict with the stated σ or among the units.

        Any conflict with a prior, and any pile-up at an end of a range, follows it.
        """
        disagreement = ""
        if self.units and self.units.disagree:
            votes = self.units.votes.format_counts(self.scene.pair_names)
            disagreement = f"The units disagree: {votes}. Suppose that all follow one model."
        sentences = [self.sigma_conflict, disagreement, self._summed_sentence]
        for findings in self.findings.values():
            sentences += [*findings.describe_conflict(), *findings.describe_pile_ups()]
        return " ".join(filter(None, sentences))

    @lazy
    def findings(self) -> dict[int, ParameterFindings]:
        """The checks of the pair's ranges and priors, by the model's index."""
        assert self.data is not None
        codes = np.zeros(len(self.data), int)
        return {
            index: check_parameters(self.scene, index, self.data, codes, self.sums[index])
            for index in self.scene.pair_indices
        }

    @property
    def _summed_sentence(self) -> str:
        """The pair's verdict, after a sentence on the leader if that is outside the pair."""
        if request := self.sigma_request:
            return request
        posteriors = self.posteriors
        if len(posteriors) == 2:
            return self._pair_sentence
        clause = self._pair_sentence[0].lower() + self._pair_sentence[1:]
        if not math.isnan(self.lpr_exact):
            clause = f"the comparison {clause}"
        pair_sentence = f"Between {' and '.join(self.scene.pair_names)}, {clause}"
        leaders = self._leaders
        if not leaders or set(leaders) & set(self.scene.pair_indices):
            return pair_sentence
        names = format_list(self.scene.names[index] for index in leaders)
        verb, qualifier = ("is", "") if len(leaders) == 1 else ("are", "about ")
        probability_text = (
            f"{qualifier}{format_percent(posteriors[leaders[0]])}{' each' if qualifier else ''}"
        )
        return f"{names} {verb} the most probable, at {probability_text}. {pair_sentence}"

    @property
    def sigma_request(self) -> str:
        """A request for σ if a model fits exactly, so that its evidence diverges; or else ""."""
        models = zip(self.scene.names, self.sums, strict=True)
        names = [
            name for name, summed in models if self.unknown_noise and np.isnan(summed.exact).any()
        ]
        if not names:
            return ""
        return (
            f"{format_list(names)} pass{'es' * (len(names) == 1)} through every point, which "
            "leaves nothing to estimate the noise from. State σ to get a Bayes factor."
        )

    @property
    def _pair_sentence(self) -> str:
        if math.isnan(self.lpr_exact):
            return "Neither model can produce these data."
        if self.winner is None:
            return "Favours neither model: the odds are about even."
        sign = 1 if self.lpr_exact > 0 else -1
        winner, loser = map(self._build_pair_member, self.scene.pair_indices[::sign])
        explanation = explain_preference(
            winner, loser, sign * self.scene.log_prior_odds, self.unit_count
        )
        odds = format_odds(self.lpr_exact)
        if winner.name[-1].isdigit() and odds[0].isdigit():
            odds = f"by {odds}"  # or "Model 1 2.3 to 1" would read as 12.3
        return f"Favours {winner.name} {odds}: {explanation}."

    def _build_pair_member(self, index: int) -> PairMember:
        name, (shape, prior, _) = self.scene.names[index], self.scene.specs[index]
        has_conflict = self.findings[index].has_conflict
        return PairMember(name, self.sums[index], shape.dimension, prior == JEFFREYS, has_conflict)

    @property
    def caveats(self) -> list[str]:
        """Sentences on the pair's cut-off best fits, failed checks and undefined FIA terms."""
        notes = []
        for index in self.scene.pair_indices:
            name, summed = self.scene.names[index], self.sums[index]
            is_typed = bool(self.scene.models[index].parameters)
            if not math.isfinite(summed.exact):  # the sentence says why
                continue
            if location := self._describe_cut_off(index):
                notes.append(
                    f"{name}’s best fit lies {location}, "
                    "so the verdict depends on where that model was cut off."
                )
            notes += self.findings[index].failures
            if is_typed and math.isnan(summed.curvature + summed.boundary):
                notes.append(
                    f"FIA is undefined for {name}: its best fit is no single peak in its "
                    "parameters, but a ridge, a fold or a limit."
                )
            elif math.isnan(summed.volume):
                notes.append(
                    f"FIA is undefined for {name}: its prior’s density is zero or infinite at the "
                    "best fit, once measured against the Fisher information."
                )
            elif math.isnan(summed.fia):
                notes.append(f"FIA is undefined for {name}: the data lie at a centre of curvature.")
        return notes

    def _describe_cut_off(self, index: int) -> str:
        """Return a phrase for where model ``index`` is cut off at its best fit, or else "".

        The phrase names the parameter, if the model has named ones.
        """
        summed, findings = self.sums[index], self.findings[index]
        if findings.ends and (summed.cut_off or findings.describe_pile_ups()):
            return ", and ".join(findings.describe_best_fits())
        if not summed.cut_off:
            return ""
        count_text = f" for {summed.cut_off:,.0f} of {self.unit_count:,} units" * (
            self.unit_count > 1
        )
        return ("at an end" if summed.end_count else "on its edge") + count_text


def verdict_at(scene: SceneSource, mean: ArrayLike) -> Verdict:
    """Return the verdict for one mean of ``scene.n`` observations.

    Parameters
    ----------
    scene : Scene, str, path or dict
        Anything that `load_scene` accepts.
    mean : (conditions,) array_like
        For counts, count / n.

    Raises
    ------
    InputError
        If ``mean`` is not a single valid mean.
    """
    comparison = compare(scene, mean)
    if comparison.means.shape:
        shape = comparison.means.points.shape
        raise InputError(f"should be one number for each condition, not shape {shape}", "mean")
    return Verdict.from_comparison(comparison)
