"""Format results as text, for the page, command line, report, figures and methods paragraph."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats
from geometry.base.formatting import (
    format_count,
    format_list,
    format_number,
    format_point,
    format_quantity,
    format_ratio,
)
from geometry.families.family import Family
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.scene.data import Data, pool_rows
from geometry.scene.scene import Scene

NEGLIGIBLE_NATS = 0.05  # nats: odds of 1.05 to 1 are even, and a term this small explains nothing
ROW_KIND_LABELS = {
    "repeats": "pooled as repeats",
    "separate": "each with parameters of its own",
    "means": "each judged alone",
}


def get_favoured_side(log_odds: float) -> int | None:
    """Return the side of a pair, 0 or 1, that ``log_odds`` favour; None if even or undefined."""
    return int(log_odds < 0) if abs(log_odds) >= NEGLIGIBLE_NATS else None


def format_odds(log_odds: float, digits: int = 2) -> str:
    """Format ``log_odds`` as "3.2 to 1" for the favoured side, to ``digits`` significant digits."""
    return "outright" if math.isinf(log_odds) else f"{format_ratio(abs(log_odds), digits)} to 1"


def format_bayes_factor(log_bayes_factor: float, names: Sequence[str], digits: int = 2) -> str:
    """Format a pair's Bayes factor for the favoured model, such as "3.2 to 1 for Power".

    Parameters
    ----------
    log_bayes_factor : float
        Positive in favour of the first model.
    names : sequence of str
        The names of the pair.
    digits : int
        The number of significant digits.
    """
    if math.isnan(log_bayes_factor):
        return "undefined"
    if abs(log_bayes_factor) < NEGLIGIBLE_NATS / 10 ** (digits - 2):
        return "about 1"
    odds = "infinite" if math.isinf(log_bayes_factor) else format_odds(log_bayes_factor, digits)
    return f"{odds} for {names[int(log_bayes_factor < 0)]}"


def format_probability(probability: float) -> str:
    """Format ``probability`` to three decimals, without rounding it to 0 or 1."""
    if probability < 0.001:
        return "< 0.001"
    return "> 0.999" if probability > 0.999 else format_number(probability, ".3f")


class VoteCounts(NamedTuple):
    """The numbers of units, or verdicts, that favour each model of the pair, or neither."""

    first: int
    second: int
    neither: int

    @classmethod
    def from_log_odds(cls, log_odds: Floats) -> Self:
        first, second = (
            int((log_odds >= NEGLIGIBLE_NATS).sum()),
            int((log_odds <= -NEGLIGIBLE_NATS).sum()),
        )
        return cls(first, second, len(log_odds) - first - second)

    def format_counts(self, names: Sequence[str]) -> str:
        """Return "7 of 10 favour Power, 2 Exponential and 1 neither", the leader first."""
        (max_count, leader), (min_count, other) = sorted(
            zip(self, names, strict=False), key=lambda entry: -entry[0]
        )
        other_counts = [
            f"{count:,} {name}"
            for count, name in ((min_count, other), (self.neither, "neither"))
            if count
        ]
        return format_list(
            [
                f"{max_count:,} of {sum(self):,} favour{'s' * (max_count == 1)} {leader}",
                *other_counts,
            ]
        )


def format_mean(scene: Scene, mean: ArrayLike) -> str:
    """Format ``mean`` as counts at the scene's n, such as "14 of 30, 31 of 50", or as a point."""
    family, means = scene.family, np.asarray(mean, float)
    if not family.is_discrete:
        return format_point(mean, np.resize(scene.view.size, len(means)))
    if not family.is_one_sample:
        return ", ".join(map(family.text.format_condition_data, means, scene.trials))
    counts = [*means * scene.total_n, (1 - means.sum()) * scene.total_n]
    return f"{format_list(map(format_count, counts))} of {scene.total_n:,}"


def format_condition_totals(data: Data, family: Family) -> str:
    """Format the totals over all units, such as "control: 9 of 20; treated: 21 of 28"."""
    n, means, *_ = pool_rows(np.zeros(len(data.n), int), data.n, data.means)
    sds, totals = np.full(n.shape, np.nan), data.pooled
    if totals.squares is not None and totals.df is not None and data.rows == "repeats":
        df = totals.df.sum(axis=0)
        sds[0] = np.sqrt(totals.squares.sum(axis=0) / np.where(df > 0, df, np.nan))
    cells = zip(data.conditions, means[0], n[0], sds[0], strict=True)
    return "; ".join(
        f"{name}: {family.text.format_condition_data(*cell) if cell[1] else 'none'}"
        for name, *cell in cells
    )


def get_unit_noun(data: Data) -> str:
    return "unit" if "condition" in data.columns else "row"


def describe_data(
    data: Data, family: Family, unit_count: int | None, omit_row_kind: bool = False
) -> str:
    """Describe ``data``: each condition's totals, and how the table was interpreted.

    Parameters
    ----------
    data : Data
    family : Family
    unit_count : int or None
        The number of units, or None if it is unknown.
    omit_row_kind : bool
        Do not say how the units are combined.
    """
    parts = []
    if unit_count != 1:
        units = (
            "the rows" if unit_count is None else format_quantity(unit_count, get_unit_noun(data))
        )
        parts.append(units if omit_row_kind else f"{units}, {ROW_KIND_LABELS[data.rows]}")
    if family.is_one_sample:
        parts.append("categories of one sample")
    elif not data.paired and len(data.conditions) > 1:
        parts.append("independent conditions")
    elif len(data.conditions) > 1:
        parts.append("paired rows of independent counts" if family.is_discrete else "paired")
    return format_condition_totals(data, family) + f" ({'; '.join(parts)})" * bool(parts)


def format_correlations(noise: Gaussian, format_spec: str) -> str:
    """Format the range of the correlations of ``noise``, or their one value, by ``format_spec``."""
    extremes = dict.fromkeys(
        format_number(float(reduce(noise.rho)), format_spec) for reduce in (np.min, np.max)
    )
    return " to ".join(extremes)


def describe_noise_estimate(data: Data, noise: Family) -> str:
    """Describe the estimate of the noise, or return an empty string if there is none."""
    if not isinstance(noise, EstimatedGaussian):
        return ""
    note = "The exact results allow for the error in that estimate."
    if data.rows != "repeats" and data.count > 1:
        return f"Each {get_unit_noun(data)} has a σ of its own, estimated from its values. {note}"
    sigmas = dict.fromkeys(noise.estimated_sigma)
    values = f"σ = {format_list(format_number(sigma, '.4g') for sigma in sigmas)}"
    if data.has_covariance:
        values += f", and ρ = {format_correlations(noise, '.3f')}"
    if not noise.unknown.df:
        return f"Each model estimates σ from its residuals; the best gives {values}. {note}"
    return f"Estimated {values}, on {noise.unknown.df:,} degrees of freedom. {note}"
