"""Compile the kernels ahead of use, optionally in a subprocess while the server runs."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from geometry import Scene, compare, compare_grid, load_scene
from geometry.base.compiled import are_kernels_cached
from geometry.scene.presets import DEFAULT_PRESET

_POLYLINE = {"kind": "polyline", "points": [[0, 0], [1, 0.5], [1, 1]]}
_NARROW_PEAK_SCENE = {
    "version": 3,
    "n": 100_000,
    "models": [
        {"shape": _POLYLINE},
        {"shape": {"kind": "region", "outline": _POLYLINE | {"closed": True}}},
    ],
}
# Together with the first preset, these scenes call every kernel with each of its signatures.
_WARM_UP_SCENES: dict[str, Any] = {
    "regions and narrow peaks": _NARROW_PEAK_SCENE,
    "formulas": "psychophysics",
    "drawn models on counts": _NARROW_PEAK_SCENE | {"noise": {"family": "binomial"}},
}


def compile_scene_kernels(scene: Scene, *methods: str) -> None:
    """Compile the kernels that ``methods`` use on ``scene``, for a grid and for one mean."""
    for comparison in compare_grid(scene, 24), compare(scene, scene.probe_mean):
        for method in methods:
            comparison.costs(method)


def compile_kernels() -> None:
    """Compile every kernel, or load it from the disk cache."""
    for source in DEFAULT_PRESET, *_WARM_UP_SCENES.values():
        compile_scene_kernels(load_scene(source), "exact", "fia", "all_peaks")


def start_background_compilation(report_status: Callable[[str], None]) -> Iterator[str]:
    """Start a subprocess that fills the kernel disk cache, unless it is already complete.

    The subprocess starts with the first scene's FIA kernels, so that the caller can compile
    that scene's exact kernels in parallel.

    Parameters
    ----------
    report_status : callable
        Called with a message if compilation is needed.

    Returns
    -------
    iterator of str
        The name of each stage as it completes. Empty if the cache is complete.
    """
    if are_kernels_cached():
        return iter(())
    report_status("Compiling for this machine, which is needed only once…")
    command = [sys.executable, "-m", __name__]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )

    def read_lines() -> Iterator[str]:
        with process:
            yield from map(str.strip, process.stdout or ())

    return read_lines()


if __name__ == "__main__":
    compile_scene_kernels(load_scene(DEFAULT_PRESET), "fia")
    print("curves", flush=True)
    if hasattr(os, "nice"):  # give the server's requests priority
        os.nice(10)
    for number, (kind, source) in enumerate(_WARM_UP_SCENES.items(), 1):
        compile_scene_kernels(load_scene(source), "exact", "fia", "all_peaks")
        print(f"{kind} ({number} of {len(_WARM_UP_SCENES)})", flush=True)
