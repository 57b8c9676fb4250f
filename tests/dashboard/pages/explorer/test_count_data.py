"""Counts in stored data, the Data tab and exports."""

import numpy as np
import pytest

import geometry
from tests.dashboard.explorer_client import (
    call_api,
    get_text,
    open_table,
    request_export,
    request_part,
)
from tests.geometry.results.test_count_tables import build_count_scene, make_point_shape
from tests.studies import encode_table

TABLE = b"x,y,a,b\n14,31,30,50\n0,9,20,40\n"


def attach_table(scene, rows, n, shared):
    return open_table(scene, encode_table(TABLE, n=n), rows, shared)


@pytest.mark.parametrize("n", ["50", "30,50", "a,b", "40,b"])
@pytest.mark.parametrize(
    ("rows", "shared"), [("repeats", False), ("repeats", True), ("separate", True)]
)
def test_a_link_and_its_python_keep_the_verdict(n, rows, shared):
    scene = geometry.load_scene(
        geometry.to_link(attach_table(build_count_scene(), rows, n, shared))
    )
    expected = geometry.evaluate(scene, TABLE, rows=rows, n=n).frame
    texts, namespace = request_export(scene.replace(n=7), "texts"), {}
    exec(texts["python"], namespace)
    assert np.allclose(namespace["frame"], expected)
    assert "binomial proportions" in texts["methods"]
    assert "Gaussian" not in texts["methods"]


def test_stored_rows_are_rejected_under_another_family():
    scene = attach_table(build_count_scene(), "separate", 50, True).replace(
        noise={"family": "poisson"}
    )
    assert (
        "read as binomial counts" in call_api("part", scene=scene, part="data")["error"]["message"]
    )
    verdict = request_part(scene, "verdict")
    assert "read as binomial counts" in get_text(verdict) and not verdict.select("#headline")
    assert "content" not in request_export(scene, "results.csv")


@pytest.mark.parametrize(
    ("other", "words"), [((0.5, 0.5), "outright"), ((0, 0.2), "Neither model")]
)
def test_impossible_data_are_explained_in_the_verdict_and_the_data_tab(other, words):
    scene = build_count_scene(shapes=[make_point_shape(0, 0.5), make_point_shape(*other)])
    scene = attach_table(scene, "separate", 50, True)
    assert words in get_text(request_part(scene, "verdict"), "#sentence")
    assert words in get_text(request_part(scene, "data"), "#data-verdict")
