"""The distance between each word's vectors in two aligned spaces, and its significance."""

from statistics import NormalDist

import numpy as np

from lexstore.common.vector_math import normalise_rows

_FOLD_COUNT = 5
_SINGULAR_VALUE_POWER = 0.75  # gives more weight to the directions that both spaces share
_MAX_ALIGNMENT_WEIGHT = 200  # a word's weight in the alignment is its frequency, up to this value
_FAMILY_WISE_ERROR_RATE = 0.05  # the probability of flagging any word, if scores are normally distributed
_MIN_SCALE = 2e-3  # so that rounding errors between equal spaces are not significant
_MAX_FREQUENCY_QUANTILE = 0.97
_REWEIGHTING_ITERATIONS = 6
_MAD_TO_STANDARD_DEVIATION = 1.4826
_HUBER_THRESHOLD = 1.345


def compute_aligned_distances(first: np.ndarray, second: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Return the distance between each row of `first` and of `second` after orthogonal Procrustes alignment.

    Words are weighted by `frequency`, and directions by their singular values, because those that the spaces
    do not share are noise. Each word is held out of the alignment that measures it. Unrelated words have a
    distance of about 1.
    """
    weights = np.minimum(frequency, _MAX_ALIGNMENT_WEIGHT).astype(np.float32)
    first, second = (_centre_rows(matrix, weights) for matrix in (first, second))
    folds = [slice(fold, None, _FOLD_COUNT) for fold in range(_FOLD_COUNT)]
    products = [(first[fold].T * weights[fold]) @ second[fold] for fold in folds]
    distances, sum_of_squares = np.zeros(len(first)), 0.0
    for fold, fold_product in zip(folds, products, strict=True):
        left, singular_values, right = np.linalg.svd(sum(products) - fold_product, full_matrices=False)
        scale = singular_values**_SINGULAR_VALUE_POWER
        a, b = first[fold] @ (left * scale), second[fold] @ (right.T * scale)
        distances[fold] = np.linalg.norm(a - b, axis=1)
        sum_of_squares += np.sum(a * a, dtype=float) + np.sum(b * b, dtype=float)
    return distances / (np.sqrt(sum_of_squares / len(first)) or 1)


def _centre_rows(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the unit rows of `matrix` minus their mean under `weights`, normalised again."""
    units = normalise_rows(np.array(matrix, np.float32))
    units -= weights @ units / weights.sum()
    return normalise_rows(units)


def compute_change_scores(distance: np.ndarray, frequency: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Return the robust z-score of each `distance` among words of similar `frequency` and `dispersion`.

    `dispersion` is a word's effective number of documents per occurrence. The expected distance and its
    scale are fitted to all words by Huber regression, so that the words that changed have little influence.
    """
    distance = np.sqrt(distance)  # which is closer to normally distributed
    # The highest frequencies are clipped, because each of those words would have high leverage.
    x = np.log(np.minimum(frequency, np.quantile(frequency, _MAX_FREQUENCY_QUANTILE)))
    y = np.log(dispersion)
    x, y = x - x.mean(), y - y.mean()
    design = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])
    linear_design = design[:, :3]
    weights = np.ones(len(x))
    for _ in range(_REWEIGHTING_ITERATIONS):
        residuals = distance - design @ _solve_least_squares(design * weights[:, None], distance * weights)
        magnitudes = np.abs(residuals)
        log_magnitudes = np.log(magnitudes + 0.2 * np.median(magnitudes) + 1e-12)
        relative_scale = np.exp(linear_design @ _solve_least_squares(linear_design, log_magnitudes))
        scale = _MAD_TO_STANDARD_DEVIATION * np.median(magnitudes / relative_scale) * relative_scale
        scores = residuals / np.maximum(scale, _MIN_SCALE)
        weights = np.maximum(1, np.abs(scores) / _HUBER_THRESHOLD) ** -0.5
    return scores


def _solve_least_squares(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    coefficients, *_ = np.linalg.lstsq(design, targets, rcond=1e-8)
    return coefficients


def compute_score_threshold(word_count: int) -> float:
    """Return the score above which one of `word_count` words is significant, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - _FAMILY_WISE_ERROR_RATE / word_count)
