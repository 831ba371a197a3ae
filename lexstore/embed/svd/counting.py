"""Weighted context counts for `svd`, from the token stream to a sparse matrix in a spill file.

The stream is counted one segment at a time, and the segments' rows are then summed. The segment size depends
only on the vocabulary size, so the result does not depend on the available memory or threads.
"""

from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from lexstore.common.stream import BOUNDARY, TokenStream, read_blocks
from lexstore.common.system.jit import compile_kernel
from lexstore.common.system.threads import map_in_threads
from lexstore.embed.svd.sampling import Subsampler
from lexstore.embed.svd.sparse import BLOCK_ENTRIES, ArrayFile, CsrBlock, SparseRows, split_by_cost
from lexstore.embed.svd.weighting import ContextView, compute_sqrt_counts

MIN_SEGMENT_TOKENS = 1 << 22
_ROW_COST = 64  # in entries; it bounds the number of short rows in a block


class MatrixShape(NamedTuple):
    """The shape of a count matrix. Its columns are the words of its first `column_count` rows."""

    row_count: int
    column_count: int


class TokenFile(NamedTuple):
    """A token stream in which a word's id is its row plus one."""

    path: Path
    length: int


class TokenFiles(NamedTuple):
    """The vocabulary's token stream, without and with subsampling."""

    full: TokenFile
    subsampled: TokenFile

    def get_file(self, view: ContextView) -> TokenFile:
        """Return the stream on which `view` is counted."""
        return self.subsampled if view.is_subsampled else self.full


class CountMatrix(NamedTuple):
    """A matrix of damped counts, and each row's total before damping."""

    blocks: list[CsrBlock]
    totals: np.ndarray


class _CountTask(NamedTuple):
    """A range of rows to count in one segment.

    The word of row `start_row + i` is in `segment` at `positions[starts[i] : starts[i + 1]]`.
    """

    segment: np.ndarray
    positions: np.ndarray
    starts: np.ndarray
    start_row: int
    max_entry_count: int


def compute_segment_size(word_count: int) -> int:
    """Return the tokens in a segment: enough to amortise each segment's pass over all `word_count` rows."""
    return max(MIN_SEGMENT_TOKENS, 16 * word_count)


def write_token_files(
    stream: TokenStream, word_ids: np.ndarray, subsampler: Subsampler, directory: Path
) -> TokenFiles:
    """Write to `directory` the tokens of `word_ids` in `stream`, and those that `subsampler` keeps."""
    token_by_id = np.zeros(len(stream.frequency), np.uint32)
    token_by_id[word_ids] = np.arange(1, len(word_ids) + 1)
    keep_mask = token_by_id > 0
    keep_mask[BOUNDARY] = True
    full_path, subsampled_path = directory / "full", directory / "subsampled"
    with full_path.open("wb") as full_file, subsampled_path.open("wb") as subsampled_file:
        for block in stream.iterate_blocks(1 << 17):
            tokens = token_by_id.take(block.compress(keep_mask.take(block)))
            full_file.write(tokens.data)
            subsampled_file.write(subsampler.filter_tokens(tokens).data)
        for file in (full_file, subsampled_file):  # so that neither is empty
            file.write(np.uint32(BOUNDARY).tobytes())
        return TokenFiles(
            TokenFile(full_path, full_file.tell() // 4),
            TokenFile(subsampled_path, subsampled_file.tell() // 4),
        )


def count_contexts(
    tokens: TokenFile,
    view: ContextView,
    shape: MatrixShape,
    spill_file: ArrayFile,
    workers: int,
    advance: Callable[[float], None],
) -> CountMatrix:
    """Count the contexts in `tokens` under `view`, into a matrix of `shape` in `spill_file`.

    `workers` is the number of threads. The progress steps passed to `advance` add up to 1.
    """
    margin = max(len(view.left), len(view.right))
    with TemporaryFile(dir=tokens.path.parent) as file:
        segment_file = ArrayFile(file)

        def count_rows(task: _CountTask) -> tuple[CsrBlock, np.ndarray, int]:
            rows = _allocate_rows(len(task.starts) - 1, task.max_entry_count)
            sums = np.zeros(shape.column_count + 1, np.float32)
            _accumulate_contexts(
                task.segment, task.positions, task.starts, view.left, view.right, sums, *rows
            )
            token_count = task.starts[-1] - task.starts[0]
            return CsrBlock(segment_file, task.start_row, _trim_rows(rows)), np.diff(rows.starts), token_count

        segments = read_blocks(tokens.path, tokens.length, compute_segment_size(shape.row_count), margin)
        tasks = (task for segment in segments for task in _create_tasks(segment, margin, view, shape))
        blocks_by_segment: list[list[CsrBlock]] = []
        entry_counts = np.zeros(shape.row_count, np.int64)
        for block, row_lengths, token_count in map_in_threads(count_rows, tasks, workers):
            if block.start_row == 0:
                blocks_by_segment.append([])
            blocks_by_segment[-1].append(block)
            entry_counts[block.start_row : block.end_row] += row_lengths
            advance(0.8 * token_count / tokens.length)

        def merge_rows(row_range: tuple[int, int]) -> tuple[CsrBlock, np.ndarray]:
            start_row, end_row = row_range
            rows, totals = _sum_segments(blocks_by_segment, start_row, end_row, shape.column_count)
            advance(0.2 * len(totals) / shape.row_count)
            return CsrBlock(
                spill_file, start_row, rows._replace(values=compute_sqrt_counts(rows.values))
            ), totals

        row_ranges = split_by_cost(entry_counts + _ROW_COST + 2 * len(blocks_by_segment), BLOCK_ENTRIES)
        blocks, block_totals = zip(*map_in_threads(merge_rows, row_ranges, workers), strict=True)
    return CountMatrix(list(blocks), np.concatenate(block_totals))


def _create_tasks(
    segment: np.ndarray, margin: int, view: ContextView, shape: MatrixShape
) -> list[_CountTask]:
    """Split the counting of `segment`, which has `margin` extra tokens at each end, into ranges of rows."""
    starts, positions = np.zeros(shape.row_count + 3, np.int64), np.empty(len(segment), np.uint32)
    _sort_positions(segment, margin, starts, positions)
    starts = starts[1:-1]  # without the boundaries
    occurrence_counts = np.diff(starts)
    context_counts = occurrence_counts * (len(view.left) + len(view.right))
    max_row_lengths = np.minimum(context_counts, shape.column_count)
    costs = max_row_lengths + occurrence_counts + context_counts // 16
    return [
        _CountTask(segment, positions, starts[start : end + 1], start, int(max_row_lengths[start:end].sum()))
        for start, end in split_by_cost(costs, BLOCK_ENTRIES)
    ]


def _sum_segments(
    blocks_by_segment: list[list[CsrBlock]], start_row: int, end_row: int, column_count: int
) -> tuple[SparseRows, np.ndarray]:
    """Return the rows from `start_row` up to `end_row`, summed over all segments, and each row's total."""
    row_count, parts = end_row - start_row, []
    row_lengths = np.zeros((len(blocks_by_segment), row_count), np.int64)
    for blocks, segment_row_lengths in zip(blocks_by_segment, row_lengths, strict=True):
        for block in blocks[bisect_right(blocks, start_row, key=lambda block: block.end_row) :]:
            if block.start_row >= end_row:
                break
            low, high = max(start_row, block.start_row), min(end_row, block.end_row)
            parts.append(block.read_rows(low, high))
            segment_row_lengths[low - start_row : high - start_row] = np.diff(parts[-1].starts)
    starts = np.concatenate([[0], row_lengths.cumsum()])
    columns = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.values for part in parts])
    rows, totals = _allocate_rows(row_count, len(values)), np.zeros(row_count)
    _sum_stacked_matrices(starts, columns, values, np.zeros(column_count, np.float32), *rows, totals)
    return _trim_rows(rows), totals


