"""Count families: binomial, Poisson and trinomial. They differ in cells and display text."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import betainc, betaincinv, gammaincinv

from geometry.base.arrays import Bools, Floats
from geometry.base.cache import lazy
from geometry.base.errors import InputError
from geometry.base.formatting import format_count, format_exact, format_number
from geometry.base.limits import MAX_COUNT, MAX_EXPOSURE, MAX_LATTICE, MAX_TRIALS
from geometry.base.roots import bisect_boundary
from geometry.families.beta_factors import BetaFactors, Odds, compute_log_gamma_peak
from geometry.families.count_deviance import compute_count_deviance
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.plane_geometry import OUTSIDE_DOMAIN_TEMPLATE, Lattice, PlaneGeometry
from geometry.families.text import FamilyText

ZERO_CELL_TOLERANCE = 1e-12  # a smaller cell is zero: 1 − x − y often has rounding error
_EDGE_SNAP_FRACTION = 0.012  # of the view: about five pixels
_DOMAIN_TOLERANCE = 1e-9  # a smaller distance outside the domain is rounding error
_INTERVAL_QUANTILES = np.array([0.025, 0.975])


class CountFamily(Family):
    """A family whose means are proportions or rates."""

    is_discrete = True

    conditions: int = Field(2, exclude=True)

    @property
    def geometry(self) -> "CountGeometry":
        return CountGeometry(self)

    @property
    @abstractmethod
    def odds(self) -> tuple[Odds, ...]:
        """One independent factor of the likelihood per condition. The first depends only on x."""

    def with_condition_count(self, count: int) -> Self:
        return self if count == self.conditions else self.replace(conditions=count)

    def select_conditions(self, conditions: Sequence[int]) -> Self:
        return self.with_condition_count(len(conditions))

    @lazy
    def cell_coefficients(self) -> Floats:
        """A ``(cells, 1 + conditions)`` array: each cell's value at the origin and gradient.

        The means come first, followed by one remainder cell per sample of trials.
        """
        identity = np.eye(self.conditions)
        samples = np.ones((1, self.conditions)) if self.is_one_sample else identity
        remainders = np.column_stack([np.ones(len(samples)), -samples])[
            : None if self.is_bounded else 0
        ]
        return np.vstack([np.column_stack([np.zeros(len(identity)), identity]), remainders])

    @property
    def gradients(self) -> Floats:
        return self.cell_coefficients[:, 1:]

    def to_unclipped_cells(self, points: Floats) -> Floats:
        """Convert ``points`` to cells, without clipping negative values to zero."""
        return (self.to_cell_steps(points).T + self.cell_coefficients[:, 0]).T

    def to_cells(self, points: Floats) -> Floats:
        cells = self.to_unclipped_cells(points)
        cells[cells <= ZERO_CELL_TOLERANCE] = 0
        return cells

    def compute_total_n(self, n: Floats) -> Floats:
        return n.sum(axis=-1)

    def compute_exposures(self, n: Floats) -> Floats:
        return np.moveaxis(n, -1, 0)[np.arange(len(self.cell_coefficients)) % self.conditions]

    def compute_deviance(self, d: Floats, q: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return compute_count_deviance(d, q)

    def compute_variance(self, q: Floats) -> Floats:
        return q

    def sample_means(self, predictions: Floats, n: Floats, uniforms: Floats) -> Floats:
        from scipy.stats import binom, poisson  # slow to import, and most callers do not need it

        cells, counts = self.to_cells(predictions), []
        for axis, odds in enumerate(self.odds):
            trials, quantile = n[..., axis], uniforms[..., axis].clip(1e-300)
            if not odds.against:
                counts.append(poisson.ppf(quantile, trials * cells[odds.cell]))
                continue
            if counts and self.is_one_sample:
                trials = trials - counts[0]
            counts.append(binom.ppf(quantile, trials, odds.compute_proportion(cells)))
        return np.stack(counts, axis=-1) / n

    def compute_standard_errors(self, prediction: Floats, n: Floats) -> Floats:
        variance = prediction * (1 - prediction) if self.is_bounded else prediction
        return np.sqrt(np.maximum(variance, 1 / n) / n)

    def compute_saturated_log_likelihood(self, means: Floats, n: Floats) -> Floats:
        counts = np.round(
            self.to_cells(means) * self.compute_exposures(np.broadcast_to(n, means.shape))
        )
        # Each sample of trials is a set of Poisson counts, conditioned on their total.
        samples = n[: len(self.cell_coefficients) - self.conditions]
        return (
            _compute_log_poisson_peak(counts).sum(axis=0) - _compute_log_poisson_peak(samples).sum()
        )


class CountGeometry(PlaneGeometry[CountFamily]):
    """The geometry of proportions or rates. The domain is where no cell is negative."""

    def is_in_domain(self, *coordinates: Any) -> Bools:
        is_valid = super().is_in_domain(*coordinates)
        for start, *slopes in self.family.cell_coefficients.tolist():
            terms = (slope * x for slope, x in zip(slopes, coordinates, strict=True) if slope)
            is_valid &= sum(terms, start) >= -_DOMAIN_TOLERANCE
        return is_valid

    def check_means(self, means: Floats, template: str = OUTSIDE_DOMAIN_TEMPLATE) -> None:
        if not (is_valid := self.is_in_domain(*np.moveaxis(means, -1, 0))).all():
            outside = means[~is_valid]
            worst = outside[np.abs(outside - self.project_to_domain(outside)).sum(axis=1).argmax()]
            point = ", ".join(format_number(value, ".6g") for value in worst.round(12))
            raise InputError(
                f"{template.format(f'({point})')}: "
                f"for {self.family.name} counts, {self.family.text.domain_constraint}"
            )

    def project_to_domain(self, points: ArrayLike, size: ArrayLike = 0) -> Floats:
        points = self.project_to_nonnegative(
            self.family.cell_coefficients[:, 0],
            np.asarray(points, float),
            _EDGE_SNAP_FRACTION * np.asarray(size),
        )
        return np.vectorize(lambda value: float(f"{value:.12g}"))(points.round(15)) + 0.0

    def project_to_nonnegative(
        self, margins: Floats, points: Floats, snap_distance: Floats | float
    ) -> Floats:
        """Return the nearest vectors to ``points`` that make no cell negative.

        Parameters
        ----------
        margins : (cells,) array
            The cells' values at the zero vector.
        points : (..., conditions) array
        snap_distance : float or (conditions,) array
            A vector this close to an edge snaps to it.

        Returns
        -------
        (..., conditions) array
        """
        count = self.family.conditions
        low, high = -margins[:count], np.full(count, np.inf)
        for margin, gradient in zip(margins[count:], self.family.gradients[count:], strict=True):
            cell = margin + points @ gradient
            excess = np.where(cell < np.abs(gradient * snap_distance).max(), cell, 0)
            points = points - excess[..., None] * gradient / (gradient @ gradient)
            high = np.where(gradient < 0, low + margin + low @ gradient, high)
        points = np.where(points < low + snap_distance, low, points)
        return np.where(points > high - snap_distance, high, points)

    def find_domain_corners(self, view: Floats) -> Floats:
        if not self.family.is_bounded:
            return super().find_domain_corners(view)
        square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        return square[self.is_in_domain(*square.T)]

    def trace_domain_edge(self, view: Floats) -> Floats:
        if self.family.is_bounded:
            return np.vstack([self.find_domain_corners(view), (0, 0)])
        right, top = np.maximum(view[1], 0)
        return np.array([(0, top), (0, 0), (right, 0)])

    def build_lattice(self, n: Floats, bounds: Floats) -> Lattice | None:
        """Return the lattice. Poisson counts are unbounded, so tails below 1e-9 are omitted."""
        if self.family.conditions != 2:
            return None
        low, high = np.zeros(2), n
        if not self.family.is_bounded:
            min_counts, max_counts = np.clip(bounds, 0, 1e40) * n
            low = np.floor(np.maximum(min_counts - 7 * np.sqrt(min_counts), 0))
            high = np.ceil(max_counts + 7 * np.sqrt(max_counts) + 18)
        count = (
            math.comb(int(n[0]) + 2, 2) if self.family.is_one_sample else np.prod(high - low + 1)
        )
        if count > MAX_LATTICE:
            return None
        return Lattice(*(np.arange(a, b + 1) / c for a, b, c in zip(low, high, n, strict=True)))

    def round_to_lattice(self, coordinates: Any, n: Any) -> Floats:
        # Ties round down, so that two proportions never sum to more than 1.
        counts = np.ceil(coordinates * n - 0.5 - 1e-9)
        return counts.clip(0, n if self.family.is_bounded else None) / n + 0.0

    @property
    def has_equal_aspect(self) -> bool:
        return self.family.is_bounded

    def check_extent(self, corners: Floats, n: Floats) -> None:
        if not self.family.is_bounded and (count := (corners * n).max()) > MAX_COUNT:
            raise InputError(
                f"rate × exposure reaches {count:.3g}, and the limit on a count is {MAX_COUNT:,.0f}"
            )

    def trace_misfit_contour(
        self, mean: Floats, n: Floats, misfit: float, directions: Floats
    ) -> Floats:
        """Find the contour, or else the domain's edge, by bisection: the misfit is convex."""
        data, steps = (
            DataSets.from_means(mean, n),
            directions * self.family.compute_standard_errors(mean, n),
        )

        def is_inside(distances: Floats) -> Bools:
            points = mean + distances[:, None] * steps
            return self.is_in_domain(*points.T) & (
                self.family.compute_misfits(data, points) < misfit
            )

        return (
            mean
            + bisect_boundary(is_inside, np.zeros(len(steps)), 4.0 * (1 + misfit), 14)[:, None]
            * steps
        )

    def compute_95_intervals(self, means: Floats, n: Floats) -> Floats:
        """Return Jeffreys' intervals, extended to the domain's edge where the count is on it."""
        counts, quantiles = means * n, _INTERVAL_QUANTILES.reshape(2, *[1] * means.ndim)
        if self.family.is_bounded:
            low, high = betaincinv(counts + 0.5, n - counts + 0.5, quantiles)
        else:
            low, high = gammaincinv(counts + 0.5, quantiles) / n
        return np.array([np.minimum(low, means), np.maximum(high, means)])

    def build_posterior_factors(self, d: Floats, exposures: Floats, is_flat: bool) -> BetaFactors:
        return BetaFactors(self.family.odds, d * exposures, exposures, 1.0 if is_flat else 0.5)

    def to_equal_area_coordinates(self, points: Floats) -> Floats:
        cells = np.maximum(self.family.to_unclipped_cells(points), 0)
        columns = [
            betainc(0.5, len(odds.against) / 2, odds.compute_proportion(cells))
            if odds.against
            else np.sqrt(cells[odds.cell])
            for odds in self.family.odds
        ]
        return np.stack(columns, axis=-1)

    def from_equal_area_coordinates(self, coordinates: Floats) -> Floats:
        x, y = (
            betaincinv(0.5, len(odds.against) / 2, column) if odds.against else column**2
            for odds, column in zip(self.family.odds, np.moveaxis(coordinates, -1, 0), strict=True)
        )
        return np.stack([x, y * (1 - x) if self.family.is_one_sample else y], axis=-1)

    def to_natural_parameter(self, q: Floats) -> Floats:
        return np.log(np.maximum(q, 1e-300))

    def smooth_cells(self, d: Floats, exposures: Floats) -> Floats:
        return (d * exposures + 0.5) / (
            exposures + 0.5 * len(self.family.odds[0].against) + 0.5 * self.family.is_bounded
        )


