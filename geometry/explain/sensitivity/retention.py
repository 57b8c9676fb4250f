"""The fraction of a model's posterior that lies within a changed prior's support."""

import math

import numpy as np

from geometry.evidence.quadrature.integrals import get_integrator
from geometry.evidence.spec import ModelSpec
from geometry.families.data_sets import DataSets


def compute_retained_fraction(
    old_spec: ModelSpec, new_spec: ModelSpec, data: DataSets, cost_increase: float
) -> float:
    """Return the fraction of the old posterior, jointly over all units, in the new support.

    Truncating a prior to a set that has prior mass P and posterior mass R multiplies the
    evidence by R/P, which gives R.

    Parameters
    ----------
    old_spec, new_spec : ModelSpec
        Typed models that differ in one end of a range, or in one distribution's scale.
    data : DataSets
    cost_increase : float
        The new exact cost minus the old, summed over the units, in nats.

    Returns
    -------
    float
        R, from 0 to 1.
    """
    old_law, new_law = old_spec.law, new_spec.law
    assert old_law and new_law
    log_density_ratio = 0.0
    for old, new in zip(old_law.parameters, new_law.parameters, strict=True):
        if not (old.distribution and new.distribution) or old.distribution == new.distribution:
            continue
        if old.distribution.support == new.distribution.support:
            return 1.0
        # A uniform or log-uniform density changes by a constant factor within both supports.
        median = new.distribution.ppf(0.5)
        log_density_ratio += new.distribution.logpdf(median) - old.distribution.logpdf(median)
    old_log_masses, new_log_masses = (
        get_integrator(law, old_spec.family).compute_log_prior_masses(data.design_n)
        for law in (old_law, new_law)
    )
    log_prior_fraction = float(np.sum(new_log_masses - old_log_masses - log_density_ratio))
    return math.exp(min(log_prior_fraction - cost_increase, 0))
