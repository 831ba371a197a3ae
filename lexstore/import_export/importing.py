"""Storing imported vectors, one block at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.warning_log import log_warning
from lexstore.embed import fasttext
from lexstore.embed.trainers import get_imported_method
from lexstore.formats.vectors.source import Checksum, VectorBlock, VectorSource, check_finite
from lexstore.store.embeddings import buckets, catalog, vectors
from lexstore.store.embeddings.catalog import Embedding

WORKING_BYTES = 56 << 20  # a few blocks, and SQLite's cache


def store_vectors(
    connection: Connection,
    source: VectorSource,
    name: str,
    file_name: str | None,
    limit: int | None,
    replace: bool,
) -> None:
    """Create the embedding `name` from the first `limit` rows of `source`, read from `file_name`.

    Without `replace`, an existing embedding `name` is an error unless it has identical vectors.
    """
    label = file_name or "the vectors"
    parameters: dict[str, Any] = {"file": file_name, "format": source.format, "limit": limit, **source.ngrams}
    existing = None if replace else catalog.find_embedding(connection, name)
    if existing and not parameters.items() <= existing.parameters.items():
        raise catalog.create_name_conflict_error(name)
    method = get_imported_method(has_ngram_buckets=bool(source.ngrams))
    catalog.create_embedding(connection, name, method, parameters, False)
    embedding = catalog.get_embedding(connection, name)
    checksum = Checksum()
    blocks = _limit_rows(source.blocks, limit)
    if source.ngrams:
        try:
            ngrams = fasttext.NgramSettings.from_parameters(parameters)
        except InputError as error:
            raise InputError(f"{label}: {error}: import the model's word vectors alone") from None
        for bucket_ids, matrix in ngrams.select_trained_rows(source.buckets):
            buckets.insert_buckets(connection, embedding.id, bucket_ids, matrix)
            checksum.add_rows([], matrix)

    row_count = zero_count = 0
    keys_with_numbers: list[str] = []
    for words, matrix, frequency in _drop_duplicates(connection, embedding, blocks, label):
        if source.needs_ngram_sum:
            matrix = fasttext.compute_word_vectors(connection, embedding.id, ngrams, words, matrix)
            check_finite(matrix, label, row_count + 1)
        vectors.insert_vectors(connection, embedding.id, row_count, words, matrix, frequency)
        checksum.add_rows(words, matrix)
        row_count += len(words)
        if source.has_unquoted_keys and len(keys_with_numbers) < 3:
            keys_with_numbers += [
                word[:40] for word in words if word[-1].isdigit() and len(word.encode().split()) > 1
            ]
        zero_count += len(words) - int(matrix.any(axis=1).sum())
    if not row_count:
        raise InputError(f"there are no rows in {label}: give at least one word with its vector")
    parameters["checksum"] = str(checksum)
    if existing and existing.parameters != parameters:
        raise catalog.create_name_conflict_error(name)
    catalog.finish_embedding(connection, embedding.id, row_count, source.dimension, parameters)
    if keys_with_numbers:
        log_warning(
            f"{label}: some lines have more than {format_count(source.dimension, 'number')}, and the "
            f"first ones were read as part of the word, as in {', '.join(map(repr, keys_with_numbers[:3]))}"
        )
    if zero_count:
        log_warning(
            f"{label}: {format_count(zero_count, 'vector')} of zeros, which can have no similarity or "
            "neighbour"
        )


def _limit_rows(blocks: Iterable[VectorBlock], limit: int | None) -> Iterator[VectorBlock]:
    for block in blocks:
        if limit is not None:
            if len(block.words) >= limit:
                yield _select_rows(block, list(range(limit)))
                return
            limit -= len(block.words)
        yield block


def _drop_duplicates(
    connection: Connection, embedding: Embedding, blocks: Iterable[VectorBlock], label: str
) -> Iterator[VectorBlock]:
    """Yield `blocks` with only each word's first row. Earlier words are looked up in the store."""
    duplicate_count = 0
    examples: list[str] = []
    for block in blocks:
        seen_words = set(vectors.find_rows(connection, embedding, block.words))
        first_rows = []
        for row, word in enumerate(block.words):
            if word not in seen_words:
                seen_words.add(word)
                first_rows.append(row)
            elif len(examples) < 5:
                examples.append(word[:40])
        duplicate_count += len(block.words) - len(first_rows)
        yield block if len(first_rows) == len(block.words) else _select_rows(block, first_rows)
    if duplicate_count:
        log_warning(
            f"{label}: left out {format_count(duplicate_count, 'duplicate')}, keeping each word's first "
            f"vector: {format_list(examples, duplicate_count)}"
        )


def _select_rows(block: VectorBlock, row_indices: list[int]) -> VectorBlock:
    frequency = None if block.frequency is None else block.frequency[row_indices]
    return VectorBlock([block.words[row] for row in row_indices], block.matrix[row_indices], frequency)
