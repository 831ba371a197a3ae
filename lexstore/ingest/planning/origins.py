"""Identification of the stored source that an input continues, when it was renamed or has no path."""

import json
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import APPENDED_SOURCES, TABLE_SOURCE_PREFIXES, is_anonymous_source
from lexstore.ingest.planning.candidates import CandidateSpool, Input, Policy
from lexstore.ingest.planning.edits import EditDetector
from lexstore.ingest.planning.overlaps import Match, Overlap, measure_overlaps
from lexstore.ingest.source_names import is_missing_file
from lexstore.store.corpus import documents, sources
from lexstore.store.staging import table_conflicts
from lexstore.store.staging.incoming import DeferredTable

_HIGH_AGREEMENT_THRESHOLD, _LOW_AGREEMENT_THRESHOLD = 0.75, 0.25  # the second needs equal columns too
_SAMPLED_ROWS = 20
# The fraction of shared ids, and of their tokens, that a version of a table may overwrite with other text.
_MAX_OVERWRITTEN_FRACTION, _MAX_SYNCED_OVERWRITTEN_FRACTION = 0.1, 1 / 3
_MIN_EDITED_TOKENS = 8  # shorter rows, such as "I agree" and "I disagree", are similar by coincidence


def list_table_sources(connection: Connection) -> list[int]:
    """Return the ids of the sources that are tables with ids from stdin or Python."""
    return [
        source_id
        for prefix in TABLE_SOURCE_PREFIXES
        for source_id, name in documents.find_sources_by_prefix(connection, prefix)
        if is_anonymous_source(name)
    ]


class _TableComparison(NamedTuple):
    """How a new table compares with a stored one, over the ids that both have."""

    has_same_columns: bool
    is_relabelled: bool  # most rows with identical text differ in metadata
    overwritten_fraction: float  # of rows or of stored tokens, whichever is greater; edits are excluded
    edited_fraction: float  # of the rows whose text differs
    similar_fraction: float  # the same, with the rows that are too short to be certain edits


class TableFinder:
    """A matcher of tables from stdin or Python with stored ones, in which the same ids have the same text."""

    def __init__(
        self, connection: Connection, deferred: DeferredTable, spool: CandidateSpool, edits: EditDetector
    ) -> None:
        self._connection, self._deferred, self._spool, self._edits = connection, deferred, spool, edits

    def find_tables(self, input: Input, table_ids: list[int], policy: Policy) -> list[int]:
        """Return those of `table_ids` that `input` is a version of.

        Where the evidence is weak, `policy.renamed` says that it is a version, and `policy.keep_duplicates`
        that it is not. With neither, it is a separate table, or InputError is raised if it may be a version.
        """
        agreements = dict(self._deferred.compare_by_key(input.index, table_ids))
        matches = [
            source_id
            for source_id, agreement in agreements.items()
            if agreement >= _LOW_AGREEMENT_THRESHOLD
            and _is_version(agreement, self._compare_table_rows(input, source_id), policy)
        ]
        if matches or not agreements or policy.keep_duplicates:
            return matches
        source_id = max(agreements, key=lambda source_id: (agreements[source_id], source_id))
        agreement, table_comparison = agreements[source_id], self._compare_table_rows(input, source_id)
        if policy.renamed or (
            agreement and table_comparison.edited_fraction and _is_version(0, table_comparison, policy)
        ):
            return [source_id]
        if not table_comparison.has_same_columns:
            return []
        name = sources.get_name(self._connection, source_id)
        if table_comparison.similar_fraction > 0.5 or (
            policy.missing_document_action and agreement >= _LOW_AGREEMENT_THRESHOLD
        ):
            raise InputError(
                f"{input.name} has ids of {name}, but too few rows are identical, so nothing was ingested.\n"
                f"If it is the same table, pass {format_argument('renamed', True)} to replace its rows "
                f"by id. To add it as a separate table, pass {format_argument('keep_duplicates', True)}"
            )
        log_warning(
            f"{input.name} has ids of {name} with other text, so it was added as a separate table: "
            f"{format_argument('renamed', True)} replaces stored rows by id"
        )
        return []

    def _compare_table_rows(self, input: Input, source_id: int) -> _TableComparison:
        """Compare `input` with the stored table `source_id`, using a sample of the rows with equal ids."""
        tables = (self._connection, input.index, source_id)
        has_same_columns, relabelled_count, edited_count, similar_count = False, 0, 0, 0
        identical_pairs = table_conflicts.sample_pairs(*tables, True, _SAMPLED_ROWS)
        changed_pairs = table_conflicts.sample_pairs(*tables, False, _SAMPLED_ROWS)
        for pair in [*identical_pairs, *changed_pairs]:
            row, _ = self._spool.read_candidate(pair.spool_offset)
            has_same_columns |= json.loads(pair.metadata).keys() == json.loads(row.metadata).keys()
            if pair in identical_pairs:
                relabelled_count += pair.metadata != row.metadata
            elif self._edits.is_edit(pair.document_id, row):
                similar_count += 1
                edited_count += pair.token_count >= _MIN_EDITED_TOKENS
        identical = table_conflicts.count_pairs(*tables, True)
        changed = table_conflicts.count_pairs(*tables, False)
        changed_fraction = max(
            changed.row_count / (changed.row_count + identical.row_count),
            changed.token_count / max(1, changed.token_count + identical.token_count),
        )
        edited_fraction = edited_count / max(1, len(changed_pairs))
        return _TableComparison(
            has_same_columns,
            is_relabelled=2 * relabelled_count > len(identical_pairs),
            overwritten_fraction=changed_fraction * (1 - edited_fraction),
            edited_fraction=edited_fraction,
            similar_fraction=similar_count / max(1, len(changed_pairs)),
        )


