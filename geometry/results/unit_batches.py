"""Split units into batches that one specification of a model can evaluate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from geometry.evidence.quadrature.law_shape import LawShape
from geometry.evidence.spec import ModelSpec
from geometry.evidence.unknown_noise import rescale_to_own_sigma
from geometry.families.data_sets import DataSets
from geometry.families.family import Family


def split_units(
    spec: ModelSpec, family: Family, data: DataSets
) -> Iterator[tuple[Any, ModelSpec, DataSets]]:
    """Yield the row selection, model specification and data of each batch of units.

    A drawn model has a batch for each ratio of n between the conditions. A law in σ has one
    for each unit with its own estimate of σ. Any other law has a single batch.
    """
    family = family.to_known_noise()
    if not spec.law:
        for rows, balanced in family.geometry.group_by_balance(data.n):
            yield rows, spec._replace(family=balanced), data.select_rows(rows)
    elif (
        spec.depends_on_sigma
        and data.unknown_noise
        and np.any(data.unknown_noise.variance_ratio != 1)
    ):
        for row in range(len(data)):
            law, own_family, unit = rescale_to_own_sigma(
                spec.law, spec.family, data.select_rows([row])
            )
            yield [row], ModelSpec(LawShape(law, own_family), spec.prior, own_family), unit
    else:
        yield slice(None), spec._replace(family=family), data
