"""FastText's vectors from character n-grams, bit-identical to gensim's, without importing it.

A model has millions of bucket rows, and training updates few. The others keep their random initial values,
which are regenerated from the seed on demand, so only the updated rows are stored.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import StoreError
from lexstore.common.limits import validate_integer
from lexstore.embed.options import MAX_BUCKET_COUNT, MAX_NGRAM_LENGTH
from lexstore.store.embeddings import arrays, buckets, catalog
from lexstore.store.embeddings.catalog import Embedding

ROTATION_ARRAY = "rotation"  # maps the n-gram rows, stored or regenerated, into the axes of the word vectors
_END_OF_SENTENCE = "</s>"
_GENSIM_SEED = 1
_FNV_OFFSET_BASIS, _FNV_PRIME = 2166136261, 16777619
_SIGN_EXTENDED_BYTES = [byte if byte < 128 else byte | 0xFFFFFF00 for byte in range(256)]
_READ_BATCH_SIZE = 256  # buckets


class NgramSettings(NamedTuple):
    """A FastText model's n-gram settings."""

    min_n: int
    max_n: int
    buckets: int
    seed: int
    eos_has_ngrams: bool = False  # true of the earliest `.bin` format, which has no magic number

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any]) -> "NgramSettings":
        """Return the settings in an embedding's `parameters`. A file has no seed, so gensim's is assumed."""
        return cls(
            validate_integer("min_n", parameters.get("min_n"), 0, MAX_NGRAM_LENGTH),
            validate_integer("max_n", parameters.get("max_n"), 0, MAX_NGRAM_LENGTH),
            validate_integer("buckets", parameters.get("buckets"), 0, MAX_BUCKET_COUNT),
            validate_integer("seed", parameters.get("seed", _GENSIM_SEED), 0),
            bool(parameters.get("eos_has_ngrams")),
        )

    def iterate_buckets(self, word: str) -> Iterator[int]:
        """Yield the bucket of each n-gram of `<word>`, by start, then length: FNV-1a of its signed bytes."""
        if not self.buckets:
            return
        characters = [character.encode(errors="surrogatepass") for character in f"<{word}>"]
        for start in range(len(characters)):
            hash_value, is_marker = _FNV_OFFSET_BASIS, start in (0, len(characters) - 1)
            min_length = max(self.min_n, 2) if is_marker else self.min_n  # "<" or ">" alone is no n-gram
            for length, character in enumerate(characters[start : start + self.max_n], 1):
                for byte in character:
                    hash_value = (hash_value ^ _SIGN_EXTENDED_BYTES[byte]) * _FNV_PRIME & 0xFFFFFFFF
                if length >= min_length:
                    yield hash_value % self.buckets

    def generate_initial_rows(
        self, bucket_ids: Iterable[int], dimension: int, rows_per_id: int = 1
    ) -> np.ndarray:
        """Return gensim's initial rows of `dimension` values: `rows_per_id` from each of `bucket_ids` on."""
        generator, generator_offset = np.random.PCG64(self.seed + 1), 0
        value_count, value_blocks = rows_per_id * dimension, []
        for bucket_id in bucket_ids:
            draw_offset, skip_count = divmod(bucket_id * dimension, 2)  # a draw of 64 bits gives two values
            generator.advance((draw_offset - generator_offset) % 2**128)
            draws = generator.random_raw((skip_count + value_count + 1) // 2)
            generator_offset = draw_offset + len(draws)
            values = draws.astype("<u8", copy=False).view("<u4")
            value_blocks.append(values[skip_count : skip_count + value_count])
        rows = (np.array(value_blocks, np.uint32) >> 8).astype(np.float32).reshape(-1, dimension)
        return (rows / 2**23 - 1) / dimension

    def select_trained_rows(self, blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the bucket ids and rows that training changed. `blocks` has all the model's rows in order."""
        first_id = 0
        for block in blocks:
            initial_rows = self.generate_initial_rows([first_id], block.shape[1], len(block))
            is_changed = (block != initial_rows).any(axis=1)
            yield first_id + np.flatnonzero(is_changed), block[is_changed]
            first_id += len(block)


def compute_oov_vector(connection: Connection, embedding: Embedding, word: str) -> np.ndarray | None:
    """Return the mean of the n-gram rows of `word` in `embedding`, or None if it has no n-gram."""
    if not word:
        return None
    settings = NgramSettings.from_parameters(embedding.parameters)
    zero_vector = np.zeros(embedding.dimension, np.float32)
    total, ngram_count = _sum_ngram_rows(connection, embedding.id, settings, word, zero_vector)
    rotation = arrays.read_array(connection, embedding.id, ROTATION_ARRAY)
    # A dropped embedding has no stored rows, which would otherwise pass for untrained ones.
    if all(stored.id != embedding.id for stored in catalog.list_embeddings(connection)):
        raise StoreError(f"the embedding {embedding.name!r} was replaced or dropped: open it again")
    if not total.any():
        return None
    if rotation is None:
        return total / ngram_count
    if rotation.shape != (len(total), len(total)) or rotation.dtype != total.dtype:
        raise StoreError(f"the array {ROTATION_ARRAY!r} of {embedding.name!r} is damaged: train it again")
    return total / ngram_count @ rotation


def compute_word_vectors(
    connection: Connection,
    embedding_id: int,
    settings: NgramSettings,
    words: list[str],
    word_rows: np.ndarray,
) -> np.ndarray:
    """Return the vectors of the vocabulary's `words`: the mean of each of `word_rows` and its n-gram rows.

    fastText gives `</s>` no n-grams, so its vector is its own row, unless `settings.eos_has_ngrams` is set.
    """
    matrix = word_rows.copy()
    for row, word in enumerate(words):
        if word != _END_OF_SENTENCE or settings.eos_has_ngrams:
            total, ngram_count = _sum_ngram_rows(connection, embedding_id, settings, word, word_rows[row])
            matrix[row] = total / (ngram_count + 1)
    return matrix


def _sum_ngram_rows(
    connection: Connection, embedding_id: int, settings: NgramSettings, word: str, total: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return `total` plus the row of each n-gram of `word`, added in order in float32, and their count."""
    bucket_iterator, ngram_count, dimension = settings.iterate_buckets(word), 0, len(total)
    while bucket_ids := list(islice(bucket_iterator, _READ_BATCH_SIZE)):
        blob_by_id = buckets.read_buckets(connection, embedding_id, bucket_ids)
        if untrained_ids := [bucket_id for bucket_id in bucket_ids if bucket_id not in blob_by_id]:
            initial_rows = settings.generate_initial_rows(untrained_ids, dimension).astype("<f4")
            blob_by_id.update(zip(untrained_ids, map(np.ndarray.tobytes, initial_rows), strict=True))
        data = b"".join([total.astype("<f4").tobytes(), *(blob_by_id[bucket_id] for bucket_id in bucket_ids)])
        if len(data) != 4 * dimension * (len(bucket_ids) + 1):
            raise StoreError("the n-gram rows of this embedding are damaged: train or import it again")
        with np.errstate(over="ignore", invalid="ignore"):
            total = np.frombuffer(data, "<f4").reshape(-1, dimension).sum(axis=0)
        ngram_count += len(bucket_ids)
    return total, ngram_count
