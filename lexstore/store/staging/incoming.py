"""Temporary tables that compare the documents of one ingest with the stored ones in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, get_driver_connection
from lexstore.store.corpus.documents import StoredDocument

_BUFFER_ROWS = 2000
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_SCHEMA = (
    "CREATE TEMP TABLE incoming_added (input_index, hash, size)",
    "CREATE TEMP TABLE incoming_deferred (input_index, hash, size, key, spool_offset)",
    "CREATE INDEX temp.deferred_by_input ON incoming_deferred (input_index, hash)",
    "CREATE INDEX temp.deferred_by_key ON incoming_deferred (key)",
    "CREATE TEMP TABLE incoming_unmatched (id INTEGER PRIMARY KEY, source_id, key, hash)",
    "CREATE INDEX temp.unmatched_by_key ON incoming_unmatched (source_id, key)",
    "CREATE INDEX temp.unmatched_by_hash ON incoming_unmatched (source_id, hash)",
)


class HashTable:
    """The input index, content hash and size in bytes of documents. Inserts are buffered."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._buffer: list[tuple[Any, ...]] = []

    def insert_row(self, *values: Any) -> None:
        """Add a row of `values`, in the order of the table's columns."""
        self._buffer.append(values)
        if len(self._buffer) >= _BUFFER_ROWS:
            self._flush_rows()

    def iterate_shared_hashes(self) -> Iterator[tuple[bytes, bool, int, int, int]]:
        """Yield the occurrences of each hash that is stored or is in several inputs, ordered by hash.

        A row is (hash, is_input, source id or input index, document count, size). Sources precede inputs.
        """
        return self._execute_query(
            f"""WITH shared AS (
                    SELECT hash FROM {self._name} t GROUP BY hash HAVING min(input_index) < max(input_index)
                    OR EXISTS (SELECT 1 FROM documents d WHERE d.hash = t.hash))
                SELECT hash, 0, source_id, count(*), 0 FROM documents WHERE hash IN shared GROUP BY 1, 3
                UNION ALL
                SELECT hash, 1, input_index, count(*), max(size) FROM {self._name} WHERE hash IN shared
                GROUP BY 1, 3 ORDER BY 1, 2, 3"""
        )

    def iterate_input_totals(self) -> Iterator[tuple[int, int, int]]:
        """Yield each input's index, its number of distinct texts, and their total size."""
        return self._execute_query(
            f"""SELECT input_index, count(*), sum(size) FROM (
                    SELECT input_index, max(size) AS size FROM {self._name} GROUP BY input_index, hash)
                GROUP BY 1"""
        )

    def _execute_query(self, sql: str, *parameters: Any) -> Any:
        self._flush_rows()
        return get_driver_connection(self._connection).execute(sql, parameters)

    def _flush_rows(self) -> None:
        if self._buffer:
            placeholders = ", ".join("?" * len(self._buffer[0]))
            sql = f"INSERT INTO {self._name} VALUES ({placeholders})"
            get_driver_connection(self._connection).executemany(sql, self._buffer)
            self._buffer.clear()


class AddedTable(HashTable):
    """The documents whose text this ingest counts."""

    def find_readded_documents(self, document_ids: Iterable[int]) -> list[tuple[int, int]]:
        """Return the id and size of each of `document_ids` whose text is added as often as it is listed."""
        return self._execute_query(
            f"""WITH listed AS (SELECT id, hash, count(*) OVER (PARTITION BY hash) AS copies
                                FROM documents WHERE id {_IN_LIST})
                SELECT id, size FROM (SELECT hash, count(*) AS copies, max(size) AS size FROM {self._name}
                                      GROUP BY hash) JOIN listed USING (hash, copies)""",
            encode_json_list(document_ids),
        ).fetchall()


