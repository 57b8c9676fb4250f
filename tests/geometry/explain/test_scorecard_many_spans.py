"""The scorecard of curves with many spans."""

import numpy as np
import pytest

from geometry import scorecard
from geometry.explain.scores.predictive import compute_prior_predictive
from geometry.explain.scores.scoring import score_methods
from tests.scenes import make_pair_scene, make_polyline


def test_all_peaks_score_on_many_spans_matches_the_full_sample():
    x = np.linspace(-2, 2, 120)
    perturbations = 0.04 * np.random.default_rng(0).normal(size=(2, 120))
    first, second = (
        make_polyline(*np.column_stack([x, y])) for y in perturbations + np.array([0 * x, x / 3])
    )
    scene, steps = make_pair_scene(first, second), []
    scores = scorecard(scene, ["all_peaks", "exact"], nodes=2**13, progress=steps.append)
    expected = score_methods(compute_prior_predictive(scene, 2**13), ["all_peaks", "exact"])
    assert list(scores.index) == ["all_peaks", "exact"]
    assert sum(steps) == 4
    assert scores.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.005)
