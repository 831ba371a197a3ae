"""Running a user's own SQL statement."""

import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.store import properties, schema
from lexstore.store.bulk import get_driver_connection
from lexstore.store.database.user_connections import (
    UNSAFE_SCHEMA_HINT,
    Function,
    add_functions,
    find_calling_objects,
)

Parameters = Sequence[Any] | Mapping[str, Any]

_INTROSPECTION_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"),
    *("foreign_key_list", "integrity_check", "quick_check"),
}
_READABLE_PRAGMAS = {
    *("application_id", "user_version", "schema_version", "page_size", "page_count", "freelist_count"),
    "data_version",  # FTS5 reads it
    *("journal_mode", "encoding", "compile_options", "database_list", "function_list", "collation_list"),
}
_ROW_WRITE_ACTIONS = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_SCHEMA_CHANGE_ACTIONS = (
    sqlite3.SQLITE_ALTER_TABLE,
    sqlite3.SQLITE_DROP_TABLE,
    sqlite3.SQLITE_DROP_INDEX,
    sqlite3.SQLITE_DROP_VIEW,
)
RESERVED_NAMES = {
    *("alembic_version", "cooccurrences", *schema.metadata.tables),
    *(index.name for table in schema.metadata.tables.values() for index in table.indexes),
}
_USER_ERROR_CODES = (
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_MISMATCH,
    sqlite3.SQLITE_TOOBIG,
)
# REPLACE deletes and inserts a row, which the store's own trigger on UPDATE does not see.
_LOG_REPLACED_DOCUMENTS = """
    CREATE TEMP TRIGGER IF NOT EXISTS lexstore_log_replacement BEFORE INSERT ON main.documents BEGIN
        INSERT INTO metadata_changes SELECT id, metadata FROM documents
        WHERE id = new.id AND id NOT IN (SELECT document_id FROM metadata_changes);
    END"""


def run_statement(
    connection: Connection, sql: str, parameters: Parameters, write: bool, functions: Sequence[Function]
) -> tuple[list[str], list[Any]]:
    """Execute `sql` with `parameters`, and return its column names and rows.

    The statement may call `functions`, and may change the store if `write` is true. It cannot end its
    transaction or access another file.
    """
    driver_connection, authoriser = get_driver_connection(connection), _Authoriser()
    schema_version = driver_connection.execute("PRAGMA schema_version").fetchall()
    add_functions(driver_connection, functions, connection.info.get("schema_version") != schema_version)
    connection.info["schema_version"] = schema_version
    earlier_callers = find_calling_objects(driver_connection, functions) if write else {}
    if write:
        driver_connection.execute(_LOG_REPLACED_DOCUMENTS)
    if isinstance(parameters, Mapping):
        parameters = {name: _convert_numpy_scalar(value) for name, value in parameters.items()}
    else:
        parameters = [_convert_numpy_scalar(value) for value in parameters]
    driver_connection.set_authorizer(authoriser)
    driver_connection.set_progress_handler(lambda: None, 100_000)  # lets Python see Ctrl-C
    try:
        cursor = driver_connection.execute(sql, parameters)
        columns, rows = [name for name, *_ in cursor.description or ()], cursor.fetchall()
        if write and not columns:
            columns, rows = ["changes"], [(max(cursor.rowcount, 0),)]
    except (sqlite3.Error, UnicodeError, OverflowError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        if authoriser.denial_reason:
            raise InputError(f"{authoriser.denial_reason}: use the sqlite3 shell for that") from None
        if code == sqlite3.SQLITE_READONLY and not write:
            raise InputError(
                f"this statement would change the store: allow that with {format_argument('write', True)}"
            ) from None
        if code in _USER_ERROR_CODES:
            raise InputError(f"the SQL fails: {error}{_format_hint(str(error))}") from error
        raise
    finally:
        driver_connection.set_authorizer(None)
        driver_connection.set_progress_handler(None, 0)
    if write:
        driver_connection.execute("DROP TRIGGER IF EXISTS temp.lexstore_log_replacement")
        for name, object_type in (
            find_calling_objects(driver_connection, functions).items() - earlier_callers.items()
        ):
            if object_type in ("table", "index"):  # no connection without the functions could write to it
                raise InputError(
                    f"unsafe use of a lexstore function in the definition of the {object_type} {name}"
                )
        _update_cache_versions(connection, authoriser.changed_tables)
    return columns, rows


class _Authoriser:
    """An SQLite authoriser that records the tables that a statement changes, and why it denied one."""

    def __init__(self) -> None:
        self.changed_tables: set[str] = set()
        self.denial_reason = ""

    def __call__(
        self,
        action: int,
        first_argument: Any,
        second_argument: Any,
        database: str | None,
        trigger: str | None,
    ) -> int:
        if action in _ROW_WRITE_ACTIONS:
            self.changed_tables.add(first_argument)
        elif action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH):
            self.denial_reason = "a statement cannot attach another database"
        elif action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT):
            self.denial_reason = "a statement cannot begin or end a transaction"
        elif action == sqlite3.SQLITE_PRAGMA:
            is_introspection = first_argument.lower() in _INTROSPECTION_PRAGMAS
            is_read = not second_argument and first_argument.lower() in _READABLE_PRAGMAS
            if not (is_introspection or is_read):
                self.denial_reason = f"a statement cannot run PRAGMA {first_argument}"
        elif action in _SCHEMA_CHANGE_ACTIONS:
            name = second_argument if action == sqlite3.SQLITE_ALTER_TABLE else first_argument
            if name in RESERVED_NAMES:
                self.denial_reason = f"a statement cannot drop or alter {name}, which is part of every store"
        return sqlite3.SQLITE_DENY if self.denial_reason else sqlite3.SQLITE_OK


def _update_cache_versions(connection: Connection, changed_tables: set[str]) -> None:
    """Change the stored versions that cover `changed_tables`, so that caches in any process expire."""
    if changed_tables & {"embeddings", "vectors", "buckets", "arrays"}:
        get_driver_connection(connection).execute(
            "UPDATE embeddings SET identity = lower(hex(randomblob(16)))"
        )
    if changed_tables & {"words", "pairs"}:
        properties.set_property(connection, "edited", uuid.uuid4().hex)


def _format_hint(message: str) -> str:
    if message.startswith("no such table"):
        return ". A store has cooccurrences, words, pairs, documents, sources, embeddings and vectors"
    if message.startswith("unsafe use of"):
        return f". {UNSAFE_SCHEMA_HINT}"
    return ""


def _convert_numpy_scalar(value: Any) -> Any:
    """Return `value` as a Python scalar if it is a NumPy one, which SQLite would bind as a BLOB."""
    return value.item() if isinstance(value, np.generic) else value
