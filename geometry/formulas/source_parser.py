"""Parse all of a model's formulas together, so that a name has one meaning throughout."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from geometry.base.errors import InputError, prefix_error_field
from geometry.formulas.distributions import (
    SymbolicDistribution,
    parse_distribution,
    resolve_distribution_name,
)
from geometry.formulas.grammar import Formula, parse_formula
from geometry.formulas.source import ModelSource

JEFFREYS, FLAT, AREA = "jeffreys", "flat", "area"  # the priors that need no formula
NAMED_PRIORS = (JEFFREYS, FLAT, AREA)
SIGMA = "sigma"  # the noise's standard deviation, unless the model declares this name


class ParsedSource(NamedTuple):
    """The parsed formulas of a model, keyed by the path of the field that stores each."""

    predictions: dict[str, Formula]
    ranges: dict[str, Formula]
    distributions: dict[str, SymbolicDistribution]
    supplied_names: tuple[
        str, ...
    ]  # names that are neither constants nor parameters, such as x and y

    def iter_user_names(self) -> Iterator[tuple[str, str]]:
        """Yield (name, field) for each use of a name that the user must define."""
        return (usage for usage in self.iter_names() if usage[0] not in self.supplied_names)

    def iter_names(self) -> Iterator[tuple[str, str]]:
        """Yield (name, field) for each name in each formula."""
        formulas = [*self.predictions.items(), *self.ranges.items()]
        for field, distribution in self.distributions.items():
            formulas += [(field, argument) for argument in distribution.arguments]
        for field, formula in formulas:
            yield from ((name, field) for name in formula.names)


def parse_source(
    source: ModelSource, supplied_names: tuple[str, ...] = (), extra_names: tuple[str, ...] = ()
) -> ParsedSource:
    """Parse the predictions, ranges and priors of ``source``.

    The formula for x may use y, or that for y use x.

    Parameters
    ----------
    source : ModelSource
    supplied_names : tuple of str
        Names that the scene defines.
    extra_names : tuple of str
        Names to treat as declared, although ``source`` does not list them yet.

    Raises
    ------
    InputError
        If a formula is malformed. Its ``field`` is the formula's path.
    """
    supplied_names = tuple(
        name
        for name in supplied_names
        if name != SIGMA or name not in (*source.names, *extra_names)
    )
    known_names, predictions, ranges, distributions = (
        (*source.names, *supplied_names, *extra_names),
        {},
        {},
        {},
    )
    declared = [*(parameter.name for parameter in source.parameters), *extra_names]
    axes = tuple(
        axis for axis in "xy" if source.law is None and axis not in (*declared, *supplied_names)
    )
    variables = (*supplied_names, *("t" if "t" in declared else ""))
    for field, text in source.texts.items():
        with prefix_error_field(field):
            other_axes = tuple(axis for axis in axes if axis != field)
            formula = parse_formula(
                strip_left_side(text, field), (*variables, *other_axes), known_names
            )
        predictions[field], known_names = formula, (*known_names, *formula.names)
    for index, parameter in enumerate(source.parameters):
        for side, text in enumerate(parameter.range or ()):
            with prefix_error_field(field := f"parameters.{index}.range.{side}"):
                ranges[field] = parse_formula(text, (), source.names)
        if parameter.prior:
            with prefix_error_field(field := f"parameters.{index}.prior"):
                distributions[field] = parse_distribution(parameter.prior, source.names)
    return ParsedSource(predictions, ranges, distributions, (*supplied_names, *axes))


def strip_left_side(text: str, field: str) -> str:
    """Remove a leading ``y =`` or ``y(t) =`` from ``text``, the formula for ``field``."""
    left = re.match(r"\s*(\w+)\s*(\([\w ,]*\))?\s*=", text)
    if left and {left[1].lower(), field} == {"x", "y"}:
        raise InputError(f"this is the formula for {field}, not for {left[1]}")
    return text[left.end() :] if left else text


def parse_density(text: str, source: ModelSource | None) -> Formula:
    """Parse a prior density: a formula in x, y and the names that ``source`` declares."""
    known_names = source.names if source else ()
    word = text.partition("(")[0].strip()
    if len(word) > 1 and word not in known_names and resolve_distribution_name(word):
        raise InputError(
            f"a density is a formula, such as exp(-t^2/2); for {word[:40]}, give a parameter that "
            "distribution"
        )
    return parse_formula(text, ("x", "y", *("t" if "t" in known_names else "")), known_names)
