"""The hierarchical Student-t model of Appendix B, sampled by NUTS. It needs the `experiment` extra.

βᵢₖ ~ StudentT(νₖ, μₖ, σₖ)    μₖ ~ Normal(0, 3)    σₖ ~ HalfNormal(1)    νₖ − 1 ~ Gamma(2, rate 0.1)
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from geometry.base.arrays import Floats
from geometry.experiment.design import find_nonzero_predictors
from geometry.experiment.logistic import (
    PRIOR_SD,
    compute_score_and_information,
    find_posterior_mode,
)

TARGET_ACCEPTANCE = 0.9
POPULATION_VARIABLES = ["mu", "sigma", "nu"]
_BLOCK_SIZE = 50  # trials in each matrix of the batched product


class SamplerSettings(NamedTuple):
    """NUTS settings. ``draws`` and ``tune`` are per chain; ``progress`` shows progress bars."""

    chains: int = 4
    draws: int = 1000
    tune: int = 500
    seed: int = 0
    progress: bool = False


def build_population_priors(parameter_count: int) -> tuple[pt.TensorVariable, ...]:
    """Add μ, σ and ν to the active PyMC model, each of shape ``(parameter_count,)``."""
    mu, sigma = (
        pm.Normal("mu", 0, PRIOR_SD, shape=parameter_count),
        pm.HalfNormal("sigma", 1, shape=parameter_count),
    )
    return (
        mu,
        sigma,
        pm.Deterministic("nu", 1 + pm.Gamma("nu_less_one", 2, 0.1, shape=parameter_count)),
    )


def build_model(subjects: Sequence[Floats]) -> pm.Model:
    """Build the hierarchical PyMC model.

    A subject's trials constrain some sensitivities tightly, and others hardly at all. The
    centred parameterisation samples badly for the latter, and the non-centred one for the
    former. So each β is written as its approximate conditional mean plus z times its
    conditional standard deviation, which is an exact change of variables. A β whose predictor
    is zero on all its subject's trials integrates out, and is omitted.

    Parameters
    ----------
    subjects : sequence of (trials, parameters) arrays
        Each subject's signed predictors.

    Returns
    -------
    pymc.Model
    """
    is_informed = np.array([find_nonzero_predictors(signed) for signed in subjects])
    subject_index, parameter_index = np.nonzero(is_informed)
    precision, shift = (array[is_informed] for array in _approximate_likelihoods(subjects))
    blocks, block_subjects = _split_into_blocks(subjects)
    with pm.Model() as model:
        mu, sigma, nu = (
            variable[parameter_index] for variable in build_population_priors(is_informed.shape[1])
        )
        variance = 1 / (precision + sigma**-2)
        z = pm.Flat("z", shape=len(subject_index))
        values = variance * (shift + mu / sigma**2) + pt.sqrt(variance) * z
        pm.Potential("population", pm.logp(pm.StudentT.dist(nu, mu=mu, sigma=sigma), values).sum())
        pm.Potential("jacobian", pt.log(variance).sum() / 2)
        beta = pm.Deterministic(
            "beta", pt.zeros(is_informed.shape)[subject_index, parameter_index].set(values)
        )
        pm.Potential("choices", -pt.softplus(-(blocks @ beta[block_subjects][:, :, None])).sum())
    return model


def _approximate_likelihoods(subjects: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Approximate each β's likelihood near its mode as exp(shift·β − precision·β²/2).

    Return the precisions and the shifts, each of shape ``(subjects, parameters)``.
    """
    pooled_mode = find_posterior_mode(np.concatenate(subjects))
    precisions, shifts = [], []
    for signed in subjects:
        mode = find_posterior_mode(signed, pooled_mode, 0.5)
        score, information = compute_score_and_information(signed, mode)
        precisions.append(np.diag(information))
        shifts.append(score + np.diag(information) * mode)
    return np.array(precisions), np.array(shifts)


def _split_into_blocks(subjects: Sequence[Floats]) -> tuple[Floats, np.ndarray]:
    """Return equal-sized blocks of one subject's trials each, and each block's subject index.

    Padding rows are zero, which adds only a constant to the log likelihood.
    """
    padded = [np.pad(signed, ((0, -len(signed) % _BLOCK_SIZE), (0, 0))) for signed in subjects]
    block_subjects = np.arange(len(subjects)).repeat([len(rows) // _BLOCK_SIZE for rows in padded])
    return np.concatenate(padded).reshape(len(block_subjects), _BLOCK_SIZE, -1), block_subjects


def sample_posterior(
    subjects: dict[str, Floats], parameters: Sequence[str], settings: SamplerSettings
) -> az.InferenceData:
    """Sample the hierarchical model's posterior by NUTS.

    Parameters
    ----------
    subjects : dict of str to (trials, parameters) array
        Each subject's signed predictors, by name.
    parameters : sequence of str
        Names of the predictors' columns.
    settings : SamplerSettings

    Returns
    -------
    arviz.InferenceData
        Draws of `POPULATION_VARIABLES` and ``beta``, which is NaN where a subject's trials
        carry no information.
    """
    with pytensor.config.change_flags(cxx=""), warnings.catch_warnings():  # use Numba, not C++
        warnings.filterwarnings("ignore", "Loop fusion failed")
        model = build_model(list(subjects.values()))
        compiled = nutpie.compile_pymc_model(model, var_names=[*POPULATION_VARIABLES, "beta"])
    trace = nutpie.sample(
        compiled,
        chains=settings.chains,
        draws=settings.draws,
        tune=settings.tune,
        seed=settings.seed % 2**64,  # nutpie takes a 64-bit seed
        target_accept=TARGET_ACCEPTANCE,
        progress_bar=settings.progress,
        save_warmup=False,
    )
    if trace.posterior.sizes["draw"] < settings.draws or trace.posterior["mu"].isnull().any():
        raise KeyboardInterrupt  # nutpie catches it, and returns a partial trace
    posterior = {name: trace.posterior[name].to_numpy() for name in [*POPULATION_VARIABLES, "beta"]}
    posterior["beta"] = np.where(
        [find_nonzero_predictors(signed) for signed in subjects.values()], posterior["beta"], np.nan
    )
    return az.from_dict(
        posterior=posterior,
        sample_stats={
            name: trace.sample_stats[name].to_numpy() for name in ("diverging", "energy", "n_steps")
        },
        coords={"subject": list(subjects), "parameter": list(parameters)},
        dims={name: ["parameter"] for name in POPULATION_VARIABLES}
        | {"beta": ["subject", "parameter"]},
    )
