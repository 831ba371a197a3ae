"""Reading and writing rows of `sources` and `documents`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, insert

from lexstore.store import schema, scrubbing
from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, get_driver_connection
from lexstore.store.corpus import postings
from lexstore.store.corpus.chunks import SEGMENT_BITS
from lexstore.store.metadata import column_index

_IN_LIST = "IN (SELECT value FROM json_each(?))"


class StoredDocument(NamedTuple):
    """The columns of a stored document that an ingest compares with an incoming one."""

    id: int
    name: str
    hash: bytes
    metadata: str


def find_source(connection: Connection, name: str) -> int | None:
    """Return the id of the source `name`, or None if it is not stored."""
    return fetch_scalar(connection, "SELECT (SELECT id FROM sources WHERE name = ?)", name)


def add_source(connection: Connection, name: str) -> int:
    """Insert the source `name` and return its id."""
    return connection.execute(insert(schema.sources).values(name=name)).lastrowid


def find_sources_by_prefix(connection: Connection, prefix: str) -> list[tuple[int, str]]:
    """Return the id and name of each source whose name starts with `prefix`."""
    sql = "SELECT id, name FROM sources WHERE name >= ? AND name < ?"
    return fetch_rows(connection, sql, prefix, prefix + "\U0010ffff")


def find_by_key(connection: Connection, source_id: int, key: str) -> StoredDocument | None:
    """Return the document of `source_id` that has `key`, or None."""
    sql = "SELECT id, name, hash, metadata FROM documents WHERE source_id = ? AND key = ?"
    rows = fetch_rows(connection, sql, source_id, key)
    return StoredDocument(*rows[0]) if rows else None


def find_by_hash(connection: Connection, content_hash: bytes) -> Iterable[tuple[int, str | None]]:
    """Yield the source id and key of each document that has `content_hash`."""
    return get_driver_connection(connection).execute(
        "SELECT source_id, key FROM documents WHERE hash = ?", (content_hash,)
    )


def find_by_names(connection: Connection, names: Sequence[str]) -> list[tuple[int, str]]:
    """Return the id and name of each document whose name is in `names`."""
    sql = f"SELECT id, name FROM documents WHERE name {_IN_LIST}"
    return fetch_rows(connection, sql, encode_json_list(names))


def list_source_documents(connection: Connection, source_ids: Iterable[int]) -> np.ndarray:
    """Return the ids of the documents that belong to `source_ids`."""
    cursor = get_driver_connection(connection).execute(
        f"SELECT id FROM documents WHERE source_id {_IN_LIST}", [encode_json_list(source_ids)]
    )
    return np.fromiter((document_id for (document_id,) in cursor), np.int64)


def get_names(connection: Connection, document_ids: Iterable[int] | np.ndarray) -> list[str]:
    """Return the name of each of `document_ids`, in the same order."""
    sql = "SELECT d.name FROM json_each(?) j LEFT JOIN documents d ON d.id = j.value"
    return [name for (name,) in fetch_rows(connection, sql, encode_json_list(document_ids))]


def find_similar_names(connection: Connection, fragment: str) -> list[str]:
    """Return up to three document names that contain `fragment`, ignoring letter case."""
    sql = "SELECT name FROM documents WHERE instr(lower(name), lower(?)) LIMIT 3"
    return [name for (name,) in fetch_rows(connection, sql, fragment)]


def get_next_id(connection: Connection) -> int:
    """Return the id that the next inserted document gets."""
    return fetch_scalar(
        connection, "SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'documents'"
    )


def relabel_document(connection: Connection, document_id: int, name: str, metadata: str) -> None:
    """Set the `name` and the JSON `metadata` of document `document_id`, whose text is unchanged."""
    sql = "UPDATE documents SET name = ?, metadata = ? WHERE id = ?"
    get_driver_connection(connection).execute(sql, (name, metadata, document_id))


def compute_state_term(content_hash: bytes) -> int:
    """Return the term for `content_hash` in the corpus's fingerprint, a sum of terms modulo 2**62."""
    return int.from_bytes(content_hash[:8], "little")


def delete_documents(connection: Connection, document_ids: np.ndarray) -> int:
    """Delete `document_ids` with their chunks and postings. Return the sum of their `compute_state_term`."""
    execute, id_list = get_driver_connection(connection).execute, encode_json_list(document_ids)
    state = sum(
        compute_state_term(content_hash)
        for (content_hash,) in execute(f"SELECT hash FROM documents WHERE id {_IN_LIST}", [id_list])
    )
    segments = fetch_rows(
        connection, f"SELECT DISTINCT id >> {SEGMENT_BITS} FROM chunks WHERE document_id {_IN_LIST}", id_list
    )
    scrubbing.clear_chunks(connection, document_ids)
    column_index.remove_from_columns(connection, document_ids)
    execute(f"DELETE FROM documents WHERE id {_IN_LIST}", [id_list])
    for (segment,) in segments:
        postings.rebuild_segment(connection, segment)
    return state


def delete_empty_sources(connection: Connection) -> None:
    """Delete the sources that have no document."""
    get_driver_connection(connection).execute(
        "DELETE FROM sources WHERE NOT EXISTS (SELECT 1 FROM documents WHERE source_id = sources.id)"
    )
