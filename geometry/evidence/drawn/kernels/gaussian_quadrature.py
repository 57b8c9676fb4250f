"""Gauss–Legendre rules for ∫ exp(−N|x − μ|²/2) ds, each with as many nodes as its error needs."""

from typing import Any

import numpy as np

from geometry.base.arrays import Complexes, Floats
from geometry.base.compiled import compile_kernel, register_inline
from geometry.base.elementary import exp
from geometry.base.quadrature_rules import compute_gauss_legendre
from geometry.evidence.drawn.kernels.best_fits import NearestPoints
from geometry.evidence.drawn.kernels.curve_search import CurveSearch, find_monotone_intervals
from geometry.evidence.drawn.kernels.gaussian_formulas import (
    bound_acceleration,
    compute_distance,
    compute_speed,
    dot,
    evaluate_position,
    evaluate_velocity,
    norm,
    to_local_span,
)
from geometry.evidence.drawn.kernels.integration_intervals import (
    find_intervals_in_window,
    find_min_distance,
    get_oriented_interval,
    limit_step_by_rise,
)
from geometry.evidence.drawn.kernels.narrow_peaks import CUTOFF
from geometry.evidence.drawn.kernels.peaks import find_best_peak, locate_endpoint

_ACCURACY_NATS = 22.0  # a rule's relative error is at most exp(−22) = 3e-10

_ORDERS = np.array([*range(2, 20), *range(20, 48, 2), *range(48, 129, 8)])
_RULE_STARTS = np.append(0, np.cumsum(_ORDERS))  # where each rule starts in the next two tables
_NODES, _WEIGHTS = np.concatenate([compute_gauss_legendre(order) for order in _ORDERS], axis=1)
_RULE_BY_ORDER = np.searchsorted(_ORDERS, np.arange(_ORDERS[-1] + 2))
_NO_RULE = len(_ORDERS)


