"""The false-alarm rate that the statistical checks share."""

from scipy.special import bdtrc

from geometry.base.arrays import Floats

FALSE_ALARM_RATE = 1e-3  # of each check, for a whole table
# A pile-up describes the posterior, and is true even if the true value is exactly at the end. It is
# then reported for 1 table in 40. At `FALSE_ALARM_RATE`, one value at each of six levels would
# seldom show one.
PILE_UP_LEVEL = 0.05
# Small counts have larger misfits than χ² says: by 2 ln 2 for one toss of a fair coin. This factor
# covers that, and the heavier tail.
COUNT_INFLATION = 1.4


def count_alarms(
    p_values: Floats, are_independent: bool = True, level: float = FALSE_ALARM_RATE
) -> int:
    """Return how many ``p_values`` are under ``level``, or 0 if multiple testing explains them.

    A Bonferroni test of the smallest and a binomial test of their number share the false-alarm
    rate. The second needs the p-values to be independent.
    """
    alarm_count, test_count = int((p_values < level).sum()), len(p_values)
    if not alarm_count or test_count == 1:
        return alarm_count
    binomial_p = bdtrc(alarm_count - 1, test_count, level) if are_independent else 1
    return alarm_count if min(binomial_p, p_values.min() * test_count) < level / 2 else 0
