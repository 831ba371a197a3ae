"""Removing documents and recounting pairs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.api.results import ChangeSummary
from lexstore.api.stale_embeddings import warn_about_stale_embeddings
from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.tokeniser import normalise_unicode
from lexstore.ingest.executors import open_executor
from lexstore.ingest.source_names import get_source_name, normalise_stored_names
from lexstore.ingest.updating import CorpusUpdate
from lexstore.store import properties
from lexstore.store.corpus import documents
from lexstore.store.corpus.sources import are_file_versions
from lexstore.store.database.transactions import Database
from lexstore.store.metadata import selection
from lexstore.store.metadata.document_filter import DocumentFilter


def remove_documents(
    database: Database, names: Sequence[str], document_filter: DocumentFilter | None, memory: int | str | None
) -> ChangeSummary:
    """Remove the documents in `names`, or those that match `document_filter`, within the `memory` budget."""
    if bool(names) == (document_filter is not None):
        raise InputError(
            f"say which documents to remove: give their names or {format_argument('where')}, not both"
        )
    budget = MemoryBudget(memory)
    with open_executor(None, None) as executor, database.write() as connection:
        settings = properties.require_stream(connection)
        if document_filter is None:
            document_ids = _resolve_document_names(connection, database.path, names)
        else:
            document_ids = selection.require_documents(
                connection, document_filter, ", so nothing was removed"
            )
        update = CorpusUpdate(connection, settings, database.work_directory, executor, budget)
        update.remove_documents(document_ids)
        update.finish_update()
        warn_about_stale_embeddings(connection, document_ids)
        return ChangeSummary.from_totals(properties.get_totals(connection), removed=len(document_ids))


def recount_pairs(
    database: Database, window: int | None, prune: int | None, memory: int | str | None
) -> ChangeSummary:
    """Count all pairs again within the `memory` budget. A `window` or `prune` of None keeps the store's."""
    arguments: dict[str, Any] = {"window": window, "prune": prune}
    new_settings = {name: value for name, value in arguments.items() if value is not None}
    budget = MemoryBudget(memory)
    with open_executor(None, None) as executor, database.write() as connection:
        settings = replace(properties.require_stream(connection), **new_settings)
        update = CorpusUpdate(connection, settings, database.work_directory, executor, budget)
        update.recount_pairs(reselect_vocabulary=True)
        update.finish_update()
        totals = properties.get_totals(connection)
        return ChangeSummary.from_totals(totals, unchanged=totals.documents)


def _resolve_document_names(connection: Connection, store_path: Path, names: Sequence[str]) -> np.ndarray:
    """Return the sorted ids of the documents in `names`: document names, or paths of ingested files."""
    normalise_stored_names(connection, store_path)
    unicode_forms_by_name = {
        name: (name, normalise_unicode("NFC", name), normalise_unicode("NFD", name))
        for name in map(str, names)
    }
    all_forms = list(chain(*unicode_forms_by_name.values()))
    ids_by_stored_name: dict[str, list[int]] = defaultdict(list)
    for document_id, stored_name in documents.find_by_names(connection, all_forms):
        ids_by_stored_name[stored_name].append(document_id)
    document_ids: list[int] = []
    for name, forms in unicode_forms_by_name.items():
        ids_with_name = next((ids_by_stored_name[form] for form in forms if form in ids_by_stored_name), [])
        document_ids += _resolve_document_name(connection, store_path, name, ids_with_name)
    return np.unique(document_ids)


def _resolve_document_name(
    connection: Connection, store_path: Path, name: str, ids_with_name: list[int]
) -> list[int]:
    """Return `ids_with_name`, or else the ids of the documents of the file at the path `name`.

    Raise `InputError` if `name` is ambiguous or matches nothing.
    """
    # The versions of an overwritten file that `append` retained share its name, and are removed together.
    if len(ids_with_name) > 1 and not are_file_versions(connection, ids_with_name):
        raise InputError(
            f"several documents are named {name}: use {format_argument('where', 'documents.id = N')}, "
            f"with N from {ids_with_name[:10]}"
        )
    source_id = documents.find_source(connection, get_source_name(Path(name).resolve(), store_path))
    ids_at_path = (
        [] if source_id is None else documents.list_source_documents(connection, [source_id]).tolist()
    )
    if ids_with_name and ids_at_path and ids_with_name[0] not in ids_at_path:
        raise InputError(f"{name} is one document's name and another's path: give the whole path")
    if ids_with_name or ids_at_path:
        return ids_with_name or ids_at_path
    similar_names = " or ".join(documents.find_similar_names(connection, Path(name).stem))
    hint = f"did you mean {similar_names}?" if similar_names else "the table documents lists the names"
    raise InputError(f"no document is named {name}, so nothing was removed: {hint}")
