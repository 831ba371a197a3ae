"""Looking up selected pair counts and pair totals, as arrays."""

import numpy as np
from sqlalchemy import Connection

from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, parse_integers


def get_pair_counts(connection: Connection, word_id: int, context_ids: np.ndarray) -> np.ndarray:
    """Return the count of `word_id` with each of `context_ids`, or 0 where there is no pair."""
    sql = "SELECT count FROM pairs WHERE context_id = j.value AND word_id = ?"
    return _look_up_integers(connection, sql, context_ids, word_id)


def find_frequent_contexts(
    connection: Connection, word_id: int, min_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and counts of the contexts that `word_id` has at least `min_count` times."""
    sql = "SELECT group_concat(context_id), group_concat(count) FROM pairs WHERE word_id = ? AND count >= ?"
    [(ids, counts)] = fetch_rows(connection, sql, word_id, min_count)
    return parse_integers(ids), parse_integers(counts)


def get_pair_totals(connection: Connection, word_ids: np.ndarray) -> np.ndarray:
    """Return the pair total of each of `word_ids`, with 0 for a pruned word."""
    return _look_up_integers(connection, "SELECT pair_total FROM words WHERE id = j.value", word_ids)


def _look_up_integers(connection: Connection, subquery: str, ids: np.ndarray, *parameters: int) -> np.ndarray:
    """Return the result of `subquery`, or 0, for each of `ids`, which it reads as `j.value`."""
    sql = f"SELECT group_concat(coalesce(({subquery}), 0)) FROM json_each(?) j"
    return parse_integers(fetch_scalar(connection, sql, *parameters, encode_json_list(ids)))
