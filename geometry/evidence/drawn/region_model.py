"""A model with two free parameters: the interior of a closed outline.

The posterior over the whole plane is a product of distributions F(a) and G(b). By Green's
theorem the region holds the fraction ∮ F dG of it. Far out in a tail that would cancel, so F
is split at its centre into a tail and a step. The tail term matters only where the likelihood
does. The step term is a sum over the points where the outline crosses the centre line, and is
split in the same way.
"""

from collections.abc import Callable, Iterator

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers, make_sort_keys, map_rows
from geometry.base.cache import lazy
from geometry.base.intervals import Intervals, Nodes
from geometry.base.quadrature import ScaledSums, integrate_adaptively
from geometry.evidence.drawn.curve_model import GaussianCurveModel
from geometry.evidence.drawn.curves.curve_factory import build_curve, split_into_batches
from geometry.evidence.drawn.drawn_model import DrawnModel
from geometry.evidence.drawn.grid_tiles import CurveTile
from geometry.evidence.drawn.kernels.best_fits import NearestPoints
from geometry.evidence.nml import sample_normaliser_terms
from geometry.evidence.terms import LocalTerms, compute_region_terms
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import GridPatch
from geometry.families.family import Family
from geometry.families.posterior_factors import PosteriorFactors
from geometry.formulas.source_parser import JEFFREYS
from geometry.shapes.kinds import PlaneShape
from geometry.shapes.scanlines import get_scanlines

# Nats above the outline's minimum misfit. A thin region's two sides cancel to e^−20 of the peak.
_WINDOW = 40.0
_DEEP_INSIDE_MISFIT = 24.0  # nats; from this far inside, the region holds the whole posterior
_FAR_OUTSIDE_MISFIT = 10.0  # nats; from this far outside, the angle to the outline is smooth
_OUTLINE_TOLERANCE = 1e-18  # a smaller misfit is rounding error
_TOLERANCE = 3e-8
# Tile entries that take as long as integrating one pixel. Each entry needs a tail probability.
_ENTRIES_PER_PIXEL = 80

# Takes row indices and one column of cells per row, and returns ln(prior·likelihood).
LogJoint = Callable[[Integers, Floats], Floats]


