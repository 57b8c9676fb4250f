"""Dash callbacks that the page's scripts call as RPC endpoints; assets/js/remote.js is the client.

Through Dash's renderer, every request of a drag would run with none displayed, failures would go
unnoticed, and each round trip would cost the browser 20 ms. So each callback has an
`api_endpoint`, to which the scripts post. The callbacks refer to components that are in no layout,
so the renderer never triggers them.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import NotRequired, TypedDict, TypeVar

from dash import Dash, Input, Output, callback
from dash.development.base_component import Component
from flask import abort, request
from flask.json.provider import DefaultJSONProvider
from markupsafe import Markup
from plotly.io.json import to_json_plotly
from pydantic import TypeAdapter

from dashboard.server.request_limits import limit_request
from geometry import InputError
from geometry.base.errors import BudgetExceededError
from geometry.base.record import Record

Child = Component | str | float | None
Children = Child | Sequence[Child]
RecordJson = Mapping[str, object]  # a record as JSON, which the browser keeps and sends back


class ErrorReply(TypedDict):
    field: str
    reason: str
    message: str


class Reply(TypedDict):
    error: NotRequired[ErrorReply]  # alone, or with a partial result


class ChildrenReply(Reply):
    children: dict[str, Children]  # by the id of the element that they fill


class HtmlReply(Reply):
    html: dict[str, Markup]  # by the id of the element that it fills


class FileReply(Reply):
    content: str  # base64


def to_error_reply(error: InputError | BudgetExceededError) -> ErrorReply:
    """Convert ``error`` to its JSON form, removing the backticks around option names."""
    if isinstance(error, BudgetExceededError):
        error = InputError(
            f"this takes more {error} than the server allows; the command line has no such limit"
        )
    reason, message = (text.replace("`", "") for text in (error.reason, str(error)))
    return {"field": error.field, "reason": reason, "message": message}


def build_file_reply(content: bytes, caveat: str = "") -> FileReply:
    """Return ``content`` in base64, with a non-empty ``caveat`` in the ``error`` field."""
    reply: FileReply = {"content": base64.b64encode(content).decode()}
    if caveat:
        reply["error"] = to_error_reply(InputError(caveat))
    return reply


_Request = TypeVar("_Request", bound=Record)
_Handler = Callable[[_Request], Reply]

_DEFAULT_TIMEOUT_SECONDS = 6.0
_JSON_ADAPTER: TypeAdapter[object] = TypeAdapter(object)
_ENDPOINTS: dict[str, Callable[..., Reply]] = {}


def register_endpoint(
    name: str, request_type: type[_Request], timeout_seconds: float = _DEFAULT_TIMEOUT_SECONDS
) -> Callable[[_Handler[_Request]], _Handler[_Request]]:
    """Return a decorator that serves a handler at ``api/<name>``, under the request limits.

    `InputError` and `BudgetExceededError` are returned in the reply's ``error`` field.

    Parameters
    ----------
    name : str
        Endpoint name.
    request_type : type of Record
        Schema that validates the request body, which is untrusted.
    timeout_seconds : float
        CPU time budget of each request. `limit_request` adds a wall-clock deadline.

    Returns
    -------
    callable
        A decorator that registers the handler and returns it unchanged.
    """

    def register_handler(handler: _Handler[_Request]) -> _Handler[_Request]:
        def handle_request(*renderer_args: object, **fields: object) -> Reply:
            if renderer_args:
                abort(404)
            try:
                with limit_request(timeout_seconds):
                    return handler(request_type.parse(fields))
            except (InputError, BudgetExceededError) as error:
                return {"error": to_error_reply(error)}

        _ENDPOINTS[name] = handle_request
        return handler

    return register_handler


def add_endpoints(app: Dash, prefix: str) -> None:
    """Add the registered endpoints under ``prefix``, which Dash omits from an `api_endpoint`."""
    for name, handler in _ENDPOINTS.items():
        callback(
            Output(f"{name}-call", "reply"),
            Input(f"{name}-call", "request"),
            prevent_initial_call=True,
            api_endpoint=f"{prefix}api/{name}",
        )(handler)
    app.setup_apis()
    app.server.json = _PlotlyJson(app.server)

    @app.server.before_request
    def require_json_object() -> None:
        if request.method == "POST" and not isinstance(request.get_json(), dict):
            abort(400)


class _PlotlyJson(DefaultJSONProvider):
    """Serialise components, figures and arrays as Dash does, and parse JSON with pydantic."""

    def dumps(self, obj: object, **_options: object) -> str:
        return to_json_plotly(obj)

    def loads(self, s: str | bytes, **_options: object) -> object:
        return _JSON_ADAPTER.validate_json(s)  # parses numbers ten times as fast as `json`
