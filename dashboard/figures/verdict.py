"""The charts that explain one verdict."""

import numpy as np

from dashboard.figures.chart import (
    Annotation,
    Axis,
    Chart,
    Mark,
    make_band,
    make_line,
    truncate_text,
)
from dashboard.figures.theme import INK, MUTED, PAPER, get_model_colours
from geometry import METHODS, Scene
from geometry.base.arrays import Floats
from geometry.base.formatting import format_ratio
from geometry.comparison.costs import subtract_costs
from geometry.explain.charts.evidence_line import EvidenceLine
from geometry.explain.charts.fits import compute_fits
from geometry.results.analysis import Analysis
from geometry.results.formatting import get_favoured_side
from geometry.results.results import Result, format_unit_name

_STRIP_HEIGHT = 0.06  # of the winner strip, as a fraction of the plot's height
_MAX_DOTS = 60  # data sets of counts that get individual markers
_MIN_LOG_HEIGHT = -14  # natural log; below this, the y axis is rescaled
_MAX_HEIGHT_RATIO = 25  # relative to the lowest peak of any model that wins somewhere
_MAX_LABELLED_UNITS, _MAX_UNITS = 12, 400
DOTTED = (2, 3)


def build_evidence_chart(evidence: EvidenceLine) -> Chart:
    """Chart each model's evidence along a line, above a strip coloured by the winner."""
    scene, log_evidence, positions = evidence.line.scene, evidence.log_evidence, evidence.positions
    label, log_peaks = "chance" if scene.family.is_discrete else "density", log_evidence.max(axis=0)
    line_text = " along the line" if len(scene.conditions) > 1 else ""
    notes = [f"How much each model bet on each data set{line_text}. The strip shows which leads."]
    lowest_peak = min(
        (log_peaks[interval.model] for interval in evidence.winning_intervals), default=0
    )
    if (log_top := min(log_peaks.max(), lowest_peak + np.log(_MAX_HEIGHT_RATIO))) < log_peaks.max():
        notes.append("The tallest run off the top.")
    if -np.inf < log_top < _MIN_LOG_HEIGHT:  # far from all the models, it would round to zero
        label, log_evidence, log_top = (
            f"{label} / ({format_ratio(log_top)})",
            log_evidence - log_top,
            0,
        )
    height, marks = 1.08 * float(np.exp(log_top)) or 1, []
    for name, colour, heights in zip(
        scene.names,
        get_model_colours(scene),
        np.exp(log_evidence.T.clip(max=log_top + 9)),
        strict=True,
    ):
        marks += [
            make_band(positions, 0, heights, colour, 0.12),
            make_line(positions, heights, colour, 2, label=name),
        ]
        if scene.family.is_discrete and len(positions) <= _MAX_DOTS:
            marks.append(make_line(positions, heights, colour, 5, kind="dots"))
    for interval in evidence.winning_intervals:
        marks.append(
            make_band(
                interval[1:],
                -2 * _STRIP_HEIGHT * height,
                -_STRIP_HEIGHT * height / 2,
                get_model_colours(scene)[interval.model],
                1,
            )
        )
    marks.append(
        make_line(evidence.line.mean[evidence.line.axis], [-height, height], INK, 1.2, dash=DOTTED)
    )
    notes += ["The prior counts too."] * bool(np.ptp(scene.probabilities) > 1e-9)
    notes += ["This scene is heavy, so the curves are rough."] * evidence.is_underresolved
    if not evidence.winning_intervals:
        notes = [f"No model can produce the data sets{line_text or ' in view'}."]
    y_axis = Axis(label, 0, height)
    x_axis = Axis.from_values(scene.condition_labels[evidence.line.axis], evidence.line.bounds, 0)
    return Chart(
        x_axis,
        y_axis._replace(low=-2 * _STRIP_HEIGHT * height, custom_ticks=y_axis.ticks),
        marks,
        caption=" ".join(notes),
    )


