"""A Datasette plugin: every store that Datasette serves gets the SQL functions."""

import functools
import sqlite3
from typing import TYPE_CHECKING

from datasette import hookimpl

if TYPE_CHECKING:
    from lexstore.api.store import Store


@hookimpl
def prepare_connection(conn: sqlite3.Connection) -> None:
    """Register the SQL functions on `conn` if its database is a store. Datasette fixes both names."""
    from lexstore.api.sql_registration import register_functions
    from lexstore.store.database.user_connections import get_store_file

    if path := get_store_file(conn):
        register_functions(conn, _open_shared_store(path))


@functools.cache
def _open_shared_store(path: str) -> "Store":
    """Return the `Store` at `path`, cached so that Datasette's threads share one copy of its models."""
    from lexstore.api.store import Store

    return Store(path)
