"""Decide whether the noise of a data set is known, and estimate it from the data if not."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import AmbiguousInputError, InputError, prefix_error_field
from geometry.base.formatting import format_quantity
from geometry.base.limits import MIN_DF, MIN_MAGNITUDE
from geometry.comparison.problem import Problem, build_spec
from geometry.evidence.spec import ModelSpec, build_model
from geometry.evidence.unknown_noise import compute_misfit_floor
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.families.unknown_noise import UnknownNoise
from geometry.formulas.law import build_law
from geometry.scene.data import Data, NoiseEstimate

_MAX_FITTED_UNITS = 20  # whose residuals set the reference σ of means without a spread
_MIN_REFERENCE_FRACTION = 1e-3  # of the means' SD; a smaller σ would exceed the view's size limit
_ROUNDING_TOLERANCE = 1e-14  # an SD under this fraction of the means is only rounding


class NoiseRequiredError(AmbiguousInputError):
    """The data cannot give the noise, so the user has to state σ."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, "sigma")


class ResolvedNoise(NamedTuple):
    """The family that costs are computed under, and the unknown noise of each evaluated unit."""

    family: Family
    unknown_noise: UnknownNoise | None = None


def resolve_noise(problem: Problem, data: Data) -> ResolvedNoise:
    """Decide how the noise of ``data`` is treated, in the same way for every interface.

    The user's choice, ``data.estimate_noise``, comes first. Otherwise σ is unknown if ``problem``
    states none, or if a law uses ``sigma`` and the data allow an estimate.

    Raises
    ------
    NoiseRequiredError
        If σ is unknown and the data have too few degrees of freedom.
    """
    noise, choice = problem.noise, data.estimate_noise
    if not isinstance(noise, Gaussian) or choice is False:
        return ResolvedNoise(noise)
    if choice or not noise.is_stated:
        return _estimate_noise(problem, data)
    if _has_law_in_sigma(problem):
        with suppress(NoiseRequiredError):
            return _estimate_noise(problem, data)
    return ResolvedNoise(noise)


def _has_law_in_sigma(problem: Problem) -> bool:
    sigma = problem.noise.common_sigma or 1.0
    with suppress(InputError):  # validation of the models reports it, with the field's name
        return any(
            build_law(model.source, model.prior, problem.conditions, sigma).at_sigma
            for model in problem.models
            if model.source and not model.shape
        )
    return False


def _estimate_noise(problem: Problem, data: Data) -> ResolvedNoise:
    if data.has_covariance:
        if _has_law_in_sigma(problem):
            raise NoiseRequiredError(
                "a model uses sigma, which paired conditions do not share: read them as "
                "`independent`, or give one condition, such as their difference"
            )
        estimate = data.estimate or estimate_covariance(data)
        unknown = UnknownNoise(estimate.df, 1)
        return ResolvedNoise(EstimatedGaussian.from_reference(estimate.noise, unknown), unknown)
    if problem.noise.requires_equal_n and data.estimate_noise is None:
        raise NoiseRequiredError("a correlation ρ for these data needs a stated `sigma` too")

    data_sets, squares, df = _collect_spread(data, len(problem.conditions))
    mean_counts = np.count_nonzero(data_sets.n, axis=1)
    sigma = _compute_pooled_sigma(squares, df)
    family = _build_isotropic(problem, sigma or _compute_scale(data_sets))
    specs = _build_specs(problem, family)
    _check_residual_df(df, mean_counts, max(spec.shape.dimension for spec in specs))
    if not sigma:
        sigma = _estimate_from_residuals(specs, family, data_sets, df)
        family = _build_isotropic(problem, max(sigma, _MIN_REFERENCE_FRACTION * family.sigma[0]))
    ratios = np.where(df > 0, squares / np.maximum(df, 1), sigma**2) / family.sigma[0] ** 2
    unknown = UnknownNoise(*map(_collapse_constant, (df, mean_counts, ratios)))
    # What-ifs have a mean in every condition, with the S and f of the verdict in view.
    shown_rows = data.shown % len(df) if data.rows == "means" else slice(None)
    shown_df = round(float(np.mean(df[shown_rows])))
    shown_ratio = float(np.average(ratios[shown_rows], weights=df[shown_rows] + 1e-9))
    shown_unknown = UnknownNoise(shown_df, len(problem.conditions), shown_ratio)
    return ResolvedNoise(EstimatedGaussian.from_reference(family, shown_unknown), unknown)


def _collect_spread(data: Data, condition_count: int) -> tuple[DataSets, Floats, Floats]:
    """Return the evaluated units' means, and the S and f of each. Groups of repeats pool theirs."""
    units = data.pooled if data.rows == "repeats" else data
    if len(units.n):
        data_sets = DataSets(units.means, units.n)
    elif data.centre or data.estimate:  # the units were left out
        centre = np.array([data.centre or [0.0] * condition_count], float)
        data_sets = DataSets(np.nan_to_num(centre), np.isfinite(centre).astype(float))
    else:
        raise NoiseRequiredError("the rows were left out of this link; open their file")
    if data.estimate:
        df = np.full(len(data_sets), float(data.estimate.df))
        return data_sets, df * data.estimate.noise.sigma[0] ** 2, df
    squares, df = (
        np.zeros(len(data_sets)) if cells is None else cells.sum(axis=1)
        for cells in (units.squares, units.df)
    )
    is_rounding = squares <= _ROUNDING_TOLERANCE**2 * np.sum(
        data_sets.n * data_sets.means**2, axis=1
    )
    squares = np.where(is_rounding, 0, squares)
    if data.rows == "repeats":
        squares, df = (np.full(len(df), values.sum()) for values in (squares, df))
    return data_sets, squares, df.round()


