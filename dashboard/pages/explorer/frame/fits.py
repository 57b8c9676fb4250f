"""The Fits tab: the data against the condition, with draggable points."""

import numpy as np
from markupsafe import Markup

from dashboard.figures.markup import format_position_style
from dashboard.figures.verdict import build_fits_chart
from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.view_state import render_macro
from geometry.base.budget import limit_resources
from geometry.base.errors import BudgetExceededError

_FITS_SECONDS = 2.0


def render_fits(context: PaneContext, y_range: tuple[float, float] | None = None) -> Markup:
    """Render the fits chart, or a hint if it exceeds `_FITS_SECONDS`.

    Dragging a point moves the probe, so only data that the probe starts on have handles.

    Parameters
    ----------
    context : PaneContext
        The scene, and the table of its data if there is one.
    y_range : (float, float), optional
        The y limits to keep during a drag.

    Returns
    -------
    Markup
    """
    scene, data = context.scene, context.scene.data
    label = data.columns.get("value", "") if data and not scene.family.is_discrete else ""
    try:
        with limit_resources(_FITS_SECONDS):
            results = context.verdict_results
            analysis = results.build_analysis(results.shown_index)
            chart = build_fits_chart(analysis, label, y_range)
    except BudgetExceededError:
        return Markup('<p class="hint">This picture takes too long here; the report has it.</p>')
    x_values = scene.conditions.levels or range(1, len(scene.conditions) + 1)
    y_fractions = chart.y.to_fractions(analysis.data.means[0]).clip(0, 1)
    points = {
        index: (
            scene.condition_labels[index],
            format_position_style(x_fraction, y_fractions[index]),
        )
        for index, x_fraction in enumerate(chart.x.to_fractions(np.array(x_values)))
        if len(analysis.data) == 1 and analysis.data.n[0, index] and not context.table
    }
    return render_macro(
        "frame/side", "fits", chart=chart, points=points, is_what_if=results.is_what_if
    )
