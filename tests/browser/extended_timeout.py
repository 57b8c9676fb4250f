"""Run ``occam-canvas`` with a longer CPU timeout for each request, and no wall-clock deadline.

At the normal timeout, a slow or loaded machine answers a heavy scene without its maps, or with an
error, so a page test would depend on the CPU's speed. The budgets within a request, such as the
one that sets the maps' resolution, are unchanged.
"""

import math

from dashboard.cli import main
from dashboard.server import request_limits
from geometry.base.budget import limit_resources

EXTRA_SECONDS = 30


def limit_with_extra_time(seconds, max_bytes=math.inf, wall_seconds=None):
    """Only a request's outermost budget has `wall_seconds`."""
    return limit_resources(seconds + EXTRA_SECONDS * (wall_seconds is not None), max_bytes)


if __name__ == "__main__":
    request_limits.limit_resources = limit_with_extra_time
    main()
