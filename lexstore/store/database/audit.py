"""The queries of the integrity check, `Store.check`."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Column, Connection

from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, fetch_scalar, get_driver_connection
from lexstore.store.embeddings.catalog import Embedding

_SQLITE_TYPES = {int: "integer", bool: "integer", str: "text", bytes: "blob"}


def find_file_error(connection: Connection) -> str:
    """Describe the first error in the file's pages or in the type of a value, or return an empty string."""
    [(result,)] = fetch_rows(connection, "PRAGMA integrity_check(1)")
    if result != "ok":
        return " ".join(result.split())
    for table in schema.metadata.tables.values():
        if table is not schema.pairs:  # each of its many rows is compared with the stream
            cases = " ".join(
                f"WHEN {_build_invalid_value_test(column)} THEN '{column.name}'" for column in table.columns
            )
            sql = f"SELECT CASE {cases} END AS invalid FROM {table.name} WHERE invalid IS NOT NULL LIMIT 1"
            for (column_name,) in fetch_rows(connection, sql):
                return f"{table.name}.{column_name} holds a value of the wrong kind"
    return ""


def _build_invalid_value_test(column: Column) -> str:
    """Return an SQL test for values that lexstore never writes to `column`, which SQLite would allow."""
    name, sqlite_type = f'"{column.name}"', _SQLITE_TYPES[column.type.python_type]
    condition = f"typeof({name}) NOT IN ('null', '{sqlite_type}')"
    if column is schema.documents.c.metadata:
        return f"{condition} OR NOT json_valid({name}) OR json_type({name}) != 'object'"
    return f"{condition} OR {name} < 0" if sqlite_type == "integer" else condition


def count_table_rows(connection: Connection) -> dict[str, int]:
    """Return the actual row counts of `documents`, `words` and `pairs`, by table name."""
    return {
        name: fetch_scalar(connection, f"SELECT count(*) FROM {name}")
        for name in ("documents", "words", "pairs")
    }


def iterate_word_counts(connection: Connection) -> Iterator[np.ndarray]:
    """Yield `words` in blocks, each an array of three rows: word ids, frequencies and pair totals."""
    cursor = get_driver_connection(connection).execute(
        "SELECT id, frequency, coalesce(pair_total, 0) FROM words"
    )
    while rows := cursor.fetchmany(1 << 15):
        yield np.array(rows, np.int64).T


def read_postings(connection: Connection, segment: int) -> list[tuple[int, int, bytes]]:
    """Return the stored `postings` rows of `segment`, in key order."""
    return fetch_rows(connection, "SELECT * FROM postings WHERE segment = ? ORDER BY last_word_id", segment)


def get_document_id_limit(connection: Connection) -> int:
    """Return the highest document id in `documents` or `chunks`, plus one."""
    sql = """SELECT 1 + max((SELECT coalesce(max(id), 0) FROM documents),
                            (SELECT coalesce(max(document_id), 0) FROM chunks))"""
    return fetch_scalar(connection, sql)


def find_length_mismatch(connection: Connection, lengths: np.ndarray) -> str | None:
    """Return the name of a document whose token count is not `lengths[id]`, or None."""
    cursor = get_driver_connection(connection).execute("SELECT id, tokens, name FROM documents")
    return next(
        (name for document_id, token_count, name in cursor if lengths[document_id] != token_count), None
    )


def find_vectors_error(connection: Connection, embedding: Embedding) -> str:
    """Describe the missing or malformed vectors of `embedding`, or return an empty string."""
    sql = """SELECT count(*), count(CASE WHEN row BETWEEN 0 AND ? AND length(vector) = ? THEN 1 END)
             FROM vectors WHERE embedding_id = ?"""
    [(row_count, valid_count)] = fetch_rows(
        connection, sql, embedding.size - 1, 4 * embedding.dimension, embedding.id
    )
    if row_count == valid_count == embedding.size:
        return ""
    return f"{valid_count:,} of its {embedding.size:,} vectors are valid"
