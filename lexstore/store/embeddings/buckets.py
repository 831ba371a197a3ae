"""The vectors of a FastText embedding's character n-grams, keyed by bucket number."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from sqlalchemy import Connection

from lexstore.store import schema
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection, insert_rows


def insert_buckets(
    connection: Connection, embedding_id: int, bucket_numbers: np.ndarray, matrix: np.ndarray
) -> None:
    """Store `matrix[i]` as the vector of bucket `bucket_numbers[i]` of embedding `embedding_id`."""
    blobs = (row.tobytes() for row in np.asarray(matrix, "<f4"))
    insert_rows(connection, schema.buckets, zip(repeat(embedding_id), bucket_numbers.tolist(), blobs))


def read_buckets(
    connection: Connection, embedding_id: int, bucket_numbers: Iterable[int]
) -> dict[int, bytes]:
    """Return the little-endian float32 vector of each of `bucket_numbers` that `embedding_id` stores."""
    sql = """SELECT b.bucket, CAST(b.vector AS BLOB) FROM json_each(?) j
             CROSS JOIN buckets b ON b.embedding_id = ? AND b.bucket = j.value"""
    return dict(fetch_rows(connection, sql, encode_json_list(bucket_numbers), embedding_id))


def delete_buckets(connection: Connection, embedding_id: int, bucket_numbers: Iterable[int]) -> None:
    """Delete the vectors of `bucket_numbers` from embedding `embedding_id`."""
    sql = "DELETE FROM buckets WHERE embedding_id = ? AND bucket IN (SELECT value FROM json_each(?))"
    get_driver_connection(connection).execute(sql, (embedding_id, encode_json_list(bucket_numbers)))
