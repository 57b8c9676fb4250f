"""Benchmark `fit` at the paper's size, and its sampler against PyMC's default (about 15 minutes).

``python -m tests.benchmarks.inference [report] [samplers] [coverage]``
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from geometry.experiment import PARAMETERS, simulate, write_trials
from geometry.experiment.logistic import compute_signed_predictors
from tests.benchmarks.measurement import measure_cli
from tests.geometry.experiment.test_experiment import TASKS, TRUE_COEFFICIENTS


def benchmark_report():
    with tempfile.TemporaryDirectory() as directory:
        trials = Path(directory) / "trials.csv"
        write_trials(simulate(TASKS, 202, 500, TRUE_COEFFICIENTS, between=True, seed=11), trials)
        seconds, megabytes = measure_cli("fit", trials, "-o", directory)
        population = pd.read_csv(f"{directory}/population.csv", index_col="parameter")
        verdict = re.search(r"<b>(The chains .*?)</p>", Path(directory, "report.html").read_text())[
            1
        ]
    print(f"202 simulated subjects by 500 trials: {seconds:.0f} s, {megabytes:.0f} MB")
    print(verdict.replace("</b>", ""))
    print(
        population[["mean", "low", "high", "r_hat", "ess"]].assign(true=TRUE_COEFFICIENTS).round(3)
    )


def compare_samplers():
    from geometry.experiment.analysis import SamplerSettings, az
    from geometry.experiment.hierarchical_model import build_population_priors, pm, sample_posterior

    predictors = compute_signed_predictors(simulate(TASKS, 40, 400, TRUE_COEFFICIENTS, seed=12))
    subject_index = np.arange(40).repeat(400)

    def sample_custom():
        return sample_posterior(
            dict(enumerate(predictors.reshape(40, 400, -1))),
            PARAMETERS,
            SamplerSettings(2, 500, 500),
        )

    def sample_default():
        with pm.Model():
            mu, sigma, nu = build_population_priors(len(PARAMETERS))
            beta = pm.StudentT("beta", nu, mu=mu, sigma=sigma, shape=(40, len(PARAMETERS)))
            pm.Bernoulli(
                "choice",
                logit_p=(predictors * beta[subject_index]).sum(axis=1),
                observed=np.ones(len(predictors)),
            )
            return pm.sample(
                500,
                tune=500,
                chains=2,
                cores=2,
                target_accept=0.9,
                random_seed=0,
                progressbar=False,
            )

    rates = []
    for label, run_sampler in ("ours", sample_custom), ("plain", sample_default):
        start_time = time.perf_counter()
        draws = run_sampler()
        seconds, ess = (
            time.perf_counter() - start_time,
            float(az.ess(draws, var_names="mu")["mu"].min()),
        )
        rates.append(ess / seconds)
        divergence_count = int(draws.sample_stats["diverging"].sum())
        print(
            f"{label}: {seconds:.0f} s with compiling, least ESS {ess:.0f}, {divergence_count} "
            "divergences"
        )
    print(f"ESS a second, ours over plain: {rates[0] / rates[1]:.0f}")


def measure_coverage():
    from geometry.experiment.analysis import SamplerSettings, sample_posterior

    true_means, is_covered = np.array([*TRUE_COEFFICIENTS.values()]), []
    for seed in range(100, 120):
        predictors = compute_signed_predictors(
            simulate(TASKS, 40, 300, TRUE_COEFFICIENTS, between=True, seed=seed)
        )
        subjects = dict(enumerate(predictors.reshape(40, 300, -1)))
        draws = sample_posterior(subjects, PARAMETERS, SamplerSettings(2, 400, 300)).posterior["mu"]
        low, high = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        is_covered += list((low < true_means) & (true_means < high))
    print(f"95% intervals that hold the simulated mean: {sum(is_covered)} of {len(is_covered)}")


if __name__ == "__main__":
    sections = {
        "report": benchmark_report,
        "samplers": compare_samplers,
        "coverage": measure_coverage,
    }
    for name, run_section in sections.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            run_section()
