"""Sparse matrices in a spill file, and their product with a dense matrix."""

import threading
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from lexstore.common.system.jit import compile_kernel

BLOCK_ENTRIES = 1 << 20  # entries that a thread processes at a time


class SparseRows(NamedTuple):
    """Consecutive rows in CSR format: row i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # uint16
    values: np.ndarray  # float32


class ArrayFile:
    """Arrays in an open `file` that threads share. It is not memory-mapped, as mapped pages are resident."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock, self._end_offset = file, threading.Lock(), 0

    def append_array(self, array: np.ndarray) -> int:
        """Write `array` at the end of the file, and return its byte offset."""
        with self._lock:
            offset = self._end_offset
            self._file.seek(offset)
            self._file.write(array.data)
            self._end_offset += array.nbytes
        return offset

    def read_array(self, offset: int, dtype: type, start: int, stop: int) -> np.ndarray:
        """Return elements `start` to `stop` of the array of `dtype` that was written at byte `offset`."""
        array: np.ndarray = np.empty(stop - start, dtype)
        with self._lock:
            self._file.seek(offset + start * array.itemsize)
            self._file.readinto(array.data)  # type: ignore[attr-defined]
        return array


class CsrBlock:
    """The rows from `start_row` up to `end_row` of a sparse matrix, written to `spill_file`."""

    def __init__(self, spill_file: ArrayFile, start_row: int, rows: SparseRows) -> None:
        self.start_row, self.end_row = start_row, start_row + len(rows.starts) - 1
        self._spill_file = spill_file
        self._starts_offset, self._columns_offset, self._values_offset = map(spill_file.append_array, rows)

    def read_rows(self, start_row: int, end_row: int) -> SparseRows:
        """Return the rows from `start_row` up to `end_row`, which are numbered as in the whole matrix."""
        starts = self._spill_file.read_array(
            self._starts_offset, np.int64, start_row - self.start_row, end_row - self.start_row + 1
        )
        start_entry, end_entry = int(starts[0]), int(starts[-1])
        columns = self._spill_file.read_array(self._columns_offset, np.uint16, start_entry, end_entry)
        values = self._spill_file.read_array(self._values_offset, np.float32, start_entry, end_entry)
        return SparseRows(starts - start_entry, columns, values)


def split_by_cost(costs: np.ndarray, max_cost: int) -> Iterator[tuple[int, int]]:
    """Split rows with these `costs` into ranges, each of which exceeds `max_cost` by at most one row."""
    batch_indices = (np.cumsum(costs) - costs) // max_cost
    return pairwise([0, *(np.flatnonzero(np.diff(batch_indices)) + 1).tolist(), len(costs)])


class QuantisedMatrix:
    """`factors[:, None] * matrix`, quantised for multiplication by sparse rows.

    Cache misses bound that product, so each row is a scale and 16-bit integers aligned to cache lines.
    """

    def __init__(self, matrix: np.ndarray, factors: np.ndarray) -> None:
        max_magnitudes = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        steps = np.maximum(max_magnitudes / 32_000, np.finfo(np.float32).tiny)
        self._row_scales = steps * factors
        self._codes = _allocate_aligned(len(matrix), matrix.shape[1], np.int16)
        for start in range(0, len(matrix), 256):
            rows = slice(start, start + 256)
            self._codes[rows, : matrix.shape[1]] = np.rint(matrix[rows] / steps[rows, None])

    def add_product(self, rows: SparseRows, factors: np.ndarray, out: np.ndarray) -> None:
        """Add `factors[:, None] * (rows @ self)` to `out`, ignoring the columns that have no row here."""
        buffer_size = int(np.diff(rows.starts).max()) + 8
        indices, weights = np.empty(buffer_size, np.uint32), np.empty(buffer_size, np.float32)
        row_sum = _allocate_aligned(1, out.shape[1], np.float32)[0]
        _add_sparse_product(*rows, self._codes, self._row_scales, factors, out, indices, weights, row_sum)


def _allocate_aligned(row_count: int, column_count: int, dtype: type) -> np.ndarray:
    """Return zeros of `dtype` in `row_count` rows, with `column_count` padded to whole cache lines."""
    padded_count = -(-column_count // 32) * 32
    buffer: np.ndarray = np.zeros(row_count * padded_count + 32, dtype)
    offset = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[offset : offset + row_count * padded_count].reshape(row_count, padded_count)


@compile_kernel
def _add_sparse_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
    row_scales: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    row_sum: np.ndarray,
) -> None:
    """Run `QuantisedMatrix.add_product`. `indices`, `weights` and `row_sum` are scratch buffers."""
    for row in range(len(starts) - 1):
        entry_count = 0
        for entry in range(starts[row], starts[row + 1]):
            indices[entry_count], weights[entry_count] = columns[entry], values[entry]
            entry_count += columns[entry] < len(codes)
        for entry in range(entry_count):
            weights[entry] *= row_scales[indices[entry]]
        for entry in range(entry_count, entry_count + 8):
            indices[entry], weights[entry] = 0, 0
        for k in range(len(row_sum)):
            row_sum[k] = 0
        for i in range(0, entry_count, 8):  # unrolled: eight entries for each pass over `row_sum`
            r0, r1, r2, r3 = indices[i], indices[i + 1], indices[i + 2], indices[i + 3]
            r4, r5, r6, r7 = indices[i + 4], indices[i + 5], indices[i + 6], indices[i + 7]
            w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
            w4, w5, w6, w7 = weights[i + 4], weights[i + 5], weights[i + 6], weights[i + 7]
            for k in range(len(row_sum)):
                row_sum[k] += (
                    w0 * codes[r0, k] + w1 * codes[r1, k] + w2 * codes[r2, k] + w3 * codes[r3, k]
                ) + (w4 * codes[r4, k] + w5 * codes[r5, k] + w6 * codes[r6, k] + w7 * codes[r7, k])
        factor = factors[row]
        for k in range(out.shape[1]):
            out[row, k] += factor * row_sum[k]
