"""Arcs of circles and ellipses through three points."""

import cmath
import math

from geometry.base.errors import InputError
from geometry.editing.rounding import count_decimals
from geometry.shapes.kinds import Arc
from geometry.shapes.path_data import Ellipse

_MIN_SWEEP = 1e-3  # radians; three collinear points still give an arc


def compute_sweep_angle(start: complex, middle: complex, end: complex) -> float:
    """Return the signed angle, in radians, of the circular arc through three points."""
    if len({start, middle, end}) < 3:
        raise InputError("an arc needs three different points")
    sweep = 2 * cmath.phase((end - middle) / (middle - start))
    return math.copysign(min(max(abs(sweep), _MIN_SWEEP), math.tau - _MIN_SWEEP), sweep)


def build_arc_through_points(start: complex, middle: complex, end: complex) -> Arc:
    """Return the circular arc from ``start`` through ``middle`` to ``end``."""
    sweep = compute_sweep_angle(start, middle, end)
    radius_vector = (end - start) / (cmath.rect(1, sweep) - 1)
    return _build_rounded_arc(start - radius_vector, radius_vector, math.degrees(sweep))


def build_circle_from_diameter(start: complex, opposite: complex, sweep: float = 360) -> Arc:
    """Return the circle with a diameter from ``start`` to ``opposite``; ``sweep`` is ±360°."""
    return _build_rounded_arc((start + opposite) / 2, (start - opposite) / 2, sweep)


def _build_rounded_arc(center: complex, radius_vector: complex, sweep: float) -> Arc:
    """Return the arc from ``center + radius_vector``, rounded to a millionth of its length."""
    if not radius_vector:
        raise InputError("a circle needs two different points")
    length_decimals, angle_decimals = (
        count_decimals(abs(radius_vector * math.radians(sweep)), 1e6),
        count_decimals(abs(sweep), 1e6),
    )
    return Arc.parse(
        {
            "center": (round(center.real, length_decimals), round(center.imag, length_decimals)),
            "radius": round(abs(radius_vector), length_decimals),
            "start": round(math.degrees(cmath.phase(radius_vector)) % 360, angle_decimals),
            "sweep": round(sweep, angle_decimals),
        }
    )


def fit_similar_ellipse(
    start: complex, middle: complex, end: complex, template: Ellipse
) -> Ellipse:
    """Return the ellipse through three points with the axis ratio and rotation of ``template``."""

    def to_unit_circle(z: complex) -> complex:
        z = (z - start) / cmath.rect(1, math.radians(template.rotation))
        return complex(z.real / template.rx, z.imag / template.ry)

    sweep = compute_sweep_angle(0j, to_unit_circle(middle), to_unit_circle(end))
    radius = abs(to_unit_circle(end) / 2 / math.sin(sweep / 2))
    return Ellipse(
        template.rx * radius,
        template.ry * radius,
        template.rotation,
        abs(sweep) > math.pi,
        sweep > 0,
    )
