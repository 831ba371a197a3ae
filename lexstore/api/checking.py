"""The integrity check of a whole store."""

from sqlalchemy import Connection

from lexstore.api.results import CheckResult
from lexstore.common.results import Table
from lexstore.common.system.memory import MemoryBudget
from lexstore.ingest.executors import open_executor
from lexstore.ingest.integrity import find_corpus_errors
from lexstore.query.index import cache, embedding_index
from lexstore.store import properties
from lexstore.store.database import audit
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import catalog


def check_store(database: Database, memory: int | str | None) -> Table[CheckResult]:
    """Verify the file, the counts and each embedding of `database`, within the `memory` budget."""
    database.checkpoint_log()
    budget = MemoryBudget(memory)
    with database.read() as connection:
        file_error = audit.find_file_error(connection)
        rows = [CheckResult("file", not file_error, file_error)]
        settings = properties.get_settings(connection)
        if not file_error and settings and not properties.get_property(connection, "shared", False):
            with open_executor(None, None) as executor, database.open_scratch_directory() as directory:
                errors = find_corpus_errors(connection, settings, directory, executor, budget)
                rows += [CheckResult(part, not error, error) for part, error in errors]
        embeddings = [] if file_error else catalog.list_embeddings(connection)
        # This deletes the cached norms of the sparse models, which cost as much to verify as to recompute.
        cache.delete_stale_caches(database.path, map(embedding_index.get_cache_key, embeddings))
        rows += [_check_embedding(database, connection, embedding, budget) for embedding in embeddings]
    return Table(CheckResult._fields, rows)


def _check_embedding(
    database: Database, connection: Connection, embedding: catalog.Embedding, budget: MemoryBudget
) -> CheckResult:
    """Verify the vectors of `embedding` and, if they are valid, its index."""
    error = audit.find_vectors_error(connection, embedding)
    detail = error or f"index: {embedding_index.verify_index(database, embedding, budget)}"
    return CheckResult(f"embedding {embedding.name}", not error, detail)
