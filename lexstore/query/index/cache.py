"""Files of plain arrays in the directory `STORE.index`. Any of them may be deleted at any time.

A file is named by a digest of its key, so nothing in a store chooses a path. It holds a few integers,
the arrays' bytes and a checksum of those and its name. The reader supplies the array shapes.
"""

import hashlib
import os
import re
import stat
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

_CACHE_FILE_NAME = re.compile(r"[0-9a-f]{32}\.cache(?P<temp_suffix>\.[0-9a-f]{32})?")
_MAX_TEMP_FILE_AGE_SECONDS = 3600


def get_cache_path(store_path: Path, key: object) -> Path:
    """Return the path of the cache file for `key`, any object whose `repr` identifies the contents."""
    return _get_cache_directory(store_path) / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.cache"


def can_write(store_path: Path) -> bool:
    """Return whether caches may be written beside `store_path`, which a read-only store forbids."""
    directory = _get_cache_directory(store_path)
    paths = (store_path, store_path.parent, *([directory] if directory.exists() else []))
    return not directory.is_symlink() and all(os.access(path, os.W_OK) for path in paths)


def write_cache(store_path: Path, key: object, header: Sequence[int], arrays: Sequence[np.ndarray]) -> bool:
    """Write `header` and `arrays` atomically as the cache for `key`, and return whether that succeeded."""
    if not can_write(store_path):
        return False
    path = get_cache_path(store_path, key)
    temp_path = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    parts = [np.array(header, np.int64), *arrays]
    try:
        path.parent.mkdir(exist_ok=True)
        with temp_path.open("xb") as file:
            temp_path.chmod(stat.S_IMODE(store_path.stat().st_mode))  # the permissions of the store
            for part in parts:
                file.write(np.ascontiguousarray(part).data)
            file.write(_compute_checksum(path, parts))
        temp_path.replace(path)
    except OSError:
        return False
    finally:
        with suppress(OSError):
            temp_path.unlink()
    return True


def read_cache(
    store_path: Path,
    key: object,
    header_length: int,
    allocate_arrays: Callable[..., Sequence[np.ndarray] | None],
) -> bool:
    """Read the cache for `key`, and return whether it exists and is valid.

    `allocate_arrays` receives the file's `header_length` integers. It returns the arrays to fill, or None to
    reject the header.
    """
    path = get_cache_path(store_path, key)
    header = np.zeros(header_length, np.int64)
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            file.readinto(header.data)
            arrays = allocate_arrays(*header.tolist())
            if arrays is None or any(file.readinto(array.data) != array.nbytes for array in arrays):
                return False
            return file.read(5) == _compute_checksum(path, [header, *arrays])
    except OSError:
        return False


def delete_stale_caches(store_path: Path, live_keys: Iterable[object]) -> None:
    """Delete the caches not in `live_keys`, abandoned temporary files, and the directory if empty."""
    directory = _get_cache_directory(store_path)
    live_paths = {get_cache_path(store_path, key) for key in live_keys}
    if can_write(store_path):
        with suppress(OSError):
            for path in directory.iterdir():
                if (match := _CACHE_FILE_NAME.fullmatch(path.name)) and path not in live_paths:
                    is_being_written = (
                        match["temp_suffix"]
                        and path.with_suffix("") in live_paths
                        and time.time() - path.stat().st_mtime < _MAX_TEMP_FILE_AGE_SECONDS
                    )
                    if not is_being_written:
                        path.unlink(missing_ok=True)
            directory.rmdir()


def _get_cache_directory(store_path: Path) -> Path:
    return store_path.with_name(store_path.name + ".index")


def _compute_checksum(path: Path, parts: Sequence[np.ndarray]) -> bytes:
    checksum = zlib.crc32(path.name.encode())  # so a file under another key's name fails
    for part in parts:
        checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
    return checksum.to_bytes(4, "little")
