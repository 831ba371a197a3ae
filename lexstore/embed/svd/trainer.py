"""The default method: count contexts, factorise the counts, and smooth the vectors of each word family."""

from collections.abc import Callable, Mapping
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.progress import track_progress
from lexstore.common.stream import TokenStream, TrainingCorpus
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.common.system.threads import limit_blas_threads
from lexstore.common.warning_log import log_warning
from lexstore.embed.options import list_unsupported_options, resolve_parameter_values
from lexstore.embed.svd import affixes, counting, factorising, families, sampling, weighting
from lexstore.embed.svd.blocks import BLOCK_ROWS
from lexstore.embed.svd.sparse import ArrayFile
from lexstore.embed.trained import TrainingResult

MAX_CONTEXT_WORDS = 20_000  # the most frequent words serve as contexts
REFERENCE_CORPUS_TOKENS = 16_000_000  # the constants suit this size or more; a smaller corpus is noisier
_PARAMETER_NAMES = ("dim", "window", "min_count", "seed", "subwords", "workers")


class SvdTrainer:
    """The `Trainer` for svd."""

    def resolve_parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters of `train`: `options` validated, with defaults for those that are not set."""
        if unsupported_names := sorted(list_unsupported_options(options, _PARAMETER_NAMES)):
            raise InputError(
                f"{', '.join(unsupported_names)} cannot be set for method svd, "
                f"which takes {', '.join(_PARAMETER_NAMES)}"
            )
        parameters = resolve_parameter_values("svd", _PARAMETER_NAMES, options)
        if not isinstance(parameters["subwords"], bool):
            raise InputError(f"subwords must be true or false, not {parameters['subwords']!r}")
        return parameters

    def train(
        self, corpus: TrainingCorpus, budget: MemoryBudget, parameters: Mapping[str, Any]
    ) -> TrainingResult:
        """Return the vectors of `corpus`, trained with `parameters` within `budget`."""
        return _train_vectors(corpus, budget, **parameters)


SVD = SvdTrainer()


def _train_vectors(
    corpus: TrainingCorpus,
    budget: MemoryBudget,
    *,
    dim: int,
    window: int,
    min_count: int,
    seed: int,
    subwords: bool,
    workers: int,
) -> TrainingResult:
    """Embed the words seen `min_count` times or more. `workers` and `budget` do not change the result."""
    word_ids = np.flatnonzero(corpus.stream.frequency >= min_count)
    if not len(word_ids):
        raise InputError(
            f"no word is seen {format_count(min_count, 'time')} or more: "
            f"lower {format_argument('min_count')} or add text"
        )
    with budget.reserve_bytes(200 * len(word_ids)):  # for the words' strings, which are not yet read
        _compute_max_workers(budget, corpus.stream, len(word_ids), dim, subwords)
    word_ids, words, frequency = _sort_by_frequency(corpus, word_ids)
    workers = min(workers, _compute_max_workers(budget, corpus.stream, len(word_ids), dim, subwords))
    size_ratio = min(int(frequency.sum()) / REFERENCE_CORPUS_TOKENS, 1)
    keep_probabilities = weighting.compute_keep_probability(frequency)
    with limit_blas_threads(), track_progress("Embedding", 100, "%") as advance:
        pairs = affixes.find_pairs(words) if subwords else None
        word_hashes = sampling.hash_words(words)
        vectors, contexts = _factorise_counts(
            corpus.stream, word_ids, word_hashes, keep_probabilities, dim, window, seed, workers, advance
        )
        centre, whitening_matrix = factorising.whiten_vectors(vectors, size_ratio, workers)
        advance(4)
        if pairs is not None:
            vectors = families.smooth_family_vectors(vectors, frequency, pairs, size_ratio, workers)
    if vectors.shape[1] < dim:
        log_warning(f"the corpus is too small for {dim:,} dimensions: the vectors have {vectors.shape[1]:,}")
    arrays = {  # the keys are stored, and `ContextProjector` reads them
        "contexts": contexts,
        "survival": keep_probabilities[:MAX_CONTEXT_WORDS],
        "centre": centre,
        "stretch": whitening_matrix,
        "window": np.array([window]),
    }
    result = TrainingResult(words, frequency, vectors, arrays, output_transform="stretch")
    _drop_zero_vectors(result)
    return result


def _drop_zero_vectors(result: TrainingResult) -> None:
    """Remove from `result`, with a warning, the words that had no context and so have a zero vector."""
    keep_mask = np.asarray(result.vectors.any(axis=1))
    if not len(zero_rows := np.flatnonzero(~keep_mask)):
        return
    examples = format_list([repr(result.words[row][:40]) for row in zero_rows[:5]], len(zero_rows))
    log_warning(
        f"no vector for {format_count(len(zero_rows), 'word')} never seen beside a common word: {examples}"
    )
    result.words, result.frequency = list(compress(result.words, keep_mask)), result.frequency[keep_mask]
    result.vectors = _compact_rows(result.vectors, keep_mask)
    context_mask = keep_mask[:MAX_CONTEXT_WORDS]  # context column i is the word of row i
    result.arrays["contexts"] = result.arrays["contexts"][:, context_mask]
    result.arrays["survival"] = result.arrays["survival"][context_mask]


def _compact_rows(matrix: np.ndarray, keep_mask: np.ndarray) -> np.ndarray:
    """Return `matrix[keep_mask]`, computed in place, because a copy might exceed the memory budget."""
    rows = np.flatnonzero(keep_mask)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        matrix[start : start + len(block)] = matrix[block]
    return matrix[: len(rows)]


def _factorise_counts(
    stream: TokenStream,
    word_ids: np.ndarray,
    word_hashes: np.ndarray,
    keep_probabilities: np.ndarray,
    dim: int,
    window: int,
    seed: int,
    workers: int,
    advance: Callable[[float], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the unwhitened vectors of `word_ids`, and the context vectors that project counts onto them."""
    views = weighting.create_views(window)
    shape = counting.MatrixShape(len(word_ids), min(len(word_ids), MAX_CONTEXT_WORDS))
    with (
        TemporaryDirectory(dir=stream.path.parent) as temp_directory,
        Path(temp_directory, "counts").open("w+b") as file,
    ):
        spill_file = ArrayFile(file)
        token_files = counting.write_token_files(
            stream, word_ids, sampling.Subsampler(word_hashes, keep_probabilities), Path(temp_directory)
        )
        counts = [
            counting.count_contexts(
                token_files.get_file(view),
                view,
                shape,
                spill_file,
                workers,
                lambda step: advance(12 * step),
            )
            for view in views
        ]
        matrix = factorising.ScaledCountMatrix(views, counts, shape.column_count, workers)
        contexts = factorising.compute_context_vectors(
            matrix, word_hashes, dim, seed, lambda step: advance(42 * step)
        )
        scaled_contexts = matrix.scale_contexts(contexts)
        vectors = matrix.multiply_rows(contexts, shape.row_count)
        advance(12)
    return vectors, scaled_contexts


