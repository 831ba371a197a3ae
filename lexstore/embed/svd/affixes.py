"""Pairs of words that differ by a prefix or a suffix, such as walked and walks: candidate word families."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lexstore.common.top_k import compute_ranks

MAX_WORD_LENGTH = 32  # characters
MAX_AFFIX_LENGTH = 4
MIN_STEM_LENGTH = 3
MAX_AFFIX_COUNT = 256  # the most frequent prefixes, and as many suffixes
MAX_PAIRS_PER_AFFIX_SIDE = 12  # with more frequent words, for each word: by prefix, and as many by suffix
MAX_RULE_COUNT = 4096
MAX_MEAN_PAIRS_PER_WORD = 6  # above this, the rarest rules are dropped
MIN_PAIRS_PER_RULE = 4

_DIGIT = re.compile(r"\d")


class AffixPairs(NamedTuple):
    """Word pairs: row `first[i]` becomes row `second[i]` by `rule[i]`, which swaps one affix for another."""

    first: np.ndarray
    second: np.ndarray
    rule: np.ndarray


class _PrefixSplits(NamedTuple):
    """Parallel arrays with an element for each split of a word into a prefix and a stem."""

    rows: np.ndarray
    stem_hashes: np.ndarray
    prefix_hashes: np.ndarray
    last_prefix_letters: np.ndarray  # 0 for the empty prefix


def find_pairs(words: list[str]) -> AffixPairs:
    """Return the pairs of `words` (most frequent first) under the most frequent rules.

    A word with a digit, or with more than `MAX_WORD_LENGTH` characters, is in no pair.
    """
    candidates = [word if len(word) <= MAX_WORD_LENGTH and not _DIGIT.search(word) else "" for word in words]
    reversed_candidates = [word[::-1] for word in candidates]  # their prefixes are the words' suffixes
    batches = [
        pairs._replace(rule=pairs.rule + rule_offset)
        for spellings, rule_offset in ((reversed_candidates, 0), (candidates, MAX_AFFIX_COUNT**2))
        for pairs in _iterate_prefix_pairs(spellings)
    ]
    first, second, rule_keys = map(np.concatenate, zip(*batches, strict=True))
    rule_ranks = _rank_by_frequency(rule_keys, MAX_RULE_COUNT, MIN_PAIRS_PER_RULE)
    cumulative_pair_counts = np.bincount(rule_ranks[rule_ranks >= 0]).cumsum()
    rule_count = np.searchsorted(cumulative_pair_counts, MAX_MEAN_PAIRS_PER_WORD * len(words), "right")
    keep_mask = (rule_ranks >= 0) & (rule_ranks < rule_count)
    return AffixPairs(first[keep_mask], second[keep_mask], rule_ranks[keep_mask])


def _iterate_prefix_pairs(words: list[str]) -> Iterator[AffixPairs]:
    """Yield batches of the pairs of `words` that differ only by a prefix.

    Batch k pairs each word with the kth most frequent word that has its stem.
    """
    rows, stem_hashes, prefix_hashes, last_letters = _split_prefixes(words)
    _, stem_indices, stem_counts = np.unique(stem_hashes, return_inverse=True, return_counts=True)
    shared_indices = np.flatnonzero(stem_counts[stem_indices] > 1)
    prefix_ranks = _rank_by_frequency(prefix_hashes[shared_indices], MAX_AFFIX_COUNT, MIN_PAIRS_PER_RULE)
    indices, prefix_ranks = shared_indices[prefix_ranks >= 0], prefix_ranks[prefix_ranks >= 0]
    order = np.lexsort((rows[indices], stem_hashes[indices]))
    indices, prefix_ranks = indices[order], prefix_ranks[order]
    rows, stem_hashes, last_letters = rows[indices], stem_hashes[indices], last_letters[indices]
    group_starts, pair_counts = np.searchsorted(stem_hashes, stem_hashes), np.zeros(len(words), np.int64)
    active = np.arange(len(rows))
    for rank in range(2 * MAX_PAIRS_PER_AFFIX_SIDE):
        is_below_limit = pair_counts[rows[active]] < MAX_PAIRS_PER_AFFIX_SIDE
        active = active[(active > group_starts[active] + rank) & is_below_limit]
        # Two prefixes that end in the same letter belong to a pair with a longer stem.
        first = active[last_letters[active] != last_letters[group_starts[active] + rank]]
        second = group_starts[first] + rank
        np.add.at(pair_counts, rows[first], 1)
        first, second = np.where(prefix_ranks[first] < prefix_ranks[second], (first, second), (second, first))
        rule_keys = prefix_ranks[first] * MAX_AFFIX_COUNT + prefix_ranks[second]
        yield AffixPairs(rows[first], rows[second], rule_keys)


def _split_prefixes(words: list[str]) -> _PrefixSplits:
    """Return every split of each of `words` into a prefix, which may be empty, and a long enough stem."""
    letters = np.array(words, f"U{MAX_WORD_LENGTH}").view(np.uint32).reshape(len(words), -1)
    lengths = np.count_nonzero(letters, axis=1)
    multipliers = np.random.default_rng(0).integers(1 << 64, size=MAX_WORD_LENGTH, dtype=np.uint64)
    splits = []
    for prefix_length in range(MAX_AFFIX_LENGTH + 1):
        min_stem_length = max(MIN_STEM_LENGTH, prefix_length - 1)
        rows = np.flatnonzero(lengths - prefix_length >= min_stem_length).astype(np.int32)
        prefix_hashes, stem_hashes = (
            np.einsum("ij,j", part, multipliers[: part.shape[1]])
            for part in np.hsplit(letters, [prefix_length])
        )
        last_letters = letters[rows, prefix_length - 1] if prefix_length else np.zeros(len(rows), np.uint32)
        splits.append(_PrefixSplits(rows, stem_hashes[rows], prefix_hashes[rows], last_letters))
    return _PrefixSplits(*map(np.concatenate, zip(*splits, strict=True)))


def _rank_by_frequency(keys: np.ndarray, rank_limit: int, min_count: int) -> np.ndarray:
    """Return the frequency rank, from 0, of each of `keys`.

    The rank is -1 if it is not below `rank_limit`, or if the key occurs fewer than `min_count` times.
    """
    _, key_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = compute_ranks(counts)
    return np.where((ranks < rank_limit) & (counts >= min_count), ranks, -1).astype(np.int32)[key_indices]
