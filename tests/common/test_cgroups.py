"""The processor count under cgroup v1 and v2 CPU quotas."""

import os

import pytest

from lexstore.common.system import cgroups, threads

V1_MEMBERSHIP = "5:cpuset:/other\n4:cpu,cpuacct:/pod/app\n0::/"


def build_v1_files(directory, quota):
    return {
        f"cpu,cpuacct/{directory}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{directory}/cpu.cfs_period_us": "100000",
    }


@pytest.mark.parametrize(
    ("membership", "files", "expected_count"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/pod/app", {"pod/cpu.max": "125000 50000", "pod/app/cpu.max": "800000 100000"}, 3),
        (V1_MEMBERSHIP, build_v1_files("pod", "400000") | build_v1_files("pod/app", "-1"), 4),
        (V1_MEMBERSHIP, build_v1_files(".", "150000"), 2),
        (V1_MEMBERSHIP, build_v1_files("other", "100000"), 16),
        (None, {}, 16),
    ],
)
def test_cores_is_the_minimum_of_affinity_and_quotas(
    tmp_path, monkeypatch, membership, files, expected_count
):
    for name, content in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(threads, "read_cpu_quotas", cgroups.read_cpu_quotas.__wrapped__)  # uncached
    assert threads.get_cpu_count() == expected_count
