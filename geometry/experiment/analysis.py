"""The complete analysis of Appendix B. It requires the `experiment` extra."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tqdm import tqdm

from geometry.base.arrays import Floats, Integers
from geometry.base.errors import InputError
from geometry.experiment.design import (
    explain_unidentifiability,
    find_nonzero_predictors,
    list_design_warnings,
)
from geometry.experiment.logistic import compute_signed_predictors, summarise_draws
from geometry.experiment.observers import OBSERVER_MODELS, PARAMETERS
from geometry.experiment.trials import Trials

try:
    with warnings.catch_warnings(
        action="ignore", category=FutureWarning
    ):  # of ArviZ's next version
        import arviz as az

        from geometry.experiment import model_checks
        from geometry.experiment.hierarchical_model import (
            POPULATION_VARIABLES,
            SamplerSettings,
            sample_posterior,
        )
except ModuleNotFoundError as error:
    raise InputError(
        f"fitting needs the experiment extra, and {error.name} is missing. "
        'In a checkout of Occam Canvas, run: pip install ".[experiment]"'
    ) from None

MAX_R_HAT, MIN_ESS = 1.01, 400
_MAX_VALUES = 60_000_000  # draws × subjects × parameters; several copies are in memory at once


@dataclass(frozen=True, eq=False)
class ExperimentAnalysis:
    """Posterior draws, summary tables and diagnostics from `analyse_trials`."""

    trials: Trials
    settings: SamplerSettings
    draws: dict[str, az.InferenceData]  # for each of `OBSERVER_MODELS`
    population: pd.DataFrame
    subjects: pd.DataFrame
    accuracy: pd.DataFrame
    diagnostics: pd.DataFrame
    comparison: pd.DataFrame
    cautions: list[str]

    @property
    def divergences(self) -> dict[str, int]:
        stats = {model: trace["sample_stats"] for model, trace in self.draws.items()}
        return {model: int(model_stats["diverging"].sum()) for model, model_stats in stats.items()}

    @property
    def problems(self) -> list[str]:
        """A message for each failed convergence check: divergences, R-hat and sample size."""
        problems = []
        for model, rows in self.diagnostics.groupby("model", sort=False):
            if divergences := self.divergences[str(model)]:
                problems.append(f"the {model} model had {divergences} divergences")
            if not (r_hat := rows["r_hat"].max(skipna=False)) <= MAX_R_HAT:
                problems.append(
                    f"R-hat reaches {r_hat:.3f} in the {model} model (the limit is {MAX_R_HAT})"
                )
            if not (ess := rows["ess"].min(skipna=False)) >= MIN_ESS:
                problems.append(
                    f"the effective sample size falls to {ess:.0f} in the {model} model (it "
                    f"should reach {MIN_ESS})"
                )
        return problems


def analyse_trials(
    trials: Trials, settings: SamplerSettings, report_stage: Callable[[str], object] = str
) -> ExperimentAnalysis:
    """Fit and compare the full and the likelihood-only hierarchical model.

    Parameters
    ----------
    trials : Trials
        With ``subject`` and ``choice`` columns.
    settings : SamplerSettings
    report_stage : callable
        Called with a message at the start of each long stage.

    Returns
    -------
    ExperimentAnalysis

    Raises
    ------
    InputError
        If chains × draws × subjects exceeds the memory limit.
    """
    signed = compute_signed_predictors(trials)
    rows = {
        str(name): indices
        for name, indices in trials.frame.groupby("subject", sort=False).indices.items()
    }
    if settings.chains * settings.draws * len(rows) * len(PARAMETERS) > _MAX_VALUES:
        raise InputError(
            f"chains × draws × subjects is past the limit of {_MAX_VALUES // len(PARAMETERS):,}: "
            f"got {settings.chains} × {settings.draws} × {len(rows)}"
        )
    draws, scores = {}, {}
    for model, names in OBSERVER_MODELS.items():
        columns = [
            k
            for k, name in enumerate(PARAMETERS)
            if name in names and find_nonzero_predictors(signed)[k]
        ]
        subjects = {name: signed[indices][:, columns] for name, indices in rows.items()}
        report_stage(f"Compiling and sampling the {model} model…")
        draws[model] = sample_posterior(subjects, [PARAMETERS[k] for k in columns], settings)
        report_stage(f"Scoring the {model} model…")
        pairs = zip(
            rows.values(), _flatten_chains(draws[model], "beta").swapaxes(0, 1), strict=True
        )
        disable = None if settings.progress else True  # None shows the bar only in a terminal
        bar = tqdm(pairs, total=len(rows), unit="subject", disable=disable)
        parts = [
            model_checks.compute_pointwise_scores(signed[indices], beta) for indices, beta in bar
        ]
        scores[model] = model_checks.PointwiseScores(*np.concatenate(parts, axis=1))

    diagnostics = pd.concat(
        [_compute_diagnostics(model, trace) for model, trace in draws.items()], ignore_index=True
    )
    means = diagnostics.query("model == 'full' and variable == 'mu'").set_index("parameter")
    population = summarise_draws(
        _flatten_chains(draws["full"], "mu"), explain_unidentifiability(signed)
    )
    population.insert(3, "r_hat", means["r_hat"])
    population.insert(4, "ess", means["ess"])
    betas = dict(zip(rows, _flatten_chains(draws["full"], "beta").swapaxes(0, 1), strict=True))
    subject_tables = {
        name: summarise_draws(betas[name], explain_unidentifiability(signed[indices]))
        for name, indices in rows.items()
    }
    return ExperimentAnalysis(
        trials,
        settings,
        draws,
        population.reset_index(),
        pd.concat(subject_tables, names=["subject"]).reset_index(),
        _tabulate_accuracy(trials, signed, rows, betas, settings.seed),
        diagnostics,
        model_checks.tabulate_criteria(scores),
        _list_cautions(trials, len(rows), scores),
    )


def _flatten_chains(draws: az.InferenceData, variable: str) -> Floats:
    """Return all chains' draws, with `PARAMETERS` on the last axis; unfitted ones are zero."""
    values = draws["posterior"][variable].reindex(parameter=list(PARAMETERS)).fillna(0).to_numpy()
    return values.reshape(-1, *values.shape[2:])


