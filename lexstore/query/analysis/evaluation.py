"""Evaluation of models on test sets, by gensim's rules: case is folded, and a word's first row is used."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexstore.common import vector_math
from lexstore.common.tokeniser import normalise_unicode
from lexstore.common.warning_log import log_warning
from lexstore.formats.test_sets import Dataset
from lexstore.query.analysis.intervals import Interval, compute_interval
from lexstore.query.models.space import Space

DEFAULT_SAMPLES = 1000  # bootstrap resamples when several models are compared
MAX_SAMPLES = 100_000  # bootstrap resamples; a 95% interval is stable from about 1,000
_SCORES_PER_BATCH = 1 << 16  # fits in the CPU cache
_QUESTIONS_PER_GROUP = 2048
_WEIGHTS_PER_BLOCK = 1 << 20


class Score(NamedTuple):
    """Accuracy on analogies, or Spearman's correlation on word pairs, over the `covered` items."""

    dataset: str
    section: str
    score: float | None
    covered: int
    total: int


class ComparedScore(NamedTuple):
    """A score on the `common` items that all the models cover, with a 95% bootstrap interval.

    `difference` is the score minus that of the first model, with an interval from the same resamples.
    """

    dataset: str
    section: str
    model: str
    score: float | None
    low: float | None
    high: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    common: int
    covered: int
    total: int


def score_model(space: Space, dataset: Dataset) -> list[Score]:
    """Return the score of `space` on each section of `dataset`, and on the total."""
    outcomes, rows = _compute_outcomes(space, dataset), []
    for section, items in _list_sections(dataset):
        covered_items = items[~np.isnan(outcomes[items])]
        score = _replace_nan(_compute_score(dataset, covered_items, outcomes))
        rows.append(Score(dataset.name, section, score, len(covered_items), len(items)))
    return rows


def compare_models(spaces: Sequence[Space], dataset: Dataset, samples: int, seed: int) -> list[ComparedScore]:
    """Return the scores of `spaces` on `dataset`, with intervals from `samples` resamples and `seed`."""
    outcomes, rows = np.array([_compute_outcomes(space, dataset) for space in spaces]), []
    for section, items in _list_sections(dataset):
        is_covered = ~np.isnan(outcomes[:, items])
        common_items = items[is_covered.all(0)]
        scores = [_compute_score(dataset, common_items, model_outcomes) for model_outcomes in outcomes]
        resampled_scores = _resample_scores(dataset, common_items, outcomes, samples, seed)
        for index, space in enumerate(spaces):
            interval = compute_interval(resampled_scores[index])
            difference, difference_interval = None, Interval()
            if index > 0:
                difference = _replace_nan(scores[index] - scores[0])
                difference_interval = compute_interval(resampled_scores[index] - resampled_scores[0])
            rows.append(
                ComparedScore(
                    dataset=dataset.name,
                    section=section,
                    model=space.name,
                    score=_replace_nan(scores[index]),
                    low=interval.low,
                    high=interval.high,
                    difference=difference,
                    difference_low=difference_interval.low,
                    difference_high=difference_interval.high,
                    common=len(common_items),
                    covered=int(is_covered[index].sum()),
                    total=len(items),
                )
            )
    return rows


def _list_sections(dataset: Dataset) -> list[tuple[str, np.ndarray]]:
    """Return the name and item indices of each section of `dataset`, followed by "total" with all items."""
    items_by_section: dict[str, list[int]] = {}
    for index, section in enumerate(dataset.sections):
        if section is not None:
            items_by_section.setdefault(section, []).append(index)
    sections = [(name, np.array(items)) for name, items in items_by_section.items()]
    return [*sections, ("total", np.arange(len(dataset.items)))]


def _compute_outcomes(space: Space, dataset: Dataset) -> np.ndarray:
    """Return each item's cosine in `space`, or 1 if its analogy is correct, else 0. NaN if uncovered."""
    folded_words = {
        word: space.normalise_word(normalise_unicode("NFC", word)).upper()
        for word in {word for item in dataset.items for word in item}
    }
    rows_by_word: dict[str, list[int]] = {word: [] for word in folded_words.values()}
    for row, word in enumerate(space.get_words()):
        if (word_rows := rows_by_word.get(word.upper())) is not None:
            word_rows.append(row)
    outcomes = np.full(len(dataset.items), np.nan)
    items = [[folded_words[word] for word in item] for item in dataset.items]
    covered = [index for index, item in enumerate(items) if all(rows_by_word[word] for word in item)]
    if not covered:
        log_warning(
            f"the model {space.name!r} covers 0 of {len(items):,} items of {dataset.name}, so it has no score"
        )
    elif dataset.scores is None:
        outcomes[covered] = _check_analogies(space, [items[index] for index in covered], rows_by_word)
    else:
        rows = sorted({rows_by_word[word][0] for index in covered for word in items[index]})
        keys_by_row = dict(zip(rows, space.get_words_by_row(rows), strict=True))
        for index in covered:
            first_key, second_key = (keys_by_row[rows_by_word[word][0]] for word in items[index])
            # As in gensim, a zero vector has a similarity of 0.
            outcomes[index] = space.compute_key_cosine(first_key, second_key) or 0.0
    return outcomes


