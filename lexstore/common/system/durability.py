"""Flushing files to stable storage, and the mode of the directories in which they are staged."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# On Windows, mode 0o700 gives a directory an owner-only ACL, which a file keeps when it is renamed out.
STAGING_DIRECTORY_MODE = 0o700 if os.name == "posix" else 0o777


def flush_to_disk(path: Path) -> None:
    """Write the file or directory at `path` to stable storage. Windows cannot flush a directory."""
    is_directory = path.is_dir()
    if is_directory and os.name != "posix":
        return
    descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
            import fcntl

            with suppress(OSError):  # network file systems do not implement F_FULLFSYNC
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
