"""Details of one data mean: best fits, the posterior along a curve, and the LPR against N."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Floats, to_xy
from geometry.base.intervals import Nodes
from geometry.base.limits import MAX_COUNT, MAX_N, MIN_DF
from geometry.comparison.means import Means
from geometry.comparison.methods import METHODS
from geometry.evidence.drawn.curve_model import CurveModel
from geometry.evidence.drawn.kernels.gaussian_formulas import BACK, END, FORWARD, SMOOTH
from geometry.evidence.spec import ModelSpec, build_model
from geometry.families.data_sets import DataSets, SampleSize
from geometry.families.family import Family
from geometry.scene.comparison import Comparison, compare
from geometry.scene.scene import Scene

_MISFIT_95 = -np.log(0.05)  # half the χ² with two degrees of freedom
_MAX_GROWTH_IN_SIGMA = 50  # max factor on N for a law in σ: each 4× builds about 25 more laws
_METHODS_AGAINST_N = [
    method for method in METHODS if method != "nml"
]  # NML is summed again at each N


class ArcProfile(NamedTuple):
    """Posterior densities over Fisher arc length s."""

    s: Floats
    exact: Floats
    fia: Floats


def find_best_fit_point(spec: ModelSpec, n: SampleSize, mean: ArrayLike) -> Floats | None:
    """Return the model's maximum-likelihood prediction for ``mean``.

    Parameters
    ----------
    spec : ModelSpec
    n : Trials
        Number of observations, common or per condition.
    mean : (conditions,) array_like

    Returns
    -------
    (conditions,) array or None
        None if the model cannot produce ``mean``.
    """
    misfits, points = build_model(spec).find_best_fits(DataSets.from_means(mean, n))
    return points[0] if np.isfinite(misfits[0]) else None


def compute_likelihood_contour(family: Family, n: SampleSize, mean: ArrayLike) -> Floats:
    """Return the boundary of the 95% likelihood region around ``mean``.

    Parameters
    ----------
    family : Family
    n : Trials
        Number of observations, common or per axis.
    mean : (2,) array_like

    Returns
    -------
    (points, 2) array
    """
    directions = to_xy(np.exp(1j * np.linspace(0, 2 * np.pi, 49)))
    return family.geometry.trace_misfit_contour(
        np.asarray(mean, float), np.full(2, n, float), _MISFIT_95, directions
    )


def compute_arc_posterior(scene: Scene, index: int, mean: ArrayLike) -> ArcProfile | None:
    """Return the exact posterior along a curve, and FIA's truncated Gaussian.

    Parameters
    ----------
    scene : Scene
    index : int
        Zero-based index of the model.
    mean : (2,) array_like

    Returns
    -------
    ArcProfile or None
        None unless the model is a `CurveModel` that can produce ``mean``.
    """
    costs, data = compare(scene, mean).models[index], DataSets.from_means(mean, scene.trials)
    if not (isinstance(model := costs.model, CurveModel) and np.isfinite(costs.exact)):
        return None
    curve, family, n, unknown_noise = (
        model.curve,
        model.family,
        scene.total_n,
        scene.family.unknown_noise,
    )
    if unknown_noise:  # FIA's Gaussian takes σ at its maximum
        n = n * unknown_noise.estimate_precision(model.find_best_fits(data)[0])[0]
    arc, is_closed = curve.get_length_measure(scene.trials), curve.pieces.closed
    best, length = curve.find_best_fits(data), arc.total
    kind, slope, h = SMOOTH, np.zeros(2), best.h.repeat(2)
    if len(best.joints.rows):
        kind, slope, h = best.joints.kind[0], best.joints.slope[:, 0], best.joints.h[:, 0]
    h, peak = (
        np.maximum(h, 0),
        arc.compute_mass_before(best.span, best.u)[0],
    )  # FIA takes h ≤ 0 as 0
    width = 1 / max(n * slope.min(), np.sqrt(n * h.min()), 1 / length)
    peak_grid = peak + width * np.sinh(np.linspace(-4, 4, 201))
    peak_grid = peak_grid % length if is_closed else peak_grid.clip(0, length)
    s = np.unique(np.concatenate([np.linspace(0, length, 400), peak_grid]))

    span, u = arc.locate_mass(s)
    nodes = Nodes.from_positions(
        span, u.clip(1e-12, 1 - 1e-12)
    )  # where the speed is neither zero nor inf
    (q, dq), fractions = (
        curve.evaluate_cells(nodes),
        family.compute_cell_weights(scene.trials)[:, None, None],
    )
    prior = model.curve_prior.evaluate_density(
        nodes, q, dq, fractions
    ) / curve.compute_fisher_speeds(q, dq, fractions)
    misfit = family.compute_misfits(
        DataSets.from_means(mean, scene.trials), curve.evaluate_points(span, u)
    )
    misfit = unknown_noise.compute_costs(misfit) if unknown_noise else misfit
    exact = (
        np.exp(np.minimum(costs.exact - misfit, 300))
        * prior[0]
        / model.curve_prior.compute_total_mass(data.n)
    )

    offsets = s - peak
    if is_closed:
        offsets = (offsets + length / 2) % length - length / 2
    side = np.where((offsets < 0) & (kind != END), BACK, FORWARD)
    gaussian = np.exp(-n * (slope[side] * np.abs(offsets) + h[side] * offsets**2 / 2))
    return ArcProfile(s, exact, gaussian / np.trapezoid(gaussian, s))


def compute_n_range(scene: Scene, mean: ArrayLike) -> tuple[int, int]:
    """Return the min and max total N to plot, keeping the conditions' proportions of trials.

    Each axis keeps at least one trial, and no count at ``mean`` exceeds its limit.
    """
    fractions, max_n = scene.trials / scene.total_n, float(MAX_N)
    if scene.family.is_discrete:
        rates = np.vstack([mean, *(build_model(spec).typical_prediction for spec in scene.specs)])
        max_n = MAX_COUNT / max(10 * (rates * fractions).max(), MAX_COUNT / MAX_N)
    if scene.family.unknown_noise and any(spec.depends_on_sigma for spec in scene.specs):
        max_n = min(max_n, _MAX_GROWTH_IN_SIGMA * scene.total_n)
    min_n = scene.total_n / max(scene.trials.min(), 1)
    if (unknown := scene.family.unknown_noise) and unknown.df:  # keep `MIN_DF` to estimate σ
        min_n = max(min_n, scene.total_n - max(unknown.df - MIN_DF, 0) / unknown.variances)
    return math.ceil(min_n), max(int(max_n), math.ceil(scene.total_n))


def compute_lpr_against_n(
    scene: Scene, mean: ArrayLike, totals: list[float], methods: Iterable[str] = _METHODS_AGAINST_N
) -> dict[str, Floats]:
    """Return each method's LPR for the same mean at several sample sizes.

    Parameters
    ----------
    scene : Scene
    mean : (conditions,) array_like
    totals : list of float
        Values of N, each divided among the conditions in the scene's proportions.
    methods : iterable of str
        Keys of `METHODS`; by default all but NML.

    Returns
    -------
    dict of str to (len(totals),) array
    """
    trials = np.outer(totals, scene.trials / scene.total_n)
    points = np.broadcast_to(compare(scene, mean).means.points, trials.shape)
    if unknown := scene.family.unknown_noise:
        unknown = unknown.add_observations(np.subtract(totals, scene.total_n))
    comparison = Comparison(scene, Means.from_points(points, trials, unknown))
    return {method: comparison.lpr(method) for method in methods}