def _compute_diagnostics(model: str, draws: az.InferenceData) -> pd.DataFrame:
    r_hat, ess = (
        az.rhat(draws, var_names=POPULATION_VARIABLES),
        az.ess(draws, var_names=POPULATION_VARIABLES),
    )
    rows = [
        (
            model,
            variable,
            str(name),
            float(r_hat[variable].loc[name]),
            float(ess[variable].loc[name]),
        )
        for variable in POPULATION_VARIABLES
        for name in draws["posterior"]["parameter"].to_numpy()
    ]
    return pd.DataFrame(rows, columns=["model", "variable", "parameter", "r_hat", "ess"])


def _tabulate_accuracy(
    trials: Trials, signed: Floats, rows: dict[str, Integers], betas: dict[str, Floats], seed: int
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    is_correct = (trials.frame["choice"] == trials.frame["truth"]).to_numpy()
    truth_signed = signed * np.where(is_correct, 1, -1)[:, None]
    table = []
    for name, indices in rows.items():
        predicted = model_checks.simulate_accuracy(truth_signed[indices], betas[name], rng)
        table.append(
            (
                name,
                len(indices),
                is_correct[indices].mean(),
                predicted.mean(),
                *np.quantile(predicted, [0.025, 0.975]),
            )
        )
    return pd.DataFrame(
        table, columns=["subject", "trials", "observed", "predicted", "low", "high"]
    )


def _list_cautions(
    trials: Trials, subject_count: int, scores: dict[str, model_checks.PointwiseScores]
) -> list[str]:
    cautions = [*trials.notes, *list_design_warnings(list(trials.scenes.values()))]
    if subject_count < 5:
        cautions.append(
            "With so few subjects, the population’s spread comes mostly from the prior."
        )
    for model, score in scores.items():
        is_influential = (
            score.lppd - score.loo > 0.01
        )  # an easy trial can have a long tail, and no weight
        if count := int((is_influential & (score.pareto_k > model_checks.HIGH_PARETO_K)).sum()):
            cautions.append(
                f"LOO is unreliable on {count:,} of {len(score.loo):,} trials in the {model} model "
                "(Pareto k above 0.7)."
            )
    return cautions
