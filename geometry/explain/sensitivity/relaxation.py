"""Larger changes, for a range or a prior that the data contradict.

The usual trials are small, so they would find such a verdict robust.
"""

from typing import NamedTuple

from geometry.explain.sensitivity.settings import Setting, round_float_noise
from geometry.results.analysis import Analysis

_FACTOR = 10  # by which a contradicted range or scale is widened


class Relaxation(NamedTuple):
    """A trial value of a setting, and its description."""

    setting: Setting
    value: float
    description: str


def find_relaxations(
    analysis: Analysis, settings: list[Setting]
) -> tuple[list[str], list[Relaxation]]:
    """Return the verdict's sentences on pile-ups and prior conflicts, and a trial for each."""
    by_name, sentences, relaxations = {setting.name: setting for setting in settings}, [], []
    for index, findings in analysis.compute_verdict().findings.items():
        sentences += [*findings.describe_conflict(), *findings.describe_pile_ups()]
        for end in findings.piled_up_ends:
            low, high = (
                by_name.get(f"{index + 1}.{end.parameter}.{key}") for key in ("low", "high")
            )
            if not (low and high):
                continue
            setting, opposite = (high, low) if end.is_upper else (low, high)
            value = round_float_noise(
                opposite.baseline_value
                + _FACTOR * (setting.baseline_value - opposite.baseline_value)
            )
            text = f"the range of {end.parameter} in {findings.name} {_FACTOR} times as wide"
            relaxations.append(Relaxation(setting, value, text))
        name = findings.conflict.parameter if findings.conflict and findings.has_conflict else ""
        if scale := by_name.get(f"{index + 1}.{name}.scale"):
            text = f"the prior of {name} in {findings.name} {_FACTOR} times as wide"
            relaxations.append(Relaxation(scale, _FACTOR * scale.baseline_value, text))
    return sentences, relaxations
