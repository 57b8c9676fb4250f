"""Warn when repeats vary more, or less equally, than the noise model allows."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtrc, fdtrc

from geometry.base.arrays import sum_weighted
from geometry.base.formatting import format_number
from geometry.evidence.spec import build_model
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE
from geometry.scene.data import Data
from geometry.scene.scene import Scene

# Between two repeats of small counts, G² exceeds χ² by up to 1.56, with a heavier tail.
_MAX_COUNT_INFLATION = 1.6


def _check_count_overdispersion(family: Family, units: Data) -> str | None:
    """Return a warning if a G-test rejects the homogeneity of repeated counts."""
    groups, codes = units.pooled, units.group_codes[1]
    cells = family.to_cells(groups.means)
    condition_count = groups.n.shape[1]
    # A cell that is always empty cannot vary.
    directions = condition_count - int((cells == 0).all(axis=1).sum())
    df = directions * (np.count_nonzero(units.n) - np.count_nonzero(groups.n)) / condition_count
    if df <= 0:
        return None
    data = DataSets(np.where(units.n > 0, units.means, groups.means[codes]), units.n)
    deviances = 2 * np.maximum(family.compute_misfits(data, groups.means[codes]), 0)
    expected = cells[:, codes] * family.compute_exposures(data.n)
    min_expected = np.where(expected > 0, expected, np.inf).min(axis=0)
    inflation = np.minimum(1 + 1.5 / min_expected, _MAX_COUNT_INFLATION)
    if chdtrc(df, np.sum(deviances / inflation)) >= FALSE_ALARM_RATE:
        return None
    return (
        f"These repeats spread {np.sqrt(deviances.sum() / df):.1f} times as far as chance "
        "allows for such counts. If each row is a different subject or item, read them as "
        "“separate”: adding them up can favour the wrong model."
    )


def check_overdispersion(scene: Scene, data: Data) -> str | None:
    """Return a warning if repeats vary more than the noise allows, along a curve or as counts."""
    family = scene.family
    if family.unknown_noise:  # the noise was estimated from this same spread
        return None
    if not isinstance(family, Gaussian):
        return _check_count_overdispersion(family, data) if data.rows == "repeats" else None
    if (
        data.rows == "repeats"
        and data.paired
        and len(data.n) > len(data.pooled.n)
        and not np.ptp(data.n, axis=1).any()
    ):
        return _check_paired_overdispersion(scene, data)
    return None


def _check_paired_overdispersion(scene: Scene, data: Data) -> str | None:
    groups, codes = data.pooled, data.group_codes[1]
    df = len(codes) - len(groups.n)
    residuals = scene.family.to_cell_steps((data.means - groups.means[codes]) * np.sqrt(data.n))
    curves = [index for index, shape in enumerate(scene.shapes) if shape.dimension == 1]
    curves *= len(residuals) == 2
    test_level = FALSE_ALARM_RATE / (len(curves) + 1)  # for each of the tests
    for index in curves:
        name, trace = scene.names[index], scene.shapes[index].trace_points(2000)
        best = build_model(scene.specs[index]).find_best_fits(DataSets.from_means(groups.means, 1))[
            1
        ]
        midpoints, fit_points = (
            scene.family.to_cell_steps(points).T for points in ((trace[1:] + trace[:-1]) / 2, best)
        )
        directions = scene.family.to_cell_steps(
            np.diff(trace, axis=0)[KDTree(midpoints).query(fit_points)[1]]
        )
        tangents = directions / np.maximum(np.hypot(*directions), 1e-300)
        if (
            chdtrc(df, squares := np.sum(sum_weighted(tangents[:, codes], residuals) ** 2))
            < test_level
        ):
            return (
                f"These repeats spread along {name} {np.sqrt(squares / df):.1f} "
                "times as far as the noise allows. If each row is a different subject or "
                "item, read them as “separate”: averaging them can favour the wrong model."
            )
    return None


def check_equal_variance(data: Data, family: Family) -> str | None:
    """Return a warning if independent groups' SDs differ far more than ``family`` assumes."""
    totals = data.pooled if data.rows == "repeats" else data
    if (
        data.paired
        or totals.squares is None
        or totals.df is None
        or not isinstance(family, Gaussian)
    ):
        return None
    df = totals.df.sum(axis=0)
    if len(testable := np.flatnonzero(df >= 2)) < 2:
        return None
    sds = np.sqrt(totals.squares.sum(axis=0) / np.maximum(df, 1))
    scaled = sds / family.sigma
    if family.unknown_noise and data.rows != "repeats":  # each unit has a σ of its own
        variances = totals.squares.sum(axis=1) / np.maximum(totals.df.sum(axis=1), 1)
        relative_squares = totals.squares / np.where(variances > 0, variances, 1)[:, None]
        scaled = np.sqrt(relative_squares.sum(axis=0) / np.maximum(df, 1))
    narrow, wide = testable[np.argsort(scaled[testable])[[0, -1]]]
    ratio = scaled[wide] / max(scaled[narrow], 1e-100)
    # Three values are too often close by chance, and so is the closest of many small groups.
    is_extreme = ratio >= 10 and df[narrow] >= 3 and len(testable) == 2
    pair_count = len(testable) * (len(testable) - 1)  # ordered, as the extremes were selected
    if ratio < 2 or not (
        is_extreme or fdtrc(df[wide], df[narrow], ratio**2) <= FALSE_ALARM_RATE / pair_count
    ):
        return None
    return (
        f"The groups have very unequal spread: an SD of {format_number(sds[wide])} in "
        f"{data.conditions[wide]}, against {format_number(sds[narrow])} in "
        f"{data.conditions[narrow]}. "
        "The verdict does not allow for that; give each condition a σ of its own."
    )
