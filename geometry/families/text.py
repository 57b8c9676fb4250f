"""The `FamilyText` interface: a family's display text."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from geometry.base.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class FamilyText(ABC):
    """A family's labels and the formatting of its data, available as `Family.text`."""

    label: str
    description: str  # of its data, for a paper
    mean_noun: str
    size_noun: str  # for n
    example: str  # of one condition's data, as typed
    domain_constraint: str = ""  # the condition that valid means satisfy

    @abstractmethod
    def format_condition_data(self, mean: float, n: float, sd: float = math.nan) -> str:
        """Format one condition's data, such as "14 of 30". ``sd`` is NaN if unknown."""

    @abstractmethod
    def describe_total_n(self, n: Floats) -> str:
        """Return a clause that defines N, or "" if N is simply each condition's ``n``."""
