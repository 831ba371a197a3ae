"""Linux control groups (cgroup v1 and v2), which limit the memory and CPU time of a container."""

from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP_FILE = Path("/proc/self/cgroup")
MOUNT_DIRECTORY = Path("/sys/fs/cgroup")


def list_cgroup_directories(controller: str) -> list[Path]:
    """Return the directories of this process's cgroups for `controller`, and those of their ancestors.

    A directory may not exist: a container often mounts its own cgroup as the root. Empty on other systems.
    """
    directories = []
    with suppress(OSError):
        for line in MEMBERSHIP_FILE.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # cgroup v2 lists no controllers
                path = Path(name.lstrip("/"))
                directories += [MOUNT_DIRECTORY / controllers / part for part in (path, *path.parents)]
    return directories


@cache  # a search asks for the processor count on every call
def read_cpu_quotas() -> list[int]:
    """Return the CPU quota of each cgroup that limits this process, rounded up to whole processors."""
    quotas = []
    for directory in list_cgroup_directories("cpu"):
        for file_names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no quota is "max" in v2, and -1 in v1
                fields = " ".join((directory / name).read_text() for name in file_names).split()
                quota, period = map(int, fields)
                if quota > 0:
                    quotas.append(-(-quota // period))
    return quotas
