"""Overlays on the plane: the Fisher metric, single observations, and a curve's prior."""

import numpy as np

from geometry.base.arrays import Floats, generate_sobol_points, to_complex, to_xy
from geometry.base.cache import cached
from geometry.evidence.quadrature.parametric_model import ParametricModel
from geometry.evidence.spec import ModelSpec, build_model
from geometry.families.gaussian import Gaussian
from geometry.formulas.source_parser import JEFFREYS
from geometry.scene.scene import Scene

_ELLIPSES_PER_SIDE = 9
_MAX_ELLIPSE_RADIUS = 0.36  # as a fraction of the spacing between centres


def compute_fisher_ellipses(scene: Scene) -> Floats:
    """Return ellipses of equal Fisher radius on a regular grid over the view.

    The shape is ``(ellipses, points, 2)``. A step along an ellipse's narrow axis has the
    greater Fisher length.
    """
    spacing = np.divide(scene.view.size, _ELLIPSES_PER_SIDE)
    indices = np.indices((_ELLIPSES_PER_SIDE, _ELLIPSES_PER_SIDE)).reshape(2, -1).T + 0.5
    centres = scene.view.corners[0] + indices * spacing
    metrics = scene.plane_family.compute_fisher_metric(centres, scene.plane_trials)
    is_defined = np.isfinite(metrics).all(axis=(1, 2))
    if not is_defined.any():
        return np.empty((0, 0, 2))
    circle = to_xy(np.exp(1j * np.linspace(0, 2 * np.pi, 25)))
    offsets = circle @ np.linalg.inv(np.linalg.cholesky(metrics[is_defined]))
    return centres[is_defined, None] + offsets * (
        _MAX_ELLIPSE_RADIUS / np.abs(offsets / spacing).max()
    )


_SEED = 21  # gives ten observations that are well separated and within two standard deviations


@cached
def generate_residuals(noise: Gaussian, n: int) -> Floats:
    """Return deterministic residuals of ``n`` observations about their mean.

    Under Gaussian noise, residuals are independent of the mean, so they apply to any mean.

    Parameters
    ----------
    noise : Gaussian
    n : int
        Number of observations. For ``n >= 3``, the sample covariance equals that of
        ``noise`` exactly.

    Returns
    -------
    (n, 2) array
    """
    normals = np.random.default_rng(_SEED).standard_normal((n, 2))
    normals -= normals.mean(axis=0)
    if n > 2:
        normals = np.linalg.solve(np.linalg.cholesky(np.cov(normals.T)), normals.T).T
    return normals @ noise.cholesky_factor.T


_RIBBON_POINT_COUNT = 256
_HALF_WIDTH = 0.045  # fraction of the screen, at the density that 20% of the prior exceeds
_MAX_WIDTH_FACTOR = 1.4  # multiple of `_HALF_WIDTH`, so that a pole stays on the screen


def compute_prior_ribbon(spec: ModelSpec, screen_scale: tuple[float, float]) -> Floats | None:
    """Return a polygon along a curve, as wide as the prior density per Euclidean length.

    Parameters
    ----------
    spec : ModelSpec
    screen_scale : (float, float)
        Lengths along x and y that appear equal on the screen.

    Returns
    -------
    (vertices, 2) array or None
        None unless the model is a curve in the plane with a stated prior.
    """
    if (
        spec.shape.dimension != 1
        or spec.prior == JEFFREYS
        or (spec.law and len(spec.law.predictions) != 2)
    ):
        return None
    if isinstance(model := build_model(spec), ParametricModel):
        centreline, velocity, widths = _sample_stated_prior(model)
    else:
        centreline = spec.shape.trace_points()
        velocity, widths = np.gradient(centreline, axis=0), np.ones(len(centreline))
    tangents = to_complex(velocity / screen_scale)
    is_valid = np.isfinite(tangents * widths) & (tangents != 0)
    if not is_valid.any():
        return None
    offsets = (
        to_xy(1j * tangents[is_valid] / np.abs(tangents[is_valid]) * _HALF_WIDTH * widths[is_valid])
        * screen_scale
    )
    return np.vstack([centreline[is_valid] + offsets, (centreline[is_valid] - offsets)[::-1]])


def _sample_stated_prior(model: ParametricModel) -> tuple[Floats, Floats, Floats]:
    """Return points along the curve, the velocity at each, and the ribbon's relative widths."""
    manifold, (axis,) = model.integrals.manifold, model.integrals.manifold.axes
    (samples,) = model.integrals.compute_prior((1.0, 1.0)).sample_coordinates(
        generate_sobol_points(_RIBBON_POINT_COUNT, 2)
    )
    extent, grid = np.ptp(samples), axis.to_coordinates(*axis.build_grid(_RIBBON_POINT_COUNT))
    grid = grid[:: max(len(grid) // (4 * _RIBBON_POINT_COUNT), 1)]
    values = np.append(
        samples, grid[(samples[0] - extent <= grid) & (grid <= samples[-1] + extent)]
    )
    velocity = manifold.compute_jacobian([values])[0].T
    with np.errstate(all="ignore"):
        log_densities = manifold.compute_log_prior([values]) - np.log(np.hypot(*velocity.T))
        log_reference = np.quantile(
            np.append(
                log_densities[:_RIBBON_POINT_COUNT][
                    np.isfinite(log_densities[:_RIBBON_POINT_COUNT])
                ],
                -1e300,
            ),
            0.8,
        )
        order, widths = (
            np.argsort(values),
            np.minimum(np.exp(log_densities - log_reference), _MAX_WIDTH_FACTOR),
        )
    return manifold.predict_means([values[order]]), velocity[order], widths[order]
