"""Warn when no model is likely to produce data as distant as those observed."""

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from geometry.base.arrays import Floats, Integers, generate_sobol_points, sum_by_code, to_complex
from geometry.base.cache import cached
from geometry.evidence.bayes_model import BayesModel
from geometry.evidence.spec import build_model
from geometry.evidence.terms import Fit
from geometry.families.data_sets import DataSets
from geometry.results.analysis import Analysis
from geometry.results.diagnostics.likelihood_ratio import compute_variance_inflation
from geometry.results.diagnostics.parameters import ParameterFindings, check_all_models
from geometry.results.diagnostics.thresholds import COUNT_INFLATION, FALSE_ALARM_RATE, count_alarms
from geometry.results.summed_terms import SummedTerms
from geometry.results.unit_batches import split_units
from geometry.scene.scene import Scene

SIMULATION_COUNT = 2**13
_TEST_POINT_COUNT = 16  # points on a curve or an outline, at which misfits are simulated


def describe_poor_fits(analysis: Analysis, p_values: Floats) -> str | None:
    """Return a warning if the verdicts' fit ``p_values`` are significant after multiple testing."""
    verdict_count, model_count = len(p_values), len(analysis.scene.models)
    # One estimate of the noise, if too small, makes many fits poor at once.
    if not (poor_count := count_alarms(p_values, are_independent=not analysis.unknown_noise)):
        return None
    location = f" in {poor_count:,} of {verdict_count:,} results" if verdict_count > 1 else ""
    no_model, any_model, bad_models = ("neither model", "either", "two bad models")
    if model_count > 2:
        no_model, any_model, bad_models = (
            f"none of the {model_count} models",
            "each",
            "bad models",
        )
    advice = "" if analysis.scene.family.is_discrete else "; check the noise and units"
    return (
        f"The data fit {no_model}{location}: {any_model} would put them this far away "
        f"less than once in {1 / FALSE_ALARM_RATE:,.0f}. "
        f"A Bayes factor between {bad_models} misleads{advice}."
    )


