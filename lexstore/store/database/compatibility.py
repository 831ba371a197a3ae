"""Temporary tables that give a store of format 1 the current schema, without changing its file."""

import sqlite3

_TEMPORARY_TABLES_SQL = """
    CREATE TEMP TABLE chunk_offsets (chunk_id INTEGER PRIMARY KEY, token_offsets BLOB, sentence_ends BLOB);
    CREATE TEMP TABLE vector_changes (embedding_id INTEGER, "row" INTEGER, revision INTEGER);
    CREATE TEMP TABLE metadata_columns (heading TEXT, form TEXT, document_count INTEGER);
    CREATE TEMP TABLE metadata_values (document_id INTEGER, heading TEXT, value TEXT, alternative_value TEXT);
    CREATE TEMP TABLE metadata_changes (document_id INTEGER PRIMARY KEY, old_metadata TEXT);
"""


def create_missing_tables(connection: sqlite3.Connection) -> None:
    """Create the tables on a new read `connection`. SQLite resolves a name in `temp` before `main`."""
    connection.executescript(_TEMPORARY_TABLES_SQL)
