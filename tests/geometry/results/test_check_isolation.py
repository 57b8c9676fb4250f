"""A check that fails leaves the result intact, and a warning names it."""

import numpy as np
import pandas as pd
import pytest

from geometry import InputError, evaluate, load_scene
from geometry.base.errors import BudgetExceededError
from geometry.results.diagnostics import parameters, runner
from tests.scenes import make_law_model

ROWS = [[3.1, 9.9], [3.0, 10.1], [2.9, 10.0]]


def build_scene():
    models = [
        make_law_model("a", "b", a=[0, 1], b="normal(0, 1)"),
        make_law_model("a", "0", a=[0, 1]),
    ]
    return load_scene({"version": 4, "models": models, "noise": {"sigma": [1, 1]}})


@pytest.mark.parametrize(
    ("module", "function_name", "subject"),
    [
        (runner, "compute_fit_p_values", "goodness of fit"),
        (runner, "check_sorted_columns", "sorted columns"),
        (runner, "check_equal_variance", "unequal spread"),
        (runner, "check_overdispersion", "excess spread"),
        (runner, "check_proportion_values", "proportions"),
        (parameters, "find_end_fits", "the ends of Model 1’s ranges"),
        (parameters, "find_conflicts", "a conflict with Model 1’s prior"),
    ],
)
@pytest.mark.parametrize(
    "error", [InputError("too rough"), BudgetExceededError("time"), ValueError("bug")]
)
def test_failed_check_is_reported_and_leaves_the_result_unchanged(
    monkeypatch, caplog, module, function_name, subject, error
):
    def raise_error(*_):
        raise error

    expected = evaluate(build_scene(), ROWS, rows="repeats", n=10)
    monkeypatch.setattr(module, function_name, raise_error)
    frame, warnings = evaluate(build_scene(), ROWS, rows="repeats", n=10)
    pd.testing.assert_frame_equal(frame, expected.frame)
    assert any(text.startswith(f"The check for {subject} could not be run") for text in warnings)
    assert set(warnings) & set(expected.warnings)
    assert bool(caplog.records) == (type(error) is ValueError)


def test_a_law_with_a_kink_has_a_verdict_and_needs_no_simulated_integrals():
    lags, recalled = np.array([1.0, 2, 4, 8, 16]), np.array([47, 40, 29, 19, 12])
    ranges = [{"name": "a", "range": [0, 1]}, {"name": "b", "range": [0, 0.5]}]
    models = [
        {"source": {"law": formula, "parameters": ranges}, "prior": "flat"}
        for formula in ("min(1, exp(-a*lag) + b)", "b + (1 - b)*(1 + lag)^(-a)")
    ]
    conditions = {"name": "lag", "values": lags.tolist()}
    scene = load_scene(
        {"version": 4, "models": models, "conditions": conditions, "noise": {"family": "binomial"}}
    )
    frame, warnings = evaluate(scene, [recalled], rows="repeats", n=50)
    assert not any("could not be run" in text or "fit neither" in text for text in warnings)

    midpoints = (np.arange(500) + 0.5) / 500
    a, b = midpoints[:, None, None], midpoints[:, None] / 2
    evidences = [
        (p**recalled * (1 - p) ** (50 - recalled)).prod(axis=-1).mean()
        for p in (np.minimum(1, np.exp(-a * lags) + b), b + (1 - b) * (1 + lags) ** -a)
    ]
    assert frame.log_bayes_factor[0] == pytest.approx(np.log(np.divide(*evidences)), abs=1e-3)
