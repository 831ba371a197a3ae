"""SQL on sources: their names, and which source and key each document has."""

from collections.abc import Iterable

from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, get_driver_connection


def get_next_id(connection: Connection) -> int:
    """Return the id that the next source gets."""
    return fetch_scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM sources")


def get_name(connection: Connection, source_id: int) -> str:
    """Return the name of the source `source_id`."""
    return fetch_scalar(connection, "SELECT name FROM sources WHERE id = ?", source_id)


def list_non_ascii_names(connection: Connection) -> list[tuple[int, str]]:
    """Return the id and name of each source whose name has a non-ASCII character."""
    return fetch_rows(
        connection, "SELECT id, name FROM sources WHERE length(name) < length(CAST(name AS BLOB))"
    )


def rename_source(connection: Connection, source_id: int, old_name: str, new_name: str) -> None:
    """Replace `old_name` with `new_name` in the source and at the start of its documents' names."""
    execute = get_driver_connection(connection).execute
    execute("UPDATE sources SET name = ? WHERE id = ?", (new_name, source_id))
    execute(
        """UPDATE documents SET name = :new || substr(name, length(:old) + 1)
           WHERE source_id = :id AND substr(name, 1, length(:old)) = :old""",
        {"old": old_name, "new": new_name, "id": source_id},
    )


def count_documents(connection: Connection, source_id: int) -> int:
    """Return the number of documents that the source `source_id` has."""
    return fetch_scalar(connection, "SELECT count(*) FROM documents WHERE source_id = ?", source_id)


def get_first_key(connection: Connection, source_id: int) -> str | None:
    """Return the lowest key among the documents of the source `source_id`."""
    return fetch_scalar(connection, "SELECT min(key) FROM documents WHERE source_id = ?", source_id)


def get_token_count(connection: Connection, document_id: int) -> int:
    """Return the number of tokens in the document `document_id`."""
    return fetch_scalar(connection, "SELECT tokens FROM documents WHERE id = ?", document_id)


def has_hash(connection: Connection, content_hash: bytes) -> bool:
    """Return whether any stored document has `content_hash`."""
    return bool(fetch_rows(connection, "SELECT 1 FROM documents WHERE hash = ? LIMIT 1", content_hash))


def find_by_key_and_hash(connection: Connection, source_id: int, key: str, content_hash: bytes) -> list[int]:
    """Return the ids of the documents of `source_id` that have both `key` and `content_hash`."""
    sql = "SELECT id FROM documents WHERE source_id = ? AND key = ? AND +hash = ?"
    return [document_id for (document_id,) in fetch_rows(connection, sql, source_id, key, content_hash)]


def move_document(connection: Connection, document_id: int, source_id: int, key: str | None) -> bool:
    """Assign the document `document_id` to `source_id` under `key`. Return whether its source changed."""
    [(old_source_id, old_key)] = fetch_rows(
        connection, "SELECT source_id, key FROM documents WHERE id = ?", document_id
    )
    if (old_source_id, old_key) != (source_id, key):
        sql = "UPDATE documents SET source_id = ?, key = ? WHERE id = ?"
        get_driver_connection(connection).execute(sql, (source_id, key, document_id))
    return old_source_id != source_id


def prefix_keys(connection: Connection, document_ids: Iterable[int], prefix: str) -> None:
    """Prepend `prefix` to the key of each of `document_ids`, which frees that key for another document."""
    sql = "UPDATE documents SET key = ? || key WHERE id IN (SELECT value FROM json_each(?))"
    get_driver_connection(connection).execute(sql, (prefix, encode_json_list(document_ids)))


def are_file_versions(connection: Connection, document_ids: Iterable[int]) -> bool:
    """Return whether `document_ids` all belong to one source and have its name, as versions of a file do."""
    sql = """SELECT count(DISTINCT s.id) = 1 AND min(d.name = s.name AND d.key IS NOT NULL)
             FROM json_each(?) j CROSS JOIN documents d ON d.id = j.value
             JOIN sources s ON s.id = d.source_id"""
    return bool(fetch_scalar(connection, sql, encode_json_list(document_ids)))


def has_split_text(connection: Connection) -> bool:
    """Return whether any stored chunk was split by the built-in tokeniser."""
    return bool(fetch_rows(connection, "SELECT 1 FROM chunks WHERE +document_id AND NOT given LIMIT 1"))
