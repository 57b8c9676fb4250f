"""Likelihood families. Each defines a divergence, a Fisher metric and a sampler."""

from typing import Any

from geometry.base.errors import InputError
from geometry.families.counts import Binomial, Poisson, Trinomial
from geometry.families.family import Family
from geometry.families.gaussian import Gaussian, UnstatedGaussian

FAMILIES: dict[str, Family] = {
    family.name: family for family in (UnstatedGaussian(), Binomial(), Poisson(), Trinomial())
}


def get_family(name: Any) -> Family:
    """Return the family registered as ``name`` in `FAMILIES`, or raise `InputError`."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"family should be one of {', '.join(FAMILIES)}")
    return FAMILIES[name]


def parse_family(noise: Any) -> Family:
    """Return the `Family` for a scene's ``noise`` field, which is a family or a dictionary."""
    if isinstance(noise, Family):
        return noise
    fields = noise if isinstance(noise, dict) else {}
    family = get_family(fields.get("family", "gaussian"))
    if isinstance(family, Gaussian) and fields.get("sigma") is not None:
        return Gaussian.parse(noise)
    if isinstance(family, Gaussian) and "sigma" in fields:
        noise = {name: value for name, value in fields.items() if name != "sigma"}
    return family.parse(noise)
