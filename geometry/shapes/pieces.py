"""Pieces: the common representation of every curve.

A piece is, for t from 0 to 1,

    μ(t) = p + (c₁t + c₂t² + c₃t³) / (1 + kt²)

With k = 0 that is any cubic, and with c₃ = 0 any elliptical arc, exactly. A linear map
acts on p and the c's alone, so whitening needs no flattening.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Complexes, Floats, Integers, to_xy
from geometry.base.cache import cached, lazy

# An arc is cut into pieces of at most this angle, which keeps the poles of 1 + kt² far away.
_MAX_ANGLE = np.pi / 6
_END_TOLERANCE = 1e-8  # a turning point this close in t to an end is treated as the end


def evaluate_offset(c1: Any, c2: Any, c3: Any, k: Any, t: Any) -> Any:
    """Return μ(t) − p for a piece's coefficients, as scalars or arrays."""
    w = 1 / (1 + k * t * t)  # as in `evaluate_velocity`, so that a kernel divides once for both
    return (c1 + (c2 + c3 * t) * t) * (t * w)


def evaluate_derivative(c1: Any, c2: Any, c3: Any, k: Any, t: Any) -> Any:
    """Return μ′(t) for a piece's coefficients. The numerator is quadratic, as k or c₃ is 0."""
    w = 1 / (1 + k * t * t)
    return (c1 + (2 * c2 + (3 * c3 - k * c1) * t) * t) * (w * w)


@dataclass(frozen=True, eq=False)
class Pieces:
    """A curve in data coordinates, relative to ``origin`` so that 10⁶ + 10⁻³ stays precise."""

    origin: complex
    rows: Complexes  # (pieces, 5): p, c₁, c₂, c₃ and k
    closed: bool

    @classmethod
    def from_rows(cls, origin: complex, rows: Sequence[Complexes], closed: bool) -> "Pieces":
        """Return the curve that concatenates ``rows``, a sequence of ``(pieces, 5)`` arrays."""
        return cls(origin, np.concatenate([np.empty((0, 5), complex), *rows]), closed)

    @property
    def nbytes(self) -> int:
        return 4 * self.rows.nbytes  # including the points in the cache key

    def evaluate_all_pieces(self, t: Floats) -> Complexes:
        """Return μ(t) − origin on every piece, with shape ``(pieces, len(t))``."""
        p, c1, c2, c3, k = self.rows.T[..., None]
        return p + evaluate_offset(c1, c2, c3, k.real, t)

    def evaluate_position(self, piece: Integers, t: Floats) -> Complexes:
        """Return μ(t) − origin. The index array ``piece`` broadcasts with ``t``."""
        p, c1, c2, c3, k = self.rows[piece].T
        return p + evaluate_offset(c1, c2, c3, k.real, t)

    def evaluate_velocity(self, piece: Integers, t: Floats) -> Complexes:
        """Return μ′(t). The index array ``piece`` broadcasts with ``t``."""
        _, c1, c2, c3, k = self.rows[piece].T
        return evaluate_derivative(c1, c2, c3, k.real, t)

    def split_monotone(self, directions: ArrayLike) -> tuple[Integers, Floats, Floats]:
        """Split the pieces into parts that are monotone along every one of ``directions``.

        Parameters
        ----------
        directions : (count, 2) array

        Returns
        -------
        piece, t0, t1 : (parts,) arrays
            Each part's piece index and range of t.
        """
        _, c1, c2, c3, k = self.rows.T
        a, b, c = to_xy([3 * c3 - k * c1, c2, c1]) @ np.transpose(directions)
        with np.errstate(all="ignore"):
            q = -(b + np.copysign(np.sqrt(b * b - a * c), b))
            turns = np.hstack([q / a, c / q])
        turns = np.sort(
            np.where((turns > _END_TOLERANCE) & (turns < 1 - _END_TOLERANCE), turns, 1), axis=1
        )
        ends = np.column_stack([turns, np.ones(len(turns))])
        piece, column = np.nonzero(np.diff(ends, prepend=0) > _END_TOLERANCE / 2)
        t1 = ends[piece, column]
        return piece, np.where(np.diff(piece, prepend=-1) > 0, 0, np.roll(t1, 1)), t1

    def find_extreme_points(self, directions: ArrayLike) -> Floats:
        """Return points of the curve that include its extremes along each of ``directions``.

        Parameters
        ----------
        directions : (count, 2) array

        Returns
        -------
        (points, 2) array
        """
        return _find_extreme_points(self, tuple(map(tuple, np.asarray(directions, float).tolist())))

    def trace_points(self, count: int = 400) -> Floats:
        """Return about ``count`` points along the curve, joints included, for plotting."""
        chords = self._count_chords(count)
        piece = np.arange(len(chords)).repeat(chords)
        t = (np.arange(len(piece)) - (np.cumsum(chords) - chords)[piece]) / chords[piece]
        return to_xy(self.evaluate_position(np.append(piece, -1), np.append(t, 1)) + self.origin)

    def _count_chords(self, count: int) -> np.ndarray:
        """Return the number of chords per piece: 1 if straight, more if large and curved."""
        points = self.evaluate_all_pieces(np.linspace(0, 1, 4))
        extent = np.array([np.ptp(points.real), np.ptp(points.imag)])
        bend = (np.abs(to_xy(self.rows[:, 2:4])).sum(axis=1) / np.maximum(extent, 1e-100)).max(1)
        chords = np.maximum(count / len(self.rows), np.sqrt(500 * bend).clip(max=12))
        return np.where(bend > 0, np.ceil(chords), 1).astype(int)

    @lazy
    def bounds(self) -> Floats:
        """The lower left and upper right corners of the traced curve's bounding box."""
        points = self.trace_points()
        return np.transpose([(column.min(), column.max()) for column in points.T])


