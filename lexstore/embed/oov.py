"""A vector for an unknown word, from the known words that share its character n-grams."""

from collections.abc import Sequence

import numpy as np

from lexstore.common.top_k import select_top
from lexstore.common.vector_math import normalise_rows

_MIN_NGRAM_LENGTH, _MAX_NGRAM_LENGTH = 3, 6
_MAX_WORD_LENGTH = 64  # characters; a longer word is truncated
_MAX_MATCHES_PER_NGRAM = 50  # only its occurrences in the most frequent words are used
_MAX_REGRESSION_WORDS = 400
_RIDGE_PENALTY = 1.0


def extract_ngrams(word: str) -> set[str]:
    """Return the substrings of three to six characters in `word`, with its boundary markers."""
    marked_word = _add_boundary_markers(word)
    return {
        marked_word[start : start + length]
        for length in range(_MIN_NGRAM_LENGTH, _MAX_NGRAM_LENGTH + 1)
        for start in range(len(marked_word) - length + 1)
    }


class OovEstimator:
    """A ridge regression of `vectors` on n-grams, fitted for each query to the most similarly spelt `words`.

    `words` are in descending order of `frequency`, and a rare word has less weight.
    """

    def __init__(self, words: Sequence[str], frequency: np.ndarray, vectors: np.ndarray) -> None:
        self._words, self._frequency, self._vectors = words, np.asarray(frequency), vectors
        marked_words = [_add_boundary_markers(word) for word in words]
        self._code_points = np.frombuffer("".join([*marked_words, "\0"]).encode("utf-32-le"), "<u4")
        self._word_ends = np.cumsum([len(word) for word in marked_words])

    def estimate_vector(self, word: str) -> np.ndarray | None:
        """Return a unit vector for `word`, or None if no known word has any of its n-grams."""
        offsets_by_ngram, spelling_scores = self._find_ngram_offsets(word), np.zeros(len(self._words))
        query_ngrams = sorted(offsets_by_ngram)
        for ngram in query_ngrams:
            offsets = offsets_by_ngram[ngram]
            spelling_scores[np.searchsorted(self._word_ends, offsets, side="right")] += 1 / max(
                len(offsets), 1
            )
        rows = np.flatnonzero(spelling_scores)
        if not len(rows):
            return None
        rows = rows[select_top(spelling_scores[rows], _MAX_REGRESSION_WORDS)]
        known_ngrams = [sorted(extract_ngrams(self._words[row])) for row in rows.tolist()]
        kernel = _compute_ngram_cosines([query_ngrams, *known_ngrams])
        penalties = _RIDGE_PENALTY / np.clip(self._frequency[rows] / 100, 0.01, 1)
        coefficients = np.linalg.solve(kernel[1:, 1:] + np.diag(penalties), kernel[0, 1:])
        estimate = (coefficients @ normalise_rows(np.array(self._vectors[rows], np.float32))).astype(
            np.float32
        )
        return normalise_rows(estimate) if estimate.any() else None

    def _find_ngram_offsets(self, word: str) -> dict[str, np.ndarray]:
        """Return, for each n-gram of `word`, the offsets of its first matches in the concatenated words."""
        marked_word, code_points, offsets_by_ngram = _add_boundary_markers(word), self._code_points, {}
        for start in range(len(marked_word) - _MIN_NGRAM_LENGTH + 1):
            ngram = marked_word[start : start + _MAX_NGRAM_LENGTH]  # the shorter n-grams are its prefixes
            offsets = np.flatnonzero((code_points[:-1] == ord(ngram[0])) & (code_points[1:] == ord(ngram[1])))
            for index in range(2, len(ngram)):
                offsets = offsets[code_points.take(offsets + index, mode="clip") == ord(ngram[index])]
                offsets_by_ngram[ngram[: index + 1]] = offsets[:_MAX_MATCHES_PER_NGRAM]
        return offsets_by_ngram


def _add_boundary_markers(word: str) -> str:
    return f"<{word[:_MAX_WORD_LENGTH]}>"


def _compute_ngram_cosines(ngram_lists: list[list[str]]) -> np.ndarray:
    """Return the matrix of cosines between the binary feature vectors of `ngram_lists`."""
    column_by_ngram: dict[str, int] = {}
    column_lists = [
        [column_by_ngram.setdefault(ngram, len(column_by_ngram)) for ngram in ngrams]
        for ngrams in ngram_lists
    ]
    features = np.zeros((len(ngram_lists), len(column_by_ngram)), np.float32)
    for row, columns in zip(features, column_lists, strict=True):
        row[columns] = 1
    normalise_rows(features)
    return features @ features.T
