"""Verification that the words, pairs, postings and text agree with the token stream."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.common.progress import track_progress
from lexstore.common.settings import Settings
from lexstore.common.system.memory import MemoryBudget
from lexstore.ingest.cooccurrence import MIN_PASS_BYTES, count_pairs
from lexstore.ingest.executors import ThreadExecutor
from lexstore.ingest.updating import compute_paired_mask
from lexstore.store import properties
from lexstore.store.corpus import chunks, pair_writes, postings
from lexstore.store.database import audit


def find_corpus_errors(
    connection: Connection,
    settings: Settings,
    work_directory: Path,
    executor: ThreadExecutor,
    budget: MemoryBudget,
) -> Iterator[tuple[str, str]]:
    """Yield the name of each part of the corpus on `connection`, and its error or an empty string.

    The pairs are counted again under `settings`, on `executor` and within `budget`, from a copy of the stream
    in `work_directory`.
    """
    try:
        stream = chunks.write_stream_file(connection, work_directory / "checked.tokens")
    except IndexError:
        yield "stream", "it contains word ids that are not in words"
        return
    yield "stream", _find_stream_error(connection)

    stored_totals, paired_mask = (
        properties.get_totals(connection),
        compute_paired_mask(connection, stream, settings),
    )
    totals, row_count, pair_error = np.zeros_like(stream.frequency), 0, ""
    pair_batches = count_pairs(
        stream, settings.window, paired_mask, max(budget.get_available_bytes() // 2, MIN_PASS_BYTES), executor
    )
    with track_progress("Checking pairs", stored_totals.pairs, "pairs") as advance, closing(pair_batches):
        for batch in pair_batches:
            totals[batch.word_ids] = batch.totals
            for packed in batch.rows:
                row_count += packed.size
                if not pair_error and not pair_writes.matches_stored_pairs(connection, packed):
                    first_id, last_id = batch.word_ids[[0, -1]]
                    pair_error = (
                        f"it differs from the stream among the words with ids {first_id:,} to {last_id:,}"
                    )
                advance(packed.size)
    table_sizes = audit.count_table_rows(connection)
    if not pair_error and row_count != table_sizes["pairs"]:
        pair_error = f"it has {table_sizes['pairs']:,} rows, and the stream gives {row_count:,}"
    yield "pairs", pair_error

    mismatch_count = abs(int(np.count_nonzero(stream.frequency)) - table_sizes["words"])
    for word_ids, frequency, pair_totals in audit.iterate_word_counts(connection):
        mismatch_count += int(
            np.count_nonzero((stream.frequency[word_ids] != frequency) | (totals[word_ids] != pair_totals))
        )
    yield (
        "words",
        f"{mismatch_count:,} words have a wrong frequency or pair total, or are missing"
        if mismatch_count
        else "",
    )

    actual_totals = stored_totals._replace(
        **table_sizes, tokens=int(stream.frequency.sum()), pair_total=int(totals.sum())
    )
    mismatches = [
        f"{name} is recorded as {stored_value:,}, but is {actual_value:,}"
        for name, stored_value, actual_value in zip(
            stored_totals._fields, stored_totals, actual_totals, strict=True
        )
        if stored_value != actual_value
    ]
    yield "totals", "; ".join(mismatches)


def _find_stream_error(connection: Connection) -> str:
    """Return the first error in the document lengths, postings or texts, or an empty string."""
    if name := audit.find_length_mismatch(connection, _count_document_tokens(connection)):
        return f"the document {name} does not have the tokens recorded for it"
    for segment in range(chunks.get_last_segment(connection) + 1):
        segment_chunks = chunks.read_segment(connection, segment)
        expected_rows = (
            postings.build_posting_rows(segment_chunks.ids, segment_chunks.tokens, segment_chunks.ends)
            if segment_chunks
            else []
        )
        if expected_rows != audit.read_postings(connection, segment):
            return f"the postings of segment {segment} do not match its chunks"
        for chunk_id in segment_chunks.ids.tolist() if segment_chunks else ():
            try:
                chunks.read_text(connection, chunk_id)
            except StoreError:
                return f"the text of chunk {chunk_id} is corrupt"
    return ""


def _count_document_tokens(connection: Connection) -> np.ndarray:
    lengths = np.zeros(audit.get_document_id_limit(connection), np.int64)
    for batch in chunks.scan_chunks(connection):
        np.add.at(lengths, batch.document_ids, chunks.count_chunk_tokens(batch.tokens, batch.ends))
    return lengths
