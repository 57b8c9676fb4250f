"""The terms of FIA for a law with two parameters.

On an edge this extends Eq. 46. The residual d − q is split into its part along the model, Pr, and
the rest. h is the Hessian for data at q + rest, whose best fit is interior, so that it does not
depend on how the parameters are written. The boundary term is then that of a region, z standard
errors away, with z² = 2N·D(q + Pr, q)·(∇f h⁻¹ ∇f)/(∇f g⁻¹ ∇f). In the plane h = g and z² is twice
the misfit.
"""

from itertools import combinations

import numpy as np

from geometry.base.arrays import Bools, Floats, sum_weighted
from geometry.base.cache import cached, lazy
from geometry.evidence.quadrature.integrals import BestFit, find_best_fits_on_mesh
from geometry.evidence.quadrature.manifold import Manifold
from geometry.evidence.quadrature.mesh import Mesh
from geometry.evidence.quadrature.parameter_axis import ParameterAxis
from geometry.evidence.quadrature.power_limits import find_power_limits
from geometry.evidence.terms import Fit, LocalTerms, compute_region_terms
from geometry.families.data_sets import DataSets

_SIDES = (0, 0), (0, -1), (1, 0), (1, -1)  # a parameter, and its first or last end
_COINCIDENCE_TOLERANCE = 1e-9  # of the model's size
_TIE_TOLERANCE = 2e-7  # nats
_ZERO_MISFIT_TOLERANCE = 1e-9  # a misfit that is only the search's error
_SINGULAR_TOLERANCE = 1e-10  # det g over det h, or over the product of its diagonal


