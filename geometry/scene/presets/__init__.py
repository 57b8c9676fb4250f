"""Built-in example scenes. Each is a scene file in this directory."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from geometry.scene.scene import Scene

DEFAULT_PRESET = "curves"  # the scene that the explorer opens on
PAPER_TASKS = ("horizontal", "point", "rounded", "vertical")

# Each preset's name, and a one-line summary of what it demonstrates.
PRESETS = {
    "curves": "Two curves fit equally well, and the one that could have fitted less wins.",
    "razor": "A point in a line in a disc: each wins where it bet the most.",
    "horizontal": "Volume: a longer model spreads its bets, and pays for it.",
    "point": "Dimensionality: a free parameter has to earn its keep.",
    "rounded": "Curvature: a model that wraps around the data has more ways to explain them.",
    "vertical": "Boundary: a best fit at the very end of a model is a poor sign.",
    "rounded-smooth": "The rounded task with its joints eased, as the paper suggests.",
    "nested": "Lindley’s paradox: a result can be significant and still favour the null.",
    "order": "Equal against ordered: a line beats an area only while the data stay close to it.",
    "ring": "Near a centre of curvature every place fits about as well, and FIA breaks down.",
    "horseshoe": "Two best fits count twice, but FIA sees only one of them.",
    "corner": "FIA jumps beside a corner, where the exact answer is smooth.",
    "psychophysics": "Stevens’ power law against Fechner’s logarithm, at two intensities.",
    "psychophysics-free": "The same two laws with both parameters free: two overlapping areas.",
    "recall": "Power against exponential forgetting, in items recalled at two delays.",
    "detection": "Signal detection against a high threshold: a biased observer tells them apart.",
    "detection-free": "Both with two free parameters: perfect fits, told apart by their priors.",
    "cauchy": "An effect with a Cauchy prior: its scale decides how much evidence it needs.",
    "rates": "Equal against ordered rates: a perfect fit can be weak evidence.",
    "hardy-weinberg": "Genotypes in equilibrium against anything: significant, yet undecided.",
    "tuning": "Two neurons’ spikes: a length counts for more where rates are low.",
    "murdock": "Power against exponential forgetting, on published recall at six delays.",
    "psychometric": "Logistic against Weibull at seven levels: laws that 250 trials barely part.",
    "sleep": "The default Bayesian t test, on the data of the first t test.",
    "forgetting": "The laws of `recall` on arcsine-root axes, under Gaussian noise.",
}

# The presets in the gallery and the menu. The others still load, since trial files name them.
PRESET_GROUPS = {
    "Why the simpler model wins": (DEFAULT_PRESET, "razor", "nested", "cauchy", "order", "rates"),
    "Four kinds of complexity": ("point", "horizontal", "rounded", "vertical"),
    "Where approximations fail": ("horseshoe", "ring", "corner", "rounded-smooth"),
    "Theories put to the test": (
        "psychophysics",
        "psychophysics-free",
        "recall",
        "detection",
        "detection-free",
        "hardy-weinberg",
        "tuning",
    ),
    "Whole studies": ("murdock", "psychometric", "sleep"),
}


class PresetHeading(NamedTuple):
    title: str
    note: str


def _read_preset_file(name: str) -> bytes:
    return (Path(__file__).parent / f"{name}.json").read_bytes()


@cache
def load_preset(name: str) -> Scene:
    """Load the preset ``name``, a key of `PRESETS`."""
    scene = Scene.from_json(_read_preset_file(name))
    return scene.replace(models=[model.mark_supplied(example=name) for model in scene.models])


@cache
def read_preset_heading(name: str) -> PresetHeading:
    """Read a preset's title and note only. Loading it would integrate the priors of its laws."""
    fields = json.loads(_read_preset_file(name))
    return PresetHeading(fields["title"], fields.get("note", ""))
