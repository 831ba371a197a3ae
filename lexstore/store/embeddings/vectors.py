"""The table `vectors`, which has one row for each key of an embedding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise, repeat

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.limits import MAX_DIMENSION
from lexstore.store import schema, scrubbing
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection, insert_rows
from lexstore.store.embeddings.catalog import Embedding


def insert_vectors(
    connection: Connection,
    embedding_id: int,
    first_row: int,
    words: Sequence[str],
    matrix: np.ndarray,
    frequency: np.ndarray | None = None,
) -> None:
    """Store `matrix[i]` as the vector of `words[i]`, in row `first_row + i`."""
    blobs = (vector.tobytes() for vector in np.asarray(matrix, "<f4"))
    counts = repeat(None) if frequency is None else frequency.tolist()
    insert_rows(connection, schema.vectors, zip(repeat(embedding_id), count(first_row), words, counts, blobs))


def find_rows(connection: Connection, embedding: Embedding, words: Iterable[str]) -> dict[str, int]:
    """Return the row of each of `words` that is a key of `embedding`."""
    sql = """SELECT v.word, v.row FROM json_each(?) j
             CROSS JOIN vectors v ON v.embedding_id = ? AND v.word = j.value"""
    return dict(fetch_rows(connection, sql, encode_json_list(words), embedding.id))


def find_row(connection: Connection, embedding: Embedding, word: str) -> int | None:
    """Return the row of `word` in `embedding`, or None."""
    sql = "SELECT row FROM vectors WHERE embedding_id = ? AND word = ?"
    for (row,) in fetch_rows(connection, sql, embedding.id, word):
        return row
    return None


def find_keys_outside_vocabulary(connection: Connection, embedding: Embedding) -> dict[str, int]:
    """Return the row of each key of `embedding` that is not in the table `words`."""
    sql = """SELECT v.word FROM vectors v
             WHERE v.embedding_id = ? AND NOT EXISTS (SELECT 1 FROM words w WHERE w.word = v.word)"""
    return find_rows(connection, embedding, (word for (word,) in fetch_rows(connection, sql, embedding.id)))


def delete_rows(connection: Connection, keep_masks: dict[int, np.ndarray]) -> None:
    """Delete the rows outside each embedding id's mask in `keep_masks`, and renumber the rest from 0.

    The whole table is rewritten, so that no page retains a deleted key.
    """
    with scrubbing.move_rows_to_copy(connection, schema.vectors) as copy_name:
        sql = f"""INSERT OR FAIL INTO vectors SELECT embedding_id, row - ?, word, frequency, vector
                  FROM {copy_name} WHERE embedding_id = ? AND row >= ? AND row < ? ORDER BY row"""
        for embedding_id, size in fetch_rows(connection, "SELECT id, size FROM embeddings ORDER BY id"):
            if embedding_id in keep_masks:
                keep_mask = keep_masks[embedding_id]
                edges = [-1, *np.flatnonzero(~keep_mask).tolist(), len(keep_mask)]
            else:
                edges = [-1, size]
            row_ranges = enumerate(pairwise(edges))  # the index is the count of deleted rows before the range
            get_driver_connection(connection).executemany(
                sql, ((shift, embedding_id, start + 1, stop) for shift, (start, stop) in row_ranges)
            )


def validate_shape(connection: Connection, embedding: Embedding) -> None:
    """Raise `StoreError` if the shape of `embedding` contradicts its last vector or the file's length."""
    sql = "SELECT row + 1, length(vector) / 4 FROM vectors WHERE embedding_id = ? ORDER BY row DESC LIMIT 1"
    [(page_count,)] = fetch_rows(connection, "PRAGMA page_count")
    [(page_bytes,)] = fetch_rows(connection, "PRAGMA page_size")
    if not (
        fetch_rows(connection, sql, embedding.id) == [(embedding.size, embedding.dimension)]
        and 0 < embedding.dimension <= MAX_DIMENSION
        and 0 < 4 * embedding.size * embedding.dimension <= page_count * page_bytes
    ):
        raise _create_corruption_error(embedding)


def _create_corruption_error(embedding: Embedding) -> StoreError:
    return StoreError(f"the embedding {embedding.name!r} is damaged: drop it, or build or import it again")


def get_words_by_row(
    connection: Connection, embedding: Embedding, rows: Sequence[int] | np.ndarray
) -> list[str]:
    """Return the words in `rows` of `embedding`, in the same order."""
    sql = "SELECT v.word FROM json_each(?) j CROSS JOIN vectors v ON v.embedding_id = ? AND v.row = j.value"
    return [word for (word,) in fetch_rows(connection, sql, encode_json_list(rows), embedding.id)]


def read_frequencies(connection: Connection, embedding: Embedding) -> np.ndarray | None:
    """Return the training frequency of each row of `embedding`, or None if any is unknown."""
    rows = fetch_rows(
        connection, "SELECT frequency FROM vectors WHERE embedding_id = ? ORDER BY row", embedding.id
    )
    try:
        return (
            None
            if (None,) in rows
            else np.fromiter((frequency for (frequency,) in rows), np.int64, len(rows))
        )
    except (ValueError, OverflowError):
        raise _create_corruption_error(embedding) from None


def is_present(connection: Connection, embedding: Embedding) -> bool:
    """Return whether the store still has `embedding`, with the same identity and name."""
    sql = "SELECT identity, name FROM embeddings WHERE id = ?"
    return fetch_rows(connection, sql, embedding.id) == [(embedding.identity, embedding.name)]


def read_vectors(
    connection: Connection, embedding: Embedding, rows: Sequence[int] | np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the words and the read-only vectors in `rows` of `embedding`, in the same order."""
    sql = """SELECT v.word, v.vector FROM json_each(?) j
             CROSS JOIN vectors v ON v.embedding_id = ? AND v.row = j.value"""
    return _decode_rows(
        embedding, fetch_rows(connection, sql, encode_json_list(rows), embedding.id), len(rows)
    )


def iterate_vector_blocks(
    connection: Connection, embedding: Embedding, block_size: int = 4096
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield the words and read-only vectors of `embedding` in row order, `block_size` rows at a time."""
    sql = "SELECT CAST(word AS TEXT), vector FROM vectors WHERE embedding_id = ? ORDER BY row"
    cursor = get_driver_connection(connection).execute(sql, (embedding.id,))
    for first_row in range(0, embedding.size, block_size):
        yield _decode_rows(
            embedding, cursor.fetchmany(block_size), min(block_size, embedding.size - first_row)
        )


def _decode_rows(
    embedding: Embedding, rows: list[tuple[str, bytes]], expected_count: int
) -> tuple[list[str], np.ndarray]:
    try:
        data = b"".join([vector for _, vector in rows])
    except TypeError:  # SQLite allows a number or text in any column
        raise _create_corruption_error(embedding) from None
    if len(data) != 4 * expected_count * embedding.dimension:
        raise StoreError(
            f"the embedding {embedding.name!r} was replaced, dropped or damaged since it was opened: "
            f"open it again, or run {format_method('check')}"
        )
    return [word for word, _ in rows], np.frombuffer(data, "<f4").reshape(expected_count, embedding.dimension)
