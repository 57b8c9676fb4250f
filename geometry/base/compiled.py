"""Numba decorators for kernels, which Python calls, and for the functions they call.

Two private Numba names have no public equivalent: the option ``_nrt``, and a dispatcher's
``_cache``. tests/geometry/base/test_compiled.py checks both against the installed version.
"""

import hashlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import overload, register_jitable

from geometry.base.budget import check_budget, exclude_compile_time, read_clocks

_F = TypeVar("_F", bound=Callable[..., Any])

# These fastmath flags preserve summation order and infinities. Disabling the runtime (_nrt) forbids
# allocation, and removes the reference counting of array arguments that would double the run time.
_OPTIONS = {
    "fastmath": {"nnan", "nsz", "contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,  # omit the second copy of each function, which is for C callers
}
_INLINE_OPTIONS = _OPTIONS | {"forceinline": True}

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Every file whose functions or constants are compiled into a kernel of another file.
_SOURCE_GLOBS = (
    "evidence/drawn/kernels/*.py",
    "evidence/quadrature/*_kernel.py",
    "families/count_deviance.py",
    "shapes/pieces.py",
    "base/compiled.py",
    "base/elementary.py",
    "base/quadrature_rules.py",
    "base/quadrature.py",
)


def list_kernel_sources() -> list[Path]:
    """Return the source files in which any change invalidates every cached kernel.

    Raises
    ------
    FileNotFoundError
        If an entry of `_SOURCE_GLOBS` matches no file.
    """
    paths = []
    for glob in _SOURCE_GLOBS:
        if not (matches := sorted(_PACKAGE_DIRECTORY.glob(glob))):
            raise FileNotFoundError(
                f"_SOURCE_GLOBS entry {glob!r} matches no file in {_PACKAGE_DIRECTORY}"
            )
        paths += matches
    return paths


_FINGERPRINT = zlib.crc32(
    b"".join([numba.__version__.encode(), *map(Path.read_bytes, list_kernel_sources())])
)
_CACHES: list["_KernelCache"] = []


def register_inline(function: _F) -> _F:
    """Make ``function`` callable inline from kernels. Other callers run it as plain Python."""
    return register_jitable(**_INLINE_OPTIONS)(function)


def register_subroutine(function: _F) -> _F:
    """Make ``function`` callable from kernels, when it is too large to inline at every call."""
    return register_jitable(**_OPTIONS)(function)


def compile_kernel(function: _F) -> _F:
    """Compile ``function`` on first use, cache it on disk, and check the budget at each call.

    The cache is invalidated by a change to the kernel's own file, to one of
    `list_kernel_sources`, or to Numba's version. A closure is not cached.
    """
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if not function.__closure__:
        with suppress(OSError, RuntimeError):  # no source file, or no writable cache directory
            _CACHES.append(_KernelCache(function))
            compiled._cache = _CACHES[-1]

    @wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        check_budget()
        signature_count, start_times = len(compiled.signatures), read_clocks()
        result = compiled(*arguments)
        if len(compiled.signatures) > signature_count:
            exclude_compile_time(start_times)
        return result

    return cast(_F, call_kernel)


def are_kernels_cached() -> bool:
    """Return whether every cacheable kernel has a current file in the disk cache."""
    return all(cache.has_files() for cache in _CACHES)


class _KernelCache(NullCache):
    """A kernel's disk cache, with one file for each signature and CPU type.

    Numba's ``cache=True`` misses changes to other files, raises on a truncated file or a full
    disk, and runs corrupt machine code. Here zlib's checksum covers each file, so corruption or
    concurrent writes cause only a recompile.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        fingerprint = zlib.crc32(Path(inspect.getfile(function)).read_bytes(), _FINGERPRINT)
        self.serializer = CompileResultCacheImpl(function)
        self.directory = Path(self.serializer.locator.get_cache_path())
        self.prefix = f"{self.serializer.filename_base}.{fingerprint:08x}"

    def has_files(self) -> bool:
        return any(self.directory.glob(f"{self.prefix}.*.nbc"))

    def build_path(self, signature: Any, codegen: Any) -> Path:
        key = repr(([*map(str, signature)], codegen.magic_tuple())).encode()
        return self.directory / f"{self.prefix}.{hashlib.sha256(key).hexdigest()[:16]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self.build_path(signature, context.codegen())
        with suppress(Exception):  # the file is missing or corrupt
            stored_signature, code = pickle.loads(zlib.decompress(path.read_bytes()))
            if stored_signature == signature:  # distinct types can have the same name
                return self.serializer.rebuild(context, code)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self.build_path(signature, result.codegen)
        with suppress(Exception):  # the disk is full or read-only, or a type cannot be pickled
            if self.serializer.check_cachable(result):
                self.directory.mkdir(parents=True, exist_ok=True)
                path.write_bytes(zlib.compress(dumps((signature, self.serializer.reduce(result)))))


def overload_in_kernels(python_function: _F) -> Callable[[Callable[..., Any]], _F]:
    """Return a decorator that gives a one-argument function a kernel-only implementation.

    Parameters
    ----------
    python_function : callable
        What Python callers run. Kernels run the decorated function instead.
    """

    def register_overload(function: Callable[..., Any]) -> _F:
        def call_python_function(x: Any) -> Any:
            return python_function(x)

        overload(call_python_function, strict=False, jit_options=_INLINE_OPTIONS)(
            lambda x: function
        )
        return cast(_F, call_python_function)

    return register_overload


def overload_by_type(for_complex: _F, for_record: Callable[..., Any]) -> _F:
    """Return a kernel-only function that dispatches on the type of its first argument.

    Numba selects the implementation at compile time.

    Parameters
    ----------
    for_complex : callable
        Implementation for a complex first argument.
    for_record : callable
        Implementation for any other type. It must have the same parameter names.
    """

    def dispatch_stub(*arguments: Any) -> Any:
        raise NotImplementedError("an overload_by_type function can be called only from a kernel")

    def select_overload(*types: Any) -> Callable[..., Any]:
        return for_complex if isinstance(types[0], numba.types.Complex) else for_record

    select_overload.__signature__ = inspect.signature(for_complex)  # type: ignore[attr-defined]
    overload(dispatch_stub, strict=False, jit_options=_INLINE_OPTIONS)(select_overload)
    return dispatch_stub  # type: ignore[return-value]
