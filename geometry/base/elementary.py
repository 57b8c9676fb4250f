"""exp and log for kernels. Unlike the C library's, these allow loops to be vectorised."""

from typing import Any

import numpy as np

from geometry.base.compiled import overload_in_kernels, register_inline

_ROUNDING_SHIFT = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))


@register_inline
def exp(x: float) -> float:
    """Return eˣ for x ≤ 1 as 2ᵏ·eʳ, with an absolute error of 10⁻¹³.

    The series is summed in short dependency chains.
    """
    x = max(x, -40.0)
    rounded = np.float64(x * (1 / np.log(2)) + _ROUNDING_SHIFT)
    r = x - (rounded - _ROUNDING_SHIFT) * np.log(2)
    square = r * r
    fourth = square * square
    low = (1 + r) + square * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + square * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + square * (1 / 3628800 + r * (1 / 39916800))
    power = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
    return (low + fourth * (middle + fourth * high)) * power


@overload_in_kernels(np.log)
def log(x: Any) -> Any:
    """Return ln x, from x = 2ᵉ·m with m near 1 and the series of 2 artanh((m − 1)/(m + 1))."""
    bits = np.float64(x).view(np.int64)
    e = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (e << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    z = s * s
    w = z * z
    low = 1 / 3 + w * (1 / 7 + w * (1 / 11 + w * (1 / 15 + w * (1 / 19))))
    high = 1 / 5 + w * (1 / 9 + w * (1 / 13 + w * (1 / 17 + w * (1 / 21))))
    return e * np.log(2) + 2 * (s + s * z * (low + z * high)) if x else -np.inf
