"""Unique names for the models of a scene."""

import re
from collections.abc import Sequence
from itertools import chain, count

_MAX_STEM_LENGTH = 60  # characters of a name that its duplicate keeps


def make_unique_name(existing_names: Sequence[str], name: str) -> str:
    """Return ``name`` or, if it is in ``existing_names``, it with the next unused number."""
    stem, suffix, *_ = *re.split(r" (\d+)$", name[:_MAX_STEM_LENGTH]), "1"
    numbered = (f"{stem} {number}" for number in count(int(suffix) + 1))
    candidates, used = (
        chain([name[:_MAX_STEM_LENGTH]], numbered),
        [existing.strip().casefold() for existing in existing_names],
    )
    return next(candidate for candidate in candidates if candidate.strip().casefold() not in used)
