"""The most expensive scenes within the limits, and the explorer's requests for a scene.

Each factory returns a scene and its encoded table, or None if it has no table.
"""

import numpy as np
import pandas as pd

from geometry import load_scene
from geometry.base.limits import MAX_CONDITIONS, MAX_MODELS, MAX_POINTS
from tests.dashboard.explorer_client import EXPORTS, PARTS, open_table
from tests.scenes import make_spline, make_typed_model
from tests.studies import encode_table

ROW_COUNT = 10_000
LEVELS = np.arange(1, MAX_CONDITIONS + 1)


def make_lissajous_scene():
    models = [
        make_typed_model(
            f"0.5 + 0.5sin({11 + 2 * index}t)", "0.5 + 0.5cos(8t)", [0, "2pi"], prior="flat"
        )
        for index in range(MAX_MODELS)
    ]
    scene = {"version": 2, "models": models, "n": 998, "noise": {"family": "binomial"}}
    return load_scene(scene), None


def make_noisy_spline_scene():
    x, rng = np.linspace(0.02, 0.98, MAX_POINTS), np.random.default_rng(0)
    ys = (0.5 + 0.3 * np.sin(turns * x) + rng.normal(0, 0.003, len(x)) for turns in (3, 11))
    models = [{"shape": make_spline(*np.transpose([x, y]).round(5))} for y in ys]
    panels = ["lpr_nml", "lpr_exact", "lpr_fia", "lpr_rissanen"]
    return load_scene({"version": 2, "models": models, "panels": panels}), None


def make_large_table_scene():
    means = np.random.default_rng(0).uniform(0.5, 2, (ROW_COUNT, 2)).round(3)
    table = encode_table(pd.DataFrame(means, columns=["x", "y"]), n=5)
    return open_table(load_scene("psychophysics-free"), table, "separate"), table


def make_many_conditions_scene():
    parameters = [{"name": "a", "range": [0, 1]}, {"name": "b", "range": [0, 2]}]
    laws = "a*k^(-b)", "a*exp(-b*k)"  # six would add half a minute
    scene = {
        "version": 3,
        "models": [{"source": {"law": law, "parameters": parameters}} for law in laws],
        "conditions": {"name": "k", "values": LEVELS.tolist()},
        "noise": {"family": "binomial"},
        "n": 1000,
    }
    return load_scene(scene), None


def make_many_conditions_table_scene():
    unit_count = ROW_COUNT // len(LEVELS)
    k, subject = np.tile(LEVELS, unit_count), np.arange(unit_count).repeat(len(LEVELS))
    recalled = np.random.default_rng(0).binomial(50, 0.9 * k**-0.5)
    table = pd.DataFrame({"subject": subject, "k": k, "recalled": recalled})
    table = encode_table(table, condition="k", value="recalled", unit="subject", n=50)
    return open_table(make_many_conditions_scene()[0], table, "separate"), table


SCENE_FACTORIES = [
    make_lissajous_scene,
    make_noisy_spline_scene,
    make_large_table_scene,
    make_many_conditions_scene,
    make_many_conditions_table_scene,
]


def iter_requests(scene, table):
    """Yield each request's endpoint, subject and body."""
    base_body, drag = {"scene": scene.to_dict()}, {"op": "probe", "at": [0.4, 0.3]}
    for tab in "maps", "terms", "evidence", "fits":  # the other tabs consist of parts
        yield "frame", tab, base_body | {"shown": {"tab": tab}}
    yield "frame", "drag", base_body | {"edit": drag, "live": True}
    yield "hover", "", base_body | {"at": drag["at"]}
    if table:
        yield "file", "", base_body | {"content": table["content"]}
        edit = {"op": "table", "table": table, "family": scene.noise.name, "rows": "separate"}
        yield "frame", "table", base_body | {"edit": edit}
    for name in PARTS:
        yield "part", name, base_body | {"table": table, "part": name, "shown": {"more": True}}
    for export_name in EXPORTS:
        yield "export", export_name, base_body | {"table": table, "what": export_name}
