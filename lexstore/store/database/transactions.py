"""The single owner of the transactions on a store's file."""

import errno
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NoReturn

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.system.durability import flush_to_disk
from lexstore.common.system.interrupts import CommitScope, open_commit_scope
from lexstore.store import schema
from lexstore.store.bulk import get_driver_connection
from lexstore.store.database import journal, migrate, read_pool, side_files, workspace
from lexstore.store.database.connections import create_store_engine
from lexstore.store.database.user_connections import UNSAFE_SCHEMA_HINT
from lexstore.store.embeddings import embedding_cleanup
from lexstore.store.metadata.column_index import refresh_columns

_FLUSH_INTERVAL_SECONDS = 0.5
_BEGIN_WRITE = "PRAGMA secure_delete = ON; PRAGMA cache_size = -16384; BEGIN IMMEDIATE"
_ERROR_HINTS = {
    sqlite3.SQLITE_BUSY: "another connection, perhaps one of this program's, holds a lock on it; "
    "try again when that transaction has ended",
    sqlite3.SQLITE_CANTOPEN: "check that it exists and that you may read it",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a copy or build it again",
    sqlite3.SQLITE_FULL: "free some space and run the command again; the store is unchanged",
    sqlite3.SQLITE_IOERR: "check the disk and its free space; the store is unchanged",
    sqlite3.SQLITE_NOTADB: "it is not a lexstore store; give the store's path first",
    sqlite3.SQLITE_READONLY: "work on a copy that you may change",
}


