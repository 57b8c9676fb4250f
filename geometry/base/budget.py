"""Time and memory budgets. The caller sets a budget, and every kernel checks it.

A budget counts its thread's CPU time, so moderate load does not change a result. Under a
wall-clock limit it also counts elapsed time: see `limit_resources`.
"""

import ctypes
import gc
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from geometry.base.cache import clear_cache
from geometry.base.errors import BudgetExceededError

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
GLIBC = _LIBC if hasattr(_LIBC, "malloc_trim") else None

_INITIAL_BATCH_WORK = 2**20  # data sets × work per item: under 0.5 s in the worst case
_TARGET_BATCH_SECONDS = 0.1
_MEMORY_CHECK_INTERVAL_SECONDS = 0.01


class _ThreadLimits(threading.local):
    """The current thread's budget. Times are in seconds of `read_budget_clock`."""

    deadline = math.inf
    max_bytes = math.inf
    next_memory_check = -math.inf
    # Under a wall-clock limit, the clock reads at least wall_offset + wall_rate × wall time.
    wall_rate = 0.0
    wall_offset = -math.inf
    compile_cpu_seconds = compile_wall_seconds = 0.0


_LIMITS = _ThreadLimits()


def read_clocks() -> tuple[float, float]:
    """Return this thread's CPU time and the wall time, in seconds, excluding compile time."""
    return (
        time.thread_time() - _LIMITS.compile_cpu_seconds,
        time.perf_counter() - _LIMITS.compile_wall_seconds,
    )


def exclude_compile_time(start_times: tuple[float, float]) -> None:
    """Exclude the time since `read_clocks` returned ``start_times`` from this thread's clocks."""
    cpu_time, wall_time = read_clocks()
    _LIMITS.compile_cpu_seconds += cpu_time - start_times[0]
    _LIMITS.compile_wall_seconds += wall_time - start_times[1]


def read_budget_clock() -> float:
    """Return the time that budgets count: CPU time, or scaled wall time if that is later."""
    cpu_time, wall_time = read_clocks()
    return max(cpu_time, _LIMITS.wall_offset + _LIMITS.wall_rate * wall_time)


@contextmanager
def limit_resources(
    seconds: float, max_bytes: float = math.inf, wall_seconds: float = math.inf
) -> Iterator[None]:
    """Set a time and memory budget for a ``with`` block, within any enclosing budget.

    Parameters
    ----------
    seconds : float
        CPU time that this thread may use in the block.
    max_bytes : float
        Maximum resident set size of the whole process.
    wall_seconds : float
        Wall time after which the budget expires, however little CPU time it has used. Each
        nested budget gets the same fraction of ``wall_seconds`` as of ``seconds``. So under load
        it still expires first, and its caller has time to return a coarser result.

    Raises
    ------
    ValueError
        If ``wall_seconds`` is finite, and so is that of an enclosing budget.
    """
    outer_limits = _LIMITS.deadline, _LIMITS.max_bytes, _LIMITS.wall_rate, _LIMITS.wall_offset
    start_time = read_budget_clock()
    if wall_seconds < math.inf:
        if _LIMITS.wall_rate:
            raise ValueError(f"wall_seconds={wall_seconds} is nested in another wall-clock limit")
        _LIMITS.wall_rate = seconds / wall_seconds
        _LIMITS.wall_offset = start_time - _LIMITS.wall_rate * read_clocks()[1]
    _LIMITS.deadline = min(start_time + seconds, _LIMITS.deadline)
    if max_bytes < _LIMITS.max_bytes:
        _LIMITS.max_bytes, _LIMITS.next_memory_check = max_bytes, -math.inf
    try:
        yield
    finally:
        _LIMITS.deadline, _LIMITS.max_bytes, _LIMITS.wall_rate, _LIMITS.wall_offset = outer_limits


def get_remaining_seconds() -> float:
    """Return the seconds left in this thread's budget, or infinity if it has none."""
    return _LIMITS.deadline - read_budget_clock()


def check_budget() -> None:
    """Check this thread's budget.

    Raises
    ------
    BudgetExceededError
        If the deadline has passed, or memory exceeds the limit even with the cache cleared.
    """
    if _LIMITS.deadline == math.inf:
        return
    if (now := read_budget_clock()) > _LIMITS.deadline:
        raise BudgetExceededError("time")
    if _LIMITS.max_bytes < math.inf and now > _LIMITS.next_memory_check:
        _LIMITS.next_memory_check = now + _MEMORY_CHECK_INTERVAL_SECONDS
        if get_rss_bytes() > _LIMITS.max_bytes and clear_cache_and_get_rss() > _LIMITS.max_bytes:
            raise BudgetExceededError("memory")


def iter_batches(
    count: int, max_size: int, work_per_item: int, multiple: int = 1
) -> Iterator[slice]:
    """Yield consecutive slices that cover ``range(count)``, checking the budget before each.

    Under a budget, batches start small and grow, so that each one finishes quickly.

    Parameters
    ----------
    count : int
        Number of items.
    max_size : int
        Maximum number of items in a batch.
    work_per_item : int
        Upper bound on one item's cost, in spans of the Gaussian fast path.
    multiple : int
        The batch size is rounded down to a positive multiple of this.
    """
    size = (
        max_size
        if _LIMITS.deadline == math.inf
        else min(_INITIAL_BATCH_WORK / work_per_item, max_size)
    )
    start = 0
    while True:
        check_budget()
        step, start_time = max(int(size / multiple), 1) * multiple, read_budget_clock()
        yield slice(start, start + step)
        if (start := start + step) >= count:
            return
        if size < max_size:
            growth_factor = _TARGET_BATCH_SECONDS / max(read_budget_clock() - start_time, 1e-6)
            size = min(step * min(growth_factor, 4), max_size)


def get_rss_bytes() -> int:
    """Return the resident set size of this process, in bytes."""
    import psutil  # slow to import, and only the server needs it

    return int(psutil.Process().memory_info().rss)


def clear_cache_and_get_rss() -> int:
    """Clear the cache, release freed memory, and return the resident set size in bytes."""
    clear_cache()
    release_memory()
    return get_rss_bytes()


def release_memory() -> None:
    """Return freed memory to the operating system; glibc otherwise retains it."""
    gc.collect()
    if GLIBC:
        GLIBC.malloc_trim(0)
