"""Arguments and output that the commands share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from tqdm import tqdm

LOCAL_BASE_URL = "http://127.0.0.1:8050/"  # as in links.py, which is too slow to import here


_SCENE_HELP = "A scene file, a share link or a preset's name."
SceneArgument = Annotated[str, Argument(metavar="SCENE", help=_SCENE_HELP)]
ScenesArgument = Annotated[list[str], Argument(metavar="SCENE...", help=_SCENE_HELP)]
DecimalOption = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark, if it is unclear.")
]
SeedOption = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
OutputOption = Annotated[Path, Option("--output", "-o", help="Where to write.")]


def print_messages(messages: Iterable[str]) -> None:
    """Print each message on its own line to standard error."""
    for message in messages:
        print(message, file=sys.stderr)


def write_stdout(blocks: Iterable[bytes]) -> None:
    """Write UTF-8 ``blocks`` to standard output, bypassing the terminal's encoding."""
    sys.stdout.buffer.writelines(blocks)
    sys.stdout.buffer.flush()


def create_progress_bar(total: int, unit: str) -> "tqdm":
    """Return a progress bar that appears after one second, and only on a terminal."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, unit_scale=True, delay=1, leave=False, disable=None)
