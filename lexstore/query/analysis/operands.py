"""The operands of a comparison: stored embeddings, or temporary ones trained on selected documents."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.common import vector_math
from lexstore.common.errors import InputError
from lexstore.common.stream import TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.top_k import merge_top
from lexstore.common.warning_log import collect_warnings
from lexstore.embed.trained import TrainingResult
from lexstore.embed.trainers import get_capabilities, load_trainer
from lexstore.query.corpus import subcorpora
from lexstore.query.models.model import Model
from lexstore.store import properties
from lexstore.store.corpus import chunks, words
from lexstore.store.embeddings import catalog
from lexstore.store.embeddings.catalog import Embedding
from lexstore.store.metadata import selection
from lexstore.store.metadata.document_filter import DocumentFilter

_TEMPORARY_METHOD = "svd"
_TEMPORARY_DIMENSION = 100
_MAX_TEMPORARY_MIN_COUNT = 5
_QUERIES_PER_BATCH = 32


@dataclass
class Operand:
    """One side of a comparison: `words` and their `vectors`.

    `frequencies` and the training `document_ids` are None if unknown, and `embedding` if it is not stored.
    """

    name: str
    words: list[str]
    vectors: np.ndarray
    frequencies: np.ndarray | None
    document_ids: np.ndarray | None
    embedding: Embedding | None = None

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each word that has a non-zero vector."""
        return {self.words[row]: row for row in np.flatnonzero(self._norms).tolist()}

    @cached_property
    def _norms(self) -> np.ndarray:
        return vector_math.compute_norms(self.vectors)

    def find_neighbours(self, query_words: list[str], topn: int) -> list[list[tuple[str, float]]]:
        """Return the `topn` nearest words to each of `query_words`, with their cosines."""
        results, all_rows = [], np.arange(len(self.words))
        for start in range(0, len(query_words), _QUERIES_PER_BATCH):
            query_rows = [self.rows[word] for word in query_words[start : start + _QUERIES_PER_BATCH]]
            queries = vector_math.normalise_rows(self.vectors[query_rows], self._norms[query_rows])
            block = vector_math.compute_cosine_block(queries, all_rows, self.vectors, self._norms)
            batch_hits = merge_top([block], len(query_rows), min(topn + 1, len(self.rows)))
            for query_row, hits in zip(query_rows, batch_hits, strict=True):
                pairs = zip(hits.rows.tolist(), hits.scores.tolist(), strict=True)
                results.append(
                    [(self.words[row], cosine) for row, cosine in pairs if row != query_row][:topn]
                )
        return results


def is_model_name(connection: Connection, text: str) -> bool:
    """Return whether `text` names a model rather than a condition. An unknown bare word is an error."""
    names = [embedding.name for embedding in catalog.list_embeddings(connection)]
    if text in (*names, *catalog.SPARSE_MODELS):
        return True
    if re.fullmatch(r"[\w.-]*", text):
        raise InputError(
            f"the store has no model named {text!r} (its embeddings: {', '.join(names) or 'none'}), and that "
            'is not a condition on documents, such as "year between 1800 and 1899"'
        )
    return False


def load_operand(connection: Connection, model: Model) -> Operand:
    """Return the words and vectors of `model` as a comparison operand."""
    embedding = model.embedding
    if embedding is None:
        raise InputError(f"{model.name!r} cannot be compared: give embeddings, or conditions on documents")
    has_stream = embedding.corpus_state is not None and not properties.get_property(connection, "shared")
    document_ids = subcorpora.get_training_document_ids(connection, embedding) if has_stream else None
    return Operand(model.name, model.words, model.vectors, model.frequencies, document_ids, embedding)


