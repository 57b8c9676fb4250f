"""The explorer's forms: the title, the model list, the active model, the data and the display."""

import math
from contextlib import suppress

import numpy as np
from markupsafe import Markup

from dashboard.figures.templates import TEMPLATES
from dashboard.pages.explorer.edits.data import ROW_KIND_LABELS
from dashboard.pages.explorer.edits.formulas import format_symbol_rows
from dashboard.pages.explorer.edits.inputs import collapse_equal_values, format_input_value
from dashboard.pages.explorer.view_state import ViewState, render_macro
from geometry import PRESETS, Scene
from geometry.base.cache import cached
from geometry.base.errors import BudgetExceededError
from geometry.base.limits import MAX_MODELS, MAX_SHARED_ROWS
from geometry.comparison.quantities import SCALES, get_quantity
from geometry.editing import remove_fill
from geometry.editing.conditions import has_name_in_formulas
from geometry.editing.parameter_settings import find_constants_by_name, list_sharing_models
from geometry.editing.rounding import round_significant
from geometry.editing.strokes import MAX_SPARSE_POINTS
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.families import FAMILIES
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.files.text_input import format_data_texts
from geometry.formulas.distributions import DISTRIBUTION_SIGNATURES
from geometry.formulas.functions import FUNCTIONS
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.formulas.source_parser import AREA, FLAT, JEFFREYS, NAMED_PRIORS
from geometry.scene.descriptions import describe_flat_prior, describe_model
from geometry.scene.presets import PRESET_GROUPS, load_preset, read_preset_heading
from geometry.scene.sharing import describe_link_data
from geometry.shapes.kinds import PlaneShape

_SLIDER_MAX_N = 10_000  # unless a larger n has been typed
_DENSITY_POINT_COUNT = 48  # in a density's thumbnail


def _format_prior_probability(probability: float) -> str:
    """Format a percentage: in full if it was typed, and to 3 digits if computed, such as 1/3."""
    is_typed = round_significant(probability, 13) == round_significant(probability, 5)
    digits = 5 if is_typed or probability > 0.999 else 3
    return f"{100 * probability:.{digits}g}%"


@cached
def _build_density_path(shape: PlaneShape, index: int, design: tuple[float, ...]) -> str:
    """Return the marginal prior of parameter `index` as SVG path data in a 100 × 100 view box."""
    assert isinstance(shape, LawShape)
    prior, fractions = (
        shape.integrals.compute_prior(design),
        (np.arange(_DENSITY_POINT_COUNT) + 0.5) / _DENSITY_POINT_COUNT,
    )
    low, high = prior.choose_plot_range(index)
    density = prior.evaluate_marginal(index, low + (high - low) * fractions)[1]
    heights = np.minimum(
        density / (density[1:-1].max() or 1), 1.1
    )  # clipped, so that a pole does not flatten the curve
    points = (f"{100 * x:.0f} {100 - 90 * y:.0f}" for x, y in zip(fractions, heights, strict=True))
    return f"M1 100L{'L'.join(points)}L99 100"


def _build_symbol_rows(scene: Scene, index: int) -> dict[str, dict[str, object]]:
    """Return each symbol's texts, plus a parameter's density or a constant's step and sharing."""
    rows: dict[str, dict[str, object]] = {
        name: {**row} for name, row in format_symbol_rows(scene, index).items()
    }
    shape = scene.specs[index].shape
    for parameter_index, parameter in enumerate(scene.models[index].parameters):
        with suppress(BudgetExceededError):
            rows[parameter.name]["density"] = _build_density_path(
                shape, parameter_index, tuple(scene.trials)
            )
    for name, row in rows.items():
        if "value" not in row:
            continue
        width = float(str(row["high"])) - float(str(row["low"]))
        row["step"] = 10.0 ** math.floor(math.log10(width / 100))
        if len(find_constants_by_name(scene.models, name)) > 1:
            row["shared"] = len(list_sharing_models(scene.models, index, name)) > 1
    return rows


def _is_note_outdated(scene: Scene) -> bool:
    """Return whether the scene has a preset's note but no longer that preset's inputs."""

    def collect_inputs(candidate: Scene) -> object:
        models = [(model.shape, model.source, model.prior) for model in candidate.models]
        return (
            models,
            candidate.n,
            candidate.noise,
            candidate.prior,
            candidate.data and candidate.data.means.round(9).tolist(),
        )

    originals = (
        load_preset(name)
        for name in PRESETS
        if scene.note and read_preset_heading(name).note == scene.note
    )
    return any(collect_inputs(original) != collect_inputs(scene) for original in originals)


def _format_conditions(scene: Scene) -> str:
    conditions = scene.conditions
    texts = scene.plane_labels if conditions == PLANE_CONDITIONS else conditions.texts
    separator = "; " if any("," in text for text in texts) else ", "
    return f"{conditions.name} = " * bool(conditions.name) + separator.join(texts)


def _format_data_rows(scene: Scene) -> list[tuple[str, str]]:
    """Return each condition's label and typed data, or [] if the data came from a table."""
    data = scene.data
    if data and not (data.is_typed and scene.is_compatible_with(data)):
        return []
    texts = format_data_texts(data, scene.noise, len(scene.conditions))
    return [*zip(scene.condition_labels, texts, strict=True)]


