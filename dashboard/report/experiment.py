"""The output of `occam-canvas fit`: a standalone report, its tables, and the posterior draws."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.figures.templates import render_template
from dashboard.report.experiment_charts import build_accuracy_chart, build_sensitivity_chart
from dashboard.writeup import CITATION
from geometry import InputError
from geometry.experiment.observers import OBSERVER_MODELS
from geometry.files import to_csv, write_atomically
from geometry.files.file_io import replace_atomically

if TYPE_CHECKING:
    from geometry.experiment.analysis import ExperimentAnalysis

_MIN_STANDARD_ERRORS = 2  # score difference above which one model is clearly preferred
_TABLE_NAMES = ("population", "subjects", "accuracy", "diagnostics", "comparison")


def list_report_files(directory: Path) -> list[Path]:
    """Return the path of every file that `write_report` writes in ``directory``."""
    names = [
        *(f"draws-{model}.nc" for model in OBSERVER_MODELS),
        *(f"{name}.csv" for name in _TABLE_NAMES),
    ]
    return [directory / name for name in (*names, "report.html")]


def create_output_directory(directory: str | os.PathLike[str]) -> Path:
    """Create ``directory`` if needed and return it. Raise `InputError` unless it is writable."""
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the directory {str(directory)!r}: {error.strerror}"
        ) from None
    if not os.access(directory, os.W_OK):
        raise InputError(f"cannot write in the directory {str(directory)!r}")
    return Path(directory)


def write_report(analysis: ExperimentAnalysis, directory: str | os.PathLike[str]) -> None:
    """Write the draws as NetCDF, the tables as CSV, and report.html into ``directory``."""
    directory = create_output_directory(directory)
    frame = analysis.trials.frame
    simulated_count = int(frame["simulated"].sum()) if "simulated" in frame else 0
    for model, draws in analysis.draws.items():
        draws["posterior"].attrs["simulated_trials"] = simulated_count
        with replace_atomically(directory / f"draws-{model}.nc") as path:
            draws.to_netcdf(str(path))
    for name in _TABLE_NAMES:
        table = getattr(analysis, name)
        write_atomically(
            directory / f"{name}.csv",
            to_csv(table.assign(simulated=1) if simulated_count else table),
        )
    write_atomically(directory / "report.html", _render_page(analysis, simulated_count).encode())


def _render_page(analysis: ExperimentAnalysis, simulated_count: int) -> str:
    preferences = {}
    for criterion, rows in analysis.comparison.groupby("criterion", sort=False):
        best, second = rows.itertuples()
        preferences[criterion] = (
            best.model if second.difference > _MIN_STANDARD_ERRORS * second.dse else None
        )
    return render_template(
        "report/experiment.html",
        analysis=analysis,
        simulated=simulated_count,
        preferences=preferences,
        charts={
            "absolute": build_sensitivity_chart(analysis, relative=False),
            "relative": build_sensitivity_chart(analysis, relative=True),
            "accuracy": build_accuracy_chart(analysis),
        },
        citation=CITATION,
    )
