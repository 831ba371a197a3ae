"""The contexts of a word or a phrase, ranked by count or by an association measure."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.formatting import format_count
from lexstore.common.results import Table
from lexstore.common.top_k import select_top
from lexstore.query.corpus import association, occurrences, profiles, subcorpora
from lexstore.query.corpus.profiles import ContextProfile, ContextTotals, CountScope
from lexstore.store import properties
from lexstore.store.corpus import collocations, words
from lexstore.store.corpus.words import Word
from lexstore.store.metadata.document_filter import DocumentFilter


class Measure(NamedTuple):
    """A function `compute_scores`, with the arguments that `association` describes, and its `shortlist`.

    `shortlist` says whether the measure favours "rare" or "frequent" contexts, and enables the pruning of
    `_search_shortlist`. Set it only if the score never falls as the count rises, and never rises with the
    context's total. With None, every context is scored.
    """

    compute_scores: Callable[..., np.ndarray]
    shortlist: Literal["rare", "frequent"] | None = None


MEASURES = {
    "count": Measure(lambda count, *totals: count, shortlist="frequent"),
    "ppmi": Measure(association.compute_ppmi, shortlist="rare"),
    "logdice": Measure(association.compute_logdice, shortlist="frequent"),
    "llr": Measure(association.compute_llr, shortlist="frequent"),
}
_MIN_SHORTLIST_PAIR_TOTAL = 500_000  # a word with a lower pair total has its whole row read
_SHORTLIST_SIZE = 4096
_SCORE_TOLERANCE = 1e-6  # for floating-point rounding


class Context(NamedTuple):
    """A `context`, its co-occurrence `count` within the window, and its `score`."""

    context: str
    count: int  # type: ignore[assignment]
    score: float


def find_collocates(
    connection: Connection,
    totals: ContextTotals,
    text: str,
    *,
    topn: int | None,
    by: str,
    min_count: int,
    stop: Sequence[str],
    window: int | None,
    side: str,
    where: DocumentFilter | None,
) -> Table[Context]:
    """Return the `topn` contexts of the term `text` by the measure `by`, using the cached `totals`.

    The keyword arguments are those of `Store.contexts`, already validated.
    """
    measure = MEASURES[by]
    settings = occurrences.require_corpus_settings(connection)
    scope = CountScope(window or settings.window, side, subcorpora.select_documents(connection, where))
    resolver = occurrences.CorpusResolver(connection)
    phrase = resolver.resolve_words(text)
    stop_ids = occurrences.resolve_stop_ids(connection, stop)

    def rank_contexts(profile: ContextProfile, word_total: int) -> list[Context]:
        keep_mask = (profile.counts >= min_count) & ~np.isin(profile.ids, stop_ids)
        profile = profile._replace(ids=profile.ids[keep_mask], counts=profile.counts[keep_mask])
        if by == "count" or not len(profile.ids):
            return _select_top_contexts(connection, profile, profile.counts, topn)
        scores = measure.compute_scores(
            profile.counts, word_total, *totals.get_totals(connection, profile, scope)
        )
        return _select_top_contexts(connection, profile, scores, topn)

    rows = None
    if (
        topn
        and measure.shortlist
        and len(phrase) == 1
        and profiles.is_in_pairs_table(connection, phrase, scope)
    ):
        rows = _search_shortlist(connection, totals, phrase[0], measure, topn, rank_contexts)
    if rows is None:
        profile = profiles.get_profile(connection, phrase, scope)
        resolver.record_occurrence_count(phrase, profile.occurrence_count)
        rows = rank_contexts(profile, int(profile.counts.sum()))
    side_label = "either side" if side == "both" else f"the {side}"
    window_label = format_count(scope.window, "word")
    caption = f"contexts of {occurrences.join_words(phrase)!r} by {by}, {window_label} to {side_label}"
    caption += f", where {where}" if where else ""
    resolver.log_notes()
    return Table(Context._fields, rows, resolver.annotate_caption(caption))


def _search_shortlist(
    connection: Connection,
    totals: ContextTotals,
    word: Word,
    measure: Measure,
    topn: int,
    rank_contexts: Callable[[ContextProfile, int], list[Context]],
) -> list[Context] | None:
    """Return the `topn` contexts of a very frequent `word` without reading its whole row, or None.

    `rank_contexts` ranks a shortlist of the contexts that `measure` favours, which gives a threshold score.
    A context's count is at most its total, which gives the minimum count that can reach the threshold, and
    only pairs with at least that count are read.
    """
    word_total, total = word.pair_total or 0, properties.get_totals(connection).pair_total
    if word_total < _MIN_SHORTLIST_PAIR_TOTAL:
        return None
    ranked_ids = totals.rank_word_ids(connection)
    if len(ranked_ids) <= _SHORTLIST_SIZE:
        return None
    favours_rare_contexts = measure.shortlist == "rare"
    if favours_rare_contexts:
        ranked_ids = ranked_ids[::-1]
    next_total = int(totals.get_stored_totals(connection)[ranked_ids[_SHORTLIST_SIZE]])
    min_context_total, max_context_total = (next_total, total) if favours_rare_contexts else (1, next_total)
    ids = np.sort(ranked_ids[:_SHORTLIST_SIZE])
    counts = collocations.get_pair_counts(connection, word.id, ids)
    rows = rank_contexts(ContextProfile(ids, counts, has_stored_totals=True), word_total)
    if len(rows) < topn:
        return None

    def compute_max_score(count: int) -> float:
        return float(measure.compute_scores(count, word_total, max(count, min_context_total), total))

    possible_counts = range(1, min(word_total, max_context_total) + 1)
    index = bisect_left(possible_counts, rows[-1].score - _SCORE_TOLERANCE, key=compute_max_score)
    if index == len(possible_counts):
        return rows
    extra_ids, extra_counts = collocations.find_frequent_contexts(connection, word.id, possible_counts[index])
    is_new = ~np.isin(extra_ids, ids)
    ids, counts = np.append(ids, extra_ids[is_new]), np.append(counts, extra_counts[is_new])
    return rank_contexts(ContextProfile(ids, counts, has_stored_totals=True), word_total)


def _select_top_contexts(
    connection: Connection, profile: ContextProfile, scores: np.ndarray, topn: int | None
) -> list[Context]:
    """Return the `topn` contexts of `profile` by `scores`. Ties go to the higher count, then by spelling."""
    words_by_index: dict[int, str] = {}

    def read_sort_keys(indices: np.ndarray) -> list[tuple[int, str]]:
        context_words = words.get_words_by_id(connection, profile.ids[indices])
        words_by_index.update(zip(indices.tolist(), context_words, strict=True))
        return list(zip((-profile.counts[indices]).tolist(), context_words, strict=True))

    indices = select_top(scores, topn, read_sort_keys)
    top_words = [words_by_index[index] for index in indices.tolist()]
    return list(map(Context, top_words, profile.counts[indices].tolist(), scores[indices].tolist()))
