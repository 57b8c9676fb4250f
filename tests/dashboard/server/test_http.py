"""The server: its headers, logs, limits and path prefix."""

import base64
import logging
import os
import subprocess
import sys

import pytest

from dashboard.pages import PAGES
from dashboard.pages.experiment.study import Study
from dashboard.pages.explorer.frame import reply
from dashboard.server.app import create_app
from dashboard.serving import serve_with_waitress
from geometry import InputError, load_scene

ROUNDED = load_scene("rounded").to_dict()


def test_responses_have_security_compression_and_cache_headers(client):
    assert client.get("/healthz").text == "ok"
    page = client.get("/")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    stylesheet_url = next(part for part in page.text.split('"') if "explorer.css" in part)
    response = client.get(stylesheet_url, headers={"Accept-Encoding": "gzip"})
    assert (response.content_encoding, response.cache_control.max_age) == ("gzip", 31536000)
    scripts = [part for part in page.text.split('"') if "_dash-component-suites" in part]
    assert client.get(scripts[0]).cache_control.max_age


def test_logs_contain_no_user_data(client, call, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "occam_canvas")
    client.get("/secret?secret")
    call("frame", scene=ROUNDED | {"title": "secret", "n": "secret"})
    monkeypatch.setattr(reply, "build_plane_chart", lambda scene: {}[scene.title])
    client.post("/api/frame", json={"scene": ROUNDED | {"title": "secret"}})
    assert "POST /api/frame 200" in caplog.text
    assert "POST /api/frame 500" in caplog.text
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text


def test_debug_logs_the_exception_message(client, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "occam_canvas")
    monkeypatch.setattr(reply, "build_plane_chart", lambda scene: {}[scene.title])
    response = client.post("/api/frame", json={"scene": ROUNDED | {"title": "secret"}})
    assert response.status_code == 500
    assert "KeyError: 'secret'" in caplog.text
    assert "secret" not in response.text


def test_debug_requires_a_loopback_host():
    with pytest.raises(InputError, match="--debug"):
        serve_with_waitress("not a host", 0, debug=True)


def post_dash_callback(client, output, source, value):
    """POST a callback request as Dash's renderer does, and return the status code."""
    (element, name), (source_element, source_name) = output.split("."), source.split(".")
    body = {
        "output": output,
        "outputs": {"id": element, "property": name},
        "inputs": [{"id": source_element, "property": source_name, "value": value}],
    }
    return client.post("/_dash-update-component", json=body).status_code


def test_an_exception_in_a_page_returns_500(client, monkeypatch):
    assert post_dash_callback(client, "page.children", "path.data", "guide") == 200
    monkeypatch.setitem(PAGES, "guide", lambda: 1 / 0)
    assert post_dash_callback(client, "page.children", "path.data", "guide") == 500


def test_a_callback_accepts_only_json_objects_at_its_endpoint(client):
    assert client.post("/api/frame", json=[1]).status_code == 400
    assert client.post("/api/frame", data="{", content_type="application/json").status_code == 400
    assert post_dash_callback(client, "frame-call.reply", "frame-call.request", {}) == 404


def test_request_limits_are_enforced(client, call):
    assert call("frame", size=513)["error"]["field"] == "size"
    assert call("frame", scene=ROUNDED | {"n": 10**7})["error"]["field"] == "scene.n"
    assert (
        "link"
        in call("frame", edit={"op": "open", "text": "geometry/scene/presets/point.json"})["error"][
            "reason"
        ]
    )
    assert (
        client.post(
            "/api/frame", data=b" " * 17_000_000, content_type="application/json"
        ).status_code
        == 413
    )
    assert client.post("/_dash-update-component", json={"output": 1}).status_code == 400
    rows = base64.b64encode(b"x,y\n" + b"1,2\n" * 100_001).decode()
    assert "command line" in call("file", scene=ROUNDED, content=rows)["error"]["reason"]


# Dash keeps its callbacks in one registry, so a second application needs a subprocess.
_PROXY_SCRIPT = """
import re
from urllib.parse import urljoin
from dashboard.server.app import create_app
client = create_app().server.test_client()
page = client.get("/inner/").text
addresses = re.findall(r'(?:src|href)="([^"]+)"', page)
assert addresses and all(each.startswith("/public/") for each in addresses), addresses
for each in addresses:
    assert client.get(each.replace("/public/", "/inner/")).status_code == 200, each
assert "location.pathname.slice(8)" in page and "import(`/public/assets/" in page
assert client.post("/inner/api/qr", json={"link": "x"}).json["image"]
moved = client.get("/inner/gallery/?a=1")
assert urljoin("/public/gallery/", moved.location) == "/public/gallery?a=1", moved.location
"""


def test_urls_use_the_public_prefix_behind_a_rewriting_proxy():
    prefixes = {"DASH_REQUESTS_PATHNAME_PREFIX": "/public/", "OCCAM_CANVAS_PREFIX": "/inner/"}
    subprocess.run([sys.executable, "-c", _PROXY_SCRIPT], env=os.environ | prefixes, check=True)


def test_the_error_for_an_invalid_prefix_names_the_variable(monkeypatch):
    monkeypatch.setenv("DASH_REQUESTS_PATHNAME_PREFIX", "my app?")
    with pytest.raises(InputError, match="DASH_REQUESTS_PATHNAME_PREFIX: should be a path"):
        create_app()


def test_a_studys_link_fixes_its_design_and_leaves_notes_out():
    study = Study.parse(
        {
            "trials": 9,
            "feedback": False,
            "seed": 0,
            "scenes": [load_scene("nested"), load_scene("point")],
        }
    )
    decoded = Study.from_fragment(study.fragment + ".")
    assert decoded.generate_trials(1)[1].frame["x"].equals(study.generate_trials(2)[1].frame["x"])
    assert not decoded.scenes[0].note
    for end in 20, study.fragment.index(","), -5:
        with pytest.raises(InputError, match="cut short"):
            Study.from_fragment(study.fragment[:end])
