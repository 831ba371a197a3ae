"""A pool of read connections to one store, which is safe across `fork`."""

import os
import sqlite3
import weakref
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, Engine

from lexstore.common.errors import StoreError
from lexstore.store import schema
from lexstore.store.bulk import get_driver_connection
from lexstore.store.database import compatibility, journal, migrate

_pools: weakref.WeakSet["ReadPool"] = weakref.WeakSet()
# SQLite keeps a file's locks and its WAL index for each process. A child that inherits a connection in WAL
# mode inherits that index, which no longer changes once the parent deletes it.
_inherited_index_inodes: dict[Path, int] = {}  # by store path
_index_inodes_at_fork: dict[Path, int] = {}


class ReadPool:
    """The idle read connections to the store at `path`, which messages call `label`."""

    def __init__(self, engine: Engine, path: Path, label: str) -> None:
        self.path, self._engine, self._label = path, engine, label
        self._path_text = os.fspath(path)
        self._idle: list[Connection] = []
        _pools.add(self)
        weakref.finalize(self, _close_connections, self._idle, os.getpid())  # if the store is never closed

    def begin_read(self) -> Connection:
        """Return a connection in a new read transaction. Pass it to `end_read` afterwards."""
        try:
            inode = self.path.stat().st_ino
        except FileNotFoundError:
            raise create_moved_error(self._label) from None
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._open_connection(inode)
            get_driver_connection(connection).execute("BEGIN")
            if self._is_current(connection, inode):
                return connection
            connection.close()

    def end_read(self, connection: Connection) -> None:
        """End the transaction of `connection`, and keep it for another read."""
        get_driver_connection(connection).rollback()
        if _inherited_index_inodes and self.path in _inherited_index_inodes:
            connection.close()  # its page cache would never be invalidated
        else:
            self._idle.append(connection)

    def poll_data_version(self) -> object | None:
        """Return the data version of an idle connection, or None if none is idle and valid."""
        try:
            connection = self._idle.pop()
        except IndexError:
            return None
        try:
            is_same_file = os.stat(self._path_text).st_ino == connection.info["inode"]
            return read_data_version(connection) if is_same_file else None
        except (OSError, sqlite3.Error):  # the caller's next `read` reports it
            return None
        finally:
            self._idle.append(connection)

    def close_idle(self) -> None:
        """Close the connections that are not in use."""
        _close_connections(self._idle, os.getpid())

    def _open_connection(self, inode: int) -> Connection:
        connection = self._engine.connect()
        try:
            self._require_live_index(connection)
            version = migrate.validate_format(connection, self._label)
            if version < schema.FORMAT_VERSION:
                compatibility.create_missing_tables(get_driver_connection(connection))
            get_driver_connection(connection).execute("PRAGMA query_only = ON")
        except BaseException:
            connection.close()
            raise
        connection.info.update(inode=inode, format_version=version)
        # The cursor also identifies the connection, as each connection has its own `data_version` counter.
        connection.info["version_cursor"] = get_driver_connection(connection).cursor()
        return connection

    def _require_live_index(self, connection: Connection) -> None:
        """Reject a read in WAL mode through an inherited index whose file has since been deleted."""
        inherited_inode = _inherited_index_inodes.get(self.path)
        if inherited_inode is None or inherited_inode == _get_index_inode(self.path):
            return
        with suppress(sqlite3.DatabaseError):  # the stale index may make the file seem corrupt
            if not journal.is_in_wal_mode(get_driver_connection(connection)):
                return
        raise StoreError(
            f"this process was forked while another connection had {self._label} open in WAL mode, and can "
            "no longer see its changes: close that connection before the fork, or use the spawn method"
        )

    @staticmethod
    def _is_current(connection: Connection, inode: int) -> bool:
        """Return False if the file, now at `inode`, was replaced or migrated since `connection` opened."""
        info = connection.info
        version = info["format_version"]
        return info["inode"] == inode and (
            version == schema.FORMAT_VERSION or version == migrate.get_format_version(connection)
        )


def read_data_version(connection: Connection) -> object:
    """Return `PRAGMA data_version` of the pooled `connection`, paired with that connection's identity."""
    cursor = connection.info["version_cursor"]
    return cursor, cursor.execute("PRAGMA data_version").fetchall()


def create_moved_error(label: str) -> StoreError:
    """Return the error for an open store whose file is no longer at `label`."""
    return StoreError(f"{label} has been deleted or moved: open it where it is now")


def _close_connections(connections: list[Connection], owner_process_id: int) -> None:
    if owner_process_id != os.getpid():  # SQLite forbids closing a connection inherited through fork
        inherited_objects.append(connections)
        return
    with suppress(IndexError):  # other threads pop from the list too
        while True:
            connections.pop().close()


def _prepare_fork() -> None:
    """Close every idle connection, and record the WAL indexes that this process still has open."""
    pools = list(_pools)
    for pool in pools:
        pool.close_idle()
    _index_inodes_at_fork.clear()
    if inodes := {pool.path: inode for pool in pools if (inode := _get_index_inode(pool.path))}:
        import psutil

        open_paths = {file.path for file in psutil.Process().open_files()}
        _index_inodes_at_fork.update({path: inodes[path] for path in inodes if f"{path}-shm" in open_paths})


def _get_index_inode(store_path: Path) -> int | None:
    try:
        return os.stat(f"{store_path}-shm").st_ino
    except OSError:
        return None


def _reset_pools_in_child() -> None:
    _inherited_index_inodes.update(_index_inodes_at_fork)
    for pool in _pools:
        inherited_objects.append(pool._idle[:])
        pool._idle.clear()


inherited_objects: list[object] = []  # referenced for ever, so that a child never closes what they hold
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare_fork, after_in_child=_reset_pools_in_child)
