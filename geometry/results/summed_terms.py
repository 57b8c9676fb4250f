"""One model's costs and FIA terms, summed over the units of a verdict."""

from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Floats
from geometry.comparison.costs import subtract_costs
from geometry.comparison.model_costs import ModelCosts
from geometry.evidence.fia import TERM_NAMES
from geometry.evidence.terms import Fit
from geometry.families.counts import ZERO_CELL_TOLERANCE
from geometry.families.data_sets import DataSets

_END_TOLERANCE = 1e-6  # of a curve's size


class SummedTerms(NamedTuple):
    exact: float
    misfit: float
    dimensionality: float
    volume: float
    curvature: float
    boundary: float
    end_count: float  # the number of best fits that lie at an end
    corner_count: float
    edge_count: float
    cut_off: float  # the number at an end or on an edge beyond which the model could extend

    @property
    def fia(self) -> float:
        return sum(getattr(self, term) for term in TERM_NAMES)

    @property
    def remainder(self) -> float:
        """The exact cost minus the sum of FIA's five terms."""
        return subtract_costs(self.exact, self.fia)

    @property
    def log_occam_factor(self) -> float:
        """Misfit minus the Laplace cost: the log fraction of the model that the data allow."""
        return -(self.dimensionality + self.volume + self.curvature)

    @property
    def log_exact_occam_factor(self) -> float:
        return subtract_costs(self.misfit, self.exact)


def stack_terms(model: ModelCosts) -> Floats:
    """Return the fields of `SummedTerms` at each mean, on a last axis."""
    fit = model.local_terms.fit
    counts = (fit == Fit.end) | (fit == Fit.flat_end), fit == Fit.corner, fit == Fit.edge
    return np.stack([model.exact, *model.terms, *counts, is_cut_off(model)], axis=-1)


def is_cut_off(costs: ModelCosts) -> Bools:
    """Return a mask of the best fits on a boundary beyond which the model could be extended.

    A boundary that the family's domain imposes, such as a probability of 0, does not count.
    """
    model, local_terms = costs.model, costs.local_terms
    is_outermost = np.isin(local_terms.fit, (Fit.end, Fit.flat_end, Fit.edge))
    if not (model.family.is_discrete and is_outermost.any()):
        return is_outermost
    if model.dimension > 1 or not (plane := model.plane):
        # Extending a region that contains the data cannot improve its fit.
        return is_outermost & (local_terms.misfit > ZERO_CELL_TOLERANCE)
    family, (ends, inner_points) = model.family, plane.end_segments
    ends = ends[((family.to_cells(ends) == 0) & (family.to_cells(inner_points) > 0)).any(axis=0)]
    if not len(ends):  # neither end reaches the boundary of the family's domain
        return is_outermost
    tolerance = _END_TOLERANCE * np.ptp(plane.shape.bounds, axis=0).max()

    def is_at_domain_edge(data: DataSets) -> list[Bools]:
        best = model.find_best_fits(data)[1]
        return [(np.abs(best[:, None] - ends) <= tolerance).all(axis=2).any(axis=1)]

    is_blocked: Bools = costs.map_chunks(is_at_domain_edge)[0]
    return is_outermost & ~is_blocked
