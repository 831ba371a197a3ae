"""An exact FAISS index of unit vectors, whose inner products are cosines, with a list of its words."""

import re
from pathlib import Path

import numpy as np

from lexstore.common.vector_math import normalise_rows
from lexstore.formats.files import open_output_file
from lexstore.formats.vectors.spec import VectorExport, VectorFormat
from lexstore.formats.word_lists import encode_word_lines


def write_vectors(export: VectorExport, paths: list[Path]) -> None:
    """Write the index of `export` to the first of `paths`, and its words to the second."""
    import faiss

    index_path, words_path = paths
    index = faiss.IndexFlatIP(export.dimension)
    with open_output_file(words_path) as words_file:
        for block in export.blocks:
            index.add(normalise_rows(block.matrix.astype(np.float64)).astype(np.float32))
            words_file.write(encode_word_lines(block.words))
    with open_output_file(index_path) as index_file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(index_file.write))  # type: ignore[attr-defined]


FAISS = VectorFormat(
    name="faiss",
    write_vectors=write_vectors,
    extensions=(".faiss",),
    word_list_suffix=".words.txt",
    invalid_key_pattern=re.compile(r"[\r\n]"),
)
