"""Finding a phrase in the stored token stream.

The postings list the chunks that contain the phrase's rarest word, its anchor. Those are filtered as bytes,
and only the ones that may contain a match are decoded. A match belongs to the chunk that contains its anchor.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import BOUNDARY
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection
from lexstore.store.corpus import postings, varint

_MAX_VARINT_BYTES = 5  # the longest varint of a word id
_MIN_BATCH_CHUNKS, _MAX_BATCH_CHUNKS = 32, 128  # a caller that needs few matches stops early
_MAX_BLOCK_CONTEXT_IDS = 1 << 21


class Occurrences(NamedTuple):
    """Matches as parallel arrays. `positions` counts the tokens before each match in its document.

    `left` and `right` have one row of word ids for each match, nearest first, with 0 at and past a boundary.
    """

    document_ids: np.ndarray
    chunk_ids: np.ndarray
    positions: np.ndarray
    left: np.ndarray
    right: np.ndarray

    @classmethod
    def concatenate(cls, blocks: Sequence["Occurrences"], margin: int) -> "Occurrences":
        """Concatenate `blocks`, which may be empty, of matches with `margin` context words a side."""
        no_ids, no_words = np.zeros(0, np.int64), np.zeros((0, margin), np.uint32)
        empty = (no_ids, no_ids, no_ids, no_words, no_words)
        return cls(*map(np.concatenate, zip(empty, *blocks, strict=True)))

    @property
    def size(self) -> int:
        """The number of matches."""
        return len(self.positions)

    def take(self, selector: np.ndarray | slice) -> "Occurrences":
        """Return the matches that `selector`, a mask, a slice or an array of indices, selects."""
        return Occurrences(*(column[selector] for column in self))


class _ChunkRow(NamedTuple):
    id: int
    document_id: int
    position: int
    tokens: bytes


def find_occurrences(
    connection: Connection,
    word_ids: Sequence[int],
    document_ids: np.ndarray | None = None,
    margin: int = 0,
    required_word_id: int | None = None,
) -> Iterator[Occurrences]:
    """Yield every match of the phrase `word_ids`, overlapping ones too, in blocks and in stream order.

    Each match has `margin` context words on each side. `document_ids` restricts the search to those
    documents, and `required_word_id` to the chunks that contain that word.
    """
    pattern = _PhrasePattern(connection, word_ids)
    candidates = postings.find_chunks_with_word(connection, pattern.ids[pattern.anchor])
    if required_word_id is not None:
        candidates = candidates[
            np.isin(candidates, postings.find_chunks_with_word(connection, required_word_id))
        ]
    if document_ids is not None:
        candidates = candidates[np.isin(candidates, _list_document_chunks(connection, document_ids))]
    start = 0
    while start < len(candidates):
        batch = candidates[start : start + min(max(start, _MIN_BATCH_CHUNKS), _MAX_BATCH_CHUNKS)]
        start += len(batch)
        if len(pattern.ids) > 1:
            batch = batch[
                pattern.filter_candidates([blob for (blob,) in _read_columns(connection, "tokens", batch)])
            ]
        if len(batch):
            rows = _read_columns(connection, "c.id, document_id, position, tokens", batch)
            yield from _iterate_matches(connection, list(map(_ChunkRow._make, rows)), pattern, margin)


def _read_columns(connection: Connection, columns: str, chunk_ids: np.ndarray) -> list[tuple]:
    sql = f"SELECT {columns} FROM json_each(?) j CROSS JOIN chunks c ON c.id = j.value"
    return fetch_rows(connection, sql, encode_json_list(chunk_ids))


def find_documents_with_word(connection: Connection, word_id: int) -> np.ndarray:
    """Return the sorted ids of the documents that contain `word_id`."""
    sql = "SELECT DISTINCT c.document_id FROM json_each(?) j CROSS JOIN chunks c ON c.id = j.value ORDER BY 1"
    rows = fetch_rows(connection, sql, encode_json_list(postings.find_chunks_with_word(connection, word_id)))
    return np.array(rows, np.int64).ravel()


def _list_document_chunks(connection: Connection, document_ids: np.ndarray) -> np.ndarray:
    sql = "SELECT c.id FROM json_each(?) j CROSS JOIN chunks c ON c.document_id = j.value"
    return np.array(fetch_rows(connection, sql, encode_json_list(document_ids)), np.int64).ravel()


class _PhrasePattern:
    """The phrase `word_ids` as ids and as varint bytes. `anchor` is the index of its rarest word."""

    def __init__(self, connection: Connection, word_ids: Sequence[int]) -> None:
        self.ids = [int(word_id) for word_id in word_ids]
        sql = "SELECT coalesce(w.frequency, 0) FROM json_each(?) j LEFT JOIN words w ON w.id = j.value"
        frequencies = fetch_rows(connection, sql, encode_json_list(self.ids))
        self.anchor = frequencies.index(min(frequencies))
        varints = varint.encode_varints(np.array(self.ids), np.arange(1, len(self.ids) + 1))
        self.encoded_anchor, self.encoded = varints[self.anchor], b"".join(varints)
        token_offsets = list(accumulate(map(len, varints)))[:-1]
        # What the anchor's chunk starts or ends with, when the rest of the phrase is in an adjacent chunk.
        self._suffixes = tuple(self.encoded[offset:] for offset in token_offsets[: self.anchor])
        self._prefixes = tuple(self.encoded[:offset] for offset in token_offsets[self.anchor :])
        self._first_bytes = np.isin(np.arange(256), [suffix[0] for suffix in self._suffixes])
        self._last_bytes = np.isin(np.arange(256), [prefix[-1] for prefix in self._prefixes])
        self._anchor_offset = token_offsets[self.anchor - 1] if self.anchor else 0

    def filter_candidates(self, blobs: list[bytes]) -> list[int]:
        """Return the indices of the `blobs` that may contain a match, with some false positives."""
        encoded = self.encoded
        data = np.frombuffer(b"".join([bytes(len(encoded)), *blobs, bytes(len(encoded))]), np.uint8)
        sizes = np.fromiter(map(len, blobs), np.int64, len(blobs))
        stops = sizes.cumsum() + len(encoded)
        may_cross_edge = self._first_bytes[data[stops - sizes]] | self._last_bytes[data[stops - 1]]
        crossing_indices = [
            index
            for index in np.flatnonzero(may_cross_edge).tolist()
            if blobs[index].startswith(self._suffixes) or blobs[index].endswith(self._prefixes)
        ]
        probe_offset = min(self._anchor_offset, len(encoded) - 2)
        match_offsets = (
            np.flatnonzero((data[:-1] == encoded[probe_offset]) & (data[1:] == encoded[probe_offset + 1]))
            - probe_offset
        )
        for offset, byte in enumerate(encoded):
            if not len(match_offsets):
                break
            match_offsets = match_offsets[data[match_offsets + offset] == byte]
        matching_indices, short_indices = (
            np.searchsorted(stops, match_offsets, side="right"),
            np.flatnonzero(sizes < len(encoded)),
        )
        return sorted({*crossing_indices, *matching_indices.tolist(), *short_indices.tolist()})


def _iterate_matches(
    connection: Connection, rows: list[_ChunkRow], pattern: _PhrasePattern, margin: int
) -> Iterator[Occurrences]:
    """Yield the matches of `pattern` whose anchor is in `rows`, with `margin` context words on each side."""
    context_bytes = _MAX_VARINT_BYTES * (margin + len(pattern.ids))
    blobs: list[bytes] = []  # three for each row: the preceding context, the chunk, the following context
    for row in rows:
        needs_previous = row.position and pattern.encoded_anchor in row.tokens[:context_bytes]
        needs_next = not row.tokens.endswith(b"\0") and pattern.encoded_anchor in row.tokens[-context_bytes:]
        blobs += (
            b"\0" + _read_adjacent_bytes(connection, row, context_bytes, False) if needs_previous else b"\0",
            row.tokens,
            # The first zero terminates a truncated varint.
            _read_adjacent_bytes(connection, row, context_bytes, True) + b"\0\0" if needs_next else b"\0",
        )
    tokens, ends = varint.decode_varints(blobs)
    starts = np.flatnonzero(tokens == pattern.ids[pattern.anchor]) - pattern.anchor
    for offset, word_id in enumerate(pattern.ids):
        if offset != pattern.anchor:
            starts = starts[tokens.take(starts + offset, mode="clip") == word_id]
    blob_indices = np.searchsorted(ends, starts + pattern.anchor, side="right")
    is_in_chunk = blob_indices % 3 == 1
    starts, row_indices = starts[is_in_chunk], blob_indices[is_in_chunk] // 3
    boundaries = np.flatnonzero(tokens == BOUNDARY)
    chunk_ids, document_ids, positions = np.array(
        [(row.id, row.document_id, row.position) for row in rows], np.int64
    ).T
    positions = positions - (ends[::3] - np.searchsorted(boundaries, ends[::3]))
    distances, block_size = np.arange(margin), _MAX_BLOCK_CONTEXT_IDS // (margin + 1)
    for block_offset in range(0, len(starts), block_size):
        block_starts, block_rows = (
            starts[block_offset : block_offset + block_size],
            row_indices[block_offset : block_offset + block_size],
        )
        boundary_counts = np.searchsorted(boundaries, block_starts)
        yield Occurrences(
            document_ids[block_rows],
            chunk_ids[block_rows],
            positions[block_rows] + block_starts - boundary_counts,
            tokens[np.maximum(block_starts[:, None] - 1 - distances, boundaries[boundary_counts - 1, None])],
            tokens[
                np.minimum(
                    block_starts[:, None] + len(pattern.ids) + distances, boundaries[boundary_counts, None]
                )
            ],
        )


def _read_adjacent_bytes(connection: Connection, row: _ChunkRow, min_bytes: int, is_forward: bool) -> bytes:
    """Return `min_bytes` or more of the document after or before `row`. The farthest token may be cut."""
    data = b""
    for (blob,) in _iterate_adjacent_rows(connection, "tokens", row.document_id, row.id, is_forward):
        data = data + blob[:min_bytes] if is_forward else blob[-min_bytes:] + data
        if len(data) >= min_bytes:
            break
    return data


def _iterate_adjacent_rows(
    connection: Connection, column: str, document_id: int, chunk_id: int, is_forward: bool
) -> Iterator:
    direction_sql = "id > ? ORDER BY id" if is_forward else "id < ? ORDER BY id DESC"
    sql = f"SELECT {column} FROM chunks WHERE document_id = ? AND {direction_sql}"
    return get_driver_connection(connection).execute(sql, (document_id, chunk_id))


def iterate_adjacent_chunks(
    connection: Connection, document_id: int, chunk_id: int, is_forward: bool
) -> Iterator[int]:
    """Yield the ids of the chunks of `document_id` next to `chunk_id`, nearest first.

    They follow it if `is_forward`, and otherwise precede it.
    """
    return (
        adjacent_id
        for (adjacent_id,) in _iterate_adjacent_rows(connection, "id", document_id, chunk_id, is_forward)
    )
