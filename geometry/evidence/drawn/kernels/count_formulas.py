"""The record types of a curve under a count family, and its formulas for `curve_search.py`.

Each cell is a ratio of cubics in Bernstein form, which stays accurate where it touches zero.
Throughout, ``x`` is a `DATA` record, ``span`` a `SPAN` record, and ``t`` runs from 0 to 1 on it.
"""

from typing import Any, NamedTuple

import numpy as np

from geometry.base.compiled import register_inline
from geometry.evidence.drawn.kernels.node_evaluation import evaluate_cubic
from geometry.families.count_deviance import compute_count_deviance

MAX_CELLS = 4
DEGREE = 11  # of the slope of the misfit, times the cells that divide it

SPAN = np.dtype(
    [
        *((name, "f8") for name in ("t0", "t1", "first", "last")),  # span and piece ends
        ("table", "f8", (3, MAX_CELLS, 4)),  # see `Curve._build_table`
        ("weight", "f8", 4),
        # The slope polynomial is Σ exposure·(drift − d·pull). The last entry bounds its rounding.
        ("drift", "f8", (MAX_CELLS, DEGREE + 2)),
        ("pull", "f8", (MAX_CELLS, DEGREE + 2)),
    ]
)
# The range of each cell over a run of spans, and the cells where it starts, with their logs.
BOX = np.dtype([(name, "f8", (MAX_CELLS, 2)) for name in ("low", "high", "start")])
# A data set. Cells that its family lacks have no exposure.
DATA = np.dtype([(name, "f8", MAX_CELLS) for name in ("d", "log_d", "exposure")])


@register_inline
def _evaluate_numerator(span: Any, order: int, c: int, t: float) -> float:
    row = span.table[order][c]
    return evaluate_cubic(row[0], row[1], row[2], row[3], t, 1 - t)


@register_inline
def _evaluate_inverse_weight(span: Any, t: float) -> float:
    return 1 / evaluate_cubic(
        span.weight[0], span.weight[1], span.weight[2], span.weight[3], t, 1 - t
    )


@register_inline
def compute_distance(x: Any, span: Any, t: float) -> float:
    """Return twice the misfit of ``x`` at ``t``."""
    total, w = 0.0, _evaluate_inverse_weight(span, t)
    for c in range(MAX_CELLS):
        if x.exposure[c] > 0:
            total += x.exposure[c] * compute_count_deviance(
                x.d[c], max(_evaluate_numerator(span, 0, c, t), 0.0) * w
            )
    return 2 * total


@register_inline
def _add_cell_derivatives(sums: Any, x: Any, span: Any, c: int, t: float, w: float) -> Any:
    inverse = 1 / max(_evaluate_numerator(span, 0, c, t) * w, 1e-100)
    dq, ratio = _evaluate_numerator(span, 1, c, t) * w * w, x.d[c] * inverse
    curvature_term, squared_speed = (
        (1 - ratio) * _evaluate_numerator(span, 2, c, t) * w * w * w,
        inverse * dq * dq,
    )
    return (
        sums[0] + x.exposure[c] * (1 - ratio) * dq,
        sums[1] + x.exposure[c] * (curvature_term + ratio * squared_speed),
        sums[2] + x.exposure[c] * squared_speed,
    )


@register_inline
def _differentiate_misfit(x: Any, span: Any, t: float) -> tuple[float, float, float]:
    """Return two derivatives of the misfit, and N times the squared Fisher speed.

    The loop over the cells is unrolled so that the compiler can vectorise over pixels.
    """
    inverse_weight = _evaluate_inverse_weight(span, t)
    sums = _add_cell_derivatives(
        _add_cell_derivatives((0.0, 0.0, 0.0), x, span, 0, t, inverse_weight),
        x,
        span,
        1,
        t,
        inverse_weight,
    )
    return _add_cell_derivatives(
        _add_cell_derivatives(sums, x, span, 2, t, inverse_weight), x, span, 3, t, inverse_weight
    )


@register_inline
def differentiate_distance(x: Any, span: Any, t: float) -> tuple[float, float]:
    """Return the first and second derivatives in t of half the distance."""
    slope, second_derivative, _ = _differentiate_misfit(x, span, t)
    return slope, second_derivative


@register_inline
def compute_speed(x: Any, span: Any, t: float) -> float:
    """Return √N times the Fisher length per unit of t."""
    return np.sqrt(_differentiate_misfit(x, span, t)[2])


@register_inline
def compute_information(x: Any, span: Any, t: float) -> float:
    """Return h, the observed over the expected information, where the slope is zero."""
    _, second_derivative, squared_speed = _differentiate_misfit(x, span, t)
    return second_derivative / max(squared_speed, 1e-300)


