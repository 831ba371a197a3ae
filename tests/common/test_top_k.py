"""Top-k selection compared with a full sort."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.common.top_k import ScoreBlock, merge_top, select_top


@given(
    st.integers(0, 10**6), st.integers(0, 400), st.none() | st.integers(0, 12), st.sampled_from([3, 10**6])
)
def test_select_top_matches_full_sort(seed, size, count, distinct_count):
    random = np.random.default_rng(seed)
    scores, keys = random.integers(distinct_count, size=size).astype(float), random.integers(4, size=size)
    scores[random.random(size) < random.choice([0, 0.1, 0.99])] = np.nan
    assert select_top(scores, count).tolist() == np.argsort(-scores, stable=True)[:count].tolist()
    expected = np.lexsort((keys, -scores))[:count].tolist()
    assert select_top(scores, count, keys).tolist() == expected
    assert select_top(scores, count, lambda indices: keys[indices].tolist()).tolist() == expected


def test_tie_breaker_function_receives_only_candidates():
    calls = []
    select_top(
        np.array([0, 5, 3, 3, 1], np.uint32), 2, lambda indices: calls.append(indices.tolist()) or "abc"
    )
    assert calls == [[1, 2, 3]]


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 9))
def test_merge_top_matches_full_sort(seed, count, block_size):
    random = np.random.default_rng(seed)
    scores, rows = random.integers(0, 6, (3, 60)).astype(np.float32), random.permutation(60)
    spans = [slice(start, start + block_size) for start in range(0, 60, block_size)]
    results = merge_top((ScoreBlock(rows[span], scores[:, span]) for span in spans), 3, count)
    for query_scores, hits in zip(scores, results, strict=True):
        assert hits.rows.tolist() == [row for _, row in sorted(zip(-query_scores, rows, strict=True))][:count]


@pytest.mark.parametrize("count", [1, 11, 300])
def test_merge_top_of_wide_block_matches_full_sort(count):
    scores = np.random.default_rng(0).integers(5000, size=(3, 20_011)).astype(np.float32)
    scores[1], scores[2, -1] = np.sort(scores[1]), 9999
    results = merge_top([ScoreBlock(np.arange(scores.shape[1]), scores)], len(scores), count)
    assert [hits.rows.tolist() for hits in results] == np.argsort(-scores, stable=True)[:, :count].tolist()
