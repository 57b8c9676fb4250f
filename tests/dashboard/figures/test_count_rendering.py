"""Figures, the Why and Trust tabs and the experiment, on counts."""

import re

import numpy as np
import pytest
from scipy.stats import beta

from dashboard.figures import plotly_figure, save_figure
from dashboard.figures.panels import build_panels
from dashboard.figures.plane import build_model_marks
from dashboard.figures.theme import LEVEL_COUNT, OBSERVER_LINE, OUTSIDE, UNDEFINED, build_palette
from dashboard.pages.experiment.study import Study
from geometry import METHODS, QUANTITIES, InputError, compare, compare_grid, load_scene
from geometry.comparison.quantities import describe_undefined, get_quantity
from geometry.experiment import check_design, make_trials, read_trials, simulate
from geometry.explain.region_posterior import posterior_over
from tests.benchmarks.studies import COUNT_PRESETS
from tests.dashboard.explorer_client import (
    call_api,
    decode_csv,
    get_text,
    request_export,
    request_part,
)
from tests.scenes import make_polyline

pytestmark = pytest.mark.filterwarnings("error")

# Each model lies on an edge, where its odds are infinite. Elsewhere both likelihoods are zero.
EDGE_SCENE = load_scene("hardy-weinberg").replace(
    models=[{"shape": make_polyline((0, 0), (1, 0))}, {"shape": make_polyline((0, 0), (0, 1))}], n=4
)


def get_pixels(panel):
    """Return a map's pixels, from the bottom up."""
    return panel.raster.palette[panel.raster.levels][::-1]


def test_infinite_undefined_and_out_of_domain_pixels_have_distinct_colours():
    (panel,) = build_panels(compare_grid(EDGE_SCENE, 40), ["lpr_exact"])
    pixels = get_pixels(panel)
    low, high = build_palette("favour", (0, 1))[[0, LEVEL_COUNT - 1]].tolist()
    assert (pixels[0, 20].tolist(), pixels[20, 0].tolist()) == (high, low)
    assert [f"#{pixels[index, index, :3].tobytes().hex()}" for index in (10, 30)] == [
        UNDEFINED,
        OUTSIDE,
    ]
    assert panel.raster.is_pixelated
    assert build_model_marks(EDGE_SCENE)[0].runs[0].tolist() == [[0, 0], [1, 0], [0, 1], [0, 0]]
    patches = plotly_figure(EDGE_SCENE, pixels=40, quantities=["lpr_exact"]).data[1:5]
    covered = [
        [patch.z[index] == 0 for index in ((20, 0), (0, 20), (10, 10), (30, 30))]
        for patch in patches
    ]
    assert np.array_equal(covered, np.eye(4))


@pytest.mark.parametrize("first", [make_polyline((0, 0), (1, 1)), make_polyline((0, 0), (1, 0))])
def test_a_boundary_lies_on_cell_edges(first):
    scene = load_scene("rates")
    scene = scene.replace(models=[{"shape": first}, scene.models[1]], n=5)
    (panel,) = build_panels(compare_grid(scene, 100), ["lpr_exact"])
    counts = np.concatenate(panel.lines[0].runs) * 5
    assert np.abs(counts % 1 - 0.5).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("scene", [EDGE_SCENE, *COUNT_PRESETS], ids=["sides", *COUNT_PRESETS])
def test_every_map_renders_or_is_titled_as_undefined(scene):
    grid = compare_grid(load_scene(scene), 12)
    for panel in build_panels(grid, list(QUANTITIES)):
        assert get_pixels(panel).shape == (12, 12, 4)
        if get_quantity(panel.name).explain_undefined(grid.scene):
            assert np.isnan(panel.values).all()
            assert panel.title.startswith("Not defined for counts")


