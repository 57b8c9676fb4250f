"""The interface to the posterior over the whole plane, from which regions are integrated."""

from typing import Any, Protocol

from geometry.base.arrays import Floats


class PosteriorFactors(Protocol):
    """Posteriors over the whole plane, each a product of distributions in coordinates a and b.

    There is one posterior per data set. In every method, ``rows`` selects data sets, ``q``
    holds the cells of the evaluation points, and ``axis`` is 0 for a and 1 for b.
    """

    middle: Floats  # cells near the posterior's mean, but at no round number

    def compute_log_prior(self, q: Floats) -> Floats:
        """Return the unnormalised log prior density in a and b, at cells ``q``."""

    def compute_a_key(self, q: Floats) -> Floats:
        """Return a at cells ``q``, or a one-to-one function of a."""

    def differentiate_b(self, q: Floats, dq: Floats) -> Floats:
        """Return the derivative of b at cells ``q``, given their derivative ``dq``."""

    def is_above_middle(self, axis: int, rows: Any, q: Floats) -> Any:
        """Return whether each point of ``q`` is above ``middle`` along ``axis``."""

    def compute_log_density(self, axis: int, rows: Any, q: Floats) -> Floats:
        """Return the log marginal posterior density along ``axis``, at cells ``q``."""

    def compute_mills_ratio(self, axis: int, rows: Any, q: Floats, above: Any) -> Floats:
        """Return the tail mass over the density at ``q``: the upper tail where ``above``."""
