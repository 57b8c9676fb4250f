"""Budgets count CPU time, and under a wall-clock limit also elapsed time."""

import math

import pytest

from geometry.base.budget import get_remaining_seconds, iter_batches, limit_resources
from geometry.base.errors import BudgetExceededError
from tests.geometry.base.fake_clock import install_fake_clock


@pytest.fixture
def clock(monkeypatch):
    return install_fake_clock(monkeypatch)


def compute_until_timeout(clock):
    """Return the CPU and wall seconds that pass before the budget expires."""
    cpu_start, wall_start = clock.cpu_seconds, clock.wall_seconds
    with pytest.raises(BudgetExceededError, match="time"):
        clock.compute(100, step_count=100_000)
    return clock.cpu_seconds - cpu_start, clock.wall_seconds - wall_start


@pytest.mark.parametrize(
    ("slowdown", "wall_seconds", "expected"),
    [(1, 12, (4, 4)), (3, 12, (4, 12)), (8, 12, (1.5, 12)), (8, math.inf, (4, 32))],
)
def test_a_budget_expires_at_its_first_limit(clock, slowdown, wall_seconds, expected):
    clock.slowdown = slowdown
    with limit_resources(4, wall_seconds=wall_seconds):
        assert compute_until_timeout(clock) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("slowdown", "expected"), [(2, (1, 2)), (8, (3 / 8, 3))])
def test_a_nested_budget_gets_its_fraction_of_the_wall_time(clock, slowdown, expected):
    clock.slowdown = slowdown
    with limit_resources(4, wall_seconds=12):
        with limit_resources(1):
            assert compute_until_timeout(clock) == pytest.approx(expected, abs=0.01)
        assert get_remaining_seconds() == pytest.approx(3, abs=0.01)


def test_a_nested_budget_cannot_extend_the_wall_clock_limit(clock):
    clock.slowdown = 8
    with limit_resources(4, wall_seconds=12), limit_resources(60):
        assert compute_until_timeout(clock) == pytest.approx((1.5, 12), abs=0.01)
        with (
            pytest.raises(ValueError, match="wall_seconds=99"),
            limit_resources(1, wall_seconds=99),
        ):
            pass


def test_a_wall_clock_limit_ends_with_its_block(clock):
    clock.slowdown = 8
    with limit_resources(1, wall_seconds=1):
        compute_until_timeout(clock)
    assert get_remaining_seconds() == math.inf
    with limit_resources(1):
        assert compute_until_timeout(clock) == pytest.approx((1, 8), abs=0.01)


def test_batches_shrink_under_load(clock):
    def measure_batch_size(slowdown):
        clock.slowdown, sizes = slowdown, []
        with limit_resources(100, wall_seconds=100):
            for batch in iter_batches(5000, 5000, 2**20):
                sizes.append(batch.stop - batch.start)
                clock.compute(sizes[-1] / 1024, step_count=1)
        return max(sizes)

    assert (measure_batch_size(1), measure_batch_size(8)) == (102, 12)
