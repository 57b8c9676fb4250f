"""The terms of FIA that depend on where a model's best fit lies."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Floats
from geometry.evidence.fia import boundary_term


class Fit(IntEnum):
    """The kind of best fit, which selects the formula. The paper has the first two."""

    interior = 0
    end = 1
    flat_end = 2
    corner = 3
    edge = 4  # of a region, with the data outside it
    none = 5  # the model cannot produce the data

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


class LocalTerms(NamedTuple):
    """The terms of FIA that depend on the best fit, with one entry per data set.

    Undefined terms are NaN. Where misfit is inf, curvature and boundary are zero.
    """

    misfit: Floats
    volume: Floats
    curvature: Floats
    boundary: Floats
    large_n: Floats  # curvature + boundary by Eq. 50
    fit: Any  # values of `Fit`


class PeakCosts(NamedTuple):
    """Costs from the quadratic expansions at the likelihood's peaks, one per data set."""

    best: Floats  # the best peak alone, truncated to its basin
    all: Floats  # summed over all peaks


def compute_region_terms(outline_misfits: Floats, is_inside: Bools, volume: Floats) -> LocalTerms:
    """Return the FIA terms of a two-parameter model in the plane.

    This is Eq. 46 with the outline's nearest tangent as the constraint, z standard errors
    away.

    Parameters
    ----------
    outline_misfits : (count,) float array
        The minimum misfit on the outline, z²/2.
    is_inside : (count,) bool array
        Whether the data lie inside the region.
    volume : (count,) float array
        The volume term.
    """
    s, m = (np.sqrt(np.where(mask, outline_misfits, 0)) for mask in (~is_inside, is_inside))
    with np.errstate(divide="ignore"):
        large_n = np.where(is_inside, 0, np.log(2 * np.sqrt(np.pi) * s))
    fit = np.where(is_inside, Fit.interior, Fit.edge).astype(np.int8)
    misfit = np.where(is_inside, 0, outline_misfits)
    return LocalTerms(misfit, volume, np.zeros(len(s)), boundary_term(s, m), large_n, fit)
