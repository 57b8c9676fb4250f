"""The posterior over a region, on a small grid that covers its mass.

At large N the posterior concentrates at a point or along an edge, which a uniform grid
would miss. So the region is cut into vertical strips that are refined around low
misfits, and each cell receives the mass within it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import binary_dilation

from geometry.base.arrays import Floats, Integers
from geometry.evidence.drawn.region_model import RegionModel
from geometry.evidence.result import Status
from geometry.evidence.spec import build_model
from geometry.explain.estimates import Posterior, PosteriorMap
from geometry.families.data_sets import DataSets
from geometry.results.analysis import Analysis
from geometry.scene.scene import Scene

_CELLS_PER_SIDE = 64
_MISFIT_WINDOW = 9.0  # nats above the min misfit; excludes about 1e-4 of the posterior
_STRIP_COUNT, _NODES_PER_CHORD = 256, 65
_REFINEMENT_COUNT = 7  # each narrows the interval by a factor of about 30


class _Chords(NamedTuple):
    """Segments of vertical lines inside the region, each trimmed to its low misfits."""

    line_index: Integers
    points: Floats  # (chords, nodes, 2)
    misfits: Floats  # (chords, nodes)


def posterior_over(scene: Scene, index: int, mean: ArrayLike) -> PosteriorMap | None:
    """Return the exact posterior over the predictions of a model with two parameters.

    Parameters
    ----------
    scene : Scene
    index : int
        Zero-based index of the model.
    mean : (conditions,) array_like

    Returns
    -------
    PosteriorMap or None
        The cell centres ``x`` and ``y``, their ``density``, and the ``best`` fit. None if
        the model is not two-dimensional, or cannot produce ``mean``.
    """
    if scene.shapes[index].dimension == 2 and scene.models[index].parameters:
        if not (posterior := Posterior.from_analysis(Analysis.from_mean(scene, mean), index)):
            return None
        points = posterior.sample_points()
        best = posterior.result.best_fit.predict_means()[0]
        return PosteriorMap.from_samples(
            points, points.predict_means()[:, [*scene.plane_axes]], scene.project_to_plane(best)
        )
    if not isinstance(region := build_model(scene.specs[index]), RegionModel):
        return None
    result = region.infer(data := Analysis.from_mean(scene, mean).data)
    if result.status != Status.converged:
        return None
    (min_misfit,), (best,) = region.find_best_fits(data)
    max_misfit = min_misfit + _MISFIT_WINDOW
    if unknown := scene.family.unknown_noise:  # the misfit that raises the cost as much
        max_misfit = min_misfit + (min_misfit + unknown.squares / 2) * np.expm1(
            _MISFIT_WINDOW / unknown.power
        )
    left, right = _find_low_misfit_strips(region, data, max_misfit, best[0])
    x_edges = np.linspace(left[0], right[-1], _CELLS_PER_SIDE + 1)

    # No strip may straddle a cell boundary, or a vertical edge of the region.
    corners = region.shape.trace_points()[:, 0].clip(left[0], right[-1])
    knots = np.unique(np.concatenate([np.linspace(left, right, 4).ravel(), x_edges, corners]))
    xs, widths = (
        (knots[1:] + knots[:-1]) / 2,
        np.diff(_to_prior_coordinates(region, knots, 0)[:, 0]),
    )
    chords = _find_chords(region, data, xs, max_misfit)
    line_index, points, misfits = (
        field[chords.misfits.min(axis=1) < max_misfit] for field in chords
    )
    ys = points[..., 1]
    y_edges = np.linspace(ys.min(initial=best[1]), ys.max(initial=best[1]), _CELLS_PER_SIDE + 1)

    heights = _to_prior_coordinates(region, xs[line_index, None], ys)[..., 1]
    misfits = unknown.compute_costs(misfits) if unknown else misfits
    cumulative = (
        cumulative_trapezoid(np.exp(-result.log_evidence - misfits), heights, initial=0)
        * widths[line_index, None]
    )
    edge_heights = _to_prior_coordinates(region, xs[line_index, None], y_edges)[..., 1]
    columns = (np.searchsorted(x_edges, xs[line_index]) - 1).clip(0, _CELLS_PER_SIDE - 1)
    masses = np.zeros((_CELLS_PER_SIDE, _CELLS_PER_SIDE))
    for column, *interp_arguments in zip(columns, edge_heights, heights, cumulative, strict=True):
        masses[:, column] += np.diff(np.interp(*interp_arguments))
    x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (x_edges, y_edges))
    cell_area = np.ptp(x_edges) * np.ptp(y_edges) / _CELLS_PER_SIDE**2
    return PosteriorMap(x, y, masses * _compute_prior_density(region, data) / cell_area, best)


def _to_prior_coordinates(region: RegionModel, x: ArrayLike, y: ArrayLike) -> Floats:
    """Return coordinates in which the prior is uniform. In x and y it may have poles."""
    points = np.stack(np.broadcast_arrays(x, y), axis=-1)
    return points if region.is_flat else region.family.geometry.to_equal_area_coordinates(points)


def _compute_prior_density(region: RegionModel, data: DataSets) -> float:
    """Return the constant prior density in uniform-prior coordinates, evaluated at one point."""
    if region.is_flat:
        return 1 / region.slices.area
    centre, step = 0.25, 1e-5  # in the interior of every family's domain
    width = np.diff(_to_prior_coordinates(region, [centre - step, centre + step], centre)[:, 0])
    height = np.diff(_to_prior_coordinates(region, centre, [centre - step, centre + step])[:, 1])
    metric = region.family.compute_fisher_metric(np.full((1, 2), centre), data.n)
    fisher_area = np.sqrt(np.linalg.det(metric)) * (2 * step) ** 2
    return float((fisher_area / (width * height) / region.compute_volume(data.n))[0])


def _find_low_misfit_strips(
    region: RegionModel, data: DataSets, max_misfit: float, best_x: float
) -> tuple[Floats, Floats]:
    """Return the left and right edges of strips that cover every misfit below ``max_misfit``.

    Local minima are refined too, since any of them may contain a narrow posterior peak.
    """
    bounds = region.shape.bounds[:, :1]
    left, right = bounds + np.ptp(bounds) * np.array([[-0.01], [0.01]])  # a curve may exceed them
    for _ in range(_REFINEMENT_COUNT):
        edges = np.linspace(left, right, max(_STRIP_COUNT // len(left), 2) + 1, axis=1)
        left, right = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        chords, min_misfits = (
            _find_chords(region, data, (left + right) / 2, max_misfit),
            np.full(len(left), np.inf),
        )
        np.minimum.at(min_misfits, chords.line_index, chords.misfits.min(axis=1))
        is_low = min_misfits < max_misfit
        is_low[min(int(np.searchsorted(right, best_x)), len(is_low) - 1)] = True
        if is_low.sum() > _STRIP_COUNT / 2:
            break
        padded = np.pad(min_misfits, 1, constant_values=np.inf)
        is_kept = binary_dilation(
            is_low | ((min_misfits < padded[:-2]) & (min_misfits <= padded[2:]))
        )
        left, right, is_low = left[is_kept], right[is_kept], is_low[is_kept]
    is_low = binary_dilation(is_low)
    return left[is_low], right[is_low]


def _find_chords(region: RegionModel, data: DataSets, xs: Floats, max_misfit: float) -> _Chords:
    """Return the region's vertical chords at ``xs``, trimmed to misfits below ``max_misfit``.

    Misfit is convex along a line, so those form one interval around each chord's minimum.
    """
    crossings = region.slices.find_crossings(xs)
    line_index, low, high = crossings.line[::2], crossings.y[::2], crossings.y[1::2]
    rows = np.arange(len(line_index))
    for _ in range(_REFINEMENT_COUNT):
        ys = np.linspace(low, high, _NODES_PER_CHORD, axis=1)
        points = np.stack(np.broadcast_arrays(xs[line_index, None], ys), axis=-1)
        misfits = region.family.compute_misfits(data, points.reshape(-1, 2)).reshape(ys.shape)
        is_low = misfits < max_misfit
        is_low[rows, misfits.argmin(axis=1)] = True
        low = ys[rows, np.maximum(is_low.argmax(axis=1) - 1, 0)]
        high = ys[
            rows,
            np.minimum(_NODES_PER_CHORD - is_low[:, ::-1].argmax(axis=1), _NODES_PER_CHORD - 1),
        ]
    return _Chords(line_index, points, misfits)
