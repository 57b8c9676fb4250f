"""The record types of a whitened curve, and the differential geometry of one span.

A span is an interval of one piece, short enough that its speed is smooth. Each formula takes one
`SPAN` record inside a kernel, or a whole table from NumPy. Points of the plane, such as the data
``x``, are complex numbers. A formula that ignores ``x`` takes it to match `count_formulas.py`.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.compiled import register_inline
from geometry.base.quadrature_rules import compute_gauss_legendre
from geometry.shapes.pieces import evaluate_derivative, evaluate_offset

DEGREE = 5  # of the derivative of squared distance along a span

SPAN = np.dtype(
    [
        *((name, "c16") for name in ("p", "c1", "c2", "c3")),  # its piece
        *((name, "f8") for name in ("k", "t0", "t1")),
        *((name, "f8") for name in ("first", "last")),  # the t of its piece’s ends
        ("piece", "i8"),
        ("size", "f8"),  # the length of the piece, roughly
        ("s0", "f8"),  # arc length up to t0
        ("smoothness", "f8"),  # ln ρ of the Bernstein ellipse in which the speed is analytic
        # The Bernstein coefficients of (μ − x)·μ′ are alpha − beta·(x − p).
        ("alpha", "f8", DEGREE + 1),
        ("beta", "c16", DEGREE + 1),
        # The joints to which a stationary point before or after t = middle is assigned.
        ("middle", "f8"),
        ("first_joint", "i8"),
        ("last_joint", "i8"),
    ],
    align=True,
)

# Joint j lies between spans j − 1 and j. Its two sides are BACK and FORWARD along the curve.
BACK, FORWARD = 0, 1
SMOOTH, END, CORNER = 0, 1, 2
JOINT = np.dtype(
    [("at", "c16"), ("s", "f8"), ("kind", "i8"), ("away", "c16", 2), ("curvature", "c16", 2)],
    align=True,
)

# A run of spans lies within `radius` of its chord. Capsule i holds capsules 2i and 2i + 1, and the
# second half of the table has a capsule for each span.
CAPSULE = np.dtype([("start", "c16"), ("chord", "c16"), ("inverse", "c16"), ("radius", "f8")])

# The speed counts as zero below this, relative to the piece: a Bézier handle of 1e-6 of it.
STATIONARY_SPEED = 3e-6

_RELATIVE_ROUNDING = 2e-14  # a relatively smaller Bernstein coefficient counts as zero
_NODES, _WEIGHTS = compute_gauss_legendre(12)

register_inline(evaluate_offset)
register_inline(evaluate_derivative)


class _LocalSpan(NamedTuple):
    p: complex
    c1: complex
    c2: complex
    c3: complex
    k: float
    t0: float
    size: float
    middle: float
    first_joint: int
    last_joint: int


@register_inline
def to_local_span(x: Any, span: Any) -> Any:
    """Copy ``span`` out of its table, so that the compiler can vectorise loops that use it."""
    return _LocalSpan(
        span.p,
        span.c1,
        span.c2,
        span.c3,
        span.k,
        span.t0,
        span.size,
        span.middle,
        span.first_joint,
        span.last_joint,
    )


@register_inline
def store_data_set(x: Any, table: Any, i: int, column_count: int) -> None:
    """Write ``x`` as column ``i`` of a flat ``table`` with ``column_count`` columns."""
    table[i], table[column_count + i] = x.real, x.imag


@register_inline
def load_data_set(x: Any, table: Any, i: int, column_count: int) -> Any:
    """Return the data set in column ``i`` of a flat ``table`` with ``column_count`` columns."""
    return complex(table[i], table[column_count + i])


@register_inline
def dot(a: Any, b: Any) -> Any:
    return a.real * b.real + a.imag * b.imag


@register_inline
def norm(a: Any) -> Any:
    return np.sqrt(dot(a, a))


@register_inline
def compute_residual(span: Any, t: Any, x: Any) -> Any:
    """Return r = x − μ(t)."""
    return (x - span.p) - evaluate_offset(span.c1, span.c2, span.c3, span.k, t)


@register_inline
def evaluate_position(span: Any, t: Any) -> Any:
    """Return μ(t)."""
    return -compute_residual(span, t, 0j)


@register_inline
def compute_distance(x: Any, span: Any, t: Any) -> Any:
    """Return |x − μ(t)|², which is twice the misfit of one observation."""
    r = compute_residual(span, t, x)
    return dot(r, r)


@register_inline
def evaluate_velocity(span: Any, t: Any) -> Any:
    """Return μ′(t)."""
    return evaluate_derivative(span.c1, span.c2, span.c3, span.k, t)


@register_inline
def compute_speed(x: Any, span: Any, t: Any) -> Any:
    """Return |μ′(t)|."""
    return norm(evaluate_velocity(span, t))


@register_inline
def compute_angular_rate(x: Any, span: Any, t: Any) -> Any:
    """Return the derivative in t of the direction from ``x`` to μ(t), in radians."""
    r = compute_residual(span, t, x)
    return dot(1j * evaluate_velocity(span, t), r) / (dot(r, r) + 1e-300)


@register_inline
def evaluate_acceleration(span: Any, t: Any) -> Any:
    """Return μ″(t)."""
    w = 1 / (1 + span.k * t * t)
    numerator = 2 * (span.c2 + (3 * span.c3 - span.k * span.c1) * t)
    return numerator * (w * w) - evaluate_velocity(span, t) * (4 * span.k * t * w)


@register_inline
def compute_curvature_vector(v: Any, a: Any) -> Any:
    """Return k = d²μ/ds²: the part of acceleration ``a`` normal to velocity ``v``, over |v|²."""
    inverse = 1 / (dot(v, v) + 1e-300)
    return 1j * v * (dot(1j * v, a) * inverse * inverse)


@register_inline
def integrate_arc_length(span: Any, t: Any) -> Any:
    """Return the arc length from the start of the span to t, by Gauss–Legendre."""
    half_width = (t - span.t0) / 2
    total = 0.0
    for i in range(len(_NODES)):
        total = total + _WEIGHTS[i] * norm(
            evaluate_velocity(span, span.t0 + half_width * (1 + _NODES[i]))
        )
    return total * half_width


@register_inline
def compute_chord_distance(capsule: Any, x: Any) -> Any:
    """Return the distance from x to the capsule's chord."""
    r = x - capsule.start
    fraction = np.minimum(np.maximum(dot(r, capsule.inverse), 0.0), 1.0)
    return norm(r - capsule.chord * fraction)


