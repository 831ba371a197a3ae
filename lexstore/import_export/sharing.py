"""A copy of a store that holds counts and vectors, and nothing of the documents.

It is a new file into which the permitted rows are written, so no free page can hold anything else.
"""

import json
import uuid
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.formatting import format_count, format_list
from lexstore.common.settings import Settings
from lexstore.common.warning_log import log_warning
from lexstore.import_export import rare_text
from lexstore.store import properties, schema
from lexstore.store.bulk import insert_rows, list_schema_objects
from lexstore.store.corpus import pair_writes, ranked
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import arrays, catalog, embedding_subset, vectors
from lexstore.store.embeddings.catalog import Embedding

_PRIVATE_PARAMETERS = ("where", "file")
_PRIVATE_ARRAYS = ("documents",)
_ANONYMOUS_TOKENIZER = "<not shared>"


def write_shared_copy(
    source: Connection, selected_embeddings: list[Embedding], path: Path, include_rare: bool
) -> list[str]:
    """Write the counts and `selected_embeddings` to a new store at `path`, and describe what it omits.

    Rare words and pairs (see `rare_text`) are copied only with `include_rare`.
    """
    with closing(Database(path, create=True)) as database, database.write() as target:
        properties.set_property(target, "shared", True)
        settings = properties.get_settings(source)
        omissions = _copy_counts(source, target, settings, include_rare) if settings else []
        for embedding in selected_embeddings:
            omissions += _copy_embedding(source, target, embedding, include_rare)
        default_model = properties.get_property(source, "default_model")
        if default_model in catalog.SPARSE_MODELS or catalog.find_embedding(target, default_model):
            properties.set_property(target, "default_model", default_model)
        _report_user_objects(source, target)
    if not include_rare:
        _report_imported_embeddings(selected_embeddings)
    return omissions


def _copy_counts(source: Connection, target: Connection, settings: Settings, include_rare: bool) -> list[str]:
    """Copy `settings`, the words, the pairs and their totals, and describe the rows omitted.

    Words are numbered by rank: ids in order of first appearance would reveal the corpus's first tokens.
    """
    vocabulary = ranked.list_ranked_words(source)
    min_frequency = 1 if include_rare else rare_text.MIN_WORD_FREQUENCY
    word_count = sum(word.frequency >= min_frequency for word in vocabulary)
    source_ids = np.array([word.id for word in vocabulary], np.int64)
    pair_filter = None if include_rare else rare_text.PairFilter(source, settings.window)
    pair_totals = np.zeros(word_count, np.int64)
    writer = pair_writes.PairWriter(target, 1)
    with writer.track_row_count():
        for word_ranks, context_ranks, counts in ranked.iterate_ranked_pairs(source, vocabulary):
            keep_mask = (word_ranks < word_count) & (context_ranks < word_count)
            if pair_filter:
                keep_mask &= pair_filter.compute_keep_mask(
                    source_ids[word_ranks], source_ids[context_ranks], counts
                )
            retained_ranks, retained_counts = word_ranks[keep_mask], counts[keep_mask]
            np.add.at(pair_totals, retained_ranks, retained_counts)
            for packed in pair_writes.pack_pairs(
                retained_ranks + 1, context_ranks[keep_mask] + 1, retained_counts
            ):
                writer.write(packed)
    word_rows = (
        word._replace(id=rank + 1, pair_total=None if word.pair_total is None else int(pair_totals[rank]))
        for rank, word in enumerate(vocabulary[:word_count])
    )
    insert_rows(target, schema.words, word_rows)

    totals = properties.get_totals(source)
    # The state is made of the documents' hashes, with which a guess at their text could be checked.
    shared_totals = totals._replace(
        words=word_count, pairs=writer.row_count_change, pair_total=int(pair_totals.sum()), state=0
    )
    properties.set_property(target, "totals", shared_totals._asdict())
    properties.set_property(
        target, "min_frequency", max(min_frequency, properties.get_property(source, "min_frequency", 1))
    )
    tokenizer = settings.tokenizer and _ANONYMOUS_TOKENIZER
    properties.set_settings(target, replace(settings, text=False, tokenizer=tokenizer))
    return [
        f"{total - copied_count:,} of {format_count(total, noun)}"
        for noun, total, copied_count in (
            ("word", totals.words, word_count),
            ("pair", totals.pairs, writer.row_count_change),
        )
        if copied_count < total
    ]


def _copy_embedding(
    source: Connection, target: Connection, embedding: Embedding, include_rare: bool
) -> list[str]:
    """Copy the exportable rows of `embedding` with their buckets and arrays, and describe those omitted."""
    vectors.validate_shape(source, embedding)
    keep_mask = rare_text.compute_export_mask(source, embedding, include_rare)
    size = int(keep_mask.sum())
    if not size:
        return [f"the whole embedding {embedding.name!r}"]
    parameters = {key: value for key, value in embedding.parameters.items() if key not in _PRIVATE_PARAMETERS}
    state = None if embedding.corpus_state is None else int(catalog.has_corpus_changed(source, embedding))
    copy = embedding._replace(size=size, identity=uuid.uuid4().hex, corpus_state=state, last_document_id=None)
    stored_fields = copy._asdict() | {"parameters": json.dumps(parameters)}
    insert_rows(target, schema.embeddings, [tuple(stored_fields.values())])

    retained_rows = compress(embedding_subset.iterate_vector_rows(source, embedding), keep_mask)
    insert_rows(
        target, schema.vectors, ((embedding.id, row, *values) for row, values in enumerate(retained_rows))
    )
    unused_buckets = embedding_subset.find_unused_buckets(source, embedding, keep_mask)
    bucket_rows = embedding_subset.iterate_bucket_rows(source, embedding)
    used_rows = (
        (embedding.id, bucket, vector) for bucket, vector in bucket_rows if bucket not in unused_buckets
    )
    insert_rows(target, schema.buckets, used_rows)
    for name in arrays.list_names(source, embedding.id):
        if (
            name not in _PRIVATE_ARRAYS
            and (array := arrays.read_array(source, embedding.id, name)) is not None
        ):
            arrays.write_array(
                target, embedding.id, name, embedding_subset.select_array_rows(name, array, keep_mask)
            )
    return rare_text.describe_omitted_keys(embedding, keep_mask)


def _report_imported_embeddings(embeddings: list[Embedding]) -> None:
    """Log those of `embeddings` that were imported, and so are not filtered by frequency."""
    if names := [repr(embedding.name) for embedding in embeddings if embedding.corpus_state is None]:
        log_warning(f"imported embeddings are copied whole, rare words included: {format_list(names)}")


def _report_user_objects(source: Connection, target: Connection) -> None:
    """Log the tables, views, indexes and triggers that `source` has and `target` lacks."""
    copied_objects = set(list_schema_objects(target))
    names = [
        f"{kind} {name!r}" for kind, name in list_schema_objects(source) if (kind, name) not in copied_objects
    ]
    if names:
        log_warning(f"left out your own additions to the store: {format_list(names, max_items=len(names))}")