def _sort_by_frequency(
    corpus: TrainingCorpus, word_ids: np.ndarray
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return `word_ids`, their words and their frequencies in `corpus`, most frequent first.

    Ties are sorted by spelling, so that the order does not depend on which word has which id.
    """
    words, frequency = corpus.get_words_by_id(word_ids), corpus.stream.frequency[word_ids]
    order = np.array(sorted(range(len(words)), key=words.__getitem__))
    order = order[np.argsort(-frequency[order], kind="stable")]
    return word_ids[order], [words[index] for index in order.tolist()], frequency[order]


def _compute_max_workers(
    budget: MemoryBudget, stream: TokenStream, word_count: int, dim: int, subwords: bool
) -> int:
    """Return how many threads fit in `budget`. Raise `BudgetError` if not even one does."""
    basis_size = min(dim + factorising.OVERSAMPLING_DIMENSIONS, word_count, factorising.CORE_WORD_COUNT)
    vector_bytes = 4 * word_count * min(dim, basis_size)
    context_bytes = 4 * 3 * min(word_count, MAX_CONTEXT_WORDS) * basis_size
    segment_size = counting.compute_segment_size(word_count)
    stage_bytes = [
        5 * len(stream.frequency) + 3 * 8 * min(segment_size, stream.length),  # counting
        3 * context_bytes + 48 * basis_size**2,  # subspace iteration
        vector_bytes + 2 * context_bytes,  # projection
    ]
    if subwords:
        edge_bytes = max(vector_bytes + 400 * word_count, 700 * word_count)
        offset_bytes = 8 * affixes.MAX_RULE_COUNT * basis_size
        stage_bytes += [
            1400 * word_count,  # finding affix pairs
            vector_bytes + context_bytes // 2 + edge_bytes + offset_bytes,  # smoothing families
        ]
    shared_bytes = 96 * MB + 58 * word_count + max(stage_bytes)  # numba, scale factors and the largest stage
    thread_bytes = (
        32 * MB
        + 16 * basis_size * (basis_size + BLOCK_ROWS)
        + 12 * MAX_CONTEXT_WORDS * (stream.length // segment_size)
    )
    budget.require_bytes(
        shared_bytes + thread_bytes, f"{format_count(word_count, 'word')} in {format_count(dim, 'dimension')}"
    )
    return max(1, (budget.get_available_bytes() - shared_bytes) // thread_bytes)