def build_fits_chart(
    analysis: Analysis, label: str = "", y_limits: tuple[float, float] | None = None
) -> Chart:
    """Chart the data against the condition, with each model's best fit and bands.

    Parameters
    ----------
    analysis : Analysis
        Scene and data to show.
    label : str
        Label of the y axis. If empty, or for counts, the family's name for a mean is used.
    y_limits : (float, float), optional
        Fixed limits of the y axis.

    Returns
    -------
    Chart
    """
    scene, fits, marks = analysis.scene, compute_fits(analysis), list[Mark]()
    conditions, family, y_values = scene.conditions, scene.family, [fits.means.ravel()]
    for name, colour, fit in zip(scene.names, get_model_colours(scene), fits.models, strict=True):
        marks[:0] = [make_band(fit.positions, fit.prior[0], fit.prior[1], colour, 0.05)]
        marks += [
            make_line(fit.positions, edge, colour, 1, dash=(4, 4), opacity=0.6)
            for edge in fit.prior
        ]
        if fit.posterior is not None:
            marks.append(make_band(fit.positions, fit.posterior[0], fit.posterior[1], colour, 0.25))
        marks.append(
            make_line(
                fit.positions, np.nan if fit.best is None else fit.best, colour, 2.2, label=name
            )
        )
        y_values += [values.ravel() for values in (fit.best, fit.posterior) if values is not None]
    if fits.intervals is None:
        units = fits.means[:: len(fits.means) // _MAX_UNITS + 1]
        marks.append(
            make_line(
                np.tile(fits.positions, len(units)), units.ravel(), INK, 4, kind="dots", opacity=0.5
            )
        )
        caption = "Dots: each unit’s data. Dashed: 95% of each model’s predictions before the data."
    else:
        y_values.append(fits.intervals.ravel())
        marks += [
            make_line(position, interval, INK)
            for position, interval in zip(fits.positions, fits.intervals.T, strict=True)
        ]
        marks.append(make_line(fits.positions, fits.means[0], INK, 6, kind="dots", halo=PAPER))
        caption = (
            "Dots: the data, with 95% intervals. Lines: best fits. Bands: 95% of the predictions "
            "before the data (dashed) and after (shaded)."
        )
    is_log = bool(conditions.levels) and 0 < 40 * fits.positions.min() < fits.positions.max()
    x_axis = Axis.from_values(
        conditions.name,
        fits.positions,
        0.05 if conditions.levels else 0.4 / len(conditions) + 0.05,
        is_log,
    )
    if not conditions.levels:
        step = len(conditions) // 7 + 1
        texts = (
            truncate_text(name, 42 * step // len(conditions))
            for name in scene.condition_labels[::step]
        )
        x_axis = x_axis._replace(custom_ticks=dict(zip(fits.positions[::step], texts, strict=True)))
    label = label if label and not family.is_discrete else family.text.mean_noun
    y_axis = Axis.from_values(label, np.concatenate(y_values), 0.2)
    if family.is_discrete:
        y_axis = y_axis._replace(
            low=max(y_axis.low, -0.02 * y_axis.high),
            high=min(y_axis.high, 1.02 if family.is_bounded else np.inf),
        )
    return Chart(
        x_axis, Axis(y_axis.label, *y_limits) if y_limits else y_axis, marks, caption=caption
    )


def build_sample_size_chart(
    sample_sizes: list[float], lprs: dict[str, Floats], n: float, show_errors: bool
) -> Chart:
    """Chart each method's LPR against N, or its error, which shows where it is reliable.

    Parameters
    ----------
    sample_sizes : list of float
        Values of N.
    lprs : dict of str to (len(sample_sizes),) array
        LPR by method name. It must include "exact" if ``show_errors`` is true.
    n : float
        Current N, marked by a dotted line.
    show_errors : bool
        Whether to subtract the exact LPR from each curve.

    Returns
    -------
    Chart
    """
    # The LPR grows as N, so it is shown up to ten times the current N; its error, for all N.
    is_visible = np.less_equal(sample_sizes, max(10 * n, 100)) | show_errors
    curves = {
        name: subtract_costs(lpr, lprs["exact"] if show_errors else 0) for name, lpr in lprs.items()
    }
    values = np.array([*curves.values()])[:, is_visible]
    limits = np.quantile(np.append(values[np.isfinite(values)], 0), [0.01, 0.99])
    y_axis = Axis.from_values(
        "error, nats" if show_errors else "LPR, nats", limits + np.array([-0.01, 0.01]), 0.1
    )
    marks = [make_line(n, y_axis[1:3], MUTED, 1, dash=DOTTED)] + [
        make_line(
            sample_sizes,
            curve,
            METHODS[name].colour,
            dash=METHODS[name].dash,
            label=METHODS[name].label,
        )
        for name, curve in curves.items()
        if np.isfinite(curve).any()
    ]
    return Chart(
        Axis.from_values("N", np.array(sample_sizes)[is_visible], 0, is_log=True), y_axis, marks
    )


def build_units_chart(result: Result) -> Chart:
    """Return a bar chart of each unit's log Bayes factor.

    Bars to the right favour the pair's first model. Infinite values extend to the edge.
    """
    scene, log_factors = result.verdict.scene, result.log_bayes_factors
    colours, is_labelled = (
        [get_model_colours(scene)[index] for index in scene.pair_indices],
        len(log_factors) <= _MAX_LABELLED_UNITS,
    )
    order = np.argsort(-np.nan_to_num(log_factors), kind="stable")
    order = order[np.unique(np.linspace(0, len(log_factors) - 1, _MAX_UNITS).round().astype(int))]
    values = np.append(log_factors[order], [result.verdict.log_bayes_factor] * is_labelled)
    x_limit = 1.15 * np.abs(values[np.isfinite(values)]).max(initial=1)
    half_height = 0.35 if is_labelled else 0.5
    marks: list[Mark] = [
        make_band(
            [0, np.clip(np.nan_to_num(value), -x_limit, x_limit)],
            -row - half_height,
            -row + half_height,
            MUTED if (side := get_favoured_side(value)) is None else colours[side],
            1,
        )
        for row, value in enumerate(values)
    ]
    labels = (
        [*(truncate_text(format_unit_name(result.data, index), 14) for index in order), "Sum"]
        if is_labelled
        else []
    )
    ticks = {-float(row): label for row, label in enumerate(labels)}
    label, top = (
        "" if is_labelled else f"{len(log_factors):,} units, in order",
        0.7 + len(values) / 7,
    )
    y_axis = Axis(
        label, 0.3 - len(values), top, custom_ticks=ticks
    )  # `top` leaves space for the annotations
    notes = [
        Annotation(f"for {truncate_text(name, 16)}", 1 - side, 1, colours[side])
        for side, name in enumerate(scene.pair_names)
    ]
    return Chart(Axis("log Bayes factor", -x_limit, x_limit), y_axis, marks, notes=notes)


def build_side_annotations(scene: Scene) -> list[Annotation]:
    """Return labels for a y axis on which up favours the pair's first model."""
    return [
        Annotation(
            f"for {truncate_text(scene.names[index])}", 0, 1 - side, get_model_colours(scene)[index]
        )
        for side, index in enumerate(scene.pair_indices)
    ]
