"""Benchmarks of the server's startup time and a worker's peak memory."""

import subprocess
import sys
import tempfile
import time

from playwright.sync_api import sync_playwright

from tests.benchmarks.load import benchmark_heavy_scenes, benchmark_mixed_traffic
from tests.benchmarks.measurement import print_row, time_baseline_in_subprocess
from tests.browser.explorer import Explorer
from tests.programs import launch_chromium
from tests.servers import create_server


def time_first_maps(browser, **environment):
    """Return the seconds from starting `serve` to the first maps of the default page."""
    page, start_time = browser.new_page(), time.perf_counter()
    with create_server(log=subprocess.DEVNULL, **environment) as server:
        Explorer(page, server.url)
        return time.perf_counter() - start_time


def main():
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as empty_cache_directory:
        browser, baseline_seconds = launch_chromium(playwright), time_baseline_in_subprocess()
        cold_seconds = time_first_maps(browser, NUMBA_CACHE_DIR=empty_cache_directory)
        print_row(
            "from serve to the first maps, with nothing compiled",
            f"{cold_seconds:.1f} s, {cold_seconds / baseline_seconds:.0f} baselines",
            "30 baselines",
        )
        print_row("  with everything compiled", f"{time_first_maps(browser):.1f} s")
    if sys.platform == "linux":
        benchmark_mixed_traffic(rounds=1)
        benchmark_heavy_scenes()


if __name__ == "__main__":
    main()