class Database:
    """One store file. Any thread may call `read` and `write`; both nest.

    The first write of a new store builds it under a temporary name, without a journal, and renames it when
    it is complete. An existing store is written in WAL mode, and migrated first if its format is older.
    `on_commit` is called after each committed write, before its checkpoint. A database without it is
    a temporary file of some other job, which its commit does not complete.
    """

    work_directory: Path  # the directory for spill files, during a write

    def __init__(self, path: str | os.PathLike[str], create: bool = False) -> None:
        self._label = os.fspath(path)
        if self._label == ":memory:" or self._label.startswith(("file:", "sqlite://")):
            raise StoreError(
                f"a store is a file, and {self._label!r} is SQLite's name for something else: "
                "give a path, such as one in a temporary directory"
            )
        self.path = Path(path).expanduser().resolve()
        self.closed = False
        self.on_commit: Callable[[], None] | None = None
        self._may_create = create and not self.exists()
        self._process_id, self._local = os.getpid(), threading.local()
        self._engine = create_store_engine(self.path, "rw")
        self._readers = read_pool.ReadPool(self._engine, self.path, self._label)
        if self.path.is_dir():
            raise StoreError(f"{self._label} is a directory: give the store's file first, such as corpus.db")
        if self.exists():
            side_files.validate_journal(self.path)
            self._validate_tables()
        elif not create:
            raise StoreError(
                f"there is no store at {self._label}: check the path, or create one with "
                f"{format_method('build')}"
            )
        elif not self.path.parent.is_dir():
            raise StoreError(f"cannot create {self._label}: the directory {self.path.parent} does not exist")

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"an open store or model cannot be pickled: in each process, call lexstore.open({self._label!r})"
        )

    def exists(self) -> bool:
        """Return False until the first write of a new store has ended."""
        return self.path.exists() and self.path.stat().st_size > 0

    def create_if_new(self) -> None:
        """Write an empty store if this one was opened with `create` and has never existed."""
        if self._may_create and not self.exists():
            with self.write():
                pass
        self._may_create = False

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection that sees one state of the store throughout. Inside `write`, the writer's."""
        if current_connection := self._get_current_connection():
            yield current_connection
            return
        with self._translate_errors():
            if self._may_create:
                self.create_if_new()
            connection = self._local.connection = self._readers.begin_read()
            try:
                yield connection
            finally:
                self._local.connection = None
                self._readers.end_read(connection)

    @contextmanager
    def write(self, wait: bool = False) -> Iterator[Connection]:
        """Yield a transaction that commits when the outermost block ends, or rolls back on an exception.

        Once the commit has begun, Ctrl-C no longer raises. `CheckpointError` means that it succeeded.
        With `wait`, there is no timeout on the wait for another lexstore writer.
        """
        current_connection = self._get_current_connection()
        if current_connection and not getattr(self._local, "is_writing", False):
            raise StoreError("the store cannot be changed from inside one of its own queries")
        if current_connection:
            yield current_connection
            return
        self.require_writable()
        with (
            open_commit_scope() as scope,
            self._translate_errors(),
            workspace.acquire_write_lock(self.path, wait) as self.work_directory,
        ):
            self.require_writable()  # the file may have moved during the wait for the lock
            transaction = self._update_file if self.exists() else self._create_file
            with transaction(scope) as connection:
                self._local.connection, self._local.is_writing = connection, True
                try:
                    refresh_columns(connection)  # after a migration, or another program's edits
                    yield connection
                    refresh_columns(connection)
                finally:
                    self._local.connection, self._local.is_writing = None, False

    def get_data_version(self) -> object | None:
        """Return a value that equals an earlier one only if the store has not changed in between.

        Inside `read` it identifies that transaction's snapshot. Unequal values prove nothing, because SQLite
        counts for each connection. None means unknown: inside `write`, or if only `read` can tell.
        """
        current_connection = self._get_current_connection()
        if current_connection is None:
            return self._readers.poll_data_version()
        return (
            None
            if getattr(self._local, "is_writing", False)
            else read_pool.read_data_version(current_connection)
        )

    def checkpoint_log(self) -> None:
        """Copy any write-ahead log into the store's file, or raise `CheckpointError`."""
        log_path = Path(f"{self.path}-wal")
        if log_path.exists() and log_path.stat().st_size:
            with self._translate_errors(), self._engine.connect() as connection:
                journal.checkpoint_log(get_driver_connection(connection), self._label)

    def open_scratch_directory(self) -> AbstractContextManager[Path]:
        """Return a context with a temporary directory, for the spill files of a job that only reads."""
        return workspace.open_scratch_directory(self.path)

    def close(self) -> None:
        """Close every idle connection, and leave the store as one file if nobody else has it open."""
        if not self.closed:
            self.closed = True
            self._readers.close_idle()
            if journal.needs_restoring(self.path):
                with workspace.try_write_lock(self.path) as is_locked:
                    if is_locked:
                        journal.restore_journal_mode(self._engine, self.path)

    def _get_current_connection(self) -> Connection | None:
        if self.closed:
            raise StoreError(f"{self._label} was closed: open it again")
        if self._process_id != os.getpid():
            read_pool.inherited_objects.append(self._local)
            self._process_id, self._local = os.getpid(), threading.local()
        return getattr(self._local, "connection", None)

    def require_writable(self) -> None:
        """Raise `StoreError` if the store has moved, or if it or its directory is read-only."""
        exists = self.exists()
        if not exists and not self._may_create:
            raise read_pool.create_moved_error(self._label)
        if not os.access(self.path.parent, os.W_OK) or (exists and not os.access(self.path, os.W_OK)):
            raise StoreError(
                f"{self._label} or its directory is read-only: work on a copy that you may change"
            )

    @contextmanager
    def _create_file(self, scope: CommitScope) -> Iterator[Connection]:
        temp_path = self.work_directory / "new.db"
        with create_store_engine(temp_path, "rwc").connect() as connection:
            get_driver_connection(connection).executescript(
                f"PRAGMA page_size = {schema.PAGE_SIZE}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                f"PRAGMA application_id = {schema.APPLICATION_ID}; {_BEGIN_WRITE}"
            )
            migrate.upgrade_format(connection)
            with _flush_periodically(temp_path):
                yield connection
            get_driver_connection(connection).commit()
        flush_to_disk(temp_path)
        self._begin_commit(scope)
        # SQLite would apply the side files of a deleted store to this one.
        for suffix in (*side_files.SQLITE_SUFFIXES, side_files.WAL_MARKER_SUFFIX):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        temp_path.replace(self.path)
        self._record_commit(scope)
        flush_to_disk(self.path.parent)

    @contextmanager
    def _update_file(self, scope: CommitScope) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                inode = self.path.stat().st_ino
                migrate.validate_format(connection, self._label)
                journal.enter_wal_mode(get_driver_connection(connection), self.path)
                get_driver_connection(connection).executescript(
                    f"PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0; {_BEGIN_WRITE}"
                )
                if migrate.get_format_version(connection) < schema.FORMAT_VERSION:
                    migrate.upgrade_format(connection)
                    embedding_cleanup.clean_format_1_embeddings(connection)
                yield connection
                if not self.path.exists() or self.path.stat().st_ino != inode:
                    raise read_pool.create_moved_error(self._label)
                self._begin_commit(scope)
                get_driver_connection(connection).commit()
                self._record_commit(scope)
                journal.checkpoint_log(get_driver_connection(connection), self._label)
        finally:
            self._readers.close_idle()
            if journal.needs_restoring(self.path):
                journal.restore_journal_mode(self._engine, self.path)

    def _begin_commit(self, scope: CommitScope) -> None:
        if self.on_commit:
            scope.defer_interrupts()

    def _record_commit(self, scope: CommitScope) -> None:
        self._may_create = False
        if self.on_commit:
            scope.has_committed = True
            self.on_commit()

    def _validate_tables(self) -> None:
        try:
            with self.read() as connection:
                migrate.validate_tables(connection, self._label)
        except StoreError:
            self._readers.close_idle()
            raise

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn the failures of the file and the disk into a `StoreError` with a fix."""
        try:
            yield
        except (sqlite3.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            hint = _ERROR_HINTS.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)
            if str(cause).startswith(("Could not decode to UTF-8", "no such column")):
                hint = _ERROR_HINTS[sqlite3.SQLITE_CORRUPT]
            if "unsafe use of" in str(cause):
                hint = UNSAFE_SCHEMA_HINT
            if hint is None:
                raise
            raise StoreError(f"{self._label}: {cause}: {hint}") from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            hint = _ERROR_HINTS[sqlite3.SQLITE_FULL]
            raise StoreError(f"{self._label}: {error.strerror}: {hint}") from error


@contextmanager
def _flush_periodically(path: Path) -> Iterator[None]:
    """Flush the growing file at `path` on a thread, so that the final flush has little to write."""
    from concurrent.futures import ThreadPoolExecutor

    is_done = threading.Event()

    def flush_until_done() -> None:
        while not is_done.wait(_FLUSH_INTERVAL_SECONDS):
            flush_to_disk(path)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(flush_until_done)
        try:
            yield
        finally:
            is_done.set()
        future.result()  # the kernel may report a failed write only once