@register_inline
def find_stationary_joint(x: Any, span: Any, t: float) -> int:
    """Return −1: every cell turns at a stationary point, so it is already a span's end."""
    return -1


class _LocalSpan(NamedTuple):
    table: Any
    weight: Any


@register_inline
def _to_tuple(row: Any) -> Any:
    return row[0], row[1], row[2], row[3]


@register_inline
def _to_nested_tuple(rows: Any) -> Any:
    return _to_tuple(rows[0]), _to_tuple(rows[1]), _to_tuple(rows[2]), _to_tuple(rows[3])


@register_inline
def to_local_span(x: Any, span: Any) -> Any:
    """Copy the cubics of ``span`` into tuples, so that loops over them can be vectorised."""
    table = span.table
    return _LocalSpan(
        (_to_nested_tuple(table[0]), _to_nested_tuple(table[1]), _to_nested_tuple(table[2])),
        _to_tuple(span.weight),
    )


class _LocalData(NamedTuple):
    d: Any
    log_d: Any
    exposure: Any


@register_inline
def store_data_set(x: Any, table: Any, i: int, column_count: int) -> None:
    """Write ``x`` as column ``i`` of a flat ``table`` with ``column_count`` columns."""
    for c in range(MAX_CELLS):
        table[c * column_count + i], table[(MAX_CELLS + c) * column_count + i] = x.d[c], x.log_d[c]


@register_inline
def load_data_set(x: Any, table: Any, i: int, column_count: int) -> Any:
    """Return the data set in column ``i`` of a flat ``table``, with the exposures of ``x``."""
    logs = _read_column(table, MAX_CELLS * column_count + i, column_count)
    return _LocalData(_read_column(table, i, column_count), logs, _to_tuple(x.exposure))


@register_inline
def _read_column(table: Any, i: int, column_count: int) -> Any:
    return (
        table[i],
        table[column_count + i],
        table[2 * column_count + i],
        table[3 * column_count + i],
    )


@register_inline
def bound_interval(x: Any, span: Any, t0: float, t1: float, node: Any) -> None:
    """Write to the `BOX` record ``node`` each cell's range on ``span`` from ``t0`` to ``t1``."""
    w0, w1 = _evaluate_inverse_weight(span, t0), _evaluate_inverse_weight(span, t1)
    for c in range(MAX_CELLS):
        if x.exposure[c] > 0:  # a cell with no exposure adds no misfit
            first, last = (
                _evaluate_numerator(span, 0, c, t0) * w0,
                _evaluate_numerator(span, 0, c, t1) * w1,
            )
            low, high = max(min(first, last), 0.0), max(first, last, 0.0)
        else:
            low, high = 1.0, 1.0
        node.low[c, 0], node.low[c, 1] = low, np.log(low)
        node.high[c, 0], node.high[c, 1] = high, np.log(high)


@register_inline
def fill_slope_polynomial(x: Any, span: Any, coefficients: Any) -> tuple[int, float]:
    """Write the slope's Bernstein ``coefficients``; return its degree and rounding error."""
    rounding = 0.0
    for i in range(DEGREE + 1):
        coefficients[i] = 0.0
    for c in range(MAX_CELLS):
        exposure, count = x.exposure[c], x.exposure[c] * x.d[c]
        for i in range(DEGREE + 1):
            coefficients[i] += exposure * span.drift[c, i] - count * span.pull[c, i]
        rounding += exposure * span.drift[c, DEGREE + 1] + count * span.pull[c, DEGREE + 1]
    return DEGREE, rounding


@register_inline
def _compute_deviance(x: Any, c: int, q: float, log_q: float) -> float:
    return q - x.d[c] + (x.d[c] * (x.log_d[c] - log_q) if x.d[c] > 0 else 0.0)


@register_inline
def bound_distance(x: Any, node: Any) -> tuple[float, float]:
    """Return lower and upper bounds on the minimum distance within the `BOX` ``node``."""
    lower, upper, rounding = 0.0, 0.0, 0.0
    for c in range(MAX_CELLS):
        if x.d[c] < node.low[c, 0]:
            lower += x.exposure[c] * _compute_deviance(x, c, node.low[c, 0], node.low[c, 1])
        elif x.d[c] > node.high[c, 0]:
            lower += x.exposure[c] * _compute_deviance(x, c, node.high[c, 0], node.high[c, 1])
        upper += x.exposure[c] * _compute_deviance(x, c, node.start[c, 0], node.start[c, 1])
        rounding += 1e-13 * x.exposure[c] * x.d[c]
    return 2 * lower, 2 * (upper + rounding)


@register_inline
def compute_magnitude(x: Any) -> float:
    """Return the size of ``x`` in units of √distance, which sets its rounding error."""
    return np.sqrt(x.exposure[0] * x.d[0] + x.exposure[1] * x.d[1] + x.exposure[2])
