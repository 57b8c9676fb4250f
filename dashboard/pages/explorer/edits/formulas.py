"""The inputs of a typed model: its formulas, its density, and a row for each symbol in them.

A row's inputs are ``value.NAME`` for a constant or ``prior.NAME`` for a parameter, plus
``low.NAME`` and ``high.NAME``.
"""

from collections.abc import Mapping

from geometry import InputError, Scene
from geometry.base.errors import prefix_error_field
from geometry.editing import parameter_settings
from geometry.files.text_input import parse_number_input
from geometry.formulas.functions import INFINITY_NAMES
from geometry.formulas.source import Constant, Parameter
from geometry.formulas.source_parser import FLAT, JEFFREYS


def format_symbol_rows(scene: Scene, index: int) -> dict[str, dict[str, str]]:
    """Return the input texts of each constant and parameter that a model uses.

    Parameters
    ----------
    scene : Scene
    index : int
        The model's index in ``scene.models``.

    Returns
    -------
    dict of str to dict of str to str
        For each symbol, "low", "high", and either "value" (a constant) or "prior" (a
        parameter). An infinite bound is "".
    """
    model, rows = scene.models[index], {}
    if not (source := model.source):
        return {}
    for constant in source.constants:
        texts = (repr(value).removesuffix(".0") for value in (constant.value, *constant.range))
        rows[constant.name] = dict(zip(("value", "low", "high"), texts, strict=True))
    for parameter in source.parameters:
        low, high = (
            bound * (bound.lower().strip("+-− ") not in INFINITY_NAMES)
            for bound in parameter.range or ("", "")
        )
        rows[parameter.name] = {"prior": parameter.prior or "", "low": low, "high": high}
    return {
        name: rows[name]
        for name in parameter_settings.list_used_names(model, scene.predefined_names)
        if name in rows
    }


def with_formula_texts(scene: Scene, index: int, input_texts: Mapping[str, str]) -> Scene:
    """Return a copy of `scene` with a model's formulas, density and symbol rows updated.

    Parameters
    ----------
    scene : Scene
    index : int
        The model's index in ``scene.models``.
    input_texts : mapping of str to str
        The new texts, keyed by input name.

    Returns
    -------
    Scene

    Raises
    ------
    InputError
        If a text is invalid, or the density is empty.
    """
    model = scene.models[index]
    source, prior = model.source, input_texts.get("density", model.prior)
    texts = {name: text for name, text in input_texts.items() if source and name in source.texts}
    if not prior.strip():
        raise InputError("type a density, or choose another spread")
    with prefix_error_field(f"models.{index}"):
        source = source and source.with_texts(source.texts | texts)
    if source and (texts or (prior != model.prior and not model.shape)):
        scene = parameter_settings.replace_formulas(scene, index, source, prior)
    elif prior != model.prior:
        scene = scene.with_model(index, model.replace(prior=prior))
    for name, row in format_symbol_rows(scene, index).items():
        if changes := {
            key: input_texts[input_name]
            for key in row
            if (input_name := f"{key}.{name}") in input_texts
        }:
            update_symbol = _with_parameter if "prior" in row else _with_constant
            scene = update_symbol(scene, index, name, row | changes)
    return scene


def _with_parameter(scene: Scene, index: int, name: str, row: dict[str, str]) -> Scene:
    low, high, prior = (row[key].strip() for key in ("low", "high", "prior"))
    bounds = (
        (row["low"] if low else "-inf", row["high"] if high else "inf") if low or high else None
    )
    has_no_prior = prior.lower() in ("", "uniform", FLAT, JEFFREYS)
    parameter = Parameter.parse(
        {"name": name, "range": bounds, "prior": None if has_no_prior else row["prior"]}
    )
    return parameter_settings.with_parameter(scene, index, parameter)


def _with_constant(scene: Scene, index: int, name: str, row: dict[str, str]) -> Scene:
    value, *bounds = (parse_number_input(row[key][:500], "") for key in ("value", "low", "high"))

    def update_constant(constant: Constant) -> Constant:
        return constant.replace(value=value, range=bounds)

    model_indices = parameter_settings.list_sharing_models(scene.models, index, name)
    return scene.replace(
        models=parameter_settings.update_constant(
            scene.models, model_indices, name, update_constant
        )
    )
