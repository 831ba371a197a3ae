"""Conversion of spilled batches to a token stream, and to rows of `chunks`, `postings` and `documents`."""

from collections.abc import Generator
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.formatting import format_count, format_list
from lexstore.common.progress import track_progress
from lexstore.common.stream import TokenStream
from lexstore.common.system.threads import map_in_threads
from lexstore.common.warning_log import log_warning
from lexstore.ingest.column_warnings import describe_columns
from lexstore.ingest.tokens.staging import SpilledBatch, StagedCorpus
from lexstore.ingest.tokens.tokenising import TokenisedBatch
from lexstore.store import schema
from lexstore.store.bulk import insert_rows
from lexstore.store.corpus import chunks, documents, postings, varint
from lexstore.store.metadata import column_index

_MAX_COLUMN_WARNINGS = 10
_MAX_LISTED_EMPTY_DOCUMENTS = 3


class SegmentTotals(NamedTuple):
    """The increments of the corpus totals for one segment. `state` is the sum of its documents' terms."""

    document_count: int
    state: int


class _Segment(NamedTuple):
    """A batch in its stored encoding. Each list but `posting_rows` has one item for each chunk."""

    batch: SpilledBatch
    chunk_ids: list[int]
    token_counts: list[int]  # without boundaries
    ends_document: list[bool]
    encoded_tokens: list[bytes]
    compressed_texts: list[bytes] | list[None]
    posting_rows: list[tuple[int, int, bytes]]


def write_stream(corpus: StagedCorpus, word_ids: np.ndarray, stream: TokenStream) -> None:
    """Fill `stream` with the tokens of `corpus`. `word_ids` has the id of each vocabulary index."""
    with stream.path.open("ab") as file:
        for batch in corpus.batches:
            with np.load(batch.path) as arrays:
                tokens = word_ids[batch.load_word_numbers()].take(arrays["tokens"])
            file.write(tokens.data)
            stream.length += len(tokens)
    stream.frequency[word_ids] = corpus.frequency


def write_segments(
    connection: Connection, corpus: StagedCorpus, word_ids: np.ndarray
) -> Generator[SegmentTotals]:
    """Write each batch of `corpus` as a segment, and yield its totals. `word_ids` maps its vocabulary."""
    document_id, position = documents.get_next_id(connection), 0
    earlier_warnings = set(describe_columns(connection))
    empty_names: list[str] = []
    empty_count = 0
    numbered_batches = zip(count(chunks.get_last_segment(connection) + 1), corpus.batches)
    with track_progress("Storing text", len(corpus.batches), "batches") as advance:
        # Encoding is about 3% of an ingest, so one thread ahead of the writer is enough.
        for segment in map_in_threads(lambda item: _encode_segment(*item, word_ids), numbered_batches, 1):
            entries, is_pretokenised = iter(segment.batch.load_entries()), segment.batch.is_pretokenised
            chunk_rows, document_rows, state = [], [], 0
            for chunk_id, token_count, ends_document, tokens, text in zip(
                segment.chunk_ids,
                segment.token_counts,
                segment.ends_document,
                segment.encoded_tokens,
                segment.compressed_texts,
                strict=True,
            ):
                chunk_rows.append((chunk_id, document_id, position, is_pretokenised, tokens, text))
                position += token_count
                if ends_document:
                    source_id, key, name, hex_digest, metadata = next(entries)
                    digest = bytes.fromhex(hex_digest)
                    document_rows.append((document_id, source_id, key, name, digest, metadata, position))
                    state += documents.compute_state_term(digest)
                    if not position:
                        empty_names = [*empty_names, name][:_MAX_LISTED_EMPTY_DOCUMENTS]
                        empty_count += 1
                    document_id, position = document_id + 1, 0
            insert_rows(connection, schema.chunks, chunk_rows)
            insert_rows(connection, schema.documents, document_rows)
            insert_rows(connection, schema.postings, segment.posting_rows)
            advance(1)
            yield SegmentTotals(len(document_rows), state)
    column_index.refresh_columns(connection)
    new_warnings = [message for message in describe_columns(connection) if message not in earlier_warnings]
    for message in new_warnings[:_MAX_COLUMN_WARNINGS]:
        log_warning(message)
    if empty_count:
        log_warning(
            f"no word was found in {format_count(empty_count, 'document')}: "
            f"{format_list(empty_names, empty_count)}"
        )


def _encode_segment(segment_number: int, spilled_batch: SpilledBatch, word_ids: np.ndarray) -> _Segment:
    """Load `spilled_batch`, map its tokens through `word_ids`, and encode it as segment `segment_number`."""
    batch = TokenisedBatch.load(spilled_batch.path)
    tokens = word_ids[spilled_batch.load_word_numbers()].take(batch.tokens)
    chunk_ids = (segment_number << chunks.SEGMENT_BITS) + np.arange(len(batch.ends))
    frames = batch.frames.tobytes()
    texts = [frames[start:end] for start, end in pairwise([0, *batch.frame_ends.tolist()])]
    return _Segment(
        batch=spilled_batch,
        chunk_ids=chunk_ids.tolist(),
        token_counts=chunks.count_chunk_tokens(tokens, batch.ends).tolist(),
        ends_document=batch.is_document_end.tolist(),
        encoded_tokens=varint.encode_varints(tokens, batch.ends),
        compressed_texts=texts or [None] * len(chunk_ids),  # a store without text has no frames
        posting_rows=postings.build_posting_rows(chunk_ids, tokens, batch.ends),
    )
