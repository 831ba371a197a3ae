"""Writing an export under a temporary name, so that its final name has a complete file or none."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.system.durability import STAGING_DIRECTORY_MODE, flush_to_disk
from lexstore.store.database.side_files import SQLITE_SUFFIXES, belongs_to_store

_STAGING_PREFIX = ".lexstore-export-"
_STAGING_NAME = re.compile(rf"({re.escape(_STAGING_PREFIX)}[a-z0-9_]{{8}})(\.lock)?")


@contextmanager
def stage_files(targets: list[Path], store_path: Path, replace: bool) -> Iterator[list[Path]]:
    """Yield a temporary path for each of `targets`, which share a directory, and rename them at the end.

    Each file gets the permissions of the file `store_path`. An existing target needs `replace`.
    """
    for target in targets:
        _validate_target(target, store_path, replace)
    output_directory = targets[0].parent
    _delete_orphaned_directories(output_directory)
    staging_directory = output_directory / f"{_STAGING_PREFIX}{uuid.uuid4().hex[:8]}"
    with _lock_and_delete(staging_directory, timeout=-1):
        staging_directory.mkdir(STAGING_DIRECTORY_MODE)
        temp_paths = [staging_directory / target.name for target in targets]
        yield temp_paths
        for temp_path, target in zip(temp_paths, targets, strict=True):
            with suppress(PermissionError):  # FAT and some network file systems have no modes
                temp_path.chmod(_compute_mode(store_path, temp_path, target))
            flush_to_disk(temp_path)
            _validate_target(
                target, store_path, replace
            )  # the target may have been created during the export
        for temp_path, target in zip(temp_paths, targets, strict=True):
            temp_path.replace(target)
    with suppress(PermissionError):  # a drop-box directory cannot be opened for reading
        flush_to_disk(output_directory)


def _compute_mode(store_path: Path, temp_path: Path, target: Path) -> int:
    """Return a mode for `temp_path` that is no more permissive than `store_path` or an existing `target`."""
    mode = 0o666
    for status in (path.stat() for path in (store_path, target) if path.exists()):
        mode &= status.st_mode
        if status.st_gid != temp_path.stat().st_gid:  # another group gets only what all users have
            mode &= 0o707 | (status.st_mode & 0o007) << 3
    return mode | 0o600


@contextmanager
def _lock_and_delete(staging_directory: Path, timeout: float) -> Iterator[None]:
    """Hold the lock that marks `staging_directory` as in use, then delete the directory and the lock file."""
    from filelock import FileLock

    lock_path = Path(f"{staging_directory}.lock")
    with FileLock(lock_path, timeout=timeout):
        try:
            yield
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
            with suppress(OSError):  # Windows cannot delete an open file, and filelock then does it
                lock_path.unlink()


def _delete_orphaned_directories(output_directory: Path) -> None:
    """Delete what killed exports left in `output_directory`. A running export holds its lock."""
    for path in list(output_directory.glob(f"{_STAGING_PREFIX}*")):
        if (match := _STAGING_NAME.fullmatch(path.name)) and not path.is_symlink():
            with suppress(OSError), _lock_and_delete(output_directory / match[1], timeout=0):
                pass


def _validate_target(target: Path, store_path: Path, replace: bool) -> None:
    """Raise `InputError` if `target` is unwritable, belongs to `store_path`, or exists without `replace`."""
    if belongs_to_store(target.resolve(), store_path) or (target.exists() and target.samefile(store_path)):
        raise InputError(f"{target} is the store itself, or one of its files: export to another path")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {target}: its directory is missing or read-only")
    if os.fspath(target) == "-" or (target.exists() and not target.is_file()):
        raise InputError(f"{target} is a directory, a device or a pipe: give the name of a file to write")
    if target.exists() and target.stat().st_size and not replace:
        raise InputError(
            f"{target} already exists: choose another name, or give {format_argument('replace', True)}"
        )
    if any(Path(f"{target}{suffix}").exists() for suffix in SQLITE_SUFFIXES):
        raise InputError(
            f"{target} is a database in use, or has the journal of one beside it: use another name"
        )
