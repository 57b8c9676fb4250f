"""Evaluate a curve's cells, misfits and arc lengths at many nodes."""

from typing import Any

from geometry.base.arrays import Floats, Integers
from geometry.base.compiled import compile_kernel, register_inline
from geometry.evidence.drawn.kernels.gaussian_formulas import integrate_arc_length, to_local_span
from geometry.families.count_deviance import compute_count_deviance


@register_inline
def evaluate_cubic(a: Any, b: Any, c: Any, d: Any, u: Any, v: Any) -> Any:
    """Return the cubic with Bernstein coefficients a, b, c and d at u, where v is 1 − u."""
    return (a * v + 3 * b * u) * (v * v) + (3 * c * v + d * u) * (u * u)


@compile_kernel
def evaluate_cubics_at_nodes(cubics: Floats, u: Floats, v: Floats, out: Floats) -> None:
    """Evaluate Bernstein cubics at each span's nodes.

    Parameters
    ----------
    cubics : (count, 4, spans) float array
        The coefficients.
    u, v : (nodes, spans) float arrays
        The nodes, with v = 1 − u.
    out : (count, nodes, spans) float array
        Receives the values.
    """
    for j in range(len(cubics)):
        a, b, c, d = cubics[j, 0], cubics[j, 1], cubics[j, 2], cubics[j, 3]
        for node in range(len(u)):
            node_u, node_v, row = u[node], v[node], out[j, node]
            for i in range(len(node_u)):
                row[i] = evaluate_cubic(a[i], b[i], c[i], d[i], node_u[i], node_v[i])


@compile_kernel
def accumulate_misfits(
    d: Floats, exposures: Floats, q: Floats, is_discrete: bool, out: Floats
) -> None:
    """Add each data set's misfit at each of its nodes to ``out``.

    Parameters
    ----------
    d, exposures : (cells, count) float arrays
        The data's cells, and their exposures.
    q : (cells, nodes, count) float array
        The curve's cells.
    is_discrete : bool
        True for the count deviance, and False for the Gaussian one.
    out : (nodes, count) float array
        The sums, updated in place.
    """
    for c in range(len(q)):
        observed, exposure = d[c], exposures[c]
        for node in range(len(out)):
            predicted, row = q[c, node], out[node]
            for i in range(len(row) if is_discrete else 0):
                row[i] += exposure[i] * compute_count_deviance(observed[i], predicted[i])
            for i in range(0 if is_discrete else len(row)):
                row[i] += exposure[i] * (observed[i] - predicted[i]) ** 2 / 2


@compile_kernel
def compute_span_arc_lengths(spans: Any, indices: Integers, u: Floats, out: Floats) -> None:
    """Write the arc length from the start of a whitened curve to each point.

    Parameters
    ----------
    spans : SPAN records
        The curve.
    indices, u : (count,) arrays
        Each point's span, and its fraction of that span.
    out : (count,) float array
        Receives the lengths.
    """
    start = 0
    while start < len(out):
        end = start + 1
        while end < len(out) and indices[end] == indices[start]:
            end += 1
        span, fractions, lengths = spans[indices[start]], u[start:end], out[start:end]
        local_span, start_length, width = to_local_span(0j, span), span.s0, span.t1 - span.t0
        for i in range(len(lengths)):
            lengths[i] = start_length + integrate_arc_length(
                local_span, local_span.t0 + width * fractions[i]
            )
        start = end
