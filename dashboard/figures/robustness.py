"""The chart of the Bayes factor against one setting of the analysis."""

import math

import numpy as np

from dashboard.figures.chart import Axis, Chart, make_band, make_line, make_ring, truncate_text
from dashboard.figures.theme import INK, MUTED, get_model_colours
from dashboard.figures.verdict import DOTTED, build_side_annotations
from geometry import Scene
from geometry.base.formatting import format_number, to_superscript
from geometry.explain.sensitivity.robustness import Sweep

_LOG_10 = math.log(10)
_MAX_TICKS = 6


def build_robustness_chart(sweep: Sweep, scene: Scene) -> Chart:
    """Chart the Bayes factor over ``sweep``, as odds on a logarithmic axis.

    Values above even odds favour the first model of the scene's pair, and those below
    favour the second.
    """
    setting, current = sweep.setting, sweep.present.log_bayes_factor
    log_factors = np.array([row.log_bayes_factor for row in sweep.rows])
    all_factors = np.append(log_factors, current)
    finite = all_factors[np.isfinite(all_factors)]
    low, high = finite.min(initial=-math.log(3)), finite.max(initial=math.log(3))
    margin = (high - low) / 8  # for the model names and infinite Bayes factors
    ticks = _compute_odds_ticks(low, high) | {
        edge: "outright"
        for edge, infinity in ((low - margin, -np.inf), (high + margin, np.inf))
        if infinity in all_factors
    }

    values = np.array([row.value for row in sweep.rows], float)
    x_axis = Axis.from_values(
        truncate_text(setting.label, 56),
        np.append(values, setting.baseline_value),
        0.03,
        setting.is_logarithmic,
    )
    bottom, top, order = low - 1.4 * margin, high + 1.4 * margin, np.argsort(values)
    halves = zip((top, bottom), scene.pair_indices, strict=True)
    marks = [
        *(
            make_band(x_axis[1:3], 0, edge, get_model_colours(scene)[index], 0.07)
            for edge, index in halves
        ),
        make_line(setting.baseline_value, [bottom, top], MUTED, 1, dash=DOTTED),
        make_line(values[order], log_factors[order].clip(low - margin, high + margin), INK, 1.8),
        make_ring(setting.baseline_value, np.clip(current, low - margin, high + margin)),
    ]
    return Chart(
        x_axis,
        Axis("Bayes factor", bottom, top, custom_ticks=ticks),
        marks,
        None,
        build_side_annotations(scene),
        _format_caption(sweep),
    )


def _format_caption(sweep: Sweep) -> str:
    """Return a caption that explains the ring marker and any missing values."""
    notes = [
        f"The ring is the present value, {format_number(sweep.setting.baseline_value, '.6g')}.",
        sweep.note,
    ]
    gaps = [(row.value, row.note) for row in sweep.rows if row.note]
    if gaps:
        value, reason = gaps[0]
        others = f", nor at {len(gaps) - 1} more" if len(gaps) > 1 else ""
        notes.append(f"There is no verdict at {format_number(value, '.4g')} ({reason}){others}.")
    return " ".join(filter(None, notes))


def _compute_odds_ticks(low: float, high: float) -> dict[float, str]:
    """Return labels by log odds: 1, 3, 10, 30 and so on, or powers of ten for a wide range."""
    if high - low < _LOG_10 * _MAX_TICKS / 2:
        odds = [mantissa * 10**power for power in range(4) for mantissa in (1, 3)]
        ticks = {sign * math.log(ratio): f"{ratio:,} to 1" for ratio in odds for sign in (1, -1)}
    else:
        min_step = (high - low) / _LOG_10 / _MAX_TICKS
        magnitude = 10 ** max(math.floor(math.log10(min_step)), 0)
        step = next(
            multiple * magnitude for multiple in (1, 2, 5, 10) if multiple * magnitude >= min_step
        )
        powers = range(-_MAX_TICKS * step, (_MAX_TICKS + 1) * step, step)
        ticks = {power * _LOG_10: f"{_format_power_of_ten(abs(power))} to 1" for power in powers}
    return {position: text for position, text in ticks.items() if low <= position <= high} | {
        0.0: "even"
    }


def _format_power_of_ten(power: int) -> str:
    return f"{10**power:,}" if power < 4 else f"10{to_superscript(power)}"
