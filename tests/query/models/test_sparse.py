"""The models counts and ppmi against a dense NumPy calculation."""

import math
import tempfile
from pathlib import Path
from unittest.mock import patch

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexstore
from lexstore.query.models import sparse

corpora = st.lists(
    st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=12).map(" ".join), min_size=1, max_size=5
)


@given(corpora, st.integers(1, 3), st.sampled_from(["counts", "ppmi"]), st.booleans(), st.integers(1, 2))
def test_sparse_cosines_match_dense_computation(lines, window, name, is_in_memory, prune):
    lines = [*lines, "a b c d a b c d"]
    with (
        tempfile.TemporaryDirectory() as directory,
        lexstore.open(Path(directory, "s.db"), create=True) as store,
    ):
        store.ingest(lines, preset="tokenized", window=window, prune=prune)
        with patch.object(sparse, "MAX_IN_MEMORY_PAIRS", 10**6 if is_in_memory else 0):
            model = store.model(name)
            words, pairs = model.words, naive.count_lines(lines, window, set(model.words))[1]
            matrix = np.array([[pairs.get((a, b), 0) for b in words] for a in words], float)
            if name == "ppmi":
                expected_counts = np.outer(matrix.sum(1), matrix.sum(0)) / matrix.sum()
                matrix = np.log(np.maximum(matrix / np.where(expected_counts > 0, expected_counts, 1), 1))
            assert model.vectors.toarray() == pytest.approx(matrix)
            norms = np.linalg.norm(matrix, axis=1)
            rows = np.flatnonzero(norms)
            cosines = {
                (words[i], words[j]): matrix[i] @ matrix[j] / norms[i] / norms[j]
                for i in rows
                for j in rows
                if i != j
            }
            single_results = {
                (words[i], word): cosine for i in rows for word, cosine in model.most_similar(words[i])
            }
            assert single_results == pytest.approx(cosines)
            assert {
                (row.query, row.word): row.similarity for row in model.most_similar_many(words)
            } == pytest.approx(cosines)
            for (a, b), cosine in list(cosines.items())[-6:]:
                assert model.similarity(a, b) == pytest.approx(cosine)
                assert model.most_similar(a, among=[b]) == [(b, pytest.approx(cosine))]


def test_ppmi_uses_pair_totals(store):
    store.ingest(["a b a"], window=1)
    model = store.model("ppmi")
    assert model["a"][model.get_index("b")] == pytest.approx(math.log(2))


def test_counts_is_default_model_and_reflects_corpus_changes(store):
    with pytest.raises(lexstore.StoreError, match="no corpus"):
        store.model()
    store.ingest(["a x", "b x"])
    model = store.model()
    assert (model.name, model.similarity("a", "b")) == ("counts", 1)
    store.ingest(["b y"])
    assert model.similarity("a", "b") == pytest.approx(0.5**0.5)
    store.recount(prune=2)
    with pytest.raises(KeyError, match="occurs once, and is pruned"):
        model.similarity("a", "b")


def test_norm_cache_is_reused_validated_and_invalidated(store, monkeypatch):
    monkeypatch.setattr(sparse, "MAX_IN_MEMORY_PAIRS", 0)
    store.ingest(["a x y", "b x"])

    def query_reopened_store():
        with lexstore.open(store.path) as reopened_store:
            return reopened_store.model("counts").most_similar("a")

    expected = query_reopened_store()
    [cache_file] = Path(f"{store.path}.index").iterdir()
    cache_inode = cache_file.stat().st_ino
    assert query_reopened_store() == expected and cache_file.stat().st_ino == cache_inode
    cache_file.write_bytes(cache_file.read_bytes()[:10] + b"\x55" * 8 + cache_file.read_bytes()[18:])
    assert query_reopened_store() == expected
    store.ingest(["b z"])
    assert dict(query_reopened_store())["b"] == pytest.approx(0.5)


def test_phrase_vector_contains_its_context_counts(store):
    store.ingest(["in new york now", "in paris now", "new shoes"], window=1)
    assert store.model("counts").most_similar("New York", topn=1) == [("paris", pytest.approx(1))]


def test_shakespeare_similarity_matches_reference_value(shakespeare_store):
    assert shakespeare_store.model("counts").similarity("Shylock", "bassanio") == pytest.approx(
        0.846293, abs=1e-6
    )


@pytest.mark.parametrize("name", ["counts", "ppmi"])
def test_cosines_of_parallel_rows_remain_in_range(store, name):
    tokens = np.random.default_rng(0).integers(60, size=3000)
    store.ingest([" ".join(f"w{token}" for token in tokens)], preset="tokenized")
    model = store.model(name)
    cosines = [model.similarity(word, word) for word in model.words]
    cosines += [model.similar_by_vector(model[word], 1)[0].similarity for word in model.words]
    assert min(cosines) > 1 - 1e-12 and max(cosines) == 1
