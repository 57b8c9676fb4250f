"""The layout, ticks and data marks of figures for print."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from dashboard.figures import plotly_figure, save_figure
from dashboard.figures.chart import Axis
from dashboard.figures.printed import open_figure
from dashboard.figures.rows import build_figure_rows
from dashboard.figures.theme import MODEL_COLOURS
from geometry import InputError, load_scene
from tests.scenes import REFERENCE_DIRECTORY
from tests.studies import make_grouped_measurements

FORGETTING = load_scene("forgetting")
LONG_LABEL_SCENE = FORGETTING.replace(
    title="Forgetting of paired associates after a short and a long delay, in older adults",
    models=[
        FORGETTING.models[0].replace(name="Power law with a subject-specific asymptote"),
        FORGETTING.models[1].replace(name="W" * 40),
    ],
    axes=["Arcsine root of the proportion recalled after one day", "The same after five days " * 2],
    boundaries=["fia", "bic"],
)
ROWS = [[1.2, 0.8], [1.0, 0.4], [0.9, 0.3]]


@pytest.mark.parametrize(
    ("scene", "width"), [(FORGETTING, 183), (LONG_LABEL_SCENE, 89), (LONG_LABEL_SCENE, 183)]
)
def test_labels_are_not_truncated_clipped_or_overlapping(scene, width):
    with open_figure(build_figure_rows(scene, 8, None, ROWS), width, is_raster=True) as figure:
        figure.set_dpi(400)
        FigureCanvasAgg(figure).draw()
    texts = []
    for axes in figure.axes:
        texts += [*axes.texts, axes.title, axes.xaxis.label, axes.yaxis.label]
        texts += axes.get_legend().get_texts() if axes.get_legend() else []
    texts = [text for text in texts if text.get_text()]
    labels = ["".join(text.get_text().split()) for text in texts]
    for name in *scene.names, *scene.axes, *(f"favours {name}" for name in scene.names):
        assert "".join(name.split()) in labels
    boxes = [text.get_window_extent() for text in texts]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_linear_axis_has_two_to_six_ticks():
    rng = np.random.default_rng(0)
    for _ in range(500):
        size = 10 ** rng.uniform(-6, 6)
        low = size * rng.normal() * 10 ** rng.uniform(0, 4)
        ticks = Axis("", low, low + size).ticks
        assert 2 <= len(ticks) <= 6
        label_values = [float(text.replace("−", "-")) for text in ticks.values()]
        assert label_values == pytest.approx([*ticks], abs=1e-6 * size)


def test_a_log_axis_has_two_to_six_ticks():
    rng = np.random.default_rng(0)
    for low, decades in zip(10 ** rng.uniform(-6, 6, 2000), rng.exponential(2, 2000), strict=True):
        axis = Axis("", low, low * 10**decades, is_log=True)
        assert 2 <= len(axis.ticks) <= 6
        assert np.abs(axis.to_fractions([*axis.ticks]) - 0.5).max() < 0.5 + 1e-9


def test_data_are_plotted_from_a_list_a_dataframe_or_a_file(tmp_path):
    table = pd.DataFrame(ROWS, columns=["short", "long"]).assign(subject=list("abc"))
    table.to_csv(tmp_path / "rows.csv", index=False)
    for data in ROWS, table, tmp_path / "rows.csv":
        dots = next(plotly_figure(FORGETTING, pixels=4, data=data).select_traces({"name": "Data"}))
        assert np.column_stack([dots.x, dots.y]).tolist() == ROWS
    rows = build_figure_rows(FORGETTING, 4, ["lpr_exact"], table)
    with open_figure(rows, 89, is_raster=False) as figure:
        assert ROWS in [line.get_xydata().tolist() for line in figure.axes[1].lines]
    with pytest.raises(InputError):
        save_figure(FORGETTING, tmp_path / "a.pdf", pixels=4, data=[1, 2, 3])


def test_many_dots_are_small_and_under_the_models_and_groups_look_different():
    points = np.random.default_rng(0).normal(size=(180, 2))
    data = make_grouped_measurements(points, list("abc") * 60)
    rows = build_figure_rows("rounded", 4, ["lpr_exact"], data, rows="repeats")
    with open_figure(rows, 89, is_raster=False) as figure:
        lines = figure.axes[1].lines
    dots = [line for line in lines if len(line.get_xdata()) == 60 and line.get_ls() == "None"]
    assert len({(line.get_marker(), line.get_mfc()) for line in dots}) == 3
    assert all(line.get_alpha() < 1 and line.get_markersize() < 2 for line in dots)
    by_zorder = sorted(lines, key=lambda line: line.get_zorder())
    model_indices = [i for i, line in enumerate(by_zorder) if line.get_color() in MODEL_COLOURS]
    assert len(model_indices) >= 2 and max(map(by_zorder.index, dots)) < min(model_indices)


def test_a_figure_of_laws_has_the_fits_first_and_a_slice_through_the_data():
    (row,) = build_figure_rows("murdock", 8, None)
    fits, exact, _ = (cell.chart for cell in row.cells)
    recalled = [0.94, 0.77, 0.4, 0.26, 0.24, 0.16]
    assert fits.marks[-1].joined_points.T.tolist() == [[1, 3, 6, 9, 12, 18], recalled]
    assert [mark.label for mark in fits.legend_marks] == ["Power", "Exponential"]
    assert (exact.x.label, exact.y.label) == ("delay 1", "delay 18")
    assert row.scene.probe_mean == pytest.approx(recalled) and "from the data" in row.note
    assert exact.marks[-1].joined_points.tolist() == [[0.94, 0.16]]  # over the models


def test_a_figure_without_data_says_that_its_slice_is_hypothetical():
    (row,) = build_figure_rows(load_scene("murdock").replace(data=None), 8, ["lpr_exact"])
    assert "hypothetical" in row.note and not row.caption


def test_a_figure_of_one_condition_marks_the_data_on_every_plot():
    (row,) = build_figure_rows("sleep", 8, None)
    assert row.cells[0].title == "Evidence" and "17 to 1 for Effect" in row.caption[0]
    for cell in row.cells:
        assert cell.chart.marks[-1].joined_points[:, 0] == pytest.approx(1.58)


def test_a_figure_zooms_in_on_a_hundred_million_trials():
    scene = load_scene(REFERENCE_DIRECTORY / "laws/law-one-proportion.json")
    (row,) = build_figure_rows(scene, 8, ["lpr_exact"], [52_263_471])
    low, high = row.scene.view.x
    assert 0.499 < low < 0.5 < 52_263_471 / scene.n < high < 0.501


@pytest.mark.parametrize("name", ["murdock", "sleep"])
def test_a_study_is_drawn_for_print_and_for_notebooks(tmp_path, name):
    label = load_scene(name).plane_labels[0]
    save_figure(name, tmp_path / "a.svg", pixels=8)
    assert f"<!-- {label} -->" in (tmp_path / "a.svg").read_text()
    assert plotly_figure(name, pixels=8).layout.xaxis2.title.text == label


@pytest.mark.parametrize("raster", [True, False])
def test_a_printed_map_and_its_colour_bar_use_the_favoured_models_colour(raster):
    with open_figure(build_figure_rows("horizontal", 16, ["lpr_exact"]), 89, raster) as figure:
        (canvas := FigureCanvasAgg(figure)).draw()
    pixels, (_, plot, bar) = np.asarray(canvas.buffer_rgba())[::-1], figure.axes

    def read_favoured_model(axes, position):
        column, row = axes.transAxes.transform(position).astype(int)
        red, _, blue, _ = pixels[row, column]
        return "Up" if blue > red else "Down"

    assert (read_favoured_model(plot, (0.5, 0.9)), read_favoured_model(plot, (0.5, 0.1))) == (
        "Up",
        "Down",
    )
    ends = {text.get_position()[0]: text.get_text() for text in bar.texts}
    assert ends == {
        end: f"favours {read_favoured_model(bar, (0.1 + 0.8 * end, 0.5))}" for end in (0, 1)
    }


def test_the_dark_band_is_the_posterior_and_the_faint_band_is_the_prior():
    fits = build_figure_rows("murdock", 4, ["lpr_exact"])[0].cells[0].chart
    bands = [mark for mark in fits.marks if mark.kind == "area" and mark.colour == MODEL_COLOURS[0]]
    faint, dark = (mark.joined_points for mark in sorted(bands, key=lambda mark: mark.opacity))
    # At delay 1 the power law predicts a, whose prior is uniform.
    assert faint[faint[:, 0] == 1, 1] == pytest.approx([0.025, 0.975], abs=0.005)
    assert dark[dark[:, 0] == 1, 1] == pytest.approx([0.902, 0.978], abs=0.005)
