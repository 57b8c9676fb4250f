"""Change a scene's data family, and map its models into that family's domain."""

from collections.abc import Sequence

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.base.formatting import format_exact, format_list
from geometry.base.limits import MAX_DRAWN_TRIALS
from geometry.comparison.model import Model
from geometry.comparison.problem import build_spec
from geometry.editing.domain_constraints import find_outermost_points, is_shape_in_domain
from geometry.editing.fill import filled
from geometry.editing.provenance import rewrite_source
from geometry.editing.rounding import round_significant
from geometry.editing.transforms import transform_shape
from geometry.families import get_family
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.formulas.grammar import replace_names_in_text
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.formulas.source_parser import NAMED_PRIORS, strip_left_side
from geometry.scene.scene import Scene
from geometry.scene.view import View
from geometry.shapes.kinds import PlaneShape, Polyline, Region

_EDGE_MARGIN = 0.1  # between the mapped models and the edge of the domain


def list_models_outside_domain(scene: Scene, family: Family) -> list[str]:
    """Return the names of the models of ``scene`` that leave the domain of ``family``."""

    def is_inside(model: Model) -> bool:
        try:
            shape = build_spec(model, family, 1, scene.conditions).shape
        except InputError:
            return False
        return not model.shape or is_shape_in_domain(family, shape)

    return [model.name for model in scene.models if not is_inside(model)]


def build_family_for_scene(name: str, scene: Scene) -> Family:
    """Return the family ``name`` for the conditions of ``scene``. A Gaussian's σ is unstated."""
    return get_family(name).with_condition_count(len(scene.conditions))


def with_family(scene: Scene, family: Family) -> Scene:
    """Return ``scene`` with another ``family``, and without its data.

    If any model in x and y would leave the domain, all models and the probe are mapped into it.
    """
    models, probe = scene.models, scene.probe
    if (
        family.is_discrete
        and scene.conditions == PLANE_CONDITIONS
        and list_models_outside_domain(scene, family)
    ):
        factors, shift = _fit_map_to_domain(
            family, scene.shapes, scene.family.geometry.has_equal_aspect
        )
        models = tuple(_transform_model(model, factors, shift) for model in models)
        probe = probe and tuple(factors * probe + shift)
    return (scene.replace_and_fit_view if family.is_discrete else scene.replace)(
        models=models,
        noise=family,
        n=convert_trials(scene.trials, family),
        probe=probe and family.geometry.project_to_domain(probe).tolist(),
        data=None,
    )


def convert_trials(trials: Floats, family: Family) -> Floats | float:
    """Return the nearest n that ``family`` allows."""
    sizes = trials if family.has_exposures else np.maximum(trials.round(), 1)
    sizes = np.minimum(
        sizes, min(family.max_n, MAX_DRAWN_TRIALS) if family.is_bounded else family.max_n
    )
    return sizes.max() if family.requires_equal_n else sizes


def describe_family_switch(
    before: Scene,
    after: Scene,
    can_return: bool,
    kept_edits: Sequence[str] = (),
    is_restored: bool = False,
) -> str:
    """Describe the side effects of a change of family, for the page.

    Parameters
    ----------
    before, after : Scene
    can_return : bool
        Whether switching back would restore ``before``.
    kept_edits : sequence of str
        What was edited in the meantime, and so was not restored.
    is_restored : bool
        Whether ``after`` restores an earlier scene, apart from ``kept_edits``.

    Returns
    -------
    str
        Sentences, or an empty string if nothing else changed.
    """

    def format_sizes(scene: Scene) -> str:
        return format_list(map(format_exact, dict.fromkeys(scene.trials)))

    moved_names = [
        new.name for old, new in zip(before.models, after.models, strict=True) if old != new
    ]
    restored_text = "the models are back where they were"
    if len(moved_names) == 1:
        restored_text = f"{moved_names[0]} is back where it was"
    elif 1 < len(moved_names) < len(after.models):
        restored_text = f"{format_list(moved_names)} are back where they were"
    changes = {
        "the models were moved into the plane": moved_names and not is_restored,
        restored_text: moved_names and is_restored,
        f"N is {format_sizes(after)}": format_sizes(before) != format_sizes(after),
        "the view changed": before.view != after.view,
        "the probe moved": before.probe and after.probe and before.probe_mean != after.probe_mean,
        "your data were put aside": can_return and before.data and not after.data,
        "your earlier data are back": can_return and after.data,
    }
    if isinstance(after.noise, Gaussian) and after.noise.is_stated:
        changes[f"σ is {format_list(map(format_exact, dict.fromkeys(after.noise.sigma)))}"] = True
        changes[f"ρ is {format_exact(np.max(after.noise.rho))}"] = bool(after.noise.rho)
    sentences = []
    if clauses := [text for text, applies in changes.items() if applies]:
        sentences.append(f"With this switch, {format_list(clauses)}.")
    if kept_edits:
        sentences.append(f"Kept as you edited, and not restored: {format_list(kept_edits)}.")
    elif clauses and can_return:
        sentences.append("Switching back restores whatever you do not edit.")
    return " ".join(sentences)


