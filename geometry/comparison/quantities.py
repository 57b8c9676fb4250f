"""The registry of quantities that a map can show, for the page, figures and command line.

Their names are part of the scene format, so none may be removed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.cache import cached
from geometry.base.errors import InputError
from geometry.base.formatting import format_list
from geometry.base.limits import MAX_MODELS
from geometry.comparison.costs import Costs, subtract_costs
from geometry.comparison.methods import METHODS, explain_never_undefined, explain_undefined_peaks
from geometry.comparison.problem import Problem
from geometry.evidence.fia import TERM_NAMES
from geometry.evidence.terms import Fit

FIGURE_5_PANELS = ("lpr_exact", "lpr_fia", "error_fia", "relative_error_fia")
PER_MODEL_QUANTITIES = ("cost_exact", "cost_fia", *TERM_NAMES, "fit")

_MIN_LPR_MAGNITUDE = 1e-12  # a smaller LPR is rounding noise, so its relative error is NaN


class Scale(NamedTuple):
    """A colour scale. Maps with the same scale share their colours and limits."""

    label: str
    unit: str
    # "favour" is positive for the pair's first model, "error" is signed but favours neither model,
    # and "cost" belongs to a single model.
    meaning: Literal["favour", "probability", "error", "cost", "kind", "model"]


SCALES = {
    "lpr": Scale("Log posterior ratio", "nats", "favour"),
    "advantage": Scale("Difference in a term", "nats", "favour"),
    "posterior": Scale("Posterior probability", "", "probability"),
    "error": Scale("Error", "nats", "error"),
    "relative_error": Scale("Relative error", "", "error"),
    "cost": Scale("Cost", "nats", "cost"),
    "penalty": Scale("Penalty", "nats", "cost"),
    "fit": Scale("Kind of best fit", "", "kind"),
    "winner": Scale("Most probable model", "", "model"),
}


class Quantity(NamedTuple):
    """A value that is computed from `Costs` at each mean, with its label and colour scale."""

    group: str
    label: str  # {0} stands for the first model's name, and {first} for that of the pair's first
    scale: str
    compute_values: Callable[[Costs], Floats]
    explain_undefined: Callable[[Problem], str] = explain_never_undefined
    method: str = "exact"  # whose decision boundary is drawn on it

    def format_title(self, names: Sequence[str], first_index: int = 0) -> str:
        """Return ``label`` with the models' ``names`` substituted.

        ``first_index`` is the index of the pair's first model. Models beyond ``names`` are
        named by their numbers.
        """
        default_names = (f"model {index + 1}" for index in range(len(names), MAX_MODELS))
        return self.label.format(*names, *default_names, first=names[first_index])


def _iter_method_quantities(name: str) -> Iterator[tuple[str, Quantity]]:
    method = METHODS[name]
    label, explain_undefined = method.label, method.explain_undefined

    def compute_error(costs: Costs) -> Floats:
        return subtract_costs(costs.lpr(name), costs.lpr("exact"))

    def compute_relative_error(costs: Costs) -> Floats:
        magnitude = np.abs(costs.lpr(name))
        return compute_error(costs) / np.where(
            (magnitude > _MIN_LPR_MAGNITUDE) & (magnitude < np.inf), magnitude, np.nan
        )

    yield (
        f"lpr_{name}",
        Quantity(
            "Log posterior ratio",
            f"{label} LPR",
            "lpr",
            lambda costs: costs.lpr(name),
            explain_undefined,
            name,
        ),
    )
    if name != "exact":
        yield (
            f"error_{name}",
            Quantity("Error", f"{label} − exact", "error", compute_error, explain_undefined),
        )
        title = f"({label} − exact) / |{label}|"
        yield (
            f"relative_error_{name}",
            Quantity(
                "Relative error", title, "relative_error", compute_relative_error, explain_undefined
            ),
        )


def _build_cause_quantity(cause: str) -> Quantity:
    title = f"FIA error from {cause.replace('_', ' ')}"
    return Quantity(
        "FIA’s error by cause",
        title,
        "error",
        lambda costs: costs.errors()[cause],
        explain_undefined_peaks,
    )


def _build_term_quantity(term: str) -> Quantity:
    scale, title = "lpr" if term == "misfit" else "advantage", f"{term.capitalize()} difference"
    return Quantity("Terms: difference", title, scale, lambda costs: costs.advantage(term))


def _to_fit_codes(fits: Any) -> Floats:
    """Return `Fit` codes as floats, with NaN for `Fit.none`."""
    return np.where(fits == Fit.none, np.nan, fits)


def _iter_model_quantities(index: int) -> Iterator[tuple[str, Quantity]]:
    number, name = index + 1, f"{{{index}}}"
    group = f"Model {number} alone"

    def build_cost(method: str) -> Quantity:
        title = f"{METHODS[method].label} cost (−ln evidence) of {name}"
        return Quantity(group, title, "cost", lambda costs: costs.cost(method, number))

    def build_term(term: str) -> Quantity:
        scale, title = "cost" if term == "misfit" else "penalty", f"{term.capitalize()} of {name}"
        return Quantity(group, title, scale, lambda costs: getattr(costs.terms(number), term))

    yield from ((f"cost_{method}_{number}", build_cost(method)) for method in ("exact", "fia"))
    yield from ((f"{term_name}_{number}", build_term(term_name)) for term_name in TERM_NAMES)
    title = f"Kind of best fit of {name}"
    yield (
        f"fit_{number}",
        Quantity(
            group, title, "fit", lambda costs: _to_fit_codes(costs.models[index].local_terms.fit)
        ),
    )


# Every map that is not about one method or one model.
MAPS: dict[str, Quantity] = {
    "posterior": Quantity("Probability", "Probability of {first}", "posterior", Costs.posterior),
    "winner": Quantity("Probability", "Most probable model", "winner", Costs.winner),
    **{
        f"error_{cause}": _build_cause_quantity(cause)
        for cause in ("far_end", "rival_peak", "peak_shape")
    },
    **{term: _build_term_quantity(term) for term in TERM_NAMES},
}


def get_quantities(model_count: int = MAX_MODELS) -> dict[str, Quantity]:
    """Return the quantities, by name, of a scene with ``model_count`` models."""
    return _build_quantities(model_count, tuple(METHODS), tuple(MAPS))


@cached
def _build_quantities(
    model_count: int, methods: tuple[str, ...], maps: tuple[str, ...]
) -> dict[str, Quantity]:
    return dict(
        [
            *(entry for name in methods for entry in _iter_method_quantities(name)),
            *((name, MAPS[name]) for name in maps),
            *(entry for index in range(model_count) for entry in _iter_model_quantities(index)),
        ]
    )


QUANTITIES = get_quantities(2)  # those available in every scene


def get_quantity(name: str, model_count: int = MAX_MODELS) -> Quantity:
    """Return the quantity ``name``, or raise `InputError` if ``model_count`` models lack it."""
    if name in (quantities := get_quantities(model_count)):
        return quantities[name]
    if name in get_quantities():
        raise InputError(f"{name} is about a model that this scene lacks: it has {model_count}")
    raise InputError(f"unknown quantity {name!r:.60}; `occam-canvas quantities` lists them")


def describe_undefined(problem: Problem, names: Iterable[str]) -> str:
    """Return a line that says which of ``names`` are undefined for ``problem``, and why.

    ``names`` may be methods or quantities. The line is empty if all are defined.
    """
    labels_by_reason: dict[str, dict[str, None]] = {}
    for name in names:
        method = METHODS.get(name.removeprefix("relative_").partition("_")[2]) or METHODS.get(name)
        entry = method or get_quantities().get(name)
        if entry and (reason := entry.explain_undefined(problem)):
            labels_by_reason.setdefault(reason, {})[
                method.label if method else get_quantity(name).group
            ] = None
    return " ".join(
        f"{format_list(labels)} {'is' if len(labels) == 1 else 'are'} {reason}."
        for reason, labels in labels_by_reason.items()
    )
