"""Rendering of the verdict and its terms, and of each model's posterior in the model list."""

import math

import numpy as np
from markupsafe import Markup, escape

from dashboard.pages.explorer.edits.inputs import format_probe
from dashboard.pages.explorer.view_state import render_macro
from geometry import Scene
from geometry.base.formatting import format_percent
from geometry.results.results import Results

_MIN_BAR_SCALE = 1.0  # a full bar stands for at least this many nats


def compute_bar_widths(steps: list[float]) -> list[float]:
    """Return `steps` as signed fractions of the largest finite one. An infinite step gives ±1."""
    scale = max([_MIN_BAR_SCALE, *(abs(step) for step in steps if math.isfinite(step))])
    return np.nan_to_num(np.divide(steps, scale)).clip(-1, 1).tolist()


def render_verdict(
    scene: Scene, results: Results | None, error_message: str = ""
) -> dict[str, Markup]:
    """Render the verdict and each model's posterior probability.

    Parameters
    ----------
    scene : Scene
    results : Results or None
        The results, of which the selected one is rendered.
    error_message : str
        The text to show if `results` is None.

    Returns
    -------
    dict of str to Markup
        HTML keyed by element id.
    """
    result = results[results.shown_index] if results else None
    verdict = result and result.verdict
    posteriors = verdict.posteriors.tolist() if verdict else [math.nan] * len(scene.models)
    html = {
        f"posterior-{colour}": escape("–" if math.isnan(posterior) else format_percent(posterior))
        for colour, posterior in zip(scene.colours, posteriors, strict=True)
    }
    steps = verdict.parts if verdict else {}
    bars = zip(steps.items(), compute_bar_widths([*steps.values()]), strict=True)
    return html | {
        "verdict": render_macro(
            "frame/middle",
            "verdict",
            scene=scene,
            result=result,
            bars=bars,
            error_message=error_message.replace("`sigma`", "σ").replace("`", ""),
            is_what_if=bool(scene.probe or not scene.data),
            probe=format_probe(scene),
        )
    }
