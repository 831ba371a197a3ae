"""Finding text that is stored a few times, as a quoted or forwarded message is, by hashed shingles."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import BOUNDARY
from lexstore.store import properties
from lexstore.store.corpus import passages

_SHINGLE_TOKENS = 8  # shorter runs, such as headings, recur without being copies
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PARTITION_TOKENS = 2_000_000
_MAX_PARTITIONS = 8  # each takes one scan of the corpus, and holds its share of 8 bytes for each token


def scan_copied_runs(connection: Connection, max_copies: int) -> Iterator[np.ndarray]:
    """Yield the second and later copies of each run of tokens that occurs 2 to `max_copies` times.

    Each block has word ids, with a boundary after each run. A run has at least `_SHINGLE_TOKENS` tokens.
    """
    repeated_hashes = _find_repeated_hashes(connection, max_copies)
    if not len(repeated_hashes):
        return
    is_seen = np.zeros(len(repeated_hashes), bool)
    for tokens in passages.scan_passages(connection):
        offsets, hashes = _hash_shingles(tokens)
        order = np.argsort(hashes, kind="stable")  # sorted keys make the binary searches cache-friendly
        offsets, hashes = offsets[order], hashes[order]
        indices = np.searchsorted(repeated_hashes, hashes).clip(max=len(repeated_hashes) - 1)
        is_repeated = repeated_hashes[indices] == hashes
        offsets, indices = offsets[is_repeated], indices[is_repeated]
        is_copy = is_seen[indices] | (np.diff(indices, prepend=-1) == 0)
        is_seen[indices] = True
        if is_copy.any():
            yield _extract_runs(tokens, offsets[is_copy])


def _find_repeated_hashes(connection: Connection, max_copies: int) -> np.ndarray:
    """Return, sorted, the hashes of the shingles that occur 2 to `max_copies` times."""
    token_count = properties.get_totals(connection).tokens
    partition_count = min(_MAX_PARTITIONS, 1 + token_count // _PARTITION_TOKENS)
    repeated_parts = []
    for partition in range(partition_count):
        parts = [np.empty(0, np.uint64)]
        for tokens in passages.scan_passages(connection):
            _, hashes = _hash_shingles(tokens)
            parts.append(hashes[((hashes >> 32) * partition_count) >> 32 == partition])  # by range of hashes
        hashes = np.concatenate(parts)
        parts.clear()
        hashes.sort()
        duplicates, copy_counts = np.unique(hashes[1:][hashes[1:] == hashes[:-1]], return_counts=True)
        repeated_parts.append(duplicates[copy_counts < max_copies])
    return np.concatenate(repeated_parts)


def _hash_shingles(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset and the 64-bit hash of each shingle of `tokens` that contains no boundary."""
    shingle_count = max(0, len(tokens) - _SHINGLE_TOKENS + 1)
    word_ids, is_boundary = tokens.astype(np.uint64), tokens == BOUNDARY
    hashes, has_boundary = np.zeros(shingle_count, np.uint64), np.zeros(shingle_count, bool)
    for position in range(_SHINGLE_TOKENS):
        hashes += word_ids[position : position + shingle_count]
        hashes *= _HASH_MULTIPLIER
        has_boundary |= is_boundary[position : position + shingle_count]
    offsets = np.flatnonzero(~has_boundary)
    return offsets, hashes[offsets]


def _extract_runs(tokens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the `tokens` that the shingles at `offsets` cover, with a boundary after each run."""
    is_covered = np.zeros(len(tokens), bool)
    for position in range(_SHINGLE_TOKENS):
        is_covered[offsets + position] = True
    follows_covered = np.append(False, is_covered[:-1])
    return np.where(is_covered, tokens, BOUNDARY)[is_covered | follows_covered]