def _compute_pooled_sigma(squares: Floats, df: Floats) -> float:
    return float(np.sqrt(squares.sum() / max(df.sum(), 1)))


def _compute_scale(data_sets: DataSets) -> float:
    """Return a σ of the data's own magnitude, at which to find the best fits."""
    means = data_sets.means[data_sets.n > 0]
    return float(means.std() or np.abs(means).max() or 1)


def _check_residual_df(df: Floats, mean_counts: Floats, dimension: int) -> None:
    """Require M − d ≥ 4. Below that, a wrong model is too often favoured by over 100 to 1."""
    index = np.argmin(residual_df := df + np.maximum(mean_counts - dimension, 0))
    if residual_df[index] < MIN_DF:
        subject = "these data have" if len(df) == 1 else "one unit or group has"
        raise NoiseRequiredError(
            f"estimating σ takes {MIN_DF} more values than free parameters, and "
            f"{subject} {format_quantity(int(df[index] + mean_counts[index]), 'value')}, for "
            f"{format_quantity(dimension, 'parameter')}. State `sigma`, or add repeats or their SD"
        )


def _estimate_from_residuals(
    specs: list[ModelSpec], family: Gaussian, data_sets: DataSets, df: Floats
) -> float:
    """Return the minimum residual SD over the models that do not pass through every mean."""
    sample = data_sets.select_rows(slice(_MAX_FITTED_UNITS))
    floor, variances = compute_misfit_floor(family, sample).sum(), []
    for spec in specs:
        if (misfit := build_model(spec).find_best_fits(sample)[0].sum()) > floor:
            fitted = spec.shape.dimension * len(sample)
            residual_df = df[: len(sample)].sum() + np.count_nonzero(sample.n) - fitted
            variances.append(2 * misfit / max(residual_df, 1))
    # Four digits keep the cached meshes valid while a constant changes slightly.
    return float(f"{family.sigma[0] * np.sqrt(min(variances, default=1)):.4g}")


def _build_isotropic(problem: Problem, sigma: float) -> Gaussian:
    return Gaussian(sigma=(max(sigma, MIN_MAGNITUDE),) * len(problem.conditions))


def _build_specs(problem: Problem, family: Gaussian) -> list[ModelSpec]:
    specs = []
    for index, model in enumerate(problem.models):
        with prefix_error_field(f"models.{index}"):
            specs.append(build_spec(model, family, 1, problem.conditions))
    return specs


def _collapse_constant(values: Floats) -> Floats | float:
    """Return one number if all the entries are equal."""
    return values if np.ptp(values) else float(values[0])


def estimate_covariance(data: Data) -> NoiseEstimate:
    """Estimate the covariance of paired repeats, pooled within groups."""
    advice = "read the conditions as `independent`, or state `sigma`"
    if not data.has_units:
        raise NoiseRequiredError(
            "estimating the noise of pairs takes their rows; open the file again"
        )
    if np.ptp(data.n, axis=1).any():
        raise NoiseRequiredError(
            "the noise of pairs can be estimated only if each unit has the same n in every "
            f"condition; {advice}"
        )
    names, codes = data.group_codes
    df, min_df = len(codes) - len(names), max(len(data.conditions) + 2, MIN_DF)
    if df < min_df:
        raise NoiseRequiredError(
            f"estimating the noise of {len(data.conditions)} paired conditions takes at least "
            f"{min_df} degrees of freedom (rows less groups), and these data have {df}; {advice}"
        )
    deviations = (data.means - data.pooled.means[codes]) * np.sqrt(data.n)
    covariance = deviations.T @ deviations / df
    for column in np.flatnonzero(np.diag(covariance) == 0)[:1]:
        raise NoiseRequiredError(
            f"the repeats do not vary in {data.conditions[column]}, so their covariance cannot be "
            f"estimated; {advice}"
        )
    sigma = np.sqrt(np.diag(covariance))
    correlations = covariance / np.outer(sigma, sigma)
    if not np.linalg.eigvalsh(correlations).min() > 5e-13:
        cause = "lie on one line" if len(sigma) == 2 else "of one condition follow from the others"
        raise NoiseRequiredError(
            f"the repeats {cause}, so their covariance cannot be estimated; {advice}"
        )
    rho = correlations[np.tril_indices(len(sigma), -1)].tolist()
    return NoiseEstimate.parse({"df": df, "noise": {"sigma": sigma.tolist(), "rho": rho}})


def summarize_noise(data: Data) -> NoiseEstimate | None:
    """Return what has to be stored of the noise where the units' own numbers are left out.

    That is the covariance of paired repeats or, for units with a σ each, the average unit's.
    """
    if data.estimate or data.are_counts or not data.has_units:
        return data.estimate
    if data.has_covariance:
        with suppress(InputError):
            return estimate_covariance(data)
    elif data.rows != "repeats":
        _, squares, df = _collect_spread(data, len(data.conditions))
        sigma, mean_df = _compute_pooled_sigma(squares, df), round(float(df.mean()))
        if sigma >= MIN_MAGNITUDE and mean_df:
            noise = {"sigma": [sigma] * len(data.conditions)}
            return NoiseEstimate.parse({"df": mean_df, "noise": noise})
    return None
