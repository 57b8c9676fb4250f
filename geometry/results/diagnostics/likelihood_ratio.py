"""Put differences in misfit on the χ² scale, whether or not the noise is known."""

import numpy as np

from geometry.base.arrays import Floats
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.quadrature.law_model import LawModel
from geometry.families.data_sets import DataSets

_LOG_SIGMA_STEP = 1e-3  # of a finite difference


def compute_chi_squares(
    data: DataSets, dimension: int, misfits: Floats, best_misfits: Floats
) -> Floats:
    """Return the likelihood-ratio statistic of ``misfits`` against the smaller ``best_misfits``.

    Under unknown noise it is (ν − ½)·ln(1 + t²/ν), the usual normalising transform of Student's t.
    It is 0 where both misfits and S are 0.
    """
    if not (unknown := data.unknown_noise):
        return 2 * (misfits - best_misfits)
    with np.errstate(invalid="ignore"):
        log_ratios = (
            unknown.compute_costs(misfits) - unknown.compute_costs(best_misfits)
        ) / unknown.power
    return (_count_residual_df(data, dimension) - 0.5) * np.where(log_ratios > 0, log_ratios, 0)


def _count_residual_df(data: DataSets, dimension: int) -> Floats:
    """Return ν. With a covariance of pairs, each residual direction costs a degree of freedom."""
    assert data.unknown_noise
    mean_counts = np.count_nonzero(data.n, axis=1)
    signs = np.where(data.unknown_noise.variances < mean_counts, -1, 1)
    return np.maximum(data.unknown_noise.df + signs * np.maximum(mean_counts - dimension, 0), 1)


def compute_variance_inflation(
    model: BayesModel, data: DataSets, coordinates: Floats | None = None
) -> Floats | float:
    """Return the divisor of a misfit that allows for the error in σ̂, in a law that depends on it.

    It is 1 + s(s + r)/2ν at ``coordinates``, by default the best fit, where s = |∂μ/∂ln σ| and the
    residual r are in standard errors. For an effect size that is 1 + n·d·d̂/2ν; the usual d² would
    leave out the skew of d̂.
    """
    if not (data.unknown_noise and isinstance(model, LawModel) and model.law.at_sigma):
        return 1.0
    law, family = model.law, model.family
    assert law.at_sigma and family.common_sigma
    coordinates = model.find_best_coordinates(data) if coordinates is None else coordinates
    shifted_law = law.at_sigma(family.common_sigma * np.exp(_LOG_SIGMA_STEP))
    means, shifted = (
        variant.evaluate_nodes(variant.predictions, coordinates).T for variant in (law, shifted_law)
    )
    slopes = np.sqrt(2 * family.compute_misfits(DataSets(shifted, data.n), means)) / _LOG_SIGMA_STEP
    residuals = np.sqrt(2 * family.compute_misfits(data, means))
    residual_df = _count_residual_df(data, model.dimension)
    return 1 + np.nan_to_num(slopes * (slopes + residuals)) / (2 * residual_df)
