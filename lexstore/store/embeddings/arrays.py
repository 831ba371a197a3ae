"""Named numeric arrays that belong to an embedding."""

import json

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, get_driver_connection, insert_rows

_PART_BYTES = 1 << 20
_DTYPES = ("<f2", "<f4", "<f8", "<i4", "<i8", "<u4", "|u1", "|i1")


def write_array(connection: Connection, embedding_id: int, name: str, array: np.ndarray) -> None:
    """Store `array`, of one or more dimensions, under `name` for embedding `embedding_id`."""
    dtype, shape = array.dtype.newbyteorder("<"), json.dumps(array.shape)
    rows_per_part = max(1, _PART_BYTES // max(1, array[:1].nbytes))
    for first_row in range(0, max(len(array), 1), rows_per_part):
        data = array[first_row : first_row + rows_per_part].astype(dtype, copy=False).tobytes()
        insert_rows(connection, schema.arrays, [(embedding_id, name, first_row, dtype.str, shape, data)])


def replace_array(connection: Connection, embedding_id: int, name: str, array: np.ndarray) -> None:
    """Store `array` as the array `name` of embedding `embedding_id`, replacing any previous one."""
    get_driver_connection(connection).execute(
        "DELETE FROM arrays WHERE embedding_id = ? AND name = ?", (embedding_id, name)
    )
    write_array(connection, embedding_id, name, array)


def list_names(connection: Connection, embedding_id: int) -> list[str]:
    """Return the names of the arrays of embedding `embedding_id`."""
    sql = "SELECT DISTINCT name FROM arrays WHERE embedding_id = ?"
    return [name for (name,) in fetch_rows(connection, sql, embedding_id)]


def read_array(connection: Connection, embedding_id: int, name: str) -> np.ndarray | None:
    """Return the array `name` of embedding `embedding_id`, or None if it has none."""
    sql = """SELECT dtype, shape, CAST(data AS BLOB) FROM arrays
             WHERE embedding_id = ? AND name = ? ORDER BY first_row"""
    data, dtype, shape = bytearray(), None, ""
    for part_dtype, part_shape, part_data in get_driver_connection(connection).execute(
        sql, (embedding_id, name)
    ):
        dtype, shape = part_dtype, part_shape
        data += part_data
    if dtype is None:
        return None
    try:
        return np.frombuffer(data, _DTYPES[_DTYPES.index(dtype)]).reshape(json.loads(shape))
    except (ValueError, TypeError, RecursionError) as error:
        raise StoreError(f"the stored array {name!r} is damaged: build its embedding again") from error
