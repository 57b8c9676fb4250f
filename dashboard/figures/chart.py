"""Backend-independent description of a chart.

`markup`, `printed` and `interactive` render it, and make no decisions about its content.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dashboard.figures.theme import INK, PAPER
from geometry.base.arrays import Floats

_MAX_TICK_CHARACTERS = 26  # total over the tick labels of one axis


class Mark(NamedTuple):
    """A line, filled area or set of markers.

    ``runs`` holds one ``(points, 2)`` array for each connected part. ``width`` is the line
    width or marker diameter, in screen pixels.
    """

    runs: Sequence[Floats]
    colour: str
    width: float = 1.5
    kind: Literal["line", "area", "dots", "squares"] = "line"
    dash: tuple[int, ...] = ()
    opacity: float = 1.0
    halo: str = ""  # outline colour, for contrast on any background
    label: str = ""  # legend text

    @property
    def is_dots(self) -> bool:
        return self.kind in ("dots", "squares")

    @property
    def joined_points(self) -> Floats:
        """All points as one array, with a row of NaN between consecutive runs."""
        return np.concatenate([np.vstack([run, [np.nan] * 2]) for run in self.runs])[:-1]


def make_line(x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.5, **style: Any) -> Mark:
    """Return a mark through (x, y), split into runs at non-finite points.

    Parameters
    ----------
    x, y : (points,) array_like or scalar
        Data coordinates, broadcast against each other.
    colour : str
        Hex colour.
    width : float
        Line width or marker diameter, in screen pixels.
    **style
        Other fields of `Mark`.

    Returns
    -------
    Mark
    """
    points = np.column_stack(np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float)))
    is_gap = ~np.isfinite(points).all(axis=1)
    runs = np.split(points[~is_gap], np.flatnonzero(np.diff(np.cumsum(is_gap)[~is_gap])) + 1)
    return Mark([run for run in runs if len(run)], colour, width, **style)


def make_ring(x: ArrayLike, y: ArrayLike) -> Mark:
    """Return a ring marker at (x, y), for the data or a setting's current value."""
    return make_line(np.ravel(x), np.ravel(y), PAPER, 7, kind="dots", halo=INK)


def make_band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, opacity: float) -> Mark:
    """Return the filled area between ``low`` and ``high``, omitting non-finite points.

    Parameters
    ----------
    x, low, high : (points,) array_like or scalar
        Data coordinates, broadcast against each other.
    colour : str
        Hex colour of the fill.
    opacity : float
        From 0 to 1.

    Returns
    -------
    Mark
    """
    x, low, high = np.broadcast_arrays(np.asarray(x, float), low, high)
    outline = np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])
    return Mark([outline[np.isfinite(outline).all(axis=1)]], colour, 0, "area", opacity=opacity)


class Axis(NamedTuple):
    """The label, limits, scale and ticks of a chart axis."""

    label: str
    low: float
    high: float
    is_log: bool = False
    custom_ticks: Mapping[float, str] | None = None  # labels by value; None for automatic

    @classmethod
    def from_values(
        cls, label: str, values: ArrayLike, padding: float = 0.05, is_log: bool = False
    ) -> Self:
        """Return an axis that covers the finite ``values``.

        Parameters
        ----------
        label : str
            Axis label.
        values : array_like
            Values of any shape. Non-finite entries are ignored.
        padding : float
            Margin on each side, as a fraction of the range of ``values``.
        is_log : bool
            Whether the scale is logarithmic.

        Returns
        -------
        Axis
        """
        finite = np.asarray(values, float)[np.isfinite(values)]
        finite = np.log(finite) if is_log else finite
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        margin = (high - low) * padding if high > low else max(abs(low), 1) / 10
        low, high = (
            np.exp([low - margin, high + margin]) if is_log else (low - margin, high + margin)
        )
        return cls(label, float(low), float(high), is_log)

    def to_fractions(self, values: ArrayLike) -> Floats:
        """Convert data values to axis fractions: 0 at ``low`` and 1 at ``high``."""
        scale = np.log if self.is_log else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def contains_all(self, values: Floats) -> bool:
        """Return whether no entry of ``values`` is outside the axis limits."""
        return not ((values < self.low) | (values > self.high)).any()

    @property
    def ticks(self) -> Mapping[float, str]:
        """Tick labels by value: `custom_ticks`, or at least two round numbers that fit."""
        if self.custom_ticks is not None:
            return self.custom_ticks
        if self.is_log and self.high > 8 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            for mantissas in (1,), (1, 3), (1, 2, 5):
                candidates = (mantissa * 10.0**power for power in powers for mantissa in mantissas)
                if (
                    len(inside := [value for value in candidates if self.low <= value <= self.high])
                    > 2
                ):
                    break
            return {value: _format_tick(value) for value in inside[:: math.ceil(len(inside) / 5)]}
        magnitude, best_ticks = (
            10.0 ** math.floor(math.log10(self.high - self.low)),
            dict[float, str](),
        )
        for step in magnitude * np.array([5, 2, 1, 0.5, 0.2, 0.1]):
            values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            ticks = {value: _format_tick(value) for value in values.tolist()}
            char_count = len(ticks) * (2 + max(map(len, ticks.values()), default=0))
            if len(best_ticks) > 1 and (len(ticks) > 5 or char_count > _MAX_TICK_CHARACTERS):
                break
            best_ticks = ticks
        if len(best_ticks) * (2 + max(map(len, best_ticks.values()))) > _MAX_TICK_CHARACTERS:
            return {value: best_ticks[value] for value in (min(best_ticks), max(best_ticks))}
        return best_ticks


def _format_tick(value: float) -> str:
    text = (
        f"{value + 0:.13g}"
        if 1e-3 <= abs(value) < 1e5 or not value
        else np.format_float_scientific(float(f"{value:.13g}"), trim="-", exp_digits=1)
    )
    return text.replace("e+", "e").replace("-", "−")


class Annotation(NamedTuple):
    """Text positioned in axis fractions, and aligned away from the nearer edges."""

    text: str
    x_fraction: float
    y_fraction: float
    colour: str


class Raster(NamedTuple):
    """An image that fills the axes: indices into an RGBA palette, top row first."""

    levels: NDArray[np.uint8]
    palette: NDArray[np.uint8]
    is_pixelated: bool = False  # True disables interpolation between pixels


class Chart(NamedTuple):
    """Two axes and their contents. Marks are drawn in order, over the raster."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    raster: Raster | None = None
    notes: Sequence[Annotation] = ()
    caption: str = ""

    @property
    def legend_marks(self) -> list[Mark]:
        """One mark for each distinct non-empty label."""
        return [*{mark.label: mark for mark in self.marks if mark.label}.values()]


def truncate_text(text: str, max_length: int = 24) -> str:
    """Truncate ``text`` to ``max_length`` characters, ending in an ellipsis if cut."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
