"""Build the `Curve` subclass for a family, and batch data sets to bound its memory use."""

from geometry.base.arrays import Integers
from geometry.base.cache import cached
from geometry.evidence.drawn.curves.count_curve import CountCurve
from geometry.evidence.drawn.curves.curve import Curve
from geometry.evidence.drawn.curves.gaussian_curve import GaussianCurve
from geometry.families.counts import CountFamily
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian
from geometry.shapes.kinds import PlaneShape

_MAX_INTERVALS_PER_BATCH = 2**18


@cached
def build_curve(shape: PlaneShape, family: Family) -> Curve:
    """Return ``shape`` as a `CountCurve` or a `GaussianCurve`, according to ``family``."""
    if isinstance(family, CountFamily):
        return CountCurve(shape.pieces, family)
    assert isinstance(family, Gaussian)
    return GaussianCurve(shape.pieces, family)


def split_into_batches(rows: Integers, span_count: int) -> list[Integers]:
    """Split ``rows`` into batches that fit in memory with ``span_count`` intervals per row."""
    batch_size = max(_MAX_INTERVALS_PER_BATCH // span_count, 1)
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
