"""Switch back to an earlier family: restore what the switches changed, and keep what was edited."""

from collections.abc import Callable, Sequence
from itertools import starmap
from operator import attrgetter

import numpy as np

from geometry.base.errors import InputError
from geometry.comparison.model import Model
from geometry.editing.family_switch import (
    convert_trials,
    list_models_outside_domain,
    map_density,
    with_family,
)
from geometry.editing.provenance import rewrite_source
from geometry.editing.rounding import round_significant
from geometry.families.gaussian import Gaussian
from geometry.formulas.source_parser import NAMED_PRIORS
from geometry.scene.scene import Scene


def _find_model(scene: Scene, colour: int) -> Model | None:
    return scene.models[scene.colours.index(colour)] if colour in scene.colours else None


def _extract_definition(model: Model | None) -> object:
    """Return what a switch maps: the shape, or the formulas without their names' settings."""
    return model and (model.shape or (model.source and model.source.texts))


class Restoration:
    """A three-way merge of the scene that left a family with the edits made since.

    ``scenes`` holds the scene before and after each switch since then, followed by the current one.
    """

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.original, self.current = scenes[0], scenes[-1]
        self._first_switched = scenes[1]
        self._last_switched = scenes[-2]
        self._edit_intervals = [*zip(scenes[1::2], scenes[2::2], strict=True)]

    @property
    def is_possible(self) -> bool:
        return len(self.original.conditions) == len(self.current.conditions)

    def merge_scenes(self) -> tuple[Scene, list[str]]:
        """Return the scene in the original family, and the names of models outside its domain.

        If there are any, all models have been mapped into the domain.
        """
        original, current = self.original, self.current
        fields: dict[str, object] = {
            "models": [
                *starmap(self._merge_model, zip(current.colours, current.models, strict=True))
            ],
            "n": convert_trials(current.trials, original.noise)
            if self._is_edited(lambda scene: scene.n)
            else original.n,
        }
        for name in "title", "note":
            if not self._is_edited(attrgetter(name)):
                fields[name] = getattr(original, name)
        data = original.data if self._has_same_conditions else None
        try:
            restored = fields | {
                "noise": original.noise,
                "data": data,
                "probe": self._merge_probe(),
            }
            if self._has_same_conditions:
                return current.replace(**restored, view=original.view), []
            return current.replace_and_fit_view(**restored), []
        except InputError:
            if not original.noise.is_discrete:
                raise
        unbounded = current.replace_and_fit_view(**fields, noise=Gaussian(), data=None)
        moved = with_family(unbounded, original.noise).replace(data=data)
        return moved, list_models_outside_domain(unbounded, original.noise)

    def list_kept_edits(self) -> list[str]:
        """List what the switches changed but is not restored, because it was edited since."""
        original, current, edits = self.original, self.current, []
        were_models_moved = any(map(self._is_moved_by_switch, original.colours))
        for colour, model in zip(current.colours, current.models, strict=True):
            if self._is_definition_edited(colour):
                edits += [model.name] * were_models_moved
            elif self._is_moved_by_switch(colour):
                edits += [f"{model.name}’s spread"] * self._is_prior_edited(colour)
                edits += [f"{model.name}’s settings"] * self._are_settings_edited(colour)
        if self._is_edited(lambda scene: scene.n):
            edits.append("N")
        if self._keeps_probe:
            edits.append("the probe")
        if not self._has_same_conditions:
            edits.append("the conditions")
        return edits

    @property
    def _has_same_conditions(self) -> bool:
        return self.original.conditions == self.current.conditions

    @property
    def _keeps_probe(self) -> bool:
        """Whether the user moved the probe, and it would hide no restored data.

        A probe that only followed the data does not count as moved.
        """
        is_moved = any(
            start.probe != end.probe and start.probe_mean != end.probe_mean
            for start, end in self._edit_intervals
        )
        return bool(is_moved and self.current.probe and not self.original.data)

    def _is_edited(self, select: Callable[[Scene], object]) -> bool:
        return any(select(start) != select(end) for start, end in self._edit_intervals)

    def _is_definition_edited(self, colour: int) -> bool:
        return colour not in self.original.colours or self._is_edited(
            lambda scene: _extract_definition(_find_model(scene, colour))
        )

    def _is_prior_edited(self, colour: int) -> bool:
        return self._is_edited(lambda scene: (model := _find_model(scene, colour)) and model.prior)

    def _are_settings_edited(self, colour: int) -> bool:
        def select_settings(scene: Scene) -> object:
            model = _find_model(scene, colour)
            return model and model.source and (model.source.parameters, model.source.constants)

        return self._is_edited(select_settings)

    def _is_moved_by_switch(self, colour: int) -> bool:
        scenes = self.original, self._first_switched, self._last_switched
        original, *switched = (_extract_definition(_find_model(scene, colour)) for scene in scenes)
        return any(definition != original for definition in switched)

    def _merge_probe(self) -> tuple[float, ...] | None:
        if not self._keeps_probe:
            return self.original.probe
        return tuple(
            self.original.noise.geometry.project_to_domain(self.current.probe_mean).tolist()
        )

    def _merge_model(self, colour: int, model: Model) -> Model:
        original = _find_model(self.original, colour)
        if not original or self._is_definition_edited(colour):
            return model
        prior = (
            self._map_prior_back(colour, model) if self._is_prior_edited(colour) else original.prior
        )
        if original.shape:
            return model.replace(shape=original.shape, source=original.source, prior=prior)
        assert model.source and original.source
        formulas = {name: getattr(original.source, name) for name in ("x", "y", "law")}
        return rewrite_source(model, model.source.replace(**formulas)).replace(prior=prior)

    def _map_prior_back(self, colour: int, model: Model) -> str:
        """Rewrite a density in x and y so that it stays at the same points of the model."""
        if model.prior in NAMED_PRIORS or not self._is_moved_by_switch(colour):
            return model.prior
        source, target = (
            scene.shapes[scene.colours.index(colour)].bounds
            for scene in (self._last_switched, self.original)
        )
        sizes = np.ptp([source, target], axis=1)
        factors = np.divide(sizes[1], sizes[0], out=np.ones(2), where=sizes.all(axis=0))
        round_all = np.vectorize(lambda value: round_significant(value, 6))
        shift = target.mean(axis=0) - round_all(factors) * source.mean(axis=0)
        return map_density(model, round_all(factors), round_all(shift))
