"""A model as predictions μ(θ) and a prior on θ.

Integrals run over coordinates that fill a rectangle. They are the parameters themselves, except
that where the second's range depends on the first, its coordinate is the position in that range.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from geometry.base.arrays import Floats, to_xy
from geometry.base.cache import cached
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.formatting import format_list, format_number
from geometry.formulas.algebra import parse_and_substitute
from geometry.formulas.distributions import Distribution
from geometry.formulas.grammar import Formula
from geometry.formulas.log_space import evaluate_in_log_space
from geometry.formulas.nodes import Node, evaluate_nodes, make_call, make_leaf, substitute_names
from geometry.formulas.source import PLANE_CONDITIONS, Conditions, ModelSource
from geometry.formulas.source_parser import (
    AREA,
    FLAT,
    JEFFREYS,
    NAMED_PRIORS,
    SIGMA,
    ParsedSource,
    parse_density,
    parse_source,
)
from geometry.shapes.pieces import Pieces

COORDINATE_NAMES = ("#0", "#1")  # cannot collide with a name in a formula


class FreeParameter(NamedTuple):
    """A parameter of a law, and the coordinate over which it is integrated.

    Attributes
    ----------
    value : Node
        The parameter as an expression in the coordinates.
    cuts : (count,) array
        The ends of the coordinate's range, and any breakpoints between them.
    scale : float
        The length over which the prior changes, where the range is infinite.
    """

    name: str
    value: Node
    cuts: Floats
    distribution: Distribution | None = None
    scale: float = 1.0
    width: Node | None = None  # of a range that depends on the first parameter
    field: str = ""  # path of the input field of its range, for errors

    @property
    def finite_bounds(self) -> Floats:
        """The ends of the coordinate's range, with a finite substitute for an infinite one."""
        finite = self.cuts[np.isfinite(self.cuts)]
        return finite[[0, -1]] + self.scale * np.isinf(self.cuts[[0, -1]]) * [-1, 1]


