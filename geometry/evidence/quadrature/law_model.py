"""Typed models with at most two parameters."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.cache import cached, lazy
from geometry.base.errors import InputError
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.distribution import ModelDistribution
from geometry.evidence.drawn.curve_model import GaussianCurveModel
from geometry.evidence.drawn.point_model import PointModel
from geometry.evidence.nml import sample_normaliser_terms
from geometry.evidence.points import LawPoints
from geometry.evidence.quadrature.fia_one_parameter import LawCurve
from geometry.evidence.quadrature.fia_two_parameters import LawSurface, compute_surface_terms
from geometry.evidence.quadrature.integrals import (
    find_best_fits_on_mesh,
    get_integrator,
    with_jeffreys_prior,
)
from geometry.evidence.quadrature.law_result import LawResult
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.evidence.quadrature.manifold import compute_log_volume_element
from geometry.evidence.quadrature.parametric_model import ParametricModel
from geometry.evidence.result import EvidenceResult
from geometry.evidence.terms import LocalTerms, PeakCosts
from geometry.evidence.unknown_noise import rescale_to_own_sigma
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.formulas.law import Law
from geometry.formulas.source_parser import FLAT, JEFFREYS


@cached
def build_law_model(shape: LawShape, family: Family) -> BayesModel:
    """Return the cached model of the law of ``shape``."""
    return LawModel(shape, family) if shape.dimension else FixedLawModel(shape, family)


def _build_model_at_precision(shape: LawShape, family: Family, log_precision: float) -> BayesModel:
    """Implement `BayesModel.at_precision`. Jeffreys' prior stays that of the family's σ."""
    law = shape.law
    if not (law.at_sigma and family.common_sigma):
        return build_law_model(shape, family)
    rescaled = law.at_sigma(family.common_sigma * math.exp(-log_precision / 2))
    if law.prior == JEFFREYS and law.dimension:
        rescaled = replace(rescaled, prior=FLAT, jeffreys_law=law)
    return build_law_model(LawShape(rescaled, family), family)


class FixedLawModel(PointModel):
    """A typed model with no free parameters."""

    shape: LawShape

    def __init__(self, shape: LawShape, family: Family) -> None:
        super().__init__(shape, family, JEFFREYS)
        self.law = shape.law

    @property
    def typical_prediction(self) -> Floats:
        return self.shape.typical_prediction

    def at_precision(self, log_precision: float) -> BayesModel:
        return _build_model_at_precision(self.shape, self.family, log_precision)


class LawModel(ParametricModel):
    """A typed model with one or two parameters."""

    shape: LawShape
    law: Law

    def __init__(self, shape: LawShape, family: Family) -> None:
        self.shape, self.family = shape, family
        self.law, self.dimension = shape.law, shape.dimension
        self.integrals = get_integrator(self.law, family)
        self.manifold = self.integrals.manifold
        self.min_tile_pixels = 2500 if self.dimension == 1 else 300

    @property
    def work_estimate(self) -> int:
        return (20, 200)[self.dimension - 1] + len(self.integrals.mesh.pieces)

    @property
    def typical_prediction(self) -> Floats:
        return self.shape.typical_prediction

    def infer(self, data: DataSets) -> EvidenceResult:
        model = self
        if data.unknown_noise and self.depends_on_sigma:
            law, family, data = rescale_to_own_sigma(self.law, self.family, data)
            model = cast(LawModel, build_law_model(LawShape(law, family), family))
        return LawResult(model, data, partial(_BestFitPoint, model, data))

    def compute_prior(self, design: tuple[float, ...]) -> ModelDistribution:
        return self.integrals.compute_prior(design)

    def at_precision(self, log_precision: float) -> BayesModel:
        return _build_model_at_precision(self.shape, self.family, log_precision)

    @property
    def extent(self) -> Floats:
        return self.shape.extent

    @property
    def end_segments(self) -> Floats:
        (axis,) = self.manifold.axes
        return self.manifold.predict_means(
            [axis.to_coordinates(np.array([0, -1]), np.array([[0, 1], [0.9, 0.1]]))]
        )

    @lazy
    def jeffreys_model(self) -> "LawModel":
        return LawModel(LawShape(with_jeffreys_prior(self.law), self.family), self.family)

    def compute_volume(self, n: Floats) -> Floats:
        """Return the Fisher volume, or NaN if it is zero, infinite or not integrable."""
        integrals = self.jeffreys_model.integrals
        with suppress(InputError):  # it may not converge where the prior has no mass
            if not integrals.prior_error:
                return np.exp(integrals.compute_log_volumes(n))
        return np.full(len(n), np.nan)

    def find_best_fits(self, data: DataSets) -> tuple[Floats, Floats]:
        best = find_best_fits_on_mesh(self.integrals.search_mesh, data)
        return best.misfit, self.manifold.predict_means(list(best.coordinates))

    @lazy
    def _curve(self) -> LawCurve:
        return LawCurve(self.manifold, self.jeffreys_model.manifold)

    @lazy
    def _surface(self) -> LawSurface:
        return LawSurface(self.manifold)

    def find_best_coordinates(self, data: DataSets) -> Floats:
        """Return the best fits in the manifold's coordinates, with one row per parameter."""
        return find_best_fits_on_mesh(self.integrals.search_mesh, data).coordinates

    def find_best_parameters(self, data: DataSets) -> Floats:
        """Return the best-fitting parameter values, as a ``(parameters, count)`` array.

        A best fit that is only approached is its limit, which may be infinite. A parameter with an
        infinite range is NaN if the best fit leaves it undetermined.
        """
        best = find_best_fits_on_mesh(self.integrals.search_mesh, data)
        if self.dimension == 2:
            best = self._surface.classify_best_fit(data, best)[0]
            return self.law.evaluate_parameters(list(self._surface.find_limits(data, best)))
        theta = self._curve.classify_best_fit(data, best)[0]
        # FIA moves a fit to a joint where derivatives are inaccurate, even if it fits worse there.
        (axis,) = self.manifold.axes
        misfits = self.manifold.compute_misfits(
            data, [axis.to_coordinates(*axis.locate_values(theta))]
        )
        return np.where(misfits > best.misfit * (1 + 1e-9) + 1e-6, best.coordinates, theta)

    def compute_local_terms(self, data: DataSets) -> LocalTerms:
        best = find_best_fits_on_mesh(self.integrals.search_mesh, data)
        if self.dimension == 2:
            best, depth, curvature = self._surface.classify_best_fit(data, best)
            if not self.law.has_finite_ranges:
                depth[np.isinf(self._surface.mark_infinite_coordinates(data, best)).any(axis=0)] = (
                    np.nan
                )
                # In the plane a perfect fit counts as interior, but a count of 0 may be a limit.
                if self.family.is_discrete and data.means.shape[1] == 2:
                    rows = np.flatnonzero((self.family.to_cells(data.means) == 0).any(axis=0))
                    limits = self._surface.find_limits(
                        data.select_rows(rows), best.select_rows(rows)
                    )
                    depth[rows[~np.isfinite(limits).all(axis=0)]] = np.nan
            volume = self._compute_volume_term(data, best.pieces, best.coordinates, np.isnan(depth))
            return compute_surface_terms(best.misfit, depth, curvature, volume)
        theta, joint, h = self._curve.classify_best_fit(data, best)
        pieces = self.manifold.axes[0].locate_values(theta)[0][None]
        volume = self._compute_volume_term(data, pieces, theta[None], np.isinf(theta))
        return self._curve.compute_local_terms(data, best.misfit, theta, joint, h, volume)

    def _compute_volume_term(
        self, data: DataSets, pieces: Integers, best_coordinates: Floats, is_undefined: Bools
    ) -> Floats:
        """Return −ln(p/√det g); at the end of a piece its limit, or NaN if it has none."""
        is_jeffreys, design = self.law.prior == JEFFREYS, data.design_n
        if is_jeffreys and data.planned_n is None:
            return np.log(self.compute_volume(design))
        manifold = self.manifold
        log_masses = (
            np.log(self.compute_volume(design))
            if is_jeffreys
            else self.integrals.compute_log_prior_masses(design)
        )

        def evaluate_term(rows: Integers | slice, coordinates: list[Floats]) -> Floats:
            with np.errstate(all="ignore"):
                scores = manifold.compute_scores(coordinates)

                def fisher(n: Floats) -> Floats:
                    return compute_log_volume_element(
                        scores * np.sqrt(self.family.compute_cell_weights(n[rows]))
                    )

                return fisher(data.n) - (
                    fisher(design) if is_jeffreys else manifold.compute_log_prior(coordinates)
                )

        near_points, far_points = (
            [
                axis.clip_to_interior(piece, coordinate, offset_factor)
                for axis, piece, coordinate in zip(
                    manifold.axes, pieces, best_coordinates, strict=True
                )
            ]
            for offset_factor in (1, 10)
        )
        terms, rows = (
            evaluate_term(slice(None), near_points),
            np.flatnonzero(np.not_equal(near_points, far_points).any(axis=0)),
        )
        with np.errstate(invalid="ignore"):
            if len(rows):
                change = evaluate_term(rows, [values[rows] for values in far_points]) - terms[rows]
                terms[rows[~(np.abs(change) < 1e-3)]] = np.nan
        return np.where(np.isfinite(terms) & ~is_undefined, terms + log_masses, np.nan)

    def compute_peak_costs(self, data: DataSets) -> PeakCosts:
        is_plane_curve = self.dimension == 1 and len(self.law.predictions) == 2
        if not is_plane_curve or self.family.is_discrete or self.law.prior != JEFFREYS:
            return super().compute_peak_costs(data)
        costs = np.empty((2, len(data)))
        for rows, family in self.family.geometry.group_by_balance(data.n):
            costs[:, rows] = GaussianCurveModel(self.shape, family, JEFFREYS).compute_peak_costs(
                data.select_rows(rows)
            )
        return PeakCosts(*costs)

    def compute_gaussian_normaliser(self, n: Floats) -> float:
        if np.isnan(self.compute_volume(n[None])[0]):
            return np.nan
        return float(sample_normaliser_terms(self.jeffreys_model, n)[1].mean())


class _BestFitPoint(LawPoints):
    """One data set's best fit, whose parameters are limits if it is only approached."""

    def __init__(self, model: LawModel, data: DataSets) -> None:
        super().__init__(model.law, model.find_best_coordinates(data))
        self._model, self._data = model, data

    def evaluate_parameters(self) -> Floats:
        return self._model.find_best_parameters(self._data).T

    def predict_means(self, levels: Floats | None = None) -> Floats:
        if levels is None:  # the manifold also has a value where the formula is 0/0
            return self._model.manifold.predict_means(list(self.coordinates))
        return super().predict_means(levels)