class LawSurface:
    """A two-parameter law as a surface, whose edges are the finite sides of its ranges."""

    def __init__(self, manifold: Manifold) -> None:
        self.manifold, self.family = manifold, manifold.family

    @lazy
    def _sides(self) -> list[tuple[int, int]]:
        """The finite sides of the ranges, except any that map to a point or onto another side."""
        axes, law = self.manifold.axes, self.manifold.law
        sides = [(index, end) for index, end in _SIDES if np.isfinite(axes[index].ends[end, end])]
        traces = {side: self._trace_side(*side) for side in sides}
        size = (
            np.ptp(np.hstack([np.empty((len(law.predictions), 0)), *traces.values()]), axis=1)
            if sides
            else 0
        )

        def is_negligible(differences: Floats) -> bool:
            return bool((np.abs(differences).max(axis=1) <= _COINCIDENCE_TOLERANCE * size).all())

        edges = {side for side, trace in traces.items() if not is_negligible(trace - trace[:, :1])}
        for one, other in combinations(sides, 2):
            if any(
                is_negligible(traces[one] - traces[other][:, ::direction]) for direction in (1, -1)
            ):
                edges -= {one, other}
        return sorted(edges)

    @lazy
    def edge_mesh(self) -> Mesh:
        axes, pieces, spans = self.manifold.axes, [], []
        for index, end in self._sides:
            for along in range(len(axes[1 - index].ends)):
                pieces.append([end % len(axes[index].ends), along][:: 1 - 2 * index])
                spans.append([(-end, -end), (0, 1)][:: 1 - 2 * index])
        return Mesh(self.manifold, np.array(pieces), np.array(spans, float), 1)

    def _get_end_coordinate(self, index: int, end: int) -> Floats:
        return self.manifold.axes[index].to_coordinates(np.array([end]), np.array([-1.0 * end]))

    def _trace_side(self, index: int, end: int) -> Floats:
        low, high = self.manifold.law.parameters[1 - index].finite_bounds
        along = low + (high - low) * (1 + np.sin(np.linspace(-1.5, 1.5, 41))) / 2
        return self.manifold.predict_means(
            [self._get_end_coordinate(index, end), along][:: 1 - 2 * index]
        ).T

    def classify_best_fit(self, data: DataSets, best: BestFit) -> tuple[BestFit, Floats, Floats]:
        """Classify each best fit as interior or on an edge.

        Parameters
        ----------
        data : DataSets
        best : BestFit
            The result of the search.

        Returns
        -------
        best : BestFit
            Moved to an edge where that fits as well.
        depth : (data sets,) array
            z²/2, with the sign of z, which is positive inside.
        curvature : (data sets,) array
            The curvature term. It and ``depth`` are NaN where there is no proper best fit.
        """
        is_plane = data.means.shape[1] == 2
        is_inside = best.misfit < _ZERO_MISFIT_TOLERANCE
        curvature = np.where(is_inside, 0, np.nan)
        if not is_plane:
            curvature, outside, is_inside = self._expand_misfit(data, best)
        if not self._sides:
            return best, np.where(is_inside, np.inf, np.nan), curvature
        # A fit on one edge needs no more search. One on a side that is a point may have stalled.
        is_on_side = {
            side: best.coordinates[side[0]] == self._get_end_coordinate(*side) for side in _SIDES
        }
        needs_search = (sum(is_on_side.values()) != 1) | ~np.any(
            [is_on_side[side] for side in self._sides], axis=0
        )
        edge = best.with_rows(
            needs_search, find_best_fits_on_mesh(self.edge_mesh, data.select_rows(needs_search))
        )
        with np.errstate(invalid="ignore"):
            extra_misfit = edge.misfit - best.misfit
        is_on_edge = ~is_inside & (extra_misfit <= _TIE_TOLERANCE + 1e-9 * best.misfit)
        is_moved = is_on_edge & needs_search
        best = best.with_rows(is_moved, edge.select_rows(is_moved))
        if is_plane:
            curvature[is_on_edge], outside = 0, best.misfit
        elif is_moved.any():
            curvature[is_moved], outside[is_moved], _ = self._expand_misfit(
                data.select_rows(is_moved), best.select_rows(is_moved)
            )
        depth = np.select([is_inside, is_on_edge], [np.maximum(extra_misfit, 0), -outside], np.nan)
        return best, depth, curvature

    def mark_infinite_coordinates(self, data: DataSets, best: BestFit) -> Floats:
        """Return the coordinates of ``best``, each infinite if an infinite end fits as well."""
        coordinates = best.coordinates.copy()
        for index, end in _SIDES:
            if np.isinf(infinity := self.manifold.axes[index].ends[end, end]):
                far = list(best.coordinates)
                far[index] = self._get_end_coordinate(index, end)
                coordinates[
                    index,
                    self.manifold.compute_misfits(data, far)
                    <= best.misfit + _ZERO_MISFIT_TOLERANCE,
                ] = infinity
        return coordinates

    def find_limits(self, data: DataSets, best: BestFit) -> Floats:
        """Return the best fit's coordinates or, where it is only approached, their limits.

        The search stops once no gain is left, which may be on a diagonal path to an end. So each
        end is tested by the profile misfit: the least over the other coordinate. A coordinate with
        an infinite range is NaN if both of its ends fit as well as the best fit.
        """
        result = best.coordinates.copy()
        rows = np.flatnonzero(~self._expand_misfit(data, best)[2] & np.isfinite(best.misfit))
        data, best = data.select_rows(rows), best.select_rows(rows)
        limits, max_misfit = (
            best.coordinates.copy(),
            best.misfit * (1 + 1e-12) + _ZERO_MISFIT_TOLERANCE,
        )
        if self._sides:
            edge = find_best_fits_on_mesh(self.edge_mesh, data)
            is_inside = ~np.any(
                [limits[side[0]] == self._get_end_coordinate(*side) for side in _SIDES], axis=0
            )
            np.copyto(limits, edge.coordinates, where=is_inside & (edge.misfit <= max_misfit))
        infinities = np.zeros(limits.shape)
        for index, axis in enumerate(self.manifold.axes):
            if np.isfinite(ends := axis.ends[[0, -1], [0, 1]]).all():
                continue
            profiles = [self._fit_profile(data, best, index, end) for end in (0, -1)]
            are_tied = [profile.misfit <= max_misfit for profile in profiles]
            for end, profile, is_tied in zip(ends, profiles, are_tied, strict=True):
                np.copyto(limits, profile.coordinates, where=is_tied & np.isinf(end))
                infinities[index, is_tied & np.isinf(end)] = end
            infinities[index, np.all(are_tied, axis=0)] = np.nan
        thresholds = self.manifold.compute_misfits(data, best.coordinates) - _TIE_TOLERANCE
        are_exponents = find_power_limits(self.manifold, data, best.coordinates) < thresholds
        limits = np.where(infinities == 0, limits, infinities)
        limits[are_exponents] = 0
        limits[are_exponents[::-1]] = np.where(best.coordinates > 1, np.inf, 0)[are_exponents[::-1]]
        result[:, rows] = limits
        return result

    def _fit_profile(self, data: DataSets, best: BestFit, index: int, end: int) -> BestFit:
        """Fit with a coordinate at an end or, if that is infinite, 10 to 100 times further out."""
        axis, values = (
            self.manifold.axes[index],
            self._get_end_coordinate(index, end).repeat(len(data)),
        )
        if np.isinf(infinity := axis.ends[end, end]):
            bulk = np.abs(self.manifold.law.parameters[index].finite_bounds).max()
            sizes = np.maximum(np.abs(best.coordinates[index]), bulk)
            values = np.sign(infinity) * 10 ** np.ceil(np.log10(sizes) + 1)
        for value in np.unique(values):
            rows = values == value
            best = best.with_rows(
                rows, find_best_fits_on_mesh(self._build_line(index, value), data.select_rows(rows))
            )
        return best

    @cached
    def _build_line(self, index: int, value: float) -> Mesh:
        """Return a mesh along the other coordinate, with coordinate ``index`` at ``value``."""
        piece, fraction = self.manifold.axes[index].locate_values(np.array(value))
        count = len(self.manifold.axes[1 - index].ends)
        pieces, spans = np.indices((count, 2))[0], np.tile([0.0, 1.0], (count, 2, 1))
        pieces[:, index], spans[:, index] = piece, fraction
        return Mesh(self.manifold, pieces, spans, 1)

    def _expand_misfit(self, data: DataSets, best: BestFit) -> tuple[Floats, Floats, Bools]:
        """Return the curvature term, z²/2 beyond an edge, and where the misfit is stationary."""
        family, manifold = self.family, self.manifold
        q, first, second = manifold.differentiate_cells(
            [*map(ParameterAxis.clip_outside_gaps, manifold.axes, best.pieces, best.coordinates)]
        )
        d, cell_weights, n = (
            family.to_cells(data.means),
            family.compute_cell_weights(data.n),
            family.compute_total_n(data.n),
        )
        with np.errstate(all="ignore"):
            weights = cell_weights / family.compute_variance(q)
            pairs = first[[0, 0, 1]] * first[[0, 1, 1]]
            g, score = (
                np.einsum("cp,icp->ip", weights, pairs),
                np.einsum("cp,icp->ip", weights * (d - q), first),
            )
            step = _solve_symmetric(g, score)
            tangential = np.einsum("ip,icp->cp", step, first)
            normal = d - q - tangential
            h = g - np.einsum(
                "cp,icp->ip", weights * normal, second - pairs / q if family.is_discrete else second
            )
            ratio = _compute_determinant(h) / _compute_determinant(g)
            is_regular = (ratio > 0) & (ratio < 1 / _SINGULAR_TOLERANCE) & (h[0] > 0)
            is_regular &= _compute_determinant(g) > _SINGULAR_TOLERANCE**1.4 * g[0] * g[2]
            squared, newton = sum_weighted(score, step), _solve_symmetric(h, score)
            projected = np.maximum(q + tangential, 0) if family.is_discrete else q + tangential
            outside = n * sum_weighted(cell_weights, family.compute_deviance(projected, q))
            outside *= np.where(squared > 0, sum_weighted(score, newton) / squared, 1)
            is_stationary = n * squared < 1e-6 + 1e-9 * best.misfit
            is_stationary &= (
                np.abs(newton) < 1e-3 * manifold.compute_scales(best.pieces, best.coordinates)
            ).all(axis=0)
            return (
                np.where(is_regular, np.log(ratio) / 2, np.nan),
                np.where(is_regular, outside, np.nan),
                is_regular & is_stationary,
            )


