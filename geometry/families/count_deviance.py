"""The deviance of a count. Kernels inline it, so editing this file recompiles them."""

from typing import Any

from geometry.base.compiled import register_inline
from geometry.base.elementary import log


@register_inline
def compute_count_deviance(d: Any, q: Any) -> Any:
    """Return d·ln(d/q) − d + q, for scalars or arrays, without cancellation where q ≈ d."""
    is_zero = 1.0 * (d == 0)
    ratio = (q + is_zero) / (d + is_zero)
    return d * (ratio - 1 - log(ratio)) + is_zero * q
