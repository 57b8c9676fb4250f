"""Commands that serve, print and build scenes."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dashboard.cli.common import LOCAL_BASE_URL, SceneArgument, print_messages, write_stdout
from dashboard.cli.tables import add_table_options, collect_given_options


def serve(
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8050,
    debug: Annotated[
        bool, Option("--debug", help="Log each request, and each exception in full.")
    ] = False,
) -> None:
    """Run the dashboard."""
    from dashboard.serving import serve_with_waitress

    serve_with_waitress(host, port, debug)


def link(
    source: SceneArgument,
    base: Annotated[str, Option(metavar="URL", help="The server's address.")] = LOCAL_BASE_URL,
) -> None:
    """Print a share link."""
    from geometry import load_scene, to_link

    print(to_link(load_scene(source), base))


def scene(source: SceneArgument) -> None:
    """Print a scene as JSON."""
    from geometry import load_scene

    write_stdout([load_scene(source).to_json().encode(), b"\n"])


@add_table_options("x", "y", "group", "sheet", "decimal", "header", "last_row")
def shapes(
    file: Annotated[Path, Argument(help="An SVG drawing, or a table of points.")],
    smooth: Annotated[
        float, Option(help="Smooth a noisy trace, to this fraction of its extent.")
    ] = 0,
    **options: Any,
) -> None:
    """Print the curves in a file, as a JSON list of shapes."""
    from geometry.files import read_curves

    curves = read_curves(file, smooth=smooth, **collect_given_options(options))
    print_messages(curves.notes)
    print(json.dumps([shape.model_dump(mode="json") for shape in curves.shapes]))
