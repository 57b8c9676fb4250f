"""The `Scene`: a problem and its display settings. It is the whole state, validated on input."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    Field,
    StrictInt,
    field_validator,
    model_validator,
)

from geometry.base.arrays import Floats
from geometry.base.cache import lazy
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.limits import MAX_SCENE_BYTES, MAX_SHARED_ROWS
from geometry.base.record import Label, Number, Positive, Record
from geometry.comparison.costs import Observer
from geometry.comparison.methods import get_method
from geometry.comparison.model import Model
from geometry.comparison.problem import Problem
from geometry.comparison.quantities import FIGURE_5_PANELS, SCALES, get_quantity
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.evidence.spec import build_model
from geometry.families.data_slice import DataSlice
from geometry.families.family import Family
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.scene.data import Data
from geometry.scene.migrations import migrate_scene
from geometry.scene.migrations.formulas_v2 import NOTICE_PREFIX
from geometry.scene.migrations.range_shorthand import to_shorthand_path
from geometry.scene.noise import NoiseRequiredError, resolve_noise
from geometry.scene.sharing import has_small_totals, is_private, redact_data
from geometry.scene.versions import VERSION, build_version_error
from geometry.scene.view import View
from geometry.shapes.kinds import PlaneShape

_VIEW_MARGIN = 3  # standard errors around the shapes: where nearly all their data fall
_MAX_VIEW_WIDTH = 300  # standard errors; in a wider view, one standard error is invisible
_MAX_LIST_LENGTH = 20
_ALWAYS_STORED_FIELDS = ("noise", "n", "prior")  # so that no result depends on a default


class ColourLimit(Record):
    """The value at which a colour scale ends, where the user has chosen it."""

    scale: str
    limit: Positive

    @field_validator("scale")
    @classmethod
    def _validate_scale(cls, scale: str) -> str:
        if scale not in SCALES:
            raise InputError(f"should be one of {', '.join(SCALES)}, not {scale!r:.60}")
        return scale


_Method = Annotated[str, AfterValidator(lambda name: get_method(name) and name)]


def _parse_plane_axes(plane: tuple[int, int] | None, condition_count: int) -> tuple[int, int]:
    """Validate ``plane`` and return its indices from 0. The default is the first and the last."""
    if plane and len(set(plane) & set(range(1, condition_count + 1))) != 2:
        allowed = f"two different conditions, from 1 to {condition_count}"
        raise InputError(f"should be {allowed}, not {plane!r:.60}", "plane")
    return (plane[0] - 1, plane[1] - 1) if plane else (0, condition_count - 1)


def _exceeds_extent_limit(family: Family, corners: Floats, n: Floats) -> bool:
    try:
        family.geometry.check_extent(2 * corners, n)  # with room for a margin
    except InputError:
        return True
    return False


def _build_default_view(fields: dict[str, Any]) -> View | None:
    if not {"models", "conditions", "noise", "n", "plane", "data"} <= fields.keys():
        return None  # one of these fields is invalid, and reports its own error
    return Scene.model_construct(**fields, view=View(x=(0, 1), y=(0, 1))).fit_view()


class Scene(Problem):
    """A `Problem` with its data and display settings. `docs/formats.md` lists the fields."""

    version: Literal[4]
    title: Label = ""
    note: Annotated[str, Field(max_length=5_000)] = ""
    plane: tuple[StrictInt, StrictInt] | None = None  # the conditions that are shown, from 1
    data: Data | None = None
    view: View = Field(default_factory=_build_default_view)  # type: ignore[assignment]
    axes: tuple[Label, Label] = ("x", "y")
    probe: tuple[Number, ...] | None = None
    panels: tuple[str, str, str, str] = FIGURE_5_PANELS
    boundaries: Annotated[tuple[_Method, ...], Field(max_length=_MAX_LIST_LENGTH)] = ()
    colour_limits: Annotated[tuple[ColourLimit, ...], Field(max_length=_MAX_LIST_LENGTH)] = ()
    observer: Observer | None = None

    @classmethod
    def parse(cls, fields: Any) -> Self:
        """Migrate and validate ``fields``. An `InputError` names the field as it was given."""
        try:
            return super().parse(fields)
        except InputError as error:
            raise InputError(error.reason, to_shorthand_path(error.field, fields)) from None

    @model_validator(mode="before")
    @classmethod
    def _migrate_version(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            raise InputError("a scene must be a JSON object with a version and two models")
        if isinstance(version := fields.get("version"), int) and version > VERSION:
            raise build_version_error(version)
        return migrate_scene(fields)

    @model_validator(mode="after")
    def _validate_display_fields(self) -> Self:
        model_count = len(self.models)
        for index, name in enumerate(self.panels):
            with prefix_error_field(f"panels.{index}"):
                get_quantity(name, model_count)
        if self.probe is not None and len(self.probe) != len(self.conditions):
            raise InputError(
                f"should have a number for each of {len(self.conditions)} conditions", "probe"
            )
        if self.plane_axes != (0, 1) and any(model.shape for model in self.models):
            raise InputError("drawn models are shown with their conditions in order", "plane")
        with prefix_error_field("view"):
            corners = [
                self.view.corners,
                *(model.shape.bounds for model in self.models if model.shape),
            ]
            self.plane_family.geometry.check_extent(np.concatenate(corners), self.plane_trials)
        if self.data and len(self.data.n) > MAX_SHARED_ROWS:
            raise InputError(f"a scene holds at most {MAX_SHARED_ROWS} units", "data")
        return self

    @lazy
    def family(self) -> Family:
        """The scene's ``noise`` or, if that is unknown, the estimate from its data."""
        if self.data and self.is_compatible_with(self.data):
            with suppress(NoiseRequiredError):  # the verdict on those data asks for σ
                return resolve_noise(self, self.data).family
        return self.noise

    def is_compatible_with(self, data: Data) -> bool:
        """Return whether ``data`` have the scene's family and number of conditions."""
        return data.family == self.noise.name and len(data.conditions) == len(self.conditions)

    @property
    def condition_labels(self) -> tuple[str, ...]:
        """Each condition's label: from ``conditions``, or else ``axes``, or else the data."""
        if self.conditions != PLANE_CONDITIONS:
            return self.conditions.labels
        data = self.data
        if self.axes == ("x", "y") and data and len(data.conditions) == 2 and not data.is_typed:
            return data.conditions
        return self.axes

    @lazy
    def probe_mean(self) -> tuple[float, ...]:
        """The possible data set nearest to ``probe``.

        Without a probe, it is the data's mean or else the centre of the view.
        """
        data, plane = self.data, DataSlice(self.plane_axes, (0.0,) * len(self.conditions))
        if len(self.conditions) > 2:  # default to the first model's typical prediction
            mean = build_model(self.specs[0]).typical_prediction
        else:
            mean = plane.build_points(*self.view.corners.mean(axis=0))
        if data and self.is_compatible_with(data) and data.means.size:
            units = data if data.rows == "means" else data.pooled
            shown_index = data.shown % len(units.n)
            mean = np.where(units.n[shown_index] > 0, units.means[shown_index], mean)
        elif data and self.is_compatible_with(data) and data.centre:
            centre = np.array(data.centre, float)
            mean = np.where(np.isnan(centre), mean, centre)
        clamped = self.noise.geometry.project_to_domain(self.probe or mean)
        return tuple(self.noise.geometry.round_to_lattice(clamped, self.trials).tolist())

    # The plane: the two displayed conditions.

    @property
    def plane_axes(self) -> tuple[int, int]:
        return _parse_plane_axes(self.plane, len(self.conditions))

    def project_to_plane(self, points: ArrayLike) -> Floats:
        """Select the displayed conditions: from shape (..., conditions) to (..., 2)."""
        return np.asarray(points, float)[..., self.plane_axes]

    @property
    def slice(self) -> DataSlice:
        """The data sets that the maps show. It depends on the probe only above two conditions."""
        base = np.array(self.probe_mean if len(self.conditions) > 2 else 0 * self.trials)
        base[[*self.plane_axes]] = 0
        return DataSlice(self.plane_axes, tuple(base.tolist()))

    @lazy
    def plane_family(self) -> Family:
        is_identity = self.plane_axes == (0, 1) and len(self.conditions) == 2
        return self.family if is_identity else self.family.select_conditions(self.plane_axes)

    @property
    def plane_trials(self) -> Floats:
        return self.project_to_plane(self.trials)

    @property
    def plane_labels(self) -> tuple[str, str]:
        return self.condition_labels[self.plane_axes[0]], self.condition_labels[self.plane_axes[1]]

    @property
    def shapes(self) -> list[PlaneShape]:
        return [
            shape.with_axes(self.plane_axes) if isinstance(shape, LawShape) else shape
            for shape in super().shapes
        ]

    def fit_view(self, extra_points: ArrayLike = ()) -> View:
        """Return a view that contains the models, their likely data, and ``extra_points``.

        ``extra_points`` are in the plane, with shape (..., 2).
        """
        family = self.plane_family
        if family.is_bounded:
            return View(x=(0, 1), y=(0, 1))
        corners = np.concatenate(
            [*(shape.bounds for shape in self.shapes), np.reshape(extra_points, (-1, 2))]
        )
        if _exceeds_extent_limit(family, corners, self.plane_trials):
            corners = self._clip_typed_bounds(corners, extra_points)
        margin = _VIEW_MARGIN * family.compute_standard_errors(
            corners.max(axis=0), self.plane_trials
        )
        view = View.from_points(
            corners, margin, square=family.geometry.has_equal_aspect and len(self.conditions) < 3
        )
        return (
            view.replace(x=(0, abs(view.x[1])), y=(0, abs(view.y[1])))
            if family.is_discrete
            else view
        )

    def _clip_typed_bounds(self, corners: Floats, points: ArrayLike) -> Floats:
        """Clip ``corners`` to a window around ``points`` and the drawn models, or else around 0.

        A vague prior's predictions can reach further than any view may, and no verdict needs them.
        """
        drawn = [model.shape.bounds for model in self.models if model.shape]
        anchors = np.concatenate([*drawn, np.reshape(points, (-1, 2))])
        if not len(anchors):
            anchors = np.clip([[0.0, 0.0]], corners.min(axis=0), corners.max(axis=0))
        errors = self.plane_family.compute_standard_errors(anchors.max(axis=0), self.plane_trials)
        reach = _MAX_VIEW_WIDTH / 2 * errors
        return corners.clip(anchors.min(axis=0) - reach, anchors.max(axis=0) + reach)

    def fit_view_to_data(self, corners: Floats) -> View:
        """Return a view of the models and the data's bounding box ``corners``, of shape (2, 2).

        If that is over 10 times the size of a view of the data alone, return the latter.
        """
        combined_view = self.fit_view(corners)
        data_view = View.from_points(
            corners, self.plane_family.compute_standard_errors(corners.max(axis=0), np.ones(2))
        )
        return (
            data_view if max(np.divide(combined_view.size, data_view.size)) > 10 else combined_view
        )

    def zoom_to_points(self, points: Floats) -> Self:
        """Zoom in on ``points`` of one condition, if their standard error is too small to see."""
        errors = self.plane_family.compute_standard_errors(points.max(axis=0), self.plane_trials)
        if len(self.conditions) > 1 or self.view.size[0] <= _MAX_VIEW_WIDTH * errors[0]:
            return self
        corners = self.plane_family.geometry.project_to_domain(
            View.from_points(points, 8 * errors).corners
        )
        return self.replace(view=dict(zip("xy", corners.T.tolist(), strict=True)))

    def replace_and_fit_view(self, **changes: Any) -> Self:
        """Return a copy with ``changes`` applied, and a new view that fits its models."""
        fields = dict(self) | changes
        return self.parse({name: value for name, value in fields.items() if name != "view"})

    @property
    def problem(self) -> Problem:
        """The fields that the results depend on. Caches use it as their key."""
        fields = {name: getattr(self, name) for name in Problem.model_fields}
        fields["noise"] = self.family
        return Problem.model_construct(**fields)

    @property
    def notices(self) -> list[str]:
        """The note's lines about formulas that were rewritten from an older format."""
        return [line for line in self.note.splitlines() if line.startswith(NOTICE_PREFIX)]

    def with_model(self, index: int, model: Model) -> Self:
        return self.replace(models=(*self.models[:index], model, *self.models[index + 1 :]))

    @classmethod
    def from_problem(cls, problem: Problem, **display_fields: Any) -> Self:
        """Create a scene from ``problem`` and ``display_fields``. The default view fits it."""
        return cls.parse({"version": VERSION, **dict(problem), **display_fields})

    def to_map_scene(self) -> "Scene":
        """Return a copy without ``data``, but with the noise and labels derived from them."""
        if not self.data:
            return self
        probe = self.probe if len(self.conditions) == 2 else self.probe_mean
        return self.replace(data=None, noise=self.family, axes=self.resolved_axes, probe=probe)

    @property
    def resolved_axes(self) -> tuple[str, str]:
        """The value of ``axes`` that gives the same labels without the data."""
        return self.plane_labels if self.conditions == PLANE_CONDITIONS else self.axes

    def strip_to_problem(self) -> "Scene":
        """Return a copy without data or display settings, and with the noise taken as known."""
        return Scene.from_problem(self.to_known_noise().problem)

    def to_known_noise(self) -> "Scene":
        """Return the scene that takes any estimate of the noise as known, for simulating data."""
        if not self.family.unknown_noise:
            return self
        return self.to_map_scene().replace(noise=self.family.to_known_noise())

    def redact_private_data(self) -> Self:
        """Return a copy that is safe to share: it has nothing from a private table's rows."""
        if not (self.data and is_private(self.data)):
            return self
        data = redact_data(self.data)
        if has_small_totals(self.data):  # the probe and the view were copied from them
            return self.replace_and_fit_view(data=data, probe=None)
        return self.replace(data=data)

    def clear_private_coordinates(self, previous: "Scene") -> Self:
        """Reset a probe and a view that came from single rows of a private table.

        It applies only if the scene ``previous`` had such a table, and this one does not.
        """
        data = previous.data
        is_removed = data and not (self.data and self.data.key == data.key)
        if not (data and is_removed and is_private(data) and has_small_totals(data)):
            return self
        return (
            self.replace_and_fit_view(probe=None)
            if self.view == previous.view
            else self.replace(probe=None)
        )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible fields: all that the results depend on, and non-default ones."""
        dumped = self.model_dump(mode="json", exclude_none=True)
        return {
            name: dumped[name]
            for name in dict.fromkeys(["version", "title", "note", *dumped])
            if name in _ALWAYS_STORED_FIELDS
            or getattr(self, name) != Scene.model_fields[name].default
        }

    def to_json(self, include_private: bool = False) -> str:
        """Serialise the scene as compact JSON.

        Parameters
        ----------
        include_private : bool
            Keep what `redact_private_data` removes, for storage in the user's own browser.

        Raises
        ------
        InputError
            If the JSON exceeds the size that `load_scene` accepts.
        """
        fields = (self if include_private else self.redact_private_data()).to_dict()
        text = json.dumps(_convert_whole_floats(fields), separators=(",", ":"), ensure_ascii=False)
        if len(text.encode()) > MAX_SCENE_BYTES:
            raise build_size_error()
        return text

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        """Parse and validate a scene's JSON, in any supported format version."""
        if len(data) > MAX_SCENE_BYTES:
            raise build_size_error()
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the scene is not valid JSON: {error}") from None
        return cls.parse(fields)


def _convert_whole_floats(value: Any) -> Any:
    """Recursively convert whole floats to ints: 2 is shorter than 2.0, and parses the same."""
    if isinstance(value, dict):
        return {key: _convert_whole_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_whole_floats(item) for item in value]
    return int(value) if isinstance(value, float) and abs(value) < 1e15 and not value % 1 else value


def build_size_error() -> InputError:
    return InputError(f"the scene is larger than the limit of {MAX_SCENE_BYTES // 10**6} MB")
