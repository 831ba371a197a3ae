"""Compiled kernels. Importing this imports numba, which is too slow for a query."""

import pickletools
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_PICKLE_COUNTS = {".nbi": 2, ".nbc": 1}  # consecutive pickles in numba's index files and data files


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`, a serial function on arrays, to release the GIL so that threads run it in parallel.

    numba's cache misses changes in other files: keep a kernel beside the kernels and constants it uses.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
        if dispatcher is not function:  # NUMBA_DISABLE_JIT returns `function` itself
            _delete_truncated_files(dispatcher.stats.cache_path)
    except (RuntimeError, OSError):  # no cache directory is writable
        return numba.njit(**options)(function)
    return dispatcher


@cache
def _delete_truncated_files(cache_directory: str) -> None:
    """Delete the incomplete cache files in `cache_directory`, so that numba compiles their kernels again.

    numba does not sync its cache, so a power failure can truncate a file, which then fails on every load.
    """
    for suffix, pickle_count in _PICKLE_COUNTS.items():
        for path in Path(cache_directory).glob(f"*{suffix}"):
            try:
                with path.open("rb") as file:
                    for _ in range(pickle_count):
                        deque(pickletools.genops(file), maxlen=0)  # parses without unpickling
            except (ValueError, FileNotFoundError):  # another process may have deleted it
                path.unlink(missing_ok=True)
