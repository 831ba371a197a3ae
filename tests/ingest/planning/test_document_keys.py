"""Normalisation and counting of the keys that identify documents."""

import random
import shutil
import sqlite3
import unicodedata
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from planning_helpers import assert_counts, get_change_counts, write_file

import lexstore
from lexstore.store.staging import key_counter


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("is_stored_decomposed", [False, True])
def test_decomposed_file_name_equals_its_composed_spelling(store, is_stored_decomposed):
    composed = "thé/café.txt"
    decomposed = unicodedata.normalize("NFD", composed)
    write_file(f"in/{decomposed}", "a b")
    write_file("in/other.txt", "c d")
    store.ingest("in")
    if is_stored_decomposed:  # as format 1 stored it
        with closing(sqlite3.connect(store.path)) as connection, connection:
            for table in ("sources", "documents"):
                connection.execute(
                    f"update {table} set name = ? where name = ?", (f"in/{decomposed}", f"in/{composed}")
                )
    shutil.copy(store.path, "copy.db")
    with lexstore.open("copy.db") as copied_store:
        assert copied_store.remove(f"in/{composed}").removed == 1
    assert get_change_counts(store.ingest("in")) == (0, 0, 2, 0)
    shutil.rmtree(Path("in", decomposed).parent)
    write_file(f"in/{composed}", "a b")
    assert get_change_counts(store.ingest("in")) == (0, 0, 2, 0)
    assert store.remove(f"in/{decomposed}").removed == 1


def test_two_files_that_differ_only_in_normalisation_are_both_read(store):
    write_file("in/caf\u00e9.txt", "a b"), write_file("in/cafe\u0301.txt", "c d")
    texts = [path.read_text() for path in Path("in").iterdir()]  # one file on macOS
    for _ in range(2):
        store.ingest("in")
        assert_counts(store, texts)


def test_key_counts_are_exact_past_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(key_counter, "_MAX_KEYS_IN_MEMORY", 3)
    expected_counts = Counter()
    with closing(key_counter.KeyCounter(tmp_path / "keys.db")) as counter:
        for key in random.Random(0).choices([*"abcdef", b"a", "x" * 100], k=200):
            expected_counts[key] += 1
            assert counter.increment_count(key) == expected_counts[key]
