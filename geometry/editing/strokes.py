"""Convert clicks and freehand strokes to shapes."""

from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from geometry.base.arrays import Complexes, Floats, to_complex, to_xy
from geometry.base.errors import InputError
from geometry.editing.arcs import build_arc_through_points, build_circle_from_diameter
from geometry.editing.fill import UnfilledShape, filled, wrap_outline_edit
from geometry.editing.rounding import round_points, round_significant
from geometry.editing.transforms import transform_shape
from geometry.shapes.kinds import Arc, Point, Polyline, Shape, Spline, compute_knot_times
from geometry.shapes.pieces import Pieces

Tool = Literal["point", "polyline", "arc", "spline", "rectangle"]

_HANDLE_COUNTS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 30, 38, 48, 60)
_APPROXIMATION_HANDLE_COUNTS = (3, 5, 7, 9, 13, 19, 29)
_SAMPLE_COUNT = 360
MAX_SPARSE_POINTS = 20  # a polyline with more points probably approximates a smooth curve


def build_shape_from_clicks(
    tool: Tool, points: ArrayLike, scale: tuple[float, float], closed: bool = False
) -> Shape:
    """Build the shape that a drawing tool defines by clicked points.

    Parameters
    ----------
    tool : Tool
        An arc takes three points on it, and a circle two opposite ones; both look round
        in the view. A rectangle takes two opposite corners, and is filled.
    points : (count, 2) array_like
        The clicks, in data coordinates.
    scale : (float, float)
        Width and height of the view.
    closed : bool
        Whether a polyline or spline is closed.

    Returns
    -------
    Shape
        A `Point` if there is only one distinct click.
    """
    if tool == "rectangle":
        return _build_rectangle(np.asarray(points, float))
    clicks = to_complex(points)
    clicks = clicks[np.append(True, np.diff(clicks) != 0)]
    pairs = to_xy(clicks).tolist()
    if tool == "point" or len(clicks) == 1:
        return Point.parse({"at": pairs[-1]})
    if tool == "polyline":
        return Polyline.parse({"points": pairs, "closed": closed})
    if tool == "spline":
        return Spline.parse({"points": pairs, "closed": closed, "scale": _normalise_scale(scale)})
    aspect = _normalise_scale(scale)
    screen_points = to_complex(to_xy(clicks) / aspect).tolist()
    arc: Arc = (
        build_circle_from_diameter(*screen_points)
        if len(clicks) == 2
        else build_arc_through_points(*screen_points[:3])
    )
    return transform_shape(arc, np.diag(aspect))


def _build_rectangle(corners: Floats) -> Shape:
    (left, bottom), (right, top) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    if left == right or bottom == top:
        raise InputError("a rectangle needs both a width and a height")
    points = [(left, bottom), (right, bottom), (right, top), (left, top)]
    return filled(Polyline.parse({"points": points, "closed": True}))


@wrap_outline_edit
def to_spline(shape: UnfilledShape, scale: tuple[float, float]) -> Shape:
    """Convert a curve to a spline: through a sparse polyline's points, or else by a fit.

    FIA finds no curvature in a dense polyline, and errs by most of a nat inside one.

    Parameters
    ----------
    shape : Shape
        Any shape but a point.
    scale : (float, float)
        Width and height of the view.
    """
    if isinstance(shape, Point):
        raise InputError("a point cannot be made a curve; draw one instead")
    closed = shape.pieces.closed
    if isinstance(shape, Polyline) and len(shape.points) <= MAX_SPARSE_POINTS:
        return build_shape_from_clicks("spline", shape.points, scale, closed)
    size = np.array(scale) * (np.ptp(shape.bounds, axis=0) / scale).max()
    return fit_smoothing_spline(shape.trace_points(), size, 1e-3, closed)


