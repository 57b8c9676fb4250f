"""Reference tables from an independent brute-force integration. A blank cell is not checked."""

import numpy as np
import pandas as pd
import pytest

from geometry import compare, load_scene
from tests.scenes import REFERENCE_DIRECTORY, assert_grid_equals_points

SCENES = sorted((REFERENCE_DIRECTORY / "wider").glob("*.json"))
parametrize_scenes = pytest.mark.parametrize("file", SCENES, ids=lambda file: file.stem)


@parametrize_scenes
def test_results_match_reference_tables(file):
    table = pd.read_csv(file.with_suffix(".csv"))
    result = compare(load_scene(file), table[["x", "y"]])
    for name, expected in table.iloc[:, 2:].items():
        is_cost, has_reference = name.startswith("cost"), expected.notna()
        actual = result.cost(name[5:-2], int(name[-1])) if is_cost else result.quantity(name)
        tolerance = 1e-6 if is_cost else 1e-5
        np.testing.assert_allclose(
            actual[has_reference], expected[has_reference], 1e-9, tolerance, err_msg=name
        )


@parametrize_scenes
def test_grids_equal_points(file):
    scene = load_scene(file)
    assert_grid_equals_points(scene)
    assert_grid_equals_points(scene.replace(models=scene.models[::-1]))
