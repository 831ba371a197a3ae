"""Selecting documents by a `DocumentFilter`. The translator is imported on use, to keep start-up short."""

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.store.metadata.document_filter import DocumentFilter


def find_matching_documents(connection: Connection, document_filter: DocumentFilter) -> np.ndarray:
    """Return the sorted ids of the documents that match `document_filter`."""
    from lexstore.store.metadata.document_condition import DocumentCondition

    return DocumentCondition(connection, document_filter).select_ids()


def require_documents(
    connection: Connection, document_filter: DocumentFilter, error_suffix: str = ""
) -> np.ndarray:
    """Return the sorted ids of the documents that match `document_filter`.

    If there are none, raise `InputError` with `error_suffix` and the values of the filter's columns.
    """
    from lexstore.store.metadata.document_condition import DocumentCondition

    condition = DocumentCondition(connection, document_filter)
    document_ids = condition.select_ids()
    if not len(document_ids):
        detail = condition.describe_values() or "See the table 'documents'."
        message = f"no document meets the condition {str(document_filter)!r}{error_suffix}. {detail}"
        raise InputError(message.rstrip("."))
    return document_ids


def select_document_ids(connection: Connection, document_filter: DocumentFilter | None) -> np.ndarray | None:
    """Return `require_documents` for `document_filter`, or None, meaning all documents, if it is None."""
    return None if document_filter is None else require_documents(connection, document_filter)
