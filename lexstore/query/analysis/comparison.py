"""Comparison of two operands: the words whose usage differs most, or one word's neighbours in each."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.formatting import format_count
from lexstore.common.results import Table
from lexstore.common.tokeniser import Tokeniser
from lexstore.common.top_k import select_top
from lexstore.common.warning_log import log_warning
from lexstore.query.analysis import change_scores, operands
from lexstore.query.analysis.operands import Operand
from lexstore.query.corpus.spelling import create_unknown_word_error
from lexstore.query.corpus.terms import TermResolver
from lexstore.store import properties
from lexstore.store.corpus import words

MIN_SHARED_WORDS = 50  # fewer cannot align two spaces or estimate the expected distance
_LISTED_NEIGHBOUR_COUNT = 3  # per operand, in each row of `rank_changes`


class Shift(NamedTuple):
    """A word's `distance` between two spaces, and its z-`score` among words of similar frequency."""

    word: str
    score: float
    significant: bool
    distance: float
    frequency_a: int | None
    frequency_b: int | None
    neighbours_a: list[str]
    neighbours_b: list[str]


class NeighbourPair(NamedTuple):
    """A word's neighbour at one `rank` in each operand."""

    rank: int
    word_a: str | None
    similarity_a: float | None
    word_b: str | None
    similarity_b: float | None


def rank_changes(
    connection: Connection,
    a: Operand,
    b: Operand,
    matrices: Sequence[np.ndarray],
    topn: int | None,
    min_count: int,
) -> Table[Shift]:
    """Return the `topn` words that differ most, of those that occur `min_count` times in both `a` and `b`.

    Distances are measured in `matrices`, which has one matrix for the rows of each operand.
    """
    shared_words = [word for word in a.rows if word in b.rows and _has_min_count(word, (a, b), min_count)]
    if len(shared_words) < MIN_SHARED_WORDS:
        raise InputError(
            f"the sides share {format_count(len(shared_words), 'word')} seen {min_count:,} times or more, "
            f"and alignment needs {MIN_SHARED_WORDS}: lower {format_argument('min_count')}, "
            "or give each side more text"
        )
    matrix_a, matrix_b = matrices
    rows_a, rows_b = (np.array([operand.rows[word] for word in shared_words]) for operand in (a, b))
    frequency = _compute_harmonic_mean(_estimate_frequencies(a)[rows_a], _estimate_frequencies(b)[rows_b])
    distances = change_scores.compute_aligned_distances(matrix_a[rows_a], matrix_b[rows_b], frequency)
    dispersion = _compute_dispersion(connection, a, b, shared_words, frequency)
    scores = change_scores.compute_change_scores(distances, frequency, dispersion)
    threshold = change_scores.compute_score_threshold(len(shared_words))
    indices = select_top(scores, topn).tolist()
    top_words = [shared_words[index] for index in indices]
    neighbours = [operand.find_neighbours(top_words, _LISTED_NEIGHBOUR_COUNT) for operand in (a, b)]
    shifts = [
        Shift(
            word=word,
            score=scores.item(index),
            significant=scores.item(index) > threshold,
            distance=distances.item(index),
            frequency_a=_get_frequency(a, word),
            frequency_b=_get_frequency(b, word),
            neighbours_a=[neighbour for neighbour, _ in neighbours_a],
            neighbours_b=[neighbour for neighbour, _ in neighbours_b],
        )
        for index, word, neighbours_a, neighbours_b in zip(indices, top_words, *neighbours, strict=True)
    ]
    summary = (
        f"{int((scores > threshold).sum()):,} of {len(shared_words):,} words score above {threshold:.2f}"
    )
    return Table(Shift._fields, shifts, f"{_format_caption(a, b)}; {summary}")


class _OperandResolver(TermResolver):
    """A resolver of terms against the keys of `operand`. It never splits a word of the corpus."""

    def __init__(self, connection: Connection, operand: Operand) -> None:
        settings = properties.get_settings(connection)
        super().__init__(Tokeniser(settings) if settings else None)
        self._connection, self._operand = connection, operand

    def is_stored(self, word: str) -> bool:
        return word in self._operand.rows or bool(words.find_words(self._connection, [word]))

    def has_capitals(self) -> bool:
        return any(word != word.lower() for word in self._operand.words)


