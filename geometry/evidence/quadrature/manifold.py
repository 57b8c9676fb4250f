"""A law combined with a family: its cells q(θ), their derivatives, and the prior's density."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers
from geometry.base.cache import lazy
from geometry.evidence.quadrature.breakpoints import find_breakpoints
from geometry.evidence.quadrature.parameter_axis import ParameterAxis, compute_min_insets
from geometry.evidence.quadrature.singularities import find_safe_fractions
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.formulas.algebra import build_complement, differentiate_node, substitute_constants
from geometry.formulas.law import COORDINATE_NAMES, Law
from geometry.formulas.log_space import evaluate_in_log_space
from geometry.formulas.nodes import Node, list_subexpressions, make_call
from geometry.formulas.rounding import evaluate_with_errors, remove_cancellation
from geometry.formulas.source_parser import AREA, JEFFREYS

MAX_MAGNITUDE = 1e100  # larger predictions, and −ln 0, are clipped to this
_DOMAIN_TOLERANCE = 1e-9  # a probability outside its range by less is a rounding error
_UNDERFLOW_THRESHOLD = 1e-290
_PARALLEL_TOLERANCE = 1e-12  # the sine of an angle between two derivatives that is only rounding
_SAMPLE_FRACTIONS = np.array([0.0713, 0.2897, 0.5381, 0.7717, 0.9433])  # avoids round numbers
_JEFFREYS_SHAPE = 4e-6  # puts a tip at exp(−5e6), where the mass that falls as 1/L is negligible

Coordinates = Sequence[Floats] | Floats  # an array for each parameter
PieceIndices = Sequence[Integers] | Integers


class CellDerivatives(NamedTuple):
    """The cells ``q``, as ``(cells, ...)``, and their derivatives in the coordinates.

    ``first`` has a leading axis for the parameters. That of ``second`` has one row for one
    parameter, and for two the rows 00, 01 and 11.
    """

    q: Floats
    first: Floats
    second: Floats


class Manifold:
    """The statistical manifold of a law under a family.

    Methods take ``coordinates`` as one array for each parameter, which broadcast to a shape
    written ``...``. A point can also be given as ``pieces`` and ``fractions`` of `axes`. An
    optional ``q`` holds the cells at the same points, if they are already computed.

    Parameters
    ----------
    law : Law
    family : Family
    cell_weights : tuple of float
        The weights of the cells in Jeffreys' prior; equal if empty.
    """

    def __init__(self, law: Law, family: Family, cell_weights: tuple[float, ...] = ()) -> None:
        self.law, self.family, self.cell_weights, self.dimension = (
            law,
            family,
            cell_weights,
            law.dimension,
        )
        self._names = COORDINATE_NAMES[: law.dimension]
        self.formulas = self._predictions = tuple(map(remove_cancellation, law.predictions))
        if family.is_discrete:
            self.formulas = tuple(
                remove_cancellation(_build_cell_formula(law, row)) for row in family.gradients
            )

    @lazy
    def axes(self) -> tuple[ParameterAxis, ...]:
        cuts = [find_breakpoints(self.law, index) for index in range(self.dimension)]
        return tuple(self._build_axis(index, axis_cuts) for index, axis_cuts in enumerate(cuts))

    # Values.

    def predict_means(self, coordinates: Coordinates) -> Floats:
        """Return μ at ``coordinates``, as ``(..., conditions)``."""
        return np.moveaxis(self._evaluate_with_fallback(self._predictions, coordinates), 0, -1)

    def _evaluate_with_fallback(self, nodes: Sequence[Node], coordinates: Coordinates) -> Floats:
        """Evaluate ``nodes``; retry NaN entries in log space, then at a relative offset of 1e-8."""
        law = self.law
        values = law.evaluate_nodes(nodes, coordinates)
        if np.isnan(values.max(initial=0)):
            is_nan, arrays = (
                np.asarray(np.isnan(values).any(axis=0)),
                np.broadcast_arrays(*coordinates),
            )
            for offset in 0, 1e-8, -1e-8:
                nearby = [array[is_nan] * (1 + offset * k) for k, array in enumerate(arrays, 1)]
                retried = [
                    evaluate_in_log_space(node, law.bind_coordinates(nearby)).value
                    for node in nodes
                ]
                retried = [*np.broadcast_arrays(*retried, is_nan[is_nan])[:-1]]
                values[:, is_nan] = np.where(
                    np.isnan(values[:, is_nan]), retried, values[:, is_nan]
                )
            for row, row_values in enumerate(values):
                self._reject_prediction(np.isnan(row_values), coordinates, row, "has no value")
        return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=values)

    def check_finite(self) -> None:
        """Raise `InputError` if a prediction is infinite throughout the ranges."""
        lines = [self._sample_range(index) for index in range(self.dimension)]
        for index, parameter in enumerate(self.law.parameters):
            if parameter.distribution:  # most of a vague prior's range may overflow
                near_low = parameter.finite_bounds @ [1 - 1e-6, 1e-6]
                lines[index] = np.r_[lines[index], parameter.cuts[1:-1], near_low]
        samples = np.ix_(*lines)
        for row, values in enumerate(self._evaluate_with_fallback(self._predictions, samples)):
            self._reject_prediction(
                np.all(np.abs(values) >= MAX_MAGNITUDE), samples, row, "has no finite value"
            )

    def _reject_prediction(
        self, is_invalid: Any, coordinates: Coordinates, row: int, problem: str
    ) -> None:
        law, condition = self.law, row % len(self.law.predictions)
        level = f", for {law.conditions.labels[condition]}"
        level = level.replace("{", "{{").replace("}", "}}") * ("law" in law.fields[condition])
        location = " at {}" if self.dimension else ""
        law.reject_invalid_points(
            is_invalid, coordinates, problem + location + level, law.fields[condition]
        )

    def evaluate_cells(self, coordinates: Coordinates) -> Floats:
        """Return q as ``(cells, ...)``, or raise `InputError` outside the family's domain."""
        values = self._evaluate_with_fallback(self.formulas, coordinates)
        if not (family := self.family).is_discrete:
            return np.tensordot(family.gradients, values, 1).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        if values.min(initial=0) < -_DOMAIN_TOLERANCE:
            slack = _DOMAIN_TOLERANCE * np.clip(
                values.max(), 1, 1e10 if family.has_exposures else 1
            )
            for row, row_values in enumerate(values):
                problem = "is negative" if family.gradients[row].max() > 0 else "goes past 1"
                reason = (
                    f"leaves the plane (for {family.name} counts, "
                    f"{family.text.domain_constraint}): it {problem}"
                )
                if len(self.law.conditions) != 2:
                    reason = f"the predicted {family.text.mean_noun} {problem}"
                self._reject_prediction(row_values < -slack, coordinates, row, reason)
        return values.clip(0, out=values)

    def compute_misfits(self, data: DataSets, coordinates: Coordinates) -> Floats:
        """Return the misfits of ``data`` at ``coordinates``, whose last axis is the data sets'."""
        q = self.evaluate_cells(coordinates)
        d, exposures = (
            np.expand_dims(array, tuple(range(1, q.ndim - 1)))
            for array in (self.family.to_cells(data.means), self.family.compute_exposures(data.n))
        )
        with np.errstate(all="ignore"):
            return np.where(exposures > 0, exposures * self.family.compute_deviance(d, q), 0).sum(
                axis=0
            )

    def compute_log_cells(self, coordinates: Coordinates, q: Floats) -> Floats:
        """Return ln ``q``, evaluated in log space at ``coordinates`` where ``q`` underflows."""
        logs = np.log(np.maximum(q, _UNDERFLOW_THRESHOLD))
        for row in np.flatnonzero(q.reshape(len(q), -1).min(axis=1) < _UNDERFLOW_THRESHOLD):
            is_tiny = q[row] < _UNDERFLOW_THRESHOLD
            points = [array[is_tiny] for array in np.broadcast_arrays(*coordinates)]
            _, sign, log = evaluate_in_log_space(
                self.formulas[row], self.law.bind_coordinates(points)
            )
            logs[row][is_tiny] = np.where(sign > 0, np.fmax(log, -MAX_MAGNITUDE), -MAX_MAGNITUDE)
        return logs

    def estimate_cell_errors(self, coordinates: Coordinates) -> Floats:
        """Return a bound on the rounding error of each of a count family's cells."""
        results = evaluate_with_errors(self.formulas, self.law.bind_coordinates(coordinates))
        arrays = np.broadcast_arrays(*(error for _, error in results), *coordinates)
        return np.array(arrays[: len(results)])

    @lazy
    def log_space_axes(self) -> list[int]:
        """The coordinates for which values too near to 0 for floating point can matter."""
        return [index for index in range(self.dimension) if self._should_use_log_space(index)]

    def has_power_of(self, index: int) -> bool:
        """Return whether a prediction takes a power or a logarithm of coordinate ``index``."""
        return any(
            part.operation in ("log", "log2", "log10", "^")
            and self._names[index] in part.arguments[0].names
            for part in list_subexpressions(*self.law.predictions)
        )

    def _should_use_log_space(self, index: int) -> bool:
        law = self.law
        parameter = law.parameters[index]
        if law.prior == JEFFREYS:
            has_mass_near_zero = law.has_finite_ranges and parameter.cuts[0] == 0
        else:
            distribution = parameter.distribution
            has_mass_near_zero = distribution is not None and distribution.has_underflowing_mass
        if not (has_mass_near_zero and self.has_power_of(index)):
            return False
        coordinates = [np.array([[1e-60], [1e-100]])] * self.dimension
        if self.dimension == 2:
            low, high = law.parameters[1 - index].finite_bounds
            exponents = np.geomspace(1e-4, 1, 9)
            samples = np.r_[self._sample_range(1 - index), low, high, exponents, -exponents]
            coordinates[1 - index] = samples.clip(low, high)
        values = law.evaluate_nodes(self._predictions, coordinates)
        with np.errstate(invalid="ignore"):
            changes = np.abs(values[:, 0] - values[:, 1])
        return bool((changes > 1e-9 * np.abs(values[:, 0]) + 1e-9).any())

    # Derivatives.

    def _differentiate_predictions(
        self, names: Sequence[Sequence[str]], coordinates: Coordinates
    ) -> Floats:
        """Return the predictions' derivatives by each sequence of names: ``(names, k, ...)``."""
        nodes = [
            reduce(differentiate_node, sequence, node)
            for sequence in names
            for node in self._predictions
        ]
        derivatives = self.law.evaluate_nodes(nodes, coordinates)
        return derivatives.reshape(len(names), len(self.law.predictions), *derivatives.shape[1:])

    def _to_cell_derivatives(self, derivatives: Floats) -> Floats:
        with np.errstate(all="ignore"):
            flat = self.family.gradients @ derivatives.reshape(
                *derivatives.shape[:2], derivatives[0, 0].size
            )
        return flat.reshape(*flat.shape[:2], *derivatives.shape[2:])

    def compute_jacobian(self, coordinates: Coordinates) -> Floats:
        """Return ∂μ/∂θ, as ``(parameters, conditions, ...)``."""
        return self._differentiate_predictions([[name] for name in self._names], coordinates)

    def differentiate_cells(self, coordinates: Coordinates) -> CellDerivatives:
        """Return the cells at ``coordinates``, with their first and second derivatives."""
        names, d = self._names, self.dimension
        pairs = [(one, other) for index, one in enumerate(names) for other in names[index:]]
        derivatives = self._to_cell_derivatives(
            self._differentiate_predictions([*([name] for name in names), *pairs], coordinates)
        )
        return CellDerivatives(self.evaluate_cells(coordinates), derivatives[:d], derivatives[d:])

    def compute_scores(self, coordinates: Coordinates, q: Floats | None = None) -> Floats:
        """Return ∂q/√variance, as ``(parameters, cells, ...)``.

        The Fisher metric g is the sum of their products, weighted by the cells' weights.
        """
        derivatives = self._to_cell_derivatives(self.compute_jacobian(coordinates))
        if not self.family.is_discrete:
            return derivatives
        q = self.evaluate_cells(coordinates) if q is None else q
        # A cell with a nonzero derivative is zero only by rounding.
        return derivatives / np.sqrt(np.where(q > 0, q, 1e-16))

    def compute_information_fractions(self, coordinates: Coordinates) -> Floats:
        """Return each cell's fraction of g, for one parameter and equal cell weights."""
        with np.errstate(all="ignore"):
            scores = np.abs(self.compute_scores(coordinates)[0])
            squares = np.nan_to_num(scores / scores.max(axis=0), nan=1) ** 2
        return squares / squares.sum(axis=0)

    # The prior.

    def compute_log_prior(self, coordinates: Coordinates, q: Floats | None = None) -> Floats:
        """Return the prior's unnormalised log density in the coordinates."""
        if other := self.law.jeffreys_law:
            return Manifold(other, self.family, self.cell_weights).compute_log_prior(coordinates)
        with np.errstate(all="ignore"):
            if self.law.prior == JEFFREYS:
                scores = self.compute_scores(coordinates, q)
                if self.cell_weights:
                    scores *= np.sqrt(self.cell_weights).reshape(-1, *[1] * (scores.ndim - 2))
                return compute_log_volume_element(scores)
            if self.law.prior == AREA:
                (xs, ys), (xt, yt) = self.compute_jacobian(coordinates)
                return np.log(np.abs(xs * yt - ys * xt))
            logs = self.law.compute_log_density(coordinates)
        return np.broadcast_to(logs, np.broadcast_shapes(*map(np.shape, coordinates)))

    def to_coordinates(self, pieces: PieceIndices, fractions: Coordinates) -> list[Floats]:
        """Convert each axis's ``pieces`` and ``fractions`` to coordinates."""
        return [*map(ParameterAxis.to_coordinates, self.axes, pieces, fractions)]

    def clip_to_guards(self, pieces: PieceIndices, coordinates: Coordinates) -> list[Floats]:
        """Clip ``coordinates`` to the part of ``pieces`` where derivatives are accurate."""
        return [*map(ParameterAxis.clip_to_guards, self.axes, pieces, coordinates)]

    def compute_scales(self, pieces: PieceIndices, coordinates: Coordinates) -> Floats:
        """Return each coordinate's characteristic scale, against which a step is measured."""
        parts = zip(self.axes, pieces, coordinates, strict=True)
        return np.array(
            [
                np.abs(axis.scale[piece]) + np.abs(values - axis.anchor[piece])
                for axis, piece, values in parts
            ]
        )

    def compute_log_weights(
        self, pieces: PieceIndices, fractions: Coordinates, q: Floats | None = None
    ) -> Floats:
        """Return the prior's log density in the fractions.

        Beyond the guard of a singular end, it is extrapolated as a power law.
        """
        exact = self.to_coordinates(pieces, fractions)
        coordinates = self.clip_to_guards(pieces, exact)
        is_same = all(map(np.array_equal, exact, coordinates))
        logs = total = self._compute_log_prior_limit(coordinates, q if is_same else None)
        for index, (axis, piece) in enumerate(zip(self.axes, pieces, strict=True)):
            total = total + axis.compute_log_jacobian(piece, fractions[index])
            log_ratios = axis.compute_log_guard_ratio(piece, fractions[index], coordinates[index])
            if log_ratios.any():
                further = list(coordinates)
                steps = np.where(log_ratios < 0, coordinates[index] - axis.anchor[piece], 0)
                further[index] = coordinates[index] + steps
                with np.errstate(invalid="ignore"):
                    power = (self._compute_log_prior_limit(further) - logs) / np.log(2)
                changes = np.where(np.isfinite(power), power, 0) * log_ratios
                if marginal := self.law.get_marginal(index):
                    ends, offsets = (
                        axis.anchor[piece],
                        axis.compute_log_offsets(piece, fractions[index]),
                    )
                    with np.errstate(all="ignore"):
                        exact_changes = marginal.compute_log_density_near(ends, offsets)
                        exact_changes -= marginal.compute_log_density_near(
                            ends, offsets - log_ratios
                        )
                    is_exact = marginal.is_singular_at(ends) & (log_ratios < 0)
                    changes = np.where(is_exact, exact_changes, changes)
                total = total + changes
        return total

    def _compute_log_prior_limit(self, coordinates: Coordinates, q: Floats | None = None) -> Floats:
        logs = np.array(self.compute_log_prior(coordinates, q))
        for offset in 1e-8, -1e-8:
            if not (is_undefined := ~(logs < np.inf)).any():
                return logs
            arrays = np.broadcast_arrays(*coordinates)
            nearby = [array[is_undefined] * (1 + offset * k) for k, array in enumerate(arrays, 1)]
            logs[is_undefined] = self.compute_log_prior(nearby)
        if self.law.density:
            self.law.reject_invalid_points(
                np.isnan(logs), coordinates, "the density has no value near {}", "prior"
            )
        return np.where(logs < np.inf, logs, -np.inf)  # a pole itself holds no mass

    # Singularities at the cuts.

    def _build_test_points(self, index: int, values: Floats) -> list[Floats]:
        """Return coordinate ``index`` at ``values``, with samples of the other on a last axis."""
        return [
            values[..., None] if axis == index else self._sample_range(axis)
            for axis in range(self.dimension)
        ]

    def _sample_range(self, index: int) -> Floats:
        low, high = self.law.parameters[index].finite_bounds
        if 0 < 1e6 * low < high:
            return low * (high / low) ** _SAMPLE_FRACTIONS
        return low + (high - low) * _SAMPLE_FRACTIONS

    def _build_axis(self, index: int, cuts: Floats) -> ParameterAxis:
        scale, insets = self.law.parameters[index].scale, compute_min_insets(cuts)
        ends, widths = np.column_stack([cuts[:-1], cuts[1:]]), np.diff(cuts)[:, None]
        is_finite = np.isfinite(ends)
        inward = np.where(np.isfinite(widths), widths, scale) * [1, -1]
        ends = np.where(is_finite, ends, ends[:, ::-1] - inward)
        guards = insets.copy()
        if (is_gap := is_finite & self._is_singular_at(self._build_test_points(index, ends))).any():
            gap_widths = self._find_singular_end_insets(index, ends[is_gap], inward[is_gap])
            insets[is_gap], guards[is_gap] = np.maximum(insets[is_gap], gap_widths)
        steps = np.maximum(
            np.abs(inward) * 2.0 ** -np.array([14, 24, 34])[:, None, None],
            256 * insets * (guards == insets),
        )
        steps = np.minimum(np.maximum(steps, guards), np.abs(inward) / 2)
        approach_points = self._build_test_points(index, ends + np.sign(inward) * steps)
        if self.dimension == 2:  # a corner may be singular, though its two sides are not
            low, high = self.law.parameters[1 - index].finite_bounds
            margin = max(2.0**-44 * (high - low), 8 * np.spacing(max(abs(low), abs(high))))
            approach_points[1 - index] = np.append(
                approach_points[1 - index], [low + margin, high - margin]
            )
        singular = self._detect_power_singularities(approach_points)
        distribution = self.law.parameters[index].distribution
        if marginal := self.law.get_marginal(index):
            singular |= marginal.is_singular_at(ends)
        min_shape = distribution.min_shape if distribution else 1.0
        if self.law.prior == JEFFREYS and index in self.log_space_axes:
            singular[0, 0], min_shape = True, _JEFFREYS_SHAPE
        if 1 - index in self.log_space_axes:  # the mass lies along a curve such as h = −1/ln K
            singular |= ends == 0
        singular &= is_finite
        for end in 0, -1:  # a root is far from its limit even one rounding step away
            insets[end, end] *= is_gap[end, end] or not (singular[end, end] and ends[end, end])
        return ParameterAxis.from_cuts(cuts, scale, insets, guards, singular, min_shape)

    def _is_singular_at(self, coordinates: Coordinates) -> Bools:
        """Return at which ends a formula is not finite, other than by overflow or underflow."""
        is_finite = np.isfinite(self.law.evaluate_nodes(self.formulas, coordinates))
        names = self.law.bind_coordinates(coordinates)
        for row in np.flatnonzero(~is_finite.reshape(len(is_finite), -1).all(axis=1)).tolist():
            is_finite[row] |= evaluate_in_log_space(self.formulas[row], names).log < np.inf
        return np.asarray(~is_finite.all(axis=(0, -1)))

    def _find_singular_end_insets(
        self, index: int, ends: Floats, inward: Floats
    ) -> tuple[Floats, Floats]:
        """Return the insets and the guards at ends where the formulas are not finite."""

        def to_coordinates(fractions: Floats) -> list[Floats]:
            return self._build_test_points(index, ends + inward * fractions)

        def differentiate_nodes(nodes: Sequence[Node]) -> list[Node]:
            return [differentiate_node(node, self._names[index]) for node in nodes]

        slopes = differentiate_nodes(self._predictions)
        insets = find_safe_fractions(self.law, self.formulas, to_coordinates)
        guards = find_safe_fractions(self.law, slopes, to_coordinates)
        if insets.any():
            second_order_guards = find_safe_fractions(
                self.law, differentiate_nodes(slopes), to_coordinates
            )
            guards = np.where(insets > 0, np.maximum(guards, second_order_guards), guards)
        return insets * np.abs(inward), np.maximum(insets, guards) * np.abs(inward)

    def _detect_power_singularities(self, approach_points: Coordinates) -> Bools:
        """Detect fractional powers in the prior or a prediction, from three steps to each end."""
        q = self.evaluate_cells(approach_points)
        far, near = np.abs(np.diff(q, axis=1)).swapaxes(0, 1)
        is_steep = (near > far / 128) & (near > 1e-12 * np.abs(q[:, -1]) + 1e-100)
        with np.errstate(invalid="ignore"):
            powers = np.diff(self.compute_log_prior(approach_points, q)[1:], axis=0)[0] / -np.log(
                2**10
            )
        return is_steep.any(axis=(0, -1)) | ((np.abs(powers) > 1e-4) & (powers < 0.99)).any(axis=-1)


def _build_cell_formula(law: Law, gradient: Floats) -> Node:
    """Return a count family's cell: a prediction, or 1 minus a sum of predictions."""
    total = reduce(
        lambda a, b: make_call("+", a, b),
        (law.predictions[j] for j in np.flatnonzero(gradient).tolist()),
    )
    return (
        total
        if gradient.max() > 0
        else build_complement(substitute_constants(total, law.constants))
    )


def compute_log_volume_element(scores: Floats) -> Any:
    """Return ln √det of the Gram matrix of one or two vectors, ``(parameters, cells, ...)``."""
    sizes = np.maximum(np.abs(scores).max(axis=1, keepdims=True), 1e-300)
    first, *others = scores / sizes
    squared = np.einsum("c...,c...->...", first, first)
    logs = np.log(squared) / 2 + np.log(sizes).sum(axis=(0, 1))
    for second in others:
        projection = np.einsum("c...,c...->...", first, second) / np.maximum(squared, 1)
        squared_residual = np.square(second - projection * first).sum(axis=0)
        logs = logs + np.log(squared_residual * (squared_residual > _PARALLEL_TOLERANCE**2)) / 2
    return logs
