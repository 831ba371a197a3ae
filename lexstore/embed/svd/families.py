"""Smoothing within word families: walked moves towards walks plus the mean offset from -s to -ed.

Spelling only proposes pairs. Their vectors set each pair's weight, so similar spelling alone has no effect.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lexstore.common.vector_math import compute_row_dots, normalise_rows
from lexstore.embed.svd.affixes import AffixPairs
from lexstore.embed.svd.blocks import map_blocks

FAMILY_WEIGHT = 2.8  # for a word seen once, relative to its own vector
FAMILY_WEIGHT_EXPONENT = 0.2  # the family's weight is proportional to frequency ** -this
MAX_FAMILY_WEIGHT = 0.9  # below 1, so a word's own contexts always outweigh its family's
HALF_WEIGHT_FREQUENCY = 2000  # a word with this frequency takes related words' vectors at half weight
OFFSET_SCALE = 2.0  # lengthens each rule's mean offset, which keeps the forms of a word distinct
HALF_WEIGHT_FREQUENCY_RATIO = 100  # a pair with this ratio of frequencies has half weight: his and hiss
_MIN_PAIR_WEIGHT = 0.01
_RANDOM_PAIR_COUNT = 20_000


class _Edges(NamedTuple):
    """Parallel arrays with an element for each direction of each pair."""

    rows: np.ndarray
    related_rows: np.ndarray
    rules: np.ndarray
    signed_weights: np.ndarray  # positive if the rule maps the related word to the word, else negative


def smooth_family_vectors(
    vectors: np.ndarray, frequency: np.ndarray, pairs: AffixPairs, size_ratio: float, workers: int
) -> np.ndarray:
    """Return the unit `vectors`, each mixed with the predictions of the words that `pairs` relates it to.

    The predictions weigh more for a word of low `frequency`, and for a low `size_ratio`: the corpus size over
    the reference size, at most 1. `workers` is the number of threads.
    """
    if not len(pairs.rule):
        return vectors
    rows, related_rows, rules, signed_weights = _create_edges(
        pairs, _compute_pair_weights(vectors, frequency, pairs, workers)
    )
    word_count, rule_count = len(vectors), int(pairs.rule.max()) + 1
    offsets = csr_array((signed_weights, (rules, rows)), (rule_count, word_count)) @ vectors
    offsets *= (OFFSET_SCALE / (np.bincount(rules, abs(signed_weights), rule_count) / 2 + 2))[:, None]

    weight_totals = np.bincount(rows, abs(signed_weights), word_count)
    base_weights = FAMILY_WEIGHT * frequency**-FAMILY_WEIGHT_EXPONENT * size_ratio**-0.25
    family_weights = np.minimum(base_weights * weight_totals / np.sqrt(1 + weight_totals), MAX_FAMILY_WEIGHT)
    signed_weights *= frequency[related_rows] ** FAMILY_WEIGHT_EXPONENT
    signed_weights *= family_weights[rows] / np.bincount(rows, abs(signed_weights), word_count)[rows]
    rarity_factors = (1 / (1 + frequency / HALF_WEIGHT_FREQUENCY)).astype(np.float32)
    vector_weights = csr_array(
        (abs(signed_weights) * rarity_factors[rows], (rows, related_rows)), (word_count, word_count)
    )
    offset_weights = csr_array((signed_weights, (rows, rules)), (word_count, rule_count))
    del rows, related_rows, rules, signed_weights
    smoothed = np.empty_like(vectors)

    def smooth_block(block: slice) -> None:
        smoothed[block] = normalise_rows(
            vectors[block] + vector_weights[block] @ vectors + offset_weights[block] @ offsets
        )

    map_blocks(smooth_block, word_count, workers)
    return smoothed


def _create_edges(pairs: AffixPairs, pair_weights: np.ndarray) -> _Edges:
    """Return both directions of each of `pairs` whose entry in `pair_weights` is not negligible."""
    keep_mask = pair_weights > _MIN_PAIR_WEIGHT
    first, second, rules, weights = (array[keep_mask] for array in (*pairs, pair_weights.astype(np.float32)))
    return _Edges(np.r_[second, first], np.r_[first, second], np.r_[rules, rules], np.r_[weights, -weights])


def _compute_pair_weights(
    vectors: np.ndarray, frequency: np.ndarray, pairs: AffixPairs, workers: int
) -> np.ndarray:
    """Return a weight from 0 to 1 for each of `pairs`.

    It is high if the pair's `vectors` are similar, and so are those of its rule's other pairs. A large ratio
    between the two words' `frequency` lowers it.
    """
    first_indices, second_indices = np.random.default_rng(0).integers(
        len(pairs.rule), size=(2, _RANDOM_PAIR_COUNT)
    )
    random_cosines = _compute_pair_cosines(
        vectors, pairs.first[first_indices], pairs.second[second_indices], workers
    )
    quantiles = np.sort(random_cosines)[::100]
    cosines = _compute_pair_cosines(vectors, pairs.first, pairs.second, workers)
    # The fraction of random pairs with a lower cosine: uniform for unrelated words, near 1 for related ones.
    ranks = np.interp(cosines, quantiles, np.linspace(0, 1, len(quantiles)))
    rule_sizes = np.bincount(pairs.rule)
    standard_errors = np.sqrt(rule_sizes / 3)
    rule_excess = np.bincount(pairs.rule, 2 * ranks - 1) - 2 * standard_errors
    rule_confidence = np.clip(rule_excess / (rule_sizes + 5), 0, 1)[pairs.rule]
    frequency_ratios = frequency[pairs.first] / frequency[pairs.second]
    ratio_penalties = 1 + np.maximum(frequency_ratios, 1 / frequency_ratios) / HALF_WEIGHT_FREQUENCY_RATIO
    return rule_confidence**1.5 * ranks**2 / ratio_penalties * (cosines != 0)


def _compute_pair_cosines(
    vectors: np.ndarray, first_rows: np.ndarray, second_rows: np.ndarray, workers: int
) -> np.ndarray:
    """Return the inner product of the unit `vectors` at `first_rows[i]` and `second_rows[i]`, for each i."""

    def compute_block(block: slice) -> np.ndarray:
        return compute_row_dots(vectors[first_rows[block]], vectors[second_rows[block]])

    return np.concatenate(map_blocks(compute_block, len(first_rows), workers))
