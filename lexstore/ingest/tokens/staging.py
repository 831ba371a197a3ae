"""The first stage of an ingest, which turns new documents into spill files of tokens and a vocabulary."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np

from lexstore.common.formatting import format_count
from lexstore.common.progress import track_progress
from lexstore.common.settings import Settings
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.common.system.threads import submit_in_order
from lexstore.common.warning_log import log_warning
from lexstore.ingest.executors import ThreadExecutor
from lexstore.ingest.tokens.tokenising import TextBatch, TokenisedBatch, tokenise_batch
from lexstore.ingest.tokens.vocabulary import Vocabulary
from lexstore.store.database.workspace import RESUMABLE_DIRECTORY

BATCH_BYTES = 4 * MB
BATCH_CHUNKS = 1 << 14
BATCH_MEMORY_BYTES = 64 * MB  # to tokenise one batch, or to store it
BYTES_PER_WORD = 96  # for each distinct word, over all stages, in addition to twice its spelling


class DocumentEntry(NamedTuple):
    """A new row of `documents`, without its id and token count."""

    source_id: int
    key: str | None
    name: str
    hash: str
    metadata: str


Chunk = tuple[str, bytes, DocumentEntry | None]  # the form, the text, and an entry if it ends a document


class ReadProgress(Protocol):
    """The progress of a reader through its input."""

    @property
    def bytes_read(self) -> int:
        """The number of bytes read so far."""

    @property
    def total_bytes(self) -> int | None:
        """The total number of bytes, or None if it is unknown."""


@dataclass
class SpilledBatch:
    """A tokenised batch on disk. `path` is named by a hash of its text, so a repeated ingest finds it."""

    path: Path
    entries_path: Path
    is_pretokenised: bool

    @property
    def word_numbers_path(self) -> Path:
        """The file that `load_word_numbers` reads."""
        return self.entries_path.with_suffix(".npy")

    def load_word_numbers(self) -> np.ndarray:
        """Return the number in the whole vocabulary of each of the batch's words."""
        return np.load(self.word_numbers_path)

    def load_entries(self) -> list[DocumentEntry]:
        """Return the entries of the documents that end in this batch."""
        return list(map(DocumentEntry._make, json.loads(self.entries_path.read_bytes())))


@dataclass
class StagedCorpus:
    """The tokenised text that an ingest adds. `frequency` is indexed by the numbers of `vocabulary`."""

    batches: list[SpilledBatch]
    vocabulary: Vocabulary
    frequency: np.ndarray


