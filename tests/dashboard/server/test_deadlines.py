"""A request ends within its wall-clock deadline, with a coarser result if the server is loaded."""

import base64
import io
import re
from contextlib import suppress

import numpy as np
import pytest
from flask import Flask

from dashboard.pages.explorer.frame import maps
from dashboard.server import request_limits
from dashboard.server.request_limits import DEADLINE_SECONDS, LONG_TIMEOUT_SECONDS, limit_request
from geometry import InputError, load_scene
from geometry.base.errors import BudgetExceededError
from tests.dashboard.explorer_client import request_export
from tests.geometry.base.fake_clock import install_fake_clock
from tests.servers import ROOT


@pytest.fixture
def clock(monkeypatch):
    return install_fake_clock(monkeypatch, request_limits)


def create_request_context(start_header=""):
    return Flask(__name__).test_request_context(headers={"X-Request-Start": start_header})


def measure_endless_request(clock, timeout_seconds, start_header=""):
    """Return the wall seconds until a request that never finishes is interrupted."""
    start_time = clock.wall_seconds
    with (
        create_request_context(start_header),
        suppress(BudgetExceededError),
        limit_request(timeout_seconds),
    ):
        clock.compute(100, step_count=100_000)
    return clock.wall_seconds - start_time


def test_the_deadline_precedes_the_timeouts_of_nginx_and_the_page():
    nginx = re.search(r"proxy_read_timeout (\d+)s", (ROOT / "docs/deployment.md").read_text())
    page = re.search(r"timeoutMs = body \? ([\d_]+)", (ROOT / "assets/js/remote.js").read_text())
    assert DEADLINE_SECONDS + 5 < int(nginx[1]) < int(page[1]) / 1000


@pytest.mark.parametrize("timeout_seconds", [6, LONG_TIMEOUT_SECONDS])
@pytest.mark.parametrize("slowdown", [1, 3, 8])
def test_a_request_ends_at_its_cpu_timeout_or_its_deadline(clock, timeout_seconds, slowdown):
    clock.slowdown = slowdown
    expected = min(timeout_seconds * slowdown, DEADLINE_SECONDS)
    assert measure_endless_request(clock, timeout_seconds) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("header", "expected"),
    [("t=4988.000", 18), ("t=5100.000", 30), ("t=0", 5), ("t=nan", 30), ("4988", 30)],
    ids=["queued", "proxy clock ahead", "proxy clock behind", "not a number", "no prefix"],
)
def test_the_wait_for_a_thread_counts_toward_the_deadline(clock, header, expected):
    clock.slowdown, clock.wall_seconds = 8, 5000
    assert measure_endless_request(clock, 6, header) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("wait_seconds", "expected"), [(14, 30), (31, 31)])
def test_the_wait_before_the_handler_counts_toward_the_deadline(
    clock, monkeypatch, wait_seconds, expected
):
    def wait_and_get_rss():  # a large request reads its memory use once it has its turn
        clock.wall_seconds += wait_seconds
        return 0

    monkeypatch.setattr(request_limits, "get_rss_bytes", wait_and_get_rss)
    elapsed_seconds = measure_endless_request(clock, LONG_TIMEOUT_SECONDS)
    assert elapsed_seconds == pytest.approx(expected, abs=0.01)


def test_a_large_request_that_has_waited_for_a_thread_does_not_queue_again(clock):
    header = f"t={clock.wall_seconds - request_limits.QUEUE_TIMEOUT_SECONDS}"
    with (
        create_request_context(),
        limit_request(LONG_TIMEOUT_SECONDS),
        pytest.raises(InputError, match="busy"),
    ):
        measure_endless_request(clock, LONG_TIMEOUT_SECONDS, header)


def test_an_export_under_load_is_coarser_and_on_time(clock, client, monkeypatch):
    build_panels = maps.build_panels

    def build_panels_slowly(grid, *args):
        panels = build_panels(grid, *args)
        clock.compute(3 * panels[0].values.size / 256**2)
        return panels

    def export_maps(slowdown):
        clock.slowdown, start_time = slowdown, clock.wall_seconds
        reply = request_export(load_scene("nested"), "maps.npz")
        assert clock.wall_seconds - start_time < DEADLINE_SECONDS
        with np.load(io.BytesIO(base64.b64decode(reply["content"]))) as arrays:
            return len(arrays["lpr_exact"]), reply.get("error", {}).get("reason", "")

    monkeypatch.setattr(maps, "build_panels", build_panels_slowly)
    monkeypatch.delitem(client.application.config, "DEADLINE_SECONDS")
    assert export_maps(slowdown=1) == (256, "")
    size, note = export_maps(slowdown=16)
    assert size == 64 and "64 × 64 pixels" in note