@cached
def _find_extreme_points(pieces: Pieces, directions: tuple[tuple[float, ...], ...]) -> Floats:
    piece, t0, t1 = pieces.split_monotone(directions)
    return to_xy(pieces.evaluate_position(piece, np.array([t0, t1])).ravel() + pieces.origin)


def build_cubic_rows(
    p: ArrayLike, c1: ArrayLike, c2: ArrayLike = 0, c3: ArrayLike = 0
) -> Complexes:
    """Return the ``(pieces, 5)`` rows of p + c₁t + c₂t² + c₃t³. The arguments broadcast."""
    return np.array(np.broadcast_arrays(p, c1, c2, c3, 0j)).T.reshape(-1, 5)


def build_bezier_row(a: complex, b: complex, c: complex, d: complex) -> Complexes:
    """Return the ``(1, 5)`` row of the cubic Bézier curve with control points a, b, c, d."""
    ab, bc, cd = b - a, c - b, d - c
    return np.array([[a, 3 * ab, 3 * (bc - ab), cd - 2 * bc + ab, 0]])


def build_arc_rows(start: complex, u: complex, v: complex, angle: float) -> Complexes:
    """Return the rows of the elliptical arc start + u(cos θ − 1) + v sin θ.

    The centre is never computed, so a nearly straight arc of huge radius stays precise.

    Parameters
    ----------
    start : complex
        The point at θ = 0.
    u, v : complex
        Conjugate semi-diameters; u points from the centre to ``start``.
    angle : float
        The final θ, in radians.

    Returns
    -------
    (pieces, 5) complex array
    """
    count = int(np.ceil(abs(angle) / _MAX_ANGLE - 1e-9)) or 1
    theta = np.arange(count) * (angle / count)
    cos, sin, tau = np.cos(theta), np.sin(theta), np.tan(angle / count / 2)
    p = start - 2 * np.sin(theta / 2) ** 2 * u + sin * v
    rows = build_cubic_rows(p, 2 * tau * (v * cos - u * sin), -2 * tau**2 * (u * cos + v * sin))
    rows[:, 4] = tau**2
    return rows
