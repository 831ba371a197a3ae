"""Bootstrap intervals, compared with a naive bootstrap."""

import random

import numpy as np
import pytest

import lexstore
from lexstore import InputError, UnknownWordError
from lexstore.query.analysis import resampling

WORDS = [f"w{number}" for number in range(12)]


def generate_corpus(seed, document_count=60):
    """Return `document_count` documents from `seed`, each with its own skewed word distribution."""
    generator = np.random.default_rng(seed)
    return [
        generator.choice(WORDS, 25, p=generator.dirichlet([0.3] * 12)).tolist() for _ in range(document_count)
    ]


def count_pairs(documents, window=2):
    """Return the co-occurrence matrix of each of `documents`, within `window` tokens."""
    counts = np.zeros((len(documents), 12, 12))
    for table, document in zip(counts, documents, strict=True):
        for position, word in enumerate(document):
            for context in (
                document[max(0, position - window) : position]
                + document[position + 1 : position + 1 + window]
            ):
                table[WORDS.index(word), WORDS.index(context)] += 1
    return counts


def compute_unit_rows(counts, model, corpus_counts):
    """Return the unit vectors of `counts` in `model`, with ppmi marginals from `corpus_counts`."""
    if model == "ppmi":
        expected = counts.sum(1, keepdims=True) * corpus_counts.sum(0) / corpus_counts.sum()
        counts = np.log(np.maximum(counts / expected, 1))
    return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def compute_cosines(counts, model, corpus_counts):
    """Return the cosine of w0 with every word.

    `counts`, `model` and `corpus_counts` are passed to `compute_unit_rows`.
    """
    units = compute_unit_rows(counts, model, corpus_counts)
    return units @ units[0]


def run_naive_bootstrap(documents, model, samples=2000):
    """Return w0's similarities in `model`, and their values in `samples` resamples of `documents`."""
    counts, generator = count_pairs(documents), np.random.default_rng(5)
    resampled_counts = (
        counts[generator.integers(len(counts), size=len(counts))].sum(0) for _ in range(samples)
    )
    units = np.array(
        [compute_unit_rows(sample_counts, model, counts.sum(0)) for sample_counts in resampled_counts]
    )
    similarities, norms = (
        (units[:, 1:] * units[:, :1]).sum(axis=2),
        np.linalg.norm(units.mean(axis=0), axis=1),
    )
    estimates = compute_cosines(counts.sum(0), model, counts.sum(0))[1:]
    similarities = np.arctanh(np.minimum(similarities, 1 - 1e-6))
    deviations = (similarities - np.median(similarities, axis=0)) / (norms[0] * norms[1:])
    return estimates, np.maximum(np.tanh(np.arctanh(estimates) + deviations), 0)


@pytest.fixture(scope="module")
def synthetic_store(tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("small") / "s.db", create=True) as store:
        store.ingest(generate_corpus(0), window=2)
        yield store


def test_counts_match_a_naive_bootstrap(synthetic_store):
    estimates, similarities = run_naive_bootstrap(generate_corpus(0), "counts")
    stabilities = (np.argsort(np.argsort(-similarities)) < 3).mean(axis=0)
    table = synthetic_store.bootstrap_neighbours("w0", 2000, topn=3, model="counts")
    assert [row.word for row in table] == [WORDS[1 + index] for index in np.argsort(-estimates)[:3]]
    for row in table:
        index = WORDS.index(row.word) - 1
        assert row.similarity == pytest.approx(estimates[index])
        assert (row.low, row.high) == pytest.approx(
            np.quantile(similarities[:, index], [0.025, 0.975]), abs=0.025
        )
        assert row.stability == pytest.approx(stabilities[index], abs=0.05)
        assert row.documents == sum(row.word in document for document in generate_corpus(0))


def test_ppmi_matches_a_naive_bootstrap(synthetic_store):
    estimates, similarities = run_naive_bootstrap(generate_corpus(0), "ppmi")
    index = int(estimates.argmax())
    [row] = synthetic_store.bootstrap_similarity("w0", WORDS[1 + index], 2000, "ppmi")
    expected = (estimates[index], *np.quantile(similarities[:, index], [0.025, 0.975]))
    assert (row.similarity, row.low, row.high) == pytest.approx(expected, abs=0.04)


