"""The memory budget: a bound on the peak resident memory of a job."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lexstore.common.arguments import format_argument
from lexstore.common.errors import BudgetError, InputError
from lexstore.common.system.cgroups import list_cgroup_directories

MB = 1 << 20
_LIBRARY_BYTES = 200 * MB  # a host program's memory beyond this is not the job's
_UNITS = {"k": 1 << 10, "m": MB, "g": 1 << 30, "t": 1 << 40}


class MemoryBudget:
    """A bound on peak memory. `limit` is bytes, a size such as "512MB", or None for the default."""

    def __init__(self, limit: int | str | None = None) -> None:
        import psutil

        self._process = psutil.Process()
        self._host_bytes = max(0, self._process.memory_info().rss - _LIBRARY_BYTES)
        self._reserved_bytes = 0
        if limit is None:
            available_bytes = min([psutil.virtual_memory().available, *_read_cgroup_available_bytes()])
            self.limit_bytes = self.get_used_bytes() + available_bytes * 3 // 4
        else:
            self.limit_bytes = parse_size(limit)

    def get_used_bytes(self) -> int:
        """Return the job's resident bytes plus its reserved bytes."""
        _trim_heap()
        return self._process.memory_info().rss - self._host_bytes + self._reserved_bytes

    def release_free_memory(self) -> None:
        """Return freed memory to the operating system, if more than half of the budget is in use."""
        if self._process.memory_info().rss - self._host_bytes > self.limit_bytes // 2:
            _trim_heap()

    def get_available_bytes(self) -> int:
        """Return the number of bytes that the job may still allocate."""
        return self.limit_bytes - self.get_used_bytes()

    def require_bytes(self, additional_bytes: int, purpose: str) -> None:
        """Raise `BudgetError` about `purpose` unless `additional_bytes` are available."""
        if additional_bytes > self.get_available_bytes():
            raise self.create_error(self.get_used_bytes() + additional_bytes, purpose)

    def create_error(self, required_bytes: int, purpose: str) -> BudgetError:
        """Return the error for `purpose`, which suggests a budget above `required_bytes`."""
        suggested_megabytes = -(-int(required_bytes * 1.1) // (64 * MB)) * 64
        return BudgetError(
            f"a memory budget of {self.limit_bytes // MB:,} MB is too small for {purpose}: "
            f"use {format_argument('memory', f'{suggested_megabytes}MB')} or more"
        )

    @contextmanager
    def reserve_bytes(self, byte_count: int) -> Iterator[None]:
        """Count `byte_count` as used during the block, for work on another thread."""
        self._reserved_bytes += byte_count
        try:
            yield
        finally:
            self._reserved_bytes -= byte_count


def parse_size(size: int | str) -> int:
    """Return the number of bytes in `size`, such as "512MB" or "1.5 GiB". Units are powers of 1,024."""
    if isinstance(size, int):
        return size
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt])(?:i?b)?", str(size).strip().lower()):
        return int(float(match[1]) * _UNITS[match[2]])
    raise InputError(
        f"{format_argument('memory')} must be a size with a unit, such as 512MB or 4GB, not {size!r}"
    )


def _trim_heap() -> None:
    """Make glibc release the memory that threads have freed, which otherwise stays resident."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def _read_cgroup_available_bytes() -> list[int]:
    """Return the bytes available in each Linux control group of this process. Empty on other systems."""
    available_bytes = []
    for group in list_cgroup_directories("memory"):
        for limit_file, usage_key in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            with suppress(OSError, ValueError, KeyError):  # "max" is no limit
                usage = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                available_bytes.append(int((group / limit_file).read_text()) - int(usage[usage_key]))
    return available_bytes
