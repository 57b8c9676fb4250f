"""Charts of a model's posterior: over its parameters, along a drawn curve, or over a region."""

import numpy as np

from dashboard.figures.chart import Axis, Chart, Mark, Raster, make_band, make_line, truncate_text
from dashboard.figures.theme import (
    INK,
    LEVEL_COUNT,
    MUTED,
    PAPER,
    build_tint_palette,
    get_model_colours,
)
from dashboard.figures.verdict import DOTTED
from geometry import METHODS
from geometry.base.arrays import Floats
from geometry.explain.charts.probe import ArcProfile, compute_arc_posterior
from geometry.explain.estimates import Estimate, MarginalDensities, Posterior, PosteriorMap
from geometry.explain.region_posterior import posterior_over
from geometry.results.analysis import Analysis

ESTIMATE_LEGEND = (
    "Shaded: 95% of the posterior. Thin line: the prior. Dotted line or dot: the best fit."
)
_MIN_POSTERIOR_WIDTH = 0.04  # fraction of arc length; a narrower posterior is unreadable


def build_estimate_charts(posterior: Posterior, colour: str, model_name: str = "") -> list[Chart]:
    """Return each parameter's marginal chart, plus the joint posterior if there are two.

    Parameters
    ----------
    posterior : Posterior
        Posterior of one typed model.
    colour : str
        Hex colour of the model.
    model_name : str
        Prefix for the axis labels, if not empty.

    Returns
    -------
    list of Chart
    """
    labels = [
        f"{truncate_text(model_name)}: " * bool(model_name) + estimate.parameter
        for estimate in posterior.estimates
    ]
    charts = [
        _build_marginal_chart(estimate, posterior.compute_marginal(index), colour, labels[index])
        for index, estimate in enumerate(posterior.estimates)
    ]
    if len(charts) == 2:
        charts.append(
            _build_density_chart(
                posterior.compute_joint_density(),
                colour,
                (labels[0], posterior.estimates[1].parameter),
            )
        )
    return charts


def build_drawn_posterior_chart(analysis: Analysis, model_index: int) -> Chart | None:
    """Return a chart of a drawn model's posterior, given the single mean of ``analysis``.

    Return None if model ``model_index`` has no free parameter or cannot produce the mean.
    """
    scene, mean = analysis.scene, analysis.data.means[0]
    colour = get_model_colours(scene)[model_index]
    if profile := compute_arc_posterior(scene, model_index, mean):
        return _build_arc_chart(profile, colour)
    if posterior := posterior_over(scene, model_index, mean):
        chart = _build_density_chart(
            posterior, colour, scene.plane_labels, scene.shapes[model_index].trace_points(2000)
        )
        return chart._replace(
            caption="Zoomed to where the posterior lives. The dot is the best fit."
        )
    return None


def _build_marginal_chart(
    estimate: Estimate, profile: MarginalDensities, colour: str, label: str
) -> Chart:
    (values, prior, posterior), low, high = profile, estimate.low, estimate.high
    interval_values = np.concatenate([[low], values[(low < values) & (values < high)], [high]])
    margin = np.ptp(values) / 100
    is_interior = (values[0] + margin < values) & (
        values < values[-1] - margin
    )  # an end may be a pole
    y_max = 1.1 * float(np.maximum(posterior, prior)[is_interior].max(initial=0)) or 1
    marks = [
        make_band(interval_values, 0, np.interp(interval_values, values, posterior), colour, 0.22),
        make_line(values, prior, MUTED, 1),
        make_line(values, posterior, colour, 2),
        make_line(estimate.best, [0, y_max], INK, dash=DOTTED),
    ]
    return Chart(Axis.from_values(label, values, 0.01), Axis("", 0, y_max, custom_ticks={}), marks)


def _build_arc_chart(profile: ArcProfile, colour: str) -> Chart:
    """Chart the whole curve, so that narrowing is visible; zoom in only on a spike."""
    s, exact, fia = profile
    support = s[np.maximum(exact, fia) > 1e-4 * fia.max()]
    is_spike = np.ptp(support) < _MIN_POSTERIOR_WIDTH * s[-1]
    marks = [
        make_band(s, 0, exact, colour, 0.2),
        make_line(s, exact, colour, label="Exact"),
        make_line(s, fia, INK, dash=METHODS["fia"].dash, label="FIA"),
    ]
    x_axis = Axis.from_values(
        "Fisher arc length" + ", magnified" * bool(is_spike), support if is_spike else s, 0
    )
    return Chart(
        x_axis, Axis("", 0, 1.05 * float(max(exact.max(), fia.max())), custom_ticks={}), marks
    )


def _build_density_chart(
    posterior: PosteriorMap, colour: str, labels: tuple[str, str], outline: Floats | None = None
) -> Chart:
    shades = posterior.density[::-1] / (posterior.density.max() or 1)
    marks = [] if outline is None else [Mark([outline], MUTED, 0.75)]
    marks.append(Mark([posterior.best[None]], INK, 6, "dots", halo=PAPER))
    x, y = (
        Axis.from_values(label, centres, 0.5 / (len(centres) - 1))
        for label, centres in zip(labels, posterior[:2], strict=True)
    )
    return Chart(
        x,
        y,
        marks,
        Raster((shades * (LEVEL_COUNT - 1)).astype(np.uint8), build_tint_palette(colour)),
    )
