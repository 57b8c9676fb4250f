"""A parameter's range as a sequence of pieces, each parametrised by a fraction from 0 to 1.

Most pieces are linear. One that extends to infinity, or to an end where the model is singular, has
θ = anchor + scale·exp(sinh v) with v linear, so that the integrand decays toward that end.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from geometry.base.arrays import Bools, Floats, Integers

_MAX_DISTANCE = 1e100  # from the anchor, in scales; it represents infinity
_MAX_V = float(np.arcsinh(np.log(_MAX_DISTANCE)))
_TIP_NATS = 20  # by which the mass beyond a tip is less than the whole
_MIN_SHAPE = 1e-3  # unless a smaller one is given: a pole as strong as distance^−0.999


def compute_min_insets(cuts: Floats) -> Floats:
    """Return the minimum offsets into each piece between ``cuts`` that give one-sided values.

    The result has a row for each piece, and a column for each of its ends.
    """
    ends, widths = np.column_stack([cuts[:-1], cuts[1:]]), np.diff(cuts)[:, None]
    insets = np.where(ends == 0, 1e-100 * np.minimum(widths, 1), 3 * np.spacing(np.abs(ends)))
    return np.where(np.isfinite(ends), insets, 0)


class ParameterAxis(NamedTuple):
    """The map from a piece index and a fraction to a coordinate.

    Arrays have a row for each piece and, where there are two columns, one for each of its ends.
    Predictions are evaluated ``insets`` inside the ends, and derivatives and priors ``guards``
    inside. In the methods, ``piece`` is an array of indices that broadcasts with the values.
    """

    ends: Floats
    insets: Floats
    guards: Floats
    anchor: Floats
    scale: Floats
    v: Floats  # both zero on a linear piece

    @classmethod
    def from_cuts(
        cls,
        cuts: Floats,
        tail_scale: float,
        insets: Floats,
        guards: Floats,
        singular: Bools,
        min_shape: float = 1.0,
    ) -> Self:
        """Build an axis with a piece between consecutive cuts, or two if an end is singular.

        Parameters
        ----------
        cuts : (intervals + 1,) array
            Increasing. The first and last may be infinite.
        tail_scale : float
            The scale of a piece that extends to infinity.
        insets, guards : (intervals, 2) arrays
        singular : (intervals, 2) bool array
            Which ends are singular.
        min_shape : float
            No pole of the prior may be stronger than distance^(``min_shape`` − 1).
        """
        tip = -float(np.arcsinh(_TIP_NATS / min(min_shape, _MIN_SHAPE)))
        rows: list[tuple[Any, ...]] = []
        for low, high, inset, guard, is_singular in zip(
            cuts[:-1], cuts[1:], insets, guards, singular, strict=True
        ):
            if np.isinf(low) or np.isinf(high):
                direction, v = (-1, (_MAX_V, 0)) if np.isinf(low) else (1, (0, _MAX_V))
                anchor = (low if direction > 0 else high) - direction * tail_scale
                rows.append(((low, high), inset, guard, anchor, direction * tail_scale, v))
                continue
            if not is_singular.any():
                rows.append(((low, high), inset, guard, low, high - low, (0, 0)))
                continue
            middle, half = (low + high) / 2, (high - low) / 2
            # Nearer than this, rounding would spoil the power law that extrapolates the prior.
            min_guard = np.minimum(2.0**-30 * np.abs([low, high]), 2.0**-20 * half)
            min_guard[min_guard == 0] = 1e-60 * min(half, 1)
            guard = np.where(is_singular, np.maximum(guard, min_guard), guard)
            first = (low, half, (tip * is_singular[0], 0))
            second = (high, -half, (0, tip)) if is_singular[1] else (middle, half, (0, 0))
            rows.append(((low, middle), inset * [1, 0], guard * [1, 0], *first))
            rows.append(((middle, high), inset * [0, 1], guard * [0, 1], *second))
        return cls(*(np.array(column, float) for column in zip(*rows, strict=True)))

    @classmethod
    def from_regular_cuts(cls, cuts: Floats, tail_scale: float) -> Self:
        """Build an axis with no singular ends, and minimum insets."""
        insets = compute_min_insets(cuts)
        return cls.from_cuts(cuts, tail_scale, insets, insets, np.zeros(insets.shape, bool))

    def _compute_log_distance(self, piece: Integers, fractions: Floats) -> tuple[Floats, Floats]:
        v = self.v[piece, 0] * (1 - fractions) + self.v[piece, 1] * fractions
        return np.sinh(v), v

    def to_coordinates(self, piece: Integers, fractions: Floats) -> Floats:
        """Return the coordinates at ``fractions`` of ``piece``, clipped to the insets."""
        low, high = self.ends[piece, 0], self.ends[piece, 1]
        is_curved = self.v[piece, 0] != self.v[piece, 1]
        with np.errstate(invalid="ignore"):
            values = low * (1 - fractions) + high * fractions
        if is_curved.any():
            distance = np.exp(self._compute_log_distance(piece, fractions)[0])
            values = np.where(is_curved, self.anchor[piece] + self.scale[piece] * distance, values)
        return np.clip(values, low + self.insets[piece, 0], high - self.insets[piece, 1])

    def is_remote(self, piece: Integers, spans: Floats) -> Bools:
        """Return which ``spans`` lie wholly beyond about 10⁴ scales, or within 10⁻⁴ of a tip.

        A tip is a singular end.
        """
        logs = self._compute_log_distance(piece[:, None], spans)[0]
        # On a piece that spans many decades, nearness is relative to the end's own size.
        sizes = np.abs(self.anchor / self.scale)[piece, None]
        shifts = np.log(np.where((sizes > 0) & (sizes < 1e-4), sizes, 1))
        return (logs.min(axis=1) > 10) | ((logs - shifts).max(axis=1) < -10)

    def clip_to_guards(self, piece: Integers, values: Floats) -> Floats:
        """Clip ``values`` to at least ``guards`` inside the ends of ``piece``."""
        inner = self.ends + self.guards * [1, -1]
        return np.clip(values, inner[piece, 0], inner[piece, 1])

    @property
    def gaps(self) -> Floats:
        """The guards at ends where the formula is undefined and inaccurate; else the insets."""
        return np.where(self.insets > 1e-12 * np.abs(self.scale)[:, None], self.guards, self.insets)

    def clip_outside_gaps(self, piece: Integers, values: Floats) -> Floats:
        """Clip ``values`` to at least ``gaps`` inside the ends of ``piece``."""
        inner = self.ends + self.gaps * [1, -1]
        return np.clip(values, inner[piece, 0], inner[piece, 1])

    def clip_to_interior(self, piece: Integers, values: Floats, factor: float) -> Floats:
        """Clip ``values`` to ``factor`` small margins inside ``piece``, for a one-sided limit."""
        widths = np.abs(self.scale)[:, None]
        margins = 1e-9 * np.minimum(np.abs(self.ends), widths)
        margins = np.where(margins == 0, 1e-30 * np.minimum(widths, 1), margins)
        inner = self.ends + np.maximum(factor * margins, factor * self.guards) * [1, -1]
        return np.clip(values, inner[piece, 0], inner[piece, 1]).clip(-_MAX_DISTANCE, _MAX_DISTANCE)

    def compute_log_jacobian(self, piece: Integers, fractions: Floats) -> Floats:
        """Return ln dθ/dfraction."""
        rate = np.abs(self.v[piece, 1] - self.v[piece, 0])
        logs, v = self._compute_log_distance(piece, fractions)
        return np.log(np.abs(self.scale[piece]) * np.where(rate > 0, rate, 1) * np.cosh(v)) + logs

    def compute_log_guard_ratio(
        self, piece: Integers, fractions: Floats, guarded: Floats
    ) -> Floats:
        """Return ln of the distance to a singular end over that of the ``guarded`` coordinates.

        It is negative for ``fractions`` between the guard and the end, and 0 elsewhere.
        """
        if not (is_tip := (self.v.min(axis=1) < 0)[piece]).any():
            return np.zeros(())
        with np.errstate(all="ignore"):
            log_guard_distance = np.log((guarded - self.anchor[piece]) / self.scale[piece])
        log_ratios = self._compute_log_distance(piece, fractions)[0] - log_guard_distance
        return np.where(is_tip & (log_ratios < -1e-3), log_ratios, 0)

    def compute_log_offsets(self, piece: Integers, fractions: Floats) -> Floats:
        """Return ln |θ − anchor| on curved pieces, without the limit that ``insets`` set."""
        return np.log(np.abs(self.scale[piece])) + self._compute_log_distance(piece, fractions)[0]

    def locate_values(self, values: Floats) -> tuple[Integers, Floats]:
        """Return the piece indices and fractions of ``values``: the inverse of `to_coordinates`."""
        piece = np.searchsorted(self.ends[1:, 0], values, side="right")
        return piece, self.to_fractions(piece, values)

    def to_fractions(self, piece: Integers, values: Floats) -> Floats:
        """Return the fractions of ``piece`` at which ``values`` lie, clipped to [0, 1]."""
        first, last = self.v[piece, 0], self.v[piece, 1]
        with np.errstate(all="ignore"):
            ratio = np.maximum((values - self.anchor[piece]) / self.scale[piece], 0)
            curved = (np.arcsinh(np.log(ratio)) - first) / (last - first)
        return np.where(first == last, ratio, curved).clip(0, 1)

    def build_grid(self, count: int) -> tuple[Integers, Floats]:
        """Return the pieces and fractions of about ``count`` increasing points, with all ends."""
        fractions = np.linspace(0, 1, max(count // len(self.ends), 8) + 1)
        return np.arange(len(self.ends)).repeat(len(fractions)), np.tile(fractions, len(self.ends))