def _fit_map_to_domain(
    family: Family, shapes: list[PlaneShape], keep_aspect: bool
) -> tuple[Floats, Floats]:
    """Return rounded factors and a shift into the domain. Rates are unbounded, so only shift."""
    corners = np.concatenate([shape.bounds for shape in shapes])
    low, size = corners.min(axis=0), np.ptp(corners, axis=0)
    size = np.where(keep_aspect | (size == 0), size.max() or 1, size)
    if not family.is_bounded:
        shift = np.where(low < 0, _EDGE_MARGIN * size - low, 0)
        return np.ones(2), _round_to_scale(shift, size)
    points = np.concatenate([find_outermost_points(shape, np.diag(1 / size)) for shape in shapes])
    spans = (points - low) / size
    if not family.is_one_sample:
        factors = np.array(
            [round_significant(factor, 2) for factor in (1 - 2 * _EDGE_MARGIN) / size]
        )
        return factors, _round_to_scale(0.5 - factors * (low + corners.max(axis=0)) / 2, np.ones(2))
    scale = (1 - 3 * _EDGE_MARGIN) / (spans.sum(axis=1).max() or 1)
    factors = np.array([round_significant(factor, 2) for factor in scale / size])
    return factors, _round_to_scale(_EDGE_MARGIN - factors * low, np.ones(2))


def _round_to_scale(values: Floats, size: Floats) -> Floats:
    decimal_counts = 2 - np.floor(np.log10(size)).astype(int)
    return np.array([*map(round, values.tolist(), decimal_counts.tolist())])


def _invert_map(model: Model, factors: Floats, shift: Floats) -> dict[str, str]:
    """Return the old x and y as formulas in the new ones, which are factors·(x, y) + shift."""
    known = model.source.names if model.source else ()
    return {
        axis: f"({axis} - {b:.15g})/{a:.15g}".replace("- -", "+ ")
        for axis, a, b in zip("xy", factors, shift, strict=True)
        if (a, b) != (1, 0) and axis not in known
    }


def map_density(model: Model, factors: Floats, shift: Floats) -> str:
    """Return the prior that means the same once ``model`` is at factors·(x, y) + shift."""
    if model.prior in NAMED_PRIORS:
        return model.prior
    known = model.source.names if model.source else ()
    return replace_names_in_text(model.prior, _invert_map(model, factors, shift), known)


def _transform_model(model: Model, factors: Floats, shift: Floats) -> Model:
    """Return the model at factors·(x, y) + shift. An x or y in its texts keeps its old meaning."""
    known = model.source.names if model.source else ()
    maps = {
        axis: coefficients
        for axis, *coefficients in zip("xy", factors, shift, strict=True)
        if coefficients != [1, 0]
    }
    inverse, prior = _invert_map(model, factors, shift), map_density(model, factors, shift)
    if model.shape or not model.source:
        assert model.shape
        return model.replace(
            shape=transform_shape(model.shape, np.diag(factors), shift), source=None, prior=prior
        )
    texts = [
        replace_names_in_text(strip_left_side(text, field).strip(), inverse, known)
        for field, text in model.source.texts.items()
    ]
    texts *= 2 // len(texts)
    for index, axis in enumerate("xy"):
        if axis in maps:
            a, b = maps[axis]
            texts[index] = (
                texts[index] if a == 1 else f"{a:.15g}*({texts[index]})"
            ) + f" + {b:.15g}".replace("+ -", "- ") * bool(b)
    source = model.source.replace(x=texts[0], y=texts[1], law=None)
    return rewrite_source(model, source).replace(prior=prior)


def build_unconstrained_region(family: Family, view: View) -> Region:
    """Return the unconstrained model: the whole domain or, where that is unbounded, ``view``."""
    corners = family.geometry.find_domain_corners(view.corners)
    if not np.ptp(corners, axis=0).all():
        raise InputError("the view shows none of the plane; fit the view first")
    return filled(Polyline.parse({"points": corners.tolist(), "closed": True}))


def clip_view_to_domain(family: Family, view: View) -> View:
    """Return the part of ``view`` in the domain of ``family``, or the unit square if none is."""
    low, high = family.geometry.project_to_domain(view.corners)
    if (high <= low).any():
        low, high = np.zeros(2), family.geometry.project_to_domain(np.ones(2))
    x, y = np.transpose([low, high]).tolist()
    return View.parse({"x": x, "y": y})
