"""The SQL functions: thin wrappers on `Model` that give NULL for an unknown word."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from lexstore.common import vector_math
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.warning_log import log_warning
from lexstore.query.models.keys import CACHE_TTL_SECONDS
from lexstore.query.models.model import Model
from lexstore.query.models.model_cache import ModelCache
from lexstore.query.models.term_vectors import NoDirectionError
from lexstore.store.database.user_connections import Function

_NO_VECTOR_ERRORS = (UnknownWordError, NoDirectionError)
_MAX_NOTES = 10  # a statement can call a function for millions of rows


class SqlFunctions:
    """The SQL functions on the models in `model_cache`.

    SQLite drops the message of an exception raised inside a function, so `on_error` receives it first.
    """

    def __init__(self, model_cache: ModelCache, on_error: Callable[[BaseException], object]) -> None:
        self._model_cache, self._on_error = model_cache, on_error
        self._models: dict[str | None, Model] = {}
        self._cache_deadline = 0.0
        self._logged_notes: set[str] = set()

    def list_functions(self) -> list[Function]:
        """Return each function twice: without and with a model's name as its last argument."""
        functions: list[Function] = [
            ("similarity", 2, self.similarity),
            ("sentence_similarity", 2, self.sentence_similarity),
            ("neighbours", 2, self.neighbours),
            ("neighbors", 2, self.neighbours),
            ("analogy", 4, self.analogy),
        ]
        return [
            (name, argument_count + extra_count, function)
            for name, argument_count, function in functions
            for extra_count in (0, 1)
        ]

    def similarity(self, a: Any, b: Any, model: str | None = None) -> float | None:
        """Return the cosine in `model` of the words, phrases or vectors `a` and `b`."""
        # SQLite calls this once per row, and `_call_model` would add a quarter to the time of two words.
        cached_model = self._models.get(model)
        if cached_model is None or not (type(a) is str is type(b)) or monotonic() >= self._cache_deadline:
            return self._call_model(Model.similarity, model, (a, b))
        try:
            return cached_model.similarity(a, b)
        except _NO_VECTOR_ERRORS:
            return None
        except BaseException as error:
            self._on_error(error)
            raise

    def sentence_similarity(self, a: Any, b: Any, model: str | None = None) -> float | None:
        """Return the cosine in `model` of the mean word vectors of the sentences `a` and `b`."""
        return self._call_model(Model.sentence_similarity, model, (a, b))

    def neighbours(self, word: Any, k: int, model: str | None = None) -> str | None:
        """Return the `k` neighbours of `word` as a JSON list of objects with `word` and `similarity`."""
        table = self._call_model(partial(Model.most_similar, topn=k or 0), model, (word,))
        return None if k is None else _encode_table(table)

    def analogy(self, a: Any, b: Any, c: Any, k: int, model: str | None = None) -> str | None:
        """Return the `k` words that are to `c` as `b` is to `a`, in the format of `neighbours`."""
        table = self._call_model(partial(Model.analogy, topn=k or 0), model, (a, b, c))
        return None if k is None else _encode_table(table)

    def _call_model(self, method: Callable[..., Any], name: str | None, terms: Sequence[Any]) -> Any:
        """Call `method` of the model `name` on the SQL values `terms`. Return None if one has no vector."""
        try:
            model = self._models.get(name)
            if model is None or monotonic() >= self._cache_deadline:
                model = self._open_model(name)
            for term in terms:
                if type(term) is not str:
                    arguments = [_convert_argument(model, value) for value in terms]
                    has_null = any(argument is None for argument in arguments)
                    return None if has_null else method(model, *arguments)
            return method(model, *terms)
        except _NO_VECTOR_ERRORS:
            return None
        except BaseException as error:
            self._on_error(error)
            raise

    def _open_model(self, name: str | None) -> Model:
        """Open and cache the model `name`. The cache expires, as a name may come to mean another model."""
        if monotonic() >= self._cache_deadline:
            self._models = {}
            self._cache_deadline = monotonic() + CACHE_TTL_SECONDS
        model = Model(self._model_cache, name, guess=None, exact_keys=False, on_note=self._log_note)
        self._models[name] = model
        return model

    def _log_note(self, message: str) -> None:
        """Log `message` unless it was logged before, or `_MAX_NOTES` others were."""
        if message not in self._logged_notes and len(self._logged_notes) < _MAX_NOTES:
            self._logged_notes.add(message)
            log_warning(message)


def _convert_argument(model: Model, value: Any) -> str | np.ndarray | None:
    """Return the SQL `value` as text or, for a BLOB, as a unit vector. NULL and a zero vector give None."""
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    dimension = model.vector_size
    if len(value) != 4 * dimension:
        raise InputError(
            f"a BLOB for the model {model.name!r} must hold {dimension:,} little-endian float32 values "
            f"({4 * dimension:,} bytes), not {len(value):,} bytes: pass vector.astype('<f4').tobytes(), "
            "name the model that the vector belongs to, or cast a word to text"
        )
    vector = np.frombuffer(value, "<f4")
    if not np.isfinite(vector).all():
        raise InputError(f"a BLOB for the model {model.name!r} holds NaN or infinity: pass finite values")
    return vector_math.normalise_vector(vector)


def _encode_table(table: Any) -> str | None:
    """Return the rows of `table` as a JSON list of objects, or None if it is None."""
    return None if table is None else json.dumps(table.to_dicts(), ensure_ascii=False)
