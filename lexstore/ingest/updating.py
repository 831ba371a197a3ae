"""Changes to the token stream, the words and the pairs of the corpus, in the caller's transaction."""

import contextvars
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.formatting import format_count
from lexstore.common.progress import track_progress
from lexstore.common.settings import Settings
from lexstore.common.stream import TokenStream
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.ingest import cooccurrence, segments
from lexstore.ingest.executors import ThreadExecutor
from lexstore.ingest.tokens.staging import BATCH_MEMORY_BYTES, BYTES_PER_WORD, StagedCorpus
from lexstore.store import properties, scrubbing
from lexstore.store.corpus import chunks, documents, pair_writes, word_writes, words
from lexstore.store.corpus.word_writes import split_batches
from lexstore.store.embeddings import embedding_cleanup
from lexstore.store.metadata import column_index

_WRITER_MEMORY_BYTES = 48 * MB  # SQLite's cache, one statement, and the rows being packed
_COUNTING_BYTES_PER_WORD = 48  # the part of BYTES_PER_WORD that is not yet allocated when counting starts
_BACKGROUND_MEMORY_FRACTION = 0.25  # of the available memory, for counting while another thread trains
_PROGRESS_EXPONENT = 0.75  # a word's rows of `pairs`, which take the time, grow slower than its frequency
_PRUNED_TOTAL = -1  # the pair total that `insert_words` takes for a pruned word


@dataclass(frozen=True)
class PendingAddition:
    """Staged documents whose words have ids, ready to be written. An index is into the staged vocabulary."""

    corpus: StagedCorpus
    stream: TokenStream
    word_ids: np.ndarray  # by vocabulary index
    new_word_indices: np.ndarray  # of the words that the store lacks, in order of id
    first_new_id: int
    paired_mask: np.ndarray  # by word id, whether the word is counted in `pairs`

    def get_new_words(self, word_ids: np.ndarray) -> list[str]:
        """Return the words of `word_ids`, each of which must be at least `first_new_id`."""
        return self.corpus.vocabulary.get_words(self.new_word_indices[word_ids - self.first_new_id])


