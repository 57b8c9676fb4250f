"""Memoisation: `lazy` attributes, and `cached` functions that share one LRU cache."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import wraps
from typing import Any, Generic, TypeVar, cast

from cachetools import LRUCache
from cachetools.keys import hashkey

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])

CACHE_BYTES = 50_000_000
_ENTRY_OVERHEAD_BYTES = 40_000  # assumed size of an entry, in addition to its nbytes

_CACHE: LRUCache[Hashable, Any] = LRUCache(
    CACHE_BYTES, getsizeof=lambda value: _ENTRY_OVERHEAD_BYTES + getattr(value, "nbytes", 0)
)
_LOCK = threading.RLock()
_MISSING = object()


class lazy(Generic[_T]):
    """`functools.cached_property` without Python 3.11's lock, which all instances share.

    A `Record` stores the value outside its fields, so that copies and comparisons ignore it.
    """

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        values, name = getattr(instance, "lazy_values", instance.__dict__), self.compute.__name__
        return values[name] if name in values else values.setdefault(name, self.compute(instance))


def cached(function: _F) -> _F:
    """Memoise ``function`` by its arguments, in the shared cache of `CACHE_BYTES` bytes.

    A large result reports its size with an ``nbytes`` attribute.
    """

    @wraps(function, updated=())
    def call_cached(*args: Hashable, **kwargs: Hashable) -> Any:
        key = hashkey(function, *args, **kwargs)
        if (result := get_cached(key, _MISSING)) is _MISSING:
            store_cached(key, result := function(*args, **kwargs))
        return result

    return cast(_F, call_cached)


def get_cached(key: Hashable, default: Any = None) -> Any:
    """Return the value cached under ``key``, or ``default`` on a cache miss."""
    with _LOCK:
        try:
            return _CACHE[key]
        except KeyError:
            return default


def store_cached(key: Hashable, value: object) -> None:
    """Cache ``value`` under ``key``. Storing it again updates its recorded size."""
    with _LOCK, suppress(ValueError):  # a value larger than the whole cache is not stored
        _CACHE[key] = value


def clear_cache() -> None:
    """Remove every entry from the shared cache."""
    with _LOCK:
        _CACHE.clear()
