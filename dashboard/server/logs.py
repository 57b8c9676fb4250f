"""Logging that excludes user data: no IP address, scene, file, query or exception message."""

import logging
import time
import traceback

from flask import Flask, Response, g, request

log = logging.getLogger("occam_canvas")


def log_requests(server: Flask) -> None:
    """Log each request's method, route, status and duration."""

    @server.before_request
    def start_clock() -> None:
        g.started = time.perf_counter()

    @server.after_request
    def log_response(response: Response) -> Response:
        route = request.url_rule.rule if request.url_rule else "(no route)"
        elapsed = 1000 * (time.perf_counter() - g.get("started", time.perf_counter()))
        log.info("%.10s %s %d %.0f ms", request.method, route, response.status_code, elapsed)
        return response


def log_failure(location: str, error: BaseException) -> None:
    """Log the type and traceback of ``error``, raised in the route or page ``location``.

    The exception's message may quote user input, so it is logged only under `--debug`.
    """
    if log.isEnabledFor(logging.DEBUG):
        log.error("%s failed", location, exc_info=error)
        return
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed with %s\n%s", location, type(error).__name__, frames)


def configure_logging(level: int) -> None:
    """Log to standard error at ``level``, and silence waitress's queue warnings."""
    logging.basicConfig(format="%(asctime)s [%(process)d] %(message)s")
    log.setLevel(level)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page load always queues
