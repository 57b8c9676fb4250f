"""Best fits of a power K^h that are approached only as |ln K| → ∞ and h → 0 together.

The search stops at the limit of a coordinate, about K = 1e∓100. The misfit there still falls as
1/ln K, so it is evaluated further along the path on which h·ln K is constant.
"""

import numpy as np

from geometry.base.arrays import Floats
from geometry.evidence.quadrature.manifold import Manifold
from geometry.families.data_sets import DataSets
from geometry.formulas.log_space import SignedLog, evaluate_in_log_space

_MIN_LOG_SIZE = 60  # of |ln K|
_MAX_EXPONENT = 0.5
_EXTRAPOLATION_FACTOR = 1e7  # multiplies ln K, and divides h
_PARABOLA_STEPS = 0.03, 0.003, 0.0003  # in ln h, for successive parabolas


def find_power_limits(manifold: Manifold, data: DataSets, coordinates: Floats) -> Floats:
    """Compute the limiting misfit for best fits that end at an extreme base of a power.

    Parameters
    ----------
    manifold : Manifold
        Of a law with two parameters.
    data : DataSets
    coordinates : (2, data sets) array
        Where the search ended.

    Returns
    -------
    (2, data sets) array
        Row i takes coordinate i as the exponent h. It is infinite where no such limit applies.
    """
    misfits = np.full(coordinates.shape, np.inf)
    for index, base in enumerate(coordinates[::-1]):
        is_extreme = (base > np.exp(_MIN_LOG_SIZE)) | ((base > 0) & (base < np.exp(-_MIN_LOG_SIZE)))
        rows = np.flatnonzero(is_extreme & (np.abs(coordinates[index]) < _MAX_EXPONENT))
        if len(rows) and manifold.has_power_of(1 - index):
            limits = _minimize_misfit(manifold, data.select_rows(rows), coordinates[:, rows], index)
            misfits[index, rows] = limits
    return misfits


def _minimize_misfit(manifold: Manifold, data: DataSets, start: Floats, index: int) -> Floats:
    law, family = manifold.law, manifold.family
    base_cuts, exponent_cuts = (law.parameters[axis].cuts for axis in (1 - index, index))
    log_base = _EXTRAPOLATION_FACTOR * np.log(start[1 - index])
    d, exposures = family.to_cells(data.means), family.compute_exposures(data.n)

    def compute_misfits(log_factors: Floats) -> Floats:
        exponents = start[index] / _EXTRAPOLATION_FACTOR * np.exp(log_factors)
        exponents = exponents.clip(exponent_cuts[0], exponent_cuts[-1])
        names = law.bind_coordinates(
            [exponents, SignedLog(np.exp(log_base), 1.0, log_base)][:: 1 - 2 * index]
        )
        values = [evaluate_in_log_space(formula, names).value for formula in manifold.formulas]
        q = np.array(np.broadcast_arrays(*values, exponents)[:-1])
        q = q.clip(0) if family.is_discrete else family.gradients @ q
        return np.where(exposures > 0, exposures * family.compute_deviance(d, q), 0).sum(axis=0)

    with np.errstate(all="ignore"):
        log_factors = np.zeros(len(data))
        for step in _PARABOLA_STEPS:
            below, middle, above = (compute_misfits(log_factors + k * step) for k in (-1, 0, 1))
            shifts = step * (below - above) / (2 * (below - 2 * middle + above))
            log_factors += np.nan_to_num(shifts).clip(-0.5, 0.5)
        is_in_range = np.where(log_base < 0, base_cuts[0] <= 0, base_cuts[-1] == np.inf)
        return np.where(is_in_range, np.fmin(compute_misfits(log_factors), np.inf), np.inf)
