"""Regions in the probe, the scorecard, the experiment and the findings."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import truncnorm

from geometry import QUANTITIES, compare, experiment, scorecard, verdict_at
from geometry.comparison.quantities import get_quantity
from geometry.explain.region_posterior import posterior_over
from tests.benchmarks.studies import tabulate_region_fia_errors
from tests.scenes import CURVES, REGIONS, make_pair_scene, make_point, make_rectangle


def compute_cell_masses(posterior):
    return posterior.density * np.diff(posterior.x).mean() * np.diff(posterior.y).mean()


@pytest.mark.parametrize("n", [1, 100, 10**6])
@pytest.mark.parametrize("name", REGIONS)
def test_the_posterior_over_a_region_adds_up_to_one(name, n):
    scene = make_pair_scene(REGIONS[name], n=n, noise={"sigma": [1, 2], "rho": 0.5})
    for mean in (0.3, 0.1), (3.7, 3), (-1, -3):
        assert compute_cell_masses(posterior_over(scene, 0, mean)).sum() == pytest.approx(
            1, abs=0.01
        )


@pytest.mark.parametrize("n", [2, 10**4])
def test_the_posterior_over_a_box_is_two_truncated_gaussians(n):
    posterior, sd = (
        posterior_over(make_pair_scene(make_rectangle(0, 2, 0, 1), n=n), 0, (2.5, 0.3)),
        n**-0.5,
    )
    expected = []
    for centres, mean, end in (posterior.y, 0.3, 1), (posterior.x, 2.5, 2):
        marginal, half_width = (
            truncnorm(-mean / sd, (end - mean) / sd, mean, sd),
            np.diff(centres)[0] / 2,
        )
        expected.append(marginal.cdf(centres + half_width) - marginal.cdf(centres - half_width))
    expected = np.outer(*expected)
    np.testing.assert_allclose(compute_cell_masses(posterior), expected, atol=0.02 * expected.max())


def test_the_posterior_keeps_both_of_two_far_peaks():
    cell_masses = compute_cell_masses(
        posterior_over(make_pair_scene(REGIONS["cup"], n=10**4), 0, (0, 1.8))
    )
    assert [cell_masses[:, :32].sum(), cell_masses[:, 32:].sum()] == pytest.approx(
        [0.5, 0.5], abs=0.01
    )


def test_a_fit_on_the_edge_has_a_caveat():
    scene = make_pair_scene(REGIONS["disc"], make_point(0, 0))
    assert not verdict_at(scene, (0, 0)).caveats
    assert "A’s best fit lies on its edge" in verdict_at(scene, (3, 0)).caveats[0]


def test_quantity_is_nan_exactly_when_declared_undefined():
    scene = make_pair_scene(REGIONS["triangle"], CURVES["arc"])
    result = compare(scene, (3, 1))
    for name in QUANTITIES:
        assert np.isnan(result.quantity(name)) == bool(
            get_quantity(name).explain_undefined(scene)
        ), name


def test_the_scorecard_matches_simulated_trials():
    scene = make_pair_scene(REGIONS["triangle"], CURVES["segment"])
    trials = experiment.make_trials([scene], 8000)
    accuracy = np.mean((trials.exact_lpr > 0) == (trials.frame["truth"] == 1))
    assert scorecard(scene, ["exact"], 2**12)["accuracy"]["exact"] == pytest.approx(
        accuracy, abs=0.015
    )


def test_an_experiment_on_regions_recovers_its_observer(tmp_path):
    scenes = [
        make_pair_scene(REGIONS["triangle"], rival, n=n)
        for rival in (make_point(0, 0), REGIONS["cup"])
        for n in (2, 60)
    ]
    design = experiment.check_design(scenes, nodes=512)
    assert design.index[~design["identified"]].tolist() == ["curvature"]
    experiment.write_trials(experiment.simulate(scenes, 1, 8000, spread=0), tmp_path / "trials.csv")
    summary = experiment.fit_subject(experiment.read_trials(tmp_path / "trials.csv"))
    for term in "misfit", "dimensionality", "volume", "boundary":
        assert abs(summary["mean"][term] - 1) < summary["high"][term] - summary["low"][term] < 1.5


def test_single_constraint_fia_errors_match_their_limits():
    errors = tabulate_region_fia_errors((100, 10**6))
    limits = {
        "straight edge": 0,
        "on a right-angled corner": np.log(1 / 2),
        "on a 30° corner": np.log(1 / 6),
        "1 beyond a right-angled corner": -np.log(np.pi * 10**6 / 2) / 2,
        "on a concave right angle": np.log(3 / 2),
        "1 from both sides of a concave right angle": np.log(2),
        "on the edge of a disc of radius 1": 0,
        "1 outside that disc": -np.log(2) / 2,
        "½ from the shore of a bay of radius 1": np.log(2) / 2,
        "in the middle of a band 0.1 wide": 0,
    }
    assert errors[10**6].to_dict() == pytest.approx(limits, abs=1e-3)
    assert errors[100].iloc[-1] == pytest.approx(np.log(2 - 1 / ndtr(0.5)))
