"""An untrusted store and its auxiliary files cannot modify the user's other files."""

import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from backports import zstd

import lexstore
from lexstore import StoreError
from lexstore.store import schema
from lexstore.store.corpus import pair_writes

requires_symlinks = pytest.mark.skipif(os.name != "posix", reason="makes symbolic links")


@pytest.fixture
def store_path(tmp_path):
    with lexstore.open(tmp_path / "untrusted.db", create=True) as store:
        store.ingest(lexstore.Document("the cat sat", metadata={"year": year}) for year in (1900, 1901, 1902))
    return store.path


@pytest.fixture
def user_directory(tmp_path):
    """A directory of the user's files, which must be unchanged after the test."""
    directory = tmp_path / "user"
    directory.mkdir()
    for name in ("holder", "notes"):
        (directory / name).write_text("user")
    yield directory
    assert {file.name: file.read_text() for file in directory.iterdir()} == {
        "holder": "user",
        "notes": "user",
    }


def execute_sql(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql, parameters)


def write_journal(path, name):
    """Write a rollback journal for `path` with the super-journal `name` (sqlite.org/fileformat.html)."""
    magic, page_size = bytes.fromhex("d9d505f920a163d7"), schema.PAGE_SIZE
    header = magic + struct.pack(">5I", 0, 0, path.stat().st_size // page_size, 512, page_size)
    trailer = (
        struct.pack(">I", 2**30 // page_size + 1) + name + struct.pack(">II", len(name), sum(name)) + magic
    )
    Path(f"{path}-journal").write_bytes(header.ljust(512, b"\0") + trailer)


@pytest.mark.parametrize("name_suffix", [b"", b"\0-mj123456912"])
def test_a_journal_cannot_delete_a_file(store_path, user_directory, name_suffix):
    write_journal(store_path, bytes(user_directory / "notes") + name_suffix)
    with pytest.raises(StoreError, match="delete that journal"):
        lexstore.open(store_path)


def test_multi_database_journal_is_accepted(store_path):
    write_journal(store_path, bytes(store_path) + b"-mj1A2B3C9F0")
    with lexstore.open(store_path) as store:
        assert store.totals.tokens == 9


@requires_symlinks
@pytest.mark.parametrize(
    ("link", "target"), [("", ""), ("holder", "notes"), ("tokenised", ""), ("tokenised/a.npz", "notes")]
)
def test_symlink_in_work_directory_is_not_followed(store_path, user_directory, link, target):
    work_directory = Path(f"{store_path}.work")
    (work_directory / link).parent.mkdir(parents=True, exist_ok=True)
    (work_directory / link).symlink_to(user_directory / target)
    if not (work_directory / "holder").exists():
        (work_directory / "holder").touch()
    with lexstore.open(store_path) as store, pytest.raises(StoreError, match="move that directory"):
        store.ingest(["a dog"])


@pytest.mark.parametrize("version", [0, -1])
def test_invalid_format_version_is_rejected_unmodified(store_path, version):
    execute_sql(store_path, f"pragma user_version = {version}")
    original_bytes = store_path.read_bytes()
    with pytest.raises(StoreError, match="not a lexstore store"):
        lexstore.open(store_path)
    assert store_path.read_bytes() == original_bytes


@pytest.mark.parametrize("count", [0, -5])
def test_export_rejects_non_positive_counts(store_path, count):
    execute_sql(store_path, "update pairs set count = ? where word_id > 1", count)
    with lexstore.open(store_path) as store:
        with pytest.raises(StoreError, match="recount"):
            store.export(store_path.with_name("copy.db"))
        store.recount()
        assert store.count_matrix()[0].sum() == 18


def test_pack_pairs_buffer_fits_any_value():
    [packed] = pair_writes.pack_pairs(np.array([1, 1]), np.array([1, 2]), np.array([0, 1]))
    assert packed.values == f"[{2**64 - 3},2]"


@pytest.mark.parametrize("frame", [zstd.compress(b"the cat sat " * 10**6), b"junk", 7], ids=type)
def test_stored_text_is_not_decompressed_without_limit(store_path, frame):
    execute_sql(store_path, "update chunks set text = ?", frame)
    with lexstore.open(store_path) as store, pytest.raises(StoreError, match="damaged"):
        store.concordance("cat")


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("words.frequency", "many"),
        ("words.pair_total", -1),
        ("chunks.document_id", "x"),
        ("chunks.tokens", 7),
        ("postings.entries", "x"),
        ("documents.metadata", "[1]"),
        ("documents.metadata", "{year: "),
    ],
)
def test_check_reports_column_with_invalid_type(store_path, column, value):
    execute_sql(store_path, "update {} set {} = ?".format(*column.split(".")), value)
    with lexstore.open(store_path) as store:
        assert store.check() == [("file", False, f"{column} holds a value of the wrong kind")]


def test_stored_condition_is_never_executed(store_path):
    with lexstore.open(store_path) as store:
        expected = store.embed(dim=2, min_count=1, where="year > 1900")["the cat"]
    execute_sql(
        store_path, "update embeddings set parameters = json_set(parameters, '$.where', 'no_such_function()')"
    )
    with lexstore.open(store_path) as store:
        assert store.model()["the cat"] == pytest.approx(expected)


def test_garbage_collection_closes_connections(store_path):
    script = "import gc, sys, lexstore; lexstore.open(sys.argv[1]).model().words; gc.collect()"
    assert (
        subprocess.check_output([sys.executable, "-Wall", "-c", script, store_path], stderr=subprocess.STDOUT)
        == b""
    )
