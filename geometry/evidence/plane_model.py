"""The interface of what only a model with an image in a plane has."""

from abc import ABC, abstractmethod

import numpy as np

from geometry.base.arrays import Floats
from geometry.evidence.terms import PeakCosts
from geometry.families.data_sets import DataSets
from geometry.families.data_slice import GridPatch
from geometry.shapes.kinds import PlaneShape


class PlaneModel(ABC):
    """A point, curve or surface in the plane of two conditions. See `BayesModel.plane`."""

    shape: PlaneShape
    min_tile_pixels = 600  # below this, a matrix product does not save time

    @property
    def extent(self) -> Floats:
        """The minimum and maximum of all its predictions, however improbable."""
        return self.shape.bounds

    @property
    def end_segments(self) -> Floats:
        """A curve's two end points, and then a point just inside each."""
        return self.shape.trace_points()[[[0, -1], [1, -2]]]

    def compute_tile_costs(self, patch: GridPatch) -> Floats | float:
        """Return the exact costs of all pixels of ``patch`` at once.

        NaN marks the pixels that need `BayesModel.compute_exact_costs`, and a scalar NaN marks
        them all.
        """
        return np.nan

    def compute_peak_costs(self, data: DataSets) -> PeakCosts:
        """Return the costs by `all_peaks`, which are NaN where that is not defined."""
        return PeakCosts(*np.full((2, len(data)), np.nan))

    @abstractmethod
    def compute_gaussian_normaliser(self, n: Floats) -> float:
        """Return NML's C = (N/2π) ∫ exp(−misfit) d²x̄, for the ``(2,)`` sample sizes ``n``."""
