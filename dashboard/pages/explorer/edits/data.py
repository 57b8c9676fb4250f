"""Edits that set a scene's data, or change how the data are interpreted."""

from contextlib import suppress
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dashboard.pages.explorer.edits.shapes import Edit, with_view
from dashboard.pages.explorer.panes.context import UploadedTable
from geometry import InputError, Scene
from geometry.base.errors import InputTooLargeError, prefix_error_field
from geometry.base.limits import MAX_GROUPS, MAX_SHARED_ROWS
from geometry.base.record import Label
from geometry.editing.family_switch import build_family_for_scene, with_family
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.files.text_input import parse_data_texts
from geometry.results.diagnostics.dispersion import check_overdispersion
from geometry.results.diagnostics.runner import run_check
from geometry.results.results import Results
from geometry.scene.data import Data, RowKind
from geometry.scene.noise import NoiseRequiredError
from geometry.scene.stored_data import summarize_units, with_data_sizes

ROW_KIND_LABELS = {
    "repeats": "One set of parameters: pool them",
    "separate": "Their own each: add up the evidence",
    "means": "Their own each: judge each alone",
}


def store_table_data(scene: Scene, data: Data, is_shared: bool) -> Scene:
    """Return a copy of `scene` that stores a table's data.

    Parameters
    ----------
    scene : Scene
        The scene, already at the table's levels.
    data : Data
        The data read from the table.
    is_shared : bool
        Whether the link includes the rows. If False, they are summarized and kept private.

    Returns
    -------
    Scene

    Raises
    ------
    InputError
        If `data` exceed `MAX_SHARED_ROWS` or `MAX_GROUPS`, or cannot be evaluated.
    """
    if is_shared and len(data.n) > MAX_SHARED_ROWS:
        raise InputError(f"a link holds at most {MAX_SHARED_ROWS} rows")
    if data.rows == "repeats" and len(data.group_codes[0]) > MAX_GROUPS:
        raise InputTooLargeError(f"there are more groups than the page’s limit of {MAX_GROUPS}")
    family = _validate_data(scene, data)
    if not is_shared and scene.noise.is_discrete:  # the totals alone cannot reveal overdispersion
        dispersion_warnings = run_check("excess spread", lambda: check_overdispersion(scene, data))
        data = data.replace(warnings=[*dict.fromkeys([*data.warnings, *dispersion_warnings])])
    if family.requires_equal_n:
        scene = scene.replace(n=scene.trials.max())
    return scene.replace(
        data=(data if is_shared else summarize_units(data)).replace(shared=is_shared)
    )


def _validate_data(scene: Scene, data: Data) -> Family:
    """Return the family that `data` are evaluated in, or raise if they cannot be evaluated.

    Data that only lack σ are accepted, and the page prompts for it.
    """
    with suppress(NoiseRequiredError):
        return Results(scene, data).family
    return scene.noise


def fit_view_to_data(scene: Scene, data: Data) -> Scene:
    """Return a copy of `scene` with `data` in view, their sample sizes, and the probe reset."""
    scene = with_data_sizes(scene, data, scene.family)
    units = data.to_plottable()
    points = scene.project_to_plane(np.where(units.n > 0, units.means, scene.probe_mean))
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    view = scene.view
    if (np.clip(bounds, *view.corners) != bounds).any():
        with suppress(InputError):  # a row beyond any valid view is still evaluated
            scene = with_view(scene, scene.fit_view_to_data(bounds))
    scene = (
        with_view(scene, zoomed.view)
        if (zoomed := scene.zoom_to_points(bounds)) is not scene
        else scene
    )
    if scene.view != view and not data.is_typed:  # the limits must not reveal the extreme rows
        with suppress(InputError):
            scene = with_view(scene, scene.view.round_outward())
    return scene.replace(probe=None)


def with_typed_data(scene: Scene, texts: list[str]) -> Scene:
    """Return a copy of `scene` with data parsed from `texts`, one for each condition."""
    with prefix_error_field("data"):
        data = parse_data_texts(texts, scene.noise)
    if not data:
        return scene.replace(data=None)
    if scene.data and scene.is_compatible_with(scene.data):
        data = data.replace(estimate_noise=scene.data.estimate_noise)
    scene = scene.replace(data=data)
    return fit_view_to_data(scene, data) if data.n.all() else scene


