"""The index cache: its recall, and that a missing, stale or corrupt file changes no result."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import lexstore
from lexstore.common.system.threads import limit_blas_threads
from lexstore.query.index import cache, embedding_index

ROW_COUNT = embedding_index.MIN_INDEXED_ROWS + 13
WORDS = [f"w{row}" for row in range(ROW_COUNT)]


def generate_clusters(seed, dimension=30):
    """Return `ROW_COUNT` clustered vectors of `dimension` components, with some zero rows."""
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(200, dimension))[random.integers(200, size=ROW_COUNT)]
    matrix += random.normal(size=matrix.shape) * 0.7
    matrix[5::50] = 0
    return (matrix * random.uniform(0.1, 9, (ROW_COUNT, 1))).astype(np.float32)


def find_exact_neighbours(matrix, row):
    """Return the ten words nearest to `row` of `matrix`, computed with NumPy."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    cosines = matrix @ matrix[row] / np.where(norms > 0, norms, np.nan)
    return [WORDS[other] for other in np.argpartition(-cosines, range(11))[1:11]]


def query_neighbours(store_path, word="w7"):
    """Open the store at `store_path`, and return the ten words nearest to `word`."""
    with lexstore.open(store_path) as store:
        return [hit.word for hit in store.model().most_similar(word)]


def list_cache_files(store_path):
    return sorted(Path(f"{store_path}.index").glob("*"))


@pytest.fixture(scope="module")
def original_store_path(tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("index") / "données 語 ?%20.db", create=True) as store:
        store.import_vectors(generate_clusters(1), "v", words=WORDS)
    return store.path


@pytest.fixture
def store_path(original_store_path, tmp_path):
    return shutil.copytree(original_store_path.parent, tmp_path / "copy") / original_store_path.name


def test_index_recall_matches_numpy(store_path):
    matrix, rows = generate_clusters(1), range(0, ROW_COUNT, 50)
    with lexstore.open(store_path) as store:
        model = store.model()
        assert 0 < embedding_index.load_index(store._database, model.embedding).fetch_count < ROW_COUNT // 10
        actual = {(row.query, row.word) for row in model.most_similar_many(WORDS[row] for row in rows)}
        expected = {(WORDS[row], word) for row in rows for word in find_exact_neighbours(matrix, row)}
        assert len(actual & expected) >= 0.999 * len(expected)
        questions = [WORDS[row : row + 3] for row in range(10, 5000, 50)]
        indexed, scanned = (
            {(row.a, row.b, row.c, row.word) for row in model.analogy_many(questions, exact=exact)}
            for exact in (False, True)
        )
        assert len(indexed & scanned) >= 0.998 * len(scanned)
        assert not any(word in question for *question, word in indexed)
        assert len(model.most_similar("w7", topn=10**9)) == np.count_nonzero(matrix.any(1)) - 1


@pytest.mark.parametrize("distribution", ["zero", "equal", "one dimension", "narrow cone"])
def test_index_matches_exact_scan_on_degenerate_vectors(store, distribution):
    noise = np.random.default_rng(0).normal(size=(ROW_COUNT, 8))
    matrix = {
        "zero": noise * 0,
        "equal": noise * 0 + 1,
        "one dimension": noise[:, :1],
        "narrow cone": noise + 20,
    }[distribution]
    matrix[:2] = 1
    model = store.import_vectors(matrix, "v", words=WORDS)
    actual, scanned = (model.most_similar("w0", exact=exact) for exact in (False, True))
    assert actual and [hit.similarity for hit in actual] == pytest.approx([hit.similarity for hit in scanned])


@pytest.mark.parametrize(
    "corruption", ["deleted", "emptied", "truncated", "extended", "flipped", "huge count", "other store"]
)
def test_corrupt_cache_is_rebuilt(store_path, corruption, tmp_path):
    [cache_file] = list_cache_files(store_path)
    valid_bytes = cache_file.read_bytes()
    if corruption == "other store":
        with lexstore.open(tmp_path / "other.db", create=True) as other:
            other.import_vectors(generate_clusters(2), "v", words=WORDS)
        shutil.copy(list_cache_files(other.path)[0], cache_file)
    elif corruption == "deleted":
        shutil.rmtree(cache_file.parent)
    else:
        corrupt_bytes = {
            "emptied": b"",
            "truncated": valid_bytes[:-9],
            "extended": valid_bytes + b"x",
            "flipped": valid_bytes[:-999] + bytes([valid_bytes[-999] ^ 1]) + valid_bytes[-998:],
            "huge count": valid_bytes[:8] + b"\x7f" * 8 + valid_bytes[16:],
        }
        cache_file.write_bytes(corrupt_bytes[corruption])
    assert query_neighbours(store_path) == find_exact_neighbours(generate_clusters(1), 7)
    assert cache_file.read_bytes() == valid_bytes


def test_verify_index_reports_status_and_rebuilds(store_path):
    with lexstore.open(store_path) as store:
        embedding, [cache_file] = store.model().embedding, list_cache_files(store_path)
        assert embedding_index.verify_index(store._database, embedding) == "ok"
        cache_file.write_bytes(b"junk")
        assert embedding_index.verify_index(store._database, embedding) == "damaged; rebuilt"
        cache_file.unlink()
        assert embedding_index.verify_index(store._database, embedding) == "missing; rebuilt"
        with store._database.write() as connection:  # bypasses the renewal of `identity`
            connection.exec_driver_sql("update vectors set row = -1 - row")
            connection.exec_driver_sql(f"update vectors set row = row + {ROW_COUNT}")
        assert embedding_index.verify_index(store._database, embedding).endswith("give here; rebuilt")


