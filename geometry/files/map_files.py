"""Export of map values as CSV or NPZ, in bands of rows so that any size fits in memory."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np

from geometry.comparison.means import Grid
from geometry.comparison.quantities import get_quantity
from geometry.files.file_io import iter_csv_blocks
from geometry.scene.comparison import Comparison
from geometry.scene.links import to_link


def write_grid(
    file: BinaryIO,
    grid: Comparison,
    suffix: str,
    quantities: Sequence[str] | None = None,
    progress: Callable[[int], object] = lambda rows: None,
    pixels_per_band: int = 2**18,
) -> None:
    """Write quantities at every pixel of ``grid``.

    Parameters
    ----------
    file : binary file object
    grid : Comparison
        A comparison over a pixel grid, as from `compare_grid`.
    suffix : {"csv", "npz"}
        The output format.
    quantities : sequence of str, optional
        By default, the standard columns and the quantities on the scene's maps.
    progress : callable
        Called after each band with its number of pixel rows.
    pixels_per_band : int
        The maximum number of pixels computed at once. A band has at least one row.
    """
    names = list(dict.fromkeys(quantities or [*grid.default_quantities, *grid.scene.panels]))
    for name in names:
        get_quantity(name, len(grid.models))
    bands = _iter_bands(grid, pixels_per_band, progress)
    if suffix == "npz":
        _write_npz(file, grid, bands, names)
    else:
        for index, band in enumerate(bands):
            file.writelines(iter_csv_blocks(band.to_frame(names), header=not index))


def _iter_bands(
    grid: Comparison, pixels_per_band: int, progress: Callable[[int], object]
) -> Iterator[Comparison]:
    assert isinstance(grid.means, Grid)
    y, row_count = grid.means.y, max(pixels_per_band // len(grid.means.x), 1)
    for start in range(0, len(y), row_count):
        yield (
            grid
            if row_count >= len(y)
            else Comparison(grid.scene, grid.means.select_rows(slice(start, start + row_count)))
        )
        progress(len(y[start : start + row_count]))


def _write_npz(
    file: BinaryIO, grid: Comparison, bands: Iterable[Comparison], names: list[str]
) -> None:
    """Write x, y, the link to the scene, and a ``(ny, nx)`` array for each quantity."""
    assert isinstance(grid.means, Grid)
    metadata = {"x": grid.means.x, "y": grid.means.y[:, 0], "link": np.array(to_link(grid.scene))}
    header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": grid.means.shape}
    with ExitStack() as stack:
        spools = {name: stack.enter_context(tempfile.SpooledTemporaryFile(2**22)) for name in names}
        for band in bands:
            for name, spool in spools.items():
                spool.write(band.quantity(name).tobytes())
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        for name in *metadata, *spools:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if name in metadata:
                    np.save(member, metadata[name])
                else:
                    np.lib.format.write_array_header_1_0(member, header)
                    spools[name].seek(0)
                    shutil.copyfileobj(spools[name], member)
