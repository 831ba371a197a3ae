"""Words and phrases that leave the corpus leave its trained embeddings, and nothing else changes."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import lexstore
from lexstore import Document, UnknownWordError
from lexstore.store.corpus import phrase_counts
from lexstore.store.embeddings import embedding_cleanup

SECRET_MEMO = " ".join(f"police said zyxwv qqsecret left {city}." for city in ["sydney", "canberra"] * 20)


@pytest.fixture
def stories(gensim_data_directory):
    return (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()[:40]


@pytest.fixture
def memo_store(store, stories):
    store.ingest([Document(SECRET_MEMO, name="memo"), *stories])
    return store


def get_keys(store, name):
    return list(store.model(name).words)


@pytest.mark.parametrize("method", ["svd", "word2vec", "fasttext"])
def test_removal_deletes_absent_words_and_preserves_other_vectors(memo_store, method):
    model = memo_store.embed(method, dim=8, min_count=1, workers=1)
    memo_store.import_vectors({"zyxwv": [1, 0], "the": [0, 1]}, "imported")
    vectors_before = dict(zip(model.words, model.vectors.copy(), strict=True))
    with lexstore.open(memo_store.path) as other_store:
        other_model = other_store.model(method)
        assert other_model.most_similar("zyxwv")
        phrase_before = np.array(model["prime minister"])
        memo_store.remove("memo")
        corpus_words = {word for (word,) in memo_store.sql("SELECT word FROM words")}
        expected_keys = [key for key in vectors_before if key in corpus_words]
        assert len(expected_keys) <= len(vectors_before) - 2
        for open_model in (other_model, model):
            neighbours = open_model.most_similar("police", topn=len(vectors_before))
            assert {word for word, _ in neighbours} == set(expected_keys) - {"police"}
            assert list(open_model.words) == expected_keys
            assert np.array_equal(open_model.vectors, [vectors_before[key] for key in expected_keys])
            np.testing.assert_allclose(open_model["prime minister"], phrase_before, atol=1e-6)
    assert get_keys(memo_store, "imported") == ["zyxwv", "the"]
    assert b"qqsecret" not in memo_store.path.read_bytes()
    assert all(check_result.ok for check_result in memo_store.check())


def test_fasttext_deletes_only_the_buckets_of_deleted_words(memo_store):
    from lexstore.embed.fasttext import NgramSettings

    model = memo_store.embed("fasttext", dim=4, epochs=1, workers=1)
    estimate_before = np.array(model["governmental"])
    memo_store.remove("memo")
    ngrams = NgramSettings.from_parameters(memo_store.models()[0].parameters)
    expected_buckets = {bucket for word in model.words for bucket in ngrams.iterate_buckets(word)}
    assert {bucket for (bucket,) in memo_store.sql("SELECT bucket FROM buckets")} == expected_buckets
    assert np.array_equal(model["governmental"], estimate_before)


@pytest.mark.parametrize("max_indexed_searches", [0, 1000])
def test_phrase_keys_remain_only_while_they_occur(store, stories, monkeypatch, max_indexed_searches):
    monkeypatch.setattr(phrase_counts, "_MAX_INDEXED_SEARCHES", max_indexed_searches)
    memo = Document([*["amber", "falcon", "the", "new york", "harbour", "of"] * 9, "ivory"], name="memo")
    store.ingest([memo, ["falcon", "amber"], ["amber"], ["falcon"], ["new york", "harbour"], *stories])
    keys_before = list(store.embed(dim=4, phrases=True).words)
    assert any("amber falcon" in key for key in keys_before)
    assert any("new york harbour" in key for key in keys_before)
    store.remove("memo")
    text = " | ".join(" ".join(tokens) for tokens in read_documents(store))
    assert get_keys(store, "svd") == [key for key in keys_before if f" {key} " in f" {text} "]
    assert not any("amber falcon" in key for key in get_keys(store, "svd"))


def read_documents(store):
    from lexstore.store.corpus import chunks, words

    with store._database.read() as connection:
        for block in chunks.scan_chunks(connection):
            yield [word or "|" for word in words.get_words_by_id(connection, block.tokens)]


def test_an_edit_deletes_the_word_from_every_export(store, stories, tmp_path, run_cli):
    memo_path = tmp_path / "memo.txt"
    memo_path.write_text(SECRET_MEMO)
    store.ingest(stories)
    store.ingest(memo_path)
    store.embed(dim=4)
    memo_path.write_text(SECRET_MEMO.replace("qqsecret", "somebody"))
    assert "deleted 1 key" in run_cli("ingest", store.path, memo_path).err
    assert run_cli("export", store.path, tmp_path / "v.txt").status == 0
    exported_text = (tmp_path / "v.txt").read_text()
    assert "zyxwv" in exported_text and "qqsecret" not in exported_text
    with pytest.raises(UnknownWordError):
        store.model().most_similar("qqsecret")


def test_an_embedding_with_no_word_left_is_dropped(store, caplog):
    store.ingest([Document("a b c " * 9, name="old"), "d e f"])
    store.embed(dim=2)
    store.remove("old")
    assert not store.models() and "dropped the embedding 'svd'" in caplog.text
    assert store.sql("SELECT count(*) FROM vectors") == store.sql("SELECT count(*) FROM arrays") == [(0,)]


def test_embedding_with_deleted_keys_remains_outdated_after_reingest(memo_store):
    memo_store.embed(dim=4)
    memo_store.remove("memo")
    memo_store.ingest([SECRET_MEMO])
    assert memo_store.models()[0].corpus == "changed"
    assert "qqsecret" in memo_store.embed(dim=4)


def test_the_index_cache_is_deleted_with_the_words(memo_store, monkeypatch):
    monkeypatch.setattr("lexstore.query.index.embedding_index.MIN_INDEXED_ROWS", 300)
    model = memo_store.embed(dim=16, min_count=1)
    [cache_path] = memo_store.path.parent.glob("*.index/*")
    memo_store.remove("memo")
    assert not cache_path.exists()
    assert model.most_similar("police") == model.most_similar("police", exact=True)


def test_exports_omit_absent_words_that_an_embedding_still_contains(memo_store, tmp_path, monkeypatch):
    memo_store.embed(dim=4, phrases=True)
    with monkeypatch.context() as patch:  # as a removal by release 0.1.0 did
        patch.setattr(embedding_cleanup, "delete_absent_words", lambda *arguments: None)
        memo_store.remove("memo")
    assert b"qqsecret" in memo_store.path.read_bytes()
    for name, include_rare in [("a.txt", False), ("b.txt", True), ("a.db", False), ("b.db", True)]:
        exported_bytes = memo_store.export(tmp_path / name, include_rare=include_rare)[0].read_bytes()
        assert b"government" in exported_bytes and b"qqsecret" not in exported_bytes
    with memo_store._database.write() as connection:
        embedding_cleanup.clean_format_1_embeddings(connection)
    assert b"qqsecret" not in memo_store.path.read_bytes()


@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("seed", [4, 15])  # layouts in which SQLite moves rows between embeddings' pages
def test_drop_and_remove_leave_no_word_in_either_order(store, seed, drop_first):
    generator = random.Random(seed)
    memo = " ".join(f"w{generator.getrandbits(32):x}qqsecret" for _ in range(generator.randrange(3000)))
    store.ingest([Document(memo, name="memo"), "a b c"])
    store.import_vectors(
        {f"key{index}": [1, index] for index in range(generator.randrange(1, 900))}, "before"
    )
    store.embed("word2vec", dim=generator.choice([4, 50]), min_count=1, epochs=1, workers=1)
    store.import_vectors({f"key{index}": [1, index] for index in range(generator.randrange(1, 900))}, "after")
    if drop_first:
        store.drop_model("word2vec")
    store.remove("memo")
    if not drop_first:
        store.drop_model("word2vec")
    assert b"qqsecret" not in store.path.read_bytes()


def test_user_triggers_fire_only_for_removed_documents(memo_store):
    with closing(sqlite3.connect(memo_store.path)) as connection:
        connection.executescript("""
            CREATE TABLE notes AS SELECT id FROM documents;
            CREATE VIRTUAL TABLE names USING fts5(name, content=documents, content_rowid=id);
            INSERT INTO names (names) VALUES ('rebuild');
            CREATE INDEX by_year ON documents (json_extract(metadata, '$.year'));
            CREATE TRIGGER "on delete" AFTER DELETE ON Documents BEGIN
                DELETE FROM notes WHERE id = old.id;
                INSERT INTO names (names, rowid, name) VALUES ('delete', old.id, old.name);
            END""")
    memo_store.remove("memo")
    memo_store.remove(where="id = 5")
    with closing(sqlite3.connect(memo_store.path)) as connection:
        document_ids = connection.execute("SELECT id FROM documents ORDER BY id").fetchall()
        assert len(document_ids) == 39
        assert connection.execute("SELECT id FROM notes ORDER BY id").fetchall() == document_ids
        connection.execute("INSERT INTO names (names, rank) VALUES ('integrity-check', 1)")