def train_operand(
    connection: Connection,
    document_filter: DocumentFilter,
    temp_directory: Path,
    budget: MemoryBudget,
    min_count: int,
) -> Operand:
    """Train an operand on the documents that match `document_filter`, within the memory `budget`.

    It has every word that occurs `min_count` times. Its token stream is written to `temp_directory`.
    """
    properties.require_stream(connection)
    document_ids = selection.require_documents(connection, document_filter)
    options = {"dim": _TEMPORARY_DIMENSION, "min_count": min(min_count, _MAX_TEMPORARY_MIN_COUNT)}
    result = _train_vectors(connection, document_ids, temp_directory, budget, _TEMPORARY_METHOD, options)
    return Operand(str(document_filter), result.words, result.vectors, result.frequency, document_ids)


def have_different_documents(a: Operand, b: Operand) -> bool:
    """Return whether the training documents of `a` and `b` are both known, and differ."""
    if a.document_ids is None or b.document_ids is None:
        return False
    return not np.array_equal(a.document_ids, b.document_ids)


def train_without_families(
    connection: Connection, operand: Operand, temp_directory: Path, budget: MemoryBudget
) -> np.ndarray:
    """Return the vectors of `operand` without word-family smoothing, retraining it if it has that.

    The families vary between samples of text, which would be mistaken for a change in usage. Training keeps
    to `budget`, and writes the token stream to `temp_directory`.
    """
    embedding, document_ids = operand.embedding, operand.document_ids
    if embedding is None or document_ids is None or not len(document_ids):
        return operand.vectors
    parameters = embedding.parameters
    is_smoothed = get_capabilities(embedding.method).has_word_families and parameters.get("subwords")
    if not is_smoothed or parameters.get("phrases"):
        return operand.vectors
    options = {name: parameters.get(name) for name in ("dim", "window", "min_count", "seed")}
    result = _train_vectors(connection, document_ids, temp_directory, budget, embedding.method, options)
    return result.vectors if result.words == operand.words else operand.vectors  # documents were removed


def _train_vectors(
    connection: Connection,
    document_ids: np.ndarray,
    temp_directory: Path,
    budget: MemoryBudget,
    method: str,
    options: dict[str, Any],
) -> TrainingResult:
    """Train vectors on `document_ids` by `method`, with `options` and without subwords."""
    trainer = load_trainer(method)
    stream = chunks.write_stream_file(connection, temp_directory / "operand.tokens", document_ids)
    corpus = TrainingCorpus(stream, lambda ids: words.get_words_by_id(connection, ids))
    with collect_warnings(propagate=False):  # they concern an embedding that the user never sees
        return trainer.train(corpus, budget, trainer.resolve_parameters({**options, "subwords": False}))


def count_effective_documents(
    connection: Connection, document_ids: np.ndarray, query_words: list[str]
) -> np.ndarray:
    """Return the effective number of `document_ids` that contain each of `query_words`, or NaN for none.

    It is (sum of the counts per document)² / sum of their squares: the number of documents for an evenly
    distributed word, and less if a few documents have most of its occurrences.
    """
    id_limit = words.get_id_limit(connection)
    sums, squares = np.zeros(id_limit), np.zeros(id_limit)
    last_document_id, partial_counts = -1, np.zeros(id_limit)  # a document can continue in the next block
    for block in chunks.scan_chunks(connection, document_ids):
        token_documents = np.repeat(block.document_ids, np.diff(block.ends, prepend=0))
        cells, counts = np.unique(token_documents * id_limit + block.tokens, return_counts=True)
        cell_documents, word_ids = np.divmod(cells, id_limit)
        previous_counts = np.where(cell_documents == last_document_id, partial_counts[word_ids], 0)
        sums += np.bincount(word_ids, counts, id_limit)
        squares += np.bincount(word_ids, counts * (counts + 2 * previous_counts), id_limit)
        if token_documents[-1] != last_document_id:
            last_document_id, partial_counts = token_documents[-1], np.zeros(id_limit)
        is_last_document = cell_documents == last_document_id
        partial_counts[word_ids[is_last_document]] += counts[is_last_document]
    known_words = words.find_words(connection, query_words)
    effective_counts = np.divide(sums * sums, squares, out=np.full(id_limit, np.nan), where=squares > 0)
    return np.array(
        [effective_counts[known_words[word].id] if word in known_words else np.nan for word in query_words]
    )
