"""Predictions and Jeffreys' prior at parameter values too near to 0 for floating point.

K^h depends on K however small that is, if h is near 0. Such values can matter: half of
gamma(0.001, 0.001) lies below 1e-298, and with h in [0, 6] the mass of Jeffreys' prior below
K = exp(−L) falls only as 1/L. So nodes beyond an axis's guard are evaluated from ln K.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geometry.base.arrays import Floats
from geometry.evidence.quadrature.manifold import (
    MAX_MAGNITUDE,
    Coordinates,
    Manifold,
    PieceIndices,
    compute_log_volume_element,
)
from geometry.formulas.algebra import differentiate_node
from geometry.formulas.law import COORDINATE_NAMES
from geometry.formulas.log_space import SignedLog, evaluate_in_log_space
from geometry.formulas.nodes import Node


class UnderflowNodes:
    """The quadrature nodes beyond the guard at 0 of one of ``manifold.log_space_axes``."""

    def __init__(self, manifold: Manifold, pieces: PieceIndices, fractions: Coordinates) -> None:
        self._manifold = manifold
        coordinates = manifold.to_coordinates(pieces, fractions)
        self._mask = np.zeros(np.broadcast_shapes(*map(np.shape, coordinates)), bool)
        values = list(coordinates)
        with np.errstate(divide="ignore"):
            logs = [np.log(np.abs(array)) for array in coordinates]
            for index in manifold.log_space_axes:
                axis, piece = manifold.axes[index], pieces[index]
                offsets = axis.compute_log_offsets(piece, fractions[index])
                is_tip = (axis.anchor == 0) & (axis.v[:, 0] < 0) & (axis.insets[:, 0] < 1e-99)
                is_beyond = is_tip[piece] & (offsets < np.log(axis.guards[piece, 0]))
                logs[index] = np.where(is_beyond, offsets, logs[index])
                values[index] = np.where(is_beyond, np.exp(offsets), values[index])
                self._mask |= is_beyond
        self._coordinates = [
            SignedLog(*map(self._select_masked, parts))
            for parts in zip(values, map(np.sign, coordinates), logs, strict=True)
        ]
        self._log_slopes = [
            self._select_masked(axis.compute_log_jacobian(piece, fraction))
            for axis, piece, fraction in zip(manifold.axes, pieces, fractions, strict=True)
        ]

    def _select_masked(self, values: Any) -> Floats:
        return np.broadcast_to(values, self._mask.shape)[self._mask]

    def _evaluate_nodes(self, manifold: Manifold, nodes: Sequence[Node]) -> SignedLog:
        """Evaluate ``nodes`` in log space at the masked points, with a row for each."""
        names, count = manifold.law.bind_coordinates(self._coordinates), self._mask.sum()
        results = [
            [np.broadcast_to(part, count) for part in evaluate_in_log_space(node, names)]
            for node in nodes
        ]
        return SignedLog(*np.array(results).swapaxes(0, 1))

    def correct_cells(self, q: Floats, features: Floats) -> None:
        """Overwrite the cells ``q`` and, for counts, their logs ``features``."""
        if not self._mask.any():
            return
        family, mask = self._manifold.family, self._mask
        values, signs, logs = self._evaluate_nodes(self._manifold, self._manifold.formulas)
        if family.is_discrete:
            logs = np.where(
                signs > 0, logs.clip(-MAX_MAGNITUDE, np.log(MAX_MAGNITUDE)), -MAX_MAGNITUDE
            )
            features[:, mask] = np.where(np.isnan(values), features[:, mask], logs)
            values = values.clip(0)
        else:
            values = family.gradients @ values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        q[:, mask] = np.where(
            np.isnan(values), q[:, mask], values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        )

    def correct_jeffreys(self, log_weights: Floats) -> None:
        """Overwrite the log density of Jeffreys' prior in the fractions."""
        if not self._mask.any():
            return
        manifold = self._manifold
        family = manifold.family
        if other := manifold.law.jeffreys_law:
            manifold = Manifold(other, family, manifold.cell_weights)
        log_q = self._evaluate_nodes(manifold, manifold.formulas).log if family.is_discrete else 0
        scores, total = [], np.zeros(self._mask.sum())
        with np.errstate(all="ignore"):
            for name, log_slope in zip(COORDINATE_NAMES, self._log_slopes, strict=False):
                slopes = [differentiate_node(formula, name) for formula in manifold.formulas]
                _, signs, logs = self._evaluate_nodes(manifold, slopes)
                logs = np.nan_to_num(logs - log_q / 2, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
                peak = logs.max(axis=0)
                scaled = np.nan_to_num(signs * np.exp(logs - peak))
                scores.append(scaled if family.is_discrete else family.gradients @ scaled)
                total += peak + log_slope
            weights = np.sqrt(manifold.cell_weights)[:, None] if manifold.cell_weights else 1
            log_weights[self._mask] = total + compute_log_volume_element(np.array(scores) * weights)
