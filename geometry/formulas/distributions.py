"""The distributions that a parameter may have, such as ``normal(0, 1)``."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from geometry.base.errors import InputError
from geometry.formulas.grammar import Formula, parse_argument_list


class DistributionKind(NamedTuple):
    """A parametric family of distributions, and its SciPy equivalent.

    ``to_scipy_arguments`` converts the arguments to SciPy's: any shapes, location and scale.
    ``widen_arguments(factor, *arguments)`` returns those of one ``factor`` times as wide.
    """

    arguments: tuple[str, ...]
    scipy_name: str
    to_scipy_arguments: Callable[..., tuple[float, ...]]
    widen_arguments: Callable[..., tuple[float, ...]]


def _widen_range(factor: float, low: float, high: float) -> tuple[float, float]:
    """Widen by ``factor`` about the midpoint, or about zero if ``low`` or ``high`` is zero."""
    fixed = (low + high) / 2 if low * high else 0
    return fixed + factor * (low - fixed), fixed + factor * (high - fixed)


def _widen_scale(factor: float, *arguments: float) -> tuple[float, ...]:
    return *arguments[:-1], factor * arguments[-1]


def _copy_arguments(*arguments: float) -> tuple[float, ...]:
    return arguments


DISTRIBUTION_KINDS = {
    "uniform": DistributionKind(("low", "high"), "uniform", lambda a, b: (a, b - a), _widen_range),
    "normal": DistributionKind(("mean", "sd"), "norm", _copy_arguments, _widen_scale),
    "cauchy": DistributionKind(("centre", "scale"), "cauchy", _copy_arguments, _widen_scale),
    "student": DistributionKind(("df", "centre", "scale"), "t", _copy_arguments, _widen_scale),
    "beta": DistributionKind(
        ("a", "b"), "beta", _copy_arguments, lambda k, a, b: (a / k**2, b / k**2)
    ),
    "gamma": DistributionKind(
        ("shape", "rate"), "gamma", lambda a, r: (a, 0, 1 / r), lambda k, a, r: (a, r / k)
    ),
    "exponential": DistributionKind(
        ("rate",), "expon", lambda r: (0, 1 / r), lambda k, r: (r / k,)
    ),
    "lognormal": DistributionKind(
        ("mean", "sd"), "lognorm", lambda m, s: (s, 0, np.exp(m)), _widen_scale
    ),
    "loguniform": DistributionKind(
        ("low", "high"),
        "loguniform",
        _copy_arguments,
        lambda k, a, b: tuple(np.sqrt(a * b) * (b / a) ** np.array([-k / 2, k / 2])),
    ),
}
_ALIASES = {
    **dict.fromkeys(("n", "norm", "gaussian"), "normal"),
    **dict.fromkeys(("u", "unif"), "uniform"),
    **dict.fromkeys(("t", "studentt"), "student"),
    "expon": "exponential",
    "lognorm": "lognormal",
}
_SIGNED_ARGUMENTS = ("low", "high", "mean", "centre")  # every other argument must be positive
_BULK_QUANTILES = (0.02, 0.5, 0.98)
_MIN_BULK_SHAPE = 0.2
DISTRIBUTION_SIGNATURES = [
    f"{name}({', '.join(kind.arguments)})" for name, kind in DISTRIBUTION_KINDS.items()
]


class Distribution(NamedTuple):
    """A key of `DISTRIBUTION_KINDS`, with numerical arguments."""

    name: str
    arguments: tuple[float, ...]

    def to_text(self, digits: int = 6) -> str:
        """Format as ``name(arguments)``, with ``digits`` significant digits."""
        return f"{self.name}({', '.join(f'{value:.{digits}g}' for value in self.arguments)})"

    def widen_by(self, factor: float) -> "Distribution":
        """Return the distribution of the same kind that is ``factor`` times as wide."""
        return self._replace(
            arguments=DISTRIBUTION_KINDS[self.name].widen_arguments(factor, *self.arguments)
        )

    def _call_scipy(self, method: str, *inputs: Any) -> Any:
        from scipy import stats  # slow to import, and drawn models do not need it

        kind = DISTRIBUTION_KINDS[self.name]
        with np.errstate(all="ignore"):
            scipy_arguments = kind.to_scipy_arguments(*self.arguments)
            return getattr(getattr(stats, kind.scipy_name), method)(*inputs, *scipy_arguments)

    def logpdf(self, values: Any) -> Any:
        """Return the log density at ``values`` in the support, to which every range is clipped."""
        if self.name == "uniform":
            return np.full(np.shape(values), -np.log(np.diff(self.arguments)[0]))
        return self._call_scipy("logpdf", values)

    @property
    def min_shape(self) -> float:
        """The minimum s such that the density scales as distance^(s − 1) at an end; at most 1."""
        shape_count = {"gamma": 1, "beta": 2}.get(self.name, 0)
        return min((1.0, *self.arguments[:shape_count]))

    @property
    def has_underflowing_mass(self) -> bool:
        """Whether more than about 1e-12 of the mass may lie below 1e-60."""
        if self.name == "lognormal":
            return self.arguments[0] - 7 * self.arguments[1] < np.log(1e-60)
        return self.min_shape < _MIN_BULK_SHAPE

    def is_singular_at(self, ends: Any) -> Any:
        """Return whether each of ``ends`` has a pole, or mass over many orders of magnitude."""
        first, last = self.arguments[0], self.arguments[-1]
        at_zero = last > 2 if self.name == "lognormal" else first < 1 and self.min_shape < 1
        return (ends == 0) & at_zero | (ends == 1) & (self.name == "beta" and last < 1)

    def compute_log_density_near(self, ends: Any, log_distances: Any) -> Any:
        """Return the log density, up to a constant, at ``log_distances`` from singular ``ends``.

        It is exact where the distance itself would underflow.
        """
        first, last = self.arguments[0], self.arguments[-1]
        if self.name == "lognormal":
            return -log_distances - ((log_distances - first) / last) ** 2 / 2
        if self.name == "gamma":
            return (first - 1) * log_distances - last * np.exp(log_distances)
        near, far = np.where(ends == 0, first, last), np.where(ends == 0, last, first)
        return (near - 1) * log_distances + (far - 1) * np.log1p(-np.exp(log_distances))

    def compute_breakpoints(self) -> Any:
        """Return the initial breakpoints of an infinite support, around the bulk of the mass."""
        if self.name == "gamma" and self.min_shape < _MIN_BULK_SHAPE:
            return np.array([0.5, 2.5]) / self.arguments[1]  # the quantiles would underflow
        quantiles = self.ppf(_BULK_QUANTILES)
        return quantiles.clip(1e-100 if self.name == "lognormal" else -1e100, 1e100)

    def ppf(self, fractions: Any) -> Any:
        """Return the quantiles at the cumulative probabilities ``fractions``."""
        return self._call_scipy("ppf", fractions)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.arguments if "uniform" in self.name else self._call_scipy("support")
        return float(low), float(high)


class SymbolicDistribution(NamedTuple):
    """A distribution whose arguments are formulas in constants."""

    name: str
    arguments: list[Formula]

    def to_distribution(self, constants: Mapping[str, float]) -> Distribution:
        """Evaluate the arguments with ``constants``, raising `InputError` if one is invalid."""
        values = [formula.evaluate_constant(constants) for formula in self.arguments]
        for argument_name, value in zip(
            DISTRIBUTION_KINDS[self.name].arguments, values, strict=True
        ):
            if not np.isfinite(value):
                raise InputError(f"{self.name}’s {argument_name} must be finite, and is {value:g}")
            if value <= 0 and (argument_name not in _SIGNED_ARGUMENTS or self.name == "loguniform"):
                raise InputError(
                    f"{self.name}’s {argument_name} must be positive, and is {value:g}"
                )
        if "uniform" in self.name and values[0] >= values[1]:
            raise InputError(
                f"{self.name}’s high must be above its low, {values[0]:g}, and is {values[1]:g}"
            )
        return Distribution(self.name, tuple(values))


def resolve_distribution_name(text: str) -> str | None:
    """Return the key in `DISTRIBUTION_KINDS` for the name or alias ``text``, or None."""
    name = re.sub(r"[-_ ]", "", text.lower())
    name = _ALIASES.get(name, name)
    return name if name in DISTRIBUTION_KINDS else None


def parse_distribution(text: str, known_names: Collection[str] = ()) -> SymbolicDistribution:
    """Parse ``text`` such as ``normal(0, s)``, with an optional ``d ~`` prefix.

    Parameters
    ----------
    text : str
    known_names : collection of str
        Declared names, as in `parse_formula`.

    Raises
    ------
    InputError
        If the name is unknown, or the arguments are malformed or of the wrong number.
    """
    typed_name, bracket, arguments_text = text.rpartition("~")[2].strip().partition("(")
    if not (name := resolve_distribution_name(typed_name)):
        raise InputError(f"should be one of {', '.join(DISTRIBUTION_SIGNATURES)}")
    arguments = parse_argument_list(bracket + arguments_text, known_names) if bracket else []
    if len(arguments) != len(DISTRIBUTION_KINDS[name].arguments):
        raise InputError(
            f"should be written {DISTRIBUTION_SIGNATURES[list(DISTRIBUTION_KINDS).index(name)]}"
        )
    return SymbolicDistribution(name, arguments)
