"""Which embeddings were trained on a selection that their stored condition may no longer make.

A stored condition is never run. It is only searched for the names of the columns that have changed.
"""

import re
from collections.abc import Iterable

from sqlalchemy import Connection

from lexstore.store import properties
from lexstore.store.bulk import fetch_rows, get_driver_connection
from lexstore.store.conditions.cells import fold_heading

_PROPERTY = "stale_selections"  # a list of embedding ids


def mark_stale_selections(connection: Connection, changed_headings: Iterable[str]) -> None:
    """Record the embeddings whose condition names one of `changed_headings`, or a name that has changed."""
    sql = "DELETE FROM properties WHERE name = 'has_renamed_documents'"
    has_renames = get_driver_connection(connection).execute(sql).rowcount > 0
    sql = """SELECT id, CAST(json_extract(parameters, '$.where') AS TEXT) AS condition FROM embeddings
             WHERE CASE WHEN json_valid(parameters) THEN condition IS NOT NULL END"""
    conditions = fetch_rows(connection, sql)
    if not conditions:
        return
    names = {fold_heading(heading) for heading in set(changed_headings)}
    patterns = [re.escape(name) for name in names]
    patterns += [r"metadata(?!\.)"] if names else []
    patterns += ["name", "source"] if has_renames else []
    if patterns:
        name_pattern = re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)")
        stale_ids = properties.get_property(connection, _PROPERTY, [])
        stale_ids = [
            embedding_id
            for embedding_id, condition in conditions
            if embedding_id in stale_ids or name_pattern.search(fold_heading(condition.replace('""', '"')))
        ]
        properties.set_property(connection, _PROPERTY, stale_ids)


def has_stale_selection(connection: Connection, embedding_id: int, last_document_id: int | None) -> bool:
    """Return whether the condition of embedding `embedding_id` may now select other documents.

    Documents after `last_document_id` were ingested again under other labels, even if the text is the same.
    """
    sql = """SELECT EXISTS (SELECT 1 FROM documents WHERE id > ?) OR EXISTS (SELECT 1 FROM metadata_changes)
                 OR EXISTS (SELECT 1 FROM properties WHERE name = 'has_renamed_documents')"""
    [(has_pending_changes,)] = fetch_rows(connection, sql, last_document_id)
    return bool(has_pending_changes) or embedding_id in properties.get_property(connection, _PROPERTY, [])
