"""The options for reading a table, and the commands that evaluate one."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from dashboard.cli.common import (
    LOCAL_BASE_URL,
    OutputOption,
    SceneArgument,
    create_progress_bar,
    print_messages,
    write_stdout,
)

if TYPE_CHECKING:
    from geometry.results.results import Results

_Command = TypeVar("_Command", bound=Callable[..., None])
_DATA_HELP = "CSV, TSV, text separated by spaces, or xlsx. Without it, the scene's own data."
DataArgument = Annotated[Path | None, Argument(help=_DATA_HELP)]
_MAX_DESCRIBED_VERDICTS = 4  # verdicts that get a "Read as" line


class RowTreatment(StrEnum):
    repeats = "repeats"
    separate = "separate"
    means = "means"


# Each option's type, metavar and help text.
_TABLE_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "rows": (
        RowTreatment,
        None,
        "repeats: the units come from one place on a model. separate: each has its own, and their "
        "evidence adds up. means: give a verdict for each.",
    ),
    "x": (str, "COL", "The column of x, by name or number; in a long table, its level."),
    "y": (str, "COL", "The same for y."),
    "condition": (str, "COL", "The table is long: this column gives each row's condition."),
    "value": (list[str], "COL", "A long table's values; or a wide one's, one for each condition."),
    "n": (
        str,
        "N|COL",
        "The trials, exposure or measurements behind each value: a number, a column or a sum such "
        "as hit+miss. One for each axis will do, as in 30,50.",
    ),
    "sd": (list[str], "COL", "The values are means, with this standard deviation."),
    "success": (str, "LABEL", "Which of two labels counts."),
    "weight": (str, "COL", "How many times each row occurred."),
    "unit": (str, "COL", "Whose data each row holds."),
    "group": (str, "COL", "A column that splits the rows into groups."),
    "paired": (bool, None, "A row ties its values together, and goes if one is missing."),
    "independent": (bool, None, "The conditions are independent groups."),
    "missing": (list[float], "CODE", "A number that stands for no value. May be repeated."),
    "proportions": (bool, None, "For counts: the table holds counts ÷ n."),
    "estimate_noise": (bool, None, "Integrate σ out, even if the scene states it."),
    "known_noise": (bool, None, "Take the scene's σ as known, or 1 if it states none."),
    "sigma": (str, "σ|COL", "One observation's known σ: a number, or a column of error bars."),
    "transpose": (bool, None, "Swap rows and columns first."),
    "sheet": (str, None, "The sheet of a workbook."),
    "decimal": (str, ".|,", "The decimal mark, if it is unclear."),
    "header": (str, "yes|no|ROW", "Whether the first row names the columns, or which does."),
    "last_row": (int, "ROW", "The last row that counts, as the file numbers it."),
}


def format_flag(option: str) -> str:
    """Convert a Python option name to its flag: ``last_row`` to ``--last-row``."""
    return f"--{option.replace('_', '-')}"


def add_table_options(*names: str) -> Callable[[_Command], _Command]:
    """Return a decorator that replaces a command's ``**options`` with table options.

    ``names`` are keys of `_TABLE_OPTIONS`. If there are none, every option is added.
    """

    def build_parameter(name: str) -> inspect.Parameter:
        option_type, metavar, help_text = _TABLE_OPTIONS[name]
        option = Option(format_flag(name), metavar=metavar, help=help_text)
        return inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if option_type is bool else None,
            annotation=Annotated[
                option_type if option_type is bool else option_type | None, option
            ],
        )

    def add_options(command: _Command) -> _Command:
        *existing, _ = inspect.signature(command).parameters.values()
        added = [*map(build_parameter, names or _TABLE_OPTIONS)]
        command.__signature__ = inspect.Signature([*existing, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return command

    return add_options


def collect_given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the ``options`` that the user set, as keyword arguments for the library.

    ``known_noise`` becomes ``estimate_noise=False``. Setting both raises `InputError`.
    """
    used = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    if used.pop("known_noise", False):
        if used.get("estimate_noise"):
            from geometry import InputError

            raise InputError("give either `estimate_noise` or `known_noise`")
        used["estimate_noise"] = False
    return {
        name: value.value if isinstance(value, RowTreatment) else value
        for name, value in used.items()
    }


def _load_results(source: str, data: Path | None, options: dict[str, Any]) -> "Results":
    from geometry import InputError, load_scene
    from geometry.results.evaluation import build_results

    scene = load_scene(source)
    if not data and (
        collect_given_options(options).keys() - {"estimate_noise", "sigma"} or not scene.data
    ):
        raise InputError("give DATA, a table of measurements, after the scene")
    return build_results(scene, data, **collect_given_options(options))


def evaluate_and_print_notes(results: "Results") -> None:
    """Evaluate ``results``, and print how the data were read, the notes and the warnings."""
    with create_progress_bar(len(results.verdict_indices), "units") as bar:
        results.evaluate_units(progress=bar.update)
    described = [results[index] for index in range(min(len(results), _MAX_DESCRIBED_VERDICTS))]
    print_messages(
        f"Read{f' {result.name} as' if result.name else ''} {result.data_description}."
        for result in described
    )
    print_messages([results.overview] if len(results) > 1 else [])
    print_messages([*results.notes, *(f"Warning: {warning}" for warning in results.warnings)])


@add_table_options()
def evaluate(source: SceneArgument, data: DataArgument = None, **options: Any) -> None:
    """Print the verdict on a table of measurements, as CSV."""
    from geometry.files.file_io import iter_csv_blocks

    results = _load_results(source, data, options)
    evaluate_and_print_notes(results)
    write_stdout(iter_csv_blocks(results.frame))


@add_table_options()
def report(
    source: SceneArgument,
    output: OutputOption,
    data: DataArgument = None,
    show: Annotated[
        str | None,
        Option(metavar="NAME", help="The group to tell in full, by name or number; the first."),
    ] = None,
    base: Annotated[str, Option(metavar="URL", help="For the link to the scene.")] = LOCAL_BASE_URL,
    **options: Any,
) -> None:
    """Write the verdict, estimates, robustness and methods as one HTML page."""
    from dashboard.report.verdict import render_report
    from geometry.files.file_io import check_no_overwrite, validate_suffix, write_atomically

    validate_suffix(output, "html", "htm")
    check_no_overwrite([output], [source, data])
    results = _load_results(source, data, options)
    selected_index = results.shown_index if show is None else results.find_index(show)
    evaluate_and_print_notes(results)
    write_atomically(output, render_report(results, selected_index, base))
    if len(results) > 1 and show is None:
        print_messages(
            [f"There are {len(results):,} verdicts. The first leads; --show chooses another."]
        )
