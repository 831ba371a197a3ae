"""A write is atomic under signals, a full disk and concurrent access."""

import os
import random
import signal
import subprocess
import sys
import threading

import pytest
from crashes import WRITES, CrashTrialRunner, compute_state_digest
from naive import count_lines, read_stored_counts

import lexstore
from lexstore.ingest.tokens import staging
from lexstore.store.database import workspace

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(scope="module")
def crash_harness(tmp_path_factory):
    return CrashTrialRunner(tmp_path_factory.mktemp("crashes"), 100_000)


@posix_only
@pytest.mark.parametrize("operation", WRITES)
def test_sigkill_leaves_old_or_new_state(crash_harness, operation):
    assert crash_harness.kill_write(operation, random.Random(operation).uniform(0.2, 0.8), signal.SIGKILL)


@posix_only
def test_sigint_during_first_build_leaves_no_file(crash_harness):
    crash_harness.reset_store("first build")
    process = crash_harness.start_write("first build")
    process.send_signal(signal.SIGINT)
    stderr = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in stderr
    assert not crash_harness.store_path.exists()


@posix_only
@pytest.mark.parametrize(
    ("operation", "size_limit"), [("first build", 50_000), ("first build", 1_500_000), ("add", 1_500_000)]
)
def test_full_disk_leaves_old_state(crash_harness, operation, size_limit):
    import resource

    new_state, old_state = crash_harness.get_write_result(operation)[0], crash_harness.reset_store(operation)
    process = crash_harness.start_write(
        operation, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
    )
    stderr = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in stderr and "space" in stderr
    assert crash_harness.verify_recovery(operation, old_state, new_state) == "old state"


def test_readers_see_consistent_snapshots_during_write(crash_harness):
    new_state, old_state = crash_harness.get_write_result("add")[0], crash_harness.reset_store("add")
    process, observed_states = crash_harness.start_write("add"), set()
    with lexstore.open(crash_harness.store_path) as store:
        while process.poll() is None:
            observed_states.add(compute_state_digest(crash_harness.store_path))
            [(words, pairs)] = store.sql("select sum(pair_total), (select sum(count) from pairs) from words")
            assert words == pairs
    assert (
        process.communicate()[1] == ""
        and old_state in observed_states
        and observed_states <= {old_state, new_state}
    )
    lexstore.open(crash_harness.store_path).close()
    assert crash_harness.store_path.read_bytes()[18:20] == b"\1\1"  # out of WAL mode again


def test_interrupted_ingest_resumes_from_completed_batches(store, monkeypatch, caplog):
    texts, tokenised_batches = [f"a w{number} b" for number in range(20)], []
    tokenise_batch = staging.tokenise_batch
    monkeypatch.setattr(staging, "BATCH_BYTES", 1)
    monkeypatch.setattr(
        staging, "tokenise_batch", lambda batch: tokenised_batches.append(batch) or tokenise_batch(batch)
    )

    def yield_then_interrupt():
        yield from texts[:15]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.ingest(yield_then_interrupt(), workers=1)
    truncated_path, *complete_paths = sorted(store.path.parent.glob("*.work/tokenised/*"))
    truncated_path.write_bytes(truncated_path.read_bytes()[:-30])
    tokenised_batches.clear()
    store.ingest(texts)
    assert len(complete_paths) >= 10 and len(tokenised_batches) == len(texts) - len(complete_paths)
    assert read_stored_counts(store.path) == count_lines(texts, 5)
    assert os.listdir(store.path.parent) == [store.path.name]


def test_second_writer_waits_or_times_out_naming_lock_holder(store, monkeypatch):
    writer_script = (
        "import lexstore, sys\n"
        "def iterate_texts():\n    yield 'a b'\n    print(flush=True)\n    input()\n"
        "lexstore.open(sys.argv[1], create=True).ingest(iterate_texts())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", writer_script, store.path], **pipes) as process:
        process.stdout.readline()
        monkeypatch.setattr(workspace, "LOCK_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(lexstore.StoreError, match="held by process"):
            store.ingest(["c d"])
        monkeypatch.undo()
        threading.Timer(0.2, os.write, [process.stdin.fileno(), b"\n"]).start()
        store.ingest(["c d"])
    assert read_stored_counts(store.path) == count_lines(["a b", "c d"], 5)
