"""Comparison of a stored document with new text, to distinguish an edit from an overwrite."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from lexstore.common.settings import Settings
from lexstore.common.tokeniser import Tokeniser
from lexstore.ingest.planning.candidates import Candidate
from lexstore.ingest.tokens.chunking import split_chunks
from lexstore.store.corpus import chunks, sources, words

_MAX_SAMPLED_NGRAMS = 5000
# (minimum token count, n). Unrelated long texts share most short n-grams; a short text has few long ones.
_NGRAM_LENGTHS = ((200, 5), (50, 3), (16, 2), (0, 1))
_Ngram = tuple[str, ...]


class EditDetector:
    """A comparator of a stored token stream with new text. It needs no stored text.

    Each candidate that it is given must have been read ahead.
    """

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings = connection, settings
        self._tokeniser = Tokeniser(settings)

    def is_edit(self, document_id: int, candidate: Candidate) -> bool:
        """Return whether `candidate` has at least half of the n-grams of the document `document_id`."""
        length, stride = _select_sampling(sources.get_token_count(self._connection, document_id))
        missing: Counter[_Ngram] = Counter()
        for word_ids in self._iterate_word_ids(document_id):
            missing.update(
                self._get_ngrams(word_ids, np.arange(0, len(word_ids) - length + 1, stride), length)
            )
        missing_count = missing.total()
        max_missing_count = missing_count / 2
        for tokens in self._iterate_tokens(candidate):
            for ngram in filter(missing.get, _iterate_ngrams(tokens, length)):
                missing[ngram] -= 1
                missing_count -= 1
            if missing_count <= max_missing_count:
                return True
        return False

    def count_deleted_tokens(self, document_ids: list[int], candidates: Iterable[Candidate]) -> list[int]:
        """Estimate, for each of `document_ids`, how many of its tokens are in none of `candidates`.

        A sampled token is deleted if the n-gram that starts at it and the one that ends at it both are.
        """
        token_counts = [
            sources.get_token_count(self._connection, document_id) for document_id in document_ids
        ]
        samples = list(map(self._sample_token_contexts, document_ids, token_counts))
        missing = {ngram for sample in samples for context in sample for ngram in context}
        lengths = set(map(len, missing))
        for candidate in candidates:
            preceding_tokens: list[str] = []
            for tokens in self._iterate_tokens(candidate):
                for length in lengths:
                    missing.difference_update(_iterate_ngrams(preceding_tokens + tokens, length))
                preceding_tokens = tokens[-max(lengths, default=1) :]
        return [
            round(token_count * sum(map(missing.issuperset, sample)) / max(1, len(sample)))
            for token_count, sample in zip(token_counts, samples, strict=True)
        ]

    def _sample_token_contexts(self, document_id: int, token_count: int) -> list[tuple[_Ngram, _Ngram]]:
        """Return the n-grams that start and end at evenly spaced tokens of the document `document_id`."""
        length, stride = _select_sampling(token_count)
        contexts: list[tuple[_Ngram, _Ngram]] = []
        for word_ids in self._iterate_word_ids(document_id):
            if len(word_ids) >= length:
                positions = np.arange(0, len(word_ids), stride)
                starting = self._get_ngrams(word_ids, np.minimum(positions, len(word_ids) - length), length)
                ending = self._get_ngrams(word_ids, np.maximum(positions - length + 1, 0), length)
                contexts += zip(starting, ending, strict=True)
        return contexts

    def _iterate_word_ids(self, document_id: int) -> Iterator[np.ndarray]:
        for batch in chunks.scan_chunks(self._connection, [document_id]):
            yield batch.tokens[batch.tokens > 0]

    def _get_ngrams(self, word_ids: np.ndarray, starts: np.ndarray, length: int) -> Iterator[_Ngram]:
        """Return the `length` words at each of the indices `starts` of `word_ids`."""
        sampled_ids = word_ids[starts[:, None] + np.arange(length)].ravel()
        return zip(*[iter(words.get_words_by_id(self._connection, sampled_ids))] * length, strict=True)

    def _iterate_tokens(self, candidate: Candidate) -> Iterator[list[str]]:
        """Yield the normalised tokens of each chunk of `candidate`."""
        tokeniser = self._tokeniser
        if candidate.form == "markup":
            from lexstore.formats.corpus.wikitext import strip_markup

            yield tokeniser.tokenise(strip_markup(b"".join(candidate.blocks).decode()))
            return
        is_pretokenised = candidate.form == "tokens"
        pattern = tokeniser.pretokenised_pattern if is_pretokenised else tokeniser.pattern
        for text, _ in split_chunks(
            candidate.blocks, None if is_pretokenised else self._settings, candidate.name
        ):
            yield list(map(tokeniser.normalise, pattern.findall(text.decode(errors="ignore"))))


def _select_sampling(token_count: int) -> tuple[int, int]:
    """Return the n-gram length and the sampling stride for a document of `token_count` tokens."""
    length = next(length for minimum, length in _NGRAM_LENGTHS if token_count >= minimum)
    return length, 1 + token_count // _MAX_SAMPLED_NGRAMS


def _iterate_ngrams(tokens: list[str], length: int) -> Iterator[_Ngram]:
    return zip(*(islice(tokens, start, None) for start in range(length)), strict=False)
