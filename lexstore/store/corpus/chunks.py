"""The stored token stream and its text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.common.limits import MAX_TOKEN_BYTES
from lexstore.common.stream import TokenStream
from lexstore.store.bulk import encode_json_list, fetch_rows, fetch_scalar, get_driver_connection
from lexstore.store.corpus import varint, words

SEGMENT_BITS = 20  # a chunk's id is its segment shifted by this, plus its index in the segment
_MAX_TEXT_BYTES = 2 * MAX_TOKEN_BYTES  # a chunk is some kilobytes of text, and the rest of its last token
_ROW_OVERHEAD_BYTES = 32


class ChunkBatch(NamedTuple):
    """Chunks as parallel arrays: chunk i has `ids[i]`, and its tokens end before `tokens[ends[i]]`."""

    ids: np.ndarray
    document_ids: np.ndarray
    positions: np.ndarray
    tokens: np.ndarray
    ends: np.ndarray


def scan_chunks(
    connection: Connection, document_ids: Iterable[int] | np.ndarray | None = None, batch_bytes: int = 1 << 20
) -> Iterator[ChunkBatch]:
    """Yield the chunks of `document_ids` in that order, or of all, in batches of about `batch_bytes`."""
    if document_ids is None:
        return _iterate_batches(connection, batch_bytes, "chunks c WHERE +document_id ORDER BY c.id")
    from_sql = "json_each(?) j CROSS JOIN chunks c INDEXED BY chunks_by_document ON c.document_id = j.value"
    return _iterate_batches(connection, batch_bytes, from_sql, encode_json_list(document_ids))


def read_chunks(
    connection: Connection, chunk_ids: Iterable[int] | np.ndarray, batch_bytes: int = 1 << 20
) -> Iterator[ChunkBatch]:
    """Yield the chunks `chunk_ids` in that order, in batches of about `batch_bytes`."""
    return _iterate_batches(
        connection,
        batch_bytes,
        "json_each(?) j CROSS JOIN chunks c ON c.id = j.value",
        encode_json_list(chunk_ids),
    )


def read_segment(connection: Connection, segment: int) -> ChunkBatch | None:
    """Return all the chunks of `segment` as one batch, or None if it has none."""
    id_range = (segment << SEGMENT_BITS, (segment + 1) << SEGMENT_BITS)
    return next(
        _iterate_batches(
            connection, 1 << 62, "chunks c WHERE id >= ? AND id < ? AND +document_id ORDER BY id", *id_range
        ),
        None,
    )


def _iterate_batches(
    connection: Connection, batch_bytes: int, from_sql: str, *parameters: object
) -> Iterator[ChunkBatch]:
    sql = f"SELECT c.id, c.document_id, c.position, c.tokens FROM {from_sql}"
    cursor = get_driver_connection(connection).execute(sql, parameters)
    while True:
        rows, byte_count = [], 0
        for row in cursor:
            rows.append(row)
            _, _, _, blob = row
            byte_count += len(blob) + _ROW_OVERHEAD_BYTES
            if byte_count >= batch_bytes:
                break
        if not rows:
            return
        ids, document_ids, positions, blobs = zip(*rows, strict=True)
        yield ChunkBatch(
            np.array(ids), np.array(document_ids), np.array(positions), *varint.decode_varints(list(blobs))
        )


def write_stream_file(
    connection: Connection, path: Path, document_ids: np.ndarray | None = None
) -> TokenStream:
    """Copy the tokens of `document_ids`, or of all documents, into a spill file at `path`."""
    stream = TokenStream.create_empty(path, words.get_id_limit(connection))
    for batch in scan_chunks(connection, document_ids):
        stream.append(batch.tokens)
    return stream


def read_text(connection: Connection, chunk_id: int) -> tuple[str | None, bool]:
    """Return the original text of chunk `chunk_id`, or None, and whether it was pre-tokenised."""
    from backports import zstd

    [(frame, is_pretokenised)] = fetch_rows(
        connection, "SELECT text, given FROM chunks WHERE id = ?", chunk_id
    )
    if frame is None:
        return None, bool(is_pretokenised)
    with suppress(zstd.ZstdError, UnicodeDecodeError, TypeError):
        decompressor = zstd.ZstdDecompressor()
        data = decompressor.decompress(frame, _MAX_TEXT_BYTES)
        if decompressor.eof:
            return data.decode(), bool(is_pretokenised)
    raise StoreError(f"the text of chunk {chunk_id} is damaged: restore the store from a copy")


def get_last_segment(connection: Connection) -> int:
    """Return the highest segment number in use, or -1 if there is no chunk."""
    return fetch_scalar(connection, "SELECT coalesce(max(id), -1) FROM chunks") >> SEGMENT_BITS


def count_chunk_tokens(tokens: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return each chunk's token count without boundaries. `tokens` and `ends` are as in `ChunkBatch`."""
    return np.diff(ends - np.searchsorted(np.flatnonzero(tokens == 0), ends), prepend=0)
