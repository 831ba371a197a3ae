"""Resolution of a term to corpus words, and selection among its occurrences."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.limits import MAX_WINDOW
from lexstore.common.settings import Settings
from lexstore.common.stream import BOUNDARY
from lexstore.common.tokeniser import Tokeniser
from lexstore.common.top_k import select_top
from lexstore.common.warning_log import log_warning
from lexstore.embed.svd.projection import PAST_BOUNDARY_ROW, UNKNOWN_ROW
from lexstore.query.corpus.spelling import create_unknown_word_error, is_storable
from lexstore.query.corpus.terms import TermResolver
from lexstore.store import properties
from lexstore.store.corpus import words
from lexstore.store.corpus.search import Occurrences
from lexstore.store.corpus.words import Word
from lexstore.store.embeddings import capitals, vectors
from lexstore.store.embeddings.catalog import Embedding
from lexstore.store.metadata.document_filter import DocumentFilter

MAX_PHRASE_WORDS = MAX_WINDOW


def require_corpus_settings(connection: Connection) -> Settings:
    """Return the corpus settings, which a counts-only store has too, or raise `StoreError`."""
    return properties.get_settings(connection) or properties.require_stream(connection)


class CorpusResolver(TermResolver):
    """A resolver of terms against the corpus vocabulary of `connection`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(Tokeniser(require_corpus_settings(connection)))
        self._connection = connection
        self._has_capitals: bool | None = None
        self._known_words: dict[str, Word] = {}

    def is_stored(self, word: str) -> bool:
        """Return whether `word`, in exactly this spelling, is in the corpus."""
        if word not in self._known_words:
            self._known_words |= words.find_words(self._connection, [word])
        return word in self._known_words

    def has_capitals(self) -> bool:
        """Return whether the corpus vocabulary has capital letters."""
        if self._has_capitals is None:
            self._has_capitals = capitals.has_capitals(self._connection, None)
        return self._has_capitals

    def resolve_words(self, text: str) -> list[Word]:
        """Return the words of the word or phrase `text`, each of which is in the corpus."""
        tokens = self.split_term(text)
        if len(tokens) > MAX_PHRASE_WORDS:
            raise InputError(f"a phrase may have up to {MAX_PHRASE_WORDS:,} words, not {len(tokens):,}")
        for token in tokens:
            if not (is_storable(token) and self.is_stored(token)):
                raise create_unknown_word_error(self._connection, token)
        return [self._known_words[token] for token in tokens]

    def record_occurrence_count(self, phrase: Sequence[Word], occurrence_count: int) -> None:
        """Add a note with `occurrence_count` if `phrase` has more than one word."""
        if len(phrase) > 1:
            self.add_phrase_note(join_words(phrase), occurrence_count)


def resolve_stop_ids(connection: Connection, stop: Sequence[str]) -> list[int]:
    """Return the ids of the words of the stop list `stop` that are in the corpus."""
    if not stop:
        return []
    resolver = CorpusResolver(connection)
    stop_words = words.find_words(connection, filter(is_storable, resolver.normalise_word_list(list(stop))))
    resolver.log_notes()
    if not stop_words:
        log_warning(
            f"no word of the stop list is in the corpus, so none is excluded. It starts with {stop[0]!r:.60}"
        )
    return [word.id for word in stop_words.values()]


def resolve_term(connection: Connection, text: str) -> list[Word]:
    """Return the corpus words of `text`, without logging notes. Use it for text that is already resolved."""
    return CorpusResolver(connection).resolve_words(text)


class MatchCounter:
    """An iterable over `blocks` of matches that adds their sizes to `total`."""

    def __init__(self, blocks: Iterator[Occurrences]) -> None:
        self._blocks, self.total = blocks, 0

    def __iter__(self) -> Iterator[Occurrences]:
        for block in self._blocks:
            self.total += block.size
            yield block


def join_words(phrase: Sequence[Word]) -> str:
    """Return the words of `phrase`, separated by spaces."""
    return " ".join(word.word for word in phrase)


def create_absent_error(
    phrase: Sequence[Word], document_filter: DocumentFilter | None = None
) -> UnknownWordError:
    """Return the error for a `phrase` of corpus words that has no match, under `document_filter` if given."""
    text = join_words(phrase)
    if document_filter is not None:
        message = f"{text!r} is in no document where {document_filter}: use a broader condition"
        return UnknownWordError(message, text)
    return UnknownWordError(f"{text!r} is not in the corpus, though its words are: try a part of it", text)


def take_first_matches(blocks: Iterable[Occurrences], size: int | None, margin: int) -> Occurrences:
    """Return the first `size` matches of `blocks`, or all if it is None, reading only the blocks needed.

    `margin` is the number of context ids that the blocks have on each side of a match.
    """
    buffered_blocks, match_count = [], 0
    for block in blocks:
        buffered_blocks.append(block)
        match_count += block.size
        if size is not None and match_count >= size:
            break
    return Occurrences.concatenate(buffered_blocks, margin).take(slice(size))


def sample_matches(blocks: Iterable[Occurrences], size: int, seed: int, margin: int) -> Occurrences:
    """Return a uniform sample of `size` matches of `blocks`, in stream order.

    Each match gets a random key from `seed`, and the reservoir keeps the smallest keys. `margin` is the
    number of context ids that the blocks have on each side of a match.
    """
    generator = np.random.default_rng(seed)
    reservoir: list[Occurrences] = []
    reservoir_keys, reservoir_size, threshold = [np.zeros(0)], 0, 1.0

    def select_smallest_keys() -> tuple[Occurrences, np.ndarray]:
        keys = np.concatenate(reservoir_keys)
        indices = np.sort(select_top(-keys, size)) if len(keys) > size else np.arange(len(keys))
        return Occurrences.concatenate(reservoir, margin).take(indices), keys[indices]

    for block in blocks:
        block_keys = generator.random(block.size)
        keep_mask = block_keys < threshold
        reservoir.append(block.take(keep_mask))
        reservoir_keys.append(block_keys[keep_mask])
        reservoir_size += len(reservoir_keys[-1])
        if reservoir_size > 2 * size:
            matches, keys = select_smallest_keys()
            reservoir, reservoir_keys, reservoir_size, threshold = [matches], [keys], size, keys.max()
    matches, _ = select_smallest_keys()
    return matches


def map_contexts_to_rows(
    connection: Connection, embedding: Embedding, matches: Occurrences
) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and right contexts of `matches` as rows of `embedding`, for a `ContextProjector`."""
    is_context = np.zeros(max(matches.left.max(initial=0), matches.right.max(initial=0)) + 1, bool)
    is_context[matches.left] = is_context[matches.right] = True
    is_context[BOUNDARY] = False
    ids = np.flatnonzero(is_context)
    context_words = words.get_words_by_id(connection, ids)
    rows_by_word = vectors.find_rows(connection, embedding, context_words)
    rows_by_id = np.full(len(is_context), PAST_BOUNDARY_ROW, np.int32)
    rows_by_id[ids] = [rows_by_word.get(word, UNKNOWN_ROW) for word in context_words]
    return rows_by_id[matches.left], rows_by_id[matches.right]
