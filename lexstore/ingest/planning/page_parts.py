"""Replacement of the stored paragraphs or lines of wiki pages, which are identified by the page's id."""

import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.ingest.planning.candidates import RETAINED_KEY_PREFIX, Candidate, CandidateSpool
from lexstore.ingest.planning.edits import EditDetector
from lexstore.store.staging import source_sizes


class StoredPart(NamedTuple):
    """A stored paragraph or line that its page, identified by `page_hash`, no longer has."""

    document_id: int
    page_hash: int
    token_count: int


class PageChanges(NamedTuple):
    """The stored parts to replace, each with its number of deleted tokens, and the ids of those to keep."""

    deleted_counts: dict[int, int]
    retained_ids: list[int]


def find_changed_parts(
    connection: Connection, unmatched_ids: np.ndarray, page_hashes: Sequence[int]
) -> list[StoredPart]:
    """Return the `unmatched_ids` whose page is in `page_hashes`, unless an earlier append retained them."""
    parts = [
        StoredPart(document_id, hash((source_name, page_id)), token_count)
        for document_id, source_name, page_id, key, token_count in source_sizes.iterate_page_parts(
            connection, unmatched_ids
        )
        if not str(key).startswith(RETAINED_KEY_PREFIX)
    ]
    is_present = np.isin(np.array([part.page_hash for part in parts], np.int64), page_hashes)
    return [part for part, has_page in zip(parts, is_present, strict=True) if has_page]


class PageComparison:
    """The new parts of stored pages, buffered in `spool` to decide under append which were overwritten."""

    def __init__(self, connection: Connection, edits: EditDetector, spool: CandidateSpool) -> None:
        self._connection, self._edits, self._spool = connection, edits, spool
        self._page_hashes, self._offsets = array("q"), array("q")

    def add_part(self, candidate: Candidate) -> None:
        """Record the new `candidate`, which must have been read ahead, if it has a page id."""
        page_id = json.loads(candidate.metadata).get("id")
        if isinstance(page_id, int | str):
            self._page_hashes.append(hash((candidate.input.name, page_id)))
            self._offsets.append(self._spool.write_candidate(candidate))

    def classify_parts(self, parts: list[StoredPart], unchanged_ids: Sequence[int]) -> PageChanges:
        """Decide which `parts` to keep: in a page that lost over half of its tokens, those that did too.

        `unchanged_ids` are the stored documents that the ingest matched, including the pages' other parts.
        """
        parts_by_page = defaultdict(list)
        for part in parts:
            parts_by_page[part.page_hash].append(part)
        unchanged_counts: Counter[int] = Counter()
        for _, name, page_id, _, token_count in source_sizes.iterate_page_parts(
            self._connection, unchanged_ids
        ):
            if (page_hash := hash((name, page_id))) in parts_by_page:
                unchanged_counts[page_hash] += token_count
        offsets_by_page = defaultdict(list)
        for page_hash, offset in zip(self._page_hashes, self._offsets, strict=True):
            if page_hash in parts_by_page:
                offsets_by_page[page_hash].append(offset)

        changes = PageChanges({}, [])
        for page_hash, page_parts in parts_by_page.items():
            new_parts = [self._spool.read_candidate(offset)[0] for offset in offsets_by_page[page_hash]]
            deleted_counts = self._edits.count_deleted_tokens(
                [part.document_id for part in page_parts], new_parts
            )
            page_token_count = unchanged_counts[page_hash] + sum(part.token_count for part in page_parts)
            is_overwritten = 2 * sum(deleted_counts) > page_token_count
            for part, deleted_count in zip(page_parts, deleted_counts, strict=True):
                if is_overwritten and 2 * deleted_count > part.token_count:
                    changes.retained_ids.append(part.document_id)
                else:
                    changes.deleted_counts[part.document_id] = deleted_count
        return changes