def compute_surface_terms(
    misfit: Floats, depth: Floats, curvature: Floats, volume: Floats
) -> LocalTerms:
    """Assemble FIA's terms for a two-parameter law.

    Parameters
    ----------
    misfit, volume : (data sets,) arrays
        The misfit and volume terms.
    depth, curvature : (data sets,) arrays
        From `LawSurface.classify_best_fit`.

    References
    ----------
    Eq. 46, extended as the module's docstring describes.
    """
    is_inside = ~np.signbit(depth) | np.isnan(depth)
    local = compute_region_terms(np.minimum(np.abs(depth), 1e300), is_inside, volume)
    is_undefined, is_impossible = np.isnan(depth + curvature), np.isinf(misfit)
    curvature, boundary, large_n = (
        np.where(is_impossible, 0, np.where(is_undefined, np.nan, term))
        for term in (curvature, local.boundary, local.large_n + curvature)
    )
    volume, fit = (
        np.where(is_impossible & np.isnan(volume), 0, volume),
        np.where(is_impossible, Fit.none, local.fit),
    )
    return LocalTerms(misfit, volume, curvature, boundary, large_n, fit.astype(np.int8))


def _compute_determinant(matrix: Floats) -> Floats:
    """Return the determinants of symmetric 2 × 2 matrices, stored as the rows 00, 01 and 11."""
    return matrix[0] * matrix[2] - matrix[1] ** 2


def _solve_symmetric(matrix: Floats, vector: Floats) -> Floats:
    return (matrix[[2, 0]] * vector - matrix[1] * vector[::-1]) / _compute_determinant(matrix)