def _get_sigma_texts(scene: Scene) -> tuple[str, str]:
    """Return the σ input's text and placeholder. The text is empty unless σ is known."""
    family, data = scene.family, scene.data
    if isinstance(family, EstimatedGaussian):
        return "", f"≈ {format_input_value(collapse_equal_values(family.estimated_sigma), 3)}"
    if isinstance(family, Gaussian) and (
        family.is_stated or (data and data.estimate_noise is False)
    ):
        return format_input_value(collapse_equal_values(family.sigma)), "unknown"
    return "", "unknown" if data else "1"


def _list_prior_choices(scene: Scene, index: int) -> tuple[dict[str, str], str]:
    """Return the labels of the priors available within model `index`, and the selected key."""
    model, dimension = scene.models[index], scene.shapes[index].dimension
    if not dimension or any(parameter.prior for parameter in model.parameters):
        return {}, ""
    flat_label = "F" + describe_flat_prior(model.replace(prior=FLAT))[1:]
    choices = {JEFFREYS: "Jeffreys’", FLAT: flat_label}
    if model.supports_area_prior:
        choices[AREA] = "Flat in x and y"
    if dimension == 1 or model.parameters:
        choices["density"] = "A density…"
    if model.prior not in NAMED_PRIORS:
        return choices, "density"
    if model.is_flat_by_area:
        return choices, AREA
    return choices, JEFFREYS if model.prior == JEFFREYS else FLAT


def _render_list_macro(macro: str, scene: Scene, **values: object) -> Markup:
    return render_macro("frame/lists", macro, scene=scene, **values)


def render_model_form(scene: Scene, view_state: ViewState) -> dict[str, Markup]:
    """Render the active model's form, keyed by element id."""
    index, name = scene.colours.index(view_state.model), scene.conditions.name
    (prior_choices, selected_prior), source = (
        _list_prior_choices(scene, index),
        scene.models[index].source,
    )
    is_one_law = source and isinstance(source.law, str) and len(scene.conditions) > 1
    form = _render_list_macro(
        "definition",
        scene,
        index=index,
        rows=_build_symbol_rows(scene, index),
        prior_choices=prior_choices,
        selected_prior=selected_prior,
        ignores_level=name and is_one_law and not has_name_in_formulas(scene.models[index], name),
    )
    return {"definition": form}


def render_data_form(scene: Scene, has_table: bool) -> dict[str, Markup]:
    """Render the data form, keyed by element id. `has_table` is whether the page has the file."""
    data = scene.data
    form = _render_list_macro(
        "study",
        scene,
        conditions=_format_conditions(scene),
        rows=_format_data_rows(scene),
        max_n=min(scene.noise.max_n, max(_SLIDER_MAX_N, scene.trials.max())),
        can_share=data
        and data.count <= MAX_SHARED_ROWS
        and (data.key or not data.drop_units().has_units),
        has_table=has_table,
        sigma=_get_sigma_texts(scene),
    )
    return {"study": form}


def render_all_forms(scene: Scene, view_state: ViewState, has_table: bool) -> dict[str, Markup]:
    """Render every form of the explorer.

    Parameters
    ----------
    scene : Scene
    view_state : ViewState
        Selects the active model and the colour scales to list.
    has_table : bool
        Whether the page holds the file that the scene's data came from.

    Returns
    -------
    dict of str to Markup
        HTML keyed by element id.
    """
    limit_texts = {
        setting.scale: format_input_value(setting.limit) for setting in scene.colour_limits
    }
    scales = {get_quantity(name).scale for name in view_state.list_map_names(scene) or scene.panels}
    limits = {
        name: (scale.label, limit_texts.get(name, ""))
        for name, scale in SCALES.items()
        if name in {*scales, *limit_texts} and scale.meaning in ("favour", "error", "cost")
    }
    examples = {
        title: {name: read_preset_heading(name).title for name in names}
        for title, names in PRESET_GROUPS.items()
    }
    active_index, can_add = scene.colours.index(view_state.model), len(scene.models) < MAX_MODELS
    return (
        render_model_form(scene, view_state)
        | render_data_form(scene, has_table)
        | {
            "about": _render_list_macro(
                "about", scene, examples=examples, is_note_outdated=_is_note_outdated(scene)
            ),
            "models": _render_list_macro("models", scene, active=active_index, can_add=can_add),
            "display": _render_list_macro("display", scene, view_state=view_state, limits=limits),
            "share-fields": _render_list_macro(
                "share_fields",
                scene,
                link_text=describe_link_data(scene.data) if scene.data else "",
            ),
        }
    )


TEMPLATES.filters |= {
    "collapse_equal": collapse_equal_values,
    "names_by_colour": lambda scene: {
        colour + 1: scene.names[index] for index, colour in enumerate(scene.colours)
    },
    "prior_text": _format_prior_probability,
    "labels_by_name": lambda families: {name: families[name].text.label for name in families},
    "log10": lambda value: round(math.log10(value), 4),
    "numbered": lambda names: dict(enumerate(names, 1)),
    "input_text": format_input_value,
    "unfilled": remove_fill,
}
TEMPLATES.globals |= {
    "FAMILIES": FAMILIES,
    "FEW_POINTS": MAX_SPARSE_POINTS,
    "FORMS": DISTRIBUTION_SIGNATURES,
    "FUNCTIONS": FUNCTIONS,
    "ROW_KIND_LABELS": ROW_KIND_LABELS,
    "describe_model": describe_model,
}
