"""Reading the corpus's vocabulary."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, parse_integers


class Word(NamedTuple):
    """A row of `words`. `pair_total` is None for a pruned word."""

    id: int
    word: str
    frequency: int
    pair_total: int | None


def find_words(connection: Connection, words: Iterable[str]) -> dict[str, Word]:
    """Return the row of each of `words` that the corpus contains in exactly that spelling."""
    sql = "SELECT w.* FROM json_each(?) j CROSS JOIN words w ON w.word = j.value"
    valid_words = (word for word in words if "\0" not in word)  # older SQLites end a JSON string there
    matches = map(Word._make, fetch_rows(connection, sql, encode_json_list(valid_words)))
    return {match.word: match for match in matches}


def get_words_by_id(connection: Connection, word_ids: Iterable[int] | np.ndarray) -> list[str]:
    """Return the word of each of `word_ids`, in the same order."""
    sql = "SELECT w.word FROM json_each(?) j LEFT JOIN words w ON w.id = j.value"
    return [word for (word,) in fetch_rows(connection, sql, encode_json_list(word_ids))]


def get_id_limit(connection: Connection) -> int:
    """Return the highest word id plus one. Removing documents leaves gaps among the ids."""
    [(limit,)] = fetch_rows(connection, "SELECT coalesce(max(id), 0) + 1 FROM words")
    # Callers allocate arrays of this length.
    if limit > 1 << 26 and limit > 1000 * fetch_scalar(connection, "SELECT count(*) FROM words"):
        raise StoreError("the store's word ids are damaged: restore it from a copy or build it again")
    return limit


def read_paired_words(connection: Connection) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ids, frequencies and pair totals of the unpruned words, most frequent first."""
    sql = """SELECT group_concat(id), group_concat(frequency), group_concat(pair_total)
             FROM words WHERE pair_total IS NOT NULL"""
    [columns] = fetch_rows(connection, sql)
    word_ids, frequencies, pair_totals = map(parse_integers, columns)
    order = np.lexsort((word_ids, -frequencies))
    return word_ids[order], frequencies[order], pair_totals[order]
