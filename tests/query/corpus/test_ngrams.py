"""N-gram counts and scores compared with a naive count."""

import math
import os
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from evidence_corpus import chunk_sizes, corpora, format_documents, open_temporary_store
from hypothesis import given
from hypothesis import strategies as st

from lexstore.embed import ngrams
from lexstore.query.corpus import ngrams as ngram_queries


def count_ngrams_naively(segments, n):
    return Counter(
        tuple(segment[start : start + n]) for segment in segments for start in range(len(segment) - n + 1)
    )


@given(corpora, chunk_sizes, st.integers(2, 7), st.integers(1, 3), st.booleans())
def test_ngrams_equal_a_naive_count(corpus, chunk_size, n, min_count, is_filtered):
    segments = sum(corpus[::2] if is_filtered else corpus, [])
    frequency = Counter(sum(segments, []))
    token_count = frequency.total()

    def compute_pmi(gram, count):
        return math.log(count / token_count / math.prod(frequency[word] / token_count for word in gram))

    measures = {
        "count": lambda gram, count: count,
        "pmi": compute_pmi,
        "npmi": lambda gram, count: compute_pmi(gram, count) / ((n - 1) * -math.log(count / token_count)),
        "logdice": lambda gram, count: 14 + math.log2(n * count / sum(map(frequency.get, gram))),
    }
    options = {"min_count": min_count} | ({"where": "part = 0", "stop": ["A"]} if is_filtered else {})
    counts = {
        gram: count
        for gram, count in count_ngrams_naively(segments, n).items()
        if count >= min_count and not (is_filtered and "a" in (gram[0], gram[-1]))
    }
    with (
        open_temporary_store(format_documents(corpus), chunk_size) as store,
        mock.patch.object(ngram_queries, "_BLOCK_BYTES", 1),
    ):
        for by, measure in measures.items():
            rows = store.ngrams(n, 1000, by=by, **options)
            assert sorted((row.ngram, row.count) for row in rows) == sorted(
                (" ".join(gram), count) for gram, count in counts.items()
            )
            assert [row.score for row in rows] == pytest.approx(
                [measure(row.ngram.split(), row.count) for row in rows]
            )
            assert rows == sorted(rows, key=lambda row: (-row.score, -row.count, row.ngram))
            assert store.ngrams(n, 2, by=by, **options) == rows[:2]


@pytest.mark.parametrize(("n", "min_count"), [(1, 1), (2, 3), (3, 1), (1, 66_000)])
def test_counts_are_exact_when_table_needs_several_passes(n, min_count):
    tokens = np.random.default_rng(0).zipf(1.5, 20_000).astype(np.uint32) % 500
    tokens = np.append(tokens, np.ones(70_000, np.uint32))
    segments = [segment[segment > 0].tolist() for segment in np.split(tokens, np.flatnonzero(tokens == 0))]
    with mock.patch.object(ngrams, "_MIN_TABLE_BYTES", 4096):
        counter = ngrams.NgramCounter(
            lambda: np.array_split(tokens, 3), len(tokens), n, mock.Mock(get_available_bytes=lambda: 0)
        )
        blocks = list(counter.iterate_frequent_ngrams(min_count))
    actual = [(tuple(gram), count) for block in blocks for gram, count in zip(*block, strict=True)]
    assert sorted(actual) == sorted(
        (gram, count) for gram, count in count_ngrams_naively(segments, n).items() if count >= min_count
    )


def test_overestimated_count_threshold_is_lowered(news_store):
    expected = news_store.ngrams(3, 30)
    with mock.patch.object(ngrams.NgramCounter, "estimate_count_threshold", return_value=500):
        assert news_store.ngrams(3, 30) == expected


def test_ngrams_command_lists_rows_and_validates_options(news_store, run_cli):
    initial_files = sorted(os.listdir(news_store.path.parent))
    assert run_cli("ngrams", news_store.path, "--top", 1, "--json").rows[0]["ngram"] in ("in the", "of the")
    logdice_rows = run_cli("ngrams", news_store.path, "--by", "logdice", "--min-count", 20, "--json").rows
    assert "bin laden" in [row["ngram"] for row in logdice_rows]
    assert sorted(os.listdir(news_store.path.parent)) == initial_files
    assert "--memory" in run_cli("ngrams", news_store.path, "--memory", "20MB").err
    assert "2 or more" in run_cli("ngrams", news_store.path, "-n", 1, "--by", "pmi").err
    assert "--length must be" in run_cli("ngrams", news_store.path, "-n", 1001).err
