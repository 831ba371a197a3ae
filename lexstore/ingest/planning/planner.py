"""The decision, for each document of an ingest, to add it, replace a stored one, or skip it."""

from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.settings import Settings
from lexstore.common.system.memory import MB
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import Record
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.planning.candidates import (
    CONTENT_KEY_PREFIX,
    RETAINED_KEY_PREFIX,
    Candidate,
    CandidateSpool,
    Input,
    Policy,
)
from lexstore.ingest.planning.containment import ContainmentCheck
from lexstore.ingest.planning.corpus_warnings import CorpusWarnings
from lexstore.ingest.planning.edits import EditDetector
from lexstore.ingest.planning.inputs import InputRegistry
from lexstore.ingest.planning.overlaps import LONG_TEXT_BYTES, CopyCheck
from lexstore.ingest.planning.page_parts import PageComparison, find_changed_parts
from lexstore.ingest.tokens.chunking import CHUNK_BYTES, split_chunks
from lexstore.ingest.tokens.staging import Chunk, DocumentEntry, StagedCorpus
from lexstore.ingest.tokens.tokenizers import reject_plain_text
from lexstore.store.corpus import documents, sources
from lexstore.store.corpus.documents import StoredDocument
from lexstore.store.staging.incoming import IncomingTables
from lexstore.store.staging.key_counter import KeyCounter


