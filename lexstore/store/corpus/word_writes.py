"""Writing `words`."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import Connection, case, delete, update

from lexstore.store import schema
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection, insert_rows

WORDS_PER_STATEMENT = 1 << 15


def split_batches(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield slices of `values` that are small enough to convert to Python objects."""
    return (
        values[start : start + WORDS_PER_STATEMENT] for start in range(0, len(values), WORDS_PER_STATEMENT)
    )


def find_word_ids(connection: Connection, words: Sequence[str]) -> list[int]:
    """Return the id of each of `words`, or 0 for a word that is not stored."""
    sql = "SELECT coalesce(w.id, 0) FROM json_each(?) j LEFT JOIN words w ON w.word = j.value"
    return [word_id for (word_id,) in fetch_rows(connection, sql, encode_json_list(words))]


def filter_paired_ids(connection: Connection, word_ids: np.ndarray) -> list[int]:
    """Return those of `word_ids` that are stored and not pruned."""
    sql = "SELECT w.id FROM json_each(?) j CROSS JOIN words w ON w.id = j.value WHERE pair_total IS NOT NULL"
    return [word_id for (word_id,) in fetch_rows(connection, sql, encode_json_list(word_ids))]


def insert_words(
    connection: Connection,
    word_ids: np.ndarray,
    words: list[str],
    frequencies: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Insert `words` with their `word_ids`, `frequencies` and pair `totals`, negative for a pruned word."""
    pair_totals = [None if total < 0 else total for total in totals.tolist()]
    insert_rows(
        connection,
        schema.words,
        zip(word_ids.tolist(), words, frequencies.tolist(), pair_totals, strict=True),
    )


def add_word_counts(
    connection: Connection, word_ids: np.ndarray, frequencies: np.ndarray, totals: np.ndarray
) -> None:
    """Add `frequencies` and pair `totals` to those of the stored words `word_ids`."""
    rows = (
        (word_id, "", *increments)
        for word_id, *increments in zip(word_ids.tolist(), frequencies.tolist(), totals.tolist(), strict=True)
    )
    conflict_clause = """ON CONFLICT (id) DO UPDATE SET
             frequency = frequency + excluded.frequency, pair_total = pair_total + excluded.pair_total"""
    insert_rows(connection, schema.words, rows, conflict_clause)


def reset_pair_totals(connection: Connection, prune: int | None) -> None:
    """Zero every pair total. With `prune`, a minimum frequency, also select the unpruned words again."""
    words = schema.words
    is_paired = words.c.pair_total.is_not(None) if prune is None else words.c.frequency >= prune
    connection.execute(update(words).values(pair_total=case((is_paired, 0))))
    if prune is not None:
        connection.execute(delete(schema.absent_words))


def delete_unused_words(connection: Connection, word_ids: np.ndarray, record_absent_words: bool) -> int:
    """Delete those of `word_ids` whose frequency is 0, and return their number.

    With `record_absent_words`, the hashes of the unpruned ones are inserted into `schema.absent_words`.
    """
    unused_sql = "FROM words WHERE id IN (SELECT value FROM json_each(?)) AND frequency = 0"
    if record_absent_words:
        paired_words = fetch_rows(
            connection, f"SELECT word {unused_sql} AND pair_total IS NOT NULL", encode_json_list(word_ids)
        )
        insert_rows(
            connection,
            schema.absent_words,
            [(_hash_word(word),) for (word,) in paired_words],
            "ON CONFLICT DO NOTHING",
        )
    return (
        get_driver_connection(connection)
        .execute(f"DELETE {unused_sql}", [encode_json_list(word_ids)])
        .rowcount
    )


def has_unpruned_vocabulary(connection: Connection) -> bool:
    """Return whether an earlier ingest has fixed the unpruned vocabulary of a pruned store."""
    return bool(fetch_rows(connection, "SELECT 1 FROM words UNION ALL SELECT 1 FROM absent_words LIMIT 1"))


def are_in_unpruned_vocabulary(connection: Connection, words: Sequence[str]) -> list[bool]:
    """Return whether each of the new `words` is in `absent_words`, and so in the unpruned vocabulary."""
    if not fetch_rows(connection, "SELECT 1 FROM absent_words LIMIT 1"):
        return [False] * len(words)
    return [
        bool(fetch_rows(connection, "SELECT 1 FROM absent_words WHERE hash = ?", _hash_word(word)))
        for word in words
    ]


def _hash_word(word: str) -> bytes:
    return hashlib.sha256(word.encode()).digest()[:12]
