"""The ranking of n-grams that are counted in several batches."""

from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lexstore.query.corpus import ngrams

VOCABULARY = np.array(["b", "ab", "a", "a b", "c"], object)
word_ids = st.integers(0, len(VOCABULARY) - 1)
values = st.integers(1, 2)
batches = st.lists(st.lists(st.tuples(word_ids, word_ids, values, values), max_size=12), max_size=4)


@given(batches, st.integers(1, 5))
def test_merged_batches_equal_full_sort(ngram_batches, topn):
    rows, all_rows = [], []
    with mock.patch.object(ngrams.words, "get_words_by_id", lambda _, ids: VOCABULARY[ids].tolist()):
        for batch in ngram_batches:
            first_ids, second_ids, counts, scores = np.array(batch, np.int64).reshape(-1, 4).T
            ngram_ids = np.column_stack([first_ids, second_ids])
            rows = ngrams._merge_top_ngrams(None, rows, ngram_ids, counts, scores, topn)
            all_rows += map(ngrams.Ngram, map(" ".join, VOCABULARY[ngram_ids]), counts, scores)
    assert rows == sorted(all_rows, key=lambda row: (-row.score, -row.count, row.ngram))[:topn]