@dataclass(frozen=True, eq=False)
class Law:
    """Predictions, one for each condition, and a prior, as expressions in the coordinates.

    Unless ``prior`` is Jeffreys' or by area, it is the parameters' distributions times ``density``.
    """

    parameters: tuple[FreeParameter, ...]
    predictions: tuple[Node, ...]
    constants: Mapping[str, Any]
    prior: str
    density: Node | None = None
    conditions: Conditions = PLANE_CONDITIONS
    fields: tuple[str, ...] = ("x", "y")  # paths of the predictions' input fields, for errors
    curve: Node | None = None  # the formula in the condition variable, if all conditions share one
    at_sigma: Callable[[float], "Law"] | None = None  # if it depends on the noise's σ
    jeffreys_law: "Law | None" = None  # another law, whose Jeffreys' prior replaces this one's

    @property
    def dimension(self) -> int:
        return len(self.parameters)

    @property
    def has_finite_ranges(self) -> bool:
        return all(np.isfinite(parameter.cuts).all() for parameter in self.parameters)

    def get_marginal(self, index: int) -> Distribution | None:
        """Return a coordinate's distribution, if nothing else in the prior depends on it."""
        are_independent = not any(parameter.value.arguments for parameter in self.parameters)
        return self.parameters[index].distribution if are_independent else None

    def bind_coordinates(self, coordinates: Sequence[Any] | Floats) -> dict[str, Any]:
        """Return the values of the constants and of ``coordinates``, by name."""
        return {**self.constants, **dict(zip(COORDINATE_NAMES, coordinates, strict=False))}

    def evaluate_nodes(self, nodes: Sequence[Node], coordinates: Sequence[Any] | Floats) -> Floats:
        """Evaluate expressions at points.

        Parameters
        ----------
        nodes : sequence of Node
        coordinates : sequence of arrays
            One for each parameter. They broadcast to a common ``shape``.

        Returns
        -------
        (len(nodes), *shape) array
        """
        values = np.empty((len(nodes), *np.broadcast_shapes(*map(np.shape, coordinates))))
        for row, value in enumerate(evaluate_nodes(nodes, self.bind_coordinates(coordinates))):
            values[row] = value
        return values

    def evaluate_parameters(self, coordinates: Sequence[Any] | Floats) -> Floats:
        """Return the parameters' values at ``coordinates``, with a row for each."""
        return self.evaluate_nodes([parameter.value for parameter in self.parameters], coordinates)

    def format_location(self, coordinates: Sequence[Any]) -> str:
        """Format ``coordinates`` as "a = 1 and b = 2", or as x and y for a drawn curve."""
        names, values = (
            [parameter.name for parameter in self.parameters],
            self.evaluate_parameters(coordinates),
        )
        if names == [""]:
            names, values = ["x", "y"], self.evaluate_nodes(self.predictions, coordinates)
        values[np.abs(values) < 1e-50] = 0
        assignments = [
            f"{name} = {format_number(value, '.6g')}"
            for name, value in zip(names, values, strict=True)
        ]
        return format_list(assignments) if assignments else "all"

    def compute_log_density(self, coordinates: Sequence[Floats] | Floats) -> Any:
        """Return the unnormalised log density of a stated prior at ``coordinates``."""
        names, total = self.bind_coordinates(coordinates), np.zeros(())
        for parameter in self.parameters:
            if parameter.distribution:
                total = total + parameter.distribution.logpdf(
                    evaluate_nodes([parameter.value], names)[0]
                )
            if parameter.width:
                with np.errstate(divide="ignore"):
                    total = total + np.log(
                        np.maximum(evaluate_nodes([parameter.width], names)[0], 0)
                    )
        if not self.density:
            return total
        _, sign, log = evaluate_in_log_space(self.density, names)
        is_negative = (sign < 0) & (log > np.max(log, where=log < np.inf, initial=-1e300) - 27)
        self.reject_invalid_points(
            is_negative, coordinates, "the density is negative near {}", "prior"
        )
        return total + np.where(sign < 0, -np.inf, log)

    def reject_invalid_points(
        self, is_invalid: Any, coordinates: Sequence[Any] | Floats, template: str, field: str
    ) -> None:
        """Raise an error if any point is invalid, naming the one nearest to 1 in magnitude.

        Parameters
        ----------
        is_invalid : bool array
            Broadcasts with ``coordinates``.
        coordinates : sequence of arrays
            One for each parameter.
        template : str
            The message, with ``{}`` for the location.
        field : str
            The field of the `InputError`.
        """
        if np.any(is_invalid):
            is_invalid, *arrays = np.broadcast_arrays(is_invalid, *coordinates)
            points = np.array([array[is_invalid] for array in arrays]).reshape(-1, is_invalid.sum())
            point = points[:, np.abs(np.log(np.abs(points) + 1e-300)).sum(axis=0).argmin()]
            raise InputError(template.format(self.format_location(list(point))), field)


@cached
def build_law(
    source: ModelSource,
    prior: str = JEFFREYS,
    conditions: Conditions = PLANE_CONDITIONS,
    sigma: float | None = None,
) -> Law:
    """Parse a typed model into a `Law`.

    Parameters
    ----------
    source : ModelSource
        The formulas, parameters and constants.
    prior : str
        A named prior, or a density formula.
    conditions : Conditions
    sigma : float, optional
        The noise's σ, if the conditions share one.

    Raises
    ------
    InputError
        Naming the model's field that is invalid.
    """
    constants = (
        {SIGMA: sigma} if sigma and SIGMA not in source.names else {}
    ) | source.constant_values
    with prefix_error_field("source"):
        if conditions.name in source.names:
            raise InputError(f"{conditions.name} names the conditions, so it cannot name more")
        parsed = parse_source(source, list_reserved_names(conditions, sigma))
        for name, field in parsed.iter_user_names():
            if name not in source.names:
                raise InputError(_describe_undefined_name(name), field)
        parameters: list[FreeParameter] = []
        for index in range(len(source.parameters)):
            parameters.append(_build_parameter(source, parsed, index, parameters, constants))
        substitutions = {parameter.name: parameter.value for parameter in parameters}
        formulas = _resolve_formulas(parsed, substitutions, conditions)
    levels = [{conditions.name: make_leaf(level)} for level in conditions.levels] or [{}] * len(
        conditions
    )
    predictions = tuple(map(substitute_names, cycle(formulas), levels))
    with prefix_error_field("prior"):
        axes = dict(zip("xy", predictions, strict=True)) if len(conditions) == 2 else {}
        axes.pop(conditions.name, None)
        rule, density = _resolve_prior(source, prior, axes | substitutions, constants)
    used = {name for name, _ in parsed.iter_names()} | (density.names if density else set())
    has_sigma = SIGMA in used and SIGMA not in (*source.names, conditions.name)
    return Law(
        *(tuple(parameters), predictions, constants, rule, density, conditions),
        fields=tuple(f"source.{key}" for key in np.resize([*source.texts], len(conditions))),
        curve=formulas[0] if len(formulas) == 1 else None,
        at_sigma=partial(build_law, source, prior, conditions) if has_sigma else None,
    )


