"""A committed change is reported as committed, and exit status 0 means that the file alone is complete."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from naive import count_lines, read_stored_counts

import lexstore
from lexstore.store.database import connections, journal

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, fork and resource limits")


def get_journal_mode(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("pragma journal_mode").fetchone()[0]


def copy_main_file(path):
    return shutil.copy(path, path.with_name("copy.db"))


@pytest.fixture
def interrupted_checkpoint(monkeypatch):
    checkpoint_log = journal.checkpoint_log

    def interrupt_then_checkpoint(*arguments):
        signal.raise_signal(signal.SIGINT)
        checkpoint_log(*arguments)

    monkeypatch.setattr(journal, "checkpoint_log", interrupt_then_checkpoint)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler


def test_sigint_after_commit_does_not_abort_checkpoint(
    store, run_cli, caplog, interrupted_checkpoint, tmp_path
):
    store.ingest(["a b"])
    assert store.ingest(["c d"]).added == 1 and "is committed" in caplog.text
    (tmp_path / "more.txt").write_text("e f")
    result = run_cli("ingest", store.path, tmp_path / "more.txt")
    assert result.status == 0 and "is committed" in result.err and "again" not in result.err
    assert read_stored_counts(copy_main_file(store.path)) == count_lines(["a b", "c d", "e f"], 5)


def test_blocked_checkpoint_exits_with_status_3(store, run_cli, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_TIMEOUT_SECONDS", 0.05)
    store.ingest({"memo": "secretive text", "other": "a b"})
    with closing(sqlite3.connect(store.path)) as reader:
        reader.executescript("pragma journal_mode = wal; begin; select * from words")
        with pytest.raises(lexstore.CheckpointError, match="must not be repeated.*must not be copied alone"):
            store.remove("memo")
        assert store.totals.documents == 1
        result = run_cli("check", store.path)
        assert result.status == 3 and "is committed" in result.err
        reader.rollback()
        assert run_cli("check", store.path).status == 0
        assert b"secretive" not in store.path.read_bytes()
        assert read_stored_counts(copy_main_file(store.path)) == count_lines(["a b"], 5)


@posix_only
def test_full_disk_during_checkpoint_exits_with_status_3(store, tmp_path):
    import resource

    lines = [" ".join(f"w{line}x{word}" for word in range(100)) for line in range(100)]
    store.ingest(lines)
    store.close()
    added_line = " ".join(f"new{word}" for word in range(1000))
    size_limit = store.path.stat().st_size

    def run_with_size_limit(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "lexstore", *arguments],
            input=added_line,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
        )

    for result in (run_with_size_limit("ingest", store.path, "-"), run_with_size_limit("check", store.path)):
        assert result.returncode == 3 and "must not be repeated" in result.stderr, result.stderr
    with lexstore.open(store.path) as reopened:
        assert all(check_result.ok for check_result in reopened.check())
    assert os.listdir(tmp_path) == [store.path.name]
    assert read_stored_counts(store.path) == count_lines([*lines, added_line], 5)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_error_reports_committed_change(tmp_path):
    arguments = [sys.executable, "-m", "lexstore", "ingest", tmp_path / "s.db", "-"]
    with open("/dev/full", "w") as full_device:
        result = subprocess.run(arguments, input="a b", stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 3 and "is committed" in result.stderr
    assert read_stored_counts(tmp_path / "s.db") == count_lines(["a b"], 5)


def test_an_end_of_file_error_is_not_reported_as_an_interrupt(store, run_cli, monkeypatch):
    def raise_end_of_file(*arguments):
        raise EOFError("truncated")

    store.ingest(["a b"])
    monkeypatch.setattr(lexstore.Store, "info", raise_end_of_file)
    with pytest.raises(EOFError):
        run_cli("info", store.path)


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_write_preserves_user_journal_mode(store, mode):
    store.ingest(["a b"])
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute(f"pragma journal_mode = {mode}")
    store.ingest(["c d"])
    assert read_stored_counts(copy_main_file(store.path)) == count_lines(["a b", "c d"], 5)
    store.close()
    assert get_journal_mode(store.path) == mode


@posix_only
def test_a_write_to_a_renamed_store_is_an_error(store, tmp_path):
    store.ingest(["a b"])
    store.path.rename(tmp_path / "moved.db")
    with pytest.raises(lexstore.StoreError, match="moved"):
        store.ingest(["c d"])
    with store:
        pass
    assert os.listdir(tmp_path) == ["moved.db"]


@posix_only
def test_a_rename_during_a_write_cancels_it(store, tmp_path):
    def rename_while_reading():
        yield from ("c d", "e f")
        store.path.rename(tmp_path / "moved.db")

    store.ingest(["a b"])
    with pytest.raises(lexstore.StoreError, match="moved"):
        store.ingest(rename_while_reading())
    assert read_stored_counts(tmp_path / "moved.db") == count_lines(["a b"], 5)


@pytest.mark.parametrize("name", [":memory:", "file:s.db?mode=memory", "sqlite:///s.db"])
def test_open_rejects_sqlite_special_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(lexstore.StoreError, match="a store is a file"):
        lexstore.open(name, create=True)
    assert os.listdir(tmp_path) == []


FORK_SCRIPT = """
import os, sqlite3, sys
import lexstore

path, holder, mode = sys.argv[1:]
store = lexstore.open(path)
user_connection = sqlite3.connect(path)
user_connection.execute(f"pragma journal_mode = {mode}")
store.sql("create table notes (note)", write=True)


def read_during_the_write():
    yield from ("a", "b c")
    user_connection.execute("select * from words").fetchall()


store.ingest(read_during_the_write())
assert os.path.exists(f"{path}-wal")
store.totals
if holder == "store":
    user_connection.close()
(from_child, to_parent), (from_parent, to_child) = os.pipe(), os.pipe()
if not os.fork():
    store.sql("select count(*) from notes")
    os.write(to_parent, b".")
    os.read(from_parent, 1)
    try:
        print(store.sql("select count(*) from notes")[0][0], flush=True)
    except lexstore.StoreError as error:
        print(error, flush=True)
    os._exit(0)
os.read(from_child, 1)
user_connection.close()
store.close()
with lexstore.open(path) as writer:
    writer.sql("insert into notes select zeroblob(9000) from words", write=True)
os.write(to_child, b".")
os.wait()
"""


@posix_only
@pytest.mark.parametrize(
    ("holder", "mode", "expected"),
    [
        ("store", "wal", "3"),
        ("store", "delete", "3"),
        ("user", "delete", "3"),
        ("user", "wal", "this process was forked"),
    ],
)
def test_a_forked_child_never_reads_stale_data(store, holder, mode, expected):
    store.ingest(["a b c"])
    store.close()
    arguments = [sys.executable, "-c", FORK_SCRIPT, store.path, holder, mode]
    assert subprocess.check_output(arguments, timeout=100, text=True).startswith(expected)
