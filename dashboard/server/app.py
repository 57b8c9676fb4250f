"""The Dash application: its pages, under a path prefix."""

import os
import re
import zlib

from dash import Dash, Input, Output, callback, clientside_callback, dcc, html
from flask import abort

from dashboard.figures.theme import ASSETS_DIRECTORY
from dashboard.pages import PAGES, build_not_found_page
from dashboard.server.http import configure_server
from dashboard.server.logs import log_failure
from dashboard.server.remote import add_endpoints
from geometry import InputError

_INDEX_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>{%metas%}<title>{%title%}</title><link rel="icon" href="ICON">{%css%}</head>
<body>{%app_entry%}<footer>{%config%}{%scripts%}{%renderer%}</footer></body>
</html>"""


def create_app() -> Dash:
    """Build the application. Call once per process: Dash's callback registry is global."""
    prefix = _read_path_prefix(
        "OCCAM_CANVAS_PREFIX", "DASH_ROUTES_PATHNAME_PREFIX", "DASH_URL_BASE_PATHNAME"
    )
    # As the browser sees it, behind a proxy that strips a part of the path.
    public_prefix = _read_path_prefix("DASH_REQUESTS_PATHNAME_PREFIX", default=prefix)
    os.environ.pop("DASH_URL_BASE_PATHNAME", None)  # Dash rejects it if the other two are set
    contents = b"".join(
        path.read_bytes() for path in sorted(ASSETS_DIRECTORY.rglob("*")) if path.is_file()
    )
    assets = f"assets/{zlib.crc32(contents):08x}"
    app = Dash(
        __name__,
        title="Occam Canvas",
        update_title=None,
        routes_pathname_prefix=prefix,
        requests_pathname_prefix=public_prefix,
        assets_folder=str(ASSETS_DIRECTORY),
        assets_url_path=assets,
        assets_path_ignore=["js"],  # modules, which each page imports for itself
        index_string=_INDEX_TEMPLATE.replace("ICON", f"{public_prefix}{assets}/logo.svg"),
        meta_tags=[{"name": "viewport", "content": "width=device-width, initial-scale=1"}],
        suppress_callback_exceptions=True,
        add_log_handler=False,
    )
    app.layout = html.Div([dcc.Store(id="path"), html.Div(id="page")])
    # dcc.Location would conflict with the explorer, which stores the scene in the URL fragment.
    clientside_callback(
        f"() => location.pathname.slice({len(public_prefix)})",
        Output("path", "data"),
        Input("page", "id"),
    )
    clientside_callback(
        f"name => {{ import(`{public_prefix}{assets}/js/${{name}}.js`)"
        ".then(page => page.mount()); return true; }",
        Output("script-started", "data"),
        Input("script", "data"),
    )
    configure_server(app.server, prefix, PAGES)
    add_endpoints(app, prefix)
    return app


def _read_path_prefix(*variables: str, default: str = "/") -> str:
    """Return the path prefix from the first environment variable that is set, or ``default``."""
    if not (name := next(filter(os.environ.get, variables), None)):
        return default
    path = os.environ[name].strip("/")
    if not re.fullmatch(r"[\w./~-]*", path, re.ASCII):
        raise InputError(f"should be a path such as /occam/, not {os.environ[name][:80]!r}", name)
    return f"/{path}/" if path else "/"


@callback(Output("page", "children"), Input("path", "data"), prevent_initial_call=True)
def show_page(path: object) -> html.Div:
    """Return the layout of the page at ``path``, or that of the not-found page."""
    try:
        return PAGES.get(str(path), build_not_found_page)()
    except Exception as error:  # on Dash's route, it would be reported as a malformed request
        log_failure("page", error)
        abort(500)
