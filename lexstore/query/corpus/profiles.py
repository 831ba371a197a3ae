"""The context counts of a word or a phrase, and the marginal totals of those contexts."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import BOUNDARY
from lexstore.query.corpus.subcorpora import Subcorpus
from lexstore.store import properties
from lexstore.store.corpus import chunks, collocations, pair_rows, search, words
from lexstore.store.corpus.words import Word

SIDES = ("both", "left", "right")
_MAX_CACHED_ARRAYS = 4
_MAX_SINGLE_LOOKUPS = 10_000  # after more totals than this have been requested, all are read and cached
_BLOCK_BYTES = 1 << 17


class CountScope(NamedTuple):
    """The pairs to count: those within `window` tokens, on one `side` or both, in `subcorpus`."""

    window: int
    side: str = "both"
    subcorpus: Subcorpus = Subcorpus()


class ContextProfile(NamedTuple):
    """Context `ids` and their `counts`.

    With `has_stored_totals`, the pair totals in the table `words` are their marginals. If the token stream
    was scanned, `document_ids` are the documents with a match, and `occurrence_count` counts the matches.
    """

    ids: np.ndarray
    counts: np.ndarray
    has_stored_totals: bool
    document_ids: np.ndarray | None = None
    occurrence_count: int = 0


def is_in_pairs_table(connection: Connection, phrase: list[Word], scope: CountScope) -> bool:
    """Return whether the table `pairs` was counted in `scope`, and has every word of `phrase`."""
    settings = properties.get_settings(connection)
    is_stored_scope = settings is not None and scope == CountScope(settings.window)
    return is_stored_scope and all(word.pair_total is not None for word in phrase)


def get_profile(connection: Connection, phrase: list[Word], scope: CountScope) -> ContextProfile:
    """Return the contexts in `scope` of a `phrase` of one or more words, sorted by id."""
    if not is_in_pairs_table(connection, phrase, scope):
        return _count_contexts(connection, phrase, scope)
    if len(phrase) > 1:
        return count_paired_contexts(connection, phrase)
    ids, counts = pair_rows.read_row(connection, phrase[0].id)
    return ContextProfile(ids, counts, has_stored_totals=True)


def count_paired_contexts(connection: Connection, phrase: list[Word]) -> ContextProfile:
    """Return the contexts of `phrase` as `pairs` would have them: in the store's window, and pruned."""
    settings = properties.require_stream(connection)
    profile = _count_contexts(connection, phrase, CountScope(settings.window))
    if settings.prune > 1:
        keep_mask = collocations.get_pair_totals(connection, profile.ids) > 0
        profile = profile._replace(ids=profile.ids[keep_mask], counts=profile.counts[keep_mask])
    return profile._replace(has_stored_totals=True)


def _count_contexts(connection: Connection, phrase: list[Word], scope: CountScope) -> ContextProfile:
    """Count the contexts of `phrase` in `scope` from the token stream."""
    properties.require_stream(connection)
    counts = np.zeros(words.get_id_limit(connection), np.int64)
    document_ids: set[int] = set()
    occurrence_count = 0
    word_ids = [word.id for word in phrase]
    for block in search.find_occurrences(connection, word_ids, scope.subcorpus.ids, scope.window):
        occurrence_count += block.size
        document_ids.update(np.unique(block.document_ids).tolist())
        if scope.side != "right":
            np.add.at(counts, block.left.ravel(), 1)
        if scope.side != "left":
            np.add.at(counts, block.right.ravel(), 1)
    if not document_ids:
        raise scope.subcorpus.create_absent_error(phrase)
    counts[BOUNDARY] = 0
    ids = np.flatnonzero(counts)
    return ContextProfile(ids, counts[ids], False, np.array(sorted(document_ids)), occurrence_count)


class ContextTotals:
    """A store's cache of context totals, each the sum of a context's counts over all words.

    Its keys include the version of the counts, because commits of other processes do not call `invalidate`.
    """

    def __init__(self) -> None:
        self._cached_arrays: dict[Hashable, np.ndarray] = {}
        self._lookup_count = 0

    def invalidate(self) -> None:
        """Discard every cached array."""
        self._cached_arrays = {}

    def get_totals(
        self, connection: Connection, profile: ContextProfile, scope: CountScope
    ) -> tuple[np.ndarray, int]:
        """Return the totals in `scope` of the contexts of `profile`, and the total of all pairs."""
        if not profile.has_stored_totals:
            totals = self._get_or_compute(connection, scope, lambda: _count_stream_totals(connection, scope))
            return totals[profile.ids], int(totals.sum())
        pair_total = properties.get_totals(connection).pair_total
        self._lookup_count += len(profile.ids)
        if self._lookup_count <= _MAX_SINGLE_LOOKUPS:
            return collocations.get_pair_totals(connection, profile.ids), pair_total
        return self.get_stored_totals(connection)[profile.ids], pair_total

    def get_stored_totals(self, connection: Connection) -> np.ndarray:
        """Return every word's total in the table `pairs`, indexed by word id."""
        return self._get_or_compute(connection, "stored", lambda: _read_stored_totals(connection))

    def rank_word_ids(self, connection: Connection) -> np.ndarray:
        """Return the ids of the words that have pairs, in descending order of their totals."""
        totals = self.get_stored_totals(connection)
        return self._get_or_compute(
            connection, "ranked", lambda: np.argsort(-totals)[: np.count_nonzero(totals)]
        )

    def _get_or_compute(
        self, connection: Connection, name: Hashable, compute_array: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return the array cached as `name`, or cache the result of `compute_array` and evict the oldest."""
        key = (name, pair_rows.get_counts_version(connection))
        if (array := self._cached_arrays.get(key)) is None:
            array = compute_array()
            newest_entries = list(self._cached_arrays.items())[1 - _MAX_CACHED_ARRAYS :]
            self._cached_arrays = dict([*newest_entries, (key, array)])  # atomic for other threads
        return array


def _read_stored_totals(connection: Connection) -> np.ndarray:
    ids, _, pair_totals = words.read_paired_words(connection)
    totals = np.zeros(words.get_id_limit(connection), np.int64)
    totals[ids] = pair_totals
    return totals


def _count_stream_totals(connection: Connection, scope: CountScope) -> np.ndarray:
    """Return how often each word is a context in `scope`, indexed by word id."""
    totals = np.zeros(words.get_id_limit(connection), np.int64)
    overlap = np.zeros(0, np.uint32)
    for block in chunks.scan_chunks(connection, scope.subcorpus.ids, _BLOCK_BYTES):
        tokens = np.concatenate((overlap, block.tokens))
        np.add.at(totals, tokens, _count_covering_windows(tokens, scope))
        np.subtract.at(totals, overlap, _count_covering_windows(overlap, scope))  # counted in the last block
        overlap = tokens[-scope.window :]
    totals[BOUNDARY] = 0
    return totals


def _count_covering_windows(tokens: np.ndarray, scope: CountScope) -> np.ndarray:
    """Return, for each of `tokens`, the number of other tokens whose window in `scope` contains it."""
    segment_ends = np.append(np.flatnonzero(tokens == BOUNDARY), len(tokens))
    lengths = np.diff(segment_ends, prepend=-1)
    positions = np.arange(len(tokens))
    counts = np.zeros(len(tokens), np.int64)
    if scope.side != "right":
        counts += np.minimum(np.repeat(segment_ends - 1, lengths)[:-1] - positions, scope.window)
    if scope.side != "left":
        counts += np.minimum(positions - np.repeat(segment_ends - lengths + 1, lengths)[:-1], scope.window)
    return counts
