"""NML's normaliser C: in effect, the number of data sets that a model can explain.

C is the sum, over every possible data set, of its probability under the model's best fit.
"""

import numpy as np
from scipy.special import logsumexp

from geometry.base.arrays import Floats, generate_sobol_points
from geometry.base.budget import iter_batches
from geometry.base.cache import cached
from geometry.evidence.bayes_model import BayesModel
from geometry.families.data_sets import DataSets

_SAMPLE_COUNT = 2**14
_MAX_BATCH_SIZE = 2**15


def compute_log_normalisers(model: BayesModel, n: Floats) -> Floats:
    """Return ln C for each row of ``n``.

    Parameters
    ----------
    model : BayesModel
        The model. Its prior is ignored.
    n : (count, conditions) float array
        The observations, trials or exposure in each condition.

    Returns
    -------
    (count,) float array
        NaN unless the model lies in the plane of two conditions, and where
        there are too many counts to sum.
    """
    unique_n, inverse = np.unique(n, axis=0, return_inverse=True)
    return np.array([_compute_nml_penalty(model, *row) for row in unique_n.tolist()])[
        inverse.ravel()
    ]


@cached
def _compute_nml_penalty(model: BayesModel, *trials: float) -> float:
    n = np.array(trials)
    if not model.dimension:
        return 0.0
    if len(n) != 2 or not model.plane:
        return np.nan
    if model.family.is_discrete:
        return _sum_over_counts(model, n, model.plane.extent)
    return float(np.log(model.plane.compute_gaussian_normaliser(n)))


def _sum_over_counts(model: BayesModel, n: Floats, extent: Floats) -> float:
    """Return ln C for a count family, by an exact sum over all data sets near ``extent``."""
    family = model.family
    if not (lattice := family.geometry.build_lattice(n, extent)):
        return np.nan
    means, log_sums = family.geometry.enumerate_lattice_means(lattice), []
    is_grid = len(means) == len(lattice.x) * len(lattice.y) and len(lattice.x) <= _MAX_BATCH_SIZE
    width = len(lattice.x) if is_grid else 0
    for batch in iter_batches(len(means), _MAX_BATCH_SIZE, model.work_estimate, width or 1):
        data = DataSets.from_means(means[batch], n, width)
        log_sums.append(
            logsumexp(
                family.compute_saturated_log_likelihood(data.means, n)
                - model.find_best_fits(data)[0]
            )
        )
    return float(logsumexp(log_sums))


def sample_normaliser_terms(model: BayesModel, n: Floats) -> tuple[Floats, Floats]:
    """Sample the terms of a quasi-Monte Carlo rule for C = (N/2π) ∫ exp(−misfit) d²x̄.

    Data sampled from a model have the density (N/2π)·exp(−cost), so the integral is their
    mean of exp(cost − misfit).

    Parameters
    ----------
    model : BayesModel
        Under Gaussian noise and Jeffreys' prior.
    n : (2,) float array

    Returns
    -------
    means : (samples, 2) float array
        The sampled data.
    terms : (samples,) float array
        exp(cost − misfit) at each.
    """
    uniforms = generate_sobol_points(_SAMPLE_COUNT, model.dimension + 2)
    data = DataSets.from_means(
        model.family.sample_means(model.sample_prior(uniforms, n), n, uniforms[:, -2:]), n
    )
    batches = map(data.select_rows, iter_batches(_SAMPLE_COUNT, _SAMPLE_COUNT, model.work_estimate))
    log_terms = [
        model.compute_exact_costs(batch) - model.find_best_fits(batch)[0] for batch in batches
    ]
    return data.means, np.exp(np.concatenate(log_terms))