def _is_version(agreement: float, table_comparison: _TableComparison, policy: Policy) -> bool:
    """Return whether `agreement` and `table_comparison` justify replacing the stored rows under `policy`."""
    if agreement < _HIGH_AGREEMENT_THRESHOLD and not table_comparison.has_same_columns:
        return False
    if (
        table_comparison.is_relabelled
    ):  # as two interviews are, with the same questions and another interviewee
        return not table_comparison.overwritten_fraction and not table_comparison.edited_fraction
    limit = _MAX_SYNCED_OVERWRITTEN_FRACTION if policy.missing_document_action else _MAX_OVERWRITTEN_FRACTION
    return table_comparison.overwritten_fraction <= limit


class RenameFinder:
    """A matcher of renamed inputs with stored sources, whose names are relative to `store_directory`."""

    def __init__(self, connection: Connection, deferred: DeferredTable, store_directory: Path) -> None:
        self._connection, self._deferred, self._store_directory = connection, deferred, store_directory

    def assign_origins(self, inputs: list[Input], argument_names: list[str]) -> set[int]:
        """Match `inputs` with sources by text, then by their paths below `argument_names`.

        Returns the ids of the sources in renamed directories whose files no longer exist.
        """
        for overlap in measure_overlaps(self._connection, self._deferred, inputs):
            if overlap.is_copy and not overlap.input.origin_ids:
                overlap.input.origin_ids = [
                    origin.number
                    for origin, match in overlap.matches.items()
                    if not origin.is_input and self._is_predecessor(origin.number, match, overlap)
                ]
        files_by_directory: dict[str, dict[str, Input]] = {name: {} for name in argument_names}
        for input in inputs:
            path = PurePosixPath(input.name)
            for parent in path.parents if input.deferred_count and not input.is_anonymous else ():
                if str(parent) in files_by_directory:
                    files_by_directory[str(parent)][str(path.relative_to(parent))] = input
        return {source_id for files in files_by_directory.values() for source_id in self._match_paths(files)}

    def _is_predecessor(self, source_id: int, match: Match, overlap: Overlap) -> bool:
        """Return whether the input may take over `source_id`, with which it shares `match`."""
        name = sources.get_name(self._connection, source_id)
        if name in APPENDED_SOURCES or not overlap.input.has_keys:  # neither can make documents missing
            return True
        if 2 * match.document_count >= sources.count_documents(self._connection, source_id):
            return True
        return 2 * match.size > overlap.size and is_missing_file(name, self._store_directory)

    def _match_paths(self, files: dict[str, Input]) -> list[int]:
        """Pair `files`, keyed by their paths in one directory, with those of the directory that it was."""
        prefix_counts = Counter(
            name.removesuffix(relative_path)
            for relative_path, input in files.items()
            for name in (sources.get_name(self._connection, source_id) for source_id in input.origin_ids)
            if f"/{name}".endswith(f"/{relative_path}")
        )
        if not prefix_counts:
            return []
        [(prefix, _)] = prefix_counts.most_common(1)
        old_files = {
            name.removeprefix(prefix): source_id
            for source_id, name in documents.find_sources_by_prefix(self._connection, prefix)
            if not is_anonymous_source(name) and not name.removeprefix(prefix).startswith("../")
        }
        new_source_ids = {input.source_id for input in files.values()}
        old_files = {
            path: source_id for path, source_id in old_files.items() if source_id not in new_source_ids
        }
        pairs = [(input, old_files[path]) for path, input in files.items() if path in old_files]
        confirmed_count = sum(
            self._deferred.has_shared_text(input.index, source_id) for input, source_id in pairs
        )
        if 2 * confirmed_count < len(pairs):
            return []
        for input, source_id in pairs:
            if len(input.origin_ids) != 1 or self._deferred.has_shared_text(input.index, source_id):
                input.origin_ids = [source_id]
        if 2 * len(pairs) < len(old_files):
            return []
        return [
            source_id
            for path, source_id in old_files.items()
            if is_missing_file(prefix + path, self._store_directory)
        ]
