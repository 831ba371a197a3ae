"""The auxiliary files and directories next to a store."""

import os
import re
from pathlib import Path

from lexstore.common.errors import StoreError

SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")
WAL_MARKER_SUFFIX = ".temporary-wal"
_SUFFIXES = ("", ".lock", ".work", ".index", WAL_MARKER_SUFFIX, *SQLITE_SUFFIXES)
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_TRAILER_BYTES = 16  # the name's length, a checksum and the magic number


def belongs_to_store(path: Path, store_path: Path) -> bool:
    """Return whether `path` is `store_path` or one of its auxiliary files. Both must be resolved."""
    suffix = path.name[len(store_path.name) :]
    is_sibling = path.parent == store_path.parent and path.name.startswith(store_path.name)
    return is_sibling and (suffix in _SUFFIXES or suffix.startswith(".scratch-"))


def validate_journal(store_path: Path) -> None:
    """Raise `StoreError` if the rollback journal of `store_path` names a file that SQLite would delete.

    The journal of a transaction over several databases ends with the name of their "super-journal", its
    length, a checksum and a magic number. SQLite deletes that file on opening the store. Its own names for
    super-journals end in -mj and nine digits.
    """
    journal_path = Path(f"{store_path}-journal")
    if not journal_path.is_file():
        return
    try:
        with journal_path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 17)))
            tail = file.read()
    except OSError:  # its transaction has just ended, or SQLite cannot read it either
        return
    body, trailer = tail[:-_TRAILER_BYTES], tail[-_TRAILER_BYTES:]
    name_length = int.from_bytes(trailer[:4])
    super_journal_name = body[max(0, len(body) - name_length) :]
    if tail.endswith(_JOURNAL_MAGIC) and not re.fullmatch(rb"[^\0]*-mj[0-9A-F]{9}", super_journal_name):
        raise StoreError(f"{journal_path} would make SQLite delete another file: delete that journal")
