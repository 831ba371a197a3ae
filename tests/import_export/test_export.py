import csv
import gzip
import json
import os
import sqlite3
from collections import Counter
from contextlib import closing
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lexstore
from lexstore import Document, InputError, StoreError
from lexstore.formats.vectors.registry import open_vectors

WORDS = ["the", "café", "=1+1", "x\xa0y", "語", "zero"]
MATRIX = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32) * np.float32([[1]] * 5 + [[0]])
LINES = ['b a "c,d" a', "=x b a"]


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("export") / "small.db", create=True) as store:
        store.ingest(LINES, preset="tokenized", window=1)
        store.import_vectors(MATRIX, "v", words=WORDS)
        yield store


def count_pairs_naively():
    pairs = [pair for line in LINES for pair in zip(line.split(), line.split()[1:], strict=False)]
    return Counter(pairs) + Counter((b, a) for a, b in pairs)


def read_lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


@pytest.mark.parametrize(
    ("name", "format", "options"),
    [
        ("v.txt", None, {}),
        ("v.vec.gz", None, {}),
        ("v.bin", None, {"binary": True}),
        ("v.txt", "glove", {"no_header": True}),
    ],
)
def test_gensim_reads_the_same_vectors(small_store, tmp_path, name, format, options):
    from gensim.models import KeyedVectors

    assert small_store.export(tmp_path / name, format=format) == [tmp_path / name]
    loaded = KeyedVectors.load_word2vec_format(str(tmp_path / name), **options)
    assert loaded.index_to_key == WORDS
    assert (loaded.vectors == MATRIX).all()
    assert os.listdir(tmp_path) == [name]


def test_numbers_use_the_fewest_exact_digits(store, tmp_path):
    store.import_vectors({"a": [0.1, -0.00012345, 1e-30, 16777216, 0]})
    [path] = store.export(tmp_path / "v.txt")
    assert read_lines(path) == ["1 5", "a 0.1 -0.00012345 1e-30 16777216 0"]


@given(
    st.lists(st.text("a1. \t\n\r\xa0\ufeff", min_size=1, max_size=3), min_size=2, max_size=2, unique=True),
    arrays(np.float32, (2, 2), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)),
)
@example(["route 66", "route 67"], np.eye(2, dtype=np.float32))
@example(["\ufeffa", "a"], np.eye(2, dtype=np.float32))
def test_export_round_trips_or_is_rejected(tmp_path_factory, small_store, words, matrix):
    output_directory = tmp_path_factory.mktemp("round")
    small_store.import_vectors(matrix, "any", words=words, replace=True)
    for format in ("word2vec", "word2vec-binary", "glove", "numpy"):
        try:
            small_store.export(output_directory / format, "any", format)
        except InputError as error:
            assert format != "numpy" and "format='numpy'" in str(error)
            assert not (output_directory / format).exists()
            continue
        with open_vectors(output_directory / format) as source:
            [block] = source.blocks
        assert block.words == words
        assert block.matrix.tobytes() == matrix.tobytes()


def test_keys_with_spaces_require_a_text_format(store, tmp_path, caplog):
    store.import_vectors({"red fox": [1, 0], "route 66": [0, 1]})
    with pytest.raises(InputError, match="'red fox': use format='word2vec'"):
        store.export(tmp_path / "v.bin")
    assert list(store.import_vectors(store.export(tmp_path / "v.txt")[0]).words) == ["red fox", "route 66"]
    assert "gensim does not" in caplog.text


def test_numpy_opens_without_pickle(small_store, tmp_path):
    with np.load(small_store.export(tmp_path / "v.npz")[0], allow_pickle=False) as saved:
        assert saved["words"].tolist() == WORDS
        assert (saved["vectors"] == MATRIX).all()


def test_faiss_index_returns_cosines(small_store, tmp_path):
    import faiss

    index, words = small_store.export(tmp_path / "v.index", format="faiss")
    assert (words.name, read_lines(words)) == ("v.words.txt", WORDS)
    unit_vectors = MATRIX[:5] / np.linalg.norm(MATRIX[:5], axis=1, keepdims=True)
    scores, rows = faiss.read_index(str(index)).search(unit_vectors[:1], 6)
    np.testing.assert_allclose(scores[0], np.append(unit_vectors @ unit_vectors[0], 0)[rows[0]], atol=1e-6)


def test_projector_export_writes_vectors_and_labels(small_store, tmp_path):
    vectors, labels = small_store.export(tmp_path / "v.tsv")
    assert (np.loadtxt(vectors, np.float32, delimiter="\t") == MATRIX).all()
    assert (labels.name, read_lines(labels)) == ("v.metadata.tsv", WORDS)


def test_csv_export_escapes_formulas(small_store, tmp_path, caplog):
    with gzip.open(small_store.export(tmp_path / "c.csv.gz")[0], "rt", encoding="utf-8", newline="") as file:
        counts = {(row["word"], row["context"]): int(row["count"]) for row in csv.DictReader(file)}
    assert counts == {
        tuple(word.replace("=", "'=") for word in pair): count
        for pair, count in count_pairs_naively().items()
    }
    assert "apostrophe before 1 word" in caplog.text