def test_a_printed_figure_supports_unequal_n_and_infinite_values(tmp_path):
    save_figure(["rates", EDGE_SCENE], tmp_path / "counts.pdf", pixels=20, quantities=["lpr_exact"])
    assert (tmp_path / "counts.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("data", [[[15, 10]], [[0.5, 0.2]]])
def test_figure_data_may_be_counts_or_proportions(data):
    with pytest.warns(UserWarning, match="piles up"):  # the rates are in the other order
        figure = plotly_figure("rates", pixels=4, quantities=["lpr_exact"], data=data)
    (dots,) = figure.select_traces({"name": "Data"})
    assert (*dots.x, *dots.y) == (0.5, 0.2)


def test_each_method_has_a_unique_colour_and_dash():
    colours, dashes = zip(
        *((method.colour, method.dash) for method in METHODS.values()), OBSERVER_LINE, strict=True
    )
    assert len(set(colours)) == len(set(dashes)) == len(METHODS) + 1


@pytest.mark.parametrize("scene", [EDGE_SCENE, *COUNT_PRESETS], ids=["sides", *COUNT_PRESETS])
@pytest.mark.parametrize("probe", [(0, 0), (1, 0), (0, 0.5), (0.5, 0.5)])
def test_the_why_tab_has_no_nan_or_inf_at_zero_and_full_counts(scene, probe):
    scene = load_scene(scene).replace(probe=probe)
    verdict = get_text(request_part(scene, "verdict"))
    assert ("Bayes factor undefined" in verdict) == np.isnan(compare(scene, probe).lpr())
    for name in "evidence", "numbers", "estimates", "n":
        reply = call_api("part", scene=scene, part=name)
        if "error" in reply:
            assert name == "n" and not np.isfinite(compare(scene, probe).lpr())
        else:
            assert not re.search(r"σ|\bnan\b|\binf\b", reply["html"][f"part-{name}"])


@pytest.mark.parametrize("probe", [(0, 0), (1, 0), (0, 0.5), (0.5, 0.5), (0.2, 0.4)])
def test_the_posterior_on_the_simplex_is_dirichlet_even_where_it_is_singular(probe):
    x, y, density, _ = posterior_over(load_scene("hardy-weinberg"), 1, probe)
    masses = density * (x[1] - x[0]) * (y[1] - y[0])
    for axis, (centres, proportion) in enumerate(zip((x, y), probe, strict=True)):
        upper_edges = centres + (centres[1] - centres[0]) / 2
        expected = beta.cdf(upper_edges, 100 * proportion + 0.5, 100 * (1 - proportion) + 1)
        np.testing.assert_allclose(masses.sum(axis=axis).cumsum(), expected, atol=0.01)


def test_an_infinite_term_has_the_longest_bar_and_a_label():
    bars = request_part(EDGE_SCENE.replace(probe=(0.5, 0)), "verdict").select("#bars button")
    assert bars[0].i["style"].startswith("width:50.0%") and get_text(bars[0], "data") == "+∞"


def test_the_sample_size_sweep_keeps_at_least_one_trial_per_condition():
    assert (
        decode_csv(request_export(load_scene("rates").replace(n=(10, 90)), "lpr-against-n.csv"))[
            "n"
        ][0]
        == 10
    )


def test_the_scorecard_reports_exact_summation_or_its_sample_size(set_limits):
    def get_scorecard_text(n):
        return get_text(request_part(load_scene("rates").replace(n=n), "scorecard", more=True))

    set_limits(scorecard_seconds=np.inf, scorecard_nodes=64)
    assert "exact sums over 24 possible data sets" in get_scorecard_text((3, 5))
    assert "the command line" not in get_scorecard_text((3, 5))
    assert "NML is not summed past 1,000,000" in get_scorecard_text(1000)
    assert "These rest on 64 data sets" in get_scorecard_text(
        1000
    ) and "exact sums" not in get_scorecard_text(1000)
    set_limits(scorecard_nodes=64, scorecard_nml_seconds=0)
    assert "NML takes too long here" in get_scorecard_text(999)


def test_one_note_lists_all_undefined_quantities():
    assert describe_undefined(EDGE_SCENE, ["all_peaks", "error_far_end", "nml"]) == (
        "All peaks and FIA’s error by cause are not defined for counts."
    )


def test_the_undefined_note_names_a_non_jeffreys_prior_as_the_cause():
    scene = load_scene("rounded")
    scene = scene.replace(models=[scene.models[0].replace(prior="flat"), scene.models[1]])
    assert np.isnan(compare(scene, (0, 0.5)).lpr("all_peaks"))
    assert describe_undefined(scene, METHODS) == "All peaks is defined only for Jeffreys’ prior."


def test_every_experiment_entry_point_rejects_counts(tmp_path):
    scenes, path = [load_scene("point"), load_scene("rates")], tmp_path / "trials.csv"
    path.write_text("subject,scene,flipped,x,y,truth,choice\na,rates,0,0.5,0.5,1,1\n")
    for entry_point in (
        lambda: make_trials(scenes, 4),
        lambda: simulate(scenes, 2, 4),
        lambda: check_design(scenes),
        lambda: read_trials(path),
        lambda: Study.parse({"trials": 4, "feedback": True, "scenes": scenes}),
    ):
        with pytest.raises(InputError, match=r"Gaussian noise.*binomial counts"):
            entry_point()