def list_reserved_names(conditions: Conditions, sigma: float | None) -> tuple[str, ...]:
    """Return the names that the scene defines: the conditions' name and, if given, sigma."""
    return tuple(filter(None, [conditions.name, SIGMA if sigma else ""]))


def _describe_undefined_name(name: str) -> str:
    if name == SIGMA:
        return "sigma needs Gaussian noise with one σ, in independent conditions or in just one"
    return f"{name[:40]} has no value; list it among the constants or the parameters"


def _build_parameter(
    source: ModelSource,
    parsed: ParsedSource,
    index: int,
    earlier: list[FreeParameter],
    constants: dict[str, float],
) -> FreeParameter:
    name, range_field = source.parameters[index].name, f"parameters.{index}.range"
    distribution, support, breakpoints = None, (-np.inf, np.inf), np.empty(0)
    if symbolic := parsed.distributions.get(prior_field := f"parameters.{index}.prior"):
        with prefix_error_field(prior_field):
            distribution = symbolic.to_distribution(constants)
        support = distribution.support
        breakpoints = (
            breakpoints if np.isfinite(support).all() else distribution.compute_breakpoints()
        )
    ends, earlier_values = [], {parameter.name: parameter.value for parameter in earlier}
    for side, limit in enumerate(support):
        formula = parsed.ranges.get(f"{range_field}.{side}", Formula(make_leaf(limit), ()))
        with prefix_error_field(f"{range_field}.{side}"):
            ends.append(_build_range_end(formula, limit, side, constants, earlier_values))
    low, high = ends
    if not distribution and (low.leaf == -np.inf or high.leaf == np.inf):
        raise InputError(f"{name} needs a finite range, or a distribution", range_field)
    coordinate, scale = (
        make_leaf(COORDINATE_NAMES[index]),
        float(np.ptp(breakpoints)) / 4 if len(breakpoints) else 1.0,
    )
    if isinstance(low.leaf, float) and isinstance(high.leaf, float):
        if not low.leaf < high.leaf:
            within_support = f", within that of {distribution.to_text()}" if distribution else ""
            raise InputError(
                f"{name} must end above where it starts{within_support}", f"{range_field}.1"
            )
        cuts = np.unique(
            [
                low.leaf,
                *breakpoints[(low.leaf < breakpoints) & (breakpoints < high.leaf)],
                high.leaf,
            ]
        )
        return FreeParameter(name, coordinate, cuts, distribution, scale)
    if low.leaf == -np.inf or high.leaf == np.inf:
        value = (
            make_call("-", high, coordinate)
            if low.leaf == -np.inf
            else make_call("+", low, coordinate)
        )
        return FreeParameter(name, value, np.array([0, 4 * scale, np.inf]), distribution, scale)
    value = parse_and_substitute("a*(1 - s) + b*s", a=low, b=high, s=coordinate)
    return FreeParameter(
        name,
        value,
        np.array([0.0, 1]),
        distribution,
        1,
        make_call("-", high, low),
        f"source.{range_field}.1",
    )


def _build_range_end(
    formula: Formula,
    limit: float,
    side: int,
    constants: dict[str, float],
    earlier_values: dict[str, Node],
) -> Node:
    """Return the lower (``side`` 0) or upper end of a range, clipped to the support's ``limit``."""
    if not earlier_values.keys() & set(formula.names):
        return make_leaf((max, min)[side](formula.evaluate_constant(constants), limit))
    Formula(make_leaf(0), formula.names).evaluate_constant(
        constants | dict.fromkeys(earlier_values, 0.0)
    )
    node = substitute_names(formula.node, earlier_values)
    return make_call(("max", "min")[side], node, make_leaf(limit)) if np.isfinite(limit) else node