_SAMPLE_COUNT = 8  # the exponent is a polynomial of degree 6, or very nearly one
_ANGLES = np.pi * (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT
_CHEBYSHEV_POINTS = np.cos(_ANGLES)
_TO_CHEBYSHEV = np.cos(np.outer(np.arange(_SAMPLE_COUNT), _ANGLES)) * 2 / _SAMPLE_COUNT
_LOG_RHO = np.array([0.17, 0.25, 0.36, 0.5, 0.65, 0.85, 1.08, 1.37, 1.75, 2.3, 3.0, 4.0])
_GROWTH = np.cosh(np.outer(_LOG_RHO, np.arange(_SAMPLE_COUNT))) - 1


@compile_kernel
def compute_log_integrals(
    search: CurveSearch, points: Complexes, nearest: NearestPoints, ns: Floats, out: Floats
) -> None:
    """Write ln ∫ exp(−n|x − μ(s)|²/2) ds for each x, in time that does not grow with n.

    Parameters
    ----------
    search : CurveSearch
        The whitened curve.
    points : (count,) complex array
        The whitened data x.
    nearest : NearestPoints
        Their best fits, which are read only where isolated.
    ns : (count,) float array
        N for each data set.
    out : (count,) float array
        Receives the log integrals.
    """
    for i in range(len(points)):
        x, n = points[i], ns[i]
        interval_count = find_intervals_in_window(search, x, 2 * CUTOFF / n, nearest, i)
        min_distance = find_min_distance(search, interval_count, x)
        total = 1e-300  # a peak is narrower than rounding only if misfit dominates the cost
        for j in range(interval_count):
            index, near_t, far_t, _ = get_oriented_interval(search, interval_count, j)
            total += _integrate_interval(
                search.spans[index], near_t, far_t, x, n, min_distance, search.work
            )
        out[i] = np.log(total) - n * min_distance / 2


@register_inline
def _integrate_interval(
    span: Any, near_t: float, far_t: float, x: complex, n: float, min_distance: float, work: Floats
) -> float:
    """Integrate from ``near_t`` toward ``far_t`` up to `CUTOFF`, relative to the highest peak."""
    near_distance = compute_distance(x, span, near_t)
    excess_misfit = n * (near_distance - min_distance) / 2
    if excess_misfit > CUTOFF - 0.1:
        return 0.0
    half_width = (
        limit_step_by_rise(
            span, near_t, far_t - near_t, x, near_distance, 2 * (CUTOFF - excess_misfit) / n
        )[0]
        / 2
    )
    rule = min(
        _choose_rule(span, near_t + half_width, half_width, x, n, excess_misfit, work), _NO_RULE - 1
    )
    first, order, local_span = _RULE_STARTS[rule], _ORDERS[rule], to_local_span(x, span)
    nodes, values = _NODES[first:], work[: (order + 7) // 8 * 8]  # whole SIMD vectors are faster
    for node in range(len(values)):
        t = near_t + half_width + half_width * nodes[node]
        # The exponent is positive only by rounding.
        exponent = min(n * (min_distance - compute_distance(x, local_span, t)) / 2, 1.0)
        values[node] = compute_speed(x, local_span, t) * exp(exponent)
    total = 0.0
    for node in range(order):
        total += _WEIGHTS[first + node] * values[node]
    return total * abs(half_width)


@register_inline
def _choose_rule(
    span: Any,
    midpoint: float,
    half_width: float,
    x: complex,
    n: float,
    excess_misfit: float,
    work: Floats,
) -> int:
    """Return the index of the rule for t in ``midpoint`` ± ``half_width``, or `_NO_RULE`.

    The integrand there is ``excess_misfit`` nats below the peak. A rule of m nodes has an error of
    about Mρ^(−2m), where M bounds the integrand on the Bernstein ellipse ρ. If the exponent has
    Chebyshev coefficients Eⱼ, then ln M ≤ Σ|Eⱼ|(cosh(j ln ρ) − 1).
    """
    for i in range(_SAMPLE_COUNT):
        work[i] = n * compute_distance(x, span, midpoint + half_width * _CHEBYSHEV_POINTS[i]) / 2
    for j in range(1, _SAMPLE_COUNT):
        coefficient = 0.0
        for i in range(_SAMPLE_COUNT):
            coefficient += _TO_CHEBYSHEV[j, i] * (work[i] - work[0])
        work[_SAMPLE_COUNT + j] = abs(coefficient)
    accuracy_nats = max(_ACCURACY_NATS - 0.8 * excess_misfit, 1.0)
    order = _ORDERS[-1] + 1.0
    for i in range(len(_LOG_RHO)):
        if _LOG_RHO[i] <= span.smoothness:
            bound = accuracy_nats + _LOG_RHO[i]  # the speed grows on the ellipse too
            for j in range(1, _SAMPLE_COUNT):
                bound += _GROWTH[i, j] * work[_SAMPLE_COUNT + j]
            order = min(order, bound * (0.5 / _LOG_RHO[i]))
    return _RULE_BY_ORDER[int(np.ceil(order))]


@register_inline
def build_shared_rule(
    search: CurveSearch, corners: Complexes, n: float, nodes: Complexes, weights: Floats
) -> int:
    """Write one quadrature rule that is accurate for every x between ``corners``.

    The exponent is linear in x, apart from a term that is the same at every node. So a bound that
    holds at the corners holds between them.

    Parameters
    ----------
    search : CurveSearch
        The whitened curve.
    corners : (4,) complex array
        The corners of the tile, with the first and last opposite.
    n : float
        The sample size N.
    nodes, weights : 1-D arrays
        Receive the points on the curve, and their weights in arc length.

    Returns
    -------
    int
        The node count, or 0 if no rule is accurate enough or fits in ``nodes``.
    """
    centre = (corners[0] + corners[-1]) * 0.5
    interval_count = find_monotone_intervals(search, centre, 0.0)
    index, t = locate_endpoint(
        search, interval_count, find_best_peak(search, interval_count, centre)
    )
    anchor, node_count = evaluate_position(search.spans[index], t), 0
    for index in range(len(search.spans)):
        span, capsule = search.spans[index], search.tree[len(search.tree) // 2 + index]
        if (
            _bound_excess_misfit(capsule.start, capsule.chord, capsule.radius, corners, anchor, n)
            > CUTOFF
        ):
            continue
        low, width = 0.0, 1.0
        while low < 1:
            high = min(low + width, 1.0)
            half_width = (span.t1 - span.t0) * (high - low) / 2
            midpoint = span.t0 + (span.t1 - span.t0) * low + half_width
            first, last = (
                evaluate_position(span, midpoint - half_width),
                evaluate_position(span, midpoint + half_width),
            )
            radius = min(capsule.radius * 2, bound_acceleration(span) * half_width * half_width / 2)
            excess_misfit, rule = (
                _bound_excess_misfit(first, last - first, radius, corners, anchor, n),
                0,
            )
            if excess_misfit <= CUTOFF:
                for c in range(len(corners)):
                    corner_rule = _choose_rule(
                        span,
                        midpoint,
                        half_width,
                        corners[c],
                        n,
                        max(excess_misfit, 0.0),
                        search.work,
                    )
                    rule = max(rule, corner_rule)
                if rule == _NO_RULE and width > 2.0**-20:
                    width /= 2
                    continue
                if rule == _NO_RULE or node_count + _ORDERS[rule] > len(nodes):
                    return 0
                for node in range(_RULE_STARTS[rule], _RULE_STARTS[rule + 1]):
                    t = midpoint + half_width * _NODES[node]
                    nodes[node_count] = evaluate_position(span, t)
                    weights[node_count] = (
                        _WEIGHTS[node] * half_width * norm(evaluate_velocity(span, t))
                    )
                    node_count += 1
            low, width = high, 2 * width
    return node_count


@register_inline
def _bound_excess_misfit(
    start: complex, chord: complex, radius: float, corners: Complexes, anchor: complex, n: float
) -> float:
    """Return a lower bound on a capsule's misfit less ``anchor``'s, for x between ``corners``."""
    excess_misfit, inverse = np.inf, 1 / (dot(chord, chord) + 1e-300)
    for c in range(len(corners)):
        r = corners[c] - start
        gap = max(norm(r - chord * min(max(dot(r, chord) * inverse, 0.0), 1.0)) - radius, 0.0)
        excess_misfit = min(
            excess_misfit, n * (gap * gap - dot(corners[c] - anchor, corners[c] - anchor)) / 2
        )
    return excess_misfit
