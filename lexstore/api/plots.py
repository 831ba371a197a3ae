"""The plot of evaluation scores, which combines `evaluate` with a figure."""

from collections.abc import Iterable
from typing import Any

from lexstore.api.analysis import evaluate_models
from lexstore.api.parameters import FilePath, convert_to_list
from lexstore.common.results import Table
from lexstore.query.analysis.evaluation import DEFAULT_SAMPLES
from lexstore.query.models.model_cache import ModelCache
from lexstore.query.plots import drawing, figures
from lexstore.store.embeddings import catalog


def plot_scores(
    model_cache: ModelCache,
    datasets: FilePath | Iterable[FilePath],
    path: FilePath,
    models: str | Iterable[str] | None,
) -> Table[Any]:
    """Plot the total scores of `models` (or all embeddings) on `datasets` to `path`, and return them."""
    drawing.get_image_format(path)  # rejects an unsupported extension before the evaluation
    with model_cache.database.read() as connection:
        if models:
            model_names = convert_to_list(models)
        else:
            model_names = [embedding.name for embedding in catalog.list_embeddings(connection)]
        scores = evaluate_models(model_cache, convert_to_list(datasets), model_names or None, DEFAULT_SAMPLES)
    total_scores = Table(scores.columns, (row for row in scores if row.section == "total"), scores.caption)
    figures.plot_scores(total_scores, path)
    return total_scores
