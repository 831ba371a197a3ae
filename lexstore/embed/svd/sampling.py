"""The pseudo-random values of `svd`, derived from spellings so that a small edit changes few of them.

Values drawn from one random sequence would all shift when a token or a word is inserted.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from lexstore.common.stream import BOUNDARY
from lexstore.common.system.jit import compile_kernel

_SLOT_COUNT = 1 << 13  # of the table of recent hashes, which fits in the processor's cache
_SHIFT_BITS = np.uint64(9)  # so a 64-bit rolling hash covers the last seven tokens
_HALF_BITS = np.uint64(32)
_SLOT_MASK = np.uint64(_SLOT_COUNT - 1)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # its fractional part, times 2**64
_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


def hash_words(words: Sequence[str]) -> np.ndarray:
    """Return a uint64 hash of each of `words`, the same in every process and on every platform."""
    digests = b"".join([blake2b(word.encode(), digest_size=8).digest() for word in words])
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def generate_start_basis(word_hashes: np.ndarray, column_count: int, seed: int) -> np.ndarray:
    """Return `column_count` uniform values in [-1, 1] for each of `word_hashes`, from it and `seed` alone."""
    column_keys = np.random.default_rng(seed).integers(2**64, size=column_count, dtype=np.uint64)
    basis = np.empty((len(word_hashes), column_count), np.float32)
    for start in range(0, len(basis), 64):
        mixed = (word_hashes[start : start + 64, None] ^ column_keys) * _MULTIPLIER
        mixed = (mixed ^ mixed >> _HALF_BITS) * _GOLDEN_RATIO
        basis[start : start + 64] = (mixed >> _HALF_BITS).astype(np.int32)
    basis /= 2**31
    return basis


class Subsampler:
    """A filter that keeps token i + 1 (the word of row i) with probability `keep_probabilities[i]`.

    A token's draw is a hash of the spellings of the seven tokens that end with it, boundaries aside. Each
    repeat of a recent hash advances its draw by the golden ratio, so repeated text has that retention rate.
    """

    def __init__(self, word_hashes: np.ndarray, keep_probabilities: np.ndarray) -> None:
        self._word_hashes = word_hashes
        self._thresholds = (keep_probabilities.astype(np.float64) * 2**32).astype(np.uint64)
        self._recent_draws = np.zeros((_SLOT_COUNT, 2), np.uint64)  # a hash, and its last draw
        self._rolling_hash = np.zeros(1, np.uint64)

    def filter_tokens(self, tokens: np.ndarray) -> np.ndarray:
        """Return the retained tokens and all the boundaries of `tokens`, the next block of the stream."""
        output = np.empty_like(tokens)
        arrays = self._word_hashes, self._thresholds, self._recent_draws, self._rolling_hash
        return output[: _filter_tokens(tokens, *arrays, output)]


@compile_kernel
def _filter_tokens(
    tokens: np.ndarray,
    word_hashes: np.ndarray,
    thresholds: np.ndarray,
    recent_draws: np.ndarray,
    state: np.ndarray,
    output: np.ndarray,
) -> np.int64:
    """Write the retained `tokens` to `output` and return their count. `state[0]` carries the rolling hash."""
    rolling_hash, retained_count = state[0], np.uint64(0)
    for token in tokens:
        output[retained_count] = token
        if token == BOUNDARY:
            retained_count += np.uint64(1)
            continue
        row = np.uint32(token - 1)
        rolling_hash = (rolling_hash << _SHIFT_BITS) + word_hashes[row]
        mixed = (rolling_hash ^ rolling_hash >> _HALF_BITS) * _MULTIPLIER
        mixed ^= mixed >> _HALF_BITS
        slot = mixed & _SLOT_MASK
        draw = recent_draws[slot, 1] + _GOLDEN_RATIO if recent_draws[slot, 0] == mixed else mixed
        recent_draws[slot, 0], recent_draws[slot, 1] = mixed, draw
        retained_count += np.uint64(draw >> _HALF_BITS < thresholds[row])
    state[0] = rolling_hash
    return np.int64(retained_count)
