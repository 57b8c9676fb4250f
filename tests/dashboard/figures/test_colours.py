"""Model colours and map colour scales."""

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy.spatial.distance import pdist

from dashboard.figures import plotly_figure, save_figure
from dashboard.figures.panels import build_map_chart, build_panels
from dashboard.figures.plane import build_model_marks, build_plane_chart
from dashboard.figures.theme import LEVEL_COUNT, MODEL_COLOURS
from dashboard.figures.verdict import build_side_annotations
from geometry import PRESETS, compare_grid, load_scene
from tests.colour_vision import VISION_MATRICES, parse_hex_colour, to_cielab

SIX_MODEL_SCENE = load_scene(
    {
        "version": 2,
        "noise": {"sigma": [1, 1]},
        "n": 10,
        "models": [
            {"name": name, "shape": {"kind": "point", "at": [2 * index, 0]}}
            for index, name in enumerate("ABCDEF")
        ],
        "view": {"x": [-1, 11], "y": [-1, 1]},
        "panels": ["winner", "lpr_exact", "cost_exact_6", "error_fia"],
    }
)
MODEL_LAB_COLOURS = to_cielab([*map(parse_hex_colour, MODEL_COLOURS)])


def get_lab_pixels(panel):
    return to_cielab(panel.raster.palette[panel.raster.levels, :3])


def find_model_by_colour(colour):
    return np.linalg.norm(MODEL_LAB_COLOURS - colour, axis=-1).argmin()


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_model_colours_are_distinguishable_and_dark_enough_for_text(vision):
    assert (
        pdist(to_cielab([*map(parse_hex_colour, MODEL_COLOURS)], vision)).min() > 18
    )  # 2 is just noticeable
    assert MODEL_LAB_COLOURS[:, 0].max() < 55


@pytest.mark.parametrize("name", PRESETS)
def test_odds_of_twenty_to_one_contrast_with_even_odds(name):
    (panel,) = build_panels(compare_grid(load_scene(name), 24), ["lpr_exact"])
    levels = panel.to_bar_positions([-np.log(20), 0, np.log(20)]) * (LEVEL_COUNT - 1)
    against, even, in_favour = to_cielab(panel.raster.palette[levels.round().astype(int), :3])
    assert min(np.linalg.norm(colour - even) for colour in (against, in_favour)) > 30
    values = [value for value, _ in panel.ticks]
    np.testing.assert_allclose(panel.to_bar_positions(values), np.linspace(0, 1, len(values)))


def test_a_stored_limit_stays_linear():
    scene = load_scene("nested").replace(colour_limits=[{"scale": "lpr", "limit": 300}])
    (panel,) = build_panels(compare_grid(scene, 8), ["lpr_exact"])
    np.testing.assert_allclose(panel.to_bar_positions([-300, 3, 150]), [0, 0.505, 0.75])


def test_the_winner_map_uses_model_colours_and_is_lighter_at_boundaries():
    (panel,) = build_panels(compare_grid(SIX_MODEL_SCENE, 240, 2), ["winner"])
    row = get_lab_pixels(panel)[0]
    assert [find_model_by_colour(colour) for colour in row[20::40]] == [*range(6)]
    assert (row[39::40, 0][:5] > row[20::40, 0][:5] + 20).all()
    assert [label for _, label in panel.ticks] == [*"ABCDEF"]
    assert set(np.concatenate(panel.lines[0].runs)[:, 0].round(3)) == {1, 3, 5, 7, 9}


def test_a_pair_keeps_its_own_colours_and_names():
    scene = SIX_MODEL_SCENE.replace(pair=[3, 1])
    (panel,) = build_panels(compare_grid(scene, 24, 2), ["lpr_exact"])
    assert [find_model_by_colour(colour) for colour in get_lab_pixels(panel)[0, [0, -1]]] == [0, 2]
    assert panel.end_labels == [("favours", "A"), ("favours", "C")]
    assert [
        (note.text, note.y_fraction, note.colour) for note in build_side_annotations(scene)
    ] == [
        ("for C", 1, MODEL_COLOURS[2]),
        ("for A", 0, MODEL_COLOURS[0]),
    ]
    assert [mark.colour for mark in build_model_marks(scene)] == [*MODEL_COLOURS]


def test_a_region_is_filled_with_its_colour_on_the_plane_but_not_on_maps():
    razor = load_scene("razor")
    charts = build_plane_chart(razor), build_map_chart(razor, "error_fia")
    on_plane, on_map = (
        next(mark.colour for mark in chart.marks if mark.kind == "area") for chart in charts
    )
    assert on_plane == MODEL_COLOURS[2] and on_map not in MODEL_COLOURS


def test_hover_names_the_leader_and_shows_no_rounding_error(call):
    tooltip = BeautifulSoup(
        call("hover", scene=SIX_MODEL_SCENE.to_dict(), at=[4.95, 0.3])["html"]["tip"], "html.parser"
    )
    rows = {row.th.text: row.td.text for row in tooltip.select("tr")}
    assert rows["Most probable model"] == "C, 73.1%"  # odds of e to 1
    assert rows["FIA − exact"] == "0 nats"


def test_figures_of_six_models_name_them_all(tmp_path):
    assert plotly_figure(SIX_MODEL_SCENE, pixels=12).data[0].colorbar.ticktext == (*"ABCDEF",)
    save_figure(SIX_MODEL_SCENE, tmp_path / "six.svg", pixels=12)
    assert all(colour in (tmp_path / "six.svg").read_text() for colour in MODEL_COLOURS)
