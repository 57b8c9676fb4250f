"""How a scene stores a table: a summary of its units, and the n at which its maps are drawn."""

from contextlib import suppress

import numpy as np

from geometry.base.errors import InputError
from geometry.families.family import Family
from geometry.scene.data import Data
from geometry.scene.noise import summarize_noise
from geometry.scene.scene import Scene


def summarize_units(data: Data) -> Data:
    """Return the data without their units, but with all that the verdict or the maps need."""
    return data.replace(estimate=summarize_noise(data)).drop_units()


def with_data_sizes(scene: Scene, data: Data, family: Family, force: bool = False) -> Scene:
    """Return a copy of ``scene`` whose n, which the maps use, is taken from ``data``.

    The n is replaced if the data are repeats, or if the maps are a slice through more than
    two conditions. Groups of repeats give the n of the displayed group, so that its map
    agrees with its verdict.

    Parameters
    ----------
    scene : Scene
    data : Data
    family : Family
        The resolved noise. If it needs one n for all conditions, the largest is used.
    force : bool
        Replace n in the other cases too.
    """
    n = (data.pooled if data.rows == "repeats" else data).n
    if data.rows == "repeats" and len(n):
        n, force = n[[data.shown % len(n)]], True
    if len(n) and (force or len(scene.conditions) > 2):
        with suppress(InputError):
            scene = scene.replace(n=np.where(n.any(axis=0), n.max(axis=0), n.max()))
    return scene.replace(n=scene.trials.max()) if family.requires_equal_n else scene
