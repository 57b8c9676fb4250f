"""Timing, memory measurement and table output for the benchmarks."""

import os
import subprocess
import sys
import time

import numpy as np

from geometry.base.cache import clear_cache
from tests.benchmarks import baselines, inputs
from tests.servers import ROOT

SINGLE_THREAD_ENV = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc unmaps the baseline's temporary arrays, and page faults dominate its time.
    "MALLOC_MMAP_THRESHOLD_": "33554432",
    "MALLOC_TRIM_THRESHOLD_": "1073741824",
}
SCENE_COUNT = int(os.environ.get("SCENES", "7"))  # samples per median


def time_call(function):
    """Call `function`, and return the elapsed seconds and its result."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def time_uncached(function, repeats=3):
    """Return the median seconds of `repeats` calls, with only the compiled code cached."""
    durations = []
    for _ in range(repeats):
        clear_cache()
        durations.append(time_call(function)[0])
    return float(np.median(durations))


def format_ms(seconds):
    """Format the median of `seconds` as milliseconds."""
    return f"{1000 * np.median(seconds):,.1f} ms"


def time_baseline():
    """Return the seconds that NumPy takes for the exact map of two splines."""
    scene, axis = (
        inputs.make_two_spline_scene(np.random.default_rng(get_seed())),
        np.linspace(-4, 4, 256),
    )
    return time_uncached(
        lambda: [baselines.integrate_with_numpy(shape, 10, axis, axis) for shape in scene.shapes], 1
    )


def time_baseline_in_subprocess():
    """Return the median of five `time_baseline` calls in a process with `SINGLE_THREAD_ENV`."""
    code = f"from {__name__} import *; print(np.median([time_baseline() for _ in range(5)]))"
    return float(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | SINGLE_THREAD_ENV)
    )


def report_speedup(label, measure_seconds, target=""):
    """Alternate the baseline with `measure_seconds`, and print the median and minimum speedup."""
    durations = np.array([(time_baseline(), measure_seconds()) for _ in range(SCENE_COUNT)])
    ratios = durations[:, 0] / durations[:, 1]
    print_row(
        label,
        f"{format_ms(durations[:, 1])}, {np.median(ratios):.1f}× (least {ratios.min():.1f}×)",
        target,
    )


def measure_cli(*arguments):
    """Run `occam-canvas`, and return its seconds and its peak memory in MB."""
    return measure_python("-m", "dashboard", *arguments)


def measure_python(*arguments):
    """Run Python with `arguments`, and return the elapsed seconds and the peak RSS in MB."""
    # A child's `ru_maxrss` starts at its parent's RSS, so launch it from a minimal process.
    launcher_code = (
        "import resource, subprocess, sys;"
        "code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    start_time = time.perf_counter()
    command = [sys.executable, "-S", "-c", launcher_code, sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return time.perf_counter() - start_time, int(process.stdout) / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def get_seed():
    """Return $SEED, or set it from the clock so that no code can be tuned to fixed inputs."""
    return int(os.environ.setdefault("SEED", str(int(time.time()) % 100_000)))


def print_row(label, measured, target=""):
    print(f"{label:<64}{measured:<34} {target}", flush=True)
