"""The option ``sigma``: one observation's known σ, as a number or a column of error bars."""

from typing import Any

import numpy as np

from geometry.base.arrays import Bools
from geometry.base.errors import InputError, prefix_error_field
from geometry.base.formatting import format_exact
from geometry.families.gaussian import Gaussian
from geometry.files.design import Design
from geometry.scene.scene import Scene


def with_stated_sigma(scene: Scene, sigma: Any) -> Scene:
    """Return ``scene`` with known Gaussian noise ``sigma``.

    Parameters
    ----------
    scene : Scene
    sigma : float, (conditions,) array_like or None
        The standard deviation of one observation. None leaves ``scene`` unchanged.

    Raises
    ------
    InputError
        If ``sigma`` is invalid, or the scene's noise is not Gaussian.
    """
    if sigma is None:
        return scene
    if not isinstance(scene.noise, Gaussian):
        raise InputError(f"is for Gaussian data, and these are {scene.noise.name} counts", "sigma")
    noise = Gaussian.parse({"sigma": np.asarray(sigma).tolist(), "rho": scene.noise.rho})
    return scene.replace(noise=noise.with_condition_count(len(scene.conditions)))


def read_sigma_column(design: Design, is_included: Bools) -> list[float]:
    """Return each condition's σ from the table's ``sigma`` column.

    Parameters
    ----------
    design : Design
    is_included : bool array
        Mask of the cells to use, with a row for each of ``design.rows``.

    Returns
    -------
    list of float
        A condition with no included cell gets the median of the included values.

    Raises
    ------
    InputError
        If a value is not positive, or differs within a condition.
    """
    errors, sigmas = design.found.sigma, []
    assert errors is not None
    rows = np.broadcast_to(design.rows[:, None], is_included.shape)
    with prefix_error_field("sigma"):
        for row in rows[is_included & ~(errors > 0)][:1]:
            raise InputError(f"should be a positive number in row {row}")
        for condition in range(design.width):
            is_selected = is_included & (design.conditions == condition)
            values, value_rows = errors[is_selected], rows[is_selected]
            for index in np.flatnonzero(values != values[:1])[:1]:
                raise InputError(
                    f"should be the same throughout a condition, but is {format_exact(values[0])} "
                    "in row "
                    f"{value_rows[0]} and {format_exact(values[index])} in row {value_rows[index]}"
                )
            sigmas.append(float(values[0] if len(values) else np.median(errors[is_included])))
    return sigmas
