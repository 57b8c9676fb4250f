"""A model's specification, and the factory that builds its `BayesModel`."""

from typing import NamedTuple

from geometry.base.cache import cached
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.drawn.curve_model import CurveModel, GaussianCurveModel
from geometry.evidence.drawn.drawn_model import DrawnModel
from geometry.evidence.drawn.point_model import PointModel
from geometry.evidence.drawn.region_model import RegionModel
from geometry.evidence.quadrature.density_curve import DensityCurveModel
from geometry.evidence.quadrature.law_model import build_law_model
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.formulas.law import Law
from geometry.formulas.source_parser import JEFFREYS, NAMED_PRIORS
from geometry.shapes.kinds import PlaneShape


class ModelSpec(NamedTuple):
    """Everything that one model's costs depend on, other than the data."""

    shape: PlaneShape
    prior: str
    family: Family

    @property
    def law(self) -> Law | None:
        return self.shape.law if isinstance(self.shape, LawShape) else None

    @property
    def depends_on_sigma(self) -> bool:
        return bool(self.law and self.law.at_sigma)


def build_model(spec: ModelSpec) -> BayesModel:
    """Return the cached `BayesModel` of the engine that suits ``spec``."""
    if isinstance(spec.shape, LawShape):
        return build_law_model(spec.shape, spec.family)
    return _build_drawn_model(spec)


@cached
def _build_drawn_model(spec: ModelSpec) -> BayesModel:
    shape, prior, family = spec
    model_class: type[DrawnModel] = (PointModel, CurveModel, RegionModel)[shape.dimension]
    if model_class is CurveModel and prior not in NAMED_PRIORS:
        model_class = DensityCurveModel
    elif model_class is CurveModel and isinstance(family, Gaussian) and prior == JEFFREYS:
        model_class = GaussianCurveModel
    return model_class(shape, family, prior)
