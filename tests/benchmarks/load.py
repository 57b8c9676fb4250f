"""Load-test the Procfile's server on loopback: ``python -m tests.benchmarks.load [SECONDS]``.

Each user is a thread that sends the page's requests, on the same machine as the server.
"""

import base64
import gzip
import http.client
import json
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil

from geometry import load_scene
from tests.benchmarks import inputs
from tests.benchmarks.measurement import get_seed, print_row, time_call
from tests.dashboard import heavy
from tests.servers import create_procfile_server

USER_COUNT, EDIT_PERIOD_SECONDS, DRAG_SECONDS = 30, 2.0, 20.0
HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
SCENE_FACTORIES = (
    inputs.make_two_spline_scene,
    inputs.make_region_scene,
    partial(inputs.make_binomial_scene, n=[30, 50]),
)


class SimulatedUser:
    def __init__(self, port, user_index):
        self.rng = np.random.default_rng([get_seed(), user_index])
        self.scene = SCENE_FACTORIES[user_index % len(SCENE_FACTORIES)](self.rng).to_dict()
        shapes = (model["shape"] for model in self.scene["models"])
        self.points = [shape.get("outline", shape)["points"] for shape in shapes]
        self.size = np.array(load_scene(self.scene).view.size)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        self.latencies, self.failures, self.sizes, self.limits = [], [], [], {}

    def send_request(self, endpoint="frame", /, **body):
        """POST `body` to `endpoint`. Like a browser, retry once if keep-alive was closed."""
        start_time, is_reused = time.perf_counter(), self.connection.sock is not None
        try:
            self.connection.request("POST", f"/api/{endpoint}", json.dumps(body), HEADERS)
            response = self.connection.getresponse()
            content = response.read()
            if response.getheader("Content-Encoding") == "gzip":
                content = gzip.decompress(content)
            reply = json.loads(content) if response.status == 200 else {"error": response.status}
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            if is_reused:
                return self.send_request(endpoint, **body)
            reply = {"error": error}
        self.latencies.append(time.perf_counter() - start_time)
        if "error" in reply and "content" not in reply:  # a file response may carry a warning
            self.failures.append(f"{endpoint}: {reply['error']}")
        return reply

    def make_handle_edit(self, model, index):
        """Return an edit that keeps a handle near its start, so no outline self-intersects."""
        points = self.points[model]
        index %= len(points)
        destination = (points[index] + self.rng.uniform(-0.02, 0.02, 2) * self.size).tolist()
        return {"op": "handle", "model": model, "index": index, "to": destination}

    def run_edits(self, seconds, period=EDIT_PERIOD_SECONDS):
        start = time.perf_counter() + self.rng.uniform(0, period)
        for step in range(int(seconds / period)):
            time.sleep(max(start + step * period - time.perf_counter(), 0))
            reply = self.send_request(
                scene=self.scene, edit=self.make_handle_edit(*self.rng.integers([2, 7]).tolist())
            )
            self.scene, self.limits = (
                reply.get("scene", self.scene),
                reply.get("limits", self.limits),
            )

    def run_drag(self, seconds):
        deadline, reply = time.perf_counter() + seconds, {}
        while time.perf_counter() < deadline:
            latency = self.latencies[-1] if self.sizes else 0
            reply = self.send_request(
                scene=self.scene,
                edit=self.make_handle_edit(0, 3),
                live=True,
                size=reply.get("size", 128),
                computing=reply.get("computing", 0),
                latency=latency,
                held=self.limits,
            )
            self.sizes.append(reply.get("size", 0))


def run_concurrently(users, action):
    """Run `action` for each user in a thread, and return the latencies and the failure count."""
    for user in users:
        user.latencies, user.failures = [], []
    with ThreadPoolExecutor(len(users)) as pool:
        list(pool.map(action, users))
    failures = Counter(failure for user in users for failure in user.failures)
    for failure, count in failures.most_common(3):
        print(f"  ({count} × {failure})")
    return np.concatenate([user.latencies for user in users]), failures.total()


def build_heavy_requests(scene):
    """Return the page's most memory-intensive requests, each near its size limit."""
    points = np.random.default_rng(get_seed()).normal(size=(99_000, 5))
    table = "x,y,a,b,c\n" + "\n".join(",".join(map(str, row)) for row in points.tolist())
    content = base64.b64encode(table.encode()).decode()
    gaussian_scene = load_scene("curves").to_dict()
    exports = "figure.png", "figure.pdf", "figure.svg", "maps.csv", "scorecard.csv"
    return [
        *(("export", {"scene": scene, "what": file_name}) for file_name in exports),
        *(("figure-5", {"format": file_format, "base": ""}) for file_format in ("png", "pdf")),
        ("file", {"scene": gaussian_scene, "content": content, "answers": {"rows": "repeats"}}),
        ("frame", {"scene": scene, "size": 512}),
    ]


