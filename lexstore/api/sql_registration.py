"""Registration of the SQL functions on a user's own connection or engine."""

import os
from typing import Any

from sqlalchemy import Connection, Engine, event

from lexstore.api.store import Store
from lexstore.common.errors import InputError
from lexstore.common.warning_log import log_warning
from lexstore.query.models.sql_functions import SqlFunctions
from lexstore.store.bulk import get_driver_connection
from lexstore.store.database import user_connections


def register_functions(target: Any, store: Store | str | os.PathLike[str] | None = None) -> None:
    """Add `similarity`, `neighbours` and the other SQL functions to `target`.

    `target` is a `sqlite3` connection, or an SQLAlchemy connection or engine. The functions query `store`, by
    default the file that `target` has open. If the database's schema uses one of them, `trusted_schema` is
    turned off, so that its views and triggers cannot call it.
    """
    if isinstance(target, Engine):
        with target.connect() as connection:
            resolved_store = _resolve_store(get_driver_connection(connection), store)

        @event.listens_for(target, "checkout")  # unlike "connect", it reaches already pooled connections
        def register_on_checkout(driver_connection: Any, record: Any, proxy: Any) -> None:
            if record.info.get("lexstore") is not resolved_store:
                register_functions(driver_connection, resolved_store)
                record.info["lexstore"] = resolved_store

        return
    driver_connection = get_driver_connection(target) if isinstance(target, Connection) else target
    resolved_store = _resolve_store(driver_connection, store)
    functions = SqlFunctions(
        resolved_store._model_cache, lambda error: log_warning(f"an SQL function failed: {error}")
    )
    user_connections.prevent_cache_spill(driver_connection, resolved_store.path)
    user_connections.add_functions(driver_connection, functions.list_functions())


def _resolve_store(connection: Any, store: Store | str | os.PathLike[str] | None) -> Store:
    """Return `store` as a `Store`, or if it is None, the store that the driver `connection` has open."""
    if not hasattr(connection, "create_function"):
        raise InputError(
            f"SQL functions need a sqlite3 connection or an SQLite engine, not {connection!r:.80}"
        )
    store = user_connections.get_store_file(connection) if store is None else store
    if store is None:
        raise InputError(
            "this connection's database is not a store: name one, as in register_functions(db, 'plays.db')"
        )
    return store if isinstance(store, Store) else Store(store)
