"""Clean termination of a command on a full disk, a closed output stream or a signal."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


@contextmanager
def handle_exit() -> Iterator[None]:
    """On `OSError` or a signal, let the block clean up, then exit with at most one message."""
    # Python makes a closed stream None, and `print` would then mix notes into the results.
    sys.stdout = sys.stdout or _open_null_stream(
        os.O_RDONLY
    )  # writes fail, as on the closed stream
    sys.stderr = sys.stderr or _open_null_stream(os.O_WRONLY)
    with _convert_signals_to_exit():
        try:
            try:
                yield
            finally:
                sys.stdout.flush()
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # as when `head` has read enough
                subject = error.filename or "cannot write the output"
                with suppress(OSError):
                    print(f"Error: {subject}: {error.strerror or error}", file=sys.stderr)
            _discard_unwritable_output(sys.stdout)
            _discard_unwritable_output(sys.stderr)
            sys.exit(1 if isinstance(error, BrokenPipeError) else 2)


def _open_null_stream(mode: int) -> TextIO:
    return os.fdopen(os.open(os.devnull, mode), "w")


def _discard_unwritable_output(stream: TextIO) -> None:
    """Redirect ``stream`` to the null device if flushing fails, or it would fail again at exit."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _convert_signals_to_exit() -> Iterator[None]:
    """Convert SIGTERM and SIGHUP to `SystemExit`, so that `finally` blocks run."""
    received: list[int] = []
    previous_hook = sys.unraisablehook

    def handle_signal(signum: int, _frame: object) -> None:
        received.append(signum)
        sys.exit(128 + signum)

    def retry_signal(unraisable: "sys.UnraisableHookArgs") -> None:
        """Resend a signal whose exit a finaliser or C callback ignored, as in Numba."""
        if received:
            timer = threading.Timer(0.05, signal.raise_signal, received[:1])
            timer.daemon = True
            timer.start()
        else:
            previous_hook(unraisable)

    signums = [candidate for candidate in signal.Signals if candidate.name in ("SIGTERM", "SIGHUP")]
    # Skip signals that are ignored or already handled, as under nohup.
    signums = [candidate for candidate in signums if signal.getsignal(candidate) == signal.SIG_DFL]
    for signum in signums:
        signal.signal(signum, handle_signal)
    sys.unraisablehook = retry_signal
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        for signum in signums:
            signal.signal(signum, signal.SIG_DFL)
        if received:  # a library may have converted the SystemExit to another exception
            sys.exit(128 + received[0])
