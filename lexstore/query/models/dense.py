"""An embedding's vectors: read from SQLite on demand, and loaded into memory once that is cheaper."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from sqlalchemy import Connection

from lexstore.common import vector_math
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.system.threads import get_cpu_count, map_in_threads
from lexstore.common.tokeniser import Tokeniser
from lexstore.common.top_k import Hits, ScoreBlock
from lexstore.common.vector_math import MAX_SAFE_NORM, MIN_SAFE_NORM
from lexstore.embed.trainers import get_capabilities
from lexstore.query.corpus.spelling import is_storable
from lexstore.query.index import cache, embedding_index
from lexstore.query.index.index_search import Index
from lexstore.query.models.space import Space
from lexstore.store import properties
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import arrays, keys, vectors
from lexstore.store.embeddings.catalog import Embedding

_STATEMENT_COST_ROWS = 8  # one statement costs as much as fetching this many rows
_MAX_SMALL_MATRIX_VALUES = 1 << 27
_BYTES_PER_LOADED_WORD = 200  # the string and its entries in `LoadedVectors`
_LOAD_BLOCK_ROWS = 512
_SCORES_PER_BLOCK = 1 << 21
_QUERIES_PER_TASK = 64
_MIN_BATCH_SIZE = 16
_FALLBACK_PERIOD = 4
# The cost of one index candidate, in rows of an exact scan: in memory, in a batch, and from SQLite.
_CANDIDATE_COST, _BATCH_CANDIDATE_COST, _SQLITE_CANDIDATE_COST = 16, 24, 4
_MAX_CACHED_VALUES = 1 << 22
_DEFAULT_FREQUENCY = 100  # for estimating unknown words in a model without frequencies


class LoadedVectors(NamedTuple):
    """A whole embedding in memory."""

    words: tuple[str, ...]
    rows_by_word: dict[str, int]
    matrix: np.ndarray
    norms: np.ndarray


class _CachedVector(NamedTuple):
    """A vector whose `norm` is between `MIN_SAFE_NORM` and `MAX_SAFE_NORM`."""

    vector: np.ndarray
    norm: float


class DenseSpace(Space):
    """A snapshot of the stored `embedding`."""

    embedding: Embedding
    dtype = np.float32

    def __init__(self, database: Database, connection: Connection, embedding: Embedding) -> None:
        super().__init__(database)
        self.embedding, self.name = embedding, embedding.name
        self.size, self.dimension = embedding.size, embedding.dimension
        vectors.validate_shape(connection, embedding)
        if embedding.corpus_state is not None and (settings := properties.get_settings(connection)):
            self.tokeniser = Tokeniser(settings)
        self._has_ngram_buckets = get_capabilities(embedding.method).has_ngram_buckets
        self._loaded: LoadedVectors | None = None
        # A large matrix is loaded once fetching rows a few at a time has cost as much as loading it would.
        # A small one is loaded sooner, by its third search.
        is_small = self.size * self.dimension <= _MAX_SMALL_MATRIX_VALUES
        self._load_threshold_rows = self.size // 16 if is_small else self.size
        self._search_cost_rows = self._load_threshold_rows // 3 if is_small else 0
        self._fetched_row_count = 0
        self._needs_index = embedding_index.needs_index(embedding)
        self._index: Index | None = None
        self._consecutive_fallback_count = 0  # consecutive searches that the index left to an exact scan
        self._cached_vectors: dict[str, _CachedVector] = {}  # by word, for `similarity`

    def _matches_store(self, connection: Connection) -> bool:
        return vectors.is_present(connection, self.embedding)

    def _load_vectors_above_threshold(self, row_count: int) -> LoadedVectors | None:
        """Return the loaded vectors once that is cheaper, or else count a fetch of `row_count` rows."""
        if self._loaded is None:
            is_above_load_threshold = self._fetched_row_count > self._load_threshold_rows
            if is_above_load_threshold and self.get_or_compute("can_fit_in_memory", self._can_fit_in_memory):
                return self._load_vectors()
            self._fetched_row_count += row_count + _STATEMENT_COST_ROWS
        return self._loaded

    def _can_fit_in_memory(self) -> bool:
        """Return whether `LoadedVectors` would take less than half of the available memory."""
        required_bytes = self.size * (4 * self.dimension + _BYTES_PER_LOADED_WORD)
        return required_bytes < MemoryBudget().get_available_bytes() // 2

    def _load_vectors(self) -> LoadedVectors:
        """Return all the vectors, which the first call reads."""
        loaded = self._loaded = self.get_or_compute("loaded_vectors", self._read_all_vectors)
        self.is_loaded = True
        self.is_search_loaded = self._index is not None or not self._needs_index
        return loaded

    def _read_all_vectors(self) -> LoadedVectors:
        """Read every word and vector from the store, and compute the norms."""
        words: list[str] = []
        matrix, norms = np.empty((self.size, self.dimension), np.float32), np.empty(self.size, np.float32)
        with self.database.read() as connection:
            for block_words, block in vectors.iterate_vector_blocks(
                connection, self.embedding, _LOAD_BLOCK_ROWS
            ):
                span = slice(len(words), len(words) + len(block_words))
                matrix[span], norms[span] = block, vector_math.compute_norms(block)
                words += block_words
        matrix.flags.writeable = False
        rows_by_word = dict(zip(words, range(self.size), strict=True))
        return LoadedVectors(tuple(words), rows_by_word, matrix.view(), norms)

    def load_into_memory(self) -> None:
        self._load_vectors()
        self._open_index()

    def find_exact_row(self, key: str) -> int | None:
        if loaded := self._loaded or self._load_vectors_above_threshold(1):
            return loaded.rows_by_word.get(key)
        if not is_storable(key):
            return None
        with self.database.read() as connection:
            return vectors.find_row(connection, self.embedding, key)

    def get_words_by_row(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        if loaded := self._loaded or self._load_vectors_above_threshold(len(rows)):
            words = loaded.words
            return [words[row] for row in (rows.tolist() if isinstance(rows, np.ndarray) else rows)]
        with self.database.read() as connection:
            return vectors.get_words_by_row(connection, self.embedding, rows)

    def get_words(self) -> tuple[str, ...]:
        return self._loaded.words if self._loaded else super().get_words()

    def get_rows_by_word(self) -> dict[str, int]:
        return self._loaded.rows_by_word if self._loaded else super().get_rows_by_word()

    def get_vector(self, row: int) -> np.ndarray:
        if loaded := self._loaded or self._load_vectors_above_threshold(1):
            return loaded.matrix[row]
        matrix, _ = self._fetch_vectors([row])
        return matrix[0]

    def _fetch_vectors(self, rows: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors in `rows`, and their norms."""
        if loaded := self._load_vectors_above_threshold(len(rows)):
            return loaded.matrix.take(rows, 0), loaded.norms.take(rows)
        with self.database.read() as connection:
            _, matrix = vectors.read_vectors(connection, self.embedding, rows)
        return matrix, vector_math.compute_norms(matrix)

    def get_cached_cosine(self, a: Any, b: Any) -> float | None:
        if self.is_invalidated:
            return None
        try:
            first, second = self._cached_vectors.get(a), self._cached_vectors.get(b)
        except TypeError:  # an array or a list
            return None
        if first and second:
            return vector_math.compute_cosine(first.vector, second.vector, first.norm * second.norm)
        if (loaded := self._loaded) is None:
            return None
        rows_by_word, matrix, norms = loaded.rows_by_word, loaded.matrix, loaded.norms
        if (row_a := rows_by_word.get(a)) is not None and (row_b := rows_by_word.get(b)) is not None:
            norm_a, norm_b = norms.item(row_a), norms.item(row_b)
            if MIN_SAFE_NORM < norm_a < MAX_SAFE_NORM and MIN_SAFE_NORM < norm_b < MAX_SAFE_NORM:
                return vector_math.compute_cosine(matrix[row_a], matrix[row_b], norm_a * norm_b)
        return None

    def is_known_absent(self, text: str) -> bool:
        loaded = self._loaded
        if loaded is None or self.is_invalidated or self._has_ngram_buckets or text in loaded.rows_by_word:
            return False
        return self._is_unambiguous_word(text) and self.normalise_word(text) not in loaded.rows_by_word

    def compute_key_cosine(self, a: Any, b: Any) -> float | None:
        if (cosine := self.get_cached_cosine(a, b)) is not None:
            return cosine
        if (first := self._cache_vector(a)) is None or (second := self._cache_vector(b)) is None:
            return None
        return vector_math.compute_cosine(first.vector, second.vector, first.norm * second.norm)

    def _cache_vector(self, word: Any) -> _CachedVector | None:
        """Cache and return the vector of `word`. Return None unless it is a key with a non-zero vector."""
        if not isinstance(word, str):
            return None
        if (cached := self._cached_vectors.get(word)) or (row := self.find_row(word)) is None:
            return cached
        matrix, norms = self._fetch_vectors([row])
        if not (norm := norms.item(0)):
            return None
        if len(self._cached_vectors) * max(self.dimension, 64) > _MAX_CACHED_VALUES:
            self._cached_vectors = {}
        is_safe = MIN_SAFE_NORM < norm < MAX_SAFE_NORM
        cached = _CachedVector(matrix[0], norm) if is_safe else _CachedVector(matrix[0] / norm, 1.0)
        self._cached_vectors[word] = cached
        return cached

    def get_matrix(self) -> np.ndarray:
        return self._load_vectors().matrix.view()

    def get_frequencies(self) -> np.ndarray | None:
        with self.database.read() as connection:
            return self.get_or_compute(
                "frequencies", lambda: vectors.read_frequencies(connection, self.embedding)
            )

    def select_rows(self, connection: Connection, condition: str) -> np.ndarray:
        return keys.select_key_ids(connection, self.embedding, condition)

    def compute_phrase_vector(self, connection: Connection, text: str) -> tuple[np.ndarray, int]:
        from lexstore.embed.svd.projection import ContextProjector
        from lexstore.query.models import phrases

        get_projector = partial(self.get_or_compute, "projector", lambda: ContextProjector(self._read_array))
        return phrases.compute_phrase_vector(connection, self.embedding, text, get_projector)

    def _read_array(self, name: str) -> Any:
        """Return the embedding's stored array `name`, or None."""
        with self.database.read() as connection:
            return arrays.read_array(connection, self.embedding.id, name)

    def estimate_oov_vector(self, word: str, guess: bool | None) -> np.ndarray | None:
        if self._has_ngram_buckets and guess is not False:
            from lexstore.embed.fasttext import compute_oov_vector

            with self.database.read() as connection:
                return compute_oov_vector(connection, self.embedding, word)
        if not guess:
            return None
        from lexstore.embed.oov import OovEstimator

        def fit_estimator() -> OovEstimator:
            loaded, frequencies = self._load_vectors(), self.get_frequencies()
            if frequencies is None:
                frequencies = np.full(self.size, _DEFAULT_FREQUENCY)
            return OovEstimator(list(loaded.words), frequencies, loaded.matrix)

        return self.get_or_compute("oov_estimator", fit_estimator).estimate_vector(word)

    def iterate_cosines(
        self, queries: Iterable[np.ndarray], candidate_rows: np.ndarray | None
    ) -> Iterator[ScoreBlock]:
        query_matrix = np.array(list(queries), np.float32)
        score_block = partial(vector_math.compute_cosine_block, query_matrix)
        block_size = max(256, _SCORES_PER_BLOCK // len(query_matrix))
        if candidate_rows is None and (loaded := self._load_vectors_above_threshold(self.size)):
            all_rows = self.get_or_compute("all_rows", lambda: np.arange(self.size))
            for start in range(0, self.size, block_size):
                span = slice(start, start + block_size)
                yield score_block(all_rows[span], loaded.matrix[span], loaded.norms[span])
            return
        block_size = min(block_size, max(1, _SCORES_PER_BLOCK // 4 // self.dimension))
        if candidate_rows is not None:
            for start in range(0, len(candidate_rows), block_size):
                rows = candidate_rows[start : start + block_size]
                yield score_block(rows, *self._fetch_vectors(rows))
            return
        with self.database.read() as connection:
            blocks = vectors.iterate_vector_blocks(connection, self.embedding, block_size)
            for block_index, (_, matrix) in enumerate(blocks):
                rows = np.arange(len(matrix)) + block_index * block_size
                yield score_block(rows, matrix, vector_math.compute_norms(matrix))

    def _open_index(self) -> Index | None:
        """Return the index, loading or building it at first, or None if searches must be exact.

        A read-only store without a cached index is searched exactly until its vectors are loaded.
        """
        if not self._needs_index:
            return None
        index = self.get_or_compute(
            "cached_index", lambda: embedding_index.load_index(self.database, self.embedding)
        )
        if index is None and (
            self._loaded or "built_index" in self._computed_values or cache.can_write(self.database.path)
        ):
            index = self.get_or_compute(
                "built_index", lambda: embedding_index.build_index(self.database, self.embedding)
            )
        if index is not None:
            self._index = index
            self.is_search_loaded = self.is_loaded
        return index

    def find_nearest(
        self,
        queries: list[np.ndarray],
        count: int,
        candidate_rows: np.ndarray | None,
        exact: bool,
        is_word_query: bool,
    ) -> list[Hits]:
        self._fetched_row_count += self._search_cost_rows * len(queries)
        index = None if exact or candidate_rows is not None else self._index or self._open_index()
        if index is None:
            return super().find_nearest(queries, count, candidate_rows, exact, is_word_query)
        results = self._search_index(index, queries, count, is_word_query)
        if all(results):
            self._consecutive_fallback_count = 0
            return cast("list[Hits]", results)
        unresolved = [query for query, hits in zip(queries, results, strict=True) if hits is None]
        self._consecutive_fallback_count = (
            self._consecutive_fallback_count + 1 if len(unresolved) == len(queries) else 0
        )
        exact_results = iter(super().find_nearest(unresolved, count, None, True, is_word_query))
        return [hits or next(exact_results) for hits in results]

    def _search_index(
        self, index: Index, queries: list[np.ndarray], count: int, is_word_query: bool
    ) -> list[Hits | None]:
        """Return the `count` nearest rows to each of `queries`, or None where an exact scan is cheaper."""
        is_loaded, is_batch = (
            bool(self._loaded or self._load_vectors_above_threshold(0)),
            len(queries) >= _MIN_BATCH_SIZE,
        )
        candidate_cost = _BATCH_CANDIDATE_COST if is_batch else _CANDIDATE_COST
        max_fetch_count = len(index.rows) // (candidate_cost if is_loaded else _SQLITE_CANDIDATE_COST)
        fetch_count = index.get_fetch_count(count, is_word_query, max_fetch_count)
        # When consecutive queries all need an exact scan, only one in `_FALLBACK_PERIOD` tries the index.
        is_skipped = (
            self._consecutive_fallback_count > _FALLBACK_PERIOD
            and self._consecutive_fallback_count % _FALLBACK_PERIOD
        )
        if fetch_count is None or (is_skipped and is_loaded and len(queries) == 1):
            return [None] * len(queries)
        query_matrix = np.array(queries, np.float32)
        search_part = partial(index.find_nearest, count, fetch_count, max_fetch_count, self._score_rows)
        if len(queries) <= _QUERIES_PER_TASK:
            return search_part(query_matrix)
        parts = np.array_split(query_matrix, -(-len(queries) // _QUERIES_PER_TASK))
        # Other threads would read the store in their own transactions, so they are used only once loaded.
        results = (
            map_in_threads(search_part, parts, get_cpu_count()) if is_loaded else map(search_part, parts)
        )
        return [hits for part_results in results for hits in part_results]

    def _score_rows(self, query: np.ndarray, rows: np.ndarray) -> ScoreBlock:
        """Return the cosines of the one unit vector in `query` with `rows`, read in blocks if not loaded."""
        if loaded := self._loaded:
            rows = rows.astype(np.intp)  # each indexing operation would otherwise convert them
            return vector_math.compute_cosine_block(
                query, rows, loaded.matrix.take(rows, 0), loaded.norms[rows]
            )
        block_rows, block_scores = zip(*self.iterate_cosines(query, rows), strict=True)
        return ScoreBlock(np.concatenate(block_rows), np.concatenate(block_scores, axis=1))
