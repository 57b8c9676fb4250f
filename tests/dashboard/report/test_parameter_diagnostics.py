"""The page, the report and Python give the same warning for boundary mass or a prior conflict."""

import pytest

from dashboard.report import save_report
from geometry import evaluate, load_scene, verdict_at
from tests.dashboard.explorer_client import (
    get_text,
    parse_html,
    parse_reply,
    request_frame,
    type_data,
)
from tests.scenes import make_law_model, make_point


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ([0, 3], "Effect’s posterior piles up at the upper end of d’s range, 3."),
        (
            "normal(0, 1)",
            "The data conflict with Effect’s prior: they put d far in its upper tail.",
        ),
    ],
)
def test_every_interface_names_the_parameter(tmp_path, prior, expected):
    models = [make_law_model("d", "0", d=prior) | {"name": "Effect"}, {"shape": make_point(10, 0)}]
    scene = load_scene({"version": 4, "models": models, "n": 100, "noise": {"sigma": [1, 1]}})
    assert verdict_at(scene, (10, 0)).sentence.endswith(expected)
    assert get_text(parse_reply(request_frame(scene.replace(probe=[10, 0]))), "#sentence").endswith(
        expected
    )

    scene = type_data(scene, "10, n = 100", "0, n = 100")
    assert evaluate(scene).warnings == [expected]
    assert get_text(parse_reply(request_frame(scene)), "#sentence").endswith(expected)
    save_report(scene, tmp_path / "report.html")
    assert get_text(parse_html((tmp_path / "report.html").read_bytes()), ".verdict.lead").endswith(
        expected
    )
