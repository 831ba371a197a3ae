"""The resolver for models: from a term to its vector."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lexstore.common import vector_math
from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.embed.trainers import get_capabilities
from lexstore.query.corpus.spelling import create_unknown_word_error, is_storable, quote_term
from lexstore.query.corpus.terms import Note, TermError, TermResolver
from lexstore.query.models.space import Space
from lexstore.store.corpus import words


class NoDirectionError(InputError):
    """The error for a zero vector, which has no cosine with any other."""


class TermVector(NamedTuple):
    """A term's vector, which must not be modified, and its normalised `text` unless it is given by row.

    `row` is None unless the term is a key. `input_rows` are the keys that it consists of, which a search
    excludes from its results.
    """

    text: str
    vector: np.ndarray
    row: int | None = None
    input_rows: tuple[int, ...] = ()


class ModelResolver(TermResolver):
    """A resolver of terms against the keys of `space`. `guess` is the argument of `Store.model`."""

    def __init__(self, space: Space, guess: bool | None, exact_keys: bool = False) -> None:
        super().__init__(space.tokeniser, exact_keys)
        self.space = space
        self._guess = guess

    def is_stored(self, word: str) -> bool:
        if self.space.find_exact_row(word) is not None:
            return True
        if self.tokeniser is None:
            return False
        with self.space.database.read() as connection:  # a corpus word that is too rare for the model
            return bool(words.find_words(connection, [word]))

    def has_capitals(self) -> bool:
        return self.space.has_capitals()

    def is_key(self, text: str) -> bool:
        """Return whether `text`, as typed or normalised, is a key of the model."""
        if self.space.find_exact_row(text) is not None:
            return True
        normalised = self.normalise_term(text)
        return normalised != text and self.space.find_exact_row(normalised) is not None

    def find_rows(self, keys: Iterable[str]) -> tuple[list[int], list[str]]:
        """Return the rows of `keys`, as typed or normalised, and the keys that have no row."""
        key_list = list(keys)
        space = self.space
        # Reading all the keys once costs as much as looking up about a sixteenth of them one at a time.
        get_row = space.get_rows_by_word().get if len(key_list) > space.size // 16 else space.find_exact_row
        rows = list(map(get_row, key_list))
        missing_keys = [key for key, row in zip(key_list, rows, strict=True) if row is None]
        normalised_rows = list(map(get_row, self.normalise_word_list(missing_keys)))
        unknown_keys = [key for key, row in zip(missing_keys, normalised_rows, strict=True) if row is None]
        return [row for row in rows + normalised_rows if row is not None], unknown_keys

    def resolve(self, term: Any) -> TermVector:
        """Return the vector of `term`: a string, a row index or an array."""
        if isinstance(term, np.ndarray):
            return TermVector("", validate_vector(self.space, term))
        if not isinstance(term, str):
            row = validate_row(self.space, term)
            return TermVector("", self.space.get_vector(row), row, (row,))
        if key_vector := self._find_key(term):
            return key_vector
        if not is_storable(term) or (self.exact_keys and self.tokeniser is None):
            return self._estimate_from_subwords(term, term)
        if (normalised := self.normalise_term(term)) != term and (key_vector := self._find_key(normalised)):
            return key_vector
        if self.space.is_single_token(normalised) or self._needs_gensim_estimate(normalised):
            return self._estimate_from_subwords(normalised, term)
        items = self.split_list(term)
        if len(items) == 1:
            return self._resolve_tokens(term)
        if self.is_word_list(term):
            return self._average_items(items)
        try:
            return self._resolve_tokens(term)
        except UnknownWordError as phrase_error:
            try:
                return self._average_items(items)
            except UnknownWordError:
                raise phrase_error from phrase_error.__cause__

    def resolve_unit(self, term: Any) -> np.ndarray:
        """Return the vector of `term`, scaled to unit length."""
        return self.scale_to_unit(self.resolve(term).vector, term)

    def expand_lists(self, terms: Iterable[Any]) -> list[Any]:
        """Return `terms` with each list replaced by its items, for queries that answer term by term."""
        expanded: list[Any] = []
        for term in terms:
            is_list = isinstance(term, str) and self.is_word_list(term)
            expanded += self.split_list(term) if is_list else [term]
        return expanded

    def scale_to_unit(self, vector: np.ndarray, term: object) -> np.ndarray:
        """Return `vector` scaled to unit length. If it is zero, the error names `term`."""
        unit = vector_math.normalise_vector(vector)
        if unit is None:
            subject = repr(term) if isinstance(term, str | int) else "the query"
            raise NoDirectionError(
                f"the vector of {subject} in the model {self.space.name!r} is zero, so it is similar to "
                "nothing: use another word or model"
            )
        return unit

    def explain_error(self, error: UnknownWordError) -> UnknownWordError:
        """Return `error` with its cause and spelling suggestions, too slow to compute for every error."""
        if isinstance(error, TermError):
            return error
        explained = self.build_unknown_error(error.word, suggest_guess=not self._guess)
        # Words joined by punctuation may be a mistyped key, which spelling suggestions correct better.
        is_phrase = " " in error.word.strip() or not explained.suggestions
        return error.__cause__ if is_phrase and isinstance(error.__cause__, UnknownWordError) else explained

    def build_unknown_error(self, word: str, suggest_guess: bool = False) -> UnknownWordError:
        """Return the error for a `word` that is not a key, with its count and spelling suggestions."""
        embedding = self.space.embedding
        hint = ""
        if (
            suggest_guess
            and word.isalpha()
            and embedding
            and get_capabilities(embedding.method).should_suggest_guess
        ):
            hint = f"With {format_argument('guess', True)} it gets a vector from its subwords"
        with self.space.database.read() as connection:
            error = create_unknown_word_error(connection, self.normalise_term(word), embedding, hint)
        error.word = word
        return error

    def _needs_gensim_estimate(self, text: str) -> bool:
        """Return whether `text` is one token that gensim's FastText would estimate, with all its marks."""
        embedding = self.space.embedding
        is_fasttext = embedding is not None and get_capabilities(embedding.method).has_ngram_buckets
        return self.exact_keys and is_fasttext and self._guess is not False and text.split() == [text]

    def _find_key(self, key: str) -> TermVector | None:
        """Return the vector of `key`, without normalising it, or None if it is not a key."""
        row = self.space.find_exact_row(key)
        return None if row is None else TermVector(key, self.space.get_vector(row), row, (row,))

    def _resolve_tokens(self, term: str) -> TermVector:
        """Return the vector of `term`, a word or a phrase with any punctuation around or between tokens."""
        tokens = self.split_term(term)
        text = " ".join(tokens)
        if key_vector := self._find_key(text):
            return key_vector
        if len(tokens) == 1:
            return self._estimate_from_subwords(text, term if text == self.normalise_term(term) else text)
        try:
            with self.space.database.read() as connection:
                vector, occurrence_count = self.space.compute_phrase_vector(connection, text)
        except UnknownWordError as phrase_error:
            self.notes.get(Note.PUNCTUATION, {}).pop(quote_term(term), None)  # it is not read that way
            return self._estimate_from_subwords(self.normalise_term(term), term, phrase_error)
        self.add_phrase_note(text, occurrence_count)
        return TermVector(text, vector)

    def _estimate_from_subwords(
        self, word: str, term: str, cause: UnknownWordError | None = None
    ) -> TermVector:
        """Return a vector from the subwords of `word`, or raise the error for the unknown `term`."""
        if is_storable(word) and word.strip() and " " not in word:
            vector = self.space.estimate_oov_vector(word, self._guess)
            if vector is not None and vector_math.normalise_vector(vector) is not None:
                self.add_note(Note.ESTIMATED, quote_term(word))
                return TermVector(word, vector)
        raise UnknownWordError(f"{quote_term(term)} is not in the model {self.space.name!r}", term) from cause

    def _average_items(self, items: list[str]) -> TermVector:
        """Return the mean of the unit vectors of `items`."""
        total = np.zeros(self.space.dimension)
        texts: list[str] = []
        input_rows: list[int] = []
        for item in items:
            resolved = self.resolve(item)
            total += self.scale_to_unit(resolved.vector, item)
            texts.append(resolved.text)
            input_rows += resolved.input_rows
        text = ", ".join(texts)
        self.add_note(Note.LIST, quote_term(text))
        return TermVector(text, (total / len(items)).astype(self.space.dtype), None, tuple(input_rows))


def validate_vector(space: Space, vector: np.ndarray) -> np.ndarray:
    """Return `vector` in the dtype of `space`, or raise `InputError` if its shape or values do not fit."""
    if vector.shape != (space.dimension,) or vector.dtype.kind not in "fiu" or not np.isfinite(vector).all():
        raise InputError(
            f"a vector for the model {space.name!r} must be {space.dimension:,} finite numbers: this one has "
            f"shape {vector.shape} and type {vector.dtype}"
        )
    return vector.astype(space.dtype)


def validate_row(space: Space, row: object) -> int:
    """Return `row` as an int, or raise `InputError` if it is not a row index of `space`."""
    if isinstance(row, bool) or not isinstance(row, Integral):
        raise InputError(f"expected a word or a row number, not {row!r:.80}")
    if not 0 <= int(row) < space.size:
        raise InputError(f"the model {space.name!r} has no row {row}: its rows are 0 to {space.size - 1}")
    return int(row)
