"""Exact n-gram counts in bounded memory.

The first pass counts n-grams by hash alone, which gives an upper bound on each count. Later passes count
exactly those whose bound is high enough, one range of hashes at a time if they do not all fit in memory.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lexstore.common.system.jit import compile_kernel
from lexstore.common.system.memory import MB, MemoryBudget

BlockReader = Callable[[], Iterable[np.ndarray]]  # each call restarts the token stream, in blocks of any size

_BUFFER_BYTES = 48 * MB  # a block of the stream, its hashes, and a block of results
_MIN_TABLE_BYTES = 8 * MB  # for the upper bounds, and again for the exact counts
_MAX_BUCKET_COUNT = 1 << 28
_SATURATED_BOUND = np.iinfo(np.uint16).max
_HASH_BITS = 62
_RESULT_BLOCK_IDS = 1 << 18  # word ids in one block of results


class NgramCounter:
    """A counter of the sequences of `n` words, with no boundary, in the stream that `read_blocks` yields.

    `token_count` is the stream's approximate length. The hash tables are sized to fit `budget`.
    """

    def __init__(self, read_blocks: BlockReader, token_count: int, n: int, budget: MemoryBudget) -> None:
        self._read_blocks, self._n, self._budget = read_blocks, n, budget
        _load_kernels()
        budget.require_bytes(_BUFFER_BYTES + 2 * _MIN_TABLE_BYTES, "counting n-grams")
        max_bucket_count = min(self._get_available_bytes() // 4, _MAX_BUCKET_COUNT)
        bucket_bits = min(max(token_count, 2).bit_length(), max_bucket_count.bit_length() - 1)
        self._bounds, self._shift = np.zeros(1 << bucket_bits, np.uint16), _HASH_BITS - bucket_bits
        for _, hashes in self._iterate_hashed_blocks():
            _increment_bounds(hashes, self._bounds, self._shift)
        # Element c is the number of buckets whose bound is at least c.
        self._tail_counts = _compute_histogram(self._bounds)[::-1].cumsum()[::-1]
        self._collision_factor = 1 + token_count / len(self._bounds)

    def estimate_count_threshold(self, rank: int) -> int:
        """Estimate the count of the n-gram of frequency `rank`: the highest that so many bounds reach."""
        return max(1, int(np.count_nonzero(self._tail_counts >= rank)) - 1)

    def iterate_frequent_ngrams(self, min_count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each n-gram seen at least `min_count` times once, in blocks of word id rows and counts."""
        min_bound = min(min_count, _SATURATED_BOUND)
        required_slots = int(2 * self._tail_counts[min_bound] * self._collision_factor) + 64
        slot_count = min(required_slots, self._get_available_bytes() // (4 * self._n + 8))
        pass_count = -(-required_slots // slot_count)
        range_size = -(-(1 << _HASH_BITS) // pass_count)
        hash_ranges = [(low, low + range_size) for low in range(0, 1 << _HASH_BITS, range_size)]
        keys, counts = np.zeros((slot_count, self._n), np.uint32), np.zeros(slot_count, np.int64)
        block_slots = max(1, _RESULT_BLOCK_IDS // self._n)
        while hash_ranges:
            low, high = hash_ranges.pop()
            has_overflowed = not self._fill_table(min_bound, low, high, keys, counts)
            if has_overflowed:
                hash_ranges += [(low, (low + high) // 2), ((low + high) // 2, high)]
                continue
            for start in range(0, slot_count, block_slots):
                slots = start + np.flatnonzero(counts[start : start + block_slots] >= min_count)
                yield keys[slots], counts[slots]

    def _fill_table(self, min_bound: int, low: int, high: int, keys: np.ndarray, counts: np.ndarray) -> bool:
        """Count n-grams with a hash in [`low`, `high`) in `keys` and `counts`. Return whether they fit."""
        counts[:], capacity = 0, len(counts) * 3 // 4
        for tokens, hashes in self._iterate_hashed_blocks():
            capacity = _count_ngrams(
                tokens, hashes, self._bounds, self._shift, min_bound, low, high, keys, counts, capacity
            )
            if capacity < 0:
                return False
        return True

    def _get_available_bytes(self) -> int:
        return max(_MIN_TABLE_BYTES, self._budget.get_available_bytes() - _BUFFER_BYTES)

    def _iterate_hashed_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of tokens, which overlap by `n - 1`, each with the hashes of its n-grams."""
        overlap = np.zeros(0, np.uint32)
        for block in self._read_blocks():
            tokens = np.concatenate((overlap, block))
            yield tokens, _hash_ngrams(tokens, self._n)
            overlap = tokens[max(0, len(tokens) - self._n + 1) :]


def _load_kernels() -> None:
    """Call each kernel on empty input, so that the memory budget sees what compiling them takes."""
    tokens, bounds = np.zeros(0, np.uint32), np.zeros(0, np.uint16)
    hashes = _hash_ngrams(tokens, 1)
    _increment_bounds(hashes, bounds, 0)
    _compute_histogram(bounds)
    _count_ngrams(tokens, hashes, bounds, 0, 0, 0, 0, tokens.reshape(0, 1), hashes, 0)


@compile_kernel
def _hash_ngrams(tokens: np.ndarray, n: int) -> np.ndarray:
    """Return a 62-bit hash of the `n` tokens that end at each of `tokens`, or -1 across a boundary."""
    hashes = np.empty(len(tokens), np.int64)
    base, base_power, rolling_hash, word_count = np.uint64(0x9E3779B97F4A7C15), np.uint64(1), np.uint64(0), 0
    for _ in range(n):
        base_power *= base
    for index in range(len(tokens)):
        rolling_hash = rolling_hash * base + np.uint64(tokens[index])
        if index >= n:
            rolling_hash -= base_power * np.uint64(tokens[index - n])
        word_count = word_count + 1 if tokens[index] else 0  # since the last boundary
        mixed = (rolling_hash ^ rolling_hash >> np.uint64(32)) * base
        mixed = (mixed ^ mixed >> np.uint64(29)) * base
        hashes[index] = np.int64(mixed >> np.uint64(2)) if word_count >= n else -1
    return hashes


@compile_kernel
def _increment_bounds(hashes: np.ndarray, bounds: np.ndarray, shift: int) -> None:
    """Increment the saturating counter `bounds[hash >> shift]` for each of `hashes` that is not -1."""
    for value in hashes:
        if value >= 0:
            bucket = np.uint64(value >> shift)
            bounds[bucket] += bounds[bucket] < _SATURATED_BOUND


@compile_kernel
def _compute_histogram(bounds: np.ndarray) -> np.ndarray:
    """Return `np.bincount(bounds)`, without its int64 copy of `bounds`."""
    histogram = np.zeros(_SATURATED_BOUND + 1, np.int64)
    for bound in bounds:
        histogram[bound] += 1
    return histogram


@compile_kernel
def _count_ngrams(
    tokens: np.ndarray,
    hashes: np.ndarray,
    bounds: np.ndarray,
    shift: int,
    min_bound: int,
    low: int,
    high: int,
    keys: np.ndarray,
    counts: np.ndarray,
    capacity: int,
) -> int:
    """Add n-grams of `tokens` to the open-addressing table of `keys` and `counts`.

    Only those with a hash in [`low`, `high`) and a bound of at least `min_bound` are added. Return the
    remaining `capacity` in keys, or -1 if it was exceeded.
    """
    end_indices, candidate_count, n = np.empty(len(hashes) + 1, np.int64), 0, keys.shape[1]
    for index in range(len(hashes)):  # a separate loop, so that the cache misses overlap
        if low <= hashes[index] < high:
            end_indices[candidate_count] = index
            candidate_count += bounds[np.uint64(hashes[index] >> shift)] >= min_bound
    for index in end_indices[:candidate_count]:
        slot, start = hashes[index] % len(counts), index - n + 1
        while counts[slot]:
            match_length = 0
            while match_length < n and keys[slot, match_length] == tokens[start + match_length]:
                match_length += 1
            if match_length == n:
                break
            slot = slot + 1 if slot + 1 < len(counts) else 0
        if not counts[slot]:
            capacity -= 1
            if capacity < 0:
                break
            for offset in range(n):
                keys[slot, offset] = tokens[start + offset]
        counts[slot] += 1
    return capacity