@register_inline
def bound_distance(x: Any, node: Any) -> tuple[float, float]:
    """Return lower and upper bounds on the minimum distance within the `CAPSULE` ``node``."""
    chord_gap = compute_chord_distance(node, x)
    return max(chord_gap - node.radius, 0.0) ** 2, (chord_gap + node.radius) ** 2


@register_inline
def differentiate_distance(x: Any, span: Any, t: float) -> tuple[float, float]:
    """Return the first and second derivatives in t of half the distance."""
    r, v = compute_residual(span, t, x), evaluate_velocity(span, t)
    return -dot(r, v), dot(v, v) - dot(r, evaluate_acceleration(span, t))


@register_inline
def fill_slope_polynomial(x: Any, span: Any, coefficients: Any) -> tuple[int, float]:
    """Write the slope's Bernstein ``coefficients``; return its degree and rounding error."""
    for i in range(DEGREE + 1):
        coefficients[i] = span.alpha[i] - dot(span.beta[i], x - span.p)
    return DEGREE, _RELATIVE_ROUNDING * span.size * (norm(x - span.p) + span.size)


@register_inline
def compute_magnitude(x: Any) -> float:
    """Return the size of ``x`` in units of √distance, which sets its rounding error."""
    return norm(x)


@register_inline
def bound_interval(x: Any, span: Any, t0: float, t1: float, node: Any) -> None:
    """Write to ``node`` a `CAPSULE` that contains ``span`` from ``t0`` to ``t1``."""
    node.start = evaluate_position(span, t0)
    node.chord = evaluate_position(span, t1) - node.start
    node.inverse = node.chord * (1 / max(dot(node.chord, node.chord), 1e-300))
    node.radius = bound_acceleration(span) * (t1 - t0) ** 2 / 8 + 1e-14 * (norm(span.p) + span.size)


@register_inline
def compute_information(x: Any, span: Any, t: float) -> float:
    """Return h = 1 − k·r."""
    return 1 - dot(
        compute_curvature_vector(evaluate_velocity(span, t), evaluate_acceleration(span, t)),
        compute_residual(span, t, x),
    )


@register_inline
def find_stationary_joint(x: Any, span: Any, t: float) -> int:
    """Return the joint that ``t`` is assigned to if the speed is zero there, or else −1."""
    v = evaluate_velocity(span, t)
    if dot(v, v) >= (STATIONARY_SPEED * span.size) ** 2:
        return -1
    return span.first_joint if t < span.middle else span.last_joint


@register_inline
def expand_joint_side(tangent: Any, curvature: Any, r: Any) -> tuple[Any, Any]:
    """Return the slope and h on one side of a joint.

    Parameters
    ----------
    tangent, curvature : complex
        The unit tangent that points away from the joint, and the curvature vector.
    r : complex
        The residual x − μ at the joint.
    """
    return np.abs(dot(tangent, r)), 1 - dot(curvature, r)


@register_inline
def bound_acceleration(span: Any) -> float:
    """Return an upper bound on |μ″| over ``span``."""
    if span.k > 0:
        return 2 * norm(span.c2) + 7 * span.k * (norm(span.c1) + 2 * norm(span.c2))
    return max(
        norm(evaluate_acceleration(span, span.t0)), norm(evaluate_acceleration(span, span.t1))
    )
