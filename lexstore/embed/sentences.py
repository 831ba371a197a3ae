"""The token stream as the sentences that gensim trains on, and whether they contain any pair of words."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.stream import BOUNDARY, TokenStream, TrainingCorpus
from lexstore.common.warning_log import log_warning

MAX_SENTENCE_LENGTH = 10_000  # gensim ignores the words of a sentence beyond this many


class StreamStatistics(NamedTuple):
    """The vocabulary and sentence statistics from one pass over the token stream."""

    word_ids: np.ndarray  # the vocabulary, in order of first appearance
    isolated_ids: np.ndarray  # those of `word_ids` that never share a sentence with a word of the vocabulary
    sentence_count: int
    max_sentence_length: int


def scan_stream(stream: TokenStream, min_count: int) -> StreamStatistics:
    """Return the statistics of `stream`, whose vocabulary is the words seen at least `min_count` times."""
    in_vocabulary = stream.frequency >= min_count
    first_offsets, has_context = np.full(len(in_vocabulary), stream.length), np.zeros_like(in_vocabulary)
    sentence_count = max_sentence_length = offset = 0
    for ids, starts, ends in iterate_sentences(stream):
        np.minimum.at(first_offsets, ids, np.arange(offset, offset + len(ids)))
        indices = np.flatnonzero(in_vocabulary[ids])  # gensim drops rare words before it measures a window
        is_pair = np.diff(np.searchsorted(starts, indices, side="right")) == 0
        has_context[ids[indices[:-1][is_pair]]] = has_context[ids[indices[1:][is_pair]]] = True
        max_sentence_length = int(np.subtract(ends, starts).max(initial=max_sentence_length))
        sentence_count += len(starts)
        offset += len(ids)
    word_ids = np.flatnonzero(in_vocabulary)
    word_ids = word_ids[np.argsort(first_offsets[word_ids])]
    return StreamStatistics(word_ids, word_ids[~has_context[word_ids]], sentence_count, max_sentence_length)


def check_contexts(corpus: TrainingCorpus, statistics: StreamStatistics, method: str, min_count: int) -> None:
    """Raise `InputError` if no word in `statistics` has a context, and log a warning if some have none.

    `corpus` supplies the words for the message, which also names `method` and `min_count`.
    """
    isolated_ids = statistics.isolated_ids
    if statistics.max_sentence_length < 2:
        raise InputError(
            f"{method} has no pair of words to train on: every document, line or paragraph is a single word. "
            "Ingest running text or a list of token lists, not a flat list of words"
        )
    if len(isolated_ids) == len(statistics.word_ids):
        raise InputError(
            f"{method} has no pair of words to train on: no two words seen {format_count(min_count, 'time')} "
            f"or more share a sentence. Lower {format_argument('min_count')}, or add text"
        )
    if len(isolated_ids):
        examples = format_list(
            [repr(word[:40]) for word in corpus.get_words_by_id(isolated_ids[:5])], len(isolated_ids)
        )
        log_warning(
            f"{method} has no context to train {format_count(len(isolated_ids), 'word')} on, as no other "
            f"word of the vocabulary shares a sentence with them: {examples}"
        )


def iterate_sentences(stream: TokenStream) -> Iterator[tuple[np.ndarray, list[int], list[int]]]:
    """Yield blocks of the ids in `stream`, each with the start and end offsets of its sentences.

    A sentence longer than `MAX_SENTENCE_LENGTH` is split into sentences of that length.
    """
    remainder = np.empty(0, np.uint32)
    for block in chain(stream.iterate_blocks(1 << 16), [np.full(1, BOUNDARY, np.uint32)]):
        ids = np.concatenate([remainder, block])
        starts, ends, start = [], [], 0
        for end in [*np.flatnonzero(ids == BOUNDARY).tolist(), len(ids)]:
            is_boundary = end < len(ids)  # otherwise the sentence continues in the next block
            while end - start >= MAX_SENTENCE_LENGTH or (is_boundary and start < end):
                starts.append(start)
                start = min(start + MAX_SENTENCE_LENGTH, end)
                ends.append(start)
            if is_boundary:
                start += 1
        remainder = ids[start:]
        yield ids[:start], starts, ends
