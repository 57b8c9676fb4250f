"""The thread and worker counts honour CPU affinity and a container's CPU quota."""

import builtins
import io
import os
import runpy

import joblib  # noqa: F401  # imported before the file system is mocked
import pytest

from geometry.base.parallel import count_usable_cores

CGROUP = "/sys/fs/cgroup/"


def build_v1_files(quota):
    return {"cpu/cpu.cfs_quota_us": str(quota), "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("cgroup_files", "affinity_count", "thread_count", "worker_count"),
    [
        ({}, 64, 64, 8),
        ({}, 3, 3, 3),
        ({"cpu.max": "max 100000"}, 6, 6, 6),
        ({"cpu.max": "250000 100000"}, 64, 3, 3),
        ({"cpu.max": "50000 100000"}, 64, 1, 2),
        (build_v1_files(-1), 6, 6, 6),
        (build_v1_files(400000), 64, 4, 4),
        (build_v1_files(400000), 3, 3, 3),
    ],
)
def test_counts_follow_the_lowest_limit(
    monkeypatch, cgroup_files, affinity_count, thread_count, worker_count
):
    real_open, real_exists = open, os.path.exists

    def open_file(path, *args, **kwargs):
        if str(path).startswith(CGROUP):
            return io.StringIO(cgroup_files[path.removeprefix(CGROUP)])
        return real_open(path, *args, **kwargs)

    def is_existing(path):
        if str(path).startswith(CGROUP):
            return path.removeprefix(CGROUP) in cgroup_files
        return real_exists(path)

    with monkeypatch.context() as patch:
        patch.setattr(builtins, "open", open_file)
        patch.setattr(os.path, "exists", is_existing)
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(affinity_count)))
        patch.setattr(os, "environ", {})
        assert count_usable_cores() == thread_count
        assert runpy.run_module("dashboard.gunicorn_config")["workers"] == worker_count
        assert count_usable_cores() == 1  # the configuration sets OMP_NUM_THREADS
