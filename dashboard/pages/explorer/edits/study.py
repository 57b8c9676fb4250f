"""Edits of the whole scene: setting its family, view or probe, or opening another scene."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dashboard.pages.explorer.edits.shapes import Edit, round_to_screen, with_view
from geometry import PRESETS, InputError, Scene
from geometry.base.formatting import format_list
from geometry.base.limits import MAX_SCENE_BYTES
from geometry.base.record import XY, Label
from geometry.editing.domain_constraints import find_nearest_data_set
from geometry.editing.family_switch import (
    build_family_for_scene,
    describe_family_switch,
    list_models_outside_domain,
    with_family,
)
from geometry.editing.model_list import add_model
from geometry.editing.restoration import Restoration
from geometry.editing.rounding import round_significant
from geometry.families.family import Family
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.scene.links import from_link
from geometry.scene.presets import load_preset
from geometry.scene.view import View


class SwitchFamily(Edit):
    """Switch the noise family.

    Unless ``agreed``, a switch that would move a model raises an `InputError` on the field
    "offer", which the page shows as a confirmation prompt.
    """

    op: Literal["family"]
    name: Label
    agreed: bool = False
    # If the scene had this family earlier: the links before and after each family switch since
    # then, excluding this switch. Fields not edited since are restored from the first link.
    trail: Annotated[tuple[str, ...], Field(max_length=40)] = ()

    def apply_to(self, scene: Scene) -> Scene:
        if self.name == scene.noise.name:
            return scene
        if restoration := self._plan_restoration(scene):
            restored, out_of_bounds_names = restoration.merge_scenes()
            self._require_confirmation(out_of_bounds_names, restored.noise)
            return restored
        family = build_family_for_scene(self.name, scene)
        if family.is_discrete and scene.conditions == PLANE_CONDITIONS:
            self._require_confirmation(list_models_outside_domain(scene, family), family)
        switched = with_family(scene, family)
        return with_view(switched, switched.view)

    def describe_changes(self, before: Scene, after: Scene) -> str:
        """Return a notice of what the family switch changed from `before` to `after`."""
        restoration = self._plan_restoration(before)
        if not restoration or restoration.merge_scenes()[1]:
            return describe_family_switch(before, after, can_return=True)
        return describe_family_switch(before, after, True, restoration.list_kept_edits(), True)

    def _plan_restoration(self, scene: Scene) -> Restoration | None:
        if not self.trail:
            return None
        if len(self.trail) % 2:
            raise InputError(
                "should hold the links before and after each switch, "
                f"but its length, {len(self.trail)}, is odd",
                "trail",
            )
        restoration = Restoration([*map(from_link, self.trail), scene])
        return restoration if restoration.is_possible else None

    def _require_confirmation(self, out_of_bounds_names: list[str], family: Family) -> None:
        if out_of_bounds_names and not self.agreed:
            reason = (
                f"{format_list(out_of_bounds_names)} would leave the plane, where "
                f"{family.text.domain_constraint}"
            )
            raise InputError(f"{reason}, and be moved into it", "offer")


class SceneCommand(Edit):
    """Add a model, fit the view to the scene, or remove the observer."""

    op: Literal["add", "fit", "forget_observer"]

    def apply_to(self, scene: Scene) -> Scene:
        if self.op == "fit":
            return with_view(
                scene,
                scene.fit_view(scene.project_to_plane(scene.probe_mean) if scene.data else ()),
            )
        return add_model(scene) if self.op == "add" else scene.replace(observer=None)


class SetView(Edit):
    op: Literal["view"]
    view: View

    def apply_to(self, scene: Scene) -> Scene:
        return with_view(
            scene, self.view if len(scene.conditions) > 1 else self.view.replace(y=scene.view.y)
        )


class SetProbe(Edit):
    """Move the probe in the plane or, if ``condition`` is set, in that condition alone, using y."""

    op: Literal["probe"]
    at: XY | None = None  # the pointer's position
    by: XY = (0, 0)
    condition: Annotated[int, Field(ge=0)] | None = None

    def apply_to(self, scene: Scene) -> Scene:
        mean, steps = np.array(scene.probe_mean), np.zeros(len(scene.conditions))
        axes = {scene.plane_axes[1]: 1, scene.plane_axes[0]: 0}
        if self.condition is not None:
            axes = {self.condition % len(mean): 1}
        for axis, component in axes.items():
            steps[axis] = self.by[component]
            if self.at:
                mean[axis] = (
                    round_to_screen(self.at, scene)
                    if self.condition is None and not scene.family.is_discrete
                    else self.at
                )[component]
        if scene.family.is_discrete:  # a key press moves the probe by at least one count
            steps = np.sign(steps) * np.maximum(np.abs(steps), 1 / scene.trials)
            return scene.replace(
                probe=find_nearest_data_set(scene.family, mean + steps, scene.trials)
            )
        return scene.replace(
            probe=[round_significant(coordinate, 14) for coordinate in mean + steps]
        )


class OpenScene(Edit):
    """Replace the scene with a preset, a link or scene JSON. ``text`` is never read as a path."""

    op: Literal["open"]
    text: Annotated[str, Field(max_length=3 * MAX_SCENE_BYTES)]

    def apply_to(self, scene: Scene) -> Scene:
        if self.text in PRESETS:
            return load_preset(self.text)
        return (Scene.from_json if self.text.lstrip().startswith("{") else from_link)(self.text)
