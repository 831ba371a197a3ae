"""The base class of `Model`: snapshot validation, and look-ups of words, rows and vectors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.results import Table
from lexstore.common.top_k import select_top
from lexstore.common.warning_log import attach_warnings, log_warning
from lexstore.query.corpus.terms import Note
from lexstore.query.models.model_cache import ModelCache
from lexstore.query.models.space import Space
from lexstore.query.models.term_vectors import ModelResolver, validate_row
from lexstore.store.embeddings.catalog import Embedding

Key = str | int | np.ndarray  # a word, a phrase or a list; a row; a vector

CACHE_TTL_SECONDS = 0.05  # how long `similarity` uses cached vectors before it checks the store again


class ContextWeight(NamedTuple):
    """A non-zero component of a sparse model's vector."""

    context: str
    weight: float


class WordVector(NamedTuple):
    """A row of `Model.entries`. `row` is None for a phrase or an estimated word.

    A sparse `vector` lists its non-zero contexts, highest first.
    """

    row: int | None
    word: str
    vector: list[float] | list[ContextWeight]


class ModelKeys:
    """A handle on the model `name`. Each call answers from one immutable snapshot, the current `Space`.

    With `exact_keys`, the methods that gensim has find keys as gensim does. `on_note` is for SQL functions:
    it receives the resolver's notes, and other warnings and spelling suggestions are skipped.
    """

    def __init__(
        self,
        model_cache: ModelCache,
        name: str | None,
        guess: bool | None,
        exact_keys: bool = True,
        on_note: Callable[[str], None] | None = None,
    ) -> None:
        self._model_cache, self._database = model_cache, model_cache.database
        self._guess = guess
        self._exact_keys = exact_keys
        self._has_note_callback = on_note is not None
        self._on_note = on_note or log_warning
        self._cache_deadline = 0.0
        with self._database.read() as connection:
            self._space = model_cache.get_space(connection, name)
        if guess and self._space.embedding is None:
            raise InputError(
                f"the model {self.name!r} cannot guess from subwords: "
                f"choose an embedding with {format_argument('model')}"
            )

    @contextmanager
    def reading(self) -> Iterator[Space]:
        """Yield the current snapshot of the model. Every call inside the block answers from it."""
        with self._database.read() as connection:
            yield self._refresh_space(connection)

    @contextmanager
    def open_resolver(
        self, exact_keys: bool = False, *, explain_errors: bool = True, note_estimates: bool = True
    ) -> Iterator[ModelResolver]:
        """Yield a resolver on one state of the model, and log its notes when the block succeeds.

        With `explain_errors`, an `UnknownWordError` gets its cause and close spellings. Without
        `note_estimates`, a vector from subwords is not logged, as gensim's look-ups log none.
        """
        with self._database.read() as connection:
            resolver = ModelResolver(self._refresh_space(connection), self._guess, exact_keys)
            try:
                yield resolver
            except UnknownWordError as error:
                if self._has_note_callback or not explain_errors:
                    raise
                raise resolver.explain_error(error) from None
        if resolver.notes:
            if exact_keys and not note_estimates:
                resolver.notes.pop(Note.ESTIMATED, None)
            for message in resolver.format_notes():
                self._on_note(message)

    def _refresh_space(self, connection: Connection) -> Space:
        """Return the snapshot of the model that `connection` sees, and keep it for later calls."""
        space = self._space
        if not space.is_current(connection):
            space = self._space = self._model_cache.find_successor(connection, space)
        self._cache_deadline = monotonic() + CACHE_TTL_SECONDS
        return space

    def _is_unchanged(self, space: Space) -> bool:
        """Return True if the store is unchanged since `space` was last validated. Opens no transaction."""
        data_version = self._database.get_data_version()
        return data_version is not None and data_version == space.data_version

    @property
    def name(self) -> str:
        """The embedding's name, or `counts` or `ppmi`."""
        return self._space.name

    @property
    def caption(self) -> str:
        """The caption of this model's result tables."""
        return f"model: {self._space.name}"

    @property
    def embedding(self) -> Embedding | None:
        """The embedding's method, parameters and shape. None for a sparse model."""
        with self.reading() as space:
            return space.embedding

    @property
    def vector_size(self) -> int:
        """The number of dimensions. A sparse model has one for each word."""
        with self.reading() as space:
            return space.dimension

    @property
    def words(self) -> list[str]:
        """The words in row order. Trained and sparse models have the most frequent first."""
        with self.reading() as space:
            return space.get_or_compute("word_list", lambda: _ReadOnlyList(space.get_words()))

    index_to_key = words

    @property
    def key_to_index(self) -> Mapping[str, int]:
        """Each word's row."""
        with self.reading() as space:
            return MappingProxyType(space.get_rows_by_word())

    @property
    def vectors(self) -> Any:
        """The matrix, not normalised: a read-only NumPy array, or for a sparse model a SciPy CSR array."""
        with self.reading() as space:
            return space.get_matrix()

    @property
    def frequencies(self) -> np.ndarray | None:
        """The frequency of each row's word, or None for vectors that were imported without counts."""
        with self.reading() as space:
            frequencies = space.get_frequencies()
        return None if frequencies is None else frequencies.copy()

    def load(self) -> None:
        """Load the model into memory now. That otherwise happens after several queries."""
        with self.reading() as space:
            space.load_into_memory()

    def __len__(self) -> int:
        with self.reading() as space:
            return space.size

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        space = self._space
        if space.is_loaded and self._is_unchanged(space):
            return isinstance(word, str) and space.find_row(word) is not None
        with self.reading() as space:
            return isinstance(word, str) and space.find_row(word) is not None

    def __getitem__(self, keys: Key | Iterable[Key]) -> np.ndarray:
        """Return a copy of the vector of one key, or a matrix with a row for each of several `keys`."""
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return self.get_vector(keys)
        with self.open_resolver(self._exact_keys, note_estimates=False) as resolver:
            vectors = [resolver.resolve(key).vector for key in keys]
            return np.array(vectors, resolver.space.dtype).reshape(len(vectors), resolver.space.dimension)

    def get_vector(self, key: Key, norm: bool = False) -> np.ndarray:
        """Return a copy of the vector of `key`, scaled to unit length if `norm`."""
        if type(key) is str and not norm:  # a key needs no resolver
            space = self._space
            if space.is_loaded and (row := space.find_row(key)) is not None and self._is_unchanged(space):
                return space.get_vector(row).copy()
            with self._database.read() as connection:
                space = self._refresh_space(connection)
                if (row := space.find_row(key)) is not None:
                    return space.get_vector(row).copy()
        with self.open_resolver(self._exact_keys, note_estimates=False) as resolver:
            return resolver.resolve_unit(key) if norm else resolver.resolve(key).vector.copy()

    def get_mean_vector(self, keys: Iterable[str], *, pre_normalize: bool = True) -> np.ndarray:
        """Return the mean of the vectors of `keys`, each at unit length if `pre_normalize`.

        Unknown words are skipped.
        """
        vectors = []
        with self.open_resolver(self._exact_keys, note_estimates=False) as resolver:
            for key in keys:
                with suppress(UnknownWordError):
                    vector = resolver.resolve(_validate_word(key)).vector
                    vectors.append(resolver.scale_to_unit(vector, key) if pre_normalize else vector)
        if not vectors:
            raise UnknownWordError(f"none of the words is in the model {self.name!r}")
        return np.mean(vectors, axis=0)

    def get_index(self, key: str, default: int | None = None) -> int:
        """Return the row of `key`. For an unknown word, return `default`, or raise if that is None."""
        with self.reading() as space:
            row = space.find_row(_validate_word(key))
            row = default if row is None else row
            if row is None:
                raise ModelResolver(space, False, exact_keys=True).build_unknown_error(key)
            return row

    def word_at(self, row: int) -> str:
        """Return the word in `row`."""
        with self.reading() as space:
            return space.get_words_by_row([validate_row(space, row)])[0]

    def key(self, word: str) -> str:
        """Return the model's key for the query `word`."""
        with self.open_resolver(explain_errors=False) as resolver:
            return self.word_at(self.get_index(" ".join(resolver.split_term(word))))

    @attach_warnings
    def entries(self, keys: Iterable[Key]) -> Table[WordVector]:
        """Return the row, the word and the vector of each of `keys`, which are terms or row indices."""
        rows = []
        with self.open_resolver() as resolver:
            space = resolver.space
            for key in resolver.expand_lists(keys):
                resolved = resolver.resolve(key)
                vector, row = resolved.vector, resolved.row
                word = str(key) if row is None else space.get_words_by_row([row])[0]
                components = vector.tolist() if space.embedding else _list_contexts(space, vector)
                rows.append(WordVector(row, word, components))
        return Table(WordVector._fields, rows, resolver.annotate_caption(self.caption))

    def to_gensim(self) -> Any:
        """Return a copy of the embedding as gensim's `KeyedVectors`."""
        from gensim.models import KeyedVectors

        with self.reading() as space:
            if space.embedding is None:
                raise InputError(
                    f"{space.name!r} is sparse, and gensim holds dense vectors: choose an embedding"
                )
            keyed_vectors = KeyedVectors(space.dimension)
            keyed_vectors.vectors = space.get_matrix().copy()
            keyed_vectors.index_to_key = list(space.get_words())
            keyed_vectors.key_to_index = dict(space.get_rows_by_word())
            if (counts := space.get_frequencies()) is not None:
                keyed_vectors.expandos["count"] = counts.copy()
        return keyed_vectors

    def __repr__(self) -> str:
        space = self._space
        return f"<lexstore.Model {space.name!r}: {space.size:,} words, {space.dimension:,} dimensions>"


class _ReadOnlyList(list[str]):
    """A `list`, as gensim returns, that is read-only because all callers share it."""

    def _reject_change(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("a model's words cannot be changed: work on a copy, list(model.words)")

    append = extend = insert = remove = pop = clear = sort = reverse = _reject_change
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


def _validate_word(word: object) -> str:
    """Return `word`, or raise `InputError` if it is not a string."""
    if not isinstance(word, str):
        raise InputError(f"a word must be a string, not {word!r}")
    return word


def _list_contexts(space: Space, vector: np.ndarray) -> list[ContextWeight]:
    """Return the non-zero components of the sparse `vector`, highest first. Counts are integers."""
    columns = np.flatnonzero(vector)
    columns = columns[select_top(vector[columns], None)]
    weights = vector[columns].astype(np.int64 if space.name == "counts" else np.float64)
    return list(map(ContextWeight, space.get_words_by_row(columns), weights.tolist()))