def test_intervals_cover_median_of_independent_corpora(synthetic_store):
    other_counts = [count_pairs(generate_corpus(seed)).sum(0) for seed in range(1, 40)]
    median_cosine = np.median([compute_cosines(counts, "counts", counts)[1:] for counts in other_counts])
    rows = [
        synthetic_store.bootstrap_similarity(a, b, 100, "counts")[0] for a in WORDS[:6] for b in WORDS[6:]
    ]
    assert np.mean([row.low < median_cosine < row.high for row in rows]) > 0.8
    assert np.mean([row.high - row.low for row in rows]) < 5 * np.std([row.similarity for row in rows])


def test_svd_intervals_contain_estimate_and_narrow_with_frequency(news_store):
    [rare_row], [frequent_row] = (
        news_store.bootstrap_similarity(*pair) for pair in (("fire", "wind"), ("the", "of"))
    )
    assert rare_row.low < rare_row.similarity == news_store.model().similarity("fire", "wind") < rare_row.high
    assert frequent_row.high - frequent_row.low < (rare_row.high - rare_row.low) / 2
    table = news_store.bootstrap_neighbours("israeli", 60, topn=5)
    assert [(row.word, row.similarity) for row in table] == [
        tuple(row) for row in news_store.model().most_similar("israeli", topn=5)
    ]
    assert table[0].stability > table[-1].stability
    assert "60 resamples of 300 documents, with the svd axes held fixed" in table.caption


def test_phrase_bootstrap_is_deterministic_per_seed(news_store):
    first, repeated, reseeded = (
        news_store.bootstrap_similarity("prime minister", "said", 50, seed=seed) for seed in (1, 1, 2)
    )
    assert first == repeated != reseeded


def test_identical_documents_give_zero_width_interval(store):
    store.ingest(["a b c a d b"] * 20)
    [row] = store.bootstrap_similarity("a", "b", model="counts")
    assert (row.low, row.high) == pytest.approx((row.similarity,) * 2)


def test_frequent_word_is_subsampled_with_exact_document_count(synthetic_store, monkeypatch):
    [full_row] = synthetic_store.bootstrap_similarity("w0", "w1", 400, "counts")
    monkeypatch.setattr(resampling, "MAX_OCCURRENCES", 30)
    [subsampled_row] = synthetic_store.bootstrap_similarity("w0", "w1", 400, "counts")
    assert (
        subsampled_row.documents_a == full_row.documents_a
        and subsampled_row.low < full_row.similarity < subsampled_row.high
    )


def test_subcorpus_embedding_resamples_only_training_documents(store):
    store.ingest(generate_corpus(0))
    store.embed(where="id <= 30", dim=4, min_count=1)
    store.ingest(generate_corpus(1))
    table = store.bootstrap_similarity("w0", "w1")
    assert "of 30 documents" in table.caption
    assert table[0].documents_a == sum("w0" in document for document in generate_corpus(0)[:30])


def test_too_few_documents_log_warning_without_interval(store, caplog):
    store.ingest(["rare a b rare", "a b c"])
    assert store.bootstrap_similarity("a", "b")[0].low is None
    assert "too few documents (2 documents" in caplog.text
    store.ingest(" ".join(random.Random(seed).choices("abc", k=9)) for seed in range(20))
    assert {row.stability for row in store.bootstrap_neighbours("rare")} == {None}
    assert "'rare' occurs in only 1 document: ingest with document='paragraph'" in caplog.text
    rare_row = next(row for row in store.bootstrap_neighbours("a", 500) if row.word == "rare")
    assert rare_row.low is None and rare_row.stability == pytest.approx(1 - np.exp(-1), abs=0.06)


def test_word_in_one_file_needs_paragraph_documents(shakespeare_store, store, data_directory):
    [row] = shakespeare_store.bootstrap_similarity("shylock", "bassanio")
    assert (row.low, row.high, row.documents_a, row.documents_b) == (None, None, 1, 1)
    store.ingest(sorted((data_directory / "shakespeare").glob("m*")), document="paragraph")
    [row] = store.bootstrap_similarity("shylock", "bassanio", model="counts")
    assert row.similarity - 0.2 < row.low < row.similarity < row.high < row.similarity + 0.2


def test_bootstrap_rejects_invalid_arguments(store):
    store.ingest(generate_corpus(0))
    store.import_vectors({"w0": [1, 0], "w1": [1, 1]}, "external")
    with pytest.raises(InputError, match="bootstrap an svd embedding"):
        store.bootstrap_similarity("w0", "w1", model="external")
    with pytest.raises(InputError, match="from 2 to 10,000"):
        store.bootstrap_neighbours("w0", 0, model="counts")
    with pytest.raises(UnknownWordError):
        store.bootstrap_similarity("w0", "w99", model="counts")
