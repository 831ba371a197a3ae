"""Tokenising and counting on a Dask cluster."""

import os
import signal
import socket

import pytest
from naive import count_lines, read_stored_counts

import lexstore
from lexstore.ingest import cooccurrence
from lexstore.ingest.tokens import staging

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def dask_client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as connected_client:
        yield connected_client


@pytest.fixture
def news_lines(gensim_data_directory, monkeypatch):
    monkeypatch.setattr(staging, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(cooccurrence, "MIN_PASS_BYTES", 1 << 20)
    return (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()


def test_cluster_runs_tokenising_and_counting_tasks(dask_client, store, news_lines):
    with distributed.get_task_stream(dask_client) as tasks:
        store.ingest(news_lines, preset="tokenized", scheduler=dask_client)
    assert {"tokenise_batch", "_count_range"} <= {
        task["key"].rpartition("-")[0].split("-")[0] for task in tasks.data
    }
    assert read_stored_counts(store.path) == count_lines(news_lines, 5)


def test_ingest_by_scheduler_address_equals_local_ingest(
    dask_client, tmp_path, gensim_data_directory, run_cli
):
    dump_path = gensim_data_directory / "enwiki-table-markup.xml.bz2"
    assert (
        run_cli(
            "ingest", tmp_path / "cluster.db", dump_path, "--scheduler", dask_client.scheduler.address
        ).status
        == 0
    )
    assert run_cli("ingest", tmp_path / "local.db", dump_path, "--json").rows[0]["pairs"] > 1000
    assert read_stored_counts(tmp_path / "cluster.db") == read_stored_counts(tmp_path / "local.db")


def test_killed_worker_does_not_change_counts(dask_client, store, news_lines):
    worker_pid = min(dask_client.run(os.getpid).values())

    def iterate_lines_and_kill_worker():
        yield from news_lines[:150]
        os.kill(worker_pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        yield from news_lines[150:]

    store.ingest(iterate_lines_and_kill_worker(), preset="tokenized", scheduler=dask_client)
    assert worker_pid not in dask_client.run(os.getpid).values()
    assert read_stored_counts(store.path) == count_lines(news_lines, 5)


def test_unresponsive_scheduler_raises_input_error(store, monkeypatch):
    monkeypatch.setattr("lexstore.ingest.executors.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        with pytest.raises(lexstore.InputError, match="no Dask scheduler"):
            store.ingest(["a b"], scheduler=f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}")


def test_loss_of_last_worker_raises_input_error(dask_client, store, news_lines, monkeypatch):
    monkeypatch.setattr("lexstore.ingest.executors.CONNECT_TIMEOUT_SECONDS", 0.3)

    def retire_workers_and_iterate_lines():
        dask_client.cluster.scale(0)
        dask_client.retire_workers(list(dask_client.nthreads()))
        yield from news_lines

    with pytest.raises(lexstore.InputError, match="no worker"):
        store.ingest(retire_workers_and_iterate_lines(), scheduler=dask_client)
    dask_client.cluster.scale(2)
    dask_client.wait_for_workers(2)


def test_loss_of_scheduler_raises_input_error(dask_client, store, news_lines):
    with distributed.Client(dask_client.scheduler.address, set_as_default=False) as second_client:

        def iterate_lines_and_close_client():
            yield from news_lines[:150]
            second_client.close()  # as Dask does when it cannot connect again
            yield from news_lines[150:]

        with pytest.raises(lexstore.InputError, match="scheduler has gone"):
            store.ingest(iterate_lines_and_close_client(), scheduler=second_client)


def test_scheduler_accepts_cluster_object(dask_client, store, news_lines):
    store.ingest(news_lines[:20], preset="tokenized", scheduler=dask_client.cluster)
    assert read_stored_counts(store.path) == count_lines(news_lines[:20], 5)
    assert dask_client.cluster.status.name == "running"
    with pytest.raises(lexstore.InputError, match="scheduler must be"):
        store.ingest(["a b"], scheduler=8786)
