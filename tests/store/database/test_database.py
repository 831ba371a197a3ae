"""Creating, opening, validating and locking the file of a store."""

import os
import pickle
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from naive import count_lines, read_stored_counts

import lexstore
from lexstore import StoreError
from lexstore.store import schema


def test_migrations_create_declared_schema(store):
    with store._database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert connection.exec_driver_sql("pragma user_version").scalar() == schema.FORMAT_VERSION


def test_path_may_contain_unicode_and_uri_characters(tmp_path):
    path = tmp_path / "données" / ("語 ?%20.db" if os.name == "posix" else "語 %20.db")
    path.parent.mkdir()
    for text in ("a b", "c d"):
        with lexstore.open(path, create=True) as store:
            store.ingest([text])
    assert os.listdir(path.parent) == [path.name]
    assert read_stored_counts(path) == count_lines(["a b", "c d"], 5)


def test_nonexistent_path_creates_no_file(tmp_path, run_cli):
    for arguments in (["info", "missing.db"], ["embed", "missing.db"], ["ingest", "no/such.db", __file__]):
        result = run_cli(arguments[0], tmp_path / arguments[1], *arguments[2:])
        assert result.status == 1 and arguments[1] in result.err
    assert os.listdir(tmp_path) == []


def test_create_writes_empty_store(tmp_path):
    with lexstore.open(tmp_path / "s.db", create=True):
        pass
    with lexstore.open(tmp_path / "s.db") as store:
        assert store.totals.documents == 0


@pytest.mark.parametrize(
    "script", ["create table t (x)", "pragma journal_mode = wal; create table words (x)", None]
)
def test_non_store_file_is_rejected_unmodified(tmp_path, run_cli, script):
    path = tmp_path / "other.db"
    if script:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    else:
        path.write_text("my only copy of this corpus " * 100)
    original_bytes = path.read_bytes()
    result = run_cli("ingest", path, __file__)
    assert result.status == 1 and "not a lexstore store" in result.err
    assert path.read_bytes() == original_bytes and os.listdir(tmp_path) == [path.name]


def test_newer_format_is_rejected_with_its_version(store):
    store.ingest(["a b"])
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute("pragma user_version = 99")
    with pytest.raises(StoreError, match="format 99"):
        lexstore.open(store.path)


def test_truncated_store_is_reported_as_corrupt(store, run_cli):
    store.ingest(["a b"])
    store.close()
    store.path.write_bytes(store.path.read_bytes()[:20_000])
    result = run_cli("words", store.path)
    assert result.status == 1 and "damaged" in result.err


def test_training_failure_rolls_back_ingest(store):
    store.ingest(["a b"])
    with pytest.raises(lexstore.InputError):
        store.build(["c d"], min_count=9)
    assert read_stored_counts(store.path) == count_lines(["a b"], 5)
    assert os.listdir(store.path.parent) == [store.path.name]


def test_user_directory_is_not_used_for_spill_files(store):
    user_file = store.path.with_name("test.db.work") / "notes.txt"
    user_file.parent.mkdir()
    user_file.write_text("user data")
    with pytest.raises(StoreError, match="move that directory"):
        store.ingest(["a b"])
    assert user_file.read_text() == "user data"


def test_closed_store_raises_store_error(store):
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.ingest(["a b"])


@pytest.mark.skipif(os.name != "posix", reason="deletes an open file")
def test_open_store_reads_replacement_file(store):
    store.ingest(["a b"])
    assert store.totals.tokens == 2
    store.path.unlink()
    with pytest.raises(StoreError, match="deleted"):
        store.words()
    with lexstore.open(store.path, create=True) as replacement_store:
        replacement_store.ingest(["a b c"])
    assert store.totals.tokens == 3


def test_write_deletes_only_abandoned_scratch_directories(store):
    store.ingest(["a b"])
    with store._database.open_scratch_directory() as active_directory:
        (active_directory / "tokens").touch()
        shutil.copytree(active_directory, store.path.with_name("test.db.scratch-killed"))
        store.ingest(["c d"])
        assert sorted(os.listdir(store.path.parent)) == ["test.db", active_directory.name]


def test_waiting_writer_does_not_block_new_readers(store):
    store.ingest(["a b"])
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(store.path)) as slow_reader:
        slow_reader.executescript("begin; select * from words")
        ingest_future = pool.submit(store.ingest, ["c d"])
        for _ in range(20):
            with closing(sqlite3.connect(store.path, timeout=5)) as new_reader:
                assert new_reader.execute("select count(*) from words").fetchone() == (2,)
            time.sleep(0.02)
        slow_reader.rollback()
        assert ingest_future.result().words == 4


def test_pickling_open_store_raises_with_hint(tmp_path):
    with lexstore.open(tmp_path / "s.db", create=True) as store:
        with pytest.raises(TypeError, match="in each process, call lexstore.open"):
            pickle.dumps(store)
