"""The models `counts` and `ppmi`: a word's vector is its row of `pairs`, one column for each word."""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common import vector_math
from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.progress import track_progress
from lexstore.common.tokeniser import Tokeniser
from lexstore.common.top_k import ScoreBlock
from lexstore.query.corpus import association
from lexstore.query.corpus.spelling import is_storable
from lexstore.query.index import cache
from lexstore.query.models.space import Space
from lexstore.store import properties
from lexstore.store.corpus import pair_rows, words
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import keys

MAX_IN_MEMORY_PAIRS = 10_000_000  # with more pairs, only the norms are cached, on disk
_MAX_UNBATCHED_QUERIES = 3
_MAX_CACHED_VALUES = 1 << 22
_SCORES_PER_BLOCK = 1 << 22


class _CsrBlock(NamedTuple):
    """Whole or half rows of the matrix: `rows[i]` has the next `lengths[i]` `columns` and `values`."""

    rows: np.ndarray
    lengths: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def sum_rows(self, terms: np.ndarray) -> np.ndarray:
        """Return each row's sum of `terms`, which has one element for each of `values`."""
        return np.add.reduceat(terms, np.cumsum(self.lengths) - self.lengths)


class _SparseVector(NamedTuple):
    """The non-zero `values` of a vector, and their `indices`."""

    indices: np.ndarray
    values: np.ndarray


def get_cache_key(name: str) -> tuple[object, ...]:
    """Return the cache key of the norms of the model `name`. The file's header identifies the counts."""
    return ("norms", sys.byteorder, name)


