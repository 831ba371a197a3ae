"""The journal mode of a store, and checkpoints of its write-ahead log (WAL).

A write uses WAL mode, so that readers keep the old state until it commits. If lexstore made that switch, a
marker file records it, and the last connection to close switches back. A store that its user put in WAL
mode has no marker, and keeps that mode.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from lexstore.common.arguments import format_method
from lexstore.common.errors import CheckpointError
from lexstore.store.bulk import get_driver_connection
from lexstore.store.database import connections
from lexstore.store.database.side_files import WAL_MARKER_SUFFIX

_ATTEMPT_MILLISECONDS = 100
_RETRY_SECONDS = 0.2


def enter_wal_mode(connection: sqlite3.Connection, store_path: Path) -> None:
    """Put the store at `store_path` in WAL mode, after the reads in progress have ended.

    It waits in short attempts, because a pending attempt blocks new readers.
    """
    if is_in_wal_mode(connection):
        return
    with suppress(FileExistsError):
        _get_marker_path(store_path).touch(exist_ok=False)  # exclusive creation follows no link
    deadline = time.monotonic() + connections.BUSY_TIMEOUT_SECONDS
    connection.execute(f"PRAGMA busy_timeout = {_ATTEMPT_MILLISECONDS}")
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if time.monotonic() > deadline or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(_RETRY_SECONDS)
    connection.execute(f"PRAGMA busy_timeout = {connections.BUSY_TIMEOUT_SECONDS * 1000:.0f}")


def needs_restoring(store_path: Path) -> bool:
    """Return whether lexstore put the store at `store_path` in WAL mode and has not switched it back."""
    return os.path.lexists(_get_marker_path(store_path))


def restore_journal_mode(engine: Engine, store_path: Path) -> None:
    """Undo `enter_wal_mode` on the store at `store_path`, through `engine`.

    It has no effect while another connection is open. The caller holds the write lock.
    """
    with suppress(sqlite3.Error, DBAPIError, OSError), engine.connect() as connection:
        get_driver_connection(connection).executescript(
            "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
        )
        if not is_in_wal_mode(get_driver_connection(connection)):
            _get_marker_path(store_path).unlink()


def checkpoint_log(connection: sqlite3.Connection, label: str) -> None:
    """Copy the log into the store's file and truncate it, or raise `CheckpointError` about `label`."""
    deadline = time.monotonic() + connections.BUSY_TIMEOUT_SECONDS
    while True:
        try:
            [(is_busy, frames, copied_frames)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.OperationalError as error:
            cause = f"{error}: free some space, and make sure that the file is writable"
            break
        if not is_busy or 0 <= frames == copied_frames:
            return
        if time.monotonic() > deadline:
            cause = "another connection is still reading the old state: let it finish"
            break
        time.sleep(_RETRY_SECONDS)  # SQLite does not wait for another connection's checkpoint
    raise CheckpointError(
        f"the last change is committed, and must not be repeated, but it is still in {label}-wal ({cause}). "
        f"{label} must not be copied alone, or separated from that log, "
        f"until {format_method('check')} succeeds"
    )


def is_in_wal_mode(connection: sqlite3.Connection) -> bool:
    """Return whether the database that `connection` has open is in WAL mode."""
    return connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def _get_marker_path(store_path: Path) -> Path:
    return Path(f"{store_path}{WAL_MARKER_SUFFIX}")
