"""The buckets and arrays that remain when an embedding is restricted to some of its rows.

`keep_mask` is a boolean array with one element for each row of the embedding.
"""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import get_driver_connection
from lexstore.store.embeddings import vectors
from lexstore.store.embeddings.catalog import Embedding

# The svd arrays that have one entry for each of the embedding's first rows, and the axis of those entries.
ROW_AXIS_BY_ARRAY = {"contexts": 1, "survival": 0}


def select_array_rows(name: str, array: np.ndarray, keep_mask: np.ndarray) -> np.ndarray:
    """Return `array` without the entries of the rows outside `keep_mask`, if array `name` has any."""
    axis = ROW_AXIS_BY_ARRAY.get(name)
    return array if axis is None else array.compress(keep_mask[: array.shape[axis]], axis)


def find_unused_buckets(connection: Connection, embedding: Embedding, keep_mask: np.ndarray) -> set[int]:
    """Return the FastText buckets that only the words outside `keep_mask` use."""
    if not embedding.parameters.get("buckets") or keep_mask.all():
        return set()
    from gensim.models.fasttext import ft_ngram_hashes

    settings = [embedding.parameters[name] for name in ("min_n", "max_n", "buckets")]
    unused_buckets: set[int] = set()
    for word in vectors.get_words_by_row(connection, embedding, np.flatnonzero(~keep_mask)):
        unused_buckets.update(ft_ngram_hashes(word, *settings))
    for word in vectors.get_words_by_row(connection, embedding, np.flatnonzero(keep_mask)):
        unused_buckets.difference_update(ft_ngram_hashes(word, *settings))
    return unused_buckets


def iterate_vector_rows(
    connection: Connection, embedding: Embedding
) -> Iterator[tuple[str, int | None, bytes]]:
    """Return an iterator over the word, frequency and encoded vector of each row of `embedding`, in order."""
    sql = "SELECT word, frequency, vector FROM vectors WHERE embedding_id = ? ORDER BY row"
    return get_driver_connection(connection).execute(sql, [embedding.id])


def iterate_bucket_rows(connection: Connection, embedding: Embedding) -> Iterator[tuple[int, bytes]]:
    """Return an iterator over the number and encoded vector of each bucket of `embedding`, in order."""
    sql = "SELECT bucket, vector FROM buckets WHERE embedding_id = ? ORDER BY bucket"
    return get_driver_connection(connection).execute(sql, [embedding.id])
