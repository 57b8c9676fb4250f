"""Keep a typed model's constants and parameters consistent with its formulas.

A setting that the user made persists across formula edits: an unused constant stays in the list,
and an unused parameter is saved in ``spare``. A supplied setting, as the model's `Provenance`
records, is dropped once it is unused, and a supplied range is reset when its formulas are replaced.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from geometry.base.errors import InputError, prefix_error_field
from geometry.comparison.model import Model
from geometry.editing.default_ranges import list_default_ranges
from geometry.editing.provenance import (
    FormulaComparison,
    mark_as_set,
    record_replacement,
    update_provenance,
)
from geometry.editing.rounding import round_significant
from geometry.evidence.quadrature.law_shape import LawShape
from geometry.formulas.source import MAX_CONSTANTS, MAX_PARAMETERS, Constant, ModelSource, Parameter
from geometry.formulas.source_parser import NAMED_PRIORS, parse_density, parse_source
from geometry.scene.scene import Scene

# Tried in order for a new name until the model is valid. The later ones suit 1/u, log(u) and sums
# of probabilities.
_DEFAULT_VALUES = (1.0, 0.5, 0.1)
_DEFAULT_RANGES = (("0", "1"), ("1", "2"), ("0", "0.1"))
_DEFAULT_PARAMETER_NAMES = ("t", "u")


def list_used_names(model: Model, reserved_names: tuple[str, ...] = ()) -> list[str]:
    """List the constants and parameters that the texts of ``model`` use, in order of use.

    ``reserved_names`` are those that the scene defines, such as the conditions' name.
    """
    if not model.source:
        return []
    try:
        names = [name for name, _ in parse_source(model.source, reserved_names).iter_user_names()]
        if model.prior not in NAMED_PRIORS and not model.shape:
            with prefix_error_field("prior"):
                density = parse_density(model.prior, model.source).names
            names += [name for name in density if name not in ("x", "y", *reserved_names)]
    except InputError:
        if not model.shape:
            raise
        return [*model.source.names]  # with a stored shape, the text need not parse
    return [*dict.fromkeys([*names, *(parameter.name for parameter in model.source.parameters)])]


def apply_first_valid_model(
    scene: Scene, index: int, models: Iterable[Model], preferred: Iterable[Model] = ()
) -> Scene:
    """Return ``scene`` with the first valid candidate as its model ``index``.

    Parameters
    ----------
    scene : Scene
    index : int
    models : iterable of Model
        Candidates, in order.
    preferred : iterable of Model
        Candidates that are tried before ``models``, and whose errors are ignored.

    Raises
    ------
    InputError
        That of the first of ``models``, if no candidate is valid.
    """
    for model in dict.fromkeys(preferred):
        with suppress(InputError):
            return scene.with_model(index, model)
    errors = []
    for model in dict.fromkeys(models):
        try:
            return scene.with_model(index, model)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def replace_formulas(scene: Scene, index: int, source: ModelSource, prior: str) -> Scene:
    """Replace a model's formulas and prior, and give each new name a default setting.

    Parameters
    ----------
    scene : Scene
    index : int
        The model to change.
    source : ModelSource
        The new formulas, with the existing settings.
    prior : str
        A named prior, or a density formula.
    """
    old = scene.models[index]
    comparison = FormulaComparison(old, source, scene.predefined_names)
    old = update_provenance(old, formulas=comparison.supplied_formulas)

    with prefix_error_field(f"models.{index}"):
        candidates = [
            _reconcile_settings(old, source, prior, scene.predefined_names, *defaults)
            for defaults in zip(_DEFAULT_VALUES, _DEFAULT_RANGES, strict=True)
        ]
    # If no default range is valid, the visible ranges stay, or the error is about them.
    reset_candidates = (
        reset
        for candidate in candidates
        for reset in _reset_expired_ranges(scene, candidate, comparison.expired_names)
    )
    scene = apply_first_valid_model(scene, index, candidates, preferred=reset_candidates)
    return scene if comparison.is_revision else record_replacement(scene, index)


def _reset_expired_ranges(
    scene: Scene, model: Model, expired_names: Collection[str]
) -> Iterator[Model]:
    """Yield ``model`` with each combination of default ranges for its expired, supplied names."""
    source, supplied = model.source, model.provenance.settings
    assert source
    expired = [setting for setting in supplied if setting.name in expired_names]
    if not expired:
        return
    # A shared constant, such as a delay, describes the study and not this model.
    constants = [
        Constant.parse({"name": constant.name, "value": constant.value})
        if constant in expired and not constant.shared
        else constant
        for constant in source.constants
    ]
    formulas = [
        formula.node
        for formula in parse_source(source, scene.predefined_names).predictions.values()
    ]
    choices = [
        [
            Parameter(name=parameter.name, range=ends)
            for ends in (
                _DEFAULT_RANGES
                if parameter.name in _DEFAULT_PARAMETER_NAMES
                else list_default_ranges(parameter.name, formulas, scene.conditions)
            )
        ]
        if parameter in expired
        else [parameter]
        for parameter in source.parameters
    ]
    spare = [setting for setting in source.spare or () if setting not in expired]
    for free in product(*choices):
        renewed = zip((*source.parameters, *source.constants), (*free, *constants), strict=True)
        settings = [new for old, new in renewed if old in supplied]
        settings += [setting for setting in spare if setting in supplied]
        reset = _with_parameters(model, source.replace(constants=constants), free, spare)
        reset = update_provenance(reset, settings=settings)
        assert reset.source
        # Reconcile again, to drop the constants of a distribution that was reset.
        yield _reconcile_settings(
            reset,
            reset.source,
            reset.prior,
            scene.predefined_names,
            _DEFAULT_VALUES[0],
            _DEFAULT_RANGES[0],
        )


def _reconcile_settings(
    old: Model,
    source: ModelSource,
    prior: str,
    reserved_names: tuple[str, ...],
    default_value: float,
    default_range: tuple[str, str],
) -> Model:
    """Return ``old`` with ``source`` and ``prior``, and a setting for each name that they use."""
    supplied = [*old.provenance.settings]
    existing = {constant.name: constant for constant in source.constants}
    # A default constant named `cot` must not turn a new `cot(t)` into a product.
    unchanged_names = _find_names_in_unchanged_texts(old, source)
    constants = {
        name: constant
        for name, constant in existing.items()
        if len(name) == 1 or name in unchanged_names or constant not in supplied
    }
    spare = {setting.name: setting for setting in source.spare or ()}
    parameters = {
        name: setting
        for name, setting in spare.items()
        if isinstance(setting, Parameter) and name not in constants
    }
    parameters |= {parameter.name: parameter for parameter in source.parameters}
    with prefix_error_field("source"):
        texts_only = source.replace(parameters=(), constants=(), spare=None)
        parsed = parse_source(
            texts_only,
            reserved_names,
            extra_names=(
                *constants,
                *parameters,
                *(name for name in "t" if name not in (*constants, *reserved_names)),
            ),
        )
        used = [*dict.fromkeys(name for name, _ in parsed.iter_user_names())]
        order = [*(parameter.name for parameter in source.parameters), *parameters]
        free = [parameters[name] for name in dict.fromkeys(order) if name in used]
        for name in _DEFAULT_PARAMETER_NAMES:
            if (
                name in used
                and name not in (*parameters, *constants)
                and len(free) < MAX_PARAMETERS
            ):
                free.append(Parameter(name=name, range=default_range))
                supplied.append(free[-1])
        free = _sort_by_dependency(sorted(free, key=lambda parameter: parameter.name == "u"))
        spare |= {
            name: parameter
            for name, parameter in parameters.items()
            if not (parameter in free or parameter in supplied)
        }
        unused = [setting for setting in spare.values() if setting not in free]
        model = _with_parameters(
            old.replace(shape=None, prior=prior),
            source.replace(constants=[*constants.values()]),
            free,
            unused,
        )
    assert model.source
    needed = [
        name
        for name in list_used_names(model, reserved_names)
        if name not in (parameter.name for parameter in free)
    ]
    for name in set(needed) & parameters.keys():
        raise InputError(f"{name} is a parameter that the predictions do not use", "source")
    model_constants = [
        existing.get(name) or Constant.parse({"name": name, "value": default_value})
        for name in needed
    ]
    if len(model_constants) > MAX_CONSTANTS:
        raise InputError(f"a model is limited to {MAX_CONSTANTS} constants", "source")
    supplied += [constant for constant in model_constants if constant.name not in existing]
    model_constants += [
        constant for constant in constants.values() if constant not in (*model_constants, *supplied)
    ]
    source = model.source.replace(constants=model_constants[:MAX_CONSTANTS])
    present = dict.fromkeys([*source.parameters, *source.constants, *(source.spare or ())])
    settings = [setting for setting in present if setting in supplied]
    return update_provenance(model.replace(source=source), settings=settings)


def _find_names_in_unchanged_texts(old: Model, source: ModelSource) -> set[str]:
    if not old.source:
        return set()
    with suppress(InputError):
        unchanged_fields = {
            field for field, text in source.texts.items() if old.source.texts.get(field) == text
        }
        return {
            name
            for name, field in parse_source(old.source).iter_user_names()
            if field in unchanged_fields
        }
    return set()


def _sort_by_dependency(free: list[Parameter]) -> list[Parameter]:
    """Order parameters so that only the second one's range depends on the other."""
    if len(free) != MAX_PARAMETERS or not free[0].range:
        return free
    ends = ModelSource(x=free[0].range[0], y=free[0].range[1])
    with suppress(InputError):
        if any(
            name == free[1].name
            for name, _ in parse_source(ends, extra_names=(free[1].name,)).iter_user_names()
        ):
            return free[::-1]
    return free


