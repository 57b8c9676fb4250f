"""The base class of the models whose evidence is a quadrature over parameters."""

from geometry.base.arrays import Floats
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.plane_model import PlaneModel
from geometry.evidence.quadrature.integrals import LawIntegrator
from geometry.evidence.quadrature.law_tiles import compute_tile_log_integrals
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import GridPatch
from geometry.families.unknown_noise import UnknownNoise


class ParametricModel(BayesModel, PlaneModel):
    """A model whose costs and prior samples are those of ``integrals``."""

    integrals: LawIntegrator
    cost_tolerance = 1e-5, 1e-8

    @property
    def plane(self) -> PlaneModel:
        return self

    @property
    def has_student_costs(self) -> bool:
        return not self.depends_on_sigma

    def compute_exact_costs(self, data: DataSets) -> Floats:
        return self.integrals.compute_costs(data)

    def compute_student_costs(self, data: DataSets, noise: UnknownNoise) -> Floats:
        return self.integrals.compute_costs(data, noise)

    def compute_tile_costs(self, patch: GridPatch) -> Floats | float:
        integrals = self.integrals.with_design(patch.n)
        return integrals.compute_log_prior_masses(patch.n[None]) - compute_tile_log_integrals(
            integrals, patch
        )

    def sample_prior(self, uniforms: Floats, n: Floats) -> Floats:
        return self.integrals.manifold.predict_means(
            self.integrals.compute_prior(tuple(n)).sample_coordinates(uniforms)
        )