class CorpusUpdate:
    """One change to the corpus: remove documents, add documents or recount, and then call `finish_update`."""

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        work_directory: Path,
        executor: ThreadExecutor,
        budget: MemoryBudget,
    ) -> None:
        self._connection, self._settings, self._work_directory = connection, settings, work_directory
        self._executor, self._budget = executor, budget
        self._totals = properties.get_totals(connection)._asdict()
        self._removed_word_ids = np.zeros(0, np.int64)
        self._removed_stream: TokenStream | None = None
        self._cancel_event = threading.Event()

    def remove_documents(self, document_ids: np.ndarray) -> None:
        """Remove `document_ids`: subtract their counts, or recount if they hold over half of the tokens."""
        self._budget.require_bytes(BATCH_MEMORY_BYTES + _WRITER_MEMORY_BYTES, "removing documents")
        stream_path = self._work_directory / "removed.tokens"
        stream = chunks.write_stream_file(self._connection, stream_path, document_ids)
        self._removed_word_ids, self._removed_stream = np.flatnonzero(stream.frequency), stream
        token_count = int(stream.frequency.sum())
        self._add_to_totals(documents=-len(document_ids), tokens=-token_count)
        self._add_to_totals(state=-documents.delete_documents(self._connection, document_ids))
        if token_count <= self._totals["tokens"] / 2:
            pair_totals = self._write_stored_pairs(stream, sign=-1)
            self._add_word_counts(self._removed_word_ids, -stream.frequency, -pair_totals)
        else:
            self._add_word_counts(self._removed_word_ids, -stream.frequency, np.zeros_like(stream.frequency))
            self.recount_pairs(reselect_vocabulary=False)

    def recount_pairs(self, reselect_vocabulary: bool) -> None:
        """Count the whole stored stream again. With `reselect_vocabulary`, apply `prune` to it first."""
        vocabulary_bytes = BYTES_PER_WORD * words.get_id_limit(self._connection)
        self._budget.require_bytes(vocabulary_bytes + _WRITER_MEMORY_BYTES, "this vocabulary")
        pair_writes.delete_all_pairs(self._connection)
        word_writes.reset_pair_totals(self._connection, self._settings.prune if reselect_vocabulary else None)
        self._totals.update(pairs=0, pair_total=0)
        stream = chunks.write_stream_file(self._connection, self._work_directory / "whole.tokens")
        pair_totals = self._write_stored_pairs(stream, sign=1)
        self._add_word_counts(np.flatnonzero(pair_totals), np.zeros_like(pair_totals), pair_totals)

    def prepare_addition(self, corpus: StagedCorpus) -> PendingAddition:
        """Assign ids to the words of `corpus` and spill its token stream, without writing to the store."""
        first_new_id = words.get_id_limit(self._connection)
        word_ids, new_word_indices = self._assign_word_ids(corpus, first_new_id)
        id_limit = first_new_id + len(new_word_indices)
        stream = TokenStream.create_empty(self._work_directory / "added.tokens", id_limit)
        segments.write_stream(corpus, word_ids, stream)
        paired_mask = compute_paired_mask(self._connection, stream, self._settings)
        prune = self._settings.prune
        if prune > 1 and word_writes.has_unpruned_vocabulary(self._connection):
            for indices in split_batches(new_word_indices):
                paired_mask[word_ids[indices]] = word_writes.are_in_unpruned_vocabulary(
                    self._connection, corpus.vocabulary.get_words(indices)
                )
            if excluded_count := int(np.count_nonzero((stream.frequency >= prune) & ~paired_mask)):
                log_warning(
                    "a pruned store keeps its vocabulary, so pairs lacks "
                    f"{format_count(excluded_count, 'word')} seen {prune} times or more: "
                    f"{format_method('recount')} selects it again"
                )
        else:
            paired_mask[first_new_id:] = stream.frequency[first_new_id:] >= prune
        return PendingAddition(corpus, stream, word_ids, new_word_indices, first_new_id, paired_mask)

    def write_addition(self, addition: PendingAddition) -> None:
        """Write the pairs, the documents and the words of `addition` on this thread."""
        self._write_rows(addition, self._compute_counting_bytes(addition.stream))

    @contextmanager
    def write_addition_in_background(self, addition: PendingAddition) -> Iterator[None]:
        """Write `addition` on another thread, with its memory reserved, and wait for it after the block.

        An exception in the block cancels the write.
        """
        counting_bytes = self._compute_counting_bytes(addition.stream, _BACKGROUND_MEMORY_FRACTION)
        reserved_bytes = counting_bytes + _estimate_overhead_bytes(addition.stream)
        with ThreadPoolExecutor(1) as pool, self._budget.reserve_bytes(reserved_bytes):
            context = contextvars.copy_context()  # so that the caller's collector gets the warnings
            future = pool.submit(context.run, self._write_rows, addition, counting_bytes)
            try:
                yield
                future.result()
            finally:
                self._cancel_event.set()

    def finish_update(self) -> None:
        """Delete unused words and sources, erase removed text from the file, and record the new totals."""
        column_index.refresh_columns(self._connection)
        is_pruned = self._settings.prune > 1
        deleted_word_count = sum(
            word_writes.delete_unused_words(self._connection, word_ids, is_pruned)
            for word_ids in split_batches(self._removed_word_ids)
        )
        self._add_to_totals(words=-deleted_word_count)
        documents.delete_empty_sources(self._connection)
        properties.set_property(
            self._connection, "totals", self._totals | {"state": self._totals["state"] % 2**62}
        )
        properties.set_settings(self._connection, self._settings)
        if self._removed_stream is not None:
            scrubbing.scrub_tables(self._connection, has_deleted_words=deleted_word_count > 0)
            embedding_cleanup.delete_absent_words(self._connection, self._removed_stream)

    def _assign_word_ids(self, corpus: StagedCorpus, first_new_id: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the word id of each vocabulary index of `corpus`, and the new words' indices in order of id.

        The most frequent words get the lowest ids, which take the fewest bytes in `pairs` and in the stream.
        """
        word_ids = np.zeros(len(corpus.frequency), np.uint32)
        if first_new_id > 1:
            for indices in split_batches(np.arange(1, len(word_ids), dtype=np.uint32)):
                word_ids[indices] = word_writes.find_word_ids(
                    self._connection, corpus.vocabulary.get_words(indices)
                )
        new_indices = np.flatnonzero(word_ids == 0)[1:].astype(np.uint32)  # index 0 is the boundary
        new_indices = new_indices[np.argsort(-corpus.frequency[new_indices], kind="stable")]
        word_ids[new_indices] = np.arange(first_new_id, first_new_id + len(new_indices), dtype=np.uint32)
        return word_ids, new_indices

    def _write_rows(self, addition: PendingAddition, counting_bytes: int) -> None:
        """Write the pairs of `addition`, counted in `counting_bytes`, then its segments, then its words."""
        stream, frequency = addition.stream, addition.stream.frequency
        pair_totals = self._write_pairs(stream, addition.paired_mask, 1, counting_bytes)

        with closing(segments.write_segments(self._connection, addition.corpus, addition.word_ids)) as writes:
            for segment_totals in writes:
                self._add_to_totals(documents=segment_totals.document_count, state=segment_totals.state)
                self._budget.release_free_memory()
                self._raise_if_cancelled()

        self._add_word_counts(np.flatnonzero(frequency[: addition.first_new_id]), frequency, pair_totals)
        for indices in split_batches(addition.new_word_indices):
            new_ids, new_words = addition.word_ids[indices], addition.corpus.vocabulary.get_words(indices)
            new_totals = np.where(addition.paired_mask[new_ids], pair_totals[new_ids], _PRUNED_TOTAL)
            word_writes.insert_words(self._connection, new_ids, new_words, frequency[new_ids], new_totals)
        self._add_to_totals(words=len(addition.new_word_indices), tokens=int(frequency.sum()))

    def _compute_counting_bytes(self, stream: TokenStream, memory_fraction: float = 1) -> int:
        """Return the bytes to count `stream` in: `memory_fraction` of those available, within limits."""
        overhead_bytes = _estimate_overhead_bytes(stream)
        self._budget.require_bytes(overhead_bytes, f"counting {len(stream.frequency) - 1:,} distinct words")
        available_bytes = int((self._budget.get_available_bytes() - overhead_bytes) * memory_fraction)
        return min(
            max(available_bytes, cooccurrence.MIN_PASS_BYTES),
            cooccurrence.estimate_max_useful_bytes(stream, self._settings.window),
        )

    def _write_stored_pairs(self, stream: TokenStream, sign: int) -> np.ndarray:
        """Call `_write_pairs` with `sign` for a `stream` whose words are all in the store."""
        paired_mask = compute_paired_mask(self._connection, stream, self._settings)
        return self._write_pairs(stream, paired_mask, sign, self._compute_counting_bytes(stream))

    def _write_pairs(
        self, stream: TokenStream, paired_mask: np.ndarray, sign: int, counting_bytes: int
    ) -> np.ndarray:
        """Add (`sign` 1) or subtract (-1) the pairs of `stream` in `pairs`, and return each word's total.

        Only the words in `paired_mask` are counted, in at most `counting_bytes` of memory.
        """
        pair_totals = np.zeros(len(paired_mask), np.int64)
        writer = pair_writes.PairWriter(self._connection, sign)
        batches = cooccurrence.count_pairs(
            stream, self._settings.window, paired_mask, counting_bytes, self._executor
        )
        token_count = int(stream.frequency.sum())
        total_weight = sum(map(_compute_progress_weight, split_batches(stream.frequency[paired_mask])))
        tokens_per_weight = token_count / max(1, total_weight)
        with (
            track_progress("Counting", token_count, "tokens") as advance,
            closing(batches),
            writer.track_row_count(),
        ):
            for batch in batches:
                for rows in batch.rows:
                    self._raise_if_cancelled()
                    writer.write(rows)
                pair_totals[batch.word_ids] = batch.totals
                advance(tokens_per_weight * _compute_progress_weight(stream.frequency[batch.word_ids]))
        self._add_to_totals(pairs=writer.row_count_change, pair_total=sign * int(pair_totals.sum()))
        return pair_totals

    def _add_word_counts(self, word_ids: np.ndarray, frequency: np.ndarray, pair_totals: np.ndarray) -> None:
        """Add `frequency` and `pair_totals`, both indexed by word id, to the stored rows of `word_ids`."""
        for batch_ids in split_batches(word_ids):
            word_writes.add_word_counts(
                self._connection, batch_ids, frequency[batch_ids], pair_totals[batch_ids]
            )

    def _add_to_totals(self, **increments: int) -> None:
        for name, increment in increments.items():
            self._totals[name] += increment

    def _raise_if_cancelled(self) -> None:
        if self._cancel_event.is_set():
            raise InterruptedError


def compute_paired_mask(connection: Connection, stream: TokenStream, settings: Settings) -> np.ndarray:
    """Return, for each word id, whether the word occurs in `stream` and is not pruned under `settings`."""
    paired_mask = stream.frequency > 0
    if settings.prune > 1:
        occurring_ids, paired_mask = np.flatnonzero(paired_mask), np.zeros_like(paired_mask)
        for word_ids in split_batches(occurring_ids):
            paired_mask[word_writes.filter_paired_ids(connection, word_ids)] = True
    return paired_mask


def _estimate_overhead_bytes(stream: TokenStream) -> int:
    """Return the memory that writing the pairs of `stream` needs besides the counting buffers."""
    return _WRITER_MEMORY_BYTES + _COUNTING_BYTES_PER_WORD * len(stream.frequency)


def _compute_progress_weight(frequencies: np.ndarray) -> float:
    """Return the relative time that writing the pairs of words with these `frequencies` takes."""
    return float((frequencies**_PROGRESS_EXPONENT).sum())