def _with_parameters(
    model: Model,
    source: ModelSource,
    free: Sequence[Parameter],
    spare: Sequence[Parameter | Constant],
) -> Model:
    """Return ``model`` with ``source``, in which ``free`` and ``spare`` replace those settings."""
    spare_settings = tuple(spare[-MAX_CONSTANTS:]) or None
    return model.replace(source=source.replace(parameters=free, spare=spare_settings))


def with_parameter(scene: Scene, index: int, parameter: Parameter) -> Scene:
    """Return ``scene`` with the range or distribution of ``parameter`` in model ``index``.

    A first distribution replaces the range, unless the model needs the range. The range is
    saved in ``spare``, and restored when the distribution is deleted.
    """
    model = scene.models[index]
    source = model.source
    assert source
    current = next(item for item in source.parameters if item.name == parameter.name)
    spare = {setting.name: setting for setting in source.spare or ()}

    def apply_parameter(new: Parameter, unused: Iterable[Parameter | Constant]) -> Scene:
        free = [new if item is current else item for item in source.parameters]
        changed = _with_parameters(model.replace(shape=None), source, free, [*unused])
        assert changed.source
        marked = model if new is spare.get(new.name) else mark_as_set(model, new)
        return replace_formulas(
            scene.with_model(index, marked), index, changed.source, changed.prior
        )

    if parameter.prior and not current.prior and parameter.range == current.range:
        with suppress(InputError):
            return apply_parameter(
                parameter.replace(range=None), (spare | {current.name: current}).values()
            )
    saved = spare.get(parameter.name)
    if not (parameter.prior or parameter.range) and isinstance(saved, Parameter):
        parameter = saved
    return apply_parameter(parameter, spare.values())


