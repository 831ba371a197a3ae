"""Joining strongly associated word sequences, such as "new york", into single tokens before training."""

import numpy as np

from lexstore.common.ngram_measures import compute_ngram_npmi
from lexstore.common.stream import TokenStream, TrainingCorpus
from lexstore.common.system.jit import compile_kernel
from lexstore.common.system.memory import MemoryBudget
from lexstore.embed import ngrams

_MIN_NPMI = 0.5
_MIN_PAIR_COUNT = 5  # a rarer pair's score is unreliable, whatever `min_count` is
_PASS_COUNT = 2  # each pass joins pairs, so a phrase has up to four words
_BLOCK_TOKENS = 1 << 18
_MARGIN = 2  # whether a token is joined depends on this many tokens on each side


def join_phrases(corpus: TrainingCorpus, budget: MemoryBudget, min_count: int) -> TrainingCorpus:
    """Return `corpus` with each strongly associated phrase as one token, joined with spaces.

    A phrase must occur `min_count` times. Counting keeps to `budget`. The new stream is a spill file in the
    directory of the old one.
    """
    joined = corpus
    for pass_index in range(_PASS_COUNT):
        previous = joined
        joined = _join_pairs(previous, budget, min_count, f"{corpus.stream.path.name}.{pass_index}")
        if previous is not corpus:
            previous.stream.path.unlink()
    return joined


def _join_pairs(
    corpus: TrainingCorpus, budget: MemoryBudget, min_count: int, file_name: str
) -> TrainingCorpus:
    """Run one pass of `join_phrases` on `corpus`, and write the new stream to `file_name`."""
    stream, first_new_id = corpus.stream, len(corpus.stream.frequency)
    pairs, scores = _find_associated_pairs(stream, budget, max(min_count, _MIN_PAIR_COUNT))
    first_ids, second_ids = pairs[:, 0], pairs[:, 1].copy()
    # Two pairs may form the same phrase, and so may an existing token: one spelling gets one id.
    id_by_phrase = _find_words_with_spaces(corpus, min_count)
    new_phrases: list[str] = []
    pair_ids = np.zeros(len(pairs), np.uint32)
    word_pairs = zip(corpus.get_words_by_id(first_ids), corpus.get_words_by_id(second_ids), strict=True)
    for index, word_pair in enumerate(word_pairs):
        if (phrase := " ".join(word_pair)) not in id_by_phrase:
            id_by_phrase[phrase] = first_new_id + len(new_phrases)
            new_phrases.append(phrase)
        pair_ids[index] = id_by_phrase[phrase]

    joined = TokenStream.create_empty(stream.path.with_name(file_name), first_new_id + len(new_phrases))
    starts = np.searchsorted(first_ids, np.arange(first_new_id + 1))
    for block in stream.iterate_blocks(_BLOCK_TOKENS, _MARGIN):
        joined.append(_join_block(block, starts, second_ids, scores, pair_ids))

    def get_words_by_id(word_ids: np.ndarray) -> list[str]:
        old_words = iter(corpus.get_words_by_id(word_ids[word_ids < first_new_id]))
        return [
            next(old_words) if word_id < first_new_id else new_phrases[word_id - first_new_id]
            for word_id in word_ids.tolist()
        ]

    return TrainingCorpus(joined, get_words_by_id)


def _find_associated_pairs(
    stream: TokenStream, budget: MemoryBudget, min_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted id pairs in `stream` that reach `min_count` and `_MIN_NPMI`, and their NPMI."""
    token_count = int(stream.frequency.sum())
    counter = ngrams.NgramCounter(lambda: stream.iterate_blocks(_BLOCK_TOKENS), token_count, 2, budget)
    pair_blocks, score_blocks = [], []
    for pairs, counts in counter.iterate_frequent_ngrams(min_count):
        scores = compute_ngram_npmi(counts, stream.frequency[pairs], token_count)
        pair_blocks.append(pairs[scores >= _MIN_NPMI])
        score_blocks.append(scores[scores >= _MIN_NPMI])
    pairs = np.concatenate(pair_blocks)
    order = np.lexsort(pairs.T[::-1])
    return pairs[order], np.concatenate(score_blocks)[order]


def _find_words_with_spaces(corpus: TrainingCorpus, min_count: int) -> dict[str, int]:
    """Return the id of each word of `corpus` that contains a space and occurs at least `min_count` times."""
    word_ids, batch_size = np.flatnonzero(corpus.stream.frequency >= min_count), _BLOCK_TOKENS // 8
    id_by_word: dict[str, int] = {}
    for start in range(0, len(word_ids), batch_size):
        batch_ids = word_ids[start : start + batch_size]
        items = zip(corpus.get_words_by_id(batch_ids), batch_ids.tolist(), strict=True)
        id_by_word |= {word: word_id for word, word_id in items if " " in word}
    return id_by_word


@compile_kernel
def _join_block(
    block: np.ndarray, starts: np.ndarray, second_ids: np.ndarray, scores: np.ndarray, pair_ids: np.ndarray
) -> np.ndarray:
    """Return `block` without its margins, with each pair joined that no overlapping pair outscores.

    Pairs that start with word w are at `starts[w] : starts[w + 1]` in `second_ids`, `scores` and `pair_ids`.
    """
    block_scores, block_pair_ids = np.zeros(len(block)), np.zeros(len(block), np.uint32)
    for i in range(len(block) - 1):
        low, end = starts[block[i]], starts[block[i] + 1]
        high = end
        while low < high:
            middle = (low + high) >> 1
            if second_ids[middle] < block[i + 1]:
                low = middle + 1
            else:
                high = middle
        if low < end and second_ids[low] == block[i + 1]:
            block_scores[i], block_pair_ids[i] = scores[low], pair_ids[low]
    tokens, token_count = np.empty(len(block), np.uint32), 0
    for i in range(_MARGIN, len(block) - _MARGIN):
        is_phrase_end = block_scores[i - 2] < block_scores[i - 1] >= block_scores[i]
        if not is_phrase_end:
            is_phrase_start = block_scores[i - 1] < block_scores[i] >= block_scores[i + 1]
            tokens[token_count] = block_pair_ids[i] if is_phrase_start else block[i]
            token_count += 1
    return tokens[:token_count]
