"""Counting of the pairs in a token stream, by ranges of word ids, so that rows are produced in key order.

One pass over the stream gathers the contexts of every word in a range. A word gets 2 * window cells for
each occurrence, or, if that is smaller, one counter for each word of the vocabulary. So the memory that a
pass needs has a bound whatever the size of the corpus, and a smaller budget only means more passes.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexstore.common.stream import TokenStream, read_blocks
from lexstore.common.system.jit import compile_kernel
from lexstore.common.system.memory import MB
from lexstore.common.system.threads import prefetch_items, submit_in_order
from lexstore.common.warning_log import log_warning
from lexstore.ingest.executors import DaskExecutor, ThreadExecutor
from lexstore.store.corpus.pair_writes import PackedPairs, pack_pairs

ROWS_PER_BATCH = 1 << 17
BLOCK_TOKENS = 1 << 18
MIN_PASS_BYTES = 16 * MB
_MIN_PASS_COUNT = 8  # even with unlimited memory, so that the first rows reach the writer early
_PAIR_BATCH_BYTES = 2 * MB  # the JSON of one PairBatch


class PairBatch(NamedTuple):
    """Rows of `pairs`, and the `totals` that they add to the pair totals of `word_ids`."""

    rows: list[PackedPairs]
    word_ids: np.ndarray
    totals: np.ndarray


class _WordRange(NamedTuple):
    """The arguments of one pass over the stream of `length` ids in the file at `path`."""

    path: Path
    length: int
    window: int
    word_ids: np.ndarray  # ascending; those of the range that occur and are not pruned
    cell_counts: np.ndarray  # the cells allocated to each of `word_ids`
    paired_mask: np.ndarray  # for each word id, whether it is not pruned


def estimate_max_useful_bytes(stream: TokenStream, window: int) -> int:
    """Return the memory beyond which `count_pairs` is no faster for `stream` and `window`."""
    return 2 * max(MIN_PASS_BYTES, 8 * window * stream.length // _MIN_PASS_COUNT)


def count_pairs(
    stream: TokenStream, window: int, paired_mask: np.ndarray, memory_bytes: int, executor: ThreadExecutor
) -> Generator[PairBatch]:
    """Yield the count of every pair within `window` tokens in `stream`, in key order.

    Only words in `paired_mask` are counted. Batches are prefetched within `memory_bytes`, on `executor` if
    its workers can read the stream.
    """
    memory_bytes = min(memory_bytes, estimate_max_useful_bytes(stream, window))
    if executor.can_count_remotely(stream.path):
        max_pending_tasks = executor.worker_count + 1
        ranges = _split_word_ranges(stream, window, paired_mask, memory_bytes // (3 * max_pending_tasks))
        with closing(
            submit_in_order(
                lambda word_range: executor.submit(_count_range, word_range),
                ranges,
                lambda: max_pending_tasks,
            )
        ) as results:
            for result in results:
                yield from result
        return
    if isinstance(executor, DaskExecutor):
        log_warning(f"counting on this machine, because not every worker can read {stream.path.parent}")
    ranges = _split_word_ranges(stream, window, paired_mask, memory_bytes // 2)
    yield from prefetch_items(
        (batch for word_range in ranges for batch in _iterate_range_pairs(word_range)),
        max(2, memory_bytes // 5 // _PAIR_BATCH_BYTES),
    )


def _split_word_ranges(
    stream: TokenStream, window: int, paired_mask: np.ndarray, memory_bytes: int
) -> Iterator[_WordRange]:
    """Yield consecutive ranges of the words in `paired_mask` whose cells each fit in `memory_bytes`."""
    word_ids = np.flatnonzero((stream.frequency > 0) & paired_mask).astype(np.uint32)
    cell_counts = np.minimum(stream.frequency[word_ids] * (2 * window), 2 * len(paired_mask))
    start = 0
    while start < len(word_ids):
        cumulative_bytes = np.cumsum(
            4 * cell_counts[start : start + memory_bytes // 64 + 1] + 48
        )  # 48 bytes of overhead per word
        stop = start + max(1, int(np.searchsorted(cumulative_bytes, memory_bytes)))
        yield _WordRange(
            stream.path, stream.length, window, word_ids[start:stop], cell_counts[start:stop], paired_mask
        )
        start = stop


def _count_range(word_range: _WordRange) -> list[PairBatch]:
    """Return all pair batches of `word_range`. This is the task of a remote worker."""
    return list(_iterate_range_pairs(word_range))


def _iterate_range_pairs(word_range: _WordRange) -> Iterator[PairBatch]:
    """Yield the pair batches of `word_range`, from one pass over its stream."""
    id_limit, min_word_id = len(word_range.paired_mask), int(word_range.word_ids[0])
    starts = np.cumsum(word_range.cell_counts) - word_range.cell_counts
    cursors = np.where(word_range.cell_counts == 2 * id_limit, -1, starts)  # -1: the word has counters
    word_indices = np.full(int(word_range.word_ids[-1]) - min_word_id + 1, -1, np.int32)
    word_indices[word_range.word_ids - min_word_id] = np.arange(len(starts))
    cells = np.zeros(int(word_range.cell_counts.sum()), np.uint32)
    counters = cells.view(np.int64)
    for block in read_blocks(word_range.path, word_range.length, BLOCK_TOKENS, word_range.window):
        _gather_contexts(
            block, word_range.window, min_word_id, word_indices, starts, cursors, cells, counters
        )

    scratch, totals = np.zeros(id_limit, np.int64), np.zeros(len(starts), np.int64)
    row_capacity = ROWS_PER_BATCH + id_limit
    row_word_ids, contexts, counts = (
        np.empty(row_capacity, np.uint32),
        np.empty(row_capacity, np.uint32),
        np.empty(row_capacity, np.int64),
    )
    start = 0
    while start < len(starts):
        gathered_arrays = (
            word_range.word_ids,
            word_range.paired_mask,
            starts,
            cursors,
            cells,
            counters,
            scratch,
        )
        stop, row_count = _aggregate_contexts(
            start, ROWS_PER_BATCH, *gathered_arrays, row_word_ids, contexts, counts, totals
        )
        yield PairBatch(
            pack_pairs(row_word_ids[:row_count], contexts[:row_count], counts[:row_count]),
            word_range.word_ids[start:stop],
            totals[start:stop],
        )
        start = stop


@compile_kernel
def _gather_contexts(
    block: np.ndarray,
    window: int,
    min_word_id: int,
    word_indices: np.ndarray,
    starts: np.ndarray,
    cursors: np.ndarray,
    cells: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Record the contexts within `window` of each token of `block` that has an entry in `word_indices`.

    A context is appended to `cells` at the word's cursor, or increments `counters` if the cursor is -1.
    """
    for position in range(window, len(block) - window):
        offset = np.uint64(np.int64(block[np.uint64(position)]) - min_word_id)
        if offset >= np.uint64(len(word_indices)) or word_indices[offset] < 0:
            continue
        word_index = word_indices[offset]
        cursor, counter_offset = cursors[word_index], starts[word_index] // 2
        for direction in (-1, 1):
            for distance in range(1, window + 1):
                context = block[np.uint64(position + direction * distance)]
                if context == 0:
                    break
                if cursor < 0:
                    counters[np.uint64(counter_offset + context)] += 1
                else:
                    cells[np.uint64(cursor)] = context
                    cursor += 1
        cursors[word_index] = cursor


