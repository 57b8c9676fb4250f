"""Colours and dash patterns. Each has the same meaning on every page and figure."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from geometry.comparison.problem import Problem

# In a checkout the assets are beside the package. A wheel has them inside it.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
ASSETS_DIRECTORY = (
    _PACKAGE_DIRECTORY / "assets"
    if (_PACKAGE_DIRECTORY / "assets").exists()
    else _PACKAGE_DIRECTORY.parent / "assets"
)

MODEL_COLOURS = ("#0a66b2", "#cc5500", "#00944d", "#7c125a", "#b942f8", "#4b4600")
INK, MUTED, RULE, UNDEFINED = "#1c2430", "#5d6878", "#e3e7ed", "#b4b9c2"
PAPER = "#ffffff"
OUTSIDE = "#eef0f3"  # beyond the plane’s edge, where there are no data
LEVEL_COUNT = 253  # colours in a palette; the next two indices are UNDEFINED and OUTSIDE

_NEUTRAL = "#f9f8f6"
_MIN_TINT = 0.12  # weight of a model's colour where its lead is smallest


def _make_tint(colour: str, weight: float) -> str:
    mixed = np.average([_to_rgb(colour), _to_rgb(_NEUTRAL)], axis=0, weights=(weight, 1 - weight))
    return "#" + mixed.round().astype(np.uint8).tobytes().hex()


def _to_rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


_RAMPS = (  # from light to dark, for each model
    ("#b0d2ee", "#5fa2d8", "#1b6fb5"),
    ("#f8c9a1", "#e98a45", "#c9560a"),
    *(
        tuple(_make_tint(colour, share) for share in (0.33, 0.65, 0.93))
        for colour in MODEL_COLOURS[2:]
    ),
)
_STOPS = {
    "error": ("#762a83", "#ae8bc2", "#e3d0e6", "#f9f8f6", "#cfeac9", "#74bb78", "#1b7837"),
    "cost": ("#fbfaf7", "#d9d3c3", "#a39d8f", "#6b675f", "#383634"),
    "kind": ("#f1f0ec", "#7fc6a4", "#e8d35c", "#aa6aa8", "#6f9fd8"),  # one for each `Fit`
}


def build_gradient(meaning: str, models: tuple[int, ...] = (0, 1)) -> list[tuple[float, str]]:
    """Return the colour stops of a scale.

    Parameters
    ----------
    meaning : str
        "model", "kind", "favour", "probability", "error" or "cost".
    models : tuple of int
        Indices into `MODEL_COLOURS` of the models that the scale compares.

    Returns
    -------
    list of (float, str)
        Positions from 0 to 1, each with its hex colour.
    """
    if meaning == "model":
        bands = [(_make_tint(MODEL_COLOURS[index], _MIN_TINT), *_RAMPS[index]) for index in models]
    elif meaning == "kind":
        bands = [(stop, stop) for stop in _STOPS[meaning]]
    elif meaning in ("favour", "probability"):
        first, second = models
        bands = [(*reversed(_RAMPS[second]), _NEUTRAL, *_RAMPS[first])]
    else:
        bands = [_STOPS[meaning]]
    return [
        ((band_index + step / (len(band) - 1)) / len(bands), stop)
        for band_index, band in enumerate(bands)
        for step, stop in enumerate(band)
    ]


@cache
def build_palette(meaning: str, models: tuple[int, ...] = (0, 1)) -> NDArray[np.uint8]:
    """Return the gradient of `build_gradient` as a (LEVEL_COUNT + 2, 4) RGBA array.

    The last two rows are the colours of undefined pixels and of those outside the plane.
    """
    return _to_palette(build_gradient(meaning, models))


def build_tint_palette(colour: str) -> NDArray[np.uint8]:
    """Return an RGBA palette from white to ``colour``, laid out as in `build_palette`."""
    return _to_palette([(0, PAPER), (1, colour)])


def get_model_colours(problem: Problem) -> list[str]:
    """Return the hex colour of each model in ``problem``."""
    return [MODEL_COLOURS[index] for index in problem.colours]


def _to_palette(gradient: list[tuple[float, str]]) -> NDArray[np.uint8]:
    positions, stops = zip(*gradient, strict=True)
    samples = np.linspace(0, 1, LEVEL_COUNT)
    channels = [
        np.interp(samples, positions, channel) for channel in np.transpose([*map(_to_rgb, stops)])
    ]
    colours = np.vstack([np.transpose(channels).round(), _to_rgb(UNDEFINED), _to_rgb(OUTSIDE)])
    return np.pad(colours, ((0, 0), (0, 1)), constant_values=255).astype(np.uint8)


OBSERVER_LINE = "#d1187b", (7, 3)  # colour and dash pattern, as for each method