def _check_analogies(
    space: Space, questions: list[list[str]], rows_by_word: dict[str, list[int]]
) -> np.ndarray:
    """Return whether 3CosAdd in `space` answers each of `questions` (a, b, c, expected word) correctly.

    `rows_by_word` has the rows of each case-folded word. A test set has few distinct words, so their cosines
    with the vocabulary are computed once, and a question's scores are a sum of three rows of those.
    """
    inputs = [(a, b, c) for a, b, c, _ in questions]
    input_words = dict.fromkeys(word for triple in inputs for word in triple)
    indices_by_word = {word: index for index, word in enumerate(input_words)}
    input_indices = np.array([[indices_by_word[word] for word in triple] for triple in inputs]).T
    ab_indices, c_indices = input_indices[:2], input_indices[2]
    groups = []  # questions with the same a and b share the sum of those two rows
    for group in np.array_split(np.lexsort(ab_indices), len(questions) // _QUESTIONS_PER_GROUP + 1):
        groups.append((group, *np.unique(ab_indices[:, group], axis=1, return_inverse=True)))
    input_index_by_row = np.full(space.size, -1)
    for word, index in indices_by_word.items():
        input_index_by_row[rows_by_word[word]] = index
    best_scores, answer_rows = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1)

    def get_unit_vector(word: str) -> np.ndarray:
        vector = space.get_vector(rows_by_word[word][0])
        return vector if (unit := vector_math.normalise_vector(vector)) is None else unit

    for rows, cosines in space.iterate_cosines(map(get_unit_vector, input_words), None):
        if not len(rows):
            continue
        positive = np.ascontiguousarray(cosines, np.float32)
        negative = -positive
        input_columns = np.flatnonzero(input_index_by_row[rows] >= 0)
        input_cells = (input_index_by_row[rows[input_columns]], input_columns)
        positive[input_cells] = negative[input_cells] = -np.inf  # an input word is never the answer
        max_cosines, batch_size = positive.max(1), max(1, _SCORES_PER_BATCH // len(rows))
        for group, (a_indices, b_indices), pair_indices in groups:
            offsets = positive[b_indices] + negative[a_indices]
            upper_bounds = offsets.max(1)[pair_indices] + max_cosines[c_indices[group]]
            candidates = np.flatnonzero(upper_bounds > best_scores[group])
            for start in range(0, len(candidates), batch_size):
                batch = candidates[start : start + batch_size]
                scores, question_indices = offsets.take(pair_indices[batch], 0), group[batch]
                scores += positive.take(c_indices[question_indices], 0)
                columns = scores.argmax(1)
                max_scores = scores[np.arange(len(batch)), columns]
                is_better = max_scores > best_scores[question_indices]
                best_scores[question_indices[is_better]] = max_scores[is_better]
                answer_rows[question_indices[is_better]] = rows[columns[is_better]]
    answers = zip(answer_rows.tolist(), questions, strict=True)
    return np.array([row in rows_by_word[expected_word] for row, (*_, expected_word) in answers])


def _compute_score(dataset: Dataset, items: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the score of `outcomes` on the `items` of `dataset`, or NaN if it is undefined."""
    return _compute_weighted_scores(dataset, items, outcomes, np.ones((1, len(items)))).item()


def _compute_weighted_scores(
    dataset: Dataset, items: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the score of `outcomes` under each row of `weights`, the multiplicities of `items`."""
    if not len(items):
        return np.full(len(weights), np.nan)
    if dataset.scores is None:
        return weights @ outcomes[items] / weights.sum(1)
    gold_ranks = _compute_centred_ranks(np.array(dataset.scores)[items], weights)
    model_ranks = _compute_centred_ranks(outcomes[items], weights)
    denominators = np.sqrt((weights * gold_ranks**2).sum(1) * (weights * model_ranks**2).sum(1))
    return (weights * gold_ranks * model_ranks).sum(1) / np.where(denominators > 0, denominators, np.nan)


def _compute_centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ranks of `values` minus their mean, under each row of `weights`. Ties are averaged."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    group_weights = np.add.reduceat(weights[:, np.argsort(groups)], np.cumsum(sizes) - sizes, axis=1)
    return (group_weights.cumsum(1) - group_weights / 2 - group_weights.sum(1, keepdims=True) / 2)[:, groups]


def _resample_scores(
    dataset: Dataset, items: np.ndarray, outcomes: np.ndarray, samples: int, seed: int
) -> np.ndarray:
    """Return the scores of each model's row of `outcomes` on the same `samples` resamples of `items`.

    Analogies with the same c and expected word have correlated outcomes, so they are drawn as one cluster.
    """
    labels = [item if dataset.scores else dataset.items[item][2:] for item in items.tolist()]
    clusters_by_label = {label: cluster for cluster, label in enumerate(dict.fromkeys(labels))}
    cluster_count = len(clusters_by_label)
    if cluster_count < 2:
        return np.full((len(outcomes), 1), np.nan)
    clusters = np.array([clusters_by_label[label] for label in labels])
    generator, probabilities = np.random.default_rng(seed), np.full(cluster_count, 1 / cluster_count)
    block_size, blocks = max(1, _WEIGHTS_PER_BLOCK // len(items)), []
    for start in range(0, samples, block_size):
        cluster_weights = generator.multinomial(
            cluster_count, probabilities, min(block_size, samples - start)
        )
        weights = cluster_weights.astype(float).take(clusters, 1)
        blocks.append([_compute_weighted_scores(dataset, items, row, weights) for row in outcomes])
    return np.concatenate(blocks, axis=1)


def _replace_nan(value: float) -> float | None:
    """Return `value`, or None if it is NaN."""
    return None if np.isnan(value) else value
