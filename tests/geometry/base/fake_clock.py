"""A replacement for the `time` module whose clocks advance only when a test says so."""

from geometry.base import budget


class FakeClock:
    """`slowdown` is the wall time that one second of CPU time takes."""

    def __init__(self):
        self.cpu_seconds, self.wall_seconds, self.slowdown = 100.0, 5000.0, 1

    def thread_time(self):
        return self.cpu_seconds

    def perf_counter(self):
        return self.wall_seconds

    time = perf_counter

    def compute(self, cpu_seconds, step_count=64):
        """Spend `cpu_seconds` in equal steps, checking the budget before each as kernels do."""
        for _ in range(step_count):
            budget.check_budget()
            self.cpu_seconds += cpu_seconds / step_count
            self.wall_seconds += self.slowdown * cpu_seconds / step_count


def install_fake_clock(monkeypatch, *modules):
    """Return a new `FakeClock` that replaces `time` in `budget` and in `modules`."""
    clock = FakeClock()
    for module in budget, *modules:
        monkeypatch.setattr(module, "time", clock)
    return clock
