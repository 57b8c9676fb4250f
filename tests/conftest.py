import gc
import os

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Hypothesis also samples the literals of every imported project module, and no setting disables
# that. A test's examples would then depend on which tests its worker ran before.
providers.is_local_module_file = lambda path: False

# Inherited by the xdist workers. They already use every core, so BLAS threads would busy-wait.
# By default glibc unmaps each large array on free, and the next allocation page-faults again.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))


def pytest_xdist_auto_num_workers():
    """Return the core count plus one, at most 4, since browser tests often block on I/O."""
    return min(os.cpu_count() + 1, 4)


def pytest_collection_finish():
    """Exclude the imported libraries' objects from garbage collection, and collect less often."""
    gc.freeze()
    gc.set_threshold(20_000)
