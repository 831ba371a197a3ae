"""The similarity of two terms by context: shared contexts, distinguishing ones, and a quotation for each."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common import vector_math
from lexstore.common.arguments import format_method
from lexstore.common.errors import InputError, StoreError
from lexstore.common.settings import Settings
from lexstore.common.top_k import select_top
from lexstore.common.warning_log import log_warning
from lexstore.query.corpus import association, occurrences, profiles, quotes
from lexstore.query.corpus.occurrences import CorpusResolver
from lexstore.query.corpus.profiles import ContextProfile, ContextTotals, CountScope
from lexstore.query.corpus.spelling import create_unknown_word_error
from lexstore.query.corpus.subcorpora import Subcorpus
from lexstore.store import properties
from lexstore.store.corpus import documents, search, words
from lexstore.store.corpus.search import Occurrences
from lexstore.store.corpus.words import Word

DENSE_MODEL_WEIGHTING = "count-weighted ppmi"  # plain ppmi would list contexts that occur once
_INITIAL_MATCH_COUNT = 400  # matches that are searched for every context before its postings are read
_PADDING_WORDS = 2  # words quoted beyond the context, and on the other side of the term


class Reason(NamedTuple):
    """A `context`, its `share` of the cosine, and for each term its count and a quotation.

    `kind` is "shared", "a" or "b" (it is more typical of that term), or "rest": all other contexts together.
    """

    context: str | None
    share: float
    kind: str
    count_a: int
    count_b: int
    quote_a: str | None = None
    quote_b: str | None = None
    document_a: str | None = None
    document_b: str | None = None


class _Example(NamedTuple):
    """A `quote` that has a term and a context, and the name of its `document`."""

    quote: str | None = None
    document: str | None = None


def decompose_similarity(
    connection: Connection,
    totals: ContextTotals,
    resolver: CorpusResolver,
    terms: tuple[str, str],
    weighting: str,
    topn: int,
    subcorpus: Subcorpus,
) -> list[Reason]:
    """Split the cosine of two `terms` in `subcorpus` into shares by context.

    `weighting` is "counts", "ppmi" or `DENSE_MODEL_WEIGHTING`. The result has up to `topn` shared contexts,
    and half as many that are typical of each term.
    """
    settings = occurrences.require_corpus_settings(connection)
    scope = CountScope(settings.window, "both", subcorpus)
    for term in terms:
        resolver.reject_list(term, "explain")
    phrases = [resolver.resolve_words(term) for term in terms]
    for phrase in phrases:
        is_pruned_word = len(phrase) == 1 and phrase[0].pair_total is None
        if is_pruned_word and weighting != DENSE_MODEL_WEIGHTING:  # the sparse models have no row for it
            raise create_unknown_word_error(connection, phrase[0].word)
    term_profiles = [_get_term_profile(connection, phrase, scope) for phrase in phrases]
    is_context = np.zeros(words.get_id_limit(connection), bool)
    for profile in term_profiles:
        is_context[profile.ids] = True
    ids = np.flatnonzero(is_context)
    counts, units = np.zeros((2, len(ids)), np.int64), np.zeros((2, len(ids)))
    for term_index, (phrase, profile) in enumerate(zip(phrases, term_profiles, strict=True)):
        resolver.record_occurrence_count(phrase, profile.occurrence_count)
        weights = _compute_weights(connection, totals, profile, scope, weighting)
        if not weights.any():
            raise InputError(
                f"{occurrences.join_words(phrase)!r} has no context with a {weighting} weight: "
                f"see {format_method('concordance')}"
            )
        columns = np.searchsorted(ids, profile.ids)
        counts[term_index, columns] = profile.counts
        norm = np.sqrt((weights**2).sum())  # pairwise summation, which stays accurate for a long profile
        units[term_index, columns] = vector_math.normalise_rows(weights, norm)

    shares = vector_math.clip_cosines(units[0] * units[1])
    keyness = association.compute_llr(counts[0], counts[0].sum(), counts.sum(axis=0), counts.sum())
    columns_by_kind = {"shared": _select_top_positive(connection, ids, shares, topn)}
    keyness[columns_by_kind["shared"]] = 0
    for kind, scores in (("a", keyness), ("b", -keyness)):
        columns_by_kind[kind] = _select_top_positive(connection, ids, scores, -(-topn // 2))
    listed_columns = np.concatenate(list(columns_by_kind.values()))
    quoted_ids = [ids[listed_columns][term_counts[listed_columns] > 0].tolist() for term_counts in counts]
    try:
        properties.require_stream(connection)
    except StoreError:
        log_warning("there are no quotations: this store was exported with counts and vectors only")
        quoted_ids = [[], []]
    examples = [
        _find_examples(connection, settings, scope, phrase, profile, context_ids)
        for phrase, profile, context_ids in zip(phrases, term_profiles, quoted_ids, strict=True)
    ]

    rows = []
    for kind, columns in columns_by_kind.items():
        context_words = words.get_words_by_id(connection, ids[columns])
        for column, context in zip(columns.tolist(), context_words, strict=True):
            a, b = (examples_by_id.get(ids[column], _Example()) for examples_by_id in examples)
            count_a, count_b = counts[:, column].tolist()
            share = float(shares[column])
            rows.append(
                Reason(context, share, kind, count_a, count_b, a.quote, b.quote, a.document, b.document)
            )
    shares[listed_columns], counts[:, listed_columns] = 0, 0
    if shares.any():
        count_a, count_b = counts.sum(axis=1).tolist()
        rows.append(Reason(None, vector_math.clip_cosine(float(shares.sum())), "rest", count_a, count_b))
    return rows


def _get_term_profile(connection: Connection, phrase: list[Word], scope: CountScope) -> ContextProfile:
    """Return the contexts of `phrase` as the sparse models count them, unless `scope` has a sub-corpus."""
    if len(phrase) > 1 and scope.subcorpus.ids is None:
        return profiles.count_paired_contexts(connection, phrase)
    return profiles.get_profile(connection, phrase, scope)


def _compute_weights(
    connection: Connection, totals: ContextTotals, profile: ContextProfile, scope: CountScope, weighting: str
) -> np.ndarray:
    """Return a new array with the weight of each context of `profile` under `weighting`."""
    weights = profile.counts.astype(float)
    if weighting != "counts":
        weights = association.compute_ppmi(
            weights, weights.sum(), *totals.get_totals(connection, profile, scope)
        )
    if weighting == DENSE_MODEL_WEIGHTING:
        weights *= np.sqrt(profile.counts)
    return weights


def _select_top_positive(
    connection: Connection, ids: np.ndarray, scores: np.ndarray, count: int
) -> np.ndarray:
    """Return the indices of the `count` highest positive `scores`, ordering ties by the words of `ids`."""
    positive_indices = np.flatnonzero(scores > 0)

    def read_sort_keys(indices: np.ndarray) -> list[str]:
        return words.get_words_by_id(connection, ids[positive_indices[indices]])

    return positive_indices[select_top(scores[positive_indices], count, read_sort_keys)]


def _find_examples(
    connection: Connection,
    settings: Settings,
    scope: CountScope,
    phrase: list[Word],
    profile: ContextProfile,
    context_ids: list[int],
) -> dict[int, _Example]:
    """Return, for each of `context_ids`, an example of that context within the window of `phrase`."""
    margin = scope.window + _PADDING_WORDS
    word_ids = [word.id for word in phrase]

    def iterate_blocks(context_id: int | None = None) -> Iterator[Occurrences]:
        return search.find_occurrences(connection, word_ids, profile.document_ids, margin, context_id)

    initial_blocks = iterate_blocks() if context_ids else ()
    initial_matches = occurrences.take_first_matches(initial_blocks, _INITIAL_MATCH_COUNT, margin)
    matches_by_id = {}
    for context_id in context_ids:
        # The final, unfiltered scan finds a pair that spans a chunk boundary.
        for block in chain([initial_matches], iterate_blocks(context_id), iterate_blocks()):
            if (match := _find_closest_match(block, context_id, scope.window)) is not None:
                matches_by_id[context_id] = match
                break
    matches = Occurrences.concatenate(list(matches_by_id.values()), margin)
    texts = ["".join(quote) for quote in quotes.quote_matches(connection, settings, phrase, matches)]
    names = documents.get_names(connection, matches.document_ids)
    return dict(zip(matches_by_id, map(_Example, texts, names), strict=True))


def _find_closest_match(block: Occurrences, context_id: int, window: int) -> Occurrences | None:
    """Return the match in `block` that is closest to `context_id`, trimmed to the words to quote, or None."""
    is_context = np.stack((block.left[:, :window], block.right[:, :window])) == context_id
    if not is_context.any():
        return None
    distance, match_index, context_side = np.unravel_index(is_context.T.argmax(), is_context.T.shape)
    match = block.take(np.array([match_index]))
    for side, ids in enumerate((match.left, match.right)):
        ids[:, _PADDING_WORDS + (distance + 1 if side == context_side else 0) :] = 0
    return match
