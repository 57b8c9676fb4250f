"""Each example in the guide, and its chart, supports the claim that the guide makes about it."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
from plotly.io.json import to_json_plotly
from scipy.stats import norm

from dashboard.figures.estimates import build_drawn_posterior_chart
from dashboard.figures.verdict import build_evidence_chart
from dashboard.pages import figure_5, gallery, guide
from dashboard.pages.explorer.view_state import ViewState
from dashboard.pages.guide import TOPICS, build_example_scene
from geometry import compare, load_scene, scorecard, verdict_at
from geometry.evidence.fia import TERM_NAMES
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.results.analysis import Analysis
from geometry.scene.presets import PAPER_TASKS, PRESET_GROUPS

CLAIM_CHECKS = {}


def register_check(title):
    """Return a decorator that registers a function as the check of the guide's topic `title`."""
    return lambda check: CLAIM_CHECKS.setdefault(title, check)


def compare_at_probe(scene, **changes):
    scene = scene.replace(**changes)
    return compare(scene, scene.probe_mean)


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic["title"])
def test_each_example_supports_its_claim(topic):
    scene, term = build_example_scene(topic), topic["title"].lower()
    CLAIM_CHECKS[topic["title"]](scene)
    view_state = ViewState(tab=topic["tab"]).restrict_to_scene(scene)
    assert view_state.tab == topic["tab"]
    assert term not in TERM_NAMES or view_state.list_map_names(scene) == (term,)


@register_check("Occam’s razor")
def check_simpler_models_have_higher_narrower_evidence(scene):
    profile = compute_evidence_line(scene, scene.probe)
    leaders = [
        interval.model for interval in profile.winning_intervals if interval.end > scene.probe[0]
    ]
    assert leaders == [0, 1, 2]
    evidence = np.exp(profile.log_evidence)
    heights = evidence.max(axis=0)
    widths = np.trapezoid(evidence, profile.positions, axis=0) / heights
    assert (np.diff(heights) < 0).all() and (np.diff(widths) > 0).all()
    assert heights[2] > heights[0] / 25  # or it would be invisible
    assert build_evidence_chart(profile).y.high > heights[0]


@register_check("The Bayes factor")
def check_prior_changes_only_the_posterior(scene):
    before, after = compare_at_probe(scene), compare_at_probe(scene, prior=0.8)
    assert before.log_bayes_factor() == after.log_bayes_factor()
    assert before.posterior() < 0.5 < after.posterior()


def measure_posterior_width(scene):
    """Return the posterior's full width at half maximum, as a fraction of the chart's x axis."""
    chart = build_drawn_posterior_chart(Analysis.from_mean(scene, scene.probe), 1)
    x, y = chart.legend_marks[0].joined_points.T
    return np.ptp(chart.x.to_fractions(x[y > y.max() / 2]))


@register_check("The Occam factor")
def check_posterior_width_and_occam_factor_decrease_with_n(scene):
    assert scene.n == 10
    scenes = [scene.replace(n=n) for n in (10, 100, 1000)]
    widths = [*map(measure_posterior_width, scenes)]
    assert widths[1] / widths[0] == pytest.approx(1 / 3, abs=0.04) and (np.diff(widths) < 0).all()
    assert (
        "magnified"
        in build_drawn_posterior_chart(
            Analysis.from_mean(scene.replace(n=10**6), scene.probe), 1
        ).x.label
    )
    at_small_n, at_large_n = (
        verdict_at(variant, scene.probe).pair[1].log_occam_factor for variant in scenes[:2]
    )
    assert np.exp(at_large_n - at_small_n) == pytest.approx(1 / 3, abs=0.04)


@register_check("Misfit")
def check_exact_boundary_converges_to_ml_boundary(scene):
    ys = np.linspace(0, 1, 1001)
    results = [compare(scene.replace(n=n), np.c_[0 * ys, ys]) for n in (scene.n, 10 * scene.n)]
    at_small_n, at_large_n = (np.mean(result.winner() != result.winner("ml")) for result in results)
    assert at_small_n > 0.05 and at_large_n < at_small_n / 5


@register_check("Dimensionality")
def check_lpr_of_point_increases_with_n(scene):
    assert compare_at_probe(scene).advantage("misfit") == pytest.approx(0)
    assert compare_at_probe(scene, n=100).lpr() > compare_at_probe(scene).lpr() + 1 > 1


@register_check("Volume")
def check_double_length_costs_ln_2(scene):
    longer = scene.models[0].replace(shape={"kind": "polyline", "points": [[-1.5, 1], [4.5, 1]]})
    after = compare_at_probe(scene, models=[longer, scene.models[1]])
    assert compare_at_probe(scene).lpr() - after.lpr() == pytest.approx(np.log(2), abs=1e-4)


@register_check("Curvature")
def check_curvature_favours_curve_bent_toward_probe(scene):
    result = compare_at_probe(scene)
    assert result.advantage("misfit") == pytest.approx(0, abs=1e-6) and result.winner() == 2
    assert result.terms(2).curvature < 0 < result.terms(1).curvature
    assert compare_at_probe(scene, probe=(0, -0.3)).terms(2).curvature > 0


@register_check("Boundary")
def check_boundary_term_penalises_endpoint_fit(scene):
    result = compare_at_probe(scene)
    assert result.advantage("misfit") == pytest.approx(0) and result.fit(1) == "end"
    assert result.winner() == 2 and result.advantage("boundary") < -np.log(2)
    assert compare_at_probe(scene, probe=(0.8, 1.5)).advantage("boundary") > 0


