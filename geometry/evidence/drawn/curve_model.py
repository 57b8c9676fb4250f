"""Models that are drawn curves."""

import numpy as np

from geometry.base.arrays import Floats, Integers, map_rows
from geometry.base.intervals import Intervals, Nodes
from geometry.base.quadrature import ScaledSums, integrate_adaptively
from geometry.evidence.drawn.all_peaks import compute_peak_costs
from geometry.evidence.drawn.curve_priors import CurvePrior, FlatCurvePrior, JeffreysCurvePrior
from geometry.evidence.drawn.curve_terms import compute_curve_terms
from geometry.evidence.drawn.curves import gaussian_exact
from geometry.evidence.drawn.curves.curve_factory import build_curve, split_into_batches
from geometry.evidence.drawn.curves.gaussian_curve import GaussianCurve
from geometry.evidence.drawn.drawn_model import DrawnModel
from geometry.evidence.drawn.grid_tiles import CurveTile
from geometry.evidence.drawn.kernels.best_fits import NearestPoints
from geometry.evidence.nml import sample_normaliser_terms
from geometry.evidence.terms import LocalTerms, PeakCosts
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import GridPatch
from geometry.families.family import Family
from geometry.formulas.source_parser import JEFFREYS
from geometry.shapes.kinds import PlaneShape

_INITIAL_WINDOW = 32.0  # nats above the minimum misfit that the first pass integrates
_TRUNCATION_MARGIN = 17.0  # nats by which the evidence must exceed the truncated part
_TOLERANCE = 3e-8
_MAX_FINITE_TILE_COST = 200.0  # nats; on a tile, a greater cost may really be infinite


