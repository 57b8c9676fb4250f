"""Migrations from each released format version's JSON to the next version's.

Each step is a pure function on JSON, and uses none of the current records, so that a change to
those cannot alter how a stored scene is read. A step passes an invalid field through for
validation to reject, unless the field no longer exists: then it raises the `InputError` itself.
"""

from collections.abc import Callable
from typing import Any

from geometry.scene.migrations.data_v2 import migrate_grouped_data
from geometry.scene.migrations.formulas_v2 import migrate_formulas
from geometry.scene.migrations.noise_v3 import migrate_noise
from geometry.scene.migrations.range_shorthand import expand_range_shorthand
from geometry.scene.versions import VERSION

Fields = dict[str, Any]

# The steps, by source version. Version 2 only added fields to version 1, and version 3 could
# still hold version 2's data.
_STEPS: dict[int, tuple[Callable[[Fields], Fields], ...]] = {
    1: (),
    2: (migrate_formulas,),
    3: (migrate_grouped_data, migrate_noise),
}


def migrate_scene(fields: Fields) -> Fields:
    """Return a scene's ``fields`` as the current format version writes them."""
    version = fields.get("version")
    if not isinstance(version, bool) and version in tuple(_STEPS):
        for source_version in range(int(fields["version"]), VERSION):
            for migrate in _STEPS[source_version]:
                fields = migrate(fields)
        fields = fields | {"version": VERSION}
    return expand_range_shorthand(fields)  # valid input in every version
