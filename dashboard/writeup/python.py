"""Generate a Python script that reproduces a scene's result."""

import textwrap
from typing import Any

from geometry import Scene, to_link

_PRINT_STATEMENT = 'print(frame.to_string(max_rows=200), *warnings, sep="\\n")'


def generate_python_script(
    scene: Scene,
    mean: tuple[float, ...],
    base: str,
    file: str = "",
    options: dict[str, Any] | None = None,
) -> str:
    """Return a script that prints the verdict on the scene's data, or else at the probe.

    User text appears only inside the link or through `repr`, so it cannot become code.

    Parameters
    ----------
    scene : Scene
        Scene to embed, as a share link.
    mean : tuple of float
        Position of the probe, used if the scene has no data.
    base : str
        Base URL of the link.
    file : str
        Name of the data file. If empty, the script uses "data.csv".
    options : dict, optional
        Options of `evaluate`. If given, the script reads the data from ``file``.

    Returns
    -------
    str
    """
    link_parts = textwrap.wrap(to_link(scene, base), 90, break_on_hyphens=False)
    if not (data := scene.redact_private_data().data):
        verdict_lines = [
            f"result = geometry.compare(scene, {[*mean]!r})  # at the probe",
            'print(result.lpr("exact"), result.lpr("fia"))',
        ]
    elif options is None and len(data.n):
        verdict_lines = [
            "frame, warnings = geometry.evaluate(scene)  # the data in the link",
            _PRINT_STATEMENT,
        ]
    else:
        read_options: dict[str, Any] = {"rows": data.rows}
        if data.estimate_noise is not None:
            read_options["estimate_noise"] = data.estimate_noise
        arguments = "".join(
            f", {key}={value!r}" for key, value in ((options or {}) | read_options).items()
        )
        verdict_lines = [
            *([] if file else ["# First save your table under this name."]),
            f"frame, warnings = geometry.evaluate(scene, {file or 'data.csv'!r}{arguments})",
            _PRINT_STATEMENT,
        ]
        if options is None:
            verdict_lines = [
                "# The rows were left out of this link.",
                *(f"# {line.lstrip('# ')}" for line in verdict_lines),
            ]
    lines = [
        "import geometry",
        "",
        "scene = geometry.load_scene(",
        *(f"    {part!r}" for part in link_parts),
        ")",
        *verdict_lines,
        "",
        "grid = geometry.compare_grid(scene, 256, 256)",
        f"maps = {{name: grid.quantity(name) for name in {list(scene.panels)!r}}}",
    ]
    return "\n".join(lines) + "\n"