def compute_fit_p_values(
    analysis: Analysis,
    sums: Floats,
    codes: Integers,
    findings: list[ParameterFindings] | None = None,
) -> Floats:
    """Return each verdict's goodness-of-fit p-value, under the model with the largest one.

    Twice the misfit at the true parameters is χ², with a degree of freedom for each mean, and
    the best fit's is smaller. Over many units that bound is too conservative. There each free
    parameter removes one degree of freedom, unless the fit is at an end; `_estimate_inflation`
    corrects for curvature and corners. A model that fills the plane has a misfit only for data
    outside it.

    Under unknown noise each unit's lack-of-fit F replaces its χ², at the same tail
    probability. A unit without repeats has no such test.

    A good fit that conflicts with the model's prior takes the conflict's p-value.

    Parameters
    ----------
    analysis : Analysis
        All the evaluated units.
    sums : (verdicts, models, fields) array
        The fields of `SummedTerms`.
    codes : (units,) int array
        The index of each unit's verdict.
    findings : list of ParameterFindings, optional
        Each model's, if they are already computed.

    Returns
    -------
    (verdicts,) array
    """
    findings = findings or check_all_models(analysis.scene, analysis.data, codes, sums)
    scene, sizes = analysis.scene, analysis.data.design_n
    mean_counts = np.count_nonzero(analysis.data.n, axis=1)
    if analysis.unknown_noise:
        mean_counts = mean_counts * (analysis.unknown_noise.squares > 0)
    unit_counts, observed = np.bincount(codes, mean_counts > 0), sum_by_code(codes, mean_counts)
    if not unit_counts.any():
        return np.ones(len(unit_counts))
    if not scene.family.is_discrete and sizes.shape[1] == 2:
        sizes = scene.family.compute_total_n(sizes)[:, None].repeat(2, axis=1)
    model_p_values, count_inflation = [], COUNT_INFLATION if scene.family.is_discrete else 1
    for index, model in enumerate(map(build_model, scene.specs)):
        summed = SummedTerms(*sums[:, index].T)
        boundary_counts = summed.end_count + summed.corner_count + summed.edge_count
        squares = residual_squares = 2 * np.asarray(summed.misfit)
        if analysis.unknown_noise:
            squares, residual_squares = _transform_f_statistics(analysis, index, codes)
        df = np.maximum(
            np.maximum(observed - model.dimension * unit_counts, 0) + boundary_counts, 1
        )
        fills_plane = model.dimension == sizes.shape[1] == 2
        p_values = chdtrc(
            2 * df if fills_plane else np.maximum(observed, 1), squares / count_inflation
        )
        is_suspect = (unit_counts > 1) & (chdtrc(df, residual_squares) < FALSE_ALARM_RATE)
        if model.dimension and is_suspect.any():
            extreme_sizes = {tuple(sizes.min(axis=0)), tuple(sizes.max(axis=0))}
            inflation = max(
                count_inflation,
                *(
                    _estimate_inflation(model, n, SIMULATION_COUNT // len(extreme_sizes))
                    for n in extreme_sizes
                ),
            )
            tighter = np.minimum(p_values, chdtrc(df, residual_squares / inflation))
            p_values = np.where(is_suspect, tighter, p_values)
        conflict = findings[index].conflict
        model_p_values.append(np.minimum(p_values, conflict.p_values) if conflict else p_values)
    return np.max(model_p_values, axis=0)


def _transform_f_statistics(analysis: Analysis, index: int, codes: Integers) -> list[Floats]:
    """Return each verdict's sum of χ² equivalents, on k and on k − d degrees of freedom a unit.

    At the true parameters Q/S is a multiple of F; for pairs it is Hotelling's T²/f.
    """
    data, unknown, spec = analysis.data, analysis.unknown_noise, analysis.scene.specs[index]
    assert unknown
    ratios = np.empty(len(data))  # Q/S
    for rows, batch_spec, batch in split_units(spec, analysis.scene.family, data):
        assert batch.unknown_noise
        model = build_model(batch_spec)
        misfits = model.find_best_fits(batch)[0] / compute_variance_inflation(model, batch)
        ratios[rows] = 2 * misfits / batch.unknown_noise.reference_squares
    ratios, mean_counts = ratios * (unknown.squares > 0), np.count_nonzero(data.n, axis=1)
    is_paired, totals = unknown.variances < mean_counts, []
    for df in mean_counts, np.maximum(mean_counts - spec.shape.dimension, 1):
        error_df = np.maximum(unknown.df - is_paired * (df - 1), 1)
        p_values = fdtrc(df, error_df, ratios * error_df / df)
        totals.append(sum_by_code(codes, chdtri(df, np.maximum(p_values, 1e-300))))
    return totals


@cached
def _estimate_inflation(model: BayesModel, n: tuple[float, ...], simulation_count: int) -> float:
    """Simulate the maximum factor by which the misfits of ``model`` exceed a linear model's."""
    sample_count, trials = max(simulation_count // _TEST_POINT_COUNT, 4), np.array(n, float)
    test_points = _select_test_points(model, trials)[:, None]
    means = model.family.sample_means(
        test_points, trials, generate_sobol_points(sample_count, len(trials))
    )
    local_terms = model.compute_local_terms(DataSets.from_means(means, trials))
    df = np.maximum(len(trials) - model.dimension, 0) + (local_terms.fit != Fit.interior)
    df = np.maximum(df.reshape(_TEST_POINT_COUNT, sample_count).sum(axis=1), 1)
    ratios = 2 * local_terms.misfit.reshape(_TEST_POINT_COUNT, sample_count).sum(axis=1) / df
    safety_factor = 1 + 1 / np.sqrt(
        sample_count
    )  # for the error in that ratio, which many rows would expose
    return float(max(ratios.max(), 1) * safety_factor)


def _select_test_points(model: BayesModel, trials: Floats) -> Floats:
    """Return points along a curve, or a region's outermost points and sharpest corners."""
    if model.dimension == 1 or len(trials) != 2 or not model.plane:
        diagonal = np.linspace(0, np.ones(max(model.dimension, 2)), _TEST_POINT_COUNT)
        return model.sample_prior(diagonal, trials)
    outline, half = model.plane.shape.trace_points(), _TEST_POINT_COUNT // 2
    outline = outline[(outline != np.roll(outline, 1, axis=0)).any(axis=1)]
    z = to_complex(outline / model.family.compute_standard_errors(outline.mean(axis=0), trials))
    turns = np.abs(np.angle((np.roll(z, -1) - z) * (z - np.roll(z, 1)).conj()))
    outermost = np.outer(np.exp(2j * np.pi * np.arange(half) / half), z).real.argmax(axis=1)
    return outline[np.append(outermost, np.resize(np.argsort(-turns), half))]


def describe_impossible_data(scene: Scene, lprs: Floats) -> list[str]:
    """Return a warning for each cause of an infinite or undefined entry of ``lprs``."""
    first, second = scene.pair_names
    is_pair = len(scene.models) == 2
    wins = "wins outright" if is_pair else "wins the pair outright"
    neither = "Neither model" if is_pair else f"Neither {first} nor {second}"
    cases = (
        (np.isposinf(lprs), f"{second} cannot", f"{first} {wins}: the LPR is infinite"),
        (np.isneginf(lprs), f"{first} cannot", f"{second} {wins}: the LPR is infinite"),
        (np.isnan(lprs), f"{neither} can", "the LPR is undefined"),
    )
    warnings = []
    for mask, subject, outcome in cases:
        if count := int(mask.sum()):
            location = f" in {count:,} of {len(lprs):,} results" if len(lprs) > 1 else ""
            warnings.append(f"{subject} produce the data{location}, so {outcome}.")
    return warnings
