"""The shape records that a scene can store, and their conversion to pieces."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from geometry.base.arrays import Complexes, Floats, to_complex
from geometry.base.cache import cached, lazy
from geometry.base.errors import InputError
from geometry.base.limits import MIN_MAGNITUDE
from geometry.base.record import XY, Number, Positive, Record, XYs
from geometry.shapes.path_data import Subpath
from geometry.shapes.pieces import Pieces, build_arc_rows, build_cubic_rows
from geometry.shapes.scanlines import get_scanlines

_ZERO_LENGTH_MESSAGE = "this curve has no length; use a point instead"


class PlaneShape(Protocol):
    """A stored shape, or a law in the plane. A region's pieces are those of its outline."""

    @property
    def kind(self) -> str: ...

    @property
    def dimension(self) -> int:
        """The number of free parameters."""

    @property
    def pieces(self) -> Pieces: ...

    @property
    def bounds(self) -> Floats:
        """The lower left and upper right corners of the bounding box, as a (2, 2) array."""

    def trace_points(self, count: int = 400) -> Floats:
        """Return about ``count`` points along the shape or its outline, for plotting."""

    def __hash__(self) -> int: ...


class Point(Record):
    """A model with no free parameter."""

    dimension: ClassVar[int] = 0
    kind: Literal["point"] = "point"
    at: XY

    @property
    def pieces(self) -> Pieces:
        return Pieces.from_rows(complex(*self.at), [], closed=False)

    def trace_points(self, count: int = 400) -> Floats:
        return np.array([self.at])

    @property
    def bounds(self) -> Floats:
        return np.array([self.at, self.at])


class CurveShape(Record):
    """A model with one free parameter: the position along the curve."""

    dimension: ClassVar[int] = 1

    @abstractmethod
    def _build_pieces(self) -> Pieces: ...

    @lazy
    def pieces(self) -> Pieces:
        return _build_cached_pieces(self)

    def trace_points(self, count: int = 400) -> Floats:
        return self.pieces.trace_points(count)

    @property
    def bounds(self) -> Floats:
        return self.pieces.bounds

    @model_validator(mode="after")
    def _validate_length(self) -> Self:
        if np.abs(self.pieces.rows[:, 1:4]).max(initial=0) < MIN_MAGNITUDE:
            raise InputError(_ZERO_LENGTH_MESSAGE)
        return self


@cached
def _build_cached_pieces(shape: CurveShape) -> Pieces:
    return shape._build_pieces()


class InterpolatingCurve(CurveShape):
    """A curve that interpolates ``points``."""

    kind: str
    points: XYs
    closed: StrictBool = False

    def __hash__(self) -> int:
        return self.hash_value

    @lazy
    def hash_value(self) -> int:
        """The hash, cached because every cache lookup needs it and ``points`` may be long."""
        return hash(tuple(self.__dict__.values()))

    @lazy
    def knots(self) -> Complexes:
        """The points without consecutive duplicates. A closed curve ends with its first."""
        knots = to_complex(self.points + self.points[:1] if self.closed else self.points)
        knots = knots[np.append(True, np.abs(np.diff(knots)) >= MIN_MAGNITUDE)]
        if len(knots) < 2:
            raise InputError(_ZERO_LENGTH_MESSAGE)
        return knots


class Polyline(InterpolatingCurve):
    """Straight segments between consecutive points."""

    kind: Literal["polyline"] = "polyline"

    def _build_pieces(self) -> Pieces:
        knots = self.knots
        rows = build_cubic_rows(knots[:-1] - knots[0], np.diff(knots))
        return Pieces(knots[0], rows, bool(knots[0] == knots[-1]))


def compute_knot_times(chords: Floats) -> Floats:
    """Return a spline's parameter value at each knot, given the chord lengths ``chords``.

    Steps of √chord avoid loops at sharp turns.
    """
    return np.append(0, np.cumsum(np.sqrt(chords)))


class Spline(InterpolatingCurve):
    """A C² cubic with knots spaced by √chord, and natural or periodic ends.

    Chords are measured after dividing by ``scale``, so grams and kilograms give the same curve.
    """

    kind: Literal["spline"] = "spline"
    scale: tuple[Positive, Positive] = (1.0, 1.0)

    def _build_pieces(self) -> Pieces:
        from scipy.interpolate import CubicSpline  # slow to import, and only splines need it

        knots = self.knots
        closed = bool(knots[0] == knots[-1])
        chords = np.diff(knots)
        times = compute_knot_times(
            np.hypot(chords.real / self.scale[0], chords.imag / self.scale[1])
        )
        if np.diff(times).min() < 1e-12 * times[-1]:
            raise InputError("two neighbouring points are too close to tell apart", "points")
        spline = CubicSpline(times, knots - knots[0], bc_type="periodic" if closed else "natural")
        powers = np.diff(times) ** np.arange(4)[:, None]
        return Pieces(knots[0], build_cubic_rows(*spline.c[::-1] * powers), closed)


class Arc(CurveShape):
    """Part of a circle. Angles are degrees, anticlockwise; a sweep of ±360 closes it."""

    kind: Literal["arc"] = "arc"
    center: XY
    radius: Annotated[Number, Field(ge=0)]
    start: Number
    sweep: Annotated[Number, Field(ge=-360, le=360)]

    def _build_pieces(self) -> Pieces:
        u = self.radius * np.exp(1j * np.radians(self.start % 360))
        rows = build_arc_rows(u, u, 1j * u, np.radians(self.sweep))
        return Pieces(complex(*self.center), rows, abs(self.sweep) == 360)


class Path(CurveShape):
    """One subpath of SVG path data, with y up."""

    kind: Literal["path"] = "path"
    d: Annotated[str, Field(max_length=500_000)]

    def _build_pieces(self) -> Pieces:
        return Subpath.from_path_data(self.d).to_pieces()


class Region(Record):
    """A model with two free parameters: a closed outline and its interior."""

    dimension: ClassVar[int] = 2
    kind: Literal["region"] = "region"
    outline: Annotated[Polyline | Spline | Arc | Path, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _validate_outline(self) -> Self:
        if not self.pieces.closed:
            raise InputError("must be closed, to have an inside", "outline")
        get_scanlines(self.pieces).validate_outline()
        return self

    @property
    def pieces(self) -> Pieces:
        return self.outline.pieces

    def trace_points(self, count: int = 400) -> Floats:
        return self.outline.trace_points(count)

    @property
    def bounds(self) -> Floats:
        return self.outline.bounds


Shape = Annotated[Point | Polyline | Spline | Arc | Path | Region, Field(discriminator="kind")]
