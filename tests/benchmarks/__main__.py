"""`make bench`: ``python -m tests.benchmarks [SECTION ...]``. SEED fixes the inputs."""

import os
import subprocess
import sys
import time

from tests.benchmarks.measurement import SINGLE_THREAD_ENV, get_seed, print_row

# Section name: (module, extra environment). The CLI and the server use the default environment.
SECTIONS = {
    "maps": ("bench_maps", SINGLE_THREAD_ENV),
    "laws": ("bench_laws", SINGLE_THREAD_ENV),
    "python": ("bench_library", SINGLE_THREAD_ENV),
    "cli": ("bench_cli", {}),
    "browser": ("bench_browser", {}),
    "server": ("bench_server", {}),
}

section_names, failed_sections = sys.argv[1:] or [*SECTIONS], []
if not set(section_names) <= set(SECTIONS):
    sys.exit(f"the sections are {', '.join(SECTIONS)}")
print(f"SEED={get_seed()}\n")
print_row("work", "measured", "target")
for name in section_names:
    print(f"\n[{name}]", flush=True)
    (module, environment), start_time = SECTIONS[name], time.perf_counter()
    command = [sys.executable, "-m", f"tests.benchmarks.{module}"]
    if subprocess.run(command, env=os.environ | environment, check=False).returncode:
        failed_sections.append(name)
    print(f"({time.perf_counter() - start_time:.0f} s in all)")
sys.exit(f"failed: {', '.join(failed_sections)}" if failed_sections else 0)
