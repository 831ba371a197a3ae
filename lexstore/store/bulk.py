"""Reads and writes that go straight to the driver, where SQLAlchemy's cost per row would dominate."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table

from lexstore.common.errors import StoreError

_ROWS_PER_STATEMENT = 500


def get_driver_connection(connection: Connection) -> sqlite3.Connection:
    """Return the `sqlite3` connection that the SQLAlchemy `connection` wraps."""
    return connection.connection.driver_connection  # type: ignore[return-value]


def fetch_rows(connection: Connection, sql: str, *parameters: Any) -> list[Any]:
    """Execute the query `sql` with `parameters`, and return all its rows as plain tuples."""
    return get_driver_connection(connection).execute(sql, parameters).fetchall()


def encode_json_list(values: Any) -> str:
    """Encode the list or array `values` as one parameter for `json_each`, which has no length limit."""
    return json.dumps(values.tolist() if hasattr(values, "tolist") else list(values), ensure_ascii=False)


def insert_rows(
    connection: Connection, table: Table, rows: Iterable[Sequence[Any]], conflict_clause: str = ""
) -> None:
    """Insert `rows`, tuples in the order of the columns of `table`, with multi-row statements.

    `conflict_clause` is an ON CONFLICT clause. NumPy scalars must not be passed: SQLite would store them as
    BLOBs.
    """
    column_names = ", ".join(f'"{column.name}"' for column in table.columns)
    placeholders = f"({', '.join('?' * len(table.columns))})"
    row_iterator = iter(rows)
    while batch := list(islice(row_iterator, _ROWS_PER_STATEMENT)):
        values_sql = ", ".join([placeholders] * len(batch))
        get_driver_connection(connection).execute(
            f"INSERT INTO {table.name} ({column_names}) VALUES {values_sql} {conflict_clause}",
            list(chain.from_iterable(batch)),
        )


def fetch_scalar(connection: Connection, sql: str, *parameters: Any) -> Any:
    """Execute the query `sql` with `parameters`, and return the single value of its single row."""
    [(value,)] = fetch_rows(connection, sql, *parameters)
    return value


def parse_integers(joined_integers: str | None) -> np.ndarray:
    """Parse `joined_integers`, the output of `group_concat`, which is the fastest way to read a column."""
    try:
        return np.fromstring(joined_integers or "", np.int64, sep=",")
    except ValueError as error:
        raise StoreError("the store has text where a count belongs: restore it from a copy") from error


def list_schema_objects(connection: Connection) -> list[tuple[str, str]]:
    """Return the type and name of each table, view, index and trigger, except SQLite's internal ones."""
    sql = "SELECT type, name FROM sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid"
    return fetch_rows(connection, sql)
