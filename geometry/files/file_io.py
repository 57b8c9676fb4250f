"""File I/O: size-limited reads, atomic writes, text decoding and CSV encoding."""

from __future__ import annotations

import csv
import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
from bs4.dammit import UnicodeDammit

from geometry.base.errors import InputError, InputTooLargeError
from geometry.base.limits import MAX_FILE_BYTES

if TYPE_CHECKING:
    import pandas as pd


FileSource = str | os.PathLike[str] | bytes


def read_bytes(file: FileSource, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Return the contents of ``file``, a path or bytes; reject more than ``max_bytes``."""
    if not isinstance(file, bytes):
        try:
            with Path(file).open("rb") as stream:
                file = stream.read(max_bytes + 1)
        except OSError as error:
            raise InputError(f"cannot read {str(file)[:200]!r}: {error.strerror}") from None
    if len(file) > max_bytes:
        raise InputTooLargeError(f"the file is larger than the limit of {max_bytes // 10**6} MB")
    return file


def decode_text(data: bytes) -> str:
    """Decode ``data`` by its byte order mark, or else as UTF-8, cp1252 or Latin-1, in order.

    Statistical detection is avoided because it is unreliable. NUL bytes raise `InputError`.
    """
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(
            "this is not text (it has NUL bytes) or a workbook; save it as CSV or xlsx"
        )
    return text


_CSV_BLOCK_ROWS = 2**16


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` if the block succeeds.

    The temporary file is removed on failure. An `OSError` is raised as `InputError`.
    """
    target = Path(path).resolve()
    temporary = target.parent / f".{uuid.uuid4().hex[:12]}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {str(path)!r}: it is not an ordinary file")
        try:
            temporary.touch(target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None


def check_no_overwrite(outputs: Iterable[str | os.PathLike[str]], inputs: Iterable[object]) -> None:
    """Check that no output is the same file as an input, under any name.

    Parameters
    ----------
    outputs : iterable of path-like
    inputs : iterable
        Entries that are not paths of existing files are ignored.

    Raises
    ------
    InputError
        If writing an output would overwrite an input.
    """
    sources = {identity: source for source in inputs if (identity := _get_file_identity(source))}
    for output in outputs:
        if (identity := _get_file_identity(output)) and identity in sources:
            raise InputError(
                f"writing {str(output)!r} would overwrite the input {str(sources[identity])!r}; "
                "choose another output"
            )


def _get_file_identity(path: object) -> tuple[int, int] | None:
    """Return the device and inode of ``path``, or None if it is not an existing path."""
    if not isinstance(path, str | os.PathLike):
        return None
    try:
        status = Path(os.path.realpath(path)).stat()  # resolved as in `replace_atomically`
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def validate_suffix(path: str | os.PathLike[str], *allowed: str) -> str:
    """Return the lower-case extension of ``path``; raise `InputError` unless it is ``allowed``."""
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in allowed:
        raise InputError(f"the file's name should end in .{' or .'.join(allowed)}", "output")
    return suffix


def write_atomically(path: str | os.PathLike[str], content: bytes | Iterable[bytes]) -> None:
    """Write ``content``, bytes or blocks of bytes, to ``path``; on failure keep the old file."""
    with replace_atomically(path) as temporary, temporary.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", " ")  # which would start a new row, and so a new cell
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value


def iter_csv_blocks(frame: pd.DataFrame, header: bool = True) -> Iterator[bytes]:
    """Yield ``frame`` as UTF-8 CSV in blocks of rows. Floats keep full precision."""
    if header:
        yield _encode_csv_rows([map(escape_formula, frame.columns)])
    for start in range(0, len(frame), _CSV_BLOCK_ROWS):
        block = frame.iloc[start : start + _CSV_BLOCK_ROWS]
        yield _encode_csv_rows(
            zip(*(_format_cells(column.to_numpy()) for _, column in block.items()), strict=True)
        )


def _format_cells(column: np.ndarray) -> list[object]:
    if column.dtype != float:
        return [escape_formula(value) for value in column.tolist()]
    # orjson writes floats ten times faster than Python does, which is most of a large file's time.
    text = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    cells: list[object] = [*text[1:-1].replace("null", "").split(",")]
    for index in np.flatnonzero(np.isinf(column)):
        cells[index] = "inf" if column[index] > 0 else "-inf"
    return cells


def _encode_csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def to_csv(frame: pd.DataFrame) -> bytes:
    """Return ``frame`` as UTF-8 CSV, with a header row and no index."""
    return b"".join(iter_csv_blocks(frame))
