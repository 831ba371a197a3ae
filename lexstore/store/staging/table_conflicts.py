"""SQL that measures what a deferred table would overwrite in a stored source with the same keys."""

from typing import NamedTuple

from sqlalchemy import Connection

from lexstore.store.bulk import fetch_rows

_SAME_KEY_PAIRS = """documents d CROSS JOIN incoming_deferred t INDEXED BY deferred_by_key ON t.key = +d.key
                     WHERE d.source_id = ? AND t.input_index = ?"""


class KeyPair(NamedTuple):
    """A stored document, and the spool offset of the deferred row that has its key."""

    document_id: int
    metadata: str
    token_count: int
    spool_offset: int


class PairTotals(NamedTuple):
    """The number of stored documents whose keys a deferred table has, and their total token count."""

    row_count: int
    token_count: int


def count_pairs(connection: Connection, input_index: int, source_id: int, is_identical: bool) -> PairTotals:
    """Count the documents of `source_id` with a key of `input_index`, and its text if `is_identical`.

    Otherwise count those with another text. The deferred table must have been flushed.
    """
    sql = f"SELECT count(*), coalesce(sum(d.tokens), 0) FROM {_SAME_KEY_PAIRS} AND (d.hash = t.hash) = ?"
    return PairTotals(*fetch_rows(connection, sql, source_id, input_index, is_identical)[0])


def sample_pairs(
    connection: Connection, input_index: int, source_id: int, is_identical: bool, limit: int
) -> list[KeyPair]:
    """Return up to `limit` of the pairs that `count_pairs` counts, in the pseudo-random order of hashes."""
    sql = f"""SELECT d.id, d.metadata, d.tokens, t.spool_offset FROM {_SAME_KEY_PAIRS}
              AND (d.hash = t.hash) = ? ORDER BY +d.hash LIMIT ?"""
    return [KeyPair(*row) for row in fetch_rows(connection, sql, source_id, input_index, is_identical, limit)]
