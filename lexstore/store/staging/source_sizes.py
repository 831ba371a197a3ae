"""SQL on the sizes of stored sources and wiki pages, for comparing them with new text."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection


def get_source_ids(connection: Connection, document_ids: np.ndarray) -> np.ndarray:
    """Return the source id of each of `document_ids`, in the same order."""
    sql = "SELECT d.source_id FROM json_each(?) j CROSS JOIN documents d ON d.id = j.value"
    return np.array(fetch_rows(connection, sql, encode_json_list(document_ids)), np.int64).ravel()


def count_source_tokens(connection: Connection, source_ids: Iterable[int]) -> dict[int, int]:
    """Return the total token count of each of `source_ids` that has documents."""
    sql = """SELECT source_id, sum(tokens) FROM documents
             WHERE source_id IN (SELECT value FROM json_each(?)) GROUP BY 1"""
    return dict(fetch_rows(connection, sql, encode_json_list(source_ids)))


def iterate_page_parts(
    connection: Connection, document_ids: Iterable[int]
) -> Iterator[tuple[int, str, object, str | None, int]]:
    """Yield the id, source name, metadata `id`, key and token count of each of `document_ids`."""
    sql = """SELECT d.id, s.name, json_extract(d.metadata, '$.id'), d.key, d.tokens
             FROM json_each(?) j CROSS JOIN documents d ON d.id = j.value
             JOIN sources s ON s.id = d.source_id"""
    return get_driver_connection(connection).execute(sql, (encode_json_list(document_ids),))
