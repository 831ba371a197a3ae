"""Counting the occurrences of an embedding's phrase keys in the stored token stream."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from lexstore.store.corpus import passages, search, words

MAX_PHRASE_TOKENS = 4  # the longest phrase that `embed --phrases` joins
_MAX_INDEXED_SEARCHES = 1000  # above this count, one pass over the stream is faster than the postings

TokenIds = tuple[int, ...]


def find_token_sequences(connection: Connection, keys: Sequence[str]) -> dict[TokenIds, str]:
    """Map each sequence of stored word ids that forms one of `keys`, joined by spaces, to that key.

    A token may itself contain spaces, so a key can have several sequences.
    """
    sequences: dict[TokenIds, str] = {}
    partial_matches: list[tuple[str, TokenIds, int]] = [(key, (), 0) for key in keys if " " in key]
    for _ in range(MAX_PHRASE_TOKENS):
        candidates = [
            (key, ids, key[start:end], end)
            for key, ids, start in partial_matches
            for end in range(start + 1, len(key) + 1)
            if end == len(key) or key[end] == " "
        ]
        stored_words = words.find_words(connection, {token for _, _, token, _ in candidates})
        partial_matches = []
        for key, ids, token, end in candidates:
            if token in stored_words and end < len(key):
                partial_matches.append((key, (*ids, stored_words[token].id), end + 1))
            elif token in stored_words and ids:
                sequences[(*ids, stored_words[token].id)] = key
    return sequences


def find_occurring_keys(connection: Connection, sequences: dict[TokenIds, str]) -> set[str]:
    """Return the keys of those `sequences` that occur in the corpus."""
    if len(sequences) > _MAX_INDEXED_SEARCHES:
        return set(count_occurrences(connection, sequences))
    return {
        key
        for ids, key in sequences.items()
        if any(block.size for block in search.find_occurrences(connection, ids))
    }


def count_occurrences(connection: Connection, sequences: dict[TokenIds, str]) -> Counter[str]:
    """Count the occurrences of `sequences` by key, in one pass over the token stream."""
    counts: Counter[str] = Counter()
    if not sequences:
        return counts
    for tokens in passages.scan_passages(connection):
        counts.update(count_in_tokens(tokens, sequences))
    return counts


def count_in_tokens(tokens: np.ndarray, sequences: dict[TokenIds, str]) -> Counter[str]:
    """Count the occurrences of `sequences` in the word ids `tokens` by key. Absent keys have no entry."""
    counts: Counter[str] = Counter()
    prefixes = np.array([ids[0] << 32 | ids[1] for ids in sequences], np.int64)
    starts = np.flatnonzero(np.isin(tokens[:-1].astype(np.int64) << 32 | tokens[1:], prefixes))
    for length in set(map(len, sequences)):
        valid_starts = starts[starts + length <= len(tokens)]
        columns = [tokens[valid_starts + offset].tolist() for offset in range(length)]
        counts.update(sequences[ids] for ids in zip(*columns, strict=True) if ids in sequences)
    return counts
