"""Parsing and formatting of SVG path data. A subpath is a start point and a list of steps."""

import cmath
import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import svg.path

from geometry.base.arrays import Complexes
from geometry.base.errors import InputError
from geometry.base.limits import MAX_MAGNITUDE, MAX_POINTS, MIN_MAGNITUDE
from geometry.shapes.pieces import Pieces, build_arc_rows, build_bezier_row, build_cubic_rows

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_RELATIVE_TOLERANCE = 8 * np.finfo(float).eps


class Ellipse(NamedTuple):
    """The arguments of an ``A`` command, except its end point. ``rotation`` is in degrees."""

    rx: float
    ry: float
    rotation: float
    large: bool
    anticlockwise: bool


@dataclass(frozen=True)
class Step:
    """A line, a cubic (two ``controls``) or an arc of an ``ellipse``, up to ``end``."""

    end: complex
    controls: tuple[complex, ...] = ()
    ellipse: Ellipse | None = None

    @classmethod
    def from_quadratic(cls, start: complex, control: complex, end: complex) -> Self:
        """Return the cubic step that equals a quadratic Bézier curve."""
        return cls(end, tuple(point + (control - point) * 2 / 3 for point in (start, end)))

    def to_piece_rows(self, start: complex, origin: complex) -> Complexes:
        """Return the rows of pieces for the step from ``start``, relative to ``origin``."""
        if self.ellipse:
            return build_arc_rows(start - origin, *compute_arc_axes(start, self.end, self.ellipse))
        if self.controls:
            return build_bezier_row(
                *(point - origin for point in (start, *self.controls, self.end))
            )
        return build_cubic_rows(start - origin, self.end - start)

    def find_turning_points(self, start: complex) -> list[complex]:
        """Return points of the step from ``start`` that include every extremum of x and y."""
        if self.ellipse:
            u, v, angle = compute_arc_axes(start, self.end, self.ellipse)
            turns = np.arctan2([v.real, v.imag], [u.real, u.imag]) + np.pi * np.c_[-2:3]
            t = turns.ravel().clip(min(angle, 0), max(angle, 0))
            return list(start + u * (np.cos(t) - 1) + v * np.sin(t))
        if not self.controls:
            return []
        a, b, c = np.diff([start, *self.controls, self.end])
        cubic = np.array([a - 2 * b + c, 3 * (b - a), 3 * a, start])
        slope = np.polyder(cubic)
        t = np.concatenate([np.roots(slope.real), np.roots(slope.imag)]).real.clip(0, 1)
        return list(np.polyval(cubic, t))

    def __str__(self) -> str:
        points = " ".join(_format_point(point) for point in (*self.controls, self.end))
        if self.ellipse:
            rx, ry, rotation, large, anticlockwise = self.ellipse
            radii = _format_point(complex(rx, ry))
            return f"A {radii} {_format_number(rotation)} {large:d} {anticlockwise:d} {points}"
        return f"{'C' if self.controls else 'L'} {points}"


@dataclass(frozen=True)
class Subpath:
    """A sequence of steps from ``start``. It is closed if the last step ends there."""

    start: complex
    steps: tuple[Step, ...]

    @classmethod
    def from_path_data(cls, d: str) -> Self:
        """Parse ``d``, or raise `InputError` unless it is exactly one valid subpath."""
        move, *segments = _parse_segments(d, 8 * MAX_POINTS)
        closes_early = any(isinstance(segment, svg.path.Close) for segment in segments[:-1])
        if closes_early or any(isinstance(segment, svg.path.Move) for segment in segments):
            raise InputError("a path must be one subpath: one M, and Z only at the end", "d")
        subpath = cls.from_segments(move.end, segments)
        if len(subpath.steps) > MAX_POINTS:
            raise InputError(f"a path is limited to {MAX_POINTS:,} pieces", "d")
        return subpath

    @classmethod
    def from_segments(cls, start: complex, segments: list[svg.path.PathSegment]) -> Self:
        """Build a subpath from `svg.path` segments, dropping those of zero length."""
        steps = [step for segment in segments if (step := _to_step(segment))]
        # Relative commands accumulate rounding errors, which must neither open a closed path
        # nor leave a tiny segment for Z to draw.
        tolerance = (
            _RELATIVE_TOLERANCE
            * max((abs(step.end) for step in steps), default=0)
            * len(steps) ** 0.5
        )
        if len(steps) > 1 and steps[-1] == Step(start) and abs(steps[-2].end - start) <= tolerance:
            steps.pop()
        if len(steps) > 1 and abs(steps[-1].end - start) <= tolerance:
            steps[-1] = replace(steps[-1], end=start)
        return cls(start, tuple(steps))

    @property
    def anchors(self) -> list[complex]:
        """The start point, followed by the end point of each step."""
        return [self.start, *(step.end for step in self.steps)]

    @property
    def closed(self) -> bool:
        return self.anchors[-1] == self.start

    def find_extreme_points(self) -> list[complex]:
        """Return points of the path whose bounding box is exactly the path's."""
        pairs = zip(self.steps, self.anchors, strict=False)
        return self.anchors + [z for step, start in pairs for z in step.find_turning_points(start)]

    def to_pieces(self) -> Pieces:
        pairs = zip(self.steps, self.anchors, strict=False)
        rows = [step.to_piece_rows(start, self.start) for step, start in pairs]
        return Pieces.from_rows(self.start, rows, self.closed)

    def __str__(self) -> str:
        return (
            " ".join([f"M {_format_point(self.start)}", *map(str, self.steps)]) + " Z" * self.closed
        )


