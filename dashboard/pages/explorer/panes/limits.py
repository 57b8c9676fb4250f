"""The time budgets and sizes of the explorer's panes and exports."""

from typing import NamedTuple

from flask import current_app

from geometry.explain.scores.predictive import DEFAULT_NODE_COUNT

PANE_LIMITS_KEY = "OCCAM_CANVAS_PANE_LIMITS"


class PaneLimits(NamedTuple):
    """How much each pane and export may compute. The request's own timeout also applies."""

    complexity_seconds: float = 1.0  # NML's sum for the active model
    live_complexity_seconds: float = 0.2  # the same, during a gesture
    robustness_seconds: float = 2.0  # the table, and separately the chart
    scorecard_seconds: float = 1.6
    scorecard_nml_seconds: float = 3.0  # NML's sums for all models
    scorecard_nodes: int = DEFAULT_NODE_COUNT  # the maximum number of data sets per model
    report_seconds: float = 3.0  # the report's robustness section
    export_maps_seconds: float = 2.0
    figure_pixels: int = 384  # per side of a map in an exported figure
    table_pixels: int = 256  # per side of a map exported as CSV or NPZ


def get_pane_limits() -> PaneLimits:
    """Return the limits in the current app's config under `PANE_LIMITS_KEY`, or the defaults."""
    return current_app.config.get(PANE_LIMITS_KEY, PaneLimits())