def _resolve_formulas(
    parsed: ParsedSource, substitutions: dict[str, Node], conditions: Conditions
) -> list[Node]:
    nodes = {field: formula.node for field, formula in parsed.predictions.items()}
    axes = {axis: nodes[axis] for axis in "xy" if axis in nodes and axis in parsed.supplied_names}
    axes.pop(conditions.name, None)
    expanded = [substitute_names(node, axes) for node in nodes.values()]
    for axis, node in zip(nodes, expanded, strict=True):
        if node.names & axes.keys():
            raise InputError(f"{axis} cannot depend on itself; use a parameter, such as t", axis)
        if conditions.name in node.names and not conditions.levels:
            raise InputError(f"{conditions.name} has labels, and a formula needs numbers", axis)
    count = len(conditions)
    if "law" not in nodes and len(nodes) != count:
        raise InputError(
            f"this has {len(nodes)} formulas, and there are {count} conditions",
            "x" if "x" in nodes else "law",
        )
    return [substitute_names(node, substitutions) for node in expanded]


def _resolve_prior(
    source: ModelSource, prior: str, substitutions: dict[str, Node], constants: Collection[str]
) -> tuple[str, Node | None]:
    if any(parameter.prior for parameter in source.parameters):
        if prior not in (JEFFREYS, FLAT):
            raise InputError("cannot be given as well as a parameter’s distribution")
        return FLAT, None
    if prior == AREA and len(source.parameters) == 2 and source.law is None:
        return AREA, None
    if prior in NAMED_PRIORS or not source.parameters:
        return JEFFREYS if prior == JEFFREYS else FLAT, None
    return FLAT, _build_density(prior, source, substitutions, constants)


def _build_density(
    text: str,
    source: ModelSource | None,
    substitutions: dict[str, Node],
    constants: Collection[str] = (),
) -> Node:
    formula, variables = parse_density(text, source), format_list(sorted(substitutions), "or")
    for name in formula.names:
        if name not in substitutions and name not in constants:
            raise InputError(
                f"should be jeffreys, flat, or a density in {variables}; {name[:40]} has no value"
            )
    if not substitutions.keys() & set(formula.names):
        raise InputError(f"a density must depend on {variables}; for a constant one, choose flat")
    return substitute_names(formula.node, substitutions)


@cached
def build_drawn_curve_law(pieces: Pieces, density: str) -> Law:
    """Return the law of a drawn curve whose prior is the formula ``density`` in x and y.

    The parameter runs from 0 to the number of ``pieces``, by one unit for each.
    """
    count, coordinate = len(pieces.rows), make_leaf(COORDINATE_NAMES[0])
    tables = {"#piece": np.arange(count, dtype=float), "#k": pieces.rows[:, 4].real}
    common = {"k": make_call("pick", make_leaf("#k"), coordinate)}
    common["s"] = make_call("-", coordinate, make_call("pick", make_leaf("#piece"), coordinate))
    positions, velocities = [], []
    for axis, rows in zip(
        "xy", to_xy(pieces.rows[:, :4] + [pieces.origin, 0, 0, 0]).T, strict=True
    ):
        tables |= {f"#{axis}{name}": row for name, row in zip("pabc", rows, strict=True)}
        names = common | {
            name: make_call("pick", make_leaf(f"#{axis}{name}"), coordinate) for name in "pabc"
        }
        positions.append(parse_and_substitute("p + (a + (b + c*s)*s)*s/(1 + k*s*s)", **names))
        velocities.append(
            parse_and_substitute("(a + (2*b + (3*c - k*a)*s)*s)/(1 + k*s*s)^2", **names)
        )
    with prefix_error_field("prior"):
        xy_density = _build_density(density, None, dict(zip("xy", positions, strict=True)))
    parameter_density = parse_and_substitute(
        "p*sqrt(a*a + b*b)", p=xy_density, a=velocities[0], b=velocities[1]
    )
    parameter = FreeParameter("", coordinate, np.arange(count + 1.0))
    return Law(
        (parameter,), tuple(positions), tables, FLAT, parameter_density, fields=("shape", "shape")
    )
