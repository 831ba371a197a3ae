"""Threaded operations on blocks of matrix rows, which bound memory and the latency of Ctrl-C."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from lexstore.common.system.threads import map_in_threads

BLOCK_ROWS = 2048

Result = TypeVar("Result")


def map_blocks(function: Callable[[slice], Result], row_count: int, workers: int) -> list[Result]:
    """Call `function` on each block of `row_count` rows on `workers` threads. Return the results in order."""
    return list(_iterate_block_results(function, row_count, workers))


def sum_blocks(function: Callable[[slice], np.ndarray], row_count: int, workers: int) -> np.ndarray:
    """Return the sum of `function` over the blocks of `row_count` rows, added in order for any `workers`."""
    results = _iterate_block_results(function, row_count, workers)
    return sum(results, next(results).astype(np.float64))


def _iterate_block_results(
    function: Callable[[slice], Result], row_count: int, workers: int
) -> Iterator[Result]:
    blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS))
    return map_in_threads(function, blocks, workers)