def compute_arc_axes(
    start: complex, end: complex, ellipse: Ellipse
) -> tuple[complex, complex, float]:
    """Convert an SVG arc from endpoint form to the arguments of `build_arc_rows`.

    Parameters
    ----------
    start, end : complex
        End points of the arc.
    ellipse : Ellipse

    Returns
    -------
    u, v : complex
        Conjugate semi-diameters.
    angle : float
        Signed sweep, in radians.

    References
    ----------
    SVG 1.1, appendix F.6.
    """
    rotation = cmath.rect(1, math.radians(ellipse.rotation))
    half_chord = (end - start) / rotation / 2
    half_chord = complex(half_chord.real / ellipse.rx, half_chord.imag / ellipse.ry)  # unit circle
    # Radii too small to span the chord are scaled up. An arc within rounding error of a half
    # circle becomes one, since the square root below would amplify that error to 1e-8.
    tolerance = min(_RELATIVE_TOLERANCE * (1 + abs(start) / abs(end - start)), 1e-9)
    radius = abs(half_chord) if abs(half_chord) > 1 - tolerance else 1.0
    rise = math.sqrt((radius - abs(half_chord)) * (radius + abs(half_chord))) * (
        -1 if ellipse.large else 1
    )
    sign = 1 if ellipse.anticlockwise else -1
    u = -half_chord - sign * 1j * rise * half_chord / abs(half_chord)

    def to_ellipse(z: complex) -> complex:
        return rotation * complex(z.real * ellipse.rx, z.imag * ellipse.ry)

    return to_ellipse(u), to_ellipse(1j * u), sign * 2 * math.atan2(abs(half_chord), rise)


def parse_subpaths(d: str) -> list[Subpath]:
    """Parse path data ``d`` into its non-empty subpaths. The caller limits its length."""
    groups: list[tuple[complex, list[svg.path.PathSegment]]] = []
    for segment in _parse_segments(d, len(d)):
        if not isinstance(segment, svg.path.Move):
            groups[-1][1].append(segment)
        if isinstance(segment, svg.path.Move | svg.path.Close):
            groups.append((segment.end, []))
    return [subpath for group in groups if (subpath := Subpath.from_segments(*group)).steps]


def _parse_segments(d: str, max_numbers: int) -> svg.path.Path:
    """Parse ``d`` strictly: libraries silently drop whatever follows an invalid character."""
    d = " ".join(d.split())
    if invalid := re.search(r"[^MZLHVCSQTAmzlhvcsqta, ]", _NUMBER.sub("", d)):
        raise InputError(f"unexpected {invalid.group()!r} in the path data", "d")
    if not d.startswith(("M", "m")):
        raise InputError("path data must start with M", "d")
    numbers = [abs(float(number)) for number in _NUMBER.findall(d)]
    if len(numbers) > max_numbers:
        raise InputError(f"a path is limited to {MAX_POINTS:,} pieces", "d")
    if max(numbers, default=0) > MAX_MAGNITUDE:
        raise InputError(f"numbers are limited to ±{MAX_MAGNITUDE:g}", "d")
    try:
        segments = svg.path.parse_path(f"{d} M 1e99 0")
        if segments.pop().end != 1e99:  # the parser stopped silently before the sentinel
            raise ValueError
    except (ValueError, IndexError, AssertionError, ArithmeticError):
        raise InputError("a command in the path data has the wrong numbers", "d") from None
    return segments


def _to_step(segment: svg.path.PathSegment) -> Step | None:
    """Convert ``segment`` to a `Step`, or return None if it has zero length."""
    start, end = segment.start, segment.end
    controls: tuple[complex, ...] = ()
    if isinstance(segment, svg.path.CubicBezier):
        controls = (segment.control1, segment.control2)
    elif isinstance(segment, svg.path.QuadraticBezier):
        controls = Step.from_quadratic(start, segment.control, end).controls
    if all(abs(point - start) < MIN_MAGNITUDE for point in (*controls, end)):
        return None
    if isinstance(segment, svg.path.Arc):
        rx, ry = segment.radius.real, segment.radius.imag
        if min(rx, ry) >= MIN_MAGNITUDE:
            return Step(end, (), Ellipse(rx, ry, segment.rotation, segment.arc, segment.sweep))
    return Step(end, controls)


def _format_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _format_point(point: complex) -> str:
    return f"{_format_number(point.real)} {_format_number(point.imag)}"
