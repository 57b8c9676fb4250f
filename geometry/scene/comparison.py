"""Compare a scene's models at given means, or on a grid over its view."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geometry.base.arrays import Floats
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.formatting import format_list
from geometry.base.limits import MAX_CONDITIONS, MAX_GRID, MAX_MAGNITUDE
from geometry.comparison.costs import FIT_NAMES, Costs
from geometry.comparison.means import Grid, Means
from geometry.comparison.quantities import PER_MODEL_QUANTITIES, get_quantity
from geometry.evidence.terms import Fit
from geometry.scene.links import SceneSource, load_scene
from geometry.scene.scene import Scene

if TYPE_CHECKING:
    import pandas as pd

_MAX_HTML_ROWS = 20  # rows in a notebook


class Comparison(Costs):
    """`Costs` for a `Scene`, with access to quantities by name and export to a DataFrame."""

    scene: Scene

    def quantity(self, name: str) -> Floats:
        """Return the quantity ``name``, a key of `QUANTITIES`, at each mean."""
        return np.array(get_quantity(name, len(self.models)).compute_values(self), float)[()]

    @property
    def default_quantities(self) -> list[str]:
        """The names of the quantities that `to_frame` includes by default."""
        numbers = range(1, len(self.models) + 1)
        return [
            "lpr_exact",
            "lpr_fia",
            *(f"{name}_{i}" for i in numbers for name in PER_MODEL_QUANTITIES),
        ]

    def to_frame(self, quantities: Iterable[str] | None = None) -> pd.DataFrame:
        """Return a DataFrame with a row for each mean.

        Parameters
        ----------
        quantities : iterable of str, optional
            Keys of `QUANTITIES`. By default, both LPRs and each model's costs, terms and fit.

        Returns
        -------
        DataFrame
            The mean's coordinates, then the quantities. For a grid, the coordinates are those
            of its two axes only.
        """
        import pandas as pd  # deferred: it is slow to import, and most callers do not need it

        points = self.means.points
        points = self.scene.project_to_plane(points) if isinstance(self.means, Grid) else points
        columns = build_condition_columns("", points.reshape(-1, points.shape[-1]))
        for name in self.default_quantities if quantities is None else quantities:
            columns[name] = self.quantity(name).ravel()
            if get_quantity(name).scale == "fit":
                columns[name] = FIT_NAMES[np.nan_to_num(columns[name], nan=Fit.none).astype(int)]
        return pd.DataFrame(columns, copy=False)

    def __repr__(self) -> str:
        *names, last = map(repr, self.scene.names)
        return f"<Comparison of {', '.join(names)} and {last}, means of shape {self.means.shape}>"

    def _repr_html_(self) -> str:
        means = self.means.select_rows(slice(1)) if isinstance(self.means, Grid) else self.means
        points = means.points.reshape(-1, len(self.scene.conditions))[:_MAX_HTML_ROWS]
        table = (
            compare(self.scene, points[self.scene.family.geometry.is_in_domain(*points.T)])
            .to_frame()
            .to_html()
        )
        if (count := math.prod(self.means.shape)) > _MAX_HTML_ROWS:
            table += f"<p>The first {_MAX_HTML_ROWS} of {count:,} means.</p>"
        return table


def build_condition_columns(kind: Literal["", "n"], values: NDArray[Any]) -> dict[str, Any]:
    """Return the columns of ``values`` by name, one for each condition.

    Parameters
    ----------
    kind : {"", "n"}
        With "", the names are x and y for two conditions, or else mean_1, mean_2 and so on.
        With "n", they are n_x and n_y, or else n_1, n_2 and so on.
    values : (rows, conditions) array
    """
    names = [f"{kind or 'mean'}_{number + 1}" for number in range(values.shape[1])]
    if len(names) == 2:
        names = [f"{kind}_{axis}".lstrip("_") for axis in "xy"]
    return dict(zip(names, values.T, strict=True))


def compare(scene: SceneSource, means: ArrayLike) -> Comparison:
    """Compare a scene's models at data means, each of ``scene.n`` observations.

    Parameters
    ----------
    scene : Scene, str, path or dict
        Anything that `load_scene` accepts.
    means : (..., conditions) array_like
        For counts, a mean is count / n. A Series, DataFrame or dict is aligned by label.

    Returns
    -------
    Comparison
        Its results have the shape of the leading axes of ``means``.

    Raises
    ------
    InputError
        If ``means`` has the wrong shape or labels, or a value outside the family's domain.
    """
    scene = load_scene(scene)
    shape, means = f"shape (..., {len(scene.conditions)})", _align_by_label(scene, means)
    try:
        if np.iscomplexobj(means):
            raise TypeError
        points = np.array(means, dtype=float, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"should be real numbers in an array of {shape}", "means") from None
    if points.shape[-1] != len(scene.conditions):
        raise InputError(f"should have {shape}, not {points.shape}", "means")
    if not np.all(np.abs(points) <= MAX_MAGNITUDE):
        raise InputError(f"should be finite, and within ±{MAX_MAGNITUDE:g}", "means")
    with prefix_error_field("means"):
        scene.family.geometry.check_means(points)
    return Comparison(scene, Means.from_points(points, scene.trials, scene.family.unknown_noise))


def compare_grid(scene: SceneSource, nx: int = 256, ny: int | None = None) -> Comparison:
    """Compare a scene's models at the pixel centres of its view.

    Conditions outside the view's plane keep the probe's values. For counts, each pixel has
    the nearest possible data set, and NaN outside the family's domain.

    Parameters
    ----------
    scene : Scene, str, path or dict
        Anything that `load_scene` accepts.
    nx, ny : int
        The number of columns and of rows, from 1 to `MAX_GRID`. ``ny`` defaults to ``nx``.

    Returns
    -------
    Comparison
        Its results have shape (ny, nx). Row 0 is the lowest y.
    """
    scene, ny = load_scene(scene), nx if ny is None else ny
    for name, count in ("nx", nx), ("ny", ny):
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_GRID):
            allowed = f"a whole number from 1 to the limit of {MAX_GRID}"
            raise InputError(f"should be {allowed}, not {count!r:.60}", name)
    return Comparison(
        scene,
        Grid.from_corners(scene.view.corners, nx, ny, scene.family, scene.slice, scene.trials),
    )


def _align_by_label(scene: Scene, means: Any) -> Any:
    """Put a Series' entries, a DataFrame's columns or a dictionary's values in the scene's order.

    Labels may be the conditions' names, their levels, or the columns of `Comparison.to_frame`.
    """
    if not hasattr(means, "keys"):
        return means
    labels, count = [*means.keys()], len(scene.conditions)
    by_key = {_normalize_label(label): label for label in labels}
    schemes = [
        scene.condition_labels,
        scene.conditions.texts,
        scene.conditions.levels,
        [*build_condition_columns("", np.empty((0, count)))],
    ]
    scheme_keys = [[*map(_normalize_label, scheme)] for scheme in schemes]
    is_default = labels == [*range(len(labels))] and not isinstance(means, dict)
    for keys in scheme_keys:
        if len(keys) == len(labels) == count and set(keys) == by_key.keys():
            return np.stack([np.asarray(means[by_key[key]]) for key in keys], axis=-1)
    is_unnamed = scene.condition_labels == ("x", "y") and by_key.keys().isdisjoint("xy")
    if is_default or (is_unnamed and not isinstance(means, dict)):  # match by position
        return means
    raise InputError(
        f"has the labels {format_list(f'{label!r:.40}' for label in labels[:MAX_CONDITIONS])}, and "
        "the "
        f"scene’s conditions are {format_list(map(repr, scene.condition_labels))}; relabel it, or "
        "give an array in that order",
        "means",
    )


def _normalize_label(label: Any) -> Any:
    return label.strip().casefold() if isinstance(label, str) else label
