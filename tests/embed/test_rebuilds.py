"""Replacing an embedding: saved vectors stay usable, and training holds no lock."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

import lexstore
from lexstore import BudgetError, InputError
from lexstore.embed.job import EmbedJob

OPTIONS_BY_METHOD = {
    "svd": {"dim": 40},
    "word2vec": {"dim": 20, "workers": 1, "epochs": 10},
    "fasttext": {"dim": 20, "workers": 1, "epochs": 2, "buckets": 500_000},
}


@pytest.fixture(scope="module")
def stories(gensim_data_directory):
    return (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()


def normalise_rows(matrix):
    """Return a copy of `matrix` with unit rows, computed independently of lexstore."""
    return matrix / np.linalg.norm(matrix, axis=-1, keepdims=True)


def get_vectors_by_word(model):
    return dict(zip(model.words, np.array(model.vectors), strict=True))


def get_corpus_status(store, name):
    return next(row.corpus for row in store.models() if row.name == name)


def run_after_training(monkeypatch, action):
    """Call `action` once, between the next training and its commit."""
    train = EmbedJob.train

    def train_then_run_action(job, corpus, budget):
        monkeypatch.setattr(EmbedJob, "train", train)
        train(job, corpus, budget)
        action()

    monkeypatch.setattr(EmbedJob, "train", train_then_run_action)


@pytest.mark.parametrize("method", OPTIONS_BY_METHOD)
def test_alignment_equals_scipy_procrustes_rotation(store, stories, method):
    options = OPTIONS_BY_METHOD[method]
    old_vectors = get_vectors_by_word(store.build(stories[:80], method=method, **options))
    store.ingest(stories[80:85])
    aligned, unaligned = store.embed(method, **options), store.embed(method, name="unaligned", **options)
    shared_words = [word for word in unaligned.words if word in old_vectors]
    rotation, _ = orthogonal_procrustes(
        normalise_rows(np.array([unaligned[word] for word in shared_words], np.float64)),
        normalise_rows(np.array([old_vectors[word] for word in shared_words], np.float64)),
    )
    assert not np.allclose(rotation, np.eye(len(rotation)), atol=1e-3)
    np.testing.assert_allclose(aligned.vectors, unaligned.vectors @ rotation, atol=1e-4)
    # A phrase is projected from its contexts.
    # "qzxqzx" has only untrained n-gram rows, which are regenerated from the seed.
    for key in {"svd": ["prime minister"], "word2vec": [], "fasttext": ["governmental", "qzxqzx"]}[method]:
        assert key not in list(aligned.words)
        np.testing.assert_allclose(
            normalise_rows(aligned[key]), normalise_rows(unaligned[key]) @ rotation, atol=1e-4
        )


def test_saved_vectors_match_their_words_after_repeated_rebuilds(store, stories, caplog):
    model = store.build(stories[:200], dim=60)
    saved_vectors = {word: np.array(model[word]) for word in list(model.words)[::20]}
    saved_phrase = np.array(model["prime minister"])
    for story in stories[200:204]:
        model = store.build([story], dim=60)
    matches = [
        model.similar_by_vector(vector, topn=1)[0][0] == word for word, vector in saved_vectors.items()
    ]
    assert np.mean(matches) > 0.95
    assert saved_phrase @ model["prime minister"] > 0.8
    assert "vectors saved" not in caplog.text


def test_no_align_equals_training_under_new_name(store, stories, run_cli):
    store.build(stories[:60], dim=20)
    store.ingest(stories[60:70])
    assert run_cli("embed", store.path, "--dim", 20, "--no-align").status == 0
    assert (store.model("svd").vectors == store.embed(name="first", dim=20).vectors).all()


def test_retraining_on_same_corpus_is_bit_identical(store, stories):
    old_vectors = np.array(store.build(stories[:60], dim=20).vectors)
    assert (store.embed(dim=20, replace=True).vectors == old_vectors).all()


def test_warning_explains_incompatible_saved_vectors(store, stories, caplog):
    store.build(stories[:60], dim=20)
    words = list(store.embed(dim=10, replace=True).words)
    assert "no longer fit: the dimension was 20 and is now 10" in caplog.text

    matrix = np.random.default_rng(0).standard_normal((len(words), 10))
    for keys, expected in [
        ([word.upper() + "_" for word in words], "no longer fit: the new vocabulary has only 0 of"),
        (words[:3] + [word + "_" for word in words[3:]], "no longer fit: the new vocabulary has only 3 of"),
        (words, "fit only in part"),
    ]:
        store.import_vectors(matrix, name="svd", words=keys, replace=True)
        store.embed(dim=10, replace=True)
        assert expected in caplog.text


@pytest.mark.parametrize("blob", [b"\0", np.full(10, np.nan, "<f4").tobytes()])
def test_replace_overwrites_corrupt_embedding(store, stories, caplog, blob):
    expected = np.array(store.build(stories[:60], dim=10).vectors)
    with closing(sqlite3.connect(store.path)) as connection, connection:
        connection.execute("update vectors set vector = ? where row = 3", [blob])
    assert (store.embed(dim=10, replace=True).vectors == expected).all()
    assert "were damaged" in caplog.text


def test_insufficient_alignment_budget_raises_before_training(store, stories):
    store.ingest(stories[:5])
    store.import_vectors(np.ones((1, 8000)), name="word2vec", words=["the"])
    with pytest.raises(BudgetError, match="rotation"):
        store.embed("word2vec", dim=8000, replace=True, memory="1GB")


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_other_connection_can_write_during_training(store, stories, monkeypatch, journal_mode):
    store.ingest(stories[:40])
    with closing(sqlite3.connect(store.path, timeout=0, isolation_level=None)) as application_connection:
        application_connection.execute(f"pragma journal_mode = {journal_mode}")
        run_after_training(
            monkeypatch, lambda: application_connection.execute("create table orders as select 7")
        )
        store.embed(dim=10)
    assert [tuple(row) for row in store.sql("select * from orders")] == [(7,)]
    assert get_corpus_status(store, "svd") == "current"


def test_ingest_during_training_marks_embedding_changed(store, stories, monkeypatch):
    store.ingest(stories[:40])
    with lexstore.open(store.path) as other_store:
        run_after_training(monkeypatch, lambda: other_store.ingest(["the zebra ran " * 9]))
        assert "zebra" not in store.embed(dim=10)
    assert get_corpus_status(store, "svd") == "changed"
    assert "zebra" in store.embed(dim=10)


@pytest.mark.parametrize("method", OPTIONS_BY_METHOD)
def test_words_removed_during_training_are_not_stored(store, stories, monkeypatch, method):
    store.ingest([*stories[:40], lexstore.Document("the zanzibarite said " * 9, name="memo")])
    with lexstore.open(store.path) as other_store:
        run_after_training(monkeypatch, lambda: other_store.remove("memo"))
        model = store.embed(method, **OPTIONS_BY_METHOD[method])
    assert "the" in model and "zanzibarite" not in model
    assert all(check_result.ok for check_result in store.check())
    store.close()
    assert b"zanzibarite" not in store.path.read_bytes()


def test_embedding_imported_during_training_is_not_overwritten(store, stories, monkeypatch):
    store.ingest(stories[:40])
    run_after_training(monkeypatch, lambda: store.import_vectors({"key": [1.0, 2.0]}, name="svd"))
    with pytest.raises(InputError, match="already has a different embedding"):
        store.embed(dim=10)
    assert list(store.model("svd").words) == ["key"]


def test_newer_embedding_committed_during_training_is_preserved(store, stories, monkeypatch):
    store.ingest(stories[:40])
    run_after_training(monkeypatch, lambda: store.build(["the zebra ran " * 9], dim=10))
    assert "zebra" in store.embed(dim=10)
    assert get_corpus_status(store, "svd") == "current"


@pytest.mark.parametrize(("new_year", "is_during_training"), [(1850, False), (1850, True), (1950, True)])
def test_metadata_update_invalidates_filtered_embedding(
    store, stories, monkeypatch, new_year, is_during_training
):
    def update_years():
        with closing(sqlite3.connect(store.path)) as connection, connection:
            connection.execute("update documents set metadata = json_object('year', ?)", [new_year])

    store.ingest(
        [
            lexstore.Document(text, metadata={"year": year})
            for text, year in [(" ".join(stories[:20]), 1850), ("the zebra ran " * 9, 1950)]
        ]
    )
    if is_during_training:
        run_after_training(monkeypatch, update_years)
    assert "zebra" not in store.embed(dim=10, where="year < 1900")
    if not is_during_training:
        update_years()
    assert get_corpus_status(store, "svd") == "changed"
    if new_year < 1900:
        assert "zebra" in store.embed(dim=10, where="year < 1900")
        assert get_corpus_status(store, "svd") == "current"


def test_read_only_store_raises_before_training(store, stories, monkeypatch):
    store.ingest(stories[:10])
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write to any file
    monkeypatch.setattr(EmbedJob, "train", lambda *_: pytest.fail("training started"))
    with pytest.raises(lexstore.StoreError, match="read-only"):
        store.embed()
