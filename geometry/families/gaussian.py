"""The Gaussian family. Its cells are whitened coordinates, with identity covariance."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, InstanceOf
from scipy.special import erfcx, ndtri

from geometry.base.arrays import Complexes, Floats, split_by_code, sum_weighted
from geometry.base.cache import lazy
from geometry.base.compiled import compile_kernel
from geometry.base.errors import InputError
from geometry.base.formatting import format_exact, format_number
from geometry.base.limits import MAX_CONDITIONS, MAX_EXTENT, MAX_N
from geometry.base.record import Positive
from geometry.families.data_sets import DataSets
from geometry.families.family import Family
from geometry.families.plane_geometry import PlaneGeometry
from geometry.families.text import FamilyText
from geometry.families.unknown_noise import UnknownNoise

_WRAP_SCALAR = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

# (x + _POLE)·erfcx(x) is a polynomial, to rounding, in a t that maps x ≥ −1 onto [−1, 1).
_POLE = 4.5
_ERFCX_CHEBYSHEV = chebyshev.chebinterpolate(
    lambda t: (shifted := 2 * (_POLE - 1) / (1 - t)) * erfcx(shifted - _POLE), 25
)
_ERFCX_COEFFICIENTS = chebyshev.cheb2poly(_ERFCX_CHEBYSHEV)[::-1].copy()


def _validate_correlations(rho: Any) -> float | tuple[float, ...]:
    values = rho if isinstance(rho, list | tuple) else [rho]
    if not all(
        isinstance(value, int | float) and not isinstance(value, bool) and -1 < value < 1
        for value in values
    ):
        raise InputError("should be greater than -1 and less than 1")
    return tuple(map(float, values)) if len(values) > 1 and any(values) else float(sum(values))


class _GaussianText(FamilyText):
    """The display text of Gaussian means."""

    def format_condition_data(self, mean: float, n: float, sd: float = math.nan) -> str:
        sd_text = "" if math.isnan(sd) else f", SD {format_number(sd, '.3g')}"
        digits = 4 + max(round(math.log10(abs(mean) / sd)), 0) if sd > 0 and mean else 7
        return f"mean {format_exact(float(f'{mean:.{digits}g}'))}{sd_text}, n = {format_exact(n)}"

    def describe_total_n(self, n: Floats) -> str:
        return ", the mean of the conditions’ n" if np.ptp(n) else ""


class Gaussian(Family):
    """Gaussian noise, with one observation's standard deviations and correlations.

    With more than two conditions, ``rho`` lists the correlation matrix's lower triangle.
    """

    text = _GaussianText(
        label="Gaussian means",
        description="the means of Gaussian observations",
        mean_noun="mean",
        size_noun="observations",
        example="4.8, n = 6",
    )
    max_n = MAX_N
    is_stated: ClassVar[bool] = True  # whether the user gave σ

    family: str = Field("gaussian", exclude=True)  # version 1 has no such field
    sigma: Annotated[
        tuple[Positive, ...], _WRAP_SCALAR, Field(min_length=1, max_length=MAX_CONDITIONS)
    ] = (1.0, 1.0)
    rho: Annotated[float | tuple[float, ...], BeforeValidator(_validate_correlations)] = 0.0

    @property
    def geometry(self) -> "_GaussianGeometry":
        return _GaussianGeometry(self)

    def to_known_noise(self) -> "Gaussian":
        return self if type(self) is Gaussian else Gaussian(sigma=self.sigma, rho=self.rho)

    @property
    def requires_equal_n(self) -> bool:
        return bool(self.rho)

    @property
    def common_sigma(self) -> float | None:
        return None if self.rho or len(set(self.sigma)) > 1 else self.sigma[0]

    def with_condition_count(self, count: int) -> Self:
        if self.rho and np.size(self.rho) != math.comb(count, 2):
            reason = f"a correlation ρ needs two paired conditions, and this scene has {count}"
            raise InputError(reason, "rho")
        if len(self.sigma) != count and len(set(self.sigma)) > 1:
            raise InputError(
                f"should be one number, or one for each of {count} conditions", "sigma"
            )
        family = self if len(self.sigma) == count else self.replace(sigma=self.sigma[:1] * count)
        if np.linalg.eigvalsh(family.correlations).min() <= 0:
            raise InputError("these correlations cannot all hold at once", "rho")
        return family

    def select_conditions(self, conditions: Sequence[int]) -> Self:
        lower_triangle = self.correlations[np.ix_(conditions, conditions)][
            np.tril_indices(len(conditions), -1)
        ]
        rho = lower_triangle.tolist() if len(set(conditions)) == len(conditions) else 0.0
        return self.replace(sigma=[self.sigma[index] for index in conditions], rho=rho)

    @lazy
    def correlations(self) -> Floats:
        lower = np.zeros((len(self.sigma),) * 2)
        lower[np.tril_indices(len(lower), -1)] = self.rho
        return lower + lower.T + np.eye(len(lower))

    @lazy
    def cholesky_factor(self) -> Floats:
        """The lower triangular matrix that maps standard normal variates to the noise."""
        return np.array(self.sigma)[:, None] * np.linalg.cholesky(self.correlations)

    @property
    def balanced_n_ratios(self) -> tuple[float, ...] | float:
        """The values of n/N for which all cells have the same exposure."""
        return 1.0

    def whiten_vectors(self, vectors: Any) -> Complexes:
        """Map complex ``vectors`` to coordinates in which the noise has identity covariance."""
        flat = np.ascontiguousarray(vectors, complex).reshape(-1, 1).view(float)
        return (flat @ self.gradients.T).view(complex).reshape(np.shape(vectors))

    @lazy
    def whitening_matrix(self) -> Floats:
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.correlations))) / self.sigma

    @property
    def gradients(self) -> Floats:
        return self.whitening_matrix

    def compute_total_n(self, n: Floats) -> Any:
        """Return the mean n of the conditions that have data."""
        count = n.shape[-1]
        return np.transpose(sum(n.T)) / (count if count < 3 else np.count_nonzero(n, axis=-1))

    def compute_exposures(self, n: Floats) -> Floats:
        return np.moveaxis(n, -1, 0)

    def compute_deviance(self, d: Floats, q: Floats) -> Floats:
        return (d - q) ** 2 / 2

    def compute_variance(self, q: Floats) -> float:
        return 1.0

    def compute_misfits(self, data: DataSets, predictions: Floats) -> Floats:
        # Subtract before whitening, so that 10⁶ + 10⁻³ keeps its precision.
        return (
            sum_weighted(
                self.compute_exposures(data.n), self.to_cell_steps(data.means - predictions) ** 2
            )
            / 2
        )

    def sample_means(self, predictions: Floats, n: Floats, uniforms: Floats) -> Floats:
        return predictions + ndtri(uniforms.clip(1e-300)) @ self.cholesky_factor.T / np.sqrt(
            n / self.balanced_n_ratios
        )

    def compute_standard_errors(self, prediction: Floats, n: Floats) -> Floats:
        return np.divide(self.sigma, np.sqrt(n / self.balanced_n_ratios))

    def compute_saturated_log_likelihood(self, means: Floats, n: Floats) -> Floats:
        return np.full(len(means), np.log(np.sqrt(n / math.tau) * np.diag(self.gradients)).sum())


class UnstatedGaussian(Gaussian):
    """Gaussian noise with no σ given. σ is 1 only if there are no data to estimate it from."""

    is_stated = False

    sigma: tuple[float, ...] = Field((1.0, 1.0), exclude=True)


class EstimatedGaussian(Gaussian):
    """Noise that is integrated out. ``sigma`` and ``rho`` are the reference of ``unknown``."""

    unknown: InstanceOf[UnknownNoise] = Field(exclude=True)

    @classmethod
    def from_reference(cls, reference: Gaussian, unknown: UnknownNoise) -> Self:
        return cls(sigma=reference.sigma, rho=reference.rho, unknown=unknown)

    @property
    def unknown_noise(self) -> UnknownNoise:
        return self.unknown

    @property
    def estimated_sigma(self) -> tuple[float, ...]:
        return tuple(sd * math.sqrt(self.unknown.variance_ratio) for sd in self.sigma)


class _BalancedGaussian(Gaussian):
    """Independent conditions, with σ rescaled as if each had N observations."""

    n_shares: tuple[float, float]

    @property
    def balanced_n_ratios(self) -> tuple[float, ...]:
        return self.n_shares

    def compute_exposures(self, n: Floats) -> Floats:
        return np.moveaxis(n / self.n_shares, -1, 0)


class _GaussianGeometry(PlaneGeometry[Gaussian]):
    """The geometry of Gaussian means: unbounded, and Euclidean after whitening."""

    @property
    def has_equal_aspect(self) -> bool:
        return len(set(self.family.sigma)) == 1

    def check_extent(self, corners: Floats, n: Floats) -> None:
        sides = np.linalg.norm(self.family.to_cell_steps(np.diag(np.ptp(corners, axis=0))), axis=0)
        if (extent := float(sides.max()) * math.sqrt(n.max())) > MAX_EXTENT:
            raise InputError(
                f"the view and shapes span {extent:.3g} standard errors (σ/√n); "
                f"the limit on their extent is {MAX_EXTENT:,.0f}"
            )

    def trace_misfit_contour(
        self, mean: Floats, n: Floats, misfit: float, directions: Floats
    ) -> Floats:
        return mean + directions @ self.family.cholesky_factor.T * np.sqrt(
            2 * misfit / n * self.family.balanced_n_ratios
        )

    def compute_95_intervals(self, means: Floats, n: Floats) -> Floats:
        half_width = ndtri(0.975) * self.family.compute_standard_errors(means, n)
        return np.array([means - half_width, means + half_width])

    def balance_for_n(self, n: ArrayLike) -> Gaussian:
        """Absorb two independent conditions' ``n`` into σ: drawn shapes need isotropic noise."""
        first, last = np.ravel(n)[[0, -1]].tolist()
        if first == last:
            return self.family
        ratios = (2 * first / (first + last), 2 * last / (first + last))
        sigma = [sd / math.sqrt(ratio) for sd, ratio in zip(self.family.sigma, ratios, strict=True)]
        return _BalancedGaussian.parse({"sigma": sigma, "n_shares": ratios})

    def group_by_balance(self, n: Floats) -> Iterator[tuple[Any, Gaussian]]:
        ratios, codes = np.unique(n[:, 0] / n[:, 1], return_inverse=True)
        for rows in split_by_code(codes, np.arange(len(n))) if len(ratios) > 1 else [slice(None)]:
            yield rows, self.balance_for_n(n[rows][0])

    def build_posterior_factors(
        self, d: Floats, exposures: Floats, is_flat: bool
    ) -> "_NormalFactors":
        return _NormalFactors(d, np.sqrt(exposures))

    def to_natural_parameter(self, q: Floats) -> Floats:
        return q