def compare_neighbours(
    connection: Connection, a: Operand, b: Operand, word: str, topn: int
) -> Table[NeighbourPair]:
    """Return the `topn` neighbours of `word` in `a` and in `b`, paired by rank."""
    neighbour_lists = []
    resolver_a, resolver_b = _OperandResolver(connection, a), _OperandResolver(connection, b)
    resolver_b.notes = resolver_a.notes
    for operand, resolver in ((a, resolver_a), (b, resolver_b)):
        resolver.reject_list(word, "compare")
        tokens = resolver.split_term(word)
        if (key := " ".join(tokens)) not in operand.rows:
            key = resolver.normalise_term(key)
        if key not in operand.rows:
            if len(tokens) > 1:
                raise UnknownWordError(
                    f"{word!r} is a phrase, and not a key on the side {operand.name!r}: compare embeddings "
                    f"made with {format_argument('phrases', True)}, or run {format_method('contexts')} "
                    f"with {format_argument('where')} for each side",
                    word,
                )
            if not (resolver_a.find_stored_token(key) or resolver_b.find_stored_token(key)):
                raise create_unknown_word_error(connection, key)
            raise UnknownWordError(
                f"{word!r} is absent or too rare on the side {operand.name!r}: select more documents", word
            )
        neighbour_lists += operand.find_neighbours([key], topn)
    resolver_a.log_notes()
    pairs = enumerate(zip_longest(*neighbour_lists, fillvalue=(None, None)), 1)
    rows = (NeighbourPair(rank, *neighbour_a, *neighbour_b) for rank, (neighbour_a, neighbour_b) in pairs)
    return Table(NeighbourPair._fields, rows, resolver_a.annotate_caption(_format_caption(a, b)))


def _format_caption(a: Operand, b: Operand) -> str:
    return f"a: {_describe_operand(a)}; b: {_describe_operand(b)}"


def _describe_operand(operand: Operand) -> str:
    """Return the name and document count of `operand`, which shows if its filter omits documents."""
    if operand.document_ids is None:
        return operand.name
    return f"{operand.name} ({format_count(len(operand.document_ids), 'document')})"


def _get_frequency(operand: Operand, word: str) -> int | None:
    return None if operand.frequencies is None else operand.frequencies.item(operand.rows[word])


def _has_min_count(word: str, operand_pair: tuple[Operand, Operand], min_count: int) -> bool:
    """Return whether `word` occurs `min_count` times in each of `operand_pair` that has frequencies."""
    frequencies = (_get_frequency(operand, word) for operand in operand_pair)
    return all(frequency is None or frequency >= min_count for frequency in frequencies)


def _estimate_frequencies(operand: Operand) -> np.ndarray:
    """Return the frequencies of `operand` or, if it has none, an estimate from row order by Zipf's law."""
    if operand.frequencies is not None:
        return operand.frequencies
    return 5 * len(operand.words) / np.arange(1, len(operand.words) + 1)


def _compute_harmonic_mean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 2 / (1 / a + 1 / b)


def _compute_dispersion(
    connection: Connection, a: Operand, b: Operand, shared_words: list[str], frequency: np.ndarray
) -> np.ndarray:
    """Return the effective documents per occurrence of each of `shared_words`, or the median if unknown."""
    if a.document_ids is None or b.document_ids is None:
        return np.ones(len(shared_words))
    overlap_count = int(np.isin(a.document_ids, b.document_ids).sum())
    if overlap_count and operands.have_different_documents(a, b):
        log_warning(
            f"the sides have {format_count(overlap_count, 'document')} in common, which hides differences"
        )
    effective_counts = _compute_harmonic_mean(
        operands.count_effective_documents(connection, a.document_ids, shared_words),
        operands.count_effective_documents(connection, b.document_ids, shared_words),
    )
    dispersion = effective_counts / frequency
    is_known = ~np.isnan(effective_counts)
    return np.where(is_known, dispersion, np.median(dispersion[is_known]) if is_known.any() else 1)
