"""Running work on threads, with a bound on how many results wait in memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import copy_context
from itertools import count, takewhile
from typing import Any, TypeVar

from lexstore.common.system.cgroups import read_cpu_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas_lock, _blas_limit, _blas_user_count = threading.Lock(), ExitStack(), 0


def get_cpu_count() -> int:
    """Return the number of processors that this process's CPU affinity and cgroup quotas allow."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpu_count, *read_cpu_quotas()])


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread during the block, so that it does not compete with our own threads.

    The limit is global to the process: the first of concurrent jobs sets it, and the last restores it.
    """
    from threadpoolctl import threadpool_limits

    global _blas_user_count
    with _blas_lock:
        if not _blas_user_count:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if not _blas_user_count:
                _blas_limit.close()


def submit_in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], get_max_pending: Callable[[], int]
) -> Generator[Any]:
    """Yield the result of `submit` for each of `items` in order, with at most `get_max_pending()` futures."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            while len(pending) >= get_max_pending():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yield `function` of each of `items`, in order, on `workers` threads, reading `items` lazily."""
    with ThreadPoolExecutor(workers) as pool:
        yield from submit_in_order(
            lambda item: pool.submit(copy_context().run, function, item), items, lambda: workers + 1
        )


def prefetch_items(items: Iterator[Item], max_pending: int) -> Iterator[Item]:
    """Yield `items`, which a separate thread reads up to `max_pending` items ahead."""
    end_marker = object()
    with (
        ThreadPoolExecutor(1) as pool,
        closing(
            submit_in_order(
                lambda _: pool.submit(copy_context().run, lambda: next(items, end_marker)),
                count(),
                lambda: max_pending + 1,
            )
        ) as results,
    ):
        yield from takewhile(lambda item: item is not end_marker, results)
