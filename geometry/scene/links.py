"""Share links, ``BASE#v4.PAYLOAD``. The payload is the scene's JSON, in zlib and base64url."""

import base64
import os
import re
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from geometry.base.errors import InputError
from geometry.base.limits import MAX_SCENE_BYTES
from geometry.scene.presets import PRESETS, load_preset
from geometry.scene.scene import Scene, build_size_error
from geometry.scene.versions import VERSION, build_version_error

SceneSource = str | os.PathLike[str] | dict[str, Any] | Scene

DEFAULT_BASE_URL = "http://127.0.0.1:8050/"

_LINK_PATTERN = re.compile(r"(?:^|#)v(\d{1,9})\.([\w-]*)", re.ASCII)
_LINE_BREAKS = re.compile(r"\n[> \t]*|[\s\u00ad\u200b]")  # also > quoting and soft hyphens
_MAX_LINK_LENGTH = 2 * MAX_SCENE_BYTES  # base64 of a scene that does not compress, and line breaks


def to_link(
    scene: SceneSource, base: str = DEFAULT_BASE_URL, *, include_private: bool = False
) -> str:
    """Return the URL that opens a scene.

    Parameters
    ----------
    scene : Scene, str, path or dict
        Anything that `load_scene` accepts.
    base : str
        The server's URL. Any fragment is replaced.
    include_private : bool
        See `Scene.to_json`.
    """
    scene = load_scene(scene)
    payload = base64.urlsafe_b64encode(zlib.compress(scene.to_json(include_private).encode(), 9))
    return f"{base.partition('#')[0]}#v{scene.version}.{payload.decode().rstrip('=')}"


def is_link(text: str) -> bool:
    """Return whether ``text`` looks like a link, even a truncated one."""
    return "://" in text[:100] or bool(_LINK_PATTERN.search(_remove_link_encoding(text[:10_000])))


def from_link(link: str) -> Scene:
    """Decode the scene in ``link``, ignoring line wrapping, quoting and trailing text.

    Raises
    ------
    InputError
        If the link is truncated, corrupt, too large, or from a newer format version.
    """
    if len(link) > _MAX_LINK_LENGTH:
        raise build_size_error()
    match = _LINK_PATTERN.search(_remove_link_encoding(link))
    if not match:
        raise InputError("this link holds no scene: the part from “#v” on is missing or cut off")
    version, payload = int(match[1]), match[2]
    if version > VERSION:
        raise build_version_error(version)
    if version < 1:
        raise InputError("this link is damaged: there is no format version 0")
    return Scene.from_json(_decode_payload(payload))


def _remove_link_encoding(text: str) -> str:
    """Undo the percent-encoding and line wrapping that mail and chat programs add."""
    return _LINE_BREAKS.sub("", unquote(text))


def _decode_payload(payload: str) -> bytes:
    """Decompress up to `MAX_SCENE_BYTES`. A missing zlib end marker reveals truncation."""
    payload = payload[:-1] if len(payload) % 4 == 1 else payload
    decompressor = zlib.decompressobj()
    try:
        data = decompressor.decompress(
            base64.urlsafe_b64decode(payload + "=="), MAX_SCENE_BYTES + 1
        )
    except zlib.error:
        raise InputError("this link is damaged: some of its characters were changed") from None
    if len(data) > MAX_SCENE_BYTES:
        raise build_size_error()
    if not decompressor.eof:
        raise InputError("this link is cut short: copy it again, to its very end")
    return data


def load_scene(source: SceneSource) -> Scene:
    """Load and validate a scene.

    Parameters
    ----------
    source : Scene, str, path or dict
        A JSON file, a key of `PRESETS`, a share link or a dictionary. A `Scene` is returned
        unchanged. A preset takes precedence over a file of the same name; write ``./point``
        for the file.

    Raises
    ------
    InputError
        If ``source`` cannot be read, or is not a valid scene.
    """
    if isinstance(source, Scene):
        return source
    if isinstance(source, dict):
        return Scene.parse(source)
    if not isinstance(source, str | os.PathLike):
        allowed = "a file, a link, a preset's name or a dictionary"
        raise InputError(f"should be {allowed}, not {type(source).__name__}", "scene")
    if isinstance(source, str):
        if source in PRESETS:
            return load_preset(source)
        if is_link(source) and not os.path.isfile(source):  # noqa: PTH113 (takes any length)
            return from_link(source)
    try:
        with Path(source).open("rb") as file:
            data = file.read(MAX_SCENE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(
            f"{str(source)[:200]!r} is not a file, a link or a preset ({', '.join(PRESETS)})"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {str(source)[:200]!r}: {error.strerror}") from None
    return Scene.from_json(data)
