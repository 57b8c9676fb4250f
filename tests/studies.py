"""Shared factories for data tables."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd

from geometry.files.measurements import measurements_of

LAYOUTS_DIRECTORY = Path(__file__).parent / "samples/layouts"


def resolve_layout_scene(name):
    """Return the path of the sample scene `name` if it ends in .json, or else the preset name."""
    return LAYOUTS_DIRECTORY / name if name.endswith(".json") else name


def make_grouped_measurements(points, groups):
    """Return measurements with the (x, y) rows `points` and the group labels `groups`."""
    frame = pd.DataFrame(np.asarray(points), columns=["x", "y"]).assign(g=groups)
    return measurements_of(frame, {"group": "g"})


def encode_table(table, key="key", **options):
    """Encode `table` (text, bytes or a DataFrame) as the page sends it in a request."""
    table = table.encode() if isinstance(table, str) else table
    content = table if isinstance(table, bytes) else table.to_csv(index=False).encode()
    return {"key": key, "content": base64.b64encode(content).decode(), "options": options}


def get_verdict_sums(results):
    """Return the sums per verdict and model, with shape ``(verdicts, models, fields)``."""
    return np.transpose(results.verdicts.sums, (2, 0, 1))