def test_check_detects_altered_cache_with_valid_checksum(store_path):
    expected = find_exact_neighbours(generate_clusters(1), 7)
    with lexstore.open(store_path) as store:
        embedding = store.model().embedding
        altered_index = embedding_index.load_index(store._database, embedding)
        hidden_position = np.searchsorted(altered_index.rows, WORDS.index(expected[0]))
        _, packed_codes, _ = altered_index.codes.get_arrays()
        groups = packed_codes.reshape(-(-len(altered_index.rows) // 32), -1)
        groups[hidden_position // 32] = groups[0, 0]
        assert cache.write_cache(
            store.path,
            embedding_index.get_cache_key(embedding),
            *embedding_index.serialise_index(altered_index),
        )
        assert expected[0] not in query_neighbours(store_path)
        assert store.check()[-1].detail.endswith("rebuilt")
    assert query_neighbours(store_path) == expected


def test_overlapping_limits_restore_blas_thread_count():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        initial_counts = get_thread_counts()
        first.enter_context(limit_blas_threads())
        second.enter_context(limit_blas_threads())
        first.close()
        assert get_thread_counts() == {1}
        second.close()
        assert get_thread_counts() == initial_counts


def test_cache_is_deleted_with_its_embedding(store_path):
    [old_cache_file] = list_cache_files(store_path)
    with lexstore.open(store_path) as store:
        store.import_vectors(generate_clusters(2), "v", words=WORDS, replace=True)
        assert len(list_cache_files(store_path)) == 1 and not old_cache_file.exists()
        assert query_neighbours(store_path) == find_exact_neighbours(generate_clusters(2), 7)
        store.drop_model("v")
    assert os.listdir(store_path.parent) == [store_path.name]


def test_first_query_loads_no_matrix_or_slow_module(store_path):
    script = (
        "import sys, lexstore; model = lexstore.open(sys.argv[1]).model(); model.most_similar('w7');"
        "print(model._space._loaded, {'gensim', 'numba', 'scipy', 'alembic'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, store_path], text=True).strip() == "None set()"
    )


def run_in_forked_process(function):
    """Return the result of calling `function` in a forked process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_and_forked_processes_return_equal_results(store_path):
    shutil.rmtree(f"{store_path}.index")
    with lexstore.open(store_path) as store, ThreadPoolExecutor(6) as pool:
        model, words = store.model(), WORDS[:2000:10]
        threaded_words = [hit.word for hits in pool.map(model.most_similar, words) for hit in hits]
        assert threaded_words == [row.word for row in model.most_similar_many(words)]
        assert threaded_words == run_in_forked_process(
            lambda: [row.word for row in model.most_similar_many(words)]
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_read_only_store_is_searched_without_writing_a_cache(original_store_path):
    def query_store():
        if os.geteuid() == 0:
            os.setuid(65534)
        with lexstore.open(copy_path) as store:
            first = [hit.word for hit in store.model().most_similar("w7")]
            store.model().load()
            return first, [hit.word for hit in store.model().most_similar("w7")], store.sql("select 1")[0][0]

    with tempfile.TemporaryDirectory() as directory:  # other users cannot read pytest's directories
        copy_path = Path(shutil.copy(original_store_path, directory))
        copy_path.chmod(0o444)
        os.chmod(directory, 0o555)
        assert run_in_forked_process(query_store) == (
            find_exact_neighbours(generate_clusters(1), 7),
            find_exact_neighbours(generate_clusters(1), 7),
            1,
        )
        assert os.listdir(directory) == [copy_path.name]


def test_reader_gets_consistent_results_during_concurrent_replace(store_path):
    script = (
        "import sys, lexstore; store = lexstore.open(sys.argv[1]); model = store.model();"
        "store.import_vectors(model.vectors[::-1], 'v', words=list(model.words), replace=True); store.close()"
    )
    old_neighbours, new_neighbours = (
        find_exact_neighbours(generate_clusters(1), 8),
        find_exact_neighbours(generate_clusters(1)[::-1], 8),
    )
    with lexstore.open(store_path) as store:
        model, results = store.model(), []
        with subprocess.Popen([sys.executable, "-c", script, store_path]) as writer:
            while writer.poll() is None:
                results.append([hit.word for hit in model.most_similar("w8")])
                time.sleep(0.005)
        results.append([hit.word for hit in model.most_similar("w8")])
    assert writer.returncode == 0 and (results[0], results[-1]) == (old_neighbours, new_neighbours)
    assert results == [old_neighbours] * results.count(old_neighbours) + [new_neighbours] * results.count(
        new_neighbours
    )


def test_a_cache_in_the_earlier_format_is_ignored(store_path):
    with lexstore.open(store_path) as store:
        embedding, [cache_file] = store.model().embedding, list_cache_files(store_path)
    earlier_key = ("codes", *embedding_index.get_cache_key(embedding)[1:])
    expected_bytes = cache_file.read_bytes()
    cache_file.rename(cache.get_cache_path(store_path, earlier_key))
    assert query_neighbours(store_path) == find_exact_neighbours(generate_clusters(1), 7)
    assert cache_file.read_bytes() == expected_bytes


@pytest.mark.parametrize("is_loaded", [False, True])
def test_cosines_of_parallel_vectors_remain_in_range(store_path, is_loaded):
    with lexstore.open(store_path) as store:
        model, words = store.model(), WORDS[6:50]
        if is_loaded:
            model.load()
        cosines = [model.similarity(word, word) for word in words for _ in range(2)]
        for exact_scan in (False, True):
            cosines += [
                model.similar_by_vector(model[word], 1, exact=exact_scan)[0].similarity for word in words
            ]
        cosines += [-np.nanmin(model.similar_by_vector(-model[word], None)) for word in words]
        assert min(cosines) > 1 - 1e-6 and max(cosines) == 1
        assert min(model.distance(word, word) for word in words) == 0
