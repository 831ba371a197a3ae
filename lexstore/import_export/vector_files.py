"""Reading a stored embedding for export."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import InputError
from lexstore.common.progress import track_progress
from lexstore.formats.vectors.source import VectorBlock, compute_block_rows
from lexstore.formats.vectors.spec import VectorExport, VectorFormat
from lexstore.formats.vectors.writing import write_vector_files
from lexstore.import_export import rare_text
from lexstore.store.embeddings import vectors
from lexstore.store.embeddings.catalog import Embedding


def export_embedding(
    connection: Connection, embedding: Embedding, vector_format: VectorFormat, paths: list[Path]
) -> list[str]:
    """Write `embedding` to `paths` in `vector_format`, and describe the keys omitted.

    Those are the keys that are no longer in the corpus.
    """
    vectors.validate_shape(connection, embedding)
    keep_mask = rare_text.compute_export_mask(connection, embedding, include_rare=True)
    if not keep_mask.any():
        raise InputError(
            f"no word of {embedding.name!r} is left in the corpus: run {format_method('embed')} again"
        )
    blocks = _read_blocks(connection, embedding, keep_mask)
    write_vector_files(vector_format, VectorExport(blocks, int(keep_mask.sum()), embedding.dimension), paths)
    return rare_text.describe_omitted_keys(embedding, keep_mask)


def _read_blocks(
    connection: Connection, embedding: Embedding, keep_mask: np.ndarray
) -> Iterator[VectorBlock]:
    """Yield the rows of `embedding` that `keep_mask` selects, in non-empty blocks."""
    block_rows = compute_block_rows(embedding.dimension)
    with track_progress("Exporting", int(keep_mask.sum()), "words") as advance:
        stored_blocks = vectors.iterate_vector_blocks(connection, embedding, block_rows)
        for index, (words, matrix) in enumerate(stored_blocks):
            block_mask = keep_mask[index * block_rows : (index + 1) * block_rows]
            if block_mask.any():
                yield VectorBlock(list(compress(words, block_mask)), matrix[block_mask])
                advance(int(block_mask.sum()))
