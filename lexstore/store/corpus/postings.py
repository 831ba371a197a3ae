"""The inverted index from words to chunks. Each segment of the token stream has its own postings."""

import numpy as np
from sqlalchemy import Connection, delete

from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, insert_rows
from lexstore.store.corpus import chunks, varint
from lexstore.store.corpus.chunks import SEGMENT_BITS

_ENTRIES_PER_ROW = 256
_CHUNK_INDEX_MASK = (1 << SEGMENT_BITS) - 1


def build_posting_rows(
    chunk_ids: np.ndarray, tokens: np.ndarray, ends: np.ndarray
) -> list[tuple[int, int, bytes]]:
    """Return the `postings` rows of one segment. `chunk_ids`, `tokens` and `ends` are as in `ChunkBatch`."""
    keys = tokens.astype(np.int64) << SEGMENT_BITS
    keys |= np.repeat(chunk_ids & _CHUNK_INDEX_MASK, np.diff(ends, prepend=0))
    keys.sort()
    keys = keys[np.searchsorted(keys, 1 << SEGMENT_BITS) :]  # boundaries have no postings
    if not len(keys):
        return []
    keys = keys[np.concatenate(([True], keys[1:] != keys[:-1]))]
    last_word_ids = np.unique(np.append(keys[_ENTRIES_PER_ROW::_ENTRIES_PER_ROW], keys[-1]) >> SEGMENT_BITS)
    stops = np.searchsorted(keys, (last_word_ids + 1) << SEGMENT_BITS)
    gaps = np.diff(keys, prepend=0)
    gaps[stops[:-1]] = keys[stops[:-1]]
    segment = int(chunk_ids[0]) >> SEGMENT_BITS
    return [
        (segment, *row)
        for row in zip(last_word_ids.tolist(), varint.encode_varints(gaps, stops), strict=True)
    ]


def rebuild_segment(connection: Connection, segment: int) -> None:
    """Rebuild the postings of `segment` from its remaining chunks."""
    connection.execute(delete(schema.postings).where(schema.postings.c.segment == segment))
    if batch := chunks.read_segment(connection, segment):
        insert_rows(connection, schema.postings, build_posting_rows(batch.ids, batch.tokens, batch.ends))


def find_chunks_with_word(connection: Connection, word_id: int) -> np.ndarray:
    """Return the sorted ids of the chunks that contain `word_id`."""
    rows = fetch_rows(
        connection,
        """WITH RECURSIVE segments (number) AS (
               SELECT min(segment) FROM postings
               UNION ALL SELECT (SELECT min(segment) FROM postings WHERE segment > number)
               FROM segments WHERE number IS NOT NULL)
           SELECT number, (SELECT entries FROM postings WHERE segment = number AND last_word_id >= ?
                           ORDER BY last_word_id LIMIT 1) FROM segments""",
        int(word_id),
    )
    rows = [(segment, entries) for segment, entries in rows if entries]
    gaps, ends = varint.decode_varints([entries for _, entries in rows], np.int64)
    sums, sizes = np.cumsum(gaps), np.diff(ends, prepend=0)
    keys = sums - np.repeat(np.append(0, sums)[ends - sizes], sizes)
    segments = np.repeat(np.array([segment for segment, _ in rows], np.int64), sizes)
    return (segments << SEGMENT_BITS | keys & _CHUNK_INDEX_MASK)[keys >> SEGMENT_BITS == word_id]
