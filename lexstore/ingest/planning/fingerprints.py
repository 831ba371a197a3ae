"""Sampled hashes of token n-grams, which identify text whatever its layout or document boundaries.

An n-gram is sampled if its hash is below a threshold, so two copies of a text have the same sample.
The owner of an n-gram is `input.index + 1` for an input, minus the id for a stored source, or `NO_OWNER`.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import BOUNDARY
from lexstore.common.system.jit import compile_kernel
from lexstore.ingest.tokens.staging import StagedCorpus
from lexstore.ingest.tokens.tokenising import TokenisedBatch
from lexstore.store import properties
from lexstore.store.corpus import chunks, search, word_writes, words
from lexstore.store.staging import source_sizes

NO_OWNER = 0
NGRAM_LENGTH = 8  # the rolling hash shifts by 64 / NGRAM_LENGTH bits per token
MIN_BOILERPLATE_OCCURRENCES = 4  # an n-gram that is this frequent identifies no text
_TARGET_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 1 << 14, 1 << 18
_MAX_PREFERRED_STRIDE = 64  # exceeded only to stay within _MAX_SAMPLE_SIZE
_MIN_PROBES, _PROBES_PER_BATCH = 16, 4
_MIN_PROBE_TOKENS = 4
_MAX_PROBE_FREQUENCY = 20_000  # of a probe's rarest word, which bounds the chunks that its search reads
_FULL_SCAN_TOKENS = 200_000  # a store of this size, plus the new text's, is scanned without probing
_TOKENS_PER_DOCUMENT_ROW = 30  # the cost of reading a row, in tokens
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Fingerprints(NamedTuple):
    """The `hashes` of sampled n-grams, and the owner of each."""

    hashes: np.ndarray
    owners: np.ndarray


def compute_stride(token_count: int) -> int:
    """Return the mean distance between sampled n-grams, for an ingest of `token_count` tokens."""
    return 1 + max(
        min(token_count // _TARGET_SAMPLE_SIZE, _MAX_PREFERRED_STRIDE), token_count // _MAX_SAMPLE_SIZE
    )


def map_word_ids(connection: Connection, staged: StagedCorpus) -> np.ndarray:
    """Return the stored id of each vocabulary number of `staged`. A new word gets an unused id."""
    numbers = np.arange(len(staged.frequency), dtype=np.uint32)
    word_ids = numbers + np.uint32(words.get_id_limit(connection))
    for batch in word_writes.split_batches(numbers[1:]):
        stored_ids = np.array(word_writes.find_word_ids(connection, staged.vocabulary.get_words(batch)))
        word_ids[batch] = np.where(stored_ids, stored_ids, word_ids[batch])
    word_ids[0] = BOUNDARY
    return word_ids


def sample_staged(
    staged: StagedCorpus, word_ids: np.ndarray, document_owners: np.ndarray, stride: int
) -> Fingerprints:
    """Sample one n-gram in `stride` of `staged`, whose documents belong to `document_owners`.

    `word_ids` maps vocabulary numbers to the ids that are hashed.
    """
    samples, first_document = [], 0
    for spilled in staged.batches:
        batch = TokenisedBatch.load(spilled.path)
        tokens, ends, is_document_end = batch.tokens, batch.ends, batch.is_document_end
        chunk_owners = document_owners[first_document + np.cumsum(is_document_end) - is_document_end]
        first_document += int(is_document_end.sum())
        samples.append(
            _sample_chunks(word_ids[spilled.load_word_numbers()].take(tokens), ends, chunk_owners, stride)
        )
    return concatenate_fingerprints(samples)


def sample_stored(
    connection: Connection, segments: list[int], excluded_ids: np.ndarray, stride: int
) -> Iterator[Fingerprints]:
    """Yield one n-gram in `stride` of each of `segments`, without the documents `excluded_ids`."""
    for segment in segments:
        if batch := chunks.read_segment(connection, segment):
            chunk_owners = -source_sizes.get_source_ids(connection, batch.document_ids)
            chunk_owners[np.isin(batch.document_ids, excluded_ids)] = NO_OWNER
            yield _sample_chunks(batch.tokens, batch.ends, chunk_owners, stride)


def concatenate_fingerprints(samples: list[Fingerprints]) -> Fingerprints:
    """Return `samples`, of which there must be at least one, as one."""
    return Fingerprints(*map(np.concatenate, zip(*samples, strict=True)))


def find_candidate_segments(connection: Connection, staged: StagedCorpus) -> list[int]:
    """Return the stored segments that may share text with `staged`.

    These are all segments of a comparatively small store. In a large one they are those in which the
    postings locate a probe, so that the cost depends on the new text rather than on the store.
    """
    totals = properties.get_totals(connection)
    scan_cost = totals.tokens + _TOKENS_PER_DOCUMENT_ROW * totals.documents
    if scan_cost <= _FULL_SCAN_TOKENS + staged.frequency.sum():
        return list(range(chunks.get_last_segment(connection) + 1))
    probes = list(_iterate_probes(staged))
    stored_words = words.find_words(connection, set(chain.from_iterable(probes)))
    segments: set[int] = set()
    for probe in probes:
        if all(word in stored_words for word in probe):
            chunk_ids = _locate_probe(connection, [stored_words[word] for word in probe])
            segments.update(chunk_id >> chunks.SEGMENT_BITS for chunk_id in chunk_ids)
    return sorted(segments)


def _iterate_probes(staged: StagedCorpus) -> Iterator[list[str]]:
    """Yield evenly spaced n-grams of `staged`, each cut to its longest part without a boundary."""
    probe_count = _PROBES_PER_BATCH + _MIN_PROBES // len(staged.batches)
    for spilled in staged.batches:
        with np.load(spilled.path) as arrays:
            tokens, numbers = arrays["tokens"], spilled.load_word_numbers()
        for start in range(0, len(tokens), max(NGRAM_LENGTH, len(tokens) // probe_count)):
            ngram = tokens[start : start + NGRAM_LENGTH]
            blocks = np.split(ngram, np.flatnonzero(ngram == BOUNDARY))
            probe = max((block[block != BOUNDARY] for block in blocks), key=len)
            if len(probe) >= _MIN_PROBE_TOKENS:
                yield staged.vocabulary.get_words(numbers[probe])


def _locate_probe(connection: Connection, probe: list[words.Word]) -> list[int]:
    """Return the ids of the chunks that contain `probe`, or none if it is boilerplate or slow to find."""
    rarest, second_rarest, *_ = sorted(probe, key=lambda word: word.frequency)
    if rarest.frequency > _MAX_PROBE_FREQUENCY:
        return []
    chunk_ids: list[int] = []
    for matches in search.find_occurrences(
        connection, [word.id for word in probe], None, 0, second_rarest.id
    ):
        chunk_ids += matches.chunk_ids.tolist()
        if len(chunk_ids) + 1 >= MIN_BOILERPLATE_OCCURRENCES:
            return []
    return chunk_ids


def _sample_chunks(
    tokens: np.ndarray, ends: np.ndarray, chunk_owners: np.ndarray, stride: int
) -> Fingerprints:
    # Only repetitive text fills twice the expected size, and its excess would be boilerplate.
    capacity = 2 * len(tokens) // stride + 1024
    hashes, owners = np.empty(capacity, np.uint64), np.empty(capacity, np.int64)
    count = _hash_ngrams(tokens, ends, chunk_owners, np.uint64((2**64 - 1) // stride), hashes, owners)
    return Fingerprints(hashes[:count].copy(), owners[:count].copy())


@compile_kernel
def _hash_ngrams(
    tokens: np.ndarray,
    ends: np.ndarray,
    chunk_owners: np.ndarray,
    max_hash: np.uint64,
    hashes: np.ndarray,
    owners: np.ndarray,
) -> int:
    """Write the n-gram hashes up to `max_hash` to `hashes` and `owners`, and return their number.

    An n-gram ignores boundaries, and spans consecutive chunks that have the same owner.
    """
    count = start = length = 0
    state = np.uint64(0)
    for chunk in range(len(ends)):
        if chunk and chunk_owners[chunk] != chunk_owners[chunk - 1]:
            length = 0
        for index in range(start, ends[chunk] if chunk_owners[chunk] != NO_OWNER else start):
            if tokens[index] == BOUNDARY:
                continue
            token_hash = np.uint64(tokens[index]) * _HASH_MULTIPLIER
            state = (state << np.uint64(64 // NGRAM_LENGTH)) + (token_hash ^ token_hash >> np.uint64(32))
            length += 1
            ngram_hash = state * _HASH_MULTIPLIER
            if ngram_hash <= max_hash and length >= NGRAM_LENGTH and count < len(hashes):
                hashes[count], owners[count] = ngram_hash, chunk_owners[chunk]
                count += 1
        start = ends[chunk]
    return count
