"""The nginx configuration in docs/deployment.md, and installation from Git and from a wheel."""

import base64
import hashlib
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import Explorer
from tests.browser.open_dialog import OpenDialog
from tests.programs import find_nginx
from tests.servers import ROOT, Server, create_procfile_server, find_free_port

PIP_OFFLINE_OPTIONS = "--no-deps", "--no-build-isolation"
(NGINX_SITE_CONFIG,) = re.findall(
    r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S
)


def configure_nginx(directory, upstream_ports, port, site=NGINX_SITE_CONFIG):
    for documented_address, upstream_port in zip(
        re.findall(r"server (\S+:8050)", site), upstream_ports, strict=True
    ):
        site = site.replace(documented_address, f"127.0.0.1:{upstream_port}")
    site = site.replace("listen 80;", f"listen 127.0.0.1:{port};").replace(
        "# auth_basic", "auth_basic"
    )
    digest = base64.b64encode(hashlib.sha1(b"razor").digest()).decode()
    (directory / "users").write_text(f"class:{{SHA}}{digest}\n")
    site = site.replace("/etc/nginx/occam-canvas.htpasswd", str(directory / "users"))
    temp_paths = "".join(
        f"{kind}_temp_path {directory}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (directory / "nginx.conf").write_text(
        f"daemon off; pid {directory}/pid; events {{}} "
        f"http {{ access_log off; {temp_paths} {site} }}"
    )
    return Server(f"{find_nginx()} -e stderr -c {directory}/nginx.conf", "/occam/", port)


@contextmanager
def run_instance(log):
    """Run the Procfile's server, which the block may stop."""
    server = create_procfile_server(prefix="/occam/", log=log, WEB_CONCURRENCY="1").start()
    try:
        yield server
    finally:
        if server.process.poll() is None:
            server.stop()


def test_nginx_with_basic_auth_fails_over_and_a_drag_survives_a_restart(new_page, tmp_path):
    logs = [tmp_path / "first.log", tmp_path / "second.log"]
    with (
        tempfile.TemporaryDirectory() as directory,
        logs[0].open("w") as first_log,
        logs[1].open("w") as second_log,
        run_instance(first_log) as first,
        run_instance(second_log) as second,
    ):
        Path(directory).chmod(0o755)  # for nginx's workers
        short_fail_timeout_config = re.sub(
            r"fail_timeout=\d+s", "fail_timeout=1s", NGINX_SITE_CONFIG
        )
        with configure_nginx(
            Path(directory), [first.port, second.port], find_free_port(), short_fail_timeout_config
        ) as proxy:
            assert new_page().request.get(proxy.url).status == 401
            page = new_page(http_credentials={"username": "class", "password": "razor"})
            explorer = Explorer(page, proxy.url.rstrip("/"), "rounded")
            explorer.drag_through((0, 0.2), (0, -0.5))
            explorer.open_tab("numbers")
            expect(page.locator("#terms .bar")).to_have_count(9)
            assert page.input_value("#link-text") == explorer.link
            assert explorer.link.startswith(f"{proxy.url}?tab=numbers#v4.")
            assert all(re.search("POST /occam/api/.* 200", log.read_text()) for log in logs)

            first.stop()
            (tmp_path / "rows.csv").write_text("x,y\n" + f"0.{'1' * 60},0.5\n" * 90_000)
            opening = OpenDialog(explorer).pick_file(tmp_path / "rows.csv")
            expect(opening.parse_summary).to_contain_text("90,000 rows")
            page.keyboard.press("Escape")

            explorer.drag_through((0, -0.5), (0, -0.7), release=False)
            second.stop()
            page.mouse.move(*explorer.to_pixels((0, -1)))
            page.mouse.up()
            expect(page.locator("#connection")).to_contain_text("cannot be reached")
            with explorer.expect_scene_change():
                first.start()
            assert explorer.scene.models[1].shape.bounds[0, 1] == pytest.approx(-1, abs=0.02)
            expect(page.locator("#connection")).to_be_hidden()


class AlwaysOkHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    do_POST = do_GET


def test_nginx_stops_routing_to_an_unresponsive_upstream():
    (proxy_timeout,) = re.findall(r"proxy_read_timeout (\d+)s", NGINX_SITE_CONFIG)
    (page_timeout,) = re.findall(r"body \? (\d+)_000", (ROOT / "assets/js/remote.js").read_text())
    assert int(proxy_timeout) < int(page_timeout)
    short_timeout_config = NGINX_SITE_CONFIG.replace(
        f"read_timeout {proxy_timeout}s", "read_timeout 2s"
    )
    auth_headers = {"Authorization": f"Basic {base64.b64encode(b'class:razor').decode()}"}
    with (
        tempfile.TemporaryDirectory() as directory,
        HTTPServer(("127.0.0.1", 0), AlwaysOkHandler) as healthy_server,
        socket.create_server(
            ("127.0.0.1", 0)
        ) as unresponsive_socket,  # accepts, but never responds
    ):
        Path(directory).chmod(0o755)
        threading.Thread(target=healthy_server.serve_forever, daemon=True).start()
        ports = [healthy_server.server_port, unresponsive_socket.getsockname()[1]]
        with configure_nginx(
            Path(directory), ports, find_free_port(), short_timeout_config
        ) as proxy:
            for _ in range(10):
                request = urllib.request.Request(proxy.url, b"{}", auth_headers)
                with urllib.request.urlopen(request, timeout=10) as reply:
                    assert reply.status == 200
        healthy_server.shutdown()
        unresponsive_socket.setblocking(False)
        unresponsive_socket.accept()[0].close()
        with pytest.raises(BlockingIOError):  # nginx connected only once
            unresponsive_socket.accept()


def run_command(directory, *command):
    return subprocess.run(command, check=True, cwd=directory, capture_output=True, text=True).stdout


def install_in_venv(directory, target):
    """Install only `target` into a new virtual environment that uses this one's dependencies."""
    run_command(directory, sys.executable, "-m", "venv", "--without-pip", "env")
    (site_packages,) = (directory / "env").glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run_command(
        directory,
        "env/bin/python",
        "-m",
        "pip",
        "install",
        *PIP_OFFLINE_OPTIONS,
        "-I",
        "--no-compile",
        target,
    )
    return site_packages


def test_an_install_from_git_has_every_file(tmp_path):
    site_packages = install_in_venv(tmp_path, f"git+{ROOT.as_uri()}")
    list_command = "git", "ls-tree", "-r", "--name-only", "HEAD", "assets", "dashboard", "geometry"
    names = [
        re.sub("^assets", "dashboard/assets", path)
        for path in run_command(ROOT, *list_command).split()
    ]
    assert "dashboard/assets/js/explorer.js" in names
    assert [name for name in names if not (site_packages / name).exists()] == []


def test_a_wheel_serves_outside_the_checkout_and_under_a_prefix(server, page, tmp_path):
    run_command(tmp_path, sys.executable, "-m", "pip", "wheel", *PIP_OFFLINE_OPTIONS, ROOT)
    site_packages = install_in_venv(tmp_path, *tmp_path.glob("*.whl"))
    # Copy the kernel cache that `server` built.
    for cache_directory in {file.parent for file in ROOT.glob("geometry/**/*.nbc")}:
        shutil.copytree(
            cache_directory,
            site_packages / cache_directory.relative_to(ROOT),
            ignore=shutil.ignore_patterns("*.pyc"),
        )
    with Server("env/bin/occam-canvas serve --port $PORT", "/occam/", cwd=tmp_path) as installed:
        explorer = Explorer(page, installed.url)
        with page.expect_response(f"{installed.url}api/frame"):
            explorer.type("n", "12")
        page.get_by_role("link", name="Experiment").click()
        expect(page.get_by_label("Weight of volume")).to_be_visible()
