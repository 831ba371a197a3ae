"""Sub-corpora: the documents that match a filter, or those that an embedding was trained on."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import UnknownWordError
from lexstore.common.formatting import format_count
from lexstore.common.warning_log import log_warning
from lexstore.query.corpus import occurrences
from lexstore.store import properties
from lexstore.store.corpus.words import Word
from lexstore.store.embeddings import arrays
from lexstore.store.embeddings.catalog import Embedding
from lexstore.store.metadata import selection
from lexstore.store.metadata.document_filter import DocumentFilter

_ALL_DOCUMENTS = DocumentFilter.from_sql("1")


class Subcorpus(NamedTuple):
    """A fixed, hashable set of documents, by default the whole corpus.

    `document_filter` or `embedding_name` records how the documents were selected, for error messages.
    """

    packed_ids: bytes | None = None
    document_filter: DocumentFilter | None = None
    embedding_name: str | None = None

    @property
    def ids(self) -> np.ndarray | None:
        """The sorted document ids, or None for all documents."""
        return None if self.packed_ids is None else np.frombuffer(self.packed_ids, np.int64)

    def create_absent_error(self, phrase: list[Word]) -> UnknownWordError:
        """Return the error for a `phrase` of one or more words that does not occur in these documents."""
        if self.embedding_name is None:
            return occurrences.create_absent_error(phrase, self.document_filter)
        text = occurrences.join_words(phrase)
        return UnknownWordError(
            f"{text!r} is in none of the stored documents that {self.embedding_name!r} was built from: "
            f"embed again, or use {format_argument('model', 'ppmi')}",
            text,
        )


def select_documents(connection: Connection, document_filter: DocumentFilter | None) -> Subcorpus:
    """Return the documents that currently match `document_filter`, or the whole corpus if it is None."""
    document_ids = selection.select_document_ids(connection, document_filter)
    return Subcorpus() if document_ids is None else Subcorpus(document_ids.tobytes(), document_filter)


def get_training_documents(connection: Connection, embedding: Embedding | None) -> Subcorpus:
    """Return the remaining documents that `embedding` was trained on, whatever its filter matches now."""
    if embedding is None or embedding.last_document_id is None:  # imported, or in a store without documents
        return Subcorpus()
    training_ids = arrays.read_array(connection, embedding.id, "documents")
    totals = properties.get_totals(connection)
    has_text_changed = embedding.corpus_state not in (None, totals.state)  # the state ignores metadata
    if training_ids is None and not has_text_changed:  # the same texts, though a renamed file's have new ids
        return Subcorpus()
    stored_ids = selection.find_matching_documents(connection, _ALL_DOCUMENTS)
    if training_ids is None:
        document_ids = stored_ids[stored_ids <= embedding.last_document_id]
    else:
        document_ids = stored_ids[np.isin(stored_ids, training_ids)]
        if not has_text_changed and (missing_count := len(training_ids) - len(document_ids)):
            log_warning(
                f"left out {format_count(missing_count, 'document')} that {embedding.name!r} was built from, "
                f"since renamed or ingested again: run {format_method('embed')} again"
            )
    if len(document_ids) == totals.documents:
        return Subcorpus()
    return Subcorpus(document_ids.tobytes(), embedding_name=embedding.name)


def get_training_document_ids(connection: Connection, embedding: Embedding | None) -> np.ndarray:
    """Return the ids of the training documents of `embedding`, or of all documents if it is None."""
    document_ids = get_training_documents(connection, embedding).ids
    if document_ids is None:
        return selection.find_matching_documents(connection, _ALL_DOCUMENTS)
    return document_ids
