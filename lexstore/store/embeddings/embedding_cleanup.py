"""Deleting from trained embeddings the words and phrases that the corpus no longer contains."""

import numpy as np
from sqlalchemy import Connection

from lexstore.common.formatting import format_count
from lexstore.common.stream import TokenStream
from lexstore.common.warning_log import log_warning
from lexstore.store import properties, schema, scrubbing
from lexstore.store.bulk import fetch_rows
from lexstore.store.corpus import phrase_counts
from lexstore.store.embeddings import arrays, buckets, catalog, embedding_subset, vectors
from lexstore.store.embeddings.catalog import Embedding

_BLOCK_TOKENS = 1 << 20


def delete_absent_words(connection: Connection, removed_stream: TokenStream | None = None) -> None:
    """Delete from every trained embedding the words and phrase keys that are not in the corpus.

    An embedding that loses rows gets a new identity, and one that loses all of them is dropped.
    `removed_stream`, the tokens of the documents just removed, limits the search to the phrases in it.
    """
    keep_masks = {}
    for embedding in catalog.list_embeddings(connection):
        if not catalog.has_corpus_changed(connection, embedding):
            continue
        keep_mask = compute_present_mask(connection, embedding, removed_stream)
        if not keep_mask.any():
            catalog.delete_embedding(connection, embedding)
            log_warning(f"dropped the embedding {embedding.name!r}: none of its words is left in the corpus")
        elif not keep_mask.all():
            _delete_dependent_rows(connection, embedding, keep_mask)
            catalog.record_deleted_rows(connection, embedding.id, size=int(keep_mask.sum()))
            keep_masks[embedding.id] = keep_mask
            deleted = format_count(int(np.count_nonzero(~keep_mask)), "key")
            log_warning(f"deleted {deleted} that the corpus no longer contains from {embedding.name!r}")
    if keep_masks:
        vectors.delete_rows(connection, keep_masks)


def clean_format_1_embeddings(connection: Connection) -> None:
    """Delete the absent words of a store that is being migrated, and the traces of dropped embeddings."""
    sql = """SELECT 1 FROM sqlite_sequence
             WHERE name = 'embeddings' AND seq > (SELECT count(*) FROM embeddings)"""
    if fetch_rows(connection, sql):
        scrubbing.rewrite_table(connection, schema.vectors)
    delete_absent_words(connection)


def compute_present_mask(
    connection: Connection, embedding: Embedding, removed_stream: TokenStream | None = None
) -> np.ndarray:
    """Return, for each row of the trained `embedding`, whether its key occurs in the corpus.

    With `removed_stream`, a phrase of stored words that does not occur in it is assumed to be present.
    """
    rows_by_key = vectors.find_keys_outside_vocabulary(connection, embedding)
    present_keys: set[str] = set()
    if embedding.parameters.get("phrases"):
        sequences = phrase_counts.find_token_sequences(connection, list(rows_by_key))
        present_keys = set(sequences.values())
        has_token_stream = not properties.get_property(connection, "shared", False)
        if has_token_stream:
            if removed_stream is not None:
                sequences = _select_removed_sequences(sequences, removed_stream)
            present_keys -= set(sequences.values())
            present_keys |= phrase_counts.find_occurring_keys(connection, sequences)
    present_mask = np.ones(embedding.size, bool)
    present_mask[[row for key, row in rows_by_key.items() if key not in present_keys]] = False
    return present_mask


def _select_removed_sequences(
    sequences: dict[phrase_counts.TokenIds, str], removed_stream: TokenStream
) -> dict[phrase_counts.TokenIds, str]:
    """Return the `sequences` of the keys that occur in `removed_stream`."""
    removed_keys: set[str] = set()
    for tokens in removed_stream.iterate_blocks(_BLOCK_TOKENS, phrase_counts.MAX_PHRASE_TOKENS):
        removed_keys.update(phrase_counts.count_in_tokens(tokens, sequences))
    return {ids: key for ids, key in sequences.items() if key in removed_keys}


def _delete_dependent_rows(connection: Connection, embedding: Embedding, keep_mask: np.ndarray) -> None:
    """Delete the buckets and array entries that belong only to the rows outside `keep_mask`."""
    buckets.delete_buckets(
        connection, embedding.id, embedding_subset.find_unused_buckets(connection, embedding, keep_mask)
    )
    for name in embedding_subset.ROW_AXIS_BY_ARRAY:
        if (array := arrays.read_array(connection, embedding.id, name)) is not None:
            selected = embedding_subset.select_array_rows(name, array, keep_mask)
            if selected.shape != array.shape:
                arrays.replace_array(connection, embedding.id, name, selected)
