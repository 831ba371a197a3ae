"""Association measures for n-grams."""

from collections.abc import Callable

import numpy as np

Measure = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # with the arguments of `compute_ngram_pmi`


def compute_ngram_pmi(counts: np.ndarray, frequencies: np.ndarray, token_count: int) -> np.ndarray:
    """Return the pointwise mutual information of n-grams with these `counts` among `token_count` tokens.

    `frequencies` has a row for each n-gram, with the frequencies of its words.
    """
    return np.log(counts / token_count) - np.log(frequencies / token_count).sum(axis=1)


def compute_ngram_npmi(counts: np.ndarray, frequencies: np.ndarray, token_count: int) -> np.ndarray:
    """Return `compute_ngram_pmi` over its maximum for `counts`: 1 for words that occur only together."""
    max_pmi = (1 - frequencies.shape[1]) * np.log(counts / token_count)
    return compute_ngram_pmi(counts, frequencies, token_count) / max_pmi


def compute_ngram_logdice(counts: np.ndarray, frequencies: np.ndarray, token_count: int) -> np.ndarray:
    """Return the logDice of `counts` and the mean of each row of `frequencies`. `token_count` is unused."""
    return compute_logdice_from_mean(counts, frequencies.mean(axis=1))


def compute_logdice_from_mean(counts: np.ndarray | float, mean_totals: np.ndarray) -> np.ndarray:
    """Return 14 + log2(`counts` / `mean_totals`), where each mean is over the words that co-occur."""
    return 14 + np.log2(counts / mean_totals)


NGRAM_MEASURES: dict[str, Measure] = {
    "pmi": compute_ngram_pmi,
    "npmi": compute_ngram_npmi,
    "logdice": compute_ngram_logdice,
}
