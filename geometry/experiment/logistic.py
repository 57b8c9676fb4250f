"""One subject's logistic model: its likelihood, a fast fit without MCMC, and its summary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.experiment.design import explain_unidentifiability, find_nonzero_predictors
from geometry.experiment.observers import PARAMETERS
from geometry.experiment.trials import Trials

PRIOR_SD = 3.0  # of a sensitivity, or of a population's mean; the ideal observer's are all 1
_MISFIT_INDEX = PARAMETERS.index("misfit")
_MAX_RELATIVE_SD = 0.75  # posterior SD / prior SD; above this, the data are uninformative
_DRAW_COUNT = 8_000
_PROPOSAL_DF = 6  # the proposal's tails must be heavier than the posterior's


def compute_signed_predictors(trials: Trials) -> Floats:
    """Return ``(trials, parameters)`` predictors with logit P(observed choice) = predictors·β."""
    signed = trials.predictors * np.where(trials.frame["choice"] == 1, 1, -1)[:, None]
    return signed * find_nonzero_predictors(signed)


def compute_log_likelihood(signed: Floats, beta: Floats) -> Floats:
    """Return ln P(observed choice) for each draw and trial.

    Parameters
    ----------
    signed : (trials, parameters) array
        From `compute_signed_predictors`.
    beta : (draws, parameters) or (parameters,) array

    Returns
    -------
    (draws, trials) or (trials,) array
    """
    return log_expit(beta @ signed.T)


def compute_score_and_information(signed: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """Return the gradient of the log likelihood, and its negative Hessian.

    Parameters
    ----------
    signed : (trials, parameters) array
        From `compute_signed_predictors`.
    beta : (parameters,) array

    Returns
    -------
    score : (parameters,) array
    information : (parameters, parameters) array
    """
    p_other = expit(-signed @ beta)
    return signed.T @ p_other, signed.T * (p_other * (1 - p_other)) @ signed


def find_posterior_mode(signed: Floats, mean: Floats | float = 0, sd: float = PRIOR_SD) -> Floats:
    """Return the posterior mode under a normal prior. It is unique, by log-concavity.

    Parameters
    ----------
    signed : (trials, parameters) array
        From `compute_signed_predictors`.
    mean : float or (parameters,) array
        The prior mean.
    sd : float
        The prior standard deviation.

    Returns
    -------
    (parameters,) array
    """
    size = signed.shape[1]

    def compute_objective(beta: Floats) -> float:
        return float(
            np.sum((beta - mean) ** 2) / (2 * sd**2) - compute_log_likelihood(signed, beta).sum()
        )

    def compute_gradient(beta: Floats) -> Floats:
        return (beta - mean) / sd**2 - compute_score_and_information(signed, beta)[0]

    def compute_hessian(beta: Floats) -> Floats:
        return np.eye(size) / sd**2 + compute_score_and_information(signed, beta)[1]

    return minimize(
        compute_objective,
        np.zeros(size),
        method="trust-exact",
        jac=compute_gradient,
        hess=compute_hessian,
        tol=1e-7,
    ).x


def fit_subject(trials: Trials) -> pd.DataFrame:
    """Estimate one subject's bias and sensitivities.

    The posterior is skewed when a subject makes few errors, and a Gaussian at its mode would
    be overconfident. So that Gaussian only initialises a few rounds of importance sampling.

    Parameters
    ----------
    trials : Trials
        With a ``choice`` column. All rows are treated as one subject's.

    Returns
    -------
    pandas.DataFrame
        Posterior means and 95% intervals, as from `summarise_draws`.

    Raises
    ------
    InputError
        If FIA is undefined on any trial.
    """
    if not np.isfinite(trials.predictors).all():
        raise InputError("FIA is undefined on some of these trials")
    signed, rng = compute_signed_predictors(trials), np.random.default_rng(0)
    size = signed.shape[1]
    centre = find_posterior_mode(signed)
    covariance = np.linalg.inv(
        compute_score_and_information(signed, centre)[1] + np.eye(size) / PRIOR_SD**2
    )
    for count in _DRAW_COUNT // 4, _DRAW_COUNT // 4, _DRAW_COUNT:
        z = rng.normal(size=(count, size)) / np.sqrt(
            rng.chisquare(_PROPOSAL_DF, (count, 1)) / _PROPOSAL_DF
        )
        draws = centre + z @ np.linalg.cholesky(covariance).T
        log_proposal = -(_PROPOSAL_DF + size) / 2 * np.log1p(np.sum(z * z, axis=1) / _PROPOSAL_DF)
        log_prior = -np.sum(draws**2, axis=1) / (2 * PRIOR_SD**2)
        blocks = np.array_split(signed, len(signed) // 200 + 1)
        weights = softmax(
            sum(compute_log_likelihood(block, draws).sum(axis=1) for block in blocks)
            + log_prior
            - log_proposal
        )
        centre = weights @ draws
        covariance = 0.9 * (draws - centre).T * weights @ (draws - centre) + 0.1 * covariance
    return summarise_draws(
        draws[rng.choice(_DRAW_COUNT, _DRAW_COUNT, p=weights)], explain_unidentifiability(signed)
    )


def summarise_draws(draws: Floats, reasons: Sequence[str]) -> pd.DataFrame:
    """Tabulate posterior means and 95% intervals, both absolute and relative to misfit.

    Parameters
    ----------
    draws : (draws, parameters) array
    reasons : sequence of str
        Why each parameter is unidentified; empty if it is identified.

    Returns
    -------
    pandas.DataFrame
        A row for each parameter, with NaN if it is unidentified. The relative columns are
        also NaN if the sensitivity to misfit may be zero.
    """
    is_uninformed = draws.std(axis=0) > _MAX_RELATIVE_SD * PRIOR_SD
    reasons = list(reasons)
    for k in np.flatnonzero(is_uninformed):
        reasons[k] = reasons[k] or "the trials say too little about it"
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    table = pd.DataFrame(
        {"mean": draws.mean(axis=0), "low": low, "high": high},
        pd.Index(PARAMETERS, name="parameter"),
    )
    ratios = np.full((3, len(PARAMETERS)), np.nan)
    if not reasons[_MISFIT_INDEX] and low[_MISFIT_INDEX] > 0:
        ratios = np.quantile(draws / draws[:, [_MISFIT_INDEX]], [0.5, 0.025, 0.975], axis=0)
    table["relative"], table["relative_low"], table["relative_high"] = ratios
    identified = np.array([not reason for reason in reasons])
    table.loc[~identified] = np.nan
    return table.assign(identified=identified, reason=reasons)
