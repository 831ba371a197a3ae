"""The weighting and scaling of context counts, which `svd` training and context projection share."""

from typing import NamedTuple

import numpy as np

from lexstore.common.vector_math import normalise_rows

SUBSAMPLING_THRESHOLD = 1e-4  # words with a higher relative frequency are subsampled in the topical view
MIN_SUBSAMPLED_FREQUENCY = 100  # a word seen this many times or fewer is never subsampled
ROW_POWER = 0.22
COLUMN_POWER = 0.24
SIDE_WEIGHT = 0.55  # of the left and the right view, relative to the topical view


class ContextView(NamedTuple):
    """One way to count contexts. `left` and `right` are the weights of each side's tokens, nearest first."""

    left: np.ndarray
    right: np.ndarray
    is_subsampled: bool
    weight: float
    transpose_index: int  # of the view whose counts are the transpose of this view's


def create_views(window: int) -> list[ContextView]:
    """Return the topical view, which spans `window` tokens on each side, then the left and the right view."""
    linear_weights = np.arange(window, 0, -1, dtype=np.float32) / np.float32(window)
    adjacent_weights, no_weights = np.array([1, 0.25], np.float32)[:window], np.zeros(0, np.float32)
    return [
        ContextView(linear_weights, linear_weights, is_subsampled=True, weight=1.0, transpose_index=0),
        ContextView(adjacent_weights, no_weights, is_subsampled=False, weight=SIDE_WEIGHT, transpose_index=2),
        ContextView(no_weights, adjacent_weights, is_subsampled=False, weight=SIDE_WEIGHT, transpose_index=1),
    ]


def compute_keep_probability(frequency: np.ndarray) -> np.ndarray:
    """Return each word's subsampling keep probability, given its corpus `frequency`."""
    threshold = max(SUBSAMPLING_THRESHOLD * frequency.sum(), MIN_SUBSAMPLED_FREQUENCY)
    return np.minimum(np.sqrt(threshold / frequency), 1).astype(np.float32)


def compute_sqrt_counts(counts: np.ndarray) -> np.ndarray:
    """Return the square root of `counts`: the matrix entries before row and column scaling."""
    return np.sqrt(counts)


def compute_scale_factors(totals: np.ndarray, power: float) -> np.ndarray:
    """Return `totals ** -power`, the scale factor of each row or column, or 0 where its total is 0."""
    return np.power(totals, -power, out=np.zeros_like(totals), where=totals > 0).astype(np.float32)


def apply_whitening(vectors: np.ndarray, centre: np.ndarray, whitening_matrix: np.ndarray) -> np.ndarray:
    """Return `(vectors - centre) @ whitening_matrix` for unit `vectors`, normalised. Zero rows stay zero."""
    return normalise_rows((vectors - centre * vectors.any(axis=-1, keepdims=True)) @ whitening_matrix)