def with_sigma(scene: Scene, sigma: list[float] | None) -> Scene:
    """Return a copy of `scene` with `sigma` known, also for its data, or unstated if None."""
    if not isinstance(scene.noise, Gaussian):
        raise InputError("counts have no σ: their n settles their noise")
    data = scene.data
    if data and scene.is_compatible_with(data):
        data = data.replace(estimate_noise=False if sigma else None)
    return scene.replace(noise={"sigma": sigma, "rho": scene.noise.rho}, data=data)


class UseTable(Edit):
    """Read an uploaded table as the scene's data."""

    op: Literal["table"]
    table: UploadedTable
    family: Label
    rows: RowKind
    again: bool = False  # whether the scene's current table is being reopened with other options

    def apply_to(self, scene: Scene) -> Scene:
        old_scene, previous_data = scene, scene.data if self.again else None
        # `estimate_noise=True` carries over to a new table; a known σ (False) does not.
        estimate_noise = old_scene.data.estimate_noise if old_scene.data else None
        estimate_noise = (
            estimate_noise
            if (previous_data or estimate_noise) and self.family == "gaussian"
            else None
        )
        scene = ensure_family(scene.replace(data=None), self.family)
        scene, data = self.table.read_data(scene, self.rows, estimate_noise)
        if len(scene.conditions) == 1 and old_scene.data and not scene.conditions.name:
            # The previous label came from the previous data.
            scene = scene.replace(conditions={"values": data.conditions})
        is_shared = bool(previous_data and previous_data.shared) and data.count <= MAX_SHARED_ROWS
        return fit_view_to_data(store_table_data(scene, data, is_shared), data)


def ensure_family(scene: Scene, family_name: str) -> Scene:
    """Return `scene`, switched to the family `family_name` if it has another."""
    return (
        scene
        if family_name == scene.noise.name
        else with_family(scene, build_family_for_scene(family_name, scene))
    )


class ReinterpretData(Edit):
    """Change one option of how the scene's data are interpreted.

    The other options are kept, so that reverting the change restores the original state.
    """

    op: Literal["reread"]
    table: UploadedTable | None = None
    rows: RowKind | None = None
    estimate: bool | None = None
    shared: bool | None = None

    def apply_to(self, scene: Scene) -> Scene:
        if not (old_data := scene.data):
            raise InputError("this scene has no data")
        rows = self.rows or old_data.rows
        estimate_noise = old_data.estimate_noise if self.estimate is None else self.estimate
        if self.table:
            data = self.table.read_data(scene, rows, estimate_noise)[1]
        else:
            estimate = old_data.estimate if rows == old_data.rows else None
            data = old_data.replace(rows=rows, estimate_noise=estimate_noise, estimate=estimate)
        if not data.has_units and (rows != old_data.rows or self.shared):
            raise InputError("that takes the rows, which this tab lacks; open their file again")
        data = data.replace(shown=old_data.shown if rows == old_data.rows else 0)
        if self.estimate:
            Results(scene, data)  # raises if the noise cannot be estimated from these data
        if self.shared is None and not self.table:  # the data stored in the link are unchanged
            n = scene.trials.max() if _validate_data(scene, data).requires_equal_n else scene.n
            scene = scene.replace(data=data, n=n)
        else:
            scene = store_table_data(
                scene, data, bool(old_data.shared) if self.shared is None else self.shared
            )
        if rows == old_data.rows:
            return scene
        had_data_sizes = old_data.rows == "repeats"
        return with_data_sizes(scene, data, scene.family, had_data_sizes)


class SelectResult(Edit):
    """Select the result at ``index``, and reset the probe to the data."""

    op: Literal["show"]
    index: Annotated[int, Field(ge=0)] | None = None

    def apply_to(self, scene: Scene) -> Scene:
        if not (data := scene.data):
            raise InputError("this scene has no data")
        if self.index is not None:
            data = data.replace(shown=self.index)
            scene = with_data_sizes(scene, data, scene.family) if data.rows == "repeats" else scene
        return scene.replace(data=data, probe=None)


class SetSampleSizes(Edit):
    """Set the maps' n to that of a result."""

    op: Literal["data_n"]
    exactly: tuple[float, ...]

    def apply_to(self, scene: Scene) -> Scene:
        return scene.replace(n=self.exactly)


class RemoveData(Edit):
    op: Literal["forget_data"]

    def apply_to(self, scene: Scene) -> Scene:
        return scene.replace(data=None, probe=scene.probe_mean)


AnyDataEdit = RemoveData | UseTable | ReinterpretData | SelectResult | SetSampleSizes
