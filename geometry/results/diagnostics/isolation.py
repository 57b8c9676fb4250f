"""Run a check so that its failure becomes a warning, and never aborts a result."""

import logging
from collections.abc import Callable
from typing import TypeVar

from geometry.base.errors import BudgetExceededError, InputError

_LOGGER = logging.getLogger(__name__)
_T = TypeVar("_T")

Check = Callable[[], str | list[str] | None]


def run_check(subject: str, check: Check) -> list[str]:
    """Return the warnings of ``check`` or, if it raises, one that names its ``subject``."""
    warnings, failure = run_isolated(subject, check, None)
    return [warnings] if isinstance(warnings, str) else warnings or failure


def run_isolated(subject: str, compute: Callable[[], _T], default: _T) -> tuple[_T, list[str]]:
    """Return the result of ``compute`` and no warning or, if it raises, ``default`` and one.

    The exception's message is omitted: it concerns an auxiliary computation, and reads as if the
    verdict had failed. An unexpected exception is logged with its traceback.
    """
    try:
        return compute(), []
    except BudgetExceededError:
        cause = "it exceeded the time or memory limit"
    except InputError:
        cause = "a computation that only this check needs did not converge"
    except Exception:
        _LOGGER.exception("The check for %s failed", subject)
        cause = "an internal error occurred"
    return default, [f"The check for {subject} could not be run: {cause}. The result stands."]
