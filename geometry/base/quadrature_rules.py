"""Gaussian quadrature rules."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, laguerre, legendre
from scipy.special import factorial

from geometry.base.arrays import Floats

PEAK_WIDTHS = 9.5  # half-width of `build_peak_rule`'s interval, in standard deviations
SLOPE_WIDTHS = 46.0  # width of `build_slope_rule`'s interval, in e-foldings
_SHAPED_ORDER = 10


class QuadratureRule(NamedTuple):
    """A quadrature rule on the interval from 0 to 1, with an error estimate.

    Attributes
    ----------
    fractions, weights : (order,) arrays
        Nodes and weights.
    last_terms : (2, order) array
        Maps values at the nodes to their last two coefficients in the rule's polynomials.
    graded : (3, order, 4) array
        Fraction of the interval before and after each node, and the derivative of the first,
        for each code of `Intervals.classify_singular_ends`.
    """

    fractions: Floats
    weights: Floats
    last_terms: Floats
    graded: Floats


def _build_rule(f: Floats, g: Floats, weights: Floats, last_terms: Floats) -> QuadratureRule:
    """Build a rule from nodes ``f`` and ``g`` = 1 − f.

    From a singular end u grows as f², so that √u is smooth.
    """
    gradings = [  # indexed by the codes of `Intervals.classify_singular_ends`
        (f, g, np.ones(len(f))),
        (f * f, g * (1 + f), 2 * f),
        (f * (1 + g), g * g, 2 * g),
        (f * f * (1 + 2 * g), g * g * (1 + 2 * f), 6 * f * g),
    ]
    return QuadratureRule(f, weights, last_terms, np.moveaxis(np.array(gradings), 0, -1).copy())


def compute_gauss_legendre(order: int) -> tuple[Floats, Floats]:
    """Return nodes and weights for an integral from −1 to 1."""
    return legendre.leggauss(order)


def compute_gauss_hermite(order: int) -> tuple[Floats, Floats]:
    """Return nodes and weights for an integrand close to exp(−y²/2), that factor included."""
    y, weights = hermite_e.hermegauss(order)
    return y, weights * np.exp(y * y / 2)


def compute_gauss_laguerre(order: int) -> tuple[Floats, Floats]:
    """Return nodes and weights for an integrand close to exp(−y) on y ≥ 0, factor included."""
    y, weights = laguerre.laggauss(order)
    return y, weights * np.exp(y)


@cache
def build_gauss_rule(order: int) -> QuadratureRule:
    """Return the Gauss–Legendre rule with ``order`` nodes."""
    x, weights = compute_gauss_legendre(order)
    last_terms = legendre.legvander(x, order - 1).T[-2:] * weights * (order - 1)
    return _build_rule((1 + x) / 2, (1 + x[::-1]) / 2, weights / 2, last_terms)


def build_peak_rule() -> QuadratureRule:
    """Return the Gauss–Hermite rule, for a nearly normal peak in the middle of the range."""
    y, weights = compute_gauss_hermite(_SHAPED_ORDER)
    weights /= 2 * PEAK_WIDTHS
    norms = np.sqrt(factorial(np.arange(_SHAPED_ORDER)))
    terms = hermite_e.hermevander(y, _SHAPED_ORDER - 1) / norms
    f = (1 + y / PEAK_WIDTHS) / 2
    return _build_rule(f, f[::-1], weights, terms.T[-2:] * weights)


def build_slope_rule(is_rising: bool) -> QuadratureRule:
    """Return the Gauss–Laguerre rule, for a nearly exponential rise or fall."""
    y, weights = compute_gauss_laguerre(_SHAPED_ORDER)
    weights /= SLOPE_WIDTHS
    last_terms = laguerre.lagvander(y, _SHAPED_ORDER - 1).T[-2:] * weights
    f = y / SLOPE_WIDTHS
    return (
        _build_rule(1 - f, f, weights, last_terms)
        if is_rising
        else _build_rule(f, 1 - f, weights, last_terms)
    )
