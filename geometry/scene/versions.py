"""The format version that is written. `migrations` reads the older ones."""

from geometry.base.errors import InputError

VERSION = 4


def build_version_error(version: int) -> InputError:
    """Return the error for a scene whose ``version`` is newer than `VERSION`."""
    return InputError(
        f"this scene is in format version {version}, which needs a newer Occam Canvas; "
        f"this one reads up to version {VERSION}"
    )