class DeferredTable(HashTable):
    """The documents that are matched after all input is read, with their keys and spool offsets."""

    def count_unmatched_texts(self, input_index: int, source_id: int) -> int:
        """Count the deferred documents of `input_index` whose text is unmatched as often in `source_id`."""
        return self._execute_query(
            f"""SELECT total(copies) FROM (SELECT hash, count(*) AS copies FROM {self._name}
                                           WHERE input_index = ? GROUP BY hash) t
                WHERE copies = (SELECT count(*) FROM incoming_unmatched u
                                WHERE u.source_id = ? AND u.hash = +t.hash)""",
            input_index,
            source_id,
        ).fetchone()[0]

    def has_shared_text(self, input_index: int, source_id: int) -> bool:
        """Return whether a document of `source_id` has the text of a deferred document of `input_index`."""
        sql = f"""SELECT 1 FROM documents d
                  CROSS JOIN {self._name} t ON t.input_index = ? AND t.hash = +d.hash
                  WHERE d.source_id = ? LIMIT 1"""
        return bool(self._execute_query(sql, input_index, source_id).fetchall())

    def compare_by_key(self, input_index: int, source_ids: Iterable[int]) -> list[tuple[int, float]]:
        """Return each of `source_ids` that shares keys with `input_index`, and their agreement.

        Agreement is the fraction of distinct text, by size, that has the same keys in both. It is also at
        least 0.25 if half of the distinct texts do, and 0.75 if three quarters do.
        A text that agrees under only some of its keys is a coincidence of repeated rows, and does not count.
        """
        return self._execute_query(
            f"""SELECT source_id, max(total(agrees * size) / max(1, total(size)), 2 * avg(agrees) - 0.75)
                FROM (
                    SELECT d.source_id, avg(d.hash = t.hash) >= 0.9 AS agrees, max(t.size) AS size
                    FROM documents d CROSS JOIN {self._name} t INDEXED BY deferred_by_key ON t.key = +d.key
                    WHERE d.source_id {_IN_LIST} AND t.input_index = ? GROUP BY d.source_id, t.hash)
                GROUP BY 1""",
            encode_json_list(source_ids),
            input_index,
        ).fetchall()


class IncomingTables:
    """The temporary tables of one ingest. Call `drop_tables` before the transaction commits."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        for statement in _SCHEMA:
            get_driver_connection(connection).execute(statement)
        self.added = AddedTable(connection, "incoming_added")
        self.deferred = DeferredTable(connection, "incoming_deferred")

    def add_unmatched(self, document_ids: np.ndarray) -> None:
        """Make the stored documents `document_ids` available to `claim_unmatched`."""
        sql = f"""INSERT INTO incoming_unmatched
                  SELECT id, source_id, key, hash FROM documents WHERE id {_IN_LIST}"""
        get_driver_connection(self._connection).execute(sql, [encode_json_list(document_ids)])

    def count_unmatched(self, source_id: int) -> int:
        """Return the number of unclaimed documents of `source_id`."""
        sql = "SELECT count(*) FROM incoming_unmatched WHERE source_id = ?"
        return fetch_scalar(self._connection, sql, source_id)

    def claim_unmatched_document(
        self, source_ids: list[int], column: str, value: str | bytes
    ) -> StoredDocument | None:
        """Take one unclaimed document of `source_ids` whose `column`, "key" or "hash", equals `value`."""
        sql = f"""SELECT d.id, d.name, d.hash, d.metadata
                  FROM incoming_unmatched u INDEXED BY unmatched_by_{column} CROSS JOIN documents d USING (id)
                  WHERE u.source_id {_IN_LIST} AND u.{column} = ? LIMIT 1"""
        for row in fetch_rows(self._connection, sql, encode_json_list(source_ids), value):
            document = StoredDocument(*row)
            get_driver_connection(self._connection).execute(
                "DELETE FROM incoming_unmatched WHERE id = ?", (document.id,)
            )
            return document
        return None

    def drop_tables(self) -> None:
        """Delete the temporary tables."""
        for name in ("added", "deferred", "unmatched"):
            get_driver_connection(self._connection).execute(f"DROP TABLE temp.incoming_{name}")
