"""The write lock of a store, and the directories for spill files next to it."""

import glob
import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from lexstore.common.errors import StoreError
from lexstore.common.system.durability import STAGING_DIRECTORY_MODE
from lexstore.common.warning_log import log_warning

if TYPE_CHECKING:
    from filelock import BaseFileLock

RESUMABLE_DIRECTORY = "tokenised"  # the one subdirectory that outlives an interrupted job
LOCK_TIMEOUT_SECONDS = 30.0
_HOLDER_FILE_NAME = "holder"
_SCRATCH_LOCK_NAME = "in-use"


@contextmanager
def acquire_write_lock(store_path: Path, wait: bool = False) -> Iterator[Path]:
    """Acquire the write lock of `store_path`, and yield a temporary directory for spill files.

    The operating system releases the lock of a killed process, whose spill files are deleted here. With
    `wait`, there is no timeout on the wait for another writer.
    """
    from filelock import Timeout

    directory = store_path.with_name(store_path.name + ".work")
    holder_path = directory / _HOLDER_FILE_NAME
    lock = _create_write_lock(store_path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log_warning(
            f"waiting for {_describe_lock_holder(holder_path)}, which is writing to {store_path.name}"
        )
        try:
            lock.acquire(timeout=-1 if wait else LOCK_TIMEOUT_SECONDS)
        except Timeout:
            raise StoreError(
                f"{store_path} is held by {_describe_lock_holder(holder_path)}: try again when it is done"
            ) from None
    try:
        if not _is_safe_work_directory(directory):
            raise StoreError(f"lexstore needs the name {directory} for its spill files: move that directory")
        directory.mkdir(mode=STAGING_DIRECTORY_MODE, exist_ok=True)
        is_resumable = False
        try:
            start_time = time.strftime("%F %T")
            holder_path.write_text(f"process {os.getpid()} on {platform.node()} since {start_time}", "utf-8")
            _clear_directory(directory, keep_resumable=True)
            _delete_orphaned_scratch_directories(store_path)
            yield directory
        except KeyboardInterrupt:
            is_resumable = any(directory.glob(f"{RESUMABLE_DIRECTORY}/*"))
            if is_resumable:
                log_warning(f"run the command again to resume from {directory}, or delete that directory")
            raise
        finally:
            _clear_directory(directory, keep_resumable=is_resumable)
            if not is_resumable:
                holder_path.unlink(missing_ok=True)
                directory.rmdir()
    finally:
        _release_write_lock(lock)


@contextmanager
def try_write_lock(store_path: Path) -> Iterator[bool]:
    """Take the write lock of the store at `store_path` without waiting, and yield whether that succeeded."""
    lock = _create_write_lock(store_path)
    with suppress(OSError):  # a timeout, or a read-only directory
        lock.acquire(timeout=0)
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            _release_write_lock(lock)


def _create_write_lock(store_path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(f"{store_path}.lock")


def _release_write_lock(lock: "BaseFileLock") -> None:
    with suppress(OSError):  # this fails on Windows, and filelock then removes the file itself
        os.unlink(lock.lock_file)
    lock.release()


@contextmanager
def open_scratch_directory(store_path: Path) -> Iterator[Path]:
    """Yield a temporary directory next to `store_path`, or in the system's if that is read-only.

    It does not need the write lock.
    """
    from filelock import FileLock

    parent_directory = store_path.parent if os.access(store_path.parent, os.W_OK) else None
    _delete_orphaned_scratch_directories(store_path)
    with (
        TemporaryDirectory(prefix=f"{store_path.name}.scratch-", dir=parent_directory) as directory,
        FileLock(Path(directory, _SCRATCH_LOCK_NAME)),
    ):
        yield Path(directory)


def _is_safe_work_directory(directory: Path) -> bool:
    """Return whether `directory` is absent, empty, or a writer's with no symbolic link to write through."""
    if not directory.is_dir() or directory.is_symlink():
        return not os.path.lexists(directory)
    holder_path = directory / _HOLDER_FILE_NAME
    reused_paths = [holder_path, directory / RESUMABLE_DIRECTORY, *directory.glob(f"{RESUMABLE_DIRECTORY}/*")]
    is_empty = not any(directory.iterdir())
    return is_empty or (holder_path.is_file() and not any(map(Path.is_symlink, reused_paths)))


def _delete_orphaned_scratch_directories(store_path: Path) -> None:
    """Delete the scratch directories of `store_path` whose locks are free, as their processes were killed."""
    from filelock import FileLock

    for lock_path in store_path.parent.glob(f"{glob.escape(store_path.name)}.scratch-*/{_SCRATCH_LOCK_NAME}"):
        with suppress(OSError):  # includes the Timeout of a busy lock
            # A second file shows that the owner had already acquired the lock.
            if not lock_path.parent.is_symlink() and len(os.listdir(lock_path.parent)) > 1:
                with FileLock(lock_path, timeout=0):  # released first: Windows cannot delete an open file
                    pass
                shutil.rmtree(lock_path.parent, ignore_errors=True)


def _clear_directory(directory: Path, keep_resumable: bool) -> None:
    for entry in directory.iterdir():
        if entry.name == _HOLDER_FILE_NAME or (keep_resumable and entry.name == RESUMABLE_DIRECTORY):
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _describe_lock_holder(holder_path: Path) -> str:
    try:
        return holder_path.read_text("utf-8")
    except (OSError, UnicodeError):
        return "another process"
