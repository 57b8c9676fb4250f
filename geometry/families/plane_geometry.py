"""The `PlaneGeometry` interface: what drawing, editing and integrating shapes need of a family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from geometry.base.arrays import Bools, Floats, sum_weighted
from geometry.families.posterior_factors import PosteriorFactors

OUTSIDE_DOMAIN_TEMPLATE = "{} is outside the plane"


class ArcDerivatives(NamedTuple):
    """The divergence's first (``slope``) and second (``h``) derivatives in Fisher arc length.

    ``speed`` is the derivative of that length with respect to the curve's parameter.
    """

    slope: Floats
    h: Floats
    speed: Floats


class Lattice(NamedTuple):
    """The possible data sets: every pair of an ``x`` and a ``y`` in the family's domain."""

    x: Floats
    y: Floats


class _CellMetric(Protocol):
    """The members of `Family` that define its Fisher metric."""

    @property
    def is_discrete(self) -> bool: ...

    def compute_cell_weights(self, n: Floats) -> Floats: ...

    def compute_variance(self, q: Floats) -> Floats | float: ...


_FamilyT = TypeVar("_FamilyT", bound=_CellMetric, covariant=True)


class PlaneGeometry(ABC, Generic[_FamilyT]):
    """The geometry of ``family``'s data space, available as `Family.geometry`.

    The domain is the set of valid means. By default it is unbounded, continuous and flat.
    """

    def __init__(self, family: _FamilyT) -> None:
        self.family = family

    # The domain.

    def is_in_domain(self, *coordinates: Any) -> Bools:
        """Return whether each mean is in the domain, up to rounding error.

        ``coordinates`` has one array per condition, and they broadcast.
        """
        return np.ones(np.broadcast_shapes(*map(np.shape, coordinates)), bool)

    def check_means(self, means: Floats, template: str = OUTSIDE_DOMAIN_TEMPLATE) -> None:
        """Raise `InputError` if any of ``means`` is outside the domain.

        Parameters
        ----------
        means : (..., conditions) array
        template : str
            Start of the error message; ``{}`` is replaced by the mean furthest outside.
        """

    def project_to_domain(self, points: ArrayLike, size: ArrayLike = 0) -> Floats:
        """Return the nearest points of the domain.

        Parameters
        ----------
        points : (..., conditions) array
        size : float or (conditions,) array
            Size of the view. A point within a few pixels of an edge snaps to it.
        """
        return np.asarray(points, float)

    def find_domain_corners(self, view: Floats) -> Floats:
        """Return the corners of the domain or, if it is unbounded, of its part in ``view``."""
        (left, bottom), (right, top) = self.project_to_domain(view)
        return np.array([[left, bottom], [right, bottom], [right, top], [left, top]])

    def trace_domain_edge(self, view: Floats) -> Floats | None:
        """Return the polyline on which a count is 0 or n, or None if the domain has no edge.

        An unbounded edge ends at ``view``, the lower left and upper right corners.
        """
        return None

    # The lattice of possible data sets.

    def build_lattice(self, n: Floats, bounds: Floats) -> Lattice | None:
        """Return the data sets that a model can produce.

        Parameters
        ----------
        n : (conditions,) array
        bounds : (2, conditions) array
            The model's minimum and maximum predictions.

        Returns
        -------
        Lattice or None
            None unless the data are counts in two conditions, with at most `MAX_LATTICE` sets.
        """
        return None

    def enumerate_lattice_means(self, lattice: Lattice) -> Floats:
        """Return the ``(count, 2)`` means of ``lattice`` that are in the domain."""
        rows, columns = np.nonzero(self.is_in_domain(lattice.x, lattice.y[:, None]))
        return np.column_stack([lattice.x[columns], lattice.y[rows]])

    def round_to_lattice(self, coordinates: Any, n: Any) -> Floats:
        """Round ``coordinates`` along one axis to means that ``n`` observations can have."""
        return coordinates

    # Views and overlays.

    @property
    def has_equal_aspect(self) -> bool:
        """Whether x and y are comparable, and so are plotted on the same scale."""
        return True

    @abstractmethod
    def check_extent(self, corners: Floats, n: Floats) -> None:
        """Raise `InputError` if the ``corners`` of shapes or a view exceed the numerical limits."""

    @abstractmethod
    def trace_misfit_contour(
        self, mean: Floats, n: Floats, misfit: float, directions: Floats
    ) -> Floats:
        """Return the predictions around ``mean`` at which its misfit equals ``misfit``.

        Parameters
        ----------
        mean, n : (conditions,) arrays
            One data set.
        misfit : float
            The contour level, in nats.
        directions : (count, conditions) array
            Unit vectors from ``mean``, in units of the standard errors.

        Returns
        -------
        (count, conditions) array
        """

    @abstractmethod
    def compute_95_intervals(self, means: Floats, n: Floats) -> Floats:
        """Return the lower and upper ends of each mean's 95% interval, on a new first axis."""

    # Integration over curves, regions and grids.

    def balance_for_n(self, n: ArrayLike) -> _FamilyT:
        """Return an equivalent family with the cells that kernels need for the ratio of ``n``."""
        return self.family

    def group_by_balance(self, n: Floats) -> Iterator[tuple[Any, _FamilyT]]:
        """Group the rows of ``n`` by `balance_for_n`, and yield each (rows, family)."""
        yield slice(None), self.family

    def differentiate_along_curve(self, jets: Any, d: Floats, weights: Floats) -> ArcDerivatives:
        """Differentiate the divergence with respect to Fisher arc length along a curve.

        Parameters
        ----------
        jets : three (cells, ...) arrays
            The curve's cells, and their first and second derivatives in its parameter.
        d : (cells, ...) array
            The data's cells.
        weights : (cells, ...) array
            The cell weights w.

        Returns
        -------
        ArcDerivatives
        """
        q, rate, bend = jets
        with np.errstate(all="ignore"):  # the likelihood or the speed may be zero
            q = np.maximum(q, 1e-290) if self.family.is_discrete else q
            deviation = np.sqrt(self.family.compute_variance(q))
            residual, rate, bend = (values / deviation for values in (q - d, rate, bend))
            speed = np.sqrt(sum_weighted(weights, rate * rate))
            rate, bend = rate / speed, bend / speed / speed
            slope, acceleration = (
                sum_weighted(weights, rate * values) for values in (residual, bend)
            )
            second_derivative = sum_weighted(
                weights, residual * bend + rate**2 * (d / q if self.family.is_discrete else 1)
            )
            if self.family.is_discrete:  # the metric varies along the curve
                acceleration = acceleration - sum_weighted(weights, rate * rate**2 / deviation) / 2
            return ArcDerivatives(slope, second_derivative - slope * acceleration, speed)

    def compute_area_scale(self, n: Floats) -> Floats:
        """Return the Fisher area per unit mass of `PosteriorFactors`' Jeffreys' prior."""
        return np.sqrt(self.family.compute_cell_weights(n)[:2].prod(axis=0))

    @abstractmethod
    def build_posterior_factors(
        self, d: Floats, exposures: Floats, is_flat: bool
    ) -> PosteriorFactors:
        """Return each data set's posterior over the whole plane.

        Parameters
        ----------
        d, exposures : (cells, count) arrays
            The data's cells, and each cell's number of observations.
        is_flat : bool
            Whether the prior is flat; otherwise it is Jeffreys'.
        """

    def to_equal_area_coordinates(self, points: Floats) -> Floats:
        """Map ``points`` to coordinates in which area is proportional to Fisher area."""
        return points

    def from_equal_area_coordinates(self, coordinates: Floats) -> Floats:
        """Map equal-area ``coordinates`` back to points of the plane."""
        return coordinates

    @abstractmethod
    def to_natural_parameter(self, q: Floats) -> Floats:
        """Return the natural parameter of cells ``q``.

        Its product with d is the only term of the likelihood that couples data and prediction.
        """

    def smooth_cells(self, d: Floats, exposures: Floats) -> Floats:
        """Return cells close to the data's cells ``d``; for counts, none of them is zero."""
        return d
