"""The probe, the verdict and the scorecard."""

import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.special import ndtr

from geometry import (
    InputError,
    compare,
    compare_grid,
    load_scene,
    posterior_over_models,
    scorecard,
    verdict_at,
)
from geometry.base.formatting import format_probability, format_ratio
from geometry.explain.charts.probe import (
    compute_arc_posterior,
    compute_lpr_against_n,
    find_best_fit_point,
)
from geometry.results.evaluation import build_results
from tests.benchmarks.studies import COUNT_PRESETS, compute_rms, make_smoothed_rounded_scene
from tests.scenes import CURVES, REGIONS, make_pair_scene, make_point, make_polyline


@pytest.mark.parametrize(
    ("name", "mean", "sentence"),
    [
        (
            "horizontal",
            (0, 0.55),
            "Favours Down 1.6 to 1: Up fits better, but is three times as long.",
        ),
        (
            "point",
            (0, 0.5),
            "Favours Up 1.4 to 1: both fit about as well, but Down pays for a free parameter.",
        ),
        (
            "vertical",
            (0, 0.5),
            "Favours Down 4.5 to 1: both fit about as well, but Up has its best fit at or near "
            "an end.",
        ),
        ("point", (0, -500), "Favours Down 3.1 × 10²¹⁷³ to 1: it fits better."),
    ],
)
def test_verdict_sentence_matches_the_expected_text(name, mean, sentence):
    assert verdict_at(load_scene(name), mean).sentence == sentence


def evaluate_claims(verdict):
    """Return whether each possible phrase of `verdict` is true of the exact costs and geometry."""
    scene, winner_index = verdict.scene, verdict.winner
    winner_terms, loser_terms = verdict.sums[winner_index], verdict.sums[1 - winner_index]
    winner, loser = scene.names[winner_index], scene.names[1 - winner_index]
    fit = loser_terms.misfit - winner_terms.misfit
    occam = loser_terms.exact - winner_terms.exact - fit
    prior = abs(verdict.lpr_exact) - fit - occam
    dimensions = scene.shapes[winner_index].dimension, scene.shapes[1 - winner_index].dimension
    by_occam = occam > max(prior, 0)
    is_penalised = by_occam and loser_terms.dimensionality > winner_terms.dimensionality
    return {
        f"{loser} cannot produce these data": loser_terms.exact == np.inf
        and winner_terms.exact < np.inf,
        ": it fits better": fit > 0 and fit >= max(occam, prior) - 1e-9,
        f"{loser} fits better": fit < 0,
        f"{loser} fits worse": 0 < fit < max(occam, prior),
        "both fit about as well": abs(fit) < 0.05,
        "was less likely beforehand": prior > 0 and prior >= occam - 1e-9,
        "pays for a free parameter": is_penalised and dimensions == (0, 1),
        "pays for two free parameters": is_penalised and dimensions == (0, 2),
        "pays for a second free parameter": is_penalised and dimensions == (1, 2),
        "spreads its bets": by_occam and loser_terms.volume > winner_terms.volume,
        "as large": by_occam and dimensions == (2, 2) and loser_terms.volume > winner_terms.volume,
        "% larger": by_occam and dimensions == (2, 2) and loser_terms.volume > winner_terms.volume,
        "at or near its edge": by_occam and dimensions[1] == 2 and loser_terms.boundary > 0,
        "as long": by_occam and dimensions == (1, 1) and loser_terms.volume > winner_terms.volume,
        "% longer": by_occam and dimensions == (1, 1) and loser_terms.volume > winner_terms.volume,
        "bends away from the data": by_occam and loser_terms.curvature > 0,
        f"{winner} curves around the data": by_occam and winner_terms.curvature < 0,
        "at a corner": by_occam and loser_terms.corner_count and loser_terms.boundary > 0,
        "at or near an end": by_occam and loser_terms.boundary > 0,
        "a smaller share of places": by_occam,
    }


@pytest.mark.parametrize(("n", "prior"), [(1, 0.5), (10, 0.5), (3, 0.8), (1000, 0.3)])
@pytest.mark.parametrize("name", ["point", "rounded", "vertical", "corner", "ring", "horseshoe"])
def test_every_sentence_is_true_of_the_exact_numbers(name, n, prior):
    assert_true_sentences(load_scene(name).replace(n=n, prior=prior))


@pytest.mark.parametrize(("n", "prior"), [(1, 0.5), (3, 0.8), (1000, 0.3)])
@pytest.mark.parametrize(
    "rival", [make_point(0, 0), CURVES["arc"], CURVES["zigzag"], REGIONS["blob"]]
)
@pytest.mark.parametrize("name", ["triangle", "cup", "lens"])
def test_every_sentence_about_a_region_is_true(name, rival, n, prior):
    scene = make_pair_scene(REGIONS[name], rival, n=n, prior=prior)
    assert_true_sentences(scene.replace(view={"x": [-2.5, 2.5], "y": [-2, 2]}), 25)