class Planner:
    """An iterable of the chunks that `reader` adds to the store on `connection`, under `policy`.

    A document that is not stored under its key, but may be under another, is deferred in `tables` until all
    input is read. Afterwards `resolve_outgoing` returns the stored documents to remove.
    """

    def __init__(
        self,
        connection: Connection,
        reader: CorpusReader,
        settings: Settings,
        work_directory: Path,
        policy: Policy,
        tables: IncomingTables,
    ) -> None:
        self.added = self.duplicates = self.relabelled = self.moved = 0
        self.unchanged, self.replaced = array("q"), array("q")
        self.retained_names: list[str] = []  # of the first few overwritten documents that stay
        self.retained_count = self._shortened_count = self._deleted_token_count = 0
        self._shortened_names: list[str] = []  # of the first few documents that lost text under append
        self.can_have_copies = reader.input_count > 1 or documents.get_next_id(connection) > 1
        self.registry = InputRegistry(connection, reader, work_directory.parent, policy, tables)
        self._connection, self._reader, self._settings = connection, reader, settings
        self._work_directory, self._policy, self._tables = work_directory, policy, tables
        self._overwritten = array("q")  # replaced, under append, by text that is not an edit
        self._warnings, self._edits = CorpusWarnings(settings), EditDetector(connection, settings)
        self._added_inputs = array("i")  # the input index of each added document
        self._containment: ContainmentCheck | None = None

    def __iter__(self) -> Generator[Chunk]:
        with (
            closing(KeyCounter(self._work_directory / "tally.db")) as self._key_counter,
            SpooledTemporaryFile(4 * MB, dir=str(self._work_directory)) as self._buffer_file,
            TemporaryFile(dir=self._work_directory) as spool_file,
            TemporaryFile(dir=self._work_directory) as page_file,
        ):
            spool = CandidateSpool(spool_file, self.registry.inputs)
            page_spool = CandidateSpool(page_file, self.registry.inputs)
            self._pages = PageComparison(self._connection, self._edits, page_spool)
            for record in self._reader:
                yield from self._plan_record(record, self.registry.get_input(record), spool)
            if any(input.deferred_count for input in self.registry.inputs):
                self.registry.resolve_origins(spool, self._edits, self._list_matched())
                for candidate in spool:
                    yield from self._plan_candidate(candidate, self._claim_stored_document(candidate))
            if self._reader.split_page_hashes:
                self._replace_page_parts()

    def resolve_outgoing(self, staged: StagedCorpus) -> tuple[np.ndarray, int]:
        """Return the ids of the documents to remove, and how many of them are missing from their sources.

        `staged` is the tokenised output of this planner. Overwritten documents that stay give up their keys.
        """
        missing_ids = self._list_unmatched()
        if self._overwritten:
            self._retain_overwritten_documents()
        if self.can_have_copies and not self._policy.keep_duplicates:
            missing_ids = np.setdiff1d(missing_ids, self._compare_tokens(staged, missing_ids))
        if len(missing_ids) and self._policy.missing_document_action is None:
            duplicate_clause = " or duplicate another" if self.duplicates else ""
            names = format_list(documents.get_names(self._connection, missing_ids[:3]), len(missing_ids))
            raise InputError(
                f"{format_count(len(missing_ids), 'stored document')} vanished from the source"
                f"{duplicate_clause} ({names}), and the store may hold the only copy.\n"
                f"Pass {format_argument('sync', True)} to remove what "
                f"vanished, or {format_argument('append', True)} to keep it"
            )
        removed_ids = missing_ids if self._policy.missing_document_action == "sync" else missing_ids[:0]
        return np.union1d(removed_ids, np.array(self.replaced)), len(removed_ids)

    def reject_copies(self) -> None:
        """Raise InputError if a source would be counted twice. Call it after the outgoing are removed."""
        if self.can_have_copies and not self._policy.keep_duplicates:
            copy_check = CopyCheck(self._connection, self.registry.inputs, self._reader.scopes)
            copy_check.reject_copies(self._tables.added, self._policy.renamed)
            if self._containment:
                self._containment.reject_copies(self._policy)
            if not copy_check.log_duplicates() and self._containment:
                self._containment.log_copies()

    def log_warnings(self) -> None:
        """Log a warning for each kind of document that was moved, relabelled, retained or skipped."""
        if self.moved:
            log_warning(f"moved {format_count(self.moved, 'stored document')} to the new source name")
        if self.relabelled:
            log_warning(f"relabelled {format_count(self.relabelled, 'document')}: new metadata, same text")
        if self.retained_count:
            log_warning(
                f"kept the earlier text of {format_count(self.retained_count, 'overwritten document')} "
                f"beside the new: {format_list(self.retained_names, self.retained_count)}"
            )
        if self._deleted_token_count:
            log_warning(
                f"deleted about {format_count(self._deleted_token_count, 'token')} of stored text that was "
                f"edited out of {format_list(self._shortened_names, self._shortened_count)}: "
                f"{format_argument('append', True)} keeps a document only if most of its text is gone"
            )
        if self.duplicates:
            log_warning(f"skipped {format_count(self.duplicates, 'duplicate document')}")

    def _compare_tokens(self, staged: StagedCorpus, missing_ids: np.ndarray) -> np.ndarray:
        """Look for copies in `staged`, and return the ids of the documents that renamed ones replace."""
        outgoing_ids = np.array(self.replaced)
        if self._policy.missing_document_action == "sync":
            outgoing_ids = np.union1d(outgoing_ids, missing_ids)
        self._containment = ContainmentCheck(
            self._connection, self.registry.inputs, self._reader.scopes, self._work_directory.parent
        )
        self._containment.compare_tokens(staged, np.array(self._added_inputs, np.int64), outgoing_ids)
        if not self._policy.renamed:
            return missing_ids[:0]
        predecessor_ids = self._containment.claim_predecessors(self._policy)
        predecessor_ids = np.setdiff1d(predecessor_ids, np.union1d(outgoing_ids, self.unchanged))
        self.replaced.extend(predecessor_ids.tolist())
        self.added -= min(self.added, len(predecessor_ids))
        return predecessor_ids

    def _replace_page_parts(self) -> None:
        """Mark the unmatched paragraphs or lines of wiki pages that are still in their dump as replaced.

        Under append, those of an overwritten page are retained.
        """
        parts = find_changed_parts(self._connection, self._list_unmatched(), self._reader.split_page_hashes)
        replaced_ids = [part.document_id for part in parts]
        if parts and self._policy.missing_document_action == "append":
            changes = self._pages.classify_parts(parts, self.unchanged)
            self._retain_documents(np.array(changes.retained_ids, np.int64))
            replaced_ids = list(changes.deleted_counts)
            names = documents.get_names(self._connection, replaced_ids)
            for name, token_count in zip(names, changes.deleted_counts.values(), strict=True):
                self._record_deletion(name, token_count)
        self.replaced.extend(replaced_ids)
        self.added -= min(self.added, len(replaced_ids))

    def _list_unmatched(self) -> np.ndarray:
        """Return the ids of the stored documents in scope that no record has matched or replaced."""
        in_scope = documents.list_source_documents(self._connection, self.registry.source_ids_in_scope)
        return np.setdiff1d(in_scope, self._list_matched())

    def _list_matched(self) -> np.ndarray:
        return np.concatenate([self.unchanged, self.replaced, self._overwritten])

    def _retain_overwritten_documents(self) -> None:
        """Keep the overwritten documents, except those whose text was added under another name or id."""
        readded_documents = self._tables.added.find_readded_documents(self._overwritten)
        is_renumbering = 2 * len(readded_documents) >= len(self._overwritten)
        superseded_ids = [
            document_id
            for document_id, size in readded_documents
            if is_renumbering or size >= LONG_TEXT_BYTES
        ]
        retained_ids = np.setdiff1d(self._overwritten, superseded_ids).astype(np.int64)
        self._retain_documents(retained_ids)
        self.replaced.extend(superseded_ids)
        self.added += len(retained_ids)

    def _retain_documents(self, document_ids: np.ndarray) -> None:
        """Free the keys of the overwritten documents `document_ids`, which stay in the store."""
        sources.prefix_keys(self._connection, document_ids, RETAINED_KEY_PREFIX)
        self.retained_count += len(document_ids)
        self.retained_names += documents.get_names(self._connection, document_ids[:3])

    def _restore_retained_part(self, candidate: Candidate) -> StoredDocument | None:
        """Return the part of a page that append retained and `candidate` restores, with its former key."""
        source_id = candidate.input.source_id
        stored = documents.find_by_key(self._connection, source_id, f"{RETAINED_KEY_PREFIX}{candidate.key}")
        if stored:
            sources.move_document(self._connection, stored.id, source_id, candidate.key)
        return stored

    def _plan_record(self, record: Record, input: Input, spool: CandidateSpool) -> Iterator[Chunk]:
        if self._settings.tokenizer and record.tokens is None:
            reject_plain_text(self._settings.tokenizer, record.name)
        candidate = Candidate.from_record(record, input)
        has_content_key = input.has_keys and record.key is None
        if has_content_key or input.is_stored or input.is_deferred or self._policy.skip_duplicates:
            candidate.precompute_hash(self._buffer_file)
        stored = None
        if input.has_keys:
            candidate.key = self._make_key(record, candidate)
            if input.is_stored:
                stored = documents.find_by_key(self._connection, input.source_id, candidate.key)
                if stored is None and self._reader.split_page_hashes:
                    stored = self._restore_retained_part(candidate)
        if stored is None and (
            input.is_deferred or (input.is_stored and sources.has_hash(self._connection, candidate.hash))
        ):
            offset = spool.write_candidate(candidate)
            self._tables.deferred.insert_row(
                input.index,
                candidate.hash,
                candidate.size,
                candidate.key,
                offset,
            )
            input.deferred_count += 1
            return iter(())
        return self._plan_candidate(candidate, stored)

    def _make_key(self, record: Record, candidate: Candidate) -> str:
        if record.key is None:
            content_key = CONTENT_KEY_PREFIX + candidate.compute_content_key()
            return (
                f"{content_key}-{self._key_counter.increment_count(f'{candidate.input.index} {content_key}')}"
            )
        if record.key and self._key_counter.increment_count(f"{candidate.input.index} {record.key}") > 1:
            raise InputError(
                f"{record.source}: two rows have the id {record.key!r}: correct that, "
                f"or name a column of distinct values with {format_argument('id_column')}"
            )
        return record.key

    def _claim_stored_document(self, candidate: Candidate) -> StoredDocument | None:
        """Return the stored document that the deferred `candidate` continues, if any."""
        input = candidate.input
        stored = None
        if candidate.key is not None and input.origin_ids:
            stored = self._tables.claim_unmatched_document(input.origin_ids, "key", candidate.key)
        if stored is None and input.text_origin_ids:
            stored = self._tables.claim_unmatched_document(input.text_origin_ids, "hash", candidate.hash)
        if stored and input.has_keys:
            self.moved += sources.move_document(self._connection, stored.id, input.source_id, candidate.key)
        elif stored:  # a document that has no identity of its own takes nothing from the stored one
            candidate.name = stored.name
            candidate.metadata = stored.metadata if candidate.metadata == "{}" else candidate.metadata
        return stored

    def _plan_candidate(self, candidate: Candidate, stored: StoredDocument | None) -> Iterator[Chunk]:
        input = candidate.input
        is_same = stored is not None and stored.hash == candidate.hash
        if stored and not is_same and candidate.is_blank and self._has_tokens(stored):
            return  # an emptied document counts as missing
        if self._policy.skip_duplicates and self._is_duplicate(candidate.hash, is_same):
            self.duplicates += 1
            if stored and not is_same:  # if it is the same, it counts as missing
                self._mark_superseded(stored, candidate)
            return
        if stored and is_same:
            self.unchanged.append(stored.id)
            input.unchanged_bytes += candidate.size
            if (stored.name, stored.metadata) != (candidate.name, candidate.metadata):
                documents.relabel_document(self._connection, stored.id, candidate.name, candidate.metadata)
                self.relabelled += stored.metadata != candidate.metadata
            return
        if stored:
            self._mark_superseded(stored, candidate)
        elif (
            input.is_stored
            and self._reader.split_page_hashes
            and self._policy.missing_document_action == "append"
        ):
            self._pages.add_part(candidate)
        self.added += stored is None
        chunks: Iterable[tuple[bytes, bool]]
        if candidate.form == "markup" or (candidate.hash and candidate.size <= CHUNK_BYTES):
            text = b"".join(candidate.blocks)
            chunks = ((text, True),)
            if self._warnings.needs_inspection(candidate, text):
                chunks = self._warnings.inspect_chunks(candidate, chunks)
        else:
            settings = None if candidate.form == "tokens" else self._settings
            chunks = self._warnings.inspect_chunks(
                candidate, split_chunks(candidate.blocks, settings, candidate.name)
            )
        for text, is_last in chunks:
            entry = None
            if is_last:
                entry = DocumentEntry(
                    input.source_id, candidate.key, candidate.name, candidate.hash.hex(), candidate.metadata
                )
            yield candidate.form, text, entry
        input.added_count += 1
        if self.can_have_copies:
            self._added_inputs.append(input.index)
            self._tables.added.insert_row(input.index, candidate.hash, candidate.size)

    def _has_tokens(self, stored: StoredDocument) -> bool:
        return sources.get_token_count(self._connection, stored.id) > 0

    def _mark_superseded(self, stored: StoredDocument, candidate: Candidate) -> None:
        """Mark `stored` as replaced, or under append as overwritten if most of its text was deleted."""
        if self._policy.missing_document_action != "append":
            self.replaced.append(stored.id)
            return
        if self._edits.is_edit(stored.id, candidate):
            self.replaced.append(stored.id)
            self._record_deletion(stored.name, *self._edits.count_deleted_tokens([stored.id], [candidate]))
        else:
            self._overwritten.append(stored.id)
        retained_key = f"{RETAINED_KEY_PREFIX}{candidate.key}"  # a retained version that is ingested again
        self.replaced.extend(
            sources.find_by_key_and_hash(
                self._connection, candidate.input.source_id, retained_key, candidate.hash
            )
        )

    def _record_deletion(self, name: str, token_count: int) -> None:
        """Record that, under append, an edit deleted `token_count` tokens of the document `name`."""
        if token_count:
            self._deleted_token_count += token_count
            self._shortened_count += 1
            self._shortened_names = [*self._shortened_names, name][:3]

    def _is_duplicate(self, content_hash: bytes, is_stored: bool) -> bool:
        """Return whether `content_hash` occurred earlier in this ingest, or is stored and cannot be removed.

        `is_stored` says that the document itself is stored, in which case other stored copies are ignored.
        """
        if self._key_counter.increment_count(content_hash) > 1:
            return True
        for source_id, key in () if is_stored else documents.find_by_hash(self._connection, content_hash):
            if source_id not in self.registry.source_ids_in_scope or (
                self._policy.missing_document_action == "append" and str(key).startswith(CONTENT_KEY_PREFIX)
            ):
                return True
        return False
