"""Recall of indexed searches for each query class and vector distribution, against NumPy."""

import numpy as np
import pytest
from recall_cases import DISTRIBUTIONS, compute_recall, generate_queries, generate_vectors, normalise_rows

from lexstore.query.index import embedding_index
from lexstore.query.index.index_search import Index
from lexstore.query.models import dense

ROW_COUNT, DIMENSION = 8000, 48
WORDS = [f"w{row}" for row in range(ROW_COUNT)]


@pytest.fixture(autouse=True)
def index_small_models(monkeypatch):
    """Index small embeddings, and prefer the index to an exact scan whenever it can answer."""
    monkeypatch.setattr(embedding_index, "MIN_INDEXED_ROWS", 1000)
    monkeypatch.setattr(dense, "_CANDIDATE_COST", 2)
    monkeypatch.setattr(dense, "_BATCH_CANDIDATE_COST", 2)
    monkeypatch.setattr(dense, "_FALLBACK_PERIOD", 1)


@pytest.fixture
def index_outcomes(monkeypatch):
    """A list that gains True for each query that the index answers, and False for each that it declines."""
    outcomes, find_nearest = [], Index.find_nearest

    def record_outcomes(*arguments):
        results = find_nearest(*arguments)
        outcomes.extend(hits is not None for hits in results)
        return results

    monkeypatch.setattr(Index, "find_nearest", record_outcomes)
    return outcomes


def search_rows(model, query):
    """Return the rows of the neighbours that `model` finds for `query`."""
    positive, negative = (
        [WORDS[term] if isinstance(term, int) else term for term in terms]
        for terms in (query.positive, query.negative)
    )
    return [int(hit.word[1:]) for hit in model.most_similar(positive, negative, topn=query.topn)]


def measure_recalls(model, matrix, query_count):
    """Return the recall of `model`, whose vectors are `matrix`, on `query_count` queries of each class."""
    units = normalise_rows(matrix)
    return {
        name: compute_recall(units, queries, [search_rows(model, query) for query in queries])
        for name, queries in generate_queries(matrix, query_count)
    }


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_recall_of_each_query_class(store, distribution, index_outcomes):
    matrix = generate_vectors(distribution, ROW_COUNT, DIMENSION)
    model = store.import_vectors(matrix, "v", words=WORDS)
    model.load()
    recalls = measure_recalls(model, matrix, 100)
    queries = dict(generate_queries(matrix, 100))["analogies"]
    table = model.analogy_many([WORDS[row] for row in query.negative + query.positive] for query in queries)
    batch_rows = np.reshape([int(hit.word[1:]) for hit in table], (len(queries), 10)).tolist()
    recalls["batch"] = compute_recall(normalise_rows(matrix), queries, batch_rows)
    assert {name: recall for name, recall in recalls.items() if recall < 0.999} == {}
    assert np.mean(index_outcomes) > 0.7, "exact scans alone would also give full recall"


@pytest.mark.parametrize("dimension", [2, 7, 301, 1030])
def test_recall_at_dimensions_that_need_padding(store, dimension):
    matrix = generate_vectors("topics", 2000, dimension)
    model = store.import_vectors(matrix, "v", words=WORDS[:2000])
    model.load()
    assert min(measure_recalls(model, matrix, 20).values()) == 1


def test_recall_before_the_matrix_is_loaded(store, monkeypatch, index_outcomes):
    monkeypatch.setattr(dense.DenseSpace, "_can_fit_in_memory", lambda space: False)
    matrix = generate_vectors("tight group", ROW_COUNT, DIMENSION)
    model = store.import_vectors(matrix, "v", words=WORDS)
    assert min(measure_recalls(model, matrix, 8).values()) == 1
    assert any(index_outcomes) and model._space._loaded is None


def test_index_is_used_again_after_consecutive_exact_scans(store, monkeypatch, index_outcomes):
    monkeypatch.setattr(dense, "_FALLBACK_PERIOD", 4)
    model = store.import_vectors(generate_vectors("common mean", ROW_COUNT, DIMENSION), "v", words=WORDS)
    model.load()
    for word in WORDS[:30]:
        model.most_similar(negative=[word])
    assert not any(index_outcomes) and len(index_outcomes) < 15
    index_outcomes.clear()
    for word in WORDS[:30]:
        model.most_similar(word)
    assert sum(index_outcomes) > 25


def test_exact_duplicates_are_returned_in_row_order(store):
    matrix = generate_vectors("topics", ROW_COUNT, DIMENSION)
    matrix[::20] = np.eye(DIMENSION)[3]
    model = store.import_vectors(matrix, "v", words=WORDS)
    assert [hit.word for hit in model.most_similar("w4000")] == WORDS[:200:20]