@pytest.mark.parametrize(("n", "prior"), [(1, 0.5), (6, 0.8), (300, 0.3)])
@pytest.mark.parametrize("name", [*COUNT_PRESETS, "edge"])
def test_every_sentence_about_counts_is_true(name, n, prior):
    on_the_edge = make_polyline((0, 0), (1, 0)), make_polyline((0, 0), (0.5, 0.5))
    scene = load_scene("rates" if name == "edge" else name)
    if name == "edge":
        scene = scene.replace(models=[{"shape": shape} for shape in on_the_edge])
    assert_true_sentences(scene.replace(n=n, prior=prior), 30)


def assert_true_sentences(scene, count=60):
    means = np.random.default_rng(scene.n).uniform(*scene.view.corners, (count, 2))
    for mean in scene.noise.geometry.round_to_lattice(
        means[scene.noise.geometry.is_in_domain(*means.T)], scene.n
    ):
        verdict = verdict_at(scene, mean)
        if verdict.winner is not None:
            assert verdict.sentence.startswith(f"Favours {scene.names[verdict.lpr_exact < 0]} ")
            claim_results = [
                is_true
                for phrase, is_true in evaluate_claims(verdict).items()
                if phrase in verdict.sentence
            ]
            assert all(claim_results), verdict.sentence
            is_one_clause = (
                ": it fits better." in verdict.sentence or "these data." in verdict.sentence
            )
            assert len(claim_results) == (1 if is_one_clause else 2)


def test_free_parameter_is_not_cited_when_its_term_is_a_gain():
    verdict = verdict_at(load_scene("point").replace(n=2), (0, 0.5))
    assert verdict.winner == 0 and verdict.steps["dimensionality"] < 0
    assert "parameter" not in verdict.sentence
    longer = make_pair_scene(make_point(0, 1), make_polyline((-9, 0), (9, 0)), n=2)
    assert verdict_at(longer, (0, 0.5)).sentence.endswith("B spreads its bets more widely.")


def test_favourable_curvature_is_attributed_to_the_winner():
    scene = make_pair_scene(CURVES["circle"], make_polyline((-4.2, -0.3), (5.2, -0.3)), n=10)
    assert verdict_at(scene, (0.5, 0.75)).sentence.endswith("A curves around the data.")


def test_fia_is_undefined_at_an_open_arcs_centre():
    verdict = verdict_at(load_scene("rounded"), (0, 1.1))
    assert np.isnan(verdict.sums[1].boundary) and np.isfinite(verdict.lpr_exact)
    assert "FIA is undefined for Down" in verdict.caveats[-1]


def test_the_waterfall_ends_at_fia_and_the_prior_stays_out_of_the_bayes_factor():
    verdict = verdict_at(load_scene("vertical").replace(prior=0.9), (0, 0.5))
    assert verdict.log_bayes_factor == pytest.approx(-1.495, abs=1e-3)
    assert sum(verdict.steps.values()) == pytest.approx(-1.557 + np.log(9), abs=1e-3)
    assert verdict.posterior == pytest.approx(1 / (1 + np.exp(1.495) / 9), abs=1e-3)
    assert "cut off" in verdict.caveats[0]


@pytest.mark.parametrize(
    ("source", "mean", "is_cut_off"),
    [
        ({"x": "t", "y": "t", "t": [0, 1]}, (0, 0), False),
        ({"x": "t", "y": "t", "t": [0, 1]}, (1, 1), False),
        ({"x": "t", "y": "t^2", "t": [0, 0.5]}, (0, 0), False),
        ({"x": "t", "y": "t", "t": [0, 0.5]}, (1, 1), True),
        ({"x": "t", "y": "0", "t": [0, 0.5]}, (0.8, 0), True),
        ({"x": "t", "y": "0", "t": [0, 0.5]}, (0, 0), False),
        ({"x": "t", "y": "u", "t": [0, 1], "u": [0, 1]}, (0, 0.4), False),
        ({"x": "t", "y": "u", "t": [0, 1], "u": [0, 1]}, (1, 1), False),
        ({"x": "t", "y": "u", "t": [0, 0.5], "u": [0, 1]}, (0.8, 0), True),
    ],
)
def test_range_limited_by_the_plane_has_no_truncation_caveat(source, mean, is_cut_off):
    models = [{"source": source}, {"shape": {"kind": "point", "at": [0.5, 0.5]}}]
    scene = load_scene("rates").replace(models=models)
    assert any("cut off" in caveat for caveat in verdict_at(scene, mean).caveats) == is_cut_off


