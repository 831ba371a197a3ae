"""Association measures of a word and a context.

Every measure takes the same four numbers, as arrays or scalars: `count` of the pair, `word_total` (the sum of
the word's counts), `context_total` (the sum of the context's counts) and `total` (the sum of all counts).
Counts must be positive.
"""

import numpy as np

from lexstore.common.ngram_measures import compute_logdice_from_mean

Counts = np.ndarray | float


def compute_ppmi(count: Counts, word_total: Counts, context_total: Counts, total: Counts) -> np.ndarray:
    """Return positive PMI: max(0, ln(`count` * `total` / (`word_total` * `context_total`)))."""
    ratio = np.multiply(count, total, dtype=float) / np.multiply(word_total, context_total, dtype=float)
    return np.log(np.maximum(ratio, 1.0))


def compute_logdice(count: Counts, word_total: Counts, context_total: Counts, total: Counts) -> np.ndarray:
    """Return logDice: 14 + log2(2 * `count` / (`word_total` + `context_total`)). `total` is unused."""
    return compute_logdice_from_mean(count, np.add(word_total, context_total, dtype=float) / 2)


def compute_llr(count: Counts, word_total: Counts, context_total: Counts, total: Counts) -> np.ndarray:
    """Return the log-likelihood ratio G² of the 2 x 2 contingency table.

    It is negated where `count` is below its expected value, `word_total` * `context_total` / `total`.
    """
    word, context = np.asarray(word_total, float), np.asarray(context_total, float)
    excess = count - word * context / total
    cells = (
        (count, word * context, excess),
        (word - count, word * (total - context), -excess),
        (context - count, (total - word) * context, -excess),
        (total - word - context + count, (total - word) * (total - context), excess),
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty cell contributes zero
        terms = [
            np.where(observed > 0, observed * np.log1p(residual * total / marginal_product), 0.0)
            for observed, marginal_product, residual in cells
        ]
    return np.copysign(2 * sum(terms), excess)
