"""A law's exact costs and best fits, for any number of data sets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, Integers, is_broadcast_row, split_by_code
from geometry.base.cache import cached, lazy
from geometry.base.errors import InputError
from geometry.evidence.quadrature.cell_queue_kernel import KernelData
from geometry.evidence.quadrature.cubature_kernel import LOG_ZERO, integrate_rows
from geometry.evidence.quadrature.fit_search_kernel import (
    BEST_FIT_DTYPE,
    RUN_LENGTH,
    search_best_fits,
)
from geometry.evidence.quadrature.manifold import MAX_MAGNITUDE, Manifold
from geometry.evidence.quadrature.mesh import DEFAULT_MAX_MESH_BYTES, Mesh, select_pilot_rows
from geometry.evidence.quadrature.parameter_measure import ParameterMeasure
from geometry.evidence.quadrature.power_limits import find_power_limits
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.law import Law
from geometry.formulas.source_parser import JEFFREYS

_TOLERANCE = 2e-6  # relative error of a data set's evidence
# Relative error of the prior's mass, which all data sets share, and of a measure.
_FINE_TOLERANCE = 2e-8
_ZERO_MISFIT_TOLERANCE = 1e-14  # nats
_MAX_PASSES = 6  # the second gives every row a result
_NO_PLAN = np.empty(0, int)
_IMPOSSIBLE_MISFIT = 1e-30 * MAX_MAGNITUDE  # counts exceed it only where their probability is zero


class BestFit(NamedTuple):
    """The minimum misfit of each data set, and where it is attained.

    ``pieces`` and ``coordinates`` have the shape ``(parameters, data sets)``.
    """

    misfit: Floats
    pieces: Integers
    coordinates: Floats

    def select_rows(self, rows: Any) -> "BestFit":
        """Return the fits of the data sets that the index or mask ``rows`` selects."""
        return BestFit._make(array[..., rows] for array in self)

    def with_rows(self, rows: Any, replacement: "BestFit") -> "BestFit":
        """Return a copy with the fits at ``rows`` taken from ``replacement``."""
        changed = BestFit._make(array.copy() for array in self)
        for target, values in zip(changed, replacement, strict=True):
            target[..., rows] = values
        return changed


def to_kernel_data(
    family: Family, data: DataSets, unknown_noise: UnknownNoise | None = None
) -> KernelData:
    """Convert ``data`` to the arrays that the kernels take, with no cell weights."""
    d, exposures = (
        array.T.copy() for array in (family.to_cells(data.means), family.compute_exposures(data.n))
    )
    empty = np.empty((len(d), 0))
    with np.errstate(divide="ignore"):
        log_d = np.maximum(np.log(d), -2 * MAX_MAGNITUDE) if family.is_discrete else empty
    noise = (float(unknown_noise.df), unknown_noise.power) if unknown_noise else (0.0, 0.0)
    return KernelData(d, log_d, exposures, empty, *noise)


def find_best_fits_on_mesh(mesh: Mesh, data: DataSets) -> BestFit:
    """Minimise each data set's misfit over a mesh.

    Parameters
    ----------
    mesh : Mesh
        Of the whole ranges, or of lines in them.
    data : DataSets

    Returns
    -------
    BestFit
        The misfit is infinite where the law cannot produce the data.
    """
    manifold, best = mesh.manifold, np.zeros(len(data), BEST_FIT_DTYPE)
    kernel_data, store, rows = (
        to_kernel_data(manifold.family, data),
        mesh.get_store(),
        select_pilot_rows(len(data)),
    )
    for pass_index in range(_MAX_PASSES):  # a run that had to wait is done again, as on a full mesh
        cells, _ = mesh.run_kernel(search_best_fits, kernel_data, lambda _: (best,), store, rows)
        runs = np.arange(len(data)) // RUN_LENGTH
        rows = np.flatnonzero(np.bincount(runs, 1 - best["is_final"])[runs])
        if not len(rows) or (pass_index and cells is not store.cells):  # the mesh outgrew its limit
            break
    pieces, fractions = (best[name].T[: manifold.dimension] for name in ("piece", "fraction"))
    coordinates = np.array(manifold.to_coordinates(pieces, fractions))
    misfit = manifold.compute_misfits(data, coordinates)  # which is free of the polynomial's error
    misfit = np.where(np.isfinite(misfit), misfit, best["misfit"])  # if q underflows
    misfit[manifold.family.is_discrete & (misfit > _IMPOSSIBLE_MISFIT)] = np.inf
    if manifold.dimension == 2:
        misfit = np.minimum(misfit, find_power_limits(manifold, data, coordinates).min(axis=0))
    return BestFit(np.where(misfit < _ZERO_MISFIT_TOLERANCE, 0, misfit), pieces, coordinates)


def _group_by_ratios(design: Floats) -> tuple[Integers, Integers]:
    """Group rows of n that are proportional up to rounding.

    Return each group's first row, and each row's group.
    """
    if is_broadcast_row(design):
        return np.zeros(1, int), np.zeros(len(design), int)
    ratios = design / design.max(axis=1, keepdims=True)
    if len(design) and (np.abs(ratios - ratios[0]) <= 1e-12 * ratios[0]).all():
        return np.zeros(1, int), np.zeros(len(design), int)
    _, first, codes = np.unique(ratios.round(12), True, True, axis=0)
    return first, codes.ravel()


class LawIntegrator:
    """Integrates over the parameters of a law. The first arguments are those of `Manifold`.

    An integral that needs a mesh larger than ``max_mesh_bytes`` raises `InputError`.
    A ``design`` holds an n for every condition, on which Jeffreys' prior can depend.
    """

    def __init__(
        self,
        law: Law,
        family: Family,
        cell_weights: tuple[float, ...] = (),
        max_mesh_bytes: int = DEFAULT_MAX_MESH_BYTES,
    ) -> None:
        self.law, self.family, self.manifold = law, family, Manifold(law, family, cell_weights)
        self.max_mesh_bytes = max_mesh_bytes

    @lazy
    def mesh(self) -> Mesh:
        return Mesh.from_manifold(
            self.manifold, bool(self.manifold.log_space_axes), self.max_mesh_bytes
        )

    @lazy
    def search_mesh(self) -> Mesh:
        """The mesh for best fits, whose coordinates must be floating-point numbers."""
        if not self.mesh.corrects_underflow:
            return self.mesh
        return Mesh.from_manifold(self.manifold, max_bytes=self.max_mesh_bytes)

    @property
    def _needs_cell_weights(self) -> bool:
        """Whether Jeffreys' prior needs a separate mesh for each ratio of the conditions' n.

        With one parameter the kernel weights the cells, and with two conditions n only scales it.
        """
        law = self.law
        is_surface = law.prior == JEFFREYS and law.dimension == 2 and len(law.predictions) > 2
        return not self.manifold.cell_weights and (is_surface or law.jeffreys_law is not None)

    def with_design(self, design: Floats) -> "LawIntegrator":
        """Return the integrator whose Jeffreys' prior is that of ``design``, one row of n."""
        if not (self._needs_cell_weights and np.ptp(design)):
            return self
        cell_weights = self.family.compute_exposures(design / design.max()).round(12)
        return get_integrator(
            self.law, self.family, tuple(cell_weights.tolist()), self.max_mesh_bytes
        )

    def _map_over_designs(
        self, design: Floats, compute: Callable[["LawIntegrator", Any], Floats]
    ) -> Floats:
        if not self._needs_cell_weights or is_broadcast_row(design):
            return compute(self.with_design(design[0]) if len(design) else self, slice(None))
        results, (first, codes) = np.empty(len(design)), _group_by_ratios(design)
        if len(first) == 1:
            return compute(self.with_design(design[0]), slice(None))
        for rows in split_by_code(codes, np.arange(len(design)))[: len(first)]:
            results[rows] = compute(self.with_design(design[rows[0]]), rows)
        return results

    def prepare_data(
        self, data: DataSets, design: Floats, unknown_noise: UnknownNoise | None = None
    ) -> KernelData:
        """Convert data sets to the arrays that the kernels take.

        Parameters
        ----------
        data : DataSets
        design : (data sets, conditions) array
            The n that define each row's Jeffreys' prior.
        unknown_noise : UnknownNoise, optional
            Given if σ is integrated out.
        """
        kernel_data = to_kernel_data(self.family, data, unknown_noise)
        if self.law.prior == JEFFREYS and self.law.dimension == 1:
            exposures = self.family.compute_exposures(design).T
            if (cell_weights := exposures / exposures.max(axis=1, keepdims=True)).min(
                initial=1
            ) < 1:
                return kernel_data._replace(cell_weights=cell_weights.copy())
        return kernel_data

    def _compute_log_integrals(self, data: KernelData, tolerance: float) -> Floats:
        logs = np.empty(len(data.d))
        self.mesh.run_kernel(
            integrate_rows, data, lambda _: (tolerance, _NO_PLAN, logs), tolerance=tolerance
        )
        return np.where(
            logs < (-_IMPOSSIBLE_MISFIT if self.family.is_discrete else LOG_ZERO / 10),
            -np.inf,
            logs,
        )

    def _make_empty_data(self, design: Floats) -> KernelData:
        """Return data sets with no observations, whose likelihood is 1 everywhere."""
        return self.prepare_data(DataSets(np.zeros(design.shape), np.zeros(design.shape)), design)

    def compute_log_prior_masses(self, design: Floats) -> Floats:
        """Return the log of the unnormalised prior's integral, for each row of ``design``."""
        return self._map_over_designs(
            design, lambda integrator, rows: integrator._compute_log_masses(design[rows])
        )

    def _compute_log_masses(self, design: Floats) -> Floats:
        empty_data = self._make_empty_data(design[:1] if is_broadcast_row(design) else design)
        if not empty_data.cell_weights.size:
            return np.full(len(design), self._log_mass)
        first, codes = _group_by_ratios(design)
        if len(first) == 1:
            return np.full(
                len(design), self._compute_design_log_mass(tuple(design[0] / design[0].max()))
            )
        return self._compute_log_integrals(self._make_empty_data(design[first]), _FINE_TOLERANCE)[
            codes
        ]

    @lazy
    def _log_mass(self) -> float:
        return float(
            self._compute_log_integrals(
                self._make_empty_data(np.ones((1, len(self.law.predictions)))), _FINE_TOLERANCE
            )[0]
        )

    @cached
    def _compute_design_log_mass(self, design: tuple[float, ...]) -> float:
        return float(
            self._compute_log_integrals(self._make_empty_data(np.array([design])), _FINE_TOLERANCE)[
                0
            ]
        )

    def compute_log_volumes(self, n: Floats) -> Floats:
        """Return the log Fisher length or area for each row of ``n``, under Jeffreys' prior."""
        if self.law.dimension == len(self.law.predictions) == 2:
            return self.compute_log_prior_masses(n) + np.log(
                self.family.geometry.compute_area_scale(n)
            )
        return (
            self.compute_log_prior_masses(n)
            + np.log(self.family.compute_cell_weights(n).max(axis=0)) * self.law.dimension / 2
        )

    def compute_costs(self, data: DataSets, unknown_noise: UnknownNoise | None = None) -> Floats:
        """Compute the exact costs, −ln ∫ exp(−misfit) dprior.

        Parameters
        ----------
        data : DataSets
        unknown_noise : UnknownNoise, optional
            Given if σ is integrated out.

        Returns
        -------
        (data sets,) array
            In nats; infinite where the law cannot produce the data.

        Raises
        ------
        InputError
            If an integral does not converge.
        """
        design = data.design_n

        def compute_group_costs(integrator: LawIntegrator, rows: Any) -> Floats:
            logs = integrator._compute_log_integrals(
                integrator.prepare_data(data.select_rows(rows), design[rows], unknown_noise),
                _TOLERANCE,
            )
            return np.maximum(integrator._compute_log_masses(design[rows]) - logs, 0)

        return self._map_over_designs(design, compute_group_costs)

    def compute_posterior(
        self, data: DataSets, unknown_noise: UnknownNoise | None = None
    ) -> ParameterMeasure:
        """Return the posterior over the parameters, given the single data set in ``data``."""
        integrator = self.with_design(data.design_n[0])
        return integrator._build_measure(
            integrator.prepare_data(data, data.design_n, unknown_noise)
        )

    def _build_measure(self, row: KernelData) -> ParameterMeasure:
        cells, queue = self.mesh.run_kernel(
            integrate_rows,
            row,
            lambda _: (_FINE_TOLERANCE, _NO_PLAN, np.empty(1)),
            tolerance=_FINE_TOLERANCE,
        )
        return ParameterMeasure(self.mesh, cells, queue)

    @cached
    def compute_prior(self, design: tuple[float, ...]) -> ParameterMeasure:
        """Return the normalised prior over the parameters, for one ``design``."""
        integrator = self.with_design(np.array(design))
        return integrator._build_measure(integrator._make_empty_data(np.array([design])))

    @lazy
    def prior_error(self) -> str:
        """The reason that the prior has no finite, positive integral; empty if it has one."""
        subject = "Jeffreys’ prior" if self.law.prior == JEFFREYS else "the prior"
        cells, d = self.mesh.get_store().cells, self.law.dimension
        count = len(self.mesh.pieces)
        tables = cells.log_weights[:count].reshape(count, -1, self.mesh.columns)
        nodes = self.mesh.locate_nodes(self.mesh.pieces, self.mesh.spans)
        is_far = np.zeros(tables.shape, bool)
        for axis, piece, fractions in zip(self.manifold.axes, *nodes, strict=True):
            is_far |= ((axis.v[piece, 0] != 0) & (fractions == 0)) | (
                (axis.v[piece, 1] != 0) & (fractions == 1)
            )
        # Where the map of a range ends, a prior that has an integral must have decayed.
        farthest = np.where(is_far, tables, LOG_ZERO)
        if (
            farthest.max() > LOG_ZERO
            and farthest.max() > np.where(is_far, LOG_ZERO, tables).max() - 12
        ):
            peak_index = np.unravel_index(farthest.argmax(), tables.shape)
            point = [
                np.broadcast_to(array, tables.shape)[peak_index]
                for array in self.manifold.to_coordinates(*nodes)
            ]
            if self.law.prior != JEFFREYS and not self.law.density:  # distributions are proper
                return (
                    f"{subject} has too much mass beyond {self.law.format_location(point[:d])}, "
                    "the limit of floating point; give it a range, or make it narrower"
                )
            return f"{subject} has an infinite integral near {self.law.format_location(point[:d])}"
        return "" if np.isfinite(self._log_mass) else f"{subject} is zero everywhere"

    def validate_law(self) -> None:
        """Check that the predictions are finite, the ranges ordered and the prior integrable.

        Raises
        ------
        InputError
            Naming the model's field that is invalid.
        """
        law = self.law
        self.manifold.check_finite()
        if width := law.parameters[-1].width:
            first = self.manifold.axes[0].to_coordinates(*self.manifold.axes[0].build_grid(512))
            low, high = law.evaluate_nodes(width.arguments[::-1], [first])
            law.reject_invalid_points(
                ~(high - low >= -1e-12 * np.abs(low)),
                [first, 0.0],
                f"{law.parameters[1].name} must end above where it starts, and does not near {{}}",
                law.parameters[1].field,
            )
        if not self.prior_error:
            return
        if law.prior != JEFFREYS:
            raise InputError(self.prior_error, "prior")
        if "zero" not in self.prior_error:
            raise InputError(
                f"{self.prior_error}; narrow the range, or choose another prior", "source"
            )
        names = " and ".join(parameter.name for parameter in law.parameters)
        cause = (
            f"do not change with {names}" if law.dimension == 1 else f"cannot tell {names} apart"
        )
        raise InputError(
            f"the predictions {cause}, so Jeffreys’ prior is zero; fix a parameter as a constant, "
            "or choose another prior",
            "source",
        )


get_integrator = cached(LawIntegrator)


@cached
def with_jeffreys_prior(law: Law) -> Law:
    """Return ``law`` with Jeffreys' prior in place of its own."""
    return law if law.prior == JEFFREYS else replace(law, prior=JEFFREYS, density=None)
