"""In-memory vectors: gensim's objects, an array with its words, or a mapping."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from lexstore.common.errors import InputError
from lexstore.formats.vectors.source import (
    VectorBlock,
    VectorSource,
    check_dimension,
    check_finite,
    compute_block_rows,
    describe_key_error,
)


def read_object(vectors: Any, words: Iterable[str] | None) -> VectorSource:
    """Return `vectors` as a `VectorSource`. `words` is required if it is a plain array."""
    if words is None and isinstance(vectors, Mapping):
        return _read_array(list(vectors), list(vectors.values()))
    if words is not None and not isinstance(words, str):
        return _read_array(list(words), vectors)
    if hasattr(getattr(vectors, "wv", vectors), "index_to_key"):
        return _read_gensim_model(vectors)
    raise InputError(
        f"cannot import this {type(vectors).__name__}: give a file's path, gensim's KeyedVectors, "
        "a dictionary of vectors, or a matrix together with words=[...]"
    )


def _read_gensim_model(model: Any) -> VectorSource:
    keyed_vectors = getattr(model, "wv", model)
    words = list(keyed_vectors.index_to_key)
    while words and words[-1] is None:  # what gensim leaves for each duplicate in a file that it read
        words.pop()
    source = _read_array(words, keyed_vectors.vectors[: len(words)])
    source.format = "gensim"
    ngram_rows = getattr(keyed_vectors, "vectors_ngrams", None)
    if ngram_rows is not None:
        block_rows = compute_block_rows(source.dimension)
        source.ngrams = {
            "min_n": int(keyed_vectors.min_n),
            "max_n": int(keyed_vectors.max_n),
            "buckets": len(ngram_rows),
        }
        if hasattr(model, "seed"):
            source.ngrams["seed"] = int(model.seed)
        source.buckets = (
            check_finite(ngram_rows[first_row : first_row + block_rows], "the n-gram vectors", first_row)
            for first_row in range(0, len(ngram_rows), block_rows)
        )
    return source


def _read_array(words: list[Any], vectors: Any) -> VectorSource:
    try:
        matrix = np.asarray(vectors)
    except ValueError:
        raise InputError("the vectors differ in length: give each the same number of dimensions") from None
    dimension = check_shape("the vectors", matrix.shape, matrix.dtype, len(words))

    def iterate_blocks() -> Iterator[VectorBlock]:
        block_rows = compute_block_rows(dimension)
        for first_row in range(0, len(words), block_rows):
            yield create_block(
                "the vectors",
                first_row,
                words[first_row : first_row + block_rows],
                matrix[first_row : first_row + block_rows],
            )

    return VectorSource("numpy", dimension, iterate_blocks())


def check_shape(label: str, shape: tuple[int, ...], dtype: np.dtype, word_count: int) -> int:
    """Return the dimension of the matrix `label`, if `shape` and `dtype` fit `word_count` real vectors."""
    if len(shape) != 2 or shape[0] != word_count or dtype.kind not in "fiu":
        raise InputError(
            f"{label}: expected a matrix of numbers with a row for each of {word_count:,} words, "
            f"not shape {shape} of {dtype}"
        )
    return check_dimension(shape[1], label)


def create_block(label: str, first_row: int, words: list[Any], matrix: np.ndarray) -> VectorBlock:
    """Return `words` and `matrix` as a validated block. An error numbers the rows from `first_row`."""
    for row, word in enumerate(words, first_row):
        try:
            str.encode(word)
            error_detail = describe_key_error(word)
        except (TypeError, UnicodeError):
            error_detail = f"the word {word!r:.40} is not valid text"
        if error_detail:
            raise InputError(f"{label}, row {row:,}: {error_detail}: fix or remove that row")
    return VectorBlock(list(map(str, words)), check_finite(matrix, label, first_row))
