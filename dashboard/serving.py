"""Server entry points: the WSGI app for gunicorn, and waitress for `serve` (also on Windows)."""

import gc
import importlib
import logging
import os
import sys
import threading

from flask import Flask
from threadpoolctl import threadpool_limits

from dashboard.precompile import (
    compile_kernels,
    compile_scene_kernels,
    start_background_compilation,
)
from dashboard.server.http import MAX_REQUEST_BYTES
from dashboard.server.logs import configure_logging
from dashboard.server.request_limits import STANDALONE_MAX_BYTES, WORKER_MAX_BYTES, limit_memory
from geometry import InputError, load_scene
from geometry.base.budget import release_memory
from geometry.scene.presets import DEFAULT_PRESET


def create_server(log_level: int = logging.INFO) -> Flask:
    """Return the WSGI application, with every kernel compiled so that no request waits."""
    app = _create_flask_app(log_level)
    _prepare_process(app, WORKER_MAX_BYTES)
    return app


def _create_flask_app(log_level: int) -> Flask:
    # Slow to import, so `serve` starts the background compilation first.
    from dashboard.server.app import create_app

    configure_logging(log_level)
    app = create_app().server
    # Requests already run in parallel, so more threads per request would only contend.
    threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # `geometry` reads this too
    return app


def _prepare_process(app: Flask, max_bytes: int) -> None:
    compile_kernels()
    importlib.import_module("scipy.stats")  # slow, and the first explanation would wait for it
    release_memory()
    limit_memory(app.config, max_bytes)
    gc.freeze()  # otherwise each full collection scans every library's objects, stalling a drag


def _print_status(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def serve_with_waitress(host: str, port: int, debug: bool) -> None:
    """Serve once the first scene's kernels are compiled; compile the rest in the background.

    Parameters
    ----------
    host : str
        Address to listen on.
    port : int
        Port to listen on, or 0 for any free port.
    debug : bool
        Whether to log every request, and exceptions with their messages.

    Raises
    ------
    InputError
        If ``debug`` is set and ``host`` is not loopback, or the address cannot be bound.
    """
    import waitress

    if debug and host not in ("127.0.0.1", "::1", "localhost"):
        raise InputError("--debug would log other people's input, so it needs --host 127.0.0.1")
    _print_status("Starting Occam Canvas…")
    progress = start_background_compilation(_print_status)
    app = _create_flask_app(logging.DEBUG if debug else logging.WARNING)
    try:
        server = waitress.create_server(
            app, host=host, port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot listen on {host}:{port}: {reason}; try another --host or --port"
        ) from None
    compile_scene_kernels(load_scene(DEFAULT_PRESET), "exact")
    next(progress, None)
    compile_scene_kernels(load_scene(DEFAULT_PRESET), "fia")
    port, prefix = getattr(server, "effective_port", port), app.config["OCCAM_CANVAS_PREFIX"]
    _print_status(f"Open http://{f'[{host}]' if ':' in host else host}:{port}{prefix}")

    def compile_remaining_kernels() -> None:
        for stage in progress:
            _print_status(f"Compiled {stage}.")
        _prepare_process(app, STANDALONE_MAX_BYTES)

    threading.Thread(target=compile_remaining_kernels, daemon=True).start()
    server.run()
