"""Reading a store's co-occurrence counts for export."""

from typing import Any

from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.formats.counts.scipy_matrix import build_sparse_array
from lexstore.formats.counts.spec import CountExport
from lexstore.store import properties
from lexstore.store.corpus import ranked


def read_counts(connection: Connection) -> CountExport:
    """Return the words of the store at `connection`, and its pairs as a stream of blocks."""
    if properties.get_settings(connection) is None:
        raise StoreError(
            f"this store has no corpus, and so no counts: add one with {format_method('ingest')}"
        )
    vocabulary = ranked.list_ranked_words(connection)
    return CountExport(
        [word.word for word in vocabulary], ranked.iterate_ranked_pairs(connection, vocabulary)
    )


def build_count_matrix(connection: Connection) -> tuple[Any, list[str]]:
    """Return the counts at `connection` as a sparse array, and the word of each row, most frequent first."""
    export = read_counts(connection)
    return build_sparse_array(export), export.words
