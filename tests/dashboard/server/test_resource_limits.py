"""Every request has a time and memory limit, and its reply reports what was omitted."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from flask import Flask
from PIL import Image

from dashboard.figures import printed, save_figure
from dashboard.pages.explorer.dialogs import exports
from dashboard.pages.explorer.panes import parts
from dashboard.server import remote, request_limits
from geometry import InputError, load_scene
from geometry.base import budget
from geometry.base.errors import BudgetExceededError
from tests.dashboard import heavy
from tests.dashboard.explorer_client import (
    call_api,
    decode_content,
    get_text,
    parse_html,
    parse_reply,
    request_export,
    request_part,
)
from tests.geometry.base.fake_clock import install_fake_clock

_TIMEOUT_MESSAGE = re.compile("too long here|more time than the server allows")
_CLOCK_SPEEDUP = 1000


@pytest.mark.parametrize("make", heavy.SCENE_FACTORIES)
def test_expensive_scenes_return_a_result_or_a_timeout_message(make, monkeypatch):
    """A fast mock clock shortens every budget. Frames, which build the models, have no timeout."""
    scene, table = make()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as in the server: budgets count one thread’s time
    clock = SimpleNamespace(
        thread_time=lambda: _CLOCK_SPEEDUP * time.thread_time(), perf_counter=lambda: 0.0
    )
    monkeypatch.setattr(budget, "time", clock)
    monkeypatch.setattr(request_limits, "release_memory", lambda: None)
    for endpoint, subject, body in heavy.iter_requests(scene, table):
        is_unlimited = endpoint == "frame" and subject != "fits"
        monkeypatch.setattr(
            remote,
            "limit_request",
            limit_without_timeout if is_unlimited else request_limits.limit_request,
        )
        reply = call_api(endpoint, **body)
        if is_unlimited or (endpoint == "frame" and "html" in reply):
            check_frame(reply, scene, subject)
        elif subject == "verdict" and "html" in reply:
            document = parse_reply(reply)
            assert document.select("#headline") or _TIMEOUT_MESSAGE.search(
                get_text(document, "#sentence")
            )
        elif not any(map(reply.get, ("html", "content", "methods"))):
            reason = reply["error"]["reason"]
            assert _TIMEOUT_MESSAGE.search(reason) or "needs one data set" in reason, (
                subject,
                reason,
            )


def limit_without_timeout(_seconds):
    return request_limits.limit_request(1e9)


def check_frame(reply, scene, subject):
    document = parse_reply(reply)
    assert document.select("#plane .chart") and document.select("#probe")
    if subject != "drag":
        assert tuple(map(get_text, document.select("#models .name"))) == scene.names
    if document.select("#maps") and len(document.select(".map canvas")) < len(
        document.select(".map")
    ):
        assert re.search("too (long|slow) here", get_text(document, "#maps-note"))


def test_python_is_exported_when_the_methods_paragraph_times_out(monkeypatch):
    def raise_timeout(*_):
        raise BudgetExceededError("time")

    monkeypatch.setattr(exports, "build_methods_paragraph", raise_timeout)
    reply = request_export(load_scene("nested"), "texts")
    assert "geometry.load_scene" in reply["python"] and _TIMEOUT_MESSAGE.search(
        reply["error"]["reason"]
    )


def test_the_complexity_part_reports_an_nml_timeout(set_limits):
    set_limits(complexity_seconds=0)
    assert "too long to count" in get_text(
        request_part(load_scene("rates").replace(n=998), "complexity")
    )


def test_a_report_notes_charts_omitted_on_timeout(set_limits):
    set_limits(report_seconds=0)
    report = get_text(
        parse_html(decode_content(request_export(load_scene("murdock"), "report.html")))
    )
    assert "Bayes factor" in report and "There was no time for charts" in report


def test_a_worker_over_the_memory_limit_when_idle_fails_only_on_growth(monkeypatch, client):
    rss_bytes, scene = [2 * request_limits.WORKER_MAX_BYTES], load_scene("nested")
    monkeypatch.setitem(
        client.application.config, "MAX_MEMORY_BYTES", request_limits.WORKER_MAX_BYTES
    )
    for module in request_limits, budget:
        monkeypatch.setattr(module, "get_rss_bytes", lambda: rss_bytes[0])
    monkeypatch.setattr(budget, "clear_cache", lambda: None)  # clearing would slow other tests
    clock = install_fake_clock(monkeypatch)
    assert request_part(scene.replace(n=71), "numbers").select("#terms")

    def grow_memory(_):
        rss_bytes[0] *= 2
        clock.compute(1)

    monkeypatch.setattr(parts, "compute_bar_widths", grow_memory)
    assert "more memory" in call_api("part", scene=scene, part="numbers")["error"]["reason"]


def test_a_figure_over_the_pixel_limit_is_rejected(tmp_path):
    with pytest.raises(InputError, match="591 a side"):
        save_figure(["point"] * 12, tmp_path / "figure.pdf", pixels=592)


def test_an_oversized_png_keeps_its_width_and_warns_of_reduced_dpi(tmp_path, monkeypatch):
    monkeypatch.setattr(printed, "MAX_PNG_PIXELS", 1_000_000)
    with pytest.warns(UserWarning, match="dpi, not 600"):
        save_figure("point", tmp_path / "figure.png", width=400, pixels=16)
    with Image.open(tmp_path / "figure.png") as image:
        assert 950_000 < image.width * image.height <= 1_000_000
        assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(400, rel=0.01)


@pytest.mark.parametrize(
    ("seconds", "size", "overlap"),
    [(request_limits.LONG_TIMEOUT_SECONDS, 0, False), (1, 600_000, False), (1, 0, True)],
)
def test_only_long_or_large_requests_are_serialised(seconds, size, overlap):
    server, barrier = Flask(__name__), threading.Barrier(2, timeout=30 if overlap else 0.3)

    @server.post("/")
    def wait_at_barrier():
        with request_limits.limit_request(seconds):
            return str(barrier.wait())  # fails unless the two are served at once

    def send_request(_):
        return server.test_client().post("/", data=b" " * size).status_code

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(send_request, range(2))) == [200 if overlap else 500] * 2
