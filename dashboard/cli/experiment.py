"""Commands that plan, simulate and analyse the paper's experiment."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dashboard.cli.common import (
    DecimalOption,
    OutputOption,
    ScenesArgument,
    SeedOption,
    print_messages,
    write_stdout,
)

TrialsOption = Annotated[int, Option(min=1, help="For each subject.")]
SensitivityOption = Annotated[
    float | None, Option(help="The population's mean, in place of the observer's own.")
]


def design(sources: ScenesArgument, trials: TrialsOption = 400) -> None:
    """Print which sensitivities these scenes can identify."""
    from geometry import load_scene
    from geometry.experiment.design import check_design, list_design_warnings
    from geometry.files.file_io import iter_csv_blocks

    scenes = [load_scene(source) for source in sources]
    print_messages(list_design_warnings(scenes))
    write_stdout(iter_csv_blocks(check_design(scenes, trials).reset_index()))


def simulate(
    sources: ScenesArgument,
    output: OutputOption,
    subjects: Annotated[int, Option(min=1)] = 20,
    trials: TrialsOption = 400,
    observer: Annotated[str, Option(help="ideal or likelihood-only.")] = "ideal",
    bias: SensitivityOption = None,
    misfit: SensitivityOption = None,
    dimensionality: SensitivityOption = None,
    volume: SensitivityOption = None,
    curvature: SensitivityOption = None,
    boundary: SensitivityOption = None,
    spread: Annotated[float, Option(help="The scale on which subjects differ.")] = 0.2,
    between: Annotated[
        bool, Option("--between", help="Give each subject one scene, as the paper did.")
    ] = False,
    decisive: Annotated[
        bool, Option("--decisive", help="Always make the likelier choice.")
    ] = False,
    seed: SeedOption = 0,
) -> None:
    """Write the trials of simulated observers."""
    from geometry import experiment, load_scene
    from geometry.base.errors import AmbiguousInputError
    from geometry.experiment.design import explain_unidentifiability
    from geometry.files.file_io import check_no_overwrite

    check_no_overwrite([output], sources)
    if observer not in experiment.OBSERVERS:
        raise AmbiguousInputError(
            f"there is no observer {observer!r}", "observer", list(experiment.OBSERVERS)
        )
    overrides = zip(
        experiment.PARAMETERS,
        (bias, misfit, dimensionality, volume, curvature, boundary),
        strict=True,
    )
    means = experiment.OBSERVERS[observer] | {
        name: value for name, value in overrides if value is not None
    }
    scenes = [load_scene(source) for source in sources]
    simulated = experiment.simulate(
        scenes,
        subjects,
        trials,
        means,
        spread=spread,
        between=between,
        decisive=decisive,
        seed=seed,
    )
    experiment.write_trials(simulated, output)
    reasons = zip(
        experiment.PARAMETERS, explain_unidentifiability(simulated.predictors), strict=True
    )
    print_messages(
        f"These scenes cannot identify {name}: it {reason}." for name, reason in reasons if reason
    )
    print_messages([f"Wrote {len(simulated.frame):,} simulated trials to {output}."])


def fit(
    files: Annotated[list[Path], Argument(metavar="TRIALS...", help="Files of trials.")],
    output: OutputOption,
    seed: SeedOption = 0,
    chains: Annotated[int, Option(min=2, max=64)] = 4,
    draws: Annotated[int, Option(min=50, help="For each chain.")] = 1000,
    tune: Annotated[
        int, Option(min=50, max=100_000, help="Steps before each chain's draws.")
    ] = 500,
    decimal: DecimalOption = None,
) -> None:
    """Fit the observer model, and write a report into a folder."""
    from dashboard.report import create_output_directory, list_report_files, write_report
    from geometry.experiment import read_trials

    trials = read_trials(*files, decimal=decimal, outputs=list_report_files(output))
    print_messages(trials.notes)

    from geometry.experiment.analysis import SamplerSettings, analyse_trials

    create_output_directory(output)  # fail on a bad path before the slow sampling
    settings = SamplerSettings(chains, draws, tune, seed, progress=True)
    analysis = analyse_trials(trials, settings, lambda stage: print_messages([stage]))
    write_report(analysis, output)
    print_messages(f"Warning: {problem}." for problem in analysis.problems)
    print_messages([f"Wrote {output / 'report.html'}."])
