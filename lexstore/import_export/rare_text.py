"""Finding the words, phrase keys and pairs that are too rare to leave the store by default."""

from collections import Counter
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.formatting import format_count
from lexstore.common.stream import BOUNDARY
from lexstore.common.warning_log import log_warning
from lexstore.import_export.copied_runs import scan_copied_runs
from lexstore.store import properties
from lexstore.store.corpus import phrase_counts, words
from lexstore.store.embeddings import catalog, embedding_cleanup, vectors
from lexstore.store.embeddings.catalog import Embedding

MIN_WORD_FREQUENCY = 5
MIN_PAIR_OCCURRENCES = 2


def compute_export_mask(connection: Connection, embedding: Embedding, include_rare: bool) -> np.ndarray:
    """Return, for each row of `embedding`, whether it may be exported.

    Imported vectors are exported whole. A trained embedding's key must occur in the corpus and, unless
    `include_rare`, at least `MIN_WORD_FREQUENCY` times both there and in the text that it was trained on.
    """
    keep_mask = np.ones(embedding.size, bool)
    if embedding.corpus_state is None:
        return keep_mask
    corpus_changed = catalog.has_corpus_changed(connection, embedding)
    if include_rare:
        return embedding_cleanup.compute_present_mask(connection, embedding) if corpus_changed else keep_mask
    if (training_frequencies := vectors.read_frequencies(connection, embedding)) is not None:
        keep_mask &= training_frequencies >= MIN_WORD_FREQUENCY
    if corpus_changed:
        keep_mask &= _compute_frequent_mask(connection, embedding)
    return keep_mask


def describe_omitted_keys(embedding: Embedding, keep_mask: np.ndarray) -> list[str]:
    """Return a description of the rows of `embedding` outside `keep_mask`, or no item if there are none."""
    omitted_count = int(np.count_nonzero(~keep_mask))
    return (
        [f"{omitted_count:,} of {format_count(embedding.size, 'key')} of {embedding.name!r}"]
        if omitted_count
        else []
    )


def report_omissions(omissions: list[str], include_rare: bool) -> None:
    """Log `omissions`, the descriptions of what an export omitted, with the reason."""
    if omissions and include_rare:
        log_warning(f"left out what the corpus no longer contains: {', '.join(omissions)}")
    elif omissions:
        log_warning(
            f"left out {', '.join(omissions)}: words seen under {MIN_WORD_FREQUENCY} times"
            " and pairs seen once can reveal private text. "
            f"To export them too, give {format_argument('include_rare', True)}"
        )


def _compute_frequent_mask(connection: Connection, embedding: Embedding) -> np.ndarray:
    """Return, for each row of `embedding`, whether its key now occurs `MIN_WORD_FREQUENCY` times or more."""
    keys = vectors.get_words_by_row(connection, embedding, np.arange(embedding.size))
    counts = Counter({key: word.frequency for key, word in words.find_words(connection, keys).items()})
    if embedding.parameters.get("phrases"):
        sequences = phrase_counts.find_token_sequences(connection, keys)
        if properties.get_property(connection, "shared", False):  # it has no token stream to count phrases in
            counts.update(dict.fromkeys(sequences.values(), MIN_WORD_FREQUENCY))
        else:
            counts.update(phrase_counts.count_occurrences(connection, sequences))
    return np.array([counts[key] >= MIN_WORD_FREQUENCY for key in keys])


class PairFilter:
    """A filter for the pairs that occur `MIN_PAIR_OCCURRENCES` times or more in different text.

    A run of tokens that is stored more than once, but fewer than `MIN_WORD_FREQUENCY` times, counts as one.
    """

    def __init__(self, connection: Connection, window: int) -> None:
        self._copy_counts = _count_pairs_in_copies(connection, window)

    def compute_keep_mask(
        self, word_ids: np.ndarray, context_ids: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Return a mask of the pairs of `word_ids` and `context_ids` that are frequent enough to export.

        `counts` are the counts of the pairs, from which the occurrences in copied text are subtracted.
        """
        distinct_counts = counts - self._copy_counts[word_ids, context_ids]
        # One occurrence of a word beside itself is counted from both of its tokens.
        return distinct_counts >= MIN_PAIR_OCCURRENCES * np.where(word_ids == context_ids, 2, 1)


def _count_pairs_in_copies(connection: Connection, window: int) -> Any:
    """Return a sparse array, by word id and context id, of the counts within `window` in copied text."""
    from scipy import sparse

    shape = (words.get_id_limit(connection),) * 2
    counts = sparse.csr_array(shape, dtype=np.int64)
    for tokens in scan_copied_runs(connection, MIN_WORD_FREQUENCY - 1):
        run_indices = np.cumsum(tokens == BOUNDARY)
        block_counts = sparse.csr_array(shape, dtype=np.int64)
        for distance in range(1, window + 1):
            in_run = run_indices[:-distance] == run_indices[distance:]
            ids = tokens[:-distance][in_run], tokens[distance:][in_run]
            block_counts += sparse.csr_array((np.ones(len(ids[0]), np.int64), ids), shape)
        counts += block_counts + block_counts.T
    counts.sum_duplicates()  # sorts each row, which element access needs for a binary search
    return counts
