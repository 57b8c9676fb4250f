"""The charts of an experiment's report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dashboard.figures.chart import Annotation, Axis, Chart, make_line
from dashboard.figures.theme import INK, MUTED

if TYPE_CHECKING:
    from geometry.experiment.analysis import ExperimentAnalysis

_IDEAL_COLOUR = "#11875d"


def build_sensitivity_chart(analysis: ExperimentAnalysis, relative: bool) -> Chart:
    """Chart the population means and their intervals, above one dot per subject.

    If ``relative`` is true, sensitivities are shown relative to that to misfit.
    """
    centre, low, high = (
        ("relative", "relative_low", "relative_high") if relative else ("mean", "low", "high")
    )
    all_parameters = analysis.population.set_index("parameter")
    population, rng = (
        all_parameters.drop(["bias", "misfit"] if relative else []),
        np.random.default_rng(0),
    )
    y_axis = Axis(
        "",
        0.4 - len(population),
        0.5,
        custom_ticks={-float(row): name for row, name in enumerate(population.index)},
    )
    ideal = 1 if relative else all_parameters.loc["misfit", "mean"]
    marks = [
        make_line(0, y_axis[1:3], MUTED, 0.8),
        make_line(
            ideal,
            [y_axis.low, 0.5 if relative else -0.6],
            _IDEAL_COLOUR,
            dash=(5, 4),
            label="Ideal observer",
        ),
    ]
    notes = []
    for index, (name, row) in enumerate(population.iterrows()):
        subject_values = analysis.subjects.loc[analysis.subjects["parameter"] == name, centre]
        marks += [
            make_line(
                subject_values,
                -index - rng.uniform(0.14, 0.4, len(subject_values)),
                MUTED,
                4,
                kind="dots",
                opacity=0.45,
                label="Subjects",
            ),
            make_line([row[low], row[high]], -index, INK, 2.5),
            make_line(
                [row[centre]], -index, INK, 8, kind="dots", label="Population, with 95% interval"
            ),
        ]
        if np.isnan(row[centre]):
            notes.append(
                Annotation("not identified", 0.5, float(y_axis.to_fractions(-index)), MUTED)
            )
    values = np.concatenate([run[:, 0] for mark in marks for run in mark.runs])
    return Chart(
        Axis.from_values("Sensitivity" + ", relative to misfit" * relative, values),
        y_axis,
        marks,
        notes=notes,
    )


def build_accuracy_chart(analysis: ExperimentAnalysis) -> Chart:
    """Chart predicted against observed accuracy for each subject (the paper's Fig. 6)."""
    table = analysis.accuracy
    x_axis = Axis.from_values("Observed accuracy", table[["observed", "low", "high"]].to_numpy())
    marks = [
        *(
            make_line(row.observed, [row.low, row.high], MUTED, 1, opacity=0.4)
            for row in table.itertuples()
        ),
        make_line(
            table["observed"],
            table["predicted"],
            INK,
            5,
            kind="dots",
            label="A subject, with 95% interval",
        ),
        make_line(x_axis[1:3], x_axis[1:3], MUTED, 1, label="Equality"),
    ]
    return Chart(x_axis, x_axis._replace(label="Predicted accuracy"), marks)
