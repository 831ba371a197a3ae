"""gensim's FastText vectors, with memory for only the n-gram buckets that training uses.

gensim has no public call for this: it allocates all two million rows, which at 400 dimensions take 3.2 GB.
So this module depends on its internals, and tests/embed/test_compact_buckets.py checks each assumption:

- `build_vocab_from_freq` allocates the weights by calling `wv.resize_vectors(seed=...)`.
- Training reaches `vectors_ngrams` only through the indices in `buckets_word`.
- A `*_lockf` array of one element applies to every row.
"""

from collections.abc import Iterator

import numpy as np
from gensim.models.fasttext import FastTextKeyedVectors
from gensim.models.keyedvectors import prep_vectors

from lexstore.embed.fasttext import NgramSettings

_BLOCK_ROWS = 2048


class CompactKeyedVectors(FastTextKeyedVectors):
    """Vectors with only the n-gram rows of the vocabulary, each initialised as in gensim's full matrix."""

    def __init__(self, dimension: int, ngram_settings: NgramSettings) -> None:
        super().__init__(dimension, ngram_settings.min_n, ngram_settings.max_n, ngram_settings.buckets)
        self._ngram_settings = ngram_settings
        self.vectors_lockf = self.vectors_vocab_lockf = self.vectors_ngrams_lockf = np.ones(1, np.float32)

    def resize_vectors(self, seed: int = 0) -> None:
        """Allocate the weights from `seed`, and renumber `buckets_word` to index the compact matrix."""
        self.recalc_char_ngram_buckets()
        bucket_ids_by_word: list[np.ndarray] = self.buckets_word  # type: ignore[has-type]
        self._bucket_ids, compact_rows = np.unique(np.concatenate(bucket_ids_by_word), return_inverse=True)
        word_offsets = np.cumsum([len(bucket_ids) for bucket_ids in bucket_ids_by_word[:-1]], dtype=int)
        self.buckets_word = np.split(compact_rows.astype(np.uint32), word_offsets)
        self.vectors_ngrams = np.empty((len(self._bucket_ids), self.vector_size), np.float32)
        for bucket_ids, rows in self.iterate_bucket_blocks():
            rows[:] = self._ngram_settings.generate_initial_rows(bucket_ids.tolist(), self.vector_size)
        self.vectors = self.vectors_vocab = prep_vectors((len(self), self.vector_size), seed=seed)
        self.allocate_vecattrs()

    def iterate_bucket_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of bucket ids, each with a view of their rows."""
        for first_row in range(0, len(self._bucket_ids), _BLOCK_ROWS):
            rows = slice(first_row, first_row + _BLOCK_ROWS)
            yield self._bucket_ids[rows], self.vectors_ngrams[rows]
