"""What exports omit by default, and how their files are staged."""

import os
import sqlite3
import stat
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

import lexstore
from lexstore.import_export import copied_runs
from lexstore.import_export.staging import stage_files

WINDOW = 3
COMMON_WORDS = [f"w{index}" for index in range(120)]
MEMO = ["w119", "zyxwv", "w110", "w111", "w110", "w112", "55501", "w113", "w114", "w115", "w116"]


def generate_documents(seed):
    generator, weights = np.random.default_rng(seed), 1 / np.arange(1, len(COMMON_WORDS) + 1)
    return generator.choice(COMMON_WORDS, (150, 15), p=weights / weights.sum()).tolist()


def count_pair_occurrences(documents):
    """Count each pair of token positions within `WINDOW` in `documents` once, keyed by its sorted words."""
    return Counter(
        tuple(sorted((word, context)))
        for tokens in documents
        for index, word in enumerate(tokens)
        for context in tokens[index + 1 : index + 1 + WINDOW]
    )


def read_pairs(store):
    return {(word, context): count for word, context, count in store.sql("SELECT * FROM cooccurrences")}


@pytest.mark.parametrize(("memo_copies", "prune"), [(1, 1), (2, 1), (4, 3)])
def test_the_default_copy_has_exactly_the_frequent_words_and_pairs(
    store, tmp_path, caplog, memo_copies, prune
):
    documents = generate_documents(memo_copies)
    store.ingest(documents + [MEMO] * memo_copies, window=WINDOW, prune=prune)
    frequencies = Counter(word for tokens in documents + [MEMO] * memo_copies for word in tokens)
    expected_words = {word: count for word, count in frequencies.items() if count >= 5}
    occurrences, all_pairs = count_pair_occurrences([*documents, MEMO]), read_pairs(store)
    expected_pairs = {
        pair: count
        for pair, count in all_pairs.items()
        if set(pair) <= expected_words.keys() and occurrences[tuple(sorted(pair))] >= 2
    }
    assert all_pairs["w110", "w110"] >= 2 and ("w110", "w110") not in expected_pairs
    [path] = store.export(tmp_path / "public.db")
    assert b"zyxwv" not in path.read_bytes() and b"55501" not in path.read_bytes()
    assert f"{len(frequencies) - len(expected_words)} of {len(frequencies)} words" in caplog.text
    assert f"{len(all_pairs) - len(expected_pairs):,} of {len(all_pairs):,} pairs" in caplog.text
    with lexstore.open(path) as shared:
        assert dict(shared.sql("SELECT word, frequency FROM words")) == expected_words
        assert read_pairs(shared) == expected_pairs
        assert (shared.totals.words, shared.totals.pairs) == (len(expected_words), len(expected_pairs))
        assert shared.totals.pair_total == sum(expected_pairs.values())
        sql = "SELECT pair_total - (SELECT total(count) FROM pairs WHERE word_id = id) FROM words"
        assert {difference for (difference,) in shared.sql(sql)} == {0}
        assert all(np.isfinite(score) for _, score in shared.model("ppmi").most_similar("w3"))
        assert all(check_result.ok for check_result in shared.check())
        with lexstore.open(shared.export(tmp_path / "again.db")[0]) as second_copy:
            assert read_pairs(second_copy) == expected_pairs


def test_rare_words_are_omitted_from_trained_but_not_imported_embeddings(store, tmp_path, run_cli):
    from lexstore.embed.fasttext import NgramSettings

    def split_private_dialect(text):
        return text.split()

    store.ingest(map(" ".join, [*generate_documents(0), MEMO]), tokenizer=split_private_dialect)
    for method in ("svd", "fasttext"):
        store.embed(method, dim=4, min_count=1, workers=1)
    store.import_vectors({"rare": [1, 0]}, "imported")
    frequent_words = {word for (word,) in store.sql("SELECT word FROM words WHERE frequency >= 5")}
    [path] = store.export(tmp_path / "public.db")
    assert b"zyxwv" not in path.read_bytes() and b"private_dialect" not in path.read_bytes()
    with lexstore.open(path) as shared:
        for method in ("svd", "fasttext"):
            expected_words = [word for word in store.model(method).words if word in frequent_words]
            assert list(shared.model(method).words) == expected_words
            assert np.array_equal(shared.model(method).vectors, store.model(method)[expected_words])
            with np.load(store.export(tmp_path / f"{method}.npz", method)[0]) as saved:
                assert saved["words"].tolist() == store.model(method).words
        ngrams = NgramSettings.from_parameters(shared.models()[1].parameters)
        expected_buckets = {bucket for word in frequent_words for bucket in ngrams.iterate_buckets(word)}
        assert {bucket for (bucket,) in shared.sql("SELECT bucket FROM buckets")} == expected_buckets
        assert list(shared.model("imported").words) == ["rare"]
        assert all(check_result.ok for check_result in shared.check())
    assert run_cli("export", store.path, tmp_path / "all.txt").err == ""
    assert "zyxwv" in (tmp_path / "all.txt").read_text()


