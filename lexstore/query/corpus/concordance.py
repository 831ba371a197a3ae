"""Keyword-in-context lines."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.results import Table, create_table
from lexstore.common.top_k import select_top
from lexstore.query.corpus import occurrences, quotes
from lexstore.store import properties
from lexstore.store.corpus import documents, search, words
from lexstore.store.corpus.search import Occurrences
from lexstore.store.corpus.words import Word
from lexstore.store.metadata import column_values, selection
from lexstore.store.metadata.document_filter import DocumentFilter

SORTS = ("left", "right")
DEFAULT_WIDTH = 7  # words quoted on each side, unless `near` needs more
_MAX_BUFFERED_IDS = 1 << 22  # context ids that are buffered before the first lines are selected from them


class Line(NamedTuple):
    """One match. `position` is the number of tokens before it in its `document`."""

    document: str
    position: int
    left: str
    match: str
    right: str


class Concordance(Table[Line]):
    """Concordance lines. `total` is the number of matches, listed or not."""

    total: int


def build_concordance(
    connection: Connection,
    text: str,
    *,
    topn: int | None,
    near: str | None,
    window: int | None,
    where: DocumentFilter | None,
    sort: str | None,
    sample: int | None,
    seed: int,
    width: int | None,
    show: Sequence[str],
) -> Concordance:
    """Return the concordance of the term `text`: its first `topn` lines, or a random `sample` of them.

    The keyword arguments are those of `Store.concordance`, already validated.
    """
    settings = properties.require_stream(connection)
    resolver = occurrences.CorpusResolver(connection)
    phrase = resolver.resolve_words(text)
    document_ids = selection.select_document_ids(connection, where)
    subject = repr(occurrences.join_words(phrase))
    if near is None:
        if window is not None:
            raise InputError(
                f"{format_argument('window')} is the maximum distance to the {format_argument('near')} word: "
                f"give that too, or use {format_argument('width')}"
            )
        margin = width = width or DEFAULT_WIDTH
        blocks = search.find_occurrences(connection, [word.id for word in phrase], document_ids, margin)
    else:
        near_phrase, window = resolver.resolve_words(near), window or settings.window
        max_distance = window + len(near_phrase) - 1
        width = width or max(DEFAULT_WIDTH, max_distance)
        margin = max(width, max_distance)
        blocks = _find_matches_near(connection, phrase, near_phrase, window, document_ids, margin)
        subject += f" within {format_count(window, 'word')} of {occurrences.join_words(near_phrase)!r}"

    counter = occurrences.MatchCounter(blocks)
    if sample is not None:
        matches = occurrences.sample_matches(counter, sample, seed, margin)
        matches = _sort_matches(connection, matches, sort, None) if sort else matches
    elif sort:
        matches = _sort_blocks(connection, counter, sort, topn, margin)
    else:
        matches = occurrences.take_first_matches(counter, topn, margin)
        if len(phrase) == 1 and near is None and where is None:
            counter.total = phrase[0].frequency
        else:
            deque(counter, maxlen=0)  # count the remaining matches

    matches = matches._replace(left=matches.left[:, :width], right=matches.right[:, :width])
    lines = [
        Line(name, position, quote.left.rstrip(), quote.match, quote.right.lstrip())
        for name, position, quote in zip(
            documents.get_names(connection, matches.document_ids),
            matches.positions.tolist(),
            quotes.quote_matches(connection, settings, phrase, matches),
            strict=True,
        )
    ]
    caption = f"{format_count(counter.total, 'occurrence')} of {subject}"
    if where is not None:
        caption += f" where {where}"
    if matches.size < counter.total and sample is None:
        caption += f": the first {matches.size:,}"
    elif matches.size < counter.total:
        caption += f": a sample of {matches.size:,} (seed {seed})"
    rows: Table[Any] = Table(Line._fields, lines)
    if show:
        columns = [column_values.read_column(connection, key, matches.document_ids) for key in show]
        extended_lines = ((*line, *values) for line, *values in zip(lines, *columns, strict=True))
        rows = create_table((*Line._fields, *show), extended_lines)
    resolver.log_notes()
    table = Concordance(rows.columns, rows, resolver.annotate_caption(caption))
    table.total = counter.total
    return table


def _find_matches_near(
    connection: Connection,
    phrase: list[Word],
    near_phrase: list[Word],
    window: int,
    document_ids: np.ndarray | None,
    margin: int,
) -> Iterator[Occurrences]:
    """Yield the matches of `phrase` that have the nearest word of `near_phrase` within `window` tokens."""
    rarest_word = min(near_phrase, key=lambda word: word.frequency)
    if rarest_word.frequency * 4 < min(word.frequency for word in phrase):
        candidate_ids = search.find_documents_with_word(connection, rarest_word.id)
        document_ids = candidate_ids if document_ids is None else np.intersect1d(document_ids, candidate_ids)
    for block in search.find_occurrences(connection, [word.id for word in phrase], document_ids, margin):
        is_near = np.zeros(block.size, bool)
        for context_ids, nearest_first in ((block.left, near_phrase[::-1]), (block.right, near_phrase)):
            is_match = np.ones((block.size, window), bool)
            for offset, word in enumerate(nearest_first):
                is_match &= context_ids[:, offset : offset + window] == word.id
            is_near |= is_match.any(axis=1)
        yield block.take(is_near)


def _sort_blocks(
    connection: Connection, blocks: Iterable[Occurrences], side: str, topn: int | None, margin: int
) -> Occurrences:
    """Return the first `topn` matches of `blocks` as `_sort_matches` orders them, in bounded memory."""
    buffered_blocks, buffered_count = [], 0
    for block in blocks:
        buffered_blocks.append(block)
        buffered_count += block.size
        if topn is not None and (buffered_count - 2 * topn) * margin > _MAX_BUFFERED_IDS:
            matches = Occurrences.concatenate(buffered_blocks, margin)
            buffered_blocks, buffered_count = [_sort_matches(connection, matches, side, topn)], topn
    return _sort_matches(connection, Occurrences.concatenate(buffered_blocks, margin), side, topn)


def _sort_matches(connection: Connection, matches: Occurrences, side: str, topn: int | None) -> Occurrences:
    """Return the first `topn` of `matches` in alphabetical order of the words on `side`, nearest word first.

    It sorts one column at a time, and reads only the words of matches that can still be among the results.
    """
    indices, ranks = np.arange(matches.size), np.zeros(matches.size, np.int64)
    context_ids = matches.left if side == "left" else matches.right
    for column in context_ids.T if matches.size else ():
        ids, inverse = np.unique(column[indices], return_inverse=True)
        keys = [((word or "").casefold(), word or "") for word in words.get_words_by_id(connection, ids)]
        word_ranks = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
        ranks = ranks * len(ids) + word_ranks[inverse]
        if topn is not None and len(indices) > topn:
            is_candidate = ranks <= ranks[select_top(-ranks, topn)[-1]]
            indices, ranks = indices[is_candidate], ranks[is_candidate]
        ranks = np.unique(ranks, return_inverse=True)[1]
    return matches.take(indices[select_top(-ranks, topn)])
