"""Comparison of sub-corpora or embeddings, bootstrap intervals, and evaluation on test sets."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lexstore.api.parameters import FilePath, validate_optional_integer
from lexstore.common.errors import InputError
from lexstore.common.limits import validate_integer
from lexstore.common.results import Table
from lexstore.common.system.memory import MemoryBudget
from lexstore.query.models.model import Model
from lexstore.query.models.model_cache import ModelCache
from lexstore.store.metadata.document_filter import DocumentFilter

if TYPE_CHECKING:
    from lexstore.query.analysis.resampling import StableNeighbour, StableSimilarity


def compare_operands(
    model_cache: ModelCache,
    a: str,
    b: str,
    word: str | None,
    *,
    topn: int | None,
    min_count: int,
    memory: int | str | None,
) -> Table[Any]:
    """Compare `a` and `b`, each an embedding's name or an SQL condition. See `Store.compare`."""
    from lexstore.query.analysis import comparison, operands

    topn = validate_optional_integer("topn", topn)
    min_count = validate_integer("min_count", min_count)
    if not all(isinstance(argument, str) for argument in (a, b, word or "")):
        raise InputError("compare takes strings: two embeddings' names or conditions, and optionally a word")
    budget, database = MemoryBudget(memory), model_cache.database
    with database.read() as connection, ExitStack() as stack:

        @cache
        def get_scratch_directory() -> Path:
            return stack.enter_context(database.open_scratch_directory())

        def resolve_operand(name_or_condition: str) -> operands.Operand:
            if operands.is_model_name(connection, name_or_condition):
                return operands.load_operand(connection, Model(model_cache, name_or_condition, guess=None))
            document_filter = DocumentFilter.from_sql(name_or_condition)
            return operands.train_operand(
                connection, document_filter, get_scratch_directory(), budget, min_count
            )

        operand_a, operand_b = resolve_operand(a), resolve_operand(b)
        if word is not None:
            neighbour_count = topn or len(operand_a.words)
            return comparison.compare_neighbours(connection, operand_a, operand_b, word, neighbour_count)
        matrices = [operand_a.vectors, operand_b.vectors]
        if operands.have_different_documents(operand_a, operand_b):
            matrices = [
                operands.train_without_families(connection, operand, get_scratch_directory(), budget)
                for operand in (operand_a, operand_b)
            ]
        return comparison.rank_changes(connection, operand_a, operand_b, matrices, topn, min_count)


def bootstrap_similarity(
    model_cache: ModelCache, a: str, b: str, *, samples: int, model_name: str | None, seed: int
) -> "Table[StableSimilarity]":
    """Return the similarity of `a` and `b` in `model_name`, with an interval from `samples` resamples."""
    from lexstore.query.analysis.resampling import Bootstrap

    with model_cache.database.read() as connection:
        model = Model(model_cache, model_name, guess=None)
        return Bootstrap(connection, model, samples, seed).resample_similarity(a, b)


def bootstrap_neighbours(
    model_cache: ModelCache,
    word: str,
    *,
    samples: int,
    topn: int,
    model_name: str | None,
    seed: int,
    search_options: Mapping[str, Any],
) -> "Table[StableNeighbour]":
    """Return `topn` neighbours of `word` in `model_name`, with intervals from `samples` resamples.

    `search_options` are keyword arguments of `Model.most_similar`.
    """
    from lexstore.query.analysis.resampling import EXTRA_CANDIDATE_COUNT, MAX_NEIGHBOURS, Bootstrap

    try:
        topn = validate_integer("topn", topn, 1, MAX_NEIGHBOURS)
    except InputError as error:
        raise InputError(f"with a bootstrap, {error}") from None
    with model_cache.database.read() as connection:
        model = Model(model_cache, model_name, guess=None, exact_keys=False)
        bootstrap = Bootstrap(connection, model, samples, seed)
        candidates = model.most_similar(word, topn=topn + max(EXTRA_CANDIDATE_COUNT, topn), **search_options)
        return bootstrap.resample_neighbours(word, candidates, topn)


def evaluate_models(
    model_cache: ModelCache,
    dataset_sources: Sequence[FilePath],
    model: str | Sequence[str] | None,
    samples: int | None,
    seed: int = 1,
) -> Table[Any]:
    """Score `model`, one name or several, on the test sets `dataset_sources`. See `Store.evaluate`."""
    from lexstore.formats import test_sets
    from lexstore.query.analysis import evaluation

    model_names = [model] if model is None or isinstance(model, str) else list(model)
    if not dataset_sources or not model_names:
        raise InputError("name at least one test set and one model, as in evaluate('google', model='svd')")
    sample_count = validate_integer(
        "samples", evaluation.DEFAULT_SAMPLES if samples is None else samples, 1, evaluation.MAX_SAMPLES
    )
    seed = validate_integer("seed", seed, 0)
    datasets = [test_sets.read_dataset(source) for source in dataset_sources]
    with model_cache.database.read() as connection:
        spaces = [model_cache.get_space(connection, name) for name in model_names]
        baseline = spaces[0]
        if len(spaces) == 1 and samples is None:
            scores = [row for dataset in datasets for row in evaluation.score_model(baseline, dataset)]
            return Table(evaluation.Score._fields, scores, f"model: {baseline.name}")
        compared_scores = [
            row
            for dataset in datasets
            for row in evaluation.compare_models(spaces, dataset, sample_count, seed)
        ]
    caption = (
        f"95% intervals from {sample_count:,} resamples of the common items; differences from {baseline.name}"
    )
    return Table(evaluation.ComparedScore._fields, compared_scores, caption)
