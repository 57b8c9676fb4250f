"""Small seeded fits of the hierarchical model. These are the slowest tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit

from dashboard.report import write_report
from geometry import load_scene
from geometry.experiment import OBSERVERS, simulate
from geometry.experiment.analysis import SamplerSettings, analyse_trials, az, model_checks
from geometry.experiment.hierarchical_model import build_model
from geometry.experiment.logistic import compute_log_likelihood, compute_signed_predictors
from tests.geometry.experiment.test_experiment import TASKS, TRUE_COEFFICIENTS


@pytest.fixture(scope="module")
def full():
    trials = simulate(TASKS, 12, 400, TRUE_COEFFICIENTS, seed=3)
    trials.frame["subject"] = trials.frame["subject"].replace("simulated-01", "=<b>Ann</b>")
    return analyse_trials(trials, SamplerSettings(2, 400, 300, seed=1))


@pytest.fixture(scope="module")
def plain():
    """A run too short to converge, on a task that leaves two terms unidentified."""
    trials = simulate([load_scene("horizontal")], 8, 300, OBSERVERS["likelihood-only"], seed=4)
    return analyse_trials(trials, SamplerSettings(2, 120, 200, seed=1))


def select_waic_rows(analysis):
    return analysis.comparison.query("criterion == 'WAIC'").set_index("model")


def test_the_population_is_recovered(full):
    for row in full.population.itertuples():
        assert row.low < TRUE_COEFFICIENTS[row.parameter] < row.high
        assert row.r_hat < 1.05
    assert full.accuracy.eval("low <= observed <= high").all()


def test_waic_prefers_the_full_model_only_for_full_observers(full, plain):
    assert (
        select_waic_rows(full).loc["likelihood-only", "difference"]
        > 3 * select_waic_rows(full).loc["likelihood-only", "dse"]
    )
    assert (
        select_waic_rows(plain).loc["likelihood-only", "difference"]
        <= 2 * select_waic_rows(plain).loc["likelihood-only", "dse"]
    )


def test_report_contains_results_and_escapes_subject_names(full, tmp_path):
    write_report(full, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in (
        "Simulated data",
        "WAIC clearly prefers the full model",
        "dWAIC",
        "pLOO",
        "=&lt;b&gt;Ann",
    ):
        assert text in page
    assert "http" not in page.replace('xmlns="http://www.w3.org/2000/svg"', "")
    assert "'=<b>Ann</b>" in (tmp_path / "subjects.csv").read_text("utf-8")
    assert list(pd.read_csv(tmp_path / "population.csv"))[:6] == [
        "parameter",
        "mean",
        "low",
        "high",
        "r_hat",
        "ess",
    ]
    assert az.from_netcdf(tmp_path / "draws-full.nc").posterior["beta"].shape == (2, 400, 12, 6)


def test_report_flags_unidentified_terms_and_unconverged_chains(plain, tmp_path):
    write_report(plain, tmp_path)
    population = pd.read_csv(tmp_path / "population.csv", index_col="parameter")
    assert list(population.index[population["mean"].isna()]) == ["dimensionality", "curvature"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "not identified: never differs" in page
    assert "The chains cannot be trusted" in page


def test_the_reparametrised_model_has_the_stated_density():
    subjects = list(compute_signed_predictors(simulate(TASKS, 2, 70)).reshape(2, 70, 6))
    model = build_model(subjects)
    with model:
        (beta,) = model.replace_rvs_by_values([model["beta"]])
        evaluate_model = model.compile_fn(
            [model.logp(jacobian=False), beta], inputs=model.value_vars, mode="FAST_COMPILE"
        )
    rng, differences = np.random.default_rng(0), []
    for _ in range(3):
        values = {
            name: rng.normal(size=value.shape) for name, value in model.initial_point().items()
        }
        log_density, beta = evaluate_model(values)
        sigma, nu = np.exp(values["sigma_log__"]), np.exp(values["nu_less_one_log__"])
        priors = (
            stats.norm.logpdf(values["mu"], 0, 3)
            + stats.halfnorm.logpdf(sigma)
            + stats.gamma.logpdf(nu, 2, scale=10)
        )
        choices = sum(
            log_expit(signed @ coefficients).sum()
            for signed, coefficients in zip(subjects, beta, strict=True)
        )
        jacobian = np.log(evaluate_model(values | {"z": values["z"] + 1})[1] - beta).sum()
        differences.append(
            log_density
            - priors.sum()
            - stats.t.logpdf(beta, 1 + nu, values["mu"], sigma).sum()
            - choices
            - jacobian
        )
    assert np.ptp(differences) < 1e-6


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_chunked_criteria_equal_arvizs():
    signed = compute_signed_predictors(simulate([load_scene("rounded")], 1, 50))
    beta = np.random.default_rng(0).normal(1, 0.2, (1000, 6))
    scores = model_checks.compute_pointwise_scores(signed, beta, max_chunk_elements=7_000)
    actual = model_checks.tabulate_criteria({"one": model_checks.PointwiseScores(*scores)})
    inference_data = az.from_dict(
        log_likelihood={"choice": compute_log_likelihood(signed, beta)[None]}
    )
    for row, expected in zip(
        actual.itertuples(), (az.waic(inference_data), az.loo(inference_data, reff=1)), strict=True
    ):
        assert [row.score, row.se, row.p] == pytest.approx(list(expected[:3]), abs=1e-4)
