"""Thread parallelism for large computations. Kernels and NumPy both release the GIL."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from geometry.base.budget import get_remaining_seconds

_A = TypeVar("_A")
_B = TypeVar("_B")

_MIN_PARALLEL_PIXELS = 2**17  # below this, thread overhead outweighs the speedup


def count_usable_cores() -> int:
    """Return OMP_NUM_THREADS if set, or else the cores that CPU affinity and cgroups allow."""
    if (requested := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(int(requested), 1)
    import joblib  # slow to import, and only large jobs need it

    return joblib.cpu_count()


def map_in_threads(
    function: Callable[[_A], _B], items: Iterable[_A], pixel_count: int
) -> Iterator[_B]:
    """Yield ``function(item)`` for each item in order, using a thread pool for large jobs.

    Unlike `Executor.map`, this submits only a few items ahead of the consumer. It runs
    serially under a budget, which other threads would not check.

    Parameters
    ----------
    function : callable
    items : iterable
    pixel_count : int
        Size of the whole job. A small job runs in the calling thread.
    """
    is_budgeted = get_remaining_seconds() < math.inf  # a budget is thread-local
    if pixel_count < _MIN_PARALLEL_PIXELS or is_budgeted or (cores := count_usable_cores()) == 1:
        yield from map(function, items)
        return
    pending: deque[Future[_B]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
