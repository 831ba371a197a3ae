"""Executors for tokenising and counting: this machine's threads, or a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from lexstore.common.errors import InputError, import_extra
from lexstore.common.limits import validate_integer
from lexstore.common.system.threads import get_cpu_count
from lexstore.common.version import __version__

CONNECT_TIMEOUT_SECONDS = 10.0


class ThreadExecutor:
    """An executor of tasks on `pool`, which has `worker_count` threads of this process."""

    def __init__(self, pool: Any, worker_count: int) -> None:
        self._pool, self.worker_count = pool, worker_count

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start `function(*arguments)` and return its future."""
        return self._pool.submit(function, *arguments)

    def get_max_pending_tasks(self, available_bytes: int, task_bytes: int) -> int:
        """Return how many tasks may be pending, if each takes `task_bytes` of `available_bytes`."""
        return max(1, min(self.worker_count + 1, available_bytes // task_bytes))

    def can_count_remotely(self, stream_path: Path) -> bool:
        """Return whether other processes can count pairs, for which they must read `stream_path`."""
        return False


class DaskExecutor(ThreadExecutor):
    """An executor on the workers of a Dask client. Dask reruns a lost task, and each future is read once."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start `function(*arguments)`. The future raises InputError if the cluster has no worker left."""
        future = self._pool.submit(function, *arguments, pure=False)

        def wait_for_result() -> Any:
            while True:
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                    break
                _wait_for_worker(self._pool)
            return future.result()

        return SimpleNamespace(result=wait_for_result, cancel=future.cancel)

    def get_max_pending_tasks(self, available_bytes: int, task_bytes: int) -> int:
        """Return how many tasks may be pending, if each takes a quarter of `task_bytes` locally."""
        return max(
            1, min(2 * self.worker_count, available_bytes // (task_bytes // 4))
        )  # only the text stays in this process

    def can_count_remotely(self, stream_path: Path) -> bool:
        """Return whether every worker can read `stream_path`."""
        can_read_by_worker = self._pool.run(os.access, stream_path, os.R_OK, on_error="ignore")
        return bool(can_read_by_worker) and all(can_read_by_worker.values())


@contextmanager
def open_executor(worker_count: int | None, scheduler: Any) -> Iterator[ThreadExecutor]:
    """Yield an executor of `worker_count` threads, or on `scheduler`: an address, Dask cluster or client."""
    worker_count = (
        get_cpu_count() if worker_count is None else validate_integer("workers", worker_count, maximum=1024)
    )
    if scheduler is None:
        with ThreadPoolExecutor(worker_count) as pool:
            yield ThreadExecutor(pool, worker_count)
    elif isinstance(scheduler, import_extra("distributed", "dask").Client):
        with _open_dask_executor(scheduler) as executor:
            yield executor
    else:
        address = getattr(scheduler, "scheduler_address", scheduler)
        if not isinstance(address, str):
            raise InputError(
                f"scheduler must be an address, a Dask cluster or a distributed.Client, not {scheduler!r:.60}"
            )
        try:
            client = import_extra("distributed", "dask").Client(
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address} ({error}): check the address"
            ) from error
        with client, _open_dask_executor(client) as executor:
            yield executor


@contextmanager
def _open_dask_executor(client: Any) -> Iterator[DaskExecutor]:
    """Yield an executor on `client`, checking the workers' versions and raising failures as InputError."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        _wait_for_worker(client)
        for worker, version in client.run(_create_version_getter(), on_error="return").items():
            if version != __version__:
                raise InputError(f"the Dask worker {worker} needs lexstore {__version__}, and has: {version}")
        yield DaskExecutor(client, sum(client.nthreads().values()))
    except Exception as error:
        if client.status != "running":  # Dask reports this in many ways, some of them a bare Exception
            raise InputError("the Dask scheduler has gone: start it and run the command again") from error
        if isinstance(error, KilledWorker | CancelledError):
            raise InputError(
                f"the Dask cluster lost a task ({error}): fix it and run the command again"
            ) from error
        raise


def _wait_for_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=3 * CONNECT_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError("the Dask scheduler has no worker: start one with 'dask worker ADDRESS'") from error


def _create_version_getter() -> Callable[[], str]:
    def get_version() -> str:  # nested, so that it is pickled by value for a worker that lacks lexstore
        from lexstore.common.version import __version__ as installed_version

        return installed_version

    return get_version
