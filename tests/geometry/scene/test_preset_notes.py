"""Each Gaussian preset behaves as its note states. See test_count_presets.py for counts."""

import numpy as np
import pytest
from scipy.stats import binom, norm

from geometry import compare, compare_grid, load_scene, robustness, verdict_at
from geometry.results.results import Results
from geometry.scene.presets import DEFAULT_PRESET


def compare_at_probe(name, **changes):
    scene = load_scene(name).replace(**changes)
    return compare(scene, scene.probe or scene.view.corners.mean(axis=0))


def test_each_razor_model_wins_in_part_of_the_plane():
    result, scene = compare_at_probe("razor"), load_scene("razor")
    assert [shape.dimension for shape in scene.shapes] == [0, 1, 2]
    assert result.winner() == 1 and scene.panels[0] == "winner"
    assert [result.terms(2).misfit, result.terms(3).misfit] == pytest.approx([0, 0])
    posteriors = compare(scene, [(0, 0), (1, 0), (0, 1.5)]).posteriors()
    assert np.diag(posteriors).min() > 0.7
    assert np.bincount(compare_grid(scene, 50).winner().astype(int).ravel())[1:].min() > 50


@pytest.mark.parametrize(
    ("name", "term", "winner"),
    [
        ("horizontal", "volume", 2),
        ("point", "dimensionality", 1),
        ("rounded", "curvature", 2),
        ("rounded-smooth", "curvature", 2),
        ("vertical", "boundary", 2),
    ],
)
def test_in_each_task_the_fits_tie_and_the_named_term_decides(name, term, winner):
    result = compare_at_probe(name)
    assert result.advantage("misfit") == pytest.approx(0, abs=0.01)
    assert result.winner() == winner
    assert result.advantage(term) == pytest.approx(result.lpr(), abs=0.15)


def test_nested_is_significant_and_favours_no_effect():
    result = compare_at_probe("nested")
    z = np.sqrt(2 * result.terms(1).misfit)
    assert z == pytest.approx(2.1) and 2 * norm.sf(z) < 0.05
    assert result.winner() == 1


def test_the_line_beats_the_triangle_until_the_probe_moves_or_n_rises():
    result = compare_at_probe("order")
    assert result.terms(2).misfit == 0 and result.winner() == 1
    assert (
        compare_at_probe("order", probe=(0.4, 0.6)).winner()
        == compare_at_probe("order", n=1000).winner()
        == 2
    )


def test_only_fia_diverges_toward_the_ring_centre():
    result = compare(load_scene("ring"), [(1e-2, 0), (1e-4, 0), (1e-6, 0)])
    assert np.ptp(result.lpr()) < 0.01
    assert np.diff(result.terms(1).curvature) == pytest.approx(-np.log(10), abs=1e-3)


def test_between_the_horseshoes_arms_fia_errs_by_ln_2():
    result = compare_at_probe("horseshoe", probe=(0, 0.5))
    assert result.lpr() - result.lpr("fia") == pytest.approx(np.log(2), abs=0.01)


def test_fia_is_discontinuous_around_the_corner_and_the_exact_cost_is_not():
    angles = np.radians(np.linspace(160, 290, 2000))
    result = compare(load_scene("corner"), 0.3 * np.c_[np.cos(angles), np.sin(angles)] - 1)
    jumps = np.abs(np.diff(result.cost("fia", 1)))
    assert np.abs(np.diff(result.cost("exact", 1))).max() < 0.002 < 0.1 < jumps.max()
    assert result.fit(1)[jumps.argmax()] != result.fit(1)[jumps.argmax() + 1]


def test_psychophysics_laws_have_zero_misfit_at_their_predictions():
    result = compare(load_scene("psychophysics"), [np.sqrt([3, 9]), 1 + 2 * np.log([3, 9])])
    assert [result.terms(1).misfit[0], result.terms(2).misfit[1]] == pytest.approx([0, 0], abs=1e-6)


def test_inside_both_regions_the_smaller_wins():
    result = compare_at_probe("psychophysics-free")
    first, second = result.terms(1), result.terms(2)
    assert first.misfit == second.misfit == 0
    assert result.winner() == 1 + np.argmin([first.volume, second.volume])


def test_on_arcsine_root_axes_the_noise_is_near_a_half():
    scene, counts = load_scene("forgetting"), np.arange(51)
    for rate in 0.1, 0.5, 0.9:
        variance = np.cov(
            np.arcsin(np.sqrt(counts / 50)), aweights=binom.pmf(counts, 50, rate), ddof=0
        )
        assert np.sqrt(scene.n * variance) == pytest.approx(scene.noise.sigma[0], rel=0.07)


def test_two_thresholds_win_on_their_prior_alone():
    scene = load_scene("detection-free")
    result = compare(scene, scene.probe)
    assert result.advantage("misfit") == 0 and result.lpr() < -1


def test_a_wider_cauchy_prior_needs_more_evidence():
    scene = load_scene("cauchy")
    logs = robustness(scene, scene.probe, "r", [0.707, 1.4, 2]).log_bayes_factor
    assert (np.diff(logs) > 0).all()


def test_the_first_scene_ties_on_fit_and_differs_in_volume_curvature_and_boundary():
    scene = load_scene(DEFAULT_PRESET)
    verdict = verdict_at(scene, scene.probe_mean)
    assert min(abs(verdict.steps[term]) for term in ("volume", "curvature", "boundary")) > 0.3
    assert verdict.winner == 0 and "both fit about as well" in verdict.sentence


@pytest.mark.parametrize(
    ("name", "log_bayes_factor"), [("murdock", 15.544368 - 19.365145), ("sleep", np.log(17.25888))]
)
def test_a_published_study_gives_its_known_bayes_factor(name, log_bayes_factor):
    verdict = Results.from_scene(load_scene(name)).build_analysis(0).compute_verdict()
    assert verdict.log_bayes_factor == pytest.approx(log_bayes_factor, abs=1e-5)
