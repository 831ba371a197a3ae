"""When a model sees a change to its store, what that check costs, and cache invalidation."""

import multiprocessing
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from recall_cases import generate_vectors

import lexstore
from lexstore.query.index import cache, embedding_index
from lexstore.store.bulk import get_driver_connection

OLD_VECTORS = {"a": [1, 0], "b": [1, 1], "c": [0, 1]}
NEW_VECTORS = {"a": [1, 0], "b": [0, 1], "d": [1, 1]}
LOOKUPS = {
    "most_similar": lambda model: model.most_similar("a", topn=1)[0].word == "d",
    "analogy": lambda model: model.analogy("a", "a", "b", topn=1)[0].word == "d",
    "contains": lambda model: "d" in model,
    "get_vector": lambda model: model["b"].tolist() == [0, 1],
}


@pytest.fixture
def loaded_model(store):
    model = store.import_vectors(OLD_VECTORS, "v")
    model.load()
    return model


@pytest.fixture(params=LOOKUPS)
def has_new_vectors(request):
    """A predicate that queries a model once, and returns whether it answers from `NEW_VECTORS`."""
    return LOOKUPS[request.param]


def replace_vectors(store_path):
    """Commit `NEW_VECTORS` at `store_path` through another `Store`, which runs no hook of the first."""
    with lexstore.open(store_path, create=True) as other_store:
        other_store.import_vectors(NEW_VECTORS, "v", replace=True)


def test_next_call_reads_commit_of_another_connection(store, loaded_model, has_new_vectors):
    assert not has_new_vectors(loaded_model)
    replace_vectors(store.path)
    assert has_new_vectors(loaded_model)


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced")
def test_next_call_reads_replaced_or_deleted_file(store, loaded_model, has_new_vectors, tmp_path):
    assert not has_new_vectors(loaded_model)
    replace_vectors(tmp_path / "other.db")
    (tmp_path / "other.db").replace(store.path)
    assert has_new_vectors(loaded_model)
    loaded_model.load()
    store.path.unlink()
    with pytest.raises(lexstore.StoreError, match="deleted or moved"):
        has_new_vectors(loaded_model)


def test_loaded_model_rejects_closed_store(store, loaded_model, has_new_vectors):
    store.close()
    with pytest.raises(lexstore.StoreError, match="closed"):
        has_new_vectors(loaded_model)


def test_open_transaction_does_not_validate_snapshot_for_other_threads(store, loaded_model, has_new_vectors):
    connection = sqlite3.connect(store.path)
    connection.execute("PRAGMA journal_mode = WAL")  # so that a commit need not wait for the reader
    stale_model = store.model()
    with ThreadPoolExecutor(1) as pool, stale_model.reading():
        connection.execute("UPDATE embeddings SET identity = 'edited'")
        connection.execute("UPDATE vectors SET word = 'd' WHERE word = 'b'")
        connection.execute("UPDATE vectors SET word = 'b' WHERE word = 'c'")
        connection.commit()
        assert not has_new_vectors(stale_model)
        assert pool.submit(has_new_vectors, loaded_model).result()
        assert not has_new_vectors(stale_model)
    connection.close()
    assert has_new_vectors(stale_model)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_process_reads_commit_before_fork(store, loaded_model, has_new_vectors):
    assert not has_new_vectors(loaded_model)
    replace_vectors(store.path)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not has_new_vectors(loaded_model))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_loaded_model_runs_one_statement_per_call(store, loaded_model):
    statements = []
    with store._database.read() as connection:
        get_driver_connection(connection).set_trace_callback(statements.append)
    for name in ("most_similar", "contains", "get_vector"):
        statements.clear()
        LOOKUPS[name](loaded_model)
        assert statements == ["PRAGMA data_version"]


def test_warm_indexed_search_runs_code_in_at_most_twelve_files(store):
    matrix = generate_vectors("topics", embedding_index.MIN_INDEXED_ROWS, 64)
    model = store.import_vectors(matrix, "v", words=[f"w{row}" for row in range(len(matrix))])
    model.load()
    file_names = set()
    sys.setprofile(lambda frame, event, argument: file_names.add(frame.f_code.co_filename))
    try:
        model.most_similar("w1")
    finally:
        sys.setprofile(None)
    package_files = {name for name in file_names if name.startswith(lexstore.__path__[0] + os.sep)}
    assert any(name.endswith("pq_index.py") for name in package_files)
    assert len(package_files) <= 12, sorted(package_files)


def test_each_table_has_the_warnings_of_its_own_call(loaded_model):
    tables = [
        loaded_model.most_similar("a", among=["b", "absent"]),
        loaded_model.analogy("a", "b", "c", among=["absent"]),
        loaded_model.most_similar_many(["a", "absent"]),
        loaded_model.analogy_many([("a", "b", "absent")]),
        loaded_model.similarity_many([("a", "absent")]),
        loaded_model.sentence_similarity_many([("a", "absent")]),
        loaded_model.entries(["A"]),
    ]
    assert [len(table.warnings) for table in tables] == [1] * len(tables)
    assert loaded_model.most_similar("a", topn=1).warnings == loaded_model.most_similar("a").warnings == []


class DictionaryCache(dict):
    """A minimal cache for the registry."""

    invalidate = dict.clear


class FailingCache:
    """A cache that cannot read the store."""

    def invalidate(self):
        raise lexstore.StoreError("corrupt")


def test_remove_invalidates_every_cache(store, tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.txt").write_text(f"the {name} text")
    store.ingest([tmp_path / "first.txt", tmp_path / "second.txt"])
    space = store.model("counts")._space
    store._caches.register_cache(FailingCache())
    new_cache = store._caches.register_cache(DictionaryCache(second=1))
    assert cache.write_cache(store.path, "new kind of file", [1], [])
    store.remove(tmp_path / "second.txt")
    assert not new_cache and space.is_invalidated
    assert not cache.get_cache_path(store.path, "new kind of file").exists()
