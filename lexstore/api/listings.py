"""Tables that describe a store: its summary, its words and its embeddings."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection

from lexstore.api.parameters import validate_optional_integer
from lexstore.api.results import InfoRow, ModelInfo, ModelWord, WordFrequency
from lexstore.common.results import Table
from lexstore.query.models.model_cache import ModelCache
from lexstore.store import properties
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import catalog, keys


def describe_store(database: Database) -> Table[InfoRow]:
    """Return the size, the settings and the embeddings of `database`, as names and values."""
    with database.read() as connection:
        totals, settings = properties.get_totals(connection), properties.get_settings(connection)
        values_by_name = {
            "path": str(database.path),
            "bytes": database.path.stat().st_size,
            "documents": totals.documents,
            "tokens": totals.tokens,
            "words": totals.words,
            "pairs": totals.pairs,
            **(asdict(settings) if settings else {}),
            "default model": catalog.get_default_name(connection),
        }
        for embedding in catalog.list_embeddings(connection):
            description = f"{embedding.method}, {embedding.size:,} x {embedding.dimension:,}"
            if catalog.has_corpus_changed(connection, embedding):
                description += ", from an earlier corpus"
            values_by_name[f"model {embedding.name}"] = description
    return Table(InfoRow._fields, map(InfoRow._make, values_by_name.items()))


def list_words(
    model_cache: ModelCache, topn: int | None, model_name: str | None, condition: str | None
) -> Table[Any]:
    """Return the first `topn` words that meet the SQL `condition`, from `model_name` or else the corpus."""
    limit = validate_optional_integer("topn", topn, minimum=0)
    with model_cache.database.read() as connection:
        embedding = None
        if model_name is not None or _has_only_embeddings(connection):
            embedding = model_cache.get_space(connection, model_name).embedding
        rows = keys.list_most_frequent_keys(connection, embedding, condition, limit)
    if embedding is None:
        return Table(WordFrequency._fields, (WordFrequency._make(values) for _, *values in rows))
    return Table(ModelWord._fields, map(ModelWord._make, rows), f"model: {embedding.name}")


def list_models(database: Database) -> Table[ModelInfo]:
    """Return one row for each embedding in `database`, oldest first."""
    with database.read() as connection:
        default_name = catalog.get_default_name(connection)
        rows = [
            ModelInfo(
                name=embedding.name,
                method=embedding.method,
                words=embedding.size,
                dimension=embedding.dimension,
                default=embedding.name == default_name,
                corpus=_get_corpus_status(connection, embedding),
                created=embedding.created,
                parameters=embedding.parameters,
            )
            for embedding in catalog.list_embeddings(connection)
        ]
    return Table(ModelInfo._fields, rows, f"default model: {default_name}")


def _has_only_embeddings(connection: Connection) -> bool:
    """Return whether the store has an embedding but no corpus."""
    return properties.get_settings(connection) is None and bool(catalog.list_embeddings(connection))


def _get_corpus_status(connection: Connection, embedding: catalog.Embedding) -> str | None:
    """Return `ModelInfo.corpus` for `embedding`."""
    if embedding.corpus_state is None:
        return None
    return "changed" if catalog.has_corpus_changed(connection, embedding) else "current"
