"""Editing a model's parameter prior, and the effect of other edits on it."""

import numpy as np
import pytest
from scipy import stats

from dashboard.figures.estimates import build_estimate_charts
from geometry import InputError, Scene, complexity, estimates, scorecard
from geometry.experiment.trials import derive_scene_name, make_trials
from geometry.explain.charts.overlays import compute_prior_ribbon
from geometry.explain.estimates import Posterior
from geometry.results.analysis import Analysis
from geometry.scene.links import from_link, to_link
from tests.dashboard.explorer_client import (
    edit_scene,
    read_inputs,
    render_scene_lists,
    request_frame,
    type_inputs,
)

POINT = {"shape": {"kind": "point", "at": [0, 1]}}
TYPED = Scene.parse(
    {"version": 2, "models": [{"source": {"x": "t", "y": "0", "t": [-1, 3]}}, POINT]}
)
LINE = {"shape": {"kind": "polyline", "points": [[-1, 0], [3, 0]]}}
DRAWN = Scene.parse({"version": 2, "models": [LINE, POINT]})


def edit_first_model(scene, op, **fields):
    return edit_scene(scene, op, model=0, **fields)


def with_texts(scene, texts):
    return type_inputs(scene, texts, model=0)


def get_constants(scene, index=0):
    return {constant.name: constant.value for constant in scene.models[index].source.constants}


@pytest.mark.parametrize("scene", [TYPED, DRAWN])
def test_the_default_density_is_normal_and_the_ribbon_matches_it(scene):
    x, y = compute_prior_ribbon(with_texts(scene, {"spread": "density"}).specs[0], (1, 1)).T
    expected = stats.norm(1).pdf(x)
    assert np.abs(y) / np.abs(y).max() == pytest.approx(expected / expected.max(), abs=1e-6)


def test_edits_keep_a_density_and_its_constants():
    scene = with_texts(TYPED, {"density": "exp(-k*t)"})
    assert get_constants(scene) == {"k": 1}
    for after in (
        with_texts(scene, {"y": "t^2"}),
        edit_first_model(edit_first_model(scene, "down"), "up"),
        edit_scene(scene, "family", name="binomial", agreed=True),
    ):
        assert (after.models[0].prior, get_constants(after)) == ("exp(-k*t)", {"k": 1})
        assert read_inputs(render_scene_lists(after))["value.k"] == "1"
    assert "value.k" not in read_inputs(render_scene_lists(with_texts(scene, {"spread": "flat"})))


def test_a_partly_typed_function_name_leaves_no_constant():
    scene = TYPED
    for text in "t^2*c", "t^2*co", "t^2*cos(t/9)":
        scene = with_texts(scene, {"density": text})
    assert get_constants(scene) == {}


def test_a_family_switch_transforms_a_density_in_x_with_its_curve():
    before = with_texts(DRAWN, {"spread": "density"})
    after = edit_scene(before, "family", name="binomial", agreed=True)
    widths = [
        np.ptp(compute_prior_ribbon(scene.specs[0], (1, 1))[:, 1]) for scene in (before, after)
    ]
    x, y = compute_prior_ribbon(after.specs[0], (1, 1)).T
    assert x[y.argmax()] == pytest.approx(0.5, abs=0.01)
    assert widths[0] == pytest.approx(widths[1], rel=0.01)


@pytest.mark.parametrize(
    "fields",
    [
        {"op": "anything", "model": 0},
        {"op": "nudge", "model": 0, "index": 0, "by": (0, 1)},
        {"op": "clicks", "model": 0, "tool": "point", "points": [(1, 1)]},
    ],
)
def test_an_inapplicable_density_is_reset_to_jeffreys_with_a_notice(fields):
    before = with_texts(TYPED, {"density": "exp(t)"})
    reply = request_frame(before, **fields)
    assert Scene.parse(reply["scene"]).models[0].prior == "jeffreys"
    assert "prior is now Jeffreys" in reply["notice"]


def test_the_error_for_a_negative_density_names_its_field():
    with pytest.raises(InputError, match=r"negative near t = −") as raised:
        with_texts(TYPED, {"density": "t"})
    assert raised.value.field == "models.0.prior"


def test_trials_and_the_scorecard_use_the_prior_and_complexity_ignores_it():
    scene = with_texts(TYPED.replace(n=10_000), {"density": "exp(-50*(t - 2)^2)"})
    x = make_trials([scene], 2000).frame.query("truth == 1")["x"]
    assert (x.mean(), x.std()) == pytest.approx((2, 0.1), abs=0.01)
    jeffreys_scene = with_texts(scene, {"spread": "jeffreys"})
    assert (
        derive_scene_name(from_link(to_link(scene.strip_to_problem())))
        == derive_scene_name(scene)
        != derive_scene_name(jeffreys_scene)
    )
    assert complexity(scene).equals(complexity(jeffreys_scene))
    assert np.isfinite(scorecard(scene.replace(n=10), nodes=64).loc["exact"].iloc[0])


def test_the_estimate_of_a_line_is_the_normal_interval():
    scene = TYPED.replace(n=100)
    row = estimates(scene, (1, 0)).loc["Model 1"]
    assert [row.best, row.low, row.high] == pytest.approx([1, 0.8040036, 1.1959964])
    for n, is_zoomed in (100, False), (100_000, True):
        (chart,) = build_estimate_charts(
            Posterior.from_analysis(Analysis.from_mean(scene.replace(n=n), (1, 0)), 0), "blue"
        )
        assert (chart.x.high - chart.x.low < 4) == is_zoomed


def test_moving_a_curve_outside_its_densitys_support_resets_the_prior():
    before = with_texts(DRAWN, {"density": "max(0, 3 - x)"})
    assert edit_first_model(before, "place", by=(1, 0)).models[0].prior == before.models[0].prior
    assert edit_first_model(before, "place", by=(9, 0)).models[0].prior == "jeffreys"


@pytest.mark.parametrize(
    ("start", "prior", "kept"),
    [(DRAWN, "flat", "flat"), (DRAWN, "exp(x)", "exp(x)"), (TYPED, "exp(t)", "jeffreys")],
)
def test_an_imported_curve_keeps_a_prior_that_still_applies(start, prior, kept):
    scene = start.replace(models=[start.models[0].replace(prior=prior), POINT])
    curve = {"kind": "polyline", "points": [[0, 0], [1, 1]]}
    imported = edit_scene(scene, "curves", shapes=[curve, None], names=["A", ""], fit=False)
    assert (imported.names[0], imported.models[0].prior) == ("A", kept)
