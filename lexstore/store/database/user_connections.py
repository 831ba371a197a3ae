"""Registering SQL functions on a connection, without letting a database's own schema call them."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from lexstore.common.errors import LexstoreError
from lexstore.store import schema

Function = tuple[str, int, Callable[..., Any]]  # a name, an argument count and the callable

_SQL_TOKEN = re.compile(  # a comment or white space matches with an empty group
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|[\s\ufeff]|((?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^]]*]|\w+|.)""",
    re.DOTALL,
)
_TABLE_PREFIXES = {"table", "view", "exists", "into", "references", "."}
UNSAFE_SCHEMA_HINT = (
    "A stored view, trigger, index or constraint calls a function of lexstore's, which is not allowed, and "
    "makes SQLite distrust the whole schema: drop it in the sqlite3 shell"
)


def add_functions(
    connection: sqlite3.Connection, functions: Sequence[Function], inspect_schema: bool = True
) -> None:
    """Register `functions` for statements to call, and keep the schema's objects from calling them.

    That takes `trusted_schema = OFF`, which also stops FTS5 triggers and, on SQLite 3.38 to 3.40, JSON
    functions in views and indexes. So it is set only if the schema calls one of `functions`. Pass
    `inspect_schema=False` if an earlier call on `connection` inspected the same schema.
    """
    if sqlite3.sqlite_version_info < (3, 35):  # older versions ignore one of the two pragmas
        raise LexstoreError(
            f"SQL needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}: use a newer build"
        )
    callers = find_calling_objects(connection, functions) if inspect_schema else {}
    for name, argument_count, function in functions:
        # SQLite keeps a function out of CHECK constraints only if it is declared deterministic.
        connection.create_function(name, argument_count, function, deterministic=True)
    if callers:
        connection.execute("PRAGMA trusted_schema = OFF")
        # SQLite checks constraints as it parses the schema.
        connection.execute("PRAGMA writable_schema = RESET")


def find_calling_objects(connection: sqlite3.Connection, functions: Iterable[Function]) -> dict[str, str]:
    """Return the name and type of each stored schema object whose SQL calls one of `functions`."""
    function_names = {name for name, _, _ in functions}
    mentions_function = " OR ".join(f"instr(lower(sql), '{name}')" for name in sorted(function_names))
    callers = {}
    for database in _list_database_files(connection).keys() - {"temp"}:
        quoted_name = database.replace('"', '""')
        sql = f'SELECT name, type, sql FROM "{quoted_name}".sqlite_master WHERE {mentions_function}'
        for name, kind, definition in _fetch_text(connection, sql):
            if function_names & _list_called_names(definition, kind):
                callers[name] = kind
    return callers


@lru_cache(maxsize=1024)
def _list_called_names(definition: str, kind: str) -> set[str]:
    """Return the lower-cased names in `definition` that are followed by "(" and do not name a table."""
    tokens = [token.lower() for token in _SQL_TOKEN.findall(definition) if token]
    table_prefixes = _TABLE_PREFIXES | ({"on"} if kind == "index" else set())
    return {
        name.strip('"`[]')
        for previous, name, following in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if following == "(" and previous not in table_prefixes
    }


def prevent_cache_spill(connection: sqlite3.Connection, store_path: Path) -> None:
    """If `connection` has the store at `store_path` open, keep its uncommitted pages in memory.

    Spilling them takes an exclusive lock, for which the functions' own connection would then wait.
    """
    if any(file and Path(file).resolve() == store_path for file in _list_database_files(connection).values()):
        connection.execute("PRAGMA cache_spill = OFF")


def get_store_file(connection: sqlite3.Connection) -> str | None:
    """Return the path of the store that `connection` has open, or None if its database is not a store."""
    is_store = _fetch_text(connection, "PRAGMA application_id") == [[str(schema.APPLICATION_ID)]]
    return (is_store and _list_database_files(connection)["main"]) or None


def _list_database_files(connection: sqlite3.Connection) -> dict[str, str]:
    return {name: file for _, name, file in _fetch_text(connection, "PRAGMA database_list")}


def _fetch_text(connection: sqlite3.Connection, sql: str) -> list[list[str]]:
    """Return the rows of `sql` as strings, whatever row and text factories `connection` has."""
    cursor, text_factory = connection.cursor(), connection.text_factory
    cursor.row_factory, connection.text_factory = None, os.fsdecode
    try:
        return [[str(value) for value in row] for row in cursor.execute(sql)]
    finally:
        connection.text_factory = text_factory