def toggle_free_parameter(scene: Scene, index: int, name: str) -> Scene:
    """Convert ``name`` in model ``index`` from a constant to a free parameter, or the reverse.

    The previous setting is saved, so toggling again restores it.
    """
    model = scene.models[index]
    source = model.source
    if not source or name not in source.names:
        raise InputError(f"this model has no {name[:40]}")
    settings: list[Parameter | Constant] = [*source.parameters, *source.constants]
    current = next(setting for setting in settings if setting.name == name)
    saved = [
        setting
        for setting in source.spare or ()
        if setting.name == name and type(setting) is not type(current)
    ]
    spare = [*(setting for setting in source.spare or () if setting.name != name), current]
    others = [constant for constant in source.constants if constant is not current]

    def build_candidate(new: Parameter | Constant) -> Model:
        free = [
            setting
            for setting in (*source.parameters, new)
            if setting.name != name or setting is new
        ]
        with prefix_error_field(f"models.{index}.source"):
            candidate = _with_parameters(
                model.replace(shape=None),
                source.replace(constants=others),
                _sort_by_dependency(
                    [setting for setting in free if isinstance(setting, Parameter)]
                ),
                spare,
            )
            assert candidate.source
            constants = [*others, new] if isinstance(new, Constant) else others
            candidate = candidate.replace(source=candidate.source.replace(constants=constants))
            return candidate if new in saved else mark_as_set(candidate, new)

    proposed = (
        _propose_parameters(current)
        if isinstance(current, Constant)
        else _propose_constants(scene, index, name)
    )
    return apply_first_valid_model(scene, index, map(build_candidate, [*saved, *proposed]))