def approximate_with_spline(pieces: Pieces, tolerance: float) -> Spline | None:
    """Approximate a curve by a spline that interpolates a few of its points.

    Parameters
    ----------
    pieces : Pieces
        The curve.
    tolerance : float
        Maximum distance from the curve, as a fraction of its bounding box.

    Returns
    -------
    Spline or None
        None if no handle count that is tried meets ``tolerance``.
    """
    size = np.ptp(pieces.bounds, axis=0)
    size = np.where(size > 1e-9 * size.max(), size, size.max())
    origin, closed = pieces.bounds[0], pieces.closed
    trace = to_complex((pieces.trace_points() - origin) / size)
    lengths = np.append(0, np.cumsum(np.abs(np.diff(trace))))
    trace = np.interp(np.linspace(0, lengths[-1], _SAMPLE_COUNT), lengths, trace)
    for count in _APPROXIMATION_HANDLE_COUNTS[1:] if closed else _APPROXIMATION_HANDLE_COUNTS:
        knots = np.interp(_choose_knot_positions(trace, count), np.arange(_SAMPLE_COUNT), trace)
        distinct_count = count - 1 if closed else count
        points = round_points(to_xy(knots[:distinct_count]) * size + origin, size, 10 / tolerance)
        with suppress(InputError):  # knots can coincide on a curve that retraces itself
            fields = {"points": points.tolist(), "closed": closed, "scale": _normalise_scale(size)}
            spline = Spline.parse(fields)
            tree = KDTree((spline.trace_points(4 * _SAMPLE_COUNT) - origin) / size)
            if tree.query(to_xy(trace))[0].max() <= tolerance:
                return spline
    return None


def _normalise_scale(scale: ArrayLike) -> tuple[float, float]:
    """Return (1, height/width), to two digits: only the ratio matters, and links stay short."""
    width, height = np.asarray(scale, float)
    return 1.0, round_significant(height / width, 2)


def fit_smoothing_spline(
    points: ArrayLike, scale: ArrayLike, tolerance: float, closed: bool = False
) -> Spline:
    """Fit the spline with the fewest handles that follows a noisy stroke.

    The fit is by least squares, because interpolating any of the points would keep their
    jitter.

    Parameters
    ----------
    points : (count, 2) array_like
        The stroke.
    scale : (2,) array_like
        Lengths along x and y that count as 1.
    tolerance : float
        Target root mean square deviation, in units of ``scale``.
    closed : bool
        Whether the spline is periodic.

    Raises
    ------
    InputError
        If the stroke has zero length.
    """
    points, scale = np.asarray(points, float), np.asarray(scale, float)
    trace = _resample_by_arc_length(to_complex((points - points[0]) / scale), tolerance, closed)
    for count in _HANDLE_COUNTS[1:] if closed else _HANDLE_COUNTS:
        knots, errors = _fit_knots(trace, count + 1 if closed else count, closed)
        if np.sqrt(np.mean(errors**2)) <= tolerance and errors.max() <= 3 * tolerance:
            break
    fitted = round_points(to_xy(knots[:count]) * scale + points[0], scale, max(400, 1 / tolerance))
    return Spline.parse(
        {"points": fitted.tolist(), "closed": closed, "scale": _normalise_scale(scale)}
    )


def _resample_by_arc_length(trace: Complexes, tolerance: float, closed: bool) -> Complexes:
    """Smooth out jitter, which would inflate the length, then resample by arc length."""
    if closed:
        trace = np.append(trace, trace[0])
    for _ in range(3):
        lengths = np.append(0, np.cumsum(np.abs(np.diff(trace))))
        if not lengths[-1] > 0:
            raise InputError("this stroke has no length; use a point instead")
        trace = np.interp(np.linspace(0, lengths[-1], 8 * _SAMPLE_COUNT), lengths, trace)
        width = min(tolerance / lengths[-1], 0.01) * len(trace)
        # Subtracting the chord before filtering keeps the endpoints fixed.
        chord = np.linspace(trace[0], trace[-1], len(trace))
        padding = int(4 * width) + 1
        padded = np.pad(trace - chord, padding, "reflect", reflect_type="odd")
        trace = chord + gaussian_filter1d(padded, max(width, 0.1))[padding:-padding]
    return trace[np.linspace(0, len(trace) - 1, _SAMPLE_COUNT).round().astype(int)]


def _choose_knot_positions(trace: Complexes, count: int) -> Floats:
    """Return ``count`` fractional sample indices for knots, denser where ``trace`` bends."""
    headings = np.unwrap(np.angle(gaussian_filter1d(np.diff(trace), len(trace) / count / 6)))
    bend = np.sqrt(np.abs(np.gradient(headings)))
    weight = np.append(0, np.cumsum(bend + bend.mean() / 2 + 1e-9))
    return np.interp(np.linspace(0, weight[-1], count), weight, np.arange(len(trace)))


