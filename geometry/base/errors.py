"""Exceptions for invalid input and exhausted budgets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input. ``reason`` describes the problem, and ``field`` is its dotted path."""

    def __init__(self, reason: str, field: str = "") -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field


class AmbiguousInputError(InputError):
    """Ambiguous input. Setting the option ``field`` to one of ``choices`` resolves it.

    ``reason`` may name other options in backticks; each interface renders them in its own
    syntax. ``question`` is the reason without the list of choices.
    """

    def __init__(self, reason: str, field: str, choices: Sequence[str] = ()) -> None:
        choices_text = ", ".join(repr(choice[:40]) for choice in choices[:30])
        super().__init__(f"{reason} ({choices_text})" if choices else reason, field)
        self.question = reason
        self.choices = list(choices)


class InputTooLargeError(InputError):
    """Input that exceeds a documented limit."""


class BudgetExceededError(Exception):
    """The budget set by `limit_resources` is exhausted. The message is "time" or "memory"."""


@contextmanager
def prefix_error_field(field: str) -> Iterator[None]:
    """Prepend ``field`` to the field path of any `InputError` raised in the ``with`` block."""
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, f"{field}.{error.field}".rstrip(".")) from None
