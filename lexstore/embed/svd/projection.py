"""Context projection (folding in): the `svd` vector of a phrase or a resampled word, from its contexts."""

from collections.abc import Callable

import numpy as np

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.limits import MAX_WINDOW
from lexstore.common.vector_math import normalise_rows
from lexstore.embed.svd import weighting

UNKNOWN_ROW = -1  # a token that is not in the vocabulary
PAST_BOUNDARY_ROW = -2  # a position beyond the end of the line, paragraph or document
_MARGIN_WINDOW_RATIO = 4  # subsampling widens a window by about this factor at most
_ARRAY_NAMES = ("contexts", "survival", "centre", "stretch", "window")  # as stored


class ContextProjector:
    """The map from occurrences' contexts to an embedding's space. `read_array(name)` reads its arrays."""

    def __init__(self, read_array: Callable[[str], np.ndarray | None]) -> None:
        arrays = [array for array in map(read_array, _ARRAY_NAMES) if array is not None]
        if len(arrays) < len(_ARRAY_NAMES) or not _has_consistent_shapes(*arrays):
            raise _create_corruption_error()
        self._contexts, keep_probabilities, self._centre, self._whitening_matrix, window = arrays
        self._views = weighting.create_views(int(window[0]))
        self._keep_probabilities = np.append(keep_probabilities, 1)  # the last is for words with no column
        self.margin = _MARGIN_WINDOW_RATIO * int(window[0])

    def project_contexts(
        self, left: np.ndarray, right: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the unit vector of a set of occurrences, or zeros if they have no known context.

        `left` and `right` hold, for each occurrence, the rows of `margin` tokens, nearest first, with
        `UNKNOWN_ROW` or `PAST_BOUNDARY_ROW` where there is no row. `weights` repeats each occurrence.
        If it has a row for each of several resamples, so does the result, which is much faster than a loop.
        """
        sample_weights = np.ones((1, len(left))) if weights is None else np.atleast_2d(weights)
        vectors = np.zeros((len(sample_weights), len(self._centre)), np.float32)
        for view, contexts in zip(self._views, self._contexts, strict=True):
            left_entries = self._list_entries(left, view.left, view.is_subsampled, seed=0)
            right_entries = self._list_entries(right, view.right, view.is_subsampled, seed=1)
            occurrences, columns, values = map(np.concatenate, zip(left_entries, right_entries, strict=True))
            column_mask = np.bincount(columns, minlength=len(contexts)) > 0
            compact_columns = (np.cumsum(column_mask) - 1)[columns]
            counts = np.empty((len(sample_weights), column_mask.sum()), np.float32)
            for row, occurrence_weights in zip(counts, sample_weights, strict=True):
                row[:] = np.bincount(compact_columns, values * occurrence_weights[occurrences], len(row))
            factors = weighting.compute_scale_factors(counts.sum(axis=1, keepdims=True), weighting.ROW_POWER)
            vectors += factors * (
                weighting.compute_sqrt_counts(counts) @ contexts[column_mask].astype(np.float32)
            )
        vectors = weighting.apply_whitening(normalise_rows(vectors), self._centre, self._whitening_matrix)
        if not np.isfinite(vectors).all():
            raise _create_corruption_error()
        return vectors[0] if weights is None or weights.ndim == 1 else vectors

    def _list_entries(
        self, rows: np.ndarray, distance_weights: np.ndarray, is_subsampled: bool, seed: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the occurrence index, column and weight of each context in one side's `rows`."""
        column_count = len(self._keep_probabilities) - 1
        keep_mask = rows >= 0
        if is_subsampled:
            random_values = np.random.default_rng(seed).random(rows.shape, np.float32)
            keep_mask &= random_values < self._keep_probabilities[np.clip(rows, 0, column_count)]
        distances = np.cumsum(keep_mask, axis=1, dtype=np.int16)
        is_context = keep_mask & (distances <= len(distance_weights)) & (rows < column_count)
        return np.nonzero(is_context)[0], rows[is_context], distance_weights[distances[is_context] - 1]


def _has_consistent_shapes(
    contexts: np.ndarray,
    keep_probabilities: np.ndarray,
    centre: np.ndarray,
    whitening_matrix: np.ndarray,
    window: np.ndarray,
) -> bool:
    return (
        keep_probabilities.ndim == centre.ndim == 1
        and contexts.shape == (len(weighting.create_views(1)), len(keep_probabilities), len(centre))
        and whitening_matrix.shape == (len(centre), len(centre))
        and window.shape == (1,)
        and 1 <= window[0] <= MAX_WINDOW
    )


def _create_corruption_error() -> StoreError:
    return StoreError(
        "this embedding's context vectors are missing or damaged: "
        f"build it again with {format_method('embed', replace=True)}"
    )
