"""Reading rows of `pairs` as arrays."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection
from lexstore.store.corpus import words

# `group_concat` takes rows in the order of the scan, and an index of the user's would change that order.
PAIRS_IN_KEY_ORDER = "pairs INDEXED BY sqlite_autoindex_pairs_1"


class PairRows(NamedTuple):
    """Rows as parallel arrays: word `word_ids[i]` has the next `lengths[i]` contexts and counts."""

    word_ids: np.ndarray
    lengths: np.ndarray
    context_ids: np.ndarray
    counts: np.ndarray


def iterate_row_blocks(
    connection: Connection,
    word_ids: Iterable[int] | np.ndarray,
    lower_triangle: bool = False,
    block_bytes: int = 1 << 19,
) -> Iterator[PairRows]:
    """Yield the non-empty rows of `word_ids` in that order, in blocks of about `block_bytes`.

    With `lower_triangle`, each row ends at the word's own id. The table is symmetric, so that loses nothing.
    """
    # SQLite joins a row into one string, count and id in one number, far faster than Python can step it.
    sql = f"""SELECT j.value, (
                  SELECT group_concat(count - 1 << :bits | context_id) FROM {PAIRS_IN_KEY_ORDER}
                  WHERE word_id = j.value {"AND context_id <= j.value" if lower_triangle else ""}
              ) FROM json_each(:ids) j"""
    context_bits = words.get_id_limit(connection).bit_length()
    cursor = get_driver_connection(connection).execute(
        sql, {"ids": encode_json_list(word_ids), "bits": context_bits}
    )
    while True:
        block_word_ids, texts, byte_count = [], [], 0
        for word_id, text in cursor:
            if text:
                block_word_ids.append(word_id)
                texts.append(text)
                byte_count += len(text)
                if byte_count >= block_bytes:
                    break
        if not block_word_ids:
            return
        packed = np.fromstring(",".join(texts), np.int64, sep=",")
        lengths = np.array([text.count(",") + 1 for text in texts])
        yield PairRows(
            np.array(block_word_ids), lengths, packed & (1 << context_bits) - 1, (packed >> context_bits) + 1
        )


def read_row(connection: Connection, word_id: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted context ids of `word_id`, and their counts."""
    for block in iterate_row_blocks(connection, [word_id]):
        return block.context_ids, block.counts
    return np.zeros(0, np.int64), np.zeros(0, np.int64)


def get_counts_version(connection: Connection) -> tuple[object, ...]:
    """Return a tuple that changes whenever the counts or the words' ids do."""
    sql = """SELECT value FROM properties WHERE name IN ('settings', 'totals', 'edited')
             UNION ALL SELECT max(id) FROM documents"""
    return tuple(value for (value,) in fetch_rows(connection, sql))