class _NormalFactors:
    """`PosteriorFactors` for Gaussian noise, in which a and b are the cells themselves."""

    def __init__(self, d: Floats, precision: Floats) -> None:
        self._d, self._precision = d, precision
        self.middle = d + math.e / 200 / precision

    def compute_log_prior(self, q: Floats) -> Floats:
        return np.zeros(())

    def compute_a_key(self, q: Floats) -> Floats:
        return q[0]

    def differentiate_b(self, q: Floats, dq: Floats) -> Floats:
        return dq[1]

    def is_above_middle(self, axis: int, rows: Any, q: Floats) -> Any:
        return q[axis] > self.middle[axis, rows]

    def _compute_z_scores(self, axis: int, rows: Any, q: Floats) -> Floats:
        return (q[axis] - self._d[axis, rows]) * self._precision[axis, rows]

    def compute_log_density(self, axis: int, rows: Any, q: Floats) -> Floats:
        height = np.log(self._precision[axis, rows] / math.sqrt(math.tau))
        return height - self._compute_z_scores(axis, rows, q) ** 2 / 2

    def compute_mills_ratio(self, axis: int, rows: Any, q: Floats, above: Any) -> Floats:
        z = self._compute_z_scores(axis, rows, q) * np.where(above, math.sqrt(0.5), -math.sqrt(0.5))
        _apply_erfcx_in_place(z.reshape(-1))
        return z * (math.sqrt(math.pi / 2) / self._precision[axis, rows])


@compile_kernel
def _apply_erfcx_in_place(x: Floats) -> None:
    """Overwrite ``x`` with erfcx(max(x, −1)), in a tenth of SciPy's time."""
    for i in range(len(x)):
        inverse, total = 1 / (max(x[i], -1.0) + _POLE), 0.0
        for coefficient in _ERFCX_COEFFICIENTS:
            total = total * (1 - 2 * (_POLE - 1) * inverse) + coefficient
        x[i] = total * inverse
