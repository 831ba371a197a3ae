"""Searching the keys of an embedding or, when it is None, the corpus's words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows
from lexstore.store.embeddings.catalog import Embedding


def _build_keys_subquery(embedding: Embedding | None) -> str:
    """Return a subquery of id, word and frequency for `embedding`, whose ids are its rows."""
    if embedding is None:
        return "(SELECT id, word, frequency FROM words)"
    return f"(SELECT row AS id, word, frequency FROM vectors WHERE embedding_id = {embedding.id:d})"


def filter_existing_keys(
    connection: Connection, embedding: Embedding | None, words: Iterable[str]
) -> list[str]:
    """Return those of `words` that are keys of `embedding`."""
    keys_sql = _build_keys_subquery(embedding)
    sql = f"SELECT k.word FROM json_each(?) j CROSS JOIN {keys_sql} k ON k.word = j.value"
    return [word for (word,) in fetch_rows(connection, sql, encode_json_list(words))]


def list_adjacent_keys(
    connection: Connection, embedding: Embedding | None, word: str, count_per_side: int
) -> list[str]:
    """Return `count_per_side` keys of `embedding` on each side of `word` in alphabetical order."""
    keys_sql = _build_keys_subquery(embedding)
    sql = f"SELECT CAST(word AS TEXT) FROM {keys_sql} WHERE word %s ? ORDER BY word %s LIMIT ?"
    queries = (sql % (">=", "ASC"), sql % ("<", "DESC"))
    return [key for query in queries for (key,) in fetch_rows(connection, query, word, count_per_side)]


def select_key_ids(connection: Connection, embedding: Embedding | None, condition: str) -> np.ndarray:
    """Return the ids of the keys of `embedding` that match the SQL `condition` on `word` and `frequency`."""
    rows = _select_keys(connection, embedding, condition, "id")
    return np.fromiter((key_id for (key_id,) in rows), np.int64, len(rows))


def list_most_frequent_keys(
    connection: Connection, embedding: Embedding | None, condition: str | None, limit: int | None
) -> list[tuple[int, str, int | None]]:
    """Return the id, word and frequency of up to `limit` keys that match the SQL `condition`.

    The keys of `embedding` are ordered by row, and corpus words by descending frequency.
    """
    order_sql = "frequency DESC, id" if embedding is None else "id"
    tail_sql = f"ORDER BY {order_sql} LIMIT {-1 if limit is None else limit:d}"
    return _select_keys(connection, embedding, condition or None, "*", tail_sql)


def _select_keys(
    connection: Connection,
    embedding: Embedding | None,
    condition: str | None,
    columns_sql: str,
    tail_sql: str = "",
) -> list[Any]:
    """Return `columns_sql` of the keys of `embedding` that meet `condition`, or of all if that is None."""
    if condition is None:
        return fetch_rows(
            connection, f"SELECT {columns_sql} FROM {_build_keys_subquery(embedding)} {tail_sql}"
        )
    from lexstore.store.conditions.word_condition import select_keys

    return select_keys(connection, _build_keys_subquery(embedding), condition, columns_sql, tail_sql)
