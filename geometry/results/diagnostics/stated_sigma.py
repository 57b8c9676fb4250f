"""Test a stated σ against the spread of the data, in both directions."""

import numpy as np
from scipy.special import chdtr, chdtrc

from geometry.base.arrays import Floats
from geometry.base.formatting import format_number
from geometry.base.limits import MIN_DF
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE
from geometry.scene.data import Data

# A curved model's residuals are only roughly χ², which many units would expose. So they test σ
# only with this many more means than parameters in each unit, and only if under this ratio to it.
_MIN_SPARE_MEANS, _MAX_SMALL_RATIO = 2, 0.7


def describe_sigma_conflict(
    family: Family, units: Data, misfits: Floats, dimensions: list[int]
) -> str:
    """Return a sentence if the data contradict a stated σ, or else an empty string.

    Parameters
    ----------
    family : Family
        The stated noise. Only Gaussian noise is tested.
    units : Data
        The evaluated units: pooled repeats, or the units that have parameters of their own.
    misfits : (models,) array
        Each model's minimum misfit, summed over the units.
    dimensions : list of int
        Each model's number of free parameters.
    """
    if not isinstance(family, Gaussian):
        return ""
    squares = df = np.zeros(len(family.sigma))
    if units.squares is not None and units.df is not None:
        squares, df = units.squares.sum(axis=0) / np.square(family.sigma), units.df.sum(axis=0)
    mean_counts = np.count_nonzero(units.n, axis=1)
    spare_counts = mean_counts[:, None] - dimensions
    residual_df = df.sum() + spare_counts.sum(axis=0)
    if df.sum() >= MIN_DF or residual_df.min() < MIN_DF or spare_counts.min() < _MIN_SPARE_MEANS:
        return _describe_spread(family, units, squares, df)
    total_df = df.sum() + mean_counts.sum()
    return _describe_residuals(family, squares.sum() + 2 * misfits, residual_df, total_df)


def _describe_spread(family: Gaussian, units: Data, squares: Floats, df: Floats) -> str:
    """Test each condition's repeats and, if the conditions are independent, all together."""
    tests = [
        (squares[index], df[index], f" in {units.conditions[index]}", [family.sigma[index]])
        for index in np.flatnonzero(df * (len(df) > 1))
    ]
    if not family.requires_equal_n and df.any():
        tests.insert(0, (squares.sum(), df.sum(), "", [*family.sigma]))
    for test_squares, test_df, location, sigmas in tests:
        if _compute_p_values(test_squares, test_df) < FALSE_ALARM_RATE / len(tests):
            ratio = float(np.sqrt(test_squares / test_df))
            advice = "Estimate the noise, or correct σ"
            if ratio > 1 and units.count > len(units.n):
                advice += "; if each row is a different subject or item, read them as “separate”"
            return _format_conflict(sigmas, ratio, f"the repeats{location}", advice)
    return ""


def _describe_residuals(family: Gaussian, squares: Floats, df: Floats, total_df: float) -> str:
    """Without repeats, σ is contradicted if the residuals of every model reject it.

    A fit at the end of a range uses no degree of freedom, so the upper tail takes ``total_df``.
    """
    ratios = np.sqrt(squares / df)
    is_too_large = chdtrc(total_df, squares) < FALSE_ALARM_RATE / 2
    is_too_small = (chdtr(df, squares) < FALSE_ALARM_RATE / 2) & (ratios < _MAX_SMALL_RATIO)
    if not (is_too_large | is_too_small).all():
        return ""
    ratio = float(ratios.min())
    advice = "Estimate the noise, or correct σ" + ", unless no model is right" * (ratio > 1)
    return _format_conflict([*family.sigma], ratio, "the best fit’s residuals", advice)


def _compute_p_values(squares: Floats, df: Floats) -> Floats:
    """Return two-sided χ² p-values. A few rounded values are too often equal to test for less."""
    return 2 * np.minimum(chdtrc(df, squares), np.where(df >= MIN_DF, chdtr(df, squares), 1))


def _format_conflict(sigmas: list[float], ratio: float, subject: str, advice: str) -> str:
    if len(set(sigmas)) > 1:
        stated, observed = "σ", f"spread {format_number(ratio, '.3g')} times as far as it says"
    else:
        stated = f"σ = {format_number(sigmas[0], '.3g')}"
        observed = f"have an SD of {format_number(ratio * sigmas[0], '.3g')}"
    return f"The data contradict the stated {stated}: {subject} {observed}. {advice}."
