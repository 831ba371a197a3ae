"""The n-grams of a corpus, ranked by count or by an association measure."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.common.ngram_measures import NGRAM_MEASURES
from lexstore.common.progress import track_progress
from lexstore.common.results import Table
from lexstore.common.stream import BOUNDARY
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.top_k import select_top
from lexstore.query.corpus import occurrences
from lexstore.store import properties
from lexstore.store.corpus import chunks, words
from lexstore.store.metadata import selection
from lexstore.store.metadata.document_filter import DocumentFilter

MEASURES = ("count", *NGRAM_MEASURES)
DEFAULT_ASSOCIATION_MIN_COUNT = 5  # without a minimum, n-grams that occur once by chance would rank first
_BLOCK_BYTES = 1 << 18
_BYTES_PER_WORD = 100  # of a listed n-gram, as Python objects


class Ngram(NamedTuple):
    """An `ngram`, with spaces between its words, its occurrence `count`, and its `score`."""

    ngram: str
    count: int  # type: ignore[assignment]
    score: float


def find_ngrams(
    connection: Connection,
    n: int,
    *,
    topn: int,
    by: str,
    min_count: int | None,
    stop: Sequence[str],
    where: DocumentFilter | None,
    budget: MemoryBudget,
) -> Table[Ngram]:
    """Return the `topn` n-grams of `n` words by the measure `by`, counted within the memory `budget`.

    The other keyword arguments are those of `Store.ngrams`, already validated.
    """
    from lexstore.embed import ngrams as counting  # it imports numba

    properties.require_stream(connection)
    if n == 1 and by != "count":
        raise InputError(f"{by} measures the association between words: give a length of 2 or more")
    min_count = min_count or (1 if by == "count" else DEFAULT_ASSOCIATION_MIN_COUNT)
    document_ids = selection.select_document_ids(connection, where)
    stop_ids = occurrences.resolve_stop_ids(connection, stop)
    token_count = properties.get_totals(connection).tokens

    def iterate_token_blocks() -> Iterator[np.ndarray]:
        progress_total = token_count if document_ids is None else None
        with track_progress("Counting n-grams", progress_total, "tokens") as advance:
            for block in chunks.scan_chunks(connection, document_ids, _BLOCK_BYTES):
                advance(len(block.tokens))
                yield block.tokens

    frequencies = np.zeros(words.get_id_limit(connection), np.int64)
    if by != "count" or where is not None:
        for tokens in iterate_token_blocks():
            np.add.at(frequencies, tokens, 1)
        frequencies[BOUNDARY] = 0
        token_count = int(frequencies.sum())
    result_bytes = _BYTES_PER_WORD * (n + 2) * min(topn, token_count) * 2
    budget.require_bytes(result_bytes, f"a list of {topn:,} n-grams")
    counter = counting.NgramCounter(iterate_token_blocks, token_count, n, budget)

    def rank_ngrams(count_threshold: int) -> list[Ngram]:
        rows: list[Ngram] = []
        for ngram_ids, counts in counter.iterate_frequent_ngrams(count_threshold):
            keep_mask = ~np.isin(ngram_ids[:, [0, -1]], stop_ids).any(axis=1)
            ngram_ids, counts = ngram_ids[keep_mask], counts[keep_mask]
            scores = counts
            if by != "count":
                scores = NGRAM_MEASURES[by](counts, frequencies[ngram_ids], token_count)
            rows = _merge_top_ngrams(connection, rows, ngram_ids, counts, scores, topn)
        return rows

    if by == "count":
        rows = _find_most_frequent(rank_ngrams, counter.estimate_count_threshold, topn, min_count)
    else:
        rows = rank_ngrams(min_count)
    caption = f"{n}-grams by {by}" + (f", seen {min_count:,} times or more" if min_count > 1 else "")
    return Table(Ngram._fields, rows, caption + (f", where {where}" if where else ""))


def _find_most_frequent(
    rank_ngrams: Callable[[int], list[Ngram]],
    estimate_threshold: Callable[[int], int],
    topn: int,
    min_count: int,
) -> list[Ngram]:
    """Call `rank_ngrams` with an estimated count threshold, and lower it until `topn` n-grams reach it."""
    candidate_count = 16 * topn + 10_000
    threshold = max(estimate_threshold(candidate_count), min_count)
    while len(rows := rank_ngrams(threshold)) < topn and threshold > min_count:
        candidate_count *= 16
        threshold = max(min(estimate_threshold(candidate_count), threshold // 2), min_count)
    return rows


def _merge_top_ngrams(
    connection: Connection,
    rows: list[Ngram],
    ngram_ids: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    topn: int,
) -> list[Ngram]:
    """Return the `topn` best of `rows` and a batch of n-grams. Ties go to the higher count, then by spelling.

    `ngram_ids` has a row of word ids for each of `counts` and `scores`. Only candidates' words are read.
    """
    if len(rows) == topn:
        last_row = rows[-1]
        keep_mask = scores >= last_row.score
        is_tied = (scores == last_row.score) & (counts == last_row.count)
        keep_mask[is_tied] = _read_words(connection, ngram_ids[is_tied, 0]) <= last_row.ngram
        ngram_ids, counts, scores = ngram_ids[keep_mask], counts[keep_mask], scores[keep_mask]
    texts_by_index: dict[int, str] = {}

    def read_sort_keys(indices: np.ndarray) -> list[tuple[int, str]]:
        texts = list(map(" ".join, _read_words(connection, ngram_ids[indices]).tolist()))
        texts_by_index.update(zip(indices.tolist(), texts, strict=True))
        return list(zip((-counts[indices]).tolist(), texts, strict=True))

    indices = select_top(scores, topn, read_sort_keys)
    top_texts = [texts_by_index[index] for index in indices.tolist()]
    candidates = [*rows, *map(Ngram, top_texts, counts[indices].tolist(), scores[indices].tolist())]

    def get_sort_keys(indices: np.ndarray) -> list[tuple[int, str]]:
        return [(-candidates[index].count, candidates[index].ngram) for index in indices.tolist()]

    indices = select_top(np.array([row.score for row in candidates]), topn, get_sort_keys)
    return [candidates[index] for index in indices.tolist()]


def _read_words(connection: Connection, word_ids: np.ndarray) -> np.ndarray:
    """Return the words of `word_ids` as an object array of the same shape."""
    unique_ids, inverse = np.unique(word_ids, return_inverse=True)
    return np.array(words.get_words_by_id(connection, unique_ids), object)[inverse]
