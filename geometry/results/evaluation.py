"""Evaluate a scene's models on a table of data."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from geometry.base.errors import AmbiguousInputError, InputError
from geometry.base.formatting import format_list
from geometry.comparison.costs import subtract_costs
from geometry.files.gathering import Gathered, gather
from geometry.files.layout import Layout
from geometry.files.measurements import measurements_of
from geometry.files.stated_sigma import with_stated_sigma
from geometry.results.results import Results
from geometry.scene.data import Data
from geometry.scene.links import SceneSource, load_scene

if TYPE_CHECKING:
    import pandas as pd

_ORDER_TOLERANCE = 1e-4  # nats; the maximum effect of the conditions' order on a result


class Evaluation(NamedTuple):
    """The return value of `evaluate`: a row for each verdict, and the warnings."""

    frame: pd.DataFrame
    warnings: list[str]


def evaluate(
    scene: SceneSource, data: Any = None, *, progress: Callable[[int], object] = int, **options: Any
) -> Evaluation:
    """Compare a scene's models on a table, for each group or, with ``rows="means"``, each unit.

    Parameters
    ----------
    scene : Scene, str, path or dict
        Anything that `load_scene` accepts.
    data : path, DataFrame or array_like, optional
        The table, or the return value of `read_measurements`. By default, the scene's data.
    progress : callable, optional
        Called after each batch with the number of units in it.
    **options
        How to read the table; see `docs/tables.md`.

    Returns
    -------
    frame : DataFrame
        A row for each verdict. ``attrs["read"]`` describes the data of the first.
    warnings : list of str
        Any rows that were excluded come first.

    Raises
    ------
    InputError
        If the data or options are invalid or ambiguous.
    """
    results = build_results(scene, data, **options)
    results.evaluate_units(progress=progress)
    results.frame.attrs["read"] = results[0].data_description
    return Evaluation(results.frame, [*results.data.left_out, *results.warnings])


def build_results(scene: SceneSource, data: Any = None, **options: Any) -> Results:
    """Return the `Results` for the arguments of `evaluate`. Costs are computed on first use."""
    scene = load_scene(scene)
    if data is None:
        layout = Layout.parse(options)
        if layout.given.keys() - {"estimate_noise", "sigma"} or layout.sigma_column:
            raise InputError("is needed with the options for reading a table", "data")
        if scene.data and layout.noise_choice is not None:
            stored = scene.data.replace(estimate_noise=layout.noise_choice)
            scene = with_stated_sigma(scene, layout.sigma).replace(data=stored)
        return Results.from_scene(scene)
    scene = scene.replace(data=None) if scene.data else scene
    dataset = gather(scene, measurements_of(data, options, scene.conditions))
    return Results(dataset.scene, resolve_condition_order(dataset))


def resolve_condition_order(dataset: Gathered) -> Data:
    """Return the data of ``dataset``, after checking that the order of its conditions is safe.

    Raises
    ------
    InputError
        If the table does not state which condition is x, and the order changes a result. The
        error lists the choices.
    """
    scene, data = dataset.scene, dataset.data
    if dataset.is_ordered:
        return data
    original, swapped = (
        Results(scene, ordering).compute_exact_costs()
        for ordering in (data, data.reverse_conditions())
    )
    original, swapped = (
        subtract_costs(costs, costs.min(axis=1, keepdims=True)) for costs in (original, swapped)
    )
    if not np.allclose(original, swapped, rtol=0, atol=_ORDER_TOLERANCE / 2, equal_nan=True):
        levels = format_list(map(repr, dataset.levels))
        raise AmbiguousInputError(
            f"the verdict depends on which of {levels} is `x`, and which `y`", "x", dataset.levels
        )
    return data