def test_extreme_odds_are_formatted_without_overflow():
    assert [format_ratio(x) for x in (0, 5000, -5000, 7, 1e12)] == [
        "1",
        "3.0 × 10²¹⁷¹",
        "3.4 × 10⁻²¹⁷²",
        "1,100",
        "10⁴³⁴²⁹⁴⁴⁸¹⁹⁰³",
    ]
    assert format_probability(5000) == "> 99.99%"


@pytest.mark.parametrize("n", [1, 10, 10**6])
@pytest.mark.parametrize("name", ["segment", "circle", "zigzag", "spline"])
def test_posterior_along_a_curve_is_normalised_and_matches_fia(name, n):
    scene, mean = make_pair_scene(CURVES[name], n=n), (1.9, 0.7)
    profile = compute_arc_posterior(scene, 0, mean)
    assert trapezoid(profile.exact, profile.s) == pytest.approx(1, abs=0.01)
    if name == "segment" or n == 10**6:
        np.testing.assert_allclose(profile.fia, profile.exact, atol=0.01 * profile.exact.max())
    residual = find_best_fit_point(scene.specs[0], scene.n, mean) - mean
    assert n * residual @ residual / 2 == pytest.approx(compare(scene, mean).terms(1).misfit)


def test_fia_converges_with_n_and_bic_does_not():
    lprs = compute_lpr_against_n(load_scene("horizontal"), (0, 0.5), [10, 10**6])
    assert lprs["exact"] == pytest.approx([-0.978, -np.log(3)], abs=1e-3)
    assert lprs["fia"][1] == pytest.approx(-np.log(3))
    assert lprs["bic"] == pytest.approx([0, 0], abs=1e-6)


def test_scorecard_of_two_points_matches_the_closed_form():
    row = scorecard(
        make_pair_scene(make_point(0, 0), make_point(0.3, 0.4), prior=0.7), ["exact", "ml"]
    ).loc["exact"]
    d, shift = 0.5 * 10**0.5, np.log(7 / 3) / (0.5 * 10**0.5)
    assert row["true_1_picks_1"] == pytest.approx(ndtr(d / 2 + shift), abs=1e-3)
    assert row["true_2_picks_2"] == pytest.approx(ndtr(d / 2 - shift), abs=1e-3)
    assert row["disagrees"] == row["rms_error"] == 0


@pytest.mark.parametrize(
    ("name", "simulated"),
    [("horizontal", 0.954), ("point", 0.944), ("rounded", 0.856), ("vertical", 0.979)],
)
def test_ideal_observer_accuracy_matches_simulation_and_grid_integration(name, simulated):
    scene = load_scene(name)
    accuracy = scorecard(scene, ["exact"]).loc["exact", "accuracy"]
    grid = compare_grid(scene.replace(view={"x": [-4, 4], "y": [-3.5, 4.5]}), 400)
    density = 10 / (2 * np.pi) * np.exp(-np.minimum(grid.cost("exact", 1), grid.cost("exact", 2)))
    assert accuracy == pytest.approx(density.sum() * 0.02**2 / 2, abs=1e-3)
    assert accuracy == pytest.approx(simulated, abs=3e-3)


def test_scorecard_ignores_the_view_and_scores_a_tie_as_one_half():
    scene = make_pair_scene(CURVES["arc"], CURVES["arc"])
    scores = scorecard(scene, nodes=500)
    assert scores.equals(scorecard(scene.replace(view={"x": [7, 8], "y": [7, 8]}), nodes=500))
    assert np.allclose(scores["accuracy"], 0.5, atol=1e-12)


def test_smoothing_the_joints_reduces_the_fia_error():
    sharp, smooth = (compare_grid(load_scene(name), 96) for name in ("rounded", "rounded-smooth"))
    assert compute_rms(smooth.quantity("error_fia")) < 0.45 * compute_rms(
        sharp.quantity("error_fia")
    )
    np.testing.assert_allclose(smooth.terms(1).volume, sharp.terms(1).volume, atol=1e-5)
    np.testing.assert_allclose(
        smooth.lpr(), compare_grid(make_smoothed_rounded_scene(1), 96).lpr(), atol=1e-4
    )


def test_posterior_over_models_normalises_and_validates_its_input():
    assert posterior_over_models([-5000, -5000 + np.log(3), -np.inf]) == pytest.approx(
        [0.25, 0.75, 0]
    )
    assert posterior_over_models([0, 0], prior=[1, 4]) == pytest.approx([0.2, 0.8])
    for logs, prior in ([0, np.nan], None), ([0, 0], [1]), ([0, -np.inf], [0, 1]):
        with pytest.raises(InputError):
            posterior_over_models(logs, prior)


def test_length_ratio_is_independent_of_the_unit_count():
    results = build_results(load_scene("horizontal"), [[0, 0.5]] * 4, rows="separate", n=100)
    assert results[0].verdict.sentence.endswith("Up is three times as long.")
