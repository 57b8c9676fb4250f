"""False-alarm rates and power of the warnings about a table's pattern and its units."""

import numpy as np
import pytest

from geometry import evaluate, load_scene
from geometry.results.diagnostics.table_patterns import check_sorted_columns
from geometry.results.mixture_weights import estimate_mixture_weights
from geometry.scene.data import Data


@pytest.mark.parametrize("unit_count", [2, 5, 20])
@pytest.mark.parametrize("separation", [0.5, 2, 8])
def test_units_of_one_model_disagree_in_under_3_tables_in_100(unit_count, separation):
    """For two Gaussian points, ln BF is normal with mean ``separation`` and twice that variance."""
    codes = np.arange(2000).repeat(unit_count)
    logs = np.random.default_rng(0).normal(separation, np.sqrt(2 * separation), len(codes))
    assert estimate_mixture_weights(logs, codes).disagree.mean() < 0.03


def test_units_of_two_models_disagree():
    codes = np.arange(200).repeat(20)
    logs = np.random.default_rng(0).normal(np.resize([4, -4], len(codes)), np.sqrt(8))
    assert estimate_mixture_weights(logs, codes).disagree.mean() > 0.95


def test_sorted_column_check_has_a_low_false_alarm_rate_on_correlated_pairs():
    def is_flagged(means):
        fields = {"conditions": ("x", "y"), "rows": "separate", "count": len(means)}
        return bool(
            check_sorted_columns(
                Data.parse(fields | {"n": np.ones(means.shape), "means": means}), False
            )
        )

    tables = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], (2000, 7))
    assert sum(map(is_flagged, tables)) <= 4
    assert all(map(is_flagged, np.sort(tables[:20], axis=1)))


@pytest.mark.parametrize(("largest", "is_warned"), [(0.99, True), (1.10, False)])
def test_the_unit_interval_warning_is_about_values_and_not_their_means(largest, is_warned):
    values = [0.4, 0.5, 0.45, 0.55, 0.6, 0.7, 0.8, largest]
    table = "arm,score\n" + "".join(
        f"{arm},{x}\n" for arm, x in zip("xxxxyyyy", values, strict=True)
    )
    warnings = evaluate(
        load_scene("point"), table.encode(), condition="arm", value="score"
    ).warnings
    assert any("between 0 and 1" in text for text in warnings) == is_warned
