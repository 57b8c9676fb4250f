"""Identifiability of the observer's sensitivities from a set of trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from geometry.base.arrays import Floats
from geometry.experiment.observers import OBSERVERS, PARAMETERS
from geometry.experiment.trials import (
    compute_term_differences,
    extract_compared_pair,
    validate_experiment_scenes,
)
from geometry.explain.scores.predictive import compare_predictive_samples
from geometry.scene.scene import Scene

_MIN_PREDICTOR_RMS = 1e-4  # nats; a smaller difference could not affect a choice
_COLLINEARITY_TOLERANCE = 1e-6
_MAX_STANDARD_ERROR = 1e6  # above this, a parameter counts as unidentified


def find_nonzero_predictors(predictors: Floats) -> np.ndarray:
    """Return a mask of the non-negligible columns of ``(trials, parameters)`` predictors."""
    return np.sqrt(np.mean(predictors**2, axis=0)) > _MIN_PREDICTOR_RMS


def explain_unidentifiability(predictors: Floats) -> list[str]:
    """Return, for each parameter, the reason why the trials cannot identify it.

    A parameter is identified if its predictor is not a linear combination of the others.

    Parameters
    ----------
    predictors : (trials, parameters) array

    Returns
    -------
    list of str
        In the order of `PARAMETERS`; empty for an identified parameter.
    """
    is_nonzero = find_nonzero_predictors(predictors)
    columns = predictors[:, is_nonzero] / np.linalg.norm(predictors[:, is_nonzero], axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    null_space = eigenvectors[:, eigenvalues < _COLLINEARITY_TOLERANCE**2]
    confounded = np.zeros((len(is_nonzero), len(is_nonzero)), bool)
    confounded[np.ix_(is_nonzero, is_nonzero)] = (
        np.abs(null_space @ null_space.T) > _COLLINEARITY_TOLERANCE
    )

    def explain_parameter(k: int) -> str:
        if not is_nonzero[k]:
            return "never differs between the models"
        others = [name for j, name in enumerate(PARAMETERS) if confounded[k, j] and j != k]
        return f"cannot be told from {' and '.join(others)}" if others else ""

    return [explain_parameter(k) for k in range(len(is_nonzero))]


def check_design(scenes: Sequence[Scene], trials: int = 400, nodes: int = 2**12) -> pd.DataFrame:
    """Report which of the observer's parameters ``scenes`` can identify.

    Parameters
    ----------
    scenes : sequence of Scene
    trials : int
        Number of trials of one ideal subject, divided among the scenes.
    nodes : int
        Number of prior predictive samples per model.

    Returns
    -------
    pandas.DataFrame
        A row for each parameter: whether it is ``identified``, its ``standard_error`` from
        that subject's trials, and the ``reason`` if it is not identified.
    """
    validate_experiment_scenes(scenes)
    scenes = [*map(extract_compared_pair, scenes)]
    terms = np.concatenate(
        [compute_term_differences(compare_predictive_samples(scene, nodes)) for scene in scenes]
    )
    weights = np.repeat([scene.probabilities for scene in scenes], nodes)
    bias_signs = np.resize([1, -1], len(weights))  # the bias changes sign on every other trial
    predictors = np.column_stack([bias_signs, terms.reshape(len(weights), -1)])
    is_defined = np.isfinite(predictors).all(axis=1)
    predictors[~is_defined, 1:] = 0
    reasons = explain_unidentifiability(predictors)

    predictors[:, ~find_nonzero_predictors(predictors)] = 0
    probability = expit(predictors @ [OBSERVERS["ideal"].get(name, 0) for name in PARAMETERS])
    information = (
        predictors.T
        * (trials * weights / weights.sum() * probability * (1 - probability))
        @ predictors
    )
    scale = np.sqrt(np.maximum(np.diag(information), 1e-100))
    scaled_covariance = np.linalg.pinv(information / np.outer(scale, scale), 1e-12, hermitian=True)
    errors = np.sqrt(np.diag(scaled_covariance)) / scale
    for k, error in enumerate(errors):
        if not reasons[k] and not 0 < error < _MAX_STANDARD_ERROR:
            reasons[k] = "differs only where nobody would ever err"
    identified = np.array([not reason for reason in reasons])
    columns = {
        "identified": identified,
        "standard_error": np.where(identified, errors, np.nan),
        "reason": reasons,
    }
    return pd.DataFrame(columns, pd.Index(PARAMETERS, name="parameter"))


def list_design_warnings(scenes: Sequence[Scene]) -> list[str]:
    """Return a warning if any scene has unequal prior odds, which the observer model omits."""
    if all(scene.log_prior_odds == 0 for scene in scenes):
        return []
    return [
        "The two models are not equally likely, and the observer model has no term for that. A "
        "subject who learns the odds will seem sensitive to volume or dimensionality."
    ]