class CurveModel(DrawnModel):
    """A drawn curve under any family, with Jeffreys' prior or the flat one."""

    dimension = 1

    def __init__(self, shape: PlaneShape, family: Family, prior: str) -> None:
        super().__init__(shape, family, prior)
        self.curve = build_curve(shape, family)
        self.nbytes = self.curve.nbytes
        self.curve_prior: CurvePrior = (
            JeffreysCurvePrior(self.curve) if prior == JEFFREYS else FlatCurvePrior(self.curve)
        )

    @property
    def work_estimate(self) -> int:
        return 10 + 3 * self.curve_prior.panel_count

    def compute_volume(self, n: Floats) -> Floats:
        return self.curve.compute_lengths(n)

    def compute_exact_costs(self, data: DataSets) -> Floats:
        """Integrate within a window of the minimum misfit.

        The window is widened where the prior density at the best fit is so low that distant
        points may contribute.
        """
        nearest, logs = (
            self.curve.find_isolated_peaks(data, _INITIAL_WINDOW),
            np.full(len(data), -np.inf),
        )
        if self.prior == JEFFREYS:
            logs = self.curve.integrate_narrow_peaks(data, nearest)
        misfits, panel_count = (
            nearest.distance * self.curve.get_misfit_scale(data.n),
            self.curve_prior.panel_count,
        )
        for rows in split_into_batches(np.flatnonzero(logs == -np.inf), panel_count):
            logs[rows], misfits[rows] = self._integrate_within_windows(
                data.select_rows(rows), nearest.take(rows), _INITIAL_WINDOW
            )
        log_totals = np.log(self.curve_prior.compute_total_mass(data.n))
        for rows in split_into_batches(
            np.flatnonzero(log_totals - logs > misfits + _INITIAL_WINDOW - _TRUNCATION_MARGIN),
            panel_count,
        ):
            windows = log_totals[rows] - logs[rows] - misfits[rows] + _TRUNCATION_MARGIN + 1
            logs[rows] = self._integrate_within_windows(
                data.select_rows(rows), NearestPoints.allocate_arrays(len(rows)), windows
            )[0]
        return log_totals - logs

    def _integrate_within_windows(
        self, data: DataSets, nearest: NearestPoints, windows: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return the log integrals within ``windows`` nats, and the minimum misfits."""
        curve, family = self.curve, self.family
        d, exposures = curve.to_cells(data.means), family.compute_exposures(data.n)
        cell_weights = family.compute_cell_weights(data.n)

        def evaluate_integrand(intervals: Intervals, nodes: Nodes) -> tuple[Floats, Floats]:
            rows, (q, dq) = intervals.owner, curve.evaluate_cells(nodes)
            with np.errstate(divide="ignore"):
                log_densities = np.log(
                    self.curve_prior.evaluate_density(
                        nodes, q, dq, cell_weights.take(rows[None], axis=1)
                    )
                )
            return log_densities - curve.compute_misfits(d, exposures, rows, q), np.ones(())

        domain, misfits = curve.find_integration_intervals(data, nearest, windows)
        domain = self.curve_prior.split_at_panel_edges(domain, data.n[0])
        tolerances = _TOLERANCE + 1e-11 * np.where(np.isfinite(misfits), misfits, 0)
        sums = integrate_adaptively(
            evaluate_integrand, domain, curve.singular, tolerances, ScaledSums.make_zeros(len(data))
        )
        return sums.log, misfits

    def compute_tile_costs(self, patch: GridPatch) -> Floats | float:
        n = patch.n
        cell_weights = self.family.compute_cell_weights(n)[:, None, None]
        logs = CurveTile(self.curve, patch).compute_log_integrals(
            self.curve_prior.get_measure(n).panels,
            self.curve.singular,
            lambda nodes, q, dq: self.curve_prior.evaluate_density(nodes, q, dq, cell_weights),
        )
        if self.curve.follows_edge:
            logs[logs < -_MAX_FINITE_TILE_COST] = np.nan
        return np.log(self.curve_prior.compute_total_mass(n[None])) - logs

    def find_best_fits(self, data: DataSets) -> tuple[Floats, Floats]:
        misfit, span, u = self.curve.minimise_misfits(data)
        return misfit, self.curve.evaluate_points(span, u)

    def compute_local_terms(self, data: DataSets) -> LocalTerms:
        best, length = self.curve.find_best_fits(data), self.compute_volume(data.n)

        def find_margins(weights: Floats, limit: float) -> tuple[Integers, Floats]:
            if self.shape.pieces.closed or not len(data):
                return np.empty(0, int), np.empty(0)
            lower_bounds = self.curve.bound_margins_below(data.n, best.span, best.u)
            rows = np.flatnonzero(lower_bounds**2 * weights < limit)
            s = self.curve.compute_arc_lengths(
                data.select_rows(rows).n, best.span[rows], best.u[rows]
            )
            return rows, np.minimum(s, length[rows] - s).clip(0)

        volume = self.curve_prior.compute_volume_term(best, data.n, length)
        return compute_curve_terms(
            best, map_rows(self.family.compute_total_n, data.n), find_margins, volume
        )

    def compute_gaussian_normaliser(self, n: Floats) -> float:
        jeffreys_model = GaussianCurveModel(self.shape, self.family, JEFFREYS)
        return float(sample_normaliser_terms(jeffreys_model, n)[1].mean())

    def sample_prior(self, uniforms: Floats, n: Floats) -> Floats:
        return self.curve_prior.compute_quantiles(uniforms[:, 0], n)


class GaussianCurveModel(CurveModel):
    """A drawn curve under Gaussian noise and Jeffreys' prior, integrated wholly in kernels."""

    curve: GaussianCurve
    cost_tolerance = 1e-8, 1e-10

    @property
    def work_estimate(self) -> int:
        return 1 + len(self.curve.piece)

    def compute_exact_costs(self, data: DataSets) -> Floats:
        return gaussian_exact.compute_exact_costs(self.curve, data)

    def compute_tile_costs(self, patch: GridPatch) -> Floats | float:
        return gaussian_exact.compute_tile_costs(
            self.curve, patch.xs, patch.ys, float(self.family.compute_total_n(patch.n))
        )

    def compute_peak_costs(self, data: DataSets) -> PeakCosts:
        return compute_peak_costs(self.curve, data)