def benchmark_mixed_traffic(rounds=3, user_count=6):
    """Send one worker the heavy requests from concurrent users, and print its peak RSS."""

    def send_requests(user):
        requests = build_heavy_requests(user.scene) * rounds
        for index in user.rng.permutation(len(requests)):
            endpoint, body = requests[index]
            user.send_request(endpoint, **body)

    with create_procfile_server(log=subprocess.DEVNULL, WEB_CONCURRENCY="1") as server:
        latencies, failures = run_concurrently(
            [SimulatedUser(server.port, index) for index in range(user_count)], send_requests
        )
        measured = f"{read_peak_rss_mb(server):.0f} MB, {failures} errors in {len(latencies)}"
        print_row("exports, files and maps at once: a worker's peak", measured, "450 MB")


def benchmark_heavy_scenes():
    """Send one worker every request of the heaviest scenes sequentially, and print its peak RSS."""
    requests = [
        request
        for make_scene in heavy.SCENE_FACTORIES
        for request in heavy.iter_requests(*make_scene())
    ]
    with create_procfile_server(log=subprocess.DEVNULL, WEB_CONCURRENCY="1") as server:
        max_seconds, rejected_count = 0, 0
        for endpoint, _, body in requests:
            headers = {"Content-Type": "application/json"}
            request = Request(f"{server.url}api/{endpoint}", json.dumps(body).encode(), headers)
            seconds, reply = time_call(lambda request=request: urlopen(request).read())
            max_seconds, rejected_count = (
                max(max_seconds, seconds),
                rejected_count + (b"more memory" in reply),
            )
        measured = (
            f"{read_peak_rss_mb(server):.0f} MB, {rejected_count} of {len(requests)} refused for it"
        )
        print_row("the heaviest scenes in turn: a worker's peak", measured, "450 MB")
        print_row("  the slowest request", f"{max_seconds:.1f} s")


def read_peak_rss_mb(server):
    *_, worker = psutil.Process(server.process.pid).children(recursive=True)
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main(seconds=300):
    with create_procfile_server(log=subprocess.DEVNULL) as server:

        def list_workers():
            return [
                child
                for child in psutil.Process(server.process.pid).children(recursive=True)
                if not child.children()
            ]

        def read_max_rss_mb():
            return max(worker.memory_info().rss for worker in list_workers()) / 1e6

        users = [SimulatedUser(server.port, index) for index in range(USER_COUNT)]
        run_concurrently(users, lambda user: user.run_edits(4))
        idle_latencies = np.concatenate(
            [run_concurrently([user], lambda user: user.run_edits(0.6, 0.2))[0] for user in users]
        )
        print_row(
            f"a lone user's 95th percentile (SEED={get_seed()})",
            f"{1000 * np.quantile(idle_latencies, 0.95):.0f} ms",
        )

        rss_samples = []
        for fraction in 0.2, 0.6, 0.98:
            threading.Timer(
                fraction * seconds, lambda: rss_samples.append(read_max_rss_mb())
            ).start()
        latencies, failure_count = run_concurrently(users, lambda user: user.run_edits(seconds))
        p95 = np.quantile(latencies, 0.95)
        print_row(
            f"{USER_COUNT} users, an edit every 2 s for {seconds} s: errors",
            f"{failure_count} of {len(latencies):,}",
            "0",
        )
        print_row(
            "  95th percentile",
            f"{1000 * p95:.0f} ms, {p95 / np.quantile(idle_latencies, 0.95):.1f}× a lone user's",
            "4×",
        )
        print_row(
            f"  the larger of {len(list_workers())} workers: early, midway, late",
            ", ".join(f"{rss_mb:.0f}" for rss_mb in rss_samples) + " MB",
            "flat, 300 MB",
        )

        _, failure_count = run_concurrently(users, lambda user: user.run_drag(DRAG_SECONDS))
        rate, size = (
            min(len(user.sizes) for user in users) / DRAG_SECONDS,
            np.median([size for user in users for size in user.sizes]),
        )
        print_row(
            "all dragging: the slowest user",
            f"{rate:.1f} maps/s at {size:.0f}², {failure_count} errors",
            "3 maps/s",
        )
        print_row("  the larger worker", f"{read_max_rss_mb():.0f} MB", "300 MB")

        threading.Timer(5, lambda: list_workers()[0].kill()).start()
        latencies, failure_count = run_concurrently(users, lambda user: user.run_edits(16))
        print_row(
            "one worker killed: errors",
            f"{failure_count} of {len(latencies)}, slowest {latencies.max():.2f} s",
            "only those it held",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    benchmark_mixed_traffic()
