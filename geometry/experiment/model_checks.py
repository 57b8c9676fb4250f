"""WAIC, LOO and predicted accuracy, in chunks, since draws × trials would exceed memory."""

from collections.abc import Iterator
from typing import NamedTuple

import arviz as az
import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from geometry.base.arrays import Floats
from geometry.experiment.logistic import compute_log_likelihood

_MAX_CHUNK_ELEMENTS = 2_000_000  # draws × trials per chunk
_REPLICATE_COUNT = 2_000  # simulated experiments, as in the paper's Fig. 6
HIGH_PARETO_K = 0.7


class PointwiseScores(NamedTuple):
    """Each trial's contribution to the criteria, on the log-score scale."""

    lppd: Floats
    waic: Floats
    loo: Floats
    pareto_k: Floats


def _iter_chunks(signed: Floats, draw_count: int, max_elements: int) -> Iterator[Floats]:
    step = max(max_elements // draw_count, 1)
    return (signed[start : start + step] for start in range(0, len(signed), step))


def compute_pointwise_scores(
    signed: Floats, beta: Floats, max_chunk_elements: int = _MAX_CHUNK_ELEMENTS
) -> Floats:
    """Return one subject's lppd, WAIC, PSIS-LOO and Pareto k for each trial.

    Parameters
    ----------
    signed : (trials, parameters) array
        The subject's signed predictors.
    beta : (draws, parameters) array
        The subject's posterior draws.
    max_chunk_elements : int
        The maximum of draws × trials in memory at once. A chunk has at least one trial.

    Returns
    -------
    (4, trials) array
        A row for each field of `PointwiseScores`.
    """
    parts = []
    for chunk in _iter_chunks(signed, len(beta), max_chunk_elements):
        log_values = np.ascontiguousarray(compute_log_likelihood(chunk, beta).T)
        lppd = logsumexp(log_values, axis=1) - np.log(len(beta))
        loo, pareto_k = lppd.copy(), np.zeros(len(chunk))
        # A trial with the same likelihood in every draw has no tail to fit, and needs no smoothing.
        if (varies := np.ptp(log_values, axis=1) > 1e-6).any():
            weights, pareto_k[varies] = az.psislw(-log_values[varies])
            loo[varies] = logsumexp(weights + log_values[varies], axis=1)
        parts.append([lppd, lppd - log_values.var(axis=1), loo, pareto_k])
    return np.concatenate(parts, axis=1)


def tabulate_criteria(models: dict[str, PointwiseScores]) -> pd.DataFrame:
    """Return a row for each criterion and model, the best first. Higher scores are better."""

    def compute_standard_error(values: Floats) -> float:
        return float(np.sqrt(len(values) * values.var()))

    rows = []
    for criterion in "waic", "loo":
        scores = {name: getattr(model, criterion) for name, model in models.items()}
        ranked = sorted(scores, key=lambda name: -scores[name].sum())
        for name in ranked:
            model_scores, differences = scores[name], scores[ranked[0]] - scores[name]
            effective_parameters = (models[name].lppd - model_scores).sum()
            rows.append(
                (
                    criterion.upper(),
                    name,
                    model_scores.sum(),
                    effective_parameters,
                    differences.sum(),
                    compute_standard_error(model_scores),
                    compute_standard_error(differences),
                )
            )
    return pd.DataFrame(
        rows, columns=["criterion", "model", "score", "p", "difference", "se", "dse"]
    )


def simulate_accuracy(truth_signed: Floats, beta: Floats, rng: np.random.Generator) -> Floats:
    """Return a subject's accuracy in posterior predictive replicates of their trials.

    Parameters
    ----------
    truth_signed : (trials, parameters) array
        Predictors such that logit P(correct choice) = truth_signed·β.
    beta : (draws, parameters) array
        The subject's posterior draws.
    rng : numpy.random.Generator

    Returns
    -------
    (replicates,) array
    """
    beta = beta[rng.integers(len(beta), size=_REPLICATE_COUNT)]
    chunks = _iter_chunks(truth_signed, _REPLICATE_COUNT, _MAX_CHUNK_ELEMENTS)
    probabilities = (expit(beta @ chunk.T) for chunk in chunks)
    return np.sum([(rng.random(p.shape) < p).sum(axis=1) for p in probabilities], axis=0) / len(
        truth_signed
    )
