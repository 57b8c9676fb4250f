"""Flask configuration around Dash: health checks, size limits, headers and compression."""

import mimetypes
from collections.abc import Iterable

from flask import Flask, Response, redirect, request
from flask_compress import Compress
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as BaseResponse

from dashboard.server.logs import log_failure, log_requests

MAX_REQUEST_BYTES = 16_000_000  # the largest file that the page opens, in base64

# Dash needs inline scripts. The policy's purpose is to block requests to any other host.
_CONTENT_SECURITY_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"


def configure_server(server: Flask, prefix: str, pages: Iterable[str]) -> None:
    """Add logging, compression, health routes, error handling and headers to ``server``.

    Parameters
    ----------
    server : Flask
        Dash's underlying server.
    prefix : str
        Path prefix of all routes, with leading and trailing slashes.
    pages : iterable of str
        Page names, which are redirected if requested with a trailing slash.
    """
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise
    server.config |= {
        "OCCAM_CANVAS_PREFIX": prefix,
        "MAX_CONTENT_LENGTH": MAX_REQUEST_BYTES,
        "COMPRESS_LEVEL": 2,
        "COMPRESS_BR_LEVEL": 1,
        "COMPRESS_STREAMS": False,
    }
    log_requests(server)
    Compress(server)

    @server.get(f"{prefix}healthz")
    def check_health() -> Response:
        return Response("ok", mimetype="text/plain")

    @server.get(f"{prefix}api/ping")
    def handle_ping() -> dict[str, bool]:
        """Confirm that API calls reach the server. A proxy may forward only /healthz."""
        return {"ok": True}

    trailing_slash_paths = {f"{prefix}{name}/" for name in pages if name}

    @server.before_request
    def drop_trailing_slash() -> BaseResponse | None:
        """Redirect /gallery/ to /gallery, so that relative links to other pages resolve."""
        if request.path not in trailing_slash_paths:
            return None
        query = f"?{request.query_string.decode()}" if request.query_string else ""
        # Relative, since a proxy may show the browser another prefix.
        return redirect(f"../{request.path.removeprefix(prefix).rstrip('/')}{query}", 308)

    @server.errorhandler(Exception)
    def handle_error(error: Exception) -> Response | HTTPException:
        if isinstance(error, HTTPException):
            return error
        log_failure(request.url_rule.rule if request.url_rule else "request", error)
        if request.path.startswith(f"{prefix}_dash-"):  # Dash raises when a request is malformed
            return Response("This request cannot be answered.", 400, mimetype="text/plain")
        return Response("The server could not do that.", 500, mimetype="text/plain")

    @server.after_request
    def add_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        path = request.path.removeprefix(prefix)
        if response.status_code not in (200, 304):
            response.headers["Cache-Control"] = "no-store"
        elif path.startswith("assets/"):  # the directory name includes a hash of the contents
            response.headers["Cache-Control"] = "max-age=31536000, immutable"
            response.direct_passthrough = False
            response.make_sequence()  # so that they can be compressed
        elif path.startswith(("_dash-component-suites/", "_favicon")):  # some have no fingerprint
            response.headers.setdefault("Cache-Control", "max-age=3600")
        else:
            response.headers["Cache-Control"] = "no-store"
        return response