@register_check("Regions")
def check_line_wins_until_n_is_large(scene):
    assert scene.n == 100 and compare_at_probe(scene).terms(2).misfit == 0
    assert (compare_at_probe(scene).winner(), compare_at_probe(scene, n=1000).winner()) == (1, 2)


@register_check("Counts")
def check_more_trials_give_decisive_odds(scene):
    assert scene.probe * scene.trials == pytest.approx([14, 31]) and scene.n == (30, 50)
    assert abs(compare_at_probe(scene).lpr()) < np.log(1.5)
    assert compare_at_probe(scene, n=(300, 500)).lpr() < -np.log(100)


@register_check("Laws on many conditions")
def check_one_data_point_reverses_verdict(scene):
    assert np.exp(-compare_at_probe(scene).lpr()) == pytest.approx(46, abs=0.5)
    lowered = np.where(np.equal(scene.conditions.levels, 3), 0.6, scene.probe_mean)
    assert compare(scene, lowered).lpr() > 1


@register_check("Priors within a model")
def check_wider_prior_loses(scene):
    null, effect = scene.models
    vague = effect.replace(prior=effect.prior.replace("0.3", "3"))
    assert (
        compare_at_probe(scene).winner(),
        compare_at_probe(scene, models=[null, vague]).winner(),
    ) == (2, 1)


@register_check("Lindley’s paradox")
def check_odds_grow_as_sqrt_n_at_fixed_p_value(scene):
    assert 2 * norm.sf(np.sqrt(2 * compare_at_probe(scene).terms(1).misfit)) == pytest.approx(
        0.036, 0.01
    )
    ns = np.array([10, 100, 1000, 10000])
    odds = np.exp(
        [compare_at_probe(scene, n=n, probe=(2.1 / n**0.5, 0)).lpr() for n in ns.tolist()]
    )
    assert odds == pytest.approx(4 * np.sqrt(ns) * norm.pdf(2.1), rel=1e-4)
    assert odds[0] < 1 < odds[1]


@register_check("BIC and AIC")
def check_methods_differ(scene):
    methods = ["aic", "exact", "bic"]
    assert scene.n == 10_000
    assert scorecard(scene, methods).accuracy.round(2).tolist() == [0.85, 0.88, 0.85]
    xs = np.linspace(0, scene.view.x[1], 200)
    result = compare(scene, np.c_[xs, 0 * xs])
    assert np.diff([np.mean(result.winner(method) == 1) for method in methods]).min() > 0.1


@register_check("Where FIA fails")
def check_fia_error_is_due_to_rival_peak(scene):
    result = compare_at_probe(scene)
    error, *causes = map(result.quantity, scene.panels)
    assert sum(causes) == pytest.approx(error) and abs(error) > 0.5
    assert result.quantity("error_rival_peak") == pytest.approx(error, abs=0.02)
    assert abs(compare_at_probe(scene, probe=(0.5, 0.5)).quantity("error_fia")) < 0.02


def list_scene_links(layout):
    components = []
    json.loads(to_json_plotly(layout), object_hook=components.append)
    return [props["href"] for props in components if "#v" in props.get("href", "")]


def test_the_gallery_and_fig_5_link_to_their_presets():
    gallery_names = [name for names in PRESET_GROUPS.values() for name in names]
    for page, names in (gallery, gallery_names), (figure_5, PAPER_TASKS):
        assert [*map(load_scene, list_scene_links(page.build_layout()))] == [
            *map(load_scene, names)
        ]


def test_the_guide_links_to_each_example_on_its_tab():
    targets = [
        (url.partition("#")[0], load_scene(url)) for url in list_scene_links(guide.build_layout())
    ]
    assert all(
        (f"./?tab={topic['tab']}", build_example_scene(topic)) in targets for topic in TOPICS
    )


def test_fig_5_can_be_downloaded(call):
    reply = call("figure-5", format="svg", base="https://lab.example/")
    assert base64.b64decode(reply["content"]).count(b"https://lab.example/#v4.") == 4


def test_the_evidence_chart_is_rescaled_far_from_every_model():
    profile = compute_evidence_line(load_scene("razor").replace(n=10**4), (0, 2.5), "x")
    chart = build_evidence_chart(profile)
    assert chart.legend_marks[2].joined_points[:, 1].max() == 1 and "10⁻" in chart.y.label


def test_the_caption_mentions_unequal_prior_odds():
    scene = load_scene("nested")
    assert "prior" not in build_evidence_chart(compute_evidence_line(scene, scene.probe)).caption
    assert (
        "prior"
        in build_evidence_chart(
            compute_evidence_line(scene.replace(prior=0.2), scene.probe)
        ).caption
    )


def test_the_evidence_chart_is_exported_as_csv(call):
    reply = call(
        "export", scene=load_scene("razor").to_dict(), what="evidence.csv", shown={"direction": "y"}
    )
    table = pd.read_csv(io.BytesIO(base64.b64decode(reply["content"])))
    assert set(table.x) == {0.2} and {1, 3} <= set(table.winner)
    assert table.evidence_1.max() == pytest.approx(10 * norm.pdf(0) * norm.pdf(0.2 * 10**0.5))