@compile_kernel
def _aggregate_contexts(
    word_index: int,
    min_row_count: int,
    word_ids: np.ndarray,
    paired_mask: np.ndarray,
    starts: np.ndarray,
    cursors: np.ndarray,
    cells: np.ndarray,
    counters: np.ndarray,
    scratch: np.ndarray,
    row_word_ids: np.ndarray,
    contexts: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
) -> tuple[int, int]:
    """Write the rows of whole words from `word_index` on, until there are `min_row_count` rows.

    Returns the next word index and the row count.
    """
    row_count = 0
    while word_index < len(starts) and row_count < min_row_count:
        first_row, context_counts, counter_offset = row_count, scratch, 0
        if cursors[word_index] < 0:
            context_counts, counter_offset = counters, starts[word_index] // 2
            for context in range(1, len(paired_mask)):
                contexts[np.uint64(row_count)] = context
                row_count += counters[np.uint64(counter_offset + context)] > 0
        for position in range(starts[word_index], cursors[word_index]):
            cell = cells[np.uint64(position)]
            contexts[np.uint64(row_count)] = cell
            row_count += scratch[cell] == 0
            scratch[cell] += 1
        candidate_end, row_count = row_count, first_row
        for position in range(first_row, candidate_end):
            cell = contexts[np.uint64(position)]
            count, context_counts[np.uint64(counter_offset + cell)] = (
                context_counts[np.uint64(counter_offset + cell)],
                0,
            )
            if paired_mask[cell]:
                row_word_ids[row_count], contexts[row_count], counts[row_count] = (
                    word_ids[word_index],
                    cell,
                    count,
                )
                totals[word_index] += count
                row_count += 1
        word_index += 1
    return word_index, row_count
