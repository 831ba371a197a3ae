"""`Space`: an immutable snapshot of one model, and the interface that dense and sparse models share."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import Connection

from lexstore.common.tokeniser import Tokeniser
from lexstore.common.top_k import Hits, ScoreBlock, merge_top
from lexstore.query.corpus.spelling import is_storable
from lexstore.query.corpus.terms import has_query_syntax, is_plain_word
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import capitals
from lexstore.store.embeddings.catalog import Embedding

Value = TypeVar("Value")


class Space(ABC):
    """One version of a model: its words, in rows numbered from 0, and their vectors.

    Its contents never change, but are read lazily. So use it only inside a read transaction in which
    `is_current` holds, apart from what `is_loaded` and `is_search_loaded` say is in memory.
    `tokeniser` is None when query words are not normalised.
    """

    name: str
    size: int
    dimension: int
    dtype: type
    embedding: Embedding | None = None
    tokeniser: Tokeniser | None = None
    is_loaded = False  # `find_row`, `get_vector` and `get_words_by_row` do not read the store
    is_search_loaded = False  # nor does `find_nearest`

    def __init__(self, database: Database) -> None:
        self.database = database
        self.is_invalidated = False  # set when this process has replaced or dropped the model
        self.data_version: object = None  # the last `Database.get_data_version()` at which it was current
        self._computed_values: dict[str, Any] = {}
        self._locks: dict[tuple[int, str], Any] = {}

    def is_current(self, connection: Connection) -> bool:
        """Return whether `connection`, this thread's open transaction, sees this version of the model."""
        data_version = self.database.get_data_version()
        if data_version is not None and data_version == self.data_version:
            return True
        if not self._matches_store(connection):
            return False
        self.data_version = data_version
        return True

    def get_or_compute(self, name: str, compute_value: Callable[[], Value]) -> Value:
        """Return the value cached under `name`, which one thread obtains from `compute_value` at first."""
        if name not in self._computed_values:
            # One lock per process: a lock that was held during a fork would never be released in the child.
            with self._locks.setdefault((os.getpid(), name), threading.RLock()):
                if name not in self._computed_values:
                    self._computed_values[name] = compute_value()
        return self._computed_values[name]

    def normalise_word(self, word: str) -> str:
        """Return the query `word` normalised by the store's settings."""
        return self.tokeniser.normalise(word) if self.tokeniser else word

    def find_row(self, word: str) -> int | None:
        """Return the row of the query `word`, as typed or normalised, or None."""
        row = self.find_exact_row(word)
        if row is None and is_storable(word) and (normalised := self.normalise_word(word)) != word:
            return self.find_exact_row(normalised)
        return row

    def has_capitals(self) -> bool:
        """Return whether any key has a capital letter. The first call reads the index of the keys."""

        def scan_keys() -> bool:
            with self.database.read() as connection:
                return capitals.has_capitals(connection, self.embedding)

        return self.get_or_compute("has_capitals", scan_keys)

    def is_single_token(self, text: str) -> bool:
        """Return True if `text` is evidently one token: not a phrase, a list or a pattern."""
        tokeniser = self.tokeniser
        if tokeniser is None:
            return text.isalnum() or not has_query_syntax(text)
        if is_plain_word(text, tokeniser):
            return True
        return not has_query_syntax(text) and bool(tokeniser.pattern.fullmatch(text))

    def _is_unambiguous_word(self, text: str) -> bool:
        """Return True if the resolver can read `text` only as itself or as `normalise_word(text)`."""
        if self.tokeniser is None and text.isalnum() and text.islower():
            return True
        is_lowercased = self.tokeniser is not None and self.tokeniser.settings.lowercase
        return self.is_single_token(text) and (is_lowercased or text.lower() == text or self.has_capitals())

    def estimate_oov_vector(self, word: str, guess: bool | None) -> np.ndarray | None:
        """Return a vector from the subwords of the unknown `word`, if the model and `guess` allow one."""
        return None

    def get_cached_cosine(self, a: Any, b: Any) -> float | None:
        """Return the cosine of the keys `a` and `b` if both are in memory, or None. Needs no transaction."""
        return None

    def is_known_absent(self, text: str) -> bool:
        """Return True if memory alone shows that `text` has no vector by default. Needs no transaction."""
        return False

    def find_nearest(
        self,
        queries: list[np.ndarray],
        count: int,
        candidate_rows: np.ndarray | None,
        exact: bool,
        is_word_query: bool,
    ) -> list[Hits]:
        """Return the `count` nearest of `candidate_rows`, or of all rows, to each of the unit `queries`.

        `exact` rules out an index. `is_word_query` says that each query is the vector of one key.
        """
        return merge_top(self.iterate_cosines(queries, candidate_rows), len(queries), count)

    def get_words(self) -> tuple[str, ...]:
        """Return every word, in row order."""
        return self.get_or_compute("words", lambda: tuple(self.get_words_by_row(np.arange(self.size))))

    def get_rows_by_word(self) -> dict[str, int]:
        """Return the row of every word."""
        return self.get_or_compute(
            "rows_by_word", lambda: dict(zip(self.get_words(), range(self.size), strict=True))
        )

    @abstractmethod
    def _matches_store(self, connection: Connection) -> bool:
        """Return whether the tables that `connection` sees hold this version of the model."""

    @abstractmethod
    def find_exact_row(self, key: str) -> int | None:
        """Return the row of `key`, without normalising it, or None."""

    @abstractmethod
    def get_words_by_row(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        """Return the words in `rows`, in the same order."""

    @abstractmethod
    def get_vector(self, row: int) -> np.ndarray:
        """Return the vector in `row`, not normalised. The caller must not modify it."""

    @abstractmethod
    def compute_key_cosine(self, a: Any, b: Any) -> float | None:
        """Return the cosine of `a` and `b`, or None unless both are keys with non-zero vectors."""

    @abstractmethod
    def get_matrix(self) -> Any:
        """Return the matrix of all vectors, not normalised."""

    @abstractmethod
    def get_frequencies(self) -> np.ndarray | None:
        """Return each row's frequency, or None if the model has no frequencies."""

    @abstractmethod
    def select_rows(self, connection: Connection, condition: str) -> np.ndarray:
        """Return the rows whose word and frequency satisfy the SQL `condition`."""

    @abstractmethod
    def compute_phrase_vector(self, connection: Connection, text: str) -> tuple[np.ndarray, int]:
        """Return the vector of the phrase `text`, and the number of occurrences that it is based on."""

    @abstractmethod
    def iterate_cosines(
        self, queries: Iterable[np.ndarray], candidate_rows: np.ndarray | None
    ) -> Iterator[ScoreBlock]:
        """Yield the exact cosines of the unit `queries` with the non-zero `candidate_rows`, or all rows."""

    @abstractmethod
    def load_into_memory(self) -> None:
        """Load the data that makes repeated queries fast."""