def _propose_parameters(constant: Constant) -> Iterator[Parameter]:
    """Yield parameters that could replace ``constant``, with the preferred range first."""
    value = constant.value
    for ends in (
        constant.range,
        (0, 1),
        sorted([value / 2, value]),
        sorted([0.9 * value, value or 0.1]),
    ):
        yield Parameter.parse({"name": constant.name, "range": [f"{end:.12g}" for end in ends]})


def _propose_constants(scene: Scene, index: int, name: str) -> Iterator[Constant]:
    """Yield a constant at the prior median of ``name``, with a slider over most of the prior."""
    model, shape = scene.models[index], scene.shapes[index]
    if not isinstance(shape, LawShape):
        yield Constant.parse({"name": name, "value": 1})
        return
    values = shape.parameter_samples[[parameter.name for parameter in model.parameters].index(name)]
    low, median, high = np.quantile(
        values, [0.001, 0.5, 0.999] if shape.law.has_finite_ranges else [0.025, 0.5, 0.975]
    )
    decimals = 1 - int(np.floor(np.log10((high - low) / 2)))
    low, median, high = (round_significant(round(value, decimals)) for value in (low, median, high))
    yield Constant.parse({"name": name, "value": median, "range": (low, high)})


def find_constants_by_name(models: Sequence[Model], name: str) -> dict[int, Constant]:
    """Return each model's constant called ``name``, by the model's index."""
    constant_lists = (model.source.constants if model.source else () for model in models)
    return {
        index: constant
        for index, constants in enumerate(constant_lists)
        for constant in constants
        if constant.name == name
    }


def list_sharing_models(models: Sequence[Model], index: int, name: str) -> list[int]:
    """List the indices of the models that share constant ``name`` with model ``index``, and it."""
    constants = find_constants_by_name(models, name)
    return [
        other
        for other, constant in constants.items()
        if other == index or (constant.shared and constants[index].shared)
    ]


def update_constant(
    models: Sequence[Model],
    indices: Iterable[int],
    name: str,
    change: Callable[[Constant], Constant],
) -> list[Model]:
    """Apply a change to one constant in several models, and mark it as set by the user.

    Parameters
    ----------
    models : sequence of Model
    indices : iterable of int
        The models to change. Each must have the constant.
    name : str
        The constant's name.
    change : callable
        Maps the old `Constant` to the new one.

    Returns
    -------
    list of Model
        All of ``models``. One whose constant changes value loses its stored shape.
    """
    changed = [*models]
    for index in indices:
        source = models[index].source
        assert source
        constants = [
            change(constant) if constant.name == name else constant for constant in source.constants
        ]
        is_moved = [constant.value for constant in constants] != [*source.constant_values.values()]
        shape = None if is_moved else models[index].shape
        model = models[index].replace(shape=shape, source=source.replace(constants=constants))
        changed[index] = mark_as_set(
            model, next(constant for constant in constants if constant.name == name)
        )
    return changed


def with_sharing(scene: Scene, index: int, name: str, is_shared: bool) -> Scene:
    """Share constant ``name`` of model ``index`` with all models that have it, or unshare it."""
    constants = find_constants_by_name(scene.models, name)
    if index not in constants:
        raise InputError(f"this model has no constant {name[:40]}")
    if is_shared:
        common = constants[index].replace(shared=True)
        return scene.replace(
            models=update_constant(scene.models, constants, name, lambda _: common)
        )
    sharing = list_sharing_models(scene.models, index, name)
    unshared = sharing if len(sharing) == 2 else [index]
    return scene.replace(
        models=update_constant(
            scene.models, unshared, name, lambda constant: constant.replace(shared=False)
        )
    )
