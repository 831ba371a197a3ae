"""The words and pairs, numbered by rank. Unlike ids, ranks reveal nothing about the order of the text."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.progress import track_progress
from lexstore.store import properties
from lexstore.store.bulk import fetch_rows
from lexstore.store.corpus import pair_rows
from lexstore.store.corpus.words import Word, get_id_limit


def list_ranked_words(connection: Connection) -> list[Word]:
    """Return every word, in descending order of frequency and then in alphabetical order."""
    return list(map(Word._make, fetch_rows(connection, "SELECT * FROM words ORDER BY frequency DESC, word")))


def iterate_ranked_pairs(
    connection: Connection, words: list[Word]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield sorted blocks of (word ranks, context ranks, counts). A rank is an index into `words`."""
    word_ids = np.array([word.id for word in words], np.int64)
    ranks = np.zeros(get_id_limit(connection), np.int64)
    ranks[word_ids] = np.arange(len(word_ids))
    with track_progress("Exporting counts", properties.get_totals(connection).pairs, "pairs") as advance:
        for block in pair_rows.iterate_row_blocks(connection, word_ids):
            if block.counts.min() < 1 or block.context_ids.max() >= len(ranks):
                raise StoreError(
                    f"the store's counts are damaged: rebuild them with {format_method('recount')}"
                )
            word_ranks, context_ranks = (
                np.repeat(ranks[block.word_ids], block.lengths),
                ranks[block.context_ids],
            )
            order = np.argsort(word_ranks * len(word_ids) + context_ranks)
            yield word_ranks, context_ranks[order], block.counts[order]
            advance(len(word_ranks))
