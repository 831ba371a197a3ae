"""A copy of the corpus in spill files, on which training needs no connection to the store."""

from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import TrainingCorpus
from lexstore.store.corpus import chunks, words

_BATCH_SIZE = 4096  # words


def spill_corpus(
    connection: Connection, directory: Path, document_ids: np.ndarray | None, min_count: int
) -> TrainingCorpus:
    """Copy the token stream of `document_ids` (all documents if None) to a file in `directory`.

    The result can look up only the words that occur at least `min_count` times in that stream.
    """
    stream = chunks.write_stream_file(connection, directory / "corpus.tokens", document_ids)
    word_ids = np.flatnonzero(stream.frequency >= min_count)
    path, offsets = directory / "corpus.words", np.zeros(len(word_ids) + 1, np.int64)
    with path.open("wb") as file:
        for start in range(0, len(word_ids), _BATCH_SIZE):
            encoded = [
                word.encode() for word in words.get_words_by_id(connection, word_ids[start:][:_BATCH_SIZE])
            ]
            offsets[start + 1 :][: len(encoded)] = offsets[start] + np.cumsum(list(map(len, encoded)))
            file.writelines(encoded)

    def read_words(requested_ids: np.ndarray) -> list[str]:
        data, indices = path.read_bytes(), np.searchsorted(word_ids, requested_ids)
        spans = zip(offsets[indices].tolist(), offsets[indices + 1].tolist(), strict=True)
        return [data[start:end].decode() for start, end in spans]

    return TrainingCorpus(stream, read_words)
