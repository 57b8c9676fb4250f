"""The Fisher Information Approximation with a boundary, in any dimension (Eq. 45 and 46)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc, erfcx

from geometry.base.arrays import Floats
from geometry.base.errors import InputError


class FiaTerms(NamedTuple):
    """The five terms of Eq. 45, in nats. Their sum is the cost."""

    misfit: Floats
    dimensionality: Floats
    volume: Floats
    curvature: Floats
    boundary: Floats

    @property
    def cost(self) -> Floats:
        return self.misfit + self.dimensionality + self.volume + self.curvature + self.boundary


TERM_NAMES = FiaTerms._fields


def compute_dimensionality_term(d: int, n: Floats | float) -> Floats:
    """Return (d/2) ln(N/2π) for ``d`` parameters and ``n`` observations."""
    return d / 2 * np.log(n / (2 * np.pi))


def boundary_term(s: ArrayLike, m: ArrayLike) -> Floats:
    """Return ln 2 − ln[exp(s²) erfc(s − m)], the penalty for a nearby boundary (Eq. 46).

    At a true best fit at most one of ``s`` and ``m`` is nonzero. exp(s²) overflows beyond
    s ≈ 26, so the product is never formed.

    Parameters
    ----------
    s : array_like
        The scaled slope of the misfit at the best fit (Eq. 43).
    m : array_like
        The scaled margin between the best fit and the boundary (Eq. 42).

    Returns
    -------
    float array
        The term in nats, with the broadcast shape of ``s`` and ``m``.
    """
    s, m = np.asarray(s, float), np.asarray(m, float)

    def compute_exterior_term(s: Floats, m: Floats) -> Floats:
        return np.log(2 / erfcx(s - m)) - m * (2 * s - m)

    def compute_interior_term(s: Floats, m: Floats) -> Floats:
        return -np.log1p(-erfc(m - s) / 2) - s**2

    is_outside = s >= m
    if is_outside.all() or not is_outside.any():
        return np.asarray(
            (compute_exterior_term if is_outside.all() else compute_interior_term)(s, m)
        )
    s, m = np.broadcast_arrays(s, m)
    term = np.empty(s.shape)
    for evaluate, mask in (compute_exterior_term, is_outside), (compute_interior_term, ~is_outside):
        term[mask] = evaluate(s[mask], m[mask])
    return term


def fia_terms(
    *,
    n: float,
    misfit: ArrayLike,
    volume: ArrayLike,
    g: ArrayLike,
    h: ArrayLike,
    gradient: ArrayLike | None = None,
    normal: ArrayLike | None = None,
    margin: ArrayLike = 0.0,
) -> FiaTerms:
    """Return the terms of Eq. 45 for a model of d parameters with at most one linear constraint.

    All quantities are evaluated at the best fit θ̂, and leading axes broadcast.

    Parameters
    ----------
    n : float
        The number of observations.
    misfit : (...) array_like
        −ln P(X|θ̂), for all ``n`` observations.
    volume : (...) array_like
        ∫√det g over the parameter space.
    g, h : (..., d, d) array_like
        The expected and observed information of one observation.
    gradient : (..., d) array_like, optional
        The gradient of misfit / n. It is zero unless θ̂ lies on the boundary.
    normal : (..., d) array_like, optional
        The constraint is normal·(θ − θ̂) + margin ≥ 0. Omit it if there is no constraint.
    margin : (...) array_like
        The constraint's value at θ̂.

    Returns
    -------
    FiaTerms
        The five terms in nats, broadcast to one shape.

    Raises
    ------
    InputError
        If ``g`` or ``h`` is not symmetric positive definite, sizes disagree, ``n`` or
        ``volume`` is not positive, ``margin`` is negative, ``normal`` is zero, or
        ``gradient`` is nonzero without a ``normal``.

    References
    ----------
    Eq. 42, 43, 45 and 46 of the paper.
    """
    g, h = _validate_positive_definite(g, "g"), _validate_positive_definite(h, "h")
    if g.shape[-1] != h.shape[-1]:
        raise InputError(
            f"must have the same size as g ({g.shape[-1]}), but has size {h.shape[-1]}", "h"
        )
    for name, value, is_valid in ("n", n, n > 0), ("volume", volume, np.greater(volume, 0)):
        if not np.all(is_valid):
            raise InputError(f"must be positive, got {np.min(value)}", name)
    if not np.all(np.greater_equal(margin, 0)):
        raise InputError(f"must not be negative, got {np.min(margin)}", "margin")
    s: ArrayLike = 0.0
    m: ArrayLike = np.inf
    if normal is not None:
        if not np.all(np.any(normal, axis=-1)):
            raise InputError("must not be zero", "normal")
        # Eq. 42
        m = np.sqrt(n / 2) * np.asarray(margin) / _compute_dual_norm(h, normal, "normal")
        if gradient is not None:
            s = np.sqrt(n / 2) * _compute_dual_norm(h, gradient, "gradient")  # Eq. 43
    elif gradient is not None and np.any(gradient):
        raise InputError("can be nonzero only on a boundary, so give its normal", "gradient")
    terms = (
        np.asarray(misfit, float),
        compute_dimensionality_term(g.shape[-1], n),
        np.log(volume),
        (np.linalg.slogdet(h)[1] - np.linalg.slogdet(g)[1]) / 2,
        boundary_term(s, m),
    )
    return FiaTerms(*np.broadcast_arrays(*terms))


def _validate_positive_definite(matrix: ArrayLike, name: str) -> Floats:
    matrix = np.atleast_2d(np.asarray(matrix, float))
    is_finite_square = matrix.shape[-1] == matrix.shape[-2] and np.isfinite(matrix).all()
    if not (
        is_finite_square
        and np.allclose(matrix, matrix.mT)
        and (np.linalg.eigvalsh(matrix) > 0).all()
    ):
        raise InputError("must be a symmetric, positive definite matrix", name)
    return matrix


def _compute_dual_norm(h: Floats, vector: ArrayLike, name: str) -> Floats:
    """Return the norm of ``vector`` in the metric h⁻¹. ``name`` labels it in errors."""
    vector = np.atleast_1d(np.asarray(vector, float))
    if vector.shape[-1] != h.shape[-1]:
        raise InputError(
            f"must have {h.shape[-1]} components, as h does, but has {vector.shape[-1]}", name
        )
    return np.sqrt(np.sum(vector * np.linalg.solve(h, vector[..., None])[..., 0], axis=-1))