def _fit_knots(trace: Complexes, count: int, closed: bool) -> tuple[Complexes, Floats]:
    """Return ``count`` knots fitted to ``trace``, and each sample's distance from the spline.

    Least squares for the knots alternates with projecting each sample onto the spline.
    """
    samples, knot_positions = np.arange(len(trace)), _choose_knot_positions(trace, count)
    knots = np.interp(knot_positions, samples, trace)
    # Each sample's position, in units of knots.
    position = np.interp(samples, knot_positions, np.arange(count))
    distinct_count = count - 1 if closed else count  # a loop's last knot is its first
    knot_matrix = np.eye(distinct_count)[np.arange(count) % distinct_count]
    for iteration in range(8):
        chords = np.abs(np.diff(knots))
        times = compute_knot_times(np.maximum(chords, 1e-9 * (1 + chords.sum())))
        basis = CubicSpline(times, knot_matrix, bc_type="periodic" if closed else "natural")
        t = np.interp(position, np.arange(count), times)
        free_knots = knots[:distinct_count]
        tangent = basis(t, 1) @ free_knots
        t_steps = ((trace - basis(t) @ free_knots) * tangent.conj()).real / (
            np.abs(tangent) ** 2 + 1e-300
        )
        max_step = times[-1] / count / 4
        t[1:-1] = np.sort(t + t_steps.clip(-max_step, max_step)).clip(0, times[-1])[1:-1]
        position, design = np.interp(t, times, np.arange(count)), basis(t)
        if iteration < 7:  # the last iteration only computes the residuals
            knots = knot_matrix @ np.linalg.lstsq(design, trace)[0]
    return knots, np.abs(design @ free_knots - trace)


_LOOP_SAMPLE_COUNT = 600
_MAX_OVERSHOOT = _LOOP_SAMPLE_COUNT // 8  # samples trimmed from each end where the two cross
_MAX_OVERLAP = _LOOP_SAMPLE_COUNT // 3  # samples that may retrace the beginning


def extract_closed_loop(points: ArrayLike, scale: ArrayLike, tolerance: float) -> Floats | None:
    """Extract one full loop from a stroke that returns to its start.

    Parameters
    ----------
    points : (count, 2) array_like
        The stroke.
    scale : (2,) array_like
        Lengths along x and y that count as 1.
    tolerance : float
        Distance within which two points coincide, in units of ``scale``.

    Returns
    -------
    (loop_count, 2) array or None
        None if the stroke is open.
    """
    points, scale = np.asarray(points, float), np.asarray(scale, float)
    trace = to_complex((points - points[0]) / scale)
    if np.abs(trace).max() < 2.5 * tolerance:
        return None
    lengths = np.append(0, np.cumsum(np.abs(np.diff(trace))))
    arc_lengths, step = np.linspace(0, lengths[-1], _LOOP_SAMPLE_COUNT, retstep=True)
    resampled = np.interp(arc_lengths, lengths, trace)

    distances = np.abs(resampled[:_MAX_OVERSHOOT, None] - resampled[-_MAX_OVERSHOOT:])
    crossings = np.argwhere(distances <= step)
    return_index = (
        _LOOP_SAMPLE_COUNT - _MAX_OVERLAP + int(np.abs(resampled[-_MAX_OVERLAP:]).argmin())
    )
    max_deviation = (
        np.abs(resampled[return_index:, None] - resampled[: _LOOP_SAMPLE_COUNT // 2])
        .min(axis=1)
        .max()
    )
    if len(crossings):
        first, last = crossings[0][0], _LOOP_SAMPLE_COUNT - _MAX_OVERSHOOT + crossings[0][1]
    elif abs(resampled[return_index]) < tolerance and max_deviation < 1.5 * tolerance:
        first, last = 0, return_index
    else:
        return None
    inner_points = trace[(arc_lengths[first] < lengths) & (lengths < arc_lengths[last])]
    return (
        to_xy(np.concatenate([[resampled[first]], inner_points, [resampled[last]]])) * scale
        + points[0]
    )
