"""Build the tables that `count_formulas.py` reads, from a curve's cells."""

from math import comb

import numpy as np

from geometry.base.arrays import Floats, Records
from geometry.evidence.drawn.kernels.count_formulas import BOX, DEGREE, MAX_CELLS, SPAN
from geometry.evidence.drawn.kernels.node_evaluation import evaluate_cubic

_RELATIVE_ROUNDING = 2e-12  # of a polynomial's terms; interpolation loses four digits
_FRACTIONS = (1 - np.cos(np.linspace(0, np.pi, DEGREE + 1))) / 2
_TO_BERNSTEIN = np.linalg.inv(
    [comb(DEGREE, i) * _FRACTIONS**i * (1 - _FRACTIONS) ** (DEGREE - i) for i in range(DEGREE + 1)]
)


def snap_to_edge(table: Floats, tolerance: Floats) -> None:
    """Set coefficients that are zero up to rounding to zero, from each span end inward.

    Parameters
    ----------
    table : (spans, 3, cells, 4) float array
        Bernstein coefficients of the cells and two derivatives. Modified in place.
    tolerance : (spans, cells) float array
        The largest coefficient that counts as zero.
    """
    for cells, derivatives in (
        (table[:, 0], table[:, 1]),
        (table[:, 0, :, ::-1], table[:, 1, :, ::-1]),
    ):
        is_zero = np.logical_and.accumulate(cells <= tolerance[..., None], axis=-1)
        cells[is_zero] = 0
        derivatives[..., :3][is_zero[..., 1:]] = 0
    follows_edge = (table[:, 0, :, 0] == 0) & (table[:, 0, :, 3] == 0)
    table.swapaxes(1, 2)[follows_edge] = 0


def build_span_table(table: Floats, weights: Floats, is_bounded: bool) -> Records:
    """Return one `SPAN` record per span, with the coefficients of the misfit's slope.

    With q = P/W and q′ = R/W², the misfit's slope times W²ΠP is a polynomial.

    Parameters
    ----------
    table : (spans, 3, cells, 4) float array
        Bernstein coefficients of the numerators of the cells and two derivatives.
    weights : (spans, 4) float array
        Bernstein coefficients of the denominator W.
    is_bounded : bool
        Whether the cells sum to a constant.
    """
    spans, cell_count = np.zeros(len(table), SPAN), table.shape[2]
    spans["t1"], spans["weight"] = 1, weights
    spans["table"][:, :, :cell_count] = table

    def sample_cubics(coefficients: Floats) -> Floats:
        a, b, c, d = np.moveaxis(coefficients, -1, 0)[..., None]
        return evaluate_cubic(a, b, c, d, _FRACTIONS, 1 - _FRACTIONS)

    scales = table[:, 0].max(axis=-1, keepdims=True)
    scales[scales == 0] = 1
    cells = np.where(
        table[:, 0].any(axis=-1, keepdims=True), sample_cubics(table[:, 0]) / scales, 1
    )
    derivatives = sample_cubics(table[:, 1])
    other_cells_product = np.stack(
        [np.delete(cells, c, axis=1).prod(axis=1) for c in range(cell_count)], axis=1
    )
    terms = {"pull": derivatives / scales * sample_cubics(weights)[:, None] * other_cells_product}
    if not is_bounded:  # bounded cells sum to a constant, so their drift terms cancel
        terms["drift"] = derivatives * cells * other_cells_product
    for name, values in terms.items():
        spans[name][:, :cell_count, :-1] = values @ _TO_BERNSTEIN
        spans[name][:, :cell_count, -1] = _RELATIVE_ROUNDING * np.abs(values).max(axis=-1)
    return spans


def build_box_tree(end_cells: Floats) -> Records:
    """Return a binary tree of `BOX` records that bound the cells over runs of spans.

    Parameters
    ----------
    end_cells : (spans, cells, 2) float array
        The cells at both ends of each span, between which they are monotone.
    """
    level_size = 2 ** (len(end_cells) - 1).bit_length()
    padded = np.ones((level_size, MAX_CELLS, 2))
    padded[:, : end_cells.shape[1]] = end_cells[
        np.minimum(np.arange(level_size), len(end_cells) - 1)
    ]
    tree = np.zeros(2 * level_size, BOX)
    low, high, start = (tree[name][..., 0] for name in ("low", "high", "start"))
    low[level_size:], high[level_size:], start[level_size:] = (
        padded.min(-1),
        padded.max(-1),
        padded[..., 0],
    )
    while level_size > 1:
        left, right = slice(level_size, 2 * level_size, 2), slice(level_size + 1, 2 * level_size, 2)
        parents = slice(level_size // 2, level_size)
        low[parents] = np.minimum(low[left], low[right])
        high[parents] = np.maximum(high[left], high[right])
        start[parents] = start[right]
        level_size //= 2
    with np.errstate(divide="ignore"):
        for name in "low", "high", "start":
            tree[name][..., 1] = np.log(tree[name][..., 0])
    return tree
