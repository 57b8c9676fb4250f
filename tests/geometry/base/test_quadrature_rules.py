"""Quadrature rules for narrow peaks and steep slopes, and their fallback to general rules."""

import numpy as np
import pytest
from scipy.special import ndtr

from geometry.base.intervals import Intervals
from geometry.base.quadrature import (
    FALLING,
    PEAK,
    RISING,
    RuleIntervals,
    ScaledSums,
    integrate_adaptively,
)
from geometry.base.quadrature_rules import PEAK_WIDTHS, SLOPE_WIDTHS

WIDTH = 0.5 / PEAK_WIDTHS


def integrate_unit_interval(level, log_integrand):
    """Return the integral from 0 to 1, and the number of nodes evaluated."""
    node_counts = []

    def evaluate_integrand(_, nodes):
        node_counts.append(nodes.u.size)
        return log_integrand(nodes.u), np.ones(())

    intervals, singular = (
        RuleIntervals(Intervals.from_span_count(1), np.array([level])),
        np.zeros((1, 2), bool),
    )
    sums = integrate_adaptively(
        evaluate_integrand, intervals, singular, np.array([3e-8]), ScaledSums.make_zeros(1)
    )
    return np.exp(sums.log[0]), sum(node_counts)


@pytest.mark.parametrize(
    ("level", "log_integrand", "expected"),
    [
        (PEAK, lambda u: -(((u - 0.5) / WIDTH) ** 2) / 2, WIDTH * np.sqrt(2 * np.pi)),
        (FALLING, lambda u: -1.02 * SLOPE_WIDTHS * u, 1 / (1.02 * SLOPE_WIDTHS)),
        (RISING, lambda u: 1.02 * SLOPE_WIDTHS * (u - 1), 1 / (1.02 * SLOPE_WIDTHS)),
    ],
)
def test_matching_integrand_needs_ten_nodes(level, log_integrand, expected):
    assert integrate_unit_interval(level, log_integrand) == (pytest.approx(expected, rel=1e-10), 10)


@pytest.mark.parametrize("level", [PEAK, FALLING, RISING])
@pytest.mark.parametrize("seed", range(8))
def test_mismatched_integrand_is_within_tolerance(level, seed):
    centre, width = np.random.default_rng(seed).uniform([0, 0.3 * WIDTH], [1, 3 * WIDTH])
    expected = width * np.sqrt(2 * np.pi) * (ndtr((1 - centre) / width) - ndtr(-centre / width))
    actual, _ = integrate_unit_interval(level, lambda u: -(((u - centre) / width) ** 2) / 2)
    assert actual == pytest.approx(expected, rel=3e-8)
