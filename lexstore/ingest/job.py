"""The steps of an ingest, in the caller's transaction: stage the sources, write the documents, finish."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.common.settings import Settings, resolve_settings
from lexstore.common.stream import TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.executors import ThreadExecutor
from lexstore.ingest.options import IngestOptions
from lexstore.ingest.planning.candidates import Policy
from lexstore.ingest.planning.planner import Planner
from lexstore.ingest.source_names import normalise_stored_names
from lexstore.ingest.tokens.staging import BATCH_MEMORY_BYTES, stage_documents
from lexstore.ingest.tokens.tokenizers import resolve_tokenizer
from lexstore.ingest.updating import CorpusUpdate, PendingAddition
from lexstore.store import properties, scrubbing
from lexstore.store.corpus import documents
from lexstore.store.staging.incoming import IncomingTables

_MAX_TOKENS_PER_WORD = 1.25  # on average, in a list of words: "well-known" is two tokens


class IngestResult(NamedTuple):
    """The number of documents in each state after an ingest. Relabelled documents also count as unchanged."""

    added_count: int
    replaced_count: int
    unchanged_count: int
    removed_count: int
    relabelled_count: int
    outgoing_ids: np.ndarray  # of the removed and the replaced documents


class IngestJob:
    """One request to ingest `sources`. The constructor validates them, before any transaction is needed."""

    def __init__(
        self, sources: Sequence[Any], store_path: Path, options: IngestOptions, budget: MemoryBudget
    ) -> None:
        self._store_path, self._options, self._budget = store_path, options, budget
        self._reader = CorpusReader(sources, store_path, options, budget)

    def stage_sources(
        self, connection: Connection, work_directory: Path, executor: ThreadExecutor
    ) -> "StagedIngest":
        """Tokenise the new documents into `work_directory` on `executor`, and remove the outgoing ones."""
        reader, budget, policy = self._reader, self._budget, _create_policy(self._options)
        properties.reject_shared_copy(connection)
        settings = self._resolve_settings(connection)
        normalise_stored_names(connection, self._store_path)
        self._require_memory()
        was_store_empty = not properties.get_totals(connection).documents

        incoming_tables = IncomingTables(connection)
        planner = Planner(connection, reader, settings, work_directory, policy, incoming_tables)
        # `closing` makes a failure close the files that the planner has open.
        with budget.reserve_bytes(reader.decompression_bytes), closing(iter(planner)) as planned_documents:
            corpus = stage_documents(planned_documents, reader, settings, work_directory, executor, budget)
        outgoing_ids, removed_count = planner.resolve_outgoing(corpus)
        if (
            reader.word_list_detector.examples
            and corpus.frequency.sum() <= _MAX_TOKENS_PER_WORD * planner.added
        ):
            is_error = was_store_empty and reader.word_list_detector.is_conclusive
            _report_word_list(reader.word_list_detector.examples, is_error)

        update = CorpusUpdate(connection, settings, work_directory, executor, budget)
        if len(outgoing_ids):
            update.remove_documents(outgoing_ids)
        planner.reject_copies()
        incoming_tables.drop_tables()

        addition = update.prepare_addition(corpus) if corpus.batches else None
        result = IngestResult(
            added_count=planner.added,
            replaced_count=len(planner.replaced),
            unchanged_count=len(planner.unchanged),
            removed_count=removed_count,
            relabelled_count=planner.relabelled,
            outgoing_ids=outgoing_ids,
        )
        return StagedIngest(connection, planner, update, addition, result, was_store_empty)

    def _resolve_settings(self, connection: Connection) -> Settings:
        """Return the store's settings, or for a new store those of the options. Raise if they conflict."""
        options = self._options
        settings = resolve_settings(
            properties.get_settings(connection), options.preset, **options.get_setting_overrides()
        )
        return replace(
            settings, tokenizer=resolve_tokenizer(connection, settings.tokenizer, options.tokenizer)
        )

    def _require_memory(self) -> None:
        """Raise `BudgetError` unless the budget fits two batches and the decompression window."""
        decompression_bytes = self._reader.decompression_bytes
        has_large_window = decompression_bytes > BATCH_MEMORY_BYTES
        purpose = "an ingest with this Zstandard window" if has_large_window else "an ingest"
        self._budget.require_bytes(2 * BATCH_MEMORY_BYTES + decompression_bytes, purpose)


class StagedIngest:
    """An ingest whose new documents are tokenised, but not yet in the store.

    Call `write_documents` or `write_in_background`, and then `finish_ingest`.
    """

    def __init__(
        self,
        connection: Connection,
        planner: Planner,
        update: CorpusUpdate,
        addition: PendingAddition | None,
        result: IngestResult,
        was_store_empty: bool,
    ) -> None:
        self._connection, self._planner, self._update = connection, planner, update
        self._addition, self._result, self._was_store_empty = addition, result, was_store_empty

    @property
    def is_whole_corpus(self) -> bool:
        """Whether documents were staged, and the store had none before."""
        return self._was_store_empty and self._addition is not None

    def get_training_corpus(self) -> TrainingCorpus:
        """Return the staged tokens, which can be read without the store. Requires `is_whole_corpus`."""
        assert self._addition is not None and self._was_store_empty
        return TrainingCorpus(self._addition.stream, self._addition.get_new_words)

    def write_documents(self) -> None:
        """Write the staged documents, with their words and pairs, on this thread."""
        if self._addition is not None:
            self._update.write_addition(self._addition)

    @contextmanager
    def write_in_background(self) -> Iterator[None]:
        """Write the staged documents on another thread during the block, which must not use the store."""
        assert self._addition is not None
        with self._update.write_addition_in_background(self._addition):
            yield

    def finish_ingest(self) -> IngestResult:
        """Record the totals, erase outdated names and metadata, log the warnings, and return the counts."""
        connection, planner, result = self._connection, self._planner, self._result
        self._update.finish_update()
        was_scrubbed_by_removal = len(result.outgoing_ids) > 0
        if (planner.relabelled or planner.moved) and not was_scrubbed_by_removal:
            scrubbing.scrub_tables(connection, has_deleted_words=False)
        if planner.replaced:  # documents up to this id may have been in an embedding under an earlier id
            properties.set_property(connection, "last_replacement", documents.get_next_id(connection) - 1)
        planner.log_warnings()
        if not (self._addition or planner.unchanged or planner.duplicates or result.removed_count):
            log_warning("no document was found to ingest")
        return result


def _create_policy(options: IngestOptions) -> Policy:
    """Return the part of `options` that the planner needs."""
    missing_document_action = "sync" if options.sync else "append" if options.append else None
    return Policy(missing_document_action, options.renamed, options.skip_duplicates, options.keep_duplicates)


def _report_word_list(examples: list[str], is_error: bool) -> None:
    """Warn that single words such as `examples` have no pairs, or raise `InputError` if `is_error`."""
    message = (
        f"each item of the list is a single word ({', '.join(map(repr, examples[:3]))}, ...), and each "
        "item is a separate document, so there are no pairs: pass [words] to ingest the words as one document"
    )
    if is_error:
        raise InputError(f"{message}, or wrap each in lexstore.Document")
    log_warning(message)
