"""Evaluate formulas as a sign and a log magnitude, to avoid underflow and overflow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, log_ndtr

from geometry.formulas.functions import OPERATIONS, compute_real_power
from geometry.formulas.nodes import Node, reduce_nodes

_FULL_PRECISION_RANGE = 1e-290, 1e290  # magnitudes at which direct evaluation is accurate
_LOG_FUNCTIONS = {"exp": np.positive, "Phi": log_ndtr, "logistic": log_expit}


class SignedLog(NamedTuple):
    """A number as sign·exp(log). ``value`` equals it unless it underflows or overflows.

    ``log`` is NaN where the number is undefined.
    """

    value: Any
    sign: Any
    log: Any


def evaluate_in_log_space(node: Node, values: Mapping[str, Any]) -> SignedLog:
    """Evaluate ``node``, in log space wherever direct evaluation would lose precision.

    Parameters
    ----------
    node : Node
    values : mapping of str to float, array or SignedLog
        The value of each name. Arrays must broadcast.

    Returns
    -------
    SignedLog
    """

    def evaluate_node(part: Node, *arguments: SignedLog) -> SignedLog:
        if arguments:
            value = OPERATIONS[part.operation].function(*(argument.value for argument in arguments))
        else:
            value = values[part.leaf] if isinstance(part.leaf, str) else part.leaf
            if isinstance(value, SignedLog):
                return value
        magnitude = np.abs(value)
        direct = SignedLog(value, np.sign(value), np.log(magnitude))
        if part.operation == "pick":  # its first argument is a lookup table, not an operand
            return direct
        is_accurate = (magnitude > _FULL_PRECISION_RANGE[0]) & (
            magnitude < _FULL_PRECISION_RANGE[1]
        )
        for argument in arguments:  # 1e-320 has three digits, and so has 1e-320 × 1e300
            is_accurate = is_accurate & (
                np.isinf(argument.log) | (np.abs(argument.log) < np.log(_FULL_PRECISION_RANGE[1]))
            )
        if np.all(is_accurate) or not (log_result := _apply_log_rule(part.operation, *arguments)):
            return direct
        sign, log = (
            np.where(is_accurate, direct.sign, log_result[0]),
            np.where(is_accurate, direct.log, log_result[1]),
        )
        return SignedLog(np.where(is_accurate, value, sign * np.exp(log))[()], sign, log)

    with np.errstate(all="ignore"):
        return reduce_nodes([node], evaluate_node)[0]


def _apply_log_rule(operation: str, a: Any = None, b: Any = None) -> tuple[Any, Any] | None:
    """Return the sign and log magnitude of ``operation``'s result, or None if it has no rule."""
    match operation:
        case "exp" | "Phi" | "logistic":
            return 1.0, _LOG_FUNCTIONS[operation](a.value)
        case "negative" | "abs":
            return -a.sign if operation == "negative" else np.abs(a.sign), a.log
        case "*":
            return a.sign * b.sign, a.log + b.log
        case "times":
            is_zero = (a.log == -np.inf) | (b.log == -np.inf)
            return np.where(is_zero, 0, a.sign * b.sign), np.where(is_zero, -np.inf, a.log + b.log)
        case "expm1":
            direct = np.where(a.value > 40, a.value, np.log(np.abs(np.expm1(a.value))))
            return a.sign, np.where(a.log < -40, a.log, direct)
        case "log1p":
            direct = np.where((a.log > 40) & (a.sign > 0), a.log, np.log1p(a.value))
            return a.sign, np.where(a.log < -40, a.log, np.log(np.abs(direct)))
        case "/":
            return a.sign * np.where(b.sign < 0, -1, 1), a.log - b.log
        case "^" | "sqrt":
            exponent = b.value if b else 0.5
            sign = np.where(a.sign == 0, 1, compute_real_power(a.sign, exponent))
            return sign, np.where(exponent == 0, 0, exponent * a.log) + 0 * sign
        case "log":
            return np.sign(a.log), np.where(a.sign < 0, np.nan, np.log(np.abs(a.log)))
        case "+" | "-":
            b_sign, max_log = b.sign if operation == "+" else -b.sign, np.maximum(a.log, b.log)
            shift = np.where(np.isinf(max_log), 0, max_log)
            total = a.sign * np.exp(a.log - shift) + b_sign * np.exp(b.log - shift)
            return np.sign(total), shift + np.log(np.abs(total))
        case "min" | "max":
            is_less = (a.sign < b.sign) | ((a.sign == b.sign) & (a.sign * (a.log - b.log) < 0))
            takes_a = (is_less == (operation == "min")) | np.isnan(a.log)
            return np.where(takes_a, a.sign, b.sign), np.where(takes_a, a.log, b.log)
    return None
