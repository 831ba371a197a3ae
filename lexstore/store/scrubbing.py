"""Leaving no trace of removed text in the file.

`secure_delete` zeroes a row when it is deleted. It does not zero the copies that remain in the unused part of
a page whenever SQLite moves rows between pages, so a table that has had rows moved must be rewritten.
`chunks` is too large for that. Its rows are only appended and emptied, which never moves one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection, MetaData, Table

from lexstore.store import properties, schema
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection


def clear_chunks(connection: Connection, document_ids: np.ndarray) -> None:
    """Empty the chunks of `document_ids`. Empty rows are deleted once they outnumber the others."""
    execute = get_driver_connection(connection).execute
    sql = """DELETE FROM chunk_offsets WHERE chunk_id IN
             (SELECT id FROM chunks WHERE document_id IN (SELECT value FROM json_each(?)))"""
    execute(sql, [encode_json_list(document_ids)])
    sql = """UPDATE OR FAIL chunks SET document_id = 0, position = 0, tokens = x'', text = NULL
             WHERE document_id IN (SELECT value FROM json_each(?))"""
    empty_count = properties.get_property(connection, "empty_chunks", 0)
    empty_count += execute(sql, [encode_json_list(document_ids)]).rowcount
    if not execute("SELECT 1 FROM chunks WHERE document_id > 0 LIMIT 1 OFFSET ?", [empty_count]).fetchall():
        execute("DELETE FROM chunks WHERE document_id = 0")
        rewrite_table(connection, schema.chunks)
        empty_count = 0
    properties.set_property(connection, "empty_chunks", empty_count)


def scrub_tables(connection: Connection, has_deleted_words: bool) -> None:
    """Rewrite the tables that contain names and metadata, and `words` too if `has_deleted_words`."""
    rewrite_table(connection, schema.documents)
    rewrite_table(connection, schema.sources)
    if has_deleted_words:
        rewrite_table(connection, schema.words)


def rewrite_table(connection: Connection, table: Table) -> None:
    """Move the rows of `table` to new pages. The old pages are zeroed as they are freed.

    No row changes, so the user's triggers on `table` are dropped meanwhile instead of firing for every row.
    """
    sql = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) = ? ORDER BY rowid"
    triggers = fetch_rows(connection, sql, table.name)
    for name, _ in triggers:
        get_driver_connection(connection).execute(
            f"DROP TRIGGER {connection.dialect.identifier_preparer.quote_identifier(name)}"
        )
    with move_rows_to_copy(connection, table) as copy_name:
        connection.exec_driver_sql(f"INSERT OR FAIL INTO {table.name} SELECT * FROM {copy_name}")
    for _, definition in triggers:
        get_driver_connection(connection).execute(definition)


@contextmanager
def move_rows_to_copy(connection: Connection, table: Table) -> Iterator[str]:
    """Empty `table` into a copy and yield the copy's name. The caller inserts the rows to keep again."""
    copy_table = table.to_metadata(MetaData(), name="lexstore_scrubbed")
    # With the same indexes on both sides, SQLite copies rows without decoding them.
    for index in copy_table.indexes:
        index.name = f"{copy_table.name}_{index.name}"  # type: ignore[assignment]
    copy_table.create(connection)
    connection.exec_driver_sql(f"INSERT OR FAIL INTO {copy_table.name} SELECT * FROM {table.name}")
    connection.execute(table.delete())
    yield copy_table.name
    copy_table.drop(connection)
