"""Rotation of a new embedding onto the one that it replaces, so that saved vectors stay usable."""

import math
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.common.system.threads import limit_blas_threads
from lexstore.common.vector_math import compute_row_dots, normalise_rows
from lexstore.common.warning_log import log_warning
from lexstore.embed.trained import TrainingResult
from lexstore.store.embeddings import vectors
from lexstore.store.embeddings.catalog import Embedding

MIN_SHARED_FRACTION = 0.5  # of the smaller vocabulary
MIN_MATCH_RATE = 0.9  # the fraction of shared words whose old vector is nearest to their new one
_SAMPLE_SIZE = 128  # words on which the match rate is estimated
_BLOCK_VALUE_COUNT = 1 << 18


class CrossCovariance(NamedTuple):
    """The `matrix` new.T @ old, over the unit vectors of the words that are in both embeddings."""

    matrix: np.ndarray
    shared_rows: np.ndarray  # a pair (old row, new row) for each of those words
    is_identical: bool  # whether each shared word has exactly the same vector in both


def require_memory(budget: MemoryBudget, previous: Embedding, dimension: int) -> None:
    """Raise `BudgetError` unless `budget` allows aligning vectors of `dimension` values with `previous`."""
    required_bytes = 8 * MB + 72 * min(dimension, previous.dimension) ** 2  # blocks, and LAPACK's SVD
    budget.require_bytes(required_bytes, f"the rotation onto the previous {previous.name!r}")


def align_embedding(connection: Connection, trained: TrainingResult, previous: Embedding) -> None:
    """Rotate `trained` in place onto `previous`, by orthogonal Procrustes on their shared words.

    Log a warning if vectors saved from `previous` do not fit the result.
    """
    with limit_blas_threads():
        error_detail = _rotate_vectors(connection, trained, previous)
    if error_detail:
        log_warning(
            f"vectors saved from the previous {previous.name!r} {error_detail}. Fetch them again by word"
        )


def _rotate_vectors(connection: Connection, trained: TrainingResult, previous: Embedding) -> str | None:
    """Rotate `trained` onto `previous` if possible. Return how saved vectors fail to fit it, or None."""
    word_count, dimension = trained.vectors.shape
    if previous.dimension != dimension:
        return f"no longer fit: the dimension was {previous.dimension:,} and is now {dimension:,}"
    try:
        covariance = _compute_cross_covariance(connection, trained, previous)
    except StoreError:  # replacing a corrupt embedding is how it is repaired
        return "no longer fit: its stored vectors were damaged"
    if not covariance.is_identical:
        left, _, right = np.linalg.svd(covariance.matrix)
        _apply_rotation(trained, (left @ right).astype(np.float32))
    shared_count = len(covariance.shared_rows)
    if shared_count < MIN_SHARED_FRACTION * min(previous.size, word_count):
        return f"no longer fit: the new vocabulary has only {shared_count:,} of its {previous.size:,} words"
    match_rate = _estimate_match_rate(connection, trained, previous, covariance.shared_rows)
    if match_rate < MIN_MATCH_RATE:
        return (
            f"fit only in part: after rotation, about {match_rate:.0%} are nearest to their own word "
            "(rare words drift most, above all with few epochs)"
        )
    return None


def _estimate_match_rate(
    connection: Connection, trained: TrainingResult, previous: Embedding, shared_rows: np.ndarray
) -> float:
    """Return the fraction of a sample of `shared_rows` whose old vector is nearest to their new one."""
    stride = math.ceil(len(shared_rows) / _SAMPLE_SIZE)
    old_rows, new_rows = shared_rows[::stride].T
    _, old_vectors = vectors.read_vectors(connection, previous, old_rows)
    queries = normalise_rows(old_vectors.copy())
    self_cosines = compute_row_dots(queries, normalise_rows(trained.vectors[new_rows]))
    max_cosines = self_cosines
    for rows in _split_rows(trained.vectors):
        max_cosines = np.maximum(
            max_cosines, (normalise_rows(trained.vectors[rows].copy()) @ queries.T).max(axis=0)
        )
    return float(np.mean(self_cosines >= max_cosines - 1e-6))


def _compute_cross_covariance(
    connection: Connection, trained: TrainingResult, previous: Embedding
) -> CrossCovariance:
    """Read from `previous` the vectors of the words of `trained`, one block at a time."""
    matrix, row_pairs, is_identical = np.zeros((previous.dimension, previous.dimension)), [], True
    for rows in _split_rows(trained.vectors):
        words = trained.words[rows]
        old_row_by_word = vectors.find_rows(connection, previous, words)
        pairs = [
            (old_row_by_word[word], row)
            for row, word in enumerate(words, rows.start)
            if word in old_row_by_word
        ]
        row_pairs.append(np.array(pairs, np.int64).reshape(-1, 2))
        old_rows, new_rows = row_pairs[-1].T
        _, old_block = vectors.read_vectors(connection, previous, old_rows)
        new_block = trained.vectors[new_rows]
        if not np.isfinite(old_block).all():
            raise StoreError(f"the embedding {previous.name!r} has values that are not finite")
        is_identical = is_identical and np.array_equal(old_block, new_block)
        matrix += normalise_rows(new_block.astype(np.float64)).T @ normalise_rows(
            old_block.astype(np.float64)
        )
    return CrossCovariance(matrix, np.concatenate(row_pairs), is_identical)


def _apply_rotation(trained: TrainingResult, rotation: np.ndarray) -> None:
    """Multiply the vectors of `trained` by `rotation`, and the array that maps other keys into its space."""
    for rows in _split_rows(trained.vectors):
        trained.vectors[rows] = trained.vectors[rows] @ rotation
    if name := trained.output_transform:
        trained.arrays[name] = trained.arrays[name] @ rotation if name in trained.arrays else rotation


def _split_rows(matrix: np.ndarray) -> list[slice]:
    """Return slices that cover the rows of `matrix`, each with about `_BLOCK_VALUE_COUNT` values."""
    step = min(4096, _BLOCK_VALUE_COUNT // matrix.shape[1])
    return [slice(start, start + step) for start in range(0, len(matrix), step)]
