"""Time and memory limits for a request, and helpers that size work to fit them."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from flask import current_app, request

from geometry import InputError
from geometry.base.budget import (
    GLIBC,
    clear_cache_and_get_rss,
    get_remaining_seconds,
    get_rss_bytes,
    limit_resources,
    read_budget_clock,
    read_clocks,
    release_memory,
)
from geometry.base.errors import BudgetExceededError
from geometry.comparison.problem import Problem
from geometry.evidence.spec import build_model

_T = TypeVar("_T")

# Wall time from a request's arrival. nginx gives up at 38 s (docs/deployment.md) and the page at
# 40 s (assets/js/remote.js); the margin is for rendering and compression, which check no budget.
DEADLINE_SECONDS = 30.0
QUEUE_TIMEOUT_SECONDS = 15.0  # from its arrival, a large request waits this long for its turn
LONG_TIMEOUT_SECONDS = 20.0  # requests with this timeout, or with a file, run one at a time
WORKER_MAX_BYTES = 450_000_000
STANDALONE_MAX_BYTES = 600_000_000  # an unforked process's RSS also includes library files
_RESERVE_BYTES = 50_000_000  # for allocations between two budget checks
_MIN_WORKING_BYTES = 60_000_000  # available to requests, however much the libraries use
_UNCHECKED_BYTES = 70_000_000  # reading a file or rendering a figure may add this unchecked
_LARGE_REQUEST_BYTES = 500_000
_MAX_REQUEST_AGE_SECONDS = 25.0  # so that a proxy with a wrong clock cannot fail every request
_RELEASE_AFTER_SECONDS = 0.5  # after a longer request, freed memory is returned to the OS
_SPAN_MEANS_PER_SECOND = 2.5e6  # a mean costs up to about 0.4 µs for each span of a curve
_NOISE_NODE_COUNT = 20  # values of an unknown σ at which each mean is evaluated
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h

_LARGE_REQUEST_LOCK = threading.Lock()
_ACTIVE_THREAD_IDS: set[int] = set()  # threads that are handling a request


def limit_memory(config: dict[str, object], max_bytes: int) -> None:
    """Store the process's memory limit in the Flask ``config``, and tune glibc's allocator.

    The stored limit is ``max_bytes`` minus `_RESERVE_BYTES`.
    """
    config["MAX_MEMORY_BYTES"] = config["DEFAULT_MAX_MEMORY_BYTES"] = max_bytes - _RESERVE_BYTES
    if GLIBC:
        # With one arena per thread, each would retain its freed memory, and the peaks would add up.
        GLIBC.mallopt(_M_ARENA_MAX, 1)
        # Otherwise each frame would unmap its small arrays, and the next would page-fault on them.
        GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**22)
        GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**24)


def _update_memory_limit() -> float:
    """Return the memory limit in bytes, first raising it if too little working memory is left.

    Libraries grow as they load and compile, which must not leave a worker unable to respond.
    """
    config = current_app.config
    max_bytes = config.get("MAX_MEMORY_BYTES", math.inf)
    if (
        len(_ACTIVE_THREAD_IDS) == 1
        and max_bytes < math.inf
        and get_rss_bytes() > max_bytes - _MIN_WORKING_BYTES / 4
    ):
        max_bytes = config["MAX_MEMORY_BYTES"] = max(
            config.get("DEFAULT_MAX_MEMORY_BYTES", 0),
            clear_cache_and_get_rss() + _MIN_WORKING_BYTES,
        )
    return max_bytes


def _read_request_age() -> float:
    """Return the seconds since the proxy forwarded the request, or 0 if it does not say.

    This is the wait for a free thread. The header is ``X-Request-Start: t=<Unix seconds>``.
    """
    match = re.fullmatch(r"t=([0-9]+\.?[0-9]*)", request.headers.get("X-Request-Start", ""))
    return min(max(time.time() - float(match[1]), 0), _MAX_REQUEST_AGE_SECONDS) if match else 0


@contextmanager
def limit_request(timeout_seconds: float) -> Iterator[None]:
    """Run the block under the request's time and memory budget.

    Requests with a long timeout or a large body run one at a time. Including that wait, the budget
    expires `DEADLINE_SECONDS` after the request's arrival, unless the Flask config overrides it.

    Parameters
    ----------
    timeout_seconds : float
        CPU time budget of the block.

    Raises
    ------
    InputError
        If a large request has not had its turn `QUEUE_TIMEOUT_SECONDS` after its arrival.
    BudgetExceededError
        If the deadline has passed before the block starts.
    """
    body_size = request.content_length or 0
    is_large = timeout_seconds >= LONG_TIMEOUT_SECONDS or body_size > _LARGE_REQUEST_BYTES
    age, (start_cpu_time, start_wall_time) = _read_request_age(), read_clocks()
    if is_large and not _LARGE_REQUEST_LOCK.acquire(timeout=max(QUEUE_TIMEOUT_SECONDS - age, 0)):
        raise InputError("the server is busy with other large requests; try again in a moment")
    try:
        _ACTIVE_THREAD_IDS.add(threading.get_ident())
        if (
            is_large
            and get_rss_bytes()
            > current_app.config.get("MAX_MEMORY_BYTES", math.inf) - _UNCHECKED_BYTES
        ):
            clear_cache_and_get_rss()
        max_bytes = _update_memory_limit()
        age += read_clocks()[1] - start_wall_time
        wall_seconds = current_app.config.get("DEADLINE_SECONDS", DEADLINE_SECONDS) - age
        if wall_seconds <= 0:
            raise BudgetExceededError("time")
        with limit_resources(timeout_seconds, max_bytes, wall_seconds):
            yield
    finally:
        _ACTIVE_THREAD_IDS.discard(threading.get_ident())
        if is_large:
            _LARGE_REQUEST_LOCK.release()
        if read_clocks()[0] - start_cpu_time > _RELEASE_AFTER_SECONDS:
            release_memory()


def estimate_max_dataset_count(problem: Problem, seconds: float) -> int:
    """Estimate how many data sets ``problem`` can evaluate in ``seconds``, in the worst case."""
    work = sum(build_model(spec).work_estimate for spec in problem.specs)
    work *= _NOISE_NODE_COUNT if problem.family.unknown_noise else 1
    return max(int(seconds * _SPAN_MEANS_PER_SECOND / work), 1)


def refine_until_deadline(
    compute: Callable[[int], _T], initial_size: int, max_size: int, exponent: int, seconds: float
) -> tuple[int, _T]:
    """Call ``compute`` at increasing sizes, and return the last result that time allows.

    Parameters
    ----------
    compute : callable
        Takes a size and returns a result.
    initial_size : int
        First size to try. If it exceeds twice the time budget, smaller sizes are tried.
    max_size : int
        Largest size to try.
    exponent : int
        The work is assumed to grow as ``size**exponent``.
    seconds : float
        Approximate total time budget.

    Returns
    -------
    size : int
        Largest size that was completed.
    result
        ``compute(size)``.

    Raises
    ------
    BudgetExceededError
        If no size can be completed.
    """
    size, deadline, best = min(initial_size, max_size), read_budget_clock() + seconds, None
    while True:
        start_time = read_budget_clock()
        try:
            with limit_resources(2 * seconds):
                best = size, compute(size)
        except BudgetExceededError:
            if not best and (size < 4 or get_remaining_seconds() < seconds):
                raise
            if best:
                return best
            size = max_size = max(size // 2 ** (4 // exponent), 2)
            continue
        time_ratio = (deadline - read_budget_clock()) / max(read_budget_clock() - start_time, 1e-6)
        if size == max_size or time_ratio < 1.5:
            return best
        size = min(max(int(size * min(time_ratio, 16) ** (1 / exponent)), size + 1), max_size)
