"""Quotations of matches and their surrounding words, from the stored text."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.settings import Settings
from lexstore.common.stream import BOUNDARY
from lexstore.common.tokeniser import TOKEN_SEPARATOR, Tokeniser
from lexstore.store.corpus import chunks, search, words
from lexstore.store.corpus.search import Occurrences
from lexstore.store.corpus.words import Word

_MAX_SUBSTRING_MATCHES = 40  # a word that is more frequent in a chunk is located by tokenising the chunk
_ESTIMATED_CHARACTERS_PER_TOKEN = 12  # sets the initial length of a backward scan
_MAX_EDGE_PUNCTUATION = 8  # characters of punctuation included at each end of a quotation


class Quote(NamedTuple):
    """A `match` and the text to its `left` and `right`. Their concatenation is the quotation."""

    left: str
    match: str
    right: str


def quote_matches(
    connection: Connection, settings: Settings, phrase: list[Word], matches: Occurrences
) -> list[Quote]:
    """Quote each of the `matches` of `phrase`, with as many words on each side as it has context ids."""
    if not settings.text:
        return _quote_from_tokens(connection, phrase, matches)
    left_counts = np.count_nonzero(matches.left, axis=1).tolist()
    right_counts = np.count_nonzero(matches.right, axis=1).tolist()
    positions = matches.positions.tolist()
    indices_by_chunk: dict[int, list[int]] = {}
    for index, chunk_id in enumerate(matches.chunk_ids.tolist()):
        indices_by_chunk.setdefault(chunk_id, []).append(index)
    quotes = {}
    for chunk in _read_chunks(connection, Tokeniser(settings), list(indices_by_chunk)):
        for index in indices_by_chunk[chunk.id]:
            quotes[index] = chunk.quote_match(
                phrase, positions[index], left_counts[index], right_counts[index]
            )
    return [quotes[index] for index in range(matches.size)]


def _quote_from_tokens(connection: Connection, phrase: list[Word], matches: Occurrences) -> list[Quote]:
    """Quote the `matches` of `phrase` from their context ids, for a store that has no text."""
    ids = np.setdiff1d(np.append(matches.left, matches.right), [BOUNDARY])
    words_by_id = dict(zip(ids.tolist(), words.get_words_by_id(connection, ids), strict=True))
    return [
        Quote(
            "".join(words_by_id[word_id] + " " for word_id in reversed(left_ids) if word_id),
            " ".join(word.word for word in phrase),
            "".join(" " + words_by_id[word_id] for word_id in right_ids if word_id),
        )
        for left_ids, right_ids in zip(matches.left.tolist(), matches.right.tolist(), strict=True)
    ]


def _read_chunks(connection: Connection, tokeniser: Tokeniser, chunk_ids: list[int]) -> Iterator["_Chunk"]:
    for batch in chunks.read_chunks(connection, chunk_ids):
        for chunk_id, document_id, position, tokens in zip(
            batch.ids.tolist(),
            batch.document_ids.tolist(),
            batch.positions.tolist(),
            np.split(batch.tokens, batch.ends[:-1]),
            strict=True,
        ):
            yield _Chunk(connection, tokeniser, chunk_id, document_id, position, tokens[tokens != BOUNDARY])


class _Chunk:
    """One chunk's text and `tokens`. The nth match of the token pattern in the text is the nth token."""

    def __init__(
        self,
        connection: Connection,
        tokeniser: Tokeniser,
        chunk_id: int,
        document_id: int,
        position: int,
        tokens: np.ndarray,
    ) -> None:
        self.id, self._document_id, self._position, self._tokens = chunk_id, document_id, position, tokens
        self._connection, self._tokeniser = connection, tokeniser
        text, is_pretokenised = chunks.read_text(connection, chunk_id)
        self._text = text or ""
        self._pattern = tokeniser.pretokenised_pattern if is_pretokenised else tokeniser.pattern
        self._separator = TOKEN_SEPARATOR if is_pretokenised else " "  # no token contains it
        self._offsets_by_word_id: dict[int, dict[int, int]] = {}

    def quote_match(self, phrase: list[Word], position: int, left_count: int, right_count: int) -> Quote:
        """Quote `phrase` at the document `position`, with `left_count` and `right_count` words around it.

        At least one word of `phrase` must be in this chunk.
        """
        first_index = position - self._position
        local_indices = range(max(0, -first_index), min(len(phrase), len(self._tokens) - first_index))
        pivot = min(local_indices, key=lambda index: phrase[index].frequency)
        offset = self._find_token_offset(phrase[pivot], first_index + pivot)
        preceding_count, following_count = pivot + left_count, len(phrase) - pivot + right_count

        # One extra token is read on each side, so that the text includes the punctuation up to it.
        text, previous_texts = self._text[:offset], self._iterate_adjacent_texts(is_forward=False)
        while len(preceding := self._match_last_tokens(text, preceding_count + 1)) <= preceding_count:
            if not (adjacent_text := next(previous_texts, "")):
                break
            text = adjacent_text + text
        text, offset = text + self._text[offset:], len(text)
        next_texts = self._iterate_adjacent_texts(is_forward=True)
        while len(following := self._match_next_tokens(text, offset, following_count + 1)) <= following_count:
            if not (adjacent_text := next(next_texts, "")):
                break
            text += adjacent_text

        tokens = preceding[len(preceding) - preceding_count :] + following[:following_count]
        if len(tokens) != preceding_count + following_count:
            raise _create_mismatch_error()
        boundaries = (
            self._extend_over_punctuation(text, tokens[0].start(), -1),
            tokens[left_count].start(),
            tokens[left_count + len(phrase) - 1].end(),
            self._extend_over_punctuation(text, tokens[-1].end(), 1),
        )
        return Quote(*(_collapse_whitespace(text[start:stop]) for start, stop in pairwise(boundaries)))

    def _find_token_offset(self, word: Word, token_index: int) -> int:
        """Return the offset in the text of the token at `token_index`, which is an occurrence of `word`."""
        if word.id not in self._offsets_by_word_id:
            indices = np.flatnonzero(self._tokens == word.id).tolist()
            offsets = self._search_word_offsets(word.word) if len(indices) <= _MAX_SUBSTRING_MATCHES else []
            if len(offsets) != len(indices):
                offsets = [self._token_offsets[index] for index in indices]
            self._offsets_by_word_id[word.id] = dict(zip(indices, offsets, strict=True))
        return self._offsets_by_word_id[word.id][token_index]

    def _search_word_offsets(self, word: str) -> list[int]:
        """Return the offsets of those tokens of `word` that a substring search finds.

        This is much faster than tokenising the chunk, and is exact if it finds the expected number of tokens.
        """
        text = self._text.lower() if self._tokeniser.settings.lowercase else self._text
        if len(text) != len(self._text) or text.count(word) > _MAX_SUBSTRING_MATCHES:
            return []
        offsets, offset = [], text.find(word)
        while offset >= 0:
            matches = self._pattern.finditer(self._text, self._text.rfind(self._separator, 0, offset) + 1)
            token = next((match for match in matches if match.start() >= offset), None)
            if token and token.start() == offset and self._tokeniser.normalise(token[0]) == word:
                offsets.append(offset)
            offset = text.find(word, offset + 1)
        return offsets

    @cached_property
    def _token_offsets(self) -> list[int]:
        offsets = [match.start() for match in self._pattern.finditer(self._text)]
        if len(offsets) != len(self._tokens):
            raise _create_mismatch_error()
        return offsets

    def _match_next_tokens(self, text: str, offset: int, count: int) -> list[Any]:
        """Return the first `count` token matches in `text` from `offset`, or all if there are fewer."""
        return list(islice(self._pattern.finditer(text, offset), count))

    def _match_last_tokens(self, text: str, count: int) -> list[Any]:
        """Return the last `count` token matches in `text`, or all if there are fewer."""
        length = _ESTIMATED_CHARACTERS_PER_TOKEN * count
        while True:
            offset = text.rfind(self._separator, 0, max(0, len(text) - length)) + 1
            matches = list(self._pattern.finditer(text, offset))
            if len(matches) >= count or offset == 0:
                return matches[-count:]
            length *= 4

    def _iterate_adjacent_texts(self, is_forward: bool) -> Iterator[str]:
        """Yield the texts of the following chunks if `is_forward`, else the preceding ones, nearest first."""
        for chunk_id in search.iterate_adjacent_chunks(
            self._connection, self._document_id, self.id, is_forward
        ):
            text, _ = chunks.read_text(self._connection, chunk_id)
            yield text or ""

    def _extend_over_punctuation(self, text: str, offset: int, step: int) -> int:
        """Return `offset` moved by `step` (1 or -1) past punctuation in `text` that no token follows."""
        for new_offset in range(offset, offset + step * _MAX_EDGE_PUNCTUATION, step):
            index = new_offset if step > 0 else new_offset - 1
            character = text[max(index, 0) : index + 1]
            if not character.strip():
                return new_offset
            if self._pattern.match(character):
                break
        return offset


def _collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace in `text` by one space. `TOKEN_SEPARATOR` counts as whitespace."""
    return " ".join(f"|{text}|".split())[1:-1]


def _create_mismatch_error() -> StoreError:
    return StoreError(f"the stored text does not match the stored tokens: run {format_method('check')}")