@dataclass(frozen=True, kw_only=True)
class CountText(FamilyText):
    """The display text of a count family."""

    count_separator: str = "of"  # between a count and its n
    is_n_summed: bool = True  # whether N is the sum of the conditions' n

    def format_condition_data(self, mean: float, n: float, sd: float = math.nan) -> str:
        return f"{format_count(mean * n)} {self.count_separator} {format_exact(n)}"

    def describe_total_n(self, n: Floats) -> str:
        return f", the {self.size_noun} of all conditions together" * (
            self.is_n_summed and len(n) > 1
        )


class Binomial(CountFamily):
    text = CountText(
        label="Binomial counts",
        description="independent binomial proportions",
        mean_noun="proportion",
        size_noun="trials",
        example="14 of 30",
        domain_constraint="the means are proportions, from 0 to 1",
    )
    max_n = MAX_TRIALS
    is_bounded = True

    family: str = "binomial"

    @property
    def odds(self) -> tuple[Odds, ...]:
        return tuple(Odds(cell, (cell + self.conditions,)) for cell in range(self.conditions))


class Poisson(CountFamily):
    text = CountText(
        label="Poisson counts",
        description="independent Poisson rates",
        mean_noun="rate",
        size_noun="exposure",
        example="12 in 843.6",
        domain_constraint="the means are rates, of 0 or more",
        count_separator="in an exposure of",
    )
    max_n = MAX_EXPOSURE
    has_exposures = True

    family: str = "poisson"

    @property
    def odds(self) -> tuple[Odds, ...]:
        return tuple(Odds(cell, ()) for cell in range(self.conditions))


class Trinomial(CountFamily):
    text = CountText(
        label="Trinomial counts",
        description="the shares of three categories in a multinomial sample",
        mean_noun="share",
        size_noun="trials",
        example="14 of 30",
        domain_constraint="x and y are shares, of 0 or more, that add up to at most 1",
        is_n_summed=False,
    )
    max_n = MAX_TRIALS
    is_bounded = is_one_sample = True

    family: str = "trinomial"

    @property
    def odds(self) -> tuple[Odds, ...]:
        return Odds(0, (1, 2)), Odds(1, (2,))

    def with_condition_count(self, count: int) -> Self:
        if count != 2:
            raise InputError(f"trinomial counts need two conditions, and this scene has {count}")
        return self

    def compute_total_n(self, n: Floats) -> Floats:
        return n[..., 0]


def _compute_log_poisson_peak(counts: Floats) -> Floats:
    """Return ln(kᵏe⁻ᵏ/k!)."""
    positive_counts = np.maximum(counts, 1)
    return np.where(
        counts > 0, compute_log_gamma_peak(positive_counts) - np.log(positive_counts), 0
    )
