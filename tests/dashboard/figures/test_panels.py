"""Map panels, their colour scales, and the exports that accompany them."""

import base64

import numpy as np
import pytest
from openpyxl import Workbook

from dashboard.figures import plotly_figure
from dashboard.figures.panels import build_panels
from dashboard.figures.plane import compute_aspect_ratio
from dashboard.figures.theme import LEVEL_COUNT, build_palette
from dashboard.writeup import build_methods_paragraph, generate_python_script
from geometry import QUANTITIES, compare, compare_grid, evaluate, load_scene
from geometry.base.formatting import format_number
from geometry.results.results import Results
from tests.scenes import make_arc, make_pair_scene

ROUNDED = load_scene("rounded")


def test_the_lpr_maps_share_a_scale_and_outliers_do_not_set_one():
    exact, fia, _, relative = build_panels(compare_grid(ROUNDED, 128))
    assert exact.range == fia.range == (-15, 15)
    assert np.abs(relative.values).max() > 100 * relative.limit
    assert [label for _, label in relative.ticks] == ["≤ −0.1", "0", "≥ 0.1"]


def test_number_formatting_handles_signs_exponents_and_nan():
    cases = (350, ".2g"), (-0.0001, "+.3f"), (2.5e7, ".2f"), (-8e-6, ".3g"), (np.nan, ".3g")
    assert [format_number(*case) for case in cases] == [
        "350",
        "0.000",
        "2.5e7",
        "−8e−6",
        "undefined",
    ]


def test_a_stored_colour_limit_overrides_a_frozen_limit():
    grid = compare_grid(ROUNDED.replace(colour_limits=[{"scale": "lpr", "limit": 2}]), 16)
    panels = build_panels(grid, held_limits={"lpr": 7, "error": 3})
    assert [panel.limit for panel in panels[:3]] == [2, 2, 3]


def test_boundaries_lie_where_their_lpr_is_zero():
    scene = ROUNDED.replace(boundaries=["bic"], observer={"curvature": 0})
    exact, bic, observer = build_panels(compare_grid(scene, 200))[0].lines
    for line, get_lpr in (
        (exact, lambda comparison: comparison.lpr()),
        (bic, lambda comparison: comparison.lpr("bic")),
        (observer, lambda comparison: comparison.compute_weighted_lpr(scene.observer)),
    ):
        assert np.median(np.abs(get_lpr(compare(scene, np.concatenate(line.runs))))) < 1e-3


def test_every_quantity_renders_and_undefined_pixels_are_grey():
    panels = build_panels(
        compare_grid(make_pair_scene(make_arc([0, 0], 2, 0, 360)), 5), list(QUANTITIES)
    )
    for panel in panels:
        np.testing.assert_array_equal(
            panel.raster.levels[::-1] == LEVEL_COUNT, np.isnan(panel.values)
        )
    assert np.isnan(panels[1].values[2, 2])


def test_the_first_model_is_blue_and_the_second_orange():
    (low_red, _, low_blue), (high_red, _, high_blue) = build_palette("favour")[
        [0, LEVEL_COUNT - 1], :3
    ]
    assert high_blue > high_red
    assert low_red > low_blue


def test_aspect_is_equal_only_where_the_axes_share_a_noise():
    wide = ROUNDED.replace(view={"x": [0, 4], "y": [0, 2]})
    assert (
        compute_aspect_ratio(wide),
        compute_aspect_ratio(wide.replace(noise={"sigma": [1, 2]})),
    ) == (2, 1)


def test_the_plotly_figure_matches_compare_grid_and_escapes_names():
    scene = ROUNDED.replace(
        models=[model.replace(name="<b>$x$") for model in ROUNDED.models], title="<i>"
    )
    figure = plotly_figure(scene, pixels=12)
    np.testing.assert_allclose(figure.data[0].z, compare_grid(scene, 12).lpr(), atol=1e-5)
    assert not any(raw in str(figure.to_dict()) for raw in ("<b>$", "$x", "<i>"))


def test_copied_python_reproduces_the_result(capsys):
    scene = ROUNDED.replace(title='"""\nraise SystemExit')
    exec(generate_python_script(scene, (0, 0.5), "http://lab.example/a'b/"), {})
    assert [*map(float, capsys.readouterr().out.split())] == pytest.approx(
        [-0.465, -0.535], abs=1e-3
    )
    assert "doi:10.1007/978-3-030-95467-3_1" in build_methods_paragraph(
        Results.from_mean(scene, (0, 0.5))
    )


def test_copied_python_reads_the_table_as_the_page_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workbook = Workbook()
    workbook.active.append([9, 9])
    sheet = workbook.create_sheet("it's")
    for row in ["1", "2"], ["0,250", "1,000"], ["0,500", "0,125"], ["7", "7"]:
        sheet.append(row)
    workbook.save("a b.xlsx")
    options = {"sheet": "it's", "decimal": ",", "header": True, "last_row": 3}
    scene = ROUNDED.replace(data={"conditions": ["x", "y"], "rows": "separate", "count": 2})
    namespace = {}
    exec(
        generate_python_script(
            scene, (0, 0), "", "a b.xlsx", options | {"x": "#2", "y": "#1", "n": 7}
        ),
        namespace,
    )
    expected = evaluate(ROUNDED, [[1, 0.25], [0.125, 0.5]], rows="separate", n=7).frame
    assert namespace["frame"].equals(expected)
    exec(generate_python_script(scene, (0, 0), ""), {})  # without the rows, it still runs


def test_an_approximate_scorecard_csv_reports_its_sample_size(set_limits, call):
    set_limits(scorecard_seconds=np.inf, scorecard_nodes=50)
    reply = call("export", scene=ROUNDED.replace(n=13).to_dict(), what="scorecard.csv")
    assert "50 data sets a model" in base64.b64decode(reply["content"]).decode()
