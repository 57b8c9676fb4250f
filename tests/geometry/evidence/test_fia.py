"""Eq. 45 and 46 in two dimensions, where a linear model makes them exact."""

import numpy as np
import pytest
from scipy.integrate import dblquad

from geometry import boundary_term, fia_terms

H = np.array([[2.0, 0.6], [0.6, 1.0]])
G = np.array([[1.5, -0.2], [-0.2, 0.7]])


@pytest.mark.parametrize(("slope", "margin"), [(0, 0.15), (0, 0), (0.4, 0), (0, 3)])
def test_fia_cost_matches_numerical_integration(slope, margin):
    n, volume, gradient = 12, 30.0, np.array([slope, 0])

    def compute_integrand(y, x):
        theta = np.array([x, y])
        return np.exp(-2.5 - n * (gradient @ theta + theta @ H @ theta / 2))

    evidence = dblquad(compute_integrand, -margin, 4, -4, 4)[0] * np.linalg.det(G) ** 0.5 / volume
    terms = fia_terms(
        n=n,
        misfit=2.5,
        volume=volume,
        g=G,
        h=H,
        gradient=gradient,
        normal=[2, 0],
        margin=2 * margin,
    )
    assert terms.cost == pytest.approx(-np.log(evidence), abs=1e-7)


def test_without_a_constraint_there_is_no_boundary_term():
    terms = fia_terms(n=5, misfit=[0, 1], volume=2, g=np.eye(3), h=4 * np.eye(3))
    np.testing.assert_allclose(terms.cost, np.array([0, 1]) + np.log(16 * (2.5 / np.pi) ** 1.5))


def test_a_steep_slope_does_not_overflow():
    assert boundary_term(1e6, 0) == pytest.approx(np.log(2e6 * np.pi**0.5))


@pytest.mark.parametrize("bad", [{"h": -H}, {"volume": 0}, {"gradient": [1, 0]}, {"normal": [1]}])
def test_bad_input_names_the_argument(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))}:"):
        fia_terms(**{"n": 5, "misfit": 0, "volume": 1, "g": G, "h": H} | bad)
