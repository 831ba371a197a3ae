"""The inputs of an ingest, and the stored sources that each corresponds to."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import (
    APPENDED_SOURCES,
    TABLE_SOURCE_PREFIXES,
    Record,
    is_anonymous_source,
)
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.planning.candidates import (
    CONTENT_KEY_PREFIX,
    RETAINED_KEY_PREFIX,
    CandidateSpool,
    Input,
    Policy,
)
from lexstore.ingest.planning.edits import EditDetector
from lexstore.ingest.planning.origins import RenameFinder, TableFinder, list_table_sources
from lexstore.store.corpus import documents, sources
from lexstore.store.staging.incoming import IncomingTables


class InputRegistry:
    """The `Input` of each file or iterable of `reader`, created when its first record arrives.

    A stored document of `source_ids_in_scope` that no record matches is missing.
    """

    def __init__(
        self,
        connection: Connection,
        reader: CorpusReader,
        store_directory: Path,
        policy: Policy,
        tables: IncomingTables,
    ) -> None:
        self._connection, self._reader, self._store_directory = connection, reader, store_directory
        self._policy, self._tables = policy, tables
        self._table_ids = list_table_sources(connection)
        self._reader_position = -1
        self.inputs: list[Input] = []
        self.source_ids_in_scope = self._find_sources_under(reader.scopes)
        self.source_ids_in_scope -= self._find_sources_under(reader.skipped_sources)

    def get_input(self, record: Record) -> Input:
        """Return the input of `record`, which must be the reader's latest."""
        is_anonymous = record.source in APPENDED_SOURCES
        has_keys = not is_anonymous or bool(record.key)
        if not has_keys and self._policy.missing_document_action == "sync":
            self._reject_named_document(record)
        if self._reader_position != self._reader.input_index or self.inputs[-1].has_keys != has_keys:
            self._reader_position = self._reader.input_index
            self.inputs.append(self._create_input(record, is_anonymous, has_keys))
        return self.inputs[-1]

    def resolve_origins(self, spool: CandidateSpool, edits: EditDetector, matched_ids: np.ndarray) -> None:
        """Decide which sources the deferred documents may match, leaving out the documents `matched_ids`."""
        policy, deferred = self._policy, self._tables.deferred
        inputs = [input for input in self.inputs if input.deferred_count]
        table_finder = TableFinder(self._connection, deferred, spool, edits)
        for input in inputs:
            if input.is_anonymous and input.has_keys:
                input.origin_ids = table_finder.find_tables(input, self._table_ids, policy)
                input.source_id = min(input.origin_ids, default=input.source_id)
        if policy.renamed:
            rename_finder = RenameFinder(self._connection, deferred, self._store_directory)
            self.source_ids_in_scope |= rename_finder.assign_origins(self.inputs, self._reader.scopes)
        appended_ids = {documents.find_source(self._connection, name) for name in APPENDED_SOURCES}
        source_ids = set()
        for input in inputs:
            source_ids.update([*input.origin_ids, input.source_id])
            if input.has_keys:
                self.source_ids_in_scope.update(set(input.origin_ids) - appended_ids)
        self._tables.add_unmatched(
            np.setdiff1d(documents.list_source_documents(self._connection, source_ids), matched_ids)
        )
        for input in inputs:
            input.text_origin_ids = [*input.origin_ids] if policy.renamed else []
            if input.is_stored and (policy.missing_document_action == "sync" or self._is_correction(input)):
                input.text_origin_ids.append(input.source_id)

    def _is_correction(self, input: Input) -> bool:
        """Return whether new rows of `input` with the text of missing rows only correct their metadata.

        Most missing rows, or most new ones, must have such a counterpart; under append, all of both.
        Otherwise a new row has the text of a missing one by coincidence, and must not replace it.
        """
        match_count = self._tables.deferred.count_unmatched_texts(input.index, input.source_id)
        missing_count = self._tables.count_unmatched(input.source_id)
        new_count = input.added_count + input.deferred_count
        if self._policy.missing_document_action != "append":
            return 2 * match_count >= min(missing_count, new_count)
        is_pure_correction = match_count == missing_count == new_count
        if not is_pure_correction and 2 * match_count > new_count and not self._reader.split_page_hashes:
            log_warning(
                f"{input.name} has {format_count(int(match_count), 'row')} with stored text and other "
                f"metadata, which {format_argument('append', True)} adds as new rows: if they are "
                f"corrections, ingest it again with {format_argument('sync', True)}"
            )
        return is_pure_correction

    def _create_input(self, record: Record, is_anonymous: bool, has_keys: bool) -> Input:
        name, is_table = record.source, is_anonymous and has_keys
        if is_table:  # provisional: `resolve_origins` may find that it is a stored table
            prefix = TABLE_SOURCE_PREFIXES[APPENDED_SOURCES.index(name)]
            name = f"{prefix}{sources.get_next_id(self._connection)}>"
        stored_id = documents.find_source(self._connection, name)
        input = Input(
            index=len(self.inputs),
            name=record.source,
            source_id=stored_id or documents.add_source(self._connection, name),
            is_stored=stored_id is not None and has_keys,
            is_anonymous=is_anonymous,
            has_keys=has_keys,
            is_deferred=self._policy.renamed or (is_table and bool(self._table_ids)),
        )
        if input.is_stored:
            self.source_ids_in_scope.add(input.source_id)  # even if it is in a skipped directory
            self._validate_key_kind(record, input.source_id)
        return input

    def _reject_named_document(self, record: Record) -> None:
        """Raise InputError if `record`, which has no id, has a name, and sync applies to no path either."""
        if not record.name.startswith(record.source) and not self._reader.scopes:
            raise InputError(
                f"{format_argument('sync', True)} cannot replace the document {record.name!r}, because "
                "a name is not an id: pass rows such as {'name': ..., 'text': ...} with "
                f"{format_argument('id_column', 'name')}, or leave out {format_argument('sync')} to append it"
            )

    def _validate_key_kind(self, record: Record, source_id: int) -> None:
        """Raise InputError if `record` has another kind of key than the documents of `source_id`.

        Every stored document would be missing, and append would count them twice.
        """

        def describe_key(key: str | None) -> str:
            if key is None or key.removeprefix(RETAINED_KEY_PREFIX).startswith(CONTENT_KEY_PREFIX):
                return f"in rows or parts, without {format_argument('id_column')}"
            return (
                f"with {format_argument('id_column')}" if key.removeprefix(RETAINED_KEY_PREFIX) else "whole"
            )

        stored_kind = describe_key(sources.get_first_key(self._connection, source_id))
        if stored_kind != describe_key(record.key) and self._policy.missing_document_action != "sync":
            raise InputError(
                f"{record.source} was ingested {stored_kind}: do the same, "
                f"or replace it with {format_argument('sync', True)}"
            )

    def _find_sources_under(self, paths: Iterable[str]) -> set[int]:
        """Return the ids of the stored sources that are `paths`, or are in those directories."""
        source_ids = set()
        for path in paths:
            contains_store = set(path.split("/")) <= {".", ".."}  # names in it need not start with `path`
            directory = Path(os.path.normpath(self._store_directory / path))
            for source_id, name in documents.find_sources_by_prefix(
                self._connection, "" if contains_store else path
            ):
                is_inside = Path(os.path.normpath(self._store_directory / name)).is_relative_to(directory)
                if is_inside and not is_anonymous_source(name):
                    source_ids.add(source_id)
        return source_ids