class SparseSpace(Space):
    """A snapshot of the sparse model `name`, with a row and a column for each unpruned word."""

    dtype = np.float64

    def __init__(self, database: Database, connection: Connection, name: str) -> None:
        super().__init__(database)
        settings = properties.get_settings(connection)
        if settings is None:
            raise StoreError(
                f"this store has no corpus, which the model {name!r} needs: "
                f"add one with {format_method('ingest')}, "
                f"or add vectors with {format_method('import_vectors')}"
            )
        self.name, self.tokeniser = name, Tokeniser(settings)
        self._counts_version = pair_rows.get_counts_version(connection)
        totals = properties.get_totals(connection)
        self._pair_count, self._pair_total = totals.pairs, totals.pair_total
        self._word_ids, self._frequencies, self._word_totals = words.read_paired_words(connection)
        self.size = self.dimension = len(self._word_ids)
        self._rows_by_id = np.full(words.get_id_limit(connection) + 1, -1, np.int32)
        self._rows_by_id[self._word_ids] = np.arange(self.size)
        self._cached_units: dict[str, _SparseVector] = {}  # by word, for `similarity`
        self._cached_value_count = 0

    def _matches_store(self, connection: Connection) -> bool:
        return pair_rows.get_counts_version(connection) == self._counts_version

    def find_exact_row(self, key: str) -> int | None:
        if not is_storable(key):
            return None
        with self.database.read() as connection:
            word = words.find_words(connection, [key]).get(key)
        return None if word is None or word.pair_total is None else int(self._rows_by_id[word.id])

    def get_words_by_row(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        with self.database.read() as connection:
            return words.get_words_by_id(connection, self._word_ids[rows])

    def get_frequencies(self) -> np.ndarray:
        return self._frequencies

    def select_rows(self, connection: Connection, condition: str) -> np.ndarray:
        rows = self._rows_by_id[keys.select_key_ids(connection, None, condition)]
        return rows[rows >= 0]

    def _get_columns(self, context_ids: np.ndarray) -> np.ndarray:
        """Return the column of each of `context_ids`."""
        columns = self._rows_by_id.take(context_ids, mode="clip")  # the first and the last belong to no word
        if columns.min(initial=0) < 0:
            raise StoreError(f"the counts name a word that the store lacks: run {format_method('check')}")
        return columns

    def _compute_weights(self, counts: np.ndarray, word_totals: Any, columns: np.ndarray) -> np.ndarray:
        """Return the model's values for `counts` in `columns`, in rows whose sums are `word_totals`."""
        if self.name == "counts":
            return counts.astype(np.float64)
        return association.compute_ppmi(counts, word_totals, self._word_totals[columns], self._pair_total)

    def _iterate_blocks(self, rows: np.ndarray, lower_triangle: bool = False) -> Iterator[_CsrBlock]:
        """Yield `rows` of the matrix in blocks. With `lower_triangle`, each row ends at its own word id."""
        with self.database.read() as connection:
            for ids, lengths, context_ids, counts in pair_rows.iterate_row_blocks(
                connection, np.sort(self._word_ids[rows]), lower_triangle
            ):
                block_rows, columns = self._rows_by_id[ids], self._get_columns(context_ids)
                values = self._compute_weights(
                    counts, np.repeat(self._word_totals[block_rows], lengths), columns
                )
                yield _CsrBlock(block_rows, lengths, columns, values)

    def _read_row(self, row: int) -> _SparseVector:
        """Return the columns and the values of `row`."""
        with self.database.read() as connection:
            context_ids, counts = pair_rows.read_row(connection, int(self._word_ids[row]))
        columns = self._get_columns(context_ids)
        return _SparseVector(columns, self._compute_weights(counts, self._word_totals[row], columns))

    def get_vector(self, row: int) -> np.ndarray:
        columns, values = self._read_row(row)
        return np.bincount(columns, values, self.size).astype(np.float64, copy=False)

    def compute_key_cosine(self, a: Any, b: Any) -> float | None:
        first, second = (self._cache_unit_vector(word) if isinstance(word, str) else None for word in (a, b))
        if first is None or second is None:
            return None
        shorter, longer = sorted((first, second), key=lambda unit: len(unit.indices))
        offsets = np.minimum(longer.indices.searchsorted(shorter.indices), len(longer.indices) - 1)
        is_shared = longer.indices[offsets] == shorter.indices
        return vector_math.compute_cosine(shorter.values, longer.values[offsets] * is_shared)

    def _cache_unit_vector(self, word: str) -> _SparseVector | None:
        """Cache and return the unit vector of `word`, indexed by ascending context id, or None."""
        if (cached := self._cached_units.get(word)) or (row := self.find_row(word)) is None:
            return cached
        columns, values = self._read_row(row)
        if (unit := vector_math.normalise_vector(values)) is None:
            return None
        if self._cached_value_count > _MAX_CACHED_VALUES:
            self._cached_units, self._cached_value_count = {}, 0
        self._cached_value_count += len(unit) + 32
        cached = self._cached_units[word] = _SparseVector(self._word_ids[columns], unit)
        return cached

    def compute_phrase_vector(self, connection: Connection, text: str) -> tuple[np.ndarray, int]:
        from lexstore.query.models import phrases

        context_ids, counts, occurrence_count = phrases.count_phrase_contexts(connection, text)
        columns = self._rows_by_id[context_ids]
        keep_mask = columns >= 0
        keep_mask[keep_mask] = self._word_totals[columns[keep_mask]] > 0
        vector = np.zeros(self.size)
        vector[columns[keep_mask]] = self._compute_weights(
            counts[keep_mask], counts.sum(), columns[keep_mask]
        )
        return vector, occurrence_count

    def get_matrix(self) -> Any:
        from scipy import sparse

        matrix = sparse.csr_array((self.size, self.size))
        if blocks := list(self._iterate_blocks(np.arange(self.size))):
            rows, lengths, columns, values = map(np.concatenate, zip(*blocks, strict=True))
            matrix = sparse.csr_array((values, (np.repeat(rows, lengths), columns)), matrix.shape)
            matrix.eliminate_zeros()
        return matrix

    def load_into_memory(self) -> None:
        self._get_norms()

    def _iterate_triangle(self) -> Iterator[_CsrBlock]:
        """Iterate over T, a triangle of the symmetric matrix with its diagonal halved: matrix = T + T'."""

        def read_blocks() -> Iterator[_CsrBlock]:
            with track_progress("reading counts", self._pair_count / 2, "pairs") as advance_progress:
                for block in self._iterate_blocks(np.arange(self.size), lower_triangle=True):
                    last_offsets = np.cumsum(block.lengths) - 1
                    block.values[last_offsets[block.columns[last_offsets] == block.rows]] /= 2
                    advance_progress(len(block.values))
                    yield block

        return (
            iter(self.get_or_compute("triangle", lambda: list(read_blocks())))
            if self._pair_count <= MAX_IN_MEMORY_PAIRS
            else read_blocks()
        )

    def _get_norms(self) -> np.ndarray:
        """Return the norm of each row, which the first call computes or reads from the cache file."""

        def compute_norms() -> np.ndarray:
            squares, path, key = np.zeros(self.size), self.database.path, get_cache_key(self.name)
            digest = hashlib.sha256(repr(self._counts_version).encode() + self._word_ids.tobytes()).digest()
            counts_hash = int.from_bytes(digest[:7])
            is_cached_on_disk = self._pair_count > MAX_IN_MEMORY_PAIRS
            if is_cached_on_disk and cache.read_cache(
                path, key, 1, lambda stored_hash: [squares] if stored_hash == counts_hash else None
            ):
                return np.sqrt(squares)
            squares[:] = 0
            for block in self._iterate_triangle():
                terms = block.values**2
                terms[block.columns == np.repeat(block.rows, block.lengths)] *= 2
                squares += np.bincount(block.columns, terms, self.size)
                squares[block.rows] += block.sum_rows(terms)
            if is_cached_on_disk:
                cache.write_cache(path, key, [counts_hash], [squares])
            return np.sqrt(squares)

        return self.get_or_compute("norms", compute_norms)

    def _multiply_vector(self, query: np.ndarray) -> np.ndarray:
        """Return the matrix times `query`. By symmetry, that is a weighted sum of its contexts' rows."""
        products, is_in_memory = np.zeros(self.size), self._pair_count <= MAX_IN_MEMORY_PAIRS
        for block in (
            self._iterate_triangle() if is_in_memory else self._iterate_blocks(np.flatnonzero(query))
        ):
            terms = block.values * np.repeat(query[block.rows], block.lengths)
            products += np.bincount(block.columns, terms, self.size)
            if is_in_memory:
                products[block.rows] += block.sum_rows(block.values * query.take(block.columns))
        return products

    def iterate_cosines(
        self, queries: Iterable[np.ndarray], candidate_rows: np.ndarray | None
    ) -> Iterator[ScoreBlock]:
        sparse_queries = [
            _SparseVector(columns, query[columns]) for query in queries for columns in [np.flatnonzero(query)]
        ]
        rows = np.arange(self.size) if candidate_rows is None else candidate_rows
        if len(sparse_queries) > _MAX_UNBATCHED_QUERIES:
            yield from self._iterate_batch_cosines(sparse_queries, rows)
            return
        dense_queries = [np.bincount(columns, values, self.size) for columns, values in sparse_queries]
        if self._word_totals[rows].sum() < self._pair_total / 10:
            for block in self._iterate_blocks(rows):
                products = np.array(
                    [block.sum_rows(block.values * query[block.columns]) for query in dense_queries]
                )
                yield vector_math.convert_to_cosines(
                    block.rows, products, np.sqrt(block.sum_rows(block.values**2))
                )
        else:
            norms = self._get_norms()
            yield vector_math.convert_to_cosines(
                rows, np.array([self._multiply_vector(query)[rows] for query in dense_queries]), norms[rows]
            )

    def _iterate_batch_cosines(self, queries: list[_SparseVector], rows: np.ndarray) -> Iterator[ScoreBlock]:
        """Yield the cosines of the unit `queries` with `rows`, in one pass over whole rows."""
        from scipy import sparse

        def create_csr_array(lengths: Any, columns: np.ndarray, values: np.ndarray) -> Any:
            starts = np.concatenate([[0], np.cumsum(lengths)])
            return sparse.csr_array((values, columns, starts), (len(lengths), self.size))

        lengths = [len(query.indices) for query in queries]
        transposed = create_csr_array(lengths, *map(np.concatenate, zip(*queries, strict=True))).T.tocsr()
        is_dense = self.size * len(queries) <= 4 * _SCORES_PER_BLOCK  # a dense product is much faster
        transposed = transposed.toarray() if is_dense else transposed
        block_size = max(1, _SCORES_PER_BLOCK // len(queries))
        for block in self._iterate_blocks(rows):
            matrix = create_csr_array(block.lengths, block.columns, block.values)
            norms = np.sqrt(block.sum_rows(block.values**2))
            matrix.eliminate_zeros()
            for start in range(0, len(norms), block_size):
                span = slice(start, start + block_size)
                products = matrix[span] @ transposed
                products = (products if is_dense else products.toarray()).T
                yield vector_math.convert_to_cosines(block.rows[span], products, norms[span])
