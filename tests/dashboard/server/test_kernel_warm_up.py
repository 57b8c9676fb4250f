"""The warm-up must compile every kernel, so that no request blocks on JIT compilation."""

import subprocess
import sys

from tests.servers import ROOT

WARM_UP_SCRIPT = """
import gc, numba
from dashboard.precompile import compile_kernels, are_kernels_cached
compile_kernels()
kernels = [item for item in gc.get_objects() if isinstance(item, numba.core.registry.CPUDispatcher)]
kernels = [kernel for kernel in kernels if kernel.targetoptions.get("nogil")]
print(len(kernels) > 10, are_kernels_cached(),
      [kernel.__name__ for kernel in kernels if not kernel.signatures])

from geometry import PRESETS, load_scene
from dashboard.precompile import compile_scene_kernels
counts = [len(kernel.signatures) for kernel in kernels]
for scene in map(load_scene, PRESETS):
    compile_scene_kernels(scene, "exact", "fia")
    if all(model.shape for model in scene.models):
        compile_scene_kernels(scene.replace(n=10_000), "exact", "fia")
print([kernel.__name__ for kernel, count in zip(kernels, counts)
       if len(kernel.signatures) > count])
"""
FIRST_FRAME_SCRIPT = """
import gc, numba
from dashboard.server.app import create_app
assert "error" not in create_app().server.test_client().post("/api/frame", json={}).json
kernels = [item for item in gc.get_objects() if isinstance(item, numba.core.registry.CPUDispatcher)]
used = [kernel.__module__ for kernel in kernels if kernel.signatures]
print({name.split(".")[2] for name in used if name.startswith("geometry")})
"""


def test_the_warm_up_calls_every_kernel():
    output = subprocess.check_output([sys.executable, "-c", WARM_UP_SCRIPT], cwd=ROOT, text=True)
    assert output.strip() == "True True []\n[]"


def test_the_first_frame_compiles_no_quadrature_kernel():
    output = subprocess.check_output(
        [sys.executable, "-c", FIRST_FRAME_SCRIPT], cwd=ROOT, text=True
    )
    assert output.strip() == "{'drawn'}"