def _allocate_rows(row_count: int, max_entry_count: int) -> SparseRows:
    capacity = max_entry_count + 1  # the kernels write a column before they know whether it is new
    return SparseRows(
        np.zeros(row_count + 1, np.int64), np.empty(capacity, np.uint16), np.empty(capacity, np.float32)
    )


def _trim_rows(rows: SparseRows) -> SparseRows:
    return SparseRows(rows.starts, rows.columns[: rows.starts[-1]], rows.values[: rows.starts[-1]])


@compile_kernel
def _sort_positions(segment: np.ndarray, margin: int, starts: np.ndarray, positions: np.ndarray) -> None:
    """Counting-sort `segment`, so that token t is at `positions[starts[t] : starts[t + 1]]`."""
    for position in range(margin, len(segment) - margin):
        starts[segment[position] + 2] += 1
    for token in range(2, len(starts)):
        starts[token] += starts[token - 1]
    for position in range(margin, len(segment) - margin):
        slot = segment[position] + 1
        positions[starts[slot]] = position
        starts[slot] += 1


@compile_kernel
def _accumulate_contexts(
    segment: np.ndarray,
    positions: np.ndarray,
    starts: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    sums: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each row's weighted context counts to the CSR arrays `row_starts`, `columns` and `values`.

    `sums` is a dense accumulator, whose last element absorbs the words that have no column. For speed,
    indices are unsigned and the accumulation has no branch.
    """
    entry_count, column_count = np.uint64(0), np.uint32(len(sums) - 1)
    sums[column_count] = 1
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            position = np.int64(positions[i])
            for direction in range(-1, 2, 2):
                for distance in range(len(left) if direction < 0 else len(right)):
                    token = segment[np.uint64(position + direction * (distance + 1))]
                    if token == BOUNDARY:
                        break
                    column = np.uint32(token - 1) if token <= column_count else column_count
                    previous_sum = sums[column]
                    columns[entry_count] = column
                    entry_count += np.uint64(previous_sum == 0)
                    sums[column] = previous_sum + (left[distance] if direction < 0 else right[distance])
        for i in range(row_starts[row], np.int64(entry_count)):
            values[i] = sums[columns[i]]
            sums[columns[i]] = 0
        row_starts[row + 1] = entry_count


@compile_kernel
def _sum_stacked_matrices(
    stacked_starts: np.ndarray,
    stacked_columns: np.ndarray,
    stacked_values: np.ndarray,
    sums: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum vertically stacked CSR matrices of `len(totals)` rows each. `sums` is a dense accumulator.

    The result goes to `row_starts`, `columns` and `values`, and its row sums to `totals`.
    """
    entry_count = 0
    for row in range(len(totals)):
        for stacked_row in range(row, len(stacked_starts) - 1, len(totals)):
            for i in range(stacked_starts[stacked_row], stacked_starts[stacked_row + 1]):
                column = stacked_columns[i]
                columns[entry_count] = column
                entry_count += sums[column] == 0
                sums[column] += stacked_values[i]
        total = 0.0
        for i in range(row_starts[row], entry_count):
            values[i] = sums[columns[i]]
            total += values[i]
            sums[columns[i]] = 0
        row_starts[row + 1], totals[row] = entry_count, total
