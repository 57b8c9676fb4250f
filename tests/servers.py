"""Real servers on loopback, for the browser tests and the benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[1]


def find_free_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


class Server:
    """A context manager that runs the shell `command` as a server on `port`."""

    def __init__(self, command, prefix="/", port=None, cwd=ROOT, log=None, **variables):
        self.port = port or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}{prefix}"
        self.command, self.cwd, self.log = command, cwd, log
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = (
            os.environ
            | {"PORT": str(self.port), "OCCAM_CANVAS_PREFIX": prefix, "PATH": path}
            | variables
        )

    def start(self):
        """Start the process, and poll /healthz until it responds."""
        self.process = subprocess.Popen(
            self.command,
            shell=True,
            cwd=self.cwd,
            env=self.env,
            stderr=self.log,
            start_new_session=True,
        )
        for _ in range(1200):
            assert self.process.poll() is None, f"{self.command} exited during startup"
            try:
                urllib.request.urlopen(f"{self.url}healthz", timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        self.stop()
        raise TimeoutError(f"{self.command} did not respond at {self.url}healthz")

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def create_server(**options):
    """Return an unstarted `Server` for ``python -m dashboard serve``."""
    return Server("python -m dashboard serve --port $PORT", **options)


def create_procfile_server(**options):
    """Return an unstarted `Server` for the Procfile's command, bound to loopback."""
    (line,) = (ROOT / "Procfile").read_text().splitlines()
    return Server(line.removeprefix("web: ").replace("0.0.0.0", "127.0.0.1"), **options)
