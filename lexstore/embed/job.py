"""Training an embedding of the corpus, or of selected documents, and storing it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.progress import track_progress
from lexstore.common.stream import TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.embed import alignment
from lexstore.embed.options import EmbedOptions
from lexstore.embed.snapshot import spill_corpus
from lexstore.embed.trained import TrainingResult
from lexstore.embed.trainers import get_capabilities, load_trainer
from lexstore.store import properties
from lexstore.store.embeddings import arrays, buckets, catalog, embedding_cleanup, vectors
from lexstore.store.metadata import column_index, selection
from lexstore.store.metadata.document_filter import DocumentFilter

_UNSTORED_PARAMETERS = ("workers",)  # they describe the execution, not the embedding
_UNMATCHED_STATE = -1  # equals no corpus state, so the embedding is listed as changed
_INSERT_BATCH_ROWS = 4096


class Snapshot(NamedTuple):
    """The state of the store that a job trains on."""

    version: catalog.CorpusVersion
    document_ids: np.ndarray | None  # those that `where` selected, or None for all
    corpus: TrainingCorpus | None  # None if the job was trained during the ingest


class EmbedJob:
    """One request for an embedding. The constructor validates `options`, before any work is done.

    Call `take_snapshot`, `train` and `commit` in that order. Only the first and last need a transaction.
    If `can_train_during_ingest`, `train` may come first, on the token stream of an ingest into a new store.
    """

    def __init__(self, options: EmbedOptions) -> None:
        self.method = options.method
        self.name = catalog.validate_name(options.method if options.name is None else options.name)
        self._options = options
        self._document_filter = None if options.where is None else DocumentFilter.from_sql(options.where)
        self._trainer = load_trainer(options.method)
        self._parameters = self._trainer.resolve_parameters(options.get_trainer_options())
        self._result: TrainingResult | None = None

    @property
    def can_train_during_ingest(self) -> bool:
        """Whether `train` may run beside the writer. `where` needs the stored documents, so it may not."""
        return get_capabilities(self.method).can_train_during_ingest and self._options.where is None

    def check_name(self, connection: Connection) -> None:
        """Raise `InputError` if `name` holds an embedding with other parameters and `replace` is not set."""
        existing = catalog.find_embedding(connection, self.name)
        if existing and not self._options.replace and not self._has_same_parameters(existing):
            raise catalog.create_name_conflict_error(self.name)

    def take_snapshot(self, connection: Connection, directory: Path, budget: MemoryBudget) -> Snapshot | None:
        """Copy the selected corpus to `directory`. Return None if the stored embedding is up to date.

        Raise `BudgetError` if the alignment that follows training would exceed `budget`.
        """
        properties.require_stream(connection)
        self.check_name(connection)
        if self._skip_if_current(connection):
            return None
        if previous := self._find_alignment_target(connection):
            alignment.require_memory(budget, previous, self._parameters["dim"])
        document_ids, corpus = selection.select_document_ids(connection, self._document_filter), None
        if self._result is None:
            corpus = spill_corpus(connection, directory, document_ids, self._parameters["min_count"])
        return Snapshot(catalog.get_corpus_version(connection), document_ids, corpus)

    def train(self, corpus: TrainingCorpus, budget: MemoryBudget) -> None:
        """Compute the vectors of `corpus` within `budget`, without accessing the store."""
        if self._options.phrases:
            from lexstore.embed.phrases import join_phrases  # it imports numba

            corpus = join_phrases(corpus, budget, self._parameters["min_count"])
        self._result = self._trainer.train(corpus, budget, self._parameters)

    def commit(self, connection: Connection, snapshot: Snapshot) -> None:
        """Store the result of training on `snapshot`. Other writers may have changed the store since."""
        result, self._result = self._result, None
        assert result is not None
        self.check_name(connection)
        if self._skip_if_current(connection):
            return
        if not np.isfinite(result.vectors.sum(dtype=np.float64)):
            raise InputError("training gave values that are not numbers: try the default parameters")
        if previous := self._find_alignment_target(connection):
            alignment.align_embedding(connection, result, previous)
        version = snapshot.version
        if snapshot.document_ids is not None:
            result.arrays["documents"] = snapshot.document_ids
            column_index.refresh_columns(connection)  # or earlier metadata updates would outdate the result
            if not self._is_selection_unchanged(connection, snapshot.document_ids):
                version = version._replace(corpus_state=_UNMATCHED_STATE)
        embedding_id = self._insert_embedding(connection, result)
        catalog.set_corpus_version(connection, embedding_id, version)
        if version != catalog.get_corpus_version(connection):
            embedding_cleanup.delete_absent_words(connection)

    def _find_alignment_target(self, connection: Connection) -> catalog.Embedding | None:
        """Return the embedding that this job replaces, if there is one and `align` is set."""
        return catalog.find_embedding(connection, self.name) if self._options.align else None

    def _is_selection_unchanged(self, connection: Connection, document_ids: np.ndarray) -> bool:
        """Return whether `where` still selects `document_ids`. Metadata may have changed during training."""
        try:
            current_ids = selection.select_document_ids(connection, self._document_filter)
        except InputError:  # it now selects nothing, or its column no longer exists
            return False
        return current_ids is not None and np.array_equal(current_ids, document_ids)

    def _skip_if_current(self, connection: Connection) -> bool:
        """Return True, and log a warning, if the store already has this embedding of its current corpus."""
        existing = catalog.find_embedding(connection, self.name)
        must_train = self._options.replace or self._options.where
        if not existing or must_train or not catalog.is_up_to_date(connection, existing):
            return False
        log_warning(
            f"the embedding {self.name!r} is up to date; "
            f"pass {format_argument('replace', True)} to train it again"
        )
        return True

    def _get_stored_parameters(self) -> dict[str, Any]:
        """Return the `parameters` column: the training parameters, then `where` and `phrases` if set."""
        parameters = {
            name: value for name, value in self._parameters.items() if name not in _UNSTORED_PARAMETERS
        }
        corpus_options = {"where": self._options.where, "phrases": self._options.phrases}
        return parameters | {name: value for name, value in corpus_options.items() if value}

    def _has_same_parameters(self, embedding: catalog.Embedding) -> bool:
        """Return whether `embedding` was trained in this store with this job's method and parameters."""
        return (
            embedding.corpus_state is not None
            and embedding.method == self.method
            and embedding.parameters == self._get_stored_parameters()
        )

    def _insert_embedding(self, connection: Connection, result: TrainingResult) -> int:
        """Insert the vectors, arrays and buckets of `result` under `name`, and return the embedding's id."""
        embedding_id = catalog.create_embedding(
            connection, self.name, self.method, self._get_stored_parameters(), from_corpus=True
        )
        with track_progress("Storing vectors", len(result.words), "words") as advance:
            for first_row in range(0, len(result.words), _INSERT_BATCH_ROWS):
                rows = slice(first_row, first_row + _INSERT_BATCH_ROWS)
                block = result.vectors[rows]
                vectors.insert_vectors(
                    connection, embedding_id, first_row, result.words[rows], block, result.frequency[rows]
                )
                advance(len(block))
        for name, array in result.arrays.items():
            arrays.write_array(connection, embedding_id, name, array)
        for bucket_ids, matrix in result.buckets:
            buckets.insert_buckets(connection, embedding_id, bucket_ids, matrix)
        catalog.finish_embedding(connection, embedding_id, *result.vectors.shape)
        return embedding_id


def list_embeddings_trained_on(connection: Connection, document_ids: np.ndarray) -> list[str]:
    """Return the names of the embeddings that were trained on any of `document_ids`, which are sorted.

    That includes those that may have been trained on an earlier version of such a document.
    """
    names, last_replacement_id = [], properties.get_property(connection, "last_replacement", 0)
    for embedding in catalog.list_embeddings(connection):
        if embedding.last_document_id is None:
            continue
        older_ids = document_ids[document_ids <= embedding.last_document_id]
        newer_ids = document_ids[len(older_ids) :]
        selected_ids = arrays.read_array(connection, embedding.id, "documents")
        has_document = len(older_ids) > 0 if selected_ids is None else np.isin(older_ids, selected_ids).any()
        may_have_earlier_version = (newer_ids <= last_replacement_id).any()
        if has_document or may_have_earlier_version:
            names.append(embedding.name)
    return names
