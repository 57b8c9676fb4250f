"""Maps that are written in several bands of rows."""

import io

import numpy as np
import pandas as pd
import pytest

from geometry import compare_grid, load_scene
from geometry.files.map_files import write_grid
from tests.scenes import assert_exact_close


@pytest.mark.parametrize(("pixels_per_band", "expected_rows"), [(20, [2, 2, 1]), (3, [1] * 5)])
def test_bands_join_into_the_whole_grid(pixels_per_band, expected_rows):
    grid = compare_grid(load_scene("rounded"), 7, 5)

    def write_file(suffix, quantities=None):
        file, row_counts = io.BytesIO(), []
        write_grid(file, grid, suffix, quantities, row_counts.append, pixels_per_band)
        assert row_counts == expected_rows
        return io.BytesIO(file.getvalue())

    assert_exact_close(pd.read_csv(write_file("csv"))["lpr_fia"], grid.lpr("fia").ravel())
    with np.load(write_file("npz", ["error_rival_peak"])) as arrays:
        assert_exact_close(arrays["error_rival_peak"], grid.errors()["rival_peak"])
        assert load_scene(str(arrays["link"])) == grid.scene