def test_an_embedding_of_only_rare_words_is_not_shared(store, tmp_path, caplog):
    store.ingest([MEMO])
    store.embed(dim=2, min_count=1)
    with lexstore.open(store.export(tmp_path / "public.db")[0]) as shared:
        assert not shared.models() and shared.totals.words == 0
    assert "the whole embedding 'svd'" in caplog.text


def test_the_copy_lists_the_user_objects_that_it_omits(store, tmp_path, caplog):
    store.ingest(generate_documents(0))
    store.export(tmp_path / "plain.db")
    assert "your own" not in caplog.text
    with closing(sqlite3.connect(store.path)) as connection:
        connection.executescript("""
            CREATE TABLE notes (text UNIQUE); CREATE VIEW long_words AS SELECT word FROM words;
            CREATE INDEX by_count ON pairs (count);
            CREATE TRIGGER audit AFTER INSERT ON notes BEGIN SELECT 1; END""")
    store.export(tmp_path / "public.db")
    assert "table 'notes', view 'long_words', index 'by_count', trigger 'audit'" in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_exports_have_the_mode_of_the_store(store, tmp_path, mode):
    store.ingest(generate_documents(0))
    store.import_vectors({"a": [1, 0]})
    store.path.chmod(mode)
    paths = [
        path for name in ("v.txt.gz", "v.faiss", "c.csv", "p.db") for path in store.export(tmp_path / name)
    ]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {mode}
    paths[0].chmod(0o600)
    assert stat.S_IMODE(store.export(paths[0], replace=True)[0].stat().st_mode) == 0o600


def test_an_export_deletes_killed_exports_but_not_running_ones(store, tmp_path):
    store.import_vectors({"a": [1, 0]})
    script = """
import os, sys, lexstore, lexstore.import_export.staging as staging
staging.flush_to_disk = lambda path: os._exit(9)
lexstore.open(sys.argv[1]).export(sys.argv[2])"""
    assert subprocess.run([sys.executable, "-c", script, store.path, tmp_path / "killed.txt"]).returncode == 9
    assert list(tmp_path.glob(".lexstore-export-*/killed.txt"))
    with stage_files([tmp_path / "running.txt"], store.path, replace=False) as [temp_path]:
        temp_path.write_text("running")
        store.export(tmp_path / "next.txt")
    assert sorted(os.listdir(tmp_path)) == ["next.txt", "running.txt", "test.db"]


def test_shared_copy_warns_that_imported_embeddings_are_complete(store, tmp_path, caplog):
    store.import_vectors({"zyxwv": [1, 0]}, "external")
    store.export(tmp_path / "public.db")
    assert "copied whole, rare words included: 'external'" in caplog.text


@pytest.mark.parametrize("partition_tokens", [500, 10**6])
@pytest.mark.parametrize(("prefix", "copy_count"), [(["fyi"], 2), (["bob", "wrote"], 4), (["fyi"], 5)])
def test_quoted_text_counts_once_unless_frequent(
    store, tmp_path, monkeypatch, partition_tokens, prefix, copy_count
):
    monkeypatch.setattr(copied_runs, "_PARTITION_TOKENS", partition_tokens)
    memo = "board will fire head of sales on friday because he took money".split()
    background = [[word, "w0"] for word in memo * 6]
    quotations = [[*prefix, *memo, f"w{index}"] for index in range(copy_count - 1)]
    store.ingest([memo, *generate_documents(0), *background, *quotations], window=WINDOW)
    with lexstore.open(store.export(tmp_path / "public.db")[0]) as shared:
        pairs = read_pairs(shared)
    assert ("fire", "w0") in pairs
    assert any(set(pair) <= set(memo) for pair in pairs) == (copy_count >= 5)
