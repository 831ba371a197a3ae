"""Opening SQLite connections to a store's file."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote
from weakref import WeakSet

from sqlalchemy import Engine, NullPool, create_engine

BUSY_TIMEOUT_SECONDS = 30.0


class StoreConnection(sqlite3.Connection):
    """A connection that closes its cursors on rollback, and keeps SQLite's own `floor`.

    A partly read cursor keeps its lock and its snapshot after a rollback, and even after `close`. The
    traceback of an error or of Ctrl-C keeps such a cursor alive, in a notebook indefinitely.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        """Execute `sql` with `parameters`, and track its cursor if it returns rows."""
        cursor = self.cursor().execute(sql, parameters)
        if cursor.description:
            self._cursors.add(cursor)
        return cursor

    def rollback(self) -> None:
        """Close the tracked cursors, and roll the transaction back."""
        while self._cursors:
            self._cursors.pop().close()
        super().rollback()

    def create_function(self, name: str, *arguments: Any, **options: Any) -> None:
        # SQLAlchemy registers `math.floor`, which fails on NULL and turns a real into an integer.
        """Register the SQL function `name`, unless it would replace SQLite's own `floor`."""
        if name != "floor" or not _has_math_functions():
            super().create_function(name, *arguments, **options)


@cache
def _has_math_functions() -> bool:
    with closing(sqlite3.connect(":memory:")) as connection:
        return bool(connection.execute("SELECT 1 FROM pragma_function_list WHERE name = 'floor'").fetchall())


def create_store_engine(path: Path, mode: str) -> Engine:
    """Return an unpooled engine for the file at `path`. `mode` is SQLite's URI parameter: rw or rwc."""

    def create_connection() -> sqlite3.Connection:
        connection = _open_connection(path, f"mode={mode}")
        if not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
            try:
                connection.execute("PRAGMA user_version")
            except sqlite3.OperationalError:  # in WAL mode, in a directory where no log can be created
                connection.close()
                connection = _open_connection(path, "immutable=1")
        return connection

    return create_engine("sqlite://", creator=create_connection, poolclass=NullPool)


def _open_connection(path: Path, uri_parameters: str) -> sqlite3.Connection:
    # `Path.as_uri` would put a Windows share's server in the authority, which SQLite rejects.
    uri = f"file:///{quote(os.fsencode(path.as_posix().removeprefix('/')), '/:')}?{uri_parameters}"
    connection = sqlite3.connect(
        uri,
        timeout=BUSY_TIMEOUT_SECONDS,
        uri=True,
        isolation_level=None,
        check_same_thread=False,
        factory=StoreConnection,
    )
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync leaves the data in the drive's cache
    return connection
