"""A drawn curve with a typed prior density, whose evidence is that of an equivalent law."""

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.intervals import Nodes
from geometry.evidence.drawn.curve_model import CurveModel
from geometry.evidence.drawn.curve_priors import FlatCurvePrior
from geometry.evidence.drawn.curves.curve import Curve
from geometry.evidence.quadrature.integrals import LawIntegrator, get_integrator
from geometry.evidence.quadrature.parametric_model import ParametricModel
from geometry.families.family import Family
from geometry.formulas.law import build_drawn_curve_law
from geometry.shapes.kinds import PlaneShape


class DensityCurveModel(ParametricModel, CurveModel):
    """A drawn curve with a typed prior density."""

    def __init__(self, shape: PlaneShape, family: Family, prior: str) -> None:
        super().__init__(shape, family, prior)
        self.integrals = get_integrator(build_drawn_curve_law(shape.pieces, prior), family)
        self.curve_prior = DensityCurvePrior(self.curve, self.integrals)


class DensityCurvePrior(FlatCurvePrior):
    """The flat prior times a typed density. ``integrals`` are those of the equivalent law."""

    def __init__(self, curve: Curve, integrals: LawIntegrator) -> None:
        super().__init__(curve)
        self.integrals = integrals

    def evaluate_density(self, nodes: Nodes, q: Floats, dq: Floats, cell_weights: Floats) -> Floats:
        return np.exp(self.evaluate_log_density(nodes)) * self._length_measure.total

    def evaluate_log_density(self, nodes: Nodes) -> Floats:
        piece, t, _ = self.curve.to_piece_coordinates(nodes)
        log_priors = self.integrals.manifold.compute_log_prior([piece + t.clip(0, 1 - 1e-12)])
        widths = (self.curve.t1 - self.curve.t0)[nodes.span]
        return (
            log_priors + np.log(widths) - self.integrals.compute_log_prior_masses(np.ones((1, 2)))
        )
