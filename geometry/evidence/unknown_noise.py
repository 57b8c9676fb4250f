"""Exact costs under unknown noise, from a model's costs under known noise.

With λ the reference σ² over the true one, the likelihood is the Gaussian one at λn observations,
integrated over λ^(power − 1)·exp(−λS/2).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammainccinv

from geometry.base.arrays import Floats, Integers, split_by_code
from geometry.evidence.bayes_model import BayesModel
from geometry.families.beta_factors import compute_log_gamma_peak
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.law import Law

# Takes ln λ and row indices, and returns those rows' known-noise costs at λn observations.
KnownCosts = Callable[[float, Integers], Floats]

_NEGLIGIBLE = 19.0  # nats below the sum, at which a sweep over λ ends
_UPPER_TAIL = 1e-12  # of the gamma distribution that bounds the integrand
# The trapezoid rule errs by under 1e-8 on a normal peak whose SD is a step. The squares of its
# nodes' weights then add up to 0.28.
_MAX_CONCENTRATION = 0.3
_MAX_HALVINGS = 12
_VANISHING_SQUARES = 1e-10  # relative to Q: replaces S = 0 where S must be positive
# Relative errors of a best fit's residuals: from its search, and from rounding the means.
_SEARCH_ERROR, _ROUNDING_ERROR = 1e-7, 1e-13


def compute_misfit_floor(family: Family, data: DataSets) -> Floats:
    """Return the misfit under which a fit passes through every mean, to rounding."""
    centres = np.average(data.means, axis=1, weights=data.n)[:, None]
    centre_misfits, zero_misfits = (
        family.compute_misfits(data, origin) for origin in (centres, 0 * centres)
    )
    return _SEARCH_ERROR**2 * centre_misfits + _ROUNDING_ERROR**2 * zero_misfits + 1e-14


def mask_exact_fits(misfits: Floats, family: Family, data: DataSets) -> Floats:
    """Return ``misfits`` with NaN where S + Q is zero, so that the integral over σ diverges."""
    assert data.unknown_noise
    if np.all(data.unknown_noise.squares > 0):
        return misfits
    is_exact = (data.unknown_noise.squares == 0) & (misfits <= compute_misfit_floor(family, data))
    return np.where(is_exact, np.nan, misfits)


def find_reference_misfits(model: BayesModel, data: DataSets) -> Floats:
    """Return the minimum misfits at the reference σ, with NaN where the evidence diverges."""
    return mask_exact_fits(model.find_best_fits(data)[0], model.family, data)


def rescale_to_own_sigma(law: Law, family: Family, data: DataSets) -> tuple[Law, Family, DataSets]:
    """Return a law in σ, its family and one unit's data, with that unit's σ̂ as the reference."""
    unknown = data.unknown_noise
    assert law.at_sigma and family.common_sigma and unknown
    ratio = float(np.ravel(unknown.variance_ratio)[0])
    if not (ratio and np.all(unknown.df)):
        return law, family, data
    sigma = family.common_sigma * math.sqrt(ratio)
    rescaled = replace(data, unknown_noise=unknown._replace(variance_ratio=1.0))
    return law.at_sigma(sigma), Gaussian(sigma=(sigma,) * data.means.shape[1]), rescaled


def split_by_likelihood(
    data: DataSets, misfits: Floats
) -> Iterator[tuple[Integers, DataSets, UnknownNoise, Floats]]:
    """Rescale each row's n so that rows of one power share the likelihood (1 + Q/f)^(−power).

    Parameters
    ----------
    data : DataSets
        Data sets with unknown noise.
    misfits : (count,) float array
        The minimum misfits, which are read only where S = 0.

    Yields
    ------
    rows : int array
        The indices of one group of data sets.
    rescaled : DataSets
        Their data, with n rescaled.
    noise : UnknownNoise
        Their shared noise, with scalar fields.
    offsets : float array
        The amounts to add to their costs.
    """
    unknown = data.unknown_noise
    assert unknown
    powers, squares = (
        np.broadcast_to(values, len(data)) for values in (unknown.power, unknown.squares)
    )
    positive_squares = np.where(squares > 0, squares, 2 * _VANISHING_SQUARES * misfits)
    offsets = powers * np.log(positive_squares / unknown.reference_squares)
    keys = np.where(squares > 0, powers, -powers)
    for rows in split_by_code(np.unique(keys, return_inverse=True)[1], np.arange(len(data))):
        total_df = 2 * float(powers[rows[0]])
        df = total_df * (1 if squares[rows[0]] else _VANISHING_SQUARES)
        rescaled = data.select_rows(rows).scale_n(df / positive_squares[rows])
        yield (
            rows,
            replace(rescaled, unknown_noise=None),
            UnknownNoise(df, total_df - df),
            offsets[rows],
        )


def integrate_student_likelihood(model: BayesModel, data: DataSets) -> Floats:
    """Return the exact costs of a ``model`` that `has_student_costs`, in one pass for each row."""
    assert data.unknown_noise
    has_spread = np.all(data.unknown_noise.squares > 0)
    misfits = np.zeros(len(data)) if has_spread else find_reference_misfits(model, data)
    costs, valid = np.full(len(data), np.nan), np.flatnonzero(np.isfinite(misfits))
    groups = split_by_likelihood(data.select_rows(valid), misfits[valid]) if len(valid) else ()
    for rows, rescaled, unknown, offsets in groups:
        costs[valid[rows]] = model.compute_student_costs(rescaled, unknown) + offsets
    return costs


class PrecisionIntegral:
    """The trapezoid rule in ln λ, on a lattice that the data sets share.

    Parameters
    ----------
    compute_known_costs
        The model's costs under known noise.
    misfits : (count,) array
        The least misfits at the reference σ. A NaN gives a NaN cost.
    unknown
        The noise of the data sets.
    depends_on_sigma
        Whether the model's predictions change with λ. ``misfits`` then bound nothing, and the
        integrand can be narrower than the density of λ.

    Attributes
    ----------
    log_terms : dict
        For a single data set, the log integrand at each ln λ that was evaluated.
    """

    def __init__(
        self,
        compute_known_costs: KnownCosts,
        misfits: Floats,
        unknown: UnknownNoise,
        depends_on_sigma: bool = False,
    ) -> None:
        count = len(misfits)
        self._compute_known_costs, self._depends_on_sigma = compute_known_costs, depends_on_sigma
        self._powers = np.broadcast_to(unknown.power, count).astype(float)
        self._rates = np.broadcast_to(unknown.squares / 2, count)
        self._reference_rates = np.broadcast_to(unknown.reference_squares / 2, count)
        self._log_heights = np.broadcast_to(
            compute_log_gamma_peak(np.array(unknown.power, float)), count
        )
        is_unbounded = depends_on_sigma & (self._rates > 0)
        self._misfits = np.where(is_unbounded, 0, misfits)
        self._log_sums, self._log_square_sums = np.full((2, count), -np.inf)
        self._steps = np.full(count, np.nan)
        self.log_terms: dict[float, float] = {}

        # Rows share a lattice if their powers are within a factor of four.
        levels = np.where(np.isfinite(misfits), np.log2(self._powers + 4) // 2, -1)
        for level in np.unique(levels[levels >= 0]):
            self._integrate_rows(np.flatnonzero(levels == level))

    @property
    def costs(self) -> Floats:
        return -self._log_sums - np.log(self._steps)

    def _integrate_rows(self, rows: Integers) -> None:
        self._steps[rows] = step = 1 / np.sqrt(self._powers[rows].max() + 4)
        self._sweep_lattice(rows, step, 0.0)
        for _ in range(_MAX_HALVINGS * self._depends_on_sigma):
            concentrations = np.exp(self._log_square_sums[rows] - 2 * self._log_sums[rows])
            if not len(rows := rows[concentrations > _MAX_CONCENTRATION]):
                break
            self._sweep_lattice(rows, step, step / 2)
            self._steps[rows] = step = step / 2

    def _sweep_lattice(self, rows: Integers, step: float, offset: float) -> None:
        """Add the nodes at ``offset`` plus multiples of ``step``, from above each peak down."""
        upper_limits = gammainccinv(self._powers[rows], _UPPER_TAIL)
        upper_limits /= self._rates[rows] + self._misfits[rows]
        starts = np.ceil((np.log(upper_limits) - offset) / step).astype(int)
        self._advance_rows(rows, starts, -1, step, offset)
        if self._depends_on_sigma:  # the data may favour a smaller σ than their spread does
            self._advance_rows(rows, starts + 1, 1, step, offset)

    def _advance_rows(
        self, rows: Integers, indices: Integers, direction: int, step: float, offset: float
    ) -> None:
        """Step each row along the lattice from its index until the tail is negligible."""
        indices = indices.copy()
        while len(rows):
            index = indices.min() if direction > 0 else indices.max()
            is_active, log_precision = indices == index, float(index * step + offset)
            is_finished = self._add_node(rows[is_active], log_precision, direction)
            indices[is_active] += direction
            is_active[is_active] = is_finished
            rows, indices = rows[~is_active], indices[~is_active]

    def _add_node(self, rows: Integers, log_precision: float, direction: int) -> Any:
        """Add one node to the sums of ``rows``, and return a mask of the finished rows."""
        powers, precision = self._powers[rows], np.exp(log_precision)
        rates, misfits = self._rates[rows], self._misfits[rows]
        log_relative_precision = log_precision + np.log(self._reference_rates[rows] / powers)
        # With S = 0 the density of λ lacks the factor exp(−λS/2), and is improper.
        decay = np.where(rates > 0, np.expm1(np.where(rates > 0, log_relative_precision, 0)), -1)
        log_weights = self._log_heights[rows] + powers * (log_relative_precision - decay)
        log_terms = log_weights - self._compute_known_costs(log_precision, rows)
        self._log_sums[rows] = np.logaddexp(self._log_sums[rows], log_terms)
        self._log_square_sums[rows] = np.logaddexp(self._log_square_sums[rows], 2 * log_terms)
        if len(self._steps) == 1:
            self.log_terms[log_precision] = float(log_terms[0])
        log_bounds = np.maximum(log_weights - precision * misfits, log_terms)
        is_past_peak = direction * (precision * (rates + misfits) - powers) > 0
        return is_past_peak & ~(log_bounds > self._log_sums[rows] - _NEGLIGIBLE)