def test_parquet_export_matches_naive_counts(small_store, tmp_path):
    rows = pytest.importorskip("pyarrow.parquet").read_table(small_store.export(tmp_path / "c.parquet")[0])
    assert {(row["word"], row["context"]): row["count"] for row in rows.to_pylist()} == count_pairs_naively()


def test_scipy_export_matches_naive_counts(small_store, tmp_path):
    from scipy import sparse

    path, word_list = small_store.export(tmp_path / "c.npz", format="scipy")
    for matrix, words in [(sparse.load_npz(path), read_lines(word_list)), small_store.count_matrix()]:
        assert words == ["a", "b", '"c,d"', "=x"]
        assert {
            (words[i], words[j]): count for (i, j), count in matrix.todok().items()
        } == count_pairs_naively()


def test_export_rejects_existing_and_invalid_targets(small_store, tmp_path):
    (tmp_path / "v.words.txt").write_text("my notes")
    with pytest.raises(InputError, match=r"v.words.txt already exists.*replace=True"):
        small_store.export(tmp_path / "v.faiss")
    assert os.listdir(tmp_path) == ["v.words.txt"]
    assert read_lines(small_store.export(tmp_path / "v.faiss", replace=True)[1]) == WORDS
    os.link(small_store.path, tmp_path / "linked")
    for store_file in (small_store.path, f"{small_store.path}-wal", tmp_path / "linked"):
        with pytest.raises(InputError, match="the store itself"):
            small_store.export(store_file, replace=True)
    for path, message in [(tmp_path, "is a directory"), (tmp_path / "no" / "v.txt", "directory is missing")]:
        with pytest.raises(InputError, match=message):
            small_store.export(path, replace=True)


def test_failed_export_preserves_existing_file(store, tmp_path):
    store.import_vectors({"a": [1], "two\nlines": [2]})
    (tmp_path / "v.txt").write_text("old")
    with pytest.raises(InputError, match="use format='numpy'"):
        store.export(tmp_path / "v.txt", replace=True)
    assert (tmp_path / "v.txt").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["test.db", "v.txt"]


def test_export_command_reports_file_sizes_and_errors(small_store, tmp_path, run_cli):
    rows = run_cli("export", small_store.path, tmp_path / "v.tsv", "--model", "v", "--json").rows
    assert [row["bytes"] for row in rows] == [
        (tmp_path / name).stat().st_size for name in ("v.tsv", "v.metadata.tsv")
    ]
    assert "--format csv" in run_cli("export", small_store.path, tmp_path / "p.txt", "--model", "ppmi").err
    assert "holds counts" in run_cli("export", small_store.path, tmp_path / "p.csv", "--model", "ppmi").err


def test_shared_copy_has_equal_results_and_no_document_data(store, tmp_path, gensim_data_directory):
    stories = (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()[:30]
    (tmp_path / "SECRET-directory").mkdir()
    (tmp_path / "SECRET-directory" / "SECRET.txt").write_text("Zebras yawn; xylophones wail.")
    (tmp_path / "SECRET.vec").write_text("a 1 0\n")
    store.ingest(tmp_path / "SECRET-directory")
    store.ingest(
        Document(text, name=f"SECRET {i}", metadata={"by": "SECRET"}) for i, text in enumerate(stories)
    )
    store.embed(dim=10, min_count=2, where="by = 'SECRET'")
    store.ingest(["One more story."])
    store.embed("fasttext", dim=5, epochs=1, workers=1)
    store.import_vectors(tmp_path / "SECRET.vec", "other")
    store.set_default_model("fasttext")
    assert b"SECRET" in store.path.read_bytes()

    [path] = store.export(tmp_path / "public.db", include_rare=True)
    assert b"SECRET" not in path.read_bytes()
    with closing(sqlite3.connect(path)) as connection:
        for table in ("sources", "documents", "chunks", "postings", "arrays WHERE name = 'documents'"):
            assert connection.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
        assert connection.execute("SELECT word FROM words ORDER BY id").fetchone() == ("the",)
        totals = json.loads(
            connection.execute("SELECT value FROM properties WHERE name = 'totals'").fetchone()[0]
        )
        assert totals["state"] == 0
    with lexstore.open(path) as shared:
        for sql in (
            "cooccurrences ORDER BY 1, 2",
            "(SELECT word, frequency, pair_total FROM words) ORDER BY 1",
        ):
            assert shared.sql(f"SELECT * FROM {sql}") == store.sql(f"SELECT * FROM {sql}")
        get_shared_fields = attrgetter("name", "method", "words", "dimension", "default", "corpus")
        assert list(map(get_shared_fields, shared.models())) == list(map(get_shared_fields, store.models()))
        assert shared.model("svd").most_similar("fire") == store.model("svd").most_similar("fire")
        assert (shared.model()["unheard"] == store.model()["unheard"]).all()
        assert all(check_result.ok for check_result in shared.check())
        with pytest.raises(StoreError, match="counts and vectors only"):
            shared.ingest(["more"])
    with lexstore.open(store.export(tmp_path / "one.db", "svd")[0]) as shared:
        assert [row.name for row in shared.models()] == ["svd"]
