"""Commands that output numbers and figures."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dashboard.cli.common import (
    LOCAL_BASE_URL,
    OutputOption,
    SceneArgument,
    ScenesArgument,
    create_progress_bar,
    print_messages,
    write_stdout,
)
from dashboard.cli.tables import add_table_options, collect_given_options

if TYPE_CHECKING:
    from geometry import Scene

QuantitiesOption = Annotated[
    list[str] | None,
    Option("--quantity", "-q", metavar="NAME", help="See `quantities`. May be repeated."),
]


def _print_undefined_note(scene: "Scene", names: Iterable[str]) -> None:
    from geometry.comparison.quantities import describe_undefined

    if note := describe_undefined(scene, names):
        print_messages([note])


def grid(
    source: SceneArgument,
    output: OutputOption,
    nx: Annotated[int, Option(help="Pixels across.")] = 256,
    ny: Annotated[int | None, Option(help="Pixels up; nx unless given.")] = None,
    quantity: QuantitiesOption = None,
) -> None:
    """Write the maps' numbers, as CSV or NPZ."""
    from geometry import compare_grid, load_scene
    from geometry.files.file_io import check_no_overwrite, replace_atomically, validate_suffix
    from geometry.files.map_files import write_grid

    check_no_overwrite([output], [source])
    suffix, maps = validate_suffix(output, "csv", "npz"), compare_grid(load_scene(source), nx, ny)
    with (
        replace_atomically(output) as path,
        path.open("wb") as file,
        create_progress_bar(ny or nx, "rows") as bar,
    ):
        write_grid(file, maps, suffix, quantity, bar.update)
    _print_undefined_note(maps.scene, quantity or maps.scene.panels)


@add_table_options()
def figure(
    sources: ScenesArgument,
    output: OutputOption,
    width: Annotated[
        str, Option(help="single (89 mm), onehalf (140), double (183), or millimetres.")
    ] = "double",
    pixels: Annotated[int, Option(help="Of each map, a side.")] = 384,
    quantity: QuantitiesOption = None,
    base: Annotated[
        str, Option(metavar="URL", help="For the links in its metadata.")
    ] = LOCAL_BASE_URL,
    data: Annotated[Path | None, Option(help="A table of measurements to draw.")] = None,
    **options: Any,
) -> None:
    """Write the maps as PDF, SVG or PNG, a row a scene."""
    from dashboard.figures import save_figure
    from geometry import InputError, load_scene
    from geometry.files.file_io import check_no_overwrite

    check_no_overwrite([output], [*sources, data] if data else sources)
    scenes = [load_scene(source) for source in sources]
    if collect_given_options(options) and not data:
        raise InputError("the options for reading a table need --data")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        save_figure(
            scenes,
            output,
            width=width,
            pixels=pixels,
            quantities=quantity,
            data=data,
            base=base,
            **collect_given_options(options),
        )
    print_messages(f"Warning: {warning.message}" for warning in caught)
    for scene in scenes:
        _print_undefined_note(scene, quantity or scene.panels)


def scorecard(source: SceneArgument) -> None:
    """Print how each method does on the data that the models would produce."""
    import geometry
    from geometry.files.file_io import iter_csv_blocks

    scene = geometry.load_scene(source)
    with create_progress_bar(len(geometry.METHODS) * len(scene.models), "steps") as bar:
        scores = geometry.scorecard(scene, progress=bar.update)
    _print_undefined_note(scene, scores.index)
    write_stdout(iter_csv_blocks(scores.reset_index()))


def complexity(source: SceneArgument) -> None:
    """Print each model's dimension, Fisher volume, and penalties by Rissanen's formula and NML."""
    import geometry
    from geometry.files.file_io import iter_csv_blocks

    frame = geometry.complexity(scene := geometry.load_scene(source))
    _print_undefined_note(scene, ["nml"])
    write_stdout(iter_csv_blocks(frame.reset_index()))


def quantities() -> None:
    """List what a map can show."""
    from geometry import QUANTITIES

    names = ("model 1", "model 2")
    write_stdout(
        f"{name:28}{quantity.format_title(names)}\n".encode()
        for name, quantity in QUANTITIES.items()
    )
