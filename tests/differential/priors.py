"""Priors, each as a scene's fields and as a density in an unbounded coordinate u."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit


class Prior(NamedTuple):
    """``log_density`` is per unit of u, up to a constant, and ``edges`` are panels in u."""

    fields: dict
    to_parameter: Callable
    log_density: Callable
    edges: np.ndarray
    to_log_parameter: Callable | None = None  # exact where the parameter underflows


def build_graded_edges(low, high, center=0.0):
    """Return edges about one unit apart at ``center``, and wider in proportion away from it."""
    start, stop = np.arcsinh([low - center, high - center])
    return center + np.sinh(np.linspace(start, stop, int(1.5 * (stop - start)) + 2))


def subdivide_edges(edges):
    """Add edges in ln θ, where a vague prior can put a narrow ridge far from its center."""
    extra = np.arange(-69.7, 70, 5)
    return np.union1d(edges, extra[(edges[0] < extra) & (extra < edges[-1])])


def compute_clipped_exp(u):
    return np.exp(np.clip(u, -690, 690))


def build_range(low, high):
    """From 0, Jeffreys' prior for a power law can have mass as far out as ln θ = −1e8."""
    edges = build_graded_edges(-40, 33)
    return Prior(
        {"range": [low, high]},
        lambda u: low + (high - low) * np.maximum(expit(u), 1e-250),
        lambda u: log_expit(u) + log_expit(-u),
        edges if low else np.r_[-np.geomspace(1e8, 200, 7), edges],
        None if low else lambda u: np.log(high) + log_expit(u),
    )


def build_signed_range(low, high):
    """Return a flat prior with panels fine enough for an intercept at calendar years."""
    return Prior({"range": [low, high]}, np.positive, np.zeros_like, np.linspace(low, high, 60))


def build_beta(a, b):
    return Prior(
        {"prior": f"beta({a}, {b})"},
        lambda u: np.maximum(expit(u), 1e-300),
        lambda u: a * log_expit(u) + b * log_expit(-u),
        build_graded_edges(-60 / a, 60 / b),
    )


def build_gamma(shape, rate):
    return Prior(
        {"prior": f"gamma({shape}, {rate})"},
        compute_clipped_exp,
        lambda u: shape * u - rate * np.exp(u),
        build_graded_edges(-60 / shape - np.log(rate), np.log(2000 / rate)),
        np.positive,
    )


def build_lognormal(mean, sd):
    return Prior(
        {"prior": f"lognormal({mean}, {sd})"},
        compute_clipped_exp,
        lambda u: -(((u - mean) / sd) ** 2) / 2,
        subdivide_edges(build_graded_edges(mean - 20 * sd, mean + 20 * sd, mean)),
        np.positive,
    )


def build_loguniform(low, high):
    return Prior(
        {"prior": f"loguniform({low}, {high})"},
        compute_clipped_exp,
        np.zeros_like,
        subdivide_edges(build_graded_edges(np.log(low), np.log(high), np.log(low * high) / 2)),
        np.positive,
    )


def build_half_cauchy(scale):
    return Prior(
        {"prior": f"cauchy(0, {scale})", "range": [0, "inf"]},
        lambda u: scale * np.exp(u),
        lambda u: -np.logaddexp(u, -u),
        build_graded_edges(-60, 60),
    )


def build_normal(mean, sd):
    return Prior(
        {"prior": f"normal({mean}, {sd})"},
        lambda u: mean + sd * np.sinh(u) / 1000,
        lambda u: np.logaddexp(u, -u) - (np.sinh(u) / 1000) ** 2 / 2,
        np.linspace(-11.5, 11.5, 18),
    )


def build_cauchy(center, scale):
    return Prior(
        {"prior": f"cauchy({center}, {scale})"},
        lambda u: center + scale * np.sinh(u),
        lambda u: -np.logaddexp(u, -u),
        build_graded_edges(-30, 30),
    )