class RegionModel(DrawnModel):
    """A drawn region under any family, with Jeffreys' prior or the flat one."""

    dimension = 2
    min_tile_pixels = 3000

    def __init__(self, shape: PlaneShape, family: Family, prior: str) -> None:
        super().__init__(shape, family, prior)
        self.outline, self.slices = build_curve(shape, family), get_scanlines(shape.pieces)
        self.is_flat, self.nbytes = prior != JEFFREYS, self.outline.nbytes

    @property
    def work_estimate(self) -> int:
        return 30 + 10 * len(self.outline.piece)

    # Sizes. Integrals are over the prior of `PosteriorFactors`, which lacks a constant factor.

    def compute_volume(self, n: Floats) -> Floats:
        return self._compute_prior_mass(False) * self.family.geometry.compute_area_scale(n)

    def _compute_prior_mass(self, is_flat: bool) -> float:
        if not self.family.is_discrete:
            return self.slices.area * abs(float(np.linalg.det(self.family.gradients)))
        return self.slices.area if is_flat else self._jeffreys_mass

    @lazy
    def _jeffreys_mass(self) -> float:
        """The mass of Jeffreys' prior: the integral at n ≈ 0, where the likelihood is 1."""
        empty_data = DataSets.from_means((0, 0), 1e-18 / (1 + np.abs(self.shape.bounds).max()))
        return float(
            np.exp(
                self._integrate_along_outline(
                    empty_data, NearestPoints.allocate_arrays(1), False, 1e-11
                )[0]
            )
        )

    def compute_gaussian_normaliser(self, n: Floats) -> float:
        """Add the interior's area to the outline's integral over the exterior."""
        outline_model = GaussianCurveModel(self.shape, self.family, JEFFREYS)
        means, terms = sample_normaliser_terms(outline_model, n)
        interior = self.family.compute_total_n(n) / (2 * np.pi) * self.compute_volume(n[None])[0]
        return float(interior + np.mean(terms * ~self.slices.contains_points(means)))

    # The exact cost.

    def compute_exact_costs(self, data: DataSets) -> Floats:
        """Use faster formulas where a grid's best fits show that the outline is distant.

        Deep inside, the region holds the whole posterior. Outside and under Gaussian noise, it
        holds the fraction ∮ exp(−misfit) dθ/2π, where θ is the direction from the data.
        """
        nearest, logs = self.outline.find_isolated_peaks(data, _WINDOW), np.full(len(data), -np.inf)
        if data.width:
            misfits = nearest.distance * self.outline.get_misfit_scale(data.n)
            is_inside = self.slices.contains_points(data.means, data.width)
            if not self.family.is_discrete:
                far_outside = nearest._replace(
                    is_isolated=nearest.is_isolated & ~is_inside & (misfits > _FAR_OUTSIDE_MISFIT)
                )
                logs = self.outline.integrate_narrow_peaks(data, far_outside, by_angle=True)
                logs -= np.log(self.family.compute_total_n(data.n[0]))
            deep_rows = np.flatnonzero(is_inside & (misfits > _DEEP_INSIDE_MISFIT))
            logs[deep_rows] = self._build_plane_posteriors(
                data.select_rows(deep_rows), self.is_flat
            )[-1]
        for rows in split_into_batches(np.flatnonzero(logs == -np.inf), len(self.outline.piece)):
            logs[rows] = self._integrate_along_outline(
                data.select_rows(rows), nearest.take(rows), self.is_flat, _TOLERANCE
            )
        return np.log(self._compute_prior_mass(self.is_flat)) - logs

    def _build_plane_posteriors(
        self, data: DataSets, is_flat: bool
    ) -> tuple[PosteriorFactors, LogJoint, Floats]:
        """Return the whole-plane posteriors, their unnormalised log, and its log integral."""
        outline, family, rows = self.outline, self.family, np.arange(len(data))
        d, exposures = outline.to_cells(data.means), family.compute_exposures(data.n)
        factors = family.geometry.build_posterior_factors(d, exposures, is_flat)

        def evaluate_log_joint(rows: Integers, q: Floats) -> Floats:
            return factors.compute_log_prior(q) - outline.compute_misfits(d, exposures, rows, q)

        log_densities = (
            factors.compute_log_density(axis, rows, factors.middle) for axis in range(2)
        )
        return (
            factors,
            evaluate_log_joint,
            evaluate_log_joint(rows, factors.middle[:, None].copy())[0] - sum(log_densities),
        )

    def _integrate_along_outline(
        self, data: DataSets, nearest: NearestPoints, is_flat: bool, tolerance: float
    ) -> Floats:
        """Return ln ∫ prior·likelihood over the region, to a relative ``tolerance``."""
        outline, (factors, evaluate_log_joint, log_plane_integrals) = (
            self.outline,
            self._build_plane_posteriors(data, is_flat),
        )
        sums, is_inside, edges = self._sum_over_crossings(factors, log_plane_integrals)

        def evaluate_integrand(intervals: Intervals, nodes: Nodes) -> tuple[Floats, Floats]:
            rows, (q, dq) = intervals.owner[None], outline.evaluate_cells(nodes)
            is_above = factors.is_above_middle(0, rows, q[:, len(nodes.u) // 2, None])
            tails = factors.compute_mills_ratio(0, rows, q, is_above) * np.where(is_above, -1, 1)
            return evaluate_log_joint(rows[0], q), tails * factors.differentiate_b(
                q, dq
            ) * self.slices.orientation

        domain, misfits = outline.find_integration_intervals(
            data, nearest, _WINDOW, np.where(is_inside, _DEEP_INSIDE_MISFIT, np.inf)
        )
        domain = domain.split_at_edges(self._encode_span_keys(*domain.intervals[:2]), edges)
        tolerances = tolerance + 1e-11 * misfits
        return integrate_adaptively(
            evaluate_integrand, domain, outline.singular, tolerances, sums
        ).log

    def _encode_span_keys(self, rows: Integers, span: Integers) -> Integers:
        return rows * len(self.outline.piece) + span

    def _sum_over_crossings(
        self, factors: PosteriorFactors, log_plane_integrals: Floats
    ) -> tuple[ScaledSums, Bools, np.ndarray]:
        """Return the step term, whether each centre is inside, and the sorted crossings."""
        crossings = self.slices.find_crossings(self.outline.to_x_coordinate(factors.middle))
        rows, (span, u) = (
            crossings.line,
            self.outline.to_span_coordinates(crossings.piece, crossings.t),
        )
        q = self.outline.evaluate_cells(Nodes.from_positions(span, u), 0)[0, :, 0]
        is_above = factors.is_above_middle(1, rows, q)
        tails = factors.compute_mills_ratio(1, rows, q, is_above)
        scale = np.maximum(
            log_plane_integrals[rows] + factors.compute_log_density(1, rows, q), -1e300
        )
        winding = np.bincount(
            rows, crossings.exit_sign * is_above, len(log_plane_integrals)
        ).astype(float)
        sums = ScaledSums(
            np.where(winding == 0, -1e300, log_plane_integrals), winding, np.abs(winding)
        )
        sums = sums.add_terms(
            rows,
            ScaledSums(scale, np.where(is_above, -1.0, 1.0) * tails * crossings.exit_sign, tails),
        )
        return sums, winding != 0, np.sort(make_sort_keys(self._encode_span_keys(rows, span), u))

    def compute_tile_costs(self, patch: GridPatch) -> Floats | float:
        """Integrate ∮ F dG, or ∮ (F − 1) dG where that cancels.

        Both cancel only in a concavity of the outline.
        """
        _, xs, ys, n = patch
        d = self.outline.to_cells(np.column_stack([xs, np.full(len(xs), ys[0])]))
        exposures = self.family.compute_exposures(np.broadcast_to(n, (len(xs), 2)))
        factors, rows = (
            self.family.geometry.build_posterior_factors(d, exposures, self.is_flat),
            np.arange(len(xs))[:, None],
        )

        def compute_weights(nodes: Nodes, q: Floats, dq: Floats) -> Floats:
            return (
                np.exp(factors.compute_log_prior(q))
                * factors.differentiate_b(q, dq)
                * self.slices.orientation
            )

        def iter_forms(q: Floats) -> Iterator[tuple[int, Floats]]:
            _, first, inverse = np.unique(
                factors.compute_a_key(q)[0], return_index=True, return_inverse=True
            )
            q = q[..., first]  # all the nodes on a vertical side have the same tails
            is_above = factors.is_above_middle(0, rows, q)
            ratios = factors.compute_mills_ratio(0, rows, q, is_above)
            log_density = factors.compute_log_density(0, rows, q)
            log_tail = np.log(ratios)
            log_complement = np.log1p(-ratios * np.exp(np.maximum(log_density, -600))) - log_density
            yield 1, np.where(is_above, log_complement, log_tail).take(inverse, axis=1)
            yield -1, np.where(is_above, log_tail, log_complement).take(inverse, axis=1)

        panels = self.outline.get_length_measure(n).panels
        logs = CurveTile(self.outline, patch).compute_log_integrals(
            panels, self.outline.singular, compute_weights, iter_forms, _ENTRIES_PER_PIXEL
        )
        return np.log(self._compute_prior_mass(self.is_flat)) - logs

    # The best fit.

    def _project_onto_region(self, data: DataSets) -> tuple[Floats, Bools, Callable[[], Floats]]:
        """Return the outline's misfits, an inside mask, and a function for the best fits."""
        misfits, span, u = self.outline.minimise_misfits(data)
        is_inside = self.slices.contains_points(data.means, data.width) | (
            misfits < _OUTLINE_TOLERANCE
        )

        def compute_predictions() -> Floats:
            return np.where(is_inside[:, None], data.means, self.outline.evaluate_points(span, u))

        return misfits, is_inside, compute_predictions

    def find_best_fits(self, data: DataSets) -> tuple[Floats, Floats]:
        misfits, is_inside, compute_predictions = self._project_onto_region(data)
        return np.where(is_inside, 0, misfits), compute_predictions()

    def compute_local_terms(self, data: DataSets) -> LocalTerms:
        misfits, is_inside, compute_predictions = self._project_onto_region(data)
        volume = map_rows(self.compute_volume, data.n)
        if self.is_flat:
            (xx, xy), (_, yy) = self.family.compute_fisher_metric(
                compute_predictions(), data.n
            ).transpose(1, 2, 0)
            with np.errstate(invalid="ignore"):
                volume = self.slices.area * np.sqrt(xx * yy - xy * xy)
            volume[np.isinf(volume)] = np.nan
        return compute_region_terms(misfits, is_inside, np.log(volume))

    def sample_prior(self, uniforms: Floats, n: Floats) -> Floats:
        if self.is_flat:
            return self.slices.sample_interior(uniforms)
        return self.slices.sample_interior(
            uniforms,
            self.family.geometry.to_equal_area_coordinates,
            self.family.geometry.from_equal_area_coordinates,
        )
