"""`ingest`, `embed`, and `build`, which is both in one transaction."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from lexstore.api.results import ChangeSummary
from lexstore.api.stale_embeddings import warn_about_stale_embeddings
from lexstore.common.errors import BudgetError
from lexstore.common.options import select_options
from lexstore.common.system.memory import MemoryBudget
from lexstore.embed.job import EmbedJob, Snapshot
from lexstore.embed.options import EmbedOptions
from lexstore.ingest.options import IngestOptions
from lexstore.query.index import embedding_index
from lexstore.query.models.model_cache import ModelCache
from lexstore.store import properties
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import catalog


def build_store(
    model_cache: ModelCache,
    sources: Sequence[Any],
    ingest_options: IngestOptions,
    embed_options: EmbedOptions,
) -> str:
    """Ingest `sources` and embed the corpus in one transaction. Return the name of the embedding."""
    from lexstore.ingest.executors import open_executor
    from lexstore.ingest.job import IngestJob

    database, budget = model_cache.database, MemoryBudget(ingest_options.memory)
    embed_job = EmbedJob(embed_options)
    with database.write() as connection:
        embed_job.check_name(connection)
        ingest_job = IngestJob(sources, database.path, ingest_options, budget)
        with open_executor(ingest_options.workers, ingest_options.scheduler) as executor:
            # Stage: read and tokenise the sources into spill files.
            staged = ingest_job.stage_sources(connection, database.work_directory, executor)

            # Write the counts and, if the staged documents are the whole corpus, train concurrently.
            if staged.is_whole_corpus and embed_job.can_train_during_ingest:
                # A budget that fits only one stage at a time postpones training until the write has ended.
                with staged.write_in_background(), suppress(BudgetError):
                    embed_job.train(staged.get_training_corpus(), budget)
            else:
                staged.write_documents()
            result = staged.finish_ingest()
        del staged, ingest_job  # frees the vocabulary before any training below
        warn_about_stale_embeddings(connection, result.outgoing_ids, excluded_name=embed_job.name)

        # Commit: store the embedding. The snapshot has a corpus only if the job has not been trained yet.
        if snapshot := embed_job.take_snapshot(connection, database.work_directory, budget):
            if snapshot.corpus:
                embed_job.train(snapshot.corpus, budget)
            _store_embedding(connection, embed_job, snapshot, budget)
    model_cache.build_index(embed_job.name, budget)  # if this is interrupted, the first query builds it
    return embed_job.name


def ingest_sources(database: Database, sources: Sequence[Any], options: IngestOptions) -> ChangeSummary:
    """Bring the corpus in `database` up to date with `sources`, in one transaction."""
    from lexstore.ingest.executors import open_executor
    from lexstore.ingest.job import IngestJob

    job = IngestJob(sources, database.path, options, MemoryBudget(options.memory))
    with open_executor(options.workers, options.scheduler) as executor, database.write() as connection:
        staged = job.stage_sources(connection, database.work_directory, executor)
        staged.write_documents()
        result = staged.finish_ingest()
        warn_about_stale_embeddings(connection, result.outgoing_ids)
        return ChangeSummary.from_totals(
            properties.get_totals(connection),
            added=result.added_count,
            replaced=result.replaced_count,
            unchanged=result.unchanged_count,
            removed=result.removed_count,
            relabelled=result.relabelled_count,
        )


def embed_corpus(model_cache: ModelCache, options: EmbedOptions) -> str:
    """Train, store and index the embedding that `options` describes, and return its name.

    `model_cache` provides the database. Training reads a snapshot, so the write lock is held only to store
    the result.
    """
    database, budget = model_cache.database, MemoryBudget(options.memory)
    job = EmbedJob(options)
    database.require_writable()
    with database.open_scratch_directory() as scratch_directory:
        with database.read() as connection:
            snapshot = job.take_snapshot(connection, scratch_directory, budget)
        if snapshot and snapshot.corpus:
            job.train(snapshot.corpus, budget)
    if snapshot:
        with database.write(wait=True) as connection:
            _store_embedding(connection, job, snapshot, budget)
    model_cache.build_index(job.name, budget)  # if this is interrupted, the first query builds it
    return job.name


def split_build_options(
    keywords: Mapping[str, Any], embed_overrides: Mapping[str, Any]
) -> tuple[IngestOptions, EmbedOptions]:
    """Return the options of both stages, given the `keywords` of `Store.build`.

    An option that both stages have goes to both, unless `embed_overrides` replaces it for the second.
    """
    ingest_keywords = select_options(IngestOptions, keywords)
    unknown_or_embed_only = {name: value for name, value in keywords.items() if name not in ingest_keywords}
    embed_keywords = {**select_options(EmbedOptions, keywords), **unknown_or_embed_only, **embed_overrides}
    return IngestOptions(**ingest_keywords), EmbedOptions.from_keywords(embed_keywords)


def _store_embedding(connection: Connection, job: EmbedJob, snapshot: Snapshot, budget: MemoryBudget) -> None:
    """Store the result of `job`, or raise `BudgetError` if its index could not be built within `budget`."""
    job.commit(connection, snapshot)
    embedding_index.require_index_memory(budget, catalog.get_embedding(connection, job.name))
