"""The ``occam-canvas`` command. Commands import lazily, so that --help is fast."""

import re
import sys

import typer

from dashboard.cli import experiment, results, scenes, tables
from dashboard.cli.exits import handle_exit

app = typer.Typer(
    help="Draw two models and see which one the data would favour, and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    scenes.serve,
    scenes.link,
    scenes.scene,
    scenes.shapes,
    tables.evaluate,
    tables.report,
    results.grid,
    results.figure,
    results.scorecard,
    results.complexity,
    results.quantities,
    experiment.design,
    experiment.simulate,
    experiment.fit,
):
    app.command()(command)


def main() -> None:
    """Run a command. On `InputError`, print one message with no traceback and exit with 2."""
    try:
        with handle_exit():
            app(prog_name="occam-canvas")
    except ValueError as error:
        from geometry.base.errors import AmbiguousInputError, InputError

        if not isinstance(error, InputError):
            raise
        message = str(error)
        if isinstance(error, AmbiguousInputError):
            mentions_field = f"`{error.field}`" in error.reason
            message = f"{error.reason}." + ("" if mentions_field else f" Use `{error.field}`.")
        message = re.sub(r"`([a-z_]+)`", lambda match: tables.format_flag(match[1]), message)
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