def stage_documents(
    chunks: Iterable[Chunk],
    reader: ReadProgress,
    settings: Settings,
    work_directory: Path,
    executor: ThreadExecutor,
    budget: MemoryBudget,
) -> StagedCorpus:
    """Tokenise `chunks` under `settings` on `executor`, into spill files in `work_directory`.

    Each batch's result is taken once and in order. `reader` gives the progress through the input, and
    `budget` limits the pending batches and the vocabulary.
    """
    resumable_directory = work_directory / RESUMABLE_DIRECTORY
    resumable_directory.mkdir(exist_ok=True)
    vocabulary, frequency = Vocabulary(), np.zeros(1 << 12, np.int64)
    spilled_batches: list[SpilledBatch] = []
    read_offsets: list[int] = []  # the bytes that `reader` had read at each batch
    interrupted_paths = set(resumable_directory.iterdir())
    resumed_indices: set[int] = set()
    monitor = _MemoryMonitor(vocabulary, budget, executor)

    def submit_batch(batch_with_entries: tuple[TextBatch, list[DocumentEntry]]) -> Any:
        (batch, entries), index = batch_with_entries, len(spilled_batches)
        spilled = SpilledBatch(
            resumable_directory / f"{batch.compute_fingerprint()}.npz",
            work_directory / f"{index}.json",
            batch.form == "tokens",
        )
        if (metadata_size := sum(len(entry.metadata) for entry in entries)) > 2 * BATCH_BYTES:
            budget.require_bytes(5 * metadata_size, f"the metadata of {entries[-1].name}")
        spilled.entries_path.write_text(json.dumps(entries))
        spilled_batches.append(spilled)
        read_offsets.append(reader.bytes_read)
        if spilled.path in interrupted_paths and (resumed := TokenisedBatch.load_if_intact(spilled.path)):
            resumed_indices.add(index)
            return SimpleNamespace(result=lambda: resumed, cancel=lambda: None)
        return executor.submit(tokenise_batch, batch)

    with track_progress("Tokenising", reader.total_bytes, "B") as advance:
        results = submit_in_order(
            submit_batch, _group_batches(chunks, settings), monitor.get_max_pending_tasks
        )
        for index, tokenised in enumerate(results):
            if index not in resumed_indices:
                tokenised.save(spilled_batches[index].path)
            numbers = vocabulary.assign_line_numbers(tokenised.words.tobytes())
            np.save(spilled_batches[index].word_numbers_path, numbers)
            if vocabulary.size > len(frequency):
                frequency.resize(vocabulary.size * 5 // 4, refcheck=False)
            frequency[numbers] += tokenised.frequency
            offset = read_offsets[index]
            advance(offset - (read_offsets[index - 1] if index else 0))
            monitor.check_vocabulary(
                index + 1, offset / reader.total_bytes if reader.total_bytes and offset else 0.25
            )
    if resumed_indices:
        log_warning(
            f"resumed from {format_count(len(resumed_indices), 'finished token file')} of an interrupted run"
        )
    vocabulary.release_hash_table()
    frequency[0] = 0
    return StagedCorpus(spilled_batches, vocabulary, frequency[: vocabulary.size])


def _group_batches(
    chunks: Iterable[Chunk], settings: Settings
) -> Iterator[tuple[TextBatch, list[DocumentEntry]]]:
    """Yield `chunks` in batches of one form, each with the entries of the documents that end in it."""
    batch, size = TextBatch(settings, ""), 0
    entries: list[DocumentEntry] = []
    for form, text, entry in chunks:
        if form != batch.form or size >= BATCH_BYTES or len(batch.texts) >= BATCH_CHUNKS:
            if batch.texts:
                yield batch, entries
            batch, entries, size = TextBatch(settings, form), [], 0
        batch.texts.append(text)
        batch.is_document_end.append(entry is not None)
        size += len(text)
        if entry:
            entries.append(entry)
            size += len(entry.metadata) + len(entry.name)
    if batch.texts:
        yield batch, entries


class _MemoryMonitor:
    """The division of `budget` between the growing `vocabulary` and the batches pending on `executor`."""

    def __init__(self, vocabulary: Vocabulary, budget: MemoryBudget, executor: ThreadExecutor) -> None:
        self._vocabulary, self._budget, self._executor = vocabulary, budget, executor
        self._baseline_bytes, self._vocabulary_bytes = budget.get_used_bytes(), 0

    def get_max_pending_tasks(self) -> int:
        """Return how many batches may be pending. Freed memory is released late, so each counts twice."""
        available_bytes = self._budget.limit_bytes - self._baseline_bytes - self._vocabulary_bytes
        return self._executor.get_max_pending_tasks(available_bytes, 2 * BATCH_MEMORY_BYTES)

    def check_vocabulary(self, batch_count: int, fraction_read: float) -> None:
        """Raise the budget's error if the vocabulary no longer fits after `batch_count` batches.

        Its estimate assumes that the input beyond `fraction_read` adds words at the last batch's rate.
        """
        self._budget.release_free_memory()
        previous_bytes, word_count = self._vocabulary_bytes, self._vocabulary.size
        self._vocabulary_bytes = BYTES_PER_WORD * word_count + 2 * len(self._vocabulary.spellings)
        required_bytes = self._baseline_bytes + 2 * BATCH_MEMORY_BYTES + self._vocabulary_bytes
        if required_bytes > self._budget.limit_bytes:
            remaining_batches = (batch_count + 1) / fraction_read - batch_count
            growth_bytes = max(self._vocabulary_bytes - previous_bytes, self._vocabulary_bytes / batch_count)
            required_bytes += int(growth_bytes * remaining_batches)
            raise self._budget.create_error(
                required_bytes, f"{word_count - 1:,} distinct words, with more to come"
            )
